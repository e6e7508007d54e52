//! `git diff-tree`.

use super::diff::{finish, plumbing, start_at_merge_base, tree_of};
use super::prelude::*;
use crate::diff::options::{Depth, NAMES, OPTIONS, Options, PATCH, RAW, SILENT, STATUSES};
use crate::history::pretty::{self, Subject};
use crate::history::show::{Log, Merges};
use crate::pathspec::Pathspec;
use crate::store::{Id, Kind, parse_id};

pub const SPEC: Spec = spec(
    "git diff-tree",
    "compare two trees, or a commit with its parent",
    "<tree> [<tree>] [--] [<path>...]",
    tables!(
        &[
            flag("r", "", "go into subtrees"),
            flag("", "no-commit-id", "leave out the commit's id"),
            flag("", "root", "show a first commit too"),
            flag("", "always", "show a commit that changes nothing too"),
            flag("", "stdin", "read commits, or pairs of trees, from standard input"),
            flag("", "merge-base", "start from where the commits parted"),
            flag("v", "", "show the commit's message"),
            flag("m", "", "show a merge's changes against each parent"),
            flag("c", "", "show them against all parents at once"),
            flag("", "cc", "the same, without hunks that take one side"),
        ],
        pretty::OPTIONS,
        OPTIONS
    ),
);

struct Comparer<'a> {
    line: &'a Line,
    options: Options,
    paths: Pathspec,
    /// What shows each commit's message, if that is wanted.
    log: Option<Log>,
}

impl Comparer<'_> {
    /// Shows a commit against its parents, or against the `given` ones.
    async fn commit(&mut self, g: &mut Git, id: Id, given: Vec<Id>) -> Result {
        let (commit, line) = (g.commit(id).await?, self.line);
        let parents = if given.is_empty() { &commit.parents } else { &given };
        let combines = line.last_of(&["c", "cc"]).filter(|_| parents.len() > 1);
        let bases = match &parents[..] {
            [] if line.has("root") => vec![None],
            [_, _, ..] if combines.is_none() && !line.has("m") => Vec::new(),
            all => all.iter().copied().map(Some).collect(),
        };
        let (mut lists, mut status) = (Vec::new(), 0);
        for base in bases {
            let tree = g.tree_of(base).await?;
            let changes = g.tree_changes(tree, commit.tree, &self.paths, &self.options).await?;
            lists.push(g.refine(changes, &self.options).await?);
        }
        let has_changes = combines.is_some() || lists.iter().any(|list| !list.is_empty());
        if let Some(log) = self.log.as_mut().filter(|_| has_changes || line.has("always")) {
            let subject = Subject { commit: &commit, parents, side: '>', logged: None };
            let formats = std::mem::replace(
                &mut log.diff.formats,
                if has_changes { self.options.formats } else { SILENT },
            );
            log.show(g, &subject).await?;
            log.diff.formats = formats;
            return Ok(log.status);
        }
        let end = if self.options.nul { "\0" } else { "\n" };
        let title = if line.has("no-commit-id") { Vec::new() } else { cat!(self.options.margin, id, end) };
        if combines.is_some() || !has_changes && line.has("always") {
            say!(g, title);
            return g.show_merge_changes(&lists, &mut self.options, combines == Some("cc")).await.map(|()| 0);
        }
        for changes in lists.iter().filter(|list| !list.is_empty()) {
            say!(g, title);
            status |= g.show_changes(changes, &self.options).await?;
        }
        Ok(status)
    }

    async fn trees(&mut self, g: &mut Git, old: Id, new: Id) -> Result {
        let changes = g.tree_changes(old, new, &self.paths, &self.options).await?;
        finish(g, changes, &self.options).await
    }

    /// Takes a line of standard input. One that does not start with an id is passed on.
    async fn input(&mut self, g: &mut Git, text: &[u8]) -> Result {
        let ids = Vec::from_iter(text.trim_ascii_end().split_str(" ").map_while(parse_id));
        let Some((&first, others)) = ids.split_first() else { return Ok(g.p.write(text).await.map(|()| 0)?) };
        match (g.object(first).await?.0, others) {
            (Kind::Commit, _) => Box::pin(self.commit(g, first, others.to_vec())).await,
            (Kind::Tree, &[second]) => {
                say!(g, first, " ", second, "\n");
                Box::pin(self.trees(g, first, second)).await
            }
            _ => Err(exit!(128, "error: Need a commit, or exactly two trees, separated by a space")),
        }
    }
}

fn options(g: &Git, line: &Line) -> Result<Options> {
    let mut options = plumbing(g, line, if line.has("cc") { PATCH } else { RAW })?;
    let only_lists = options.formats & !(RAW | NAMES | STATUSES | SILENT) == 0 && options.pickaxe.is_none();
    if only_lists && line.last_of(&["r", "t", "c", "cc"]).is_none() {
        options.depth = Depth::Top;
    }
    Ok(options)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if g.top.is_none() {
        // Attributes then come from the index.
        g.index().await?;
    }
    let mut named = g.name_revisions(&line, &line.operands).await?;
    let mut comparer =
        Comparer { line: &line, options: options(g, &line)?, paths: g.pathspec(&named.paths)?, log: None };
    if line.last_of(&["v", "pretty", "format", "oneline"]).is_some() {
        let mut log =
            Log::new(pretty::Pretty::parse(g, &line, None)?, options(g, &line)?, g.pathspec(&named.paths)?);
        log.merges = match line.last_of(&["m", "c", "cc"]) {
            Some("c") => Merges::Combined,
            Some("cc") => Merges::Dense,
            _ => Merges::Separate,
        };
        comparer.log = Some(log);
    }
    if line.has("merge-base") {
        if line.has("stdin") {
            die!("options '--merge-base' and '--stdin' cannot be used together");
        } else if named.revisions.len() != 2 {
            die!("--merge-base only works with two commits");
        }
        start_at_merge_base(g, &mut named.revisions).await?;
    }
    named.revisions.sort_by_key(|revision| !revision.is_hidden);
    let mut status = match &named.revisions[..] {
        [old, new] => {
            let (old, new) = (tree_of(g, old).await?, tree_of(g, new).await?);
            Box::pin(comparer.trees(g, old, new)).await?
        }
        [only] => {
            let id = g.peel(only.id, Some(Kind::Commit)).await?.unwrap_or(only.id);
            Box::pin(comparer.commit(g, id, Vec::new())).await?
        }
        [] if line.has("stdin") => 0,
        _ => return Err(line.usage()),
    };
    if line.has("stdin") {
        for text in g.read_stdin().await?.lines_with_terminator() {
            let mark = g.charged();
            status |= comparer.input(g, text).await?;
            g.release(mark);
        }
    }
    Ok(status)
}
