//! The table of background jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Context;

use hermitsh_kernel::{Child, Exit, Pid, Status};

use super::{Charged, Flag, Options, Value};
use crate::syntax::ast::AndOr;

/// When the table is this long, the jobs that have ended are reduced to their statuses.
const CROWDED: usize = 1024;
/// How many such statuses are kept, which is about the number of process ids that Linux has.
const REMEMBERED: usize = 32_768;

#[derive(Clone)]
pub struct Job {
    pub number: usize,
    pub children: Vec<Child>,
    pub chain: Arc<AndOr>,
    /// It was started under `set -m`.
    pub monitored: bool,
    pipefail: bool,
    _tree: Option<Arc<Charged<()>>>,
}

impl Job {
    pub fn pid(&self) -> Pid {
        self.children.last().map_or(0, Child::pid)
    }

    pub fn is_done(&self) -> bool {
        self.children.iter().all(|child| child.exit().is_some())
    }

    /// Whether it has ended. If not, the task is woken when that may have changed.
    pub fn poll_done(&self, cx: &Context<'_>) -> bool {
        self.children.iter().all(|child| child.poll_exit(cx).is_ready())
    }

    pub fn status(&self) -> Status {
        pipeline_status(self.children.iter().filter_map(Child::exit).map(Exit::status), self.pipefail)
    }
}

/// The status of a pipeline: the last stage's, or with pipefail the last failure.
pub fn pipeline_status(statuses: impl DoubleEndedIterator<Item = Status>, pipefail: bool) -> Status {
    statuses.rev().find(|status| !pipefail || !status.is_success()).unwrap_or_default()
}

/// The latest coprocess, which is the only one that bash keeps track of.
pub struct Coprocess {
    pub name: String,
    pub child: Child,
    /// The shell's ends of its output and its input, until the script closes or moves them.
    pub ends: [Option<u32>; 2],
}

impl Coprocess {
    pub fn numbers(&self) -> Value {
        Value::list(self.ends.map(|end| end.map_or(-1, i64::from).to_string().into_bytes()))
    }
}

type Table = rpds::RedBlackTreeMapSync<usize, Job>;

#[derive(Default)]
pub struct Jobs {
    /// By number. Each job holds the table as it was when the job started, so the versions must share their entries.
    pub table: Table,
    /// The table is a parent's, which `jobs` lists in a pipeline or substitution and `wait` cannot wait for.
    pub borrowed: bool,
    pub ended: BTreeMap<Pid, Status>,
    pub last_substitution: Option<Child>,
    pub coproc: Option<Coprocess>,
    /// How many children have ended for which the CHLD trap has yet to run.
    pub unsignalled: usize,
    /// The processes of jobs that have been counted in that.
    counted: BTreeSet<Pid>,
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

    pub fn running(&self) -> usize {
        self.table.values().filter(|job| !job.is_done()).count()
    }

    /// How many processes of the shell's own jobs have ended since this was last asked.
    pub fn newly_ended(&mut self) -> usize {
        let children = self.table.values().filter(|_| !self.borrowed).flat_map(|job| &job.children);
        let ended: BTreeSet<_> = children.filter(|child| child.exit().is_some()).map(Child::pid).collect();
        let count = ended.difference(&self.counted).count();
        self.counted = ended;
        count
    }

    /// The shell's own jobs.
    pub fn own(&mut self) -> &mut Table {
        if std::mem::take(&mut self.borrowed) {
            self.table = Table::default();
        }
        &mut self.table
    }

    /// Takes jobs out of the table, keeping the statuses of those that have ended for `wait`.
    pub fn retire(&mut self, mut wanted: impl FnMut(&Job) -> bool) {
        let numbers: Vec<_> = self.table.values().filter(|job| wanted(job)).map(|job| job.number).collect();
        numbers.into_iter().for_each(|number| self.retire_one(number));
    }

    /// Retires the job with this number, if there is one.
    pub fn retire_one(&mut self, number: usize) {
        if let Some(job) = self.table.get(&number).filter(|job| job.is_done()) {
            self.ended.insert(job.pid(), job.status());
        }
        self.table.remove_mut(&number);
        while self.ended.len() > REMEMBERED {
            self.ended.pop_first();
        }
    }
}
