//! `tree`, as version 2.1: the files are gathered in the order that they are shown, then drawn.

mod draw;

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_kernel::{Args, Charge, Error, Metadata, Opt, Process, Result, Spec, Status, path};

use crate::search::rg::rules::{Rules, Verdict};

pub const SPEC: Spec = Spec::new("tree", "draw the contents of directories as a tree")
    .operands("[DIRECTORY]...")
    .options(&[
        Opt::flag("a", "", "include names that start with a dot"),
        Opt::flag("d", "", "list only directories"),
        Opt::value("L", "", "LEVEL", "go at most LEVEL directories deep"),
        Opt::flag("l", "", "follow symbolic links to directories"),
        Opt::flag("x", "", "stay on one filesystem"),
        Opt::value("P", "", "PATTERN", "list only files that match; | separates alternatives"),
        Opt::value("I", "", "PATTERN", "leave out files and directories that match"),
        Opt::flag("", "gitignore", "leave out what .gitignore files match"),
        Opt::flag("", "ignore-case", "match patterns in either case"),
        Opt::flag("", "matchdirs", "list everything in a directory that matches -P"),
        Opt::flag("", "prune", "leave out empty directories"),
        Opt::value("", "filelimit", "N", "do not open directories with more than N entries"),
        Opt::flag("", "noreport", "leave out the final counts"),
        Opt::flag("f", "", "print whole paths"),
        Opt::flag("i", "", "do not indent"),
        Opt::flag("F", "", "mark names with one of /*|="),
        Opt::flag("Q", "", "put names in double quotes"),
        Opt::flag("N", "", "print unprintable characters as they are"),
        Opt::flag("n", "", "use no color (the default)"),
        Opt::value("", "charset", "NAME", "draw with ascii or utf-8"),
        Opt::flag("J", "", "print JSON"),
        Opt::value("o", "", "FILE", "write to FILE"),
        Opt::flag("", "inodes", "print inode numbers"),
        Opt::flag("p", "", "print modes"),
        Opt::flag("u", "", "print owners"),
        Opt::flag("g", "", "print groups"),
        Opt::flag("s", "", "print sizes in bytes"),
        Opt::flag("h", "", "print sizes such as 1.5M"),
        Opt::flag("", "si", "the same, in powers of 1000"),
        Opt::flag("", "du", "count the contents of a directory in its size"),
        Opt::flag("D", "", "print modification times"),
        Opt::value("", "timefmt", "FORMAT", "print them in FORMAT"),
        Opt::flag("t", "", "sort by modification time"),
        Opt::flag("c", "", "sort by the time of the last change of status"),
        Opt::flag("v", "", "sort numbers within names by value"),
        Opt::flag("U", "", "do not sort"),
        Opt::value("", "sort", "WORD", "name, version, size, mtime or ctime"),
        Opt::flag("r", "", "reverse the order"),
        Opt::flag("", "dirsfirst", "put directories first"),
        Opt::flag("", "filesfirst", "put files first"),
        Opt::refused("", "fromfile", ""),
        Opt::refused("C", "", "leave it out"),
        Opt::refused("X", "", "use -J"),
        Opt::refused("H", "", ""),
    ])
    .version("tree v2.1.0");

struct Item {
    path: Vec<u8>,
    depth: usize,
    metadata: Metadata,
    /// For a symbolic link: its target and, unless it dangles, what is there.
    link: Option<(Vec<u8>, Option<Metadata>)>,
    /// Why it was not opened.
    remark: Option<String>,
    /// Whether it matches `-P`, which a directory does only under `--matchdirs`.
    matched: bool,
}

impl Item {
    fn real(&self) -> &Metadata {
        self.link.as_ref().and_then(|(_, target)| target.as_ref()).unwrap_or(&self.metadata)
    }

    fn name(&self) -> &[u8] {
        path::basename(&self.path)
    }
}

