//! The `hermitsh` command: one script, a REPL or an MCP server.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stderr, clippy::print_stdout)]

mod audit;
mod failure;
#[cfg(feature = "wasi")]
mod install;
mod json;
mod network;
mod options;
mod outside;
mod repl;
mod review;
#[cfg(feature = "mcp")]
mod serve;
mod skill;
mod state;
mod streams;
mod wasi;

use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use failure::Failure;
use hermitsh::{Exec, Notice, Sandbox};
use options::{Action, Options};
use review::Work;

fn main() -> ExitCode {
    let mut options = Options::default();
    let status =
        options.read(std::env::args_os().skip(1)).and_then(|()| run(&options)).unwrap_or_else(|error| {
            let text = if options.json {
                json::error(&error).to_string()
            } else {
                format!("hermitsh: {}", error.message)
            };
            // There is nowhere else to report a failure of standard error.
            let _ = writeln!(std::io::stderr(), "{text}");
            error.status
        });
    ExitCode::from(status)
}

fn print_line(text: impl std::fmt::Display) -> Result<(), Failure> {
    print(format_args!("{text}\n"))
}

fn print(text: impl std::fmt::Display) -> Result<(), Failure> {
    write_stdout(|stdout| write!(stdout, "{text}"))
}

/// Gives `write` a buffered standard output. A reader that has gone away is no failure.
fn write_stdout(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<(), Failure> {
    let mut stdout = std::io::BufWriter::new(std::io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn run(options: &Options) -> Result<u8, Failure> {
    let at_terminal =
        matches!(options.action, Action::Stdin) && std::io::stdin().is_terminal() && !options.json;
    let script: Box<dyn FnOnce(&Sandbox) -> Exec> = match &options.action {
        Action::Help => return print_line(options::HELP).map(|()| 0),
        Action::Version => return print_line(concat!("hermitsh ", env!("CARGO_PKG_VERSION"))).map(|()| 0),
        Action::Schema(name) => {
            return schema(&options.sandbox(&options.outside()?, false)?, name).map(|()| 0);
        }
        Action::Review(verb, paths) => return review::command(*verb, paths, options).map(|()| 0),
        #[cfg(feature = "mcp")]
        Action::Mcp => return serve::run(options).map(|()| 0),
        #[cfg(not(feature = "mcp"))]
        Action::Mcp => return Err(Failure::needs_feature("mcp", "mcp")),
        Action::Skill => return print(skill::guide()).map(|()| 0),
        Action::InstallSkill(dir) => {
            return skill::install(dir.as_deref())?
                .iter()
                .try_for_each(|file| print_line(file.display()))
                .map(|()| 0);
        }
        #[cfg(not(feature = "wasi"))]
        Action::Install(install) => {
            return Err(Failure::needs_feature(&format!("install {}", install.names.join(" ")), "wasi"));
        }
        #[cfg(feature = "wasi")]
        Action::Install(install) => {
            return install::run(install, &options.network, options.wasi.runtimes_dir().as_deref())
                .map(|()| 0);
        }
        Action::Stdin => Box::new(Sandbox::exec_stdin),
        Action::Inline(script) => Box::new(|sandbox| sandbox.exec(script.as_bytes())),
        Action::File(path) => {
            let text =
                std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            Box::new(|sandbox| sandbox.exec(text).name(path.as_bytes()))
        }
    };
    let options = &state::for_scripts(options)?;
    let outside = options.outside()?;
    let sandbox = options.sandbox(&outside, at_terminal)?;
    // The operating system frees a large tree faster than dropping it would.
    if !outside.needs_drop() {
        std::mem::forget(sandbox.clone());
    }
    let work = Work::open(&sandbox, options)?;

    let (status, output) = if at_terminal {
        (repl::run(&work)?, None)
    } else {
        let exec = script(&sandbox).args(options.arguments.iter().map(|word| word.as_bytes()));
        let exec = options.adjust(exec).errexit(options.errexit);
        let output = streams::connect(exec, !options.json)?.blocking();
        (output.exit_code, Some(output))
    };
    let saved = work.save();
    let diff = options.diff.then(|| work.patch(&options.applying())).transpose();
    let patch = diff.as_ref().ok().and_then(Option::as_deref);
    if let (Some(output), true) = (&output, options.json) {
        write_stdout(|stdout| {
            serde_json::to_writer(&mut *stdout, &json::Document { output, diff: patch })?;
            writeln!(stdout)
        })?;
    } else {
        output.iter().for_each(|output| report_notices(&output.notices));
        print(patch.unwrap_or_default())?;
    }
    saved.and(diff)?;

    if options.apply && !options.dry_run && status == 0 {
        return work.apply(options.applying()).map(|()| 0);
    }
    let changes = output.iter().flat_map(|output| &output.changes);
    let lost: Vec<_> =
        changes.filter(|change| options.state.is_none() && options.is_pending(&change.path)).collect();
    if options.apply && !options.dry_run {
        let fate = if lost.is_empty() { "" } else { ", and its changes were discarded" };
        let message = format!("--apply: nothing was written, since the script failed{fate}");
        return Err(Failure { kind: "failed", status, message });
    } else if !lost.is_empty() && !options.diff && !options.apply {
        warn(work.describe_loss(&lost));
    }
    Ok(status)
}

fn schema(sandbox: &Sandbox, name: &str) -> Result<(), Failure> {
    let text = hermitsh::block_on(sandbox.schema_text(name))
        .ok_or(format!("there is no command {name}; `hermitsh schema` lists them"))?;
    // Only a schema, and never a failure, can have a number that is too large to read.
    let document: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    match document["error"]["message"].as_str().zip(document["exitCode"].as_u64()) {
        Some((message, status)) => {
            Err(Failure { kind: "failed", status: status as u8, message: message.into() })
        }
        None => print_line(text),
    }
}

fn warn(text: impl std::fmt::Display) {
    // There is nowhere else to report a failure of standard error.
    let _ = writeln!(std::io::stderr(), "hermitsh: {text}");
}

fn report_notices(notices: &[Notice]) {
    notices.iter().for_each(|notice| warn(format_args!("{}: {notice}", notice.kind)));
}
