//! Numbers pass through tools and MCP with every digit.

use hermitsh::{McpServer, Sandbox, Tool};
use serde_json::{Value, json};

use crate::canned::Canned;
use crate::{read, run};

const ANY_INPUT: &str = r#""inputSchema": {"type": "object", "properties": {"n": {}}}"#;

fn doubles() -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(15);
    let draw = |index| if index % 2 == 0 { random.f64() * 180.0 } else { f64::from_bits(random.u64(..)) };
    (0..).map(draw).filter(|double| double.is_finite()).take(1000).collect()
}

/// A JSON array of 1,000 doubles, 200 long integers and some odd spellings.
fn numbers() -> String {
    let mut random = fastrand::Rng::with_seed(16);
    let integers = (0..200).map(|_| format!("{}{}", random.i64(..), random.u128(..)));
    let odd =
        ["-0", "1.10", "1E+2", "1e400", "-1e-400", "0.1000000000000000055511151231257827", r#""1.10\"2.50""#];
    let doubles = doubles().into_iter().map(|double| format!("{double:?}"));
    format!("[{}]", doubles.chain(integers).chain(odd.map(String::from)).collect::<Vec<_>>().join(","))
}

#[test]
fn a_result_keeps_its_numbers() {
    let (server, object) = (Canned::new(ANY_INPUT), format!(r#"{{"n":{}}}"#, numbers()));
    let blocks = format!(
        r#"[{{"type":"image","data":"AA==","mimeType":"image/png","annotations":{{"priority":0.30000000000000004}},"_meta":{object}}}]"#
    );
    for (result, expected) in [
        (format!(r#"{{"structuredContent": {object}}}"#), &object),
        (json!({"content": [{"type": "text", "text": object}]}).to_string(), &object),
        (format!(r#"{{"content": {blocks}}}"#), &blocks),
    ] {
        server.answer(&result);
        for grant in server.grants() {
            let (_, stdout, stderr) = run(&server.dir, &["--mcp", &grant, "--yes", "-c", "m t"]);
            assert_eq!((stdout.trim_end(), &*stderr), (&**expected, ""), "{grant}");
        }
    }
    server.answer(&format!(r#"{{"isError": true, "structuredContent": {object}}}"#));
    let script = "m t 2>&1 | jq -j .error.message";
    assert_eq!(run(&server.dir, &["--mcp", &server.grants()[0], "--yes", "-c", script]).1, object);
}

#[test]
fn an_input_keeps_its_numbers() {
    let (server, numbers) = (Canned::new(ANY_INPUT), numbers());
    let input = format!(r#"{{"n":{numbers}}}"#);
    for script in [format!("m t --n '{numbers}'"), format!("m t --json-input - <<< '{input}'")] {
        for grant in server.grants() {
            server.set("request", "");
            assert_eq!(run(&server.dir, &["--mcp", &grant, "--yes", "-c", &script]).0, 0);
            assert!(read(&server.dir, "request").contains(&format!(r#""arguments":{input}"#)), "{grant}");
        }
    }
    let script = "m t --n '[51.248178375505404, 123456789012345678901]'";
    let (_, _, stderr) =
        run(&server.dir, &["--mcp", &server.grants()[0], "--dry-run", "--audit", "audit", "-c", script]);
    for shown in [stderr, read(&server.dir, "audit").lines().last().unwrap().into()] {
        assert!(shown.contains(":[51.248178375505404,123456789012345678901]}"), "{shown}");
    }
}

#[test]
fn a_schema_keeps_its_numbers_and_is_checked_by_them() {
    let properties = r#"{"a":{"type":"integer","maximum":100000000000000000000,"exclusiveMinimum":-1e400},"b":{"enum":[9007199254740993,51.248178375505404,[1.50]],"default":123456789012345678901},"c":{"type":"string"}}"#;
    let server = Canned::new(&format!(r#""inputSchema": {{"properties": {properties}}}"#));
    let grant = &server.grants()[1];
    for words in [&["-c", "schema m t"][..], &["schema", "m", "t"]] {
        assert!(run(&server.dir, &[&["--mcp", grant], words].concat()).1.contains(properties));
    }
    for (words, expected) in [
        ("--help", "--b 9007199254740993|51.248178375505404|[1.50] (default 123456789012345678901)\n"),
        ("--a 100000000000000000000", "[]\n"),
        ("--a -1.5e399 --b '[15e-1]' --c 1.10", "[]\n"),
        ("--a 100000000000000000001", "--a must be at most 100000000000000000000;"),
        ("--a -10e399", "--a must be above -1e400;"),
        ("--a 1.00000000000000000001", "--a must be of type integer, and is 1.00000000000000000001;"),
        ("--b 9007199254740992", "--b must be one of [9007199254740993,51.248178375505404,[1.50]];"),
        (r#"--json-input '{"c": 1.10}'"#, "--c must be of type string, and is 1.10;"),
        ("--json-input '{1.10: 2}'", "must be a JSON object: key must be a string at line 1 column 2;"),
    ] {
        let (_, stdout, _) = run(&server.dir, &["--mcp", grant, "--yes", "-c", &format!("m t {words} 2>&1")]);
        assert!(stdout.contains(expected), "{words}: {stdout}");
    }
    let granted = McpServer::http("m", &server.origin, [("", ""); 0]).unwrap();
    let sandbox = Sandbox::builder().mcp(granted).build().unwrap();
    assert!(hermitsh::block_on(sandbox.schema_text("m t")).unwrap().contains(properties));
    assert_eq!(sandbox.schema("m t").unwrap()["error"]["kind"], "failed");
}

#[test]
fn a_function_gets_each_number_exactly_or_is_not_called() {
    let bits = |input: Value| async move {
        Ok(input["n"].as_array().unwrap().iter().map(|number| number.as_f64().unwrap().to_bits()).collect())
    };
    let schema = json!({"properties": {"n": {}}});
    let echo = Tool::new("echo-input", "", schema.clone(), |input| async { Ok(input) });
    let sandbox = Sandbox::builder().tool(Tool::new("bits", "", schema, bits)).tool(echo).build().unwrap();
    let doubles = doubles();
    let expected = json!(doubles.iter().map(|double| double.to_bits()).collect::<Vec<_>>());
    for spell in [|double: &f64| format!("{double:?}"), |double: &f64| format!("{double:.16e}")] {
        let list = doubles.iter().map(spell).collect::<Vec<_>>().join(",");
        assert_eq!(
            sandbox.exec(format!("bits --n '[{list}]'")).blocking().stdout_text(),
            format!("{expected}\n")
        );
    }
    let held = "[18446744073709551615,-9223372036854775808,51.248178375505404]";
    assert_eq!(
        sandbox.exec(format!("echo-input --n {held}")).blocking().stdout_text(),
        format!("{{\"n\":{held}}}\n")
    );
    for number in
        ["18446744073709551616", "9007199254740993.0", "0.12345678901234567890123", "1e400", "1e-400"]
    {
        let output = sandbox.exec(format!("echo-input --n {number}")).blocking();
        let message = format!("the number {number} cannot be passed on exactly");
        assert!(output.exit_code == 2 && output.stderr_text().contains(&message), "{output:?}");
    }
}
