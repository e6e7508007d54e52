//! `status`, `diff`, `apply` and `discard`, and the runs that have no state.

use serde_json::{Value, json};

use crate::{HERMITSH, Project};

const FILES: &str = "mkdir d; for f in a b d/x d/y; do echo $f > $f; done";

#[test]
fn paths_narrow_each_command() {
    let project = Project::new(FILES);
    project.agent("echo 2 | tee a d/x; mv b c; mkdir -p n/m; echo 1 | tee n/m/1 n/m/2; rm d/y");
    assert_eq!(
        project.real("h status"),
        "modify a\nrename b -> c\nmodify d/x\ndelete d/y\ncreate n/m/1\ncreate n/m/2\n"
    );
    assert_eq!(
        project.real("h status b; cd d; h status x ../a; h diff . | grep -c ^diff"),
        "rename b -> c\nmodify a\nmodify d/x\n2\n"
    );
    assert_eq!(
        project.real("h apply n/m/1 d/x; h discard c d/y; h status; ls n/m; cat d/x"),
        "modify a\ncreate n/m/2\n1\n2\n"
    );
    assert_eq!(project.agent("cat b d/y"), "b\nd/y\n");
    for slip in
        ["h apply nothing", "h discard b", "h status /etc", "h discard --ours", "$H --state ~/none status"]
    {
        project.refuses(slip, 2);
    }
    assert_eq!(project.real("h apply --dry-run; h discard; h status; cat a"), "modify a\ncreate n/m/2\na\n");
}

#[test]
fn discarding_one_file_of_a_removed_directory_brings_that_back() {
    let project = Project::new(FILES);
    project.agent("rm -r d");
    assert_eq!(project.real("h discard d/x; h status; h -c 'ls d'"), "delete d/y\nx\n");
}

#[test]
fn the_review_is_json_too() {
    let project = Project::new(FILES);
    project.agent("echo 2 > a; mv b c");
    let status: Value = serde_json::from_str(&project.real("echo 3 > a; h --json status")).unwrap();
    let changes = json!([
        {"path": "a", "action": "modify", "from": null, "details": []},
        {"path": "c", "action": "rename", "from": "b", "details": []},
    ]);
    assert_eq!((&status["changes"], &status["conflicts"][0]["path"]), (&changes, &json!("a")));
    assert!(project.refuses("h --json apply", 75).starts_with(r#"{"error":{"kind":"conflict""#));
}

#[test]
fn no_name_or_message_can_forge_a_line_of_the_review() {
    let project = Project::new(crate::REPOSITORY);
    project.agent("mkdir $'x\\ndiff --git a b'; git commit -q --allow-empty -m $'s\\e[2K\\rforged'");
    let review = project.real("h diff");
    assert!(
        review.lines().all(|line| line.starts_with("# ")) && !review.contains(['\x1b', '\r']),
        "{review}"
    );
}

#[test]
fn other_mounts_are_told_of_and_kept() {
    let project = Project::new("mkdir ../other; echo 1 > ../other/f");
    let with = "h --mount ../other:/o:cow";
    project.real(&format!("{with} -c 'echo 2 > /o/f; echo n > n'"));
    assert!(project.real(&format!("{with} diff")).starts_with("# left out: /o/f stayed in the sandbox"));
    // The state knows of them even when the mount is not given again.
    assert!(project.real("h status").contains("left out: /o/f stayed in the sandbox"));
    assert!(project.real(&format!("{with} apply")).contains("/o is another mount"));
    assert_eq!(
        project.real(&format!("cat ../other/f n; {with} -c 'cat /o/f'; h discard; {with} -c 'cat /o/f'")),
        "1\nn\n2\n1\n"
    );
}

#[test]
fn a_run_that_discards_changes_says_so_in_one_line() {
    let project = Project::new(FILES);
    let said = project.real("$H -c 'echo 2 > a; rm b'");
    assert!(
        said.starts_with("hermitsh: the changes to 2 paths were discarded") && said.lines().count() == 1,
        "{said}"
    );
    assert_eq!(project.real("$H -c 'echo > /tmp/t; echo > t; rm t; echo a > a'"), "");
}

#[test]
fn an_apply_without_a_state_keeps_its_work_when_it_fails() {
    let project = Project::new(FILES);
    let said = project.refuses("$H --apply --yes -c 'echo work > a; mkfifo p'", 1);
    let command = said.split_once("see them with: hermitsh ").unwrap().1.strip_suffix(" status\n").unwrap();
    assert_eq!(project.real(&format!("$H {command} discard p; $H {command} apply; cat a")), "work\n");
}

#[test]
fn the_server_keeps_its_work_where_the_commands_find_it() {
    let project = Project::new(FILES);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let ask = |method: &str, mut params: Value| {
        params["_meta"] = meta.clone();
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        project.real(&format!("coproc $H mcp; echo '{request}' >&${{COPROC[1]}}; head -1 <&${{COPROC[0]}}"))
    };
    assert!(ask("tools/list", json!({})).contains("`hermitsh apply`"));
    ask("tools/call", json!({"name": "bash", "arguments": {"command": "echo 2 > d/x"}}));
    assert_eq!(
        project.real("cat d/x; cd d; $H status; $H apply; cat x; stat -c %a ~/.local/state/hermitsh"),
        "d/x\nmodify d/x\n2\n700\n"
    );
    for place in ["/", "~"] {
        assert!(project.refuses(&format!("cd {place}; $H mcp"), 2).contains("give --root DIR"));
    }
    project.real("cd ~; $H mcp --root .");
}

#[test]
fn the_repl_asks_before_it_discards() {
    for (answers, on_host, states) in
        [(&["b", "d"][..], "a\n", "0\n"), (&["a"], "2\n", "0\n"), (&["k"], "a\n", "1\n")]
    {
        let project = Project::new(FILES);
        let mut command = std::process::Command::new(HERMITSH);
        command
            .current_dir(project.root())
            .env("HOME", project.0.path())
            .env("TERM", "xterm")
            .env_remove("XDG_STATE_HOME");
        let mut repl = rexpect::session::spawn_command(command, Some(60_000)).unwrap();
        let mut exchange = |prompt: &str, line: &str| {
            repl.exp_string(prompt).unwrap();
            repl.send(&format!("{line}\r")).unwrap();
            repl.flush().unwrap();
        };
        exchange("project$ ", "echo 2 > a; cd d");
        for answer in answers {
            exchange("$ ", "exit");
            exchange("[a/k/d/b] ", answer);
        }
        repl.exp_eof().unwrap();
        assert_eq!(project.real("cat a"), on_host);
        assert_eq!(project.real("find ~ -name '*.state' | wc -l"), states);
    }
}
