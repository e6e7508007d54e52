//! `git describe` and `git name-rev`.

use super::prelude::*;
use crate::history::describe::{CANDIDATES, Query};
use crate::options::{optional, value};
use crate::store::{Id, Kind, parse_id};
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
        value("", "candidates", "weigh this many tags"),
        flag("", "contains", "name it after a tag that has it"),
        flag("", "first-parent", "follow only first parents"),
        optional("", "abbrev", "show this many digits, or with 0 only the tag"),
        optional("", "dirty", "add this, or -dirty, if there are changes"),
        value("", "match", "only tags that match"),
        value("", "exclude", "no tags that match"),
    ],
);

pub const NAME_REV: Spec = spec(
    "git name-rev",
    "name a commit after a reference that has it",
    "[<commit>...]",
    &[
        flag("", "name-only", "show only the name"),
        flag("", "tags", "use only tags"),
        value("", "refs", "only references that match"),
        value("", "exclude", "none that match"),
        flag("", "annotate-stdin", "name the ids in standard input"),
        flag("", "no-undefined", "fail if there is no name"),
        flag("", "always", "with that, fall back on the short id"),
    ],
);

/// Clocks may be wrong by this many seconds before a commit is thought too old to lead to another.
const SLOP: i64 = 86400;

fn patterns(line: &Line, key: &str) -> Vec<Vec<u8>> {
    line.values(key).map(<[u8]>::to_vec).collect()
}

/// Shows a name for each word, after the word unless `is_bare`. If `must`, there is no `undefined`.
async fn show_routes(
    g: &mut Git,
    query: &Query,
    words: &[Vec<u8>],
    peels: bool,
    [is_bare, must]: [bool; 2],
) -> Result {
    let (mut ids, mut oldest) = (Vec::<(&Vec<u8>, Id)>::new(), i64::MAX);
    for word in words {
        let Some(id) = g.resolve(word).await? else {
            tell!(g, "Could not get sha1 for ", word, ". Skipping.");
            continue;
        };
        let commit = g.peel(id, Some(Kind::Commit)).await?;
        if let Some(commit) = commit {
            oldest = oldest.min(g.commit(commit).await?.time.saturating_sub(SLOP));
        }
        ids.push((word, commit.filter(|_| peels).unwrap_or(id)));
    }
    let routes = g.routes(query, query.tags && is_bare, oldest).await?;
    for (word, id) in ids {
        let name = match routes.get(&id) {
            Some(route) => route.name(),
            None if !must => cat!("undefined"),
            None if query.always => g.short(id).await?.into(),
            None => die!("cannot describe '", id, "'"),
        };
        say!(g, if is_bare { Vec::new() } else { cat!(word, " ") }, name, "\n");
    }
    Ok(0)
}

pub async fn name_rev(g: &mut Git, line: Line) -> Result {
    let (wanted, unwanted, is_bare) =
        (patterns(&line, "refs"), patterns(&line, "exclude"), line.has("name-only"));
    let query =
        Query { tags: line.has("tags"), always: line.has("always"), wanted, unwanted, ..Query::default() };
    if !line.has("annotate-stdin") {
        return show_routes(g, &query, &line.words(), false, [is_bare, line.has("no-undefined")]).await;
    }
    let (routes, text) = (g.routes(&query, query.tags && is_bare, i64::MIN).await?, g.read_stdin().await?);
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    for run in text.chunk_by(move |a, b| is_digit(a) == is_digit(b)) {
        let out = match parse_id(run).and_then(|id| routes.get(&id)) {
            Some(route) if is_bare => route.name(),
            Some(route) => cat!(run, " (", route.name(), ")"),
            None => run.to_vec(),
        };
        say!(g, out);
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let is_exact = line.last_of(&["exact-match", "candidates"]) == Some("exact-match");
    let mut query = Query {
        tags: line.has("tags"),
        all: line.has("all"),
        always: line.has("always"),
        long: line.has("long"),
        first_parent: line.has("first-parent"),
        digits: line.integer("abbrev")?,
        candidates: if is_exact { 0 } else { line.integer("candidates")?.unwrap_or(CANDIDATES) },
        wanted: patterns(&line, "match"),
        unwanted: patterns(&line, "exclude"),
    };
    let (mut words, mut mark) = (line.words(), &b""[..]);
    if query.long && query.digits == Some(0) {
        die!("options '--long' and '--abbrev=0' cannot be used together");
    } else if line.has("contains") {
        words.extend(words.is_empty().then(|| cat!("HEAD")));
        query.tags = !query.all;
        for patterns in [&mut query.wanted, &mut query.unwanted] {
            *patterns = patterns.iter().filter(|_| query.tags).map(|it| cat!("refs/tags/", it)).collect();
        }
        return show_routes(g, &query, &words, true, [true; 2]).await;
    }
    let names = query.names(g).await?;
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
        say!(g, query.describe(g, &names, id).await?, mark, "\n");
    }
    Ok(0)
}
