//! What an apply does to files: merges, conflicts, moves and attributes.

use std::io::Write;

use hermitsh::{ApplyError, ApplyOptions, Sandbox, Side, block_on};

use crate::{PROJECT, Project};

#[test]
fn edits_of_different_lines_merge_however_the_file_is_saved() {
    for (start, end) in [("", "\\n"), ("\\xef\\xbb\\xbf", "\\r\\n"), ("\\xff", "\\n")] {
        let text = |[a, b, c]: [&str; 3]| format!("printf '{start}{a}{end}{b}{end}{c}'");
        let project = Project::new(&format!("{} > f", text(["a", "b", "c"])));
        project.agent("sed -i s/b/B/ f");
        assert_eq!(project.real("sed -i s/c/C/ f; h status"), "merge f\n");
        project.real(&format!("h apply; {} | cmp - f", text(["a", "B", "C"])));
    }
}

#[test]
fn an_edit_merges_however_the_sandbox_made_it() {
    for (edit, file) in [
        ("sed -i.bak 1s/1/agent/ f", "f"),
        ("sed 1s/1/agent/ f > /tmp/t; mv /tmp/t f", "f"),
        ("text=$(sed 1s/1/agent/ f); rm f; echo \"$text\" > f", "f"),
        ("mv f g; sed -i 1s/1/agent/ g", "g"),
        ("mkdir d; sed -i 1s/1/agent/ f; mv f d", "d/f"),
    ] {
        let project = Project::new("seq 99 > f; chmod 640 f");
        project.agent(edit);
        let merged =
            project.real(&format!("sed -i 9s/9/host/ f; h apply; sed -n '1p;9p' {file}; stat -c %a {file}"));
        assert_eq!(merged, "agent\nhost\n640\n", "{edit}");
    }
}

#[test]
fn a_host_edit_during_the_call_merges() {
    for script in ["sed -i 1s/1/agent/ f; echo; read", "sed 1s/1/agent/ f > /tmp/t; echo; read; mv /tmp/t f"]
    {
        let project = Project::new("seq 9 > f; mkfifo ../go");
        let host = "{ read; sed -i 9s/9/host/ f; echo >&3; cat; } 3> ../go";
        let merged =
            project.real(&format!("$H --apply --yes -c '{script}' < ../go | {host}; sed -n '1p;9p' f"));
        assert_eq!(merged, "agent\nhost\n", "{script}");
    }
}

#[test]
fn an_edit_that_the_sandbox_has_not_seen_is_not_overwritten() {
    const STEALTHY: &str = "touch -r f ../time; echo USER > f; touch -r ../time f";
    for (earlier, later) in [
        ("sed s/text/new/ f > /tmp/new", "mv /tmp/new f"),
        ("cat f", "echo new > f"),
        ("cat f", "chmod +x f; echo new > f"),
        ("mv f g; cat g; mv g f", "echo new > f"),
        ("cat f", "rm f"),
        ("echo new > f", ":"),
        ("rm f", ":"),
    ] {
        let project = Project::new("echo text > f");
        project.agent(earlier);
        project.real(STEALTHY);
        project.agent(later);
        assert!(project.refuses("h apply", 75).contains("\n  f: "), "{earlier}; {later}");
    }
    for (host, later, result) in [
        (STEALTHY, "cat f; echo new > f", "new\n"),
        (STEALTHY, "echo new >> f", "USER\nnew\n"),
        ("touch f; cp f g; mv g f", "echo new > f", "new\n"),
    ] {
        let project = Project::new("echo text > f");
        project.agent("cat f");
        project.real(host);
        project.agent(later);
        assert_eq!(project.real("h apply; cat f"), result);
    }
}

#[test]
fn lines_that_an_apply_merged_in_are_unseen_too() {
    let project = Project::new("seq 3 > f");
    project.agent("sed -i 1s/1/a/ f");
    project.real("echo host >> f; h apply");
    project.agent("printf 'b\\n2\\n3\\n' > f");
    project.refuses("h apply", 75);
}

