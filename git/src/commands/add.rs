//! `git add`.

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::ancestors;
use crate::fail::Fail;
use crate::options::value;
use crate::pathspec::{FROM_FILE, Pathspec};
use crate::store::tree::{FILE, Item, PROGRAM};
use crate::store::{EMPTY_BLOB, Kind, NULL};
use crate::work::ignore::ignores;
use crate::work::index::{Entry, INTENDED, Index, SKIPPED};
use crate::work::nested::Nested;
use crate::work::untracked::Search;

const NO_DIALOGUE: &str = "nothing is interactive; `git apply --cached` stages part of a file";

pub const INTERACTIVE: Opt = Opt::refused("p", "patch", NO_DIALOGUE);

pub const SPARSE: Opt = flag("", "sparse", "also take paths outside a sparse checkout");

pub const SPEC: Spec = spec(
    "git add",
    "stage files",
    "[--] <pathspec>...",
    tables!(
        &[
            flag("A", "all", "stage new, changed and deleted files, everywhere if no path is given")
                .aliases(&["no-ignore-removal"]),
            flag("u", "update", "stage only files that are tracked"),
            flag("", "ignore-removal", "stage no deletion").aliases(&["no-all"]),
            flag("f", "force", "add ignored files too"),
            flag("N", "intent-to-add", "only note that new files will be added"),
            flag("", "renormalize", "stage tracked files afresh, as their attributes now ask"),
            flag("", "refresh", "only note the times of unchanged files"),
            flag("n", "dry-run", "only say what would be staged"),
            flag("", "ignore-missing", "with that, say whether files that do not exist would be ignored"),
            flag("", "ignore-errors", "go on past files that cannot be read"),
            flag("", "no-warn-embedded-repo", "add another repository without a warning"),
            flag("v", "verbose", "say what is staged"),
            value("", "chmod", "+x or -x, in the index"),
            SPARSE,
            INTERACTIVE,
            Opt::refused("i", "interactive", NO_DIALOGUE),
            Opt::refused("e", "edit", NO_DIALOGUE),
        ],
        FROM_FILE
    ),
);

pub const STAGE: Spec = SPEC.named("git stage", "another name for add");

const EMBEDDED: &str = "
hint: You've added another git repository inside your current repository.
hint: Clones of the outer repository will not contain the contents of
hint: the embedded repository and will not know how to obtain it.
hint: If you meant to add a submodule, use:
hint:
hint: \tgit submodule add <url> PATH
hint:
hint: If you added this path by mistake, you can remove it from the
hint: index with:
hint:
hint: \tgit rm --cached PATH
hint:
hint: See \"git help submodule\" for more information.
hint: Disable this message with \"git config advice.addEmbeddedRepo false\"";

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
            Some(_) if line.has("u") || line.has("renormalize") => {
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
            None if line.has("ignore-missing") => {
                ignored.extend(ignores(&g.ignore_rule(path, false).await?.0).then(|| path.to_vec()))
            }
            None => die!("pathspec '", part.typed, "' did not match any files"),
        }
    }
    Ok(ignored)
}

