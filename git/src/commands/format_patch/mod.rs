//! `git format-patch`.

mod cover;
mod series;

use std::collections::HashSet;
use std::sync::Arc;

use hermitsh_kernel::{OpenOptions, Opt, path};

use self::series::Series;
use super::prelude::*;
use crate::diff::flags::SHARED;
use crate::diff::options::{CHECK, NAMES, Options, PATCH, SILENT, STAT, STATUSES, SUMMARY};
use crate::history::select::{self, Named, Revision, Selection};
use crate::history::walk::Rules;
use crate::options::{optional, value};
use crate::store::object::Commit;
use crate::store::{Id, Kind};

const OWN: &[Opt] = &[
    value("", "max-count", "take this many commits; also -NUMBER"),
    flag("", "root", "take a lone revision with all its history"),
    flag("", "ignore-if-in-upstream", "leave out the changes that the other side of the range has"),
    flag("", "always", "write the commits that change nothing too, as always"),
    flag("m", "", "has no effect, since merges are left out"),
    flag("", "stdout", "write one mailbox to standard output"),
    value("o", "output-directory", "write the files here"),
    flag("q", "quiet", "do not print their names"),
    flag("", "numbered-files", "name them by their numbers alone"),
    value("", "suffix", "end their names with this (.patch)"),
    value("", "filename-max-length", "keep their names shorter than this (64)"),
    flag("n", "numbered", "number even a lone patch"),
    flag("N", "no-numbered", "number none"),
    value("", "start-number", "start at this number"),
    flag("k", "keep-subject", "put nothing before the subjects"),
    value("", "subject-prefix", "put this there (PATCH)"),
    optional("", "rfc", "and this before it (RFC)"),
    value("v", "reroll-count", "mark the series as this version"),
    flag("s", "signoff", "add a Signed-off-by line"),
    value("", "signature", "end each mail with this"),
    value("", "signature-file", "or with this file"),
    flag("", "cover-letter", "start with a mail about the whole series"),
    value(
        "",
        "cover-from-description",
        "what the branch's description is there: message, subject, auto or none",
    ),
    value("", "description-file", "take the description from this file"),
    value("", "interdiff", "show what has changed since this earlier version of the series"),
    Opt::refused("", "range-diff", "use --interdiff"),
    value("", "base", "name this commit as the one that the series applies to, or auto"),
    value("", "to", "add a recipient"),
    value("", "cc", "add a recipient of copies"),
    value("", "add-header", "add this header"),
    optional("", "from", "send as this person, or as the committer, and name each author in the body"),
    flag("", "force-in-body-from", "name the author there even if that is the sender"),
    optional("", "thread", "make the mails replies to each other: shallow or deep"),
    value("", "in-reply-to", "make the first a reply to this message"),
    flag("", "encode-email-headers", "encode what is not ASCII in headers (the default)"),
    optional("", "attach", "attach each patch, with this boundary"),
    optional("", "inline", "the same, to be shown in the mail"),
    optional("", "notes", "add each commit's notes"),
    flag("", "zero-commit", "leave out the commits' ids"),
    flag("p", "no-stat", "leave out the graph of the changes"),
    flag("", "no-binary", "leave out the contents of binary files"),
    optional("", "pretty", "email or mboxrd"),
];

pub const SPEC: Spec = spec(
    "git format-patch",
    "write commits as mails",
    "[<since> | <revision-range>] [--] [<path>...]",
    tables!(OWN, select::OPTIONS, SHARED),
);

fn diff_options(g: &Git, line: &Line) -> Result<Options> {
    let mut options = Options::configured(g, false)?;
    let is_bare = g.config.flag("format.noprefix") == Some(true);
    if is_bare || g.config.flag("diff.noprefix") == Some(true) {
        options.prefixes = ["a/", "b/"].map(|prefix| cat!(if is_bare { "" } else { prefix }));
    }
    (options.stat_limits, options.is_colored, options.converts) = ([0; 4], false, false);
    options = options.with_line(g, line, PATCH)?;
    if let Some(key) = line.last_of(&["name-only", "name-status", "check"]) {
        die!("--", key, " does not make sense");
    } else if options.formats == PATCH && !line.has("no-stat") {
        options.formats |= STAT | SUMMARY;
    }
    options.formats = options.formats & !(NAMES | STATUSES | CHECK | SILENT) | PATCH;
    options.binary = !options.text && !line.has("no-binary");
    options.stat_limits[0] = if options.stat_limits[0] == 0 { 72 } else { options.stat_limits[0] };
    Ok(options)
}

