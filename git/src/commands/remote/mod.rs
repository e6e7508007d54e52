//! `git remote`.

mod show;

use hermitsh_engines::regex::Syntax;
use hermitsh_kernel::Parsing;

use super::prelude::*;
use crate::options::{optional, value};
use crate::refs::{is_valid, plain};

pub const SPEC: Spec = spec(
    "git remote",
    "list and configure remotes",
    "[add | get-url | prune | remove | rename | set-branches | set-head | set-url | show | update] ...",
    &[flag("v", "verbose", "show addresses")],
)
.parsing(Parsing::Raw);

const PUSH: hermitsh_kernel::Opt = flag("", "push", "mean the addresses for pushing");

const VERBS: &[Spec] = &[
    spec(
        "git remote add",
        "add a remote",
        "<name> <url>",
        &[
            flag("f", "fetch", "fetch from it"),
            flag("", "tags", "always fetch all tags"),
            value("t", "track", "fetch only this branch"),
            value("m", "master", "the branch that its HEAD names"),
            optional("", "mirror", "fetch or push every reference as it is"),
        ],
    ),
    spec("git remote rename", "rename a remote", "<old> <new>", &[flag("", "progress", "changes nothing")]),
    spec("git remote remove", "remove a remote", "<name>", &[]),
    spec("git remote rm", "remove a remote", "<name>", &[]),
    spec(
        "git remote set-head",
        "set a remote's default branch",
        "<name> [<branch>]",
        &[flag("a", "auto", "ask the remote"), flag("d", "delete", "have none")],
    ),
    spec(
        "git remote set-branches",
        "choose what is fetched",
        "<name> <branch>...",
        &[flag("", "add", "add these")],
    ),
    spec(
        "git remote get-url",
        "show a remote's address",
        "<name>",
        &[PUSH, flag("", "all", "show every one")],
    ),
    spec(
        "git remote set-url",
        "change a remote's addresses",
        "<name> <url> [<old>]",
        &[PUSH, flag("", "add", "add one"), flag("", "delete", "delete those that match")],
    ),
    spec("git remote show", "describe remotes", "<name>...", &[flag("n", "", "do not ask them")]),
    spec(
        "git remote prune",
        "remove copies of what is gone",
        "<name>...",
        &[flag("n", "dry-run", "only say which")],
    ),
    spec("git remote update", "fetch from remotes", "[<group>...]", &[flag("p", "prune", "prune too")]),
];

/// The keys of the repository's own settings that name a remote.
fn mentions(g: &Git, name: &[u8]) -> Vec<Vec<u8>> {
    let own = g
        .config
        .0
        .iter()
        .filter(|setting| setting.scope == "local" && setting.value.as_deref() == Some(name));
    let keys = own.filter_map(|setting| match setting.key.rsplit_once_str(".")? {
        (b"remote", b"pushdefault") => Some(cat!("remote.pushDefault")),
        (branch, b"pushremote") if branch.starts_with(b"branch.") => Some(cat!(branch, ".pushRemote")),
        (branch, b"remote") if branch.starts_with(b"branch.") => Some(setting.key.clone()),
        _ => None,
    });
    keys.collect()
}

fn check_new_name(g: &Git, name: &[u8]) -> Result<()> {
    if g.remote_names(true).iter().any(|other| other == name) {
        return Err(exit!(3, "error: remote ", name, " already exists."));
    } else if !is_valid(&cat!("refs/remotes/", name, "/x")) {
        die!("'", name, "' is not a valid remote name");
    }
    Ok(())
}

async fn add_branches(g: &mut Git, name: &[u8], branches: &[Vec<u8>], is_mirror: bool) -> Result {
    for branch in branches {
        let spec = match is_mirror {
            true => cat!("+refs/", branch, ":refs/", branch),
            false => cat!("+refs/heads/", branch, ":refs/remotes/", name, "/", branch),
        };
        g.add_config(&cat!("remote.", name, ".fetch"), &spec).await?;
    }
    Ok(0)
}

