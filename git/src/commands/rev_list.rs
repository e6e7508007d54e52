//! `git rev-list`.

use std::collections::HashSet;

use hermitsh_kernel::Opt;

use super::log;
use super::prelude::*;
use crate::diff::options::Options;
use crate::history::pretty::{self, Format, Pretty, Subject};
use crate::history::select::{self, Named, Selection};
use crate::history::show::Log;
use crate::history::walk::Rules;
use crate::options::{COLORED, NO_COLOR, QUIET, optional};
use crate::pathspec::Pathspec;
use crate::store::object::{Commit, header_field};
use crate::store::tree::{SUBMODULE, TREE};
use crate::store::{Id, Kind, parse_id};

pub const SPEC: Spec = spec(
    "git rev-list",
    "list commits",
    "<commit>... [--] [<path>...]",
    tables!(
        log::COUNT,
        &[
            flag("", "count", "count them"),
            flag("", "objects", "list the tags, trees and blobs that they need too"),
            flag("", "objects-edge", "the same, after the parents that are left out"),
            flag("", "no-object-names", "leave out the paths of those"),
            flag("", "header", "show each commit raw, and NUL after it"),
            flag("", "no-commit-header", "leave out the line before each --format"),
            flag("", "timestamp", "start each line with the commit's time"),
            optional("", "abbrev", "show this many digits of ids"),
            flag("", "no-abbrev", "show whole ids"),
            Opt::refused("", "bisect", "use git bisect"),
            QUIET,
            COLORED,
            NO_COLOR,
        ],
        pretty::OPTIONS,
        select::OPTIONS
    ),
);

/// Lists each object once, under the first path that it is met at.
struct Objects {
    seen: HashSet<Id>,
    /// Whether objects are shown, and whether with their paths. They are counted either way.
    shows: Option<bool>,
    count: usize,
}

impl Objects {
    /// Goes through an object and all that it holds within `paths`. Those that are hidden are only noted.
    async fn visit(
        &mut self,
        g: &mut Git,
        id: Id,
        name: &[u8],
        paths: &Pathspec,
        is_hidden: bool,
    ) -> Result<()> {
        let (kind, data) = g.object(id).await?;
        let name = if kind == Kind::Tag { header_field(&data, "tag").unwrap_or_default() } else { name };
        let (mut pending, mark) = (vec![(cat!(name), id, kind == Kind::Tree)], g.charged());
        while let Some((path, id, is_tree)) = pending.pop() {
            if !self.seen.insert(id) {
                continue;
            }
            g.keep(0)?;
            self.count += usize::from(!is_hidden);
            if let Some(has_names) = self.shows.filter(|_| !is_hidden) {
                let name = path.split_str("\n").next().unwrap_or_default();
                say!(g, id, if has_names { cat!(" ", name) } else { Vec::new() }, "\n");
            }
            let dir = hermitsh_kernel::path::join(&path, b"");
            for (path, item) in
                if is_tree { g.entries(id, &dir).await? } else { Vec::new() }.into_iter().rev()
            {
                let is_wanted =
                    if item.mode == TREE { paths.reaches(&path) } else { paths.matches(&path)? };
                if is_wanted && item.mode != SUBMODULE {
                    pending.push((
                        path.strip_suffix(b"/").unwrap_or(&path).to_vec(),
                        item.id,
                        item.mode == TREE,
                    ));
                }
            }
        }
        g.release(mark);
        Ok(())
    }

    /// Lists what was named that is no commit, and then the `trees`, without what the commits at the `edge` have.
    async fn list(&mut self, g: &mut Git, named: &Named, edge: &[Id], trees: &[Id]) -> Result<()> {
        let mut roots = Vec::new();
        for &id in edge {
            roots.push((true, g.commit(id).await?.tree, &b""[..]));
        }
        for revision in &named.revisions {
            let path = crate::history::revision::split_path(&revision.name).map_or(&b""[..], |parts| parts.1);
            let mut next = Some(revision.id);
            while let Some(id) = next
                && let Some((kind, data)) = g.try_object(id).await?.filter(|object| object.0 != Kind::Commit)
            {
                g.charge(0)?;
                roots.push((revision.is_hidden, id, path));
                next = header_field(&data, "object").and_then(parse_id).filter(|_| kind == Kind::Tag);
            }
        }
        roots.extend(trees.iter().map(|&tree| (false, tree, &b""[..])));
        roots.sort_by_key(|root| !root.0);
        let (paths, all) = (g.pathspec(&named.paths)?, g.everything());
        for (is_hidden, id, name) in roots {
            self.visit(g, id, name, if is_hidden { &all } else { &paths }, is_hidden).await?;
        }
        Ok(())
    }
}

