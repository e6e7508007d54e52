//! Which references a push changes.

use std::collections::BTreeMap;

use hermitsh_kernel::Metering;

use crate::commands::prelude::*;
use crate::fail::Fail;
use crate::refs::plain;
use crate::remote::peer::Peer;
use crate::remote::refspec::{Refspec, excludes, meanings, translate};
use crate::remote::{Remote, hint};
use crate::store::{Id, Kind};

pub struct Update {
    /// The remote's name for the reference.
    pub name: Vec<u8>,
    /// Ours, or the revision that was typed. A deletion has none.
    pub source: Vec<u8>,
    pub old: Option<Id>,
    pub new: Option<Id>,
    /// Its refspec allows force.
    pub force: bool,
    pub is_forced: bool,
    /// Which side refused it, `remote ` or nothing, and why.
    pub rejection: Option<(&'static str, &'static str)>,
}

impl Update {
    fn new(peer: &Peer, name: Vec<u8>, source: &[u8], new: Option<Id>, force: bool) -> Self {
        let old = peer.refs.get(&name).map(|offer| offer.id);
        Self { name, source: source.to_vec(), old, new, force, is_forced: false, rejection: None }
    }

    pub fn is_pending(&self) -> bool {
        self.rejection.is_none() && (self.old != self.new || self.new.is_none())
    }
}

pub fn is_mirror(g: &Git, line: &Line, remote: &Remote) -> bool {
    line.has("mirror") || g.flag_of("remote", &remote.name, "mirror") == Some(true)
}

/// The refspec that `push.default` makes, and whether the branch is to follow where it goes.
fn usual_refspec(g: &Git, remote: &Remote, branch: Option<&[u8]>) -> Result<(Vec<u8>, bool)> {
    let (mode, name) = (g.config.get("push.default").unwrap_or(b"simple"), &remote.name);
    let branch = match (mode, branch) {
        (b"matching", _) => return Ok((cat!(":"), false)),
        (b"nothing", _) => die!("You didn't specify any refspecs to push, and push.default is \"nothing\"."),
        (b"simple" | b"upstream" | b"tracking" | b"current", Some(branch)) => branch,
        (_, Some(_)) => die!("malformed value for push.default: ", mode),
        (_, None) => die!(
            "You are not currently on a branch.\nTo push the history leading to the current (detached HEAD)\nstate ",
            "now, use\n\n    git push ",
            name,
            " HEAD:<name-of-remote-branch>\n"
        ),
    };
    let (own, followed) = (cat!("refs/heads/", branch), g.setting_values(cat!("branch.", branch, ".merge")));
    let is_home = g.usual_remote_name(Some(branch), false).0 == *name;
    let tracks = followed.is_empty() && g.config.flag("push.autosetupremote") == Some(true);
    let target = match &followed[..] {
        _ if mode == b"current" || mode == b"simple" && !is_home => &own,
        _ if !is_home => die!(
            "You are pushing to remote '",
            name,
            "', which is not the upstream of\nyour current branch '",
            branch,
            "', without telling me what to push\nto update which remote branch."
        ),
        [] if tracks => &own,
        [] => die!(
            "The current branch ",
            branch,
            " has no upstream branch.\nTo push the current branch and set the remote as upstream, use\n\n    git push --set-upstream ",
            name,
            " ",
            branch,
            "\n\nTo have this happen automatically for branches without a tracking\nupstream, see ",
            "'push.autoSetupRemote' in 'git help config'.\n"
        ),
        [other] if mode == b"simple" && *other != own => die!(
            "The upstream branch of your current branch does not match\nthe name of your current branch.  To push to ",
            "the upstream branch\non the remote, use\n\n    git push ",
            name,
            " HEAD:",
            plain(other),
            "\n\nTo push to the branch of the same name on the remote, use\n\n    git push ",
            name,
            " HEAD\n",
            g.config.get("push.default").map_or(
                "\nTo choose either option permanently, see push.default in 'git help config'.\n",
                |_| ""
            ),
            "\nTo avoid automatically configuring an upstream branch when its name\nwon't match the local branch, see ",
            "option 'simple' of branch.autoSetupMerge\nin 'git help config'.\n"
        ),
        [only] => only,
        _ => die!("The current branch ", branch, " has multiple upstream branches, refusing to push."),
    };
    Ok((cat!(own, ":", target), tracks))
}

