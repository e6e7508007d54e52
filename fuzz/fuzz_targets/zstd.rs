//! Zstandard streams.
#![no_main]

const SCRIPT: &str = "zstd -d < input > output";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
