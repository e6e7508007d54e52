//! What a call is given, and how it ends.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hermitsh::{Cancel, Error, Limit, Limits, NoticeKind, Sandbox, block_on};

use crate::{FakeClock, stdout};

#[test]
fn state_resets_and_files_persist() {
    let sandbox = Sandbox::builder().env("MODE", "dev").cwd("/work").build().unwrap();
    stdout(&sandbox, "x=1; MODE=prod; f() { :; }; set -u; umask 077; echo kept > file; cd /tmp");
    let script = "echo \"$x|$MODE|$(type -t f)|$-|$(umask)|$PWD|$(cat file)\"";
    assert_eq!(stdout(&sandbox, script), "|dev||hBc|0022|/work|kept\n");
}

#[test]
fn a_call_has_its_own_environment_directory_input_and_arguments() {
    let sandbox = Sandbox::new();
    let exec = sandbox.exec("echo \"$A $PWD $# $1\"; cat").env("A", "b").cwd("/tmp").stdin("input");
    assert_eq!(exec.args(["$(touch no)", "y"]).blocking().stdout_text(), "b /tmp 2 $(touch no)\ninput");

    let output = sandbox.exec("echo ran").cwd("/missing").blocking();
    assert_eq!((output.exit_code, &*output.stdout_text()), (1, ""));
    assert_eq!(output.stderr_text(), "bash: /missing: No such file or directory\n");
}

#[test]
fn input_and_output_stream() {
    let seen = Arc::new(Mutex::new(String::new()));
    let (written, observed) = (seen.clone(), seen.clone());
    // Each line of input is made from the output so far, so neither can have been buffered.
    let output = Sandbox::new()
        .exec("echo a; for i in 1 2; do read -r line; echo \"<$line>\"; done")
        .stdin_from(move || {
            std::future::ready(Ok(format!("{}\n", observed.lock().unwrap().len()).into_bytes()))
        })
        .on_stdout(move |bytes| *written.lock().unwrap() += str::from_utf8(bytes).unwrap())
        .blocking();
    assert_eq!((output.exit_code, output.stdout.len()), (0, 0));
    assert_eq!(*seen.lock().unwrap(), "a\n<2>\n<6>\n");
}

#[test]
fn cancellation_keeps_the_output_and_the_sandbox() {
    for endless in ["while :; do :; done", "sleep 1000", "yes | tail -1"] {
        let (sandbox, token) = (Sandbox::new(), Cancel::new());
        let trigger = token.clone();
        let script = format!("trap 'echo trapped' EXIT; echo so far | tee file; echo >&2; {endless}");
        let cancel = move |_: &[u8]| {
            let trigger = trigger.clone();
            std::thread::spawn(move || trigger.cancel());
        };
        let output = sandbox.exec(script).cancel(&token).on_stderr(cancel).blocking();
        assert_eq!((output.exit_code, &*output.stdout_text()), (130, "so far\n"));
        assert_eq!(output.notices[0].kind, NoticeKind::Cancelled);
        assert_eq!(stdout(&sandbox, "cat file"), "so far\n");
    }
}

