//! `git worktree prune` and `git worktree repair`.

use hermitsh_engines::git_files::linked_git_dir;
use hermitsh_kernel::{Errno, path};

use crate::commands::prelude::*;
use crate::work_trees::WorkTree;

/// Why the work tree whose git directory is `dir` may be pruned, if it may.
pub async fn flaw(g: &mut Git, line: &Line, dir: &[u8]) -> Result<Option<Vec<u8>>> {
    let file = cat!(dir, "/gitdir");
    if !g.p.stat(dir).await.is_ok_and(|found| found.is_dir()) {
        return Ok(Some(cat!("not a valid directory")));
    } else if g.exists(&cat!(dir, "/locked")).await {
        return Ok(None);
    }
    let tree = match (g.linked_tree(dir.to_vec()).await, g.try_read(&file).await) {
        (Some(tree), _) => tree,
        (_, Err(Errno::ENOENT)) => return Ok(Some(cat!("gitdir file does not exist"))),
        (_, Err(errno)) => return Ok(Some(cat!("unable to read gitdir file (", errno, ")"))),
        _ => return Ok(Some(cat!("invalid gitdir file"))),
    };
    let expiry = match line.value("expire") {
        None | Some(b"now" | b"all") => i64::MAX,
        Some(b"never" | b"false") => i64::MIN,
        Some(date) => g.parse_moment(date)?,
    };
    let is_recent = g.p.stat(&cat!(dir, "/index")).await.is_ok_and(|index| index.modified.seconds > expiry);
    let is_kept = tree.is_out_of_reach || is_recent || g.exists(&path::join(&tree.place, b".git")).await;
    Ok((!is_kept).then(|| cat!("gitdir file points to non-existent location")))
}

pub async fn prune(g: &mut Git, line: &Line) -> Result {
    let (all, mut places) = (g.path("worktrees"), vec![g.work_trees().await?.swap_remove(0).place]);
    for entry in g.p.fs().read_dir(&all).await.unwrap_or_default() {
        let dir = path::join(&all, &entry.name);
        let mut flaw = Box::pin(flaw(g, line, &dir)).await?;
        if let Some(tree) = g.linked_tree(dir.clone()).await.filter(|_| flaw.is_none()) {
            if tree.is_out_of_reach {
                g.inexact(format_args!(
                    "the work tree {} is outside the sandbox, and was kept",
                    tree.place.as_bstr()
                ));
            } else if places.contains(&tree.place) && super::lock_of(g, &tree).await?.is_none() {
                flaw = Some(cat!("duplicate entry"));
            }
            g.p.work(places.len()).await;
            places.push(tree.place);
        }
        let Some(flaw) = flaw else { continue };
        if line.has("n") || line.has("v") {
            tell!(g, "Removing worktrees/", entry.name, ": ", flaw);
        }
        if !line.has("n") {
            super::delete(g, &dir).await?;
        }
    }
    if !line.has("n") {
        // This fails, as it should, while there are others.
        let _ = g.p.fs().rmdir(&all).await;
    }
    Ok(0)
}

/// Mends the git directory's name for the work tree at a place. Gives what there is to say.
async fn repair_place(g: &mut Git, typed: &[u8]) -> Result<Vec<u8>> {
    let (place, trees) = (g.real_path(typed).await, g.work_trees().await?);
    let file = path::join(&place, b".git");
    let lost = |why: &str| Ok(cat!("error: unable to locate repository; .git ", why, ": ", file, "\n"));
    if trees[0].place == place || g.cwd == g.dir && typed == b"." {
        return Ok(Vec::new());
    } else if !g.exists(&place).await {
        return Ok(cat!("error: not a valid path: ", typed, "\n"));
    }
    let Some(text) = g.read(&file).await? else {
        return lost(if g.exists(&file).await { "is not a file" } else { "file broken" });
    };
    let Some(named) = linked_git_dir(&text) else { return lost("file broken") };
    // If the repository has moved too, the name of the work tree is still that of its git directory.
    let dir = match g.repository_in(&place).await? {
        Some((dir, _)) => dir,
        None => g.path(cat!("worktrees/", path::basename(named))),
    };
    if !g.exists(&cat!(dir, "/commondir")).await {
        return lost("file does not reference a repository");
    }
    let flaw = match g.linked_tree(dir.clone()).await {
        Some(tree) if tree.place == place => return Ok(Vec::new()),
        Some(_) => "incorrect",
        None => "unreadable",
    };
    let link = cat!(dir, "/gitdir");
    g.write(&link, &cat!(g.path_for_link(&dir, &file), "\n"), 0o666).await?;
    Ok(cat!("repair: gitdir ", flaw, ": ", link, "\n"))
}

/// Mends a work tree's name for its git directory. Gives what there is to say.
async fn repair_tree(g: &mut Git, WorkTree { dir, place, .. }: &WorkTree) -> Result<Vec<u8>> {
    let Ok(found) = g.p.stat(place).await else { return Ok(Vec::new()) };
    let dir = g.real_path(dir).await;
    let flaw = match g.repository_in(place).await? {
        _ if !found.is_dir() => return Ok(cat!("error: not a directory: ", place, "\n")),
        _ if g.p.stat(&cat!(place, "/.git")).await.is_ok_and(|link| !link.is_file()) => {
            return Ok(cat!("error: .git is not a file: ", place, "\n"));
        }
        Some((named, _)) if g.real_path(&named).await == dir => return Ok(Vec::new()),
        Some(_) => "incorrect",
        None => "broken",
    };
    super::link(g, &dir, place).await?;
    Ok(cat!("repair: .git file ", flaw, ": ", place, "\n"))
}

pub async fn repair(g: &mut Git, places: &[Vec<u8>]) -> Result {
    let (mut said, own) = (Vec::new(), [g.top.clone().unwrap_or(cat!("."))]);
    for typed in if places.is_empty() { &own } else { places } {
        said.extend(Box::pin(repair_place(g, typed)).await?);
    }
    for tree in g.work_trees().await?.iter().skip(1) {
        said.extend(Box::pin(repair_tree(g, tree)).await?);
    }
    g.p.write_stderr(&said).await;
    Ok(said.lines().any(|line| line.starts_with(b"error")).into())
}
