//! Tar archives.
#![no_main]

const SCRIPT: &str = "tar tvf input; tar xf input; tar df input; tar rf input text";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, &hermitsh_fuzz::checksums::tar(input)));
