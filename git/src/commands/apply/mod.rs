//! `git apply`. Every patch is tried in memory before any file is written.

mod edit;
mod parse;
mod report;

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_engines::diff::Spacing;
use hermitsh_kernel::Opt;

use self::edit::{Leeway, patched};
use self::parse::{Patch, Reader};
use super::prelude::*;
use crate::bytes::ancestors;
use crate::fail::refuse;
use crate::options::{NUL, QUIET, value};
use crate::pattern::wildcard;
use crate::repo::Data;
use crate::store::tree::{FILE, Item, LINK, SUBMODULE, canonical_mode};
use crate::store::{Kind, NULL};
use crate::work::files::State;
use crate::work::filter::Direction;
use crate::work::index::{Entry, Index, is_safe};

pub const SPEC: Spec = spec(
    "git apply",
    "apply patches",
    "[<patch>...]",
    &[
        flag("", "check", "only see whether they apply"),
        flag("", "index", "apply them to the index too"),
        flag("", "cached", "apply them only to the index"),
        flag("R", "reverse", "undo them"),
        value("p", "", "drop this many components from paths (1)"),
        value("", "directory", "put this before paths"),
        value("", "include", "apply only to paths that match"),
        value("", "exclude", "pass over paths that match"),
        flag("", "stat", "show a graph of the changes instead"),
        flag("", "numstat", "count lines instead"),
        flag("", "summary", "list creations, deletions and renames instead"),
        flag("", "apply", "with those, apply them as well"),
        flag("", "recount", "do not trust the counts in hunk headers"),
        flag("", "unidiff-zero", "take hunks that have no context"),
        flag("", "ignore-whitespace", "ignore the amount of white space in context")
            .aliases(&["ignore-space-change"]),
        value("", "whitespace", "warn, nowarn or error about white space errors"),
        flag("", "allow-empty", "accept input that has no patch"),
        flag("", "binary", "take binary patches, as always"),
        flag("v", "verbose", "say what is done"),
        Opt::refused("3", "3way", "apply it plainly, or use patch, which allows fuzz"),
        Opt::refused("", "reject", "patch leaves .rej files"),
        QUIET,
        NUL,
    ],
);

/// The files as the patches so far have left them: a mode and bytes, or nothing.
struct Draft {
    files: BTreeMap<Vec<u8>, Option<(u32, Data)>>,
    /// The paths that some patch renames, and which another may therefore fill.
    leaving: BTreeSet<Vec<u8>>,
    index: Option<Index>,
    in_work_tree: bool,
}

/// The path that a patch copies or renames.
fn transferred<'p>(patch: &'p Patch) -> Option<&'p Vec<u8>> {
    match &patch.names {
        [Some(old), Some(new)] if patch.is_git && old != new => Some(old),
        _ => None,
    }
}

impl Draft {
    /// What is at a path, or why it cannot be patched.
    async fn current(
        &self,
        g: &mut Git,
        path: &[u8],
        is_raw: bool,
    ) -> Result<Result<Option<(u32, Data)>, Vec<u8>>> {
        for dir in ancestors(path) {
            let is_link = match self.files.get(dir) {
                Some(file) => file.as_ref().is_some_and(|file| file.0 == LINK),
                None => self.in_work_tree && g.p.lstat(dir).await.is_ok_and(|found| found.is_symlink()),
            };
            if is_link {
                return Ok(Err(cat!("affected file '", path, "' is beyond a symbolic link")));
            }
        }
        match self.files.get(path) {
            Some(file) => Ok(Ok(file.clone())),
            None => self.original(g, path, is_raw).await,
        }
    }

