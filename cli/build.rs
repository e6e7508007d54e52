//! Has the linker pack the binary's relocations, which saves over a megabyte.
//!
//! Only glibc 2.36 and later can load such a binary, so this is done only when building for the machine itself.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "a build script runs on the host")]

use std::env::var;
use std::process::Command;

fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let mut numbers = str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("HOST") == var("TARGET") && glibc_version() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