async fn add(g: &mut Git, line: &Line, name: &[u8], url: &[u8]) -> Result {
    let (is_mirror, way) = (line.has("mirror"), line.value("mirror"));
    match way {
        _ if is_mirror && line.has("m") => die!("specifying a master branch makes no sense with --mirror"),
        Some(b"push") if line.has("t") => {
            die!("specifying branches to track makes sense only with fetch mirrors")
        }
        None | Some(b"push" | b"fetch") => check_new_name(g, name)?,
        Some(other) => return Err(exit!(129, "error: unknown --mirror argument: ", other)),
    }
    let key = |key| cat!("remote.", name, ".", key);
    g.add_config(&key("url"), url).await?;
    if way != Some(b"push") {
        let branches =
            if line.has("t") { line.values("t").map(<[u8]>::to_vec).collect() } else { words!["*"] };
        add_branches(g, name, &branches, is_mirror).await?;
    }
    if is_mirror && way != Some(b"fetch") {
        g.add_config(&key("mirror"), b"true").await?;
    }
    if let Some(tags) = line.switch("tags") {
        g.add_config(&key("tagOpt"), if tags { b"--tags" } else { b"--no-tags" }).await?;
    }
    if line.has("f") {
        say!(g, "Updating ", name, "\n");
        if g.run_git(words!["fetch", "--", name], &[]).await? != 0 {
            return Err(exit!(1, "error: Could not fetch ", name));
        }
    }
    if let Some(branch) = line.value("m") {
        let dir = cat!("refs/remotes/", name, "/");
        g.link_ref(&cat!(dir, "HEAD"), &cat!(dir, branch), Some(b"remote add")).await?;
    }
    Ok(0)
}

async fn rename(g: &mut Git, old: &[u8], new: &[u8]) -> Result {
    check_new_name(g, new)?;
    let [from, to] = [old, new].map(|name| cat!("refs/remotes/", name, "/"));
    let (key, specs) = (cat!("remote.", new, ".fetch"), g.setting_values(cat!("remote.", old, ".fetch")));
    let mut refs = Vec::new();
    if specs.iter().any(|spec| spec.contains_str(cat!(":", from))) {
        for (name, id) in g.list_refs(&from).await? {
            let (target, renamed) = (g.resolve_ref(&name).await?.name, name.replacen(&from, &to, 1));
            if !to.starts_with(&from) && !from.starts_with(&to) {
                g.check_ref_is_free(&renamed).await?;
            }
            refs.push((target != name, name, renamed, target, id));
        }
    }
    g.edit_section(&g.path("config"), &cat!("remote.", old), Some(&cat!("remote.", new))).await?;
    g.set_config(&key, None).await?;
    for spec in specs {
        if !spec.contains_str(cat!(":", from)) {
            let advice = "\n\tPlease update the configuration manually if necessary.";
            tell!(g, "warning: Not updating non-default fetch refspec\n\t", spec, advice);
        }
        g.add_config(&key, &spec.replacen(cat!(":", from), cat!(":", to), 1)).await?;
    }
    for key in mentions(g, old) {
        g.set_config(&key, Some(new)).await?;
    }
    refs.sort();
    for (is_link, name, renamed, target, id) in refs {
        let why = cat!("remote: renamed ", name, " to ", renamed);
        if is_link {
            g.delete_ref(&name).await?;
            g.link_ref(&renamed, &target.replacen(&from, &to, 1), Some(&why)).await?;
        } else {
            Box::pin(g.move_ref(&name, &renamed, id, false, &why)).await?;
        }
    }
    Ok(0)
}

