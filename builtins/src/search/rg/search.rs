//! Searches one input, and reports it in the form that was asked for.

use hermitsh_kernel::{Descriptor, Errno, Metering, Process, Result};

use super::config::{Config, Format, Origin, Report};
use super::json::{self, Stats};
use super::pattern::Matches;
use super::print::Printer;
use super::source;
use crate::search::scan::{Line, Nul, Scanner, push_number};

pub struct Searcher<'a> {
    pub config: &'a Config,
    pub format: &'a Format,
    pub with_names: bool,
    pub total: Stats,
    /// Something has been found: for `--files-without-match`, a file without a match.
    pub found: bool,
}

impl<'a> Searcher<'a> {
    /// Starts reading. Only a file that was found is given up if it is binary.
    pub async fn scanner(
        &self,
        p: &mut Process,
        descriptor: Descriptor,
        origin: Origin,
    ) -> Result<Scanner<'a>> {
        let mut scanner =
            Scanner::new(p, descriptor, &self.config.selection, self.config.nul[origin as usize]);
        let (meter, &Config { decode, encoding, .. }) = (p.meter().clone(), self.config);
        scanner
            .preview(p, |bytes, whole| Ok(decode && source::decode(bytes, whole, encoding, &meter)?))
            .await?;
        Ok(scanner)
    }

    /// Gives the error that ended the input early, if one did.
    pub async fn search(
        &mut self,
        p: &mut Process,
        mut scanner: Scanner<'_>,
        name: &[u8],
    ) -> Result<Option<Errno>> {
        let Self { config, format, .. } = *self;
        let started = config.stats.then(|| p.monotonic());
        let shown = self.with_names.then_some(name);
        let follows_output = self.total.bytes_printed > 0;
        let mut printer = Printer { config, format, name: shown, follows_output, bytes_printed: 0 };
        let mut stats = self.lines(p, &mut scanner, &mut printer, name).await?;
        let abandoned = scanner.first_nul.is_some() && scanner.nul() == Nul::EndsInput;
        let matched = scanner.count > 0
            && !(abandoned && matches!(config.report, Report::Count | Report::CountMatches));
        (stats.searches, stats.searches_with_match) = (1, matched.into());
        (stats.bytes_searched, stats.bytes_printed) = (scanner.bytes_read(), printer.bytes_printed);
        stats.elapsed = started.map(|started| p.monotonic().saturating_sub(started)).unwrap_or_default();
        let count = if config.report == Report::CountMatches || config.selection.multiline {
            stats.matches
        } else {
            scanner.count
        };
        let terminator = [config.selection.terminator];
        match (config.report, scanner.first_nul) {
            (Report::Json, first_nul) if matched && !config.quiet => {
                p.out().extend(json::end(name, first_nul, &stats).bytes())
            }
            _ if config.quiet => {}
            (Report::Lines, Some(offset)) if matched => {
                let what = if abandoned {
                    "WARNING: stopped searching binary file after match"
                } else {
                    "binary file matches"
                };
                printer.binary_note(p.out(), what, offset);
            }
            _ if abandoned => {}
            (Report::Count | Report::CountMatches, _) if matched || config.include_zero => {
                shown.inspect(|name| format.path(p.out(), name, b":"));
                push_number(p.out(), if config.selection.invert { scanner.count } else { count }, 0);
                p.out().extend(config.selection.crlf.then_some(b'\r'));
                p.out().extend(terminator);
            }
            (Report::FilesWith, _) if matched => format.path(p.out(), name, &terminator),
            (Report::FilesWithout, _) if !matched => format.path(p.out(), name, &terminator),
            _ => {}
        }
        self.found |= matched != (config.report == Report::FilesWithout);
        if matched || config.report != Report::Json {
            self.total.add(&stats);
        }
        p.drain().await?;
        Ok(scanner.error)
    }

    async fn lines(
        &self,
        p: &mut Process,
        scanner: &mut Scanner<'_>,
        printer: &mut Printer<'_>,
        name: &[u8],
    ) -> Result<Stats> {
        let Config { selection, report, quiet, .. } = self.config;
        let prints = *report == Report::Lines && !quiet;
        let counts = matches!(report, Report::Count | Report::CountMatches) && !quiet;
        let needs_matches = self.config.stats
            || prints && self.format.needs_matches()
            || counts && (*report == Report::CountMatches || selection.multiline);
        let replacement = self.format.replacement.as_deref().filter(|_| prints);
        let (mut stats, mut found) = (Stats::default(), Matches::default());
        while let Some(mut line) = scanner.next(p).await? {
            let buffer = scanner.buffer();
            // After the last match that `-m` allows, a line of context that matches is still shown as a match.
            if !line.selected && scanner.count == selection.max_count {
                line.selected =
                    selection.regex.is_match(&buffer[line.span.clone()], p.meter())? != selection.invert;
            }
            if needs_matches && line.selected != selection.invert {
                found.find(selection, buffer, &line, replacement, p.meter())?;
            } else {
                found.copy(buffer, &line, p.meter())?;
            }
            if line.selected && needs_matches {
                stats.matches += found.spans.len() as u64;
                stats.matched_lines +=
                    1 + memchr::memchr_iter(selection.terminator, &buffer[line.span.clone()]).count() as u64;
            }
            if prints && scanner.first_nul.is_none() {
                printer.line(p, &line, &found).await?;
            } else if *report == Report::Json && !quiet {
                self.json_line(p, printer, name, &line, &found)?;
            } else if !counts && !self.config.stats {
                break;
            }
            if self.config.line_buffered { p.flush().await? } else { p.drain().await? }
        }
        Ok(stats)
    }

    fn json_line(
        &self,
        p: &mut Process,
        printer: &mut Printer<'_>,
        name: &[u8],
        line: &Line,
        found: &Matches,
    ) -> Result<()> {
        p.meter().admit(
            found.text.len().saturating_mul(16).saturating_add(found.spans.len().saturating_mul(256)),
        )?;
        let begin = if printer.bytes_printed == 0 { json::begin(name) } else { String::new() };
        let messages = begin + &json::line(name, line, self.config.selection.numbered, found);
        printer.bytes_printed += messages.len() as u64;
        p.out().extend(messages.bytes());
        Ok(())
    }
}