#[test]
fn a_conflict_names_its_paths_and_each_way_settles_it() {
    let project = Project::new("for f in a b c 'd d'; do seq 9 > \"$f\"; done");
    project.agent("sed -i '1s/1/agent/; 5s/5/agent/' *; echo new > e");
    project.real("sed -i '5s/5/host/; 9s/9/host/' *");
    let said = project.refuses("h apply", 75);
    for part in [
        "\n  a: both sides have changed the same lines",
        "\n  'd d': ",
        "apply --ours PATH",
        "apply --theirs PATH",
        "discard PATH",
    ] {
        assert!(said.contains(part), "{said}");
    }
    project.real("h apply --ours a; h apply --theirs b; h discard c");
    assert!(project.refuses("h apply", 75).contains("discard 'd d'"));
    project.agent("seq 9 | sed '5s/5/host/; 9s/9/host/' > 'd d'");
    let lines =
        project.real("h apply; h status; for f in a b c 'd d' e; do sed -n '1p;5p;9p' \"$f\" | xargs; done");
    assert_eq!(lines, "agent agent host\nagent host host\n1 host host\n1 host host\nnew\n");
}

#[test]
fn each_kind_of_conflict_can_go_either_way() {
    const SHOW: &str = "grep -r '' . | sort | xargs";
    for (agent, host, ours, theirs) in [
        ("echo A > f", "rm f", "./d/x:x ./f:A", "./d/x:x"),
        ("rm f", "echo H > f", "./d/x:x", "./d/x:x ./f:H"),
        ("mv f g", "rm f", "./d/x:x ./g:f", "./d/x:x"),
        ("mv f g", "echo H > g", "./d/x:x ./g:f", "./d/x:x ./f:f ./g:H"),
        ("echo A > n", "echo H > n", "./d/x:x ./f:f ./n:A", "./d/x:x ./f:f ./n:H"),
        ("rm -r d", "echo H > d/y", "./f:f", "./d/y:H ./f:f"),
        ("rm -r d; echo A > d", "echo H > d/x", "./d:A ./f:f", "./d/x:H ./f:f"),
        ("echo A > d/y", "rm -r d; echo H > d", "./d/y:A ./f:f", "./d:H ./f:f"),
        ("mkdir n; echo A > n/x", "echo H > n", "./d/x:x ./f:f ./n/x:A", "./d/x:x ./f:f ./n:H"),
        ("echo A > f", "rm f; mkdir f; echo H > f/x", "./d/x:x ./f:A", "./d/x:x ./f/x:H"),
    ] {
        for (side, expected) in [("--ours", ours), ("--theirs", theirs)] {
            let project = Project::new("echo f > f; mkdir d; echo x > d/x");
            project.agent(agent);
            project.real(host);
            project.refuses("h apply", 75);
            assert_eq!(
                project.real(&format!("h apply {side}; h status; {SHOW}")).trim(),
                expected,
                "{agent} / {host} {side}"
            );
            assert_eq!(project.agent(SHOW).trim(), expected);
        }
    }
}

#[test]
fn what_both_sides_did_alike_is_no_conflict() {
    for both in [
        "echo same > f",
        "rm f",
        "mv f g",
        "mv d e",
        "rm -r d",
        "mkdir n; echo same > n/x",
        "chmod +x f",
        "ln -s f l",
    ] {
        let project = Project::new("echo f > f; mkdir d; echo x > d/x");
        project.agent(both);
        let expected = project.real(&format!("{both}; {}", crate::LISTING));
        assert_eq!(project.real(&format!("h apply; h status; {}", crate::LISTING)), expected, "{both}");
    }
}

