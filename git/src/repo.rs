//! One run of git: its process, its repository and what it has read so far.

use std::borrow::Cow;
use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_kernel::{Charge, Errno, Meter, Metering, Notice, NoticeKind, OpenOptions, Process, path};

use crate::bytes::{number, quoted, relative, trim_end};
use crate::config::{Config, Setting};
use crate::fail::{Result, refuse};
use crate::{history, refs, store, work};

/// What one item of a list or map is charged, beyond the bytes that it points to.
const ITEM_COST: usize = 160;

/// The variables that would have git look for parts of the repository elsewhere.
const UNFOLLOWED: &str = "GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE";

/// Where the user's files from the host are.
pub const HOST_FILES: &[u8] = b"/etc/git/";

/// Bytes that are charged to the budget until their last user drops them.
#[derive(Clone, Default)]
pub struct Data(Option<Arc<(Vec<u8>, Charge)>>);

impl Data {
    pub fn new(bytes: Vec<u8>, meter: &Meter) -> Result<Self> {
        let mut charge = meter.charge();
        charge.set(bytes.capacity() + ITEM_COST)?;
        Ok(Self(Some(Arc::new((bytes, charge)))))
    }
}

impl std::ops::Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |held| &held.0)
    }
}

/// Once a work tree is found it is the working directory, so the paths of the index can be used as they are.
pub struct Git {
    pub p: Process,
    pub meter: Meter,
    pub config: Config,
    pub deferred_includes: Vec<crate::config::Deferred>,
    /// The absolute git directory, or nothing outside a repository.
    pub dir: Vec<u8>,
    /// The directory that linked work trees share.
    pub common: Vec<u8>,
    pub top: Option<Vec<u8>>,
    /// Where git was started.
    pub cwd: Vec<u8>,
    /// The same within the work tree: empty, or with a final slash.
    pub prefix: Vec<u8>,
    /// A directory of the work tree that is a mount of its own, and where that is mounted.
    pub graft: Option<(Vec<u8>, Vec<u8>)>,
    pub quotes_high_bytes: bool,
    /// Lists of paths. A loop over commits gives each round's back with [`Git::release`].
    charge: Charge,
    /// What stays to the end, such as caches.
    pub lasting: Charge,
    pub store: store::Store,
    pub refs: refs::Cache,
    pub history: history::Cache,
    pub work: work::Cache,
    pub drivers: crate::diff::drivers::Cache,
}

impl Git {
    pub fn new(mut p: Process) -> Self {
        *p.fs_mut() = p.fs().clone().aware_of_masks();
        let meter = p.meter().clone();
        Self {
            p,
            config: Config::default(),
            deferred_includes: Vec::new(),
            dir: Vec::new(),
            common: Vec::new(),
            top: None,
            cwd: Vec::new(),
            prefix: Vec::new(),
            graft: None,
            quotes_high_bytes: true,
            charge: meter.charge(),
            lasting: meter.charge(),
            store: store::Store::default(),
            refs: refs::Cache::default(),
            history: history::Cache::default(),
            work: work::Cache::default(),
            drivers: Default::default(),
            meter,
        }
    }

