//! `git rev-parse`, whose words are answered in order.

use hermitsh_kernel::{Parsing, path};

use super::prelude::*;
use crate::bytes::{number, relative};
use crate::fail::refuse;
use crate::history::select::Named;
use crate::options::optional;
use crate::store::Id;

pub const SPEC: Spec = spec(
    "git rev-parse",
    "turn names into ids, and describe the repository",
    "<argument>...",
    &[
        flag("", "verify", "want exactly one name"),
        flag("q", "quiet", "with that, fail in silence"),
        optional("", "short", "the same, and shorten its id"),
        flag("", "abbrev-ref", "show the short names of references"),
        flag("", "symbolic-full-name", "show their full names"),
        flag("", "symbolic", "show names as they are given"),
        flag("", "all", "list every reference; also --branches, --tags and --remotes"),
        flag("", "show-toplevel", "the work tree; also --show-prefix and --show-cdup"),
        flag("", "git-dir", "the repository; also --absolute-git-dir, --git-common-dir and --git-path NAME"),
        flag(
            "",
            "is-inside-work-tree",
            "also --is-inside-git-dir, --is-bare-repository and --is-shallow-repository",
        ),
    ],
)
.parsing(Parsing::Raw);

#[derive(Default)]
struct Style<'a> {
    digits: Option<Option<usize>>,
    names: Option<&'a [u8]>,
}

async fn show(g: &mut Git, style: &Style<'_>, name: &[u8], id: Id, is_hidden: bool) -> Result<()> {
    let text = match style.names {
        None => g.abbreviate(id, style.digits.unwrap_or(Some(40))).await?.into(),
        Some(b"--symbolic") => name.to_vec(),
        Some(option) => {
            let Some(full) = g.full_ref_name(name).await? else { return Ok(()) };
            let full = g.resolve_ref(&full).await?.name;
            if option == b"--abbrev-ref" { g.shorten_ref(&full).await? } else { full }
        }
    };
    say!(g, if is_hidden { "^" } else { "" }, text, "\n");
    Ok(())
}

async fn fact(g: &mut Git, option: &[u8]) -> Result<Option<Vec<u8>>> {
    let is_inside = g.top.as_ref().is_some_and(|top| path::strip(&g.cwd, top).is_some());
    Ok(Some(match option {
        b"--show-toplevel" => g.need_work_tree().map(|()| g.top.clone().unwrap_or_default())?,
        b"--show-prefix" => g.prefix.clone(),
        b"--show-cdup" => "../".repeat(path::components(&g.prefix).count()).into(),
        b"--git-dir" if let Some(named) = g.env("GIT_DIR") => named.to_vec(),
        b"--git-dir" | b"--git-common-dir" if g.cwd == g.dir => cat!("."),
        b"--git-dir" if g.prefix.is_empty() && g.shown_path(&cat!(g.dir, "/.")) == b".git/." => cat!(".git"),
        b"--git-dir" | b"--absolute-git-dir" => g.dir.clone(),
        b"--git-common-dir" if g.shown_path(&cat!(g.common, "/.")) == b".git/." => {
            relative(b".git", &g.prefix)
        }
        b"--git-common-dir" => g.common.clone(),
        b"--is-inside-work-tree" => is_inside.to_string().into(),
        b"--is-inside-git-dir" => path::strip(&g.cwd, &g.dir).is_some().to_string().into(),
        b"--is-bare-repository" => {
            (g.top.is_none() && g.config.flag("core.bare") != Some(false)).to_string().into()
        }
        b"--is-shallow-repository" => g.exists(&g.path("shallow")).await.to_string().into(),
        b"--show-object-format" => cat!("sha1"),
        b"--show-ref-format" => cat!("files"),
        _ => return Ok(None),
    }))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut style, mut verifies, mut quiet, mut not, mut in_paths) =
        (Style::default(), false, false, false, false);
    let (mut words, mut verified) = (line.operands.iter(), Named::default());
    let not_single = |quiet| if quiet { Ok(1) } else { Err(fatal!("Needed a single revision")) };
    while let Some(word) = words.next() {
        let (option, value) = word.split_once_str("=").unwrap_or((word, b""));
        match option {
            _ if in_paths => say!(g, word, "\n"),
            b"--" if verifies => break,
            b"--" => {
                in_paths = true;
                say!(g, "--\n");
            }
            b"--verify" => verifies = true,
            b"-q" | b"--quiet" => quiet = true,
            b"--not" => not = !not,
            b"--short" => (verifies, style.digits) = (true, Some(number(value))),
            b"--abbrev-ref" => style.names = Some(option),
            b"--symbolic" | b"--symbolic-full-name" => {
                style.names = style.names.filter(|&name| name == b"--abbrev-ref").or(Some(option))
            }
            b"--git-path" => {
                let file = g.shown_path(
                    &g.path(words.next().ok_or_else(|| fatal!("--git-path requires an argument"))?),
                );
                say!(g, if file.starts_with(b"/") { file } else { relative(&file, &g.prefix) }, "\n");
            }
            b"--all" | b"--branches" | b"--tags" | b"--remotes" if value.is_empty() => {
                let dir = cat!("refs/", option[2..].replace("all", "").replace("branches", "heads"), "/")
                    .replace("//", "/");
                for (name, id) in g.list_refs(&dir).await? {
                    show(g, &style, if option == b"--all" { &name } else { &name[dir.len()..] }, id, not)
                        .await?;
                }
            }
            [b'-', ..] => say!(
                g,
                fact(g, word).await?.ok_or_else(|| refuse(format_args!("option '{}'", word.as_bstr())))?,
                "\n"
            ),
            _ if verifies => match g.add_revision(&mut verified, word, not).await {
                Ok(true) => {}
                Err(failure) if !quiet || matches!(failure, crate::fail::Fail::Kernel(_)) => {
                    return Err(failure);
                }
                _ => return not_single(quiet),
            },
            _ => {
                let mut named = Named::default();
                if !g.add_revision(&mut named, word, not).await? {
                    say!(g, word, "\n");
                    g.check_is_path(word, true).await?;
                }
                if word.contains_str("..") || word.ends_with(b"^!") {
                    named.revisions.reverse();
                }
                for revision in named.revisions {
                    show(g, &style, &revision.name, revision.id, revision.is_hidden).await?;
                }
            }
        }
    }
    match &verified.revisions[..] {
        [only] => show(g, &style, &only.name, only.id, only.is_hidden).await.map(|()| 0),
        _ if verifies => not_single(quiet),
        _ => Ok(0),
    }
}
