//! `setsid`: run a command as the leader of a new process group, which is all that a session is without a terminal.

use hermitsh_kernel::{Args, Errno, Error, Opt, Parsing, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("setsid", "run a command in a new session and process group")
    .operands("COMMAND [ARG]...")
    .options(&[
        Opt::flag("f", "fork", "always run it as a new process"),
        Opt::flag("w", "wait", "wait for that process, and give its status"),
        Opt::refused("c", "ctty", "there is no terminal"),
    ])
    .notes("Like every job, the command is ended when the script ends.")
    .parsing(Parsing::OptionsFirst)
    .version("setsid from util-linux 2.38.1");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let name = args.operands.first().ok_or_else(|| Error::usage("no command specified"))?;
    let failure = |errno| {
        let status = if errno == Errno::ENOENT { 127 } else { 126 };
        Error::about([b"failed to execute ", &name[..]].concat(), errno).with_status(status)
    };
    let program = p.find_program(args.operands.clone()).await.map_err(failure)?;
    // A process that leads a group already cannot start another.
    if !args.has("f") && p.group() != p.pid() {
        p.lead_group();
        return Ok(p.exec(program).await);
    }
    let child = p.fork()?;
    child.lead_group();
    let child = child.start_program(program);
    Ok(if args.has("w") { p.wait(&child).await.status() } else { Status::SUCCESS })
}
