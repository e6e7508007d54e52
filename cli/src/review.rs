//! What becomes of the sandbox's changes: `status`, `diff`, `apply` and `discard`, and the flags that do the same.

use std::collections::HashSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use hermitsh::{ApplyError, ApplyOptions, Change, Conflict, Notice, Review, Sandbox, State, block_on};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::options::{Options, Verb};
use crate::state::{self, PROJECT, quoted};
use crate::{Failure, json, print, print_line, report_notices};

/// A sandbox, with its state if it has one.
pub struct Work<'a> {
    pub sandbox: &'a Sandbox,
    pub options: &'a Options,
    state: Option<State>,
}

fn failure(error: io::Error) -> Failure {
    if error.kind() == io::ErrorKind::InvalidInput { error.into() } else { Failure::io(error.to_string()) }
}

/// Runs `apply` so that one of `signals` stops it between two steps and it is undone at once. Before the first step and
/// after the apply, a signal ends the process as usual. Also returns the signal's number, or 0.
fn stopping_at_signals<T>(
    how: ApplyOptions,
    signals: &[i32],
    apply: impl FnOnce(&ApplyOptions) -> T,
) -> io::Result<(T, u8)> {
    let (is_idle, received) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicUsize::new(0)));
    for &signal in signals {
        signal_hook::flag::register_conditional_default(signal, is_idle.clone())?;
        signal_hook::flag::register_usize(signal, received.clone(), signal as usize)?;
    }
    let (idle, seen) = (is_idle.clone(), received.clone());
    let result = apply(&how.before_step(move || {
        idle.store(false, Relaxed);
        if seen.load(Relaxed) == 0 { Ok(()) } else { Err(io::Error::other("a signal stopped the apply")) }
    }));
    is_idle.store(true, Relaxed);
    Ok((result, received.load(Relaxed) as u8))
}

/// The advice on settling conflicts. `command` is the start of a command line that selects the state.
fn advice(conflicts: &[Conflict], root: &Path, command: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let root = root.canonicalize().unwrap_or_default();
    let path = match conflicts {
        [only] => {
            let path = Path::new(std::ffi::OsStr::from_bytes(&only.path));
            let is_plain = !only.path.starts_with(b"-") && (here == root || !here.starts_with(&root));
            quoted(&if is_plain { path.to_owned() } else { root.join(path) })
        }
        _ => "PATH".into(),
    };
    format!(
        "Settle each path in one of these ways, and then apply the rest:\n  \
         {command} apply --ours {path}    # take ours, the sandbox's side\n  \
         {command} apply --theirs {path}  # take the host's side\n  \
         {command} discard {path}         # discard all the sandbox's changes to it"
    )
}

impl<'a> Work<'a> {
    /// Waits for the state, if there is one, and gives the sandbox its files.
    pub fn open(sandbox: &'a Sandbox, options: &'a Options) -> Result<Self, Failure> {
        let state = options.state.as_deref().map(|path| state::open(path, sandbox)).transpose()?;
        Ok(Self { sandbox, options, state })
    }

    fn root(&self) -> &Path {
        self.options.root().unwrap_or(".".as_ref())
    }

    pub fn save(&self) -> Result<(), Failure> {
        self.state.iter().try_for_each(state::save)
    }

    fn review(&self, how: &ApplyOptions) -> Result<Review, Failure> {
        match &self.state {
            Some(state) => block_on(state.review(how)),
            None => block_on(self.sandbox.snapshot().review(PROJECT, self.root(), how)),
        }
        .map_err(failure)
    }

    pub fn patch(&self, how: &ApplyOptions) -> Result<String, Failure> {
        patch_of(&self.review(how)?)
    }

    /// The changes under the root that nothing will keep, show or write, if there are any.
    pub fn unkept(&self) -> Result<Option<Review>, Failure> {
        let Options { no_root, diff, apply, .. } = *self.options;
        if self.state.is_some() || no_root || diff || apply {
            return Ok(None);
        }
        Ok(Some(self.review(&self.options.applying())?).filter(|review| !review.is_empty()))
    }

