//! `git pull`: a fetch, and then a merge or a rebase.

use hermitsh_kernel::{Given, Opt, Parsing};

use super::fetch;
use super::prelude::*;
use crate::config::truth;
use crate::options::{optional, value};
use crate::remote::hint;
use crate::store::{Id, Kind, parse_id};

/// The options that `merge` and `rebase` both take.
const JOINING: &[Opt] = &[
    flag("", "stat", "show what came").aliases(&["summary"]),
    flag("n", "no-stat", "do not"),
    flag("", "signoff", "add a Signed-off-by line"),
    flag("", "autostash", "stash local changes meanwhile"),
    value("s", "strategy", "how to merge"),
    value("X", "strategy-option", "an option of the strategy"),
];

const MERGING: &[Opt] = &[
    optional("", "log", "list the commits in the message"),
    flag("", "squash", "stage the changes, and record no merge"),
    flag("", "commit", "commit the merge (the default)"),
    flag("e", "edit", "edit its message"),
    value("", "cleanup", "how its message is cleaned"),
    flag("", "verify", "run hooks, which none ever is"),
    flag("", "allow-unrelated-histories", "merge what has no common ancestor"),
];

const PARSED: Spec = spec(
    "git pull",
    "fetch, and then merge or rebase",
    "[<repository> [<refspec>...]]",
    tables!(
        &[
            optional("r", "rebase", "rebase: true, false, merges or interactive"),
            flag("", "ff", "fast-forward if that is possible"),
            flag("", "no-ff", "always make a merge commit"),
            flag("", "ff-only", "only fast-forward"),
        ],
        JOINING,
        MERGING,
        fetch::SHARED
    ),
);

/// The words are parsed here, since the reflog has them as they were typed.
pub const SPEC: Spec = PARSED.parsing(Parsing::Raw);

const DIVERGED: &str = "You have divergent branches and need to specify how to reconcile them.
You can do so by running one of the following commands sometime before
your next pull:

  git config pull.rebase false  # merge
  git config pull.rebase true   # rebase
  git config pull.ff only       # fast-forward only

You can replace \"git config\" with \"git config --global\" to set a default
preference for all repositories. You can also pass --rebase, --no-rebase,
or --ff-only on the command line to override the configured default per
invocation.";

/// The words for those options of the line that a table has.
fn passed_on(line: &Line, table: &[Opt]) -> Vec<Vec<u8>> {
    let word =
        |it: &Given| cat!("--", it.key, it.value.as_ref().map_or(Vec::new(), |value| cat!("=", value)));
    let negated = table.iter().filter(|it| !line.has(it.long) && line.switch(it.long) == Some(false));
    let given = line.options.iter().filter(|given| table.iter().any(|option| option.long == given.key));
    negated.map(|option| cat!("--no-", option.long)).chain(given.map(word)).collect()
}

/// The options for `rebase` if one is wanted, and whether anything says either way.
fn rebasing(g: &Git, line: &Line, branch: &[u8]) -> Result<(Option<Vec<Vec<u8>>>, bool)> {
    let keys = [cat!("branch.", branch, ".rebase"), cat!("pull.rebase")];
    let setting = keys.iter().find_map(|key| g.config.all(key).next_back());
    let choice = match (line.switch("rebase"), setting) {
        (Some(false), _) => return Ok((None, true)),
        (Some(true), _) => line.value("rebase"),
        (None, Some(setting)) => setting.value.as_deref(),
        (None, None) => return Ok((None, false)),
    };
    match (choice.unwrap_or_default(), truth(choice)) {
        (_, Some(rebases)) => Ok((rebases.then(Vec::new), true)),
        (b"merges" | b"m", _) => Ok((Some(words!["--rebase-merges"]), true)),
        (b"interactive" | b"i", _) => Ok((Some(words!["--interactive"]), true)),
        (other, _) => die!("invalid value for 'rebase': '", other, "'"),
    }
}

