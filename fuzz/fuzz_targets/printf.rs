//! Formats of printf.
#![no_main]

const SCRIPT: &str =
    r#"printf -- "$1" 1 -2.5 x; env printf "$1" 1 -2.5 x; awk 'BEGIN { printf ARGV[1], 1, -2.5, "x" }' "$1""#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
