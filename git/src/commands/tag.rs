//! `git tag`.

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::padded;
use crate::column::Columns;
use crate::options::{optional, value};
use crate::ref_list;
use crate::refs::{is_valid, plain};
use crate::store::object::{skip_blank_lines, split_message};
use crate::store::{Id, Kind};

pub const SPEC: Spec = spec(
    "git tag",
    "list, make and delete tags",
    "[<tag> [<commit>]]",
    tables!(
        &[
            flag("l", "list", "list those that match"),
            optional("n", "", "show this many lines of each message"),
            flag("a", "annotate", "make a tag object"),
            value("m", "message", "a paragraph of its message"),
            value("F", "file", "a file that holds its message"),
            value("", "cleanup", "strip, whitespace or verbatim"),
            flag("e", "edit", "edit its message"),
            value("", "trailer", "add this trailer to it"),
            flag("", "create-reflog", "keep a log of the tag"),
            Opt::refused("v", "verify", "no program is run to verify"),
            flag("f", "force", "replace a tag"),
            flag("d", "delete", "delete tags"),
            crate::options::optional("", "column", "list in columns, in this style"),
            ref_list::IGNORE_CASE,
            flag("", "no-sign", "do not sign"),
            Opt::refused("s", "sign", "no program is run to sign"),
        ],
        ref_list::OPTIONS
    ),
)
.rewrite(ref_list::attach_commits);

async fn list(g: &mut Git, line: &Line) -> Result {
    let mut refs = Vec::new();
    for (name, id) in g.list_refs(b"refs/tags/").await? {
        refs.extend(ref_list::is_listed(g, line, plain(&name))?.then_some((name, id)));
    }
    let count = line.integer("n")?.unwrap_or(usize::from(line.has("n")));
    let refs = g.arrange_refs(refs, line, "tag.sort").await?;
    if count == 0 && !line.has("format") {
        let names = refs.iter().map(|(name, _)| plain(name).to_vec()).collect();
        for text in Columns::new(g, "tag", Some(line))?.lines(g, names, 0, 2)? {
            say!(g, text, "\n");
        }
        return Ok(0);
    }
    for (name, id) in refs {
        if let Some(format) = line.value("format") {
            g.show_ref(format, &name, id).await?;
            continue;
        }
        let (kind, data) = g.object(id).await?;
        let message = if matches!(kind, Kind::Tag | Kind::Commit) {
            skip_blank_lines(split_message(&data).1)
        } else {
            b""
        };
        let lines = message.lines().take_while(|line| !line.starts_with(b"-----BEGIN ")).take(count);
        say!(g, padded(plain(&name), 15), " ", bstr::join("\n    ", lines), "\n");
    }
    Ok(0)
}

/// The message of a tag object. The editor starts from what was given, or else from that of the `old` tag.
async fn message(
    g: &mut Git,
    line: &Line,
    name: &[u8],
    given: Option<Vec<u8>>,
    old: Option<Id>,
) -> Result<Vec<u8>> {
    let old =
        if let Some(old) = old { Some(g.object(old).await?).filter(|old| old.0 == Kind::Tag) } else { None };
    let old = old
        .map(|(_, data)| split_message(&data).1.split_str("-----BEGIN ").next().unwrap_or_default().to_vec());
    let (mut text, is_given) = (given.clone().or(old.clone()).unwrap_or(cat!("\n")), given.is_some());
    if !is_given && old.is_none() {
        let sign = g.comment_sign();
        let rule = match line.value("cleanup") {
            None | Some(b"strip") => "ignored.",
            _ => "kept; you may remove them yourself if you want to.",
        };
        put!(
            text,
            g.commented(cat!(
                "\nWrite a message for tag:\n  ",
                name,
                "\nLines starting with '",
                sign,
                "' will be ",
                rule
            ))
        );
    }
    if line.has("trailer") {
        text = g.with_trailers(&text, &Vec::from_iter(line.values("trailer")))?;
    }
    if !is_given || line.has("e") {
        text = g.edit_message("TAG_EDITMSG", &text).await?;
    }
    let text = g.clean_message(&text, line.value("cleanup"), true)?;
    if text.is_empty() && !is_given { Err(fatal!("no tag message?")) } else { Ok(text) }
}

