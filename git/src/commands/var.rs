//! `git var`.

use super::prelude::*;

pub const SPEC: Spec = spec(
    "git var",
    "show who git takes the user for, or another value that it works out",
    "<variable>",
    &[flag("l", "", "list the settings and all of those")],
);

const NAMES: &str = "GIT_COMMITTER_IDENT GIT_AUTHOR_IDENT GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_DEFAULT_BRANCH \
    GIT_SHELL_PATH GIT_ATTR_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_GLOBAL";

/// The values of a variable, of which there may be none.
async fn values(g: &Git, name: &str, is_strict: bool) -> Result<Vec<Vec<u8>>> {
    let value = match name {
        "GIT_COMMITTER_IDENT" => return Ok(vec![g.identity("committer", is_strict)?.line()]),
        "GIT_AUTHOR_IDENT" => return Ok(vec![g.identity("author", is_strict)?.line()]),
        "GIT_EDITOR" => g.editor(),
        "GIT_SEQUENCE_EDITOR" => g.sequence_editor(),
        "GIT_PAGER" => g.env(name).or(g.config.get("core.pager")).or(g.env("PAGER")).or(Some(b"cat")),
        "GIT_DEFAULT_BRANCH" => g.config.get("init.defaultbranch").or(Some(b"master")),
        "GIT_SHELL_PATH" => Some(&b"/bin/sh"[..]),
        "GIT_ATTR_GLOBAL" => return Ok(vec![g.configured_file("core.attributesfile", "attributes").await]),
        "GIT_CONFIG_SYSTEM" => {
            return Ok(Vec::from_iter((!g.env_flag("GIT_CONFIG_NOSYSTEM")).then(|| g.system_config())));
        }
        _ if g.env(name).is_some() => g.env(name),
        _ => return Ok(vec![g.user_file("config").await, g.global_config()]),
    };
    Ok(Vec::from_iter(value.map(<[u8]>::to_vec)))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, lists, mut out) = (line.words(), line.has("l"), Vec::new());
    let names = Vec::from_iter(NAMES.split(' ').filter(|name| lists || words == [name.as_bytes()]));
    if names.is_empty() || lists && !words.is_empty() {
        return Err(line.usage());
    } else if lists {
        g.run_git(words!["config", "list"], &[]).await?;
    }
    for name in names {
        for value in values(g, name, !lists).await? {
            put!(out, if lists { cat!(name, "=") } else { Vec::new() }, value, "\n");
        }
    }
    g.p.write(&out).await?;
    Ok(u8::from(out.is_empty()))
}