    /// Says that these changes were discarded, counting build output apart.
    pub fn describe_loss(&self, lost: &[&Change]) -> String {
        let output = block_on(self.sandbox.snapshot().build_output(PROJECT)).unwrap_or_default();
        let output: HashSet<_> = output.iter().map(|at| String::from_utf8_lossy(at)).collect();
        let also = if output.is_empty() { "" } else { ", and the build output," };
        let remedy = "were discarded; --state FILE keeps them, and --apply --yes writes them";
        match lost.iter().filter(|change| !output.contains(&*change.path)).count() {
            0 => "the build output was discarded; --state FILE keeps it for the next build".into(),
            1 => format!("the changes to 1 path{also} {remedy}"),
            paths => format!("the changes to {paths} paths{also} {remedy}"),
        }
    }

    /// Saves the changes in a new state, and gives its path.
    fn rescue(&self) -> Result<PathBuf, Failure> {
        let (files, path) = (self.sandbox.snapshot(), state::make_spare(self.root()).map_err(failure)?);
        // The state needs a sandbox of its own, since closing a state resets its sandbox's files.
        let copy = self.sandbox.fork();
        let state = state::open(&path, &copy)?;
        copy.restore(&files);
        state::save(&state).map(|()| path)
    }

    /// Saves the changes in a new state, and returns a message that says where.
    pub fn keep(&self) -> Result<String, Failure> {
        self.rescue().map(|path| kept_in(&path))
    }

    fn try_apply(&self, how: ApplyOptions, signals: &[i32]) -> Result<Vec<Notice>, (Failure, Vec<Conflict>)> {
        let apply = |how: &ApplyOptions| match &self.state {
            Some(state) => block_on(state.apply(how)),
            None => block_on(self.sandbox.snapshot().apply_with(PROJECT, self.root(), how)),
        };
        let (result, signal) =
            stopping_at_signals(how.clone(), signals, apply).map_err(|error| (failure(error), Vec::new()))?;
        result.map_err(|error| {
            let (mut message, mut conflicts) = (error.to_string(), Vec::new());
            let (kind, status) = match error {
                ApplyError::Conflicts(_) => {
                    conflicts = self.review(&how).map(|review| review.conflicts).unwrap_or_default();
                    if !conflicts.is_empty() {
                        let lines: String =
                            conflicts.iter().map(|conflict| format!("\n  {conflict}")).collect();
                        message = format!(
                            "nothing was written, since these conflict with the host's changes:{lines}"
                        );
                    }
                    ("conflict", 75)
                }
                ApplyError::Busy(_) => ("conflict", 75),
                ApplyError::RemovesHistory(_) => {
                    message += "; --allow-history-removal grants that";
                    ("approval", 77)
                }
                ApplyError::Io(error) if error.kind() == io::ErrorKind::InvalidInput => ("usage", 2),
                _ if signal != 0 => ("io", 128 + signal),
                _ => ("io", 1),
            };
            (Failure { kind, status, message }, conflicts)
        })
    }

    /// Applies from the REPL. It leaves Ctrl-C to the REPL, and saves no state on failure, since the person can go on
    /// working.
    pub fn apply_here(&self, how: ApplyOptions) -> Result<(), Failure> {
        self.try_apply(how, &[]).map(|notices| report_notices(&notices)).map_err(|(failure, _)| failure)
    }

    /// Applies the changes. If that fails they are kept in the state, which is created if there is none.
    pub fn apply(&self, how: ApplyOptions) -> Result<(), Failure> {
        self.apply_or_keep(how).map(|notices| report_notices(&notices))
    }

    fn apply_or_keep(&self, how: ApplyOptions) -> Result<Vec<Notice>, Failure> {
        self.try_apply(how, &[SIGINT, SIGTERM]).map_err(|(mut failure, conflicts)| {
            let state = self.options.state.clone().map_or_else(|| self.rescue(), Ok);
            match &state {
                Ok(path) if self.state.is_none() => failure.message += &format!("\n{}", kept_in(path)),
                Ok(_) => {}
                Err(why) => {
                    failure.message += &format!("\nthe changes could not be kept either: {}", why.message)
                }
            }
            if let (Ok(path), false) = (state, conflicts.is_empty()) {
                failure.message += &format!("\n{}", advice(&conflicts, self.root(), &command_for(&path)));
            }
            failure
        })
    }
}

