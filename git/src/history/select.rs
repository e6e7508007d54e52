//! The words and options that choose commits.

use std::collections::HashSet;
use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_engines::regex::Regex;
use hermitsh_kernel::{Given, Opt};

use super::walk::{Order, Rules, Walk};
use crate::bytes::number;
use crate::fail::Result;
use crate::options::{Line, flag, optional, value};
use crate::pathspec::Pathspec;
use crate::pattern::{any_matches, by_line, compile};
use crate::repo::Git;
use crate::store::object::Commit;
use crate::store::{Id, Kind};

pub const OPTIONS: &[Opt] = &[
    value("", "skip", "leave out this many commits first"),
    value("", "since", "only commits after this date").aliases(&["after"]),
    value("", "until", "only commits before this date").aliases(&["before"]),
    value("", "author", "only commits whose author matches"),
    value("", "committer", "only commits whose committer matches"),
    value("", "grep", "only commits whose message matches"),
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
    flag("", "full-history", "follow every side of a merge when given paths"),
    flag("", "ancestry-path", "only descendants of the commits that are left out"),
    flag("", "all", "start from every reference"),
    optional("", "branches", "start from the branches, or those that match"),
    optional("", "tags", "the same for tags"),
    optional("", "remotes", "the same for remote branches"),
    value("", "exclude", "leave references that match out of the next of those"),
    flag("", "not", "swap wanted and unwanted for the revisions that follow"),
    flag("", "left-only", "only the left side of A...B"),
    flag("", "right-only", "only the right side"),
    flag("", "topo-order", "finish each line of history before the next"),
    flag("", "date-order", "by commit date, but no parent before its children"),
    flag("", "author-date-order", "the same by author date"),
    flag("", "reverse", "oldest first"),
    optional("", "no-walk", "only the commits named: sorted or unsorted"),
];

pub struct Revision {
    pub name: Vec<u8>,
    pub id: Id,
    pub is_hidden: bool,
}

#[derive(Default)]
pub struct Named {
    pub revisions: Vec<Revision>,
    /// The sides of `A...B`.
    pub symmetric: Option<(Id, Id)>,
    /// Whether anything was asked for, even if it named nothing.
    pub is_given: bool,
    pub paths: Vec<Vec<u8>>,
}

impl Named {
    fn add(&mut self, name: &[u8], id: Id, is_hidden: bool) {
        self.revisions.push(Revision { name: name.to_vec(), id, is_hidden });
    }
}

impl Git {
    async fn add_range(&mut self, named: &mut Named, word: &[u8], not: bool) -> Result<bool> {
        let Some((left, right)) = word.split_once_str("..") else { return Ok(false) };
        let is_symmetric = right.starts_with(b".");
        let [left, right] = [left, &right[usize::from(is_symmetric)..]]
            .map(|name| if name.is_empty() { &b"HEAD"[..] } else { name });
        let (Some(a), Some(b), false) =
            (self.resolve(left).await?, self.resolve(right).await?, word == b"..")
        else {
            return Ok(false);
        };
        if is_symmetric {
            let sides = self.peel(a, Some(Kind::Commit)).await?.zip(self.peel(b, Some(Kind::Commit)).await?);
            let (a, b) = sides.ok_or_else(|| fatal!("Invalid symmetric difference expression ", word))?;
            named.symmetric = Some((a, b));
            self.merge_bases(a, &[b]).await?.into_iter().for_each(|base| named.add(&cat!(base), base, !not));
        }
        named.add(left, a, not == is_symmetric);
        named.add(right, b, not);
        Ok(true)
    }

    /// Adds what a word names, and says whether it names anything.
    pub async fn add_revision(&mut self, named: &mut Named, word: &[u8], not: bool) -> Result<bool> {
        if Box::pin(self.add_range(named, word, not)).await? {
            return Ok(true);
        }
        let (word, is_hidden) = word.strip_prefix(b"^").map_or((word, not), |rest| (rest, !not));
        let Some((name, [sign @ (b'!' | b'@' | b'-'), which @ ..])) = word.rsplit_once_str("^") else {
            return Ok(self.resolve(word).await?.map(|id| named.add(word, id, is_hidden)).is_some());
        };
        let Some(id) = self.resolve_as(name, Kind::Commit).await? else { return Ok(false) };
        for (at, &parent) in (1..).zip(&self.commit(id).await?.parents) {
            if *sign != b'-' || at == number(which).unwrap_or(1) {
                named.add(name, parent, is_hidden == (*sign == b'@'));
            }
        }
        if *sign != b'@' {
            named.add(name, id, is_hidden);
        }
        Ok(true)
    }

