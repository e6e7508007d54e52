//! The plumbing that makes objects: `hash-object`, `mktree`, `write-tree` and `commit-tree`.

use super::prelude::*;
use crate::options::value;
use crate::store::tree::Item;
use crate::store::{HASH as ALGORITHM, Kind, NULL, parse_id};
use crate::work::filter::Direction;

pub const HASH: Spec = spec(
    "git hash-object",
    "give the id that a file would have",
    "[<file>...]",
    &[
        flag("w", "", "store it too"),
        value("t", "", "its type, which is otherwise blob"),
        flag("", "stdin", "read it from standard input"),
        flag("", "stdin-paths", "read the names of files from standard input"),
        value("", "path", "convert it as if it were at this path"),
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

pub const MKTREE: Spec = spec(
    "git mktree",
    "store a tree, given in the format of git ls-tree",
    "",
    &[crate::options::NUL, flag("", "missing", "allow objects that are not there")],
);

/// A path that may be in C's quotes.
pub fn unquoted(text: &[u8]) -> Vec<u8> {
    gix_quote::ansi_c::undo(text.as_bstr()).map_or(text.to_vec(), |(path, _)| path.to_vec())
}

pub async fn mktree(g: &mut Git, line: Line) -> Result {
    let (text, mut entries) = (g.read_stdin().await?, std::collections::BTreeMap::new());
    for row in text.split_str(if line.has("z") { "\0" } else { "\n" }) {
        let (head, name) = row.split_once_str("\t").unwrap_or_default();
        let name = if line.has("z") { name.to_vec() } else { unquoted(name) };
        let item = match Vec::from_iter(head.split_str(" "))[..] {
            _ if row.is_empty() => continue,
            [mode, _, id] if let Some((mode, id)) = crate::bytes::octal(mode).zip(parse_id(id)) => {
                Item { mode, id }
            }
            _ => die!("input format error: ", row),
        };
        match g.try_object(item.id).await?.map(|object| object.0) {
            _ if name.find_byteset(b"/\0").is_some() => die!("path ", name, " contains slash"),
            None if item.kind() != Kind::Commit && !line.has("missing") => {
                die!("entry '", name, "' object ", item.id, " is unavailable")
            }
            Some(kind) if kind != item.kind() => {
                die!(
                    "entry '",
                    name,
                    "' object ",
                    item.id,
                    " is a ",
                    kind,
                    " but specified type was (",
                    item.kind(),
                    ")"
                )
            }
            _ => g.charge(3 * row.len())?,
        }
        if item.kind() == Kind::Blob {
            Box::pin(g.check_placeable(&name, item)).await?;
        }
        let entry = cat!(format!("{:o} ", item.mode), name, "\0", item.id.as_bytes());
        entries.insert(cat!(name, if item.kind() == Kind::Tree { "/" } else { "" }), entry);
    }
    say!(g, g.put_object(Kind::Tree, &Vec::from_iter(entries.into_values().flatten())).await?, "\n");
    Ok(0)
}

pub async fn hash(g: &mut Git, line: Line) -> Result {
    let name = line.value("t").unwrap_or(b"blob");
    let kind = Kind::from_bytes(name).map_err(|_| fatal!("invalid object type \"", name, "\""))?;
    let mut files = Vec::from_iter(line.has("stdin").then(|| cat!("-")).into_iter().chain(line.words()));
    if line.has("stdin-paths") {
        let text = g.read_stdin().await?;
        g.charge(text.len().saturating_mul(32))?;
        files.extend(text.lines().map(unquoted));
    }
    for file in files {
        let mut bytes = g
            .try_read(&g.typed_path(&file))
            .await
            .map_err(|errno| fatal!("could not open '", file, "' for reading: ", errno))?;
        let place = line.value("path").unwrap_or(&file);
        if let (Ok(path), true) =
            (g.tree_path(place), kind == Kind::Blob && place != b"-" && !line.has("no-filters"))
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
