//! `git bisect`. Its state is in git's own files, so real git can go on with it.

mod search;

use hermitsh_kernel::Parsing;

use self::search::{Outcome, State, next};
use super::prelude::*;
use crate::fail::Fail;
use crate::programs::single_quoted;
use crate::store::{Id, Kind};

pub const SPEC: Spec = spec(
    "git bisect",
    "search history for the commit that changed something",
    "(start [<bad> [<good>...]] [-- <path>...] | good | bad | old | new | skip | next | terms | log | replay <file> | \
     run <command>... | visualize | reset [<commit>])",
    &[
        flag("", "no-checkout", "with start: only move BISECT_HEAD"),
        flag("", "first-parent", "with start: follow only first parents"),
        crate::options::value("", "term-new", "with start: the word for bad"),
        crate::options::value("", "term-old", "with start: the word for good"),
    ],
)
.parsing(Parsing::Raw);

const VERBS: [&str; 11] =
    ["help", "start", "skip", "next", "reset", "visualize", "view", "replay", "log", "run", "terms"];

const FILES: [&str; 9] = [
    "BISECT_HEAD",
    "BISECT_EXPECTED_REV",
    "BISECT_ANCESTORS_OK",
    "BISECT_LOG",
    "BISECT_NAMES",
    "BISECT_RUN",
    "BISECT_TERMS",
    "BISECT_FIRST_PARENT",
    "BISECT_START",
];

/// The words for the new state and the old.
type Terms = [Vec<u8>; 2];

fn not_started() -> Fail {
    exit!(1, "You need to start by \"git bisect start\"\n")
}

fn quoted_words(words: &[Vec<u8>]) -> Vec<u8> {
    words.iter().flat_map(|word| cat!(" ", single_quoted(word))).collect()
}

async fn put_state(g: &mut Git, name: &str, text: &[u8]) -> Result<()> {
    g.write(&g.path(name), &cat!(text, "\n"), 0o666).await
}

async fn log(g: &mut Git, text: &[u8]) -> Result<()> {
    g.append(&g.path("BISECT_LOG"), &cat!(text, "\n")).await
}

/// `[id] Subject`.
async fn title(g: &mut Git, id: Id) -> Result<Vec<u8>> {
    Ok(cat!("[", id, "] ", g.commit(id).await?.subject()))
}

async fn read_terms(g: &mut Git) -> Result<Option<Terms>> {
    let text = g.read_state("BISECT_TERMS").await?.unwrap_or_default();
    Ok(text.split_once_str("\n").map(|(new, old)| words![new, old].try_into().unwrap_or_default()))
}

async fn put_terms(g: &mut Git, terms: &Terms) -> Result<()> {
    for (term, others) in terms.iter().zip([["good", "old"], ["bad", "new"]]) {
        let is_among = |names: &[&str]| names.iter().any(|name| name.as_bytes() == term);
        let error = match () {
            _ if terms[0] == terms[1] => cat!("please use two different terms"),
            _ if !crate::refs::is_valid(&cat!("refs/bisect/", term)) => {
                cat!("'", term, "' is not a valid term")
            }
            _ if is_among(&VERBS) => cat!("can't use the builtin command '", term, "' as a term"),
            _ if is_among(&others) => cat!("can't change the meaning of the term '", term, "'"),
            _ => continue,
        };
        return Err(exit!(1, "error: ", error));
    }
    put_state(g, "BISECT_TERMS", &terms.join(&b'\n')).await
}

async fn forget(g: &mut Git) -> Result<()> {
    for name in g.list_refs(b"refs/bisect/").await?.into_keys() {
        g.delete_ref(&name).await?;
    }
    for name in FILES {
        g.remove(&g.path(name)).await?;
    }
    Ok(())
}

/// Records a commit's state, and gives its line of the log.
async fn record(g: &mut Git, terms: &Terms, state: &[u8], id: Id) -> Result<Vec<u8>> {
    let name = if state == terms[0] { cat!(state) } else { cat!(state, "-", id) };
    g.set_ref(&cat!("refs/bisect/", name), id, b"").await?;
    Ok(cat!("# ", state, ": ", title(g, id).await?))
}

