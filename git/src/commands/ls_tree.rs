//! `git ls-tree`.

use super::prelude::*;
use crate::bytes::relative;
use crate::options::{NUL, optional};
use crate::store::Kind;
use crate::store::tree::{Item, TREE};

pub const SPEC: Spec = spec(
    "git ls-tree",
    "list a tree",
    "<tree> [<path>...]",
    &[
        flag("r", "", "go into subtrees"),
        flag("t", "", "show the trees that are gone into"),
        flag("d", "", "show only trees"),
        flag("l", "long", "show sizes"),
        flag("", "name-only", "show only paths").aliases(&["name-status"]),
        flag("", "object-only", "show only ids"),
        flag("", "full-name", "show paths from the top"),
        flag("", "full-tree", "take them from the top too"),
        optional("", "abbrev", "shorten ids"),
        NUL,
    ],
);

pub fn entry_line(item: Item, id: &str) -> String {
    format!("{:06o} {} {id}", item.mode, item.kind())
}

async fn show(g: &mut Git, line: &Line, path: &[u8], item: Item) -> Result<()> {
    let id =
        g.abbreviate(item.id, if line.has("abbrev") { line.integer("abbrev")? } else { Some(40) }).await?;
    let mut path = relative(path, if line.has("full-name") { b"" } else { &g.prefix });
    path.truncate(path.len() - usize::from(item.mode == TREE && !path.ends_with(b"./")));
    let name = g.record(&path, line.has("z"));
    match line.last_of(&["long", "name-only", "object-only"]) {
        Some("name-only") => say!(g, name),
        Some("object-only") => say!(g, g.record(id.as_bytes(), line.has("z"))),
        Some(_) => {
            let size =
                if item.kind() == Kind::Blob { g.blob(item.id).await?.len().to_string() } else { "-".into() };
            say!(g, entry_line(item, &id), format!(" {size:>7}\t"), name);
        }
        None => say!(g, entry_line(item, &id), "\t", name),
    }
    Ok(())
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let words = line.words();
    let (name, words) = words.split_first().ok_or_else(|| line.usage())?;
    let id = g.resolve(name).await?.ok_or_else(|| fatal!("Not a valid object name ", name))?;
    let tree = g.peel(id, Some(Kind::Tree)).await?.ok_or_else(|| fatal!("not a tree object"))?;
    if line.has("full-tree") {
        g.prefix.clear();
    }
    g.p.env_mut().set("GIT_LITERAL_PATHSPECS", "1");
    let paths = g.pathspec_here(words)?;
    let mut pending = g.entries(tree, b"").await?;
    pending.reverse();
    while let Some((path, item)) = pending.pop() {
        let is_tree = item.mode == TREE;
        let is_above = is_tree && paths.parts.iter().any(|part| part.path.starts_with(&path));
        if !is_above && !paths.matches(&path)? {
            continue;
        }
        let enters = is_tree && (is_above || line.has("r"));
        if if enters {
            line.has("t") || line.has("d") && line.has("r")
        } else {
            !line.has("d") || item.kind() != Kind::Blob
        } {
            show(g, &line, &path, item).await?;
        }
        if enters {
            pending.extend(g.entries(item.id, &path).await?.into_iter().rev());
        }
    }
    Ok(0)
}
