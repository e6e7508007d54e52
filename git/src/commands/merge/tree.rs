//! `git merge-tree`.

use hermitsh_kernel::Opt;

use crate::bytes::relative;
use crate::commands::prelude::*;
use crate::fail::refuse_with;
use crate::options::{NUL, value};
use crate::sequence::pick::Strategy;
use crate::store::{Id, Kind};

pub const SPEC: Spec = spec(
    "git merge-tree",
    "merge two commits without touching the index or the files",
    "<commit> <commit>",
    &[
        flag("", "write-tree", "print the merged tree, and then the conflicts (the default)"),
        flag("", "name-only", "list conflicts by their paths alone"),
        flag("", "messages", "say what was merged, even without a conflict"),
        value("", "merge-base", "take this for the base"),
        value("X", "strategy-option", "as for git merge"),
        flag("", "allow-unrelated-histories", "merge even with no common ancestor"),
        Opt::refused("", "stdin", "run it once for each merge"),
        Opt::refused("", "trivial-merge", "use --write-tree"),
        NUL,
    ],
);

async fn named(g: &mut Git, name: &[u8], kind: Kind) -> Result<Id> {
    g.resolve_as(name, kind)
        .await?
        .ok_or_else(|| exit!(1, "merge-tree: ", name, " - not something we can merge"))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (base, words) = (line.value("merge-base"), line.words());
    let [ours, theirs] = match &words[..] {
        [ours, theirs] => [ours, theirs],
        [_, _, _] if line.options.is_empty() => {
            return Err(refuse_with("merge-tree with three trees", "use --merge-base=BASE OURS THEIRS"));
        }
        _ => return Err(line.usage()),
    };
    let strategy = Strategy { name: None, options: line.values("X").map(<[u8]>::to_vec).collect() };
    let options = strategy.configure(g, [base.unwrap_or_default(), ours, theirs])?;
    let trees = [named(g, ours, Kind::Tree).await?, named(g, theirs, Kind::Tree).await?];
    let merged = if let Some(base) = base {
        let base = named(g, base, Kind::Tree).await?;
        g.merge_trees([base, trees[0], trees[1]], &options).await?
    } else {
        let commits = [named(g, ours, Kind::Commit).await?, named(g, theirs, Kind::Commit).await?];
        let bases = g.merge_bases(commits[0], &commits[1..]).await?;
        if bases.is_empty() && !line.has("allow-unrelated-histories") {
            die!("refusing to merge unrelated histories");
        }
        Box::pin(g.merge_commits(bases, trees, options)).await?
    };
    let (nul, end) = if line.has("z") { (true, "\0") } else { (false, "\n") };
    let mut text = cat!(merged.tree, end);
    for (path, stages) in &merged.conflicts {
        let record = g.record(&relative(path, &g.prefix), nul);
        if line.has("name-only") {
            put!(text, record);
            continue;
        }
        for (stage, item) in (1_usize..).zip(stages).filter(|(_, item)| item.exists()) {
            put!(text, format!("{:06o} ", item.mode), item.id, " ", stage, "\t", record);
        }
    }
    if line.switch("messages").unwrap_or(!merged.is_clean) {
        put!(text, end);
        for remark in &merged.remarks {
            if nul {
                put!(text, remark.paths.len(), end, bstr::join(end, &remark.paths), end, remark.kind, end);
            }
            put!(text, remark.text, "\n", if nul { end } else { "" });
        }
    }
    g.p.write(&text).await?;
    Ok(u8::from(!merged.is_clean))
}
