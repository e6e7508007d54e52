//! `git apply`. Every patch is tried in memory before any file is written.

mod draft;
mod edit;
mod merge;
mod parse;
mod report;

use hermitsh_engines::diff::Spacing;

use self::draft::Draft;
use self::parse::{Patch, Reader};
use self::report::Faults;
use super::prelude::*;
use crate::bytes::counted;
use crate::diff::whitespace::CR_AT_EOL;
use crate::merge::text::{Favour, TextOptions};
use crate::options::{NUL, QUIET, value};
use crate::pattern::wildcard;
use crate::store::tree::FILE;

pub const SPEC: Spec = spec(
    "git apply",
    "apply patches",
    "[<patch>...]",
    &[
        flag("", "check", "only see whether they apply"),
        flag("", "index", "apply them to the index too"),
        flag("", "cached", "apply them only to the index"),
        flag("R", "reverse", "undo them"),
        value("p", "", "drop this many components from paths (1)"),
        value("", "directory", "put this before paths"),
        value("", "include", "apply only to paths that match"),
        value("", "exclude", "pass over paths that match"),
        flag("", "stat", "show a graph of the changes instead"),
        flag("", "numstat", "count lines instead"),
        flag("", "summary", "list creations, deletions and renames instead"),
        flag("", "apply", "with those, apply them as well"),
        flag("", "recount", "do not trust the counts in hunk headers"),
        flag("", "unidiff-zero", "take hunks that have no context"),
        flag("", "ignore-whitespace", "ignore the amount of white space in context")
            .aliases(&["ignore-space-change"]),
        value("", "whitespace", "what to do about white space errors: nowarn, warn, fix, error or error-all"),
        flag("", "allow-empty", "accept input that has no patch"),
        flag("", "binary", "take binary patches, as always").aliases(&["allow-binary-replacement"]),
        flag("v", "verbose", "say what is done"),
        flag("3", "3way", "merge them in, if the blobs that they were made from are here"),
        flag("", "ours", "settle the conflicts of that with our lines"),
        flag("", "theirs", "settle them with the patch's"),
        flag("", "union", "settle them with both"),
        flag("", "reject", "apply the hunks that fit, and leave the others in .rej files"),
        value("C", "", "let context go, down to this many lines"),
        flag("N", "intent-to-add", "mark new files as git add -N does"),
        flag("", "no-add", "leave out the added lines"),
        flag("", "inaccurate-eof", "take each hunk to end without a newline"),
        flag("", "allow-overlap", "let a hunk change what another has"),
        flag("", "unsafe-paths", "no patch may leave the working directory, even with this"),
        value("", "build-fake-ancestor", "write an index of the blobs that they were made from instead"),
        QUIET,
        NUL,
    ],
);

/// What is done about white space errors.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Ignore,
    Warn,
    Fix,
    Fail,
}

struct Settings {
    spacing: Spacing,
    action: Action,
    /// A hunk without context is not tied to an end of the file.
    has_no_context: bool,
    least_context: usize,
    adds: bool,
    may_overlap: bool,
    allows_unsafe_paths: bool,
    rejects: bool,
    reverses: bool,
    verbose: bool,
    /// Whether anything is to be written.
    applies: bool,
    /// How to merge, if the patches are to be merged in.
    merge: Option<TextOptions>,
}

impl Settings {
    fn new(g: &Git, line: &Line) -> Result<Self> {
        let only_looks =
            line.last_of(&["stat", "numstat", "summary", "check", "build-fake-ancestor"]).is_some();
        let (applies, favour) =
            (!only_looks || line.has("apply"), line.last_of(&["ours", "theirs", "union"]));
        let action = match line.value("whitespace").or(g.config.get("apply.whitespace")) {
            None if !applies => Action::Ignore,
            None | Some(b"warn") => Action::Warn,
            Some(b"nowarn") => Action::Ignore,
            Some(b"fix" | b"strip") => Action::Fix,
            Some(b"error" | b"error-all") => Action::Fail,
            Some(other) => return Err(exit!(129, "error: unrecognized whitespace option '", other, "'")),
        };
        let is_loose = match g.config.get("apply.ignorewhitespace") {
            None | Some(b"no" | b"false" | b"never" | b"none") => false,
            Some(b"change") => true,
            Some(other) => {
                return Err(exit!(128, "error: unrecognized whitespace ignore option '", other, "'"));
            }
        };
        let mut merge =
            line.has("3way").then(|| TextOptions::new(g, [b"base", b"ours", b"theirs"])).transpose()?;
        match &mut merge {
            Some(_) if line.has("reject") => {
                return Err(exit!(128, "error: options '--reject' and '--3way' cannot be used together"));
            }
            Some(options) => {
                options.method.algorithm = hermitsh_engines::diff::Algorithm::Myers;
                options.favour = favour.map(|key| match key {
                    "ours" => Favour::Ours,
                    "theirs" => Favour::Theirs,
                    _ => Favour::Union,
                });
            }
            None if favour.is_some() => die!("--ours, --theirs, and --union require --3way"),
            None => {}
        }
        Ok(Self {
            spacing: if line.switch("ignore-whitespace").unwrap_or(is_loose) {
                Spacing::Amount
            } else {
                Spacing::Exact
            },
            action,
            has_no_context: line.has("unidiff-zero"),
            least_context: line.integer("C")?.unwrap_or(usize::MAX),
            adds: !line.has("no-add"),
            may_overlap: line.has("allow-overlap"),
            allows_unsafe_paths: line.has("unsafe-paths"),
            rejects: line.has("reject"),
            reverses: line.has("R"),
            verbose: line.has("v") || line.has("reject"),
            applies,
            merge,
        })
    }
}

