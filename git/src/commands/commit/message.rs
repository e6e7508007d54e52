//! The message of `git commit`: its first draft, the template for the editor, and the checks on the result.

use hermitsh_kernel::OpenOptions;

use super::{Concludes, named_commit};
use crate::commands::prelude::*;
use crate::commands::status::{Purpose, Report};
use crate::date::Style;
use crate::message::{before_scissors, strip};
use crate::store::object::{Commit, Person, skip_blank_lines, split_subject};
use crate::trailers::Syntax;

const FILE: &str = "COMMIT_EDITMSG";

/// The commit that `--fixup` names, and the word before it: `amend`, `reword` or none.
pub fn fixup(line: &Line) -> Result<Option<(&[u8], &[u8])>> {
    let Some(typed) = line.value("fixup") else { return Ok(None) };
    match typed.split_once_str(":") {
        Some((kind @ (b"amend" | b"reword"), name)) => Ok(Some((kind, name))),
        Some((kind @ [_, ..], name)) if kind.iter().all(u8::is_ascii_alphabetic) => {
            die!("unknown option: --fixup=", kind, ":", name)
        }
        _ => Ok(Some((b"", typed))),
    }
}

/// A message before the editor has had it.
pub struct Draft {
    text: Vec<u8>,
    /// The template that it came from, which may not be committed as it is.
    template: Option<Vec<u8>>,
    cleanup: Vec<u8>,
    pub is_edited: bool,
}

/// Whether text has nothing but blank lines and sign-offs.
fn says_nothing(text: &[u8]) -> bool {
    text.lines().all(|line| line.trim_ascii().is_empty() || line.starts_with(b"Signed-off-by: "))
}

/// With `core.commentChar=auto`, sets a sign that starts no line of the message.
fn choose_sign(g: &mut Git, text: &[u8]) -> Result<()> {
    let is_it = |key: &[u8]| matches!(key, b"core.commentchar" | b"core.commentstring");
    let setting = g.config.0.iter_mut().rfind(|setting| is_it(&setting.key));
    if let Some(sign) =
        setting.and_then(|last| last.value.as_mut()).filter(|sign| sign.eq_ignore_ascii_case(b"auto"))
    {
        let free = b"#;@!$%^&|:".chunks(1).find(|sign| !text.lines().any(|line| line.starts_with(sign)));
        let why = "unable to select a comment character that is not used\nin the current commit message";
        *sign = free.ok_or_else(|| fatal!(why))?.to_vec();
    }
    Ok(())
}

impl Draft {
    /// `model` is the commit whose message is reused.
    pub async fn new(g: &mut Git, line: &Line, model: Option<&Commit>, committer: &Person) -> Result<Self> {
        let (given, fixup) = (g.given_message(line).await?, fixup(line)?);
        let is_ready = given.is_some() || line.has("C") || fixup.is_some_and(|(kind, _)| kind.is_empty());
        let is_edited = line.switch("edit").unwrap_or(!is_ready);
        let cleanup = match line.value("cleanup").or(g.config.get("commit.cleanup")) {
            None | Some(b"default") if is_edited => cat!("strip"),
            None | Some(b"default") => cat!("whitespace"),
            Some(b"scissors") if !is_edited => cat!("whitespace"),
            Some(mode) => g.clean_message(b"", Some(mode), false).map(|_| mode.to_vec())?,
        };
        let (mut text, mut template) = (Vec::new(), None);
        if let Some(target) = named_commit(g, line.value("squash")).await? {
            let is_model = line.value("squash") == line.value("C").or(line.value("c"));
            put!(text, "squash! ", if is_model { Vec::new() } else { cat!(target.subject(), "\n\n") });
        }
        if let Some(target) = named_commit(g, fixup.map(|(_, name)| name)).await? {
            let (subject, body) = split_subject(target.message());
            text = match fixup {
                Some((b"", _)) => cat!("fixup! ", subject, "\n\n", given.unwrap_or_default()),
                _ if subject.starts_with(b"amend!") => cat!("amend! ", subject, "\n\n", body),
                _ => cat!("amend! ", subject, "\n\n", target.message()),
            };
        } else if let Some(given) = given.or(model.map(|commit| skip_blank_lines(commit.message()).to_vec()))
        {
            put!(text, given);
        } else {
            let pending = [g.read(&g.path("SQUASH_MSG")).await?, g.read(&g.path("MERGE_MSG")).await?];
            let named = line.value("t").map(|file| g.typed_path(file));
            let named = named.or(g.config.get("commit.template").map(|file| g.expand_home(file)));
            if let Some(file) = named.filter(|_| pending.iter().all(Option::is_none)) {
                let read = g
                    .try_read(&file)
                    .await
                    .map_err(|errno| fatal!("could not read '", file, "': ", errno))?;
                template = Some(read.to_vec());
            }
            pending.iter().flatten().for_each(|part| put!(text, **part));
            put!(text, template.as_deref().unwrap_or_default());
        }
        g.charge(text.len().saturating_mul(4))?;
        if template.is_none() && cleanup != b"verbatim" {
            text = strip(&text, None);
        }
        choose_sign(g, &text)?;
        if line.has("s") {
            Syntax::new(&g.config, g.comment_sign())
                .append(&mut text, &cat!("Signed-off-by: ", committer.label()));
        }
        Ok(Self { text, template, cleanup, is_edited })
    }

