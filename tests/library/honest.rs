//! Large but honest work runs under the default limits.

use std::time::Duration;

use hermitsh::Sandbox;

/// A debug build is given more time, and nothing else.
fn answer(script: &str) -> String {
    let exec = Sandbox::new().exec(script);
    let output =
        if cfg!(debug_assertions) { exec.timeout(Duration::from_secs(1800)) } else { exec }.blocking();
    assert!(output.success(), "{output:?}");
    output.stdout_text().into()
}

#[test]
fn recursion_a_thousand_deep() {
    assert_eq!(answer("f() { (($1)) && echo $(($(f $(($1 - 1))) + 1)) || echo 0; }; f 1000"), "1000\n");
    assert_eq!(
        answer("awk 'function f(n) { return n ? f(n - 1) + 1 : 0 } BEGIN { print f(1000) }'"),
        "1000\n"
    );
    assert_eq!(
        answer("jq -n '1, (def f: if . == 0 then 0 else (. - 1 | f) + 1 end; 1000 | f), 2'"),
        "1\n1000\n2\n"
    );
}

#[test]
fn a_million_iterations() {
    assert_eq!(answer("for ((i = 0; i < 1000000; i++)); do :; done; echo $i"), "1000000\n");
}

#[test]
fn a_long_filter_prints_each_result_once() {
    let script = "jq -n 'range(300) | [range(3000)] | add' | uniq -c";
    assert_eq!(answer(script), "    300 4498500\n");
}

#[test]
fn a_hundred_thousand_files() {
    assert_eq!(answer("touch f{1..100000}; ls | wc -l; rm f*"), "100000\n");
}

#[test]
fn a_sort_of_a_hundred_megabytes() {
    let script = "seq 1000000 | sed \"s/$/ $(printf %093d)/\" > f; du -m f; sort -r f | head -1 | cut -c-6";
    assert_eq!(answer(script), "97\tf\n999999\n");
}