async fn remove(g: &mut Git, name: &[u8]) -> Result {
    let (remote, mut others, mut kept) = (g.remote(name)?, Vec::new(), Vec::new());
    for other in g.remote_names(false).iter().filter(|other| *other != name) {
        others.extend(g.remote(other)?.fetch);
    }
    g.edit_section(&g.path("config"), &cat!("remote.", name), None).await?;
    for key in mentions(g, name) {
        let merge = key.strip_suffix(b".remote").map(|branch| cat!(branch, ".merge"));
        for key in [key].into_iter().chain(merge) {
            g.set_config(&key, None).await?;
        }
    }
    for copy in g.list_refs(b"refs/").await?.into_keys().chain([cat!("refs/remotes/", name, "/HEAD")]) {
        let is_copy = |spec: &crate::remote::refspec::Refspec| spec.backward(&copy).is_some();
        if !remote.fetch.iter().any(is_copy) || others.iter().any(is_copy) {
            continue;
        } else if copy.starts_with(b"refs/remotes/") {
            g.delete_ref(&copy).await?;
        }
        kept.extend(copy.strip_prefix(b"refs/heads/").map(|branch| cat!("\n  git branch -d ", branch)));
    }
    let (start, end) = if kept.len() == 1 { ("A branch", "was") } else { ("Some branches", "were") };
    if !kept.is_empty() {
        let how = cat!(
            " not removed;\nto delete ",
            if kept.len() == 1 { "it" } else { "them" },
            ", use:",
            kept.concat()
        );
        tell!(g, "Note: ", start, " outside the refs/remotes/ hierarchy ", end, how);
    }
    Ok(0)
}

async fn set_head(g: &mut Git, line: &Line, name: &[u8], given: Option<&Vec<u8>>) -> Result {
    let dir = cat!("refs/remotes/", name, "/");
    let branch = match (given, line.has("a"), line.has("d")) {
        (Some(branch), false, false) => branch.clone(),
        (None, false, true) => return g.delete_ref(&cat!(dir, "HEAD")).await.map(|()| 0),
        (None, true, false) => {
            let remote = g.remote(name)?;
            let peer = Box::pin(g.connect(&remote, &remote.urls[0], false)).await?;
            let head = peer.head.filter(|head| peer.refs.contains_key(head));
            plain(&head.ok_or_else(|| exit!(1, "error: Cannot determine remote HEAD"))?).to_vec()
        }
        _ => return Err(line.usage()),
    };
    if g.ref_id(&cat!(dir, branch)).await?.is_none() {
        return Err(exit!(1, "error: Not a valid ref: ", dir, branch));
    }
    g.link_ref(&cat!(dir, "HEAD"), &cat!(dir, branch), Some(b"remote set-head")).await?;
    say!(g, if line.has("a") { cat!(name, "/HEAD set to ", branch, "\n") } else { Vec::new() });
    Ok(0)
}

async fn set_url(g: &mut Git, line: &Line, name: &[u8], url: &[u8], old: Option<&Vec<u8>>) -> Result {
    let (key, deletes) =
        (cat!("remote.", name, if line.has("push") { ".pushurl" } else { ".url" }), line.has("delete"));
    let (mut chosen, pattern) =
        (g.setting_values(&key), if deletes { Some(url) } else { old.map(|old| &old[..]) });
    let count = chosen.len();
    if line.has("add") {
        return if deletes {
            die!("--add --delete doesn't make sense")
        } else {
            g.add_config(&key, url).await.map(|()| 0)
        };
    } else if let Some(pattern) = pattern {
        let options = hermitsh_engines::regex::Options::new(Syntax::Extended);
        let regex = crate::pattern::compile(pattern, &options, "Invalid old URL pattern", &g.meter)?;
        chosen.retain(|value| regex.is_match(value, &g.meter).unwrap_or(false));
    }
    match chosen.len() {
        0 if deletes => die!("could not unset '", key, "'"),
        0 if old.is_some() => die!("No such URL found: ", pattern.unwrap_or_default()),
        all if deletes && all == count && !line.has("push") => die!("Will not delete all non-push URLs"),
        2.. if !deletes => {
            return Err(exit!(
                128,
                "warning: ",
                key,
                " has multiple values\nfatal: could not set '",
                key,
                "' to '",
                url,
                "'"
            ));
        }
        _ => {}
    }
    let is_chosen = |it: &crate::config::Setting| {
        pattern.is_none() || it.value.as_ref().is_some_and(|it| chosen.contains(it))
    };
    g.edit_config(&g.path("config"), &key, (!deletes).then_some(url), &is_chosen).await.map(|_| 0)
}

