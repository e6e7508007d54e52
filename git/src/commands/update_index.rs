//! `git update-index`. Each option holds for the paths that follow it.

use std::collections::BTreeSet;

use hermitsh_kernel::{Opt, path};

use super::prelude::*;
use crate::bytes::{ancestors, number, octal};
use crate::options::{NUL, value};
use crate::store::tree::{FILE, Item, LONGEST_PATH, PROGRAM, SUBMODULE, TREE, canonical_mode};
use crate::store::{NULL, parse_id};
use crate::work::index::{ASSUMED_UNCHANGED, Entry, Index, SKIPPED, is_safe};

pub const SPEC: Spec = spec(
    "git update-index",
    "change entries of the index",
    "[--] [<file>...]",
    &[
        flag("", "add", "take files that are new"),
        flag("", "remove", "drop files that are gone"),
        flag("", "force-remove", "drop files even if they are there"),
        flag("", "replace", "let a file take a directory's place, and the reverse"),
        flag("", "info-only", "store no contents"),
        value("", "chmod", "+x or -x"),
        value("", "cacheinfo", "add an entry: MODE,ID,PATH"),
        flag("", "index-info", "add the entries that standard input lists"),
        flag("", "stdin", "read the paths from standard input"),
        flag("g", "again", "update the files that differ from HEAD"),
        flag("", "unresolve", "bring back the conflicts of these files"),
        flag("", "clear-resolve-undo", "forget the conflicts that were resolved"),
        flag("", "assume-unchanged", "have git not look at these files"),
        flag("", "no-assume-unchanged", "have it look again"),
        flag("", "skip-worktree", "have git neither look at these files nor write them"),
        flag("", "no-skip-worktree", "take that back"),
        flag("", "ignore-skip-worktree-entries", "keep such files despite --remove"),
        flag("", "refresh", "note the times of unchanged files, and list the others"),
        flag("", "really-refresh", "the same, for those assumed unchanged too"),
        flag("q", "", "with that, let changed files pass"),
        flag("", "unmerged", "let conflicts pass"),
        flag("", "ignore-missing", "let missing files pass"),
        flag("", "ignore-submodules", "let submodules pass"),
        value("", "index-version", "write the index in this format: 2, 3 or 4"),
        flag("", "show-index-version", "show its format"),
        flag("", "force-write-index", "write it even if nothing changes"),
        flag("", "verbose", "say what is done"),
        flag("", "no-split-index", "keep the index in one file (it always is)"),
        flag("", "no-untracked-cache", "keep no list of untracked files (none ever is)"),
        flag("", "no-fsmonitor", "ask no monitor of files (none ever is)"),
        Opt::refused("", "split-index", ""),
        Opt::refused("", "untracked-cache", ""),
        Opt::refused("", "fsmonitor", ""),
        NUL,
    ],
)
.rewrite(join_cache_info);

/// `--cacheinfo` also takes its three parts as three words.
fn join_cache_info(words: &mut Vec<Vec<u8>>) {
    let mut rest = std::mem::take(words).into_iter().peekable();
    while let Some(word) = rest.next() {
        let is_split = word == b"--cacheinfo" && rest.peek().is_some_and(|mode| !mode.contains(&b','));
        words.push(word);
        words.extend(is_split.then(|| bstr::join(",", rest.by_ref().take(3))));
    }
}

struct Update {
    index: Index,
    /// The options that have been met.
    on: BTreeSet<&'static str>,
    chmod: Option<(u32, &'static str)>,
    /// The flags to set, and those to clear, in place of an update.
    marks: [u32; 2],
    status: u8,
    is_changed: bool,
}

impl Update {
    fn report(&self, g: &mut Git, what: &str, path: &[u8]) {
        if self.on.contains("verbose") {
            put!(*g.p.out(), what, " '", path, "'\n");
        }
    }

    /// Why a path may not join the index, given the options.
    fn obstacle(&self, path: &[u8]) -> Option<Vec<u8>> {
        let clashes = ancestors(path).any(|dir| self.index.entries.contains_key(dir))
            || self.index.entries.range(cat!(path, "/")..cat!(path, "0")).next().is_some();
        let refusal = cat!(path, ": cannot add to the index - missing --add option?");
        match self.on.contains("add") {
            _ if self.index.has(path) => None,
            false => Some(refusal),
            true => (clashes && !self.on.contains("replace"))
                .then(|| cat!("'", path, "' appears as both a file and as a directory\nerror: ", refusal)),
        }
    }

