//! `git fetch`.

pub mod map;
mod update;

use std::collections::BTreeSet;

use hermitsh_kernel::{Opt, Parsing};

use self::map::{Mapping, Role};
use self::update::Report;
use super::prelude::*;
use crate::fail::{Fail, refuse_with};
use crate::options::{QUIET, optional, value};
use crate::refs::plain;
use crate::remote::Remote;
use crate::remote::peer::{DEPTH_OPTIONS, Depth, ENDLESS};
use crate::remote::refspec::Refspec;

/// The options that `pull` passes on.
pub const SHARED: &[Opt] = tables!(
    &[
        flag("", "all", "fetch from every remote"),
        flag("a", "append", "add to FETCH_HEAD"),
        flag("f", "force", "move references that do not fast-forward"),
        flag("t", "tags", "fetch all tags"),
        flag("p", "prune", "remove the copies of references that are gone"),
        flag("", "dry-run", "change no reference"),
        value("", "deepen", "take this many more commits of history"),
        flag("", "unshallow", "take all of history"),
        flag("", "update-shallow", "let a shallow remote make this repository so"),
        value("", "refmap", "store what is named by this refspec"),
        flag("", "set-upstream", "have the branch follow what is fetched"),
        optional("", "recurse-submodules", "only no, if there are any"),
        flag("k", "keep", "keep the pack, as ever"),
        flag("", "show-forced-updates", "as ever"),
        flag("", "progress", "changes nothing"),
        value("j", "jobs", "changes nothing"),
        flag("v", "verbose", "show what is up to date too"),
        QUIET,
    ],
    DEPTH_OPTIONS
);

const PARSED: Spec = spec(
    "git fetch",
    "bring references and objects from another repository",
    "[<repository> [<refspec>...]]",
    tables!(
        &[
            flag("m", "multiple", "fetch from each of these remotes"),
            flag("n", "no-tags", "fetch no tags unasked"),
            flag("P", "prune-tags", "with --prune, remove the tags that are gone too"),
            flag("", "atomic", "change all references or none"),
            flag("", "porcelain", "report for a program"),
            flag("u", "update-head-ok", "let the current branch be moved"),
            flag("", "write-fetch-head", "record what was fetched (the default)"),
            flag("", "auto-gc", "changes nothing").aliases(&["auto-maintenance"]),
            value("", "negotiation-tip", "changes nothing"),
            flag("", "write-commit-graph", "changes nothing"),
            Opt::refused("", "filter", "--depth 1 makes a small fetch too"),
        ],
        SHARED
    ),
);

/// The words are parsed here, since the reflog has them as they were typed.
pub const SPEC: Spec = PARSED.parsing(Parsing::Raw);

/// The refspecs among a command's operands, where `tag NAME` is one.
pub fn typed_refspecs(words: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
    let (mut specs, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        specs.push(if word == b"tag" {
            let name = words.next().ok_or_else(|| fatal!("you need to specify a tag name"))?;
            cat!("refs/tags/", name, ":refs/tags/", name)
        } else {
            word.clone()
        });
    }
    Ok(specs)
}

/// What the reflog is to say was done.
pub fn action(g: &Git, name: &str, words: &[Vec<u8>]) -> Vec<u8> {
    let typed =
        || bstr::join(" ", words![name].iter().chain(words).map(|word| crate::remote::anonymous(word)));
    g.env("GIT_REFLOG_ACTION").map_or_else(typed, <[u8]>::to_vec)
}

async fn depth(g: &mut Git, line: &Line) -> Result<Depth> {
    let mut depth = Depth { takes_edge: line.has("update-shallow"), ..Depth::parse(g, line)? };
    let is_shallow = g.exists(&g.path("shallow")).await;
    match line.integer::<i32>("deepen")? {
        Some(..=-1) => die!("negative depth in --deepen is not supported"),
        Some(1..) if line.has("depth") => die!("options '--deepen' and '--depth' cannot be used together"),
        Some(more @ 1..) if is_shallow => (depth.commits, depth.is_relative) = (Some(more as u32), true),
        _ => {}
    }
    match line.has("unshallow") {
        true if depth.commits.is_some() => {
            die!("options '--depth' and '--unshallow' cannot be used together")
        }
        true if !is_shallow => die!("--unshallow on a complete repository does not make sense"),
        true => depth.commits = Some(ENDLESS),
        false => {}
    }
    Ok(depth)
}

