//! `git worktree`.
//!
//! A work tree that is somewhere on the host which no mount shows only seems to be missing, so it is never pruned,
//! removed or repaired.

mod add;
mod upkeep;

use hermitsh_kernel::{Parsing, path};

use super::prelude::*;
use crate::bytes::{padded, width};
use crate::options::value;
use crate::refs::plain;
use crate::store::NULL;
use crate::work_trees::WorkTree;

pub const SPEC: Spec = spec(
    "git worktree",
    "keep several work trees of one repository",
    "(add | list | lock | move | prune | remove | repair | unlock) ...",
    &[],
)
.parsing(Parsing::Raw);

const FORCE: hermitsh_kernel::Opt = flag("f", "force", "do so despite local changes; twice, despite a lock");
const EXPIRE: hermitsh_kernel::Opt = value("", "expire", "count only those missing since this date");

const VERBS: &[Spec] = &[
    add::SPEC,
    spec(
        "git worktree list",
        "list the work trees",
        "",
        &[
            flag("", "porcelain", "for a program"),
            flag("z", "", "end each line with NUL"),
            flag("v", "verbose", "give reasons"),
            EXPIRE,
        ],
    ),
    spec(
        "git worktree lock",
        "keep a work tree from being pruned",
        "<worktree>",
        &[value("", "reason", "why")],
    ),
    spec("git worktree unlock", "undo that", "<worktree>", &[]),
    spec("git worktree move", "move a work tree", "<worktree> <new-path>", &[FORCE]),
    spec("git worktree remove", "remove a work tree", "<worktree>", &[FORCE]),
    spec(
        "git worktree prune",
        "forget the work trees that are gone",
        "",
        &[flag("n", "dry-run", "only say which"), flag("v", "verbose", "say which"), EXPIRE],
    ),
    spec("git worktree repair", "mend the links of work trees that were moved", "[<path>...]", &[]),
];

/// Why a work tree is locked, if it is.
async fn lock_of(g: &mut Git, tree: &WorkTree) -> Result<Option<Vec<u8>>> {
    let text = g.read(&cat!(tree.dir, "/locked")).await?.filter(|_| !tree.is_main);
    Ok(text.map(|text| text.trim_ascii().to_vec()))
}

/// Writes the files by which a work tree and its git directory name each other.
async fn link(g: &mut Git, dir: &[u8], place: &[u8]) -> Result<()> {
    let file = path::join(place, b".git");
    g.write(&cat!(dir, "/gitdir"), &cat!(g.path_for_link(dir, &file), "\n"), 0o666).await?;
    g.write(&file, &cat!("gitdir: ", g.path_for_link(place, dir), "\n"), 0o666).await
}

async fn delete(g: &mut Git, top: &[u8]) -> Result<()> {
    Box::pin(g.remove_all(top))
        .await
        .map_err(|errno| exit!(255, "error: failed to delete '", top, "': ", errno))
}

/// Fails unless a work tree may be put at a place. One that is registered there and is gone is forgotten, with force.
async fn check_place(g: &mut Git, line: &Line, typed: &[u8], place: &[u8], verb: &str) -> Result<()> {
    if g.exists(place).await && !g.p.fs().read_dir(place).await.is_ok_and(|all| all.is_empty()) {
        die!("'", typed, "' already exists");
    }
    let trees = Box::pin(g.work_trees()).await?;
    let Some(tree) = trees.iter().find(|tree| tree.place == place && !tree.is_main && !tree.is_out_of_reach)
    else {
        return Ok(());
    };
    let (state, force, cure) = match (lock_of(g, tree).await?, line.count("f")) {
        (Some(_), 0 | 1) => ("locked", " -f -f", "'unlock' and "),
        (None, 0) => ("already registered", " -f", ""),
        _ => return delete(g, &tree.dir).await,
    };
    let advice = cat!("use '", verb, force, "' to override, or ", cure, "'prune' or 'remove' to clear");
    die!("'", typed, "' is a missing but ", state, " worktree;\n", advice)
}

