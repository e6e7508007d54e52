//! `git ls-remote`.

use super::prelude::*;
use crate::options::{QUIET, value};
use crate::pattern::any_matches;
use crate::remote::anonymous;

pub const SPEC: Spec = spec(
    "git ls-remote",
    "list the references of another repository",
    "[<repository> [<pattern>...]]",
    &[
        flag("bh", "branches", "only branches").aliases(&["heads"]),
        flag("t", "tags", "only tags"),
        flag("", "refs", "neither HEAD nor what tags lead to"),
        flag("", "symref", "show what symbolic references name"),
        flag("", "get-url", "only show the address"),
        flag("", "exit-code", "fail with status 2 if none matches"),
        value("", "sort", "order by this field, backwards after a minus"),
        QUIET,
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let words = line.words();
    let remote = g.chosen_remote(words.first(), false).await?;
    let remote = remote.ok_or_else(|| fatal!("No remote configured to list refs from."))?;
    let url = &remote.urls[0];
    if line.has("get-url") {
        g.tell_of_mask(url).await;
        say!(g, url, "\n");
        return Ok(0);
    }
    let peer = Box::pin(g.connect(&remote, url, false)).await?;
    if words.is_empty() && !line.has("q") {
        tell!(g, "From ", anonymous(url));
    }
    let patterns = Vec::from_iter(words.iter().skip(1).map(|pattern| cat!("*/", pattern)));
    let dirs = [("branches", "refs/heads/"), ("tags", "refs/tags/"), ("refs", "refs/")];
    let dirs = Vec::from_iter(dirs.into_iter().filter(|dir| line.has(dir.0)).map(|dir| dir.1.as_bytes()));
    let dirs = &dirs[..dirs.len() - usize::from(dirs.len() > 1 && line.has("refs"))];
    let mut refs = Vec::new();
    for (name, offer) in &peer.refs {
        let peeled = offer.peeled.filter(|_| !line.has("refs")).map(|id| (cat!(name, "^{}"), id));
        for (name, id) in [(name.clone(), offer.id)].into_iter().chain(peeled) {
            let is_in_place = dirs.is_empty() || dirs.iter().any(|dir| name.starts_with(dir));
            refs.extend(
                (is_in_place && any_matches(&patterns, &cat!("/", name), &g.meter)?).then_some((name, id)),
            );
        }
    }
    if line.has("sort") {
        refs = Box::pin(g.arrange_refs(refs, &line, "")).await?;
    }
    let status = if refs.is_empty() && line.has("exit-code") { 2 } else { 0 };
    for (name, id) in refs {
        let target =
            peer.refs.get(&name).and_then(|offer| offer.target.as_ref()).filter(|_| line.has("symref"));
        say!(
            g,
            target.map_or(Vec::new(), |target| cat!("ref: ", target, "\t", name, "\n")),
            id,
            "\t",
            name,
            "\n"
        );
    }
    Ok(status)
}
