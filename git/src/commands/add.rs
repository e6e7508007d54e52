//! `git add`.

use std::collections::BTreeSet;

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::ancestors;
use crate::options::value;
use crate::pathspec::Pathspec;
use crate::store::tree::{FILE, Item, PROGRAM, SUBMODULE};
use crate::store::{EMPTY_BLOB, Kind};
use crate::work::files::State;
use crate::work::ignore::ignores;
use crate::work::index::{Entry, INTENDED, Index, SKIPPED};
use crate::work::nested::Nested;
use crate::work::untracked::Search;

pub const INTERACTIVE: Opt =
    Opt::refused("p", "patch", "nothing is interactive; `git apply --cached` stages part of a file");

pub const SPARSE: Opt = flag("", "sparse", "also take paths outside a sparse checkout");

pub const SPEC: Spec = spec(
    "git add",
    "stage files",
    "[--] <pathspec>...",
    &[
        flag("A", "all", "stage new, changed and deleted files, everywhere if no path is given"),
        flag("u", "update", "stage only files that are tracked"),
        flag("", "ignore-removal", "stage no deletion").aliases(&["no-all"]),
        flag("f", "force", "add ignored files too"),
        flag("N", "intent-to-add", "only note that new files will be added"),
        flag("n", "dry-run", "only say what would be staged"),
        flag("v", "verbose", "say what is staged"),
        value("", "chmod", "+x or -x, in the index"),
        SPARSE,
        INTERACTIVE,
    ],
);

/// The ignored paths that were asked for by name. Fails for a path that matches nothing at all.
async fn named_but_ignored(
    g: &mut Git,
    line: &Line,
    paths: &Pathspec,
    known: BTreeSet<&Vec<u8>>,
) -> Result<BTreeSet<Vec<u8>>> {
    let mut ignored = BTreeSet::new();
    for part in paths.unmatched(known.into_iter())? {
        let path = part.path.strip_suffix(b"/").unwrap_or(&part.path);
        match g.file_at(path).await? {
            _ if path.is_empty() => {}
            Some(_) if line.has("u") => {
                return Err(exit!(
                    128,
                    "error: pathspec '",
                    part.typed,
                    "' did not match any file(s) known to git"
                ));
            }
            Some(found) => {
                let (verdict, matched) = g.ignore_rule(path, found.is_dir()).await?;
                ignored.extend((ignores(&verdict) && !line.has("f")).then(|| matched.to_vec()));
            }
            None if g.exists(path).await && !path.starts_with(b".git/") => {
                die!("pathspec '", part.typed, "' is beyond a symbolic link")
            }
            None => die!("pathspec '", part.typed, "' did not match any files"),
        }
    }
    Ok(ignored)
}

