//! One program, in a bubblewrap of its own inside the holder's namespaces.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufReader, PipeReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hermitsh_engines::quote;
use hermitsh_kernel::{DEFAULT_PATH, USER_ID, lock};
use rustix::process::{
    Pid, Resource, Signal, getrlimit, kill_process, kill_process_group, pidfd_send_signal,
};

use super::holder::{Holder, beneath};
use super::launch::{self, Options, child_pid, in_memory};
use super::{Bubblewrap, filter, usage};
use crate::jail::{Job, Running, Usage};

/// Sets what only a process can set for itself. If memory runs out, the kernel should kill the jail and nothing else.
const PRELUDE: &str =
    r#"umask "$0"; trap '' 0 $1; shift; { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null; exec "$@""#;
/// How many threads the programs may have beyond one for each process that the limit allows.
pub const SPARE_THREADS: usize = 4096;
/// Bubblewrap takes 9,000 words at most, its own options included.
const MOST_WORDS: usize = 4096;

pub struct Program {
    holder: Arc<Holder>,
    /// The outer process, and the pipe on which bubblewrap reports.
    child: Mutex<(Pid, BufReader<PipeReader>)>,
    /// A handle on the first process of the program's namespace, which leads the group that the program starts in.
    init: Option<File>,
    /// The numbers that this process knows that one and the program by. They are good only while that one is alive.
    pids: Option<(Pid, Pid)>,
    is_killed: AtomicBool,
}

impl Bubblewrap {
    /// The script's variables, with the host's toolchains where its `PATH` has the sandbox's commands.
    fn environment(&self, mut env: Vec<(OsString, OsString)>) -> Vec<(OsString, OsString)> {
        let is_standard = |dir: &PathBuf| {
            DEFAULT_PATH.split(|&byte| byte == b':').any(|it| it == dir.as_os_str().as_bytes())
        };
        for (_, value) in env.iter_mut().filter(|(name, _)| name == "PATH") {
            let mut dirs: Vec<_> = std::env::split_paths(value).collect();
            if let Some(first) = dirs.iter().position(is_standard) {
                dirs.splice(first..first, self.toolchains.path.iter().cloned());
            }
            let mut seen = std::collections::BTreeSet::new();
            dirs.retain(|dir| seen.insert(dir.clone()));
            *value = std::env::join_paths(dirs).unwrap_or_else(|_| value.clone());
        }
        self.toolchains.variables.iter().cloned().chain(env).collect()
    }
}

