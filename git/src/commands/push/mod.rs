//! `git push`, to a repository in the sandbox.

pub mod choose;
mod receive;

use hermitsh_kernel::Opt;

use self::choose::Update;
use super::prelude::*;
use crate::bytes::padded;
use crate::fail::refuse;
use crate::options::{QUIET, optional};
use crate::refs::plain;
use crate::remote::refspec::{Refspec, meanings};
use crate::remote::{Remote, anonymous, hint};
use crate::store::{Kind, NULL};

pub const SPEC: Spec = spec(
    "git push",
    "update the references of another repository in the sandbox",
    "[<repository> [<refspec>...]]",
    &[
        flag("", "all", "push every branch").aliases(&["branches"]),
        flag("", "mirror", "make its references the same as ours"),
        flag("", "tags", "push every tag too"),
        flag("", "follow-tags", "push the annotated tags in what is pushed"),
        flag("d", "delete", "delete these references"),
        flag("", "prune", "delete those that match and that we lack"),
        flag("f", "force", "move references that do not fast-forward"),
        optional("", "force-with-lease", "the same, if they are where we last saw them"),
        flag("", "force-if-includes", "and only if our branch has had that commit"),
        flag("u", "set-upstream", "have each branch follow where it goes"),
        flag("", "atomic", "change all references or none"),
        flag("n", "dry-run", "change nothing"),
        flag("", "porcelain", "report for a program"),
        crate::options::value("", "repo", "the repository, if none is named"),
        flag("", "verify", "run hooks, which none ever is"),
        flag("", "thin", "changes nothing"),
        flag("", "progress", "changes nothing"),
        optional("", "recurse-submodules", "only no"),
        Opt::refused("o", "push-option", "no hook is run to read it"),
        Opt::refused("", "signed", "no program is run to sign"),
        flag("v", "verbose", "show what is up to date too"),
        QUIET,
    ],
);

const SEE_HELP: &str = "\nSee the 'Note about fast-forwards' in 'git push --help' for details.";

/// The advice for a rejection, the most urgent first: its reason, its setting and its text.
const ADVICE: [(&str, &str, &str); 6] = [
    (
        "current",
        "pushnonffcurrent",
        "Updates were rejected because the tip of your current branch is behind\nits remote counterpart. If you want \
         to integrate the remote changes,\nuse 'git pull' before pushing again.",
    ),
    (
        "non-fast-forward",
        "pushnonffmatching",
        "Updates were rejected because a pushed branch tip is behind its remote\ncounterpart. If you want to \
         integrate the remote changes, use 'git pull'\nbefore pushing again.",
    ),
    (
        "already exists",
        "pushalreadyexists",
        "Updates were rejected because the tag already exists in the remote.",
    ),
    (
        "fetch first",
        "pushfetchfirst",
        "Updates were rejected because the remote contains work that you do not\nhave locally. This is usually \
         caused by another repository pushing to\nthe same ref. If you want to integrate the remote changes, use\n\
         'git pull' before pushing again.",
    ),
    (
        "needs force",
        "pushneedsforce",
        "You cannot update a remote ref that points at a non-commit object,\nor update a remote ref to make it point \
         at a non-commit object,\nwithout using the '--force' option.",
    ),
    (
        "remote ref updated since checkout",
        "pushrefneedsupdate",
        "Updates were rejected because the tip of the remote-tracking branch has\nbeen updated since the last \
         checkout. If you want to integrate the\nremote changes, use 'git pull' before pushing again.",
    ),
];

/// What `--force-with-lease` makes of an update: nothing, leave to force it, or a reason to reject it.
async fn lease(
    g: &mut Git,
    line: &Line,
    remote: &Remote,
    update: &Update,
) -> Result<Option<Option<&'static str>>> {
    let mut leases = line
        .values("force-with-lease")
        .map(|it| it.split_once_str(":").map_or((it, None), |it| (it.0, Some(it.1))));
    let is_general =
        line.options.iter().any(|given| given.key == "force-with-lease" && given.value.is_none());
    let named = match leases.find(|(name, _)| meanings(name).contains(&update.name)) {
        Some((_, named)) => named,
        None if is_general => None,
        None => return Ok(None),
    };
    let expected = match named {
        Some(b"") => None,
        Some(name) => {
            let unknown = || exit!(129, "error: cannot parse expected object name '", name, "'");
            Some(g.resolve(name).await?.ok_or_else(unknown)?)
        }
        None => g.ref_id(&remote.copy_of(&update.name).unwrap_or_default()).await?,
    };
    if expected != update.old {
        return Ok(Some(Some("stale info")));
    }
    let checks = line.switch("force-if-includes").or(g.config.flag("push.useforceifincludes")) == Some(true);
    if let Some(old) = update.old.filter(|_| checks && named.is_none() && update.new.is_some()) {
        let (local, mut tips) = (g.full_ref_name(&update.source).await?, Vec::new());
        for entry in if let Some(local) = local { g.reflog(&local).await? } else { Vec::new() } {
            tips.extend(g.peel(entry.new, Some(Kind::Commit)).await?);
        }
        if !g.between(&tips, &[old]).await?.is_empty() {
            return Ok(Some(Some("remote ref updated since checkout")));
        }
    }
    Ok(Some(None))
}