/// The commits to write, oldest first. A lone revision stands for those since it.
async fn choose(g: &mut Git, line: &Line, named: &mut Named) -> Result<Vec<Arc<Commit>>> {
    g.default_to_head(named).await?;
    if named.revisions.len() == 1 && !line.has("max-count") && !line.has("root") {
        named.revisions[0].is_hidden = true;
        g.add_revision(named, b"HEAD", false).await?;
    }
    let (mut sides, mut commits) = ([Vec::new(), Vec::new()], Vec::new());
    for revision in &named.revisions {
        sides[usize::from(revision.is_hidden)].extend(g.peel(revision.id, Some(Kind::Commit)).await?);
    }
    let mut selection =
        Box::pin(Selection::new(g, line, named, Some(g.pathspec(&named.paths)?), Rules::default())).await?;
    while let Some(commit) = selection.next(g).await? {
        match commit.parents.len() {
            0 | 1 => commits.push(commit),
            _ => selection.filter.left = selection.filter.left.saturating_add(1),
        }
    }
    if line.has("ignore-if-in-upstream") {
        let ([tip], [upstream, left_out @ ..]) = (&sides[0][..], &sides[1][..]) else {
            die!("need exactly one range")
        };
        let upstream = g.between(&[&[*tip], left_out].concat(), &[*upstream]).await?;
        let ours = Vec::from_iter(commits.iter().map(|commit| commit.id));
        let repeated = Box::pin(g.repeated(&ours, &upstream)).await?;
        commits.retain(|commit| !repeated.contains(&commit.id));
    }
    commits.reverse();
    Ok(commits)
}

/// The lines that name the commit to which the series applies, and the patches that must go on it first.
async fn base(g: &mut Git, line: &Line, commits: &[Arc<Commit>]) -> Result<Vec<u8>> {
    let configured = g.config.all("format.useautobase").next_back().filter(|_| line.switch("base").is_none());
    let is_optional = configured.is_some_and(|setting| {
        setting.value.as_ref().is_some_and(|value| value.eq_ignore_ascii_case(b"whenAble"))
    });
    let is_automatic =
        is_optional || configured.is_some() && g.config.flag("format.useautobase") == Some(true);
    let Some(name) = line.value("base").or(is_automatic.then_some(b"auto")) else { return Ok(Vec::new()) };
    let mut base = g.resolve_as(name, Kind::Commit).await?;
    if name == b"auto" {
        let upstream = g.head().await?.branch().and_then(|branch| g.upstream(branch));
        base = if let Some(upstream) = upstream { g.ref_id(&upstream).await? } else { None };
        if let Some(tip) = base {
            base = Some(g.merge_bases(tip, &[commits[commits.len() - 1].id]).await?)
                .filter(|bases| bases.len() == 1)
                .map(|bases| bases[0]);
        }
    }
    let (ids, mut is_below_all) = (Vec::from_iter(commits.iter().map(|commit| commit.id)), true);
    for &id in &ids {
        is_below_all &= g.is_ancestor(base.unwrap_or(id), id).await?;
    }
    let why = match base {
        None if name == b"auto" => cat!("failed to get upstream, or exactly one merge base with it"),
        None => cat!("unknown commit ", name),
        Some(_) if !is_below_all => cat!("base commit should be the ancestor of revision list"),
        Some(id) if ids.contains(&id) => cat!("base commit shouldn't be in revision list"),
        Some(id) => {
            let (mut out, own) = (cat!("\nbase-commit: ", id, "\n"), HashSet::<&Id>::from_iter(&ids));
            let mut earlier = g.between(&[id], &ids).await?;
            earlier.retain(|id| !own.contains(id));
            while let Some(id) = earlier.pop() {
                g.patch_id(id, &g.everything())
                    .await?
                    .into_iter()
                    .for_each(|id| put!(out, "prerequisite-patch-id: ", id, "\n"));
            }
            return Ok(out);
        }
    };
    if is_optional { Ok(Vec::new()) } else { die!(why) }
}

