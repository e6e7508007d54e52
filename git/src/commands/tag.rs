//! `git tag`.

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::padded;
use crate::options::{optional, value};
use crate::pattern::any_matches;
use crate::ref_list;
use crate::refs::{is_valid, plain};
use crate::store::Kind;
use crate::store::object::{skip_blank_lines, split_message};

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
            flag("f", "force", "replace a tag"),
            flag("d", "delete", "delete tags"),
            flag("", "no-sign", "do not sign"),
            Opt::refused("s", "sign", "no program is run to sign"),
        ],
        ref_list::OPTIONS
    ),
)
.rewrite(ref_list::attach_commits);

async fn list(g: &mut Git, line: &Line) -> Result {
    let (patterns, mut refs) = (line.words(), Vec::new());
    for (name, id) in g.list_refs(b"refs/tags/").await? {
        refs.extend(any_matches(&patterns, plain(&name), &g.meter)?.then_some((name, id)));
    }
    let count = line.integer("n")?.unwrap_or(usize::from(line.has("n")));
    for (name, id) in g.arrange_refs(refs, line, "tag.sort").await? {
        if count == 0 || line.has("format") {
            g.show_ref(line.value("format").unwrap_or(b"%(refname:lstrip=2)"), &name, id).await?;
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
    let mut given = g.given_message(line).await?;
    if given.is_none() && line.has("a") {
        let note = cat!(
            "\nWrite a message for tag:\n  ",
            name,
            "\nLines starting with '",
            g.comment_sign(),
            "' will be ignored."
        );
        let text = g.edit_message("TAG_EDITMSG", &cat!("\n", g.commented(note))).await?;
        if g.clean_message(&text, None, true)?.is_empty() {
            die!("no tag message?");
        }
        given = Some(text);
    }
    match given {
        Some(text) => {
            let (message, tagger) =
                (g.clean_message(&text, line.value("cleanup"), true)?, g.identity("committer", true)?);
            id = g
                .put_object(
                    Kind::Tag,
                    &cat!(
                        "object ",
                        id,
                        "\ntype ",
                        kind,
                        "\ntag ",
                        name,
                        "\ntagger ",
                        tagger.line(),
                        "\n\n",
                        message
                    ),
                )
                .await?;
        }
        None => {}
    }
    g.set_ref(&full, id, b"").await?;
    if let Some(old) = old.filter(|&old| old != id) {
        say!(g, "Updated tag '", name, "' (was ", g.short(old).await?, ")\n");
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, mut status) = (line.words(), 0);
    match &words[..] {
        _ if line.has("d") => {}
        [] if line.last_of(&["annotate", "message", "file", "force"]).is_some() => return Err(line.usage()),
        _ if words.is_empty() || line.has("l") || line.has("n") || ref_list::has_tests(&line) => {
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
