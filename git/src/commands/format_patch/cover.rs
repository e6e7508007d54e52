//! The cover letter of a series.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::series::Series;
use crate::bytes::number;
use crate::commands::prelude::*;
use crate::diff::options::{PATCH, STAT, SUMMARY};
use crate::mail::write::{EIGHT_BIT, body, fold};
use crate::store::object::{Commit, split_subject};
use crate::store::{Id, Kind};

/// The longest first paragraph of a description that becomes the subject by itself.
const LONGEST_SUBJECT: usize = 100;

/// The subjects of the commits, by author.
fn shortlog(g: &Git, commits: &[Arc<Commit>]) -> Result<Vec<u8>> {
    let (mut authors, mut out) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for commit in commits {
        authors.entry(g.mapped(commit.person("author"))?.name).or_default().push(commit.subject());
    }
    for (name, subjects) in authors {
        put!(out, name, " (", subjects.len(), "):\n");
        for subject in subjects {
            let bare = subject
                .split_once_str("]")
                .filter(|_| subject.starts_with(b"[PATCH"))
                .map_or(&subject[..], |parts| parts.1);
            put!(out, "  ");
            fold(&mut out, if bare.is_empty() { b"<none>" } else { bare.trim_ascii_start() }, "    ", 72);
            put!(out, "\n");
        }
        put!(out, "\n");
    }
    Ok(out)
}

impl Series<'_> {
    /// Compares two trees in these formats, each line after `margin`.
    async fn show_trees(
        &mut self,
        g: &mut Git,
        [old, new]: [Id; 2],
        formats: u16,
        margin: &[u8],
    ) -> Result<()> {
        let changes = g.tree_changes(old, new, &g.everything(), &self.options).await?;
        let changes = g.refine(changes, &self.options).await?;
        let usual = (
            std::mem::replace(&mut self.options.formats, formats),
            std::mem::replace(&mut self.options.margin, margin.to_vec()),
        );
        g.show_changes(&changes, &self.options).await?;
        (self.options.formats, self.options.margin) = usual;
        Ok(())
    }

    /// Shows how the last tree of the series differs from that of its earlier version, if one was named.
    pub async fn show_interdiff(&mut self, g: &mut Git, tree: Id, lead: &[u8], margin: &[u8]) -> Result<()> {
        let Some(name) = self.line.value("interdiff") else { return Ok(()) };
        let earlier = g
            .resolve_as(name, Kind::Tree)
            .await?
            .ok_or_else(|| fatal!("malformed object name '", name, "'"))?;
        let version = self.line.value("v").and_then(number::<u32>).filter(|&version| version > 1);
        say!(
            g,
            lead,
            "Interdiff",
            version.map(|version| cat!(" against v", version - 1)).unwrap_or_default(),
            ":\n"
        );
        self.show_trees(g, [earlier, tree], PATCH, margin).await
    }

    /// Shows the cover letter but for its end.
    pub async fn show_cover(
        &mut self,
        g: &mut Git,
        commits: &[Arc<Commit>],
        branch: Option<Vec<u8>>,
    ) -> Result<()> {
        let description = match self.line.value("description-file") {
            Some(file) => g
                .try_read(&g.typed_path(file))
                .await
                .map_err(|errno| fatal!("unable to read branch description file '", file, "': ", errno))?
                .to_vec(),
            None => branch
                .and_then(|name| g.config.get(cat!("branch.", name, ".description")))
                .unwrap_or_default()
                .to_vec(),
        };
        g.load_mailmap().await?;
        g.charge(commits.iter().map(|commit| commit.data.len()).sum::<usize>() + 8 * description.len())?;
        let (mut subject, mut text, parts) =
            (&b"*** SUBJECT HERE ***"[..], &b"*** BLURB HERE ***"[..], split_subject(&description));
        match self
            .line
            .value("cover-from-description")
            .or(g.config.get("format.coverfromdescription"))
            .unwrap_or(b"message")
        {
            b"none" => {}
            b"message" | b"default" | b"subject" | b"auto" if description.is_empty() => {}
            b"auto" if parts.0.len() > LONGEST_SUBJECT => text = &description,
            b"message" | b"default" => text = &description,
            b"subject" | b"auto" => (subject, text) = (&parts.0, parts.1),
            other => die!(other, ": invalid cover from description mode"),
        }
        let (last, mut from) = (&commits[commits.len() - 1], g.identity("committer", true)?);
        self.sender
            .iter()
            .for_each(|sender| (from.name, from.email) = (sender.name.clone(), sender.email.clone()));
        let coding = if commits.iter().all(|commit| commit.data.is_ascii()) { "" } else { EIGHT_BIT };
        let opening = self.opening(g, last.id, 0, &from, subject)?;
        say!(g, opening, coding, self.headers, "\n", body(text, false), "\n", shortlog(g, commits)?);
        // The changes can be summed up only if the series starts from one commit.
        let ids = HashSet::<Id>::from_iter(commits.iter().map(|commit| commit.id));
        let mut origins =
            Vec::from_iter(commits.iter().flat_map(|commit| &commit.parents).filter(|id| !ids.contains(*id)));
        origins.dedup();
        if let [&origin] = origins[..] {
            let tree = g.tree_of(Some(origin)).await?;
            self.show_trees(g, [tree, last.tree], STAT | SUMMARY, b"").await?;
            say!(g, "\n");
        }
        self.show_interdiff(g, last.tree, b"", b"").await
    }
}
