//! `git checkout-index`.

use hermitsh_kernel::path;

use super::prelude::*;
use crate::bytes::ancestors;
use crate::options::{NUL, QUIET, value};
use crate::store::tree::{Item, LINK, PROGRAM, SUBMODULE};
use crate::work::checkout::Moves;
use crate::work::files::State;
use crate::work::filter::Direction;
use crate::work::index::{Index, SKIPPED, is_safe};

pub const SPEC: Spec = spec(
    "git checkout-index",
    "write files of the index to the work tree",
    "[--] [<file>...]",
    &[
        flag("a", "all", "write them all"),
        flag("f", "force", "replace files that are there"),
        flag("n", "no-create", "write only those that are there"),
        flag("u", "index", "note their times in the index"),
        value("", "prefix", "put this before each path, such as a directory and its slash"),
        value("", "stage", "write this stage of a conflict: 1, 2 or 3"),
        flag("", "ignore-skip-worktree-bits", "write skipped files too"),
        flag("", "stdin", "read the paths from standard input"),
        QUIET,
        NUL,
    ],
);

/// What the index has at a path and stage, or git's words for why there is nothing.
fn find(line: &Line, index: &Index, path: &[u8], stage: usize) -> Result<Item, Vec<u8>> {
    match (index.entries.get(path), index.conflicts.get(path), stage) {
        (None, None, _) => Err(cat!("is not in the cache")),
        (Some(entry), ..) if entry.is(SKIPPED) && !line.has("ignore-skip-worktree-bits") => {
            Err(cat!("has skip-worktree enabled; use '--ignore-skip-worktree-bits' to checkout"))
        }
        (Some(entry), _, 0) => Ok(entry.item),
        (.., 0) => Err(cat!("is unmerged")),
        (_, Some(stages), _) if stages[stage - 1].exists() => Ok(stages[stage - 1]),
        _ => Err(cat!("does not exist at stage ", stage)),
    }
}

/// Writes a copy of a file at `place`, which may be outside the work tree.
async fn export(g: &mut Git, inner: &[u8], item: Item, place: &[u8]) -> Result<()> {
    let failure = |errno| fatal!("unable to create file ", place, ": ", errno);
    if !is_safe(inner, item.mode) {
        return Err(exit!(128, "error: invalid path '", inner, "'"));
    } else if item.mode == SUBMODULE {
        return g.p.fs().mkdir_all(place).await.map_err(failure);
    }
    let bytes = g.readable_blob(inner, item.id).await?;
    g.p.fs().mkdir_all(path::dirname(place)).await.map_err(failure)?;
    if item.mode == LINK && g.config.flag("core.symlinks") != Some(false) {
        g.remove(place).await?;
        return g.p.fs().symlink(&bytes, place).await.map_err(failure);
    }
    g.check_no_filter(inner, Direction::Smudge).await?;
    let bytes = g.smudge(inner, bytes).await?;
    g.write(place, &bytes, if item.mode == PROGRAM { 0o777 } else { 0o666 }).await
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut words, prefix) = (line.words(), line.value("prefix").unwrap_or_default());
    let stage = match line.value("stage") {
        None => 0,
        Some(&[digit @ b'1'..=b'3']) => usize::from(digit - b'0'),
        Some(b"all") => {
            return Err(crate::fail::refuse_with("--stage=all", "`git show :2:FILE` prints a stage"));
        }
        Some(_) => die!("stage should be between 1 and 3 or all"),
    };
    if [line.has("a"), line.has("stdin"), !words.is_empty()].into_iter().filter(|&is_on| is_on).count() > 1 {
        die!("git checkout-index: don't mix '--all', '--stdin' and explicit filenames");
    } else if line.has("stdin") {
        words = g.read_paths(b"-", line.has("z")).await?;
    }
    let mut index = g.index().await?;
    let mut paths: Vec<_> = words.iter().map(|word| g.tree_path(word)).collect::<Result<_>>()?;
    paths.extend(
        index.paths().into_iter().filter(|path| line.has("a") && path.starts_with(&g.prefix)).cloned(),
    );
    let (mut moves, mut complaints) = (Moves::default(), Vec::new());
    for path in paths {
        let item = match find(&line, &index, &path, stage) {
            Ok(item) => item,
            Err(why) => {
                complaints
                    .extend((!line.has("a")).then(|| cat!("git checkout-index: ", path, " ", why, "\n")));
                continue;
            }
        };
        let (place, entry) = (cat!(prefix, path), index.entries.get(&path).filter(|_| prefix.is_empty()));
        if let Some(entry) = entry
            && g.actual_state(&path, entry).await? == State::Clean
        {
            continue;
        }
        let mut blocker = None;
        for dir in ancestors(&place).filter(|dir| dir.len() > prefix.len()) {
            blocker = blocker.or(g.p.lstat(dir).await.is_ok_and(|found| !found.is_dir()).then_some(dir));
        }
        let is_taken = blocker.is_some() || g.exists(&place).await;
        if is_taken && !line.has("f") {
            complaints.push(cat!(place, " already exists, no checkout\n"));
        } else if !is_taken && line.has("n") {
            continue;
        } else if prefix.is_empty() {
            moves.entries.extend(entry.filter(|_| line.has("u")).map(|&entry| (path.clone(), entry)));
            moves.files.insert(path, item);
        } else {
            if let Some(file) = blocker {
                g.remove(file).await?;
            }
            Box::pin(export(g, &path, item, &place)).await?;
        }
    }
    let plan = g.plan(moves).await?;
    if g.carry_out(&mut index, plan).await? {
        g.put_index(&mut index).await?;
    }
    if !line.has("q") {
        g.p.write_stderr(&complaints.concat()).await;
    }
    Ok(u8::from(!complaints.is_empty()))
}
