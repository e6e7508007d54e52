//! `git merge-base`.

use super::prelude::*;
use crate::store::Kind;

pub const SPEC: Spec = spec(
    "git merge-base",
    "find common ancestors",
    "<commit> <commit>...",
    &[
        flag("a", "all", "show all the best ones"),
        flag("", "is-ancestor", "only test whether the first commit is an ancestor of the second"),
        flag("", "fork-point", "find where a commit left a reference, going by its log too"),
        flag("", "octopus", "find those of all the commits"),
        flag("", "independent", "list the commits that no other descends from"),
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut ids = Vec::new();
    for word in line.words() {
        let id = g.resolve(&word).await?.ok_or_else(|| fatal!("Not a valid object name ", word))?;
        ids.push(
            g.peel(id, Some(Kind::Commit)).await?.ok_or_else(|| fatal!("Not a valid commit name ", word))?,
        );
    }
    let found = match (line.last_of(&["is-ancestor", "octopus", "independent", "fork-point"]), &ids[..]) {
        (Some("fork-point"), [_] | [_, _]) => {
            let typed = &line.words()[0];
            let name = g.full_ref_name(typed).await?.ok_or_else(|| fatal!("No such ref: '", typed, "'"))?;
            let tip = ids
                .get(1)
                .copied()
                .or(g.head().await?.id)
                .ok_or_else(|| fatal!("Not a valid object name: 'HEAD'"))?;
            Vec::from_iter(Box::pin(g.fork_point(&name, tip)).await?)
        }
        (Some("is-ancestor"), &[older, newer]) => return Ok(u8::from(!g.is_ancestor(older, newer).await?)),
        (Some("independent"), _) => g.independent(&ids).await?,
        (Some("octopus"), [first, others @ ..]) => {
            let mut bases = vec![*first];
            for &other in others {
                for base in std::mem::take(&mut bases) {
                    bases.extend(g.merge_bases(other, &[base]).await?);
                }
                bases = g.independent(&bases).await?;
            }
            bases
        }
        (None, [first, others @ ..]) if !others.is_empty() => g.merge_bases(*first, others).await?,
        _ => return Err(line.usage()),
    };
    for id in found.iter().take(if line.has("all") || line.has("independent") { usize::MAX } else { 1 }) {
        say!(g, id, "\n");
    }
    Ok(u8::from(found.is_empty()))
}
