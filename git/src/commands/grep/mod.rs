//! `git grep`.

mod expression;
mod search;

use hermitsh_engines::regex::Extent;
use hermitsh_kernel::Opt;

use self::expression::{Expression, Token};
use self::search::Grep;
use super::prelude::*;
use crate::options::{COLORED, NO_COLOR, QUIET, value};
use crate::pathspec::Pathspec;
use crate::pattern::by_line;
use crate::store::tree::{FILE, Files, Item, SUBMODULE};
use crate::store::{Kind, NULL};
use crate::work::ignore::ignores;
use crate::work::index::{ASSUMED_UNCHANGED, INTENDED, SKIPPED};
use crate::work::untracked::Search;

pub const SPEC: Spec = spec(
    "git grep",
    "search tracked files",
    "<pattern> [<revision>...] [[--] <pathspec>...]",
    &[
        value("e", "", "a pattern"),
        value("f", "", "a file of patterns"),
        flag("", "and", "a line must match the patterns on both sides of this"),
        flag("", "or", "it may match either (the default)"),
        flag("", "not", "it must not match the next; ( and ) make groups"),
        flag("", "all-match", "a file must have a match for every pattern"),
        flag("G", "basic-regexp", "patterns are basic expressions (the default)"),
        flag("E", "extended-regexp", "they are extended expressions"),
        flag("F", "fixed-strings", "they are plain text"),
        flag("P", "perl-regexp", "they are Perl expressions"),
        flag("i", "ignore-case", "ignore case"),
        flag("w", "word-regexp", "match whole words"),
        flag("v", "invert-match", "show the lines that do not match"),
        flag("n", "line-number", "show line numbers"),
        flag("", "column", "show the column of the first match"),
        flag("o", "only-matching", "show only what matches"),
        flag("c", "count", "count lines"),
        flag("l", "files-with-matches", "list the files that match").aliases(&["name-only"]),
        flag("L", "files-without-match", "list those that do not"),
        flag("h", "", "leave out file names"),
        flag("H", "", "show them (the default)"),
        flag("", "full-name", "show them from the top"),
        flag("", "heading", "show each once, above its lines"),
        flag("", "break", "put a blank line between files"),
        flag("z", "null", "put NUL after them"),
        value("A", "after-context", "show this many lines after"),
        value("B", "before-context", "show this many lines before"),
        value("C", "context", "both; also -NUMBER"),
        flag("p", "show-function", "show the line that starts each match's function"),
        flag("W", "function-context", "show the whole function"),
        value("m", "max-count", "stop after this many lines of a file"),
        flag("a", "text", "search binary files as text"),
        flag("I", "", "pass over binary files"),
        flag("r", "recursive", "search subdirectories (the default)"),
        flag("", "no-recursive", "do not"),
        value("", "max-depth", "go down this many directories at most"),
        flag("", "cached", "search the index"),
        flag("", "untracked", "search untracked files too"),
        flag("", "no-index", "search all files, whether or not there is a repository"),
        flag("", "exclude-standard", "with those two, leave out ignored files"),
        flag("", "no-textconv", "run no program to convert (the default)"),
        flag("", "no-recurse-submodules", "leave out submodules (the default)"),
        Opt::refused("", "textconv", "search what the converter prints"),
        Opt::refused("", "recurse-submodules", "run git -C SUBMODULE grep"),
        value("", "threads", "has no effect on the result"),
        QUIET,
        COLORED,
        NO_COLOR,
    ],
);

/// A file that is read from the work tree, and not from an object.
const ON_DISK: Item = Item { mode: FILE, id: NULL };

fn add_patterns(tokens: &mut Vec<Token>, text: &[u8], origin: &'static str) {
    let lines = text.split_str("\n").filter(|line| !line.is_empty() || origin != "-f option");
    tokens.extend(lines.map(|line| Token::Pattern(line.to_vec(), origin)));
}

