//! What a rebase's options and settings ask for.

use super::plan::Shape;
use super::{APPLYING, MERGING};
use crate::commands::prelude::*;
use crate::config::truth;

/// The options that only a rebase by merges has.
const MERGE_OPTIONS: [&str; 10] = [
    "merge",
    "interactive",
    "exec",
    "empty",
    "keep-empty",
    "autosquash",
    "rebase-merges",
    "update-refs",
    "strategy",
    "strategy-option",
];

/// The directory for the state, which says how changes are carried over.
pub fn backend(g: &Git, line: &Line) -> Result<&'static str> {
    line.integer::<u32>("C")?;
    if let Some(other) = line.value("whitespace")
        && !matches!(other, b"warn" | b"nowarn" | b"error" | b"error-all" | b"fix" | b"strip")
    {
        die!("Invalid whitespace option: '", other, "'");
    }
    let needs_merging = MERGE_OPTIONS.iter().any(|key| line.has(key))
        || line.switch("keep-empty").is_some()
        || line.has("root") && !line.has("onto")
        || line.switch("reapply-cherry-picks").is_some_and(|reapplies| reapplies != line.has("keep-base"));
    let needs_applying =
        line.has("apply") || line.has("C") || matches!(line.value("whitespace"), Some(b"fix" | b"strip"));
    for (key, option) in [("rebase.rebaseMerges", "rebase-merges"), ("rebase.updateRefs", "update-refs")] {
        if needs_applying
            && !needs_merging
            && line.switch(option).is_none()
            && g.config.flag(&key.to_lowercase()) == Some(true)
        {
            die!("apply options are incompatible with ", key, ".  Consider adding --no-", option);
        }
    }
    match g.config.get("rebase.backend") {
        _ if needs_applying && needs_merging => {
            die!("apply options and merge options cannot be used together")
        }
        _ if needs_applying || needs_merging => Ok(if needs_applying { APPLYING } else { MERGING }),
        None | Some(b"merge") => Ok(MERGING),
        Some(b"apply") => Ok(APPLYING),
        Some(other) => die!("Unknown rebase backend: ", other),
    }
}

/// The value of an option that has a setting too.
pub fn chosen(g: &Git, line: &Line, option: &str) -> Option<bool> {
    line.switch(option).or(g.config.flag(&format!("rebase.{}", option.replace('-', ""))))
}

pub fn flags(g: &Git, line: &Line) -> Result<Vec<&'static str>> {
    let emptied = match line.value("empty").map(<[u8]>::to_ascii_lowercase).as_deref() {
        Some(b"stop" | b"ask") => "",
        None if line.has("i") => "",
        Some(b"keep") => "keep_redundant_commits",
        None if line.has("x") => "keep_redundant_commits",
        Some(b"drop") | None => "drop_redundant_commits",
        Some(other) => {
            die!("unrecognized empty type '", other, "'; valid values are \"drop\", \"keep\", and \"stop\".")
        }
    };
    let all = [
        (emptied, !emptied.is_empty()),
        ("quiet", line.has("q")),
        ("verbose", line.has("v")),
        ("signoff", line.has("signoff")),
        ("reschedule-failed-exec", chosen(g, line, "reschedule-failed-exec") == Some(true)),
        ("cdate_is_adate", line.has("committer-date-is-author-date")),
        ("ignore_date", line.has("reset-author-date")),
    ];
    Ok(all.iter().filter(|flag| flag.1).map(|flag| flag.0).collect())
}

pub fn shape(g: &Git, line: &Line) -> Result<Shape> {
    for command in line.values("x") {
        if command.contains(&b'\n') || command.trim_ascii().is_empty() {
            let why = if command.contains(&b'\n') {
                "exec commands cannot contain newlines"
            } else {
                "empty exec command"
            };
            return Err(exit!(1, "error: ", why));
        }
    }
    let merges = match line.switch("rebase-merges") {
        Some(true) => line.value("r").unwrap_or(b"true"),
        Some(false) => b"false",
        None => g
            .config
            .all("rebase.rebasemerges")
            .next_back()
            .map_or(&b"false"[..], |it| it.value.as_deref().unwrap_or(b"true")),
    };
    if truth(Some(merges)).is_none() && !matches!(merges, b"rebase-cousins" | b"no-rebase-cousins") {
        die!("Unknown rebase-merges mode: ", merges);
    }
    Ok(Shape {
        keeps_empty: line.switch("keep-empty") != Some(false),
        reapplies: line.switch("reapply-cherry-picks").unwrap_or(line.has("keep-base")),
        has_merges: truth(Some(merges)) != Some(false),
        moves_cousins: merges == b"rebase-cousins",
        squashes: line
            .switch("autosquash")
            .unwrap_or(line.has("i") && chosen(g, line, "autosquash") == Some(true)),
        updates_refs: chosen(g, line, "update-refs") == Some(true),
        commands: line.values("x").map(<[u8]>::to_vec).collect(),
        is_interactive: line.has("i"),
    })
}
