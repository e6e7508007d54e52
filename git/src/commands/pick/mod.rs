//! `git cherry-pick` and `git revert`.

mod one;
mod series;

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::number;
use crate::config::truth;
use crate::history::select::Named;
use crate::merge::followed_by;
use crate::options::{QUIET, value};
use crate::sequence::todo::Verb;
use crate::store::{Id, Kind};

const SHARED: &[Opt] = &[
    flag("", "continue", "go on, once the conflicts are resolved and staged"),
    flag("", "skip", "leave out the commit that stopped"),
    flag("", "abort", "go back to how things were"),
    flag("", "quit", "forget the series, and keep what is done"),
    flag("n", "no-commit", "only change the index and the files"),
    flag("e", "edit", "edit the message"),
    flag("s", "signoff", "add a Signed-off-by line"),
    value("m", "mainline", "which parent of a merge to compare with, from 1"),
    value("", "strategy", "ort, resolve or ours"),
    value("X", "strategy-option", "as for git merge"),
    value("", "cleanup", "strip, whitespace, scissors or verbatim"),
    value("", "max-count", "take this many commits of the history; also -N"),
    flag("", "no-merges", "leave out the merges of a range"),
    flag("", "stdin", "read more commits from standard input"),
    flag("", "no-rerere-autoupdate", "reuse no resolution (none ever is)"),
    flag("", "no-gpg-sign", "do not sign"),
    Opt::refused("S", "gpg-sign", "no program is run to sign"),
    QUIET,
];

pub const PICK: Spec = spec(
    "git cherry-pick",
    "make the changes of some commits again",
    "<commit>...",
    tables!(
        &[
            flag("x", "", "note in the message which commit was picked"),
            flag("", "ff", "move to the commit if HEAD is its parent"),
            flag("", "allow-empty", "keep commits that were empty"),
            flag("", "allow-empty-message", "keep commits without a message (the default)"),
            value("", "empty", "what to do with a commit that becomes empty: stop, drop or keep"),
            flag("", "keep-redundant-commits", "the same as --empty=keep"),
        ],
        SHARED
    ),
);

pub const REVERT: Spec = spec(
    "git revert",
    "undo some commits with new ones",
    "<commit>...",
    tables!(&[flag("", "reference", "name the commit by its subject and date")], SHARED),
);

/// The options, and their names in the file that keeps them for a series.
const SAVED: [(&str, &str); 12] = [
    ("no-commit", "no-commit"),
    ("edit", "edit"),
    ("allow-empty", "allow-empty"),
    ("allow-empty-message", "allow-empty-message"),
    ("keep-redundant-commits", "keep-redundant-commits"),
    ("signoff", "signoff"),
    ("x", "record-origin"),
    ("ff", "allow-ff"),
    ("mainline", "mainline"),
    ("strategy", "strategy"),
    ("strategy-option", "strategy-option"),
    ("cleanup", "default-msg-cleanup"),
];

struct Series {
    /// `cherry-pick` or `revert`.
    name: &'static str,
    verb: Verb,
    /// The options by the names that they are saved under.
    options: Vec<(Vec<u8>, Vec<u8>)>,
    by_reference: bool,
}

impl Series {
    fn values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.options.iter().filter(move |option| option.0 == name.as_bytes()).map(|option| &option.1[..])
    }

    fn value(&self, name: &str) -> Option<&[u8]> {
        self.values(name).last()
    }

    fn has(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| truth(Some(value)) == Some(true))
    }

    fn new(g: &Git, line: &Line, verb: Verb) -> Result<Self> {
        let mut options = Vec::new();
        let mut add =
            |name: &str, value: Option<&[u8]>| options.push((cat!(name), cat!(value.unwrap_or(b"true"))));
        for given in &line.options {
            let saved = SAVED.iter().find(|names| names.0 == given.key);
            saved.into_iter().for_each(|names| add(names.1, given.value.as_deref()));
            match (given.key, given.bytes()) {
                ("empty", b"keep") => add("keep-redundant-commits", None),
                ("empty", b"drop") => add("drop-redundant-commits", None),
                ("empty", other) if other != b"stop" => {
                    return Err(exit!(129, "error: invalid value for '--empty': '", other, "'"));
                }
                ("mainline", text) if number::<usize>(text).is_none_or(|parent| parent == 0) => {
                    return Err(exit!(129, "error: option `mainline' expects a number greater than zero"));
                }
                _ => {}
            }
        }
        if line.switch("edit") == Some(false) {
            add("edit", Some(b"false"));
        }
        let by_reference = line.switch("reference").or(g.config.flag("revert.reference")) == Some(true);
        let name = if verb == Verb::Pick { "cherry-pick" } else { "revert" };
        Ok(Self { name, verb, options, by_reference })
    }

    /// The file that says which commit has stopped.
    fn marker(&self) -> &'static str {
        if self.verb == Verb::Pick { "CHERRY_PICK_HEAD" } else { "REVERT_HEAD" }
    }
}

