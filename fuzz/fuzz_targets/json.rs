//! JSON, in each way that jq reads it.
#![no_main]

const SCRIPT: &str =
    "jq -S . input; jq -ac --stream-errors . input; jq -cs --seq . input; jq -Rs fromjson input";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