    /// Makes the index agree with the work tree at a path, or says why not.
    async fn take_file(&mut self, g: &mut Git, path: &[u8]) -> Result<Option<Vec<u8>>> {
        let (old, removes) = (self.index.item(path), self.on.contains("remove"));
        if g.is_beyond_link(path).await? {
            return Ok(Some(cat!("'", path, "' is beyond a symbolic link")));
        } else if self.index.entries.get(path).is_some_and(|entry| entry.is(SKIPPED)) {
            if removes && !self.on.contains("ignore-skip-worktree-entries") {
                self.index.remove(path);
            }
            return Ok(None);
        }
        let mode = g.file_at(path).await?.and_then(|file| g.mode_of(&file, old.mode));
        let is_displaced = mode == Some(SUBMODULE) && old.exists() && old.mode != SUBMODULE;
        let Some(mode) = mode.filter(|_| !is_displaced) else {
            self.index.remove(path);
            return Ok((!removes).then(|| cat!(path, ": does not exist and --remove not passed")));
        };
        if mode == SUBMODULE && self.index.has_under(&cat!(path, "/")) {
            return Ok(Some(cat!(path, ": is a directory - add individual files instead")));
        } else if mode == SUBMODULE && !old.exists() && g.nested_head(path).await?.is_none() {
            return Ok(Some(cat!(path, ": is a directory - add files inside instead")));
        } else if let Some(why) = self.obstacle(path) {
            return Ok(Some(why));
        } else if g.is_withheld(path).await && g.hash_file(path, mode, old.id).await? != old.id {
            g.tell_withheld(path);
            return Ok(Some(cat!("open(\"", path, "\"): Permission denied")));
        } else if self.on.contains("info-only") {
            self.index.set(path, Item { mode, id: g.hash_file(path, mode, old.id).await? })?;
        } else {
            g.stage(&mut self.index, path).await?;
        }
        Ok(None)
    }

    async fn update(&mut self, g: &mut Git, path: &[u8]) -> Result<()> {
        g.charge(path.len())?;
        self.is_changed = true;
        if self.on.contains("unresolve") {
            self.index.unresolve(path);
            return Ok(());
        } else if !is_safe(path, 0) {
            tell!(g, "Ignoring path ", path);
            return Ok(());
        } else if self.marks != [0; 2] {
            let entry =
                self.index.entries.get_mut(path).ok_or_else(|| fatal!("Unable to mark file ", path))?;
            // Git changes only this flag if it is asked to change both.
            let flag = if (self.marks[0] | self.marks[1]) & ASSUMED_UNCHANGED != 0 {
                ASSUMED_UNCHANGED
            } else {
                SKIPPED
            };
            entry.flags = entry.flags & !flag | self.marks[0] & flag;
        } else if self.on.contains("force-remove") {
            self.index.remove(path);
            self.report(g, "remove", path);
        } else if let Some(why) = Box::pin(self.take_file(g, path)).await? {
            return Err(exit!(128, "error: ", why, "\nfatal: Unable to process path ", path));
        } else {
            self.report(g, "add", path);
        }
        if let Some((mode, words)) = self.chmod {
            let entry = self.index.entries.get_mut(path).filter(|entry| entry.item.is_file());
            entry.ok_or_else(|| fatal!("git update-index: cannot ", words, " '", path, "'"))?.item.mode =
                mode;
            self.report(g, words, path);
        }
        Ok(())
    }

    /// Adds an entry at a stage, or gives git's words for why not.
    async fn put(&mut self, g: &mut Git, path: &[u8], item: Item, stage: usize) -> Result<Option<Vec<u8>>> {
        g.charge(3 * path.len() + 200)?;
        if path.len() > LONGEST_PATH || !is_safe(path, item.mode) || item.mode == TREE {
            return Ok(Some(cat!("Invalid path '", path, "'")));
        } else if item.id == NULL {
            return Ok(Some(cat!("cache entry has null sha1: ", path)));
        } else if let Some(why) = self.obstacle(path) {
            return Ok(Some(why));
        }
        g.check_placeable(path, item).await?;
        if let Some(side) = stage.checked_sub(1) {
            self.index.entries.remove(path);
            self.index.conflicts.entry(path.to_vec()).or_insert([Item::ABSENT; 3])[side] = item;
        } else {
            self.index.insert(path, Entry::new(item))?;
        }
        self.report(g, "add", path);
        self.is_changed = true;
        Ok(None)
    }

    /// Takes a line of `--index-info`.
    async fn take_info(&mut self, g: &mut Git, record: &[u8]) -> Result<()> {
        let malformed = || fatal!("malformed index info ", record);
        let (fields, path) = record.split_once_str("\t").ok_or_else(malformed)?;
        let (mode, id, stage) = match Vec::from_iter(fields.splitn_str(4, " "))[..] {
            [mode, id, &[stage @ b'0'..=b'3']] => (mode, id, usize::from(stage - b'0')),
            [mode, id] | [mode, _, id] => (mode, id, 0),
            _ => return Err(malformed()),
        };
        let (mode, id) = octal(mode).zip(parse_id(id)).ok_or_else(malformed)?;
        let path = crate::pathspec::unquoted(path, self.on.contains("z"))?;
        // A mode without a kind, such as 644, is a file's.
        let item = Item { mode: canonical_mode(if mode >> 12 == 0 { mode | 0o100000 } else { mode }), id };
        if !is_safe(&path, mode) {
            tell!(g, "Ignoring path ", path);
        } else if mode == 0 {
            self.index.remove(&path);
        } else if let Some(why) = self.put(g, &path, item, stage).await? {
            return Err(exit!(128, "error: ", why, "\nfatal: git update-index: unable to update ", path));
        }
        Ok(())
    }

