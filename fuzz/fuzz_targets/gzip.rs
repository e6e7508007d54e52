//! Gzip streams.
#![no_main]

const SCRIPT: &str = "mv input a.gz; gzip -l a.gz; gzip -dN a.gz";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
