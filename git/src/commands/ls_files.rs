//! `git ls-files`.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::bytes::{ancestors, relative};
use crate::options::{NUL, optional, value};
use crate::work::files::State;
use crate::work::ignore::{ignores, last_match, levels};
use crate::work::index::{ASSUMED_UNCHANGED, SKIPPED};
use crate::work::untracked::{Ignored, Search, collapse};

pub const SPEC: Spec = spec(
    "git ls-files",
    "list the files of the index and the work tree",
    "[<pathspec>...]",
    &[
        flag("c", "cached", "tracked files (the default)"),
        flag("m", "modified", "those that have changed"),
        flag("d", "deleted", "those that are gone"),
        flag("o", "others", "untracked files"),
        flag("i", "ignored", "only those that are ignored"),
        flag("u", "unmerged", "those with conflicts"),
        flag("s", "stage", "show modes, ids and stages"),
        flag("t", "", "start each line with a letter for its kind"),
        flag("v", "", "the same, in lower case if it is assumed unchanged"),
        flag("", "exclude-standard", "follow the ignore files"),
        value("x", "exclude", "ignore this pattern"),
        value("X", "exclude-from", "ignore the patterns in this file"),
        flag("", "directory", "name an untracked directory, and not its files"),
        flag("", "no-empty-directory", "with that, leave out empty ones"),
        flag("", "error-unmatch", "fail if a path matches nothing"),
        flag("", "full-name", "show paths from the top"),
        flag("", "deduplicate", "list each path once"),
        optional("", "abbrev", "shorten ids"),
        NUL,
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (index, paths) = (g.index().await?, g.pathspec_here(&line.words())?);
    let mut text = Vec::new();
    for file in Vec::from_iter(line.values("X")) {
        put!(
            text,
            *g.read(&g.typed_path(file)).await?.ok_or_else(|| fatal!(
                "cannot use ",
                file,
                " as an exclude file"
            ))?,
            "\n"
        );
    }
    let rules = g.parse_ignores(&cat!(text, bstr::join("\n", line.values("x"))), b"")?;
    let [only_ignored, standard, is_staged, nul] =
        [line.has("i"), line.has("exclude-standard"), line.has("s") || line.has("u"), line.has("z")];
    if only_ignored && !line.has("o") && !line.has("c") {
        die!("ls-files -i must be used with either -o or -c");
    } else if only_ignored && !standard && rules.is_empty() {
        die!("ls-files --ignored needs some exclude pattern");
    }
    // A letter, the fields before the path, and the path.
    let mut rows = Vec::new();
    if line.has("o") {
        let collapses = line.has("directory");
        let ignored = [[Ignored::Skip; 2], [Ignored::Files, Ignored::Matching]][usize::from(only_ignored)]
            [usize::from(collapses)];
        let search = Search {
            standard,
            rules: &rules,
            ignored,
            empty_dirs: collapses && !line.has("no-empty-directory"),
            sample: false,
        };
        let found = g.untracked(&index, &paths, &search).await?;
        let (list, others) =
            if only_ignored { (found.ignored, found.untracked) } else { (found.untracked, BTreeSet::new()) };
        let tops = if collapses { collapse(&list, &others, &index, &paths)? } else { BTreeSet::new() };
        // Git goes on to list what is in a directory that is ignored only for what it holds.
        let mut all = if collapses && !only_ignored { BTreeSet::new() } else { list };
        for path in all.clone().iter().filter(|_| collapses) {
            all.extend(levels(path).skip_while(|&dir| !tops.contains(dir)).map(<[u8]>::to_vec));
        }
        let list = tops.into_iter().chain(all).collect::<BTreeSet<_>>();
        rows.extend(list.into_iter().map(|path| ('?', String::new(), path)));
    }
    let [modified, deleted, only_unmerged, marks_assumed] = ["m", "d", "u", "v"].map(|key| line.has(key));
    let cached = line.has("c") || is_staged || !(modified || deleted || line.has("o"));
    let digits = if line.has("abbrev") { line.integer("abbrev")? } else { Some(40) };
    for (path, stage, entry) in index.staged() {
        let mut is_wanted = !only_ignored || standard && ignores(&g.ignore_rule(path, false).await?.0);
        for part in ancestors(path).chain([&path[..]]).filter(|_| only_ignored).collect::<Vec<_>>() {
            is_wanted |=
                last_match(&rules, part, part != path, &g.meter)?.is_some_and(|at| rules[at].ignores());
        }
        if !is_wanted || !paths.matches(path)? {
            continue;
        }
        let state = if modified || deleted { g.state(path, &entry).await? } else { State::Clean };
        let fields = if is_staged {
            format!("{:06o} {} {stage}\t", entry.item.mode, g.abbreviate(entry.item.id, digits).await?)
        } else {
            String::new()
        };
        let own = if stage > 0 { 'M' } else { ['H', 'S'][usize::from(entry.is(SKIPPED))] };
        let own = if marks_assumed && entry.is(ASSUMED_UNCHANGED) { own.to_ascii_lowercase() } else { own };
        let kinds = [
            (own, cached && (stage > 0 || !only_unmerged)),
            ('R', deleted && state == State::Missing),
            ('C', modified && state != State::Clean),
        ];
        rows.extend(
            kinds.into_iter().filter(|kind| kind.1).map(|(letter, _)| (letter, fields.clone(), path.clone())),
        );
    }
    let is_tagged = line.has("t") || marks_assumed;
    if line.has("deduplicate") && !is_tagged && !is_staged {
        rows.dedup_by(|a, b| a.2 == b.2);
    }
    let prefix = if line.has("full-name") { Vec::new() } else { g.prefix.clone() };
    for (letter, fields, path) in &rows {
        say!(
            g,
            if is_tagged { cat!(letter, " ") } else { Vec::new() },
            fields,
            g.record(&relative(path, &prefix), nul)
        );
    }
    if line.has("error-unmatch") {
        super::restore::check_known(
            &paths,
            &rows.into_iter().map(|row| row.2).collect(),
            "\nDid you forget to 'git add'?",
        )?;
    }
    Ok(0)
}
