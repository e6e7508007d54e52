//! `git init`.

use hermitsh_kernel::path;

use super::prelude::*;
use crate::options::{QUIET, value};

pub const SPEC: Spec = spec(
    "git init",
    "make a repository",
    "[<directory>]",
    &[
        value("b", "initial-branch", "the name of the first branch"),
        flag("", "bare", "make one without a work tree"),
        QUIET,
    ],
);

const NAMING_HINT: &str = "\
hint: Using 'master' as the name for the initial branch. This default branch name
hint: is subject to change. To configure the initial branch name to use in all
hint: of your new repositories, which will suppress this warning, call:
hint:
hint: \tgit config --global init.defaultBranch <name>
hint:
hint: Names commonly chosen instead of 'master' are 'main', 'trunk' and
hint: 'development'. The just-created branch can be renamed via this command:
hint:
hint: \tgit branch -m <name>";

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, is_bare) = (line.words(), line.has("bare"));
    if words.len() > 1 {
        return Err(line.usage());
    }
    let top = path::normalize(&g.cwd, words.first().map_or(b".", |dir| dir));
    let dir = match (g.env("GIT_DIR").map(|dir| path::normalize(&top, dir)), g.repository_in(&top).await?) {
        (Some(dir), _) | (_, Some((dir, _))) => dir,
        _ if is_bare => top,
        _ => path::join(&top, b".git"),
    };
    let named = line.value("b").or(g.config.get("init.defaultbranch")).map(<[u8]>::to_vec);
    let branch = cat!("refs/heads/", named.as_deref().unwrap_or(b"master"));
    if !crate::refs::is_valid(&branch) {
        die!("invalid initial branch name: '", crate::refs::plain(&branch), "'");
    }
    let is_new = !g.exists(&cat!(dir, "/HEAD")).await;
    for name in
        if is_new { &["objects/info", "objects/pack", "refs/heads", "refs/tags", "info"][..] } else { &[] }
    {
        g.p.fs()
            .mkdir_all(&cat!(dir, "/", name))
            .await
            .map_err(|errno| fatal!("cannot mkdir ", dir, ": ", errno))?;
    }
    if is_new {
        g.write(&cat!(dir, "/HEAD"), &cat!("ref: ", branch, "\n"), 0o666).await?;
        g.write(
            &cat!(dir, "/info/exclude"),
            b"# Patterns of files that git is to ignore in this repository alone.\n",
            0o666,
        )
        .await?;
        let rest = if is_bare { "true\n" } else { "false\n\tlogallrefupdates = true\n" };
        let config = cat!("[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = ", rest);
        // A host's directory may take neither of these. Git works without them, as the settings are its defaults.
        let _ = g.p.fs().mkdir(&cat!(dir, "/hooks"), 0o777).await;
        if let Err(errno) = g.p.fs().replace(&cat!(dir, "/config"), &config, 0o644).await {
            tell!(g, "warning: could not write config file ", dir, "/config: ", errno);
        }
    } else if let Some(name) = line.value("b") {
        tell!(g, "warning: re-init: ignored --initial-branch=", name);
    }
    if !line.has("q") {
        if is_new && named.is_none() {
            tell!(g, NAMING_HINT);
        }
        let dir = g.p.fs().canonicalize(&dir).await.unwrap_or(dir);
        say!(
            g,
            if is_new { "Initialized empty" } else { "Reinitialized existing" },
            " Git repository in ",
            dir,
            "/\n"
        );
    }
    Ok(0)
}