/// The words that make bubblewrap run a program. Too many are quoted into a few, for a shell in the jail to take apart.
fn words(program: OsString, args: Vec<OsString>) -> Vec<OsString> {
    let words = [program].into_iter().chain(args);
    if words.size_hint().0 <= MOST_WORDS {
        return words.collect();
    }
    let line = words.map(|word| quote::single(word.as_bytes())).collect::<Vec<_>>().join(&b' ');
    // Linux takes no word of over 128 KiB.
    let pieces = line.chunks(64 << 10).map(|piece| OsStr::from_bytes(piece).into());
    ["/bin/sh", "-c", r#"IFS=; eval "exec $*""#, "sh"].map(OsString::from).into_iter().chain(pieces).collect()
}

/// Sleeps between two polls, for longer as the wait goes on.
fn pause_since(start: Instant) {
    std::thread::sleep(Duration::from_micros(100).max(start.elapsed() / 8));
}

/// The oldest child of a process that has one thread.
fn first_child(parent: Pid) -> io::Result<Option<Pid>> {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"))?;
    Ok(children.split(' ').next().and_then(|pid| Pid::from_raw(pid.parse().ok()?)))
}

impl Program {
    pub fn start(runner: &Bubblewrap, holder: Arc<Holder>, job: Job) -> io::Result<Self> {
        let Job { program, args, cwd, env, umask, ignored_signals, descriptors, workspace, limits } = job;
        let (top, user) = (&holder.top, USER_ID.to_string());
        let mut options = Options::default();
        options.flags("--unshare-user --disable-userns --unshare-pid --unshare-uts --unshare-cgroup-try");
        options.flags("--hostname sandbox --cap-drop ALL --new-session --die-with-parent --clearenv");
        options.add("--uid", &[&user]).add("--gid", &[&user]).add("--bind", &[top, &"/"]);
        for overlay in workspace.overlays.iter().filter(|overlay| overlay.is_read_only) {
            options.add("--remount-ro", &[&overlay.at]);
        }
        for (dir, at) in runner.inside_toolchains(&workspace) {
            let is_read_only = workspace.overlays.iter().any(|it| it.at == at && it.is_read_only);
            options.add(if is_read_only { "--ro-bind" } else { "--bind" }, &[&beneath(top, at), &dir]);
        }
        options.flags("--proc /proc --dev /dev").add("--bind", &[&holder.shared_memory, &"/dev/shm"]);
        options.flags("--remount-ro /dev").add("--chdir", &[&cwd]);
        for (name, value) in runner.environment(env) {
            options.add("--setenv", &[&name, &value]);
        }

        // Bubblewrap's own descriptors take numbers that the program's do not.
        let free: Vec<_> =
            (3..).filter(|fd| descriptors.iter().all(|(taken, _)| taken != fd)).take(3).collect();
        let (status, report) = io::pipe()?;
        let own = [options.into_file()?, report.into(), in_memory(&filter::program()?)?];
        let at_most = |resource, wanted: u64| wanted.min(getrlimit(resource).current.unwrap_or(u64::MAX));
        let tasks = at_most(Resource::Nproc, limits.processes.saturating_add(2 * SPARE_THREADS) as u64);
        // Polling finds out soon enough that a limit is passed. These two stop what would do harm before then.
        let file_size = at_most(Resource::Fsize, limits.disk.saturating_add(1 << 20).min(i64::MAX as u64));
        let [bwrap, nsenter, prlimit] = &holder.tools;
        let ignored: Vec<_> = ignored_signals.iter().map(u8::to_string).collect();
        let mut line: Vec<OsString> = ["/bin/sh", "-c", PRELUDE].map(Into::into).into();
        line.extend([format!("{umask:o}").into(), ignored.join(" ").into()]);
        let stages = [
            (prlimit, format!("--nproc={tasks} --fsize={file_size} --core=0")),
            (nsenter, format!("-t {} -U -m -n -p -i --preserve-credentials", holder.pid)),
            (bwrap, format!("--args {} --json-status-fd {} --seccomp {} --", free[0], free[1], free[2])),
        ];
        for (tool, options) in &stages {
            line.extend([tool.into()].into_iter().chain(options.split(' ').map(Into::into)));
        }
        line.extend(words(program, args));
        let child = launch::spawn(line, descriptors.into_iter().chain(free.into_iter().zip(own)).collect())?;
        let mut status = BufReader::new(status);
        let init = child_pid(&mut status).map(|pid| holder.reach(format!("/proc/{pid}").as_ref()));
        let init = init.and_then(|dir| File::open(dir).ok());
        let started =
            Self { holder, child: Mutex::new((child, status)), init, pids: None, is_killed: false.into() };
        Ok(Self { pids: started.wait_for_pids(child), ..started })
    }

    /// Waits the millisecond or two until there is a program to signal. Returns nothing if it has already ended.
    fn wait_for_pids(&self, nsenter: Pid) -> Option<(Pid, Pid)> {
        let bubblewrap = first_child(nsenter).ok()??;
        let (init, start) = (first_child(bubblewrap).ok()??, Instant::now());
        while self.is_alive() {
            if let Some(program) = first_child(init).ok()? {
                return Some((init, program));
            }
            pause_since(start);
        }
        None
    }

    /// Whether the namespace's first process is still there. The kernel lets it end only after all the others.
    fn is_alive(&self) -> bool {
        self.init
            .as_ref()
            .is_some_and(|handle| rustix::fs::statat(handle, "stat", rustix::fs::AtFlags::empty()).is_ok())
    }
}

impl Running for Program {
    fn wait(&self) -> io::Result<u8> {
        let (child, status) = &mut *lock(&self.child);
        let outer = launch::wait(*child);
        let start = Instant::now();
        while self.is_alive() && start.elapsed() < Duration::from_secs(5) {
            self.init.iter().for_each(|handle| _ = pidfd_send_signal(handle, Signal::KILL));
            pause_since(start);
        }
        let mut report = String::new();
        status.read_to_string(&mut report)?;
        let code = |line| serde_json::from_str::<serde_json::Value>(line).ok()?["exit-code"].as_u64();
        // Bubblewrap reports no status if a signal came just before the program could start, but it ends with one.
        let of_signal = outer.filter(|&code| code > 128).map(|code| code as u64);
        match report.lines().find_map(code).or(of_signal) {
            Some(code) => Ok(code as u8),
            None if self.is_killed.load(Relaxed) => Ok(128 + 9),
            None => Err(io::Error::other("bubblewrap could not start it, and said why on standard error")),
        }
    }

    fn signal(&self, number: u8, is_for_group: bool) {
        let (Some(signal), Some(init)) = (Signal::from_named_raw(number.into()), &self.init) else {
            return;
        };
        if signal == Signal::KILL {
            self.is_killed.store(true, Relaxed);
            let _ = pidfd_send_signal(init, signal);
            return;
        }
        let Some((leader, program)) = self.pids.filter(|_| self.is_alive()) else { return };
        if !is_for_group {
            let _ = kill_process(program, signal);
            return;
        }
        // Only the kernel can signal a group so that no fork slips past. The program may have made one of its own.
        let _ = (kill_process_group(leader, signal), kill_process_group(program, signal));
        // The leader ignores every other signal, and must stay awake to report the program's end.
        if signal == Signal::STOP {
            let _ = pidfd_send_signal(init, Signal::CONT);
        }
    }

    fn usage(&self) -> Usage {
        usage::measure(&self.holder)
    }

    fn mounted_root(&self) -> Option<PathBuf> {
        Some(self.holder.reach(&self.holder.top))
    }
}