/// Begins a search, and says nothing of where it stands.
async fn start(g: &mut Git, words: &[Vec<u8>]) -> Result<()> {
    let (mut terms, mut has_terms) = ([cat!("bad"), cat!("good")], false);
    let (mut ids, mut at, has_dashes) = (Vec::new(), 0, words.iter().any(|word| word == b"--"));
    let (mut moves_files, mut is_first_parent) = (g.top.is_some(), false);
    while let Some(word) = words.get(at).filter(|word| *word != b"--") {
        let (name, attached) = word.split_once_str("=").map_or((&word[..], None), |it| (it.0, Some(it.1)));
        match name {
            b"--no-checkout" => moves_files = false,
            b"--first-parent" => is_first_parent = true,
            b"--term-new" | b"--term-bad" | b"--term-old" | b"--term-good" => {
                at += usize::from(attached.is_none());
                let term = attached.unwrap_or(words.get(at).map_or(b"", |word| word));
                (terms[usize::from(name.ends_with(b"old") || name.ends_with(b"good"))], has_terms) =
                    (cat!(term), true);
            }
            [b'-', b'-', ..] => return Err(exit!(1, "error: unrecognized option: '", word, "'")),
            _ => match g.resolve_as(word, Kind::Commit).await? {
                Some(id) => ids.push(id),
                None if has_dashes => die!("'", word, "' does not appear to be a valid revision"),
                None => break,
            },
        }
        at += 1;
    }
    let head = g.head().await?;
    let id = head.id.ok_or_else(|| exit!(1, "error: bad HEAD - I need a HEAD"))?;
    let earlier = g.read_state("BISECT_START").await?;
    if let Some(home) = earlier.as_ref().filter(|_| moves_files)
        && g.run_git(words!["checkout", home, "--"], &[]).await? != 0
    {
        return Err(exit!(
            1,
            "error: checking out '",
            home,
            "' failed. Try 'git bisect start <valid-branch>'."
        ));
    }
    let home = earlier.unwrap_or(head.branch().map_or(cat!(id), <[u8]>::to_vec));
    forget(g).await?;
    if has_terms || !ids.is_empty() {
        put_terms(g, &terms).await?;
    }
    let first =
        g.resolve_as(&home, Kind::Commit).await?.filter(|_| !moves_files).map(|id| ("BISECT_HEAD", cat!(id)));
    let paths = if at + 1 < words.len() || !has_dashes {
        quoted_words(words.get(at..).unwrap_or_default())
    } else {
        Vec::new()
    };
    let files = [("BISECT_START", home), ("BISECT_NAMES", paths)].into_iter().chain(first);
    for (name, text) in files.chain(is_first_parent.then(|| ("BISECT_FIRST_PARENT", Vec::new()))) {
        put_state(g, name, &text).await?;
    }
    let mut text = Vec::new();
    for (at, id) in ids.into_iter().enumerate() {
        put!(text, record(g, &terms, &terms[at.min(1)], id).await?, "\n");
    }
    log(g, &cat!(text, "git bisect start", quoted_words(words))).await
}

