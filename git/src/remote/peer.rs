//! The repository at the other end of a clone, fetch or push.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use hermitsh_kernel::{Opt, path};

use super::http::Server;
use super::{Remote, is_over_ssh};
use crate::bytes::number;
use crate::fail::{Fail, Result, refuse, refuse_with};
use crate::options::{Line, value};
use crate::repo::Git;
use crate::store::{Id, parse_id};

pub const DEPTH_OPTIONS: &[Opt] = &[
    value("", "depth", "take this many commits of history"),
    value("", "shallow-since", "take the history since this date"),
    value("", "shallow-exclude", "take none of the history of this branch or tag"),
];

/// The depth that means all of history.
pub const ENDLESS: u32 = i32::MAX as u32;

/// A reference of the other repository.
#[derive(Clone)]
pub struct Offer {
    pub id: Id,
    /// What an annotated tag leads to.
    pub peeled: Option<Id>,
    /// The reference that a symbolic one names.
    pub target: Option<Vec<u8>>,
}

pub enum Link {
    Local(Box<Git>),
    Http(Server),
}

pub struct Peer {
    pub link: Link,
    /// By full name. Each is a valid name under `refs/`, or `HEAD`.
    pub refs: BTreeMap<Vec<u8>, Offer>,
    /// The branch that its `HEAD` names, even if that is unborn.
    pub head: Option<Vec<u8>>,
    /// The commits at which its own history is cut off.
    pub edge: BTreeSet<Id>,
}

/// How much history is wanted. By default the edge of a shallow clone stays where it is.
#[derive(Default)]
pub struct Depth {
    pub commits: Option<u32>,
    /// The commits are counted from the edge, and not from the tips.
    pub is_relative: bool,
    pub since: Option<i64>,
    pub excluded: Vec<Vec<u8>>,
    /// Whether a peer that is shallow itself may make us so.
    pub takes_edge: bool,
}

impl Depth {
    pub fn parse(g: &Git, line: &Line) -> Result<Self> {
        let count = |text| {
            let count = number(text).filter(|count| (1..=ENDLESS).contains(count));
            count.ok_or_else(|| fatal!("depth ", text, " is not a positive number"))
        };
        let depth = Self {
            commits: line.value("depth").map(count).transpose()?,
            since: line.value("shallow-since").map(|text| g.parse_moment(text)).transpose()?,
            excluded: line.values("shallow-exclude").map(<[u8]>::to_vec).collect(),
            ..Self::default()
        };
        if depth.commits.is_some() && (depth.since.is_some() || !depth.excluded.is_empty()) {
            die!("git upload-pack: deepen and deepen-since (or deepen-not) cannot be used together");
        }
        Ok(depth)
    }

    pub fn is_given(&self) -> bool {
        self.commits.is_some() || self.since.is_some() || !self.excluded.is_empty()
    }
}

pub fn unreachable(url: &[u8]) -> Fail {
    fatal!(
        "'",
        url,
        "' does not appear to be a git repository\nfatal: Could not read from remote repository.\n\n",
        "Please make sure you have the correct access rights\nand the repository exists."
    )
}

impl Peer {
    /// Brings these objects, and all that they lead to. Brings nothing, and says so, if that would take the peer's edge.
    pub async fn send(&mut self, g: &mut Git, wanted: &[Id], depth: &Depth) -> Result<bool> {
        let mut wants = BTreeSet::new();
        for &id in wanted {
            wants.extend((depth.is_given() || !g.has_object(id).await?).then_some(id));
        }
        if wants.is_empty() {
            return Ok(true);
        } else if g.config.flag("fetch.fsckobjects").or(g.config.flag("transfer.fsckobjects")) == Some(true) {
            g.inexact("what was fetched was checked for damage, but not as strictly as fsckObjects asks");
        }
        match &mut self.link {
            Link::Local(source) => Box::pin(super::local::send(source, g, &wants, depth)).await,
            Link::Http(server) => Box::pin(server.send(g, &self.refs, &self.edge, &wants, depth)).await,
        }
    }
}

impl Git {
    /// The commits at which a shallow clone's history is cut off.
    pub async fn shallow_edge(&mut self) -> Result<BTreeSet<Id>> {
        let text = self.read_state("shallow").await?.unwrap_or_default();
        self.charge(text.len())?;
        Ok(text.lines().filter_map(parse_id).collect())
    }

    pub async fn set_shallow_edge(&mut self, edge: &BTreeSet<Id>) -> Result<()> {
        if self.shallow_edge().await? == *edge {
            return Ok(());
        }
        let (file, text) = (self.path("shallow"), Vec::from_iter(edge.iter().flat_map(|id| cat!(id, "\n"))));
        (self.store, self.history) = Default::default();
        if edge.is_empty() { self.remove(&file).await } else { self.write(&file, &text, 0o666).await }
    }

