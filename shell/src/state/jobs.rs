//! The table of background jobs.
//!
//! A job stays in the table after it ends, until `wait` or `jobs` reports it or the table grows crowded. It
//! is then retired: only its status is kept, for a later `wait PID`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::Context;

use hermitsh_kernel::{Child, Exit, Pid, Status};

use super::{Charged, Flag, Options, Value};
use crate::syntax::ast::AndOr;

/// The size of the table at which the jobs that have ended are first retired.
const CROWDED: usize = 1024;
/// How many statuses of retired jobs are kept. It is the number of process ids that Linux has by default.
const REMEMBERED: usize = 32_768;

/// How many process substitutions are kept for `wait`. Each keeps a record of its process, which is not charged for.
const SUBSTITUTIONS: usize = 64;

/// A command that was started with `&`, or a coprocess.
#[derive(Clone)]
pub struct Job {
    /// The `N` of `%N`.
    pub number: usize,
    /// The process of each stage of the pipeline.
    pub children: Vec<Child>,
    /// The command, which `jobs` prints.
    pub chain: Arc<AndOr>,
    /// Whether the job was started under `set -m`, which `fg` requires. Its first process then leads a group.
    pub monitored: bool,
    /// Whether pipefail was on when the job started.
    pipefail: bool,
    /// Keeps the charge for the syntax tree that `chain` is part of.
    _tree: Option<Arc<Charged<()>>>,
}

impl Job {
    /// The process id of the last stage, which is what `$!` gives.
    pub fn pid(&self) -> Pid {
        self.children.last().map_or(0, Child::pid)
    }

    pub fn is_done(&self) -> bool {
        self.children.iter().all(|child| child.exit().is_some())
    }

    /// Whether every process has ended. If not, the waker of `cx` is woken when that may have changed.
    pub fn poll_done(&self, cx: &Context<'_>) -> bool {
        self.children.iter().all(|child| child.poll_exit(cx).is_ready())
    }

    /// The job's exit status. It is meaningful only once the job is done.
    pub fn status(&self) -> Status {
        pipeline_status(self.children.iter().filter_map(Child::exit).map(Exit::status), self.pipefail)
    }
}

/// The status of a pipeline: that of its last stage, or with pipefail that of the last stage that failed.
pub fn pipeline_status(statuses: impl DoubleEndedIterator<Item = Status>, pipefail: bool) -> Status {
    statuses.rev().find(|status| !pipefail || !status.is_success()).unwrap_or_default()
}

/// The latest coprocess, which is the only one that bash keeps track of.
pub struct Coprocess {
    /// The name of the array that holds the descriptors.
    pub name: String,
    pub child: Child,
    /// The shell's descriptors for reading from and writing to the coprocess. Each is `None` once the script
    /// has closed or moved it.
    pub ends: [Option<u32>; 2],
}

impl Coprocess {
    /// The value of the coprocess's array, with -1 for a descriptor that is gone.
    pub fn numbers(&self) -> Value {
        Value::list(self.ends.map(|end| end.map_or(-1, i64::from).to_string().into_bytes()))
    }
}

type Table = rpds::RedBlackTreeMapSync<usize, Job>;

/// The children that a shell does not wait for at once.
#[derive(Default)]
pub struct Jobs {
    /// The jobs by number. Each job's subshell keeps the table as it was when the job started, so this is a
    /// persistent map, whose versions share their entries.
    pub table: Table,
    /// Whether the table is a copy of the parent shell's. `jobs | cat` lists such jobs, but `wait` cannot
    /// wait for them.
    pub borrowed: bool,
    /// The statuses of retired jobs.
    pub ended: BTreeMap<Pid, Status>,
    /// The latest process substitutions, which `wait PID` can wait for. The newest is last.
    pub substitutions: VecDeque<Child>,
    pub coproc: Option<Coprocess>,
    /// How many children have ended for which the CHLD trap has not run yet.
    pub unsignalled: usize,
    /// The processes that [`Self::newly_ended`] has already counted.
    counted: BTreeSet<Pid>,
    /// The size of the table at which the jobs that have ended are next retired.
    sweep_at: usize,
}

impl Jobs {
    /// Lets a new subshell list its parent's jobs.
    pub fn borrow_from(&mut self, parent: &Self) {
        (self.table, self.borrowed) = (parent.table.clone(), true);
    }

    /// Adds a job under the next free number, and returns its process id. `tree` is the charge for `chain`.
    pub fn add(
        &mut self,
        children: Vec<Child>,
        chain: Arc<AndOr>,
        options: Options,
        tree: Option<Arc<Charged<()>>>,
    ) -> Pid {
        if self.own().size() >= self.sweep_at.max(CROWDED) {
            self.retire(Job::is_done);
            self.sweep_at = 2 * self.table.size();
        }
        let number = self.table.last().map_or(1, |(last, _)| last + 1);
        let (monitored, pipefail) = (options.has(Flag::Monitor), options.has(Flag::PipeFail));
        let job = Job { number, children, chain, monitored, pipefail, _tree: tree };
        let pid = job.pid();
        self.table.insert_mut(number, job);
        pid
    }

    pub fn add_substitution(&mut self, child: Child) {
        if self.substitutions.len() == SUBSTITUTIONS {
            self.substitutions.pop_front();
        }
        self.substitutions.push_back(child);
    }

    /// How many jobs have not ended.
    pub fn running(&self) -> usize {
        self.table.values().filter(|job| !job.is_done()).count()
    }

    /// How many processes of the shell's own jobs have ended since the last call.
    pub fn newly_ended(&mut self) -> usize {
        let children = self.table.values().filter(|_| !self.borrowed).flat_map(|job| &job.children);
        let ended: BTreeSet<_> = children.filter(|child| child.exit().is_some()).map(Child::pid).collect();
        let count = ended.difference(&self.counted).count();
        self.counted = ended;
        count
    }

    /// The table of the shell's own jobs. A table that was borrowed from the parent is emptied first.
    pub fn own(&mut self) -> &mut Table {
        if std::mem::take(&mut self.borrowed) {
            self.table = Table::default();
        }
        &mut self.table
    }

    /// Removes the `wanted` jobs from the table, and keeps their statuses for `wait`.
    pub fn retire(&mut self, mut wanted: impl FnMut(&Job) -> bool) {
        let numbers: Vec<_> = self.table.values().filter(|job| wanted(job)).map(|job| job.number).collect();
        numbers.into_iter().for_each(|number| self.retire_one(number));
    }

    /// Removes a job from the table, if it is there, and keeps its status for `wait`. That of a job that is
    /// disowned while it runs is 0.
    pub fn retire_one(&mut self, number: usize) {
        if let Some(job) = self.table.get(&number) {
            self.ended.insert(job.pid(), if job.is_done() { job.status() } else { Status::SUCCESS });
        }
        self.table.remove_mut(&number);
        while self.ended.len() > REMEMBERED {
            self.ended.pop_first();
        }
    }
}
