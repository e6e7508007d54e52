//! `patch`: applies each file's hunks in turn, and reports as GNU patch does when it has no terminal.

mod config;
mod edit;
mod header;
mod hunk;
mod merge;
mod reader;
mod save;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hermitsh_engines::quote::shell_escape as shown;
use hermitsh_kernel::{Args, Contents, Error, Kind, Process, Result, Status};

pub use self::config::SPEC;
use self::config::{Config, ReadOnly};
use self::edit::Edit;
use self::header::{Header, Presence, Transfer};
use self::hunk::Hunk;
use self::reader::{Format, Reader, is_ed_command};
use self::target::Target;
use super::split_lines;

/// The type bits of a symbolic link, in a mode from git.
const SYMLINK: u32 = 0o120_000;

fn fatal(message: impl AsRef<[u8]>) -> Error {
    Error::new([b"**** ", message.as_ref()].concat())
}

/// How one file's patch is going.
#[derive(Default)]
struct Course {
    reversed: bool,
    skipping: bool,
    /// Some hunk was not exactly where and as it said.
    mismatched: bool,
    hunks: usize,
    rejected: usize,
    rejects: Vec<u8>,
}

impl Course {
    /// What the patch expects to find, and to leave.
    fn presence(&self, header: &Header) -> [Presence; 2] {
        [self.reversed, !self.reversed].map(|side| header.sides[usize::from(side)].presence)
    }
}

struct Session<'a> {
    p: &'a mut Process,
    config: &'a Config<'a>,
    reader: Reader<'a>,
    failed: bool,
    /// The files that have been patched, and so are not backed up again.
    patched: BTreeSet<Vec<u8>>,
    /// The files of rejects or output that have been started.
    written: BTreeSet<Vec<u8>>,
    /// The contents and modes of the files that the current commit has written over. Git's copies and renames are
    /// of files as they were before it.
    originals: BTreeMap<Vec<u8>, (Arc<Contents>, u32)>,
}

