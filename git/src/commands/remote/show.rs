//! `git remote show` and `git remote prune`, which compare our copies with what a remote has.

use std::collections::{BTreeMap, BTreeSet};

use crate::bytes::{padded, width};
use crate::commands::fetch::map::stale;
use crate::commands::prelude::*;
use crate::commands::push::{choose, objection};
use crate::refs::plain;
use crate::remote::Remote;
use crate::remote::peer::Peer;
use crate::remote::refspec::{Refspec, excludes};

/// A heading, in which `@` stands for the ending of a plural, and rows whose cells are aligned.
fn section(heading: &str, ending: &str, rows: &[Vec<Vec<u8>>]) -> Vec<u8> {
    let columns =
        [0, 1].map(|at| rows.iter().filter_map(|row| row.get(at)).map(|cell| width(cell)).max().unwrap_or(0));
    let mut out = cat!("  ", heading.replace('@', if rows.len() == 1 { "" } else { ending }), "\n");
    for row in rows {
        let cell =
            |(at, cell): (usize, &Vec<u8>)| padded(cell, if at + 1 < row.len() { columns[at] } else { 0 });
        put!(out, "    ", bstr::join(" ", row.iter().enumerate().map(cell)), "\n");
    }
    if rows.is_empty() { Vec::new() } else { out }
}

async fn branches(g: &mut Git, remote: &Remote, peer: Option<&Peer>) -> Result<Vec<u8>> {
    let source = |copy: &[u8]| remote.fetch.iter().find_map(|spec| spec.backward(copy));
    let (ours, mut states) = (g.list_refs(b"refs/").await?, BTreeMap::new());
    let Some(peer) = peer else {
        let names = BTreeSet::from_iter(
            ours.keys().filter(|name| !name.ends_with(b"/HEAD")).filter_map(|it| source(it)),
        );
        let rows = Vec::from_iter(names.iter().map(|name| vec![plain(name).to_vec()]));
        return Ok(section("Remote branch@: (status not queried)", "es", &rows));
    };
    for name in peer.refs.keys() {
        let Some(copy) = remote.fetch.iter().find_map(|spec| spec.forward(name)) else { continue };
        let state = match ours.contains_key(&copy) {
            _ if excludes(&remote.fetch, name) => cat!("skipped"),
            true => cat!("tracked"),
            false => cat!("new (next fetch will store in remotes/", remote.name, ")"),
        };
        states.insert(name.strip_prefix(b"refs/heads/").unwrap_or(name).to_vec(), state);
    }
    let gone = stale(g, &remote.fetch, peer).await?;
    states.extend(gone.into_iter().map(|(name, _)| (name, cat!("stale (use 'git remote prune' to remove)"))));
    Ok(section(
        "Remote branch@:",
        "es",
        &Vec::from_iter(states.into_iter().map(|(name, state)| vec![name, state])),
    ))
}

fn pulls(g: &Git, remote: &Remote) -> Vec<u8> {
    let own = g.config.0.iter().filter(|setting| setting.value.as_ref() == Some(&remote.name));
    let names =
        BTreeSet::from_iter(own.filter_map(|it| it.key.strip_prefix(b"branch.")?.strip_suffix(b".remote")));
    let rebase = |name: &[u8]| {
        let value = g.config.get(cat!("branch.", name, ".rebase"));
        value.filter(|_| g.flag_of("branch", name, "rebase") != Some(false))
    };
    let indent = if names.iter().any(|name| rebase(name).is_some()) { " " } else { "" };
    let (columns, mut rows) = (names.iter().map(|name| width(name)).max().unwrap_or(0), Vec::new());
    for name in names {
        let lists = g.setting_values(cat!("branch.", name, ".merge"));
        let followed = Vec::from_iter(lists.iter().flat_map(|list| list.split_str(" ")).map(plain));
        let verb = match rebase(name) {
            Some(b"interactive" | b"i") => cat!("rebases interactively onto"),
            Some(b"merges" | b"m") => cat!("rebases interactively (with merges) onto"),
            Some(_) => cat!("rebases onto"),
            None => cat!(indent, "merges with"),
        };
        let text = bstr::join(cat!("\n", " ".repeat(columns + 8), indent, "and with remote "), &followed);
        rows.extend((!followed.is_empty()).then(|| vec![name.to_vec(), cat!(verb, " remote ", text)]));
    }
    section("Local branch@ configured for 'git pull':", "es", &rows)
}

