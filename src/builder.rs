//! Setting a sandbox up.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use hermitsh_kernel::net::{Gateway, Mask};
use hermitsh_kernel::{Commands, Env, HostDirectory, NativePrograms, System, path};
use hermitsh_vfs::{Budget, Fs};

use crate::command::{Closure, Typed, WithOptions};
#[cfg(unix)]
use crate::image::PROJECT;
use crate::image::{self, BUILT, HOME, IMAGE};
use crate::permissions::CallPolicy;
use crate::sandbox::{Shared, new_system};
use crate::tool::Group;
use crate::{Access, Backend, Command, Context, Entry, Error, Host, Limits, Network, Sandbox};
use crate::{Args, Effect, OptionTable, Permissions, Tool, Volume};

/// Sets up a [`Sandbox`]. Relative paths are from its starting directory, and missing parents are made.
#[must_use]
pub struct Builder {
    entries: Vec<(Vec<u8>, hermitsh_vfs::Entry)>,
    env: Env,
    cwd: Vec<u8>,
    limits: Limits,
    commands: Commands,
    /// The standard commands that the sandbox has, if not all of them.
    standard_commands: Option<Commands>,
    groups: BTreeMap<String, Group>,
    volume: Option<Volume>,
    policy: CallPolicy,
    host: Option<Arc<dyn Host>>,
    network: Option<Arc<Gateway>>,
    /// The secrets of MCP servers. `build` adds those of the network.
    pub(crate) secrets: Mask,
    allows_git_settings: bool,
    host_directories: Vec<HostDirectory>,
    #[cfg(all(feature = "wasi", unix))]
    runtimes: Vec<std::path::PathBuf>,
    #[cfg(all(feature = "git", unix))]
    takes_git_user: bool,
    #[cfg(all(feature = "jail", unix))]
    jail: Option<crate::Jail>,
    /// The first thing that went wrong, which `build` reports.
    error: Option<Error>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            entries: Vec::new(),
            env: IMAGE.env.clone(),
            cwd: HOME.into(),
            limits: Limits::default(),
            commands: Commands::default(),
            standard_commands: None,
            groups: BTreeMap::new(),
            volume: None,
            policy: CallPolicy::default(),
            #[cfg(not(target_family = "wasm"))]
            host: Some(Arc::new(crate::NativeHost::default())),
            #[cfg(target_family = "wasm")]
            host: None,
            network: None,
            secrets: Mask::default(),
            allows_git_settings: false,
            host_directories: Vec::new(),
            #[cfg(all(feature = "wasi", unix))]
            runtimes: Vec::new(),
            #[cfg(all(feature = "git", unix))]
            takes_git_user: false,
            #[cfg(all(feature = "jail", unix))]
            jail: None,
            error: None,
        }
    }

    fn failed(mut self, error: Error) -> Self {
        self.error.get_or_insert(error);
        self
    }

    /// Shares the files of a [`Volume`], in place of starting with files of its own.
    ///
    /// Entries are then added to the volume, and its memory limit holds in place of [`Limits::memory`]. A directory of
    /// the host cannot be added: mount it in the first sandbox, and share that sandbox's volume.
    pub fn volume(self, volume: &Volume) -> Self {
        Self { volume: Some(volume.clone()), ..self }
    }

    /// Adds a file.
    pub fn file(self, path: impl AsRef<[u8]>, contents: impl AsRef<[u8]>) -> Self {
        self.entry(path, Entry::file(contents))
    }

    /// Adds a file that loads on first read: see [`Entry`].
    pub fn lazy_file<F, Fut, B>(self, path: impl AsRef<[u8]>, load: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = io::Result<B>> + Send + 'static,
        B: Into<Vec<u8>>,
    {
        self.entry(path, Entry::lazy_file(load))
    }

    /// Adds a file, directory or link, lazy or not.
    pub fn entry(mut self, path: impl AsRef<[u8]>, entry: Entry) -> Self {
        self.entries.push((path.as_ref().to_vec(), entry.0));
        self
    }

    /// Mounts a backend at `path`, reading nothing from it yet.
    ///
    /// Other entries and mounts may lie inside a copy-on-write mount, and not inside the other kinds.
    pub fn mount(self, path: impl AsRef<[u8]>, backend: impl Backend, access: Access) -> Self {
        self.entry(path, Entry::mount(backend, access))
    }

    /// Mounts a directory of the host at `path`. No path or symbolic link leads out of it.
    ///
    /// Unless the mount is read-only, an apply that was interrupted there is first finished or undone.
    #[cfg(unix)]
    pub fn mount_dir(
        mut self,
        path: impl AsRef<[u8]>,
        dir: impl AsRef<std::path::Path>,
        access: Access,
    ) -> Self {
        match crate::guards::reserved::open_dir(dir.as_ref()).and_then(|opened| Ok((opened.root()?, opened)))
        {
            Ok((root, opened)) => {
                if access != Access::ReadOnly {
                    // If this fails the directory can still be read, and the next apply reports why.
                    let _ = crate::apply::recover_in(&opened);
                }
                self.host_directories.push(crate::surroundings::of(path.as_ref(), &opened));
                let mount =
                    hermitsh_vfs::Entry::mount(Arc::new(opened), access).sharing(&crate::apply::GitFiles);
                self.entry(path, Entry(mount.mode(root.mode).modified(root.modified)))
            }
            Err(source) => self.failed(Error::HostDirectory { path: dir.as_ref().into(), source }),
        }
    }

    /// Mounts a filesystem of the vfs crate at `path`. Those have no links, and no modes to change.
    #[cfg(feature = "vfs")]
    pub fn mount_vfs(self, path: impl AsRef<[u8]>, filesystem: impl vfs::FileSystem, access: Access) -> Self {
        self.mount(path, hermitsh_vfs::Foreign(filesystem), access)
    }

    /// Starts scripts in a copy-on-write view of a directory of the host, at `/home/user/project`.
    #[cfg(unix)]
    pub fn root(self, dir: impl AsRef<std::path::Path>) -> Self {
        self.mount_dir(PROJECT, dir, Access::CopyOnWrite).cwd(PROJECT)
    }

    /// Sets an environment variable for every call.
    pub fn env(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref();
        if name.is_empty() || name.contains(&b'=') || name.contains(&0) {
            return self.failed(Error::Name(String::from_utf8_lossy(name).into()));
        }
        self.env.set(name, value.as_ref());
        self
    }

    /// Sets the directory that each call starts in, which is made if need be. The default is `/home/user`.
    pub fn cwd(mut self, path: impl AsRef<[u8]>) -> Self {
        self.cwd = path::normalize(&self.cwd, path.as_ref());
        self
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Grants some of the network, which is otherwise off.
    pub fn network(self, network: Network) -> Self {
        match network.into_gateway() {
            Ok(gateway) => Self { network: Some(Arc::new(gateway)), ..self },
            Err(reason) => self.failed(Error::Network(reason)),
        }
    }

    /// Lets read-write mounts and `Snapshot::apply` change git's hooks and configuration on the host.
    ///
    /// By default they cannot, since the host's git runs the programs that those files contain or name.
    pub fn allow_git_settings(self, allowed: bool) -> Self {
        Self { allows_git_settings: allowed, ..self }
    }

    /// Gives git the name, email and global ignore file that the host's git would use where scripts start.
    ///
    /// Nothing else is taken but the names of filters, and nothing is read until git or `rg` asks. They are in
    /// `/etc/git`, whose files stand in for those under `~/.config/git` where those are missing.
    #[cfg(all(feature = "git", unix))]
    pub fn git_user_from_host(self) -> Self {
        Self { takes_git_user: true, ..self }
    }

    /// Restricts what every call may do.
    pub fn permissions(mut self, permissions: Permissions) -> Self {
        self.policy.permissions.push(permissions);
        self
    }

    /// Makes each external effect wait for `approve`, and fail with status 77 if that returns `false`.
    ///
    /// Approval may take hours: the call holds no thread, and its clock stops. Without an approver, whatever was
    /// granted is approved.
    pub fn approver<Fut>(mut self, approve: impl Fn(Effect) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = bool> + Send + 'static,
    {
        self.policy.approvers = vec![Arc::new(move |effect| Box::pin(approve(effect)))];
        self
    }

    /// Reports each effect of every call as it is about to happen, with whether it was allowed.
    pub fn audit(mut self, report: impl Fn(&Effect, bool) + Send + Sync + 'static) -> Self {
        self.policy.auditors.push(Arc::new(report));
        self
    }

    /// Replaces the clock and the source of randomness.
    pub fn host(self, host: impl Host) -> Self {
        Self { host: Some(Arc::new(host)), ..self }
    }

    /// Adds a command that is a closure, replacing any program of that name. The closure returns the exit status.
    ///
    /// ```
    /// let sandbox = hermitsh::Sandbox::builder()
    ///     .command("shout", |mut cx| async move {
    ///         while let Some(line) = cx.read_line().await? {
    ///             cx.write(line.to_ascii_uppercase()).await?;
    ///         }
    ///         Ok(0)
    ///     })
    ///     .build()?;
    /// assert_eq!(sandbox.exec("yes | shout | head -1").blocking().stdout_text(), "Y\n");
    /// # Ok::<(), hermitsh::Error>(())
    /// ```
    pub fn command<F, Fut>(self, name: impl Into<String>, run: F) -> Self
    where
        F: Fn(Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = io::Result<u8>> + Send + 'static,
    {
        self.register(Arc::new(Closure { name: name.into(), run }))
    }

    /// Adds a command that is a closure, with an [`OptionTable`] that parses its words.
    pub fn command_with_options<F, Fut>(self, table: OptionTable, run: F) -> Self
    where
        F: Fn(Context, Args) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = io::Result<u8>> + Send + 'static,
    {
        self.register(Arc::new(WithOptions { spec: table.intern(), run }))
    }

    /// Leaves out every standard command that is not named here, so that scripts find no such program.
    ///
    /// The shell's builtins and the commands that you add are always there. To keep the commands and refuse them
    /// with a notice, use [`Permissions::allow_command`].
    pub fn standard_commands<N: AsRef<str>>(self, names: impl IntoIterator<Item = N>) -> Self {
        let mut kept = Commands::default();
        names
            .into_iter()
            .filter_map(|name| IMAGE.commands.get(name.as_ref()))
            .for_each(|it| kept.add(it.clone()));
        Self { standard_commands: Some(kept), ..self }
    }

    /// Adds a command that is a type, with a constant option table.
    pub fn typed_command(self, command: impl Command) -> Self {
        self.register(Arc::new(Typed(command)))
    }

    /// Adds a tool that has a JSON Schema. Tools whose names start with the same word become subcommands of one
    /// command.
    pub fn tool(mut self, tool: Tool) -> Self {
        let (name, member) = tool.name.split_once(' ').unwrap_or((&tool.name, ""));
        if member.contains(char::is_whitespace) || member.starts_with('-') {
            return self.failed(Error::Name(tool.name));
        }
        let group = self.groups.entry(name.into()).or_default();
        group.name = name.into();
        group.tools.insert(member.into(), tool);
        self
    }

    /// Adds a command that runs on the host. It may not be named `bash` or `sh`, which are handed the sandbox's
    /// scripts.
    #[cfg(all(feature = "host-commands", unix))]
    pub(crate) fn register_outside(self, command: Arc<dyn hermitsh_kernel::Command>) -> Self {
        match command.name() {
            name @ ("bash" | "sh") => self.failed(Error::Name(name.into())),
            _ => self.register(command),
        }
    }

    /// Grants real programs that run confined, on the sandbox's files. It needs the feature `jail`.
    ///
    /// Each mounted directory of the host also gets a link at the path that it has there, since a virtual environment
    /// or a build directory has that path written in it.
    #[cfg(all(feature = "jail", unix))]
    pub fn jail(self, jail: crate::Jail) -> Self {
        Self { jail: Some(jail), ..self }
    }

    /// Adds the jail's commands, now that the others and the mounts are known.
    #[cfg(all(feature = "jail", unix))]
    fn with_jail(mut self) -> Result<(Self, Option<Arc<dyn NativePrograms>>), Error> {
        let Some(jail) = self.jail.take() else { return Ok((self, None)) };
        let shared = self.volume.as_ref().map(|volume| &volume.shared().system.host_directories);
        let standard = self.standard_commands.as_ref().unwrap_or(&IMAGE.commands);
        // A policy lets every script run the shells, so the host's are granted only by name.
        let is_taken = |name: &str| {
            self.commands.get(name).or(standard.get(name)).is_some() || matches!(name, "bash" | "sh")
        };
        let granted = jail.grant(shared.unwrap_or(&self.host_directories), is_taken)?;
        Ok((granted.commands.into_iter().fold(self, Self::register), Some(granted.native)))
    }

    #[cfg(not(all(feature = "jail", unix)))]
    fn with_jail(self) -> Result<(Self, Option<Arc<dyn NativePrograms>>), Error> {
        Ok((self, None))
    }

    /// Adds programs that were compiled to WASI.
    #[cfg(all(feature = "wasi", unix))]
    pub fn wasi(mut self, wasi: crate::Wasi) -> Self {
        self.runtimes.extend(wasi.runtimes.clone());
        for script in wasi.scripts() {
            let name = script.name();
            if is_command_name(name) && self.commands.get(name).or(IMAGE.commands.get(name)).is_none() {
                self.commands.add(script);
            }
        }
        match wasi.into_commands() {
            Ok(commands) => commands.into_iter().fold(self, Self::register),
            Err(error) => self.failed(error),
        }
    }

    fn register(mut self, command: Arc<dyn hermitsh_kernel::Command>) -> Self {
        let name = command.name();
        if !is_command_name(name) {
            return self.failed(Error::Name(name.into()));
        }
        self.commands.add(command);
        self
    }

    /// Makes the sandbox.
    pub fn build(mut self) -> Result<Sandbox, Error> {
        for group in std::mem::take(&mut self.groups).into_values() {
            self = self.register(Arc::new(group));
        }
        let native;
        (self, native) = self.with_jail()?;
        let host = self.error.take().map_or(self.host.take().ok_or(Error::NoHost), Err)?;
        self.entries.iter_mut().for_each(|(at, _)| *at = path::normalize(&self.cwd, at));
        // Parents go first, whatever the order that they were given in.
        self.entries.sort_by_key(|(at, _)| path::components(at).count());
        self.host_directories.iter_mut().for_each(|dir| dir.at = path::normalize(&self.cwd, &dir.at));
        let (mut system, installed) = match self.volume.take() {
            Some(volume) => (self.join(&volume, host)?, volume.shared().installed.clone()),
            None => (self.start_files(host, native.is_some())?, Arc::default()),
        };

        let Self { env, cwd, mut limits, policy, network, mut secrets, .. } = self;
        network.iter().for_each(|gateway| secrets.merge(&gateway.all_secrets()));
        (system.network, system.secrets) = (network, Arc::new(secrets));
        system.native = native;
        system.allows_git_settings = self.allows_git_settings;
        #[cfg(all(feature = "wasi", unix))]
        for dir in &self.runtimes {
            system.runtime_paths.extend(crate::wasi::mounted(dir, &system.host_directories));
        }
        limits.memory = system.fs.budget().limit();
        Ok(Sandbox(Arc::new(Shared { system: Arc::new(system), env, cwd, limits, policy, installed })))
    }

    /// The embedder's commands, and then the standard ones that they take precedence over.
    fn take_commands(&mut self) -> Vec<Arc<Commands>> {
        let standard = self.standard_commands.take().map_or_else(|| IMAGE.commands.clone(), Arc::new);
        vec![Arc::new(std::mem::take(&mut self.commands)), standard]
    }

    /// A system with files of its own. With `links_host_paths`, a mounted directory's path on the host leads to it.
    fn start_files(&mut self, host: Arc<dyn Host>, links_host_paths: bool) -> Result<System, Error> {
        let mut files =
            self.standard_commands.as_ref().map_or_else(|| IMAGE.files.as_template(), image::files);
        let mut plant =
            |at: &[u8], entry, time| files.plant(at, entry, time).map_err(|errno| refused(at, errno));
        self.commands.files().try_for_each(|(at, stub)| plant(at.as_bytes(), stub, BUILT))?;
        #[cfg(all(feature = "git", unix))]
        if self.takes_git_user {
            let files = crate::git_user::files(&self.host_directories, &self.cwd);
            files.into_iter().try_for_each(|(at, entry)| plant(at.as_bytes(), entry, BUILT))?;
        }
        let now = host.now();
        self.entries.drain(..).try_for_each(|(at, entry)| plant(&at, entry, now))?;
        files.ensure_dir(&self.cwd, now);
        for HostDirectory { at, path: on_host, .. } in
            self.host_directories.iter().filter(|_| links_host_paths)
        {
            let is_in_mount = self.host_directories.iter().any(|dir| path::strip(on_host, &dir.at).is_some());
            if !is_in_mount && files.kind_at(on_host).is_none() {
                // The path may lead through a file, or through the link to a directory that has this one inside.
                let _ = files.plant(on_host, hermitsh_vfs::Entry::symlink(at).owned_by_root(), BUILT);
            }
        }
        let fs = Fs::new(files, Arc::new(Budget::new(self.limits.memory)));
        let mut system = new_system(fs, host, self.take_commands());
        system.host_directories = std::mem::take(&mut self.host_directories);
        Ok(system)
    }

    /// A system on the files of `volume`.
    fn join(&mut self, volume: &Volume, host: Arc<dyn Host>) -> Result<System, Error> {
        // The volume's other sandboxes would not know of the directory, and so would not guard what is in it.
        if let Some(dir) = self.host_directories.first() {
            let reason = "only the first sandbox of a volume can mount a directory of the host";
            return Err(refused(&dir.at, io::Error::new(io::ErrorKind::Unsupported, reason)));
        }
        let system = volume.shared().system.beside(host, self.take_commands());
        volume.admit(&system, &self.cwd).map_err(|error| refused(&self.cwd, error))?;
        #[cfg(all(feature = "git", unix))]
        if self.takes_git_user {
            let files = crate::git_user::files(&system.host_directories, &self.cwd);
            self.entries.extend(files.into_iter().map(|(at, entry)| (at.into(), entry)));
        }
        for (at, entry) in self.entries.drain(..) {
            volume.insert(&at, Entry(entry)).map_err(|error| refused(&at, error))?;
        }
        Ok(system)
    }
}

pub(crate) fn is_command_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= 200 && !name.contains(['/', '\0', '\n'])
}

fn refused(at: &[u8], source: impl Into<io::Error>) -> Error {
    Error::Path { path: String::from_utf8_lossy(at).into(), source: source.into() }
}
