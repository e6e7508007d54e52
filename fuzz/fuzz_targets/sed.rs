//! Sed programs.
#![no_main]

const SCRIPT: &str = "sed -f input text; sed -Ef input text";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
