//! Splitting the mailboxes, and writing the state from which the mails are applied.

use super::{APPLYING, file};
use crate::commands::prelude::*;
use crate::fail::refuse;
use crate::mail::decode::{is_header, split};
use crate::programs::single_quoted;

/// The options of a command line that are for `git apply`.
pub fn apply_options(line: &Line) -> Vec<Vec<u8>> {
    let given = line.options.iter().filter(|given| APPLYING.iter().any(|option| option.key() == given.key));
    let word = |given: &hermitsh_kernel::Given| match (given.key.len(), &given.value) {
        (1, _) => cat!("-", given.key, given.bytes()),
        (_, None) => cat!("--", given.key),
        (_, Some(value)) => cat!("--", given.key, "=", value),
    };
    given.map(word).collect()
}

/// Fails unless a file starts as a mail does.
fn check_format(text: &[u8]) -> Result<()> {
    let mut lines = text.lines().skip_while(|line| line.is_empty());
    match lines.clone().next() {
        Some(b"# HG changeset patch") => Err(refuse("a patch from Mercurial")),
        Some(first) if first.starts_with(b"# This series applies on GIT") => {
            Err(refuse("a series from StGit"))
        }
        Some(first) if first.starts_with(b"From") => Ok(()),
        Some(_)
            if lines
                .clone()
                .take_while(|line| !line.is_empty())
                .all(|line| is_header(line) || b" \t".contains(&line[0])) =>
        {
            Ok(())
        }
        Some(_) if lines.nth(2).is_some_and(|line| line.starts_with(b"From:")) => {
            Err(refuse("a patch from StGit"))
        }
        _ => Err(exit!(128, "Patch format detection failed.")),
    }
}

/// The files of a Maildir, in the order of the numbers in their names.
async fn maildir_files(g: &mut Git, dir: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut files = Vec::new();
    for inner in ["/cur/", "/new/"] {
        for entry in g.p.fs().read_dir(&cat!(dir, inner)).await.unwrap_or_default() {
            g.charge(dir.len() + entry.name.len())?;
            files.extend((!entry.name.starts_with(b".")).then(|| cat!(dir, inner, entry.name)));
        }
    }
    let padded = |run: &[u8]| {
        cat!("0".repeat(if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 }), run)
    };
    let mut keyed = Vec::from_iter(files.iter().map(|file| {
        cat!(
            Vec::from_iter(file.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).flat_map(padded)),
            "\0",
            file
        )
    }));
    keyed.sort();
    Ok(keyed.iter().map(|key| key.split_once_str("\0").unwrap_or_default().1.to_vec()).collect())
}

async fn read_mails(g: &mut Git, line: &Line) -> Result<Vec<Vec<u8>>> {
    let format = line.value("patch-format");
    match format {
        None | Some(b"mbox" | b"mboxrd") => {}
        Some(other @ (b"stgit" | b"stgit-series" | b"hg")) => {
            return Err(refuse(format_args!("the format '{}'", other.as_bstr())));
        }
        Some(other) => return Err(exit!(129, "error: invalid value for '--patch-format': '", other, "'")),
    }
    let keeps_returns =
        line.has("rebasing") || line.switch("keep-cr").or(g.config.flag("am.keepcr")) == Some(true);
    let (mut names, mut mails) = (line.words(), Vec::new());
    names.extend(names.is_empty().then(|| cat!("-")));
    for (at, name) in names.iter().enumerate() {
        let path = g.typed_path(name);
        let is_maildir = g.p.stat(&path).await.is_ok_and(|found| found.is_dir());
        for path in if is_maildir { maildir_files(g, &path).await? } else { vec![path] } {
            let text = g
                .try_read(&path)
                .await
                .map_err(|errno| fatal!("could not open '", name, "' for reading: ", errno))?;
            if at == 0 && format.is_none() && !is_maildir && name != b"-" {
                check_format(&text)?;
            }
            g.charge(text.len().saturating_mul(4))?;
            mails.extend(split(&text, keeps_returns, format == Some(b"mboxrd")));
        }
    }
    Ok(mails)
}

pub async fn start(g: &mut Git, line: &Line) -> Result<()> {
    g.identity("committer", true)?;
    let quoted_returns = line.value("quoted-cr").unwrap_or_default();
    if !matches!(quoted_returns, b"" | b"nowarn" | b"warn" | b"strip") {
        return Err(exit!(129, "error: bad action '", quoted_returns, "' for '--quoted-cr'"));
    }
    let (mails, head, is_rebasing) = (read_mails(g, line).await?, g.head().await?.id, line.has("rebasing"));
    let letter = |is_on: bool| cat!(if is_on { "t\n" } else { "f\n" });
    let setting = |name, key| letter(line.switch(name).or(g.config.flag(key)) == Some(true));
    let keep = line.last_of(&["keep", "keep-non-patch"]);
    let options = apply_options(line).into_iter().flat_map(|word| cat!(" ", single_quoted(&word)));
    let mut files = vec![
        ("threeway", if is_rebasing { letter(true) } else { setting("3way", "am.threeway") }),
        ("quiet", letter(line.has("quiet"))),
        ("sign", letter(line.has("signoff"))),
        ("utf8", letter(line.switch("utf8") != Some(false))),
        ("keep", if keep == Some("keep-non-patch") { cat!("b\n") } else { letter(keep.is_some()) }),
        ("messageid", setting("message-id", "am.messageid")),
        ("scissors", line.switch("scissors").map(letter).unwrap_or_default()),
        ("quoted-cr", quoted_returns.to_vec()),
        ("apply-opt", options.collect()),
        (if is_rebasing { "rebasing" } else { "applying" }, Vec::new()),
        ("abort-safety", head.map(|id| cat!(id, "\n")).unwrap_or_default()),
    ];
    // These two come last, since they say that the state is whole.
    files.extend([("next", cat!("1\n")), ("last", cat!(mails.len(), "\n"))]);
    for (number, mail) in (1..).zip(&mails) {
        g.put_state(&file(&format!("{number:04}")), mail).await?;
    }
    match head {
        _ if is_rebasing => {}
        Some(id) => g.set_ref(b"ORIG_HEAD", id, b"am").await?,
        None => g.drop_state(&["ORIG_HEAD"]).await?,
    }
    for (name, text) in files {
        g.put_state(&file(name), &text).await?;
    }
    Ok(())
}