    /// The git directory at a path that may leave out `.git`, and the whole path. It may be the host's path.
    pub async fn find_repository(&mut self, typed: &[u8]) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        let (base, typed) = (self.top.clone().unwrap_or(self.cwd.clone()), self.expand_home(typed));
        let own = if typed.starts_with(b"/") { typed.clone() } else { path::join(&base, &typed) };
        for start in [own, self.p.named_from(&base, &typed)].iter().filter(|_| !typed.is_empty()) {
            for place in ["", ".git"].map(|ending| cat!(path::trim_slashes(start), ending)) {
                let real = self.real_path(&place).await;
                let tree = real.strip_suffix(b"/.git").unwrap_or(&real);
                if let Some((dir, _)) = self.repository_in(tree).await? {
                    return Ok(Some((dir, place)));
                } else if self.common_of(&real).await?.is_some() {
                    return Ok(Some((real, place)));
                } else if self.p.stat(&real).await.is_ok_and(|found| found.is_file()) {
                    return Err(refuse(format_args!("reading the file {} as a bundle", typed.as_bstr())));
                }
            }
        }
        Ok(None)
    }

    /// Fails unless this git can use an address, and may. Gives the path in it, unless it is for HTTP.
    fn path_in_address(&self, remote: &Remote, url: &[u8], is_push: bool) -> Result<Option<Vec<u8>>> {
        let (scheme, rest) = match url.split_once_str("://") {
            Some((scheme, rest)) if !scheme.contains(&b'/') => (scheme, Some(rest)),
            _ if is_over_ssh(url) => (url.split_once_str("::").map_or(&b"ssh"[..], |helper| helper.0), None),
            _ => (&b"file"[..], None),
        };
        let policy =
            self.config.get(cat!("protocol.", scheme, ".allow")).or(self.config.get("protocol.allow"));
        let is_allowed = match self.env("GIT_ALLOW_PROTOCOL") {
            Some(list) => list.split_str(":").any(|name| name == scheme),
            None if policy == Some(b"user") => self.env("GIT_PROTOCOL_FROM_USER") != Some(b"0"),
            None => policy != Some(b"never"),
        };
        let programs = ["vcs", if is_push { "receivepack" } else { "uploadpack" }];
        let keys = programs.map(|key| cat!("remote.", remote.name, ".", key));
        if !is_allowed {
            die!("transport '", scheme, "' not allowed");
        } else if let Some(key) = keys.iter().find(|key| self.config.get(key).is_some()) {
            return Err(refuse(format_args!("the setting {}", key.as_bstr())));
        } else if self.env("GIT_NAMESPACE").is_some_and(|name| !name.is_empty()) {
            return Err(refuse("GIT_NAMESPACE"));
        }
        match (scheme, rest) {
            (b"file", None) => Ok(Some(url.to_vec())),
            (b"file", Some(rest)) => {
                let path = &rest[rest.find_byte(b'/').unwrap_or(rest.len())..];
                Ok(Some(percent_encoding::percent_decode(path).collect()))
            }
            _ if is_push => {
                Err(refuse_with("pushing over the network", "apply the commits, and push on the host"))
            }
            (b"http" | b"https", Some(_)) => Ok(None),
            _ => {
                Err(refuse_with(format_args!("the transport '{}'", scheme.as_bstr()), "use an https address"))
            }
        }
    }

    /// Reaches a remote at one of its addresses, and lists its references.
    pub async fn connect(&mut self, remote: &Remote, url: &[u8], is_push: bool) -> Result<Peer> {
        let Some(place) = self.path_in_address(remote, url, is_push)? else {
            return Box::pin(Server::connect(self, remote, url)).await;
        };
        let Some((dir, _)) = Box::pin(self.find_repository(&place)).await? else {
            if remote.name != url && self.p.fs().is_from_host(&self.path("config")).await {
                self.tell_how_to_mount(self.top.as_ref().unwrap_or(&self.dir), &place, is_push);
            }
            return Err(unreachable(&place));
        };
        let mut other = self.open_other(&dir, false).await?;
        other.store.substitutes = crate::store::replace::Substitutes::none();
        let (head, mut refs) = (other.head().await?, BTreeMap::new());
        let own = head.id.filter(|_| !is_push).map(|id| (cat!("HEAD"), id));
        for (name, id) in other.list_refs(b"refs/").await?.into_iter().chain(own) {
            if other.hides_ref(&name, if is_push { "receive" } else { "uploadpack" }) {
                continue;
            }
            let Some(peeled) = other.peel(id, None).await? else {
                tell!(self, "error: ", name, " does not point to a valid object!");
                continue;
            };
            let target = Some(other.resolve_ref(&name).await?.name).filter(|target| *target != name);
            self.charge(name.len() + 80)?;
            refs.insert(name, Offer { id, peeled: (peeled != id).then_some(peeled), target });
        }
        let (head, edge) = (head.branch().is_some().then_some(head.name), other.shallow_edge().await?);
        Ok(Peer { link: Link::Local(other), refs, head, edge })
    }

    /// Whether `transfer.hideRefs`, or the setting of that name in another section, hides a reference.
    pub fn hides_ref(&self, name: &[u8], section: &str) -> bool {
        let keys = [cat!("transfer.hiderefs"), cat!(section, ".hiderefs")];
        let mut rules = self.config.0.iter().rev().filter(|setting| keys.contains(&setting.key));
        let verdict = |rule: &[u8]| {
            let dir = rule.trim_start_with(|sign| matches!(sign, '!' | '^'));
            path::strip(name, dir).map(|_| !rule.starts_with(b"!"))
        };
        rules.find_map(|setting| verdict(setting.value.as_deref()?)).unwrap_or(false)
    }
}