async fn add_new(g: &mut Git, line: &Line, index: &mut Index, path: &[u8]) -> Result<()> {
    if let Some(dir) = path.strip_suffix(b"/") {
        if g.nested_head(dir).await?.is_none() {
            if g.nested(dir).await? == Some(Nested::OutOfReach) {
                return Ok(());
            }
            return Err(exit!(
                128,
                "error: '",
                path,
                "' does not have a commit checked out\nfatal: adding files failed"
            ));
        }
        tell!(g, "warning: adding embedded git repository: ", dir);
    }
    let path = path.strip_suffix(b"/").unwrap_or(path);
    if line.has("N") {
        let mode = g.file_at(path).await?.and_then(|file| g.mode_of(&file, 0)).unwrap_or(FILE);
        g.put_object(Kind::Blob, b"").await?;
        return index.insert(path, Entry { flags: INTENDED, ..Entry::new(Item { mode, id: EMPTY_BLOB }) });
    }
    g.stage(index, path).await?;
    // Where case is ignored, a new file joins its directory as the index spells that.
    if let Some(dir) = ancestors(path).rev().find_map(|dir| index.spelling(&path[..=dir.len()]))
        && !path.starts_with(dir)
    {
        let respelled = cat!(dir, path[dir.len()..]);
        if let Some(entry) = index.entries.remove(path) {
            index.insert(&respelled, entry)?;
        }
    }
    Ok(())
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (paths, is_dry) = (g.pathspec(&line.words())?, line.has("n"));
    if line.has("A") && line.has("u") {
        die!("options '-A' and '-u' cannot be used together");
    } else if paths.is_empty() && !line.has("A") && !line.has("u") {
        tell!(g, "Nothing specified, nothing added.\nhint: Maybe you wanted to say 'git add .'?");
        tell!(g, "hint: Disable this message with \"git config advice.addEmptyPathspec false\"");
        return Ok(0);
    }
    let mode = match line.value("chmod") {
        None => None,
        Some(b"+x") => Some(PROGRAM),
        Some(b"-x") => Some(FILE),
        Some(other) => die!("--chmod param '", other, "' must be either -x or +x"),
    };
    let mut index = if is_dry { g.index().await? } else { g.index_to_edit().await? };
    let search = Search { standard: !line.has("f"), ..Search::default() };
    for part in paths.parts.iter().filter(|part| !part.excludes) {
        let mut above = ancestors(hermitsh_kernel::path::trim_slashes(&part.path));
        if let Some(dir) = above.find(|dir| index.item(dir).mode == SUBMODULE) {
            die!("Pathspec '", part.typed, "' is in submodule '", dir, "'");
        }
    }
    let mut new =
        if line.has("u") { BTreeSet::new() } else { g.untracked(&index, &paths, &search).await?.untracked };
    let ignored =
        named_but_ignored(g, &line, &paths, index.paths().into_iter().chain(&new).collect()).await?;
    let (sparse, mut shielded) = (g.sparse().await?, Vec::new());
    let is_open = |index: &Index, path: &[u8]| -> Result<bool> {
        Ok(line.has("sparse") || !sparse.shields(index, path)?)
    };
    if sparse.is_on() || index.entries.values().any(|entry| entry.is(SKIPPED)) {
        let mut open = Vec::new();
        for path in index.paths() {
            open.extend(is_open(&index, path)?.then_some(path));
        }
        shielded = paths.matching_only(index.paths().into_iter(), open.into_iter().chain(&new))?;
        for path in new.clone() {
            if !is_open(&index, &path)? {
                shielded.extend(new.take(&path));
            }
        }
        g.tell_of_shielded(&shielded).await;
    }
    if !ignored.is_empty() {
        tell!(
            g,
            "The following paths are ignored by one of your .gitignore files:\n",
            bstr::join("\n", &ignored)
        );
        if g.advises("addignoredfile") {
            tell!(
                g,
                "hint: Use -f if you really want to add them.\nhint: Disable this message with \"git config advice.addIgnoredFile false\""
            );
        }
    }
    let mut changes = g.diff_work(None, &index, &paths, false).await?;
    changes.dedup_by(|a, b| a.new.path == b.new.path);
    let mut changed = Vec::new();
    for change in changes {
        changed.extend(is_open(&index, &change.new.path)?.then_some(change.new.path));
    }
    for path in changed.iter().chain(&new).filter(|_| !line.has("N")) {
        g.check_stageable(&index, path).await?;
    }
    // A file that may not be read is passed over with a notice, unless it was asked for by name.
    for part in paths.parts.iter().filter(|part| !part.excludes && !line.has("N")) {
        if (new.contains(&part.path) || changed.contains(&part.path)) && g.is_withheld(&part.path).await {
            g.tell_withheld(&part.path);
            return Err(exit!(
                128,
                "error: open(\"",
                part.path,
                "\"): Permission denied\nfatal: adding files failed"
            ));
        }
    }
    let (says, mut is_changed) = (is_dry || line.has("v"), !new.is_empty() || mode.is_some());
    for path in changed {
        let is_gone = g.state(&path, &Entry::new(index.item(&path))).await? == State::Missing;
        if if is_gone { line.has("ignore-removal") } else { line.has("N") } {
            continue;
        }
        is_changed = true;
        if (is_dry || g.stage(&mut index, &path).await?) && says {
            say!(g, if is_gone { "remove '" } else { "add '" }, path, "'\n");
        }
    }
    for path in &new {
        if !is_dry {
            add_new(g, &line, &mut index, path).await?;
        }
        if says && (is_dry || index.has(path) || !g.is_withheld(path).await) {
            say!(g, "add '", path, "'\n");
        }
    }
    for (path, entry) in &mut index.entries {
        if let Some(mode) =
            mode.filter(|_| entry.item.is_file() && (line.has("sparse") || !entry.is(SKIPPED)))
            && paths.matches(path)?
        {
            (entry.item.mode, index.tree) = (mode, None);
        }
    }
    if is_changed && !is_dry {
        g.put_index(&mut index).await?;
    }
    Ok(u8::from(!ignored.is_empty() || !shielded.is_empty()))
}
