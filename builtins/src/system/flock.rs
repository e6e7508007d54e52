//! `flock`: run a command under an advisory lock, or lock a descriptor that the shell holds.

use std::time::Duration;

use bstr::ByteSlice;
use futures_lite::future;
use hermitsh_kernel::{
    Args, Descriptor, Errno, Error, LockKind, Notice, NoticeKind, OpenOptions, Opt, Parsing, Process, Result,
    Spec, Status,
};

// The statuses of <sysexits.h>.
const USAGE: u8 = 64;
const BAD_DATA: u8 = 65;
const NO_INPUT: u8 = 66;
const UNAVAILABLE: u8 = 69;

pub const SPEC: Spec = Spec::new("flock", "run a command under a lock on a file, or lock a descriptor")
    .operands("FILE COMMAND [ARG]... | FILE -c SCRIPT | DESCRIPTOR")
    .options(&[
        Opt::flag("s", "shared", "take a shared lock"),
        Opt::flag("xe", "exclusive", "take an exclusive lock (the default)"),
        Opt::flag("u", "unlock", "release a lock"),
        Opt::flag("n", "nonblock", "fail if the lock is taken").aliases(&["nb", "nonblocking"]),
        Opt::value("w", "timeout", "SECONDS", "wait no longer than this").aliases(&["wait"]),
        Opt::value("E", "conflict-exit-code", "N", "the status if the lock is not taken in time (default 1)"),
        Opt::flag("o", "close", "do not pass the file on to the command"),
        Opt::flag("F", "no-fork", "become the command"),
        Opt::flag("", "verbose", "say what happens"),
    ])
    .notes("A lock keeps out the other jobs and calls of this sandbox, and not the host's programs.")
    .parsing(Parsing::OptionsFirst)
    .version("flock from util-linux 2.38.1")
    .statuses(USAGE, USAGE);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (patience, on_conflict) = (patience(&args)?, conflict_status(&args)?);
    if args.has("o") && args.has("F") {
        return Err(Error::new("the --no-fork and --close options are incompatible"));
    }
    let (target, command) = match &args.operands[..] {
        [] => return Err(Error::usage("not enough arguments")),
        [file, flag, rest @ ..] if matches!(&flag[..], b"-c" | b"--command") => {
            let [script] = rest else {
                return Err(Error::new(format!("{} requires exactly one command argument", flag.as_bstr())));
            };
            let shell = p.env().get("SHELL").filter(|shell| !shell.is_empty()).unwrap_or(b"/bin/sh");
            (file, vec![shell.to_vec(), b"-c".to_vec(), script.clone()])
        }
        [target, command @ ..] => (target, command.to_vec()),
    };
    let file = if command.is_empty() { inherited(p, target)? } else { open(p, target).await? };
    let path = if command.is_empty() { file.written_path() } else { Some(&target[..]) };
    if let Some(path) = path
        && p.fs().is_shared(path).await
    {
        let message = format!("flock: the lock on {} does not keep out the host's programs", path.as_bstr());
        p.notice(Notice::new(NoticeKind::Inexact, message));
    }

    let started = p.monotonic();
    if !lock(p, &file, &args, patience)
        .await
        .map_err(|errno| Error::about(target, errno).with_status(BAD_DATA))?
    {
        if args.has("verbose") {
            let gave_up_at_once = patience == Some(Duration::ZERO);
            p.warn(if gave_up_at_once { "failed to get lock" } else { "timeout while waiting to get lock" })
                .await;
        }
        return Ok(on_conflict);
    }
    if args.has("verbose") {
        let mut lines =
            format!("flock: getting lock took {:.6} seconds\n", (p.monotonic() - started).as_secs_f64());
        lines.extend(command.first().map(|name| format!("flock: executing {}\n", name.as_bstr())));
        p.write(lines.as_bytes()).await?;
    }
    if command.is_empty() { Ok(Status::SUCCESS) } else { run_locked(p, file, command, &args).await }
}

/// How long to wait for the lock, unless that is for ever.
fn patience(args: &Args) -> Result<Option<Duration>> {
    let parse = |text: &[u8]| {
        let seconds =
            text.to_str().ok().and_then(|text| text.parse::<f64>().ok()).filter(|&seconds| seconds >= 0.0);
        let seconds =
            seconds.ok_or_else(|| Error::new(format!("invalid timeout value: '{}'", text.as_bstr())))?;
        Ok::<_, Error>(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    };
    let limit = args.value("w").map(parse).transpose()?;
    Ok(if args.has("n") { Some(Duration::ZERO) } else { limit })
}

fn conflict_status(args: &Args) -> Result<Status> {
    let text = args.value("E").unwrap_or(b"1").to_str_lossy();
    let number: i64 = text.parse().map_err(|_| Error::new(format!("invalid exit code: '{text}'")))?;
    u8::try_from(number).map(Status).map_err(|_| Error::new("exit code out of range (expected 0 to 255)"))
}

fn inherited(p: &Process, number: &[u8]) -> Result<Descriptor> {
    let text = number.to_str_lossy();
    let fd = text.parse().map_err(|_| Error::new(format!("bad file descriptor: '{text}'")))?;
    p.fd(fd).cloned().map_err(|errno| Error::about(number, errno).with_status(BAD_DATA))
}

/// Opens the file or directory for reading, and makes an empty file if there is none.
async fn open(p: &Process, name: &[u8]) -> Result<Descriptor> {
    let opened = match p.open(name, OpenOptions::READ).await {
        Err(Errno::ENOENT) => p.open(name, OpenOptions { create: true, ..OpenOptions::READ }).await,
        opened => opened,
    };
    opened.map_err(|errno| {
        Error::about([b"cannot open lock file ", name].concat(), errno).with_status(NO_INPUT)
    })
}

/// Takes or releases the lock, and says whether that happened in time.
async fn lock(
    p: &Process,
    file: &Descriptor,
    args: &Args,
    patience: Option<Duration>,
) -> Result<bool, Errno> {
    let kind = match args.last_of(&["shared", "exclusive", "unlock"]) {
        Some("unlock") => {
            file.unlock();
            return Ok(true);
        }
        Some("shared") => LockKind::Shared,
        _ => LockKind::Exclusive,
    };
    let Some(patience) = patience else { return file.lock(p, kind, true).await };
    if file.lock(p, kind, false).await? {
        return Ok(true);
    }
    let timer = async {
        p.sleep_until(p.monotonic().saturating_add(patience)).await;
        Ok(false)
    };
    future::or(file.lock(p, kind, true), timer).await
}

/// The command inherits the file, so the lock lasts as long as any job that it leaves behind.
async fn run_locked(p: &mut Process, file: Descriptor, command: Vec<Vec<u8>>, args: &Args) -> Result<Status> {
    let subject = [b"failed to execute ", &command[0][..]].concat();
    let failure = |errno| Error::about(&subject, errno).with_status(UNAVAILABLE);
    let free = (3..).find(|&fd| p.fd(fd).is_err()).unwrap_or_default();
    if args.has("F") {
        let program = p.find_program(command).await.map_err(failure)?;
        p.set_fd(free, Some(file));
        return Ok(p.exec(program).await);
    }
    let mut child = p.fork()?;
    child.set_fd(free, (!args.has("o")).then(|| file.clone()));
    let child = p.spawn(child, command).await.map_err(failure)?;
    Ok(p.wait(&child).await.status())
}