    async fn add_references(
        &mut self,
        named: &mut Named,
        given: &Given,
        excluded: &[Vec<u8>],
        not: bool,
    ) -> Result<()> {
        let dir = match given.key {
            "all" => cat!("refs/"),
            "branches" => cat!("refs/heads/"),
            kind => cat!("refs/", kind, "/"),
        };
        let wanted = given
            .value
            .as_ref()
            .map(|text| cat!(text, if text.find_byteset(b"*?[").is_some() { "" } else { "/*" }));
        let head = self.head().await?.id.filter(|_| given.key == "all").map(|id| (cat!("HEAD"), id));
        for (name, id) in self.list_refs(&dir).await?.into_iter().chain(head) {
            let name = if given.key == "all" { &name } else { &name[dir.len()..] };
            if any_matches(wanted.as_slice(), name, &self.meter)?
                && (excluded.is_empty() || !any_matches(excluded, name, &self.meter)?)
            {
                named.add(name, id, not);
            }
        }
        named.is_given = true;
        Ok(())
    }

    /// Sorts `operands`, which end the line's, into revisions and paths.
    pub async fn name_revisions(&mut self, line: &Line, operands: &[Vec<u8>]) -> Result<Named> {
        let (mut named, mut not, mut excluded) = (Named::default(), false, Vec::new());
        let skipped = line.operands.len() - operands.len();
        let mut options = line.options.iter().peekable();
        for at in 0..=operands.len() {
            while let Some(given) = options.next_if(|given| given.position <= at + skipped) {
                match given.key {
                    "not" => not = !not,
                    "exclude" => excluded.push(given.bytes().to_vec()),
                    "all" | "branches" | "tags" | "remotes" => {
                        Box::pin(self.add_references(&mut named, given, &std::mem::take(&mut excluded), not))
                            .await?;
                    }
                    _ => {}
                }
            }
            let Some(word) = operands.get(at) else { break };
            if named.paths.is_empty() && self.add_revision(&mut named, word, not).await? {
                named.is_given = true;
                if line.paths.is_none() {
                    self.check_is_not_path(word).await?;
                }
            } else if line.paths.is_some() || word.starts_with(b"^") {
                die!("bad revision '", word, "'");
            } else {
                self.check_is_path(word, named.paths.is_empty()).await?;
                named.paths.push(word.clone());
            }
        }
        named.paths.extend(line.paths.iter().flatten().cloned());
        Ok(named)
    }

    /// Adds HEAD if nothing else was named.
    pub async fn default_to_head(&mut self, named: &mut Named) -> Result<()> {
        if !named.is_given {
            let head = self.head().await?;
            let unborn = || {
                fatal!(
                    "your current branch '",
                    crate::refs::plain(&head.name),
                    "' does not have any commits yet"
                )
            };
            named.add(b"HEAD", head.id.ok_or_else(unborn)?, false);
        }
        Ok(())
    }
}

/// The tests that a commit must pass by itself.
pub struct Filter {
    until: Option<i64>,
    parents: std::ops::RangeInclusive<usize>,
    /// For authors, committers and messages.
    patterns: [Vec<Regex>; 3],
    all_match: bool,
    invert: bool,
    pub skip: usize,
    pub left: usize,
}

impl Filter {
    pub fn parse(git: &Git, line: &Line) -> Result<Self> {
        let options = by_line(git.pattern_syntax(line)?, line.has("i"));
        let patterns = |name, origin| {
            line.values(name)
                .map(|pattern| compile(pattern, &options, origin, &git.meter))
                .collect::<Result<_>>()
        };
        let count = |name| {
            line.value(name)
                .map(|text| number::<i64>(text).ok_or_else(|| fatal!("'", text, "': not an integer")))
        };
        let count = |name| {
            Ok::<_, crate::fail::Fail>(count(name).transpose()?.and_then(|count| usize::try_from(count).ok()))
        };
        let least = count("min-parents")?.unwrap_or(if line.has("merges") { 2 } else { 0 });
        let most = count("max-parents")?.unwrap_or(if line.has("no-merges") { 1 } else { usize::MAX });
        Ok(Self {
            until: line.value("until").map(|text| git.parse_moment(text)).transpose()?,
            parents: least..=most,
            patterns: [
                patterns("author", "header")?,
                patterns("committer", "header")?,
                patterns("grep", "command line")?,
            ],
            all_match: line.has("all-match"),
            invert: line.has("invert-grep"),
            skip: count("skip")?.unwrap_or(0),
            left: count("max-count")?.unwrap_or(usize::MAX),
        })
    }

