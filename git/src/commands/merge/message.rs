//! What is being merged, and the message that says so.

use crate::bytes::number;
use crate::commands::prelude::*;
use crate::history::pretty::Format;
use crate::store::object::split_message;
use crate::store::{Id, Kind, parse_id};

/// The kinds of thing that a title names, in its order, each with its plural.
const KINDS: [(&str, &str); 4] = [
    ("branch ", "branches "),
    ("remote-tracking branch ", "remote-tracking branches "),
    ("tag ", "tags "),
    ("commit ", "commits "),
];

/// A commit to be merged.
pub struct Head {
    pub id: Id,
    /// The object that was named, which may be a tag.
    pub named: Id,
    /// What the user called it.
    pub name: Vec<u8>,
    /// Such as `branch 'topic' of .`, in the words of `FETCH_HEAD`.
    description: Vec<u8>,
    /// Whether it is an annotated tag that this repository does not keep, so that only a merge commit can record it.
    pub is_foreign_tag: bool,
}

async fn describe(g: &mut Git, name: &[u8], is_tag: bool) -> Result<Vec<u8>> {
    let name = &g.expand_shorthand(name).await?[..];
    let full = g.full_ref_name(name).await?.unwrap_or_default();
    for (start, kind) in ["refs/heads/", "refs/remotes/", "refs/tags/"].iter().zip(KINDS) {
        if full.starts_with(start.as_bytes()) {
            return Ok(cat!(kind.0, "'", name, "' of ."));
        }
    }
    let (branch, steps) = match name.rsplit_once_str("~") {
        _ if name.ends_with(b"^") => (name.trim_end_with(|sign| sign == '^'), Some(1)),
        Some((branch, b"")) => (branch, Some(1)),
        Some((branch, steps)) => (branch, number::<u32>(steps)),
        None => (name, None),
    };
    if steps.is_some() && g.ref_id(&cat!("refs/heads/", branch)).await?.is_some() {
        return Ok(cat!("branch '", branch, if steps == Some(0) { "' of ." } else { "' (early part) of ." }));
    }
    Ok(cat!(if is_tag { "tag '" } else { "commit '" }, name, "'"))
}

async fn head(g: &mut Git, name: &[u8], description: Option<&[u8]>) -> Result<Head> {
    let named = g.resolve(name).await?;
    let id = if let Some(named) = named { g.peel(named, Some(Kind::Commit)).await? } else { None };
    let Some((named, id)) = named.zip(id) else {
        let mut text = cat!("merge: ", name, " - not something we can merge");
        let mut alike = Vec::from_iter(g.list_refs(b"refs/remotes/").await?.into_keys());
        alike.retain(|full| full.ends_with(&cat!("/", name)));
        if !alike.is_empty() {
            put!(text, "\n\nDid you mean ", if alike.len() == 1 { "this?" } else { "one of these?" });
        }
        for full in alike {
            put!(text, "\n\t", g.shorten_ref(&full).await?);
        }
        return Err(exit!(1, text));
    };
    let mut is_foreign_tag = false;
    if named != id {
        let tag = g.object(named).await?.1;
        let own = cat!("refs/tags/", crate::store::object::header_field(&tag, "tag").unwrap_or_default());
        is_foreign_tag = g.ref_id(&own).await? != Some(named);
    }
    let description =
        if let Some(text) = description { text.to_vec() } else { describe(g, name, named != id).await? };
    Ok(Head { id, named, name: name.to_vec(), description, is_foreign_tag })
}

/// The commits that the words name. With no word it is the upstream, and `FETCH_HEAD` may stand for several.
pub async fn heads(g: &mut Git, mut words: Vec<Vec<u8>>) -> Result<Vec<Head>> {
    if words.is_empty() {
        let current = g.head().await?;
        words.push(match current.branch() {
            _ if g.config.flag("merge.defaulttoupstream") == Some(false) => {
                die!("No commit specified and merge.defaultToUpstream not set.")
            }
            None => die!("No current branch."),
            Some(branch) => g.upstream(branch).ok_or_else(|| fatal!("No remote for the current branch."))?,
        });
    }
    let mut heads = Vec::new();
    if words == [b"FETCH_HEAD"] {
        for line in g.read_state("FETCH_HEAD").await?.unwrap_or_default().lines() {
            if let Some((id, description)) =
                line.split_once_str("\t\t").filter(|(id, _)| parse_id(id).is_some())
            {
                g.charge(line.len())?;
                heads.push(Box::pin(head(g, id, Some(description))).await?);
            }
        }
        if g.has_state("FETCH_HEAD").await {
            return Ok(heads);
        }
    }
    for word in &words {
        heads.push(Box::pin(head(g, if word == b"-" { b"@{-1}" } else { word }, None)).await?);
    }
    Ok(heads)
}

/// What a description names, if anything more than a repository, and the repository.
fn split_description(head: &Head) -> (&[u8], &[u8]) {
    head.description.split_once_str(" of ").unwrap_or((b"", &head.description))
}

