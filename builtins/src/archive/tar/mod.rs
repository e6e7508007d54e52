//! `tar`: GNU tar's modes, and the reports that they share.

mod compare;
mod create;
mod extract;
mod list;
mod member;
mod names;
mod options;
mod pax;
mod read;
mod sparse;
mod spec;
mod tags;
mod transform;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Process, Result, Status};

use self::list::Lister;
use self::names::Names;
use self::options::{Config, Mode};
pub use self::spec::SPEC;

const BLOCK: usize = 512;

/// One run of tar.
struct Job {
    config: Config,
    lister: Lister,
    status: u8,
    /// The warnings that are given once.
    warned: Vec<String>,
}

/// A name as tar's messages show it.
fn cited(name: &[u8]) -> String {
    quote::c_escaped(name, &[':'])
}

fn fatal(message: impl std::fmt::Display) -> Error {
    Error::new(format!("{message}\ntar: Error is not recoverable: exiting now"))
}

fn cannot_open(name: &[u8], errno: Errno) -> Error {
    fatal(format_args!("{}: Cannot open: {errno}", cited(name)))
}

impl Job {
    /// Reports an error that tar goes on after.
    async fn fail(&mut self, p: &mut Process, name: &[u8], what: impl std::fmt::Display) {
        p.complain(cited(name), what).await;
        self.status = 2;
    }

    /// Warns about a file, unless `--warning` has silenced that `kind` of warning.
    async fn warn(&self, p: &mut Process, kind: &str, name: &[u8], what: impl std::fmt::Display) {
        if !self.config.silenced.contains(&kind) {
            p.complain(cited(name), what).await;
        }
    }

    async fn warn_once(&mut self, p: &mut Process, warning: String) {
        /// An archive can have any number of prefixes to warn of.
        const REMEMBERED: usize = 64;
        if !self.warned.contains(&warning) {
            p.warn(&warning).await;
            self.warned.truncate(REMEMBERED);
            self.warned.push(warning);
        }
    }

    /// `name` without its leading slashes, and without all up to its last `..`. `what` names it in the warning.
    async fn relative<'a>(&mut self, p: &mut Process, name: &'a [u8], what: &str) -> &'a [u8] {
        if self.config.absolute_names {
            return name;
        }
        let (mut start, mut at) = (0, 0);
        for component in name.split_inclusive(|&byte| byte == b'/') {
            at += component.len();
            if matches!(component, b".." | b"../") || (component == b"/" && start == at - 1) {
                start = at;
            }
        }
        if start > 0 {
            self.warn_once(p, format!("Removing leading `{}' from {what}", bstr::BStr::new(&name[..start])))
                .await;
        }
        if start == name.len() { b"." } else { &name[start..] }
    }
}

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    args.take_defaults(p, "TAR_OPTIONS")?;
    let config = Config::new(p, &args).await?;
    let mut names = Names::gather(p, &args, config.occurrence).await?;
    let mut job = Job { lister: Lister::new(p, &config), config, status: 0, warned: Vec::new() };
    match job.config.mode {
        Mode::Create | Mode::Append | Mode::Update => create::run(p, &mut job, &names).await?,
        Mode::Delete => create::delete(p, &mut job, &mut names).await?,
        Mode::List | Mode::Extract | Mode::Compare => extract::run(p, &mut job, &mut names).await?,
    }
    names.report_unused(p, &mut job).await;
    if job.status == 2 {
        p.warn("Exiting with failure status due to previous errors").await;
    }
    Ok(Status(job.status))
}
