//! What yq does that the recorded cases cannot show, since real yq rejects it or loses something.

use hermitsh::{NoticeKind, Sandbox};
use serde_json::{Value, json};

use crate::stdout;

/// Edits a file in place and gives what it then holds.
#[track_caller]
fn edited(name: &str, text: &str, filter: &str) -> String {
    let sandbox = Sandbox::builder().file(name, text).file("filter", filter).build().unwrap();
    stdout(&sandbox, &format!("yq -i --from-file filter {name}; cat {name}"))
}

#[test]
fn an_edit_keeps_what_it_does_not_remove() {
    for (name, text, filter, expected) in [
        ("a.yaml", "a: 1 # one\n# two\nb: !Ref 2\n", "del(.b)", "a: 1 # one\n"),
        ("a.yaml", "a: 1 # one\n", r#".a = {"b": 2}"#, "a: # one\n  b: 2\n"),
        ("a.yaml", "a: [\n  1, # one\n  2\n]\n", ".b = 1", "a:\n  - 1 # one\n  - 2\nb: 1\n"),
        ("a.yaml", "a: !Ref x # c\nb: 0755\n", ".c = .a | .d = .b | del(.a, .b)", "c: !Ref x # c\nd: 0755\n"),
        ("a.yaml", "# top\n- 1\n\n# end\n---\n- 2\n", "map(. + 1)", "# top\n- 2\n# end\n---\n- 3\n"),
        ("a.yaml", "a: &x [1]\nb: *x\nc: *x\n", "del(.a)", "b: &x [1]\nc: *x\n"),
        ("a.yaml", "a: [1, 2, 3]\n", "del(.a[1:])", "a: [1]\n"),
        ("a.yaml", "a: {b, c: 😀}\nd: |\n  e \n", ".", "a: {b: null, c: 😀}\nd: |\n  e \n"),
        (
            "a.yaml",
            "%TAG !e! tag:x,2000:\n---\na: !e!b 1\n",
            ".c = 1",
            "%TAG !e! tag:x,2000:\n---\na: !e!b 1\nc: 1\n",
        ),
        ("a.yaml", "'true'\n", ".", "'true'\n"),
        ("a.json", "[1.0, 12345678901234567890123]", ".", "[\n  1.0,\n  12345678901234567890123\n]\n"),
        (
            "a.toml",
            "a=0\n[[t]] # one\nn = 1\n[[t]] # two\nn = 2\n",
            "del(.t[0])",
            "a=0\n[[t]] # two\nn = 2\n",
        ),
        (
            "a.toml",
            "[[t]] # one\nn = 1\n[t.u]\n[[t]]\nn = 2\n",
            ".t |= reverse",
            "[[t]]\nn = 2\n[[t]] # one\nn = 1\n[t.u]\n",
        ),
        ("a.toml", "l = [\n  1, # one\n  2,\n]\n", "del(.l[1]) | .l += 3", "l = [\n  1, # one\n  3,\n]\n"),
        ("a.toml", "l = [1979-05-27, 07:32:00]\n", ".l |= reverse", "l = [07:32:00, 1979-05-27]\n"),
        ("a.toml", "[a.x]\n[b]\n[a.y]\nk = 'v' # c\n", ".a.y.k = 1", "[a.x]\n[b]\n[a.y]\nk = 1 # c\n"),
        ("a.toml", "# c\na = 1\nb = 2\n", r#".a = {"d": 3}"#, "b = 2\n\n# c\n[a]\nd = 3\n"),
        ("a.toml", "a = { b = 1 }\n", r#".a.c = {"d": 2}"#, "a = { b = 1, c = { d = 2 } }\n"),
        ("a.xml", "<r a=\"x&#10;y\"/>", ".", "<r a=\"x&#xA;y\"></r>\n"),
        (
            "a.properties",
            "a.b=1\nk=\\ x\na.c=2\nl.1=y\n",
            ".a.b = 3",
            "a.b = 3\na.c = 2\nk = \\ x\nl.1 = y\n",
        ),
        ("a.csv", "n,m,m\r\n\"1.10\",+49,k: v\r\n", ".", "n,m,m\n1.10,+49,k: v\n"),
    ] {
        assert_eq!(edited(name, text, filter), expected, "{filter}");
    }
}

#[test]
fn an_edit_by_a_filter_of_jqs_keeps_the_layout() {
    for (text, filter, expected) in [
        ("# top\na: 'x' # one\nb: 1\n", r#"if .b then .a = "y" end"#, "# top\na: 'y' # one\nb: 1\n"),
        (
            "- n: a # A\n- n: b # B\n  m: 0755\n",
            "del(.[0]) | .[] += {z: 1}",
            "- n: b # B\n  m: 0755\n  z: 1\n",
        ),
        ("a: &x {k: 1}\nb:\n  <<: *x\n", ".b += {j: 2}", "a: &x {k: 1}\nb:\n  !!merge <<: *x\n  j: 2\n"),
        ("a: 'no'\nd: 2020-01-02\n", "{b: .a, e: .d}", "b: 'no'\ne: 2020-01-02\n"),
        ("a: 1\n---\na: 2\n", "{b: .a}", "b: 1\n---\nb: 2\n"),
    ] {
        assert_eq!(edited("a.yaml", text, filter), expected, "{filter}");
    }
}

#[test]
fn an_edit_that_would_lose_something_is_refused() {
    for (name, text, filter, lost) in [
        ("a.yaml", "a: 1 # one\n", "{b: .a}", "a comment"),
        ("a.yaml", "a: !Ref x\n", "{b: .a}", "a tag"),
        ("a.yaml", "? [a, b]\n: 1\n", ". + {c: 1}", "a key that"),
        ("a.yaml", "a: 1\na: 2\n", ". + {c: 1}", "a repeated key"),
        ("a.xml", "<r><a>1</a><b/><a>2</a></r>", ".r.b = 2", "the order of elements"),
        ("a.xml", "<r>x <i>y</i> z</r>", ".r.i = 2", "the order of text"),
        ("a.xml", "<r><a>&nbsp;</a></r>", ".r.b = 2", "an entity"),
        ("a.properties", "a.b = 1\na = 2\n", ".c = 2", "keys that"),
        ("a.properties", "a = caf\\u00e9\n", ".c = 2", "the \\u escapes"),
        ("a.csv", "n,phone\n", ".", "the heading"),
        ("a.ini", "; c\na = 1\n", ".a = 2", "a comment"),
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
fn a_filter_that_yq_rejects_runs_as_jqs() {
    let text = "my-list: [{n: ab, v: 1}, {n: cd, v: 2}]\nmode: 0755\n---\nmy-list: []\n";
    let sandbox = Sandbox::builder().file("a.yml", text).file("b.yml", "k: 1\n").build().unwrap();
    for (arguments, expected) in [
        ("'.my-list | map(.v) | add' a.yml", "3 null"),
        ("'reduce .my-list[] as $it (0; . * 2 + $it.v)' a.yml", "4 0"),
        ("'.my-list[] | .v > \"x\"' a.yml", "false false"),
        ("'.my-list[] | select(.n | test(\"AB\"; \"i\")) | .v' a.yml", "1"),
        ("'.my-list[] | select(.n == \"c*\" and .v) | {v}' a.yml", "{\"v\":2}"),
        ("'[.. | select(type == \"number\")] | add' a.yml", "3 null"),
        (
            "'select(di == 0) | {m: .mode, n: .my-list.0.n | sub(\"(a)\", \"${1}x\")}' a.yml",
            "{\"m\":755,\"n\":\"axb\"}",
        ),
        ("'.my-list[] as $it ireduce ([]; [$it.n | ltrimstr(\"a\")] + .)' a.yml", "[\"cd\",\"b\"] []"),
        (
            "'{home: strenv(HOME), k: load(\"b.yml\").k, y: (. | @yaml)}' b.yml",
            "{\"home\":\"/home/user\",\"k\":1,\"y\":\"k: 1\\n\"}",
        ),
        ("'$ENV.USER' b.yml", "\"user\""),
        ("--arg x 1 --argjson y 2 '[$x, $y * 3 + 4]' b.yml", "[\"1\",10]"),
        ("'[., inputs] | length' a.yml b.yml", "3"),
        ("ea '[.[] | length] | add' a.yml b.yml", "7"),
    ] {
        let output = stdout(&sandbox, &format!("yq -oj -I0 {arguments}"));
        assert_eq!(output.lines().collect::<Vec<_>>().join(" "), expected, "{arguments}");
    }
    let output = sandbox.exec("yq '.my-list.n' a.yml").blocking();
    assert_eq!(output.stderr_text(), "Error: cannot index array with 'n'\n");
}

#[test]
fn what_yq_lacks_is_refused_with_a_notice() {
    let sandbox = Sandbox::builder().file("a.tf", "a = 1\n").file("a.lua", "return 1\n").build().unwrap();
    for script in ["yq a.tf", "yq a.lua", "yq -n -o lua 1", "yq -n 'system(\"ls\")'", "yq -n '{a: style}'"] {
        let output = sandbox.exec(script).blocking();
        assert!(output.exit_code == 1 && output.notices[0].kind == NoticeKind::Unsupported, "{output:?}");
    }
}

fn random_string(random: &mut fastrand::Rng) -> String {
    let pieces = [
        "a", "b c", " ", "\n", "\n", "\t", "#", ": ", "-", "'", "\"", "\\", "1", "null", "é", "\r", "[", ",",
        "---", "<<", "\u{85}", "*", "|",
    ];
    (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 4 } else { 7 }) {
        0 => [json!(true), json!(-5), json!(1.5)][random.usize(..3)].clone(),
        1..4 => random_string(random).into(),
        4 => (0..random.usize(..4)).map(|_| random_value(random, depth - 1)).collect(),
        _ => {
            (0..random.usize(..4)).map(|_| (random_string(random), random_value(random, depth - 1))).collect()
        }
    }
}

#[test]
fn what_is_written_reads_back_in_any_style_and_with_any_comments() {
    let mut random = fastrand::Rng::with_seed(3);
    let values: Vec<_> = (0..150).map(|_| json!({"v": random_value(&mut random, 3)})).collect();
    let text: String = values.iter().map(|value| format!("{value}\n")).collect();
    let sandbox = Sandbox::builder().file("a.json", text).build().unwrap();
    let strings = "(... | select(tag == \"!!str\"))";
    let mut scripts =
        vec!["yq -o kyaml a.json".into(), "yq -oy -I3 -c a.json".into(), "yq -oy -I9 a.json".into()];
    scripts.extend(
        ["single", "double", "literal", "folded"]
            .map(|style| format!("yq -oy '{strings} style=\"{style}\"' a.json")),
    );
    scripts.extend(["flow", "tagged"].map(|style| format!("yq -oy '... style=\"{style}\"' a.json")));
    scripts.extend(
        ["line", "head", "foot"].map(|place| format!("yq -oy '... {place}_comment=\"x\\ny\"' a.json | yq")),
    );
    for script in scripts {
        let output = stdout(&sandbox, &format!("{script} | yq -oj -I0"));
        let read: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(read.len(), values.len(), "{script}");
        read.iter().zip(&values).for_each(|(read, value)| assert_eq!(read, value, "{script}"));
    }
    let output = stdout(
        &sandbox,
        "while read -r line; do yq -pj -o toml <<<$line | yq -p toml -oj -I0; done < a.json",
    );
    assert_eq!(
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>(),
        values
    );
}