/// Gives a patch its paths from the top of the work tree, and says whether it is wanted.
fn place(g: &Git, line: &Line, patch: &mut Patch) -> Result<bool> {
    let root = line.value("directory").unwrap_or_default();
    for name in patch.names.iter_mut().flatten() {
        *name = cat!(if patch.is_git { &[][..] } else { &g.prefix }, hermitsh_kernel::path::join(root, name));
        *name = name.strip_prefix(b"./").filter(|_| !root.is_empty()).unwrap_or(name).to_vec();
    }
    for given in line.options.iter().filter(|given| matches!(given.key, "include" | "exclude")) {
        if wildcard(given.bytes(), false, &g.meter)?.matches(patch.name(), &g.meter)? {
            return Ok(given.key == "include" && patch.name().starts_with(&g.prefix));
        }
    }
    Ok(!line.has("include") && patch.name().starts_with(&g.prefix))
}

fn title(g: &Git, patch: &Patch) -> Vec<u8> {
    match &patch.names {
        [Some(old), Some(new)] if old != new => cat!(g.quote(old), " => ", g.quote(new)),
        _ => g.quote(patch.name()).to_vec(),
    }
}

/// One run of the command.
struct Session<'a> {
    line: &'a Line,
    settings: Settings,
    faults: Faults,
    /// What is to be said on standard error.
    log: Vec<u8>,
}