    async fn refresh(&mut self, g: &mut Git, is_thorough: bool) -> Result<()> {
        g.need_work_tree()?;
        let (mut lines, on) = (Vec::new(), |key| self.on.contains(key));
        for (path, is_missing) in g.refresh(&mut self.index, &g.everything(), is_thorough).await? {
            let is_submodule = self.index.item(&path).mode == SUBMODULE;
            if !(on("q") || is_missing && on("ignore-missing") || is_submodule && on("ignore-submodules")) {
                lines.push((path, ": needs update\n"));
            }
        }
        lines.extend(
            self.index
                .conflicts
                .keys()
                .filter(|_| !on("unmerged"))
                .map(|path| (path.clone(), ": needs merge\n")),
        );
        lines.sort();
        lines.iter().for_each(|(path, words)| put!(*g.p.out(), path, words));
        self.status |= u8::from(!lines.is_empty());
        self.is_changed |= self.index.is_refreshed;
        Ok(())
    }

    async fn take_option(&mut self, g: &mut Git, key: &'static str, text: &[u8]) -> Result<()> {
        self.on.insert(key);
        let mut mark = |flag: u32| {
            self.marks = self.marks.map(|flags| flags & !flag);
            self.marks[usize::from(key.starts_with("no-"))] |= flag;
        };
        match (key, text) {
            ("assume-unchanged" | "no-assume-unchanged", _) => mark(ASSUMED_UNCHANGED),
            ("skip-worktree" | "no-skip-worktree", _) => mark(SKIPPED),
            ("chmod", b"+x") => self.chmod = Some((PROGRAM, "chmod +x")),
            ("chmod", b"-x") => self.chmod = Some((FILE, "chmod -x")),
            ("chmod", _) => return Err(exit!(129, "error: option 'chmod' expects \"+x\" or \"-x\"")),
            ("refresh" | "really-refresh", _) => Box::pin(self.refresh(g, key != "refresh")).await?,
            ("clear-resolve-undo", _) => self.index.resolved.clear(),
            ("show-index-version", _) => put!(*g.p.out(), self.index.version(), "\n"),
            ("index-version", _) => {
                let version = number(text).filter(|version| (2..=4).contains(version));
                let version: u32 =
                    version.ok_or_else(|| fatal!("index-version ", text, " not in range: 2..4"))?;
                if self.on.contains("verbose") {
                    put!(*g.p.out(), "index-version: was ", self.index.version(), ", set to ", version, "\n");
                }
                self.index.is_compressed = version == 4;
            }
            ("cacheinfo", _) => {
                let mut parts = text.splitn_str(3, ",");
                let parts =
                    parts.next().and_then(octal).zip(parts.next().and_then(parse_id)).zip(parts.next());
                let ((mode, id), path) = parts
                    .ok_or_else(|| exit!(129, "error: option 'cacheinfo' expects <mode>,<sha1>,<path>"))?;
                let mode = canonical_mode(if mode >> 12 == 0 { mode | 0o100000 } else { mode });
                if let Some(why) = Box::pin(self.put(g, path, Item { mode, id }, 0)).await? {
                    return Err(exit!(
                        128,
                        "error: ",
                        why,
                        "\nfatal: git update-index: --cacheinfo cannot add ",
                        path
                    ));
                }
            }
            ("index-info", _) => {
                self.on.extend(["add", "replace"]);
                let (text, end) = (g.read_stdin().await?, if self.on.contains("z") { 0 } else { b'\n' });
                for record in text.split(|&byte| byte == end).filter(|record| !record.is_empty()) {
                    Box::pin(self.take_info(g, record)).await?;
                }
            }
            _ => {}
        }
        self.is_changed |=
            matches!(key, "clear-resolve-undo" | "index-version" | "index-info" | "force-write-index");
        Ok(())
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let index = g.index_to_edit().await?;
    let mut update =
        Update { index, on: BTreeSet::new(), chmod: None, marks: [0; 2], status: 0, is_changed: false };
    update.on.extend((line.has("verbose") && line.has("index-version")).then_some("verbose"));
    let (mut words, mut options) = (line.words(), line.options.iter().peekable());
    if line.has("again") {
        let (tree, paths) = (g.head_tree().await?, g.pathspec_here(&words)?);
        let changes = g.diff_index(tree, &update.index, &paths).await?.into_iter();
        let changed = changes.filter(|change| change.new.item.exists());
        words = changed.map(|change| crate::bytes::relative(&change.new.path, &g.prefix)).collect();
    } else if line.has("stdin") {
        words.extend(g.read_paths(b"-", line.has("z")).await?);
    }
    for at in 0..=words.len() {
        while let Some(given) = options.next_if(|given| given.position <= at || line.has("again")) {
            Box::pin(update.take_option(g, given.key, given.bytes())).await?;
        }
        if let Some(word) = words.get(at) {
            g.need_work_tree()?;
            let whole = g.tree_path(word)?;
            let path = if update.on.contains("unresolve") { path::trim_slashes(&whole) } else { &whole };
            Box::pin(update.update(g, path)).await?;
        }
    }
    if update.is_changed {
        g.put_index(&mut update.index).await?;
    }
    Ok(update.status)
}