    /// The comments between the message and the status.
    pub fn explain(
        &mut self,
        g: &Git,
        line: &Line,
        concludes: Concludes,
        people: &[Person; 2],
        shows_date: bool,
    ) -> Result<()> {
        let (sign, is_cut) = (g.comment_sign(), self.cleanup == b"scissors");
        let has_scissors = before_scissors(&self.text, sign).len() < self.text.len();
        if concludes != Concludes::Nothing {
            let (what, file) = if concludes == Concludes::Merge {
                ("merge", "MERGE_HEAD")
            } else {
                ("cherry-pick", "CHERRY_PICK_HEAD")
            };
            let note = cat!(
                "\nIt looks like you may be committing a ",
                what,
                ".\nIf this is not correct, please run\n\tgit update-ref -d ",
                file,
                "\nand try again."
            );
            put!(
                self.text,
                if is_cut && !has_scissors { g.scissors() } else { Vec::new() },
                g.commented(note),
                "\n"
            );
        }
        let fate = match (&self.cleanup[..], line.has("allow-empty-message")) {
            (b"strip", true) => "ignored.",
            (b"strip", false) => "ignored, and an empty message aborts the commit.",
            (_, true) => "kept; you may remove them yourself if you want to.",
            _ => "kept; you may remove them yourself if you want to.\nAn empty message aborts the commit.",
        };
        let request = "Please enter the commit message for your changes. Lines starting\nwith '";
        let mut notes = if is_cut { cat!("\n") } else { cat!(request, sign, "' will be ", fate, "\n\n") };
        let before = notes.len();
        if people[0].label() != people[1].label() {
            put!(notes, "Author:    ", people[0].label(), "\n");
        }
        if shows_date {
            put!(notes, "Date:      ", g.show_date(people[0].date, &Style::default())?, "\n");
        }
        put!(notes, if notes.len() > before { "\n" } else { "" });
        let scissors = if is_cut && concludes == Concludes::Nothing { g.scissors() } else { Vec::new() };
        put!(self.text, "\n", scissors, g.commented(notes));
        Ok(())
    }

    /// Writes the draft, with the report if there is one, has it edited, and gives the message to commit.
    pub async fn finish(
        mut self,
        g: &mut Git,
        line: &Line,
        report: Option<&Report>,
        verbose: usize,
    ) -> Result<Vec<u8>> {
        let (file, trailers) = (g.path(FILE), Vec::from_iter(line.values("trailer")));
        if !trailers.is_empty() {
            self.text = g.with_trailers(&self.text, &trailers)?;
        }
        g.write(&file, &self.text, 0o666).await?;
        if let Some(report) = report {
            let is_cut = before_scissors(&self.text, g.comment_sign()).len() < self.text.len();
            let output = g.p.open(&file, OpenOptions::APPEND).await;
            let output =
                output.map_err(|errno| fatal!("could not open '", g.shown_path(&file), "': ", errno))?;
            g.p.flush().await?;
            let usual = g.p.set_fd(1, Some(output));
            let shown = report.show_long(g, Purpose::Template { is_cut }, verbose).await;
            let flushed = g.p.flush().await;
            g.p.set_fd(1, usual);
            shown.and(flushed.map_err(Into::into))?;
        }
        let whole = if self.is_edited { g.edit_message_file(FILE).await? } else { self.text };
        let kept = if verbose > 0 { before_scissors(&whole, g.comment_sign()) } else { &whole };
        let text = g.clean_message(kept, Some(&self.cleanup), true)?;
        let template = g.clean_message(&self.template.unwrap_or_default(), Some(&self.cleanup), true)?;
        let is_literal = self.cleanup == b"verbatim" && !text.is_empty();
        let is_bare = text.starts_with(b"amend! ") && says_nothing(split_subject(&text).1);
        let why = match text.strip_prefix(&template[..]) {
            _ if line.has("allow-empty-message") || is_literal => return Ok(text),
            _ if says_nothing(&text) => " due to empty commit message.",
            Some(added) if says_nothing(added) => "; you did not edit the message.",
            _ if is_bare && line.has("fixup") => " due to empty commit message body.",
            _ => return Ok(text),
        };
        Err(exit!(1, "Aborting commit", why))
    }
}
