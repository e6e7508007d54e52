//! `timeout`: run a command, and signal it if it takes too long.

use std::time::Duration;

use futures_lite::future;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Disposition, Error, Exit, Opt, Parsing, Process, Result, Signal, Spec, Status};

use super::sleep::interval;

pub const SPEC: Spec =
    Spec::new("timeout", "run a command with a time limit; the status is 124 if it is reached")
        .operands("DURATION COMMAND [ARG]...")
        .options(&[
            Opt::flag("", "preserve-status", "exit with the command's status even after a time-out"),
            Opt::flag("", "foreground", "signal only the command, and not its children"),
            Opt::value("k", "kill-after", "DURATION", "send KILL this long after the first signal"),
            Opt::value("s", "signal", "SIGNAL", "send this signal in place of TERM"),
            Opt::flag("v", "verbose", "say on standard error when a signal is sent"),
        ])
        .parsing(Parsing::OptionsFirst)
        .statuses(125, 125);

enum Event {
    Ended(Exit),
    Due,
    Signalled(Signal),
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let invalid = |name| Error::usage(format!("{}: invalid signal", quote::curly(name)));
    // Signal 0 does nothing, which leaves the command to --kill-after.
    let mut signal = match args.value("signal").unwrap_or(b"TERM") {
        b"0" | b"EXIT" => None,
        name => Some(Signal::parse(name).ok_or_else(|| invalid(name))?),
    };
    let mut kill_after = args.value("kill-after").map(interval).transpose()?.unwrap_or_default();
    let [duration, name, ..] = &args.operands[..] else { return Err(Error::usage("")) };
    let after = |p: &Process, wait: Duration| {
        if wait.is_zero() { Duration::MAX } else { p.monotonic().saturating_add(wait) }
    };
    let mut due = after(p, interval(duration)?);

    let command = p.fork()?;
    if !args.has("foreground") {
        command.lead_group();
    }
    match signal {
        Some(signal) => command.set_alarm(due, signal),
        None if !kill_after.is_zero() => command.set_alarm(due.saturating_add(kill_after), Signal::KILL),
        None => {}
    }
    // What is passed on must reach the command, even in a background job, which starts with some of it ignored.
    for caught in
        [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::ALRM].into_iter().chain(signal)
    {
        p.set_disposition(caught, Disposition::Catch);
        command.set_disposition(caught, Disposition::Default);
    }
    let spawned = p.spawn(command, args.operands[1..].to_vec()).await;
    let child = spawned.map_err(|errno| super::cannot_run("failed to run command ", name, errno))?;

    let mut timed_out = false;
    let exit = loop {
        // The clock comes first: a command in synchronous work has been ended by the alarm already.
        let timer = async {
            p.sleep_until(due).await;
            Event::Due
        };
        let ended = future::poll_fn(|cx| child.poll_exit(cx).map(Event::Ended));
        let signalled = async {
            p.signalled().await;
            // The real one's timer is SIGALRM, so sending that ends the wait early.
            p.take_signal().filter(|&taken| taken != Signal::ALRM).map_or(Event::Due, Event::Signalled)
        };
        let event = future::or(timer, future::or(ended, signalled)).await;
        let sent = match event {
            Event::Ended(exit) => break exit,
            Event::Signalled(taken) => Some(taken),
            Event::Due => {
                (timed_out, due) = (true, after(p, std::mem::take(&mut kill_after)));
                signal.replace(Signal::KILL)
            }
        };
        if args.has("verbose") {
            p.warn(format!(
                "sending signal {} to command {}",
                sent.map_or("EXIT".into(), Signal::name),
                quote::curly(name)
            ))
            .await;
        }
        for signal in sent.into_iter().chain([Signal::CONT]) {
            if args.has("foreground") || p.kill_group(child.pid(), Some(signal)).await.is_err() {
                child.signal(signal);
            }
        }
    };
    let preserved = !timed_out || args.has("preserve-status") || exit == Exit::Signal(Signal::KILL);
    Ok(if preserved { exit.status() } else { Status(124) })
}
