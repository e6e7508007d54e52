//! Other repositories: how they are configured and reached, and how objects travel between them.

mod http;
mod local;
pub mod peer;
pub mod refspec;

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use self::refspec::Refspec;
use crate::config::truth;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::{Id, Kind};

/// A configured remote, or just an address.
pub struct Remote {
    pub name: Vec<u8>,
    /// Never empty. The first is fetched from.
    pub urls: Vec<Vec<u8>>,
    pub push_urls: Vec<Vec<u8>>,
    pub fetch: Vec<Refspec>,
    pub push: Vec<Refspec>,
}

impl Remote {
    /// The reference of ours that a reference of the remote is fetched into.
    pub fn copy_of(&self, name: &[u8]) -> Option<Vec<u8>> {
        let mut specs = self.fetch.iter().filter(|_| !refspec::excludes(&self.fetch, name));
        specs.find_map(|spec| spec.forward(name))
    }
}

/// An address without its user and password.
pub fn anonymous(url: &[u8]) -> Vec<u8> {
    match url.split_once_str("://") {
        Some((scheme, rest)) => {
            let host = rest.split_str("/").next().unwrap_or_default();
            cat!(scheme, "://", rest[host.rfind_byte(b'@').map_or(0, |at| at + 1)..])
        }
        None if is_over_ssh(url) => url.split_once_str("@").map_or(url, |(_, rest)| rest).to_vec(),
        None => url.to_vec(),
    }
}

/// Whether an address without a scheme has the form `host:path`.
pub fn is_over_ssh(url: &[u8]) -> bool {
    url.find_byteset(b":/").is_some_and(|at| url[at] == b':')
}

/// Lines of advice, as git prints them.
pub fn hint(text: impl AsRef<[u8]>) -> Vec<u8> {
    let line = |line: &[u8]| cat!("hint:", if line.is_empty() { "" } else { " " }, line, "\n");
    text.as_ref().lines().flat_map(line).collect()
}

impl Git {
    /// Every value of a setting.
    pub fn setting_values(&self, key: impl AsRef<[u8]>) -> Vec<Vec<u8>> {
        self.config.all(key).filter_map(|setting| setting.value.clone()).collect()
    }

    /// The truth of `section.name.key`.
    pub fn flag_of(&self, section: &str, name: &[u8], key: &str) -> Option<bool> {
        truth(self.config.all(cat!(section, ".", name, ".", key)).next_back()?.value.as_deref())
    }

    /// Adds a value to those that the repository's own file has for a key.
    pub async fn add_config(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        Box::pin(self.edit_config(&self.path("config"), key, Some(value), &|_| false)).await.map(drop)
    }

    /// The remotes, in the order of their settings. With `is_local`, only those of the repository's own files.
    pub fn remote_names(&self, is_local: bool) -> Vec<Vec<u8>> {
        let settings =
            self.config.0.iter().filter(|it| !is_local || matches!(it.scope, "local" | "worktree"));
        let keys = settings.filter_map(|setting| setting.key.strip_prefix(b"remote.")?.rsplit_once_str("."));
        let mut seen = BTreeSet::new();
        keys.filter(|key| seen.insert(key.0)).map(|key| key.0.to_vec()).collect()
    }

    /// An address as the longest of the `url.BASE.insteadOf` rules, or of those with another `ending`, makes it.
    fn rewritten(&self, url: &[u8], ending: &[u8]) -> Option<Vec<u8>> {
        let rules = self.config.0.iter().rev().filter_map(|rule| {
            Some((rule.value.as_deref()?, rule.key.strip_prefix(b"url.")?.strip_suffix(ending)?))
        });
        let (old, new) = rules.filter(|rule| url.starts_with(rule.0)).max_by_key(|rule| rule.0.len())?;
        Some(cat!(new, url[old.len()..]))
    }

    /// The remote of this name, or else the one at this address.
    pub fn remote(&self, name: &[u8]) -> Result<Remote> {
        let values = |key| self.setting_values(cat!("remote.", name, ".", key));
        // An empty value clears the list.
        let listed = |key| values(key).rsplit(Vec::is_empty).next().unwrap_or_default().to_vec();
        let usual = |url: &Vec<u8>| self.rewritten(url, b".insteadof").unwrap_or(url.clone());
        let written = Some(listed("url")).filter(|urls| !urls.is_empty()).unwrap_or(vec![name.to_vec()]);
        let choices = [
            Vec::from_iter(listed("pushurl").iter().map(usual)),
            written.iter().filter_map(|url| self.rewritten(url, b".pushinsteadof")).collect(),
            written.iter().map(usual).collect(),
        ];
        Ok(Remote {
            name: name.to_vec(),
            urls: choices[2].clone(),
            push_urls: choices.into_iter().find(|urls| !urls.is_empty()).unwrap_or_default(),
            fetch: Refspec::list(&values("fetch"), false)?,
            push: Refspec::list(&values("push"), true)?,
        })
    }

