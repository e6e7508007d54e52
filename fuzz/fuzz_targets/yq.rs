//! Filters of yq, and documents in each of its formats.
#![no_main]

const SCRIPT: &str = "echo 'a: &x [1, {b: c}] # d
e: *x' | yq --from-file input
for format in yaml json toml xml csv props hcl; do yq -p $format -o $format input; done";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
