//! A module is a process like any other: pipes, signals, limits and failures.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use hermitsh::{Cancel, Limit, Limits, NoticeKind, Permissions, Sandbox, Wasi};

use crate::{hello, module, with};

const SPIN: &str = "(call $print (i32.const 1024) (i32.const 1)) (loop (br 0))";

#[test]
fn it_streams_and_gets_sigpipe() {
    let sandbox = with("", "(call $cat (i32.const 0))").build().unwrap();
    let output =
        sandbox.exec("yes | m | m | head -2; echo ${PIPESTATUS[*]}; seq 100000 | m | wc -l").blocking();
    assert_eq!(output.stdout_text(), "y\ny\n141 141 141 0\n100000\n");
}

#[test]
fn closing_its_output_ends_the_readers_input() {
    let sandbox = with("", "(drop (call $fd_close (i32.const 1))) (loop (br 0))").build().unwrap();
    let output = sandbox.exec("mkfifo f; m > f & cat f; kill $!; wait $!; echo $?").blocking();
    assert_eq!(output.stdout_text(), "143\n");
}

#[test]
fn a_loop_ends_by_timeout_deadline_cancellation_or_dropping() {
    let sandbox = with("x", SPIN).build().unwrap();
    let at_rest = sandbox.memory_used();
    let cancel = Cancel::new();
    let token = cancel.clone();
    assert_eq!(
        sandbox.exec("m").cancel(&cancel).on_stdout(move |_| token.cancel()).blocking().exit_code,
        130
    );
    assert_eq!(sandbox.exec("timeout 0.1 m >/dev/null; echo $?").blocking().stdout_text(), "124\n");
    assert_eq!(sandbox.exec("m | m").timeout(Duration::from_millis(100)).blocking().limit, Some(Limit::Time));
    {
        let mut call = pin!(sandbox.exec("m").into_future());
        while sandbox.memory_used() < at_rest + (1 << 20) {
            assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
    }
    assert_eq!(sandbox.memory_used(), at_rest);
}

#[test]
fn memory_and_tables_are_charged_before_they_grow() {
    let mut limits = Limits::default();
    limits.memory = 32 << 20;
    for growth in [
        "(memory.grow (i32.const 16))",
        "(memory.grow (i32.const 60000))",
        "(table.grow (ref.null func) (i32.const 1000000))",
    ] {
        let sandbox =
            with("", &format!("(loop (drop {growth}) (br 0))")).limits(limits.clone()).build().unwrap();
        let at_rest = sandbox.memory_used();
        let output = sandbox.exec("m; echo survived").blocking();
        assert_eq!(
            (output.limit, output.stdout, sandbox.memory_used()),
            (Some(Limit::Memory), vec![], at_rest)
        );
    }
}

#[test]
fn a_trap_fails_the_command_and_says_why() {
    for (body, why) in [
        ("unreachable", "wasm `unreachable` instruction executed"),
        ("(drop (i32.load (i32.const -8)))", "out of bounds memory access"),
        ("(call $main)", "call stack exhausted"),
    ] {
        let output = with("", body).build().unwrap().exec("m; echo $?").blocking();
        assert_eq!(output.stdout_text(), "134\n");
        assert_eq!(output.stderr_text(), format!("m: wasm trap: {why}\n"));
    }
}

#[test]
fn what_is_no_program_is_refused() {
    let foreign = wat::parse_str(r#"(module (import "env" "system" (func)))"#).unwrap();
    for (bytes, why) in [
        (b"#!/bin/sh".to_vec(), "not a WebAssembly module"),
        (hello()[..40].to_vec(), "invalid module"),
        (foreign, "env::system"),
        (wat::parse_str("(module)").unwrap(), "_start"),
    ] {
        let sandbox = Sandbox::builder().wasi(Wasi::new().module("m", bytes)).build().unwrap();
        let output = sandbox.exec("m").blocking();
        assert!(output.exit_code == 126 && output.stderr_text().contains(why), "{output:?}");
    }
    let missing = Sandbox::builder().wasi(Wasi::new().module_file("m", "/no/such.wasm")).build();
    assert!(matches!(missing, Err(hermitsh::Error::Module { .. })));
}

#[test]
fn a_file_runs_only_where_that_is_granted() {
    let build = |wasi| {
        let builder = Sandbox::builder()
            .file("a.wasm", hello())
            .file("b.wasm", module("", "(call $exit (i32.const 3))"));
        builder.wasi(wasi).build().unwrap()
    };
    let refused = build(Wasi::new()).exec("chmod +x a.wasm; ./a.wasm").blocking();
    assert_eq!((refused.exit_code, refused.notices[0].kind), (126, NoticeKind::Denied));

    let sandbox = build(Wasi::new().allow_files(true));
    let script = "chmod +x a.wasm; ./a.wasm; wasm b.wasm --help; echo $?; cp b.wasm a.wasm; ./a.wasm";
    let output = sandbox.exec(script).blocking();
    assert_eq!((&*output.stdout_text(), output.exit_code), ("hello\n3\n", 3));
    let narrowed =
        sandbox.exec("./a.wasm").permissions(Permissions::default().allow_command("ls")).blocking();
    assert_eq!(narrowed.exit_code, 126);
}
