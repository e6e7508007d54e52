//! A jailed program is an ordinary process: its streams, its status and its signals. None outlives its call.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Project, eventually};

/// Checks the output of each script, and that it leaves nothing running.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let project = Project::new("");
    for (script, expected) in cases {
        assert_eq!(project.jailed("", script), *expected, "{script}");
        assert_eq!(project.sleepers(), 0, "{script}");
    }
    project.assert_nothing_runs();
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_streams_in_pipelines() {
    check(&[
        ("yes | jsh -c 'head -1'; echo ${PIPESTATUS[@]}", "y\n141 0\n"),
        ("jsh -c 'exec yes' | head -1; echo ${PIPESTATUS[@]}", "y\n141 0\n"),
        ("jsh -c 'exec yes' | jsh -c 'head -1'", "y\n"),
        ("seq 200000 | jsh -c cat | jsh -c cat | cmp - <(seq 200000) && echo same", "same\n"),
        (r"printf '\0\377\r\n' | jsh -c cat | xxd -p", "00ff0d0a\n"),
        // Each side waits for the other's answer, so nothing may be held back until the end.
        (
            "mkfifo /tmp/p; jsh -c 'echo 1; while read n; do echo $((n + 1)); done' < /tmp/p |
               { while read n && ((n < 5)); do echo $n; done; echo $n > last; } > /tmp/p; cat last",
            "5\n",
        ),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_takes_only_the_input_that_it_reads() {
    check(&[
        ("seq 3 | while read n; do jsh -c \"echo $n\"; done", "1\n2\n3\n"),
        ("seq 3 > f; while read n; do jsh -c \"echo $n\"; done < f", "1\n2\n3\n"),
        ("seq 3 | { jsh -c 'read n; echo got $n'; cat; }", "got 1\n2\n3\n"),
        ("seq 100000 | { jsh -c :; wc -l; }", "100000\n"),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn redirections_and_process_substitution_work() {
    check(&[
        ("jsh -c 'cat $0 $1' <(echo a) <(jsh -c 'echo b')", "a\nb\n"),
        ("jsh -c 'echo a > $0' >(tr a b > f); wait $!; cat f", "b\n"),
        ("jsh -c 'echo 1; echo 2 >&2; echo 3; echo 4 > /dev/stderr' > f 2>&1; cat f", "1\n2\n3\n4\n"),
        ("jsh -c 'cat <&4 >&3' 3> f 4<<< here; cat f", "here\n"),
        ("jsh -c 'cat /dev/stdin' <<< here", "here\n"),
        ("jsh -c 'echo a' <&- 2>&-", "a\n"),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_gets_its_words_variables_and_umask_exactly() {
    check(&[
        (r#"jsh -c 'printf "[%s]" "$@"' sh '' 'a b' $'\n' '$x' --bind '*'"#, "[][a b][\n][$x][--bind][*]"),
        (r#"V=$'a=\n\377' jsh -c 'printf %s "$V"' | xxd -p"#, "613d0aff\n"),
        ("umask 027; jsh -c 'umask; : > f'; stat -c %a f", "0027\n640\n"),
        // These are more words than bubblewrap takes.
        (
            r#"set -- {1..20000}$'\' $x\n\377' ''; jsh -c 'printf "[%s]" "$@"' sh "$@" | cmp - <(printf '[%s]' "$@") && echo same"#,
            "same\n",
        ),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_status_is_the_commands() {
    check(&[
        ("for n in 0 1 42 126 255; do jsh -c \"exit $n\"; echo $?; done", "0\n1\n42\n126\n255\n"),
        ("for s in TERM KILL SEGV; do jsh -c \"kill -$s \\$\\$\"; echo $?; done", "143\n137\n139\n"),
    ]);
}

/// Starts `jsh -c "$1"` as a job, and returns once that has printed a line.
const START: &str = "start() { mkfifo /tmp/up; jsh -c \"$1\" > /tmp/up & read < /tmp/up; }";

#[test]
#[ignore = "needs bubblewrap"]
fn it_gets_signals() {
    let trap = |signal| {
        format!(
            "{START}; start 'trap \"echo {signal} > f; exit 7\" {signal}; echo; sleep 600 & wait'; kill -{signal} $!; wait $!; echo $?; cat f"
        )
    };
    check(&[
        (&trap("TERM"), "7\nTERM\n"),
        (&trap("HUP"), "7\nHUP\n"),
        (&trap("USR1"), "7\nUSR1\n"),
        (&format!("{START}; start 'echo; sleep 600'; kill %1; wait %1; echo $?"), "143\n"),
        (
            &format!(
                "{START}; start 'echo so far > f; echo; sleep 600'; kill -9 $!; wait $!; echo $?; cat f"
            ),
            "137\nso far\n",
        ),
        ("jsh -c 'sleep 600' & kill $!; wait $!; echo $?", "143\n"),
    ]);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn it_ignores_the_signals_that_the_script_does_until_it_sets_a_handler() {
    let handler =
        r#"exec /usr/bin/python3 -uc "import signal as s; s.signal(2, s.SIG_DFL); print(); s.pause()""#;
    check(&[
        ("nohup jsh -c 'kill -HUP $$; echo alive'; jsh -c 'kill -HUP $$'; echo $?", "alive\n129\n"),
        // As in bash, a job ignores INT.
        (
            &format!("{START}; start 'echo; sleep 600'; kill -INT $!; sleep 0.1; kill $!; wait $!; echo $?"),
            "143\n",
        ),
        (&format!("{START}; start '{handler}'; kill -INT $!; wait $!; echo $?"), "130\n"),
    ]);
    let under_nohup = r#"trap '' HUP; j -c 'timeout -s HUP 0.3 jsh -c "exec sleep 600"; echo $?'"#;
    assert_eq!(Project::new("").real(under_nohup), "124\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_can_be_stopped_and_continued() {
    let project = Project::new("");
    let script = format!(
        "{START}; start 'echo; exec sleep 600'; read; kill -STOP $!; read; kill -CONT $!; read; kill $!; wait $!"
    );
    let mut hermitsh = project.hermitsh("--jail jsh=/bin/sh", &script);
    let mut hermitsh = hermitsh.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for state in ["(sleeping)", "(stopped)", "(sleeping)"] {
        eventually(state, || {
            project.process_files("status").iter().any(|it| it.contains("\tsleep\n") && it.contains(state))
        });
        writeln!(hermitsh.stdin.as_ref().unwrap()).unwrap();
    }
    assert_eq!(hermitsh.wait().unwrap().code(), Some(143));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_signal_ends_it_quietly_at_any_moment_of_its_start() {
    let script = "for ms in {001..060}; do jsh -c 'exec sleep 600' & sleep 0.$ms; kill $!; wait $!; echo $?; done | uniq";
    let project = Project::new("");
    let result = project.result("", script);
    assert!(result["stdout"] == "143\n" && result["notices"] == serde_json::json!([]), "{result}");
    project.assert_nothing_runs();
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_obeys_timeout() {
    // The time must not run out before a trap is set, however slow the machine. So those that have one end it early.
    let early = |options: &str, script: &str| {
        format!(
            "mkfifo /tmp/up; timeout {options} 600 jsh -c '{script}' > /tmp/up & read < /tmp/up; kill -ALRM $!; wait $!; echo $?; cat f"
        )
    };
    check(&[
        ("timeout 0.3 jsh -c 'sleep 600 & sleep 600'; echo $?", "124\n"),
        ("timeout -s KILL 0.3 jsh -c 'sleep 600'; echo $?", "137\n"),
        ("timeout --preserve-status -s HUP 0.3 jsh -c 'sleep 600'; echo $?", "129\n"),
        ("timeout 600 jsh -c 'exit 3'; echo $?", "3\n"),
        (&early("-s USR1", "trap \"echo caught > f; exit\" USR1; echo; sleep 600 & wait"), "124\ncaught\n"),
        (&early("-k 0.2", "trap \"\" TERM; echo deaf > f; echo; sleep 600"), "137\ndeaf\n"),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_signal_for_the_job_reaches_the_programs_group_and_no_other() {
    // `kill %1` signals a group only under job control, so `timeout` sends the signal, once a line has been printed.
    let signalled = |program: &str, script: &str| {
        format!(
            "mkfifo /tmp/up; timeout 600 jsh -c 'exec {program} -c \"$0\"' '{script}' > /tmp/up &
             read < /tmp/up; kill -ALRM $!; wait $!; cat f"
        )
    };
    // Each shell starts the next and exits, so a list of the processes is out of date as soon as it is made.
    let relay =
        r#"trap : TERM; exec 3>&1; export R="sh -c \"\$R\" &"; x=$(eval "$R"; echo >&3); echo ended > f"#;
    let apart = r#"trap ": > got" TERM
                   setsid sh -c "echo; until [ -e got ]; do sleep 0.01; done; echo spared > f" &
                   wait; wait"#;
    check(&[
        (&signalled("sh", relay), "ended\n"),
        (&signalled("setsid sh", relay), "ended\n"),
        (&signalled("sh", apart), "spared\n"),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_daemon_ends_with_its_program_and_a_job_with_its_call() {
    let daemon =
        "(setsid nohup sh -c \": > up; exec sleep 600\" &); until [ -e up ]; do sleep 0.01; done; echo left";
    check(&[
        (&format!("jsh -c '{daemon}'"), "left\n"),
        (&format!("{START}; start 'echo; sleep 600'; echo left"), "left\n"),
    ]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_is_left_when_hermitsh_is_killed() {
    for (project, signal) in [
        (Project::new("echo host > f"), Signal::KILL),
        (Project::of(None, "echo host > f"), Signal::KILL),
        (Project::new("echo host > f"), Signal::TERM),
        (Project::new("echo host > f"), Signal::INT),
    ] {
        let script = "jsh -c 'trap \"\" HUP INT TERM; echo jail > g; setsid sleep 600 & sleep 600' | jsh -c 'sleep 600'";
        let mut hermitsh = project.hermitsh("--jail jsh=/bin/sh --state ~/state", script);
        let mut hermitsh = hermitsh.stderr(Stdio::null()).spawn().unwrap();
        eventually("all started", || project.sleepers() == 3);
        kill_process(Pid::from_child(&hermitsh), signal).unwrap();
        hermitsh.wait().unwrap();
        eventually("all ended", || project.processes().is_empty());
        // The next call's programs see just what the sandbox has, and not what was left in the jail.
        let listing = project.jailed("--state ~/state", "ls; cat f");
        assert_eq!(project.jailed("--state ~/state", "jsh -c 'ls; cat f'"), listing);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_call_without_a_state_leaves_no_copy_of_its_files() {
    let project = Project::new("");
    project.jailed("", "echo WRITTEN > f; jsh -c 'mkdir d; cp f d/g; chmod 0 d'");
    assert_eq!(
        project.real("find $XDG_CACHE_HOME -name 'shelf-*'; grep -rl WRITTEN $XDG_CACHE_HOME || :"),
        ""
    );
}

#[test]
#[ignore = "needs a jail"]
fn a_program_leaves_the_rest_of_a_file_to_the_next_command() {
    let script = "seq 4 > f; { read first; jsh -c 'head -1; test -f /dev/stdin && echo file'; cat; } < f";
    assert_eq!(Project::new("").jailed("", script), "2\nfile\n3\n4\n");
}
