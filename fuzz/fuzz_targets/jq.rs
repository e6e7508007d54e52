//! Filters of jq.
#![no_main]

const SCRIPT: &str = r#"jq -c -f input <<< '{"a": [1, 2.5, {"b": null}], "c": "é x,y", "d": true} [3, "k", [0]] "2020-01-02T03:04:05Z" -7'"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
