//! Build output that a jailed shell leaves, as the commands show and apply it.

use serde_json::{Value, json};

use crate::Project;

const JAIL: &str = "--jail jsh=/bin/sh";
/// Edits a source file, and builds what an apply could not even write.
const BUILD: &str =
    "jsh -ec \"echo new > src; mkdir -p out/bin; seq 1000 > out/a; ln -s /bin/sh out/bin/sh\"";

fn project() -> Project {
    Project::new("git init -q -b main; echo out > .gitignore; echo old > src; git add .; git commit -qm one")
}

fn built() -> Project {
    let project = project();
    project.real(&format!("h {JAIL} -c '{BUILD}'"));
    project
}

#[test]
fn the_review_sums_it_up_and_an_apply_leaves_it_in_the_state() {
    let project = built();
    let status = project.real("h status");
    assert!(status.starts_with("modify src\nbuild output: out/ (2 files, 3.8 KiB)\nleft out: "), "{status}");
    let document: Value = serde_json::from_str(&project.real("h status --json")).unwrap();
    assert_eq!(document["buildOutput"], json!([{"path": "out", "files": 2, "bytes": 3900, "removed": 0}]));
    assert!(project.real("h status --build-output").contains("create out/a\n"));

    assert!(project.real("h apply").contains("build output was not applied: out/ (--build-output"));
    assert_eq!(project.real("ls; cat src"), "src\nnew\n");
    assert_eq!(project.real(&format!("h {JAIL} -c 'jsh -c \"wc -l < out/a\"'")), "1000\n");
    assert!(project.refuses("h apply --build-output", 1).contains("out/bin/sh"));
    assert_eq!(project.real("h apply out/a; ls out; h discard out; h status"), "a\n");
}

#[test]
fn the_patch_applies() {
    let project = built();
    let patch = project.real("h diff | tee ../patch");
    assert!(
        patch.starts_with("# build output: out/ (2 files, 3.8 KiB)\n") && !patch.contains("out/a"),
        "{patch}"
    );
    for apply in ["git apply", "patch -sp1 <"] {
        assert_eq!(
            project.real(&format!("{apply} ../patch; ls; cat src; git checkout -q src")),
            "src\nnew\n"
        );
    }
}

#[test]
fn a_run_without_a_state_says_what_became_of_it() {
    let project = project();
    let run = |options: &str, script: &str| project.real(&format!("$H {JAIL} {options} -c '{script}'"));
    let only_output = "jsh -c \"mkdir out; : > out/a\"";
    assert!(run("", only_output).contains("the build output was discarded; --state FILE keeps it"));
    assert!(run("", BUILD).contains("the changes to 1 path, and the build output, were discarded"));
    assert!(run("--apply --yes", BUILD).contains("build output was not applied: out/"));
    assert_eq!(project.real("ls; cat src"), "src\nnew\n");
    assert_eq!(run("--apply --yes --build-output", only_output), "");
    assert_eq!(project.real("ls out"), "a\n");
}

#[test]
fn a_host_command_says_that_it_missed_the_states_changes() {
    let (project, call) = (built(), "h --host-command show=/bin/cat:ro -c 'show src'");
    let said = project.real(call);
    assert!(said.starts_with("old\n") && said.contains("changes to 1 path: src (--jail show"), "{said}");
    project.real("h apply");
    assert_eq!(project.real(call), "new\n");
}