/// The refspecs of a push, and whether a setting has the branch follow where it goes.
pub async fn refspecs(
    g: &mut Git,
    line: &Line,
    remote: &Remote,
    typed: &[Vec<u8>],
) -> Result<(Vec<Refspec>, bool)> {
    let mut specs = Vec::from_iter(line.has("tags").then(|| Refspec::same(b"refs/tags/*", false)));
    let (is_mirror, is_all) = (is_mirror(g, line, remote), line.has("all"));
    if is_mirror || is_all {
        if !typed.is_empty() {
            die!(if is_all { "--all" } else { "--mirror" }, " can't be combined with refspecs");
        }
        return Ok((vec![Refspec::same(if is_all { b"refs/heads/*" } else { b"refs/*" }, !is_all)], false));
    } else if line.has("d") && typed.iter().any(|word| word.contains(&b':') || word.is_empty()) {
        die!("--delete only accepts plain target ref names");
    }
    for text in crate::commands::fetch::typed_refspecs(typed)? {
        let deletion = cat!(":", text.split_str(":").next().unwrap_or_default());
        let mut spec = Refspec::parse(if line.has("d") { &deletion } else { &text }, true)?;
        if let [(name, _)] = &g.expand_ref(&text).await?[..]
            && !line.has("d")
        {
            let follows = matches!(g.config.get("push.default"), Some(b"upstream" | b"tracking"));
            let followed = g.config.get(cat!("branch.", plain(name), ".merge"));
            let followed = followed.filter(|_| follows && name.starts_with(b"refs/heads/"));
            let mapped = remote.push.iter().find_map(|spec| Some((spec.forward(name)?, spec.force)));
            if let Some((target, force)) = mapped.or(followed.map(|target| (target.to_vec(), false))) {
                (spec.target, spec.force) = (Some(target), force);
            }
        }
        specs.push(spec);
    }
    if !specs.is_empty() || !remote.push.is_empty() {
        return Ok((if specs.is_empty() { remote.push.clone() } else { specs }, false));
    }
    let head = g.head().await?;
    let (text, tracks) = usual_refspec(g, remote, head.branch())?;
    Ok((vec![Refspec::parse(&text, true)?], tracks))
}

/// Those of the names that a short one may mean which exist. Branches, tags and whole names rule the others out.
fn candidates(short: &[u8], exists: &dyn Fn(&Vec<u8>) -> bool) -> Vec<Vec<u8>> {
    let found = meanings(short).into_iter().enumerate().filter(|(_, name)| exists(name));
    let (strong, weak): (Vec<_>, Vec<_>) = found.partition(|(rule, _)| *rule < 4);
    if strong.is_empty() { weak } else { strong }.into_iter().map(|(_, name)| name).collect()
}

fn unqualified(source: &[u8], target: &[u8], kind: Kind) -> Fail {
    let (verb, dir) = match kind {
        Kind::Commit => (cat!("create a new branch"), "heads"),
        Kind::Tag => (cat!("create a new tag"), "tags"),
        other => (cat!("tag a new ", other), "tags"),
    };
    let advice = cat!(
        "The <src> part of the refspec is a ",
        kind,
        " object.\nDid you mean to ",
        verb,
        " by pushing to\n'"
    );
    let text = cat!(
        "error: The destination you provided is not a full refname (i.e.,\nstarting with \"refs/\"). We tried to guess ",
        "what you meant by:\n\n- Looking for a ref that matches '",
        target,
        "' on the remote side.\n- Checking if the <src> being pushed ('",
        source,
        "')\n  is a ref in \"refs/{heads,tags}/\". If so we add a corresponding\n  refs/{heads,tags}/ prefix on the ",
        "remote side.\n\nNeither worked, so we gave up. You must fully qualify the ref.\n",
        hint(cat!(advice, source, ":refs/", dir, "/", target, "'?"))
    );
    Fail::Said(text, 1)
}

