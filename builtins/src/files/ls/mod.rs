//! `ls`: list files. It loads a lazy file only for a size that it must show or sort by.

mod color;
mod config;
mod layout;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, DirEntry, Errno, Metadata, Process, Result, Status, path};

pub use self::config::SPEC;
use self::config::{Config, Hidden, Layout, Marks, Order};
use crate::textutils::version_key;

struct File {
    name: Vec<u8>,
    metadata: Metadata,
    /// For a symbolic link: its target and, unless it dangles, what is there.
    link: Option<(Vec<u8>, Option<Metadata>)>,
    /// Whether it could not be examined, so that only its name and kind may be shown.
    is_unknown: bool,
}

impl File {
    fn leads_to_directory(&self) -> bool {
        self.link.as_ref().and_then(|(_, target)| target.as_ref()).unwrap_or(&self.metadata).is_dir()
    }

    fn extension(&self) -> &[u8] {
        &self.name[self.name.rfind_byte(b'.').unwrap_or(self.name.len())..]
    }
}

struct Lister<'a> {
    p: &'a mut Process,
    config: Config,
    status: u8,
    /// Whether any name has been colored yet.
    has_colored: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut lister = Lister { config: Config::new(p, &args).await?, p, status: 0, has_colored: false };
    let names = if args.operands.is_empty() { vec![b".".to_vec()] } else { args.operands };
    let has_headings = names.len() > 1 || lister.config.recursive;
    let mut files = Vec::new();
    for name in names {
        match lister.operand(&name).await {
            Ok(metadata) => files.push(lister.file(b"", DirEntry { name, metadata }).await),
            Err(errno) => lister.complain("cannot access", &name, errno, true).await,
        }
    }
    lister.sort(&mut files);
    let (directories, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.metadata.is_dir() && lister.config.open_directories);
    layout::print(lister.p, &lister.config, &files, &directories, &mut lister.has_colored).await?;
    if !files.is_empty() && !directories.is_empty() {
        lister.p.write(b"\n").await?;
    }
    lister.directories(directories, has_headings).await?;
    Ok(Status(lister.status))
}