#[test]
fn a_move_is_a_rename() {
    const FACTS: &str = "find . -printf '%P %i %n %m %s %T@ %l\\n' | sort";
    let project = Project::new(
        "git init -q v; cd v; git remote add origin https://example.com/x; truncate -s 3G big; echo a > a; ln a b
         ln -s /etc/passwd out; mkfifo pipe; mkdir -m 555 closed; touch -d 2001-01-01 a .",
    );
    let before = project.real(&format!("cd v; {FACTS}"));
    assert_eq!(
        project.real("h --max-memory 16M -c 'mkdir n; mv v n/w'; h status; h apply"),
        "rename v/ -> n/w/\n"
    );
    assert_eq!(project.real(&format!("cd n/w; {FACTS}")), before);
    project.real("$H --max-memory 16M --apply --yes -c 'mv n/w v'");
    assert_eq!(project.real(&format!("cd v; {FACTS}")), before);
}

#[test]
fn attributes_are_kept_and_set() {
    let project = Project::new(
        "for f in a m t e; do echo $f > $f; done; touch -d 2001-01-01 *; ln a twin; mkdir -m 2775 g
         ln m ../outside; chown 1234:1234 e 2> /dev/null || :; chmod 2750 e; stat -c %u:%g e > ../owner",
    );
    if project.real("cat ../owner") != "1234:1234\n" {
        // The test harness would capture `eprintln!`.
        let line = b"skipped: the check that apply keeps another user's ownership, because only root can set that up\n";
        std::io::stderr().write_all(line).unwrap();
    }
    project.agent("echo more | tee -a a m; touch t; chmod g-w g; sed -i s/e/E/ e; echo > n; echo > x; chmod +x x; mkdir d; echo > s; chmod 6777 s");
    let facts = "umask 077; h apply; cat twin ../outside; stat -c %u:%g e | cmp - ../owner; stat -c '%n %a' g e n x d s; find * ! -newermt 2002-01-01";
    assert_eq!(project.real(facts), "a\nmore\nm\ng 2755\ne 2750\nn 600\nx 700\nd 700\ns 777\n");
    project.agent("echo > shared; echo > own; chmod 644 own");
    assert_eq!(project.real("umask 002; h apply; stat -c %a shared own"), "664\n644\n");
}

#[test]
fn a_directory_that_may_not_be_written_stops_all_and_is_named() {
    let project = Project::new("mkdir docs gen; echo precious > docs/f; echo 1 > gen/x");
    // Root may write anywhere, so it hands the work to nobody.
    let user = "if [ $UID = 0 ]; then cp $H ~/h; chown -R 65534 ~; h() { setpriv --reuid 65534 --regid 65534 --clear-groups ~/h --state ~/state \"$@\"; }; fi";
    project.real(&format!("{user}; h -c 'mv docs manual; echo 2 > gen/x'; chmod 555 gen"));
    let said = project.refuses(&format!("{user}; h apply"), 1);
    assert!(
        said.starts_with("hermitsh: nothing was written: gen/x: cannot write in gen: Permission denied"),
        "{said}"
    );
    assert_eq!(
        project.real(&format!("{user}; h -c 'chmod u+w gen'; h apply; cat manual/f gen/x")),
        "precious\n2\n"
    );
}

#[test]
fn applies_take_turns() {
    let project = Project::new("mkdir sub; for f in sub/f{1..50}; do seq 9 > $f; done");
    project.real(
        "for n in 1 3 5; do $H --state ~/$n -c \"sed -i ${n}s/.*/edit/ sub/*\"; done
         $H --state ~/7 --root sub -c 'sed -i 7s/.*/edit/ *'
         for n in 1 3 5 7; do $H --state ~/$n apply & done; wait",
    );
    assert_eq!(project.real("cat sub/* | grep -c edit"), "200\n");
}

