//! `git show`.

use super::log;
use super::prelude::*;
use crate::diff::options::PATCH;
use crate::history::select::{Named, Revision};
use crate::history::walk::Rules;
use crate::store::object::{Person, header_field, split_message};
use crate::store::{Kind, parse_id};

pub const SPEC: Spec =
    spec("git show", "show commits, tags, trees and files", "[<object>...] [[--] <path>...]", log::OPTIONS);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut named = g.name_revisions(&line, &line.operands).await?;
    g.default_to_head(&mut named).await?;
    let mut log = log::configure(g, &line, &named.paths, (PATCH, None)).await?;
    if line.has("graph")
        && !line.has("n")
        && !line.has("do-walk")
        && named.revisions.iter().all(|it| !it.is_hidden)
    {
        die!("options '--no-walk' and '--graph' cannot be used together");
    } else if line.has("L") {
        return Err(crate::fail::refuse_with("-L", "use git log -1 -L"));
    } else if line.has("g") {
        return Box::pin(super::reflog::show_named(g, &line, &mut log, &named)).await;
    } else if named.revisions.iter().any(|revision| revision.is_hidden)
        || line.has("n")
        || line.has("do-walk")
    {
        let selection = log::choose(g, &line, &named, &mut log, Rules::default()).await?;
        return log::show_all(g, &mut log, selection).await;
    }
    let (mut pending, mut seen) =
        (Vec::from_iter(named.revisions.into_iter().rev()), std::collections::HashSet::new());
    while let Some(revision) = pending.pop() {
        let (kind, data) =
            g.try_object(revision.id).await?.ok_or_else(|| fatal!("bad object ", revision.name))?;
        let gap = if log.has_shown { "\n" } else { "" };
        match kind {
            Kind::Blob => {
                g.check_readable(&revision.name, revision.id, &data).await?;
                g.p.write(&data).await?
            }
            Kind::Tree => {
                say!(g, gap, "tree ", revision.name, "\n\n");
                for (name, _) in g.entries(revision.id, b"").await? {
                    say!(g, name, "\n");
                }
                log.has_shown = true;
            }
            Kind::Tag => {
                let tagger = header_field(&data, "tagger")
                    .map(|line| g.person_lines("Tagger", Person::parse(line), &log.pretty))
                    .transpose()?;
                say!(
                    g,
                    gap,
                    "tag ",
                    header_field(&data, "tag").unwrap_or_default(),
                    "\n",
                    tagger.unwrap_or_default()
                );
                say!(g, data[split_message(&data).0.len()..]);
                log.has_shown = true;
                let id = header_field(&data, "object")
                    .and_then(parse_id)
                    .ok_or_else(|| fatal!("bad object ", revision.name))?;
                pending.push(Revision { id, ..revision });
            }
            Kind::Commit if seen.insert(revision.id) => {
                let one = Named { revisions: vec![revision], paths: named.paths.clone(), ..Named::default() };
                let selection =
                    log::choose(g, &line, &one, &mut log, Rules { no_walk: Some(false), ..Rules::default() })
                        .await?;
                log::show_all(g, &mut log, selection).await?;
            }
            Kind::Commit => {}
        }
    }
    Ok(log.status)
}
