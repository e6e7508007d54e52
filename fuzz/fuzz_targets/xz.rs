//! Xz streams.
#![no_main]

const SCRIPT: &str = "xz -d < input > output";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, &hermitsh_fuzz::checksums::xz(input)));