    /// What was at a path before any patch.
    async fn original(
        &self,
        g: &mut Git,
        path: &[u8],
        is_raw: bool,
    ) -> Result<Result<Option<(u32, Data)>, Vec<u8>>> {
        if let Some(entry) = self.index.as_ref().and_then(|index| index.entries.get(path)) {
            if self.in_work_tree && matches!(g.actual_state(path, entry).await?, State::Changed(_)) {
                return Ok(Err(cat!(path, ": does not match index")));
            }
            return Ok(Ok(Some((entry.item.mode, g.readable_blob(path, entry.item.id).await?))));
        }
        let found = g.p.lstat(path).await.ok().filter(|found| self.index.is_none() && !found.is_dir());
        let Some(mode) = found.and_then(|found| g.mode_of(&found, 0)) else { return Ok(Ok(None)) };
        Ok(Ok(Some((
            mode,
            if is_raw { g.raw_contents(path).await? } else { g.contents(path, mode, NULL, false).await? },
        ))))
    }

    /// Tries a patch, and says what is wrong if it does not apply.
    async fn take(&mut self, g: &mut Git, patch: &Patch<'_>, leeway: Leeway) -> Result<Option<Vec<u8>>> {
        if patch.modes.contains(&SUBMODULE) {
            return Err(refuse("a patch to a submodule"));
        } else if let Some(path) = patch.names.iter().flatten().find(|path| !is_safe(path, patch.modes[1])) {
            return Err(exit!(128, "error: invalid path '", path, "'"));
        }
        for path in patch.names.iter().flatten().filter(|_| self.in_work_tree && !patch.modes.contains(&LINK))
        {
            g.check_no_filter(path, Direction::Smudge).await?;
            if self.index.is_none() {
                g.check_no_filter(path, Direction::Clean).await?;
            }
        }
        let is_raw = patch
            .hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .any(|line| line.0 != b'+' && line.1.ends_with(b"\r\n"));
        let mut found = [None, None];
        for (name, slot) in patch.names.iter().zip(&mut found) {
            match if let Some(name) = name { self.current(g, name, is_raw).await? } else { Ok(None) } {
                Ok(file) => *slot = file,
                Err(complaint) => return Ok(Some(complaint)),
            }
        }
        // A copy or rename is of the file as it was, wherever it stands among the patches.
        let mut is_refilled = false;
        if let Some((old, drafted)) = transferred(patch).and_then(|old| self.files.get_key_value(old))
            && let Ok(Some(original)) = self.original(g, old, is_raw).await?
        {
            (found[0], is_refilled) = (Some(original), drafted.is_some());
        }
        if let Some(new) = patch.names[1].as_ref().filter(|&new| patch.names[0].as_ref() != Some(new))
            && self.leaving.contains(new)
            && !self.files.contains_key(new)
        {
            found[1] = None;
            self.files.insert(new.clone(), None);
        }
        let may_create = !patch.is_git && matches!(&patch.hunks[..], [only] if only.starts[0] == 0);
        let place = if self.index.is_some() { "index" } else { "working directory" };
        match (&patch.names, &found) {
            ([Some(old), _], [None, _]) if !may_create => {
                return Ok(Some(cat!(
                    old,
                    if self.index.is_some() {
                        ": does not exist in index"
                    } else {
                        ": No such file or directory"
                    }
                )));
            }
            ([old, Some(new)], [_, Some(_)]) if old.as_ref() != Some(new) => {
                return Ok(Some(cat!(new, ": already exists in ", place)));
            }
            ([_, Some(new)], [_, None])
                if self.in_work_tree && !self.files.contains_key(new) && !self.is_free(g, new).await =>
            {
                return Ok(Some(cat!(new, ": already exists in working directory")));
            }
            _ => {}
        }
        let (mode, old) = found[0].take().unwrap_or((FILE, Data::default()));
        let name = patch.names[0].as_deref().unwrap_or(patch.name());
        if patch.modes[0] != 0 && canonical_mode(patch.modes[0]) != mode {
            if (patch.modes[0] == LINK) != (mode == LINK) {
                return Ok(Some(cat!(name, ": wrong type")));
            }
            tell!(g, "warning: ", name, format!(" has type {mode:o}, expected {:o}", patch.modes[0]));
        }
        let new = match patched(g, patch, &old, leeway).await? {
            Ok(new) if patch.names[1].is_some() || new.is_empty() => Data::new(new, &g.meter)?,
            outcome => {
                return Ok(Some(cat!(
                    outcome.err().unwrap_or(cat!("removal patch leaves file contents")),
                    "\nerror: ",
                    name,
                    ": patch does not apply"
                )));
            }
        };
        if !patch.is_copy && !is_refilled && patch.names[0].is_some() {
            self.files.insert(name.to_vec(), None);
        }
        let mode = if patch.modes[1] == 0 { mode } else { canonical_mode(patch.modes[1]) };
        self.files.extend(patch.names[1].clone().map(|name| (name, Some((mode, new)))));
        Ok(None)
    }

