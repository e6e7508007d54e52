//! Shell scripts.
#![no_main]

const SCRIPT: &str = ". ./input";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