/// The update that a refspec without a pattern asks for.
async fn named_update(
    g: &mut Git,
    peer: &Peer,
    ours: &BTreeMap<Vec<u8>, Id>,
    spec: &Refspec,
) -> Result<Update> {
    let typed = &spec.source;
    let (source, new) = match &candidates(typed, &|name| ours.contains_key(name))[..] {
        _ if typed.is_empty() => (Vec::new(), None),
        [name] => (name.clone(), ours.get(name).copied()),
        [] => {
            let id = g.resolve(typed).await?;
            (
                typed.clone(),
                Some(id.ok_or_else(|| exit!(1, "error: src refspec ", typed, " does not match any"))?),
            )
        }
        _ => return Err(exit!(1, "error: src refspec ", typed, " matches more than one")),
    };
    let resolved = g.resolve_ref(&source).await?.name;
    let target = spec.target.as_ref().unwrap_or(&resolved);
    let dir = ["refs/heads/", "refs/tags/"].into_iter().find(|dir| resolved.starts_with(dir.as_bytes()));
    let name = match (&candidates(target, &|name| peer.refs.contains_key(name))[..], new, dir) {
        _ if spec.target.is_none() && !resolved.starts_with(b"refs/") && resolved != b"HEAD" => {
            die!(typed, " cannot be resolved to branch")
        }
        ([name], ..) => name.clone(),
        ([_, _, ..], ..) => return Err(exit!(1, "error: dst refspec ", target, " matches more than one")),
        _ if target.starts_with(b"refs/") => target.clone(),
        (_, None, _) => {
            return Err(exit!(1, "error: unable to delete '", target, "': remote ref does not exist"));
        }
        (.., Some(dir)) => cat!(dir, target),
        (_, Some(id), None) => return Err(unqualified(typed, target, g.object(id).await?.0)),
    };
    Ok(Update::new(peer, name, &source, new, spec.force))
}

/// What the refspecs ask for: first the references that the remote has, and then the new ones.
pub async fn updates(g: &mut Git, peer: &Peer, specs: &[Refspec], prunes: bool) -> Result<Vec<Update>> {
    let (ours, mut all) = (g.list_refs(b"refs/").await?, BTreeMap::new());
    let (general, named): (Vec<_>, Vec<_>) = specs
        .iter()
        .filter(|spec| !spec.is_negative)
        .partition(|spec| spec.is_pattern() || spec.is_matching());
    for spec in named {
        let update = Box::pin(named_update(g, peer, &ours, spec)).await?;
        match all.insert(update.name.clone(), (all.len(), update)) {
            Some((_, other)) if other.new != all[&other.name].1.new => {
                return Err(exit!(1, "error: dst ref ", other.name, " receives from more than one src"));
            }
            _ => {}
        }
    }
    g.meter.spend((ours.len() + peer.refs.len()) * specs.len())?;
    for (source, &id) in ours.iter().filter(|(name, _)| !excludes(specs, name)) {
        let target = |spec: &Refspec| match spec.is_matching() {
            true => {
                (source.starts_with(b"refs/heads/") && peer.refs.contains_key(source)).then(|| source.clone())
            }
            false => translate(source, &spec.source, spec.target.as_ref().unwrap_or(&spec.source)),
        };
        if let Some((name, force)) = general.iter().find_map(|spec| Some((target(spec)?, spec.force))) {
            let update = (all.len(), Update::new(peer, name.clone(), source, Some(id), force));
            all.entry(name).or_insert(update);
        }
    }
    for name in peer.refs.keys().filter(|_| prunes) {
        let source = |spec: &&Refspec| match spec.is_matching() {
            true => name.starts_with(b"refs/heads/").then(|| name.clone()),
            false => translate(name, spec.target.as_ref().unwrap_or(&spec.source), &spec.source),
        };
        if general
            .iter()
            .find_map(source)
            .is_some_and(|source| !ours.contains_key(&source) && !excludes(specs, &source))
        {
            all.entry(name.clone()).or_insert((0, Update::new(peer, name.clone(), b"", None, false)));
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by_key(|(place, update)| update.old.is_none().then_some(*place));
    Ok(all.into_iter().map(|(_, update)| update).collect())
}

/// Adds the annotated tags that the remote lacks, and whose commits it will have.
pub async fn follow_tags(g: &mut Git, peer: &Peer, updates: &mut Vec<Update>) -> Result<()> {
    let mut tips = Vec::new();
    for id in peer.refs.values().map(|offer| offer.id).chain(updates.iter().filter_map(|update| update.new)) {
        tips.extend(if g.has_object(id).await? { g.peel(id, Some(Kind::Commit)).await? } else { None });
    }
    for (name, id) in g.list_refs(b"refs/tags/").await? {
        g.meter.spend(updates.len())?;
        if !peer.refs.contains_key(&name)
            && updates.iter().all(|update| update.name != name)
            && let Some(commit) = g.peel(id, Some(Kind::Commit)).await?.filter(|&commit| commit != id)
            && g.between(&tips, &[commit]).await?.is_empty()
        {
            updates.push(Update::new(peer, name.clone(), &name, Some(id), false));
        }
    }
    Ok(())
}
