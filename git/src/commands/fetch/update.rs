//! Storing the references that were fetched, and reporting on each.

use super::map::{Mapping, Role};
use crate::bytes::{padded, width};
use crate::commands::prelude::*;
use crate::fail::Fail;
use crate::refs::plain;
use crate::remote::{Remote, anonymous};
use crate::store::tree::SUBMODULE;
use crate::store::{Id, Kind, NULL};

/// The kinds of reference that `FETCH_HEAD` has words for.
const KINDS: [(&str, &str); 3] =
    [("refs/heads/", "branch"), ("refs/tags/", "tag"), ("refs/remotes/", "remote-tracking branch")];

/// What becomes of one reference.
#[derive(Default)]
struct Verdict {
    sign: char,
    summary: Vec<u8>,
    remark: &'static str,
    /// What the reflog says, if the reference is written.
    reason: Option<&'static str>,
}

pub struct Report<'a> {
    line: &'a Line,
    remote: &'a [u8],
    action: &'a [u8],
    /// The address, without `.git`.
    url: Vec<u8>,
    is_compact: bool,
    has_begun: bool,
    /// The widths of the first two columns.
    columns: (usize, usize),
}

pub fn writes_fetch_head(line: &Line) -> bool {
    !line.has("dry-run") && line.switch("write-fetch-head") != Some(false)
}

async fn judge(
    g: &mut Git,
    mapping: &Mapping,
    local: &[u8],
    old: Option<Id>,
    force: bool,
) -> Result<Verdict> {
    let verdict =
        |sign, summary: &str, remark, reason| Verdict { sign, summary: cat!(summary), remark, reason };
    let commits = match old {
        Some(old) if old == mapping.id => return Ok(verdict('=', "[up to date]", "", None)),
        Some(_) if local.starts_with(b"refs/tags/") => {
            return Ok(match force {
                true => verdict('t', "[tag update]", "", Some("updating tag")),
                false => verdict('!', "[rejected]", "would clobber existing tag", None),
            });
        }
        Some(old) => {
            g.peel(old, Some(Kind::Commit)).await?.zip(g.peel(mapping.id, Some(Kind::Commit)).await?)
        }
        None => None,
    };
    let Some((old, new)) = commits else {
        return Ok(match &mapping.name {
            name if name.starts_with(b"refs/tags/") => verdict('*', "[new tag]", "", Some("storing tag")),
            name if name.starts_with(b"refs/heads/") => {
                verdict('*', "[new branch]", "", Some("storing head"))
            }
            _ => verdict('*', "[new ref]", "", Some("storing ref")),
        });
    };
    let ends = [g.short(old).await?, g.short(new).await?];
    Ok(match g.is_ancestor(old, new).await? {
        true => verdict(' ', &ends.join(".."), "", Some("fast-forward")),
        false if force => verdict('+', &ends.join("..."), "forced update", Some("forced-update")),
        false => verdict('!', "[rejected]", "non-fast-forward", None),
    })
}

/// Leaves a notice if git would have gone on to fetch in a submodule, because a reference now has it elsewhere.
async fn tell_of_submodules(g: &mut Git, line: &Line, old: Id, new: Id) -> Result<()> {
    let setting = g.config.flag("fetch.recursesubmodules").or(g.config.flag("submodule.recurse"));
    if line.switch("recurse-submodules").is_none()
        && setting != Some(false)
        && g.exists(&cat!(g.dir, "/modules")).await
    {
        let trees = g.peel(old, Some(Kind::Tree)).await?.zip(g.peel(new, Some(Kind::Tree)).await?);
        let (old, new) = trees.unwrap_or((crate::store::EMPTY_TREE, crate::store::EMPTY_TREE));
        if g.diff_trees(old, new, &g.everything())
            .await?
            .iter()
            .any(|change| change.new.item.mode == SUBMODULE)
        {
            g.inexact("a submodule has moved, and was not fetched");
        }
    }
    Ok(())
}

impl<'a> Report<'a> {
    pub fn new(g: &Git, line: &'a Line, remote: &'a Remote, action: &'a [u8]) -> Result<Self> {
        let url = anonymous(&remote.urls[0]);
        let url = url.trim_end_with(|sign| sign == '/');
        let url = url.strip_suffix(b".git").filter(|rest| rest.len() > 1).unwrap_or(url).replace("\n", "\\n");
        let is_compact = match g.config.get("fetch.output") {
            None | Some(b"full") => false,
            Some(b"compact") => true,
            Some(other) => die!("invalid value for 'fetch.output': '", other, "'"),
        };
        Ok(Self { line, remote: &remote.name, action, url, is_compact, has_begun: false, columns: (17, 10) })
    }

    /// Widens the column of names for those that will be shown and leave room for the rest of their lines.
    pub async fn measure(&mut self, g: &mut Git, mappings: &[Mapping]) -> Result<()> {
        let room = g.env("COLUMNS").and_then(crate::bytes::number).unwrap_or(80);
        for Mapping { name, id, local, .. } in mappings.iter().filter(|mapping| mapping.name != b"HEAD") {
            let Some(local) = local else { continue };
            let (theirs, ours) = (width(plain(name)), if self.is_compact { 0 } else { width(plain(local)) });
            if 25 + theirs + ours < room && (self.line.has("v") || g.ref_id(local).await? != Some(*id)) {
                self.columns.1 = self.columns.1.max(theirs);
            }
        }
        Ok(())
    }

