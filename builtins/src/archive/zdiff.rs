//! `zdiff` and `zcmp`: `diff` or `cmp` of two files, each expanded if its name is that of a gzip file.

use hermitsh_kernel::{Args, Descriptor, Error, Parsing, Process, Result, Spec, Status};

use super::codec::Format;
use super::zgrep::{expanding, has_expanded};

pub const SPEC: Spec = Spec::new("zdiff", "compare files that may be compressed with gzip")
    .operands("[OPTION]... FILE1 [FILE2]")
    .parsing(Parsing::Raw)
    .notes("Each option is one word, and is passed on. Without FILE2, FILE1 is compared with its expanded namesake.")
    .version("zdiff (gzip) 1.12")
    .statuses(2, 2);
pub const ZCMP: Spec = SPEC.named("zcmp", "compare files that may be compressed with gzip, byte by byte");

/// The descriptor on which the first of two compressed files is read.
const FIRST_FD: u32 = 5;

/// The name that a gzip file has once it is expanded.
fn plain_name(name: &[u8]) -> Option<Vec<u8>> {
    let mut suffixes = Format::Gzip.suffixes().iter();
    suffixes.find_map(|(end, plain)| Some([name.strip_suffix(end.as_bytes())?, plain.as_bytes()].concat()))
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let count =
        args.operands.iter().take_while(|word| matches!(word[..], [b'-', _, ..]) && *word != b"--").count();
    let (options, files) = args.operands.split_at(count);
    let files = match files.strip_prefix(&[b"--".to_vec()]).unwrap_or(files) {
        [] => return Err(Error::new("missing operand")),
        [only] => [
            only.clone(),
            plain_name(only).ok_or_else(|| Error::about(only, "unknown compressed file extension"))?,
        ],
        [first, second] => [first.clone(), second.clone()],
        _ => return Err(Error::new("extra operand")),
    };
    for name in files.iter().filter(|name| *name != b"-") {
        p.stat(name).await.map_err(|errno| Error::about(name, errno))?;
    }
    let is_packed = files.each_ref().map(|name| name == b"-" || plain_name(name).is_some());
    let program = &args.spec().name.as_bytes()[1..];
    let mut words = [&[program.to_vec()], options, &[b"--".to_vec()]].concat();
    let (mut comparer, mut expanders) = (p.fork()?, Vec::new());
    for (side, name) in files.into_iter().enumerate() {
        if !is_packed[side] {
            words.push(name);
            continue;
        }
        let ((reader, writer), mut expander) = (Descriptor::pipe(p.meter()), p.fork()?);
        expander.set_fd(1, Some(writer));
        expanders.push(p.spawn(expander, expanding(Format::Gzip, &name)).await?);
        let takes_stdin = side == 1 || !is_packed[1];
        comparer.set_fd(if takes_stdin { 0 } else { FIRST_FD }, Some(reader));
        words.push(if takes_stdin { "-".into() } else { format!("/dev/fd/{FIRST_FD}").into() });
    }
    let comparer = p.spawn(comparer, words).await?;
    let mut status = p.wait(&comparer).await.status();
    for expander in &expanders {
        if !has_expanded(Format::Gzip, p.wait(expander).await) {
            status = Status(2);
        }
    }
    Ok(status)
}
