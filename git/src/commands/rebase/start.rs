//! Beginning a rebase: what its operands mean, and whether there is anything to do.

use super::choices::{backend, chosen, flags, shape};
use super::plan::{Shape, Span};
use super::{APPLYING, DETACHED, MERGING, Rebase, action};
use crate::commands::prelude::*;
use crate::merge::followed_by;
use crate::sequence::pick::Strategy;
use crate::store::{EMPTY_TREE, Id, Kind};

/// The mailbox that a rebase by patches gives to `git am`.
const PATCHES: &str = "rebased-patches";

/// The complaint about local changes, if there are any.
pub async fn dirt(g: &mut Git) -> Result<Option<Vec<u8>>> {
    let (tree, index, all) = (g.head_tree().await?, g.index().await?, g.everything());
    let mut found = [g.diff_work(None, &index, &all, false).await?, g.diff_index(tree, &index, &all).await?];
    for changes in &mut found {
        changes.retain(|change| change.new.item.mode != crate::store::tree::SUBMODULE);
    }
    Ok(match found.map(|changes| !changes.is_empty()) {
        [false, false] => None,
        [true, false] => Some(cat!("error: cannot rebase: You have unstaged changes.")),
        [false, true] => Some(cat!("error: cannot rebase: Your index contains uncommitted changes.")),
        [true, true] => Some(cat!(
            "error: cannot rebase: You have unstaged changes.\n",
            "error: additionally, your index contains uncommitted changes."
        )),
    })
}

/// Moves the index and the work tree to a commit, and HEAD to it or to `branch`.
pub async fn check_out(g: &mut Git, id: Id, branch: Option<&[u8]>, why: &[u8]) -> Result<()> {
    let old = g.head().await?.id;
    g.move_files(old, id, "checkout").await?;
    g.skip_hooks(&["post-checkout"]).await;
    match branch {
        Some(branch) => g.link_ref(b"HEAD", branch, Some(why)).await,
        None => g.set_ref(b"HEAD", id, why).await,
    }
}

async fn only_base(g: &mut Git, one: Id, other: Id) -> Result<Option<Id>> {
    let bases = g.merge_bases(one, &[other]).await?;
    Ok(bases.first().copied().filter(|_| bases.len() == 1))
}

/// The upstream as it was named, or as the branch's configuration has it.
async fn upstream_name(g: &mut Git, given: Option<&Vec<u8>>) -> Result<Vec<u8>> {
    let head = g.head().await?;
    if let Some(name) = given.cloned().or(head.branch().and_then(|branch| g.upstream(branch))) {
        return Ok(if name == b"-" { cat!("@{-1}") } else { name });
    }
    let (why, tip) = match head.branch() {
        None => ("You are not currently on a branch.", Vec::new()),
        Some(branch) => (
            "There is no tracking information for the current branch.",
            cat!(
                "If you wish to set tracking information for this branch you can do so with:\n\n",
                "    git branch --set-upstream-to=<remote>/<branch> ",
                branch,
                "\n\n"
            ),
        ),
    };
    let ask = "\nPlease specify which branch you want to rebase against.\nSee git-rebase(1) for details.\n\n";
    say!(g, why, ask, "    git rebase '<branch>'\n\n", tip);
    Err(crate::fail::Fail::Said(Vec::new(), 1))
}

/// The full name of the branch to rebase, and its commit.
async fn branch(g: &mut Git, given: Option<&Vec<u8>>) -> Result<(Vec<u8>, Id)> {
    let Some(name) = given else {
        let head = g.head().await?;
        let id = head.id.ok_or_else(|| fatal!("Could not resolve HEAD to a commit"))?;
        return Ok((if head.name == b"HEAD" { DETACHED.to_vec() } else { head.name }, id));
    };
    let full = cat!("refs/heads/", name);
    let Some(id) = g.ref_id(&full).await? else {
        let id = g.resolve_as(name, Kind::Commit).await?;
        return Ok((DETACHED.to_vec(), id.ok_or_else(|| fatal!("no such branch/commit '", name, "'"))?));
    };
    if let Some(place) = g.other_checkout(&full).await? {
        die!("'", name, "' is already used by worktree at '", place, "'");
    }
    Ok((full, id))
}

