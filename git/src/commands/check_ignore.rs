//! `git check-ignore`.

use super::prelude::*;
use crate::options::{NUL, QUIET};
use crate::pathspec::PathStream;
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
    let (words, nul, verbose) = (line.words(), line.has("z"), line.has("v"));
    match (line.has("stdin"), words.len()) {
        (true, 1..) => die!("cannot specify pathnames with --stdin"),
        (false, _) if nul => die!("-z only makes sense with --stdin"),
        (false, 0) => die!("no path specified"),
        (_, 2..) if line.has("q") => die!("--quiet is only valid with a single pathname"),
        _ if line.has("q") && verbose => die!("cannot have both --quiet and --verbose"),
        _ if line.has("n") && !verbose => die!("--non-matching is only valid with --verbose"),
        _ => {}
    }
    let (index, mut status) = (if line.has("no-index") { Index::default() } else { g.index().await? }, 1);
    let mut words = PathStream::new(g, words, line.has("stdin"), nul)?;
    while let Some(word) = words.next(g).await? {
        let paths = g.pathspec(std::slice::from_ref(&word))?;
        Box::pin(g.check_reachable(&index, &paths)).await?;
        let whole = &paths.parts[0].path;
        let path = whole.strip_suffix(b"/").unwrap_or(whole);
        let is_dir = path != whole || g.p.lstat(path).await.is_ok_and(|found| found.is_dir());
        let is_tracked = path.is_empty() || index.has(path) || index.has_under(&cat!(path, "/"));
        let verdict = if is_tracked { None } else { g.ignore_rule(path, is_dir).await?.0 };
        let rule = verdict.as_ref().filter(|_| verbose || ignores(&verdict)).map(|(rules, at)| &rules[*at]);
        status &= u8::from(rule.is_none());
        if line.has("q") || rule.is_none() && !line.has("n") {
            continue;
        }
        let source = |file: &[u8]| if nul { file.to_vec() } else { g.quote(file).into() };
        let fields =
            rule.map_or(Default::default(), |rule| [source(&rule.file), cat!(rule.line), rule.text.clone()]);
        let fields = cat!(fields.join(if nul { &0 } else { &b':' }), if nul { "\0" } else { "\t" });
        say!(g, if verbose { fields } else { Vec::new() }, g.record(&word, nul));
    }
    Ok(status)
}