async fn create(g: &mut Git, line: &Line, name: &[u8], target: &[u8]) -> Result {
    let mut id =
        g.resolve(target).await?.ok_or_else(|| fatal!("Failed to resolve '", target, "' as a valid ref."))?;
    let full = cat!("refs/tags/", name);
    let (old, (kind, _)) = (g.ref_id(&full).await?, g.object(id).await?);
    if name.starts_with(b"-") || !is_valid(&full) {
        die!("'", name, "' is not a valid tag name.");
    } else if old.is_some() && !line.has("f") {
        die!("tag '", name, "' already exists");
    } else if g.config.flag("tag.gpgsign") == Some(true) && !line.has("no-sign") {
        return Err(crate::fail::refuse_with("signing, which tag.gpgSign asks for,", "add --no-sign"));
    }
    let given = g.given_message(line).await?;
    let what = match kind {
        Kind::Commit => g.commit(id).await.and_then(|commit| {
            let date = crate::date::Date { seconds: commit.time, zone: 0 };
            Ok(cat!(commit.subject(), ", ", g.show_date(date, &crate::date::Style::named("short"))?))
        })?,
        Kind::Tag => cat!("other tag object"),
        other => cat!(other, " object"),
    };
    let why =
        g.env("GIT_REFLOG_ACTION").map(<[u8]>::to_vec).unwrap_or(cat!("tag: tagging ", g.short(id).await?));
    if given.is_some() || line.last_of(&["annotate", "edit", "trailer"]).is_some() {
        if !line.has("a") && !line.has("no-sign") && g.config.flag("tag.forcesignannotated") == Some(true) {
            return Err(crate::fail::refuse_with(
                "signing, which tag.forceSignAnnotated asks for,",
                "add -a",
            ));
        } else if kind == Kind::Tag && g.advises("nestedtag") {
            let text = "You have created a nested tag. The object referred to by your new tag is\nalready a tag. If you \
                        meant to tag the object that it points to, use:\n\n\tgit tag -f ";
            let text = cat!(
                text,
                name,
                " ",
                target,
                "^{}\nDisable this message with \"git config advice.nestedTag false\""
            );
            g.p.write_stderr(&crate::remote::hint(text)).await;
        }
        let message = Box::pin(message(g, line, name, given, old)).await?;
        let tagger = g.identity("committer", true)?.line();
        let text = cat!("object ", id, "\ntype ", kind, "\ntag ", name, "\ntagger ", tagger, "\n\n", message);
        id = g.put_object(Kind::Tag, &text).await?;
    }
    if line.has("create-reflog") {
        g.log_all_refs();
    }
    g.set_ref(&full, id, &cat!(why, " (", what, ")")).await?;
    g.remove(&g.path("TAG_EDITMSG")).await?;
    if let Some(old) = old.filter(|&old| old != id) {
        say!(g, "Updated tag '", name, "' (was ", g.short(old).await?, ")\n");
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, mut status) = (line.words(), 0);
    let is_list = line.has("l") || line.has("n") || ref_list::has_tests(&line);
    let makes = line.last_of(&["annotate", "message", "file", "force", "edit", "trailer"]).is_some();
    match &words[..] {
        _ if makes && (words.is_empty() || is_list || line.has("d")) || is_list && line.has("d") => {
            return Err(line.usage());
        }
        _ if line.has("d") => {}
        _ if words.is_empty() || is_list => {
            return list(g, &line).await;
        }
        [name] => return create(g, &line, name, b"HEAD").await,
        [name, target] => return create(g, &line, name, target).await,
        _ => die!("too many arguments"),
    }
    for name in words {
        let full = cat!("refs/tags/", name);
        let Some(id) = g.ref_id(&full).await? else {
            tell!(g, "error: tag '", name, "' not found.");
            status = 1;
            continue;
        };
        g.delete_ref(&full).await?;
        say!(g, "Deleted tag '", name, "' (was ", g.short(id).await?, ")\n");
    }
    Ok(status)
}
