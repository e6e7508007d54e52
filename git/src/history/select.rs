//! The commits that a command line chooses.

use std::collections::HashSet;
use std::sync::Arc;

use hermitsh_kernel::Opt;

pub use super::filter::{Filter, moment};
pub use super::named::{Named, Revision};
use super::walk::{Order, Rules, Walk};
use crate::fail::Result;
use crate::options::{Line, flag, optional, value};
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::object::Commit;
use crate::store::{Id, Kind};

pub const STDIN: Opt = flag("", "stdin", "read more revisions, and paths after --, from standard input");

pub const OPTIONS: &[Opt] = &[
    value("", "skip", "leave out this many commits first"),
    value("", "since", "only commits after this date").aliases(&["after"]),
    value("", "since-as-filter", "the same, but go on past older ones"),
    value("", "max-age", "the same as --since, in seconds since 1970"),
    value("", "min-age", "the same as --until, in seconds since 1970"),
    value("", "until", "only commits before this date").aliases(&["before"]),
    value("", "author", "only commits whose author matches"),
    value("", "committer", "only commits whose committer matches"),
    value("", "grep", "only commits whose message matches"),
    value("", "grep-reflog", "only entries of a reflog that match"),
    flag("", "all-match", "every --grep must match"),
    flag("", "invert-grep", "no --grep may match"),
    flag("i", "regexp-ignore-case", "ignore case in those"),
    flag("", "basic-regexp", "they are basic expressions (the default)"),
    flag("E", "extended-regexp", "they are extended expressions"),
    flag("F", "fixed-strings", "they are plain text"),
    flag("P", "perl-regexp", "they are Perl expressions"),
    flag("", "merges", "only merges"),
    flag("", "no-merges", "no merges"),
    value("", "min-parents", "only commits with this many parents or more"),
    value("", "max-parents", "only commits with this many parents or fewer"),
    flag("", "first-parent", "follow only first parents"),
    flag("", "exclude-first-parent-only", "follow only first parents from what is left out"),
    flag("", "simplify-merges", "with paths: keep only the merges that join changes"),
    flag("", "simplify-by-decoration", "only commits that have names"),
    flag("", "show-pulls", "with paths: show the merges that brought changes in"),
    flag("", "sparse", "with paths: show the commits between the changes too"),
    flag("", "dense", "do not"),
    flag("", "full-history", "follow every side of a merge when given paths"),
    optional("", "ancestry-path", "only descendants of what is left out, or what this commit is related to"),
    flag("", "all", "start from every reference"),
    optional("", "branches", "start from the branches, or those that match"),
    optional("", "tags", "the same for tags"),
    optional("", "remotes", "the same for remote branches"),
    value("", "glob", "the same for any references that match"),
    value("", "exclude", "leave references that match out of the next of those"),
    flag("", "reflog", "start from all that reflogs name"),
    flag("", "merge", "only the commits behind the conflicts of a merge"),
    STDIN,
    flag("", "ignore-missing", "pass over names that mean nothing"),
    flag("", "not", "swap wanted and unwanted for the revisions that follow"),
    flag("", "left-only", "only the left side of A...B"),
    flag("", "right-only", "only the right side"),
    flag("", "cherry-pick", "leave out commits whose change the other side makes too"),
    flag("", "cherry-mark", "mark those with =, and the others with +"),
    flag("", "cherry", "the same as --right-only --cherry-mark --no-merges"),
    flag("", "boundary", "end with the parents that were left out, marked with -"),
    flag("", "topo-order", "finish each line of history before the next"),
    flag("", "date-order", "by commit date, but no parent before its children"),
    flag("", "author-date-order", "the same by author date"),
    flag("", "reverse", "oldest first"),
    optional("", "no-walk", "only the commits named: sorted or unsorted"),
    flag("", "do-walk", "their ancestors too"),
];

/// Sets the rules that options give.
async fn follow_options(
    git: &mut Git,
    line: &Line,
    paths: Option<Pathspec>,
    rules: &mut Rules,
) -> Result<()> {
    let by_names = line.has("simplify-by-decoration");
    rules.paths = paths.filter(|paths| by_names || !paths.is_empty());
    if by_names {
        rules.landmarks = Some(git.load_decorations(Some(line)).await?.names.keys().copied().collect());
    }
    if by_names || line.has("simplify-merges") {
        (rules.simplifies_merges, rules.rewrites_parents, rules.full_history) = (true, true, true);
        rules.order = Some(Order::Topological);
    }
    for name in Vec::from_iter(line.values("ancestry-path")).into_iter().filter(|name| !name.is_empty()) {
        let unknown = || fatal!("could not get commit for --ancestry-path argument ", name);
        rules.path_through.push(git.resolve_as(name, Kind::Commit).await?.ok_or_else(unknown)?);
    }
    (rules.first_parent, rules.ancestry_path) = (line.has("first-parent"), line.has("ancestry-path"));
    rules.full_history |= line.has("full-history") || rules.ancestry_path;
    rules.hides_first_parent_only = line.has("exclude-first-parent-only");
    rules.is_sparse = line.last_of(&["sparse", "dense"]) == Some("sparse");
    rules.shows_pulls = line.has("show-pulls");
    rules.since = moment(git, line, &["since", "max-age"])?;
    rules.no_walk = match line.last_of(&["no-walk", "do-walk", "max-count"]) {
        Some("no-walk") => Some(line.value("no-walk") != Some(b"unsorted")),
        Some(_) => None,
        None => rules.no_walk,
    };
    rules.order = match line.last_of(&["topo-order", "date-order", "author-date-order"]) {
        Some("topo-order") => Some(Order::Topological),
        Some("date-order") => Some(Order::Dated("committer")),
        Some(_) => Some(Order::Dated("author")),
        None => rules.order,
    };
    Ok(())
}

