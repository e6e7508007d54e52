//! What a binding to another language needs of the API, beside volumes.

use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use hermitsh::{Kind, OptionTable, Permissions, Sandbox, Timestamp, Tool, block_on};
use serde_json::{Value, json};

use crate::stdout;

fn echo_tool() -> Tool {
    let schema = r#"{"properties": {"n": {"type": "integer"}}}"#;
    Tool::from_json_text("send", "send a number", schema, |input| async { Ok(input) }).unwrap()
}

#[test]
fn a_tool_of_json_text_keeps_every_digit() {
    let sandbox = Sandbox::builder().tool(echo_tool()).build().unwrap();
    assert_eq!(
        stdout(&sandbox, "send --n 123456789012345678901234567890"),
        "{\"n\":123456789012345678901234567890}\n"
    );
    assert!(Tool::from_json_text("bad", "", "{", |input| async { Ok(input) }).is_err());
}

#[test]
fn a_call_s_approver_can_refuse_but_not_overrule_the_sandbox_s() {
    for (of_sandbox, of_call, status) in [(true, true, 0), (true, false, 77), (false, true, 77)] {
        let sandbox = Sandbox::builder().tool(echo_tool()).approver(move |_| async move { of_sandbox });
        let sandbox = sandbox.build().unwrap();
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let call = sandbox.exec("send").approver(move |_| async move { of_call });
        let call = call.audit(move |effect, allowed| log.lock().unwrap().push((effect.kind(), allowed)));
        assert_eq!(call.blocking().exit_code, status);
        assert_eq!(sandbox.exec("send").blocking().success(), of_sandbox);
        assert_eq!(*heard.lock().unwrap(), [("command", true), ("tool", status == 0)]);
    }
}

#[test]
fn final_variables_are_the_scalars_of_a_script_that_reached_its_end() {
    let sandbox = Sandbox::new();
    let script = r"a=$'\xff'; list=(1); declare -n ref=a; (inner=1); unset HOME; exit 3";
    let output = sandbox.exec(script).collect_variables(true).blocking();
    assert_eq!((output.variable("a"), output.variable("USER")), (Some(&b"\xff"[..]), Some(&b"user"[..])));
    assert_eq!(["list", "ref", "inner", "HOME", "BASH_VERSION"].map(|name| output.variable(name)), [None; 5]);
    assert_eq!(sandbox.exec(script).blocking().variables, []);
    assert_eq!(sandbox.exec("f() { f; }; f").collect_variables(true).blocking().variables, []);
}

#[test]
fn a_call_can_leave_out_the_sandbox_s_environment() {
    let sandbox = Sandbox::builder().env("OLD", "1").build().unwrap();
    let output = sandbox.exec("echo ${OLD-no} ${HOME-no} $NEW").env_clear(true).env("NEW", "2").blocking();
    assert_eq!(output.stdout_text(), "no no 2\n");
}

#[test]
fn a_disabled_builtin_gives_way_to_a_command() {
    let own = Sandbox::builder().command("pwd", |mut cx| async move { cx.write("mine\n").await.map(|()| 0) });
    let sandbox = own.build().unwrap();
    assert_eq!(stdout(&sandbox, "pwd"), "/home/user\n");
    assert_eq!(sandbox.exec("pwd").disable_builtins(["pwd", "ls"]).blocking().stdout_text(), "mine\n");
}

