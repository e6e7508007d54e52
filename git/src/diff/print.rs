//! Showing a list of changes in each format.

use super::dirstat::Measure;
use super::options::{
    CHECK, DIRSTAT, NAMES, NUMSTAT, Options, PATCH, RAW, SHORTSTAT, STAT, STATUSES, SUMMARY,
};
use super::sheet::Sheet;
use super::{Change, Source};
use crate::fail::Result;
use crate::options::Line;
use crate::repo::Git;
use crate::store::NULL;
use crate::work::submodules::Dirt;

impl Git {
    /// Sends standard output to the file that a command line's `--output` names, and says whether it names one.
    pub async fn divert_output(&mut self, line: &Line) -> Result<bool> {
        let shows_changes = line.spec().options.iter().any(|option| option.long == "output-indicator-new");
        let Some(name) = shows_changes.then(|| line.value("output")).flatten() else { return Ok(false) };
        let file = self.p.open(&self.typed_path(name), hermitsh_kernel::OpenOptions::WRITE).await;
        self.p.set_fd(
            1,
            Some(file.map_err(|errno| fatal!("could not open '", name, "' for writing: ", errno))?),
        );
        Ok(true)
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
                put!(line, self.abbreviate(id, options.listed_digits()).await?, " ");
            }
        }
        if options.shows(RAW | STATUSES) && change.is_move() {
            let old = if options.nul { change.old.path[..].into() } else { self.quote(&change.old.path) };
            put!(line, change.status, format!("{:03}", change.score), gap, old, gap);
        } else if options.shows(RAW | STATUSES) {
            put!(
                line,
                change.status,
                if change.score > 0 { format!("{:03}", change.score) } else { String::new() },
                gap
            );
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
            status if change.is_move() || change.score > 0 => {
                let modes = if old == new { String::new() } else { modes + "\n" };
                cat!(
                    match status {
                        'R' => " rename ",
                        'C' => " copy ",
                        _ => " rewrite ",
                    },
                    name,
                    " (",
                    change.score,
                    "%)\n",
                    modes
                )
            }
            _ if old != new && change.status != 'U' => cat!(modes, " ", name, "\n"),
            _ => Vec::new(),
        }
    }

    /// Shows changes as a patch, or only looks at them as for one, and says whether any is left.
    async fn print_patches(&mut self, changes: &[Change], sheet: &mut Sheet<'_>) -> Result<bool> {
        let (options, mut differs) = (sheet.options, false);
        for (number, change) in (1..).zip(changes) {
            let command =
                Box::pin(self.external_command(change, options)).await?.filter(|_| change.status != 'U');
            let mut verdict =
                command.as_ref().filter(|command| !command.1 && !options.shows(PATCH)).map(|_| true);
            if let Some(command) = command.filter(|_| verdict.is_none()) {
                sheet.flush(self).await?;
                verdict =
                    Box::pin(self.compare_externally(change, command, [number, changes.len()], options))
                        .await?;
            }
            differs |= match verdict {
                Some(verdict) => verdict,
                None if options.shows(PATCH) => Box::pin(self.show_patch(change, sheet)).await?,
                None => {
                    !options.is_lenient()
                        || !Box::pin(self.count_lines(std::slice::from_ref(change), options))
                            .await?
                            .is_empty()
                }
            };
            if differs && !options.shows(PATCH) {
                break;
            } else if sheet.is_full() {
                sheet.flush(self).await?;
            }
        }
        Ok(differs)
    }

    async fn print_changes(&mut self, changes: &[Change], options: &Options) -> Result {
        let (mut status, mut sheet) = (0, Sheet::new(self, options));
        if options.shows(DIRSTAT) {
            self.p.write_stderr(&options.dirstat.warning).await;
        }
        for change in changes {
            if options.shows(RAW | NAMES | STATUSES) {
                self.show_names(change, options).await?;
            } else if options.shows(CHECK)
                && change.status != 'U'
                && Box::pin(self.check_change(change, &mut sheet)).await?
            {
                status = 2;
            }
        }
        let by_lines = options.shows(DIRSTAT) && options.dirstat.measure == Measure::Lines;
        let has_counts = options.shows(STAT | NUMSTAT | SHORTSTAT) || by_lines;
        if has_counts {
            let counts = self.count_lines(changes, options).await?;
            self.show_counts(&counts, options).await?;
            sheet.put(&if by_lines { options.dirstat.of_lines(&counts) } else { Vec::new() })?;
        }
        if options.shows(DIRSTAT) && !by_lines {
            sheet.put(&Box::pin(self.dirstat(changes, options)).await?)?;
        }
        let mut has_output = has_counts || options.shows(RAW);
        for change in if options.shows(SUMMARY) { changes } else { &[] } {
            let summary = self.summary(change);
            has_output |= !summary.is_empty();
            sheet.put(&summary)?;
        }
        if options.shows(PATCH) && !changes.is_empty() && has_output {
            sheet.put(if options.nul { b"\0" } else { b"\n" })?;
            sheet.put(&options.patch_lead)?;
        }
        // A list of names has every file whose bytes differ, whatever is ignored.
        let mut differs = !changes.is_empty();
        if options.shows(PATCH) || options.exit_code && !options.shows(RAW | NAMES | STATUSES) {
            differs = self.print_patches(changes, &mut sheet).await?;
        }
        sheet.flush(self).await?;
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
