//! `git rev-list`.

use super::log;
use super::prelude::*;
use crate::diff::options::Options;
use crate::history::pretty::{self, Format, Pretty, Subject};
use crate::history::select;
use crate::history::show::Log;
use crate::history::walk::Rules;
use crate::options::optional;

pub const SPEC: Spec = spec(
    "git rev-list",
    "list commits",
    "<commit>... [--] [<path>...]",
    tables!(
        log::COUNT,
        &[
            flag("", "count", "count them"),
            flag("", "no-commit-header", "leave out the line before each --format"),
            flag("", "timestamp", "start each line with the commit's time"),
            optional("", "abbrev", "show this many digits of ids"),
        ],
        pretty::OPTIONS,
        select::OPTIONS
    ),
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let named = g.name_revisions(&line, &line.operands).await?;
    if !named.is_given {
        return Err(line.usage());
    } else if line.has("graph") {
        return Err(crate::fail::refuse_with("--graph", "use git log --graph"));
    }
    let mut log = Log::new(Pretty::parse(g, &line, None)?, Options::new(g, 0), g.everything());
    let mut selection = log::choose(g, &line, &named, &mut log, Rules::default()).await?;
    let (pretty, mut counts) = (&log.pretty, [0_usize; 2]);
    let (is_counting, is_timed, is_oneline) =
        (line.has("count"), line.has("timestamp"), pretty.format == Format::Oneline);
    let has_header = !(line.has("no-commit-header") && matches!(pretty.format, Format::Text(_)));
    while let Some(commit) = selection.next(g).await? {
        let is_left = selection.left_side.contains(&commit.id);
        counts[usize::from(!is_left)] += 1;
        if is_counting {
            continue;
        }
        let (parents, side) = (selection.walk.parents(g, &commit).await?, if is_left { '<' } else { '>' });
        let mut header = if is_timed { cat!(commit.time, " ") } else { Vec::new() };
        put!(header, if pretty.is_given && !is_oneline { "commit " } else { "" });
        header.extend(log.shows_sides.then_some(side as u8));
        put!(
            header,
            g.abbreviate(commit.id, if pretty.abbreviates { pretty.digits } else { Some(40) }).await?
        );
        parents.iter().filter(|_| log.shows_parents).for_each(|parent| put!(header, " ", parent));
        if has_header {
            say!(g, header, if is_oneline { " " } else { "\n" });
        }
        if pretty.is_given {
            let mark = g.charged();
            let body = g
                .pretty_body(&Subject { commit: &commit, parents: &parents, side, logged: None }, pretty)
                .await?;
            say!(g, body, if body.is_empty() && !is_oneline { "" } else { "\n" });
            g.release(mark);
        }
    }
    if is_counting {
        say!(
            g,
            if log.shows_sides { cat!(counts[0], "\t", counts[1]) } else { cat!(counts[0] + counts[1]) },
            "\n"
        );
    }
    Ok(0)
}
