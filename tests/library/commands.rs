//! The embedder's own commands.

use std::io;

use hermitsh::{Args, Command, Context, NoticeKind, Opt, Sandbox, Spec};

use crate::stdout;

struct Repeat;

impl Command for Repeat {
    const SPEC: &Spec = &Spec::new("repeat", "print a word").operands("WORD").options(&[Opt::value(
        "n",
        "times",
        "N",
        "how often",
    )]);

    async fn run(&self, mut cx: Context, args: Args) -> io::Result<u8> {
        let times = args.number("times", "count").map_err(|_| io::Error::other("bad count"))?;
        for _ in 0..times.unwrap_or(u64::MAX) {
            cx.write([&args.operands[0][..], b"\n"].concat()).await?;
        }
        Ok(0)
    }
}

#[test]
fn a_typed_command_is_like_any_other() {
    let sandbox = Sandbox::builder().typed_command(Repeat).build().unwrap();
    assert_eq!(stdout(&sandbox, "repeat a | head -1; echo ${PIPESTATUS[@]}"), "a\n141 0\n");
    assert_eq!(stdout(&sandbox, "echo b | xargs repeat -n2; which repeat"), "b\nb\n/usr/bin/repeat\n");
    assert!(stdout(&sandbox, "repeat --help").contains("-n, --times=N"));
    assert_eq!(stdout(&sandbox, "repeat -nx a 2>&1; echo $?"), "repeat: bad count\n1\n");
    assert!(sandbox.exec("repeat -z").blocking().stderr_text().starts_with("repeat: invalid option -- 'z'"));
}

#[test]
fn a_closure_sees_its_process() {
    let builder = Sandbox::builder().command("save", |mut cx| async move {
        let input = cx.read_to_end().await?;
        cx.files().write(&cx.args()[0], &input).await?;
        cx.write([cx.cwd()?.as_bytes(), cx.env("TAG").unwrap_or_default()].concat()).await?;
        cx.exec("cat - \"$1\"; exit 3", [cx.args()[0].clone()], ":").await
    });
    let output = builder.build().unwrap().exec("cd /tmp; echo hi | TAG=@ save 'a b'").blocking();
    assert_eq!((&*output.stdout_text(), output.exit_code), ("/tmp@:hi\n", 3));
    assert_eq!(output.changes[0].path, "/tmp/a b");
}

#[test]
fn a_panic_fails_only_that_command() {
    let sandbox = Sandbox::builder().typed_command(Repeat).build().unwrap();
    let output = sandbox.exec("repeat; echo status $?").blocking();
    assert_eq!((&*output.stdout_text(), output.notices[0].kind), ("status 134\n", NoticeKind::Host));
}
