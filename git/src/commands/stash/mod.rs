//! `git stash`. A stash is a commit of the work tree, whose parents are HEAD, the index and any untracked files.

mod apply;
mod push;

use std::sync::Arc;

use hermitsh_kernel::Parsing;

use super::checkout::{Move, move_head};
use super::log;
use super::prelude::*;
use crate::bytes::number;
use crate::diff::options::{self, Options, PATCH, STAT};
use crate::history::revision::split_selector;
use crate::history::show::Merges;
use crate::options::{QUIET, value};
use crate::store::object::Commit;
use crate::store::{EMPTY_TREE, Kind, NULL};
use crate::work::index::Index;

pub const SPEC: Spec = spec(
    "git stash",
    "put changes aside, and bring them back",
    "[push | save | list | show | apply | pop | branch | drop | clear | create | store] ...",
    &[],
)
.notes("`git stash VERB --help` lists a verb's options.")
.parsing(Parsing::Raw);

const LIST: Spec = spec("git stash list", "list the stashes", "", log::OPTIONS);
const SHOW: Spec = spec(
    "git stash show",
    "show a stash's changes",
    "[<stash>]",
    tables!(
        &[
            flag("", "include-untracked", "show its untracked files too; also -u"),
            flag("", "no-include-untracked", "do not"),
            flag("", "only-untracked", "show only those")
        ],
        options::OPTIONS
    ),
)
.rewrite(|words| {
    words.iter_mut().filter(|word| *word == b"-u").for_each(|word| *word = cat!("--include-untracked"))
});
const APPLY: Spec = spec(
    "git stash apply",
    "bring a stash back",
    "[<stash>]",
    &[flag("", "index", "stage what was staged"), QUIET],
);
const DROP: Spec = spec("git stash drop", "forget a stash", "[<stash>]", &[QUIET]);
const STORE: Spec = spec(
    "git stash store",
    "add a commit that `git stash create` made to the list",
    "<commit>",
    &[value("m", "message", "describe it"), QUIET],
);

const REF: &[u8] = b"refs/stash";

struct Stash {
    name: Vec<u8>,
    commit: Arc<Commit>,
    /// How far down the list it is, if it was named that way.
    place: Option<usize>,
}

/// The index, which no other git may have locked.
async fn index(g: &mut Git) -> Result<Index> {
    let index = g.index().await?;
    g.check_index(&index).await.map_err(|_| exit!(1, "error: could not write index"))?;
    Ok(index)
}

async fn find(g: &mut Git, words: &[Vec<u8>]) -> Result<Stash> {
    let name = match words {
        [] if g.ref_id(REF).await?.is_none() => return Err(exit!(1, "No stash entries found.")),
        [] => cat!(REF, "@{0}"),
        [word] if number::<usize>(word).is_some() => cat!(REF, "@{", word, "}"),
        [word] => word.clone(),
        _ => return Err(exit!(1, "Too many revisions specified: '", bstr::join("' '", words), "'")),
    };
    let id = g
        .resolve_as(&name, Kind::Commit)
        .await?
        .ok_or_else(|| exit!(1, "error: ", name, " is not a valid reference"))?;
    let commit = g.commit(id).await?;
    if commit.parents.len() < 2 {
        die!("'", name, "' is not a stash-like commit");
    }
    let (list, place) = split_selector(&name).unwrap_or((&name, b"0"));
    Ok(Stash { place: number(place).filter(|_| list == REF || list == b"stash"), name, commit })
}

impl Stash {
    fn place(&self) -> Result<usize> {
        self.place.ok_or_else(|| exit!(1, "error: '", self.name, "' is not a stash reference"))
    }

    async fn forget(&self, g: &mut Git, quiet: bool) -> Result {
        let (mut entries, place) = (g.reflog(REF).await?, self.place()?);
        if let Some(at) = entries.len().checked_sub(place + 1) {
            entries.remove(at);
        }
        let (mut text, mut last) = (Vec::new(), NULL);
        for mut entry in entries {
            entry.old = std::mem::replace(&mut last, entry.new);
            put!(text, entry.line());
        }
        if last == NULL {
            g.delete_ref(REF).await?;
        } else {
            g.write(&g.path(REF), &cat!(last, "\n"), 0o666).await?;
            g.write(&g.path(cat!("logs/", REF)), &text, 0o666).await?;
        }
        if !quiet {
            say!(g, "Dropped ", self.name, " (", self.commit.id, ")\n");
        }
        Ok(0)
    }
}

