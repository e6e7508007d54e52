//! Runs a program on another machine or in a container, on the files of a sandbox over the current directory:
//!
//! ```sh
//! cargo run --features jail --example remote -- make 'sed -i s/-O2/-O0/ Makefile; make' ssh builder
//! cargo run --features jail --example remote -- npm 'npm test' docker exec -i node sh -c
//! ```
//!
//! The words after the script are the *transport*: a command that runs its last argument in a POSIX shell over there.
//! Both sides need GNU tar, and the other side needs `setsid`. That machine is all that confines the program.
//!
//! To stay short, this sends every file both ways for each program, and passes only the three standard streams. The
//! files lie in a temporary directory there, so a program must name them by relative paths, or through `HOME` and
//! `TMPDIR`.
#![allow(clippy::print_stdout, clippy::print_stderr, clippy::disallowed_methods, clippy::disallowed_types)]

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use hermitsh::{Jail, Job, Runner, Running, Sandbox, Workspace};

// The scripts that run over there. In all but the first, `$1` is the temporary directory.

const UNPACK: &str = r#"dir=$(mktemp -d) && mkdir "$dir/root" && tar -xpf - --no-same-owner -C "$dir/root" && printf %s "$dir""#;
/// The program gets a process group of its own. The outer shell turns a signal into a status, without a word about it.
const RUN: &str = r#"
exec 3>&2 2>/dev/null
(exec setsid sh -c 'echo $$ > "$1/pid"; top=$1/root; cd "$top$2" && umask "$3" && trap "" 0 $4 && shift 4 &&
  exec env -i PATH="$PATH" HOME="$top/home/user" TMPDIR="$top/tmp" "$@"' sh "$@" 2>&3 3>&-)
exit $?"#;
const SIGNAL: &str =
    r#"while [ -d "$1" ] && [ ! -s "$1/pid" ]; do sleep 0.1; done; kill "-$2" "$3$(cat "$1/pid")""#;
const PACK: &str = r#"
kill -9 "-$(cat "$1/pid")" 2>/dev/null
tar -cf - --format=posix -C "$1/root" .; status=$?
chmod -R u+rwX "$1"; rm -rf "$1"; exit $status"#;

/// The variables that describe the sandbox's machine, and would be wrong on the other.
const LOCAL: [&str; 4] = ["PATH", "HOME", "TMPDIR", "PWD"];

/// The transport's program, and its arguments.
#[derive(Clone)]
pub struct Remote(pub OsString, pub Vec<OsString>);

impl Remote {
    /// The command that runs `script` over there, with `words` as `$1` and on. Each is quoted, so none is taken for
    /// code.
    fn shell(&self, script: &str, words: &[&OsStr]) -> Command {
        let mut line = b"set --".to_vec();
        for word in words {
            let parts: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
            line.extend([b" '", &parts.join(&br"'\''"[..])[..], b"'"].concat());
        }
        line.extend(format!("\n{script}").bytes());
        let mut command = Command::new(&self.0);
        command.args(&self.1).arg(OsString::from_vec(line)).stdin(Stdio::null());
        command
    }
}

/// Runs `from | to`, and returns what the second printed if both succeed.
fn pipe(from: &mut Command, to: &mut Command) -> io::Result<Vec<u8>> {
    let mut first = from.stdout(Stdio::piped()).spawn()?;
    let second = to.stdin(first.stdout.take().map_or(Stdio::null(), Stdio::from)).output();
    // The first would wait for ever while the command still had the pipe open.
    to.stdin(Stdio::null());
    let (first, second) = (first.wait()?, second?);
    if !first.success() || !second.status.success() {
        let complaint = String::from_utf8_lossy(&second.stderr);
        return Err(io::Error::other(format!("the files could not be copied: {}", complaint.trim())));
    }
    Ok(second.stdout)
}

impl Runner for Remote {
    fn start(&self, job: Job) -> io::Result<Box<dyn Running>> {
        // This format keeps fractions of seconds, so that files come back with the times that they had.
        let mut tar = Command::new("tar");
        tar.args(["-cf", "-", "--format=posix", "-C"]).arg(&job.workspace.root).arg(".");
        let dir = OsString::from_vec(pipe(&mut tar, &mut self.shell(UNPACK, &[]))?);

        let ignored = job.ignored_signals.iter().map(u8::to_string).collect::<Vec<_>>().join(" ");
        let mut words = vec![dir.clone(), job.cwd.into(), format!("{:o}", job.umask).into(), ignored.into()];
        let variables = job.env.into_iter().filter(|(name, _)| !LOCAL.iter().any(|local| name == local));
        words.extend(variables.map(|(name, value)| [name, value].join(OsStr::new("="))));
        // env would take a program with `=` in its name for a variable.
        words.extend(["sh", "-c", r#"exec "$@""#, "sh"].map(OsString::from));
        words.extend([job.program].into_iter().chain(job.args));
        let mut command = self.shell(RUN, &words.iter().map(OsString::as_os_str).collect::<Vec<_>>());
        for (number, pipe) in job.descriptors {
            match number {
                0 => command.stdin(pipe),
                1 => command.stdout(pipe),
                2 => command.stderr(pipe),
                _ => continue,
            };
        }
        let child = Mutex::new(command.spawn()?);
        Ok(Box::new(Program { remote: self.clone(), dir, child, workspace: job.workspace }))
    }
}

struct Program {
    remote: Remote,
    /// The temporary directory over there.
    dir: OsString,
    child: Mutex<Child>,
    workspace: Arc<Workspace>,
}

impl Running for Program {
    fn wait(&self) -> io::Result<u8> {
        let status = self.child.lock().map_err(|_| io::ErrorKind::Other)?.wait()?;

        // Whatever the workspace lacks afterwards counts as deleted, so it changes only once every file has arrived.
        let Workspace { root, scratch, .. } = &*self.workspace;
        let (old, new) = (tempfile::tempdir_in(scratch)?, tempfile::tempdir_in(scratch)?);
        let mut tar = Command::new("tar");
        tar.args(["-xpf", "-", "--no-same-owner", "-C"]).arg(new.path());
        pipe(&mut self.remote.shell(PACK, &[&self.dir]), &mut tar)?;
        for (from, to) in [(root.as_path(), old.path()), (new.path(), root)] {
            for entry in fs::read_dir(from)? {
                let entry = entry?;
                fs::rename(entry.path(), to.join(entry.file_name()))?;
            }
        }
        status.code().map(|code| code as u8).ok_or_else(|| io::Error::other("the transport was killed"))
    }

    fn signal(&self, number: u8, is_for_group: bool) {
        let (number, group) = (number.to_string(), if is_for_group { "-" } else { "" });
        let mut kill = self.remote.shell(SIGNAL, &[&self.dir, number.as_ref(), group.as_ref()]);
        std::thread::spawn(move || kill.output());
    }
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut words = std::env::args_os().skip(1);
    let (Some(program), Some(script), Some(transport)) = (words.next(), words.next(), words.next()) else {
        return Err("usage: remote PROGRAM SCRIPT TRANSPORT...".into());
    };
    let jail = Jail::with_runner(Remote(transport, words.collect())).program(program.to_string_lossy());
    let output = Sandbox::builder().root(".").jail(jail).build()?.exec(script.into_vec()).blocking();
    print!("{}", output.stdout_text());
    eprint!("{}", output.stderr_text());
    output.notices.iter().for_each(|notice| eprintln!("{notice}"));
    output.changes.iter().for_each(|change| eprintln!("{} {}", change.kind, change.path));
    Ok(output.exit_code.into())
}
