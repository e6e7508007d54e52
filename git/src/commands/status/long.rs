//! The usual format of `git status`.

use bstr::ByteSlice;

use super::operation::{self, Facts};
use super::{Purpose, Report, conflict_kind};
use crate::bytes::padded;
use crate::diff::Change;
use crate::diff::options::{Options, PATCH};
use crate::fail::Result;
use crate::repo::Git;

/// The report's text, as it grows.
pub struct Page {
    pub text: Vec<u8>,
    has_hints: bool,
}

impl Page {
    pub fn hint(&mut self, hint: impl AsRef<[u8]>) {
        if self.has_hints && !hint.as_ref().is_empty() {
            put!(self.text, "  (", hint.as_ref(), ")\n");
        }
    }

    pub fn paragraph(&mut self, text: &[u8], hints: &[&str]) {
        put!(self.text, text, "\n");
        hints.iter().for_each(|hint| self.hint(hint));
        put!(self.text, "\n");
    }

    /// A title, hints and lines, if there are any lines.
    fn section(&mut self, title: &str, hints: &[&str], lines: Vec<Vec<u8>>) {
        if !lines.is_empty() {
            put!(self.text, title, ":\n");
            hints.iter().for_each(|hint| self.hint(hint));
            lines.iter().for_each(|line| put!(self.text, "\t", line, "\n"));
            put!(self.text, "\n");
        }
    }
}

impl Report {
    fn lines(&self, g: &Git, slot: &str, changes: &[Change]) -> Vec<Vec<u8>> {
        let line = |change: &Change| {
            let label = match change.status {
                'A' => "new file:",
                'C' => "copied:",
                'D' => "deleted:",
                'R' => "renamed:",
                'T' => "typechange:",
                _ => "modified:",
            };
            let from =
                if change.is_move() { cat!(self.name(g, &change.old.path), " -> ") } else { Vec::new() };
            let dirt = change.dirt().unwrap_or_default();
            let notes = [
                (dirt.has_moved, "new commits"),
                (dirt.has_edits, "modified content"),
                (dirt.has_untracked, "untracked content"),
            ];
            let notes = Vec::from_iter(notes.iter().filter(|note| note.0).map(|note| note.1)).join(", ");
            let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
            cat!(
                self.paint(slot, cat!(padded(label.as_bytes(), 12), from, self.name(g, &change.new.path))),
                notes
            )
        };
        changes.iter().map(line).collect()
    }

    fn verdict(&self) -> (&'static str, &'static str) {
        match &self.untracked {
            _ if !self.unstaged.is_empty() || !self.unmerged.is_empty() => {
                ("no changes added to commit", " (use \"git add\" and/or \"git commit -a\")")
            }
            Some(paths) if !paths.is_empty() => {
                ("nothing added to commit but untracked files present", " (use \"git add\" to track)")
            }
            _ if self.is_initial => {
                ("nothing to commit", " (create/copy files and use \"git add\" to track)")
            }
            None => ("nothing to commit", " (use -u to show untracked files)"),
            Some(_) => ("nothing to commit, working tree clean", ""),
        }
    }

    fn list_paths(&self, g: &Git, page: &mut Page, is_concluding: bool) -> Result<()> {
        let unstage = match (is_concluding, self.is_initial, self.is_amending) {
            (true, ..) => "",
            (_, true, _) => "use \"git rm --cached <file>...\" to unstage",
            (.., true) => "use \"git restore --source=HEAD^1 --staged <file>...\" to unstage",
            _ => "use \"git restore --staged <file>...\" to unstage",
        };
        page.section("Changes to be committed", &[unstage], self.lines(g, "added", &self.staged));

        let kinds = Vec::from_iter(self.unmerged.iter().map(|(_, stages)| conflict_kind(stages).0));
        let resolve = match kinds.iter().any(|kind| kind.contains('D')) {
            false => "use \"git add <file>...\" to mark resolution",
            true if kinds.iter().all(|&kind| kind == "DD") => "use \"git rm <file>...\" to mark resolution",
            true => "use \"git add/rm <file>...\" as appropriate to mark resolution",
        };
        let conflict = |(path, stages): &(Vec<u8>, _)| {
            self.paint("unmerged", cat!(padded(conflict_kind(stages).1.as_bytes(), 17), self.name(g, path)))
        };
        page.section("Unmerged paths", &[unstage, resolve], self.unmerged.iter().map(conflict).collect());

        let verb = if self.unstaged.iter().any(|change| change.status == 'D') { "add/rm" } else { "add" };
        let update = format!("use \"git {verb} <file>...\" to update what will be committed");
        let discard = "use \"git restore <file>...\" to discard changes in working directory";
        let has_dirt = self.unstaged.iter().filter_map(Change::dirt).any(|dirt| dirt.is_dirty());
        let inside =
            if has_dirt { "commit or discard the untracked or modified content in submodules" } else { "" };
        page.section(
            "Changes not staged for commit",
            &[&update, discard, inside],
            self.lines(g, "changed", &self.unstaged),
        );

        for (title, verb, paths) in [
            ("Untracked files", "add", self.untracked.as_ref()),
            ("Ignored files", "add -f", Some(&self.ignored)),
        ] {
            let hint = format!("use \"git {verb} <file>...\" to include in what will be committed");
            let names = paths.into_iter().flatten().map(|path| self.name(g, path)).collect();
            let margin = 1 + usize::from(g.config.flag("status.displaycommentprefix") == Some(true));
            let lines = self.columns.lines(g, names, margin, 1)?;
            page.section(title, &[&hint], lines.iter().map(|line| self.paint("untracked", line)).collect());
        }
        if self.can_commit && self.untracked.is_none() {
            let hint = if page.has_hints { " (use -u option to show untracked files)" } else { "" };
            put!(page.text, "Untracked files not listed", hint, "\n");
        }
        Ok(())
    }

