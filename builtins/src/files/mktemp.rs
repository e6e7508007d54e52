//! `mktemp`: make a file or directory with a fresh name.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, OpenOptions, Opt, Process, Result, Spec, Status, path};

pub const SPEC: Spec = Spec::new("mktemp", "make a temporary file or directory, and print its name")
    .operands("[TEMPLATE]")
    .options(&[
        Opt::flag("d", "directory", "make a directory"),
        Opt::flag("u", "dry-run", "make nothing; only print a name"),
        Opt::flag("q", "quiet", "say nothing if it cannot be made"),
        Opt::value("", "suffix", "SUFFIX", "end the name with SUFFIX"),
        Opt::value("p", "", "DIR", "make it in DIR"),
        Opt::optional("", "tmpdir", "DIR", "make it in DIR, $TMPDIR or /tmp"),
        Opt::flag("t", "", "make it in $TMPDIR, the directory of -p, or /tmp"),
    ])
    .notes("The last run of three or more X's in TEMPLATE is replaced. The default is tmp.XXXXXXXXXX in $TMPDIR or /tmp.");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (template, holes) = template(p, &args)?;
    let mut failure = Errno::EEXIST;
    for _ in 0..1000 {
        let mut name = template.clone();
        name.splice(holes.clone(), random_letters(p, holes.len()));
        match create(p, &name, &args).await {
            Ok(()) => return p.write(&[&name[..], b"\n"].concat()).await.map(|()| Status::SUCCESS),
            Err(errno) => failure = errno,
        }
        if failure != Errno::EEXIST {
            break;
        }
    }
    if args.has("q") {
        return Ok(Status::FAILURE);
    }
    let kind = if args.has("d") { "directory" } else { "file" };
    Err(Error::about(format!("failed to create {kind} via template {}", quote::curly(&template)), failure))
}

/// The whole template, and where its X's are.
fn template(p: &Process, args: &Args) -> Result<(Vec<u8>, std::ops::Range<usize>)> {
    let given: &[u8] = match &args.operands[..] {
        [] => b"tmp.XXXXXXXXXX",
        [given] => given,
        _ => return Err(Error::usage("too many templates")),
    };
    let invalid = |problem: &str| Err(Error::new(problem.replace("{}", &quote::curly(given))));
    if args.has("suffix") && !given.ends_with(b"X") {
        return invalid("with --suffix, template {} must end in X");
    }
    let end = given.rfind_byte(b'X').map_or(given.len(), |last| last + 1);
    let suffix = args.value("suffix").unwrap_or(&given[end..]);
    if suffix.contains(&b'/') {
        return Err(Error::new(format!(
            "invalid suffix {}, contains directory separator",
            quote::curly(suffix)
        )));
    }
    let count = given[..end].iter().rev().take_while(|&&byte| byte == b'X').count();
    let choices = [args.value("p").or(args.value("tmpdir")), p.env().get("TMPDIR")]
        .map(|name| name.filter(|name| !name.is_empty()));
    let directory: &[u8] = match () {
        () if count < 3 => return invalid("too few X's in template {}"),
        () if args.has("t") && given.contains(&b'/') => {
            return invalid("invalid template, {}, contains directory separator");
        }
        () if args.has("t") => choices[1].or(choices[0]).unwrap_or(b"/tmp"),
        () if !(args.operands.is_empty() || args.has("p") || args.has("tmpdir")) => b"",
        () if given.starts_with(b"/") => {
            return invalid("invalid template, {}; with --tmpdir, it may not be absolute");
        }
        () => choices[0].or(choices[1]).unwrap_or(b"/tmp"),
    };
    let stem = path::join(path::trim_slashes(directory), &given[..end]);
    Ok(([&stem, suffix].concat(), stem.len() - count..stem.len()))
}

pub fn random_letters(p: &Process, count: usize) -> Vec<u8> {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let mut bytes = vec![0; count];
    p.random(&mut bytes);
    bytes.iter().map(|&byte| LETTERS[usize::from(byte) % LETTERS.len()]).collect()
}

async fn create(p: &Process, name: &[u8], args: &Args) -> Result<(), Errno> {
    if args.has("u") {
        return match p.lstat(name).await {
            Ok(_) => Err(Errno::EEXIST),
            Err(Errno::ENOENT) => Ok(()),
            Err(errno) => Err(errno),
        };
    }
    if args.has("d") {
        return p.fs().mkdir(name, 0o700).await;
    }
    p.open(name, OpenOptions { exclusive: true, mode: 0o600, ..OpenOptions::WRITE }).await.map(drop)
}