async fn pushes(g: &mut Git, remote: &Remote, peer: Option<&Peer>) -> Result<Vec<u8>> {
    if g.flag_of("remote", &remote.name, "mirror") == Some(true) {
        return Ok(cat!("  Local refs will be mirrored by 'git push'\n"));
    }
    let mut specs =
        if remote.push.is_empty() { vec![Refspec::parse(b":", true)?] } else { remote.push.clone() };
    let (way, mut rows) =
        (|force, name: &[u8]| cat!(if force { "forces to " } else { "pushes to " }, name), Vec::new());
    let Some(peer) = peer else {
        for spec in &specs {
            let usual = if spec.is_matching() { &b"(matching)"[..] } else { b"(delete)" };
            let source = if spec.source.is_empty() { usual } else { &spec.source };
            rows.push(vec![source.to_vec(), way(spec.force, spec.target.as_deref().unwrap_or(source))]);
        }
        rows.sort();
        return Ok(section("Local ref@ configured for 'git push' (status not queried):", "s", &rows));
    };
    for at in (0..specs.len()).rev() {
        let Refspec { source, .. } = &specs[at];
        if !source.is_empty() && !specs[at].is_pattern() && g.resolve(source).await?.is_none() {
            specs.remove(at);
        }
    }
    for update in Box::pin(choose::updates(g, peer, &specs, false)).await? {
        let state = match (update.old, update.new) {
            (_, None) => "(delete)",
            (None, _) => "(create)",
            (old, new) if old == new => "(up to date)",
            _ if objection(g, &update).await?.is_none() => "(fast-forwardable)",
            _ => "(local out of date)",
        };
        let source = if update.source.is_empty() { b"(none)" } else { plain(&update.source) };
        rows.push(vec![source.to_vec(), way(update.force, plain(&update.name)), cat!(state)]);
    }
    rows.sort();
    Ok(section("Local ref@ configured for 'git push':", "s", &rows))
}

async fn prune(g: &mut Git, remote: &Remote, peer: &Peer, is_dry: bool) -> Result<Vec<u8>> {
    let (gone, link) = (stale(g, &remote.fetch, peer).await?, cat!("refs/remotes/", remote.name, "/HEAD"));
    let mut out = if gone.is_empty() {
        Vec::new()
    } else {
        cat!("Pruning ", remote.name, "\nURL: ", remote.urls[0], "\n")
    };
    for (name, _) in &gone {
        if !is_dry {
            g.delete_ref(name).await?;
        }
        put!(
            out,
            if is_dry { " * [would prune] " } else { " * [pruned] " },
            name.strip_prefix(b"refs/remotes/").unwrap_or(name),
            "\n"
        );
    }
    let target = g.resolve_ref(&link).await?.name;
    if gone.iter().any(|(name, _)| *name == target) {
        put!(out, " ", link, if is_dry { " will" } else { " has" }, " become dangling!\n");
    }
    Ok(out)
}

/// Shows a remote, or prunes it. With `is_idle`, the first asks it nothing and the second removes nothing.
pub async fn run(g: &mut Git, name: &[u8], prunes: bool, is_idle: bool) -> Result<()> {
    let remote = g.remote(name)?;
    let peer = if prunes || !is_idle {
        Some(Box::pin(g.connect(&remote, &remote.urls[0], false)).await?)
    } else {
        None
    };
    let out = match &peer {
        Some(peer) if prunes => Box::pin(prune(g, &remote, peer, is_idle)).await?,
        _ => {
            let mut out = cat!("* remote ", name, "\n  Fetch URL: ", remote.urls[0], "\n");
            remote.push_urls.iter().for_each(|url| put!(out, "  Push  URL: ", url, "\n"));
            let head =
                peer.as_ref().map(|peer| peer.head.as_ref().filter(|head| peer.refs.contains_key(*head)));
            let head =
                head.map_or(&b"(not queried)"[..], |head| head.map_or(b"(unknown)", |head| plain(head)));
            put!(
                out,
                "  HEAD branch: ",
                head,
                "\n",
                Box::pin(branches(g, &remote, peer.as_ref())).await?,
                pulls(g, &remote)
            );
            cat!(out, Box::pin(pushes(g, &remote, peer.as_ref())).await?)
        }
    };
    g.tell_of_mask(&out).await;
    say!(g, out);
    Ok(())
}