async fn list(g: &mut Git, line: &Line) -> Result {
    let (is_porcelain, is_verbose, end) =
        (line.has("porcelain"), line.has("v"), if line.has("z") { "\0" } else { "\n" });
    if is_porcelain && is_verbose {
        die!("options '--verbose' and '--porcelain' cannot be used together");
    } else if line.has("z") && !is_porcelain {
        die!("the option '-z' requires '--porcelain'");
    }
    let trees = g.work_trees().await?;
    let columns = trees.iter().map(|tree| width(&tree.place)).max().unwrap_or(0) + 1;
    for tree in &trees {
        let (head, lock) = (g.head_of(tree).await?, lock_of(g, tree).await?);
        let flaw = if tree.is_main { None } else { Box::pin(upkeep::flaw(g, line, &tree.dir)).await? };
        let (id, is_detached) = (head.id.unwrap_or(NULL), head.name == b"HEAD");
        let state = match (is_porcelain, tree.is_bare, is_detached) {
            (true, true, _) => cat!("bare"),
            (true, _, true) => cat!("HEAD ", id, end, "detached"),
            (true, ..) => cat!("HEAD ", id, end, "branch ", head.name),
            (_, true, _) => cat!("(bare)"),
            (.., true) => cat!(g.short(id).await?, " (detached HEAD)"),
            _ => cat!(g.short(id).await?, " [", plain(&head.name), "]"),
        };
        let mut out = match is_porcelain {
            true => cat!("worktree ", tree.place, end, state, end),
            false => cat!(padded(&tree.place, columns), " ", state),
        };
        for (word, why) in
            [("locked", lock), ("prunable", flaw)].into_iter().filter_map(|it| Some((it.0, it.1?)))
        {
            match (is_porcelain, why.is_empty()) {
                (true, true) => put!(out, word, end),
                (true, false) => put!(out, word, " ", g.record(&why, line.has("z"))),
                (false, false) if is_verbose => put!(out, "\n\t", word, ": ", why),
                _ => put!(out, " ", word),
            }
        }
        say!(g, out, end);
    }
    Ok(0)
}

/// The work tree at a path, or else the only one whose path ends so.
async fn find(g: &mut Git, typed: &[u8]) -> Result<WorkTree> {
    let (trees, place, ending) = (g.work_trees().await?, g.real_path(typed).await, cat!("/", typed));
    let found = match Vec::from_iter(trees.iter().filter(|tree| tree.place.ends_with(&ending)))[..] {
        [only] => Some(only),
        _ => trees.iter().find(|tree| tree.place == place),
    };
    found.cloned().ok_or_else(|| fatal!("'", typed, "' is not a working tree"))
}

async fn set_lock(g: &mut Git, typed: &[u8], reason: Option<&[u8]>) -> Result {
    let tree = Box::pin(find(g, typed)).await?;
    let file = cat!(tree.dir, "/locked");
    match (lock_of(g, &tree).await?, reason) {
        _ if tree.is_main => die!("The main working tree cannot be locked or unlocked"),
        (Some(old), Some(_)) => {
            die!("'", typed, "' is already locked", if old.is_empty() { "" } else { ", reason: " }, old)
        }
        (None, None) => die!("'", typed, "' is not locked"),
        (None, Some(why)) => {
            g.write(&file, &cat!(why, if why.is_empty() { "" } else { "\n" }), 0o666).await?
        }
        (Some(_), None) => g.remove(&file).await?,
    }
    Ok(0)
}

