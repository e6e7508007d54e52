//! Which references a fetch takes, and where it puts them.

use std::collections::{BTreeSet, HashMap};

use hermitsh_kernel::Metering;

use crate::commands::prelude::*;
use crate::refs::is_valid;
use crate::remote::Remote;
use crate::remote::peer::Peer;
use crate::remote::refspec::{Refspec, excludes, meanings};
use crate::store::{Id, parse_id};

/// What `FETCH_HEAD` says of a reference, in the order of that file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Merged,
    Recorded,
    /// It only brings our copy of another up to date.
    Unrecorded,
}

pub struct Mapping {
    /// The remote's name for it.
    pub name: Vec<u8>,
    pub id: Id,
    pub local: Option<Vec<u8>>,
    pub force: bool,
    pub role: Role,
}

/// The full name of a refspec's destination.
fn local_name(target: &[u8]) -> Vec<u8> {
    let starts = |dirs: &[&str]| dirs.iter().any(|dir| target.starts_with(dir.as_bytes()));
    let dir = if starts(&["heads/", "tags/", "remotes/"]) { "refs/" } else { "refs/heads/" };
    cat!(if starts(&["refs/"]) { "" } else { dir }, target)
}

/// Adds what a refspec picks. Says whether it names nothing that is there, which a pattern may do.
pub async fn add(
    g: &mut Git,
    all: &mut Vec<Mapping>,
    peer: &Peer,
    spec: &Refspec,
    role: Role,
) -> Result<bool> {
    let mut found = Vec::new();
    if spec.is_pattern() {
        g.meter.spend(peer.refs.len())?;
        found.extend(
            peer.refs.iter().filter_map(|(name, it)| Some((name.clone(), it.id, Some(spec.forward(name)?)))),
        );
    } else if !spec.is_negative {
        let named =
            || meanings(&spec.source).into_iter().find_map(|name| Some((peer.refs.get(&name)?.id, name)));
        let Some((id, name)) = parse_id(&spec.source).map(|id| (id, spec.source.clone())).or_else(named)
        else {
            return Ok(true);
        };
        found.push((name, id, spec.target.as_deref().map(local_name)));
    }
    for (name, id, local) in found {
        g.charge(name.len() * 2)?;
        match &local {
            Some(local) if !local.starts_with(b"refs/") || !is_valid(local) => {
                tell!(g, "error: * Ignoring funny ref '", local, "' locally");
            }
            _ => all.push(Mapping { name, id, local, force: spec.force, role }),
        }
    }
    Ok(false)
}

/// What the refspecs pick, which were typed or else are the remote's own, and what the current branch follows.
pub async fn choose(
    g: &mut Git,
    line: &Line,
    remote: &Remote,
    peer: &Peer,
    specs: &[Refspec],
    is_typed: bool,
) -> Result<Vec<Mapping>> {
    let (mut all, head) = (Vec::new(), g.head().await?);
    let key = |name| cat!("branch.", head.branch().unwrap_or_default(), name);
    let followed = if is_typed { Vec::new() } else { g.setting_values(key(".merge")) };
    let is_followed = !followed.is_empty() && g.config.get(key(".remote")) == Some(&remote.name);
    let usual = [Refspec::parse(b"HEAD", false)?];
    let specs = if specs.is_empty() && !is_followed { &usual } else { specs };
    for (at, spec) in specs.iter().enumerate() {
        let is_first = at == 0 && !spec.is_pattern() && (followed.is_empty() || remote.fetch.is_empty());
        let role = if is_typed || is_first { Role::Merged } else { Role::Recorded };
        if add(g, &mut all, peer, spec, role).await? {
            die!("couldn't find remote ref ", spec.source);
        }
    }
    for name in followed.iter().filter(|_| is_followed) {
        let names = meanings(name);
        match all.iter_mut().find(|mapping| names.contains(&mapping.name)) {
            Some(mapping) => mapping.role = Role::Merged,
            None => _ = add(g, &mut all, peer, &Refspec::parse(name, false)?, Role::Merged).await?,
        }
    }
    let given = Vec::from_iter(line.values("refmap").filter(|text| !text.is_empty()).map(<[u8]>::to_vec));
    let copying = if line.has("refmap") { &Refspec::list(&given, false)? } else { &remote.fetch };
    if line.has("refmap") && !is_typed {
        die!("--refmap option is only meaningful with command-line refspec(s)");
    }
    let mut copies = Vec::new();
    for spec in copying.iter().filter(|_| is_typed) {
        g.meter.spend(all.len())?;
        for Mapping { name, id, .. } in &all {
            let exact =
                spec.target.as_deref().filter(|_| meanings(&spec.source).contains(name)).map(local_name);
            if let Some(local) =
                exact.or(spec.forward(name)).filter(|it| it.starts_with(b"refs/") && is_valid(it))
            {
                let (name, role) = (name.clone(), Role::Unrecorded);
                copies.push(Mapping { name, id: *id, local: Some(local), force: spec.force, role });
            }
        }
    }
    all.extend(copies);
    Ok(all)
}

