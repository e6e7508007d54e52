//! `cp`: copy files and trees.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Errno, Error, Metadata, Opt, Process, Result, Spec, Status, path};

use super::copy::{Copier, Preserve, Sparse};
use super::mkdir::is_dir;
use super::replace::{Clobber, Method, Replacing, Seen};
use super::report::{Tally, failed, say};
use super::target::{self, Backups, Target};
use crate::common::choice::choose;
use crate::common::walk::Follow;

pub const SPEC: Spec = Spec::new("cp", "copy files and directories").operands("SOURCE... DEST").options(&[
    Opt::flag("rR", "recursive", "copy directories and their contents"),
    Opt::flag("a", "archive", "the same as -dR --preserve=all"),
    Opt::flag("p", "", "keep modes and times"),
    Opt::optional("", "preserve", "LIST", "keep mode, timestamps, ownership, links or all"),
    Opt::value("", "no-preserve", "LIST", "do not keep these"),
    Opt::flag("d", "", "the same as -P --preserve=links"),
    Opt::flag("P", "no-dereference", "copy symbolic links as links"),
    Opt::flag("L", "dereference", "follow all symbolic links"),
    Opt::flag("H", "", "follow the symbolic links that are operands"),
    Opt::flag("f", "force", "remove a destination that cannot be opened"),
    Opt::flag("", "remove-destination", "remove each destination first"),
    Opt::flag("i", "interactive", "ask before replacing a file"),
    Opt::flag("n", "no-clobber", "replace no file"),
    Opt::flag("u", "update", "replace only older files"),
    Opt::flag("l", "link", "make hard links, not copies"),
    Opt::flag("s", "symbolic-link", "make symbolic links, not copies"),
    Opt::flag("", "attributes-only", "do not copy the data"),
    Opt::flag("", "parents", "keep the whole path of each source under the directory"),
    Opt::flag("", "strip-trailing-slashes", "remove final slashes from each source"),
    Opt::flag("x", "one-file-system", "stay on one filesystem"),
    Opt::flag("v", "verbose", "name each copy"),
    Opt::optional("", "reflink", "WHEN", "auto or never: both make an ordinary copy"),
    Opt::value(
        "",
        "sparse",
        "WHEN",
        "leave holes for runs of zeros: auto (if the source has holes), always or never",
    ),
    Opt::flag("", "copy-contents", "with -R, read pipes and devices"),
    target::DIRECTORY,
    target::NO_DIRECTORY,
    target::SHORT_BACKUP,
    target::BACKUP,
    target::SUFFIX,
]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut copier = configure(p, &args)?;
    let follow = match args.last_of(&["archive", "d", "no-dereference", "dereference", "H"]) {
        Some("dereference") => Follow::Always,
        Some("H") => Follow::Operands,
        None if !copier.recursive || copier.replacing.method == Method::HardLink => Follow::Always,
        _ => Follow::Never,
    };
    if copier.replacing.clobber == Clobber::Never {
        Backups::forbid(&args)?;
    }
    let (sources, target) = Target::split(p, &args, true).await?;
    let (mut tally, mut seen) = (Tally::default(), Seen::default());
    for source in sources {
        let source = if args.has("strip-trailing-slashes") { path::trim_slashes(source) } else { source };
        let found = if follow == Follow::Never { p.lstat(source).await } else { p.stat(source).await };
        let (to, parents) = match &target {
            Target::Name(_) if args.has("parents") => {
                return Err(Error::usage("with --parents, the destination must be a directory"));
            }
            Target::Directory(directory) if args.has("parents") => {
                let made = make_parents(p, source, directory, &copier).await;
                let Some(parents) = tally.note(p, made).await? else { continue };
                (under(directory, source), parents)
            }
            // `cp --force --backup file file` is the manual's way to make a backup.
            Target::Name(name)
                if *name == source && args.has("f") && p.stat(name).await.is_ok_and(|it| it.is_file()) =>
            {
                let backup = std::mem::take(&mut copier.replacing.backups).name_for(p, name).await;
                (backup.unwrap_or_else(|| name.to_vec()), Vec::new())
            }
            _ => (target.path_for(source), Vec::new()),
        };
        // With backups, copying a file twice is not the same as copying it once.
        let is_repeat = match found {
            Ok(found) if found.is_dir() => copier.recursive && seen.is_repeat(p, source, true).await,
            Ok(_) => !copier.replacing.backups.are_made() && seen.is_repeat(p, source, false).await,
            Err(_) => false,
        };
        if !is_repeat {
            copier.copy(p, source, &to, follow, &mut tally).await?;
        }
        for Parent { original, copy, is_new } in parents.iter().rev() {
            let finished = copier.finish(p, original, copy, *is_new).await;
            tally.note(p, finished).await?;
        }
    }
    Ok(tally.status())
}