struct Gatherer<'a> {
    args: &'a Args,
    max_depth: usize,
    file_limit: usize,
    order: &'a [u8],
    /// Each with whether it ended in a slash, and so matches only directories.
    wanted: Vec<(Glob, bool)>,
    ignored: Vec<(Glob, bool)>,
    /// The `.gitignore` files above the current directory, each with its depth and the length of its path.
    rules: Vec<(usize, usize, Rules)>,
    charge: Charge,
    failed: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut gatherer = Gatherer::new(p, &args)?;
    if let Some(name) = args.value("o") {
        let file = p.open(name, hermitsh_kernel::OpenOptions::WRITE).await;
        let file = file.map_err(|_| Error::new(format!("invalid filename '{}'", name.as_bstr())))?;
        p.set_fd(1, Some(file));
    }
    let mut drawing = draw::Drawing::begin(p, &args);
    for name in if args.operands.is_empty() { vec![&b"."[..]] } else { args.operands_or_stdin() } {
        let items = gatherer.gather(p, name).await?;
        drawing.tree(p, name, &items).await?;
    }
    drawing.end(p).await?;
    Ok(Status(if gatherer.failed { 2 } else { 0 }))
}

impl<'a> Gatherer<'a> {
    fn new(p: &Process, args: &'a Args) -> Result<Self> {
        let patterns = |option| -> Result<_> {
            let options = glob::Options { nocase: args.has("ignore-case"), ..Default::default() };
            let alternatives = args.values(option).flat_map(|pattern| pattern.split_str("|"));
            alternatives
                .map(|text| {
                    Ok((Glob::new(path::trim_slashes(text), options, p.meter())?, text.ends_with(b"/")))
                })
                .collect()
        };
        let order = match args.last_of(&["t", "c", "v", "U", "sort"]) {
            Some("t") => &b"mtime"[..],
            Some("c") => b"ctime",
            Some("v") => b"version",
            Some("sort") => args.value("sort").unwrap_or_default(),
            _ => b"name",
        };
        if !matches!(order, b"name" | b"version" | b"size" | b"mtime" | b"ctime") {
            return Err(Error::new(format!(
                "sort type '{}' not valid, should be one of: name,version,size,mtime,ctime",
                order.as_bstr()
            )));
        }
        let max_depth = match args.number("L", "level") {
            Ok(Some(0)) | Err(_) => return Err(Error::new("Invalid level, must be greater than 0.")),
            Ok(level) => level.unwrap_or(usize::MAX),
        };
        let file_limit =
            args.number("filelimit", "file limit")?.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let (wanted, ignored) = (patterns("P")?, patterns("I")?);
        Ok(Self {
            args,
            max_depth,
            file_limit,
            order,
            wanted,
            ignored,
            rules: Vec::new(),
            charge: p.meter().charge(),
            failed: false,
        })
    }

    /// The items under `root`, each directory before its contents. There are none if it is missing.
    async fn gather(&mut self, p: &mut Process, root: &[u8]) -> Result<Vec<Item>> {
        let Ok(metadata) = p.stat(root).await else {
            self.failed = true;
            return Ok(Vec::new());
        };
        let (device, mut opened, mut items) =
            (metadata.device, std::collections::BTreeSet::new(), Vec::new());
        let path = if self.args.has("f") { path::trim_slashes(root) } else { root }.into();
        let mut pending = vec![Item { path, depth: 0, metadata, link: None, remark: None, matched: false }];
        while let Some(mut item) = pending.pop() {
            p.work(8).await;
            let real = item.real();
            let is_open =
                real.is_dir() && (item.link.is_none() || self.args.has("l")) && item.depth < self.max_depth;
            if item.depth == 0 || is_open && (real.device == device || !self.args.has("x")) {
                if !opened.insert((real.device, real.inode)) && item.link.is_some() {
                    item.remark = Some("recursive, not followed".into());
                } else {
                    pending.extend(self.children(p, &mut item).await?.into_iter().rev());
                }
            }
            items.push(item);
        }
        self.summarize(&mut items);
        Ok(items)
    }