/// The branch whose description belongs in the cover letter.
async fn branch(g: &mut Git, revisions: &[Revision]) -> Result<Option<Vec<u8>>> {
    let [tip] = Vec::from_iter(revisions.iter().filter(|revision| !revision.is_hidden))[..] else {
        return Ok(None);
    };
    let Some(name) = g.full_ref_name(&tip.name).await? else { return Ok(None) };
    Ok(g.resolve_ref(&name).await?.branch().map(<[u8]>::to_vec))
}

/// Sends standard output to a mail's file, and gives the descriptor that it had.
async fn open(
    g: &mut Git,
    dir: &[u8],
    name: &[u8],
    is_quiet: bool,
) -> Result<Option<hermitsh_kernel::Descriptor>> {
    let shown = path::join(dir, name);
    g.p.flush_with(&if is_quiet { Vec::new() } else { cat!(shown, "\n") })
        .await
        .map_err(|errno| fatal!("write error: ", errno))?;
    let file = g.p.open(&g.typed_path(&shown), OpenOptions::WRITE).await;
    let file = file.map_err(|errno| {
        exit!(
            128,
            "error: cannot open patch file ",
            shown,
            ": ",
            errno,
            "\nfatal: failed to create output files"
        )
    })?;
    Ok(g.p.set_fd(1, Some(file)))
}

pub async fn run(g: &mut Git, mut line: Line) -> Result {
    let is_quiet = line.has("quiet");
    line.forget(|given| given.key == "quiet");
    let places =
        Vec::from_iter(["stdout", "output", "output-directory"].into_iter().filter(|key| line.has(key)));
    if let [one, other, ..] = places[..] {
        die!("options '--", one, "' and '--", other, "' cannot be used together");
    }
    let (options, mut named) = (diff_options(g, &line)?, g.name_revisions(&line, &line.operands).await?);
    let commits = Box::pin(choose(g, &line, &mut named)).await?;
    let mut series = Box::pin(Series::new(g, &line, options, commits.len())).await?;
    let dir = line.value("o").or(g.config.get("format.outputdirectory")).unwrap_or_default().to_vec();
    let is_mailbox = line.has("stdout") || line.has("output");
    if !is_mailbox && !dir.is_empty() {
        let made = g.p.fs().mkdir_all(&g.typed_path(&dir)).await;
        made.map_err(|errno| fatal!("could not create directory '", dir, "': ", errno))?;
    }
    if commits.is_empty() {
        return Ok(0);
    }
    let (mut base, paths) = (Box::pin(base(g, &line, &commits)).await?, g.pathspec(&named.paths)?);
    let mails = series.has_cover.then_some(None).into_iter().chain(commits.iter().map(Some));
    for (number, commit) in (usize::from(!series.has_cover)..).zip(Vec::from_iter(mails)) {
        let (mark, name) = (g.charged(), series.file_name(number, commit.map(|commit| &**commit)));
        let usual = if is_mailbox { None } else { Some(open(g, &dir, &name, is_quiet).await?) };
        match commit {
            Some(commit) => Box::pin(series.show_patch(g, commit, number, &paths, is_mailbox)).await?,
            None => {
                let branch = branch(g, &named.revisions).await?;
                Box::pin(series.show_cover(g, &commits, branch)).await?
            }
        }
        say!(g, std::mem::take(&mut base), series.ending(commit.is_some()));
        if let Some(usual) = usual {
            g.p.flush().await?;
            g.p.set_fd(1, usual);
        }
        g.release(mark);
    }
    Ok(0)
}
