//! The plumbing that makes objects: `hash-object`, `write-tree` and `commit-tree`.

use super::prelude::*;
use crate::options::value;
use crate::store::{HASH as ALGORITHM, Kind, NULL};
use crate::work::filter::Direction;

pub const HASH: Spec = spec(
    "git hash-object",
    "give the id that a file would have",
    "[<file>...]",
    &[
        flag("w", "", "store it too"),
        value("t", "", "its type, which is otherwise blob"),
        flag("", "stdin", "read it from standard input"),
        flag("", "no-filters", "convert nothing"),
    ],
);

pub const WRITE_TREE: Spec = spec("git write-tree", "store the index as a tree", "", &[]);

pub const COMMIT_TREE: Spec = spec(
    "git commit-tree",
    "store a commit",
    "<tree>",
    &[
        value("p", "", "a parent"),
        value("m", "", "a paragraph of the message"),
        value("F", "", "a file that holds the message"),
    ],
);

pub async fn hash(g: &mut Git, line: Line) -> Result {
    let name = line.value("t").unwrap_or(b"blob");
    let kind = Kind::from_bytes(name).map_err(|_| fatal!("invalid object type \"", name, "\""))?;
    for file in line.has("stdin").then(|| cat!("-")).into_iter().chain(line.words()) {
        let mut bytes = g
            .try_read(&g.typed_path(&file))
            .await
            .map_err(|errno| fatal!("could not open '", file, "' for reading: ", errno))?;
        if let (Ok(path), true) =
            (g.tree_path(&file), kind == Kind::Blob && file != b"-" && !line.has("no-filters"))
        {
            g.check_no_filter(&path, Direction::Clean).await?;
            bytes = g.clean(&path, bytes, NULL, line.has("w")).await?;
        }
        g.charge(if kind == Kind::Blob { 0 } else { bytes.len() * 16 })?;
        if gix_object::ObjectRef::from_bytes(&bytes, kind, ALGORITHM).is_err() {
            die!("refusing to create malformed object");
        } else if line.has("w") {
            g.need_repository()?;
            g.put_object(kind, &bytes).await?;
        }
        say!(g, g.hash(kind, &bytes)?, "\n");
    }
    Ok(0)
}

pub async fn write_tree(g: &mut Git, _: Line) -> Result {
    let index = g.index().await?;
    if !index.conflicts.is_empty() {
        die!("git-write-tree: error building trees");
    }
    say!(g, g.put_tree(&index.files()).await?, "\n");
    Ok(0)
}

pub async fn commit_tree(g: &mut Git, line: Line) -> Result {
    let [name] = &line.words()[..] else { die!("must give exactly one tree") };
    let tree =
        g.resolve_as(name, Kind::Tree).await?.ok_or_else(|| fatal!("not a valid object name ", name))?;
    let mut parents = Vec::new();
    for name in Vec::from_iter(line.values("p")) {
        let id = g
            .resolve_as(name, Kind::Commit)
            .await?
            .ok_or_else(|| fatal!("not a valid object name ", name))?;
        parents.extend((!parents.contains(&id)).then_some(id));
    }
    let message = match g.given_message(&line).await? {
        Some(message) => message,
        None => g.read_stdin().await?.to_vec(),
    };
    let people = [g.identity("author", true)?, g.identity("committer", true)?];
    say!(g, g.put_commit(tree, &parents, &people, &message).await?, "\n");
    Ok(0)
}
