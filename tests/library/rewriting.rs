//! A command that replaces or removes a file loses nothing when it cannot finish.

use std::io;

use hermitsh::{Access, Entry, Limits, NoticeKind, Permissions, Sandbox};

use crate::stdout;

#[test]
fn a_source_that_cannot_be_read_stays() {
    let host = tempfile::tempdir().unwrap();
    for script in [
        "mv d /host",
        "echo old > /host/f; mv d/bad /host/f || { grep -qx old /host/f && false; }",
        "gzip d/bad",
        "xz d/bad",
        "zip -qrm a.zip d",
        "tar -cf a.tar --remove-files d",
        "sed -i s/a/b/ d/bad",
        "awk -i inplace 1 d/bad",
        "yq -i . d/bad",
        "sort -o d/good d/good d/bad || { grep -qx good d/good && false; }",
    ] {
        let bad = Entry::lazy_file(|| async { Err::<Vec<u8>, _>(io::Error::other("gone")) }).size(9);
        let builder = Sandbox::builder().file("d/good", "good\n").entry("d/bad", bad);
        let sandbox = builder.mount_dir("/host", host.path(), Access::ReadWrite).build().unwrap();
        assert!(!sandbox.exec(script).blocking().success(), "{script}");
        let left = "stat -c %s d/bad; cat d/good 2>/dev/null || tar -xOf a.tar d/good; ls -A /host | grep -vx f || :";
        assert_eq!(stdout(&sandbox, left), "9\ngood\n", "{script}");
    }
}

#[test]
fn a_file_that_is_its_own_output_is_whole_after_a_failure() {
    for script in [
        "iconv -f utf-8 -t ascii -o f f",
        "iconv -f utf-8 -t utf-16 -o f f missing",
        "echo x > dice; shuf --random-source dice -o f f",
        "mkdir d; sort -m -o f f d",
    ] {
        let text = "a\n".repeat(500) + "é\n";
        let sandbox = Sandbox::builder().file("f", &text).build().unwrap();
        assert!(!sandbox.exec(script).blocking().success(), "{script}");
        assert_eq!(stdout(&sandbox, "cat f"), text, "{script}");
    }
}

#[test]
fn a_sort_in_place_is_whole_wherever_memory_ends() {
    let lines = |order: &mut dyn Iterator<Item = u32>| order.map(|n| format!("{n:06}\n")).collect::<String>();
    let (before, after) = (lines(&mut (0..30_000).rev()), lines(&mut (0..30_000)));
    let mut successes = Vec::new();
    // In 800 KiB the file is too large for its new contents to wait in memory.
    let runs = (512..3500)
        .step_by(500)
        .map(|most| (most, "sort -o f f"))
        .chain([(800, "seq -f %06g 0 29999 | sort -m -o f")]);
    for (kibibytes, script) in runs {
        let (host, mut limits) = (tempfile::tempdir().unwrap(), Limits::default());
        std::fs::write(host.path().join("f"), &before).unwrap();
        limits.memory = kibibytes << 10;
        let builder = Sandbox::builder().mount_dir("/host", host.path(), Access::ReadWrite).cwd("/host");
        let is_sorted = builder.limits(limits).build().unwrap().exec(script).blocking().success();
        let found = std::fs::read_to_string(host.path().join("f")).unwrap();
        assert!(found == *if is_sorted { &after } else { &before }, "{script} in {kibibytes} KiB");
        successes.push(is_sorted);
    }
    assert!(!successes[0] && successes.ends_with(&[true, true]), "{successes:?}");
}

#[test]
fn a_sort_in_place_keeps_the_mode_and_links_and_needs_no_other_file() {
    let sandbox = Sandbox::builder().file("f", "b\na\n").build().unwrap();
    let only_f = Permissions::default().allow_write("f");
    assert!(sandbox.exec("sort -o f f").permissions(only_f).blocking().success());
    let script = "chmod 640 f; ln -s f s; sort -ro s s; stat -c '%a %F' f s; ln f h; sort -o f f; cat h";
    assert_eq!(stdout(&sandbox, script), "640 regular file\n777 symbolic link\na\nb\n");
}