    pub fn passes(&self, git: &Git, commit: &Commit) -> Result<bool> {
        if self.until.is_some_and(|until| commit.time > until)
            || !self.parents.contains(&commit.parents.len())
        {
            return Ok(false);
        }
        for (patterns, role) in
            self.patterns.iter().zip(["author", "committer", ""]).filter(|(patterns, _)| !patterns.is_empty())
        {
            let text = if role.is_empty() {
                commit.message().to_vec()
            } else {
                git.mapped(commit.person(role))?.label()
            };
            let mut hits = 0;
            for pattern in patterns {
                hits += usize::from(pattern.find_line(&text, 0, b'\n', &git.meter)?.is_some());
            }
            let is_hit = if role.is_empty() && self.all_match { hits == patterns.len() } else { hits > 0 };
            if is_hit == (role.is_empty() && self.invert) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The commits that a command line chooses, one at a time.
pub struct Selection {
    pub walk: Walk,
    pub filter: Filter,
    /// The commits that only the left side of `A...B` has.
    pub left_side: HashSet<Id>,
    /// Whether only those are wanted, or only the others.
    only_left: Option<bool>,
    reversed: Option<Vec<Arc<Commit>>>,
}

impl Selection {
    pub async fn new(
        git: &mut Git,
        line: &Line,
        named: &Named,
        paths: Option<Pathspec>,
        mut rules: Rules,
    ) -> Result<Self> {
        rules.paths = paths.filter(|paths| !paths.is_empty());
        rules.full_history = line.has("full-history") || line.has("ancestry-path");
        (rules.first_parent, rules.ancestry_path) = (line.has("first-parent"), line.has("ancestry-path"));
        rules.since = line.value("since").map(|text| git.parse_moment(text)).transpose()?;
        rules.no_walk =
            line.has("no-walk").then(|| line.value("no-walk") != Some(b"unsorted")).or(rules.no_walk);
        rules.order = match line.last_of(&["topo-order", "date-order", "author-date-order"]) {
            Some("topo-order") => Some(Order::Topological),
            Some("date-order") => Some(Order::Dated("committer")),
            Some(_) => Some(Order::Dated("author")),
            None => rules.order,
        };
        let mut starts = Vec::new();
        for revision in &named.revisions {
            match git.peel(revision.id, Some(Kind::Commit)).await? {
                Some(id) => starts.push((id, revision.is_hidden)),
                None if git.has_object(revision.id).await? => {}
                None => die!("bad object ", revision.name),
            }
        }
        if rules.ancestry_path && !starts.iter().any(|start| start.1) {
            die!("--ancestry-path given but there are no bottom commits");
        }
        let filter = Filter::parse(git, line)?;
        let walk = Box::pin(Walk::new(git, &starts, rules)).await?;
        let left_side = match named.symmetric {
            Some((left, right)) => git.between(&[right], &[left]).await?.into_iter().collect(),
            None => HashSet::new(),
        };
        let only_left = line.last_of(&["left-only", "right-only"]).map(|key| key == "left-only");
        let mut selection = Self { walk, filter, left_side, only_left, reversed: None };
        if line.has("reverse") {
            let mut all = Vec::new();
            while let Some(commit) = selection.next(git).await? {
                all.push(commit);
            }
            selection.reversed = Some(all);
        }
        Ok(selection)
    }

    pub fn wants(&self, git: &Git, commit: &Commit) -> Result<bool> {
        let is_on_side = self.only_left.is_none_or(|left| left == self.left_side.contains(&commit.id));
        Ok(is_on_side && self.walk.gives(commit) && self.filter.passes(git, commit)?)
    }

    pub async fn next(&mut self, git: &mut Git) -> Result<Option<Arc<Commit>>> {
        if let Some(all) = &mut self.reversed {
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