fn title(heads: &[Head]) -> Vec<u8> {
    let mut sources = Vec::<(&[u8], Vec<&[u8]>)>::new();
    for (what, source) in heads.iter().map(split_description) {
        match sources.iter_mut().find(|known| known.0 == source) {
            Some(known) => known.1.push(what),
            None => sources.push((source, vec![what])),
        }
    }
    let phrase = |(source, things): &(&[u8], Vec<&[u8]>)| {
        let mut parts = Vec::from_iter(things.contains(&&b""[..]).then(|| cat!("HEAD")));
        let is_plain = |thing: &[u8]| {
            !thing.is_empty() && !KINDS.iter().any(|kind| thing.starts_with(kind.0.as_bytes()))
        };
        for (one, many) in KINDS {
            let names = things.iter().filter_map(|&thing| {
                thing.strip_prefix(one.as_bytes()).or((one == "commit " && is_plain(thing)).then_some(thing))
            });
            match &Vec::from_iter(names)[..] {
                [] => {}
                [only] => parts.push(cat!(one, only)),
                [most @ .., last] => parts.push(cat!(many, bstr::join(", ", most), " and ", last)),
            }
        }
        match &bstr::join(", ", parts)[..] {
            b"HEAD" => source.to_vec(),
            named if *source == b"." => named.to_vec(),
            named => cat!(named, " of ", source),
        }
    };
    cat!("Merge ", bstr::join("; ", sources.iter().map(phrase)))
}

/// The subjects of the commits that merging `other` brings.
async fn log(g: &mut Git, head: Id, other: &Head, most: usize) -> Result<Vec<u8>> {
    let (what, source) = split_description(other);
    let mut name =
        what.strip_prefix(b"branch ").or(what.strip_prefix(b"remote-tracking branch ")).unwrap_or(what);
    if what.is_empty() {
        name = source;
    } else if source == b"." {
        name = name.strip_prefix(b"'").and_then(|name| name.strip_suffix(b"'")).unwrap_or(name);
    }
    let (mut subjects, mut text) = (Vec::new(), cat!("\n* ", name));
    if !what.is_empty() && source != b"." {
        put!(text, " of ", source);
    }
    for id in g.between(&[head], &[other.id]).await? {
        let commit = g.commit(id).await?;
        subjects.extend((commit.parents.len() < 2).then(|| commit.subject()));
    }
    put!(
        text,
        ":",
        if subjects.len() > most { cat!(" (", subjects.len(), " commits)") } else { Vec::new() },
        "\n"
    );
    let description = g.config.get(cat!("branch.", name, ".description"));
    for line in
        description.filter(|_| g.config.flag("merge.branchdesc") == Some(true)).unwrap_or_default().lines()
    {
        put!(text, "  : ", line, "\n");
    }
    subjects.iter().take(most).for_each(|subject| put!(text, "  ", subject, "\n"));
    Ok(cat!(text, if subjects.len() > most { "  ...\n" } else { "" }))
}

/// The first line of a merge's message.
async fn subject(g: &mut Git, line: &Line, others: &[Head]) -> Result<Vec<u8>> {
    let current = g.head().await?;
    let into = line.value("into-name").or(current.branch()).unwrap_or(b"HEAD");
    let mut is_unsaid =
        g.config.all("merge.suppressdest").next().is_none() && matches!(into, b"master" | b"main");
    for pattern in g.config.all("merge.suppressdest").filter_map(|setting| setting.value.as_deref()) {
        let matches = || {
            hermitsh_engines::git_files::Pattern::new(&cat!("/", pattern), false, &g.meter)?
                .matches(into, false, &g.meter)
        };
        is_unsaid = !pattern.is_empty() && (is_unsaid || matches()?);
    }
    Ok(cat!(title(others), if is_unsaid { Vec::new() } else { cat!(" into ", into) }, "\n"))
}

pub async fn of_merge(g: &mut Git, line: &Line, head: Id, others: &[Head]) -> Result<Vec<u8>> {
    let given = g.given_message(line).await?;
    let configured = g.config.all("merge.log").chain(g.config.all("merge.summary")).next_back();
    let most = match (line.switch("log"), configured) {
        (Some(true), _) => line.integer("log")?.unwrap_or(20),
        (None, Some(setting)) => {
            let value = setting.value.as_deref();
            value.and_then(number).unwrap_or(if crate::config::truth(value) == Some(true) { 20 } else { 0 })
        }
        _ => 0,
    };
    let has_tags = given.is_none() || most > 0;
    let mut text = if let Some(text) = given { text } else { subject(g, line, others).await? };
    for other in others.iter().filter(|other| has_tags && other.named != other.id) {
        let tag = g.object(other.named).await?.1;
        let body = split_message(&tag).1;
        put!(text, "\n", body.split_once_str("-----BEGIN ").map_or(body, |(unsigned, _)| unsigned));
    }
    for other in others.iter().filter(|_| most > 0) {
        put!(text, Box::pin(log(g, head, other, most)).await?);
    }
    Ok(text)
}

pub async fn of_squash(g: &mut Git, head: Id, others: &[Head]) -> Result<Vec<u8>> {
    let mut text = cat!("Squashed commit of the following:\n");
    for id in g.between(&[head], &Vec::from_iter(others.iter().map(|other| other.id))).await? {
        put!(text, "\ncommit ", id, "\n", g.formatted(id, Format::Medium).await?);
    }
    Ok(text)
}

/// The comment for someone who edits the message.
pub fn instructions(g: &Git, cleanup: Option<&[u8]>) -> Vec<u8> {
    let ask = "Please enter a commit message to explain why this merge is necessary,\n\
        especially if it merges an updated upstream into a topic branch.\n\n";
    match cleanup {
        Some(b"scissors") => {
            cat!(g.scissors(), g.commented(&cat!("\n", ask, "An empty message aborts the commit.\n")))
        }
        _ => g.commented(&cat!(
            ask,
            "Lines starting with '",
            g.comment_sign(),
            "' will be ignored, and an empty message aborts\nthe commit.\n"
        )),
    }
}
