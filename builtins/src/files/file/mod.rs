//! `file`: say what kind of data a file holds, in the words of file 5.44.

mod binary;
mod text;

use std::io::SeekFrom;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Errno, Error, Kind, Metadata, Opt, Process, Result, Spec, Status};

use self::text::Text;
use super::describe::device_numbers;
use super::report::{about, say};

pub const SPEC: Spec = Spec::new("file", "say what kind of data files hold")
    .operands("FILE...")
    .options(&[
        Opt::flag("b", "brief", "do not print the names"),
        Opt::flag("i", "mime", "print the MIME type and encoding"),
        Opt::flag("", "mime-type", "print the MIME type"),
        Opt::flag("", "mime-encoding", "print the encoding"),
        Opt::flag("L", "dereference", "follow symbolic links"),
        Opt::flag("h", "no-dereference", "do not follow them (the default)"),
        Opt::value("f", "files-from", "FILE", "read names from FILE"),
        Opt::value("F", "separator", "TEXT", "put TEXT after each name, not a colon"),
        Opt::flag("N", "no-pad", "do not align the descriptions"),
        Opt::flag("0", "print0", "put a NUL after each name"),
        Opt::flag("E", "", "fail if a file cannot be read"),
        Opt::refused("z", "uncompress", "pipe zcat into `file -`"),
        Opt::refused("k", "keep-going", ""),
        Opt::refused("m", "magic-file", ""),
        Opt::refused("s", "special-files", ""),
        Opt::refused("", "extension", ""),
    ])
    .version("file-5.44");

/// How much of a file is looked at.
const HEAD: usize = 7 << 20;

/// A description, a MIME type and an encoding.
type Verdict = (String, &'static str, &'static str);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let list = match args.value("f") {
        Some(name) => Some(p.read_file(name).await.map_err(about(name))?),
        None if args.operands.is_empty() => return Err(Error::usage("missing operand")),
        None => None,
    };
    let names = || list.iter().flat_map(|list| list.lines()).chain(args.operands.iter().map(Vec::as_slice));
    let label = |name: &[u8]| if name == b"-" { "/dev/stdin".into() } else { name.as_bstr().to_string() };
    let width = names().map(|name| name.chars().count()).max().filter(|_| !args.has("N")).unwrap_or(0);
    let follow = args.last_of(&["dereference", "no-dereference"]) == Some("dereference");
    let wanted = (args.has("i") || args.has("mime-type"), args.has("i") || args.has("mime-encoding"));
    let mut status = Status::SUCCESS;
    for name in names() {
        let text = match (examine(p, name, follow).await, wanted) {
            (Err(errno), _) if args.has("E") => {
                status = Status::FAILURE;
                format!("ERROR: cannot stat `{}' ({errno})", name.as_bstr())
            }
            (Err(errno), _) => format!("cannot open `{}' ({errno})", name.as_bstr()),
            (Ok((description, ..)), (false, false)) => description,
            (Ok((_, mime, _)), (true, false)) => mime.into(),
            (Ok((.., charset)), (false, true)) => charset.into(),
            (Ok((_, mime, charset)), (true, true)) => format!("{mime}; charset={charset}"),
        };
        let (nul, separator) =
            (if args.has("0") { "\0" } else { "" }, args.value("F").unwrap_or(b":").as_bstr());
        let padding = " ".repeat(width.saturating_sub(name.chars().count()));
        say(p, if args.has("b") { text } else { format!("{}{nul}{separator}{padding} {text}", label(name)) })
            .await?;
    }
    Ok(status)
}

async fn examine(p: &mut Process, name: &[u8], follow: bool) -> Result<Verdict, Errno> {
    if name == b"-" {
        return contents(p, name).await;
    }
    let metadata = if follow { p.stat(name).await } else { p.lstat(name).await }?;
    let (description, mime) = match metadata.kind {
        Kind::File if !metadata.permits(4) => {
            ("regular file, no read permission".into(), "application/octet-stream")
        }
        Kind::File => {
            let (description, mime, charset) = contents(p, name).await?;
            return Ok((special_bits(&metadata, " ") + &description, mime, charset));
        }
        Kind::Directory => (special_bits(&metadata, ", ") + "directory", "inode/directory"),
        Kind::Symlink => {
            let broken = if p.stat(name).await.is_ok() { "" } else { "broken " };
            (format!("{broken}symbolic link to {}", p.fs().read_link(name).await?.as_bstr()), "inode/symlink")
        }
        Kind::Fifo => ("fifo (named pipe)".into(), "inode/fifo"),
        Kind::Socket => ("socket".into(), "inode/socket"),
        Kind::Device => {
            let (major, minor) = device_numbers(name);
            (format!("character special ({major}/{minor})"), "inode/chardevice")
        }
    };
    Ok((description, mime, "binary"))
}

fn special_bits(metadata: &Metadata, end: &str) -> String {
    let bits = [(0o4000, "setuid"), (0o2000, "setgid"), (0o1000, "sticky")];
    let names: Vec<_> =
        bits.iter().filter(|(bit, _)| metadata.mode & bit != 0).map(|(_, name)| *name).collect();
    if names.is_empty() { String::new() } else { names.join(", ") + end }
}

async fn contents(p: &mut Process, name: &[u8]) -> Result<Verdict, Errno> {
    let mut input = p.open_input(name).await?;
    let head = input.next_bytes(p, HEAD).await?.to_vec();
    let is_cut = head.len() == HEAD && input.seek(p, SeekFrom::End(-4)).await.is_ok();
    let tail = if is_cut { input.next_bytes(p, 4).await? } else { &head };
    let text = Text::decode(&head).filter(|_| head.len() > 1);
    let (description, mime) = match (binary::identify(&head, tail), &text) {
        _ if head.is_empty() => {
            ("empty".into(), if name == b"-" { "application/x-empty" } else { "inode/x-empty" })
        }
        _ if head.len() == 1 => ("very short file (no magic)".into(), "application/octet-stream"),
        (Some(finding), _) => finding,
        (None, Some(text)) => text.identify(),
        (None, None) => ("data".into(), "application/octet-stream"),
    };
    Ok((description, mime, text.map_or("binary", |text| text.charset)))
}
