//! What `--jail` grants, and the refusals where no jail can be had.

use serde_json::Value;

use crate::{Project, has_notice};

/// Installs the program `greet` on the host's `PATH`.
const GREET: &str = "printf '#!/bin/sh\\necho hello \"$@\"\\n' > $TOP/bin/greet; chmod +x $TOP/bin/greet";

#[test]
fn a_missing_command_names_the_option_only_if_the_host_has_it() {
    let project = Project::new(GREET);
    let (known, unknown) = (project.call("", "greet"), project.call("", "salute"));
    assert_eq!((known.status, unknown.status, &*known.stdout), (127, 127, ""));
    assert!(known.stderr.contains("command not found") && known.stderr.contains("--jail greet"), "{known:?}");
    assert!(
        unknown.stderr.contains("command not found") && !unknown.stderr.contains("--jail"),
        "{unknown:?}"
    );
    // Granting one program grants no other.
    assert_eq!(project.try_jailed("", "greet").status, 127);
}

#[test]
fn a_bad_grant_is_refused_before_the_script_runs() {
    let project = Project::new("touch plain");
    for (options, words) in [
        ("--jail salute", "there is no program salute"),
        ("--jail x=./plain", "there is no program ./plain"),
        ("--jail x=/bin", "there is no program /bin"),
        ("--jail /bin/sh", "--jail NAME=/bin/sh"),
        ("--jail ''", ""),
        ("--jail =/bin/sh", ""),
        ("--jail x=", ""),
    ] {
        let outcome = project.call(options, "echo ran");
        assert!(
            (outcome.status, &*outcome.stdout) == (2, "") && outcome.stderr.contains(words),
            "{options}: {outcome:?}"
        );
    }
}

#[test]
fn a_native_file_of_the_project_needs_the_grant_of_all() {
    let result = Project::new("cp /bin/echo own").result("", "./own ran");
    assert_eq!((&result["stdout"], &result["exitCode"]), (&"".into(), &126.into()));
    assert!(has_notice(&result, "unsupported", "--jail '*'"), "{result}");
}

/// Checks that a jailed program is refused with these words, and does not run, when hermitsh is started by `launcher`.
#[track_caller]
fn assert_refused(project: &Project, launcher: &str, cause: &str, remedy: &str) {
    let script = "jsh -c ': > $TOP/ran; echo ran' 2> /dev/null; echo \\$?";
    let text = project.real(&format!(r#"{launcher} $H --jail jsh=/bin/sh --json -c "{script}""#));
    let result: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(result["stdout"], "126\n", "{result}");
    assert!(
        has_notice(&result, "unsupported", cause) && has_notice(&result, "unsupported", remedy),
        "{result}"
    );
    assert!(!project.path("ran").exists());
}

/// A project whose bubblewrap only says this, and fails.
fn with_bubblewrap_saying(complaint: &str) -> Project {
    Project::new(&format!(
        r#"printf '#!/bin/sh\necho "bwrap: {complaint}" >&2; exit 1' > $TOP/bin/bwrap; chmod +x $TOP/bin/bwrap"#
    ))
}

#[test]
fn it_is_refused_without_bubblewrap() {
    assert_refused(&Project::new(""), "PATH=$TOP/bin", "there is no bwrap", "install bubblewrap");
}

#[test]
fn a_bubblewrap_in_the_project_does_not_count() {
    let project = Project::new(
        r"printf '#!/bin/sh\n: > %s' $TOP/ran > bwrap; chmod +x bwrap; ln -s $PWD/bwrap $TOP/bin",
    );
    for launcher in ["PATH=$PWD", "PATH=.", "PATH=$TOP/bin"] {
        assert_refused(&project, launcher, "there is no bwrap", "install bubblewrap");
    }
}

#[test]
fn it_is_refused_with_an_old_bubblewrap() {
    assert_refused(&with_bubblewrap_saying("Unknown option --overlay-src"), "", "too old", "0.11 or later");
}

#[test]
fn it_is_refused_where_bubblewrap_gets_no_user_namespace() {
    for complaint in ["setting up uid map: Permission denied", "No permissions to create a new namespace"] {
        assert_refused(&with_bubblewrap_saying(complaint), "", complaint, "user.max_user_namespaces");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_is_refused_where_user_namespaces_are_really_off() {
    let launcher = "bwrap --unshare-user --disable-userns --dev-bind / /";
    assert_refused(&Project::new(""), launcher, "does not allow user namespaces", "user.max_user_namespaces");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_named_program_takes_the_place_of_a_built_in_one() {
    let project = Project::new(GREET);
    let script = "rev a; echo b | xargs rev; env rev c; command -v rev";
    assert_eq!(
        project.jailed("--jail rev=$TOP/bin/greet", script),
        "hello a\nhello b\nhello c\n/usr/bin/rev\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_grant_of_all_adds_what_is_not_built_in() {
    let project = Project::new(&format!("{GREET}; cp $TOP/bin/greet $TOP/bin/rev; cp /bin/echo own"));
    let outcome = project
        .call("--jail '*'", "greet a; echo abc | rev; ./own b; cp own /tmp/moved; PATH=/tmp moved c; salute");
    assert_eq!((outcome.status, &*outcome.stdout), (127, "hello a\ncba\nb\nc\n"), "{outcome:?}");
}

#[test]
#[ignore = "needs a jail"]
fn the_hosts_shell_can_be_granted_under_its_own_name() {
    let script =
        "echo 'test -d /proc/self && echo jailed > f' > s; sh s; cat f; test -d /proc/self || echo built in";
    let outcome = Project::new("").call("--jail sh", script);
    assert_eq!(outcome.stdout, "jailed\nbuilt in\n", "{outcome:?}");
}
