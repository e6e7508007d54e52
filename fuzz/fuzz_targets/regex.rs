//! Regular expressions, in each syntax.
#![no_main]

const SCRIPT: &str =
    r#"for syntax in G E P; do grep -o$syntax -- "$1" text; done; rg -- "$1" text; [[ abab =~ $1 ]]"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
