//! Links the binary at a fixed address on Linux.
//!
//! Its tables hold over 50,000 pointers. Relocating them took as long as bash takes to start and end.
#![allow(clippy::disallowed_methods)]

fn main() {
    let is = |name, value| std::env::var(name).is_ok_and(|found| found == value);
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|list| list.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