    async fn show(&mut self, g: &mut Git, verdict: &Verdict, names: [&[u8]; 2], ids: [Id; 2]) -> Result<()> {
        if self.line.has("q") || verdict.sign == '=' && !self.line.has("v") {
            return Ok(());
        } else if self.line.has("porcelain") {
            say!(g, verdict.sign, " ", ids[0], " ", ids[1], " ", names[1], "\n");
            return Ok(());
        }
        let [mut theirs, mut ours] = names.map(|name| plain(name).to_vec());
        let starred = |whole: &[u8], part: &[u8]| {
            let (before, after) = whole.rsplit_once_str(part)?;
            let is_whole = matches!(before, [] | [.., b'/']) && matches!(after, [] | [b'/', ..]);
            is_whole.then(|| cat!(before, "*", after))
        };
        match (starred(&ours, &theirs), starred(&theirs, &ours)) {
            (Some(short), _) if self.is_compact => ours = short,
            (_, Some(short)) if self.is_compact => theirs = short,
            _ => {}
        }
        let start = if std::mem::replace(&mut self.has_begun, true) {
            Vec::new()
        } else {
            cat!("From ", self.url, "\n")
        };
        let remark = if verdict.remark.is_empty() { Vec::new() } else { cat!("  (", verdict.remark, ")") };
        let (summary, theirs) = (padded(&verdict.summary, self.columns.0), padded(&theirs, self.columns.1));
        tell!(g, start, " ", verdict.sign, " ", summary, " ", theirs, " -> ", ours, remark);
        Ok(())
    }

    pub async fn prune(&mut self, g: &mut Git, stale: Vec<(Vec<u8>, Id)>) -> Result<()> {
        let (link, is_dry) = (cat!("refs/remotes/", self.remote, "/HEAD"), self.line.has("dry-run"));
        for (name, id) in stale {
            if !is_dry {
                g.delete_ref(&name).await?;
            }
            let verdict = Verdict { sign: '-', summary: cat!("[deleted]"), ..Verdict::default() };
            self.show(g, &verdict, [b"(none)", &name], [id, NULL]).await?;
            if self.has_begun && g.resolve_ref(&link).await?.name == name {
                tell!(g, "   (", link, if is_dry { " will" } else { " has" }, " become dangling)");
            }
        }
        Ok(())
    }

    /// Writes the references and `FETCH_HEAD`, and says whether none was rejected.
    pub async fn store(&mut self, g: &mut Git, mappings: &[Mapping]) -> Result<bool> {
        let (line, mut records, mut verdicts) = (self.line, Vec::new(), Vec::new());
        for mapping @ Mapping { name, id, local, force, role } in mappings {
            if !g.has_object(*id).await? {
                tell!(g, "warning: rejected ", name, " because shallow roots are not allowed to be updated");
                continue;
            }
            self.columns.0 = self.columns.0.max(2 * g.short(*id).await?.len() + 3);
            let kind = KINDS.iter().find(|kind| name.starts_with(kind.0.as_bytes())).map(|kind| kind.1);
            if *role != Role::Unrecorded {
                let what = cat!(kind.map_or(Vec::new(), |kind| cat!(kind, " ")), "'", plain(name), "' of ");
                put!(records, id, if *role == Role::Merged { "\t\t" } else { "\tnot-for-merge\t" });
                put!(records, if name == b"HEAD" { &[][..] } else { &what }, self.url, "\n");
            }
            if let Some(local) = local {
                let old = g.resolve_ref(local).await?;
                let verdict = Box::pin(judge(g, mapping, local, old.id, *force || line.has("f"))).await?;
                verdicts.push((mapping, Some(old), verdict));
            } else if line.switch("write-fetch-head") != Some(false) {
                let summary = cat!(kind.unwrap_or("branch"));
                verdicts.push((mapping, None, Verdict { sign: '*', summary, ..Verdict::default() }));
            }
        }
        let mut is_done = verdicts.iter().all(|(_, _, verdict)| verdict.sign != '!');
        for (_, old, _) in verdicts.iter().filter(|it| line.has("atomic") && it.2.reason.is_some()) {
            g.check_ref_is_free(old.as_ref().map_or(&[], |old| &old.name)).await?;
        }
        let (writes, mut has_clash) = (!line.has("dry-run") && (is_done || !line.has("atomic")), false);
        for (mapping, old, mut verdict) in verdicts {
            if let Some((old, reason)) = old.as_ref().zip(verdict.reason).filter(|_| writes) {
                match g.set_ref_to_kind(&old.name, mapping.id, &cat!(self.action, ": ", reason)).await {
                    Err(Fail::Said(text, _)) => {
                        g.p.write_stderr(&text.replacen("fatal:", "error:", 1)).await;
                        has_clash |= text.contains_str("exists; cannot create");
                        (verdict.sign, verdict.remark, is_done) = ('!', "unable to update local ref", false);
                    }
                    other => other?,
                }
                if let Some(old) = old.id {
                    Box::pin(tell_of_submodules(g, line, old, mapping.id)).await?;
                }
            }
            let names = [&mapping.name[..], mapping.local.as_deref().unwrap_or(b"FETCH_HEAD")];
            self.show(g, &verdict, names, [old.and_then(|old| old.id).unwrap_or(NULL), mapping.id]).await?;
        }
        if writes && writes_fetch_head(line) {
            g.append(&g.path("FETCH_HEAD"), &records).await?;
        }
        if has_clash {
            let advice = "' to remove any old, conflicting branches";
            tell!(
                g,
                "error: some local refs could not be updated; try running\n 'git remote prune ",
                self.remote,
                advice
            );
        }
        Ok(is_done)
    }
}
