//! `git notes`.

use super::prelude::*;
use crate::fail::refuse;
use crate::history::decorate::notes_ref;
use crate::message::strip;
use crate::options::value;
use crate::store::tree::{FILE, Files, Item};
use crate::store::{Id, Kind, parse_id};

pub const SPEC: Spec = spec(
    "git notes",
    "attach text to commits",
    "[list | show | add | append | copy | remove | get-ref] [<object>]",
    &[
        value("", "ref", "keep them under this reference"),
        value("m", "message", "a paragraph of the note"),
        value("F", "file", "a file that holds the note"),
        flag("f", "force", "replace a note"),
        flag("", "ignore-missing", "with remove: pass over objects without one"),
    ],
);

async fn object(g: &mut Git, word: Option<&Vec<u8>>) -> Result<Id> {
    let name = word.map_or(&b"HEAD"[..], |word| word);
    g.resolve(name).await?.ok_or_else(|| fatal!("failed to resolve '", name, "' as a valid ref."))
}

/// The text of the note that `add`, `append` or `copy` is to leave.
async fn new_text(g: &mut Git, line: &Line, verb: &[u8], tree: Id, id: Id) -> Result<Vec<u8>> {
    let old = g.note(tree, id).await?.map(|old| old.to_vec());
    if old.is_some() && verb != b"append" {
        if !line.has("f") {
            let advice = ". Use '-f' to overwrite existing notes";
            return Err(exit!(
                1,
                "error: Cannot ",
                verb,
                " notes. Found existing notes for object ",
                id,
                advice
            ));
        }
        tell!(g, "Overwriting existing notes for object ", id);
    }
    if verb == b"copy" {
        let source = object(g, line.words().get(1)).await?;
        let none = || exit!(1, "error: missing notes on source object ", source, ". Cannot copy.");
        return Ok(g.note(tree, source).await?.ok_or_else(none)?.to_vec());
    }
    let given = g.given_message(line).await?.ok_or_else(|| refuse("a note without -m or -F"))?;
    Ok(strip(&cat!(old.filter(|_| verb == b"append").unwrap_or_default(), "\n", given), None))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, name) = (line.words(), line.value("ref").map_or(g.usual_notes_ref(), notes_ref));
    let (verb, rest) = words.split_first().map_or((&b"list"[..], &[][..]), |(verb, rest)| (verb, rest));
    if !name.starts_with(b"refs/notes/") {
        die!("refusing to ", verb, " notes in ", name, " (outside of refs/notes/)");
    }
    let tip = g.ref_id(&name).await?;
    let (tree, mut out) = (g.tree_of(tip).await?, Vec::new());
    let (id, text) = match (verb, rest) {
        (b"get-ref", []) => (None, cat!(name, "\n")),
        (b"list", []) => {
            for (path, item) in g.files(tree, &g.everything()).await? {
                parse_id(&path.replace("/", "")).iter().for_each(|id| put!(out, item.id, " ", id, "\n"));
            }
            (None, out)
        }
        (b"list" | b"show", [] | [_]) => {
            let id = object(g, rest.first()).await?;
            let none = || exit!(1, "error: no note found for object ", id, ".");
            let blob = g.find_note(tree, id).await?.ok_or_else(none)?.1;
            (
                None,
                if verb == b"list" {
                    cat!(blob, "\n")
                } else {
                    g.note(tree, id).await?.unwrap_or_default().to_vec()
                },
            )
        }
        (b"add" | b"append", [] | [_]) | (b"copy", [_] | [_, _]) => {
            let id = object(g, rest.get(usize::from(verb == b"copy"))).await?;
            (Some(id), Box::pin(new_text(g, &line, verb, tree, id)).await?)
        }
        (b"remove", [] | [_]) => (Some(object(g, rest.first()).await?), Vec::new()),
        (b"edit" | b"merge" | b"prune", _) => return Err(refuse(format_args!("'notes {}'", verb.as_bstr()))),
        _ => return Err(line.usage()),
    };
    let Some(id) = id else { return Ok(g.p.write(&text).await.map(|()| 0)?) };
    let old = g.find_note(tree, id).await?;
    if text.is_empty() {
        let typed = if verb == b"remove" { rest.first().cloned().unwrap_or(cat!("HEAD")) } else { cat!(id) };
        if old.is_none() && verb == b"remove" {
            return Err(exit!(u8::from(!line.has("ignore-missing")), "Object ", typed, " has no note"));
        }
        tell!(g, "Removing note for object ", typed);
    }
    let item = if text.is_empty() {
        Item::ABSENT
    } else {
        Item { mode: FILE, id: g.put_object(Kind::Blob, &text).await? }
    };
    let tree = Box::pin(g.edit_tree(tree, &Files::from([(old.map_or(cat!(id), |old| old.0), item)]))).await?;
    let why =
        cat!("Notes ", if text.is_empty() { "removed" } else { "added" }, " by 'git notes ", verb, "'\n");
    let people = [g.identity("author", true)?, g.identity("committer", true)?];
    let commit = g.put_commit(tree, tip.as_slice(), &people, &why).await?;
    g.set_ref(&name, commit, &cat!("notes: ", why)).await.map(|()| 0)
}
