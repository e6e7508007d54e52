//! `git rebase`. Its state is the directory `rebase-merge`, or `rebase-apply` when `git am` does the work.

mod choices;
mod control;
mod list;
mod meld;
mod plan;
mod shape;
mod start;
mod steps;

use hermitsh_kernel::{BoxFuture, Opt};

use super::prelude::*;
use crate::options::{QUIET, optional, value};
use crate::sequence::pick::Strategy;
use crate::store::Id;

pub const SPEC: Spec = spec(
    "git rebase",
    "make a branch's commits again on top of another",
    "[<upstream> [<branch>]]",
    &[
        value("", "onto", "put the commits on this, in place of the upstream"),
        flag("", "keep-base", "put them where they forked from the upstream"),
        flag("", "root", "take all of the branch's commits"),
        flag("", "fork-point", "leave out commits that the upstream once had"),
        flag("i", "interactive", "let GIT_SEQUENCE_EDITOR change the list of steps"),
        flag("", "autosquash", "meld fixup! and squash! commits into those that they name"),
        value("x", "exec", "run this line of shell after each commit"),
        flag("", "reschedule-failed-exec", "run one that failed again on --continue"),
        optional("r", "rebase-merges", "make the merges again too: rebase-cousins or no-rebase-cousins"),
        flag("", "update-refs", "move the other branches that point to the commits"),
        flag("f", "force-rebase", "make new commits even where the old would do"),
        flag("", "no-ff", "the same"),
        value("", "empty", "what to do with a commit that becomes empty: drop, keep or stop"),
        flag("k", "keep-empty", "keep commits that were empty (the default)"),
        flag("", "allow-empty-message", "keep commits without a message (the default)"),
        flag("", "reapply-cherry-picks", "keep commits whose changes the upstream has"),
        flag("", "autostash", "put local changes aside meanwhile"),
        flag("", "signoff", "add a Signed-off-by line"),
        flag("", "committer-date-is-author-date", "date each commit as its author did"),
        flag("", "reset-author-date", "give each the present date").aliases(&["ignore-date"]),
        flag("m", "merge", "merge each change (the default)"),
        value("s", "strategy", "ort, resolve or ours"),
        value("X", "strategy-option", "as for git merge; ours is the upstream's side"),
        flag("", "ignore-whitespace", "ignore changes in the amount of white space"),
        flag("", "apply", "apply each change as a patch"),
        value("", "whitespace", "the same, with this option of git apply"),
        value("C", "", "the same, with this many lines of context"),
        flag("", "stat", "show what changed upstream"),
        flag("n", "", "do not (the default)"),
        flag("v", "verbose", "say more"),
        flag("", "continue", "go on, once the conflicts are resolved and staged"),
        flag("", "skip", "leave out the commit that stopped"),
        flag("", "abort", "go back to how things were"),
        flag("", "quit", "forget the rebase, and leave HEAD where it is"),
        flag("", "edit-todo", "change the steps that are left"),
        flag("", "show-current-patch", "show the commit that stopped"),
        flag("", "no-verify", "run no hook (none ever is)"),
        flag("", "no-gpg-sign", "do not sign"),
        flag("", "no-rerere-autoupdate", "reuse no resolution (none ever is)"),
        Opt::refused("S", "gpg-sign", "no program is run to sign"),
        QUIET,
    ],
);

const MERGING: &str = "rebase-merge";
const APPLYING: &str = "rebase-apply";
const DETACHED: &[u8] = b"detached HEAD";
const TODO: &str = "git-rebase-todo";

const HOW_TO_RESOLVE: &str = "Resolve all conflicts manually, mark them as resolved with\n\
    \"git add/rm <conflicted_files>\", then run \"git rebase --continue\".\n\
    You can instead skip this commit: run \"git rebase --skip\".\n\
    To abort and get back to the state before \"git rebase\", run \"git rebase --abort\".";

/// The choices that are kept as empty files.
const FLAGS: [&str; 8] = [
    "quiet",
    "verbose",
    "signoff",
    "drop_redundant_commits",
    "keep_redundant_commits",
    "reschedule-failed-exec",
    "cdate_is_adate",
    "ignore_date",
];

/// A rebase that is under way.
struct Rebase {
    dir: &'static str,
    /// The full name of the branch, or [`DETACHED`].
    head_name: Vec<u8>,
    onto: Id,
    orig_head: Id,
    /// Those of [`FLAGS`] that are set.
    flags: Vec<&'static str>,
    strategy: Strategy,
    /// Whether `onto` is an empty commit that stands for having no parent.
    is_rootless: bool,
    /// Whether a commit whose parent stays the same is kept as it is.
    may_forward: bool,
}

/// A line for the reflog, such as `rebase (pick)`.
fn action(g: &Git, stage: &str) -> Vec<u8> {
    cat!(g.env("GIT_REFLOG_ACTION").unwrap_or(b"rebase"), " (", stage, ")")
}

