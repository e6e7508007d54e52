//! Carrying out a plan atomically: whatever happens, the directory ends up either unchanged or fully changed.
//!
//! 1. The `journal` names the working directories and git's lock files, which are then made.
//! 2. New contents are written in the working directories (`stage`), each near its target.
//! 3. The journal gets the `steps`, and they run. Each is a rename or the like that can be taken back, and what it
//!    replaces or removes goes to a working directory.
//! 4. The journal is marked as done. Only then are the working directories removed, and the old files with them.
//!
//! Before step 4, an error undoes the steps. After a crash, whoever next finds the journal undoes them.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "a transaction is the adapter that writes to the host"
)]

mod journal;
mod lock;
mod stage;
mod steps;

use std::io;

use journal::Journal;
pub use journal::{Receipt, recover, recover_locked};
pub use lock::Lock;
use stage::Stage;

use super::databases::Locked;
use super::plan::Plan;
use super::{ApplyError, ApplyOptions};
use crate::{Notice, NoticeKind};

/// Why an attempt at an apply ended.
pub enum Failure {
    /// The host changed this path since the plan looked at it, or git has locked it. Another attempt may succeed.
    Raced(Vec<u8>),
    Refused(ApplyError),
    Io(io::Error),
}

impl Failure {
    /// Makes an error name the path that was being worked on, unless it does.
    pub fn at(self, at: &[u8]) -> Self {
        match self {
            Self::Io(error) if !error.to_string().starts_with(&format!("{}: ", super::shown(at))) => {
                super::about(at)(error).into()
            }
            other => other,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Failure> for ApplyError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Raced(at) => Self::Busy(super::shown(&at)),
            Failure::Refused(error) => error,
            Failure::Io(error) => Self::Io(error),
        }
    }
}

/// For a review, which only reads.
impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Raced(at) => {
                Self::other(format!("{} has just changed on the host; try again", super::shown(&at)))
            }
            Failure::Refused(error) => Self::other(error),
            Failure::Io(error) => error,
        }
    }
}

/// Called before each change to the host. An error stops the apply.
type Proceed<'a> = &'a dyn Fn() -> io::Result<()>;

fn run(
    journal: &mut Journal,
    mut stage: Stage,
    databases: &Locked,
    proceed: Proceed,
) -> Result<Vec<Notice>, Failure> {
    stage.make_directories()?;
    stage.take_locks()?;
    let steps = stage.write_files()?;
    proceed()?;
    databases.check()?;
    journal.set_steps(steps)?;
    while journal.has_steps_left() {
        proceed()?;
        journal.run_step()?;
    }
    journal.sync_steps()?;
    proceed()?;
    stage.check_set_aside()?;
    databases.check()?;
    journal.commit()?;
    Ok(stage.notices)
}

pub fn carry_out(
    plan: &Plan,
    options: &ApplyOptions,
    receipt: Option<Receipt>,
) -> Result<Vec<Notice>, Failure> {
    if !plan.has_work() {
        return Ok(Vec::new());
    }
    let proceed = &|| options.before_step.as_ref().map_or(Ok(()), |check| check());
    let stage = Stage::new(plan, proceed)?;
    proceed()?;
    let databases = Locked::take(&plan.host, &plan.databases)?;
    let mut journal = Journal::begin(&plan.host.root, stage.layout(), receipt)?;
    let outcome = run(&mut journal, stage, &databases, proceed);
    // Finishing or undoing can no longer be stopped, so an error from `proceed` is ignored.
    match (outcome, journal.end(&|| drop(proceed()))) {
        (Ok(notices), Ok(more)) => Ok([notices, more].concat()),
        (Ok(mut notices), Err(error)) => {
            let message =
                format!("the changes were written, but their working files were not all removed: {error}");
            notices.push(Notice::new(NoticeKind::Host, message));
            Ok(notices)
        }
        (Err(Failure::Io(error)), Ok(notices)) => {
            let more: String = notices.iter().map(|notice| format!("; {notice}")).collect();
            Err(io::Error::new(error.kind(), format!("nothing was written: {error}{more}")).into())
        }
        (Err(failure), Ok(notices)) if notices.is_empty() => Err(failure),
        (Err(failure), Ok(notices)) => {
            Err(io::Error::other(format!("{}; {}", ApplyError::from(failure), notices[0])).into())
        }
        (Err(failure), Err(error)) => {
            let first = ApplyError::from(failure).to_string();
            let first = first.trim_start_matches("nothing was written, since ");
            let message = format!(
                "{first}; taking the apply back failed too, and the next run will try again: {error}"
            );
            Err(io::Error::new(error.kind(), message).into())
        }
    }
}
