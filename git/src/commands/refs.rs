//! The plumbing for references: `for-each-ref`, `show-ref`, `symbolic-ref` and `check-ref-format`.

use super::prelude::*;
use crate::options::{QUIET, optional, value};
use crate::pattern::path_glob;
use crate::ref_format::Look;
use crate::ref_list;
use crate::refs::is_valid;

pub const FOR_EACH: Spec = spec(
    "git for-each-ref",
    "list references",
    "[<pattern>...]",
    tables!(
        &[
            value("", "count", "stop after this many"),
            value("", "exclude", "leave out those that match"),
            flag("", "stdin", "read the patterns from standard input"),
            flag("", "ignore-case", "match and sort without regard to case"),
            flag("", "omit-empty", "leave out empty lines"),
            flag("s", "shell", "quote values for the shell"),
            flag("p", "perl", "quote them for Perl"),
            flag("", "python", "quote them for Python"),
        ],
        ref_list::OPTIONS
    ),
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
        flag("", "exists", "only test that this one exists"),
        flag("d", "dereference", "show what tags lead to too"),
        flag("s", "", "show only ids"),
        optional("", "hash", "the same, with this many digits"),
        optional("", "abbrev", "shorten ids"),
        QUIET,
    ],
);

pub const SYMBOLIC: Spec = spec(
    "git symbolic-ref",
    "show or set where a symbolic reference leads",
    "<name> [<ref>]",
    &[
        flag("", "short", "shorten the name"),
        flag("d", "delete", "delete it"),
        flag("", "no-recurse", "follow only one link"),
        value("m", "", "the reason, for the log"),
        QUIET,
    ],
);

pub const CHECK_FORMAT: Spec = spec(
    "git check-ref-format",
    "test whether a name may be a reference's",
    "<name>",
    &[
        flag("", "normalize", "drop spare slashes, and show the name").aliases(&["print"]),
        flag("", "allow-onelevel", "allow a name without a slash"),
        flag("", "refspec-pattern", "allow one star"),
        value("", "branch", "test and show a branch's name"),
    ],
);

fn is_listed(g: &Git, patterns: &[Vec<u8>], name: &[u8], nocase: bool) -> Result<bool> {
    for pattern in patterns {
        if hermitsh_kernel::path::strip(name, pattern).is_some()
            || path_glob(pattern, nocase, &g.meter)?.matches(name, &g.meter)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn for_each(g: &mut Git, line: Line) -> Result {
    let (mut patterns, mut refs, nocase) = (line.words(), Vec::new(), line.has("ignore-case"));
    if line.has("stdin") {
        let text = g.read_stdin().await?;
        g.charge(text.len().saturating_mul(32))?;
        patterns.extend(text.lines().map(<[u8]>::to_vec));
    }
    let excluded = Vec::from_iter(line.values("exclude").map(<[u8]>::to_vec));
    for (name, id) in g.list_refs(b"refs/").await? {
        let is_wanted = patterns.is_empty() || is_listed(g, &patterns, &name, nocase)?;
        refs.extend((is_wanted && !is_listed(g, &excluded, &name, nocase)?).then_some((name, id)));
    }
    let most = line.integer("count")?.filter(|&count| count > 0).unwrap_or(usize::MAX);
    let format = line.value("format").unwrap_or(b"%(objectname) %(objecttype)\t%(refname)");
    let look =
        Look { quoting: line.last_of(&["shell", "perl", "python"]), is_colored: g.wants_color(&line, "ui")? };
    for (name, id) in g.arrange_refs(refs, &line, "").await?.into_iter().take(most) {
        let text = Box::pin(g.format_ref(format, &name, id, look)).await?;
        say!(g, text, if text.is_empty() && line.has("omit-empty") { "" } else { "\n" });
    }
    Ok(0)
}

pub async fn check_format(g: &mut Git, line: Line) -> Result {
    if let Some(typed) = line.value("branch") {
        let name = if g.dir.is_empty() { typed.to_vec() } else { g.expand_shorthand(typed).await? };
        if name.starts_with(b"-") || name == b"HEAD" || !is_valid(&cat!("refs/heads/", name)) {
            die!("'", typed, "' is not a valid branch name");
        }
        say!(g, name, "\n");
        return Ok(0);
    }
    let [name] = &mut line.words()[..] else { return Err(line.usage()) };
    if line.has("normalize") {
        name.dedup_by(|a, b| *a == b'/' && *b == b'/');
        name.drain(..usize::from(name.starts_with(b"/")));
    }
    let plain = name.replacen("*", "x", usize::from(line.has("refspec-pattern")));
    let is_deep = name.contains(&b'/') || line.has("allow-onelevel");
    let is_good = is_deep && name != b"@" && is_valid(&cat!("refs/", plain));
    if is_good && line.has("normalize") {
        say!(g, name[..], "\n");
    }
    Ok(u8::from(!is_good))
}

pub async fn show(g: &mut Git, line: Line) -> Result {
    let (patterns, mut refs) = (line.words(), Vec::new());
    if line.has("exists") {
        return match &patterns[..] {
            _ if line.has("verify") => die!("options '--verify' and '--exists' cannot be used together"),
            [name] if g.ref_id(name).await?.is_some() || g.link_target(name).await?.is_some() => Ok(0),
            [_] => Err(exit!(2, "error: reference does not exist")),
            [] => die!("--exists requires a reference"),
            _ => die!("--exists requires exactly one reference"),
        };
    } else if line.has("verify") {
        if patterns.is_empty() {
            die!("--verify requires a reference");
        }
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
    let digits =
        if line.has("abbrev") { line.integer("abbrev")? } else { line.integer("hash")?.or(Some(40)) };
    for (name, id) in &refs {
        if !g.has_object(*id).await? {
            die!("git show-ref: bad ref ", name, " (", id, ")");
        } else if line.has("q") {
            continue;
        }
        say!(
            g,
            g.abbreviate(*id, digits).await?,
            if line.has("s") || line.has("hash") { Vec::new() } else { cat!(" ", name) },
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
        [name] => match g.link_target(name).await? {
            None if line.has("d") => die!("Cannot delete ", name, ", not a symbolic ref"),
            None if !is_valid(name) => die!("No such ref: ", name),
            None if line.has("q") => return Ok(1),
            None => die!("ref ", name, " is not a symbolic ref"),
            Some(_) if line.has("d") && name == b"HEAD" => die!("deleting '", name, "' is not allowed"),
            Some(_) if line.has("d") => g.delete_ref(name).await?,
            Some(next) => {
                let target = if line.has("no-recurse") { next } else { g.resolve_ref(name).await?.name };
                say!(g, if line.has("short") { g.shorten_ref(&target).await? } else { target }, "\n")
            }
        },
        _ if line.has("d") => return Err(line.usage()),
        [name, target] if name == b"HEAD" && !target.starts_with(b"refs/") => {
            die!("Refusing to point HEAD outside of refs/")
        }
        [name, target] if !is_valid(target) => {
            die!("Refusing to set '", name, "' to invalid ref '", target, "'")
        }
        [name, target] => g.link_ref(name, target, Some(line.value("m").unwrap_or_default())).await?,
        _ => return Err(line.usage()),
    }
    Ok(0)
}
