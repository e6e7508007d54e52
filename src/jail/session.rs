//! A session: the jailed programs of one call that are running at the same time, and the replica that they share.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, or};
use hermitsh_kernel::{Charge, Process, lock};
use hermitsh_vfs::{HostMount, PageStore};

use super::cache::{self, Shelf};
use super::pages::ScratchPages;
use super::replica::{Fixtures, Plan, Pull, Refusal, Replica};
use super::survey::{self, Survey};
use super::{Job, Runner, Running, Workspace};
use crate::{Host, Limit, NativeHost, Notice, NoticeKind};

/// Keeping the replica and the sandbox alike while programs run may take one part in this many of the time.
const TIME_SHARE: u32 = 30;
/// How much such work may be done at once, before that share applies.
const BURST: Duration = Duration::from_millis(60);
/// How long a command that is killed waits for its program to start, and then to end.
const LONGEST_KILL: Duration = Duration::from_secs(5);
/// How long the changes of a program that was killed may take to arrive, if a backend is slow to answer.
const LONGEST_WIND_UP: Duration = Duration::from_secs(60);

/// The sessions of one sandbox, and what it keeps from one to the next.
pub struct Sessions {
    runner: Arc<dyn Runner>,
    fixtures: Arc<Fixtures>,
    /// By call and its count of upheavals. The lock is held while a session is being opened.
    open: async_lock::Mutex<HashMap<(u64, u64), Weak<Session>>>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    cache: Option<PathBuf>,
    /// The shelf and the pages that stand in for a state's.
    temporary: Option<(Arc<Shelf>, Arc<dyn PageStore>)>,
    /// The last surveys, with the call that they were for and the time until which it may use them again.
    surveys: Option<(u64, Instant, Vec<Arc<Survey>>)>,
}