/// Gives commits a state, which may be the first to choose the terms. Gives nothing if it is no state at all.
async fn mark(g: &mut Git, state: &[u8], typed: &[Vec<u8>]) -> Result<Option<()>> {
    let known = read_terms(g).await?;
    let usual = if matches!(state, b"new" | b"old") { ["new", "old"] } else { ["bad", "good"] };
    let terms = known.clone().unwrap_or(usual.map(|term| cat!(term)));
    if state != b"skip" && !terms.iter().any(|term| term == state) {
        if known.is_some() {
            tell!(g, "error: Invalid command: you're currently in a ", terms[0], "/", terms[1], " bisect");
        }
        return Ok(None);
    } else if g.read_state("BISECT_START").await?.is_none() {
        return Err(not_started());
    } else if typed.len() > 1 && state == terms[0] {
        return Err(exit!(1, "error: 'git bisect ", state, "' can take only one argument."));
    }
    let (mut ids, own) = (Vec::new(), words![current(g).await?]);
    for name in if typed.is_empty() { &own } else { typed } {
        let range = name.split_once_str("..").filter(|_| state == b"skip");
        let (hidden, tip) = range.map_or((None, &name[..]), |(hidden, tip)| (Some(hidden), tip));
        let mut ends = Vec::new();
        for end in [tip].into_iter().chain(hidden) {
            let id = g.resolve_as(if end.is_empty() { b"HEAD" } else { end }, Kind::Commit).await?;
            ends.push(id.ok_or_else(|| exit!(1, "error: Bad rev input: ", name))?);
        }
        ids.extend(if hidden.is_some() { g.between(&ends[1..], &ends[..1]).await? } else { ends });
    }
    if known.is_none() && state != b"skip" {
        put_terms(g, &terms).await?;
    }
    for id in ids {
        let text = record(g, &terms, state, id).await?;
        log(g, &cat!(text, "\ngit bisect ", state, " ", id)).await?;
        if g.read_state("BISECT_EXPECTED_REV").await?.is_some_and(|expected| expected != cat!(id)) {
            g.remove(&g.path("BISECT_ANCESTORS_OK")).await?;
            g.remove(&g.path("BISECT_EXPECTED_REV")).await?;
        }
    }
    Ok(Some(()))
}

/// The commit that is being tested.
async fn current(g: &mut Git) -> Result<Id> {
    let id = g.ref_id(b"BISECT_HEAD").await?.or(g.head().await?.id);
    id.ok_or_else(|| exit!(1, "error: bad HEAD - I need a HEAD"))
}

async fn reset(g: &mut Git, typed: Option<&Vec<u8>>) -> Result {
    if let Some(name) = typed
        && g.resolve_as(name, Kind::Commit).await?.is_none()
    {
        return Err(exit!(1, "error: '", name, "' is not a valid commit"));
    }
    if let Some(home) = typed.cloned().or(g.read_state("BISECT_START").await?)
        && g.ref_id(b"BISECT_HEAD").await?.is_none()
        && g.run_git(words!["checkout", "--ignore-other-worktrees", home, "--"], &[]).await? != 0
    {
        return Err(exit!(
            1,
            "error: could not check out original HEAD '",
            home,
            "'. Try 'git bisect reset <commit>'."
        ));
    }
    forget(g).await.map(|()| 0)
}

async fn replay(g: &mut Git, file: &[u8]) -> Result {
    let text = g.read(&g.typed_path(file)).await?.filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| exit!(1, "error: cannot read file '", file, "' for replaying"))?;
    Box::pin(reset(g, None)).await?;
    for line in text.lines().map(<[u8]>::trim_ascii) {
        let Some(rest) = line.strip_prefix(b"git bisect ").or(line.strip_prefix(b"git-bisect ")) else {
            continue;
        };
        let words = crate::start::split_words(rest).map_err(|why| exit!(1, "error: ", why))?;
        let Some((verb, words)) = words.split_first().filter(|(verb, _)| *verb != b"terms") else { continue };
        if verb == b"start" {
            Box::pin(start(g, words)).await?;
            Box::pin(next(g)).await?;
        } else if Box::pin(mark(g, verb, words)).await?.is_none() {
            return Err(exit!(1, "error: '", verb, "'?? what are you talking about?"));
        }
    }
    Box::pin(next(g)).await.map(Outcome::status)
}

