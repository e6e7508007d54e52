//! The steps `fixup` and `squash`, which meld a run of commits into the one before them.
//!
//! `current-fixups` lists the run so far, and `message-squash` has all its messages, some as comments. While the
//! result needs no editing, `message-fixup` has its message.

use super::Rebase;
use super::steps::{Cursor, Draft};
use crate::commands::prelude::*;
use crate::sequence::todo::{Step, Verb};
use crate::store::object::{Commit, skip_blank_lines};

pub const FILES: [&str; 3] = ["current-fixups", "message-squash", "message-fixup"];

/// A message's first paragraph, with the blank lines after it, and the rest.
fn split_title(message: &[u8]) -> (&[u8], &[u8]) {
    let len = message
        .lines_with_terminator()
        .take_while(|line| !line.trim_ascii().is_empty())
        .map(<[u8]>::len)
        .sum();
    message.split_at(len)
}

/// Marks all the messages of a run as skipped, and turns them into comments. Blank lines beside a heading stay.
fn all_commented(g: &Git, text: &[u8]) -> Vec<u8> {
    let (sign, lines, mut out) = (g.comment_sign(), Vec::from_iter(text.lines_with_terminator()), Vec::new());
    let is_heading =
        |line: &&[u8]| line.starts_with(&cat!(sign, " Th")) && line.contains_str("commit message");
    for (at, &line) in lines.iter().enumerate() {
        let is_gap = line == b"\n" && lines[at.saturating_sub(1)..].iter().take(3).any(is_heading);
        match line.strip_prefix(&cat!(sign, " This is the ")[..]) {
            Some(rest) => put!(out, sign, " The ", rest.replace(":", " will be skipped:")),
            None if is_gap || line.starts_with(sign) => put!(out, line),
            None => put!(out, g.commented(line)),
        }
    }
    out
}

impl Rebase {
    /// The run's files as they are with one more commit. A `message-fixup` that is to go is `None`.
    async fn extend_run(
        &self,
        g: &mut Git,
        step: &Step,
        commit: &Commit,
        first: &Commit,
    ) -> Result<[Option<Vec<u8>>; 3]> {
        let list = self.get(g, FILES[0]).await?.unwrap_or_default();
        let (sign, number) = (g.comment_sign().to_vec(), list.lines().count() + 2);
        let (mut all, mut plain) =
            (self.get(g, FILES[1]).await?.unwrap_or_default(), self.get(g, FILES[2]).await?);
        if number == 2 {
            plain = Some(skip_blank_lines(first.message()).to_vec());
            all = cat!("\n", sign, " This is the 1st commit message:\n\n", skip_blank_lines(first.message()));
        }
        let has_squash = list.lines().any(|line| line.starts_with(b"squash"));
        let (replaces, mut message) = (!step.flag.is_empty(), skip_blank_lines(commit.message()).to_vec());
        if replaces && !has_squash {
            all = all_commented(g, &all);
        }
        let rest = if all.starts_with(&sign) || number == 2 {
            all.split_once_str("\n").unwrap_or_default().1
        } else {
            &all
        };
        let mut all = cat!(sign, " This is a combination of ", number, " commits.\n", rest, "\n", sign);
        if step.verb == Verb::Fixup && !replaces {
            put!(all, " The commit message #", number, " will be skipped:\n\n", g.commented(&message));
        } else {
            if self.is("signoff") && replaces && !has_squash {
                g.sign_off(&mut message)?;
            }
            let is_marked = message.starts_with(b"amend!")
                || (!replaces || has_squash)
                    && (message.starts_with(b"squash!") || message.starts_with(b"fixup!"));
            let (title, body) = if is_marked { split_title(&message) } else { message.split_at(0) };
            put!(all, " This is the commit message #", number, ":\n\n", g.commented(title), body);
            plain = (replaces && !has_squash && plain.is_some()).then(|| skip_blank_lines(body).to_vec());
            plain.take_if(|_| step.flag == "-c");
        }
        let list = cat!(list, if list.is_empty() { "" } else { "\n" }, step.verb.name(), " ", commit.id);
        Ok([Some(list), Some(all), plain])
    }

    pub(super) async fn meld(
        &self,
        g: &mut Git,
        cursor: &mut Cursor,
        step: &Step,
        commit: &Commit,
    ) -> Result<Option<u8>> {
        let head = self.head(g).await?;
        if self.void(g).await? == Some(head) {
            return Err(exit!(1, "error: cannot fixup root commit"));
        }
        let first = g.commit_to_reuse(head).await?;
        let files = Box::pin(self.extend_run(g, step, commit, &first)).await?;
        let merged = Box::pin(self.apply(g, cursor, commit)).await?;
        for (name, text) in FILES.iter().zip(files.clone()) {
            if let Some(text) = text {
                self.put(g, name, text).await?
            } else {
                self.remove(g, &[name]).await?
            }
        }
        let ([_, all, plain], is_last) = (files, !cursor.melds_next());
        let all = all.unwrap_or_default();
        if merged.is_clean {
            let (edits, message) =
                (is_last && plain.is_none(), plain.filter(|_| is_last).unwrap_or(all.clone()));
            let (stage, author) = (step.verb.name(), first.person("author"));
            let draft = Draft { stage, message, author, tree: merged.tree, amends: true, edits };
            if Box::pin(self.commit(g, draft, &[])).await? {
                self.remove(g, if is_last { &FILES } else { &[] }).await?;
                return self.note_rewritten(g, commit.id, cursor).await.map(|()| None);
            }
        }
        g.put_state("MERGE_MSG", &all).await?;
        self.put(g, "message", all).await?;
        self.put(g, "amend", cat!(head, "\n")).await?;
        Box::pin(self.fail(g, step, commit, false)).await
    }

    /// Takes the commit that stopped out of its run. If that ends the run, HEAD gets the run's final message.
    pub(super) async fn skip_meld(&self, g: &mut Git, cursor: &Cursor) -> Result<bool> {
        let list = self.get(g, FILES[0]).await?.unwrap_or_default();
        let list = list.rsplit_once_str("\n").unwrap_or_default().0;
        let head = self.head(g).await?;
        let head = g.commit_to_reuse(head).await?;
        if cursor.melds_next() && !list.is_empty() {
            self.put(g, FILES[0], list.to_vec()).await?;
            self.put(g, FILES[1], head.message().to_vec()).await?;
            return Ok(true);
        }
        self.remove(g, &FILES).await?;
        if list.is_empty() {
            return Ok(true);
        }
        let edits = list.lines().any(|line| line.starts_with(b"squash"));
        let message =
            g.clean_message(head.message(), Some(if edits { b"verbatim" } else { b"strip" }), false)?;
        let draft = Draft {
            stage: "continue",
            message,
            author: head.person("author"),
            tree: head.tree,
            amends: true,
            edits,
        };
        Box::pin(self.commit(g, draft, &[])).await
    }
}