async fn onto(g: &mut Git, name: &[u8], keeps_base: bool) -> Result<Id> {
    let Some((one, other)) = name.split_once_str("...") else {
        return g
            .resolve_as(name, Kind::Commit)
            .await?
            .ok_or_else(|| fatal!("Does not point to a valid commit '", name, "'"));
    };
    let mut ends = Vec::new();
    for end in [one, other] {
        ends.extend(g.resolve_as(if end.is_empty() { b"HEAD" } else { end }, Kind::Commit).await?);
    }
    let base = if let [one, other] = ends[..] { only_base(g, one, other).await? } else { None };
    base.ok_or_else(|| match keeps_base {
        true => fatal!("'", one, "': need exactly one merge base with branch"),
        false => fatal!("'", name, "': need exactly one merge base"),
    })
}

/// Whether the branch is on `onto` already, in one line and with no commit to leave out.
async fn is_in_place(g: &mut Git, onto: Id, span: &Span) -> Result<bool> {
    for end in [Some(onto), span.upstream].into_iter().flatten() {
        if only_base(g, end, span.tip).await? != Some(onto) || span.fork.is_some_and(|fork| fork != onto) {
            return Ok(false);
        }
    }
    let mut id = span.tip;
    while id != onto {
        let [parent] = g.commit(id).await?.parents[..] else { return Ok(false) };
        id = parent;
    }
    Ok(true)
}

/// A rebase as the command line asks for it.
struct Request<'a> {
    line: &'a Line,
    rebase: Rebase,
    span: Span,
    shape: Shape,
    onto_name: Vec<u8>,
    /// The branch, if one was named.
    switch_to: Option<Vec<u8>>,
}

impl<'a> Request<'a> {
    async fn new(g: &mut Git, line: &'a Line) -> Result<Self> {
        let (words, is_root, keeps_base) = (line.words(), line.has("root"), line.has("keep-base"));
        for pair in [["keep-base", "onto"], ["keep-base", "root"], ["root", "fork-point"]] {
            if line.has(pair[0]) && line.has(pair[1]) {
                die!("options '--", pair[0], "' and '--", pair[1], "' cannot be used together");
            }
        }
        if words.len() + usize::from(is_root) > 2 {
            return Err(line.usage());
        }
        let (dir, flags, shape) = (backend(g, line)?, flags(g, line)?, shape(g, line)?);
        let mut strategy = Strategy { name: line.value("s").map(<[u8]>::to_vec), ..Strategy::default() };
        strategy.options.extend(line.values("X").map(<[u8]>::to_vec));
        strategy
            .options
            .extend((line.has("ignore-whitespace") && dir == MERGING).then(|| cat!("ignore-space-change")));
        strategy.configure(g, [b""; 3])?;
        let (mut upstream, mut name, mut void) = (None, Vec::new(), None);
        if !is_root {
            name = Box::pin(upstream_name(g, words.first())).await?;
            upstream = Some(
                g.resolve_as(&name, Kind::Commit)
                    .await?
                    .ok_or_else(|| fatal!("invalid upstream '", name, "'"))?,
            );
        } else if !line.has("onto") {
            let people = [g.identity("author", true)?, g.identity("committer", true)?];
            void = Some(g.put_commit(EMPTY_TREE, &[], &people, b"").await?);
            g.put_object(Kind::Tree, b"").await?;
            name.extend(void.iter().flat_map(|id| cat!(id)));
        }
        let switch_to = words.get(usize::from(!is_root)).cloned();
        let (head_name, tip) = Box::pin(branch(g, switch_to.as_ref())).await?;
        let own_name =
            switch_to.as_deref().unwrap_or(head_name.strip_prefix(b"refs/heads/").unwrap_or(b"HEAD"));
        let onto_name = if keeps_base {
            cat!(name, "...", own_name)
        } else {
            line.value("onto").unwrap_or(&name).to_vec()
        };
        let onto = Box::pin(onto(g, &onto_name, keeps_base)).await?;
        let configured = words.is_empty() && !keeps_base && chosen(g, line, "fork-point") != Some(false);
        let mut fork = None;
        if line.switch("fork-point").unwrap_or(configured)
            && !is_root
            && let Some(full) = g.full_ref_name(&name).await?
        {
            if g.expand_ref(&name).await?.len() > 1 {
                die!("Ambiguous refname: '", name, "'");
            }
            fork = Box::pin(g.fork_point(&full, tip)).await?;
        }
        let upstream = if keeps_base && shape.reapplies { Some(onto) } else { upstream };
        let forcing = ["f", "no-ff", "signoff", "committer-date-is-author-date", "reset-author-date"];
        let may_forward = !forcing.iter().any(|key| line.has(key));
        let rebase = Rebase {
            dir,
            head_name,
            onto,
            orig_head: tip,
            flags,
            strategy,
            is_rootless: void.is_some(),
            may_forward,
        };
        Ok(Self { line, rebase, span: Span { upstream, fork, tip }, shape, onto_name, switch_to })
    }

