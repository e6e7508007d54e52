//! `git clone`.

use std::collections::BTreeMap;

use hermitsh_kernel::{Opt, path};

use super::prelude::*;
use crate::bytes::ancestors;
use crate::fail::refuse;
use crate::options::{QUIET, value};
use crate::refs::{is_valid, plain};
use crate::remote::peer::{DEPTH_OPTIONS, Depth, Offer, Peer};
use crate::remote::refspec::Refspec;
use crate::remote::{anonymous, is_over_ssh};
use crate::store::{Id, Kind};

pub const SPEC: Spec = spec(
    "git clone",
    "copy a repository",
    "<repository> [<directory>]",
    tables!(
        &[
            value("b", "branch", "check out this branch or tag"),
            value("o", "origin", "the name of the remote"),
            value("c", "config", "a setting for the new repository"),
            flag("", "bare", "make no work tree"),
            flag("", "mirror", "the same, with every reference"),
            flag("n", "no-checkout", "write no files"),
            flag("", "sparse", "write only the files at the top"),
            flag("", "single-branch", "take only one branch"),
            flag("", "no-tags", "take no tags"),
            flag("l", "local", "copy the files of the objects (the default for a path)"),
            flag("", "no-hardlinks", "link none of them, as ever"),
            flag("s", "shared", "borrow the objects instead"),
            value("", "reference", "borrow objects from this repository"),
            value("", "reference-if-able", "the same, if there is one"),
            flag("", "dissociate", "keep nothing borrowed"),
            flag("", "reject-shallow", "refuse a shallow repository"),
            Opt::optional("", "recurse-submodules", "VALUE", "only if there are none")
                .aliases(&["recursive"]),
            flag("", "shallow-submodules", "changes nothing"),
            value("j", "jobs", "changes nothing"),
            Opt::refused("", "filter", "--depth 1 makes a small clone too"),
            flag("", "progress", "changes nothing"),
            flag("v", "verbose", "changes nothing"),
            QUIET,
        ],
        DEPTH_OPTIONS,
        super::init::LAYOUT
    ),
);

/// What the line and the settings ask for.
struct Order {
    /// As it is recorded.
    url: Vec<u8>,
    origin: Vec<u8>,
    is_bare: bool,
    /// Whether the files of the objects are copied, or borrowed, all together.
    is_local: bool,
    depth: Depth,
}

/// The directory that a clone of an address gets.
fn directory_for(url: &[u8], is_bare: bool) -> Result<Vec<u8>> {
    let url = anonymous(url);
    let rest = url
        .split_once_str("://")
        .map_or(&url[..], |(_, rest)| rest)
        .trim_end_with(|sign| matches!(sign, '/' | ' '));
    let rest = path::trim_slashes(rest.strip_suffix(b"/.git").unwrap_or(rest));
    let rest = match rest.rsplit_once_str(":") {
        Some((host, port)) if !rest.contains(&b'/') && port.iter().all(u8::is_ascii_digit) => host,
        _ => rest,
    };
    let name = &rest[rest.rfind_byteset(b"/:").map_or(0, |at| at + 1)..];
    match name.strip_suffix(b".git").unwrap_or(name) {
        b"" => die!("No directory name could be guessed.\nPlease specify a directory on the command line"),
        name => Ok(cat!(name, if is_bare { ".git" } else { "" })),
    }
}

/// Has the new repository borrow objects, as the line asks, or copies them.
async fn take_objects(g: &mut Git, new: &mut Git, line: &Line, source: Option<Vec<u8>>) -> Result<()> {
    let (own, mut lenders) = (new.path("objects"), Vec::new());
    for given in line.options.iter().filter(|given| given.key.starts_with("reference")) {
        let name = given.bytes();
        match g.find_repository(name).await? {
            Some((dir, _)) => {
                let other = g.open_other(&dir, false).await?;
                if g.exists(&other.path("shallow")).await {
                    die!("reference repository '", name, "' is shallow");
                }
                lenders.extend((!line.has("dissociate")).then(|| other.path("objects")));
            }
            None if given.key == "reference" => {
                die!("reference repository '", name, "' is not a local repository.")
            }
            None => {
                tell!(g, "info: Could not add alternate for '", name, "': path '", name, "' does not exist")
            }
        }
    }
    let file = cat!(own, "/info/alternates");
    match source {
        Some(source) if line.has("s") && !line.has("dissociate") => lenders.push(source),
        Some(source) => {
            Box::pin(new.copy_directory(&source, &own)).await?;
            let text = new.read(&file).await?.unwrap_or_default();
            let lines = text.lines().filter(|line| !matches!(line, [] | [b'#', ..]));
            lenders.extend(lines.map(|line| g.p.named_from(&source, line)));
        }
        None => {}
    }
    let text = Vec::from_iter(lenders.iter().flat_map(|dir| cat!(g.path_for_link(&own, dir), "\n")));
    if !text.is_empty() {
        new.write(&file, &text, 0o666).await?;
    }
    new.forget_caches();
    Ok(())
}