async fn set_upstream(g: &mut Git, remote: &Remote, mappings: &[Mapping]) -> Result<()> {
    let (head, sources) = (g.head().await?, mappings.iter().filter(|it| it.local.is_none()));
    let warning = match (&Vec::from_iter(sources.map(|it| &it.name))[..], head.branch()) {
        ([], _) => cat!(
            "no source branch found;\nyou need to specify exactly one branch with the --set-upstream option"
        ),
        ([_, _, ..], _) => cat!("multiple branches detected, incompatible with --set-upstream"),
        ([name], None) => cat!(
            "could not set upstream of HEAD to '",
            plain(name),
            "' from '",
            remote.name,
            "' when it does not point to any branch."
        ),
        ([name], Some(branch)) if *name == b"HEAD" || name.starts_with(b"refs/heads/") => {
            return g.set_upstream(branch, &remote.name, &[name.to_vec()]).await.map(drop);
        }
        ([name], _) if name.starts_with(b"refs/tags/") => cat!("not setting upstream for a remote tag"),
        _ => cat!("not setting upstream for a remote remote-tracking branch"),
    };
    tell!(g, "warning: ", warning);
    Ok(())
}

/// Fetches from one remote, and says whether all went well.
async fn fetch(g: &mut Git, line: &Line, remote: &Remote, typed: &[Vec<u8>], action: &[u8]) -> Result<bool> {
    let setting =
        |key: &str| g.flag_of("remote", &remote.name, key).or(g.config.flag(&format!("fetch.{key}")));
    let prunes = line.switch("prune").or(setting("prune")) == Some(true);
    let prunes_tags = prunes && line.switch("prune-tags").or(setting("prunetags")) == Some(true);
    let tags = line.switch("tags").or(match g.config.get(cat!("remote.", remote.name, ".tagopt")) {
        Some(b"--tags") => Some(true),
        Some(b"--no-tags") => Some(false),
        _ => None,
    });
    let (mut specs, is_typed) = (Refspec::list(&typed_refspecs(typed)?, false)?, !typed.is_empty());
    if !is_typed {
        specs.clone_from(&remote.fetch);
    }
    specs.extend(
        (prunes_tags && !is_typed && g.remote_names(false).contains(&remote.name))
            .then(|| Refspec::same(b"refs/tags/*", false)),
    );
    let depth = depth(g, line).await?;
    let mut peer = Box::pin(g.connect(remote, &remote.urls[0], false)).await?;
    let follows_tags = tags.is_none() && specs.iter().any(|spec| spec.target.is_some());
    let mut mappings = Box::pin(map::choose(g, line, remote, &peer, &specs, is_typed)).await?;
    if tags == Some(true) {
        map::add(g, &mut mappings, &peer, &Refspec::same(b"refs/tags/*", false), Role::Recorded).await?;
    } else if follows_tags {
        Box::pin(map::follow_tags(g, &mut mappings, &peer)).await?;
    }
    mappings.sort_by_key(|mapping| mapping.role == Role::Unrecorded);
    map::settle(&mut mappings, &specs)?;
    for (name, user) in Box::pin(g.branches_in_use()).await?.iter().filter(|_| !line.has("u")) {
        if mappings.iter().any(|mapping| mapping.local.as_ref() == Some(name)) {
            die!("refusing to fetch into branch '", name, "' checked out at '", user.place, "'");
        }
    }
    let mut report = Report::new(g, line, remote, action)?;
    let stale = if prunes { Box::pin(map::stale(g, &specs, &peer)).await? } else { Vec::new() };
    Box::pin(report.measure(g, &mappings)).await?;
    Box::pin(report.prune(g, stale)).await?;
    let wants = Vec::from_iter(mappings.iter().map(|mapping| mapping.id));
    peer.send(g, &wants, &depth).await?;
    let known = mappings.len();
    if follows_tags {
        Box::pin(map::follow_tags(g, &mut mappings, &peer)).await?;
        peer.send(g, &Vec::from_iter(mappings[known..].iter().map(|it| it.id)), &Depth::default()).await?;
    }
    for mapping in &mut mappings[..known] {
        if mapping.role == Role::Merged
            && g.peel(mapping.id, Some(crate::store::Kind::Commit)).await?.is_none()
        {
            mapping.role = Role::Recorded;
        }
    }
    mappings[..known].sort_by_key(|mapping| mapping.role);
    let is_done = Box::pin(report.store(g, &mappings)).await?;
    if is_done && line.has("set-upstream") && !line.has("dry-run") {
        Box::pin(set_upstream(g, remote, &mappings)).await?;
    }
    Ok(is_done)
}