/// Why an update needs force, if it does.
pub async fn objection(g: &mut Git, update: &Update) -> Result<Option<&'static str>> {
    let Some((old, new)) = update.old.zip(update.new) else { return Ok(None) };
    if update.name.starts_with(b"refs/tags/") {
        return Ok(Some("already exists"));
    } else if !g.has_object(old).await? {
        return Ok(Some("fetch first"));
    }
    Ok(match g.peel(old, Some(Kind::Commit)).await?.zip(g.peel(new, Some(Kind::Commit)).await?) {
        Some((old, new)) => (!g.is_ancestor(old, new).await?).then_some("non-fast-forward"),
        None => Some("needs force"),
    })
}

/// The line about an update, and its place among the others.
async fn describe(g: &mut Git, update: &Update, is_porcelain: bool) -> Result<(u8, Vec<u8>)> {
    let Update { name, source, old, new, is_forced, .. } = update;
    let kinds = [("refs/tags/", "[new tag]"), ("refs/heads/", "[new branch]"), ("", "[new reference]")];
    let (rank, sign, summary, remark) = match (update.rejection, *old, *new) {
        (Some((by, why)), ..) => (2, '!', cat!("[", by, "rejected]"), why),
        (_, Some(old), Some(new)) if old == new => (0, '=', cat!("[up to date]"), ""),
        (_, _, None) => (1, '-', cat!("[deleted]"), ""),
        (_, None, _) => {
            let kind = kinds.iter().find(|kind| name.starts_with(kind.0.as_bytes()));
            (1, '*', cat!(kind.map_or("", |kind| kind.1)), "")
        }
        (_, Some(old), Some(new)) => {
            let (sign, dots, remark) =
                if *is_forced { ('+', "...", "forced update") } else { (' ', "..", "") };
            (1, sign, cat!(g.short(old).await?, dots, g.short(new).await?), remark)
        }
    };
    let remark = if remark.is_empty() { Vec::new() } else { cat!(" (", remark, ")") };
    let source = match (new, update.rejection) {
        (None, Some(("", _))) => b"(delete)",
        _ => &source[..],
    };
    let columns = 2 * g.short(new.or(*old).unwrap_or(NULL)).await?.len() + 3;
    let from = if source.is_empty() { Vec::new() } else { cat!(plain(source), " -> ") };
    Ok(match is_porcelain {
        true => (rank, cat!(sign, "\t", source, ":", name, "\t", summary, remark, "\n")),
        false => {
            (rank, cat!(" ", sign, " ", padded(&summary, columns), " ", from, plain(name), remark, "\n"))
        }
    })
}

/// Reports on the updates, and brings our side in line with those that were made.
async fn conclude(
    g: &mut Git,
    line: &Line,
    remote: &Remote,
    url: &[u8],
    updates: &[Update],
    tracks: bool,
) -> Result<bool> {
    let (is_done, is_porcelain) =
        (updates.iter().all(|update| update.rejection.is_none()), line.has("porcelain"));
    let (is_quiet, is_dry, mut lines) = (line.has("q"), line.has("n"), Vec::new());
    for update in updates.iter().filter(|_| !is_quiet || !is_done) {
        let described = Box::pin(describe(g, update, is_porcelain)).await?;
        lines.extend(Some(described).filter(|it| it.0 > 0 || is_porcelain || line.has("v")));
    }
    lines.sort_by_key(|line| line.0);
    let title = if lines.is_empty() { Vec::new() } else { cat!("To ", anonymous(url), "\n") };
    let text = cat!(title, Vec::from_iter(lines.into_iter().flat_map(|line| line.1)));
    if is_porcelain {
        g.p.write(&text).await?
    } else {
        g.p.write_stderr(&text).await
    }
    for Update { name, source, new, .. } in updates.iter().filter(|update| update.rejection.is_none()) {
        let local = g.resolve_ref(source).await?;
        if let Some(branch) = local.branch().filter(|_| tracks && name.starts_with(b"refs/heads/")) {
            let text = match is_dry {
                true => cat!(
                    "Would set upstream of '",
                    branch,
                    "' to '",
                    plain(name),
                    "' of '",
                    remote.name,
                    "'\n"
                ),
                false => Box::pin(g.set_upstream(branch, &remote.name, std::slice::from_ref(name))).await?,
            };
            say!(g, if is_quiet { &[][..] } else { &text });
        }
        let Some(copy) = remote.copy_of(name).filter(|copy| !is_dry && crate::refs::is_valid(copy)) else {
            continue;
        };
        if line.has("v") {
            tell!(g, "updating local tracking ref '", copy, "'");
        }
        let copy = g.resolve_ref(&copy).await?;
        match *new {
            _ if copy.id == *new => {}
            Some(id) => g.set_ref(&copy.name, id, b"update by push").await?,
            None => g.delete_ref(&copy.name).await?,
        }
    }
    if is_porcelain {
        say!(g, "Done\n");
    } else if is_done
        && !is_quiet
        && updates.iter().all(|update| update.old == update.new && update.new.is_some())
    {
        tell!(g, "Everything up-to-date");
    }
    Ok(is_done)
}