    /// Whether a new file can go here without removing anything that no patch does.
    async fn is_free(&self, g: &mut Git, path: &[u8]) -> bool {
        for dir in
            ancestors(path).filter(|&dir| !matches!(self.files.get(dir), Some(None))).collect::<Vec<_>>()
        {
            if g.p.lstat(dir).await.is_ok_and(|found| !found.is_dir()) {
                return false;
            }
        }
        !g.p.lstat(path).await.is_ok_and(|found| !found.is_dir())
    }

    /// Whether a path is a directory that holds anything which no patch removes.
    async fn is_occupied(&self, g: &mut Git, path: &[u8]) -> bool {
        let is_dir = g.p.lstat(path).await.is_ok_and(|found| found.is_dir());
        let mut pending = Vec::from_iter(is_dir.then(|| path.to_vec()));
        while let Some(dir) = pending.pop() {
            let entries = g.p.fs().read_dir(&dir).await.unwrap_or_default();
            g.p.work(1 + entries.len()).await;
            if entries.is_empty() && dir != path {
                return true;
            }
            for entry in entries {
                let inner = cat!(dir, "/", entry.name);
                if entry.metadata.is_dir() {
                    pending.push(inner);
                } else if !matches!(self.files.get(&inner), Some(None)) {
                    return true;
                }
            }
        }
        false
    }

    async fn write(mut self, g: &mut Git) -> Result<()> {
        for (path, file) in &self.files {
            if let Some((mode, _)) = file
                && self.in_work_tree
                && self.is_occupied(g, path).await
            {
                let mode = format!("{mode:o}");
                return Err(exit!(
                    128,
                    "error: unable to write file '",
                    path,
                    "' mode ",
                    mode,
                    ": Directory not empty"
                ));
            }
        }
        let removed =
            Vec::from_iter(self.files.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| &path[..]));
        if let Some(index) = &mut self.index {
            removed.iter().for_each(|path| index.remove(path));
        }
        if self.in_work_tree {
            g.remove_files(&removed).await?;
        }
        for (path, file) in self.files {
            let Some((mode, bytes)) = file else { continue };
            if self.in_work_tree {
                let converted =
                    if mode == LINK { bytes.clone() } else { g.smudge(&path, bytes.clone()).await? };
                g.write_file(&path, mode, &converted).await?;
            }
            if let Some(index) = &mut self.index {
                index
                    .insert(&path, Entry::new(Item { mode, id: g.put_object(Kind::Blob, &bytes).await? }))?;
            }
        }
        if let Some(index) = &mut self.index { g.put_index(index).await } else { Ok(()) }
    }
}

/// Gives a patch its paths from the top of the work tree, and says whether it is wanted.
fn place(g: &Git, line: &Line, patch: &mut Patch) -> Result<bool> {
    let root = line.value("directory").unwrap_or_default();
    for name in patch.names.iter_mut().flatten() {
        *name = cat!(if patch.is_git { &[][..] } else { &g.prefix }, hermitsh_kernel::path::join(root, name));
    }
    for given in line.options.iter().filter(|given| matches!(given.key, "include" | "exclude")) {
        if wildcard(given.bytes(), false, &g.meter)?.matches(patch.name(), &g.meter)? {
            return Ok(given.key == "include" && patch.name().starts_with(&g.prefix));
        }
    }
    Ok(!line.has("include") && patch.name().starts_with(&g.prefix))
}