fn command_for(state: &Path) -> String {
    format!("hermitsh --state {}", quoted(state))
}

fn kept_in(state: &Path) -> String {
    format!("the changes are kept; see them with: {} status", command_for(state))
}

fn patch_of(review: &Review) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(&block_on(review.patch()).map_err(failure)?).into())
}

/// Converts a typed path to one relative to the root. A path outside the root is returned as an absolute one.
///
/// A relative path is from the working directory, or from the root if that does not lead into it.
fn from_root(typed: &Path, root: &Path) -> io::Result<PathBuf> {
    let (here, root) = (std::env::current_dir()?, root.canonicalize()?);
    let mut full = PathBuf::new();
    for part in here.join(typed).components() {
        if part == Component::ParentDir { _ = full.pop() } else { full.push(part) }
    }
    // The way to the root may lead through a link.
    let top = full.ancestors().filter(|dir| dir.canonicalize().is_ok_and(|dir| dir == root)).last();
    Ok(match top.or(Some(Path::new(PROJECT))).and_then(|top| full.strip_prefix(top).ok()) {
        Some(inner) => inner.into(),
        None if !here.starts_with(&root) && !typed.starts_with("..") => typed.into(),
        None => full,
    })
}

/// Runs `status`, `diff`, `apply` or `discard`.
pub fn command(verb: Verb, typed: &[PathBuf], options: &Options) -> Result<(), Failure> {
    let mut options = state::for_review(options)?;
    if options.state.is_none() && !options.json {
        crate::warn("no changes wait for this directory; --state FILE names a state that is elsewhere");
    }
    // The work of a root that is gone is shown against an empty directory.
    let mut stand_in = None;
    if let Some(root) = options.root.as_ref().filter(|root| !root.is_dir() && options.state.is_some()) {
        let gone = format!("the root, {}, is gone", root.display());
        if verb == Verb::Apply {
            return Err(format!("{gone}; give --root DIR to apply the changes to another").into());
        }
        crate::warn(gone);
        stand_in = Some(tempfile::tempdir()?);
        options.no_root = true;
    }
    let sandbox = options.sandbox(&options.outside()?, false)?;
    let work = Work::open(&sandbox, &options)?;
    let root = stand_in.as_ref().map_or(work.root(), |dir| dir.path());
    let paths = typed.iter().map(|path| from_root(path, root)).collect::<io::Result<Vec<_>>>()?;
    if let Some(outside) = paths.iter().find(|path| path.is_absolute() && verb != Verb::Discard) {
        return Err(format!("{} is not in the root", quoted(outside)).into());
    }
    let paths: Vec<_> = paths.iter().map(|path| path.as_os_str().as_bytes()).collect();
    let how = paths.iter().fold(options.applying(), |how, path| how.path(path));

    let notices = match (verb, &work.state) {
        (Verb::Apply, _) if !options.dry_run => work.apply_or_keep(how)?,
        (Verb::Discard, state) if !options.dry_run => {
            state.iter().try_for_each(|state| block_on(state.discard(&paths))).map_err(failure)?;
            Vec::new()
        }
        _ => {
            let review = match stand_in.is_some() {
                true => block_on(sandbox.snapshot().review(PROJECT, root, &how)).map_err(failure)?,
                false => work.review(&how)?,
            };
            let patch = (verb == Verb::Diff).then(|| patch_of(&review)).transpose()?;
            return match (patch, &options.state) {
                (patch, _) if options.json => print_line(json::review(&review, patch.as_deref())),
                (Some(patch), _) => print(patch),
                (None, Some(state)) if !review.conflicts.is_empty() => print_line(format_args!(
                    "{review}{}",
                    advice(&review.conflicts, root, &command_for(state))
                )),
                (None, _) => print(review),
            };
        }
    };
    if options.json {
        return print_line(json!({"notices": notices}));
    }
    report_notices(&notices);
    Ok(())
}
