//! `cp`: copy files and trees.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status, path};
use hermitsh_text::quote;

use super::copy::{Clobber, Copier, Method, Preserve, Replacing};
use super::mkdir::is_dir;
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
    Opt::value("", "sparse", "WHEN", "auto or never: both fill holes with zeros"),
    Opt::refused("", "copy-contents", ""),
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
        None if !copier.recursive || copier.method == Method::HardLink => Follow::Always,
        _ => Follow::Never,
    };
    if copier.replacing.clobber == Clobber::Never {
        Backups::forbid(&args)?;
    }
    let (sources, target) = Target::split(p, &args, true).await?;
    let mut tally = Tally::default();
    for (index, source) in sources.iter().enumerate() {
        let source = if args.has("strip-trailing-slashes") { path::trim_slashes(source) } else { source };
        let to = match &target {
            Target::Name(_) if args.has("parents") => {
                return Err(Error::usage("with --parents, the destination must be a directory"));
            }
            Target::Directory(directory) if args.has("parents") => {
                let made = make_parents(p, source, directory, &copier).await;
                let Some(to) = tally.note(p, made).await? else { continue };
                to
            }
            _ => target.path_for(source),
        };
        if copier.replacing.made.contains(&to) && sources[..index].iter().any(|earlier| earlier == source) {
            p.warn(format!("warning: source file {} specified more than once", quote::always(source))).await;
            continue;
        }
        copier.copy(p, source, &to, follow, &mut tally).await?;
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
        method,
        replacing: Replacing {
            clobber,
            only_older: args.has("u"),
            backups: Backups::from_args(p, args)?,
            ..Replacing::default()
        },
        force: args.has("f"),
        remove_first: args.has("remove-destination"),
        one_file_system: args.has("x"),
        ..Copier::default()
    };
    for given in &args.options {
        match (given.key, &given.value) {
            ("archive", _) => copier.preserve = Preserve::ALL,
            ("d", _) => copier.preserve.links = true,
            ("p" | "preserve", None) => (copier.preserve.mode, copier.preserve.times) = (true, true),
            ("preserve", Some(list)) => select(&mut copier, "preserve", list, true)?,
            ("no-preserve", Some(list)) => select(&mut copier, "no-preserve", list, false)?,
            (key @ ("reflink" | "sparse"), _) if !matches!(given.bytes(), b"auto" | b"never") => {
                return Err(Error::unsupported(format_args!(
                    "--{key}={}",
                    given.value.as_deref().unwrap_or(b"always").as_bstr()
                )));
            }
            _ => {}
        }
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

/// Makes the directories that lead to `source` under `directory`, and gives the name of its copy.
async fn make_parents(p: &mut Process, source: &[u8], directory: &[u8], copier: &Copier) -> Result<Vec<u8>> {
    let under = |name: &[u8]| path::join(directory, name.trim_start_with(|letter| letter == '/'));
    for end in path::trim_slashes(source).find_iter("/").filter(|&end| end > 0) {
        let (from, to) = (&source[..end], under(&source[..end]));
        let metadata = p.stat(from).await.map_err(failed("failed to get attributes of", from))?;
        if !is_dir(p, &to).await {
            p.fs().mkdir(&to, metadata.mode | 0o700).await.map_err(failed("cannot make directory", &to))?;
            if copier.verbose {
                say(p, format!("{} -> {}", from.as_bstr(), to.as_bstr())).await?;
            }
        }
    }
    Ok(under(source))
}
