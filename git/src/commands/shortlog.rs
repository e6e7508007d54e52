//! `git shortlog`.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::history::select::{self, Selection};
use crate::history::walk::Rules;
use crate::options::value;
use crate::store::object::Person;

pub const SPEC: Spec = spec(
    "git shortlog",
    "list commits by author",
    "[<revision-range>] [[--] <path>...]",
    tables!(
        &[
            flag("s", "summary", "only count them"),
            flag("n", "numbered", "put those with the most first"),
            flag("e", "email", "show addresses"),
            flag("c", "", "go by committer"),
            value("", "max-count", "stop after this many commits"),
        ],
        select::OPTIONS
    ),
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let named = g.name_revisions(&line, &line.operands).await?;
    g.load_mailmap().await?;
    let mut entries = Vec::new();
    if named.is_given {
        let mut selection =
            Selection::new(g, &line, &named, Some(g.pathspec(&named.paths)?), Rules::default()).await?;
        while let Some(commit) = selection.next(g).await? {
            g.charge(commit.data.len())?;
            entries
                .push((commit.person(if line.has("c") { "committer" } else { "author" }), commit.subject()));
        }
    } else {
        // Without a terminal, git reads a log from standard input.
        let text = g.read_stdin().await?;
        let mut lines = text.lines();
        while let Some(who) = lines
            .by_ref()
            .find_map(|text| text.strip_prefix(if line.has("c") { b"Commit: " } else { b"Author: " }))
        {
            let subject = lines
                .by_ref()
                .skip_while(|line| !line.is_empty())
                .find(|line| !line.is_empty())
                .unwrap_or_default();
            g.charge(who.len() + subject.len())?;
            entries.push((Person::parse(who), subject.trim_ascii().to_vec()));
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (person, subject) in entries.into_iter().rev() {
        let person = g.mapped(person)?;
        groups.entry(if line.has("e") { person.label() } else { person.name }).or_default().push(subject);
    }
    let mut groups = Vec::from_iter(groups);
    if line.has("n") {
        groups.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
    }
    for (name, subjects) in groups {
        if line.has("s") {
            say!(g, format!("{:6}\t", subjects.len()), name, "\n");
            continue;
        }
        say!(g, name, " (", subjects.len(), "):\n");
        for subject in subjects {
            let bare = subject
                .strip_prefix(b"[PATCH")
                .and_then(|rest| rest.split_once_str("]"))
                .map_or(&subject[..], |parts| parts.1);
            say!(g, "      ", if subject.is_empty() { b"<none>" } else { bare.trim_ascii_start() }, "\n");
        }
        say!(g, "\n");
    }
    Ok(0)
}