/// The remotes in a group, or the one of this name.
fn members(g: &Git, name: &[u8]) -> Vec<Vec<u8>> {
    let lists = g.setting_values(cat!("remotes.", name));
    let names =
        lists.iter().flat_map(|list| list.split(u8::is_ascii_whitespace)).filter(|name| !name.is_empty());
    let own = g.remote_names(false).into_iter().filter(|other| lists.is_empty() && other == name);
    names.map(<[u8]>::to_vec).chain(own).collect()
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let action = action(g, "fetch", &line.operands);
    let Some(line) = Box::pin(Line::parse(&mut g.p, &PARSED, line.words())).await? else { return Ok(0) };
    let words = line.words();
    let is_recursive = line.has("recurse-submodules")
        && !matches!(line.value("recurse-submodules"), Some(b"no" | b"off" | b"false"));
    if is_recursive && g.exists(&cat!(g.dir, "/modules")).await {
        return Err(refuse_with("fetching submodules", "run git fetch in each of them"));
    }
    let is_all = line.switch("all").unwrap_or(words.is_empty() && g.config.flag("fetch.all") == Some(true));
    let mut names = Vec::new();
    match &words[..] {
        [_] if is_all => die!("fetch --all does not take a repository argument"),
        [_, _, ..] if is_all => die!("fetch --all does not make sense with refspecs"),
        [] if is_all => {
            names = g.remote_names(false);
            let is_skipped = |name: &[u8], key| g.flag_of("remote", name, key);
            names.retain(|it| {
                is_skipped(it, "skipfetchall").or(is_skipped(it, "skipdefaultupdate")) != Some(true)
            });
        }
        [] => names.extend(g.chosen_remote(None, false).await?.map(|remote| remote.name)),
        _ if line.has("m") => {
            for word in &words {
                let found = Some(members(g, word)).filter(|found| !found.is_empty());
                names.extend(found.ok_or_else(|| fatal!("no such remote or remote group: ", word))?);
            }
        }
        [first, rest @ ..] => {
            names = Some(members(g, first)).filter(|found| found.len() > 1).unwrap_or(vec![first.clone()]);
            if names.len() > 1 && !rest.is_empty() {
                die!("fetching a group and specifying refspecs does not make sense");
            }
        }
    }
    let (mut seen, is_single) = (BTreeSet::new(), names.len() == 1 && !line.has("m"));
    if !is_single && line.has("atomic") {
        die!("--atomic can only be used when fetching from one remote");
    } else if !line.has("a") && update::writes_fetch_head(&line) {
        g.write(&g.path("FETCH_HEAD"), b"", 0o666).await?;
    }
    let mut is_done = true;
    for name in names.into_iter().filter(|name| seen.insert(name.clone())) {
        if !is_single && !line.has("q") && !line.has("porcelain") {
            say!(g, "Fetching ", name, "\n");
        }
        let (remote, typed) = (g.remote(&name)?, words.get(1..).filter(|_| is_single).unwrap_or_default());
        let is_fetched = match Box::pin(fetch(g, &line, &remote, typed, &action)).await {
            Err(Fail::Said(text, _)) if !is_single => {
                g.p.write_stderr(&text).await;
                false
            }
            other => other?,
        };
        if !is_fetched && !is_single {
            tell!(g, "error: could not fetch ", name);
        }
        is_done &= is_fetched;
    }
    Ok(u8::from(!is_done))
}