    /// Says whether the branch is where it should be, so that nothing is left to do.
    async fn is_done(&self, g: &mut Git) -> Result<bool> {
        let Self { rebase, shape, .. } = self;
        if shape.is_interactive
            || shape.squashes
            || !shape.commands.is_empty()
            || !is_in_place(g, rebase.onto, &self.span).await?
        {
            return Ok(false);
        }
        let branch = Some(&rebase.head_name[..]).filter(|&name| name != DETACHED);
        if let Some(name) = self.switch_to.as_ref().filter(|_| rebase.may_forward) {
            let why = cat!(g.env("GIT_REFLOG_ACTION").unwrap_or(b"rebase"), ": checkout ", name);
            let failed = |fail| followed_by(fail, 1, &cat!("error: could not switch to ", name, "\n"));
            Box::pin(check_out(g, rebase.orig_head, branch, &why)).await.map_err(failed)?;
        }
        let name =
            self.switch_to.as_deref().or(branch.map(crate::refs::plain)).filter(|&name| name != b"HEAD");
        if !rebase.is("quiet") {
            let forced = if rebase.may_forward { "" } else { ", rebase forced" };
            say!(
                g,
                name.map_or(cat!("HEAD"), |name| cat!("Current branch ", name)),
                " is up to date",
                forced,
                ".\n"
            );
        }
        Ok(rebase.may_forward)
    }

    async fn show_stat(&self, g: &mut Git) -> Result<()> {
        let (line, onto) = (self.line, self.rebase.onto);
        let asked =
            line.last_of(&["stat", "n", "verbose", "quiet"]).map(|key| key == "stat" || key == "verbose");
        if asked.or(chosen(g, line, "stat")) != Some(true) {
            return Ok(());
        }
        let base = only_base(g, onto, self.span.tip).await?;
        if line.has("v") {
            say!(g, "Changes ", base.map_or(Vec::new(), |base| cat!("from ", base, " ")), "to ", onto, ":\n");
        }
        let (old, new) = (g.tree_of(base).await?, g.tree_of(Some(onto)).await?);
        Box::pin(g.show_stat(old, new)).await
    }

    /// Detaches HEAD at the commit on which the new ones will be made.
    async fn leave_branch(&self, g: &mut Git, base: Id) -> Result<()> {
        let why = cat!(action(g, "start"), ": checkout ", self.onto_name);
        let failed = |fail| followed_by(fail, 1, b"error: could not detach HEAD\n");
        Box::pin(check_out(g, base, None, &why)).await.map_err(failed)?;
        g.set_ref(b"ORIG_HEAD", self.rebase.orig_head, b"").await
    }