/// The branch that the other repository is on, as far as can be told.
fn their_branch(g: &Git, peer: &Peer) -> Option<Vec<u8>> {
    let head = peer.refs.get(&b"HEAD"[..]).map(|offer| offer.id);
    let usual = [g.config.get("init.defaultbranch").unwrap_or(b"master"), b"master"];
    let names = usual.iter().map(|name| cat!("refs/heads/", name)).chain(peer.refs.keys().cloned());
    let mut branches = names.filter(|name| name.starts_with(b"refs/heads/"));
    let is_at_head = |name: &Vec<u8>| head.is_some() && peer.refs.get(name).map(|offer| offer.id) == head;
    peer.head.clone().or_else(|| branches.find(is_at_head))
}

/// Fetches the references that `specs` pick, with the tags that lead into them if `follows_tags`, and stores them.
async fn take_refs(
    new: &mut Git,
    peer: &mut Peer,
    specs: &[Refspec],
    (mut wants, follows_tags): (Vec<Id>, bool),
    depth: &Depth,
) -> Result<()> {
    let mut refs = BTreeMap::<Vec<u8>, Offer>::new();
    for (name, offer) in peer.refs.iter().filter(|(name, _)| !crate::remote::refspec::excludes(specs, name)) {
        let names = specs.iter().filter_map(|spec| spec.forward(name));
        refs.extend(
            names
                .filter(|name| name.starts_with(b"refs/") && is_valid(name))
                .map(|name| (name, offer.clone())),
        );
    }
    wants.extend(refs.values().map(|offer| offer.id));
    peer.send(new, &wants, depth).await?;
    wants.clear();
    for (name, offer) in peer.refs.iter().filter(|(name, _)| follows_tags && name.starts_with(b"refs/tags/"))
    {
        if new.has_object(offer.peeled.unwrap_or(offer.id)).await? {
            wants.push(offer.id);
            refs.insert(name.clone(), offer.clone());
        }
    }
    peer.send(new, &wants, &Depth::default()).await?;
    for (name, offer) in &refs {
        if let Some(above) = ancestors(name).find(|above| refs.contains_key(*above)) {
            die!("cannot process '", above, "' and '", name, "' at the same time");
        } else if name.starts_with(b"refs/heads/") && new.object(offer.id).await?.0 != Kind::Commit {
            die!("trying to write non-commit object ", offer.id, " to branch '", name, "'");
        }
    }
    new.put_packed_refs(refs.into_iter().map(|(name, offer)| (name, offer.id)).collect()).await
}

/// Writes the files of the commit that `HEAD` is at.
async fn check_out(new: &mut Git, line: &Line, id: Id) -> Result<()> {
    let (tree, mut index) = (new.tree_of(Some(id)).await?, new.index_to_edit().await?);
    if line.has("recurse-submodules") && new.item_at(tree, b".gitmodules").await?.is_some() {
        return Err(crate::fail::refuse_with("cloning submodules", "leave out --recurse-submodules"));
    }
    Box::pin(new.reset_hard(&mut index, tree)).await?;
    new.skip_hooks(&["post-checkout"]).await;
    new.put_index(&mut index).await
}

