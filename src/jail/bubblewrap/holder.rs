//! The holder: a bubblewrap that mounts a workspace and then only waits, so that programs can join its namespaces.
//!
//! It sees the host read-only, and no jailed program can reach it. It ends when its standard input closes, which
//! happens even if this process is killed.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader, PipeWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::Bubblewrap;
use super::launch::{self, Options};
use crate::jail::cache::make_private;
use crate::jail::{Job, Workspace};

/// How long to wait for the kernel to let go of an overlay that an earlier holder had mounted.
const LONGEST_BUSY: Duration = Duration::from_secs(20);

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn unsupported(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, reason.into())
}

/// Turns bubblewrap's complaint into the cause and the remedy.
fn explain(complaint: &str) -> io::Error {
    let complaint = complaint.trim().lines().last().unwrap_or("bubblewrap ended without a word");
    let has = |words: &[&str]| words.iter().any(|word| complaint.to_ascii_lowercase().contains(word));
    let remedy = if has(&["unknown option", "unrecognized", "setuid"]) {
        "this bubblewrap is too old, or is installed set-user-id; install bubblewrap 0.11 or later"
    } else if has(&["overlay"]) {
        "an overlay needs Linux 5.11 or later, no other mount beneath the directory, and XDG_CACHE_HOME on a local \
         filesystem such as ext4"
    } else if has(&["namespace", "uid map", "uid_map", "loopback", "not permitted", "permission denied"]) {
        "this system does not allow user namespaces; raise the sysctl user.max_user_namespaces, or let AppArmor or the \
         container's seccomp profile allow them"
    } else {
        return io::Error::other(complaint);
    };
    unsupported(format!("{remedy} ({complaint})"))
}

pub struct Holder {
    /// The holder's first process.
    pub pid: u32,
    /// Where it has the programs' `/`, and their `/dev/shm`.
    pub top: PathBuf,
    pub shared_memory: PathBuf,
    /// The limit on memory.
    pub memory: u64,
    /// The programs that start a jail.
    pub tools: [PathBuf; 3],
    workspace: Weak<Workspace>,
    _stdin: PipeWriter,
}

impl Bubblewrap {
    /// Finds a program that runs unconfined. One in a project does not count, since a script may have written it.
    fn tool(&self, name: &str, package: &str) -> io::Result<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
        // Every distribution has util-linux there.
        let usual = (name != "bwrap").then(|| "/usr/bin".into());
        let is_outside = |file: &Path| {
            file.starts_with("/usr/bin") || self.projects.iter().all(|project| !file.starts_with(project))
        };
        // A link may lead through a project on its way, so every step counts.
        let is_trusted = |found: &PathBuf| {
            let next =
                |link: &PathBuf| crate::jail::find_on_host(&link.parent()?.join(link.read_link().ok()?));
            std::iter::successors(Some(found.clone()), next).all(|step| is_outside(&step))
        };
        (std::env::split_paths(&path).filter(|dir| dir.is_absolute()).chain(usual))
            .filter_map(|dir| crate::jail::find_on_host(&dir.join(name)))
            .find(is_trusted)
            .ok_or_else(|| unsupported(format!("there is no {name} on the host's PATH; install {package}")))
    }

    /// The mounted directories that a shown toolchain has inside it, each with its mount point.
    pub(super) fn inside_toolchains<'a>(
        &self,
        workspace: &'a Workspace,
    ) -> impl Iterator<Item = (&'a Path, &'a Path)> {
        let is_inside = |dir: &Path| self.toolchains.shown.iter().any(|shown| dir.starts_with(shown));
        workspace
            .overlays
            .iter()
            .map(|it| (&*it.lower, &*it.at))
            .filter(move |(dir, at)| is_inside(dir) && dir != at)
    }
}

/// A path of the jail as a path beneath `top`.
pub fn beneath(top: &Path, at: &Path) -> OsString {
    let mut path = top.as_os_str().to_owned();
    path.push(at);
    path
}

impl Holder {
    pub fn holds(&self, workspace: &Arc<Workspace>) -> bool {
        self.workspace.as_ptr() == Arc::as_ptr(workspace)
    }

    /// One of the holder's paths, as this process can reach it.
    pub fn reach(&self, path: &Path) -> PathBuf {
        beneath(format!("/proc/{}/root", self.pid).as_ref(), path).into()
    }

