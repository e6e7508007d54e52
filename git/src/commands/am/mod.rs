//! `git am`. Its state is git's own, in `rebase-apply`, so either program can finish what the other began.

mod session;
mod start;

use hermitsh_kernel::Opt;

use self::session::Session;
use super::prelude::*;
use crate::fail::refuse;
use crate::options::{QUIET, optional, value};
use crate::store::Id;
use crate::store::tree::{Files, Item};

/// The options that are handed on to `git apply`.
const APPLYING: &[Opt] = &[
    value("", "whitespace", "what to do about white space errors: nowarn, warn, fix, error or error-all"),
    flag("", "ignore-whitespace", "ignore the amount of white space in context")
        .aliases(&["ignore-space-change"]),
    value("", "directory", "put this before paths"),
    value("", "include", "apply only to paths that match"),
    value("", "exclude", "pass over paths that match"),
    value("C", "", "let context go, down to this many lines"),
    value("p", "", "drop this many components from paths (1)"),
    flag("", "reject", "apply the hunks that fit, and leave the others in .rej files"),
];

pub const SPEC: Spec = spec(
    "git am",
    "commit the patches in a mailbox",
    "[<mbox> | <Maildir>]...",
    tables!(
        &[
            flag("r", "continue", "commit what is staged for the patch that failed, and go on")
                .aliases(&["resolved"]),
            flag("", "allow-empty", "the same, even if the mail has no patch"),
            flag("", "retry", "try that patch again"),
            flag("", "skip", "leave it out, and go on"),
            flag("", "abort", "go back to where the branch was"),
            flag("", "quit", "stop, and keep what has been done"),
            optional("", "show-current-patch", "show that mail: raw or diff"),
            flag(
                "3",
                "3way",
                "merge a patch that does not apply, if the blobs that it was made from are here"
            ),
            flag("s", "signoff", "add a Signed-off-by line"),
            flag("k", "keep", "keep each subject as it is"),
            flag("", "keep-non-patch", "keep the brackets in it that do not say PATCH"),
            flag("", "keep-cr", "keep carriage returns at the ends of lines"),
            value("", "quoted-cr", "what to do about those in encoded text: nowarn, warn or strip"),
            flag("c", "scissors", "leave out what is above a line of scissors"),
            flag("m", "message-id", "add the mail's Message-ID to the message"),
            flag("u", "utf8", "convert messages to UTF-8 (the default)"),
            value("", "empty", "what to do about a mail without a patch: stop, drop or keep"),
            value("", "patch-format", "mbox or mboxrd"),
            flag("", "committer-date-is-author-date", "date each commit as its mail"),
            flag("", "ignore-date", "take the present for the author's date"),
            flag("n", "no-verify", "leave no notice of hooks, which are never run"),
            flag("", "no-gpg-sign", "sign nothing, whatever the settings say"),
            flag("", "rerere-autoupdate", "has no effect, since resolutions are never reused"),
            flag("b", "binary", "take binary patches, as always"),
            value("", "resolvemsg", "say this when a patch fails"),
            flag("", "rebasing", "the mails are of commits that are being rebased"),
            Opt::refused("i", "interactive", "there is no terminal"),
            QUIET,
        ],
        APPLYING
    ),
);

const DIR: &str = "rebase-apply";
const VERBS: [&str; 7] = ["continue", "allow-empty", "retry", "skip", "abort", "quit", "show-current-patch"];

fn file(name: &str) -> String {
    format!("{DIR}/{name}")
}

/// Brings the index, and the files that it changes, to a commit. Edits to other files stay.
async fn clean_index(g: &mut Git, commit: Option<Id>) -> Result<()> {
    let (mut index, head, mut unmerged) = (g.index_to_edit().await?, g.head_tree().await?, Files::new());
    for path in index.conflicts.keys() {
        let item = g.item_at(head, path).await?.filter(|item| item.mode != crate::store::tree::TREE);
        unmerged.insert(path.clone(), item.unwrap_or(Item::ABSENT));
    }
    Box::pin(g.check_untracked_kept(&index, &unmerged)).await?;
    let plan = g.plan_updates(&index, unmerged, false).await?;
    g.carry_out(&mut index, plan).await?;
    g.put_index(&mut index).await?;
    let (from, to) = (g.put_tree(&index.files()).await?, g.tree_of(commit).await?);
    let moved = g.move_tree(&mut index, from, to, "merge").await;
    moved.map_err(|fail| crate::merge::followed_by(fail, 128, b"fatal: failed to clean index"))?;
    g.put_index(&mut index).await?;
    g.forget_merge().await
}

