//! Tools that have a JSON Schema, and the sandbox as one tool.

use hermitsh::{BashTool, Builder, Permissions, Sandbox, Tool, ToolError, block_on};
use serde_json::{Value, json};

use crate::stdout;

fn tracker() -> Builder {
    let schema = json!({"type": "object", "required": ["title"], "additionalProperties": false, "properties": {
        "title": {"type": "string", "description": "what is wrong"},
        "pageSize": {"type": "integer", "maximum": 50},
        "labels": {"type": "array", "items": {"type": "string"}},
        "is_draft": {"type": "boolean"},
        "state": {"enum": ["open", "closed"]},
        "owner": {"type": "object", "properties": {"id": {"type": "number"}}},
    }});
    let create =
        Tool::new("tracker create", "Open an issue. It is public.", schema, |input| async { Ok(input) });
    let list = Tool::new("tracker list", "List issues", json!({}), |_| async {
        Err(ToolError::Retry("busy".into()))
    });
    Sandbox::builder().tool(create).tool(list.read_only(true))
}

#[test]
fn flags_come_from_the_schema() {
    let sandbox = tracker().build().unwrap();
    let script = r#"echo '{"state": "open"}' | tracker create --title 007 --page-size=5 --labels 1 --labels b \
                    --no-is-draft --owner '{"id": 1}' --json-input -"#;
    let expected = json!({"title": "007", "pageSize": 5, "labels": ["1", "b"], "is_draft": false, "owner": {"id": 1}, "state": "open"});
    assert_eq!(serde_json::from_str::<Value>(&stdout(&sandbox, script)).unwrap(), expected);
    assert!(stdout(&sandbox, "tracker --help").ends_with("  create: Open an issue\n  list: List issues\n"));
    assert!(stdout(&sandbox, "tracker create --help").contains("--title STRING (required)  what is wrong\n"));
    assert_eq!(
        stdout(&sandbox, "schema tracker list | jq .readOnly; schema tracker | jq '.commands | length'"),
        "true\n2\n"
    );
}

#[test]
fn a_failure_says_what_to_do() {
    let sandbox = tracker().permissions(Permissions::read_only()).build().unwrap();
    for (words, status, message) in [
        ("create", 2, "--title is required; see tracker create --help"),
        ("craete", 2, "there is no command craete; the nearest is create"),
        ("create --titel x", 2, "there is no --titel; the nearest is --title"),
        ("create --title x --page-size many", 2, "--page-size must be of type integer"),
        ("create --title x --page-size 51", 2, "--page-size must be at most 50"),
        ("create --title x --state done", 2, r#"--state must be one of ["open","closed"]"#),
        (r#"create --title x --owner '{"id": []}'"#, 2, "--owner.id must be of type number"),
        ("create --title x", 77, "the call was not approved"),
        ("list", 75, "busy"),
    ] {
        let output = sandbox.exec(format!("tracker {words}")).blocking();
        let error: Value = serde_json::from_slice(&output.stderr).unwrap();
        assert!(
            output.exit_code == status && error["error"]["message"].as_str().unwrap().starts_with(message),
            "{output:?}"
        );
    }
}

/// A command `t` that prints its input.
fn echoing(schema: Value) -> Sandbox {
    Sandbox::builder().tool(Tool::new("t", "test", schema, |input| async { Ok(input) })).build().unwrap()
}

/// In the styles that pydantic, zod and schemars write.
fn generated() -> Value {
    json!({
        "$ref": "#/$defs/Input",
        "$defs": {
            "Colour": {"enum": ["1", "red"], "description": "a colour"},
            "Node": {"type": "object", "required": ["name"], "properties": {
                "name": {"type": "string"}, "kids": {"type": "array", "items": {"$ref": "#/$defs/Node"}},
            }},
            "Input": {"type": "object", "properties": {
                "a_colour": {"allOf": [{"$ref": "#/$defs/Colour"}], "default": "red"},
                "b_tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}], "default": null},
                "c_quiet": {"type": ["null", "boolean"]},
                "d_size": {"oneOf": [{"const": "auto"}, {"type": "integer", "exclusiveMinimum": 0}]},
                "e_path": {"type": ["string", "array"], "items": {"type": "string"}},
                "f_tree": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]},
                "g_again": {"$ref": "#/$defs/Input/properties/b_tags"},
            }},
        },
    })
}