/// One commit as it is listed.
async fn entry(
    g: &mut Git,
    line: &Line,
    log: &mut Log,
    selection: &mut Selection,
    commit: &Commit,
) -> Result<Vec<u8>> {
    let (parents, side) = (log::advance(g, log, selection, commit).await?, selection.side(&commit.id));
    let (pretty, mut out) = (&log.pretty, Vec::new());
    let is_oneline = pretty.format == Format::Oneline;
    if line.has("timestamp") {
        put!(out, commit.time, " ");
    }
    if !line.has("no-commit-header") || !matches!(pretty.format, Format::Text(_)) {
        put!(out, if pretty.is_given && !is_oneline { "commit " } else { "" });
        out.extend(log.mark(side).map(|mark| mark as u8));
        put!(out, g.abbreviate(commit.id, if pretty.abbreviates { pretty.digits } else { Some(40) }).await?);
        let others = if log.shows_parents { &parents } else { &log.children };
        others.iter().for_each(|other| put!(out, " ", other));
        put!(out, if is_oneline { " " } else { "\n" });
    }
    if pretty.is_given || line.has("header") {
        let body = g.pretty_body(&Subject { commit, parents: &parents, side, logged: None }, pretty).await?;
        put!(
            out,
            body,
            if !pretty.is_given {
                "\0"
            } else if body.is_empty() && !is_oneline {
                ""
            } else {
                "\n"
            }
        );
    }
    Ok(out)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let named = g.name_revisions(&line, &line.operands).await?;
    if !named.is_given && !line.has("stdin") {
        return Err(line.usage());
    } else if line.has("graph") {
        return Err(crate::fail::refuse_with("--graph", "use git log --graph"));
    }
    let mut log = Log::new(Pretty::parse(g, &line, None)?, Options::new(g, 0), g.everything());
    if !log.pretty.is_given {
        log.pretty.format = Format::Raw;
    }
    log.pretty.uses_mailmap = false;
    if log.pretty.uses("a") || log.pretty.uses("c") {
        Box::pin(g.load_mailmap()).await?;
    }
    let mut selection = log::choose(g, &line, &named, &mut log, Rules::default()).await?;
    let (is_counting, has_objects) = (line.has("count"), line.has("objects") || line.has("objects-edge"));
    let (is_shown, mut counts, mut commits) = (!is_counting && !line.has("q"), [0_usize; 3], Vec::new());
    let (mut edge, mut trees, mut is_listed) = (Vec::new(), Vec::new(), false);
    while has_objects && let Some(commit) = selection.next(g).await? {
        edge.extend(commit.parents.iter().filter(|parent| selection.walk.hides(parent)));
        trees.push(commit.tree);
        commits.push(commit);
        is_listed = true;
    }
    let mut shown_edge = HashSet::new();
    edge.retain(|&id| shown_edge.insert(id));
    for id in if line.has("objects-edge") { &edge[..] } else { &[] } {
        say!(g, "-", id, "\n");
    }
    commits.reverse();
    while let Some(commit) = if is_listed { commits.pop() } else { selection.next(g).await? } {
        let (side, mark) = (selection.side(&commit.id), g.charged());
        counts[if side == '=' { 2 } else { usize::from(side != '<') }] += 1;
        if is_shown {
            say!(g, entry(g, &line, &mut log, &mut selection, &commit).await?);
        }
        g.release(mark);
    }
    if has_objects {
        let shows = is_shown.then_some(!line.has("no-object-names"));
        let mut objects = Objects { seen: HashSet::new(), shows, count: 0 };
        Box::pin(objects.list(g, &named, &edge, &trees)).await?;
        counts[1] += objects.count;
    }
    if is_counting {
        let [left, right, same] = counts;
        let sides = if log.shows_sides { cat!(left, "\t", right) } else { cat!(left + right) };
        say!(g, sides, if log.marks_unique { cat!("\t", same) } else { Vec::new() }, "\n");
    }
    Ok(0)
}
