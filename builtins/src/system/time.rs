//! GNU `time`, the program. The sandbox keeps no account of processor time, so all of it counts as the user's.

use std::time::Duration;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Errno, Error, Exit, OpenOptions, Opt, Parsing, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("time", "run a command and print how long it took")
    .operands("COMMAND [ARG]...")
    .options(&[
        Opt::value(
            "f",
            "format",
            "FORMAT",
            "print FORMAT: %e %E %U %S %P times, %M memory, %x status, %C command",
        ),
        Opt::flag("p", "portability", "print real, user and sys lines"),
        Opt::value("o", "output", "FILE", "print to FILE"),
        Opt::flag("a", "append", "append to it"),
        Opt::flag("q", "quiet", "say nothing of a failing status"),
        Opt::refused("v", "verbose", "memory and I/O are not measured; use -p"),
    ])
    .parsing(Parsing::OptionsFirst)
    .version("time (GNU Time) 1.9")
    .statuses(125, 125);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let name = args.operands.first().ok_or_else(|| Error::usage("missing program to run"))?;
    let is_portable = args.last_of(&["format", "portability"]) == Some("portability");
    let format = args.value("f").or(p.env().get("TIME")).unwrap_or(b"%Uuser %Ssystem %Eelapsed %PCPU");
    let format = if is_portable { b"real %e\nuser %U\nsys %S" } else { format }.to_vec();
    render(p, &format, &args, Duration::ZERO, Status::SUCCESS)?;
    let output = match args.value("o") {
        Some(file) => p
            .open(file, if args.has("a") { OpenOptions::APPEND } else { OpenOptions::WRITE })
            .await
            .map_err(|errno| Error::about(file, errno))?,
        None => p.fd(2)?.clone(),
    };
    let (started, child) = (p.monotonic(), p.fork()?);
    let exit = match p.spawn(child, args.operands.clone()).await {
        Ok(child) => p.wait(&child).await,
        Err(errno) => {
            p.complain([b"cannot run ", &name[..]].concat(), errno).await;
            Status(if errno == Errno::ENOENT { 127 } else { 126 }).into()
        }
    };
    let remark = match exit {
        _ if is_portable || args.has("q") || exit.status().is_success() => String::new(),
        Exit::Status(status) => format!("Command exited with non-zero status {}\n", status.0),
        Exit::Signal(signal) => format!("Command terminated by signal {}\n", signal.number()),
    };
    let report = render(p, &format, &args, p.monotonic() - started, exit.status())?;
    output.write(p, &[remark.as_bytes(), &report].concat()).await?;
    Ok(exit.status())
}

fn render(p: &Process, mut format: &[u8], args: &Args, elapsed: Duration, status: Status) -> Result<Vec<u8>> {
    let (seconds, hundredths, mut out) = (elapsed.as_secs(), elapsed.subsec_millis() / 10, Vec::new());
    while let [first, rest @ ..] = format {
        let text = match (first, rest.first()) {
            (b'%', Some(b'e' | b'U')) => format!("{seconds}.{hundredths:02}"),
            (b'%', Some(b'E')) => format!("{}:{:02}.{hundredths:02}", seconds / 60, seconds % 60),
            (b'%', Some(b'S')) => "0.00".into(),
            (b'%', Some(b'P')) => "100%".into(),
            (b'%', Some(b'M')) => p.system().fs.budget().used().div_ceil(1024).to_string(),
            (b'%', Some(b'x')) => status.0.to_string(),
            (b'%', Some(b'C')) => args.operands.join(&b' ').as_bstr().to_string(),
            (b'%', Some(b'%')) => "%".into(),
            (b'%', Some(other)) => {
                return Err(Error::unsupported(format_args!("the format %{}", other.escape_ascii())));
            }
            (b'\\', Some(b'n')) => "\n".into(),
            (b'\\', Some(b't')) => "\t".into(),
            (b'\\', Some(b'\\')) => "\\".into(),
            _ => {
                out.push(*first);
                format = rest;
                continue;
            }
        };
        out.extend(text.bytes());
        format = &rest[1..];
    }
    out.push(b'\n');
    Ok(out)
}