#[test]
fn yq_refuses_an_edit_that_would_lose_something() {
    for (name, text, filter, lost) in [
        ("a.yaml", "a: 1 # one\n", r#"with_entries(.key += "x")"#, "a comment"),
        ("a.yaml", "# top\n---\na: 1\n", "{\"b\": .a}", "a comment"),
        ("a.yaml", "l:\n  - 1 # one\n  - 2\n", ".l[] += 1", "a comment"),
        ("a.yaml", "a: !Ref x\nb: 1\n", ".c = .a | del(.a)", "a tag"),
        ("a.yaml", "a: 0755\nb: 1\n", ".c = .a | del(.a)", "the type of"),
        ("a.yaml", "? [a, b]\n: 1\n", ".c = 1", "a key that"),
        ("a.yaml", "a: 1\na: 2\n", ".c = 1", "a repeated key"),
        ("a.yaml", "%TAG !e! tag:x,2000:\n---\na: !e!b 1\n", ".c = 1", "a directive"),
        ("a.toml", "l = [\n  1, # one\n  2,\n]\n", "del(.l[1])", "a comment"),
        ("a.toml", "x = 0\n[a]\nb = 1 # one\n", ".c = .a | del(.a)", "a comment"),
        ("a.toml", "[[t]] # one\nn = 1\n[[t]]\nn = 2\n", ".t |= reverse", "a comment"),
        ("a.xml", "<r><!-- c --><a>1</a></r>", ".r.a = 2", "a comment"),
        ("a.xml", "<r><a>1</a><b/><a>2</a></r>", ".r.b = 2", "the order of elements"),
        ("a.xml", "<r>x <i>y</i> z</r>", ".r.i = 2", "the order of text"),
        ("a.xml", "<r><a>&nbsp;</a></r>", ".r.b = 2", "an entity"),
        ("a.properties", "# c\na = 1\n", ".a = 2", "a comment"),
        ("a.properties", "a.b = 1\na = 2\n", ".c = 2", "keys that"),
        ("a.properties", "a = caf\\u00e9\n", ".c = 2", "the \\u escapes"),
        ("a.csv", "n,phone\n1,+4930123\n", ".[0].n = 2", "a heading, or the spelling"),
    ] {
        let sandbox = Sandbox::builder().file(name, text).build().unwrap();
        let output = sandbox.exec(format!("yq -i '{filter}' {name}")).blocking();
        let message = format!("Error: {name} was not changed, since -i would lose {lost}");
        assert!(output.exit_code == 1 && output.stderr_text().starts_with(&message), "{text}: {output:?}");
        assert!(output.changes.is_empty() && output.notices[0].kind == NoticeKind::Unsupported);
    }
    let sandbox =
        Sandbox::builder().file("a.json", b"{\"a\": \"\xe9\"}").file("a.toml", "a = 1\n").build().unwrap();
    for script in ["yq -i '.b = 1' a.json", "yq -i '.b = 123456789012345678901' a.toml"] {
        let output = sandbox.exec(script).blocking();
        assert!(output.exit_code == 1 && output.changes.is_empty(), "{output:?}");
    }
}

#[test]
fn yq_keeps_what_an_edit_does_not_remove() {
    for (name, text, filter, expected) in [
        ("a.yaml", "a: 1 # one\n# two\nb: !Ref 2\n", "del(.b)", "a: 1 # one\n"),
        ("a.yaml", "a: true # one\nb: false\n", ".a = false | .b = true", "a: false # one\nb: true\n"),
        ("a.yaml", "a: [\n  1, # one\n  2\n]\n", ".b = 1e400", "a:\n  - 1 # one\n  - 2\nb: 1E+400\n"),
        ("a.yaml", "a: {1: x}\nb: !Ref y\n", ".b = 5", "a: {1: x}\nb: !Ref 5\n"),
        (
            "a.yaml",
            "- n: a # A\n- n: b # B\n  m: 0755\n",
            "del(.[0]) | .[].z = 1",
            "- n: b # B\n  m: 0755\n  z: 1\n",
        ),
        ("a.yaml", "- a # A\n", r#"["z"] + ."#, "- z\n- a # A\n"),
        (
            "a.toml",
            "a = 0\n[[t]] # one\nn = 1\n[[t]] # two\nn = 2\n",
            "del(.t[0])",
            "a = 0\n[[t]] # two\nn = 2\n",
        ),
        ("a.toml", "l = [1979-05-27, 2]\n", ".l |= reverse", "l = [2, 1979-05-27]\n"),
        ("a.xml", "<r a=\"x&#10;y\"/>", ".", "<r a=\"x&#xA;y\"></r>\n"),
        ("a.properties", "a.b=1\nk=\\ x\na.c=2\n", ".a.b = 3", "a.b = 3\na.c = 2\nk = \\ x\n"),
        ("a.csv", "n,m\r\n\"1.10\",007\r\n", ".[0].m = 2", "n,m\n1.10,2\n"),
    ] {
        let sandbox = Sandbox::builder().file(name, text).build().unwrap();
        assert_eq!(stdout(&sandbox, &format!("yq -i '{filter}' {name}; cat {name}")), expected);
    }
}