/// The patterns and operators that options give, and the operands that are no parentheses.
async fn tokens(g: &mut Git, line: &Line) -> Result<(Vec<Token>, Vec<Vec<u8>>)> {
    let (mut tokens, mut operands, mut options) = (Vec::new(), Vec::new(), line.options.iter().peekable());
    for at in 0..=line.operands.len() {
        while let Some(given) = options.next_if(|given| given.position <= at) {
            let text = given.bytes();
            match given.key {
                "e" => add_patterns(&mut tokens, text, "-e option"),
                "f" => {
                    let read = g.try_read(&g.typed_path(text)).await;
                    let text = read.map_err(|errno| fatal!("cannot open '", text, "': ", errno))?;
                    g.charge(text.len().saturating_mul(64))?;
                    add_patterns(&mut tokens, &text.replace("\r\n", "\n"), "-f option");
                }
                "and" => tokens.push(Token::And),
                "not" => tokens.push(Token::Not),
                _ => {}
            }
        }
        match line.operands.get(at).map(|word| &word[..]) {
            Some(b"(") if operands.is_empty() => tokens.push(Token::Open),
            Some(b")") if operands.is_empty() => tokens.push(Token::Close),
            word => operands.extend(word.map(<[u8]>::to_vec)),
        }
    }
    Ok((tokens, operands))
}

/// Every file below the working directory, other repositories included.
async fn all_files(g: &mut Git, paths: &Pathspec, skips_ignored: bool) -> Result<Files> {
    let (mut files, mut pending) = (Files::new(), vec![Vec::new()]);
    while let Some(dir) = pending.pop() {
        for entry in g.listing(&dir).await?.iter().filter(|entry| entry.name != b".git") {
            let (path, is_dir) = (cat!(dir, entry.name), entry.metadata.is_dir());
            g.charge(path.len())?;
            if skips_ignored && ignores(&g.own_ignore_rule(&path, is_dir).await?) {
                continue;
            } else if !is_dir {
                files.insert(path, ON_DISK);
            } else if paths.reaches(&cat!(path, "/")) {
                pending.push(cat!(path, "/"));
            }
        }
    }
    Ok(files)
}

/// The files of the index, and the untracked ones if they are wanted.
async fn tracked_files(g: &mut Git, line: &Line, paths: &Pathspec) -> Result<Files> {
    let (index, is_cached, mut files) = (g.index().await?, line.has("cached"), Files::new());
    for (path, stage, entry) in index.staged() {
        let is_stored = is_cached || entry.is(ASSUMED_UNCHANGED) || entry.item.mode == SUBMODULE;
        if is_stored && stage == 0 && !entry.is(INTENDED) {
            files.insert(path.clone(), entry.item);
        } else if !is_stored && !entry.is(SKIPPED) {
            files.insert(path.clone(), ON_DISK);
        }
    }
    if line.has("untracked") {
        let search = Search { standard: line.switch("exclude-standard") != Some(false), ..Search::default() };
        files
            .extend(g.untracked(&index, paths, &search).await?.untracked.into_iter().map(|it| (it, ON_DISK)));
    }
    Ok(files)
}

/// Whether a file is at most `depth` directories below a pathspec that picks it.
fn is_within(g: &Git, paths: &Pathspec, path: &[u8], depth: usize) -> Result<bool> {
    let is_near =
        |skipped: usize| path.get(skipped + 1..).unwrap_or_default().find_iter("/").count() <= depth;
    for part in paths.parts.iter().filter(|part| !part.excludes) {
        if part.matches(path, &g.meter)?
            && (!part.is_literal()
                || is_near(part.path.len().saturating_sub(usize::from(part.path.ends_with(b"/")))))
        {
            return Ok(true);
        }
    }
    Ok(paths.is_empty() && is_near(0))
}