    pub fn start(runner: &Bubblewrap, job: &Job) -> io::Result<Self> {
        let tools = [
            runner.tool("bwrap", "bubblewrap 0.11 or later")?,
            runner.tool("nsenter", "util-linux")?,
            runner.tool("prlimit", "util-linux")?,
        ];
        let has_no_room =
            |at: &&PathBuf| runner.toolchains.shown.iter().any(|it| at.starts_with(it)) && !at.is_dir();
        if let Some(at) = job.workspace.overlays.iter().map(|overlay| &overlay.at).find(has_no_room) {
            let at = at.display();
            return Err(unsupported(format!(
                "{at} lies among the host's read-only toolchains; mount that elsewhere"
            )));
        }
        let [top, shared_memory, proc, empty] =
            ["top", "shm", "proc", "empty"].map(|name| job.workspace.scratch.join(name));
        [&top, &shared_memory, &proc].into_iter().try_for_each(|dir| make_private(dir))?;
        fs::write(&empty, "")?;
        let start = Instant::now();
        loop {
            let mut options = Options::default();
            options.flags(
                "--unshare-user --uid 0 --gid 0 --unshare-net --unshare-pid --unshare-ipc --new-session",
            );
            options.flags("--die-with-parent --ro-bind / / --dev-bind /dev /dev --proc /proc --chdir /");
            // The kernel lets a program's bubblewrap mount /proc only where one with nothing covered is mounted
            // already.
            options.add("--bind", &[&"/proc", &proc]);
            options
                .add("--size", &[&job.limits.memory.max(4096).to_string()])
                .add("--tmpfs", &[&shared_memory]);
            Self::mount(runner, &job.workspace, (&top, &empty), &mut options);
            if is_root() {
                options.flags("--cap-add CAP_SYS_ADMIN --setenv PATH /usr/bin:/bin");
            }
            match Self::spawn(&tools[0], options) {
                Ok((pid, stdin)) => {
                    let workspace = Arc::downgrade(&job.workspace);
                    return Ok(Self {
                        pid,
                        top,
                        shared_memory,
                        memory: job.limits.memory as u64,
                        tools,
                        workspace,
                        _stdin: stdin,
                    });
                }
                Err(error)
                    if error.to_string().contains("resource busy") && start.elapsed() < LONGEST_BUSY =>
                {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Adds the options that build the programs' filesystem at `top`.
    fn mount(
        runner: &Bubblewrap,
        workspace: &Workspace,
        (top, empty): (&Path, &Path),
        options: &mut Options,
    ) {
        options.add("--bind", &[&workspace.root, &top]);
        let overlays = workspace.overlays.iter().map(|overlay| (&overlay.at, Some(overlay)));
        let mut mounts: Vec<_> =
            runner.toolchains.shown.iter().map(|shown| (shown, None)).chain(overlays).collect();
        mounts.sort_by_key(|(at, _)| *at);
        for (at, overlay) in mounts {
            let target = beneath(top, at);
            match overlay {
                Some(it) => options
                    .add("--overlay-src", &[&it.lower])
                    .add("--overlay", &[&it.upper, &it.work, &target]),
                None => options.add("--ro-bind-try", &[at, &target]),
            };
        }
        let projects = runner.inside_toolchains(workspace).map(|(dir, _)| dir);
        for path in runner.toolchains.covered.iter().map(PathBuf::as_path).chain(projects) {
            let target = beneath(top, path);
            if path.is_dir() {
                options.add("--tmpfs", &[&target]).add("--remount-ro", &[&target]);
            } else if path.exists() {
                options.add("--ro-bind", &[&empty, &target]);
            }
        }
    }

    fn spawn(bwrap: &Path, options: Options) -> io::Result<(u32, PipeWriter)> {
        let ((input, stdin), (mut output, stdout), (status, report)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        // Root's programs own the host's devices even with no privilege, and could change the mode of /dev/null.
        let guard = if is_root() { "mount -n -o remount,bind,ro /dev && " } else { "" };
        let script = format!("{guard}printf '\\0' && read -r line");
        let words = ["--args", "3", "--json-status-fd", "4", "/bin/sh", "-c", &script].map(OsString::from);
        let words = [bwrap.into()].into_iter().chain(words).collect();
        let passed =
            [input.into(), stdout.try_clone()?.into(), stdout.into(), options.into_file()?, report.into()];

        // Bubblewrap dies with the thread that starts it, so that thread must stay. Nothing else waits for it to end,
        // since unmounting an overlay syncs the whole disk.
        let (send, receive) = std::sync::mpsc::channel();
        std::thread::Builder::new().name("jail holder".into()).spawn(move || {
            let mut status = BufReader::new(status);
            match launch::spawn(words, (0..).zip(passed).collect()) {
                Ok(pid) => drop((send.send(Ok(launch::child_pid(&mut status))), launch::wait(pid))),
                Err(error) => drop(send.send(Err(error))),
            }
        })?;
        let pid = receive.recv().map_err(io::Error::other)??;
        let mut said = Vec::new();
        BufReader::new(output.by_ref()).read_until(0, &mut said)?;
        match pid {
            Some(pid) if said.ends_with(b"\0") => Ok((pid, stdin)),
            _ => Err(explain(&String::from_utf8_lossy(&said))),
        }
    }
}