async fn run_command(g: &mut Git, words: &[Vec<u8>]) -> Result {
    let (state, command) = (State::read(g).await?, quoted_words(words).split_off(1));
    let (Some(_), Some(&good)) = (state.bad, state.good.first()) else { return Err(state.lack()) };
    let mut is_first = true;
    loop {
        say!(g, "running ", command, "\n");
        let status = g.run_shell(&command, &[], &[]).await?;
        // These may be the shell's own statuses, for a command that cannot be run at all.
        if std::mem::take(&mut is_first) && matches!(status, 126 | 127) {
            let here = current(g).await?;
            search::visit(g, good).await?;
            say!(g, "running ", command, "\n");
            let again = g.run_shell(&command, &[], &[]).await?;
            search::visit(g, here).await?;
            if again == status {
                return Err(exit!(1, "error: bogus exit code ", u32::from(status), " for good revision"));
            }
        }
        let verdict = match status {
            0 => &state.terms[1][..],
            125 => b"skip",
            1..125 | 126 | 127 => &state.terms[0],
            _ => {
                let text = cat!("error: bisect run failed: exit code ", u32::from(status), " from ", command);
                return Err(exit!(status.wrapping_neg(), text, " is < 0 or >= 128"));
            }
        };
        Box::pin(mark(g, verdict, &[])).await?;
        let ending = match Box::pin(next(g)).await? {
            Outcome::Testing => continue,
            Outcome::Found => "bisect found first bad commit\n",
            Outcome::TestingBase => "bisect run success\n",
            Outcome::OnlySkipped => return Err(exit!(2, "error: bisect run cannot continue any more")),
        };
        say!(g, ending);
        return Ok(0);
    }
}

async fn show_terms(g: &mut Git, option: Option<&Vec<u8>>) -> Result {
    let [new, old] = read_terms(g).await?.ok_or_else(|| exit!(1, "error: no terms defined"))?;
    let text = match option.map(|word| &word[..]) {
        None => cat!("Your current terms are ", old, " for the old state\nand ", new, " for the new state."),
        Some(b"--term-good" | b"--term-old") => old,
        Some(b"--term-bad" | b"--term-new") => new,
        Some(other) => return Err(exit!(1, "error: invalid argument ", other, " for 'git bisect terms'.")),
    };
    say!(g, text, "\n");
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let usage = cat!("\n\nusage: git bisect ", SPEC.operands);
    let Some((verb, words)) = line.operands.split_first() else {
        return Err(exit!(129, "fatal: need a command", usage));
    };
    match (&verb[..], words) {
        (b"start", _) => {
            Box::pin(start(g, words)).await?;
            let outcome = Box::pin(next(g)).await;
            if outcome.is_err() {
                forget(g).await?;
            }
            return outcome.map(Outcome::status);
        }
        (b"reset", [] | [_]) => return Box::pin(reset(g, words.first())).await,
        (b"terms", [] | [_]) => return Box::pin(show_terms(g, words.first())).await,
        (b"replay", [file]) => return Box::pin(replay(g, file)).await,
        (b"run", [_, ..]) => return Box::pin(run_command(g, words)).await,
        (b"log", _) => {
            let text =
                g.read_state("BISECT_LOG").await?.ok_or_else(|| exit!(1, "error: We are not bisecting."))?;
            say!(g, text, "\n");
            return Ok(0);
        }
        (b"next", []) => {
            let state = State::read(g).await?;
            let bad = state.bad.ok_or_else(|| state.lack())?;
            if state.good.is_empty() {
                tell!(g, "warning: bisecting only with a ", state.terms[0], " commit");
            }
            return Box::pin(search::step(g, &state, bad)).await.map(Outcome::status);
        }
        (b"visualize" | b"view", _) => {
            let state = State::read(g).await?;
            let Some(bad) = state.bad.filter(|_| !state.good.is_empty()) else { return Err(state.lack()) };
            let range =
                words![bad, "--not"].into_iter().chain(state.good.iter().map(|id| cat!(id))).collect();
            return g
                .run_git([words!["log"], words.to_vec(), range, words!["--"], state.paths].concat(), &[])
                .await;
        }
        _ if VERBS.iter().any(|known| *known != "skip" && known.as_bytes() == verb) => {
            return Err(exit!(1, "error: wrong arguments for 'git bisect ", verb, "'", usage));
        }
        _ => {
            let unknown = || exit!(129, "fatal: unknown command: '", verb, "'", usage);
            Box::pin(mark(g, verb, words)).await?.ok_or_else(unknown)?;
        }
    }
    Box::pin(next(g)).await.map(Outcome::status)
}