/// The commits in the order to take them, and whether just one was named, so that there is no series.
async fn chosen(g: &mut Git, line: &Line, verb: Verb) -> Result<(Vec<Id>, bool)> {
    let (mut words, mut named) = (line.words(), Named::default());
    if line.has("stdin") {
        words.extend(g.read_stdin().await?.lines().map(<[u8]>::to_vec));
    }
    for word in &words {
        if !g.add_revision(&mut named, if word == b"-" { b"@{-1}" } else { word }, false).await? {
            die!("bad revision '", word, "'");
        }
    }
    let (mut hidden, mut ids) = (Vec::new(), Vec::new());
    for revision in &named.revisions {
        let Some(id) = g.peel(revision.id, Some(Kind::Commit)).await? else {
            return Err(exit!(
                128,
                "error: ",
                revision.id,
                ": can't cherry-pick a ",
                g.object(revision.id).await?.0
            ));
        };
        let list = if revision.is_hidden { &mut hidden } else { &mut ids };
        g.p.work(list.len() / 16).await;
        list.extend((!list.contains(&id)).then_some(id));
    }
    let most = line.integer::<usize>("max-count")?;
    let is_range = !hidden.is_empty() || most.is_some();
    if is_range {
        let starts =
            Vec::from_iter(hidden.iter().map(|&id| (id, true)).chain(ids.drain(..).map(|id| (id, false))));
        let mut walk = Box::pin(crate::history::walk::Walk::new(g, &starts, Default::default())).await?;
        while Some(ids.len()) != most
            && let Some(commit) = walk.next(g).await?
        {
            ids.extend((commit.parents.len() < 2 || !line.has("no-merges")).then_some(commit.id));
        }
        if verb == Verb::Pick {
            ids.reverse();
        }
    }
    Ok((ids, !is_range && words.len() == 1))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut series =
        Series::new(g, &line, if line.spec().name == PICK.name { Verb::Pick } else { Verb::Revert })?;
    let action = line.last_of(&["continue", "skip", "abort", "quit"]);
    let clash = match action {
        Some(action) => line.options.iter().find(|given| ![action, "edit", "quiet"].contains(&given.key)),
        None if series.has("allow-ff") => {
            line.options.iter().find(|given| ["signoff", "no-commit", "x", "edit"].contains(&given.key))
        }
        None => None,
    };
    if let Some(given) = clash {
        die!(
            series.name,
            ": -",
            if given.key.len() > 1 { "-" } else { "" },
            given.key,
            " cannot be used with --",
            action.unwrap_or("ff")
        );
    } else if action.is_some() != (line.words().is_empty() && !line.has("stdin")) {
        return Err(line.usage());
    }
    let outcome = match action {
        Some("quit") => {
            g.drop_state(&["sequencer"]).await?;
            g.forget_merge().await.map(|()| 0)
        }
        Some("abort") => Box::pin(series::abort(g)).await,
        Some("skip") => Box::pin(series.skip(g)).await,
        Some(_) => Box::pin(series.resume(g, line.has("edit"))).await,
        None => {
            if !series.has("no-commit") {
                g.check_unsigned(&line)?;
            }
            Box::pin(series.begin(g, &line)).await
        }
    };
    outcome.map_err(|fail| match &fail {
        crate::fail::Fail::Said(text, _) if text.starts_with(b"error") => {
            followed_by(fail, 128, &cat!("fatal: ", series.name, " failed\n"))
        }
        _ => fail,
    })
}
