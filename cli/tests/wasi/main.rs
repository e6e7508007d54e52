//! WASI programs, with modules that are small enough to be written here.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod cache;
mod calls;
mod install;
mod processes;

use hermitsh::{Builder, Sandbox, Wasi};

/// A module whose `_start` is `body`, with `data` at address 1024.
///
/// `$print` writes bytes to standard output, and `$cat` copies a descriptor there. `$open` gives a descriptor for a
/// path, and exits with the error number if there is one, as `$check` does for any call.
fn module(data: &str, body: &str) -> Vec<u8> {
    let imports = [
        ("args_get", "i32 i32"),
        ("args_sizes_get", "i32 i32"),
        ("environ_get", "i32 i32"),
        ("environ_sizes_get", "i32 i32"),
        ("clock_time_get", "i32 i64 i32"),
        ("fd_close", "i32"),
        ("fd_prestat_dir_name", "i32 i32 i32"),
        ("fd_read", "i32 i32 i32 i32"),
        ("fd_readdir", "i32 i32 i32 i64 i32"),
        ("fd_seek", "i32 i64 i32 i32"),
        ("fd_write", "i32 i32 i32 i32"),
        ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"),
        ("poll_oneoff", "i32 i32 i32 i32"),
        ("random_get", "i32 i32"),
        ("sock_accept", "i32 i32 i32"),
    ];
    let imports = imports.map(|(name, parameters)| {
        format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {parameters}) (result i32)))"#
        )
    });
    let text = format!(
        r#"(module {}
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (table 1 funcref) (data (i32.const 1024) "{data}")
        (func $check (param i32) (if (local.get 0) (then (call $exit (local.get 0)))))
        (func $write (param i32 i32 i32)
          (i32.store (i32.const 0) (local.get 1)) (i32.store (i32.const 4) (local.get 2))
          (call $check (call $fd_write (local.get 0) (i32.const 0) (i32.const 1) (i32.const 8))))
        (func $print (param i32 i32) (call $write (i32.const 1) (local.get 0) (local.get 1)))
        (func $cat (param i32) (loop
          (i32.store (i32.const 0) (i32.const 4096)) (i32.store (i32.const 4) (i32.const 4096))
          (call $check (call $fd_read (local.get 0) (i32.const 0) (i32.const 1) (i32.const 12)))
          (call $print (i32.const 4096) (i32.load (i32.const 12)))
          (br_if 0 (i32.load (i32.const 12)))))
        (func $open (param $dir i32) (param $len i32) (param $how i32) (param $rights i64) (result i32)
          (call $check (call $path_open (local.get $dir) (i32.const 1) (i32.const 1024) (local.get $len)
            (local.get $how) (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 16)))
          (i32.load (i32.const 16)))
        (func $main (export "_start") {body}))"#,
        imports.concat()
    );
    wat::parse_str(text).unwrap()
}

fn hello() -> Vec<u8> {
    module("hello\\n", "(call $print (i32.const 1024) (i32.const 6))")
}

/// A sandbox that has the module as the command `m`.
fn with(data: &str, body: &str) -> Builder {
    Sandbox::builder().wasi(Wasi::new().module("m", module(data, body)))
}