async fn search_files(
    g: &mut Git,
    grep: &mut Grep<'_>,
    line: &Line,
    label: &[u8],
    files: Files,
    paths: &Pathspec,
) -> Result<bool> {
    let depth = match line.last_of(&["recursive", "no-recursive", "max-depth"]) {
        Some("no-recursive") => Some(0),
        Some("max-depth") => line.integer::<i64>("max-depth")?.and_then(|depth| depth.try_into().ok()),
        _ => None,
    };
    let recurses = !line.has("no-recurse-submodules") && g.config.flag("submodule.recurse") == Some(true);
    let mut has_found = false;
    for (path, item) in files {
        if !paths.matches(&path)? || !depth.map_or(Ok(true), |depth| is_within(g, paths, &path, depth))? {
            continue;
        }
        let text = match item.id {
            _ if item.mode == SUBMODULE && recurses => {
                g.inexact("submodule.recurse is not followed, so submodules were not searched");
                continue;
            }
            _ if !item.is_file() => continue,
            NULL if Box::pin(g.p.fs().withholds(&path)).await => continue,
            NULL if !g.file_at(&path).await?.is_some_and(|found| found.is_file()) => continue,
            NULL => g.read(&path).await?.unwrap_or_default(),
            id => g.blob(id).await?,
        };
        if item.id != NULL && g.withholds(&path, item.id, &text).await {
            g.tell_withheld(&path);
            continue;
        }
        has_found |= grep.search(g, label, &path, &text).await?;
        if has_found && line.has("q") {
            break;
        }
    }
    Ok(has_found)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let falls_back = g.dir.is_empty() && g.config.flag("grep.fallbacktonoindex") == Some(true);
    let no_index = line.has("no-index") || falls_back;
    if !no_index {
        g.need_repository()?;
    }
    let ((mut tokens, mut operands), mut after) = (tokens(g, &line).await?, line.paths.clone());
    if tokens.is_empty() && !line.has("f") {
        if operands.is_empty() {
            operands = after.take().unwrap_or_default();
            let dashes = operands.iter().position(|word| word == b"--");
            after = dashes.map(|at| operands.drain(at..).skip(1).collect());
        }
        let first = operands.drain(..operands.len().min(1)).next();
        add_patterns(&mut tokens, &first.ok_or_else(|| fatal!("no pattern given"))?, "command line");
    }
    let mut options = by_line(g.pattern_syntax(&line)?, line.has("i"));
    options.extent = if line.has("w") { Extent::Word } else { Extent::Any };
    let mut grep = Grep::new(g, &line, Expression::parse(tokens, &options, &g.meter)?)?;
    let (mut objects, mut words, has_revisions) =
        (Vec::new(), Vec::new(), !no_index && !line.has("untracked"));
    for word in operands {
        match if has_revisions && words.is_empty() { g.resolve(&word).await? } else { None } {
            Some(id) if after.is_some() => objects.push((word, id)),
            Some(id) => g.check_is_not_path(&word).await.map(|()| objects.push((word, id)))?,
            None if after.is_some() && has_revisions => die!("unable to resolve revision: ", word),
            None if after.is_some() => die!("--no-index or --untracked cannot be used with revs"),
            None => {
                words.push(g.check_is_path(&word, has_revisions && words.is_empty()).await.map(|()| word)?)
            }
        }
    }
    words.extend(after.unwrap_or_default());
    if let Some(word) = words.iter().find(|word| g.dir.is_empty() && g.tree_path(word).is_err()) {
        die!("'", word, "' is outside the directory tree");
    }
    let (paths, mut has_found) = (g.pathspec_here(&words)?, false);
    let sources = Vec::from_iter(["no-index", "untracked", "cached"].into_iter().filter(|key| line.has(key)));
    if let [first, second, ..] = sources[..] {
        die!("options '--", first, "' and '--", second, "' cannot be used together");
    } else if has_revisions && line.switch("exclude-standard").is_some() {
        die!("--[no-]exclude-standard cannot be used for tracked contents");
    } else if line.has("cached") && !objects.is_empty() {
        die!("both --cached and trees are given");
    } else if objects.is_empty() {
        if !no_index && !line.has("cached") {
            g.need_work_tree()?;
        }
        let files = match no_index {
            true => all_files(g, &paths, line.has("exclude-standard")).await?,
            false => tracked_files(g, &line, &paths).await?,
        };
        has_found = Box::pin(search_files(g, &mut grep, &line, b"", files, &paths)).await?;
    }
    for (name, id) in objects {
        has_found |= match g.peel(id, Some(Kind::Tree)).await? {
            Some(tree) => {
                let files = g.files(tree, &paths).await?;
                Box::pin(search_files(g, &mut grep, &line, &cat!(name, ":"), files, &paths)).await?
            }
            None => {
                let text = g.blob(id).await?;
                g.check_readable(&name, id, &text).await?;
                Box::pin(grep.search(g, &name, b"", &text)).await?
            }
        };
    }
    Ok(u8::from(!has_found))
}