/// Makes the repository in `dir`, and everything in it but the files. Gives it, and the commit that it is at.
async fn populate(g: &mut Git, line: &Line, order: &mut Order, dir: &[u8]) -> Result<(Box<Git>, Option<Id>)> {
    let mut init = words!["init", "-q", dir];
    let passed =
        line.options.iter().filter(|given| super::init::LAYOUT.iter().any(|it| it.long == given.key));
    init.extend(passed.map(|given| cat!("--", given.key, "=", given.bytes())));
    init.extend(order.is_bare.then(|| cat!("--bare")));
    if let status @ 1.. = g.run_git(init, &[]).await? {
        return Err(crate::fail::Fail::Said(Vec::new(), status));
    }
    let mut new = g.open_other(dir, true).await?;
    let key = |name: &str| cat!("remote.", order.origin, ".", name);
    let sparse = line.has("sparse").then_some([&b"core.sparseCheckout"[..], b"core.sparseCheckoutCone"]);
    for pair in line.values("c").chain(sparse.into_iter().flatten()) {
        let (name, value) = pair.split_once_str("=").unwrap_or((pair, b"true"));
        if new.run_git(words!["config", "--add", "--", name, value], &[]).await? != 0 {
            die!("unable to write parameters to config file");
        }
    }
    if sparse.is_some() {
        new.write(&cat!(new.dir, "/info/sparse-checkout"), b"/*\n!/*/\n", 0o666).await?;
    }
    new.add_config(&key("url"), &order.url).await?;
    let mut new = g.open_other(dir, true).await?;
    let remote = new.remote(&order.origin)?;
    let mut peer = Box::pin(new.connect(&remote, &remote.urls[0], false)).await?;
    if !peer.edge.is_empty() {
        if line.switch("reject-shallow").or(new.config.flag("clone.rejectshallow")) == Some(true) {
            die!("source repository is shallow, reject to clone.");
        }
        order.is_local = false;
    }
    let theirs = their_branch(&new, &peer);
    let chosen = match line.value("b") {
        Some(name) => {
            let found = ["refs/heads/", "refs/tags/"].map(|dir| cat!(dir, name));
            let found = found.into_iter().find(|full| peer.refs.contains_key(full));
            Some(
                found
                    .ok_or_else(|| fatal!("Remote branch ", name, " not found in upstream ", order.origin))?,
            )
        }
        None => theirs.clone(),
    };
    let start =
        peer.refs.get(chosen.as_deref().unwrap_or(b"HEAD")).map(|offer| offer.peeled.unwrap_or(offer.id));
    let is_single = line.switch("single-branch").unwrap_or(line.has("depth") || order.depth.is_given());
    let home = if order.is_bare { cat!("refs/heads/") } else { cat!("refs/remotes/", order.origin, "/") };
    let copy = |name: &[u8]| name.strip_prefix(b"refs/heads/").map_or(name.to_vec(), |name| cat!(home, name));
    let source = match &chosen {
        _ if line.has("mirror") => Some(cat!("refs/*")),
        _ if !is_single => Some(cat!("refs/heads/*")),
        chosen => chosen.clone().filter(|_| start.is_some()),
    };
    let spec = source.map(|source| cat!("+", source, ":", copy(&source)));
    let (mut specs, has_tags) = (remote.fetch, !line.has("no-tags"));
    specs.extend(Refspec::list(spec.as_slice(), false)?);
    specs.extend((has_tags && !is_single).then(|| Refspec::same(b"refs/tags/*", false)));
    let objects = peer.local().filter(|_| order.is_local).map(|source| source.path("objects"));
    Box::pin(take_objects(g, &mut new, line, objects)).await?;
    let wants = (Vec::from_iter(start.filter(|_| chosen.is_none())), has_tags && is_single);
    Box::pin(take_refs(&mut new, &mut peer, &specs, wants, &order.depth)).await?;

    let mut settings = Vec::from_iter((!has_tags).then(|| (key("tagOpt"), cat!("--no-tags"))));
    settings.extend(spec.filter(|_| !order.is_bare || line.has("mirror")).map(|spec| (key("fetch"), spec)));
    settings.extend(line.has("mirror").then(|| (key("mirror"), cat!("true"))));
    for (key, value) in settings {
        new.add_config(&key, &value).await?;
    }
    let why = cat!("clone: from ", anonymous(&order.url));
    if let Some(name) = theirs.map(|name| copy(&name)).filter(|_| !order.is_bare)
        && new.ref_id(&name).await?.is_some()
    {
        new.link_ref(&cat!(home, "HEAD"), &name, Some(&why)).await?;
    }
    let unborn = if start.is_none() { Some(new.head().await?.name) } else { None };
    let branch = chosen.filter(|name| name.starts_with(b"refs/heads/")).or(unborn);
    if let Some(branch) = &branch {
        new.link_ref(b"HEAD", branch, None).await?;
        if !order.is_bare {
            new.set_upstream(plain(branch), &order.origin, std::slice::from_ref(branch)).await?;
        }
    }
    match start {
        Some(id) if branch.is_none() || !order.is_bare => {
            new.commit(id).await?;
            new.set_ref(branch.as_deref().unwrap_or(b"HEAD"), id, &why).await?;
        }
        _ => {}
    }
    let is_empty =
        !peer.refs.keys().any(|name| name == b"HEAD" || specs.iter().any(|it| it.forward(name).is_some()));
    let mut said =
        cat!(if is_empty { "warning: You appear to have cloned an empty repository.\n" } else { "" });
    put!(said, if order.is_local && !line.has("q") { "done.\n" } else { "" });
    match start {
        _ if order.is_bare || line.has("n") || is_empty => {}
        None => put!(said, "warning: remote HEAD refers to nonexistent ref, unable to checkout\n"),
        Some(id) if branch.is_none() && new.advises("detachedhead") => {
            put!(said, "Note: switching to '", id, super::checkout::DETACHED, "\n");
        }
        Some(_) => {}
    }
    g.p.write_stderr(&said).await;
    Ok((new, start))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, is_bare) = (line.words(), line.has("bare") || line.has("mirror"));
    let (typed, named) = match &words[..] {
        [] => return Err(exit!(129, "fatal: You must specify a repository to clone.")),
        [typed] => (typed, directory_for(typed, is_bare)?),
        [typed, dir] => (typed, path::trim_slashes(dir).to_vec()),
        _ => return Err(exit!(129, "fatal: Too many arguments.")),
    };
    if g.env("GIT_WORK_TREE").is_some() {
        return Err(refuse("cloning with GIT_WORK_TREE set"));
    }
    g.p.env_mut().remove("GIT_DIR");
    let origin = line.value("o").or(g.config.get("clone.defaultremotename")).unwrap_or(b"origin").to_vec();
    let found = Box::pin(g.find_repository(typed)).await?.map(|(_, place)| place);
    let is_local = found.is_some() && line.switch("local") != Some(false);
    let depth = Depth { takes_edge: true, ..Depth::parse(g, &line)? };
    let dir = g.real_path(&named).await;
    let existed = g.exists(&dir).await;
    if found.is_none() && !is_over_ssh(typed) && g.remote(typed)?.urls[0] == *typed {
        die!("repository '", typed, "' does not exist");
    } else if !is_valid(&cat!("refs/remotes/", origin, "/x")) {
        die!("'", origin, "' is not a valid remote name");
    } else if named.is_empty() || existed && !g.p.fs().read_dir(&dir).await.is_ok_and(|all| all.is_empty()) {
        die!("destination path '", named, "' already exists and is not an empty directory.");
    } else if let Some(place) = line.value("separate-git-dir")
        && g.p.fs().read_dir(&g.typed_path(place)).await.is_ok_and(|all| !all.is_empty())
    {
        die!("repository path '", place, "' already exists and is not an empty directory.");
    }
    let url = found.unwrap_or(typed.clone());
    let mut order = Order { url, origin, is_bare, is_local, depth };
    let kind = if is_bare { "bare repository " } else { "" };
    let mut said = if line.has("q") { Vec::new() } else { cat!("Cloning into ", kind, "'", named, "'...\n") };
    for option in DEPTH_OPTIONS.iter().filter(|option| is_local && line.has(option.long)) {
        put!(said, "warning: --", option.long, " is ignored in local clones; use file:// instead.\n");
        order.depth = Depth { takes_edge: true, ..Depth::default() };
    }
    g.p.write_stderr(&said).await;
    let outcome = match Box::pin(populate(g, &line, &mut order, &dir)).await {
        Ok((mut new, Some(id))) if !is_bare && !line.has("n") => {
            Box::pin(check_out(&mut new, &line, id)).await
        }
        other => other.map(drop),
    };
    if outcome.is_err() {
        // Only what this command made is there, and the first failure is the one to report.
        let inner = g.p.fs().read_dir(&dir).await.unwrap_or_default();
        let made =
            inner.iter().map(|entry| path::join(&dir, &entry.name)).chain((!existed).then(|| dir.clone()));
        for file in Vec::from_iter(made.chain(line.value("separate-git-dir").map(|it| g.typed_path(it)))) {
            let _ = Box::pin(g.remove_all(&file)).await;
        }
    }
    outcome.map(|()| 0)
}
