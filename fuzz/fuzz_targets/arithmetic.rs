//! Shell arithmetic.
#![no_main]

const SCRIPT: &str = r#"a=(1 x+1); x=3; declare -A m; let "$1"; : $(($1))"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
