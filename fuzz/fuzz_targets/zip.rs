//! Zip archives.
#![no_main]

const SCRIPT: &str = "mv input a.zip; unzip -v a.zip; unzip -t a.zip; unzip -o a.zip; zip a.zip text";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
