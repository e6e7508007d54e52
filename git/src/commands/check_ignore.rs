//! `git check-ignore`.

use super::prelude::*;
use crate::options::{NUL, QUIET};
use crate::work::ignore::ignores;
use crate::work::index::Index;

pub const SPEC: Spec = spec(
    "git check-ignore",
    "say which paths are ignored",
    "<path>...",
    &[
        flag("v", "verbose", "show the rule"),
        flag("n", "non-matching", "with that, show the other paths too"),
        flag("", "stdin", "read the paths from standard input"),
        flag("", "no-index", "count tracked files too"),
        QUIET,
        NUL,
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut words, nul, verbose) = (line.words(), line.has("z"), line.has("v"));
    if line.has("stdin") {
        let text = g.read_stdin().await?;
        for word in text.split(|&byte| byte == if nul { 0 } else { b'\n' }).filter(|word| !word.is_empty()) {
            g.charge(word.len())?;
            words.push(
                gix_quote::ansi_c::undo(word.as_bstr())
                    .ok()
                    .filter(|_| !nul)
                    .map_or(word.to_vec(), |plain| plain.0.to_vec()),
            );
        }
    } else if words.is_empty() {
        die!("no path specified");
    }
    if line.has("q") && words.len() > 1 {
        die!("--quiet is only valid with a single pathname");
    } else if line.has("n") && !verbose {
        die!("--non-matching is only valid with --verbose");
    }
    let (index, mut status) = (if line.has("no-index") { Index::default() } else { g.index().await? }, 1);
    for word in words {
        let whole = g.tree_path(&word)?;
        let path = whole.strip_suffix(b"/").unwrap_or(&whole);
        let is_dir = path != whole || g.p.lstat(path).await.is_ok_and(|found| found.is_dir());
        let is_tracked = path.is_empty() || index.has(path) || index.has_under(&cat!(path, "/"));
        let verdict = if is_tracked { None } else { g.ignore_rule(path, is_dir).await?.0 };
        let rule = verdict.as_ref().filter(|_| verbose || ignores(&verdict)).map(|(rules, at)| &rules[*at]);
        status &= u8::from(rule.is_none());
        if line.has("q") || rule.is_none() && !line.has("n") {
            continue;
        } else if verbose {
            let fields = rule
                .map_or(Default::default(), |rule| [rule.file.to_vec(), cat!(rule.line), rule.text.clone()]);
            say!(g, fields.join(if nul { &0 } else { &b':' }), if nul { "\0" } else { "\t" });
        }
        say!(g, g.record(&word, nul));
    }
    Ok(status)
}