/// Tells a survey to stop when it is dropped.
struct Abandon(Arc<AtomicBool>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Sessions {
    pub fn new(runner: Arc<dyn Runner>, fixtures: Arc<Fixtures>) -> Self {
        Self { runner, fixtures, open: Default::default(), kept: Default::default() }
    }

    /// The session that the process's program should run in.
    pub async fn join(&self, p: &Process) -> io::Result<Arc<Session>> {
        if !self.runner.mounts_overlays() {
            return self.open(p, Vec::new()).await;
        }
        let mut open = self.open.lock().await;
        open.retain(|_, session| session.strong_count() > 0);
        let key = (p.call_id(), p.fs().upheavals());
        if let Some(session) = open.get(&key).and_then(Weak::upgrade) {
            return Ok(session);
        }
        let mounts = p.fs().host_mounts(p.system().host_directories.iter().map(|dir| &dir.at[..]));
        let session = self.open(p, mounts).await?;
        open.insert(key, Arc::downgrade(&session));
        Ok(session)
    }

    async fn open(&self, p: &Process, mounts: Vec<HostMount>) -> io::Result<Arc<Session>> {
        let known = lock(&self.kept).cache.clone().filter(|cache| cache.is_dir());
        let cache = match known {
            Some(cache) => cache,
            None => {
                let mounted: Vec<_> = mounts.iter().map(|mount| mount.dir.clone()).collect();
                blocking::unblock(move || cache::open(&mounted).inspect(|cache| cache::sweep(cache))).await?
            }
        };
        lock(&self.kept).cache = Some(cache.clone());
        let stored = p.fs().page_store().and_then(|pages| Some((pages.location()?.to_owned(), pages)));
        let (shelf, pages) = match (stored, &mut lock(&self.kept).temporary) {
            (Some((state, pages)), _) => (Arc::new(Shelf::of_state(&cache, &state)?), pages),
            (None, Some(temporary)) => temporary.clone(),
            (None, vacant) => {
                let pages = Arc::new(ScratchPages::new(&cache, p.limits().disk)?);
                vacant.insert((Arc::new(Shelf::temporary(&cache)?), pages)).clone()
            }
        };
        let rules = p.policy().filter(|policy| policy.has_read_rules()).map(|policy| policy.read_rules());
        let surveys = self.survey(p, &mounts, cache, &rules).await?;
        let (fixtures, rules, started) =
            (self.fixtures.clone(), rules.unwrap_or_default(), NativeHost::default().now());
        let plan = Plan { shelf, mounts, surveys, fixtures, pages, rules, started };
        let replica = blocking::unblock(move || Replica::take(plan)).await?;
        Ok(Arc::new(Session {
            runner: self.runner.clone(),
            p: p.placeholder(),
            state: State { replica, first: None }.into(),
            running: 0.into(),
            pace: Instant::now().into(),
            memory: (p.meter().charge(), 0).into(),
            unseen_disk: 0.into(),
        }))
    }

    /// Surveys the mounted directories. A call that starts many programs does so again only as often as is cheap.
    async fn survey(
        &self,
        p: &Process,
        mounts: &[HostMount],
        cache: PathBuf,
        rules: &Option<String>,
    ) -> io::Result<Vec<Arc<Survey>>> {
        let start = Instant::now();
        if let Some((call, until, surveys)) = &lock(&self.kept).surveys
            && (*call, surveys.len()) == (p.call_id(), mounts.len())
            && start < *until
        {
            return Ok(surveys.clone());
        }
        let (mut surveys, abandon) = (Vec::new(), Abandon(Arc::default()));
        for HostMount { at, dir, .. } in mounts.iter().cloned() {
            let rules = rules.clone().zip(p.policy().cloned());
            let rules = rules.map(|(text, policy)| (text, Arc::new(move |at: &[u8]| policy.read(at)) as _));
            let request =
                survey::Request { dir, at, rules, cache: cache.clone(), is_abandoned: abandon.0.clone() };
            surveys.push(Arc::new(blocking::unblock(move || survey::survey(&request)).await?));
        }
        let until = Instant::now() + (start.elapsed() * 10).min(Duration::from_secs(1));
        lock(&self.kept).surveys = Some((p.call_id(), until, surveys.clone()));
        Ok(surveys)
    }
}

pub struct Session {
    runner: Arc<dyn Runner>,
    /// A handle on the call, for when the last program has been killed.
    p: Process,
    state: async_lock::Mutex<State>,
    running: AtomicUsize,
    /// The time until which earlier syncs have used up their share.
    pace: Mutex<Instant>,
    /// The charge for the programs' memory, and the last measure of it.
    memory: Mutex<(Charge, u64)>,
    unseen_disk: AtomicU64,
}

struct State {
    /// The first program, which keeps the replica mounted.
    first: Option<Arc<dyn Running>>,
    replica: Replica,
}

/// A program of a session. Dropping it kills the program.
pub struct Program {
    pub running: Arc<dyn Running>,
    exit: async_channel::Receiver<io::Result<u8>>,
    has_ended: AtomicBool,
    session: Arc<Session>,
}

impl Program {
    /// Waits for the program's status. Only one caller gets it.
    pub async fn wait(&self) -> io::Result<u8> {
        let status = self.exit.recv().await;
        self.has_ended.store(true, Relaxed);
        status.unwrap_or_else(|_| Err(io::Error::other("its runner panicked")))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.has_ended.load(Relaxed) {
            self.running.signal(9, true);
            let _ = block_on(or(self.wait(), give_up(LONGEST_KILL)));
        }
        self.session.running.fetch_sub(1, Relaxed);
    }
}

/// A program that a runner is starting. It may be at work already, so dropping this waits for it and then kills it,
/// which keeps what it has written.
struct Starting<'a> {
    started: async_channel::Receiver<io::Result<Arc<dyn Running>>>,
    /// Tells the runner's thread that the program has an owner. It is taken once the runner has answered.
    confirm: Option<async_channel::Sender<()>>,
    exit: async_channel::Receiver<io::Result<u8>>,
    session: &'a Arc<Session>,
    state: &'a mut State,
}

impl Starting<'_> {
    async fn wait(&mut self) -> io::Result<Program> {
        let answer = self.started.recv().await;
        let _ = self.confirm.take().map(|confirm| confirm.try_send(()));
        let running = answer.map_err(|_| io::Error::other("its runner panicked"))??;
        self.state.first.get_or_insert_with(|| running.clone());
        self.session.running.fetch_add(1, Relaxed);
        Ok(Program {
            running,
            exit: self.exit.clone(),
            has_ended: false.into(),
            session: self.session.clone(),
        })
    }
}

impl Drop for Starting<'_> {
    fn drop(&mut self) {
        if self.confirm.is_some() {
            drop(block_on(or(self.wait(), give_up(LONGEST_KILL))));
        }
    }
}

async fn give_up<T>(after: Duration) -> io::Result<T> {
    async_io::Timer::after(after).await;
    Err(io::ErrorKind::TimedOut.into())
}

