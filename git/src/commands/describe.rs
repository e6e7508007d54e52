//! `git describe`.

use std::collections::HashMap;

use super::prelude::*;
use crate::history::walk::{Rules, Walk};
use crate::options::{optional, value};
use crate::pattern::any_matches;
use crate::store::object::{Person, header_field};
use crate::store::{Id, Kind};
use crate::work::submodules::Ignoring;

pub const SPEC: Spec = spec(
    "git describe",
    "name a commit after the nearest tag",
    "[<commit>...]",
    &[
        flag("", "tags", "use lightweight tags too"),
        flag("", "all", "use any reference"),
        flag("", "always", "fall back on the short id"),
        flag("", "long", "show the distance even when it is zero"),
        flag("", "exact-match", "fail unless a tag is at the commit"),
        flag("", "first-parent", "follow only first parents"),
        optional("", "abbrev", "show this many digits, or with 0 only the tag"),
        optional("", "dirty", "add this, or -dirty, if there are changes"),
        value("", "match", "only tags that match"),
        value("", "exclude", "no tags that match"),
    ],
);

const CANDIDATES: usize = 10;

/// For each commit, its best name and that name's merit: annotated, then a tag, then the latest.
type Names = HashMap<Id, ((u8, i64), Vec<u8>)>;

async fn names(g: &mut Git, line: &Line) -> Result<Names> {
    let [wanted, unwanted] =
        ["match", "exclude"].map(|key| Vec::from_iter(line.values(key).map(<[u8]>::to_vec)));
    let (mut names, dir) = (Names::new(), if line.has("all") { "refs/" } else { "refs/tags/" });
    for (name, id) in g.list_refs(dir.as_bytes()).await? {
        let plain = crate::refs::plain(&name);
        let is_wanted = any_matches(&wanted, plain, &g.meter)?
            && (unwanted.is_empty() || !any_matches(&unwanted, plain, &g.meter)?);
        let Some(commit) = g.peel(id, Some(Kind::Commit)).await?.filter(|_| is_wanted) else { continue };
        let merit = match commit == id {
            true => (u8::from(name.starts_with(b"refs/tags/")), 0),
            false => (
                2,
                Person::parse(header_field(&g.object(id).await?.1, "tagger").unwrap_or_default())
                    .date
                    .seconds,
            ),
        };
        if names.get(&commit).is_none_or(|known| known.0 < merit) {
            names.insert(commit, (merit, name[dir.len()..].to_vec()));
        }
    }
    Ok(names)
}

async fn count(g: &mut Git, starts: &[(Id, bool)], first_parent: bool) -> Result<usize> {
    let (mut walk, mut count) = (Walk::new(g, starts, Rules { first_parent, ..Rules::default() }).await?, 0);
    while walk.next(g).await?.is_some() {
        count += 1;
    }
    Ok(count)
}

async fn describe(g: &mut Git, line: &Line, names: &Names, id: Id) -> Result<Vec<u8>> {
    let (least, first_parent, digits) = (
        if line.has("tags") || line.has("all") { 0 } else { 2 },
        line.has("first-parent"),
        line.integer("abbrev")?,
    );
    let mut walk = Walk::new(g, &[(id, false)], Rules { first_parent, ..Rules::default() }).await?;
    let (mut found, mut has_lightweight) = (Vec::new(), false);
    while found.len() < CANDIDATES.min(names.len())
        && let Some(commit) = walk.next(g).await?
    {
        match names.get(&commit.id) {
            Some((merit, name)) if merit.0 >= least => {
                found.push((count(g, &[(commit.id, true), (id, false)], first_parent).await?, name))
            }
            other => has_lightweight |= other.is_some(),
        }
        if found.is_empty() && line.has("exact-match") {
            die!("no tag exactly matches '", id, "'");
        } else if found.first().is_some_and(|first| first.0 == 0) {
            break;
        }
    }
    let short = g.abbreviate(id, digits.map(|digits| if digits == 0 { 40 } else { digits })).await?;
    Ok(match found.into_iter().min_by_key(|candidate| candidate.0) {
        Some((distance, name)) if digits == Some(0) || distance == 0 && !line.has("long") => name.clone(),
        Some((distance, name)) => cat!(name, "-", distance, "-g", short),
        None if line.has("always") => short.into(),
        None if has_lightweight => die!(
            "No annotated tags can describe '",
            id,
            "'.\nHowever, there were unannotated tags: try --tags."
        ),
        None => die!("No tags can describe '", id, "'.\nTry --always, or create some tags."),
    })
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (names, mut words, mut mark) = (names(g, &line).await?, line.words(), &b""[..]);
    if names.is_empty() && !line.has("always") {
        die!("No names found, cannot describe anything.");
    } else if line.has("dirty") && !words.is_empty() {
        die!("option '--dirty' and commit-ishes cannot be used together");
    } else if line.has("dirty") {
        let (index, tree, all) = (g.index().await?, g.head_tree().await?, g.everything());
        let files = g.files(tree, &all).await?;
        let mut changes = g.diff_work(Some(&files), &index, &all, false).await?;
        g.add_dirt(&mut changes, &index, &all, Ignoring::UNTRACKED).await?;
        if !changes.is_empty() {
            mark = line.value("dirty").unwrap_or(b"-dirty");
        }
    }
    words.extend(words.is_empty().then(|| cat!("HEAD")));
    for word in words {
        let id = g
            .resolve_as(&word, Kind::Commit)
            .await?
            .ok_or_else(|| fatal!("Not a valid object name ", word))?;
        say!(g, describe(g, &line, &names, id).await?, mark, "\n");
    }
    Ok(0)
}
