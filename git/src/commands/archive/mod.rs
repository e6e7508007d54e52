//! `git archive`.

mod formats;

use hermitsh_kernel::{Descriptor, OpenOptions, path};

use self::formats::Writer;
use super::prelude::*;
use crate::bytes::ancestors;
use crate::fail::refuse;
use crate::history::pretty::{Format, Pretty, Subject};
use crate::options::value;
use crate::repo::Data;
use crate::store::tree::{FILE, Files, Item, SUBMODULE, TREE, canonical_mode};
use crate::store::{Id, Kind, NULL};
use crate::work::attributes::Attribute;

const LEVELS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
const FORMATS: [&str; 4] = ["tar", "tgz", "tar.gz", "zip"];

const LEVEL_OPTIONS: [hermitsh_kernel::Opt; 10] = {
    let (mut all, mut at) = ([flag("0", "", "do not compress"); 10], 1);
    while at < all.len() {
        all[at] = flag(LEVELS[at], "", "compress at this level");
        at += 1;
    }
    all
};

pub const SPEC: Spec = spec(
    "git archive",
    "put the files of a tree in a tar or zip file",
    "<tree-ish> [<path>...]",
    tables!(
        &[
            value("", "format", "tar, tgz, tar.gz or zip"),
            flag("l", "list", "list the formats"),
            value("", "prefix", "put this before each path"),
            value("o", "output", "write to this file"),
            value("", "add-file", "add an untracked file"),
            value("", "add-virtual-file", "add PATH:CONTENTS"),
            value("", "mtime", "the time of the files"),
            flag("", "worktree-attributes", "go by the work tree's attributes"),
            flag("v", "verbose", "name each path"),
        ],
        &LEVEL_OPTIONS
    ),
);

/// An archive and where it goes.
struct Output {
    writer: Writer,
    file: Option<Descriptor>,
    is_verbose: bool,
}

impl Output {
    async fn send(&self, g: &mut Git, bytes: &[u8]) -> Result<()> {
        match &self.file {
            Some(file) => file.write(&g.p, bytes).await.map_err(|errno| fatal!("write error: ", errno)),
            None => Ok(g.p.write(bytes).await?),
        }
    }

    async fn add(&mut self, g: &mut Git, path: &[u8], item: Item, bytes: &[u8]) -> Result<()> {
        if self.is_verbose {
            tell!(g, path);
        }
        let ready = Data::new(self.writer.add(path, item, bytes, &g.meter)?, &g.meter)?;
        self.send(g, &ready).await
    }
}

/// Text with each `$Format:...$` filled in from a commit.
async fn substitute(g: &mut Git, mut text: &[u8], id: Id) -> Result<Data> {
    let (commit, pretty, mut out) = (g.commit(id).await?, Pretty::new(Format::Medium), Vec::new());
    while let Some((before, rest)) = text.split_once_str("$Format:")
        && let Some((format, rest)) = rest.split_once_str("$")
    {
        let subject = Subject { commit: &commit, parents: &commit.parents, side: '>', logged: None };
        put!(out, before, Box::pin(g.format_commit(format, &subject, &pretty)).await?);
        hermitsh_kernel::Metering::admit(&g.meter, out.len() * 2)?;
        text = rest;
    }
    Data::new(cat!(out, text), &g.meter)
}

/// The files that the paths pick. Attributes then come from the tree, unless the line says otherwise.
async fn choose(g: &mut Git, line: &Line, tree: Id, typed: &[Vec<u8>]) -> Result<Files> {
    let (mut files, paths) = (g.files(tree, &g.everything()).await?, g.pathspec_here(typed)?);
    if let Some(part) = paths.unmatched(files.keys())?.first().filter(|_| !typed.is_empty()) {
        die!("pathspec '", part.typed, "' did not match any files");
    }
    if !line.has("worktree-attributes") {
        let mut rules = Files::new();
        for dir in files.keys().flat_map(|file| ancestors(file).map(|dir| cat!(dir, "/"))).chain([Vec::new()])
        {
            let file = cat!(dir, ".gitattributes");
            rules.insert(file.clone(), files.get(&file).copied().unwrap_or(Item::ABSENT));
        }
        g.expect_attributes(&rules, false);
    }
    for file in Vec::from_iter(files.keys().cloned()) {
        if !paths.matches(&file)? {
            files.remove(&file);
        } else if !file.starts_with(&g.prefix) {
            die!("pathspec '", bstr::join(" ", typed), "' matches files outside the current directory");
        }
    }
    Ok(files)
}

/// Adds the files of a tree, and says whether none had to be left out.
async fn add_tree(
    g: &mut Git,
    out: &mut Output,
    prefix: &[u8],
    tree: Id,
    commit: Option<Id>,
    files: Files,
) -> Result<bool> {
    let (mut last, mut ignored, mut is_whole) = (Vec::new(), cat!("/"), true);
    for (file, item) in files {
        let dirs =
            ancestors(&file).map(|dir| (cat!(dir, "/"), None)).filter(|(dir, _)| !last.starts_with(dir));
        let own = (cat!(file, if item.mode == SUBMODULE { "/" } else { "" }), Some(item));
        for (path, item) in Vec::from_iter(dirs.chain([own])) {
            if path.starts_with(&ignored) || path.len() <= g.prefix.len() {
                continue;
            } else if g.attribute(&path, "export-ignore").await? == Attribute::Set {
                ignored = cat!(path::trim_slashes(&path), "/");
                continue;
            }
            let item = if let Some(item) = item { Some(item) } else { g.item_at(tree, &path).await? };
            let item = item.unwrap_or(Item { mode: TREE, id: NULL });
            let mut bytes = if item.kind() == Kind::Blob { g.blob(item.id).await? } else { Data::default() };
            if item.is_file() {
                if g.withholds(&path, item.id, &bytes).await {
                    g.tell_withheld(&path);
                    tell!(g, "error: cannot read '", path, "': Permission denied");
                    is_whole = false;
                    continue;
                }
                Box::pin(g.check_no_filter(&path, crate::work::filter::Direction::Smudge)).await?;
                bytes = Box::pin(g.smudge(&path, bytes)).await?;
                if let Some(id) = commit
                    && g.attribute(&path, "export-subst").await? == Attribute::Set
                {
                    bytes = Box::pin(substitute(g, &bytes, id)).await?;
                }
            }
            out.add(g, &cat!(prefix, path[g.prefix.len()..]), item, &bytes).await?;
        }
        last = file;
    }
    Ok(is_whole)
}