async fn show(g: &mut Git, line: &Line) -> Result {
    let (commit, all) = (find(g, &line.words()).await?.commit, g.everything());
    let is_plain = line.options.iter().all(|given| given.key.ends_with("-untracked"));
    let wanted = |key, format, usual| if g.config.flag(key).unwrap_or(usual) { format } else { 0 };
    let usual = wanted("stash.showstat", STAT, true) | wanted("stash.showpatch", PATCH, false);
    let options = Options::parse(g, line, if is_plain { usual } else { PATCH })?;
    let (base, extent) = (
        g.tree_of(Some(commit.parents[0])).await?,
        line.last_of(&["include-untracked", "no-include-untracked", "only-untracked"]),
    );
    let mut changes = if extent == Some("only-untracked") {
        Vec::new()
    } else {
        g.diff_trees(base, commit.tree, &all).await?
    };
    let is_usual = g.config.flag("stash.showincludeuntracked") == Some(true);
    if extent.map_or(is_usual, |key| !key.starts_with("no-")) {
        let untracked = g.tree_of(commit.parents.get(2).copied()).await?;
        changes.extend(g.diff_trees(EMPTY_TREE, untracked, &all).await?);
        changes.sort_by(|a, b| a.new.path.cmp(&b.new.path));
        if let Some(pair) =
            changes.windows(2).find(|pair| pair[0].new.path == pair[1].new.path && pair[0].status != 'D')
        {
            die!("worktree and untracked commit have duplicate entries: ", pair[0].new.path);
        }
    }
    let changes = g.refine(changes, &options).await?;
    g.show_changes(&changes, &options).await
}

async fn branch(g: &mut Git, words: &[Vec<u8>]) -> Result {
    let (name, words) = words.split_first().ok_or_else(|| exit!(1, "No branch name specified"))?;
    let stash = find(g, words).await?;
    if g.ref_id(&g.new_branch_name(name)?).await?.is_some() {
        return Err(exit!(1, "fatal: a branch named '", name, "' already exists"));
    }
    let base = stash.commit.parents[0];
    move_head(
        g,
        Move {
            name: Some(cat!(base)),
            commit: Some(base),
            branch: Some(name.clone()),
            creates: true,
            ..Move::default()
        },
    )
    .await?;
    match apply::run(g, &stash.commit, true, false).await? {
        0 if stash.place.is_some() => stash.forget(g, false).await,
        status => Ok(status),
    }
}

async fn store(g: &mut Git, line: &Line) -> Result {
    let [name] = &line.words()[..] else {
        return Err(exit!(1, "\"git stash store\" requires one <commit> argument"));
    };
    let id = g
        .resolve_as(name, Kind::Commit)
        .await?
        .ok_or_else(|| exit!(1, "Cannot update refs/stash with ", name))?;
    if g.commit(id).await?.parents.len() < 2 {
        die!("'", id, "' is not a stash-like commit");
    }
    g.set_ref(REF, id, line.value("m").unwrap_or(b"Created via \"git stash store\".")).await.map(|()| 0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut words = line.operands.clone();
    if words == [b"-h"] {
        say!(g, SPEC.help());
        return Ok(129);
    }
    let has_verb = words.first().is_some_and(|word| !word.starts_with(b"-"));
    let verb = if has_verb { words.remove(0) } else { cat!("push") };
    let spec = match &verb[..] {
        b"push" | b"save" => &push::SPEC,
        b"list" => &LIST,
        b"show" => &SHOW,
        b"apply" | b"pop" => &APPLY,
        b"drop" | b"clear" | b"branch" => &DROP,
        b"create" => return Box::pin(push::create(g, &words.join(&b' '))).await,
        b"store" => &STORE,
        _ => {
            die!("subcommand wasn't specified; 'push' can't be assumed due to unexpected token '", verb, "'")
        }
    };
    let Some(line) = Line::parse(&mut g.p, spec, words).await? else { return Ok(0) };
    match &verb[..] {
        b"push" if let Some(word) = line.operands.first().filter(|_| !has_verb) => {
            die!("subcommand wasn't specified; 'push' can't be assumed due to unexpected token '", word, "'")
        }
        b"push" => Box::pin(push::run(g, &line, line.value("m"), line.words())).await,
        b"save" => {
            let text = line.words().join(&b' ');
            Box::pin(push::run(
                g,
                &line,
                if text.is_empty() { line.value("m") } else { Some(&text) },
                Vec::new(),
            ))
            .await
        }
        b"list" if g.ref_id(REF).await?.is_none() => Ok(0),
        b"list" => {
            let mut log = log::configure(g, &line, &[], (0, Some(b"%gd: %gs"))).await?;
            if line.last_of(&["cc", "c", "m", "diff-merges"]).is_none() {
                log.merges = Merges::FirstParent;
            }
            log::show_reflog(g, &line, &mut log, REF).await
        }
        b"show" => show(g, &line).await,
        b"store" => store(g, &line).await,
        b"clear" if !line.words().is_empty() => {
            Err(exit!(1, "error: git stash clear with arguments is unimplemented"))
        }
        b"clear" => g.delete_ref(REF).await.map(|()| 0),
        b"drop" => find(g, &line.words()).await?.forget(g, line.has("q")).await,
        b"branch" => Box::pin(branch(g, &line.words())).await,
        _ => {
            let stash = find(g, &line.words()).await?;
            index(g).await?;
            let pops = verb == b"pop" && stash.place().map(|_| true)?;
            let status = Box::pin(apply::run(g, &stash.commit, line.has("index"), line.has("q"))).await?;
            if pops && status != 0 {
                say!(g, "The stash entry is kept in case you need it again.\n");
            }
            if pops && status == 0 { stash.forget(g, line.has("q")).await } else { Ok(status) }
        }
    }
}
