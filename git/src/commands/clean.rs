//! `git clean`.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::options::{QUIET, value};
use crate::work::untracked::{Ignored, Search, collapse};

pub const SPEC: Spec = spec(
    "git clean",
    "remove untracked files",
    "[--] [<pathspec>...]",
    &[
        flag("f", "force", "really remove them; twice, other repositories too"),
        flag("n", "dry-run", "only say what would be removed"),
        flag("d", "", "remove directories too"),
        flag("x", "", "remove ignored files too"),
        flag("X", "", "remove only ignored files"),
        value("e", "exclude", "ignore this pattern as well"),
        hermitsh_kernel::Opt::refused("i", "interactive", "nothing is interactive; -n lists what would go"),
        QUIET,
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    if line.has("x") && line.has("X") {
        die!("options '-x' and '-X' cannot be used together");
    } else if !line.has("f") && !line.has("n") && g.config.flag("clean.requireforce") != Some(false) {
        die!("clean.requireForce is true and -f not given: refusing to clean");
    }
    let (index, words) = (g.index().await?, line.words());
    let (paths, rules) =
        (g.pathspec_here(&words)?, g.parse_ignores(&bstr::join("\n", line.values("e")), b"")?);
    let ignored = if line.has("X") { Ignored::Files } else { Ignored::Matching };
    let found = g
        .untracked(
            &index,
            &paths,
            &Search { standard: !line.has("x"), rules: &rules, ignored, empty_dirs: true, sample: false },
        )
        .await?;
    let (mut doomed, mut kept) =
        if line.has("X") { (found.ignored, found.untracked) } else { (found.untracked, found.ignored) };
    kept.extend(found.left_out);
    let mut spared = BTreeSet::new();
    if line.count("f") < 2 {
        spared.extend(doomed.extract_if(.., |path| found.repositories.contains(path)));
    }
    // Git mentions a repository only when it comes upon it while removing a directory.
    let mut mentioned = BTreeSet::new();
    if line.has("d") || !words.is_empty() {
        let tops = collapse(&spared, &kept, &index, &paths)?;
        mentioned.extend(spared.difference(&tops).cloned());
    }
    kept.extend(spared);
    if !line.has("d") && words.is_empty() {
        // Git does not look into a wholly untracked directory then, except for ignored files among others.
        doomed = collapse(
            &doomed,
            &if line.has("X") { kept.clone() } else { Default::default() },
            &index,
            &paths,
        )?;
        doomed.retain(|path| !path.ends_with(b"/"));
    }
    kept.insert(g.prefix.clone());
    let mut status = 0;
    let mut doomed = collapse(&doomed, &kept, &index, &paths)?;
    // A directory in a tracked file's place is not listed by `status`, and git leaves it.
    doomed.retain(|path| !path.strip_suffix(b"/").is_some_and(|dir| index.has(dir)));
    for path in doomed.union(&mentioned) {
        if mentioned.contains(path) {
            if !line.has("q") {
                let verb = if line.has("n") { "Would skip" } else { "Skipping" };
                say!(g, verb, " repository ", g.quote_relative(&path[..path.len() - 1]), "\n");
            }
        } else if !line.has("n")
            && let Err(errno) = g.remove_all(hermitsh_kernel::path::trim_slashes(path)).await
        {
            tell!(g, "warning: failed to remove ", g.quote_relative(path), ": ", errno);
            status = 1;
        } else if !line.has("q") {
            say!(g, if line.has("n") { "Would remove " } else { "Removing " }, g.quote_relative(path), "\n");
        }
    }
    Ok(status)
}