async fn abort(g: &mut Git) -> Result<()> {
    let head = g.head().await?;
    if g.has_state(&file("dirtyindex")).await {
        return Ok(());
    } else if g.state_id(&file("abort-safety")).await? != head.id {
        tell!(
            g,
            "warning: You seem to have moved HEAD since the last 'am' failure.\nNot rewinding to ORIG_HEAD"
        );
        return Ok(());
    }
    let original = g.ref_id(b"ORIG_HEAD").await?;
    Box::pin(clean_index(g, original)).await?;
    match original {
        Some(id) => g.set_ref(&head.name, id, b"am --abort").await,
        None if head.id.is_some() && head.branch().is_some() => g.delete_ref(&head.name).await,
        None => Ok(()),
    }
}

async fn show_current(g: &mut Git, line: &Line, next: usize) -> Result {
    if let Some(id) = g.state_id(&file("original-commit")).await? {
        return g.run_git(words!["show", id, "--"], &[]).await;
    }
    let name = match line.value("show-current-patch").unwrap_or(b"raw") {
        b"raw" => format!("{next:04}"),
        b"diff" => "patch".into(),
        other => return Err(exit!(129, "error: invalid value for '--show-current-patch': '", other, "'")),
    };
    let text =
        g.read(&g.path(file(&name))).await?.ok_or_else(|| fatal!("failed to read '", file(&name), "'"))?;
    Ok(g.p.write(&text).await.map(|()| 0)?)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut verbs = line.options.iter().filter(|given| VERBS.contains(&given.key));
    let (verb, dir) = (verbs.next(), g.shown_path(&g.path(DIR)));
    let mode = |given: &hermitsh_kernel::Given| (given.key, given.bytes() == b"diff");
    if let Some((one, other)) = verb.zip(verbs.find(|&other| verb.map(mode) != Some(mode(other)))) {
        return Err(exit!(
            129,
            "error: options '--",
            other.key,
            "' and '--",
            one.key,
            "' cannot be used together"
        ));
    } else if let Some(how) = line.value("empty").filter(|&how| !matches!(how, b"stop" | b"drop" | b"keep")) {
        return Err(exit!(129, "error: invalid value for '--empty': '", how, "'"));
    }
    let (verb, mut session) = (verb.map(|given| given.key), Box::pin(Session::load(g, &line, true)).await?);
    let is_ending = matches!(verb, Some("abort" | "quit"));
    if !is_ending {
        g.check_unsigned(&line)?;
    }
    if let Some(name) = g
        .config
        .get("i18n.commitencoding")
        .filter(|name| !name.replace("-", "").eq_ignore_ascii_case(b"utf8"))
    {
        return Err(refuse(format_args!("i18n.commitEncoding={}", name.as_bstr())));
    }
    match (verb, &mut session) {
        (_, Some(_)) if verb.is_none() || !line.words().is_empty() => {
            die!("previous rebase directory ", dir, " still exists but mbox given.")
        }
        (_, None) if !is_ending && !line.has("rebasing") && g.has_state(DIR).await => {
            die!("Stray ", dir, " directory found.\nUse \"git am --abort\" to remove it.")
        }
        (Some(_), None) if !g.has_state(DIR).await => {
            die!("Resolve operation not in progress, we are not resuming.")
        }
        (Some("abort"), Some(_)) => Box::pin(abort(g)).await?,
        _ if is_ending => {}
        (Some("show-current-patch"), Some(session)) => return show_current(g, &line, session.next).await,
        (Some("skip"), Some(session)) => {
            let head = g.head().await?.id;
            Box::pin(clean_index(g, head)).await?;
            session.note_rewritten(g, head).await?;
            session.advance(g).await?;
        }
        (Some("continue" | "allow-empty"), Some(session)) => Box::pin(session.resolve(g)).await?,
        (Some(_), Some(session)) => Box::pin(session.take_next(g, true)).await?,
        _ => Box::pin(start::start(g, &line)).await?,
    }
    // What the command line overrides holds only for the patch that had failed.
    if let Some(mut session) = Box::pin(Session::load(g, &line, false)).await?.filter(|_| !is_ending) {
        while session.next <= session.last {
            let mark = g.charged();
            Box::pin(session.take_next(g, false)).await?;
            g.release(mark);
        }
        if session.is_rebasing {
            return Ok(0);
        }
    }
    g.drop_state(&[DIR]).await.map(|()| 0)
}
