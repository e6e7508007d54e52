//! Documents in each format that yq reads. The first line of the input names the format.
#![no_main]

const SCRIPT: &str = r#"{ read -r format; cat > document; } < input
yq -p "$format" -o yaml document || exit
for output in "$format" kyaml json toml xml csv props shell ini; do yq -p "$format" -o "$output" document; done
yq -i -p "$format" -o "$format" '.new = 1' document"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::run(SCRIPT, input));