#[test]
fn each_limit_is_named_and_cannot_be_trapped() {
    let mut limits = Limits::default();
    (limits.time, limits.memory, limits.output) = (Duration::from_secs(5), 8 << 20, 100);
    (limits.depth, limits.processes) = (50, 20);
    let sandbox = Sandbox::builder().limits(limits).host(FakeClock::default()).build().unwrap();
    let at_rest = sandbox.memory_used();
    for (script, limit, status) in [
        ("sleep 6", Limit::Time, 124),
        ("s=x; while :; do s=$s$s; done", Limit::Memory, 125),
        ("yes >&2", Limit::Output, 125),
        ("f() { f; }; f", Limit::Depth, 125),
        ("while :; do sleep 1 & done", Limit::Processes, 125),
    ] {
        let output = sandbox
            .exec(format!("trap 'echo caught' EXIT ERR; echo before; ({script}) || echo after"))
            .blocking();
        assert_eq!(
            (output.limit, output.exit_code, &*output.stdout_text()),
            (Some(limit), status, "before\n")
        );
        assert_eq!(sandbox.memory_used(), at_rest, "{script}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_run_at_once_on_one_sandbox() {
    let sandbox = Sandbox::new();
    sandbox.exec("mkfifo pipe").await;
    let reader = tokio::spawn(sandbox.exec("cat pipe").into_future());
    let append = |id| sandbox.exec(format!("for i in {{1..100}}; do echo {id} >> log; done")).into_future();
    for writer in (0..8).map(|id| tokio::spawn(append(id))).collect::<Vec<_>>() {
        assert!(writer.await.unwrap().success());
    }
    sandbox.exec("sort log | uniq -c | awk '{print $1}' | uniq -c > pipe").await;
    assert_eq!(reader.await.unwrap().stdout_text(), "      8 100\n");
}

#[tokio::test]
async fn dropping_a_call_ends_it() {
    let sandbox = Sandbox::new();
    let at_rest = sandbox.memory_used();
    let call = sandbox.exec("a=({1..1000}); yes | cat | sleep 1000 & while :; do :; done");
    assert!(tokio::time::timeout(Duration::from_millis(50), call.into_future()).await.is_err());
    assert_eq!(sandbox.memory_used(), at_rest);
    assert_eq!(sandbox.exec("echo next").await.stdout_text(), "next\n");
}

#[test]
fn what_differs_from_the_real_system_is_named() {
    for (script, words) in [
        ("cat /proc/cpuinfo", "there is no /proc"),
        ("getent hosts localhost", "the database hosts is not supported"),
        ("getconf LEVEL1_ICACHE_SIZE", "the variable 'LEVEL1_ICACHE_SIZE' is not supported"),
        ("tput -Tvt52 bold", "the terminal \"vt52\" is not supported"),
        ("tput -Txterm kf1", "the capability 'kf1' is not supported"),
        ("locale LC_PAPER", "the name \"LC_PAPER\" is not supported"),
        ("ls -l --time=birth", "birth times are not known"),
        ("LS_COLORS=no=33 ls --color=always", "'no=33' in LS_COLORS is not supported"),
    ] {
        let output = Sandbox::new().exec(format!("{script} 2>/dev/null")).blocking();
        assert!(output.notices.iter().any(|notice| notice.message.contains(words)), "{script}: {output:?}");
    }
}

#[test]
fn what_is_missing_leaves_a_notice_that_redirection_cannot_hide() {
    let output = Sandbox::new().exec("{ gerp x; sort --revrese; } 2>/dev/null; true").blocking();
    let hints: Vec<_> = output.notices.iter().map(|notice| notice.hint.as_deref().unwrap()).collect();
    assert!(
        hints[0].starts_with("the nearest is grep") && hints[1].starts_with("the nearest is --reverse"),
        "{output:?}"
    );
}

#[test]
fn a_command_is_missing_only_if_a_real_system_might_have_run_it() {
    for (script, expected) in [
        ("(PATH='/bin;/bin'; sh -c :)", None),
        ("env PATH=/opt cat", None),
        ("/usr/bin/oslevel; /opt/tool; ./make", None),
        ("PATH=/opt make", Some("make: command not found")),
        ("/usr/bin/make", Some("make: command not found")),
        ("env /sbin/ip", Some("ip: command not found")),
        ("/usr/local/bin/jq", Some("jq: command not found")),
        ("[ -d /proc/7 ]; [ -d /proc ]", None),
        ("[ -d /proc/$$ ]", Some("there is no /proc in the sandbox")),
    ] {
        let notices = Sandbox::new().exec(script).blocking().notices;
        let is_expected = match (&notices[..], expected) {
            ([notice], Some(words)) => notice.message.ends_with(words),
            (notices, expected) => notices.is_empty() && expected.is_none(),
        };
        assert!(is_expected, "{script}: {notices:?}");
    }
}

#[test]
fn a_fixed_host_makes_a_run_repeat() {
    let run = || {
        let sandbox = Sandbox::builder().host(FakeClock::default()).build().unwrap();
        stdout(&sandbox, "echo $RANDOM $$; mktemp; seq 9 | shuf; date +%s.%N")
    };
    assert_eq!(run(), run());
}

#[test]
fn files_can_be_reached_without_a_script() {
    let sandbox = Sandbox::new();
    let files = sandbox.files();
    block_on(async {
        files.write("a/b/c", [0, 255]).await?;
        files.append("a/b/c", "!").await?;
        files.symlink("b/c", "a/link").await?;
        files.set_mode("a/b/c", 0).await?;
        assert_eq!(files.read("a/link").await?, [0, 255, b'!']);
        assert!(!sandbox.exec("cat a/link").await.success());
        files.rename("a", "z").await?;
        let names: Vec<_> = files.read_dir("z").await?.into_iter().map(|(name, _)| name).collect();
        assert_eq!((names, files.stat("z/link").await?.size), (vec!["b".into(), "link".into()], 3));
        files.remove("z").await?;
        assert_eq!(files.read("z/b/c").await.unwrap_err().kind(), ErrorKind::NotFound);
        std::io::Result::Ok(())
    })
    .unwrap();
}

#[test]
fn a_builder_reports_what_it_cannot_do() {
    assert!(matches!(Sandbox::builder().file("a", "").file("a/b", "").build(), Err(Error::Path { .. })));
    assert!(matches!(
        Sandbox::builder().root("/no/such/directory").build(),
        Err(Error::HostDirectory { .. })
    ));
    assert!(matches!(Sandbox::builder().command("a/b", |_| async { Ok(0) }).build(), Err(Error::Name(_))));
}