#[test]
fn a_sandbox_follows_the_host_and_goes_on_after_an_apply() {
    let project = Project::new("seq 3 > a; echo old > b; mkdir d; echo x > d/x");
    let (sandbox, root) = (project.sandbox(), project.root());
    let run = |script: &str| sandbox.exec(script).blocking().stdout_text().into_owned();
    assert_eq!(run("sed -i 1d a; mv b /tmp/b.bak; ls -R | xargs"), ".: a d ./d: x\n");
    project.real("echo 4 >> a; rm -r d; echo new > n");
    assert_eq!(run("cat *"), "2\n3\nnew\n");
    let first = sandbox.snapshot();
    assert!(
        String::from_utf8(block_on(first.patch(&first.initial(), ".")).unwrap())
            .unwrap()
            .contains("@@\n-1\n 2\n 3\ndiff")
    );
    run("sed -i 1d a");
    block_on(first.apply(PROJECT, &root)).unwrap();
    assert_eq!(project.real("cat *"), "2\n3\n4\nnew\n");
    block_on(sandbox.snapshot().apply(PROJECT, &root)).unwrap();
    assert_eq!(run("cat * /tmp/b.bak"), "3\n4\nnew\nold\n");
    assert_eq!(block_on(sandbox.snapshot().changes(&first.initial())).unwrap().len(), 1);
}

#[test]
fn what_a_call_tried_to_change_and_did_not_still_follows_the_host() {
    let project = Project::new("mkdir -p m/e d; echo f > m/e/f; echo x > d/x; echo a > a");
    project.real("h -c 'mv -T m d; : >> a; mv a b; mv b a' || :; mkdir d/e; echo new | tee a d/e/f m/e/f");
    assert_eq!(project.agent("cat a d/e/f m/e/f"), "new\nnew\nnew\n");
}

#[test]
fn a_saved_snapshot_still_merges_and_still_notices() {
    for is_whole in [false, true] {
        let project = Project::new("seq 9 > a; echo b > b; echo c > c; mkdir d; echo x > d/x");
        let sandbox = project.sandbox();
        sandbox.exec("sed -i 1s/1/agent/ a; cat b; rm c; mv d e").blocking();
        let files = sandbox.snapshot();
        let saved =
            if is_whole { block_on(files.save()) } else { block_on(files.save_delta(&files.initial())) }
                .unwrap();
        project.real("sed -i 9s/9/host/ a; echo B > b; echo y > d/y; echo n > n");
        let sandbox = project.sandbox();
        sandbox.restore(&block_on(sandbox.snapshot().load(&saved)).unwrap());
        assert_eq!(sandbox.exec("echo blind > b; ls").blocking().stdout_text(), "a\nb\ne\nn\n");
        let apply = |options| block_on(sandbox.snapshot().apply_with(PROJECT, project.root(), &options));
        assert!(
            matches!(apply(ApplyOptions::default()), Err(ApplyError::Conflicts(paths)) if paths == ["b"])
        );
        apply(ApplyOptions::default().conflicts(Side::Theirs)).unwrap();
        assert_eq!(project.real("sed -n '1p;9p' a; cat b e/*; ls"), "agent\nhost\nB\nx\ny\na\nb\ne\nn\n");
    }
}

#[test]
fn files_that_were_never_the_hosts_can_be_applied_to_it() {
    let project = Project::new("seq 3 > given");
    let sandbox = Sandbox::builder().cwd("/w").file("given", "1\n2\n").build().unwrap();
    sandbox.exec("sed -i 1d given; mkdir d; echo made > d/made").blocking();
    let files = sandbox.snapshot();
    let apply = files.apply(".", project.root());
    // Its future can move between threads.
    std::thread::scope(|scope| scope.spawn(|| block_on(apply)).join()).unwrap().unwrap();
    assert_eq!(project.real("cat given d/made"), "2\n3\nmade\n");
}

#[test]
fn a_host_directory_counts_its_subdirectories_before_it_is_read() {
    let project = Project::new("mkdir -p d/a d/b");
    // Some filesystems give every directory one link.
    let links = project.real("stat -c %h d").trim().parse::<u32>().unwrap().max(2);
    assert_eq!(project.agent("stat -c %h d; rmdir d/a; stat -c %h d"), format!("{links}\n3\n"));
}