impl Session {
    /// Brings the replica up to date and starts a program in it.
    pub async fn start(
        self: &Arc<Self>,
        p: &Process,
        job: impl FnOnce(Arc<Workspace>) -> Job,
    ) -> io::Result<Program> {
        let state = &mut *self.state.lock().await;
        match state.first.as_ref().and_then(|first| first.mounted_root()) {
            Some(root) => {
                state.replica.pull(p, Pull::Live, 0).await?;
                state.replica.push_through(p, &root, true).await?;
            }
            None => state.replica.push(p).await?,
        }
        state.replica.report_covered_files(p).await;

        let (runner, job) = (self.runner.clone(), job(state.replica.workspace.clone()));
        let ((report_start, started), (report_exit, exit)) =
            (async_channel::bounded(1), async_channel::bounded(1));
        let (confirm, confirmed) = async_channel::bounded(1);
        (state.replica.is_whole, state.replica.is_pulled) = (false, false);
        // A killed command gives up on a slow runner, and the session then ends while that is at work in the replica.
        let in_use = state.replica.lock.clone();
        std::thread::Builder::new().name("jailed program".into()).spawn(move || {
            let running = runner.start(job).map(Arc::<dyn Running>::from);
            let own = running.as_ref().ok().cloned().zip(Some(in_use));
            let _ = report_start.send_blocking(running);
            let Some((running, in_use)) = own else { return };
            // The command may have given up on it.
            if confirmed.recv_blocking().is_err() {
                running.signal(9, true);
            }
            let status = running.wait();
            drop((running, in_use));
            let _ = report_exit.send_blocking(status);
        })?;
        Starting { started, confirm: Some(confirm), exit, session: self, state }.wait().await
    }

    /// Counts what the programs use against the call's limits. Returns how long to wait before the next time.
    pub fn measure(&self, p: &Process, running: &dyn Running) -> Duration {
        let (start, usage) = (Instant::now(), running.usage());
        let (charge, last) = &mut *lock(&self.memory);
        // A process that is about to exec shows all its parent's memory for a moment.
        let memory = usage.memory.min(std::mem::replace(last, usage.memory));
        self.unseen_disk.store(usage.disk, Relaxed);
        if charge.set(memory.try_into().unwrap_or(usize::MAX)).is_err() {
            let notice = Notice::new(
                NoticeKind::Limit,
                format!("jailed programs took {} MiB of memory", memory >> 20),
            );
            p.notice(notice.with_hint("run fewer jobs at once, or ask the user for a higher --max-memory"));
        } else if usage.processes > p.limits().processes {
            p.meter().exceed(Limit::Processes);
        }
        (start.elapsed() * 50).clamp(Duration::from_millis(20), Duration::from_millis(250))
    }

    /// Checks the disk that running programs use, and with `exchanges`, lets them and the script see each other's
    /// changes. It does nothing, and returns `false`, if that has lately taken more than its share of the time.
    pub async fn sync(&self, p: &Process, exchanges: bool) -> bool {
        let is_due = || *lock(&self.pace) <= Instant::now() + BURST * TIME_SHARE;
        let Some(mut state) = self.state.try_lock().filter(|_| is_due()) else { return false };
        let root = state.first.as_ref().and_then(|first| first.mounted_root()).filter(|_| exchanges);
        let (start, how) = (Instant::now(), if root.is_some() { Pull::Live } else { Pull::Measure });
        // What fails now is tried again, and reported, when a program ends.
        if state.replica.pull(p, how, self.unseen_disk.load(Relaxed)).await.is_ok()
            && let Some(root) = root
        {
            let _ = state.replica.push_through(p, &root, false).await;
        }
        let mut pace = lock(&self.pace);
        *pace = start.max(*pace) + start.elapsed() * TIME_SHARE;
        true
    }

    /// Takes in all the changes, now that a program has ended. `look` is given the replica afterwards.
    pub async fn finish(&self, p: &Process, look: impl FnOnce(&Replica)) -> io::Result<Vec<Refusal>> {
        let state = &mut *self.state.lock().await;
        let how = if self.running.load(Relaxed) == 0 { Pull::Last } else { Pull::All };
        if how == Pull::Last {
            let (charge, last) = &mut *lock(&self.memory);
            charge.shrink(usize::MAX);
            *last = 0;
        }
        let refusals = state.replica.pull(p, how, 0).await?;
        look(&state.replica);
        Ok(refusals)
    }
}

impl Drop for Session {
    /// Keeps what killed programs had written, as a built-in command's writes are kept.
    fn drop(&mut self) {
        let (State { replica, first }, p) = (self.state.get_mut(), &self.p);
        lock(&self.memory).0.shrink(usize::MAX);
        if first.is_some() && !replica.is_pulled {
            let pull = or(replica.pull(p, Pull::Last, 0), give_up(LONGEST_WIND_UP));
            if let Err(error) = p.wind_up(|| block_on(pull)) {
                let message = format!("some of what a jailed program wrote was not kept: {error}");
                p.notice(Notice::new(NoticeKind::Host, message));
            }
        }
        // If this fails it has no records, and its next user empties it.
        let _ = replica.put_back();
    }
}
