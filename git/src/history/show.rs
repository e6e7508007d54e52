//! One entry of a log: the commit beside the graph, and what it changed.

use bstr::ByteSlice;

use super::decorate::usual_punctuation;
use super::graph::Graph;
use super::pretty::{Format, Pretty, Subject};
use crate::color::RESET;
use crate::diff::Change;
use crate::diff::options::{Options, PATCH, SILENT, STAT};
use crate::diff::rename::Renames;
use crate::fail::{Result, refuse_with};
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::Id;
use crate::store::object::{Commit, header_field};

/// What is shown as the changes of a merge.
#[derive(Clone, Copy, PartialEq)]
pub enum Merges {
    Nothing,
    FirstParent,
    Separate,
    Combined,
    Dense,
}

pub struct Log {
    pub pretty: Pretty,
    pub diff: Options,
    pub paths: Pathspec,
    /// Whether the one path is followed back through renames.
    pub follows: bool,
    pub merges: Merges,
    pub graph: Option<Graph>,
    pub shows_parents: bool,
    pub shows_sides: bool,
    /// Whether a commit that has no other mark gets `+`.
    pub marks_unique: bool,
    pub shows_source: bool,
    /// Whether a commit without parents has changes.
    pub shows_root: bool,
    pub checks_signatures: bool,
    /// The children of the commit at hand, if they are to be shown.
    pub children: Vec<Id>,
    pub has_shown: bool,
    /// The status that `--exit-code` and `--check` ask for.
    pub status: u8,
    lacks_newline: bool,
}

impl Log {
    pub fn new(pretty: Pretty, diff: Options, paths: Pathspec) -> Self {
        let (follows, shows_parents, shows_sides, has_shown, lacks_newline) = Default::default();
        Self {
            pretty,
            diff,
            paths,
            follows,
            merges: Merges::Nothing,
            graph: None,
            shows_parents,
            shows_sides,
            has_shown,
            marks_unique: false,
            shows_source: false,
            shows_root: true,
            checks_signatures: false,
            children: Vec::new(),
            status: 0,
            lacks_newline,
        }
    }

    /// The sign before a commit's id, given its [`Subject::side`].
    pub fn mark(&self, side: char) -> Option<char> {
        match side {
            '-' | '=' => Some(side),
            _ if self.shows_sides => Some(side),
            _ => (self.marks_unique && self.graph.is_none()).then_some('+'),
        }
    }

    fn row(&mut self) -> Vec<u8> {
        cat!(self.diff.line_prefix, self.graph.as_mut().map_or(Vec::new(), Graph::next_row))
    }

    /// Ends a record, after a row of the graph if the line would otherwise be a gap in it.
    fn separator(&mut self) -> Vec<u8> {
        if self.lacks_newline || self.diff.nul {
            return cat!(if self.diff.nul { "\0" } else { "\n" });
        }
        cat!(self.diff.line_prefix, self.graph.as_mut().map_or(Vec::new(), Graph::spacer), "\n")
    }

    async fn first_line(
        &mut self,
        git: &mut Git,
        subject: &Subject<'_>,
        from: Option<Id>,
    ) -> Result<Vec<u8>> {
        let digits = if self.pretty.abbreviates { self.pretty.digits } else { Some(40) };
        let mut out = cat!(if self.pretty.format == Format::Oneline { "" } else { "commit " });
        if let Some(mark) = self.mark(subject.side).filter(|_| self.graph.is_none()) {
            put!(out, mark, " ");
        }
        put!(out, git.abbreviate(subject.commit.id, digits).await?);
        for &parent in if self.shows_parents { subject.parents } else { &self.children } {
            put!(out, " ", git.abbreviate(parent, digits).await?);
        }
        if let Some(parent) = from {
            put!(out, " (from ", git.abbreviate(parent, digits).await?, ")");
        }
        if self.pretty.is_colored {
            out = cat!(git.color("diff", "commit", "yellow")?, out, RESET);
        }
        if let Some(name) = git.history.sources.get(&subject.commit.id).filter(|_| self.shows_source) {
            put!(out, "\t", **name);
        }
        if let Some(full) = self.pretty.decorates {
            let marks = usual_punctuation();
            put!(out, git.decoration(subject.commit.id, full, &marks, self.pretty.is_colored).await?);
        }
        Ok(out)
    }