    /// Rebases by way of patches, which `git am` applies.
    async fn apply(&self, g: &mut Git, has_begun: &mut bool) -> Result {
        let Self { line, rebase, span, .. } = self;
        if !rebase.is("quiet") {
            say!(g, "First, rewinding head to replay your work on top of it...\n");
        }
        let (mailbox, range) = (g.path(PATCHES), cat!(span.upstream.unwrap_or(rebase.onto), "..", span.tip));
        let mut words =
            words!["format-patch", "-k", "--ignore-if-in-upstream", "--topo-order", "--pretty=mboxrd"];
        words.extend(words![
            "--full-index",
            "--default-prefix",
            "--no-renames",
            "--no-cover-letter",
            "--no-base"
        ]);
        words
            .extend([cat!("--output=", mailbox), range].into_iter().chain(span.fork.map(|id| cat!("^", id))));
        if g.run_git(words, &[]).await? != 0 {
            return Err(exit!(1, "error: git could not prepare the patches, and so cannot rebase them"));
        }
        self.leave_branch(g, rebase.onto).await?;
        *has_begun = true;
        if only_base(g, rebase.onto, span.tip).await? == Some(span.tip) {
            let name = rebase.head_name.strip_prefix(b"refs/heads/").unwrap_or(b"HEAD");
            say!(g, "Fast-forwarded ", name, " to ", self.onto_name, ".\n");
            g.drop_state(&[PATCHES]).await?;
            return Box::pin(rebase.finish(g)).await;
        }
        let mut words = words!["--rebasing", "--patch-format=mboxrd"];
        for given in &line.options {
            match given.key {
                "whitespace" => words.push(cat!("--whitespace=", given.bytes())),
                "C" => words.push(cat!("-C", given.bytes())),
                "reset-author-date" => words.push(cat!("--ignore-date")),
                "quiet" | "signoff" | "ignore-whitespace" | "committer-date-is-author-date" => {
                    words.push(cat!("--", given.key))
                }
                _ => {}
            }
        }
        words.push(mailbox);
        let status = Box::pin(rebase.run_am(g, words)).await;
        g.drop_state(&[PATCHES]).await.and(status)
    }

    async fn begin(&self, g: &mut Git, has_begun: &mut bool) -> Result {
        let rebase = &self.rebase;
        if let Some(complaint) = Box::pin(dirt(g)).await? {
            return Err(exit!(1, complaint, "\nerror: Please commit or stash them."));
        } else if Box::pin(self.is_done(g)).await? {
            return Ok(0);
        }
        g.skip_hooks(&["pre-rebase"][self.line.has("no-verify").into()..]).await;
        Box::pin(self.show_stat(g)).await?;
        if rebase.dir == APPLYING {
            return Box::pin(self.apply(g, has_begun)).await;
        }
        let steps = Box::pin(self.span.steps(g, rebase, &self.shape)).await?;
        Box::pin(rebase.save(g)).await?;
        let Some(steps) = Box::pin(rebase.propose(g, steps, &self.span, self.shape.is_interactive)).await?
        else {
            // The list has a fault, which the user can mend from here.
            self.leave_branch(g, rebase.onto).await?;
            *has_begun = true;
            return Ok(1);
        };
        let base = Box::pin(rebase.adopt(g, steps)).await?;
        self.leave_branch(g, base).await?;
        *has_begun = true;
        Box::pin(rebase.proceed(g)).await
    }
}

pub async fn run(g: &mut Git, line: &Line) -> Result {
    let request = Box::pin(Request::new(g, line)).await?;
    let (rebase, mut has_begun) = (&request.rebase, false);
    g.check_unsigned(line)?;
    if chosen(g, line, "autostash") == Some(true) {
        g.begin_autostash(&rebase.file("autostash")).await?;
    }
    let outcome = Box::pin(request.begin(g, &mut has_begun)).await;
    if has_begun {
        return outcome;
    }
    let outcome = g.report(outcome).await;
    g.end_autostash(&rebase.file("autostash"), true).await?;
    g.drop_state(&[rebase.dir]).await?;
    outcome
}