impl Session<'_> {
    async fn flush(&mut self, g: &mut Git) {
        let text = std::mem::take(&mut self.log);
        g.p.write_stderr(if self.line.has("q") { b"" } else { &text }).await;
    }

    fn is_stopped(&self) -> bool {
        self.faults.count > 0 && self.settings.action == Action::Fail
    }

    /// Says how a patch went, and writes the hunks that did not fit beside its file. Gives whether there were any.
    async fn conclude(&mut self, g: &mut Git, patch: &Patch<'_>) -> Result<bool> {
        let (name, count) = (patch.name(), patch.hunks.iter().filter(|hunk| hunk.is_rejected).count());
        if count == 0 {
            put!(
                self.log,
                if self.settings.verbose {
                    cat!("Applied patch ", title(g, patch), " cleanly.\n")
                } else {
                    Vec::new()
                }
            );
            return Ok(false);
        }
        put!(self.log, "Applying patch ", title(g, patch), " with ", counted(count, "reject"), "...\n");
        let (file, mut text) =
            (cat!(name, ".rej"), cat!("diff a/", name, " b/", name, "\t(rejected hunks)\n"));
        for (number, hunk) in (1_usize..).zip(&patch.hunks) {
            match hunk.is_rejected {
                true => put!(self.log, "Rejected hunk #", number, ".\n"),
                false => put!(self.log, "Hunk #", number, " applied cleanly.\n"),
            }
            put!(text, if hunk.is_rejected { hunk.source.concat() } else { Vec::new() });
        }
        if g.p.lstat(&file).await.is_ok_and(|found| found.is_dir()) {
            put!(self.log, "error: cannot unlink '", file, "': Is a directory\n");
        } else {
            g.write_file(&file, FILE, &text).await?;
        }
        Ok(true)
    }

    /// Tries the patches of one input, writes them if that is wanted and possible, and gives the exit status.
    async fn apply(&mut self, g: &mut Git, source: &[u8], patches: &mut [Patch<'_>]) -> Result {
        let (line, index_option) = (self.line, self.line.last_of(&["index", "cached", "3way"]));
        if let Some(key) = index_option.filter(|_| g.dir.is_empty()) {
            return Err(exit!(128, "error: '--", key, "' outside a repository"));
        }
        let index = if index_option.is_some() { Some(g.index_to_edit().await?) } else { None };
        let (mut draft, mut fits) = (Draft::new(patches, index, !line.has("cached")), Vec::new());
        for patch in &mut *patches {
            if self.settings.verbose {
                put!(self.log, "Checking patch ", title(g, patch), "...\n");
            }
            let complaint = Box::pin(draft.take(g, patch, &self.settings, &mut self.log)).await?;
            self.faults.check_end(source, patch, &mut self.log);
            fits.push(complaint.map(|complaint| put!(self.log, "error: ", complaint, "\n")).is_none());
            self.flush(g).await;
        }
        let mut has_failed = fits.contains(&false);
        if self.settings.applies && !self.is_stopped() && (!has_failed || self.settings.rejects) {
            if line.has("N") && index_option.is_none() && !g.dir.is_empty() {
                Box::pin(draft.intend_to_add(g, patches)).await?;
            }
            let has_rejects = patches.iter().flat_map(|patch| &patch.hunks).any(|hunk| hunk.is_rejected);
            Box::pin(draft.write(g, !has_failed && !has_rejects)).await?;
            for at in (0..patches.len()).filter(|&at| fits[at]) {
                has_failed |= Box::pin(self.conclude(g, &patches[at])).await?;
            }
            draft.conflicts.keys().for_each(|path| put!(self.log, "U ", path, "\n"));
            if !draft.conflicts.is_empty() {
                has_failed = true;
                Box::pin(g.skip_rerere()).await;
            }
        }
        Ok(u8::from(has_failed))
    }

    async fn take_file(&mut self, g: &mut Git, file: &[u8]) -> Result {
        let (line, source) = (self.line, if file == b"-" { b"<stdin>" } else { file });
        let text = g
            .try_read(&g.typed_path(file))
            .await
            .map_err(|errno| exit!(128, "error: can't open patch '", file, "': ", errno))?;
        g.charge(
            text.len().saturating_mul(2).saturating_add(text.find_iter("\n").count().saturating_mul(200)),
        )?;
        let lines = text.lines_with_terminator().collect();
        let mut reader = Reader {
            lines,
            at: 0,
            strip: line.integer("p")?,
            prefix: g.prefix.clone(),
            recounts: line.has("recount"),
        };
        let (mut patches, mut is_empty) = (Vec::new(), true);
        while let Some(mut patch) = reader.next_patch()? {
            g.p.work(64).await;
            is_empty = false;
            if line.has("R") {
                patch.reverse();
            }
            if !place(g, line, &mut patch)? {
                put!(
                    self.log,
                    if self.settings.verbose {
                        cat!("Skipped patch '", title(g, &patch), "'.\n")
                    } else {
                        Vec::new()
                    }
                );
                continue;
            }
            patch.rule = g.whitespace_rule(patch.name()).await?;
            if patch
                .hunks
                .iter()
                .flat_map(|hunk| &hunk.lines)
                .any(|line| line.0 != b'+' && line.1.ends_with(b"\r\n"))
            {
                patch.rule.checks |= CR_AT_EOL;
            }
            self.faults.check_lines(source, &patch, self.settings.action, &mut self.log);
            if line.has("inaccurate-eof") {
                patch.hunks.iter_mut().for_each(parse::Hunk::drop_final_newline);
            }
            patches.push(patch);
        }
        if is_empty && !line.has("allow-empty") {
            return Err(exit!(128, "error: No valid patches in input (allow with \"--allow-empty\")"));
        } else if line.has("R") {
            patches.reverse();
        }
        let is_tried = line.has("check") || self.settings.applies && !self.is_stopped();
        if is_tried && Box::pin(self.apply(g, source, &mut patches)).await? != 0 {
            return Ok(1);
        } else if let Some(file) = line.value("build-fake-ancestor") {
            Box::pin(merge::build_ancestor(g, &patches, &g.typed_path(file))).await?;
        }
        Box::pin(report::show(g, line, &patches)).await.map(|()| 0)
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let shows_all = line.value("whitespace").or(g.config.get("apply.whitespace")) == Some(b"error-all");
    let faults = Faults { count: 0, added: 0, most: if shows_all { usize::MAX } else { 5 } };
    let mut session = Session { line: &line, settings: Settings::new(g, &line)?, faults, log: Vec::new() };
    let (mut files, mut status) = (line.words(), 0);
    files.extend(files.is_empty().then(|| cat!("-")));
    for file in files {
        status |= session.take_file(g, &file).await?;
        if status != 0 && !session.settings.rejects {
            break;
        }
    }
    if status == 0 {
        put!(session.log, session.faults.summary(session.settings.action, session.settings.applies));
    }
    session.flush(g).await;
    Ok(if status == 0 && session.is_stopped() { 128 } else { status })
}