    /// Shows a commit without its changes. `from` is the parent that those will be against.
    pub async fn show_header(
        &mut self,
        git: &mut Git,
        subject: &Subject<'_>,
        from: Option<Id>,
    ) -> Result<()> {
        let mut out = if self.has_shown && !self.pretty.terminates { self.separator() } else { Vec::new() };
        if self.checks_signatures && header_field(&subject.commit.data, "gpgsig").is_some() {
            return Err(refuse_with("checking a signature", "give --no-show-signature"));
        }
        self.has_shown = true;
        self.pretty.margin = self.graph.as_ref().map_or(0, Graph::width);
        while self.graph.as_ref().is_some_and(Graph::is_leading_in) {
            say!(git, std::mem::take(&mut out), self.row(), "\n");
        }
        put!(out, self.row());
        let is_oneline = self.pretty.format == Format::Oneline;
        if !matches!(self.pretty.format, Format::Text(_)) {
            put!(
                out,
                self.first_line(git, subject, from).await?,
                if is_oneline { cat!(" ") } else { cat!("\n", self.row()) }
            );
            if let Some(logged) = &subject.logged {
                let (selector, entry) = (git.selector(logged, logged.name, &self.pretty)?, logged.entry);
                if is_oneline {
                    say!(git, out, selector, ": ", entry.message, "\n");
                    return Ok(());
                }
                put!(
                    out,
                    "Reflog: ",
                    selector,
                    " (",
                    entry.who.label(),
                    ")\nReflog message: ",
                    entry.message,
                    "\n"
                );
            }
        }
        say!(git, out);
        let body = git.pretty_body(subject, &self.pretty).await?;
        self.lacks_newline = !body.ends_with(b"\n");
        for (number, line) in body.lines_with_terminator().enumerate() {
            say!(git, if number > 0 { self.row() } else { Vec::new() }, line);
        }
        while self.graph.as_ref().is_some_and(|graph| !graph.is_finished()) {
            say!(git, if self.lacks_newline { cat!("\n", self.row()) } else { cat!(self.row(), "\n") });
        }
        if self.pretty.terminates && !self.pretty.is_empty() {
            say!(git, self.separator());
        }
        self.diff.margin = self.row();
        Ok(())
    }

    async fn changes(&mut self, git: &mut Git, parent: Option<Id>, commit: &Commit) -> Result<Vec<Change>> {
        let base = git.tree_of(parent).await?;
        let mut changes = git.tree_changes(base, commit.tree, &self.paths, &self.diff).await?;
        if let ([Change { status: 'A', new, .. }], true, Some(_)) = (&changes[..], self.follows, parent) {
            // The file may have come from any other, whether or not that stayed.
            let mut all = git.diff_trees(base, commit.tree, &git.everything()).await?;
            all.retain(|change| change.status == 'D' || change.new.path == new.path);
            let gone = std::collections::HashSet::<Vec<u8>>::from_iter(
                all.iter().map(|change| change.old.path.clone()),
            );
            let files = git.files(base, &git.everything()).await?;
            all.extend(
                files
                    .into_iter()
                    .filter(|file| !gone.contains(&file.0))
                    .map(|(path, item)| Change::new(&path, item, item)),
            );
            all.sort_by(|a, b| a.new.path.cmp(&b.new.path));
            let renames = Renames { copies: true, ..self.diff.renames.unwrap_or(Renames::USUAL) };
            if let Some(moved) = git.find_renames(all, renames).await?.into_iter().find(Change::is_move) {
                self.paths = Pathspec::literal(&moved.old.path, &git.meter);
                changes = vec![moved];
            }
        }
        git.refine(changes, &self.diff).await
    }

    async fn show_merge(&mut self, git: &mut Git, subject: &Subject<'_>) -> Result<bool> {
        let mut lists = Vec::new();
        for &parent in &subject.commit.parents {
            lists.push(self.changes(git, Some(parent), subject.commit).await?);
        }
        self.show_header(git, subject, None).await?;
        let formats = self.diff.formats;
        if formats & !SILENT != 0 && !self.pretty.is_empty() {
            say!(git, self.diff.margin, if self.diff.nul { "\0" } else { "\n" });
        }
        git.show_merge_changes(&lists, &mut self.diff, self.merges == Merges::Dense).await?;
        Ok(true)
    }

    async fn show_with_changes(&mut self, git: &mut Git, subject: &Subject<'_>) -> Result<bool> {
        let parents = match (&subject.commit.parents[..], self.merges) {
            ([], _) if !self.shows_root => return Ok(false),
            ([], _) => vec![None],
            ([first], _) | ([first, ..], Merges::FirstParent) => vec![Some(*first)],
            (all, Merges::Separate) => all.iter().copied().map(Some).collect(),
            (_, Merges::Nothing) => return Ok(false),
            _ => return Box::pin(self.show_merge(git, subject)).await,
        };
        let (is_merge, mut is_shown) = (parents.len() > 1, false);
        for parent in parents {
            let changes = Box::pin(self.changes(git, parent, subject.commit)).await?;
            if changes.is_empty() {
                continue;
            }
            is_shown = true;
            self.show_header(git, subject, parent.filter(|_| is_merge)).await?;
            if self.diff.formats & !SILENT != 0
                && self.pretty.format != Format::Oneline
                && !self.pretty.is_empty()
            {
                say!(
                    git,
                    self.diff.margin,
                    if self.diff.shows(PATCH) && self.diff.shows(STAT) { "---\n" } else { "\n" }
                );
            }
            self.status |= git.show_changes(&changes, &self.diff).await?;
        }
        Ok(is_shown)
    }

    /// Shows a commit and its changes, unless the options pass over it. Says which.
    pub async fn show(&mut self, git: &mut Git, subject: &Subject<'_>) -> Result<bool> {
        let (mark, is_choosy) =
            (git.charged(), self.follows || self.diff.pickaxe.is_some() || self.diff.filter.is_some());
        let wants_changes = is_choosy || self.diff.formats & !SILENT != 0;
        let is_shown = wants_changes && Box::pin(self.show_with_changes(git, subject)).await?;
        if !is_shown && !is_choosy {
            Box::pin(self.show_header(git, subject, None)).await?;
        }
        git.release(mark);
        Ok(is_shown || !is_choosy)
    }
}