fn configure(p: &Process, args: &Args) -> Result<Copier> {
    let clobber = match args.last_of(&["interactive", "no-clobber"]) {
        Some("interactive") => Clobber::Ask,
        Some(_) => Clobber::Never,
        None => Clobber::Always,
    };
    let method = match (args.has("l"), args.has("s")) {
        (true, true) => return Err(Error::usage("cannot make both hard and symbolic links")),
        (true, _) => Method::HardLink,
        (_, true) => Method::SymbolicLink,
        _ if args.has("attributes-only") => Method::AttributesOnly,
        _ => Method::Contents,
    };
    let mut copier = Copier {
        recursive: args.has("recursive") || args.has("a"),
        verbose: args.has("v"),
        replacing: Replacing {
            method,
            force: args.has("f"),
            remove_first: args.has("remove-destination"),
            clobber,
            only_older: args.has("u"),
            backups: Backups::from_args(p, args)?,
            ..Replacing::default()
        },
        reads_special_files: args.has("copy-contents"),
        one_file_system: args.has("x"),
        ..Copier::default()
    };
    let mut must_clone = false;
    for given in &args.options {
        match (given.key, &given.value) {
            ("archive", _) => copier.preserve = Preserve::ALL,
            ("d", _) => copier.preserve.links = true,
            ("p" | "preserve", None) => (copier.preserve.mode, copier.preserve.times) = (true, true),
            ("preserve", Some(list)) => select(&mut copier, "preserve", list, true)?,
            ("no-preserve", Some(list)) => select(&mut copier, "no-preserve", list, false)?,
            ("sparse", Some(when)) => {
                let choices = [("never", Sparse::Never), ("auto", Sparse::Auto), ("always", Sparse::Always)];
                copier.sparse = choose("sparse", when, &choices)?;
            }
            ("reflink", when) => {
                let choices = ["auto", "always", "never"].map(|word| (word, word));
                must_clone = choose("reflink", when.as_deref().unwrap_or(b"always"), &choices)? == "always";
            }
            _ => {}
        }
    }
    if must_clone && copier.sparse != Sparse::Auto {
        return Err(Error::usage("--reflink can be used only with --sparse=auto"));
    } else if must_clone && method == Method::Contents {
        return Err(Error::unsupported("--reflink=always").with_hint("use --reflink=auto"));
    }
    Ok(copier)
}

/// Every file has the same owner and no extended attributes, so a copy keeps those anyway.
fn select(copier: &mut Copier, option: &str, list: &[u8], keep: bool) -> Result<()> {
    let names =
        ["mode", "timestamps", "ownership", "links", "context", "xattr", "all"].map(|name| (name, name));
    for word in list.split_str(",") {
        let (name, preserve) = (choose(option, word, &names)?, &mut copier.preserve);
        for (attribute, flag) in [
            ("mode", &mut preserve.mode),
            ("timestamps", &mut preserve.times),
            ("links", &mut preserve.links),
        ] {
            if name == attribute || name == "all" {
                *flag = keep;
            }
        }
        if matches!(name, "mode" | "all") {
            copier.default_mode = !keep;
        }
    }
    Ok(())
}

/// A directory on the way to a source, which gets its attributes once the source has been copied.
struct Parent {
    original: Metadata,
    copy: Vec<u8>,
    is_new: bool,
}

fn under(directory: &[u8], name: &[u8]) -> Vec<u8> {
    path::join(directory, name.trim_start_with(|letter| letter == '/'))
}

/// Makes the directories that lead to `source` under `directory`.
async fn make_parents(
    p: &mut Process,
    source: &[u8],
    directory: &[u8],
    copier: &Copier,
) -> Result<Vec<Parent>> {
    let mut parents = Vec::new();
    // They are all looked at first, so that a bad source leaves nothing behind.
    for end in path::trim_slashes(source).find_iter("/").filter(|&end| end > 0) {
        let from = &source[..end];
        let original =
            p.stat(from).await.and_then(|it| if it.is_dir() { Ok(it) } else { Err(Errno::ENOTDIR) });
        let original = original.map_err(failed("failed to get attributes of", from))?;
        parents.push((from, Parent { original, copy: under(directory, from), is_new: false }));
    }
    for (from, Parent { copy, is_new, .. }) in &mut parents {
        *is_new = !is_dir(p, copy).await;
        if *is_new {
            copier.make_directory(p, copy).await.map_err(failed("cannot make directory", copy))?;
            if copier.verbose {
                say(p, format!("{} -> {}", from.as_bstr(), copy.as_bstr())).await?;
            }
        }
    }
    // `./` and `../` name no copy, so their attributes stay as they are.
    let is_copy = |from: &[u8]| !matches!(path::basename(from), b"." | b"..");
    Ok(parents.into_iter().filter(|(from, _)| is_copy(from)).map(|(_, parent)| parent).collect())
}