impl Session<'_> {
    async fn say(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        if self.config.output == Some(b"-") {
            self.p.write_stderr(text.as_ref()).await;
            return Ok(());
        }
        self.p.write(text.as_ref()).await
    }

    /// Says something that `--silent` leaves out.
    async fn tell(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        if self.config.silent { Ok(()) } else { self.say(text).await }
    }

    async fn report_cut(&mut self) -> Result<()> {
        if self.reader.is_exhausted && std::mem::take(&mut self.reader.is_cut_short) {
            self.say("patch unexpectedly ends in middle of line\n").await?;
        }
        Ok(())
    }

    async fn all_files(&mut self) -> Result<()> {
        let config = self.config;
        let mut is_first = true;
        loop {
            let has_more = self.reader.next < self.reader.lines.len() || self.reader.is_cut_short;
            let header = self.reader.header(config.strip, config.operand.is_some())?;
            self.report_cut().await?;
            let fits = |header: &Header| config.format.is_none() || header.format == config.format;
            match header.filter(fits) {
                Some(header) => self.file(&header, is_first).await?,
                None if is_first && self.reader.lines.iter().any(|line| is_ed_command(line)) => {
                    return Err(Error::unsupported("an ed script").with_hint("use a unified diff"));
                }
                None if is_first && has_more => {
                    return Err(fatal("Only garbage was found in the patch input."));
                }
                // An empty patch still copies its file to the output.
                None if is_first && config.operand.is_some() && config.output.is_some() => {
                    return self.file(&Header::default(), true).await;
                }
                None if config.verbose && has_more => {
                    return self.say("Hmm...  Ignoring the trailing garbage.\ndone\n").await;
                }
                None if config.verbose => return self.say("done\n").await,
                None => return Ok(()),
            }
            is_first = false;
        }
    }

    async fn introduce(&mut self, header: &Header, is_first: bool) -> Result<()> {
        if self.config.verbose {
            let format = match header.format {
                Some(Format::Context) => "new-style context",
                Some(Format::Normal) => "normal",
                _ => "unified",
            };
            let opening = if is_first { "Looks" } else { "The next patch looks" };
            self.say(format!("Hmm...  {opening} like a {format} diff to me...\n")).await?;
        }
        if let indent @ 1.. = self.reader.indent {
            self.tell(format!("(Patch is indented {indent} space{}.)\n", if indent == 1 { "" } else { "s" }))
                .await?;
        }
        self.reader.strip_cr &= !self.config.binary;
        if self.reader.strip_cr {
            self.tell("(Stripping trailing CRs from patch; use --binary to disable.)\n").await?;
        }
        Ok(())
    }

    /// Says which file is about to be patched, or why it is not.
    async fn announce(&mut self, header: &Header, target: &Target, course: &mut Course) -> Result<()> {
        let (config, source) = (self.config, shown(&target.source));
        let escapes =
            self.leads_outside(&target.source).await? || self.leads_outside(&target.destination).await?;
        let (kind, noun) =
            if header.is_symlink { (Kind::Symlink, "symbolic link") } else { (Kind::File, "regular file") };
        let is_read_only = config.output.is_none()
            && !header.is_symlink
            && target.metadata.as_ref().is_some_and(|metadata| !metadata.permits(2));
        let refusal = if escapes && config.operand.is_none() {
            format!("Invalid file name {} -- skipping patch\n", shown(&target.destination))
        } else if target.metadata.as_ref().is_some_and(|metadata| metadata.kind != kind) {
            format!("File {source} is not a {noun} -- refusing to patch\n")
        } else if header.is_binary {
            format!("File {source}: git binary diffs are not supported.\n")
        } else if is_read_only && config.read_only == ReadOnly::Fail {
            format!("File {source} is read-only; refusing to patch\n")
        } else {
            String::new()
        };
        course.skipping |= !refusal.is_empty();
        if course.skipping {
            return self.say(refusal).await;
        }
        if is_read_only && config.read_only == ReadOnly::Warn {
            self.say(format!("File {source} is read-only; trying to patch anyway\n")).await?;
        }
        let name = config.output.unwrap_or(&target.destination);
        let earlier_name = header.sides[usize::from(course.reversed)].name.as_deref().unwrap_or_default();
        let origin = match header.transfer {
            Some(Transfer::Rename) if name == target.source => {
                format!(" (already renamed from {})", shown(earlier_name))
            }
            _ if name == target.source => String::new(),
            Some(Transfer::Rename) => format!(" (renamed from {source})"),
            Some(Transfer::Copy) => format!(" (copied from {source})"),
            None => format!(" (read from {source})"),
        };
        let verb = if config.dry_run { "checking" } else { "patching" };
        let noun = if header.is_symlink { noun } else { "file" };
        self.tell(format!("{verb} {noun} {}{origin}\n", shown(name))).await?;
        if config.verbose {
            self.say("Using Plan A...\n").await?;
        }
        Ok(())
    }

    /// Ends the run if the patch is for another version of the file.
    async fn check_prerequisite(&mut self, header: &Header, target: &Target) -> Result<()> {
        let is_special = target.metadata.as_ref().is_some_and(|metadata| !metadata.is_file());
        let Some(word) = header.prerequisite.as_ref().filter(|_| !is_special) else { return Ok(()) };
        let contents = self.read_file(target).await?;
        let text = contents.as_deref().unwrap_or_default();
        self.p.work(text.len() / 16).await;
        let (config, is_there) = (self.config, header::words(text).any(|found| found == word));
        let doubt = format!("file doesn't appear to be the {} version", shown(word));
        if is_there && config.verbose {
            self.say(format!("Good.  This file appears to be the {} version.\n", shown(word))).await
        } else if is_there {
            Ok(())
        } else if config.force {
            self.tell(format!("Warning: this {doubt} -- patching anyway.\n")).await
        } else if config.batch {
            Err(fatal(format!("This {doubt} -- aborting.")))
        } else {
            self.say(format!("This {doubt} -- patch anyway? [n] \n")).await?;
            Err(fatal("aborted"))
        }
    }

    async fn read_source(&mut self, target: &mut Target) -> Result<Option<Arc<Contents>>> {
        match (self.originals.get(&target.source), &mut target.metadata) {
            (Some((original, mode)), Some(metadata)) if target.source != target.destination => {
                metadata.mode = *mode;
                Ok(Some(original.clone()))
            }
            _ => Ok(self.read_file(target).await?.map(Arc::new)),
        }
    }

    async fn read_file(&mut self, target: &Target) -> Result<Option<Contents>> {
        let name = &target.source;
        match &target.metadata {
            None => Ok(None),
            Some(metadata) if metadata.is_symlink() => {
                let text = self.p.fs().read_link(name).await;
                let text = text
                    .map_err(|errno| fatal(format!("can't read symbolic link {} : {errno}", shown(name))))?;
                let mut charge = self.p.meter().charge();
                charge.set(text.len())?;
                Ok(Some(Contents { bytes: text, charge }))
            }
            Some(_) => self.read_named(name).await.map(Some),
        }
    }

    async fn read_named(&mut self, name: &[u8]) -> Result<Contents> {
        let name = if name == b"-" { b"./-" } else { name };
        let contents = self.p.read_file(name).await;
        contents.map_err(|errno| fatal(format!("Can't open file {} : {errno}", shown(name))))
    }

    async fn file(&mut self, header: &Header, is_first: bool) -> Result<()> {
        let mut course = Course { reversed: self.config.reverse, ..Course::default() };
        if header.opens_commit {
            self.originals.clear();
        }
        let mut target = self.target(header, &mut course).await?;
        self.introduce(header, is_first).await?;
        let mut contents = None;
        if let Some(target) = &mut target {
            if self.config.verbose {
                self.show_leading_text(header).await?;
            }
            let was_skipping = course.skipping;
            if !was_skipping {
                self.check_prerequisite(header, target).await?;
            }
            self.announce(header, target, &mut course).await?;
            if !course.skipping {
                contents = self.read_source(target).await?;
            } else if was_skipping {
                return self.skip(header, course).await;
            }
        }
        let Some(target) = target else {
            self.report_missing(header).await?;
            return self.skip(header, course).await;
        };
        let before = contents.as_deref().map_or(&[][..], |contents| contents);
        let (meter, mut charge) = (self.p.meter().clone(), self.p.meter().charge());
        charge.set(before.len())?;
        let lines = split_lines(before, size_of::<&[u8]>(), &mut charge, &meter).await?;
        let mut edit = Edit::new(&lines, self.config.loose);
        self.hunks(header, &mut edit, &mut course).await?;
        if !course.skipping {
            self.save(header, &target, &mut course, contents.as_ref(), &edit.finish(&meter).await).await?;
        }
        self.failed |= course.skipping || course.rejected > 0;
        if course.rejected > 0
            && (self.config.operand.is_some() || !self.leads_outside(&target.destination).await?)
        {
            self.reject(header, Some(&target.destination), &course).await?;
        }
        Ok(())
    }

    /// Passes over the hunks of a patch that has no file to go to.
    async fn skip(&mut self, header: &Header, mut course: Course) -> Result<()> {
        (course.skipping, self.failed) = (true, true);
        self.hunks(header, &mut Edit::new(&[], false), &mut course).await?;
        if course.rejected > 0 { self.reject(header, None, &course).await } else { Ok(()) }
    }

    async fn hunks(&mut self, header: &Header, edit: &mut Edit<'_>, course: &mut Course) -> Result<()> {
        let Some(format) = header.format else { return Ok(()) };
        loop {
            let hunk = self.reader.hunk(format);
            self.report_cut().await?;
            let Some(mut hunk) = hunk? else { return Ok(()) };
            course.hunks += 1;
            if course.reversed {
                hunk.reverse();
            }
            if !self.hunk(header, &mut hunk, edit, course).await? {
                (course.rejected, course.mismatched) = (course.rejected + 1, true);
                match self.config.reject_format.unwrap_or(format) {
                    Format::Unified => hunk.write_unified(edit.growth, &mut course.rejects),
                    _ => hunk.write_context(edit.growth, format == Format::Normal, &mut course.rejects),
                }
            }
        }
    }

    /// Where a hunk fits, and the least fuzz that lets it. A first hunk is also tried in reverse.
    async fn place(
        &mut self,
        hunk: &mut Hunk<'_>,
        edit: &Edit<'_>,
        course: &mut Course,
    ) -> Result<Option<(i64, i64)>> {
        let (config, meter, [before, after]) = (self.config, self.p.meter().clone(), hunk.context());
        for fuzz in 0..=if config.merge.is_some() { 0 } else { config.fuzz.min(before.max(after)) } {
            if course.skipping {
                break;
            }
            if let Some(place) = edit.locate(hunk, fuzz, &meter).await {
                return Ok(Some((place, fuzz)));
            }
            if course.hunks == 1
                && !config.force
                && config.merge.is_none()
                && course.reversed == config.reverse
            {
                hunk.reverse();
                if let Some(place) = edit.locate(hunk, fuzz, &meter).await {
                    let kind =
                        if course.reversed { "Unreversed" } else { "Reversed (or previously applied)" };
                    self.consider_reversing(&format!("{kind} patch detected!"), course).await?;
                    if !course.skipping {
                        course.mismatched = true;
                        return Ok(Some((place, fuzz)));
                    }
                }
                hunk.reverse();
            }
        }
        Ok(None)
    }

    /// Applies a hunk if it can, and says what became of it.
    async fn hunk(
        &mut self,
        header: &Header,
        hunk: &mut Hunk<'_>,
        edit: &mut Edit<'_>,
        course: &mut Course,
    ) -> Result<bool> {
        let (found, number) = (self.place(hunk, edit, course).await?, course.hunks);
        if let Some(shows_base) = self.config.merge.filter(|_| !course.skipping) {
            let (meter, place) = (self.p.meter().clone(), found.map(|(place, _)| place));
            let merged = Box::pin(edit.merge(hunk, place, shows_base, &meter)).await?;
            course.mismatched |= place.is_none() || edit.offset != 0;
            self.failed |= merged.has_conflict;
            if !merged.report.is_empty() && (place.is_none() || self.config.verbose) {
                let text = format!("Hunk #{number} {}.\n", merged.report);
                if merged.has_conflict { self.say(text).await? } else { self.tell(text).await? }
            }
            return Ok(true);
        }
        let line = found.map_or(hunk.start[0], |(place, _)| place) + edit.growth;
        let overwrites = course.presence(header)[0] == Presence::Absent && !edit.is_of_empty_file();
        if let Some((place, fuzz)) = found.filter(|&(place, _)| !(overwrites && place == 1)) {
            edit.offset = place - hunk.start[0];
            if edit.apply(hunk, place, self.p.meter()).await {
                let mut how = if fuzz > 0 { format!(" with fuzz {fuzz}") } else { String::new() };
                if edit.offset != 0 {
                    how +=
                        &format!(" (offset {} line{})", edit.offset, if edit.offset == 1 { "" } else { "s" });
                }
                course.mismatched |= !how.is_empty();
                if self.config.verbose || !how.is_empty() {
                    self.tell(format!("Hunk #{number} succeeded at {line}{how}.\n")).await?;
                }
                return Ok(true);
            }
            self.say("misordered hunks! output would be garbled\n").await?;
        }
        if !course.skipping {
            let cause = if edit.endings_differ(hunk, line) { " (different line endings)" } else { "" };
            self.tell(format!("Hunk #{number} FAILED at {line}{cause}.\n")).await?;
        } else if self.config.verbose {
            self.say(format!("Hunk #{number} ignored at {line}.\n")).await?;
        }
        Ok(false)
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let config = Config::new(p, &args)?;
    if let Some(directory) = args.value("directory") {
        let entered = p.fs_mut().chdir(directory).await;
        entered
            .map_err(|errno| fatal(format!("Can't change to directory {} : {errno}", shown(directory))))?;
    }
    let name = args.operands.get(1).map(Vec::as_slice).or(args.value("input")).unwrap_or(b"-");
    let text = p.read_file(name).await;
    let text = text.map_err(|errno| fatal(format!("Can't open patch file {} : {errno}", shown(name))))?;
    let (meter, mut charge) = (p.meter().clone(), p.meter().charge());
    // Each line may be held once more in a hunk, and its text once more in a patched file or among the rejects.
    charge.set(text.len().saturating_mul(2))?;
    let mut lines = split_lines(&text, 96, &mut charge, &meter).await?;
    let is_cut_short = lines.pop_if(|last| !last.ends_with(b"\n")).is_some();
    let reader = Reader {
        lines: &lines,
        next: 0,
        indent: 0,
        strip_cr: false,
        is_cut_short,
        is_exhausted: false,
        meter,
    };
    let (patched, written, originals) = Default::default();
    let mut session = Session { p, config: &config, reader, failed: false, patched, written, originals };
    session.all_files().await?;
    Ok(Status(session.failed.into()))
}