/// Pushes to one address, and says whether all went well.
async fn push(
    g: &mut Git,
    line: &Line,
    remote: &Remote,
    url: &[u8],
    specs: &[Refspec],
    tracks: bool,
) -> Result<bool> {
    if line.has("v") {
        tell!(g, "Pushing to ", anonymous(url));
    }
    let mut peer = Box::pin(g.connect(remote, url, true)).await?;
    let prunes = line.has("prune") || choose::is_mirror(g, line, remote);
    let failure = cat!("error: failed to push some refs to '", anonymous(url), "'\n");
    let mut updates = match Box::pin(choose::updates(g, &peer, specs, prunes)).await {
        Err(crate::fail::Fail::Said(text, 1)) => return Err(crate::fail::Fail::Said(cat!(text, failure), 1)),
        other => other?,
    };
    if line.switch("follow-tags").or(g.config.flag("push.followtags")) == Some(true) {
        Box::pin(choose::follow_tags(g, &peer, &mut updates)).await?;
    }
    if updates.is_empty() && peer.refs.is_empty() {
        tell!(
            g,
            "No refs in common and none specified; doing nothing.\nPerhaps you should specify a branch."
        );
    }
    for update in updates.iter_mut().filter(|update| update.old != update.new) {
        let lease = Box::pin(lease(g, line, remote, update)).await?;
        let why = lease.flatten().or(Box::pin(objection(g, update)).await?);
        let force = update.force || line.has("f") || lease == Some(None);
        (update.is_forced, update.rejection) = (why.is_some(), why.filter(|_| !force).map(|why| ("", why)));
    }
    if line.switch("verify") != Some(false) {
        g.skip_hooks(&["pre-push"]).await;
    }
    if line.has("atomic") && updates.iter().any(|update| update.rejection.is_some()) {
        let rest = updates.iter_mut().filter(|update| update.is_pending());
        rest.for_each(|update| update.rejection = Some(("", "atomic push failed")));
    }
    if let Some(other) = peer.local().filter(|_| !line.has("n")) {
        Box::pin(receive::receive(g, other, &mut updates, line.has("atomic"))).await?;
        g.forget_caches();
    }
    if Box::pin(conclude(g, line, remote, url, &updates, tracks)).await? {
        return Ok(true);
    }
    let head = g.head().await?.name;
    let reasons = Vec::from_iter(updates.iter().filter_map(|update| match update.rejection? {
        ("", "non-fast-forward") if update.name == head => Some("current"),
        (by, why) => by.is_empty().then_some(why),
    }));
    let advice = ADVICE.iter().find(|advice| reasons.contains(&advice.0));
    let advice = advice.filter(|advice| g.advises(advice.1) && g.advises("pushupdaterejected"));
    let advice = advice.map(|it| hint(cat!(it.2, if it.2.contains("git pull") { SEE_HELP } else { "" })));
    g.p.write_stderr(&cat!(failure, advice.unwrap_or_default())).await;
    Ok(false)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, repo) = (line.words(), line.value("repo").map(<[u8]>::to_vec));
    let modes = Vec::from_iter(["delete", "tags", "all", "mirror"].into_iter().filter(|mode| line.has(mode)));
    let recursion = line.value("recurse-submodules").or(g.config.get("push.recursesubmodules"));
    if let [a, b, ..] = modes[..] {
        die!("options '--", a, "' and '--", b, "' cannot be used together");
    } else if line.has("d") && words.len() < 2 {
        die!("--delete doesn't make sense without any refs");
    } else if words.first().is_some_and(Vec::is_empty) {
        die!("bad repository ''");
    } else if g.config.flag("push.gpgsign") == Some(true)
        || g.config.get("push.pushoption").is_some_and(|it| it != b"")
    {
        return Err(refuse("push.gpgSign or push.pushOption"));
    } else if !matches!(recursion, None | Some(b"no" | b"false" | b"off"))
        && g.exists(&cat!(g.dir, "/modules")).await
    {
        return Err(refuse("pushing or checking submodules"));
    }
    let Some(remote) = g.chosen_remote(words.first().or(repo.as_ref()), true).await? else {
        die!(
            "No configured push destination.\nEither specify the URL from the command-line or configure a remote ",
            "repository using\n\n    git remote add <name> <url>\n\nand then push using the remote name\n\n    git push <name>\n"
        );
    };
    let (specs, tracks) =
        Box::pin(choose::refspecs(g, &line, &remote, words.get(1..).unwrap_or_default())).await?;
    let mut is_done = true;
    for url in &remote.push_urls {
        is_done &= Box::pin(push(g, &line, &remote, url, &specs, tracks || line.has("u"))).await?;
    }
    Ok(u8::from(!is_done))
}
