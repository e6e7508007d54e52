//! `git cherry`.

use super::prelude::*;
use crate::options::optional;
use crate::store::Kind;

pub const SPEC: Spec = spec(
    "git cherry",
    "mark the commits that the upstream lacks with +, and those whose changes it has with -",
    "[<upstream> [<head> [<limit>]]]",
    &[flag("v", "verbose", "show their subjects"), optional("", "abbrev", "show this many digits of ids")],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut words, mut ids) = (line.words(), Vec::new());
    if words.len() > 3 {
        return Err(line.usage());
    }
    words.extend(words!["@{upstream}", "HEAD"].into_iter().skip(words.len()));
    for word in &words {
        ids.push(g.resolve_as(word, Kind::Commit).await?.ok_or_else(|| fatal!("unknown commit ", word))?);
    }
    let head = [ids.remove(1)];
    let (ours, theirs) = (g.between(&ids, &head).await?, g.between(&head, &ids[..1]).await?);
    let repeated = Box::pin(g.repeated(&ours, &theirs)).await?;
    let digits = if line.has("abbrev") { line.integer("abbrev")? } else { Some(40) };
    for id in ours.into_iter().rev() {
        let commit = g.commit(id).await?;
        let subject = if line.has("v") { cat!(" ", commit.subject()) } else { Vec::new() };
        if commit.parents.len() < 2 {
            say!(
                g,
                if repeated.contains(&id) { "- " } else { "+ " },
                g.abbreviate(id, digits).await?,
                subject,
                "\n"
            );
        }
    }
    Ok(0)
}