/// Adds the tags that we lack, and that lead to an object which we have or are about to.
pub async fn follow_tags(g: &mut Git, all: &mut Vec<Mapping>, peer: &Peer) -> Result<()> {
    let taken = BTreeSet::from_iter(all.iter().filter_map(|mapping| mapping.local.clone()));
    let (coming, ours) =
        (BTreeSet::from_iter(all.iter().map(|mapping| mapping.id)), g.list_refs(b"refs/tags/").await?);
    for (name, offer) in peer.refs.iter().filter(|(name, _)| name.starts_with(b"refs/tags/")) {
        let target = offer.peeled.unwrap_or(offer.id);
        if !ours.contains_key(name)
            && !taken.contains(name)
            && (coming.contains(&target) || coming.contains(&offer.id) || g.has_object(target).await?)
        {
            let (name, local) = (name.clone(), Some(name.clone()));
            all.push(Mapping { name, id: offer.id, local, force: false, role: Role::Recorded });
        }
    }
    Ok(())
}

/// Drops what negative refspecs leave out, and all but the first that go to one place.
pub fn settle(all: &mut Vec<Mapping>, specs: &[Refspec]) -> Result<()> {
    let (mut sources, mut clash) = (HashMap::new(), None);
    all.retain(|Mapping { name, local, role, .. }| {
        match local.as_ref().map(|local| (local, sources.get(local))) {
            _ if excludes(specs, name) => false,
            Some((local, Some(first))) => {
                if first != name && *role != Role::Unrecorded {
                    clash = Some(fatal!("Cannot fetch both ", first, " and ", name, " to ", local));
                }
                false
            }
            Some((local, None)) => sources.insert(local.clone(), name.clone()).is_none(),
            None => true,
        }
    });
    clash.map_or(Ok(()), Err)
}

/// Our copies of references that the remote no longer has.
pub async fn stale(g: &mut Git, specs: &[Refspec], peer: &Peer) -> Result<Vec<(Vec<u8>, Id)>> {
    let mut stale = Vec::new();
    for (name, id) in g.list_refs(b"refs/").await? {
        g.meter.spend(specs.len())?;
        let sources = Vec::from_iter(specs.iter().filter_map(|spec| spec.backward(&name)));
        let is_kept = |source: &Vec<u8>| {
            excludes(specs, source)
                || parse_id(source).is_some()
                || peer.refs.contains_key(source)
                || !source.starts_with(b"refs/")
                    && meanings(source).iter().any(|name| peer.refs.contains_key(name))
        };
        if !sources.is_empty() && !sources.iter().any(is_kept) && g.resolve_ref(&name).await?.name == name {
            stale.push((name, id));
        }
    }
    Ok(stale)
}
