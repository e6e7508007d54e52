//! What a jailed program sees of the sandbox's files, and what becomes of its writes.

use crate::{Project, changes};

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_sees_the_sandbox_and_its_writes_stay_there() {
    let project = Project::new("echo old > edited; echo x > removed; echo x > doomed; mkdir d");
    let before = project.listing();
    let script = r#"echo new > edited; rm removed; echo scratch > /tmp/t; cd d; export V=1; W=2
                    jsh -c 'pwd; ls ..; cat ../edited /tmp/t; echo "$V,$W"; echo made > made; rm ../doomed'
                    cat made; ls .."#;
    assert_eq!(
        project.jailed("", script),
        "/home/user/project/d\nd\ndoomed\nedited\nnew\nscratch\n1,\nmade\nd\nedited\n"
    );
    assert_eq!(project.listing(), before);
}

/// Every path with its type, mode, target and contents.
const TREE: &str =
    r"find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort -k 3";

#[test]
#[ignore = "needs bubblewrap"]
fn every_kind_of_change_ends_as_it_would_on_the_host() {
    let setup = "mkdir -p d/e gone/deep again moved; for f in a b c m t d/x d/e/y gone/deep/z again/old moved/w; do echo $f > $f; done
                 ln -s a link";
    let edits = r#"echo more >> a; mv b d/b; chmod 755 m; : > t; rm -r gone again; mkdir again empty; echo new > again/new
                   mv moved there; rm c; mkdir c; rm -r d/e; echo file > d/e; ln -sfn d/x link; ln a hard
                   printf "\377\r\n\0" > "$(printf "odd \377\nname")"; umask 077; echo > private"#;
    let project = Project::new(setup);
    let seen = project.jailed("--state ~/state", &format!("jsh -c '{edits}'; {TREE}"));
    let seen_again = project.jailed("--state ~/state", &format!("jsh <<'END'\n{TREE}\nEND"));
    let expected = Project::new(setup).real(&format!("{edits}; {TREE}"));
    assert_eq!((&seen, &seen_again), (&expected, &expected));
    assert_eq!(project.real(&format!("$H --state ~/state apply &> /dev/null; {TREE}")), expected);
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_real_changes_are_listed() {
    let project = Project::new("for f in read opened same edited removed; do echo x > $f; done");
    let script = "jsh -c 'cat read; : >> opened; echo x > same; echo y > edited; rm removed; : > made; : > brief; rm brief'";
    let result = project.result("", script);
    assert_eq!(changes(&result), "modified edited\ncreated made\ndeleted removed\n");
    assert_eq!(result["notices"], serde_json::json!([]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_later_call_sees_what_the_host_changed_meanwhile() {
    let project = Project::new("echo one > f; echo one > g");
    assert_eq!(project.jailed("--state ~/state", "jsh -c 'cat f; echo own > g'"), "one\n");
    project.real("echo two > f; echo two > h");
    assert_eq!(project.jailed("--state ~/state", "jsh -c 'cat f g h'"), "two\nown\ntwo\n");
    project.real("$H --state ~/state discard g");
    assert_eq!(project.jailed("--state ~/state", "jsh -c 'cat g'"), "one\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_system_is_read_only() {
    let project = Project::new("printf '#!/bin/sh\\n' > $TOP/bin/tool; chmod +x $TOP/bin/tool");
    let script = r#"jsh -c 'tool && echo ran; echo x >> "$(command -v tool)"; grep -E " /usr " /proc/mounts | cut -d " " -f 4 | cut -c -3'"#;
    let outcome = project.try_jailed("", script);
    assert!(
        outcome.stdout == "ran\nro,\n" && outcome.stderr.contains("Read-only file system"),
        "{outcome:?}"
    );
    assert_eq!(project.real("cat $TOP/bin/tool"), "#!/bin/sh\n");
}