    /// Accounts for the time and memory of one more item that points to `bytes`.
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.meter.spend(1 + bytes / 64)?;
        Ok(self.charge.grow(bytes + ITEM_COST)?)
    }

    /// The same for an item of a cache.
    pub fn keep(&mut self, bytes: usize) -> Result<()> {
        self.meter.spend(1)?;
        Ok(self.lasting.grow(bytes + ITEM_COST)?)
    }

    pub fn charged(&self) -> usize {
        self.charge.bytes()
    }

    /// Gives back what was charged since [`Git::charged`] gave `mark`.
    pub fn release(&mut self, mark: usize) {
        self.charge.shrink(self.charge.bytes().saturating_sub(mark));
    }

    pub fn env(&self, name: &str) -> Option<&[u8]> {
        self.p.env().get(name)
    }

    /// Says that the result is not what git's would be.
    pub fn inexact(&self, what: impl std::fmt::Display) {
        self.p.notice(Notice::new(NoticeKind::Inexact, format!("git: {what}")));
    }

    /// Whether a piece of advice is wanted.
    pub fn advises(&self, name: &str) -> bool {
        self.config.flag(&format!("advice.{name}")) != Some(false) && self.env("GIT_ADVICE") != Some(b"0")
    }

    /// The path of a file in the git directory.
    pub fn path(&self, name: impl AsRef<[u8]>) -> Vec<u8> {
        let name = name.as_ref();
        let inner = name.strip_prefix(b"logs/").unwrap_or(name);
        let shared = ["refs", "objects", "info", "hooks", "config", "packed-refs", "shallow", "worktrees"];
        let is_own = ["refs/bisect", "refs/worktree/", "refs/rewritten/", "info/sparse-checkout"];
        let is_shared = path::components(inner)
            .next()
            .is_some_and(|top| shared.iter().any(|name| name.as_bytes() == top));
        path::join(
            if is_shared && !is_own.iter().any(|start| inner.starts_with_str(start)) {
                &self.common
            } else {
                &self.dir
            },
            name,
        )
    }

    /// An absolute path as git's messages give it.
    pub fn shown_path(&self, file: &[u8]) -> Vec<u8> {
        let inner = self.top.as_ref().and_then(|top| path::strip(file, top));
        inner.filter(|inner| inner.starts_with(b".git/")).unwrap_or(file).to_vec()
    }

    /// The absolute form of a path that was typed.
    pub fn typed_path(&self, typed: &[u8]) -> Vec<u8> {
        if typed.starts_with(b"/") || typed == b"-" { typed.to_vec() } else { path::join(&self.cwd, typed) }
    }

    pub fn quote<'a>(&self, path: &'a [u8]) -> Cow<'a, [u8]> {
        quoted(path, self.quotes_high_bytes)
    }

    /// A path of the work tree as seen from where git was started, quoted.
    pub fn quote_relative(&self, path: &[u8]) -> Vec<u8> {
        self.quote(&relative(path, &self.prefix)).into()
    }

    /// A path as one record of a list: quoted and with a newline, or as it is and with NUL.
    pub fn record(&self, path: &[u8], nul: bool) -> Vec<u8> {
        if nul { cat!(path, "\0") } else { cat!(self.quote(path), "\n") }
    }

    /// The bytes of a file, or of standard input for `-`.
    pub async fn try_read(&mut self, file: &[u8]) -> std::result::Result<Data, Errno> {
        let contents = Box::pin(self.p.read_file(file)).await?;
        Ok(Data(Some(Arc::new((contents.bytes, contents.charge)))))
    }

    /// The bytes of a file, if there is one.
    pub async fn read(&mut self, file: &[u8]) -> Result<Option<Data>> {
        match self.try_read(if file == b"-" { b"./-" } else { file }).await {
            Ok(data) => Ok(Some(data)),
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EISDIR | Errno::ENAMETOOLONG) => Ok(None),
            Err(errno) => die!("unable to access '", self.shown_path(file), "': ", errno),
        }
    }

    pub async fn read_stdin(&mut self) -> Result<Data> {
        self.try_read(b"-").await.map_err(|errno| fatal!("could not read from standard input: ", errno))
    }

    /// A file of the git directory, without the white space at its end.
    pub async fn read_state(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.read(&self.path(name)).await?.map(|text| trim_end(&text).to_vec()))
    }

    pub async fn exists(&self, file: &[u8]) -> bool {
        self.p.lstat(file).await.is_ok()
    }

    /// Replaces a file in one step, making its directory if need be.
    pub async fn write(&mut self, file: &[u8], bytes: &[u8], mode: u32) -> Result<()> {
        self.meter.spend(bytes.len() / 64)?;
        let fs = self.p.fs();
        let write = Box::pin(async {
            match fs.replace(file, bytes, mode & !fs.umask()).await {
                Err(Errno::ENOENT) => fs.mkdir_all(path::dirname(file)).await?,
                done => return done,
            }
            fs.replace(file, bytes, mode & !fs.umask()).await
        });
        write.await.map_err(|errno| fatal!("unable to write '", self.shown_path(file), "': ", errno))
    }

    pub async fn append(&mut self, file: &[u8], bytes: &[u8]) -> Result<()> {
        let p = &self.p;
        let append = Box::pin(async {
            p.fs().mkdir_all(path::dirname(file)).await?;
            p.open(file, OpenOptions::APPEND).await?.write(p, bytes).await
        });
        append.await.map_err(|errno| fatal!("unable to append to '", self.shown_path(file), "': ", errno))
    }

    /// Removes a file, if there is one.
    pub async fn remove(&mut self, file: &[u8]) -> Result<()> {
        match Box::pin(self.p.fs().unlink(file)).await {
            Ok(()) | Err(Errno::ENOENT | Errno::ENOTDIR) => Ok(()),
            Err(errno) => die!("unable to unlink '", self.shown_path(file), "': ", errno),
        }
    }

    /// A file under `~/.config/git`, or the one that the host gave in its place.
    pub async fn user_file(&self, name: &str) -> Vec<u8> {
        let home = self.env("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
        let own = cat!(home.map_or(self.expand_home(b"~/.config"), <[u8]>::to_vec), "/git/", name);
        let given = cat!(HOST_FILES, name);
        // One that fails to load leaves a notice, and git can do without it.
        let loads = async { self.p.fs().exact_size(&self.p.stat(&given).await?).await };
        if !self.exists(&own).await && Box::pin(loads).await.is_ok() { given } else { own }
    }

    /// The file that the setting `key` names, or else the user's file `name`.
    pub async fn configured_file(&self, key: &str, name: &str) -> Vec<u8> {
        match self.config.get(key) {
            Some(file) => self.expand_home(file),
            None => self.user_file(name).await,
        }
    }

    /// Reads the configuration that is not a repository's.
    pub async fn load_user_config(&mut self) -> Result<()> {
        if !self.env_flag("GIT_CONFIG_NOSYSTEM") {
            self.load_config(&self.system_config(), "system").await?;
        }
        let file = self.user_file("config").await;
        // A script that has another home and shuts out the system's settings wants none of the host's either.
        let is_shut_out = file.starts_with(HOST_FILES)
            && self.env_flag("GIT_CONFIG_NOSYSTEM")
            && self.env("HOME") != Some(b"/home/user");
        if self.env("GIT_CONFIG_GLOBAL").is_none() && !is_shut_out {
            self.load_config(&file, "global").await?;
        }
        self.load_config(&self.global_config(), "global").await
    }

    pub fn system_config(&self) -> Vec<u8> {
        self.typed_path(self.env("GIT_CONFIG_SYSTEM").unwrap_or(b"/etc/gitconfig"))
    }

    pub fn global_config(&self) -> Vec<u8> {
        self.env("GIT_CONFIG_GLOBAL").map_or(self.expand_home(b"~/.gitconfig"), |file| self.typed_path(file))
    }

    /// Finds the repository, if `search`, and reads the configuration. `overrides` come last.
    pub async fn set_up(&mut self, search: bool, overrides: Vec<Setting>) -> Result<()> {
        self.cwd =
            self.p.fs().cwd().map_err(|errno| fatal!("Unable to read current working directory: ", errno))?;
        if let Some(name) = UNFOLLOWED.split(' ').find(|name| self.env(name).is_some_and(|it| !it.is_empty()))
        {
            return Err(refuse(format_args!("the variable {name}")));
        }
        if search {
            self.discover().await?;
        }
        self.load_user_config().await?;
        if !self.dir.is_empty() {
            self.load_config(&self.path("config"), "local").await?;
            self.check_format()?;
            if self.config.flag("extensions.worktreeconfig") == Some(true) {
                self.load_config(&self.path("config.worktree"), "worktree").await?;
            }
            self.enter_work_tree().await?;
        }
        let given = self.environment_settings()?;
        Box::pin(self.add_settings([given, overrides].concat(), None)).await?;
        Box::pin(self.finish_includes()).await?;
        self.quotes_high_bytes = self.config.flag("core.quotepath") != Some(false);
        Ok(())
    }

    fn check_format(&self) -> Result<()> {
        let version = self.config.get("core.repositoryformatversion").and_then(number).unwrap_or(0_u32);
        if version > 1 {
            return Err(refuse(format_args!("repository format version {version}")));
        }
        for Setting { key, value, .. } in self.config.0.iter().filter(|setting| setting.scope == "local") {
            match (key.strip_prefix(b"extensions."), value.as_deref().unwrap_or_default()) {
                (None | Some(b"noop" | b"preciousobjects" | b"worktreeconfig" | b"partialclone"), _) => {}
                (Some(b"objectformat"), b"sha1") | (Some(b"refstorage"), b"files") => {}
                // Git itself passes over what it does not know in a repository of version 0.
                (Some(name), _) if version == 0 && !matches!(name, b"objectformat" | b"refstorage") => {}
                (Some(name), value) => {
                    return Err(refuse(format_args!(
                        "the repository extension {}={}",
                        name.as_bstr(),
                        value.as_bstr()
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn need_repository(&self) -> Result<()> {
        match self.env("GIT_DIR") {
            _ if !self.dir.is_empty() => Ok(()),
            Some(named) => die!("not a git repository: '", named, "'"),
            None => {
                self.tell_of_repository_above();
                die!("not a git repository (or any of the parent directories): .git")
            }
        }
    }

    pub fn need_work_tree(&self) -> Result<()> {
        self.need_repository()?;
        self.top.as_ref().map(drop).ok_or_else(|| fatal!("this operation must be run in a work tree"))
    }

    /// Leaves a notice for each of these hooks that git would have run.
    pub async fn skip_hooks(&mut self, names: &[&str]) {
        let dir = self.config.get("core.hookspath").map_or(self.path("hooks"), |dir| self.expand_home(dir));
        for name in names {
            if self.p.stat(&path::join(&dir, name.as_bytes())).await.is_ok_and(|hook| hook.permits(1)) {
                self.inexact(format_args!("the {name} hook was not run, as no hook ever is"));
            }
        }
    }
}