    async fn children(&mut self, p: &mut Process, parent: &mut Item) -> Result<Vec<Item>> {
        let Ok(entries) = p.fs().read_dir(&parent.path).await else {
            parent.remark = Some("error opening dir".into());
            self.failed |= parent.depth > 0;
            return Ok(Vec::new());
        };
        if self.args.has("gitignore") {
            self.read_rules(p, parent).await?;
        }
        let (mut children, args) = (Vec::new(), self.args);
        let needs_sizes =
            ["s", "h", "si", "du"].iter().any(|option| args.has(option)) || self.order == b"size";
        for mut entry in entries.into_iter().filter(|entry| args.has("a") || !entry.name.starts_with(b".")) {
            p.tick().await;
            let (path, mut link) = (path::join(&parent.path, &entry.name), None);
            if entry.metadata.is_symlink() {
                link = Some((p.fs().read_link(&path).await.unwrap_or_default(), p.stat(&path).await.ok()));
            }
            if needs_sizes {
                entry.metadata.size = p.fs().exact_size(&entry.metadata).await.unwrap_or(0);
            }
            let mut item = Item {
                path,
                depth: parent.depth + 1,
                metadata: entry.metadata,
                link,
                remark: None,
                matched: false,
            };
            let is_dir = item.real().is_dir();
            item.matched = (!is_dir || args.has("matchdirs")) && matches(p, &self.wanted, &item)?;
            let is_wanted =
                is_dir || !args.has("d") && (item.matched || parent.matched || self.wanted.is_empty());
            if is_wanted && !self.is_ignored(p, &item)? {
                self.charge.grow(2 * size_of::<Item>() + item.path.len())?;
                children.push(item);
            }
        }
        if children.len() > self.file_limit {
            parent.remark = Some(format!("{} entries exceeds filelimit, not opening dir", children.len()));
            children.clear();
        }
        self.sort(&mut children);
        Ok(children)
    }

    async fn read_rules(&mut self, p: &mut Process, directory: &Item) -> Result<()> {
        self.rules.retain(|(depth, ..)| *depth < directory.depth);
        let Ok(text) = p.read_file(&path::join(&directory.path, b".gitignore")).await else { return Ok(()) };
        let mut rules = Rules::default();
        for line in text.lines() {
            self.charge.grow(Rules::RULE_BYTES)?;
            rules.add(line, false, p.meter())?;
        }
        self.rules.push((directory.depth, path::join(&directory.path, b"").len(), rules));
        Ok(())
    }

    fn is_ignored(&self, p: &Process, item: &Item) -> Result<bool> {
        for (_, prefix, rules) in self.rules.iter().rev() {
            match rules.verdict(&item.path[*prefix..], item.real().is_dir(), p.meter())? {
                Some(Verdict::Listed) => return Ok(true),
                Some(_) => break,
                None => {}
            }
        }
        matches(p, &self.ignored, item)
    }

    /// They arrive in name order, and each sort is stable.
    fn sort(&self, items: &mut [Item]) {
        match self.order {
            b"mtime" => items.sort_by_key(|item| item.metadata.modified.seconds),
            b"ctime" => items.sort_by_key(|item| item.metadata.changed.seconds),
            b"size" => items.sort_by_key(|item| std::cmp::Reverse(item.metadata.size)),
            // VERSION
            b"version" => items.sort_by_cached_key(|item| crate::textutils::version_key(item.name())),
            _ => {}
        }
        if self.args.has("r") {
            items.reverse();
        }
        if let Some(first) = self.args.last_of(&["dirsfirst", "filesfirst"]) {
            items.sort_by_key(|item| item.real().is_dir() != (first == "dirsfirst"));
        }
    }

    /// Does what depends on a directory's contents, `--prune` and `--du`, by going backwards.
    fn summarize(&self, items: &mut Vec<Item>) {
        let prunes = self.args.has("prune") && !self.args.has("d");
        // By depth: the total size of the items kept since the last shallower one, if there are any.
        let mut below: Vec<Option<u64>> = Vec::new();
        items.reverse();
        items.retain_mut(|item| {
            below.resize(item.depth + 2, None);
            let contents = below.pop().flatten();
            if self.args.has("du") {
                item.metadata.size = item.metadata.size.saturating_add(contents.unwrap_or(0));
            }
            let is_kept =
                !prunes || item.depth == 0 || !item.real().is_dir() || contents.is_some() || item.matched;
            if is_kept {
                below[item.depth] = Some(below[item.depth].unwrap_or(0).saturating_add(item.metadata.size));
            }
            is_kept
        });
        items.reverse();
    }
}

fn matches(p: &Process, patterns: &[(Glob, bool)], item: &Item) -> Result<bool> {
    for (pattern, only_directories) in patterns {
        if (item.real().is_dir() || !only_directories) && pattern.matches(item.name(), p.meter())? {
            return Ok(true);
        }
    }
    Ok(false)
}
