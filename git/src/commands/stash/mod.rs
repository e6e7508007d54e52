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
use crate::options::QUIET;
use crate::store::object::Commit;
use crate::store::{EMPTY_TREE, Kind, NULL};

pub const SPEC: Spec = spec(
    "git stash",
    "put changes aside, and bring them back",
    "[push | save | list | show | apply | pop | branch | drop | clear] ...",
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

const REF: &[u8] = b"refs/stash";

struct Stash {
    name: Vec<u8>,
    commit: Arc<Commit>,
    /// How far down the list it is, if it was named that way.
    place: Option<usize>,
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
    let (options, base) = (
        Options::parse(g, line, if is_plain { STAT } else { PATCH })?,
        g.tree_of(Some(commit.parents[0])).await?,
    );
    let mut changes =
        if line.has("only-untracked") { Vec::new() } else { g.diff_trees(base, commit.tree, &all).await? };
    if line.last_of(&["include-untracked", "only-untracked"]).is_some() {
        let untracked = g.tree_of(commit.parents.get(2).copied()).await?;
        changes.extend(g.diff_trees(EMPTY_TREE, untracked, &all).await?);
        changes.sort_by(|a, b| a.new.path.cmp(&b.new.path));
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

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut words = line.operands.clone();
    let verb = if words.first().is_some_and(|word| !word.starts_with(b"-")) {
        words.remove(0)
    } else {
        cat!("push")
    };
    let spec = match &verb[..] {
        b"push" | b"save" => &push::SPEC,
        b"list" => &LIST,
        b"show" => &SHOW,
        b"apply" | b"pop" => &APPLY,
        b"drop" | b"clear" | b"branch" => &DROP,
        b"create" | b"store" => return Err(crate::fail::refuse(format_args!("'stash {}'", verb.as_bstr()))),
        _ => {
            die!("subcommand wasn't specified; 'push' can't be assumed due to unexpected token '", verb, "'")
        }
    };
    let Some(line) = Line::parse(&mut g.p, spec, words).await? else { return Ok(0) };
    match &verb[..] {
        b"push" => Box::pin(push::run(g, &line, line.value("m"), &line.words())).await,
        b"save" => {
            Box::pin(push::run(
                g,
                &line,
                Some(&line.words().join(&b' ')[..]).filter(|text| !text.is_empty()),
                &[],
            ))
            .await
        }
        b"list" if g.ref_id(REF).await?.is_none() => Ok(0),
        b"list" => {
            let mut log = log::configure(g, &line, &[], (0, Some(b"%gd: %gs"))).await?;
            log.merges = Merges::FirstParent;
            log::show_reflog(g, &line, &mut log, REF).await
        }
        b"show" => show(g, &line).await,
        b"clear" => g.delete_ref(REF).await.map(|()| 0),
        b"drop" => find(g, &line.words()).await?.forget(g, line.has("q")).await,
        b"branch" => Box::pin(branch(g, &line.words())).await,
        _ => {
            let stash = find(g, &line.words()).await?;
            let pops = verb == b"pop" && stash.place().map(|_| true)?;
            let status = Box::pin(apply::run(g, &stash.commit, line.has("index"), line.has("q"))).await?;
            if pops && status != 0 {
                say!(g, "The stash entry is kept in case you need it again.\n");
            }
            if pops && status == 0 { stash.forget(g, line.has("q")).await } else { Ok(status) }
        }
    }
}
