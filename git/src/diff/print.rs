//! Narrowing a list of changes as the options ask, and showing it in each format.

use hermitsh_engines::diff::Method;
use hermitsh_engines::regex::Regex;

use super::options::{
    CHECK, NAMES, NUMSTAT, Options, PATCH, Pickaxe, RAW, SHORTSTAT, STAT, STATUSES, SUMMARY,
};
use super::{Change, Source};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::NULL;
use crate::work::submodules::Dirt;

impl Git {
    fn occurrences(&self, regex: &Regex, text: &[u8]) -> Result<usize> {
        let (mut count, mut at) = (0, 0);
        while at < text.len()
            && let Some(found) = regex.find_at(text, at, &self.meter)?
        {
            (count, at) = (count + 1, found.end.max(found.start + 1));
        }
        Ok(count)
    }

    async fn is_picked(&mut self, change: &Change, pickaxe: &Pickaxe, options: &Options) -> Result<bool> {
        let (old, new, is_binary) = self.both_sides(change, options).await?;
        let regex = match pickaxe {
            _ if self.hides_change(change, [&old, &new], options).await => return Ok(false),
            Pickaxe::Count(regex) => {
                return Ok(self.occurrences(regex, &old)? != self.occurrences(regex, &new)?);
            }
            Pickaxe::Lines(_) if is_binary && !options.text => return Ok(false),
            Pickaxe::Lines(regex) => regex,
        };
        let comparison =
            self.compare(&old, &new, Method { by_indent: false, ..Method::USUAL }, false).await?;
        for edit in &comparison.edits {
            for line in comparison.old[edit.old.clone()].iter().chain(&comparison.new[edit.new.clone()]) {
                if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line), &self.meter)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Swaps sides, finds renames and applies the filters.
    pub async fn refine(&mut self, mut changes: Vec<Change>, options: &Options) -> Result<Vec<Change>> {
        changes.retain(|change| change.new.path.starts_with(&options.relative));
        for change in changes.iter_mut().filter(|_| options.reversed) {
            std::mem::swap(&mut change.old, &mut change.new);
            change.status = Change::new(b"", change.old.item, change.new.item).status;
        }
        if let Some(renames) = options.renames {
            changes = Box::pin(self.find_renames(changes, renames)).await?;
        }
        for change in if options.relative.is_empty() { &mut [][..] } else { &mut changes } {
            for side in [&mut change.old, &mut change.new] {
                if let Source::Disk(_) = side.source {
                    side.source = Source::Memory(self.side_bytes(side).await?);
                }
                side.path.drain(..options.relative.len());
            }
        }
        if let Some(pickaxe) = &options.pickaxe {
            let mut picked = Vec::new();
            for change in &changes {
                if Box::pin(self.is_picked(change, pickaxe, options)).await? {
                    picked.push(change.clone());
                }
            }
            changes = if options.pickaxe_all && !picked.is_empty() { changes } else { picked };
        }
        changes.retain(|change| {
            options.filter.as_ref().is_none_or(|kept| kept.contains(&(change.status as u8)))
        });
        Ok(changes)
    }

    async fn show_names(&mut self, change: &Change, options: &Options) -> Result<()> {
        let (mut line, gap) = (options.margin.clone(), if options.nul { "\0" } else { "\t" });
        if options.shows(RAW) {
            put!(line, format!(":{:06o} {:06o} ", change.old.item.mode, change.new.item.mode));
            for side in [&change.old, &change.new] {
                let id = match side.source {
                    Source::Store | Source::Submodule(Dirt { has_moved: false, .. }) => side.item.id,
                    _ => NULL,
                };
                put!(line, self.abbreviate(id, options.abbrev).await?, " ");
            }
        }
        if options.shows(RAW | STATUSES) && change.is_move() {
            let old = if options.nul { change.old.path[..].into() } else { self.quote(&change.old.path) };
            put!(line, change.status, format!("{:03}", change.score), gap, old, gap);
        } else if options.shows(RAW | STATUSES) {
            put!(line, change.status, gap);
        }
        let named = if change.status == 'D' && !options.shows(NAMES) { &change.old } else { &change.new };
        say!(self, line, self.record(&named.path, options.nul));
        Ok(())
    }

    pub fn summary(&self, change: &Change) -> Vec<u8> {
        let (old, new, name) = (change.old.item.mode, change.new.item.mode, self.change_name(change));
        let modes = format!(" mode change {old:06o} => {new:06o}");
        match change.status {
            'A' => cat!(format!(" create mode {new:06o} "), self.quote(&change.new.path), "\n"),
            'D' => cat!(format!(" delete mode {old:06o} "), self.quote(&change.old.path), "\n"),
            'R' | 'C' => {
                let modes = if old == new { String::new() } else { modes + "\n" };
                cat!(
                    if change.status == 'R' { " rename " } else { " copy " },
                    name,
                    " (",
                    change.score,
                    "%)\n",
                    modes
                )
            }
            _ if old != new => cat!(modes, " ", name, "\n"),
            _ => Vec::new(),
        }
    }

    async fn print_changes(&mut self, changes: &[Change], options: &Options) -> Result {
        let (mut status, mut has_output) = (0, options.shows(RAW | STAT | NUMSTAT | SHORTSTAT));
        for change in changes {
            if options.shows(RAW | NAMES | STATUSES) {
                self.show_names(change, options).await?;
            } else if options.shows(CHECK) && self.check_change(change, options).await? {
                status = 2;
            }
        }
        let mut differs = !changes.is_empty();
        if options.shows(STAT | NUMSTAT | SHORTSTAT) || options.exit_code && options.is_lenient() {
            let counts = self.count_lines(changes, options).await?;
            differs = !counts.is_empty();
            self.show_counts(&counts, options).await?;
        }
        for change in if options.shows(SUMMARY) { changes } else { &[] } {
            let summary = self.summary(change);
            has_output |= !summary.is_empty();
            self.emit(&options.margin, &summary).await?;
        }
        if options.shows(PATCH) && !changes.is_empty() {
            if has_output {
                say!(self, options.margin, if options.nul { "\0" } else { "\n" });
            }
            for change in changes {
                self.show_patch(change, options).await?;
            }
        }
        Ok(status | u8::from(options.exit_code && differs))
    }

    /// Shows changes that have been refined, and gives the exit status that the options ask for.
    pub fn show_changes<'a>(
        &'a mut self,
        changes: &'a [Change],
        options: &'a Options,
    ) -> hermitsh_kernel::BoxFuture<'a, Result> {
        Box::pin(self.print_changes(changes, options))
    }
}
