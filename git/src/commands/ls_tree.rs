//! `git ls-tree`.

use super::listing::Listing;
use super::prelude::*;
use crate::options::{NUL, optional, value};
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
        value("", "format", "show these fields, such as %(objectname) %(path)"),
        flag("", "full-name", "show paths from the top"),
        flag("", "full-tree", "take them from the top too"),
        optional("", "abbrev", "shorten ids"),
        NUL,
    ],
);

pub fn entry_line(item: Item, id: &str) -> String {
    format!("{:06o} {} {id}", item.mode, item.kind())
}

/// The format that a line asks for.
fn format(line: &Line) -> Result<&[u8]> {
    let styles = Vec::from_iter(["long", "name-only", "object-only"].into_iter().filter(|key| line.has(key)));
    Ok(match (line.value("format"), &styles[..]) {
        (_, [one, other, ..]) => {
            return Err(exit!(
                129,
                "error: options '--",
                other,
                "' and '--",
                one,
                "' cannot be used together"
            ));
        }
        (Some(_), [_]) => {
            return Err(exit!(129, "fatal: --format can't be combined with other format-altering options"));
        }
        (Some(format), _) => format,
        (_, ["name-only"]) => b"%(path)",
        (_, ["object-only"]) => b"%(objectname)",
        (_, ["long"]) => b"%(objectmode) %(objecttype) %(objectname) %(objectsize:padded)\t%(path)",
        _ => b"%(objectmode) %(objecttype) %(objectname)\t%(path)",
    })
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, format) = (line.words(), format(&line)?);
    let (name, words) = words.split_first().ok_or_else(|| line.usage())?;
    let id = g.resolve(name).await?.ok_or_else(|| fatal!("Not a valid object name ", name))?;
    let tree = g.peel(id, Some(Kind::Tree)).await?.ok_or_else(|| fatal!("not a tree object"))?;
    if line.has("full-tree") {
        g.prefix.clear();
    }
    g.p.env_mut().set("GIT_NOGLOB_PATHSPECS", "1");
    let (paths, listing) = (g.pathspec_here(words)?, Listing::new(g, &line, format)?);
    let mut pending = g.entries(tree, b"").await?;
    pending.reverse();
    while let Some((path, item)) = pending.pop() {
        let is_tree = item.mode == TREE;
        let is_above = is_tree && paths.parts.iter().any(|part| part.path.starts_with(&path));
        if !is_above
            && !paths.matches(&if item.kind() == Kind::Commit { cat!(path, "/") } else { path.clone() })?
        {
            continue;
        }
        let enters = is_tree && (is_above || line.has("r"));
        if if enters {
            line.has("t") || line.has("d") && line.has("r")
        } else {
            !line.has("d") || item.kind() != Kind::Blob
        } {
            listing.show(g, "", &path, item, 0).await?;
        }
        if enters {
            pending.extend(g.entries(item.id, &path).await?.into_iter().rev());
        }
    }
    Ok(0)
}