/// The linked work tree that was named, if it may be moved or removed, as `verb` says.
async fn loosened(g: &mut Git, line: &Line, typed: &[u8], verb: &str) -> Result<WorkTree> {
    let tree = Box::pin(find(g, typed)).await?;
    if tree.is_main {
        die!("'", typed, "' is a main working tree");
    } else if tree.is_out_of_reach {
        return Err(crate::fail::refuse(format_args!(
            "'worktree {verb}' of a work tree outside the sandbox"
        )));
    } else if let Some(why) = lock_of(g, &tree).await?.filter(|_| line.count("f") < 2) {
        let why = if why.is_empty() { cat!(";") } else { cat!(", lock reason: ", why) };
        die!(
            "cannot ",
            verb,
            " a locked working tree",
            why,
            "\nuse '",
            verb,
            " -f -f' to override or unlock first"
        );
    } else if verb == "remove" && !g.exists(&tree.place).await {
        return Ok(tree);
    }
    let flaw = match g.repository_in(&tree.place).await? {
        Some((dir, _)) if g.real_path(&dir).await == g.real_path(&tree.dir).await => None,
        Some(_) => Some(cat!("does not point back to '", g.shown_path(&tree.dir), "'")),
        None => Some(cat!("does not exist")),
    };
    if let Some(flaw) = flaw {
        die!("validation failed, cannot ", verb, " working tree: '", tree.place, "/.git' ", flaw);
    } else if verb == "remove" && line.has("f") {
        return Ok(tree);
    }
    let mut inner = g.open_other(&tree.place, true).await?;
    let mut has_submodule = g.exists(&cat!(tree.dir, "/modules")).await;
    for (path, _) in
        inner.index().await?.entries.iter().filter(|it| it.1.item.mode == crate::store::tree::SUBMODULE)
    {
        has_submodule |= inner.nested(path).await?.is_some();
    }
    if has_submodule {
        die!("working trees containing submodules cannot be moved or removed");
    } else if verb == "remove" && Box::pin(g.look_inside(&tree.place, true, 0)).await?.is_dirty() {
        die!("'", typed, "' contains modified or untracked files, use --force to delete it");
    }
    Ok(tree)
}

async fn relocate(g: &mut Git, line: &Line, typed: &[u8], to: &[u8]) -> Result {
    let (tree, mut place) = (Box::pin(loosened(g, line, typed, "move")).await?, g.real_path(to).await);
    if g.p.stat(&place).await.is_ok_and(|found| found.is_dir()) {
        place = path::join(&place, path::basename(&tree.place));
    }
    Box::pin(check_place(g, line, to, &place, "move")).await?;
    let moved = g.p.fs().rename(&tree.place, &place).await;
    moved.map_err(|errno| fatal!("failed to move '", tree.place, "' to '", to, "': ", errno))?;
    link(g, &tree.dir, &place).await.map(|()| 0)
}

async fn remove(g: &mut Git, line: &Line, typed: &[u8]) -> Result {
    let tree = Box::pin(loosened(g, line, typed, "remove")).await?;
    if g.exists(&tree.place).await {
        delete(g, &tree.place).await?;
    }
    delete(g, &tree.dir).await?;
    // This fails, as it should, while there are others.
    let _ = g.p.fs().rmdir(&g.path("worktrees")).await;
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let Some((verb, line)) = Box::pin(super::parse_verb(g, &SPEC, line.words(), VERBS)).await? else {
        return Ok(0);
    };
    match (verb, &line.words()[..]) {
        ("add", [place, start @ ..]) if start.len() < 2 => {
            Box::pin(add::run(g, &line, place, start.first())).await
        }
        ("list", []) => Box::pin(list(g, &line)).await,
        ("lock", [typed]) => Box::pin(set_lock(g, typed, line.value("reason").or(Some(b"")))).await,
        ("unlock", [typed]) => Box::pin(set_lock(g, typed, None)).await,
        ("move", [typed, to]) => Box::pin(relocate(g, &line, typed, to)).await,
        ("remove", [typed]) => Box::pin(remove(g, &line, typed)).await,
        ("prune", []) => Box::pin(upkeep::prune(g, &line)).await,
        ("repair", places) => Box::pin(upkeep::repair(g, places)).await,
        _ => Err(line.usage()),
    }
}