fn listing(g: &Git, is_verbose: bool) -> Result<Vec<u8>> {
    let (mut names, mut out) = (g.remote_names(false), Vec::new());
    names.sort();
    for name in names {
        if !is_verbose || g.config.get(cat!("remote.", name, ".url")).is_none() {
            put!(out, name, if is_verbose { "\t\n" } else { "\n" });
            continue;
        }
        let (remote, filter) = (g.remote(&name)?, g.config.get(cat!("remote.", name, ".partialclonefilter")));
        put!(
            out,
            name,
            "\t",
            remote.urls[0],
            " (fetch)",
            filter.map_or(Vec::new(), |it| cat!(" [", it, "]")),
            "\n"
        );
        remote.push_urls.iter().for_each(|url| put!(out, name, "\t", url, " (push)\n"));
    }
    Ok(out)
}

/// The words of the fetch that `update` runs.
fn update_command(g: &Git, line: &Line, groups: &[Vec<u8>], is_verbose: bool) -> Vec<Vec<u8>> {
    let mut command = words!["fetch", "--multiple"];
    command.extend(line.switch("prune").map(|prunes| cat!(if prunes { "--prune" } else { "--no-prune" })));
    command.extend(is_verbose.then(|| cat!("-v")));
    let is_usual = groups.is_empty() || groups == [b"default"];
    command.extend(match g.config.get("remotes.default") {
        None if is_usual => words!["--all"],
        _ if is_usual => words!["default"],
        _ => groups.to_vec(),
    });
    command
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let is_flag = |word: &&Vec<u8>| matches!(&word[..], b"-v" | b"-vv" | b"--verbose");
    let (flags, words) = line.operands.split_at(line.operands.iter().take_while(is_flag).count());
    let words = if words.is_empty() { words!["show"] } else { words.to_vec() };
    let Some((verb, line)) = Box::pin(super::parse_verb(g, &SPEC, words, VERBS)).await? else { return Ok(0) };
    let (words, is_verbose) = (line.words(), !flags.is_empty());
    if let Some(name) = words.first().filter(|name| !g.remote_names(true).contains(name)) {
        match verb {
            "rename" | "remove" | "rm" => return Err(exit!(2, "error: No such remote: '", name, "'")),
            "get-url" | "set-url" | "set-branches" => {
                return Err(exit!(2, "error: No such remote '", name, "'"));
            }
            _ => {}
        }
    }
    let text = match (verb, &words[..]) {
        ("show", []) => listing(g, is_verbose)?,
        ("get-url", [name]) => {
            let remote = g.remote(name)?;
            let urls = if line.has("push") { remote.push_urls } else { remote.urls };
            urls.iter()
                .take(if line.has("all") { usize::MAX } else { 1 })
                .flat_map(|url| cat!(url, "\n"))
                .collect()
        }
        ("show" | "prune", [_, ..]) => {
            for name in &words {
                Box::pin(show::run(g, name, verb == "prune", line.has("n"))).await?;
            }
            Vec::new()
        }
        ("add", [name, url]) => return Box::pin(add(g, &line, name, url)).await,
        ("rename", [old, new]) => return Box::pin(rename(g, old, new)).await,
        ("remove" | "rm", [name]) => return Box::pin(remove(g, name)).await,
        ("set-head", [name, rest @ ..]) if rest.len() < 2 => {
            return Box::pin(set_head(g, &line, name, rest.first())).await;
        }
        ("set-url", [name, url, rest @ ..]) if rest.len() < 2 => {
            return Box::pin(set_url(g, &line, name, url, rest.first())).await;
        }
        ("set-branches", [name, branches @ ..]) => {
            if !line.has("add") {
                g.set_config(&cat!("remote.", name, ".fetch"), None).await?;
            }
            return add_branches(g, name, branches, g.flag_of("remote", name, "mirror") == Some(true)).await;
        }
        ("update", groups) => return g.run_git(update_command(g, &line, groups, is_verbose), &[]).await,
        _ => return Err(line.usage()),
    };
    g.tell_of_mask(&text).await;
    say!(g, text);
    Ok(0)
}