impl Lister<'_> {
    async fn complain(&mut self, what: &str, name: &[u8], errno: Errno, is_operand: bool) {
        self.p.complain(format!("{what} {}", quote::always(name)), errno).await;
        self.status = self.status.max(if is_operand { 2 } else { 1 });
    }

    /// A link to a directory is followed, unless the listing is about the link itself.
    async fn operand(&self, name: &[u8]) -> Result<Metadata, Errno> {
        let config = &self.config;
        let opens_links =
            config.open_directories && config.layout != Layout::Long && config.marks != Marks::Classify;
        match self.p.stat(name).await {
            found if config.follow_operands => found,
            Ok(metadata) if metadata.is_dir() && opens_links => Ok(metadata),
            _ => self.p.lstat(name).await,
        }
    }

    async fn file(&mut self, directory: &[u8], DirEntry { name, metadata }: DirEntry) -> File {
        self.p.tick().await;
        if !metadata.is_symlink() {
            let metadata = self.measure(directory, &name, metadata).await;
            return File { name, metadata, link: None, is_unknown: false };
        }
        let path = path::join(directory, &name);
        match self.p.stat(&path).await {
            Ok(metadata) if self.config.follow_all => File {
                metadata: self.measure(directory, &name, metadata).await,
                name,
                link: None,
                is_unknown: false,
            },
            Err(errno)
                if self.config.follow_all && (self.config.needs_details() || self.config.needs_kinds()) =>
            {
                self.unknown(directory, DirEntry { name, metadata }, errno).await
            }
            found => {
                let link = Some((self.p.fs().read_link(&path).await.unwrap_or_default(), found.ok()));
                File { name, metadata, link, is_unknown: false }
            }
        }
    }

    async fn unknown(
        &mut self,
        directory: &[u8],
        DirEntry { name, mut metadata }: DirEntry,
        errno: Errno,
    ) -> File {
        let path = if directory == b"." { name.clone() } else { path::join(directory, &name) };
        self.complain("cannot access", &path, errno, false).await;
        (metadata.mode, metadata.size, metadata.blocks) = (0, 0, 0);
        File { name, metadata, link: None, is_unknown: true }
    }

    /// Finds the size of a lazy file, if the listing needs it.
    async fn measure(&mut self, directory: &[u8], name: &[u8], metadata: Metadata) -> Metadata {
        let Config { layout, blocks, order, .. } = &self.config;
        if metadata.size_is_known() || !(*layout == Layout::Long || *blocks || *order == Order::Size) {
            return metadata;
        }
        match Box::pin(self.p.fs().measured(&metadata)).await {
            Ok(measured) => measured,
            Err(errno) => {
                self.complain("cannot access", &path::join(directory, name), errno, directory.is_empty())
                    .await;
                metadata
            }
        }
    }

    fn sort(&self, files: &mut [File]) {
        let config = &self.config;
        if config.order == Order::Unsorted {
            return;
        }
        files.sort_by(|a, b| {
            let order = match config.order {
                Order::Time => config.time_of(&b.metadata).cmp(&config.time_of(&a.metadata)),
                Order::Size => b.metadata.size.cmp(&a.metadata.size),
                Order::Extension => a.extension().cmp(b.extension()),
                Order::Width => layout::width(&a.name).cmp(&layout::width(&b.name)),
                Order::Version => version_key(&a.name).cmp(&version_key(&b.name)),
                Order::Name | Order::Unsorted => std::cmp::Ordering::Equal,
            }
            .then_with(|| a.name.cmp(&b.name));
            if config.reverse { order.reverse() } else { order }
        });
        if config.directories_first {
            files.sort_by_key(|file| !file.leads_to_directory());
        }
    }

    async fn directories(&mut self, operands: Vec<File>, has_headings: bool) -> Result<()> {
        let mut pending: Vec<_> =
            operands.into_iter().rev().map(|file| (file.name, file.metadata, 0)).collect();
        let (mut ancestors, mut is_first, mut charge) =
            (Vec::<Metadata>::new(), true, self.p.meter().charge());
        while let Some((directory, metadata, depth)) = pending.pop() {
            ancestors.truncate(depth);
            if ancestors.iter().any(|ancestor| ancestor.is_same_file(&metadata)) {
                self.p.complain(quote::if_needed(&directory), "not listing already-listed directory").await;
                self.status = 2;
                continue;
            }
            ancestors.push(metadata);
            let entries = match self.p.fs().read_dir(&directory).await {
                Ok(entries) => entries,
                Err(errno) => {
                    self.complain("cannot open directory", &directory, errno, depth == 0).await;
                    continue;
                }
            };
            charge.set((entries.len() + pending.len()) * 2 * size_of::<File>())?;
            if has_headings {
                let gap: &[u8] = if std::mem::take(&mut is_first) { b"" } else { b"\n" };
                self.p.write(&[gap, &layout::heading(&self.config, &directory), b":\n"].concat()).await?;
            }
            let files = self.contents(&directory, entries).await?;
            layout::print_total(self.p, &self.config, &files);
            layout::print(self.p, &self.config, &files, &[], &mut self.has_colored).await?;
            let is_below = |file: &File| {
                self.config.recursive && file.metadata.is_dir() && !matches!(&file.name[..], b"." | b"..")
            };
            let below = files.into_iter().rev().filter(is_below);
            pending.extend(below.map(|file| (path::join(&directory, &file.name), file.metadata, depth + 1)));
        }
        Ok(())
    }

    async fn contents(&mut self, directory: &[u8], mut entries: Vec<DirEntry>) -> Result<Vec<File>> {
        for name in [&b".."[..], b"."].into_iter().filter(|_| self.config.hidden == Hidden::All) {
            if let Ok(metadata) = self.p.stat(&path::join(directory, name)).await {
                entries.insert(0, DirEntry { name: name.into(), metadata });
            }
        }
        let is_searchable = self.p.stat(directory).await.is_ok_and(|found| found.permits(1));
        let mut files = Vec::with_capacity(entries.len());
        for entry in entries {
            let mut is_ignored = self.config.hidden == Hidden::None && entry.name.starts_with(b".");
            for pattern in &self.config.ignored {
                is_ignored |= pattern.matches(&entry.name, self.p.meter())?;
            }
            if is_ignored {
                continue;
            } else if !is_searchable && self.config.needs_details() {
                files.push(self.unknown(directory, entry, Errno::EACCES).await);
            } else {
                files.push(self.file(directory, entry).await);
            }
        }
        self.sort(&mut files);
        Ok(files)
    }
}
