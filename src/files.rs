//! The files of a sandbox, without a script.

use std::io;
use std::sync::Arc;

use hermitsh_kernel::{Errno, Metadata, OpenOptions, Policy, Reach, System, View, path};
use hermitsh_vfs::{Caller, File, Journal, Opened};

use crate::sandbox::Shared;
use crate::{Stat, Timestamp};

const CHUNK: usize = 256 * 1024;

/// Direct access to a sandbox's files. The methods are async since a file may be lazy: without a runtime,
/// use [`block_on`](crate::block_on).
///
/// ```
/// let sandbox = hermitsh::Sandbox::new();
/// hermitsh::block_on(async {
///     sandbox.files().write("data/in.txt", "b\na\n").await?;
///     sandbox.exec("sort data/in.txt > out.txt").await;
///     assert_eq!(sandbox.files().read("out.txt").await?, b"a\nb\n");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Files {
    view: View,
    /// What relative paths start from, if not the view's own directory.
    base: Vec<u8>,
}

/// The caller behind [`Sandbox::files`](crate::Sandbox::files). It may change anything, and needs no notices, since it
/// gets the errors themselves.
struct Embedder(Arc<System>, Option<Arc<dyn Policy>>);

impl Caller for Embedder {
    fn now(&self) -> Timestamp {
        self.0.host.now()
    }

    fn permit(&self, _: &[u8], _: Reach) -> Result<(), Errno> {
        Ok(())
    }

    fn guards(&self) -> &dyn hermitsh_vfs::Guards {
        self.0.guards
    }

    fn permit_setting(&self, _: &[u8]) -> Result<(), Errno> {
        Ok(())
    }

    fn may_read(&self, path: &[u8]) -> Option<bool> {
        self.1.as_ref()?.read(path)
    }

    fn has_read_rules(&self) -> bool {
        self.1.is_some()
    }

    fn journal(&self) -> Option<&Journal> {
        None
    }

    fn proceed(&self) -> Result<(), Errno> {
        Ok(())
    }

    fn out_of_memory(&self) {}

    fn load_failed(&self, _: &[u8], _: &io::Error) {}
}

impl Files {
    pub(crate) fn of(fs: Arc<hermitsh_vfs::Fs>, shared: &Shared) -> Self {
        // The view reads everything. It has the policy so that a patch can leave out what a script may not read.
        let policy = shared.policy.clone().into_policy(&shared.cwd);
        let view = View::new(fs, Arc::new(Embedder(shared.system.clone(), policy)));
        Self { view: view.privileged(), base: shared.cwd.clone() }
    }

    /// The files of a snapshot, for looking at. Paths must be absolute.
    #[cfg(unix)]
    pub(crate) fn of_tree(tree: hermitsh_vfs::Snapshot, system: &System) -> Self {
        let system = Arc::new(system.with_fs(hermitsh_vfs::Fs::scratch(tree, system.fs.budget().clone())));
        Self::of_process(View::new(system.fs.clone(), Arc::new(Embedder(system, None))).privileged())
    }

