//! The files under ripgrep's paths that pass its filters, one at a time.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, DirEntry, Errno, Error, Metadata, Process, Result, path};

use super::config::{enabled, invalid_choice, last, number};
use super::filter::Filter;
use super::os_error;
use crate::common::walk::{Cursor, Stride};

#[derive(Clone, Copy)]
enum Order {
    Name,
    Modified,
    Accessed,
}

pub struct Files {
    filter: Filter,
    follow: bool,
    max_depth: usize,
    max_size: Option<u64>,
    one_device: bool,
    order: Order,
    reverse: bool,
    silent: bool,
    /// The real one would use a single thread, whose walk words its errors differently.
    serial: bool,
    walk: Cursor,
    /// The directory that is being walked: the length of its path as given, its absolute path and its device.
    root: (usize, Vec<u8>, u64),
    /// Something could not be read.
    pub failed: bool,
}

impl Files {
    pub async fn new(p: &mut Process, args: &Args) -> Result<Self> {
        let sort = last(args, &["sort", "sortr", "sort-files"]).filter(|given| given.bytes() != b"none");
        Ok(Self {
            filter: Filter::new(p, args).await?,
            follow: enabled(args, "follow", "no-follow"),
            max_depth: number(args, "max-depth")?.unwrap_or(usize::MAX),
            max_size: args.value("max-filesize").map(size).transpose()?,
            one_device: args.has("one-file-system"),
            order: match sort.map(|given| (given, given.value.as_deref())) {
                None | Some((_, None | Some(b"path"))) => Order::Name,
                Some((_, Some(b"modified"))) => Order::Modified,
                Some((_, Some(b"accessed"))) => Order::Accessed,
                Some((_, Some(b"created"))) => return Err(Error::unsupported("sorting by creation time")),
                Some((given, _)) => {
                    return Err(invalid_choice(given, "accessed, created, modified, none, path"));
                }
            },
            reverse: sort.is_some_and(|given| given.key == "sortr"),
            silent: args.has("no-messages"),
            serial: sort.is_some() || number(args, "threads")? == Some(1),
            walk: Cursor::new(b""),
            root: Default::default(),
            failed: false,
        })
    }

    pub async fn fail(&mut self, p: &mut Process, message: String) {
        self.failed = true;
        if !self.silent {
            p.write_stderr((message + "\n").as_bytes()).await;
        }
    }

    async fn fail_here(&mut self, p: &mut Process, errno: Errno) {
        let (path, message) = (self.walk.path().as_bstr(), os_error(self.walk.path(), errno));
        let long = self.serial && errno == Errno::ENOENT;
        self.fail(p, if long { format!("{path}: IO error for operation on {message}") } else { message })
            .await;
    }

    /// Starts on a path, which is empty for the working directory. If it is a file, that is the answer.
    pub async fn start(&mut self, p: &mut Process, root: &[u8]) -> Result<Option<Vec<u8>>> {
        self.walk = Cursor::new(root);
        let entered = match p.stat(self.walk.path()).await {
            Ok(directory) if directory.is_dir() => match p.fs().canonicalize(self.walk.path()).await {
                Ok(absolute) => {
                    self.filter.start(p, &absolute).await?;
                    self.root = (root.len(), absolute.clone(), directory.device);
                    self.enter(p, &directory, &absolute).await?
                }
                Err(errno) => Err(errno),
            },
            Err(errno) if root != b"-" => Err(errno),
            _ => return Ok(Some(root.to_vec())),
        };
        if let Err(errno) = entered {
            self.fail_here(p, errno).await;
        }
        Ok(None)
    }

    /// The next file in the directory that was started on.
    pub async fn next(&mut self, p: &mut Process) -> Result<Option<Vec<u8>>> {
        while let Some(step) = self.walk.step() {
            p.tick().await;
            let Stride::Entry(metadata) = step else {
                self.filter.leave();
                continue;
            };
            match self.examine(p, metadata).await? {
                Ok(true) => return Ok(Some(self.walk.path().to_vec())),
                Ok(false) => {}
                Err(errno) => self.fail_here(p, errno).await,
            }
        }
        Ok(None)
    }

    /// Whether the entry is a file to search. If it is a directory to search, it is entered.
    async fn examine(&mut self, p: &mut Process, metadata: Metadata) -> Result<Result<bool, Errno>> {
        let shown = self.walk.path();
        let metadata =
            match if metadata.is_symlink() && self.follow { p.stat(shown).await } else { Ok(metadata) } {
                Ok(metadata) => metadata,
                Err(errno) => return Ok(Err(errno)),
            };
        let below = &shown[self.root.0..];
        let absolute = path::join(&self.root.1, below.strip_prefix(b"/").unwrap_or(below));
        if !self.filter.admits(shown, &absolute, metadata.is_dir(), p.meter())? {
            return Ok(Ok(false));
        }
        if !metadata.is_dir() {
            return Ok(match self.max_size {
                Some(most) if metadata.is_file() => {
                    p.fs().exact_size(&metadata).await.map(|size| size <= most)
                }
                _ => Ok(metadata.is_file()),
            });
        }
        if let Some(ancestor) = self.walk.ancestor(&metadata) {
            let message = format!(
                "File system loop found: {} points to an ancestor {}",
                shown.as_bstr(),
                ancestor.as_bstr()
            );
            self.fail(p, message).await;
            return Ok(Ok(false));
        }
        Ok(self.enter(p, &metadata, &absolute).await?.map(|()| false))
    }

    async fn enter(
        &mut self,
        p: &mut Process,
        directory: &Metadata,
        absolute: &[u8],
    ) -> Result<Result<(), Errno>> {
        if self.walk.depth() >= self.max_depth || self.one_device && directory.device != self.root.2 {
            return Ok(Ok(()));
        }
        if let Err(errno) = self.walk.enter(p, directory).await? {
            return Ok(Err(errno));
        }
        let entries: &mut [DirEntry] = self.walk.upcoming();
        self.filter
            .enter(p, absolute, |name| entries.binary_search_by(|entry| entry.name[..].cmp(name)).is_ok())
            .await?;
        match self.order {
            Order::Name => {}
            Order::Modified => entries.sort_by_key(|entry| entry.metadata.modified),
            Order::Accessed => entries.sort_by_key(|entry| entry.metadata.accessed),
        }
        if self.reverse {
            entries.reverse();
        }
        Ok(Ok(()))
    }
}

fn size(text: &[u8]) -> Result<u64> {
    let (digits, unit) = match text {
        [digits @ .., b'K'] => (digits, 1 << 10),
        [digits @ .., b'M'] => (digits, 1 << 20),
        [digits @ .., b'G'] => (digits, 1 << 30),
        _ => (text, 1),
    };
    let count = digits.to_str_lossy().parse::<u64>().ok().and_then(|count| count.checked_mul(unit));
    count.ok_or_else(|| Error::new("invalid format for max-filesize"))
}