#[test]
fn a_command_hook_sees_every_simple_command_until_it_breaks() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let hook = move |words: &mut Vec<Vec<u8>>| {
        let name = String::from_utf8(words[0].clone()).unwrap();
        log.lock().unwrap().push(name.clone());
        match &name[..] {
            "false" | "declare" => words.clear(),
            "local" => words.truncate(1),
            "echo" => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    let script = "set -ex; f() { local a=(1); [ a ]; }; f; false; declare b=(1); (echo 1); echo 2";
    let output = Sandbox::new().exec(script).before_command(hook).blocking();
    assert_eq!((&*output.stdout_text(), output.exit_code), ("1\n2\n", 0));
    assert_eq!(*seen.lock().unwrap(), ["set", "f", "local", "[", "false", "declare", "echo"]);
}

#[test]
fn standard_commands_can_be_left_out() {
    let sandbox = Sandbox::builder().standard_commands(["ls", "none"]).tool(echo_tool()).build().unwrap();
    assert_eq!(stdout(&sandbox, "ls /usr/bin"), "ls\nsend\n");
    assert_eq!(sandbox.exec("cat /etc/passwd").blocking().exit_code, 127);
}

#[test]
fn a_table_built_at_run_time_parses_helps_and_is_in_the_schema() {
    let table =
        OptionTable::new(&format!("sa{}", 'y'), "say a word").operands("WORD").flag("l", "loud", "shout");
    let table = table.value("n", "", "N", "times").optional("", "color", "WHEN", "paint").version("say 2");
    let sandbox = Sandbox::builder().command_with_options(table, |mut cx, args| async move {
        let line = format!(
            "{} {:?} {} {}\n",
            args.count("loud"),
            args.value("n"),
            args.has("color"),
            args.operands.len()
        );
        cx.write(line).await.map(|()| 0)
    });
    let sandbox = sandbox.build().unwrap();
    assert_eq!(stdout(&sandbox, "say hi -lln3 --col there; say --version"), "2 Some([51]) true 2\nsay 2\n");
    assert!(
        stdout(&sandbox, "say --help")
            .starts_with("Usage: say [OPTION]... WORD\nsay a word\n\n  -l, --loud ")
    );
    assert!(
        sandbox
            .exec("say --quiet")
            .blocking()
            .stderr_text()
            .starts_with("say: unrecognized option '--quiet'")
    );
    let schema: Value = serde_json::from_str(&block_on(sandbox.schema_text("say")).unwrap()).unwrap();
    assert_eq!(schema["options"][2]["valueOptional"], true);
}

#[test]
fn a_nested_script_is_captured_and_its_changes_are_the_call_s() {
    let sandbox = Sandbox::builder().command("wrap", |mut cx| async move {
        let script = cx.nested("echo $1 $OUTER $PWD | tee made; cat >&2; n=5; exit 4").args(["a b"]);
        let output = script.stdin("in").collect_variables(true).output().await?;
        assert_eq!((&output.stderr[..], output.variable("n")), (&b"in"[..], Some(&b"5"[..])));
        cx.write(output.stdout.to_ascii_uppercase()).await?;
        let bare = cx.nested("echo ${OUTER-no} $PWD").env_clear(true).cwd("..").output().await?;
        cx.write(bare.stdout).await?;
        let killed = cx.nested("while :; do :; done").output_until(async {}).await?;
        Ok(output.exit_code + killed.exit_code)
    });
    let output = sandbox.build().unwrap().exec("cd /tmp; OUTER=x wrap").blocking();
    assert_eq!((&*output.stdout_text(), output.exit_code), ("A B X /TMP\nno /\n", 4 + 137));
    assert_eq!(output.changes[0].path, "/tmp/made");
}

#[test]
fn input_that_is_put_back_goes_to_the_next_reader() {
    let sandbox = Sandbox::builder().file("lines", "1\n2\n").command("peek", |mut cx| async move {
        let line = cx.read_line().await?.unwrap_or_default();
        cx.write(&line).await?;
        cx.unread(line).await.map(|()| 0)
    });
    let script = "{ peek; cat; } < lines; cat lines | { peek; cat; }";
    assert_eq!(stdout(&sandbox.build().unwrap(), script), "1\n1\n2\n1\n1\n2\n");
}

#[test]
fn files_has_each_system_call() {
    let sandbox = Sandbox::builder().lazy_file("lazy", || async { Err::<&str, _>(ErrorKind::Other.into()) });
    let files = sandbox.build().unwrap().files();
    let kind = |result: std::io::Result<()>| result.unwrap_err().kind();
    block_on(async {
        assert_eq!(kind(files.create_dir("a/b").await), ErrorKind::NotFound);
        files.create_dir("a").await?;
        files.write("a/f", "x").await?;
        files.hard_link("a/f", "g").await?;
        files.symlink("a/./f", "link").await?;
        assert_eq!(files.canonicalize("link").await?, b"/home/user/a/f");
        let time = Timestamp { seconds: 5, nanos: 6 };
        files.set_times("link", None, Some(time)).await?;
        let stat = files.stat("g").await?;
        assert_eq!((stat.kind, stat.links, stat.modified), (Kind::File, 2, time));
        assert_eq!(kind(files.remove_file("a").await), ErrorKind::IsADirectory);
        assert_eq!(kind(files.remove_dir("a").await), ErrorKind::DirectoryNotEmpty);
        files.remove_file("a/f").await?;
        files.remove_dir("a").await?;
        for (path, exists) in [("g", true), ("lazy", true), ("link", false), ("g/x", false)] {
            assert_eq!(files.exists(path).await?, exists, "{path}");
        }
        std::io::Result::Ok(())
    })
    .unwrap();
}

#[test]
fn a_name_that_is_not_utf8_keeps_its_bytes() {
    let sandbox = Sandbox::new();
    let output = sandbox.exec(r"ln -s $'\xfe' $'/tmp/\xff'; printf '\xfd'").blocking();
    let (change, files) = (&output.changes[0], sandbox.files());
    assert_eq!((&change.path[..], change.path_bytes()), ("/tmp/\u{fffd}", &b"/tmp/\xff"[..]));
    assert_eq!(block_on(files.read_link_bytes(change.path_bytes())).unwrap(), b"\xfe");
    assert_eq!(block_on(files.read_dir_bytes("/tmp")).unwrap()[0].0, b"\xff");
    let change = json!({"path": "/tmp/\u{fffd}", "pathBase64": "L3RtcC//", "kind": "created"});
    let expected = json!({
        "stdout": "\u{fffd}", "stderr": "", "stdoutBase64": "/Q==", "exitCode": 0, "limit": null, "changes": [change], "notices": [],
    });
    assert_eq!(serde_json::to_value(&output).unwrap(), expected);
}

#[test]
fn an_escaped_path_matches_only_itself() {
    let only = Permissions::default().allow_write(Permissions::escape(r"[a-c]*?(x)\!"));
    let output = Sandbox::new().exec(r"touch '[a-c]*?(x)\!' 'bb?(x)!'").permissions(only).blocking();
    assert_eq!(output.changes.iter().map(|change| &change.path[11..]).collect::<Vec<_>>(), [r"[a-c]*?(x)\!"]);
}