    pub(crate) fn of_process(view: View) -> Self {
        Self { view, base: Vec::new() }
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    fn locate(&self, path: impl AsRef<[u8]>) -> Vec<u8> {
        let path = path.as_ref();
        if path.starts_with(b"/") || path.is_empty() { path.to_vec() } else { path::join(&self.base, path) }
    }

    async fn open(&self, path: &[u8], options: OpenOptions) -> Result<File, Errno> {
        if let Opened::File(file) = self.view.open(path, options).await? {
            Ok(file)
        } else {
            Err(Errno::EINVAL)
        }
    }

    /// The contents of a regular file.
    pub async fn read(&self, path: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let file = self.open(&self.locate(path), OpenOptions::READ).await?;
        let mut bytes = Vec::new();
        while file.read(&self.view, bytes.len() as u64, CHUNK, &mut bytes).await? > 0 {
            self.view.check_budget_for_copy(bytes.len())?;
        }
        Ok(bytes)
    }

    async fn put(&self, path: Vec<u8>, bytes: &[u8], options: OpenOptions) -> io::Result<()> {
        // Check before the file is emptied, so that a write that cannot fit loses nothing.
        self.view.check_budget(bytes.len())?;
        let file = match self.open(&path, options).await {
            Err(Errno::ENOENT) => {
                self.view.mkdir_all(path::dirname(&path)).await?;
                self.open(&path, options).await
            }
            opened => opened,
        };
        Ok(file?.write(&self.view, None, bytes).await.map(drop)?)
    }

    /// Writes a file at exactly this absolute path, and fails if a symbolic link would lead anywhere else.
    pub(crate) async fn write_in_place(&self, at: &[u8], contents: &[u8], mode: u32) -> Result<(), Errno> {
        if self.view.canonicalize(path::dirname(at)).await? != path::dirname(at) {
            return Err(Errno::ELOOP);
        }
        self.view.replace(at, contents, mode).await
    }

    /// Writes a file, making it and its parents if need be.
    pub async fn write(&self, path: impl AsRef<[u8]>, contents: impl AsRef<[u8]>) -> io::Result<()> {
        self.put(self.locate(path), contents.as_ref(), OpenOptions::WRITE).await
    }

    /// Adds to the end of a file, making it and its parents if need be.
    pub async fn append(&self, path: impl AsRef<[u8]>, contents: impl AsRef<[u8]>) -> io::Result<()> {
        self.put(self.locate(path), contents.as_ref(), OpenOptions::APPEND).await
    }

    async fn look_up(&self, path: &[u8], follow: bool) -> Result<Metadata, Errno> {
        self.view.look_up(path, follow).await?.map_err(|_| Errno::ENOENT)
    }

    /// Whether there is a file at `path`, following symbolic links. No file is loaded.
    pub async fn exists(&self, path: impl AsRef<[u8]>) -> io::Result<bool> {
        match self.view.look_up(&self.locate(path), true).await {
            Ok(_) => Ok(true),
            Err(Errno::ENOENT | Errno::ENOTDIR) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    /// The absolute path of a file that exists, with no symbolic link, `.` or `..` in it.
    pub async fn canonicalize(&self, path: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        Ok(self.view.canonicalize(&self.locate(path)).await?)
    }

    /// Describes a file, following symbolic links. A lazy file of unknown size is loaded.
    pub async fn stat(&self, path: impl AsRef<[u8]>) -> io::Result<Stat> {
        Ok(describe(&self.view.measured(&self.look_up(&self.locate(path), true).await?).await?))
    }

    /// Describes a file, or a symbolic link itself. A lazy file of unknown size is loaded.
    pub async fn lstat(&self, path: impl AsRef<[u8]>) -> io::Result<Stat> {
        Ok(describe(&self.view.measured(&self.look_up(&self.locate(path), false).await?).await?))
    }

    /// The entries of a directory, in name order, with U+FFFD for bytes of a name that are not UTF-8.
    ///
    /// No file is loaded, so a lazy one of unknown size shows 0.
    pub async fn read_dir(&self, path: impl AsRef<[u8]>) -> io::Result<Vec<(String, Stat)>> {
        let entries = self.read_dir_bytes(path).await?.into_iter();
        Ok(entries.map(|(name, stat)| (String::from_utf8_lossy(&name).into(), stat)).collect())
    }

    /// The entries of a directory, as [`Files::read_dir`] gives them, with the exact bytes of each name.
    pub async fn read_dir_bytes(&self, path: impl AsRef<[u8]>) -> io::Result<Vec<(Vec<u8>, Stat)>> {
        let entries = self.view.read_dir(&self.locate(path)).await?;
        Ok(entries.iter().map(|entry| (entry.name.to_vec(), describe(&entry.metadata))).collect())
    }

    /// The target of a symbolic link, with U+FFFD for bytes that are not UTF-8.
    pub async fn read_link(&self, path: impl AsRef<[u8]>) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read_link_bytes(path).await?).into())
    }

    /// The exact bytes of a symbolic link's target.
    pub async fn read_link_bytes(&self, path: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        Ok(self.view.read_link(&self.locate(path)).await?)
    }

    /// Makes one directory. It fails if the parent is missing or the name is taken.
    pub async fn create_dir(&self, path: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.mkdir(&self.locate(path), 0o777).await?)
    }

    /// Makes a directory and those above it, as far as they are missing.
    pub async fn create_dir_all(&self, path: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.mkdir_all(&self.locate(path)).await?)
    }

    /// Makes a symbolic link at `path`.
    pub async fn symlink(&self, target: impl AsRef<[u8]>, path: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.symlink(target.as_ref(), &self.locate(path)).await?)
    }

    /// Makes `link` a hard link to the file `original`.
    pub async fn hard_link(&self, original: impl AsRef<[u8]>, link: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.link(&self.locate(original), &self.locate(link)).await?)
    }

    /// Sets the times of last access and modification, following symbolic links. `None` leaves a time as it is.
    pub async fn set_times(
        &self,
        path: impl AsRef<[u8]>,
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
    ) -> io::Result<()> {
        Ok(self.view.set_times(&self.locate(path), accessed, modified, true).await?)
    }

    /// Sets the permission bits.
    pub async fn set_mode(&self, path: impl AsRef<[u8]>, mode: u32) -> io::Result<()> {
        Ok(self.view.chmod(&self.locate(path), mode).await?)
    }

    /// Moves a file or directory within one filesystem.
    pub async fn rename(&self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.rename(&self.locate(from), &self.locate(to)).await?)
    }

    /// Removes a file or a symbolic link. It fails on a directory.
    pub async fn remove_file(&self, path: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.unlink(&self.locate(path)).await?)
    }

    /// Removes a directory that is empty.
    pub async fn remove_dir(&self, path: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.view.rmdir(&self.locate(path)).await?)
    }

    /// Removes a file, a link, or a directory with all that is in it.
    pub async fn remove(&self, path: impl AsRef<[u8]>) -> io::Result<()> {
        let mut pending = vec![(self.locate(path), false)];
        while let Some((path, emptied)) = pending.pop() {
            if emptied {
                self.view.rmdir(&path).await?;
            } else if self.look_up(path::trim_slashes(&path), false).await?.is_dir() {
                let entries = self.view.read_dir(&path).await?;
                pending.push((path.clone(), true));
                pending.extend(entries.iter().map(|entry| (path::join(&path, &entry.name), false)));
            } else {
                self.view.unlink(&path).await?;
            }
        }
        Ok(())
    }
}

fn describe(metadata: &Metadata) -> Stat {
    let mut stat = Stat::new(metadata.kind, metadata.size);
    (stat.mode, stat.links, stat.id) = (metadata.mode, metadata.links, Some(metadata.inode));
    (stat.modified, stat.changed) = (metadata.modified, metadata.changed);
    stat
}
