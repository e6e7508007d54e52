//! Making branches, and what the commands that move between them share.

use bstr::ByteSlice;

use crate::config::Setting;
use crate::fail::Result;
use crate::refs::{is_valid, plain};
use crate::repo::Git;
use crate::store::{Id, Kind};

/// A remote's name, and the names of references there.
pub type Followed = (Vec<u8>, Vec<Vec<u8>>);

impl Git {
    /// The full name of a branch that is to be made.
    pub fn new_branch_name(&self, name: &[u8]) -> Result<Vec<u8>> {
        let full = cat!("refs/heads/", name);
        if name.starts_with(b"-") || name == b"HEAD" || !is_valid(&full) {
            die!(
                "'",
                name,
                "' is not a valid branch name",
                self.hint("refSyntax", "See `man git check-ref-format`")
            );
        }
        Ok(full)
    }

    /// Renames a reference that is at `id`, or copies it, with its log.
    pub async fn move_ref(&mut self, from: &[u8], to: &[u8], id: Id, copies: bool, why: &[u8]) -> Result<()> {
        let log = self.read(&self.path(cat!("logs/", from))).await?;
        // The old name goes first, since the new one may be under it. It comes back if that fails.
        if !copies {
            self.delete_ref(from).await?;
        }
        let free = self.check_ref_is_free(to).await;
        let name = if free.is_ok() { to } else { from };
        // An empty directory may be left from references that were under this name.
        let _ = self.p.fs().rmdir(&self.path(name)).await;
        self.write(&self.path(name), &cat!(id, "\n"), 0o666).await?;
        if let Some(log) = log {
            self.write(&self.path(cat!("logs/", name)), &log, 0o666).await?;
        }
        free?;
        self.log_ref(to, Some(id), id, why).await
    }

    /// The remote, and its references, that a branch which starts from `start` is to follow.
    ///
    /// If it `insists`, there must be some. Otherwise `branch.autoSetupMerge` decides.
    pub async fn upstream_for(
        &mut self,
        branch: &[u8],
        start: &[u8],
        insists: bool,
    ) -> Result<Option<Followed>> {
        let usual = self.config.get("branch.autosetupmerge").unwrap_or(b"true").to_vec();
        let name = self.full_ref_name(start).await?.unwrap_or_default();
        let (name, mut origins) = (self.resolve_ref(&name).await?.name, Vec::new());
        for remote in self.remote_names(false) {
            let source = self.remote(&remote)?.fetch.iter().find_map(|spec| spec.backward(&name));
            origins.extend(source.map(|source| (remote, vec![source])));
        }
        let local = name.strip_prefix(b"refs/heads/");
        if insists && origins.is_empty() && local.is_none() {
            die!("cannot set up tracking information; starting point '", start, "' is not a branch");
        }
        let mode = if insists { b"always" } else { &usual[..] };
        Ok(match (mode, &origins[..]) {
            _ if crate::config::truth(Some(mode)) == Some(false) => None,
            (b"inherit", _) => {
                let (local, key) =
                    (local.unwrap_or(&name), |key| cat!("branch.", local.unwrap_or(&name), key));
                let remote = self.config.get(key(".remote")).map(<[u8]>::to_vec);
                let names = self.setting_values(key(".merge"));
                if remote.is_none() || names.is_empty() {
                    let lack =
                        if remote.is_none() { "no remote is set" } else { "no merge configuration is set" };
                    tell!(self, "warning: asked to inherit tracking from '", local, "', but ", lack);
                }
                remote.zip(Some(names).filter(|names| !names.is_empty()))
            }
            (_, [_, _, ..]) => die!("not tracking: ambiguous information for ref '", name, "'"),
            (b"simple", [(_, names)]) if names[0] != cat!("refs/heads/", branch) => None,
            (b"always", []) => local.map(|_| (cat!("."), vec![name.clone()])),
            _ => origins.pop(),
        })
    }

    /// Has a branch follow what [`Git::upstream_for`] gave.
    pub async fn follow(&mut self, branch: &[u8], followed: Option<Followed>, quiet: bool) -> Result<()> {
        if let Some((remote, names)) = followed {
            let mut text = Box::pin(self.set_upstream(branch, &remote, &names)).await?;
            // Git names this repository as a remote only where the upstream is inherited.
            if remote == b"." && self.config.get("branch.autosetupmerge") == Some(b"inherit") {
                text = text.replace(" track '", " track './");
            }
            say!(self, if quiet { &[][..] } else { &text });
        }
        Ok(())
    }

    /// Makes a branch, or moves it, to `id`, which the user called `start`.
    pub async fn make_branch(
        &mut self,
        name: &[u8],
        id: Id,
        start: &[u8],
        track: Option<bool>,
        quiet: bool,
    ) -> Result<()> {
        let full = self.new_branch_name(name)?;
        let how = if self.ref_id(&full).await?.is_some() { "Reset to " } else { "Created from " };
        let followed = match track {
            Some(false) => None,
            _ => Box::pin(self.upstream_for(name, start, track.is_some())).await?,
        };
        self.set_ref(&full, id, &cat!("branch: ", how, start)).await?;
        self.follow(name, followed, quiet).await
    }

    /// Whether `--track=inherit` was given. This run then goes by that as if it were the setting.
    pub fn asks_to_inherit(&mut self, line: &crate::options::Line) -> Result<bool> {
        match line.value("track") {
            None | Some(b"direct") => return Ok(false),
            Some(b"inherit") => {
                self.config.0.push(Setting::given(b"branch.autosetupmerge", Some(cat!("inherit"))))
            }
            Some(_) => return Err(exit!(129, "error: option `--track' expects \"direct\" or \"inherit\"")),
        }
        Ok(true)
    }

    /// Has this run log every reference that it writes, as `--create-reflog` asks.
    pub fn log_all_refs(&mut self) {
        self.config.0.push(Setting::given(b"core.logallrefupdates", Some(cat!("always"))));
    }

    /// `HEAD detached at v1`, from the last checkout in HEAD's log.
    pub async fn detachment(&mut self, head: Option<Id>) -> Result<Option<Vec<u8>>> {
        let log = self.reflog(b"HEAD").await?;
        let last = log.iter().rev().find_map(|entry| {
            Some((
                entry.message.strip_prefix(b"checkout: moving from ")?.split_once_str(" to ")?.1,
                entry.new,
            ))
        });
        let Some((target, id)) = last else { return Ok(None) };
        let name = match &self.expand_ref(target).await?[..] {
            [(name, tip)] if target != b"HEAD" && self.peel(*tip, Some(Kind::Commit)).await? == Some(id) => {
                if name.starts_with(b"refs/heads/") { name } else { plain(name) }.to_vec()
            }
            _ => self.short(id).await?.into(),
        };
        Ok(Some(cat!("HEAD detached ", if head == Some(id) { "at " } else { "from " }, name)))
    }
}