    /// Everything above the patches.
    async fn page(&self, g: &mut Git, purpose: Purpose) -> Result<Page> {
        let is_template = matches!(purpose, Purpose::Template { .. });
        let mut page = Page { text: Vec::new(), has_hints: g.advises("statushints") && !is_template };
        if let Some(tracking) = self.tracking.as_ref().filter(|_| !self.is_initial) {
            if self.is_different() {
                let text = cat!("Your branch and '", tracking.name, "' refer to different commits.");
                page.paragraph(&text, &["use \"git status --ahead-behind\" for details"]);
            } else {
                put!(page.text, tracking.sentences(page.has_hints, purpose == Purpose::Status), "\n");
            }
        }
        let facts = Facts {
            head: self.head.id,
            is_detached: self.head.name == b"HEAD",
            has_conflicts: !self.unmerged.is_empty(),
            is_busy: self.is_amending || is_template || !self.unstaged.is_empty(),
        };
        let operation = Box::pin(operation::describe(g, &mut page, facts)).await?;
        let heading = match (facts.is_detached, operation.heading) {
            (false, _) => {
                cat!("On branch ", self.paint("branch", self.head.branch().unwrap_or(&self.head.name)))
            }
            (_, Some(heading)) => heading,
            _ => g.detachment(self.head.id).await?.unwrap_or(cat!("Not currently on any branch.")),
        };
        // Where HEAD is detached, the words before its place have a colour.
        let words = if heading.ends_with(b" branch.") { None } else { heading.rfind_byte(b' ') };
        let (words, place) = heading.split_at(words.map_or(heading.len(), |space| space + 1));
        let heading = if facts.is_detached {
            cat!(self.paint("nobranch", words), self.paint("branch", place))
        } else {
            heading
        };
        page.text = cat!(heading, "\n", page.text);
        if let Some(percent) = self.present {
            put!(page.text, "You are in a sparse checkout with ", percent, "% of tracked files present.\n\n");
        }
        if self.is_initial {
            put!(
                page.text,
                if purpose == Purpose::Status { "\nNo commits yet\n\n" } else { "\nInitial commit\n\n" }
            );
        }
        self.list_paths(g, &mut page, operation.is_concluding)?;
        Ok(page)
    }

    /// Prints the report. `verbose` adds the staged changes, and from 2 the others too.
    pub async fn show_long(&self, g: &mut Git, purpose: Purpose, verbose: usize) -> Result<()> {
        let (page, is_template) =
            (Box::pin(self.page(g, purpose)).await?, matches!(purpose, Purpose::Template { .. }));
        let is_comment = is_template || g.config.flag("status.displaycommentprefix") == Some(true);
        g.charge(page.text.lines().count().saturating_mul(g.comment_sign().len()))?;
        let dress = |g: &Git, text: &[u8]| if is_comment { g.commented(text) } else { text.to_vec() };
        let mut text = dress(g, &page.text);
        if verbose > 0 && purpose == (Purpose::Template { is_cut: false }) {
            put!(text, g.scissors());
        }
        let (lead, rule) = (if is_template { "\n" } else { "" }, "-".repeat(50));
        let parts = [
            (&self.staged, cat!(lead, "Changes to be committed:\n"), ["c/", "i/"]),
            (&self.unstaged, cat!(rule, "\nChanges not staged for commit:\n"), ["i/", "w/"]),
        ];
        for (changes, title, prefixes) in parts.into_iter().take(verbose).filter(|part| !part.0.is_empty()) {
            let (mut options, mut changes) = (Options::new(g, PATCH), changes.clone());
            if verbose > 1 {
                put!(text, dress(g, &title));
                options.prefixes = prefixes.map(|prefix| cat!(prefix));
            }
            for new in changes.iter_mut().map(|change| &mut change.new) {
                if let crate::diff::Source::Disk(old) = new.source {
                    new.item.id = Box::pin(g.hash_file(&new.path, new.item.mode, old)).await?;
                }
            }
            say!(g, std::mem::take(&mut text));
            g.show_changes(&changes, &options).await?;
        }
        match self.verdict() {
            _ if self.can_commit => {}
            _ if self.is_amending => put!(text, dress(g, b"No changes\n")),
            _ if is_template => {}
            (verdict, hint) => put!(text, verdict, if page.has_hints { hint } else { "" }, "\n"),
        }
        if self.stashes > 0 {
            let noun = if self.stashes == 1 { " entry\n" } else { " entries\n" };
            put!(text, dress(g, &cat!("Your stash currently has ", self.stashes, noun)));
        }
        Ok(g.p.write(&text).await?)
    }
}
