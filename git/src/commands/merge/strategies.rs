//! The ways in which `git merge` can come to a result.

use super::message::Head;
use crate::commands::prelude::*;
use crate::merge::{Merged, followed_by};
use crate::sequence::pick::Strategy;
use crate::store::Id;

/// The strategies to try, in order, for this many commits.
pub fn chosen(g: &Git, line: &Line, count: usize) -> Result<Vec<Strategy>> {
    let (key, usual) = if count > 1 { ("pull.octopus", "octopus") } else { ("pull.twohead", "ort") };
    let mut names = Vec::from_iter(line.values("strategy"));
    if names.is_empty() {
        names.extend(g.config.get(key).unwrap_or(usual.as_bytes()).split_str(" "));
    }
    let options = Vec::from_iter(line.values("X").map(<[u8]>::to_vec));
    let all = Vec::from_iter(
        names.iter().map(|name| Strategy { name: Some(name.to_vec()), options: options.clone() }),
    );
    all.iter().try_for_each(|strategy| strategy.configure(g, [b""; 3]).map(drop))?;
    Ok(all)
}

/// Merges one commit after another, without renames. Only the last may conflict.
async fn octopus(
    g: &mut Git,
    strategy: &Strategy,
    head: Id,
    others: &[Head],
    said: &mut Vec<u8>,
) -> Result<Option<Merged>> {
    let ours = g.tree_of(Some(head)).await?;
    let (mut merged, mut parents, mut has_merged) = (Merged::taking(ours, ours), vec![head], false);
    for other in others {
        if !merged.is_clean {
            put!(*said, "Automated merge did not work.\nShould not be doing an octopus.\n");
            return Ok(None);
        }
        let (bases, theirs) = (g.merge_bases(other.id, &parents).await?, g.tree_of(Some(other.id)).await?);
        if !has_merged && bases == parents {
            put!(*said, "Fast-forwarding to: ", other.name, "\n");
            (merged.tree, parents) = (theirs, vec![other.id]);
            continue;
        }
        put!(*said, "Trying simple merge with ", other.name, "\n");
        let options = strategy.configure(g, [b"", b"HEAD", &other.name])?;
        merged = Merged { ours, ..Box::pin(g.merge_commits(bases, [merged.tree, theirs], options)).await? };
        if !merged.remarks.is_empty() {
            put!(*said, "Simple merge did not work, trying automatic merge.\n", merged.report());
        }
        merged.remarks.clear();
        parents.push(other.id);
        has_merged = true;
    }
    Ok(Some(merged))
}

/// The result of one strategy, if it can give one. What it has to say first is added to `said`.
async fn attempt(
    g: &mut Git,
    strategy: &Strategy,
    head: Id,
    others: &[Head],
    said: &mut Vec<u8>,
) -> Result<Option<Merged>> {
    let ours = g.tree_of(Some(head)).await?;
    match (strategy.name.as_deref().unwrap_or_default(), others) {
        (b"ours", _) => Ok(Some(Merged::taking(ours, ours))),
        (b"octopus", [_]) => Ok(None),
        (b"octopus", _) => Box::pin(octopus(g, strategy, head, others, said)).await,
        (_, [other]) => {
            let (bases, theirs) = (g.merge_bases(head, &[other.id]).await?, g.tree_of(Some(other.id)).await?);
            let options = strategy.configure(g, [b"", b"HEAD", &other.name])?;
            Box::pin(g.merge_commits(bases, [ours, theirs], options)).await.map(Some)
        }
        _ => {
            tell!(g, "error: Not handling anything other than two heads merge.");
            Ok(None)
        }
    }
}

/// Checks out the result of the first strategy that is clean, or else the best one. Gives words for how it was made.
pub async fn merge(
    g: &mut Git,
    strategies: &[Strategy],
    head: Id,
    others: &[Head],
) -> Result<(Merged, Vec<u8>)> {
    let failure = match strategies {
        [only] => cat!("Merge with strategy ", only.name.as_deref().unwrap_or_default(), " failed.\n"),
        _ => cat!("No merge strategy handled the merge.\n"),
    };
    let (mut index, ours) = (g.index_to_edit().await?, g.tree_of(Some(head)).await?);
    let staged = g.diff_index(ours, &index, &g.everything()).await?;
    if !staged.is_empty() {
        let paths = bstr::join(" ", staged.iter().map(|change| &change.new.path));
        let complaint = exit!(
            2,
            "error: Your local changes to the following files would be overwritten by merge:\n  ",
            paths
        );
        return Err(followed_by(complaint, 2, &failure));
    }
    let (mut best, mut said) = (None::<(Merged, &[u8])>, Vec::new());
    for strategy in strategies {
        let name = strategy.name.as_deref().unwrap_or_default();
        if strategies.len() > 1 {
            put!(said, "Trying merge strategy ", name, "...\n");
        }
        let merged = attempt(g, strategy, head, others, &mut said).await?;
        let is_better = |merged: &Merged| {
            best.as_ref().is_none_or(|best| merged.conflicts.len() <= best.0.conflicts.len())
        };
        best = merged.filter(is_better).map(|merged| (merged, name)).or(best);
        if best.as_ref().is_some_and(|best| best.0.is_clean) {
            break;
        }
    }
    let mut how = cat!("Merge made by the '", best.as_ref().map_or(&b""[..], |best| best.1), "' strategy.");
    match &best {
        Some((merged, b"resolve")) if merged.remarks.is_empty() => {
            put!(said, "Trying really trivial in-index merge...\nWonderful.\n");
            how = cat!("In-index merge");
        }
        Some((_, b"resolve")) => put!(
            said,
            "Trying really trivial in-index merge...\nNope.\nTrying simple merge.\n",
            "Simple merge failed, trying Automatic merge.\n"
        ),
        _ => {}
    }
    say!(g, said);
    let Some((merged, _)) = best else { return Err(crate::fail::Fail::Said(failure, 2)) };
    Box::pin(g.check_out_merge(&mut index, &merged)).await.map_err(|fail| followed_by(fail, 2, &failure))?;
    say!(g, merged.report());
    Ok((merged, how))
}
