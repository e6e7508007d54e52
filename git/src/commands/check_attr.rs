//! `git check-attr`.

use super::prelude::*;
use crate::options::{NUL, value};
use crate::pathspec::PathStream;
use crate::work::attributes::{Attribute, is_valid_name};

pub const SPEC: Spec = spec(
    "git check-attr",
    "show the attributes of paths",
    "[<attribute>...] [--] <path>...",
    &[
        flag("a", "all", "show all that each path has"),
        flag("", "cached", "read the files of attributes from the index alone"),
        value("", "source", "read them from this tree"),
        flag("", "stdin", "read the paths from standard input"),
        NUL,
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut names, is_all, reads) = (line.words(), line.has("a"), line.has("stdin"));
    let count = match line.paths {
        None if is_all => 0,
        None if !reads => names.len().min(1),
        _ => line.operands.len(),
    };
    let words = names.split_off(count);
    let flaw = match (names.is_empty(), words.is_empty()) {
        (false, _) if is_all => Some(cat!("Attributes and --all both specified")),
        (true, _) if !is_all => Some(cat!("No attribute specified")),
        (_, false) if reads => Some(cat!("Can't specify files with --stdin")),
        (_, true) if !reads => Some(cat!("No file specified")),
        _ => None,
    };
    if let Some(flaw) = flaw {
        return Err(exit!(129, "error: ", flaw));
    } else if let Some(name) = names.iter().find(|name| !is_valid_name(name)) {
        return Err(exit!(255, "error: ", name, ": not a valid attribute name"));
    } else if names.contains(&cat!("builtin_objectmode")) {
        return Err(crate::fail::refuse_with("builtin_objectmode", "`git ls-files -s` shows modes"));
    } else if let Some(tree) = line.value("source") {
        g.resolve(tree).await?.ok_or_else(|| fatal!(tree, ": not a valid tree-ish source"))?;
        g.p.env_mut().set("GIT_ATTR_SOURCE", tree);
    }
    g.index().await?;
    g.work.takes_staged_attributes = line.has("cached");
    let mut words = PathStream::new(g, words, reads, line.has("z"))?;
    while let Some(word) = words.next(g).await? {
        let (path, mut text) = (g.tree_path(&word)?, Vec::new());
        let names = if is_all { Box::pin(g.attribute_names(&path)).await? } else { names.clone() };
        for name in names {
            let value = match g.attribute(&path, &name.to_str_lossy()).await? {
                Attribute::Unspecified if is_all => continue,
                Attribute::Unspecified => cat!("unspecified"),
                Attribute::Set => cat!("set"),
                Attribute::Unset => cat!("unset"),
                Attribute::Value(value) => value,
            };
            match line.has("z") {
                true => put!(text, word, "\0", name, "\0", value, "\0"),
                false => put!(text, g.quote(&word), ": ", name, ": ", value, "\n"),
            }
        }
        say!(g, text);
    }
    Ok(0)
}