#[test]
fn references_and_alternatives_are_followed() {
    let sandbox = echoing(generated());
    for (words, expected) in [
        ("--a-colour 1 --b-tags 2 --c-quiet", json!({"a_colour": "1", "b_tags": ["2"], "c_quiet": true})),
        ("--b-tags null --c-quiet false --d-size 5", json!({"b_tags": null, "c_quiet": false, "d_size": 5})),
        ("--d-size auto --e-path 1 --g-again x", json!({"d_size": "auto", "e_path": "1", "g_again": ["x"]})),
        (
            "--e-path a --e-path b --b-tags '[\"c\"]' --b-tags d",
            json!({"e_path": ["a", "b"], "b_tags": ["c", "d"]}),
        ),
        (r#"--e-path '["a"]' --f-tree '{"name": "n"}'"#, json!({"e_path": ["a"], "f_tree": {"name": "n"}})),
    ] {
        assert_eq!(
            serde_json::from_str::<Value>(&stdout(&sandbox, &format!("t {words}"))).unwrap(),
            expected
        );
    }
    for (words, message) in [
        ("--a-colour blue", r#"--a-colour must be one of ["1","red"]"#),
        ("--d-size 0", "--d-size must be above 0"),
        (r#"--f-tree '{"name": "n", "kids": [{}]}'"#, "--f-tree.kids[0].name is required"),
    ] {
        let script = format!("t {words} 2>&1 | jq -r .error.message");
        assert_eq!(stdout(&sandbox, &script), format!("{message}; see t --help\n"));
    }
    let help = stdout(&sandbox, "t --c-quiet --help");
    let lines = "  --a-colour \"1\"|\"red\" (default \"red\")  a colour\n  --b-tags STRING...\n  --c-quiet\n  \
                 --d-size \"auto\"|INTEGER\n  --e-path STRING|STRING...\n  --f-tree {";
    assert!(help.contains(lines) && help.contains("name:STRING") && help.contains("kids?:[{"), "{help}");
}

#[test]
fn a_schema_that_never_ends_does_no_harm() {
    let again = json!({"$ref": "#/properties/a"});
    let list = json!({"type": "array", "items": again});
    let deep = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    for a in [
        again.clone(),
        json!({"anyOf": [again, again]}),
        json!({"anyOf": [list, list]}),
        json!({"anyOf": []}),
    ] {
        let sandbox = echoing(json!({"properties": {"a": a}}));
        assert!(stdout(&sandbox, "t --help").contains("\n  --a "));
        assert!(matches!(sandbox.exec(format!("t --a '{deep}'")).blocking().exit_code, 0 | 2));
    }
}

#[test]
fn the_one_tool_describes_its_sandbox_and_keeps_long_output() {
    let tool = BashTool::new(tracker().file("kept", "kept\n").build().unwrap()).max_bytes(20);
    assert!(
        tool.description().contains("no network")
            && tool.description().ends_with("\ntracker: a group of 2 tools")
    );
    let call = |script| block_on(tool.call(&json!({"command": script}))).text;
    let shortened = "1\n2\n3\n4\n5\n[276 bytes left out; all of it is in /tmp/output-1.txt]\n99\n100\n";
    assert_eq!(call("ln -s ~/kept /tmp/output-1.txt; seq 100"), shortened);
    assert_eq!(call("wc -l < /tmp/output-1.txt; cat kept"), "100\nkept\n");
    assert!(call("nope 2>/dev/null").starts_with("[unsupported: nope: command not found"));
}

#[test]
fn only_the_latest_long_outputs_are_kept() {
    let sandbox = Sandbox::builder().file("/tmp/output-2.txt", "the script's own").build().unwrap();
    for _ in 0..20 {
        // A server makes the tool anew for each turn.
        let tool = hermitsh::BashTool::new(sandbox.clone()).max_bytes(10);
        hermitsh::block_on(tool.call(&serde_json::json!({"command": "seq 99"})));
    }
    let kept = sandbox.exec("cd /tmp; ls | tr -dc '0-9\\n' | sort -n | xargs; cat output-2.txt").blocking();
    assert_eq!(kept.stdout_text(), "2 14 15 16 17 18 19 20 21\nthe script's own");
}
