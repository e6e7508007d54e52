//! `find`: walk directory trees, testing each file and acting on it.

mod command;
mod expression;
mod format;
mod parse;
mod predicate;
mod visit;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Parsing, Process, Result, Spec, Status};

use self::expression::Follow;
use self::parse::{Failure, Misplaced};
use self::visit::Finder;

pub const SPEC: Spec = Spec::new("find", "search directory trees for files")
    .operands("[PATH]... [EXPRESSION]")
    .options(&[
        Opt::flag("P", "", "follow no symbolic links (the default)"),
        Opt::flag("H", "", "follow those that are starting points"),
        Opt::flag("L", "", "follow them all"),
        Opt::value("", "-maxdepth", "N", "go at most N levels down"),
        Opt::value("", "-mindepth", "N", "leave out the first N levels"),
        Opt::flag("", "-depth", "visit a directory after its contents"),
        Opt::flag("", "-xdev", "stay on one filesystem"),
        Opt::value("", "-files0-from", "FILE", "read the starting points from FILE, each ended by NUL"),
        Opt::flag("", "-daystart", "count later ages from the end of today"),
        Opt::value("", "-regextype", "TYPE", "the syntax of later -regex tests, such as posix-extended"),
        Opt::value("", "-name", "GLOB", "the last component matches; -iname ignores case"),
        Opt::value("", "-path", "GLOB", "the whole path matches; also -ipath"),
        Opt::value("", "-lname", "GLOB", "it is a link whose target matches; also -ilname"),
        Opt::value("", "-regex", "REGEX", "the whole path matches; also -iregex"),
        Opt::value("", "-type", "LETTERS", "it is one of f, d, l, p, c, b, s; -xtype looks through links"),
        Opt::value("", "-size", "N[cwbkMG]", "it takes N units, rounded up"),
        Opt::flag("", "-empty", "it is an empty file or directory"),
        Opt::value("", "-perm", "[-/]MODE", "it has exactly, all of (-) or any of (/) these bits"),
        Opt::flag("", "-readable", "it can be read; also -writable and -executable"),
        Opt::value("", "-mtime", "N", "it was modified N days ago; also -atime and -ctime"),
        Opt::value("", "-mmin", "N", "it was modified N minutes ago; also -amin and -cmin"),
        Opt::value("", "-newer", "FILE", "it was modified after FILE; also -anewer, -cnewer and -newerXY"),
        Opt::value("", "-newermt", "DATE", "it was modified after DATE"),
        Opt::value("", "-user", "NAME", "it belongs to NAME; also -group, -uid and -gid"),
        Opt::value("", "-links", "N", "it has N names; also -inum N and -samefile FILE"),
        Opt::flag("", "-print", "print the path; -print0 ends it with NUL"),
        Opt::value("", "-printf", "FORMAT", "print fields such as %p, %f, %h, %s, %m, %y and %T@"),
        Opt::flag("", "-ls", "print a line as ls -dils does"),
        Opt::value("", "-fprint", "FILE", "print to FILE; also -fprint0, -fprintf and -fls"),
        Opt::value("", "-exec", "COMMAND ;", "run COMMAND, in which {} is the path; ending in {} + batches them"),
        Opt::value("", "-execdir", "COMMAND ;", "the same, in the file's directory; -ok and -okdir ask first"),
        Opt::flag("", "-delete", "remove it; implies -depth"),
        Opt::flag("", "-prune", "do not go into it"),
        Opt::flag("", "-quit", "stop at once"),
    ])
    .notes("Operators, tightest first: ( ), ! or -not, -a or nothing, -o, and the comma.\nA number N may be +N for more or -N for less.")
    .parsing(Parsing::Raw)
.rewrite(|words| match &mut words[..] {
[only] if only == b"-help" || only == b"-version" => only.insert(0, b'-'),
_ => {}
})
    .version("find (GNU findutils) 4.9.0");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut words = &args.operands[..];
    let follow = leading_options(&mut words)?;
    let starts_expression = |word: &Vec<u8>| matches!(word[..], [b'-', _, ..] | [b'!' | b'(']);
    let (paths, words) = words.split_at(words.iter().position(starts_expression).unwrap_or(words.len()));
    let expression = match parse::parse(p, words, follow) {
        Ok(expression) => expression,
        Err(Failure::Error(error)) => return Err(error),
        Err(Failure::Misplaced(misplaced)) => return Ok(explain(p, misplaced).await),
    };
    for warning in &expression.warnings {
        p.warn(format!("warning: {warning}")).await;
    }
    let list = match (&expression.settings.starts_from, paths) {
        (None, _) => None,
        (Some(name), []) if name == b"-" && expression.commands.iter().any(|command| command.ask) => {
            return Err(Error::new("-files0-from and -ok cannot both read the standard input"));
        }
        (Some(name), []) => {
            let unreadable =
                |errno| Error::about(format!("cannot open {} for reading", quote::curly(name)), errno);
            Some(p.read_file(name).await.map_err(unreadable)?)
        }
        (Some(_), [extra, ..]) => {
            p.warn(format!("extra operand {}", quote::curly(extra))).await;
            return Err(Error::new("file operands cannot be combined with -files0-from"));
        }
    };
    let listed = list.iter().flat_map(|list| list.split_inclusive(|&byte| byte == 0));
    let default = (list.is_none() && paths.is_empty()).then_some(&b"."[..]);
    let mut finder = Finder::new(p, &expression).await?;
    for root in listed.chain(paths.iter().map(Vec::as_slice)).chain(default) {
        if !finder.quit {
            finder.search(p, root.strip_suffix(b"\0").unwrap_or(root)).await?;
        }
    }
    finder.finish(p).await
}

fn leading_options(words: &mut &[Vec<u8>]) -> Result<Follow> {
    let mut follow = Follow::Never;
    while let Some((word, rest)) = words.split_first() {
        match &word[..] {
            b"-P" => follow = Follow::Never,
            b"-H" => follow = Follow::StartingPoints,
            b"-L" => follow = Follow::Always,
            b"-D" => return Err(Error::unsupported("option '-D'")),
            // The level of optimisation changes no result.
            [b'-', b'O', b'0'..=b'9'] | b"--" => {}
            _ => break,
        }
        *words = rest;
    }
    Ok(follow)
}

async fn explain(p: &mut Process, Misplaced { word, after }: Misplaced) -> Status {
    p.warn(format!("paths must precede expression: `{}'", word.as_bstr())).await;
    if p.stat(&word).await.is_ok() {
        p.warn(format!("possible unquoted pattern after predicate `{}'?", after.as_bstr())).await;
    }
    Status::FAILURE
}