/// The files that options add, each with its path and mode.
async fn extra_files(g: &mut Git, line: &Line) -> Result<Vec<(Vec<u8>, u32, Data)>> {
    let (mut prefix, mut files) = (&b""[..], Vec::new());
    for given in &line.options {
        let text = given.bytes();
        match given.key {
            "prefix" => prefix = text,
            "add-file" => {
                let (file, missing) =
                    (g.typed_path(text), |errno| fatal!("cannot read '", text, "': ", errno));
                let mode = canonical_mode(0o100000 | g.p.stat(&file).await.map_err(missing)?.mode);
                files.push((
                    cat!(prefix, path::basename(text)),
                    mode,
                    g.try_read(&file).await.map_err(missing)?,
                ));
            }
            "add-virtual-file" => {
                let quoted = gix_quote::ansi_c::undo(text.as_bstr()).ok().filter(|_| text.starts_with(b"\""));
                let quoted =
                    quoted.and_then(|(name, end)| Some((name.to_vec(), text[end..].strip_prefix(b":")?)));
                let parts = quoted.or(text.split_once_str(":").map(|(name, rest)| (name.to_vec(), rest)));
                let (name, contents) = parts.ok_or_else(|| fatal!("missing colon: '", text, "'"))?;
                files.push((cat!(g.prefix, name), FILE, Data::new(contents.to_vec(), &g.meter)?));
            }
            _ => {}
        }
    }
    Ok(files)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, target) = (line.words(), line.value("o"));
    let is_ending = |name: &&str| target.is_some_and(|file| file.ends_with(&cat!(".", name)));
    let format =
        line.value("format").unwrap_or(FORMATS.into_iter().find(is_ending).unwrap_or("tar").as_bytes());
    let level = line.last_of(&LEVELS).and_then(|digit| digit.parse::<u32>().ok());
    let commands = g.config.0.iter().filter_map(|it| it.key.strip_prefix(b"tar.")?.strip_suffix(b".command"));
    if commands
        .clone()
        .any(|name| line.has("l") || name == format || target.is_some_and(|it| it.ends_with(name)))
    {
        return Err(crate::fail::refuse_with("the setting tar.<format>.command", "pipe a tar archive to it"));
    } else if line.has("l") {
        return if words.is_empty() {
            Ok(g.p.write(&cat!(FORMATS.join("\n"), "\n")).await.map(|()| 0)?)
        } else {
            Err(line.usage())
        };
    }
    let Some((name, paths)) = words.split_first() else { return Err(line.usage()) };
    g.need_repository()?;
    if !FORMATS.iter().any(|known| known.as_bytes() == format) {
        die!("Unknown archive format '", format, "'");
    } else if let Some(level) = level.filter(|_| format == b"tar") {
        die!("Argument not supported for format 'tar': -", level);
    }
    let id = g.resolve(name).await?.ok_or_else(|| fatal!("not a valid object name: ", name))?;
    let tree = g.peel(id, Some(Kind::Tree)).await?.ok_or_else(|| fatal!("not a tree object: ", id))?;
    let commit = g.peel(id, Some(Kind::Commit)).await?;
    let time = match (line.value("mtime"), commit) {
        (Some(date), _) => g.parse_moment(date)?,
        (None, Some(id)) => g.commit(id).await?.time,
        (None, None) => g.now().seconds,
    };
    let umask = match g.config.get("tar.umask").unwrap_or(b"002") {
        b"user" => g.p.fs().umask(),
        text @ [b'0', ..] if let Some(mask) = crate::bytes::octal(text) => mask,
        text => crate::bytes::number(text).ok_or_else(|| refuse("this value of tar.umask"))?,
    };
    let (files, extra) =
        (Box::pin(choose(g, &line, tree, paths)).await?, Box::pin(extra_files(g, &line)).await?);
    let mut out = Output {
        writer: Writer::new(format, level.unwrap_or(6), time, umask, commit, &g.meter),
        file: None,
        is_verbose: line.has("v"),
    };
    if let Some(file) = target {
        let opened = g.p.open(&g.typed_path(file), OpenOptions::WRITE).await;
        out.file = Some(opened.map_err(|errno| fatal!("could not open '", file, "' for writing: ", errno))?);
    }
    let prefix = line.value("prefix").unwrap_or_default();
    if prefix.ends_with(b"/") {
        out.add(g, &path::join(path::trim_slashes(prefix), b""), Item { mode: TREE, id: tree }, b"").await?;
    }
    let is_whole = Box::pin(add_tree(g, &mut out, prefix, tree, commit, files)).await?;
    for (path, mode, bytes) in extra {
        out.add(g, &path, Item { mode, id: NULL }, &bytes).await?;
    }
    let rest = out.writer.finish(&g.meter)?;
    out.send(g, &rest).await.map(|()| u8::from(!is_whole))
}
