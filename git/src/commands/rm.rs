//! `git rm`.

use super::prelude::*;
use crate::options::QUIET;
use crate::pathspec::{FROM_FILE, Pathspec};
use crate::store::tree::SUBMODULE;
use crate::work::files::State;
use crate::work::index::{INTENDED, Index};

pub const SPEC: Spec = spec(
    "git rm",
    "remove files from the index and the work tree",
    "[--] <pathspec>...",
    tables!(
        &[
            flag("r", "", "remove directories"),
            flag("", "cached", "leave the work tree alone"),
            flag("f", "force", "remove even what has changes"),
            flag("n", "dry-run", "only say what would be removed"),
            flag("", "ignore-unmatch", "let a path match nothing"),
            super::add::SPARSE,
            QUIET,
        ],
        FROM_FILE
    ),
);

/// Fails if removing these files would lose contents that are nowhere else.
async fn check_nothing_lost(
    g: &mut Git,
    index: &Index,
    paths: &Pathspec,
    doomed: &[Vec<u8>],
    cached: bool,
) -> Result<()> {
    let (tree, mut lists) = (g.head_tree().await?, [const { Vec::new() }; 3]);
    let committed = g.files(tree, paths).await?;
    for path in doomed {
        let Some(entry) = index.entries.get(path) else { continue };
        let state = g.actual_state(path, entry).await?;
        match (committed.get(path) != Some(&entry.item), state != State::Clean) {
            _ if state == State::Missing => {}
            (true, true) if !cached || !entry.is(INTENDED) => lists[0].push(&path[..]),
            (true, _) if !cached => lists[1].push(path),
            (_, true) if !cached => lists[2].push(path),
            _ => {}
        }
    }
    let keep = "(use --cached to keep the file, or -f to force removal)";
    let kinds = [
        ("staged content different from both the\nfile and the HEAD", "(use -f to force removal)"),
        ("changes staged in the index", keep),
        ("local modifications", keep),
    ];
    let complaints = Vec::from_iter(lists.iter().zip(kinds).filter(|(paths, _)| !paths.is_empty()).map(
        |(paths, (what, hint))| {
            let subject = if paths.len() == 1 { "file has " } else { "files have " };
            let hint = if g.advises("rmhints") { cat!("\n", hint) } else { Vec::new() };
            cat!("error: the following ", subject, what, ":\n    ", bstr::join("\n    ", paths), hint)
        },
    ));
    if complaints.is_empty() { Ok(()) } else { Err(exit!(1, complaints.join(&b'\n'))) }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let words = g.given_paths(&line, line.words()).await?;
    let (mut paths, cached) = (g.pathspec_here(&words)?, line.has("cached"));
    if words.is_empty() {
        die!("No pathspec was given. Which files should I remove?");
    }
    let (mut index, sparse) = (g.index_to_edit().await?, g.sparse().await?);
    paths.name_submodules(&index);
    let (mut matched, mut doomed) = (Vec::new(), Vec::new());
    for path in index.paths() {
        if paths.matches(path)? {
            matched.push(path);
            doomed.extend((line.has("sparse") || !sparse.shields(&index, path)?).then(|| path.clone()));
        }
    }
    if let Some(part) =
        paths.unmatched(matched.iter().copied())?.first().filter(|_| !line.has("ignore-unmatch"))
    {
        die!("pathspec '", part.typed, "' did not match any files");
    }
    let shielded = paths.matching_only(matched.into_iter(), doomed.iter())?;
    g.tell_of_shielded(&shielded).await;
    if doomed.is_empty() {
        return Ok(u8::from(!shielded.is_empty()));
    }
    if let Some(dir) = paths.parts.iter().find(|part| {
        !line.has("r") && !part.excludes && index.has_under(&hermitsh_kernel::path::join(&part.path, b""))
    }) {
        die!("not removing '", dir.typed, "' recursively without -r");
    } else if !cached && doomed.iter().any(|path| index.item(path).mode == SUBMODULE) {
        return Err(crate::fail::refuse_with("removing a submodule", "--cached takes it out of the index"));
    } else if !line.has("f") {
        check_nothing_lost(g, &index, &paths, &doomed, cached).await?;
    }
    if !line.has("n") {
        // Git gives up only if the very first removal fails.
        if !cached && g.file_at(&doomed[0]).await?.is_some_and(|found| found.is_dir()) {
            die!("git rm: '", doomed[0], "': Is a directory");
        }
        doomed.iter().for_each(|path| index.remove(path));
        if !cached {
            g.remove_files(&Vec::from_iter(doomed.iter().map(Vec::as_slice))).await?;
        }
        g.put_index(&mut index).await?;
    }
    say!(
        g,
        Vec::from_iter(doomed.iter().filter(|_| !line.has("q")).flat_map(|path| cat!("rm '", path, "'\n")))
    );
    Ok(u8::from(!shielded.is_empty()))
}
