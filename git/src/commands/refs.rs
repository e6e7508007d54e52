//! The plumbing for references: `for-each-ref`, `show-ref`, `symbolic-ref` and `update-ref`.

use super::prelude::*;
use crate::options::{QUIET, optional, value};
use crate::pattern::path_glob;
use crate::ref_list;
use crate::store::{Kind, NULL};

pub const FOR_EACH: Spec = spec(
    "git for-each-ref",
    "list references",
    "[<pattern>...]",
    tables!(&[value("", "count", "stop after this many")], ref_list::OPTIONS),
)
.rewrite(ref_list::attach_commits);

pub const SHOW: Spec = spec(
    "git show-ref",
    "list references and their ids",
    "[<pattern>...]",
    &[
        flag("", "branches", "only branches").aliases(&["heads"]),
        flag("", "tags", "only tags"),
        flag("", "head", "HEAD too"),
        flag("", "verify", "want these exact names"),
        flag("d", "dereference", "show what tags lead to too"),
        flag("s", "hash", "show only ids"),
        optional("", "abbrev", "shorten ids"),
        QUIET,
    ],
);

pub const SYMBOLIC: Spec = spec(
    "git symbolic-ref",
    "show or set where a symbolic reference leads",
    "<name> [<ref>]",
    &[flag("", "short", "shorten the name"), value("m", "", "the reason, for the log"), QUIET],
);

pub const UPDATE: Spec = spec(
    "git update-ref",
    "set or delete a reference",
    "<ref> [<new> [<old>]]",
    &[
        flag("d", "", "delete it"),
        flag("", "no-deref", "do not follow a symbolic reference"),
        value("m", "", "the reason, for the log"),
    ],
);

pub async fn for_each(g: &mut Git, line: Line) -> Result {
    let (patterns, mut refs) = (line.words(), Vec::new());
    for (name, id) in g.list_refs(b"refs/").await? {
        let mut is_wanted = patterns.is_empty();
        for pattern in &patterns {
            is_wanted |= hermitsh_kernel::path::strip(&name, pattern).is_some()
                || path_glob(pattern, false, &g.meter)?.matches(&name, &g.meter)?;
        }
        refs.extend(is_wanted.then_some((name, id)));
    }
    let most = line.integer("count")?.filter(|&count| count > 0).unwrap_or(usize::MAX);
    for (name, id) in g.arrange_refs(refs, &line, "").await?.into_iter().take(most) {
        g.show_ref(line.value("format").unwrap_or(b"%(objectname) %(objecttype)\t%(refname)"), &name, id)
            .await?;
    }
    Ok(0)
}

pub async fn show(g: &mut Git, line: Line) -> Result {
    let (patterns, mut refs) = (line.words(), Vec::new());
    if line.has("verify") {
        for name in patterns {
            match g.ref_id(&name).await? {
                Some(id) => refs.push((name, id)),
                None if line.has("q") => return Ok(1),
                None => die!("'", name, "' - not a valid ref"),
            }
        }
    } else {
        let dirs = Vec::from_iter(
            [("branches", "refs/heads/"), ("tags", "refs/tags/")].into_iter().filter(|kind| line.has(kind.0)),
        );
        let is_wanted = |name: &Vec<u8>| {
            (dirs.is_empty() || dirs.iter().any(|kind| name.starts_with(kind.1.as_bytes())))
                && (patterns.is_empty()
                    || patterns.iter().any(|end| name == end || name.ends_with(&cat!("/", end))))
        };
        refs.extend(g.head().await?.id.filter(|_| line.has("head")).map(|id| (cat!("HEAD"), id)));
        refs.extend(g.list_refs(b"refs/").await?.into_iter().filter(|(name, _)| is_wanted(name)));
    }
    let digits = if line.has("abbrev") { line.integer("abbrev")? } else { Some(40) };
    for (name, id) in if line.has("q") { &[][..] } else { &refs } {
        say!(
            g,
            g.abbreviate(*id, digits).await?,
            if line.has("s") { Vec::new() } else { cat!(" ", name) },
            "\n"
        );
        if line.has("d")
            && let Some(target) = g.peel(*id, None).await?.filter(|target| target != id)
        {
            say!(g, g.abbreviate(target, digits).await?, " ", name, "^{}\n");
        }
    }
    Ok(u8::from(refs.is_empty()))
}

pub async fn symbolic(g: &mut Git, line: Line) -> Result {
    match &line.words()[..] {
        [name] => match g.resolve_ref(name).await?.name {
            target if target != *name => {
                say!(g, if line.has("short") { g.shorten_ref(&target).await? } else { target }, "\n")
            }
            _ if line.has("q") => return Ok(1),
            _ => die!("ref ", name, " is not a symbolic ref"),
        },
        [name, target] if name == b"HEAD" && !target.starts_with(b"refs/") => {
            die!("Refusing to point HEAD outside of refs/")
        }
        [name, target] if !crate::refs::is_valid(target) => {
            die!("Refusing to set '", name, "' to invalid ref '", target, "'")
        }
        [name, target] => g.link_ref(name, target, Some(line.value("m").unwrap_or_default())).await?,
        _ => return Err(line.usage()),
    }
    Ok(0)
}

pub async fn update(g: &mut Git, line: Line) -> Result {
    let (words, mut ids) = (line.words(), Vec::new());
    let (name, values) = words.split_first().ok_or_else(|| line.usage())?;
    ids.extend(line.has("d").then_some(NULL));
    for value in values {
        ids.push(if value.is_empty() {
            NULL
        } else {
            g.resolve(value).await?.ok_or_else(|| fatal!(value, ": not a valid SHA1"))?
        });
    }
    let current = g.resolve_ref(name).await?;
    let (target, now) = (if line.has("no-deref") { name } else { &current.name }, current.id.unwrap_or(NULL));
    match ids[..] {
        [_, old] if old != now => die!(
            "update_ref failed for ref '",
            name,
            "': cannot lock ref '",
            name,
            "': is at ",
            now,
            " but expected ",
            old
        ),
        [new] | [new, _] if new == NULL => g.delete_ref(target).await?,
        [new] | [new, _] => {
            if g.object(new).await?.0 != Kind::Commit
                && (target.starts_with(b"refs/heads/") || target == b"HEAD")
            {
                die!(
                    "update_ref failed for ref '",
                    name,
                    "': trying to write non-commit object ",
                    new,
                    " to branch '",
                    target,
                    "'"
                );
            }
            g.set_ref(target, new, line.value("m").unwrap_or_default()).await?;
        }
        _ => return Err(line.usage()),
    }
    Ok(0)
}
