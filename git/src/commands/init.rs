//! `git init`.

use hermitsh_kernel::{Opt, path};

use super::prelude::*;
use crate::fail::refuse;
use crate::options::{QUIET, value};

/// The options that `clone` passes on.
pub const LAYOUT: &[Opt] = &[
    value("", "template", "copy this directory's files into the git directory"),
    value("", "separate-git-dir", "put the git directory here"),
    value("", "ref-format", "files"),
];

pub const SPEC: Spec = spec(
    "git init",
    "make a repository",
    "[<directory>]",
    tables!(
        &[
            value("b", "initial-branch", "the name of the first branch"),
            flag("", "bare", "make one without a work tree"),
            value("", "object-format", "sha1"),
            Opt::refused("", "shared", "the sandbox has one user"),
            QUIET,
        ],
        LAYOUT
    ),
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

/// Each choice of format: its option, variable and setting, git's name for it, and ours and the other value.
const FORMATS: [[&str; 6]; 2] = [
    ["object-format", "GIT_DEFAULT_HASH", "init.defaultobjectformat", "hash algorithm", "sha1", "sha256"],
    [
        "ref-format",
        "GIT_DEFAULT_REF_FORMAT",
        "init.defaultrefformat",
        "ref storage format",
        "files",
        "reftable",
    ],
];

/// Fails unless the formats that are asked for are ours. Gives the warnings about settings that mean nothing.
fn check_formats(g: &Git, line: &Line) -> Result<Vec<u8>> {
    let mut warnings = Vec::new();
    for [option, variable, setting, what, ours, other] in FORMATS {
        let given = line.value(option).or(g.env(variable));
        match given.or(g.config.get(setting)).filter(|name| *name != ours.as_bytes()) {
            Some(name) if name == other.as_bytes() => return Err(refuse(format_args!("the {what} {other}"))),
            Some(name) if given.is_some() => die!("unknown ", what, " '", name, "'"),
            Some(name) => put!(warnings, "warning: unknown ", what, " '", name, "'\n"),
            None => {}
        }
    }
    Ok(warnings)
}

/// Makes `link` a file that names the git directory `dir`, and moves there what it was or named.
async fn separate(g: &mut Git, link: &[u8], old: &[u8], dir: &[u8]) -> Result<()> {
    if old != dir && g.exists(old).await {
        let moved = g.p.fs().rename(old, dir).await;
        moved.map_err(|errno| fatal!("unable to move ", old, " to ", dir, ": ", errno))?;
    }
    g.write(link, &cat!("gitdir: ", g.path_for_link(path::dirname(link), dir), "\n"), 0o666).await?;
    if g.exists(&cat!(dir, "/worktrees")).await {
        g.run_git(words!["-C", dir, "worktree", "repair"], &[]).await?;
    }
    Ok(())
}

/// Fills a git directory with what it lacks. A work tree that is not around it is named in its settings.
async fn fill(g: &mut Git, line: &Line, dir: &[u8], is_bare: bool, far_top: Option<Vec<u8>>) -> Result<()> {
    let setting = g.config.get("init.templatedir").map(|dir| g.expand_home(dir));
    let template = line.value("template").or(g.env("GIT_TEMPLATE_DIR")).map(<[u8]>::to_vec).or(setting);
    let (is_new, file) = (!g.exists(&cat!(dir, "/HEAD")).await, cat!(dir, "/config"));
    for name in ["objects/info", "objects/pack", "refs/heads", "refs/tags"].iter().filter(|_| is_new) {
        let made = g.p.fs().mkdir_all(&cat!(dir, "/", name)).await;
        made.map_err(|errno| fatal!("cannot mkdir ", dir, ": ", errno))?;
    }
    match template.as_deref().map(|named| (named, g.typed_path(named))) {
        Some((b"", _)) => {}
        Some((_, from)) if g.exists(&from).await => Box::pin(g.copy_directory(&from, dir)).await?,
        Some((_, from)) => tell!(g, "warning: templates not found in ", from),
        None if is_new => {
            let text = b"# Patterns of files that git is to ignore in this repository alone.\n";
            g.write(&cat!(dir, "/info/exclude"), text, 0o666).await?;
            let _ = g.p.fs().mkdir(&cat!(dir, "/hooks"), 0o777).await;
        }
        None => {}
    }
    if is_new {
        let mut config = g.read(&file).await?.unwrap_or_default().to_vec();
        put!(
            config,
            "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = ",
            is_bare.to_string(),
            "\n"
        );
        if !is_bare && g.config.get("core.logallrefupdates").is_none() {
            put!(config, "\tlogallrefupdates = true\n");
        }
        far_top.into_iter().for_each(|top| put!(config, "\tworktree = ", crate::config::written(&top), "\n"));
        // A host's directory may not take it. Git works without it, as the settings are its defaults.
        if let Err(errno) = g.p.fs().replace(&file, &config, 0o644).await {
            tell!(g, "warning: could not write config file ", file, ": ", errno);
        }
    }
    Ok(())
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, warnings) = (line.words(), check_formats(g, &line)?);
    if words.len() > 1 {
        return Err(line.usage());
    }
    let top = g.real_path(words.first().map_or(b".", |dir| dir)).await;
    let is_said_bare = line.has("bare") || g.env("GIT_IMPLICIT_WORK_TREE") == Some(b"0");
    let named_dir = g.env("GIT_DIR").filter(|_| !is_said_bare || words.is_empty());
    let named_dir = named_dir.map(|dir| path::normalize(&top, dir));
    let named_top = g.env("GIT_WORK_TREE").map(|tree| path::normalize(&top, tree));
    let is_bare =
        is_said_bare || named_top.is_none() && named_dir.as_ref().is_some_and(|dir| !dir.ends_with(b"/.git"));
    if named_top.is_some() && (named_dir.is_none() || is_bare) {
        die!(
            "GIT_WORK_TREE (or --work-tree=<directory>) not allowed without specifying GIT_DIR (or --git-dir=<directory>)"
        );
    }
    let mut link = named_dir.unwrap_or(if is_bare { top.clone() } else { path::join(&top, b".git") });
    let mut dir = g.real_path(&link).await;
    if let Some((own, common)) = g.repository_in(&top).await?.filter(|_| link == path::join(&top, b".git")) {
        dir = g.real_path(&common).await;
        link = if own == common { g.real_path(&link).await } else { dir.clone() };
    }
    let named = line.value("b").or(g.config.get("init.defaultbranch")).map(<[u8]>::to_vec);
    let branch = cat!("refs/heads/", named.as_deref().unwrap_or(b"master"));
    if !crate::refs::is_valid(&branch) {
        die!("invalid initial branch name: '", crate::refs::plain(&branch), "'");
    }
    let far_top = named_top.filter(|top| path::join(top, b".git") != link);
    if let Some(place) = line.value("separate-git-dir") {
        if line.has("bare") {
            die!("options '--separate-git-dir' and '--bare' cannot be used together");
        } else if is_bare || path::basename(&link) != b".git" && !g.exists(&path::join(&top, b".git")).await {
            die!("--separate-git-dir incompatible with bare repository");
        }
        let place = g.real_path(place).await;
        let old = std::mem::replace(&mut dir, place);
        Box::pin(separate(g, &link, &old, &dir)).await?;
    }
    let is_new = !g.exists(&cat!(dir, "/HEAD")).await;
    g.p.write_stderr(&warnings).await;
    Box::pin(fill(g, &line, &dir, is_bare, far_top)).await?;
    if is_new {
        g.write(&cat!(dir, "/HEAD"), &cat!("ref: ", branch, "\n"), 0o666).await?;
    } else if let Some(name) = line.value("b") {
        tell!(g, "warning: re-init: ignored --initial-branch=", name);
    }
    if !line.has("q") {
        if is_new && named.is_none() {
            tell!(g, NAMING_HINT);
        }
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
