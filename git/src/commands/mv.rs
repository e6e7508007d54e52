//! `git mv`.

use hermitsh_kernel::path;

use super::prelude::*;
use crate::store::tree::SUBMODULE;
use crate::work::index::{Index, is_safe};

pub const SPEC: Spec = spec(
    "git mv",
    "move files, and stage that",
    "<source>... <destination>",
    &[
        flag("f", "force", "replace a file that is there"),
        flag("k", "", "pass over what cannot be moved"),
        flag("n", "dry-run", "only say what would be moved"),
        flag("v", "verbose", "say what is moved"),
    ],
);

/// Why one path cannot be moved to another.
async fn obstacle(g: &mut Git, index: &Index, from: &[u8], to: &[u8], force: bool) -> Option<&'static str> {
    let Ok(source) = g.p.lstat(from).await else { return Some("bad source") };
    let (target, inside) = (g.p.lstat(to).await.ok(), cat!(from, "/"));
    Some(match target {
        _ if path::strip(to, from).is_some() => "can not move directory into itself",
        Some(_) if source.is_dir() => "destination already exists",
        _ if index.conflicts.keys().any(|path| path == from || path.starts_with(&inside)) => "conflicted",
        _ if source.is_dir() => return (!index.has_under(&inside)).then_some("source directory is empty"),
        _ if !index.has(from) => "not under version control",
        Some(_) if !force => "destination exists",
        Some(target) if target.is_dir() => "Cannot overwrite",
        _ if to.ends_with(b"/") => "destination directory does not exist",
        _ => return None,
    })
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let words = line.words();
    let (last, sources) =
        words.split_last().filter(|(_, sources)| !sources.is_empty()).ok_or_else(|| line.usage())?;
    let (target, mut index, mut moves) =
        (g.tree_path(last)?, g.index_to_edit().await?, Vec::<(Vec<u8>, Vec<u8>)>::new());
    let is_dir = target.is_empty() || g.p.lstat(&target).await.is_ok_and(|found| found.is_dir());
    if !is_dir && sources.len() > 1 {
        die!("destination '", target, "' is not a directory");
    }
    let (sparse, mut shielded) = (g.sparse().await?, Vec::new());
    for source in sources {
        let from = path::trim_slashes(&g.tree_path(source)?).to_vec();
        let to = match is_dir {
            true => path::join(&target, path::basename(&from)),
            false if index.has(&from) => target.clone(),
            false => path::trim_slashes(&target).to_vec(),
        };
        if line.has("n") {
            say!(g, "Checking rename of '", from, "' to '", to, "'\n");
        }
        let (before, inner) = (shielded.len(), index.entries.range(cat!(from, "/")..cat!(from, "0")));
        for (file, _) in index.entries.get_key_value(&from).into_iter().chain(inner) {
            for end in [file.clone(), cat!(to, file[from.len()..])] {
                shielded.extend((!sparse.includes(&end)?).then_some(end));
            }
        }
        if shielded.len() > before {
            continue;
        }
        let repeated =
            moves.iter().any(|earlier| earlier.1 == to).then_some("multiple sources for the same target");
        match obstacle(g, &index, &from, &to, line.has("f")).await.or(repeated) {
            _ if index.item(&from).mode == SUBMODULE => {
                return Err(crate::fail::refuse("moving a submodule"));
            }
            Some(_) if line.has("k") => {}
            Some(why) => die!(why, ", source=", from, ", destination=", to),
            None if !is_safe(&to, index.item(&from).mode) => {
                return Err(exit!(128, "error: invalid path '", to, "'"));
            }
            None if line.has("v") && g.exists(&to).await => {
                tell!(g, "warning: overwriting '", to, "'");
                moves.push((from, to));
            }
            None => moves.push((from, to)),
        }
    }
    g.tell_of_shielded(&shielded).await;
    if !shielded.is_empty() && !line.has("k") {
        return Ok(1);
    }
    let mut outcome = Ok(0);
    for (from, to) in moves {
        let inner = Vec::from_iter(
            index
                .entries
                .range(cat!(from, "/")..cat!(from, "0"))
                .map(|(path, _)| path[from.len()..].to_vec()),
        );
        if !line.has("n")
            && let Err(errno) = g.p.fs().rename(&from, &to).await
        {
            outcome = Err(fatal!("renaming '", from, "' failed: ", errno));
            break;
        }
        for rest in [Vec::new()].into_iter().chain(inner) {
            if line.has("n") || line.has("v") {
                say!(g, "Renaming ", from, rest, " to ", to, rest, "\n");
            }
            if let Some(entry) = index.entries.remove(&cat!(from, rest)) {
                index.insert(&cat!(to, rest), entry)?;
            }
        }
    }
    if !line.has("n") {
        g.put_index(&mut index).await?;
    }
    outcome
}
