//! Filters of yq.
#![no_main]

const SCRIPT: &str = "echo 'a: &x [1, {b: c}] # d
e: *x
f: {<<: {g: 2.5}, h: 2020-01-02}
---
- !t i
- [k, 3]' | yq --from-file input";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