/// Why there is nothing to merge.
fn no_candidates(g: &Git, words: &[Vec<u8>], branch: Option<&[u8]>, rebases: bool) -> Vec<u8> {
    let verb = if rebases { "rebase against" } else { "merge with" };
    let setting = |key| g.config.get(cat!("branch.", branch?, key));
    let ask = cat!(
        "\nPlease specify which branch you want to ",
        verb,
        ".\nSee git-pull(1) for details.\n\n    git pull <remote> <branch>\n"
    );
    let (followed, names) = (setting(".merge"), g.remote_names(false));
    match (words, branch, followed) {
        ([_, _, ..], ..) => cat!(
            if rebases {
                "There is no candidate for rebasing against"
            } else {
                "There are no candidates for merging"
            },
            " among the refs that you just fetched.\nGenerally this means that you provided a wildcard refspec which ",
            "had no\nmatches on the remote end."
        ),
        ([remote], Some(_), _) if setting(".remote") != Some(remote) => cat!(
            "You asked to pull from the remote '",
            remote,
            "', but did not specify\na branch. Because this is not the default configured remote\nfor your current ",
            "branch, you must specify a branch on the command line."
        ),
        (_, None, _) => cat!("You are not currently on a branch.", ask),
        (_, Some(branch), None) => cat!(
            "There is no tracking information for the current branch.",
            ask,
            "\nIf you wish to set tracking information for this branch you can do so with:\n\n    git branch --set-upstream-to=",
            if let [only] = &names[..] { &only[..] } else { b"<remote>" },
            "/<branch> ",
            branch,
            "\n"
        ),
        (.., Some(name)) => cat!(
            "Your configuration specifies to ",
            verb,
            " the ref '",
            name,
            "'\nfrom the remote, but no such ref was fetched."
        ),
    }
}

/// The commit at which the branch left what is to be pulled, going by the log of our copy of that.
async fn fork_point(g: &mut Git, words: &[Vec<u8>], branch: &[u8], head: Id) -> Result<Option<Id>> {
    let copy = match words {
        [remote, spec, ..] => {
            let name = spec.split_str(":").next().unwrap_or_default().trim_start_with(|sign| sign == '+');
            let copy = cat!("refs/heads/", name.strip_prefix(b"refs/heads/").unwrap_or(name));
            if remote == b"." {
                Some(copy)
            } else {
                Some(cat!("refs/remotes/", remote, "/", crate::refs::plain(&copy)))
            }
        }
        [remote] if g.config.get(cat!("branch.", branch, ".remote")) != Some(remote) => None,
        _ => g.upstream(branch),
    };
    let Some(copy) = copy.filter(|copy| crate::refs::is_valid(copy)) else { return Ok(None) };
    let (log, mut tips) = (g.reflog(&copy).await?, Vec::new());
    for id in log.iter().flat_map(|entry| [entry.old, entry.new]).chain(g.ref_id(&copy).await?) {
        tips.extend(g.peel(id, Some(Kind::Commit)).await?);
    }
    let bases = g.merge_bases(head, &tips).await?;
    Ok(bases.first().copied().filter(|base| bases.len() == 1 && tips.contains(base)))
}

