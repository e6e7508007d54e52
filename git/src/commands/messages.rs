//! `git stripspace` and `git interpret-trailers`, which edit the text of messages.

use hermitsh_kernel::Metering;

use super::prelude::*;
use crate::message::strip;
use crate::options::value;
use crate::trailers::{Syntax, choice};

pub const STRIPSPACE: Spec = spec(
    "git stripspace",
    "clean standard input as a commit's message is cleaned",
    "",
    &[
        flag("s", "strip-comments", "remove comments too"),
        flag("c", "comment-lines", "make each line a comment instead"),
    ],
);

pub const TRAILERS: Spec = spec(
    "git interpret-trailers",
    "add or list the Key: value lines that end a message",
    "[<file>...]",
    &[
        value("", "trailer", "add this one"),
        value("", "where", "put those that follow at the end or start, or after or before their like"),
        value("", "if-exists", "addIfDifferentNeighbor, addIfDifferent, add, replace or doNothing"),
        value("", "if-missing", "add or doNothing"),
        flag("", "no-where", "go by the settings again"),
        flag("", "no-if-exists", "go by the settings again"),
        flag("", "no-if-missing", "go by the settings again"),
        flag("", "in-place", "change the files"),
        flag("", "trim-empty", "leave out trailers without a value"),
        flag("", "only-trailers", "show nothing else"),
        flag("", "only-input", "add none"),
        flag("", "unfold", "put each on one line"),
        flag("", "parse", "all three of those"),
        flag("", "no-divider", "let no line of --- end the message"),
    ],
);

pub async fn stripspace(g: &mut Git, line: Line) -> Result {
    if !line.words().is_empty() || line.has("s") && line.has("c") {
        return Err(line.usage());
    }
    let text = g.read_stdin().await?;
    g.charge(text.len().saturating_mul(g.comment_sign().len() + 3))?;
    say!(
        g,
        if line.has("c") {
            g.commented(&*text)
        } else {
            strip(&text, line.has("s").then(|| g.comment_sign()))
        }
    );
    Ok(0)
}

fn interpret(g: &Git, line: &Line, text: &[u8]) -> Result<Vec<u8>> {
    let has = |key| line.has(key) || line.has("parse");
    if has("only-input") && line.has("trailer") {
        return Err(exit!(129, "fatal: --trailer with --only-input does not make sense"));
    }
    let syntax =
        if has("only-input") { Syntax::new(&g.config, g.comment_sign()) } else { g.trailer_syntax()? };
    let block = syntax.block(text, !line.has("no-divider"));
    let (mut all, mut overrides) = (syntax.parse(&text[block.clone()]), [None; 3]);
    for given in &line.options {
        let name = given.key.strip_prefix("no-").unwrap_or(given.key);
        if let Some(policy) = ["where", "if-exists", "if-missing"].iter().position(|&key| key == name) {
            overrides[policy] = given.value.as_deref();
            if overrides[policy].is_some_and(|text| choice(policy, text).is_none()) {
                return Err(exit!(129, "error: unknown value '", given.bytes(), "' for --", name));
            }
        } else if name == "trailer" {
            g.meter.spend(all.len())?;
            syntax.add(&mut all, given.bytes(), overrides)?;
        }
    }
    all.retain(|it| {
        if it.key.is_empty() {
            !has("only-trailers")
        } else {
            !it.value.is_empty() || !line.has("trim-empty")
        }
    });
    for trailer in all.iter_mut().filter(|trailer| has("unfold") && !trailer.key.is_empty()) {
        trailer.value = bstr::join(" ", trailer.value.lines().map(<[u8]>::trim_ascii_start));
    }
    Ok(if has("only-trailers") {
        all.iter().flat_map(|it| syntax.line(it)).collect()
    } else {
        syntax.rewrite(text, block, &all)
    })
}

pub async fn trailers(g: &mut Git, line: Line) -> Result {
    let mut files = line.words();
    if files.is_empty() && line.has("in-place") {
        die!("no input file given for in-place editing");
    }
    files.extend(files.is_empty().then(|| cat!("-")));
    for name in files {
        let (file, mark) = (g.typed_path(&name), g.charged());
        let text = g
            .try_read(&file)
            .await
            .map_err(|errno| fatal!("could not read input file '", name, "': ", errno))?;
        g.charge(text.len().saturating_mul(4) + 64 * text.lines().count())?;
        let text = interpret(g, &line, &text)?;
        match g.p.stat(&file).await.ok().filter(|_| line.has("in-place")) {
            Some(old) if old.mode & 0o200 == 0 => die!("file ", name, " is not writable by user"),
            Some(old) => g.write(&file, &text, old.mode & 0o777).await?,
            None => say!(g, text),
        }
        g.release(mark);
    }
    Ok(0)
}
