//! `git merge-file`.

use hermitsh_engines::diff::Algorithm;

use hermitsh_kernel::OpenOptions;

use crate::bytes::is_binary;
use crate::commands::prelude::*;
use crate::diff::options::algorithm;
use crate::merge::text::{Favour, Style, TextOptions};
use crate::options::{QUIET, value};
use crate::repo::Data;
use crate::store::Kind;

pub const SPEC: Spec = spec(
    "git merge-file",
    "merge the changes from a base to another file into the current one",
    "<current> <base> <other>",
    &[
        flag("p", "stdout", "print the result, and change no file"),
        value("L", "", "a name for the markers, for each file in turn"),
        flag("", "diff3", "show the base in conflicts"),
        flag("", "zdiff3", "the same, without the lines that both sides share"),
        flag("", "ours", "settle conflicts for the current file"),
        flag("", "theirs", "settle them for the other"),
        flag("", "union", "keep the lines of both"),
        value("", "marker-size", "the length of markers"),
        value("", "diff-algorithm", "myers, minimal, patience or histogram"),
        flag("", "object-id", "take the names of blobs, and print that of the result"),
        QUIET,
    ],
);

async fn load(g: &mut Git, line: &Line, name: &[u8]) -> Result<Data> {
    let text = if line.has("object-id") {
        g.need_repository()?;
        let id =
            g.resolve(name).await?.ok_or_else(|| exit!(255, "error: object '", name, "' does not exist"))?;
        let bytes = g.blob(id).await?;
        g.check_readable(name, id, &bytes).await?;
        bytes
    } else {
        let read = g.try_read(&g.typed_path(name)).await;
        read.map_err(|errno| exit!(255, "error: Could not stat ", name, ": ", errno))?
    };
    if is_binary(&text) {
        return Err(exit!(255, "error: Cannot merge binary files: ", name));
    }
    Ok(text)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (names, given) = (line.words(), Vec::from_iter(line.values("L")));
    if names.len() != 3 || given.len() > 3 {
        return Err(line.usage());
    }
    let mut options = TextOptions::new(g, [1, 0, 2].map(|at| given.get(at).copied().unwrap_or(&names[at])))?;
    options.method.algorithm = line.value("diff-algorithm").map_or(Ok(Algorithm::Myers), algorithm)?;
    options.style = line
        .last_of(&["diff3", "zdiff3"])
        .and_then(|name| Style::named(name.as_bytes()))
        .unwrap_or(options.style);
    options.marker_size = line.integer::<u16>("marker-size")?.filter(|&size| size > 0).map_or(7, usize::from);
    options.joins_over_punctuation = true;
    options.favour = line.last_of(&["ours", "theirs", "union"]).map(|name| match name {
        "ours" => Favour::Ours,
        "theirs" => Favour::Theirs,
        _ => Favour::Union,
    });
    let mut texts = Vec::new();
    for name in &names {
        texts.push(load(g, &line, name).await?);
    }
    let merged = g.merge_lines([&texts[1], &texts[0], &texts[2]], &options).await?;
    if line.has("p") {
        g.p.write(&merged.bytes).await?;
    } else if line.has("object-id") {
        say!(g, g.put_object(Kind::Blob, &merged.bytes).await?, "\n");
    } else {
        let (file, p) = (g.typed_path(&names[0]), &g.p);
        let written = async { p.open(&file, OpenOptions::WRITE).await?.write(p, &merged.bytes).await }.await;
        written.map_err(|errno| exit!(255, "error: Could not open ", names[0], " for writing: ", errno))?;
    }
    Ok(merged.conflicts.min(127) as u8)
}