/// The commits that a command line chooses, one at a time.
pub struct Selection {
    pub walk: Walk,
    pub filter: Filter,
    /// The commits that only the left side of `A...B` has.
    left_side: HashSet<Id>,
    /// Whether only those are wanted, or only the others.
    only_left: Option<bool>,
    /// The commits whose change the other side makes too, and whether those are left out.
    repeated: HashSet<Id>,
    drops_repeated: bool,
    /// Whether the parents that are left out come last, and those that do.
    pub has_boundary: bool,
    boundary: HashSet<Id>,
    /// All that are still to come, the last first, if they had to be known beforehand.
    listed: Option<Vec<Arc<Commit>>>,
}

impl Selection {
    pub async fn new(
        git: &mut Git,
        line: &Line,
        named: &Named,
        paths: Option<Pathspec>,
        mut rules: Rules,
    ) -> Result<Self> {
        Box::pin(follow_options(git, line, paths, &mut rules)).await?;
        let mut starts = Vec::new();
        for revision in &named.revisions {
            match git.peel(revision.id, Some(Kind::Commit)).await? {
                Some(id) => starts.push((id, revision.is_hidden)),
                None if git.has_object(revision.id).await? || line.has("ignore-missing") => {}
                None => die!("bad object ", revision.name),
            }
        }
        if rules.ancestry_path && rules.path_through.is_empty() && !starts.iter().any(|start| start.1) {
            die!("--ancestry-path given but there are no bottom commits");
        }
        let marks = line.has("cherry-mark") || line.has("cherry");
        let mut selection = Self {
            filter: Filter::parse(git, line)?,
            walk: Box::pin(Walk::new(git, &starts, rules)).await?,
            left_side: HashSet::new(),
            only_left: line.last_of(&["left-only", "right-only", "cherry"]).map(|key| key == "left-only"),
            repeated: HashSet::new(),
            drops_repeated: !marks,
            has_boundary: line.has("boundary"),
            boundary: HashSet::new(),
            listed: None,
        };
        if let Some((left, right)) = named.symmetric {
            let lefts = git.between(&[right], &[left]).await?;
            if marks || line.has("cherry-pick") {
                let (rights, paths) = (git.between(&[left], &[right]).await?, git.pathspec(&named.paths)?);
                selection.repeated = Box::pin(git.repeated_within(&lefts, &rights, &paths)).await?;
                selection.repeated.extend(Box::pin(git.repeated_within(&rights, &lefts, &paths)).await?);
            }
            selection.left_side = lefts.into_iter().collect();
        }
        if line.last_of(&["reverse", "boundary"]).is_some() {
            Box::pin(selection.list(git, line)).await?;
        }
        Ok(selection)
    }

    async fn list(&mut self, git: &mut Git, line: &Line) -> Result<()> {
        let (mut all, mut parents) = (Vec::new(), Vec::new());
        while let Some(commit) = self.next(git).await? {
            for parent in self.walk.parents(git, &commit).await? {
                if self.has_boundary && self.boundary.insert(parent) {
                    parents.push(git.commit(parent).await?);
                }
            }
            all.push(commit);
        }
        all.iter().for_each(|commit| _ = self.boundary.remove(&commit.id));
        parents.retain(|parent| self.boundary.contains(&parent.id));
        parents.reverse();
        for id in self.walk.sorted(&parents, self.walk.rules.order.unwrap_or(Order::Topological)) {
            all.push(git.commit(id).await?);
        }
        if line.count("reverse").is_multiple_of(2) {
            all.reverse();
        }
        self.listed = Some(all);
        Ok(())
    }

    /// What `%m` shows for a commit.
    pub fn side(&self, id: &Id) -> char {
        let sets = [(&self.boundary, '-'), (&self.repeated, '='), (&self.left_side, '<')];
        sets.iter().find(|(set, _)| set.contains(id)).map_or('>', |found| found.1)
    }

    pub fn wants(&self, git: &Git, commit: &Commit) -> Result<bool> {
        let is_on_side = self.only_left.is_none_or(|left| left == self.left_side.contains(&commit.id));
        let is_dropped = self.drops_repeated && self.repeated.contains(&commit.id);
        Ok(is_on_side && !is_dropped && self.walk.gives(commit) && self.filter.passes(git, commit, None)?)
    }

    pub async fn next(&mut self, git: &mut Git) -> Result<Option<Arc<Commit>>> {
        if let Some(all) = &mut self.listed {
            return Ok(all.pop());
        }
        while self.filter.left > 0
            && let Some(commit) = self.walk.next(git).await?
        {
            if !self.wants(git, &commit)? {
                continue;
            } else if self.filter.skip == 0 {
                self.filter.left -= 1;
                return Ok(Some(commit));
            }
            self.filter.skip -= 1;
        }
        Ok(None)
    }
}