    /// The name of the remote that a branch is fetched from, or pushed to, when none is given.
    pub fn usual_remote_name(&self, branch: Option<&[u8]>, is_push: bool) -> (Vec<u8>, bool) {
        let own = |key| self.config.get(cat!("branch.", branch?, key));
        let pushed = own(".pushremote").or(self.config.get("remote.pushdefault")).filter(|_| is_push);
        match (pushed.or(own(".remote")), &self.remote_names(false)[..]) {
            (Some(name), _) => (name.to_vec(), true),
            (None, [only]) => (only.clone(), false),
            _ => (cat!("origin"), false),
        }
    }

    /// The remote that was given, or else the usual one, if there is one.
    pub async fn chosen_remote(&mut self, given: Option<&Vec<u8>>, is_push: bool) -> Result<Option<Remote>> {
        if let Some(name) = given {
            return self.remote(name).map(Some);
        }
        let head = if self.dir.is_empty() { None } else { Some(self.head().await?) };
        let (name, is_named) = self.usual_remote_name(head.as_ref().and_then(|head| head.branch()), is_push);
        let has_address = self.config.get(cat!("remote.", name, ".url")).is_some();
        (is_named || has_address).then(|| self.remote(&name)).transpose()
    }

    /// Has a branch follow references of a remote, and gives git's words for that.
    pub async fn set_upstream(&mut self, branch: &[u8], remote: &[u8], names: &[Vec<u8>]) -> Result<Vec<u8>> {
        let (is_local, key) = (remote == b".", |name| cat!("branch.", branch, ".", name));
        if is_local && names.contains(&cat!("refs/heads/", branch)) {
            tell!(self, "warning: not setting branch '", branch, "' as its own upstream");
            return Ok(Vec::new());
        }
        let rebases = match self.config.get("branch.autosetuprebase") {
            Some(b"always") => true,
            Some(b"local") => is_local,
            Some(b"remote") => !is_local,
            _ => false,
        };
        Box::pin(self.set_config(&key("remote"), Some(remote))).await?;
        for (at, name) in names.iter().enumerate() {
            Box::pin(self.edit_config(&self.path("config"), &key("merge"), Some(name), &|_| at == 0)).await?;
        }
        if rebases {
            Box::pin(self.set_config(&key("rebase"), Some(b"true"))).await?;
        }
        let shown = Vec::from_iter(names.iter().map(|name| {
            let name = name.strip_prefix(b"refs/heads/").unwrap_or(name);
            if is_local { cat!(name) } else { cat!(remote, "/", name) }
        }));
        let rest = match &shown[..] {
            [name] => cat!(" '", name, if rebases { "' by rebasing." } else { "'." }),
            _ => cat!(":\n  ", bstr::join("\n  ", shown)),
        };
        Ok(cat!("branch '", branch, "' set up to track", rest, "\n"))
    }

    /// Sets a reference, unless that would make a branch of anything but a commit.
    pub async fn set_ref_to_kind(&mut self, name: &[u8], id: Id, why: &[u8]) -> Result<()> {
        if name.starts_with(b"refs/heads/") && self.object(id).await?.0 != Kind::Commit {
            die!(
                "cannot update ref '",
                name,
                "': trying to write non-commit object ",
                id,
                " to branch '",
                name,
                "'"
            );
        }
        self.set_ref(name, id, why).await
    }

    /// Makes these the packed references.
    pub async fn put_packed_refs(&mut self, refs: BTreeMap<Vec<u8>, Id>) -> Result<()> {
        let mut text = cat!("# pack-refs with: peeled fully-peeled sorted \n");
        for (name, id) in refs {
            put!(text, id, " ", name, "\n");
            self.peel(id, None)
                .await?
                .filter(|&end| end != id)
                .into_iter()
                .for_each(|end| put!(text, "^", end, "\n"));
        }
        self.refs = Default::default();
        self.write(&self.path("packed-refs"), &text, 0o666).await
    }
}