/// Adds an untracked file or repository. Only the first repository `explains` itself.
async fn add_new(
    g: &mut Git,
    line: &Line,
    index: &mut Index,
    path: &[u8],
    explains: &mut bool,
) -> Result<()> {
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
        if !line.has("no-warn-embedded-repo") {
            let advice =
                if std::mem::take(explains) { EMBEDDED.as_bytes().replace("PATH", dir) } else { Vec::new() };
            tell!(g, "warning: adding embedded git repository: ", dir, advice);
        }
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

/// Stages a tracked file afresh, whatever its times say and whatever line endings it was stored with.
async fn renormalize(g: &mut Git, index: &mut Index, path: &[u8]) -> Result<bool> {
    let Some(old) = index.entries.get(path).copied().filter(|old| old.item.is_file()) else {
        return Ok(false);
    };
    if g.check_stageable(index, path).await? || g.is_withheld(path).await {
        return Ok(false);
    }
    index.insert(path, Entry::new(Item { id: NULL, ..old.item }))?;
    let staged = g.stage(index, path).await;
    if index.entries.get(path).is_some_and(|entry| entry.item.id == NULL) {
        index.insert(path, old)?;
    }
    staged.map(|_| index.item(path) != old.item)
}

/// `--refresh`, which stages nothing.
async fn refresh(g: &mut Git, line: &Line, index: &mut Index, paths: &Pathspec) -> Result {
    let changed = g.refresh(index, paths, false).await?;
    if let Some(part) = paths.unmatched(index.paths().into_iter())?.first() {
        die!("pathspec '", part.typed, "' did not match any files");
    } else if line.has("v") && !changed.is_empty() {
        let lines =
            changed.iter().flat_map(|(path, is_gone)| cat!(if *is_gone { "D\t" } else { "M\t" }, path, "\n"));
        say!(g, "Unstaged changes after refreshing the index:\n", Vec::from_iter(lines));
    }
    g.put_index(index).await.map(|()| 0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let words = g.given_paths(&line, line.words()).await?;
    let (mut paths, is_dry, is_afresh) = (g.pathspec(&words)?, line.has("n"), line.has("renormalize"));
    let keeps_removed = line.last_of(&["all", "ignore-removal"]) == Some("ignore-removal");
    if line.has("A") && line.has("u") {
        die!("options '-A' and '-u' cannot be used together");
    } else if line.has("ignore-missing") && !is_dry {
        die!("the option '--ignore-missing' requires '--dry-run'");
    } else if paths.is_empty() && (!line.has("A") || keeps_removed) && !line.has("u") {
        let hint = "\nhint: Maybe you wanted to say 'git add .'?\n\
            hint: Disable this message with \"git config advice.addEmptyPathspec false\"";
        tell!(g, "Nothing specified, nothing added.", if g.advises("addemptypathspec") { hint } else { "" });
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
    Box::pin(g.check_reachable(&index, &paths)).await?;
    paths.name_submodules(&index);
    if line.has("refresh") {
        return Box::pin(refresh(g, &line, &mut index, &paths)).await;
    }
    let mut new = if line.has("u") || is_afresh {
        BTreeSet::new()
    } else {
        g.untracked(&index, &paths, &search).await?.untracked
    };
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
    // Each tracked path to stage, and whether its file is gone.
    let mut changed = BTreeMap::from_iter(Box::pin(g.refresh(&mut index, &paths, false)).await?);
    for path in index.paths() {
        let is_stale =
            if is_afresh { index.item(path).is_file() } else { index.conflicts.contains_key(path) };
        if is_stale && paths.matches(path)? {
            changed.insert(path.clone(), g.file_at(path).await?.is_none());
        }
    }
    for path in Vec::from_iter(changed.keys().cloned()) {
        if !is_open(&index, &path)? {
            changed.remove(&path);
        }
    }
    for path in changed.keys().chain(&new).filter(|_| !line.has("N")) {
        g.check_stageable(&index, path).await?;
    }
    // A file that may not be read is passed over with a notice, unless it was asked for by name.
    for part in paths.parts.iter().filter(|part| !part.excludes && !line.has("N")) {
        if (new.contains(&part.path) || changed.contains_key(&part.path)) && g.is_withheld(&part.path).await {
            g.tell_withheld(&part.path);
            return Err(exit!(
                128,
                "error: open(\"",
                part.path,
                "\"): Permission denied\nfatal: adding files failed"
            ));
        }
    }
    let is_stuck = |&(path, &is_gone): &(&Vec<u8>, &bool)| {
        is_gone && keeps_removed && index.conflicts.contains_key(path)
    };
    if let Some((path, _)) = changed.iter().find(is_stuck) {
        die!("unable to stat '", path, "': No such file or directory");
    }
    changed.retain(|_, &mut is_gone| if is_gone { !keeps_removed } else { !line.has("N") });
    let goes_on = line
        .switch("ignore-errors")
        .or(g.config.flag("add.ignoreerrors"))
        .or(g.config.flag("add.ignore-errors"));
    let (mut status, mut explains) =
        (u8::from(!ignored.is_empty() || !shielded.is_empty()), g.advises("addembeddedrepo"));
    for (path, is_gone) in changed
        .iter()
        .map(|(path, &is_gone)| (path, Some(is_gone)))
        .chain(new.iter().map(|path| (path, None)))
    {
        let staged = match is_gone {
            _ if is_dry => Ok(true),
            Some(false) if is_afresh => Box::pin(renormalize(g, &mut index, path)).await,
            Some(_) => g.stage(&mut index, path).await,
            None => match Box::pin(add_new(g, &line, &mut index, path, &mut explains)).await {
                Ok(()) => Ok(index.has(path) || !g.is_withheld(path).await),
                Err(fail) => Err(fail),
            },
        };
        match staged {
            Ok(true) if is_dry || line.has("v") => {
                put!(*g.p.out(), if is_gone == Some(true) { "remove '" } else { "add '" }, path, "'\n")
            }
            Ok(_) => {}
            Err(Fail::Said(text, _)) if text.starts_with(b"error: ") && text.contains_str("\nfatal: ") => {
                let cause = text.lines_with_terminator().next().unwrap_or_default();
                let effect = if path.ends_with(b"/") {
                    Vec::new()
                } else {
                    cat!("error: unable to index file '", path, "'\n")
                };
                g.p.write_stderr(&cat!(cause, effect)).await;
                if goes_on != Some(true) {
                    die!(if is_gone.is_some() { "updating" } else { "adding" }, " files failed");
                }
                status = 1;
            }
            Err(fail) => return Err(fail),
        }
    }
    for (path, entry) in &mut index.entries {
        if let Some(mode) = mode.filter(|_| line.has("sparse") || !entry.is(SKIPPED))
            && paths.matches(path)?
        {
            if entry.item.is_file() {
                entry.item.mode = mode;
            } else {
                tell!(g, "error: cannot chmod ", line.value("chmod").unwrap_or_default(), " '", path, "'");
                status = 255;
            }
        }
    }
    if !is_dry && (index.is_refreshed || !changed.is_empty() || !new.is_empty() || mode.is_some()) {
        g.put_index(&mut index).await?;
    }
    Ok(status)
}