/// Fails if a rebase could not begin for local changes.
async fn check_is_clean(g: &mut Git, tree: Id, index: &crate::work::index::Index) -> Result<()> {
    let all = g.everything();
    let is_edited = !g.diff_work(None, index, &all, false).await?.is_empty();
    let is_staged = !g.diff_index(tree, index, &all).await?.is_empty();
    let why = match (is_edited, is_staged) {
        (false, false) => return Ok(()),
        (true, false) => "You have unstaged changes.",
        (false, true) => "Your index contains uncommitted changes.",
        (true, true) => {
            "You have unstaged changes.\nerror: additionally, your index contains uncommitted changes."
        }
    };
    Err(exit!(128, "error: cannot pull with rebase: ", why, "\nerror: Please commit or stash them."))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let action = fetch::action(g, "pull", &line.operands);
    let variables = [("GIT_REFLOG_ACTION", &action[..])];
    let Some(line) = Box::pin(Line::parse(&mut g.p, &PARSED, line.words())).await? else { return Ok(0) };
    let (words, before, index) = (line.words(), g.head().await?, g.index().await?);
    let branch = before.branch().unwrap_or_default();
    let (rebase, is_chosen) = rebasing(g, &line, branch)?;
    let configured =
        g.config.all("pull.ff").next_back().map(|it| (it.value.as_deref(), truth(it.value.as_deref())));
    let ff = line.last_of(&["ff", "no-ff", "ff-only"]).or(match configured {
        None => None,
        Some((_, Some(false))) => Some("no-ff"),
        Some((Some(b"only"), _)) if line.switch("rebase").is_none() => Some("ff-only"),
        Some((Some(b"only"), _) | (_, Some(true))) => Some("ff"),
        Some((other, _)) => die!("invalid value for 'pull.ff': '", other.unwrap_or_default(), "'"),
    });
    if !index.conflicts.is_empty() {
        let complaint = crate::merge::unresolved(g, "Pulling");
        return Err(exit!(128, complaint, "\nfatal: Exiting because of an unresolved conflict."));
    } else if g.exists(&g.path("MERGE_HEAD")).await {
        let error = "error: You have not concluded your merge (MERGE_HEAD exists).\n";
        return Err(exit!(
            128,
            error,
            hint("Please, commit your changes before merging."),
            "fatal: Exiting because of unfinished merge."
        ));
    }
    let stashes =
        line.switch("autostash").or(g.config.flag("rebase.autostash")) == Some(true) && rebase.is_some();
    let mut fork = None;
    match before.id.filter(|_| rebase.is_some()) {
        None if rebase.is_some() && !index.entries.is_empty() => {
            die!("Updating an unborn branch with changes added to the index.")
        }
        None => {}
        Some(head) => {
            if !stashes {
                let tree = g.head_tree().await?;
                Box::pin(check_is_clean(g, tree, &index)).await?;
            }
            fork = Box::pin(fork_point(g, &words, branch, head)).await?;
        }
    }
    let command =
        [words!["fetch", "--update-head-ok"], passed_on(&line, fetch::SHARED), words!["--"], words.clone()];
    let status = g.run_git(command.concat(), &variables).await?;
    if status != 0 || line.has("dry-run") {
        return Ok(status.min(1));
    }
    g.history = Default::default();
    let head = g.head().await?;
    if let Some((old, new)) = before.id.zip(head.id).filter(|(old, new)| old != new) {
        let text = "warning: fetch updated the current branch head.\nwarning: fast-forwarding your working tree from";
        tell!(g, text, "\nwarning: commit ", old, ".");
        Box::pin(g.move_files(Some(old), new, "checkout")).await?;
    }
    let (records, mut tips) = (g.read_state("FETCH_HEAD").await?.unwrap_or_default(), Vec::new());
    for id in records.lines().filter_map(|record| parse_id(record.split_once_str("\t\t")?.0)) {
        tips.extend(g.peel(id, Some(Kind::Commit)).await?);
    }
    let (tip, ours) = match (&tips[..], before.id.and(head.id)) {
        ([], _) => return Err(exit!(1, no_candidates(g, &words, head.branch(), rebase.is_some()))),
        (&[tip], None) => {
            Box::pin(g.move_files(None, tip, "checkout")).await?;
            return g.set_ref(&head.name, tip, b"initial pull").await.map(|()| 0);
        }
        (_, None) => die!("Cannot merge multiple branches into empty head."),
        ([_, _, ..], _) if rebase.is_some() => die!("Cannot rebase onto multiple branches."),
        ([_, _, ..], _) if ff == Some("ff-only") => die!("Cannot fast-forward to multiple branches."),
        (&[tip, ..], Some(ours)) => (tip, ours),
    };
    let can_forward = tips.len() == 1 && g.is_ancestor(ours, tip).await?;
    if !can_forward && ff.is_none() && !is_chosen && !g.between(&[ours], &tips).await?.is_empty() {
        return Err(exit!(
            128,
            hint(DIVERGED),
            "fatal: Need to specify how to reconcile divergent branches."
        ));
    }
    let mut options = passed_on(&line, JOINING);
    options.extend(line.last_of(&["quiet", "verbose"]).map(|key| cat!("--", key)));
    options.extend((stashes && !line.has("autostash")).then(|| cat!("--autostash")));
    let command = match rebase {
        Some(how) if !can_forward && ff != Some("ff-only") => {
            let base =
                if let Some(fork) = fork { (!g.is_ancestor(fork, tip).await?).then_some(fork) } else { None };
            [words!["rebase"], options, how, words!["--onto", tip, base.unwrap_or(tip)]]
        }
        _ => {
            options.extend(if rebase.is_some() { Some("ff-only") } else { ff }.map(|ff| cat!("--", ff)));
            [words!["merge"], options, passed_on(&line, MERGING), words!["FETCH_HEAD"]]
        }
    };
    g.run_git(command.concat(), &variables).await
}