async fn apply_all(g: &mut Git, line: &Line, patches: &[Patch<'_>]) -> Result {
    let uses_index = line.has("index") || line.has("cached");
    if uses_index && g.dir.is_empty() {
        return Err(exit!(
            128,
            "error: '--",
            if line.has("index") { "index" } else { "cached" },
            "' outside a repository"
        ));
    }
    let index = if uses_index { Some(g.index_to_edit().await?) } else { None };
    let leaving = patches.iter().filter(|patch| !patch.is_copy).filter_map(transferred).cloned().collect();
    let (mut draft, mut status) =
        (Draft { files: BTreeMap::new(), leaving, index, in_work_tree: !line.has("cached") }, 0);
    let spacing = if line.has("ignore-whitespace") { Spacing::Amount } else { Spacing::Exact };
    let leeway = Leeway { spacing, has_no_context: line.has("unidiff-zero"), verbose: line.has("v") };
    let title = |g: &Git, patch: &Patch| match &patch.names {
        [Some(old), Some(new)] if old != new => cat!(g.quote(old), " => ", g.quote(new)),
        _ => g.quote(patch.name()).to_vec(),
    };
    for patch in patches {
        if leeway.verbose {
            tell!(g, "Checking patch ", title(g, patch), "...");
        }
        if let Some(complaint) = Box::pin(draft.take(g, patch, leeway)).await? {
            status = 1;
            if !line.has("q") {
                tell!(g, "error: ", complaint);
            }
        }
    }
    if status == 0 && !line.has("check") {
        Box::pin(draft.write(g)).await?;
        for patch in if leeway.verbose { patches } else { &[] } {
            tell!(g, "Applied patch ", title(g, patch), " cleanly.");
        }
    }
    Ok(status)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let only_reports = line.last_of(&["stat", "numstat", "summary"]).is_some() && !line.has("apply");
    let level = match line.value("whitespace").or(g.config.get("apply.whitespace")) {
        None if only_reports || line.has("check") => None,
        None | Some(b"warn") => Some("warning"),
        Some(b"nowarn") => None,
        Some(b"error" | b"error-all") => Some("error"),
        Some(other) => return Err(refuse(format_args!("--whitespace={}", other.as_bstr()))),
    };
    let (mut files, mut faults) = (line.words(), 0);
    files.extend(files.is_empty().then(|| cat!("-")));
    for file in files {
        let text = g
            .try_read(&g.typed_path(&file))
            .await
            .map_err(|errno| exit!(128, "error: can't open patch '", file, "': ", errno))?;
        g.charge(text.len().saturating_add(text.find_iter("\n").count().saturating_mul(200)))?;
        let mut reader = Reader {
            lines: text.lines_with_terminator().collect(),
            at: 0,
            strip: line.integer("p")?,
            recounts: line.has("recount"),
        };
        let (mut patches, mut is_empty) = (Vec::new(), true);
        while let Some(mut patch) = reader.next_patch()? {
            g.p.work(64).await;
            is_empty = false;
            if line.has("R") {
                patch.reverse();
            }
            patches.extend(place(g, &line, &mut patch)?.then_some(patch));
        }
        if is_empty && !line.has("allow-empty") {
            return Err(exit!(128, "error: No valid patches in input (allow with \"--allow-empty\")"));
        } else if line.has("R") {
            patches.reverse();
        }
        if level.is_some() && !line.has("q") {
            faults =
                report::check_whitespace(g, if file == b"-" { b"<stdin>" } else { &file }, &patches, faults)
                    .await?;
        }
        if faults > 0 && level == Some("error") {
            break;
        } else if (!only_reports || line.has("check")) && apply_all(g, &line, &patches).await? != 0 {
            return Ok(1);
        }
        report::show(g, &line, &patches).await?;
    }
    report::sum_up_whitespace(g, faults, level.unwrap_or_default()).await;
    Ok(if faults > 0 && level == Some("error") { 128 } else { 0 })
}