impl Rebase {
    fn is(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.dir)
    }

    /// The whole of one of its files.
    fn get<'a>(&'a self, g: &'a mut Git, name: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>>> {
        Box::pin(async move { Ok(g.read(&g.path(self.file(name))).await?.map(|bytes| bytes.to_vec())) })
    }

    fn put<'a>(&'a self, g: &'a mut Git, name: &'a str, bytes: Vec<u8>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { g.put_state(&self.file(name), &bytes).await })
    }

    fn add_to<'a>(&'a self, g: &'a mut Git, name: &'a str, bytes: Vec<u8>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let old = self.get(g, name).await?.unwrap_or_default();
            self.put(g, name, cat!(old, bytes)).await
        })
    }

    fn remove<'a>(&'a self, g: &'a mut Git, names: &'a [&str]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for name in names {
                g.drop_state(&[&self.file(name)]).await?;
            }
            Ok(())
        })
    }

    /// The empty commit that stands for having no parent, if there is one.
    async fn void(&self, g: &mut Git) -> Result<Option<Id>> {
        g.state_id(&self.file("squash-onto")).await
    }

    async fn save(&self, g: &mut Git) -> Result<()> {
        let mut files = vec![
            ("head-name", cat!(self.head_name, "\n")),
            ("onto", cat!(self.onto, "\n")),
            ("orig-head", cat!(self.orig_head, "\n")),
        ];
        let quoted = |word: &Vec<u8>| cat!("\"", word.replace("\\", "\\\\").replace("\"", "\\\""), "\"");
        let options = bstr::join(" ", self.strategy.options.iter().map(quoted));
        files.extend(self.flags.iter().map(|&flag| (flag, Vec::new())));
        files.extend(self.is_rootless.then(|| ("squash-onto", cat!(self.onto, "\n"))));
        if self.strategy.name.is_some() || !options.is_empty() {
            files.push(("strategy", cat!(self.strategy.name.as_deref().unwrap_or(b"ort"), "\n")));
            files.push(("strategy_opts", cat!(options, "\n")));
        }
        if self.dir == MERGING {
            files.push(("interactive", Vec::new()));
            files.extend(
                (!self.is("reschedule-failed-exec")).then(|| ("no-reschedule-failed-exec", Vec::new())),
            );
        }
        for (name, bytes) in files {
            self.put(g, name, bytes).await?;
        }
        Ok(())
    }

    async fn load(g: &mut Git, dir: &'static str) -> Result<Self> {
        let (mut texts, mut flags) = (Vec::new(), Vec::new());
        for name in
            ["head-name", "onto", "orig-head", "squash-onto", "strategy", "strategy_opts", "gpg_sign_opt"]
        {
            texts.push(g.read_state(&format!("{dir}/{name}")).await?);
        }
        for flag in FLAGS {
            flags.extend(g.has_state(&format!("{dir}/{flag}")).await.then_some(flag));
        }
        let id = |at: usize| texts[at].as_deref().and_then(crate::store::parse_id);
        let (Some(head_name), Some(onto), Some(orig_head)) = (texts[0].clone(), id(1), id(2)) else {
            return Err(exit!(1, "error: could not read the state in '", g.shown_path(&g.path(dir)), "'"));
        };
        let words = crate::start::split_words(texts[5].as_deref().unwrap_or_default()).unwrap_or_default();
        let options = words.iter().map(|word| word.strip_prefix(b"--").unwrap_or(word).to_vec()).collect();
        flags.extend(texts[6].is_some().then_some("signs"));
        let may_forward =
            !["signoff", "cdate_is_adate", "ignore_date"].iter().any(|flag| flags.contains(flag));
        let strategy = Strategy { name: texts[4].clone(), options };
        Ok(Self {
            dir,
            head_name,
            onto,
            orig_head,
            flags,
            strategy,
            is_rootless: id(3) == Some(onto),
            may_forward,
        })
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if g.has_state("rebase-apply/applying").await {
        die!("It looks like 'git am' is in progress. Cannot rebase.");
    }
    let dir = if g.has_state(APPLYING).await {
        Some(APPLYING)
    } else {
        g.has_state(MERGING).await.then_some(MERGING)
    };
    let verb = line.last_of(&["continue", "skip", "abort", "quit", "edit-todo", "show-current-patch"]);
    match (verb, dir) {
        (Some(_), _) if line.typed.len() > 1 => Err(line.usage()),
        (Some(_), None) => die!("no rebase in progress"),
        (Some(verb), Some(dir)) => Box::pin(control::run(g, dir, verb)).await,
        (None, Some(dir)) => die!(
            "It seems that there is already a ",
            dir,
            " directory, and\nI wonder if you are in the middle of another ",
            "rebase.  If that is the\ncase, please try\n\tgit rebase (--continue | --abort | --skip)\n",
            "If that is not the case, please\n\trm -fr \"",
            g.shown_path(&g.path(dir)),
            "\"\nand run me again.  I am stopping in case you still have something\nvaluable there.\n"
        ),
        (None, None) => Box::pin(start::run(g, &line)).await,
    }
}
