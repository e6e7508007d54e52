//! A jailed program is held to the access of each mount, and to the call's permissions.

use crate::{Project, changes, has_notice};

#[test]
#[ignore = "needs bubblewrap"]
fn each_mount_keeps_its_access() {
    for (access, in_sandbox, on_host) in [
        ("ro", "host\nfailed\nf\nold\nhost\n", "f\nold\nhost\n"),
        ("cow", "host\nf\nnew\nhost\njail\n", "f\nold\nhost\n"),
        ("rw", "host\nf\nnew\nhost\njail\n", "f\nnew\nhost\njail\n"),
    ] {
        let project = Project::new("mkdir $TOP/data; cd $TOP/data; echo host > f; touch old");
        let script = "cd /data; jsh -c 'cat f; echo jail >> f; touch new; rm old' || echo failed; ls; cat f";
        assert_eq!(
            project.jailed(&format!("--mount $TOP/data:/data:{access}"), script),
            in_sandbox,
            "{access}"
        );
        assert_eq!(project.real("cd $TOP/data; ls; cat f"), on_host, "{access}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_read_only_mount_inside_the_root_stays_so() {
    let project = Project::new("mkdir $TOP/data; echo host > $TOP/data/f");
    let script = "jsh -c 'echo jail > vendor/f; rm -rf vendor; mv vendor v; echo x > beside; cat vendor/f'; cat vendor/f beside";
    assert_eq!(project.jailed("--mount $TOP/data:/home/user/project/vendor", script), "host\nhost\nx\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn gits_hooks_and_settings_on_a_read_write_mount_need_their_own_grant() {
    let project = Project::new("git init -q --template= $TOP/repo; mkdir $TOP/repo/.git/hooks");
    let script =
        "cd /repo; jsh -c 'echo x > .git/hooks/pre-commit; echo \"# x\" >> .git/config; echo x > plain'";
    let look = "cd $TOP/repo; ls . .git/hooks; grep -c '# x' .git/config || :";
    let result = project.result("--mount $TOP/repo:/repo:rw", script);
    assert!(result["exitCode"] != 0 && has_notice(&result, "denied", "--allow-git-settings"), "{result}");
    assert_eq!(project.real(look), ".:\nplain\n\n.git/hooks:\n0\n");
    project.jailed("--mount $TOP/repo:/repo:rw --allow-git-settings", script);
    assert_eq!(project.real(look), ".:\nplain\n\n.git/hooks:\npre-commit\n1\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_that_leads_out_is_not_left_on_a_read_write_mount() {
    let project = Project::new("mkdir $TOP/data");
    let script = "cd /data; jsh -c 'ln -s ../home up; ln -s /tmp absolute; cp /bin/true t; chmod 4755 t'";
    assert_ne!(project.try_jailed("--mount $TOP/data:/data:rw", script).status, 0);
    assert_eq!(project.real("cd $TOP/data; stat -c '%n %a' *"), "t 755\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn read_only_keeps_no_write_and_says_so() {
    let project = Project::new("echo host > f; touch g; mkdir $TOP/data");
    let options = "--read-only --mount $TOP/data:/data:rw";
    assert_eq!(project.jailed(options, "jsh -c 'cat f'"), "host\n");
    let script =
        "jsh -c 'echo jail > f; rm g; touch new /data/new' || echo failed; cat f; jsh -c 'cat f; ls . /data'";
    let result = project.result(options, script);
    assert_eq!(result["stdout"], "failed\nhost\nhost\n.:\nf\ng\n\n/data:\n");
    assert!(changes(&result).is_empty() && has_notice(&result, "denied", ""), "{result}");
    assert_eq!(project.real("ls $TOP/data"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn allow_write_keeps_only_what_it_matches() {
    let project = Project::new("mkdir src tests; echo host | tee src/a src/b tests/t");
    let options = "--allow-write 'src/**'";
    let result = project
        .result(options, "jsh -c 'echo jail | tee src/a tests/t' || echo failed; jsh -c 'cat src/a tests/t'");
    assert_eq!(result["stdout"], "jail\nfailed\njail\nhost\n");
    assert!(changes(&result) == "modified src/a\n" && has_notice(&result, "denied", "tests/t"), "{result}");
    // A move to where nothing may be written must not lose the file.
    assert_eq!(project.jailed(options, "jsh -c 'mv src/b tests/b' || cat src/b"), "host\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn allow_command_covers_jailed_programs() {
    let project = Project::new("cp /bin/echo own; cp own cat");
    let script = "jsh -c 'echo ran'; ./own ran; ./cat ran; PATH=. cat ran";
    let result = project.result("--jail '*' --allow-command cat", script);
    assert!(result["stdout"] == "" && has_notice(&result, "denied", "jsh"), "{result}");
    assert_eq!(project.result("--jail '*' --allow-command jsh", script)["stdout"], "ran\n");
}
