//! Patches.
#![no_main]

const SCRIPT: &str = "patch text input; patch -p1 < input";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
