//! A sandbox, and a session in one.

use std::sync::{Arc, Mutex};

use hermitsh_kernel::{Env, System, lock};
use hermitsh_shell::{SavedShell, ScriptText};
use hermitsh_vfs::{Budget, Fs};

use crate::permissions::CallPolicy;
use crate::volume::Installed;
use crate::{Builder, Exec, Files, Limits};

/// A system with hermitsh's guards on the host's files, and its advice in notices.
pub(crate) fn new_system(
    fs: Fs,
    host: Arc<dyn crate::Host>,
    commands: Vec<Arc<hermitsh_kernel::Commands>>,
) -> System {
    System::new(fs, host, commands, &crate::guards::HostGuards, crate::advice::advise)
}

/// The files, commands and limits that scripts run with. Clones are the same sandbox.
///
/// Each call starts a new shell, so only files carry over. Calls may run at the same time.
#[derive(Clone)]
pub struct Sandbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub system: Arc<System>,
    pub env: Env,
    pub cwd: Vec<u8>,
    pub limits: Limits,
    pub policy: CallPolicy,
    /// The standard files and commands installed in the volume. Every sandbox that shares the files shares this.
    pub installed: Arc<Mutex<Installed>>,
}

impl Shared {
    fn fs(&self, files: hermitsh_vfs::Snapshot) -> Fs {
        Fs::new(files, Arc::new(Budget::new(self.system.fs.budget().limit())))
    }

    /// A copy of this sandbox's settings, with other files and a budget of its own.
    pub fn with_files(&self, files: hermitsh_vfs::Snapshot) -> Self {
        let Self { env, cwd, limits, policy, .. } = self;
        let system = Arc::new(self.system.with_fs(self.fs(files)));
        let installed = Arc::new(lock(&self.installed).clone().into());
        Self {
            system,
            env: env.clone(),
            cwd: cwd.clone(),
            limits: limits.clone(),
            policy: policy.clone(),
            installed,
        }
    }
}

impl Sandbox {
    /// A sandbox with the standard commands and an empty home directory.
    #[cfg(not(target_family = "wasm"))]
    pub fn new() -> Self {
        Self::builder().build().expect("the defaults are valid")
    }

    /// Starts setting up a sandbox.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// A call of a script, as `bash -c` would run it. Await it, or use [`Exec::blocking`].
    pub fn exec(&self, script: impl Into<Vec<u8>>) -> Exec {
        Exec::new(self, ScriptText::Inline(script.into()), None)
    }

    /// A call of the script that its standard input holds, as `bash -s` would run it.
    pub fn exec_stdin(&self) -> Exec {
        Exec::new(self, ScriptText::Stdin, None)
    }

    /// A shell that keeps its variables, functions, options, descriptors and directory from call to call.
    pub fn session(&self) -> Session {
        Session { sandbox: self.clone(), shell: SavedShell::default(), turn: Arc::default() }
    }

    /// The files, without a script. Permission bits do not apply; read-only mounts and the memory limit do.
    pub fn files(&self) -> Files {
        Files::of(self.0.system.fs.clone(), &self.0)
    }

    /// The bytes now charged against [`Limits::memory`]. Between calls, that is what the files hold.
    pub fn memory_used(&self) -> usize {
        self.0.system.fs.budget().used()
    }
}

#[cfg(not(target_family = "wasm"))]
impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sandbox").field("limits", &self.0.limits).finish_non_exhaustive()
    }
}

/// A shell that lives from call to call. Its calls run one at a time, and background jobs still end with each call.
///
/// A call that a limit or cancellation ends leaves the shell as it was before; files keep what it wrote.
///
/// ```
/// let session = hermitsh::Sandbox::new().session();
/// session.exec("cd /tmp; greet() { echo hello from $PWD; }").blocking();
/// assert_eq!(session.exec("greet").blocking().stdout_text(), "hello from /tmp\n");
/// ```
#[derive(Clone)]
pub struct Session {
    pub(crate) sandbox: Sandbox,
    pub(crate) shell: SavedShell,
    pub(crate) turn: Arc<async_lock::Mutex<()>>,
}

impl Session {
    /// A call of a script in this shell. What it is given, such as variables, stays in the shell.
    pub fn exec(&self, script: impl Into<Vec<u8>>) -> Exec {
        Exec::new(&self.sandbox, ScriptText::Inline(script.into()), Some(self.clone()))
    }

    /// The same shell, for calls that have the commands, limits and permissions of another sandbox.
    ///
    /// This is how a session gets a command that was added later. It gives `None` unless the two sandboxes share a
    /// [`Volume`](crate::Volume), since the shell keeps its directory and descriptors open.
    pub fn in_sandbox(&self, sandbox: &Sandbox) -> Option<Self> {
        let shares_files = Arc::ptr_eq(&self.sandbox.0.system.fs, &sandbox.0.system.fs);
        shares_files.then(|| Self { sandbox: sandbox.clone(), ..self.clone() })
    }

    /// The shell's working directory.
    pub fn cwd(&self) -> String {
        String::from_utf8_lossy(self.shell.cwd().as_ref().unwrap_or(&self.sandbox.0.cwd)).into()
    }

    /// The names that can start a command: builtins, functions, aliases and programs, in order.
    pub fn command_names(&self) -> Vec<String> {
        let defined =
            self.shell.command_names().into_iter().map(|name| String::from_utf8_lossy(&name).into());
        let programs = self.sandbox.0.system.commands().map(|command| command.name().to_owned());
        let mut names: Vec<_> =
            hermitsh_shell::builtin_names().map(Into::into).chain(defined).chain(programs).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether the last call ended the shell, as `exit` does. The next call starts a new one.
    pub fn has_exited(&self) -> bool {
        self.shell.has_exited()
    }
}
