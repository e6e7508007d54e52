//! Awk programs.
#![no_main]

const SCRIPT: &str = "awk -f input text";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
