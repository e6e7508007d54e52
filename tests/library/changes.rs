//! The list of what a call changed.

use hermitsh::{Entry, Sandbox};

fn changes(script: &str) -> Vec<String> {
    let builder =
        Sandbox::builder().cwd("/p").file("a", "1\n").file("d/b", "2\n").entry("link", Entry::symlink("a"));
    let output = builder.build().unwrap().exec(script).blocking();
    assert!(output.success(), "{output:?}");
    output.changes.iter().map(|change| format!("{:?} {}", change.kind, change.path)).collect()
}

#[test]
fn lists_the_net_effect() {
    assert_eq!(
        changes("echo > c; echo >> link; rm d/b"),
        ["Modified /p/a", "Created /p/c", "Deleted /p/d/b"]
    );
    assert_eq!(
        changes("chmod +x a; mkdir -p e/f g; touch g/h"),
        ["Modified /p/a", "Created /p/e/f", "Created /p/g/h"]
    );
    assert_eq!(changes("mv d e"), ["Deleted /p/d/b", "Created /p/e/b"]);
}

#[test]
fn leaves_out_what_was_put_back() {
    assert_eq!(
        changes("echo 1 > a; touch d/b t; rm t; mv d e; mv e d; sed -i s/x/y/ a; echo >/dev/null"),
        [""; 0]
    );
}
