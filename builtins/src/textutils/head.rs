//! `head`: print the beginning of each file.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Input, Opt, Process, Result, Spec, Status};

use super::inputs::ZERO_TERMINATED;
use super::portion::{Headers, Portion, display_name};

pub const SPEC: Spec = Spec::new("head", "print the first lines of files")
    .operands("[FILE]...")
    .options(&[
        Opt::value("c", "bytes", "[-]NUM", "print NUM bytes; with -, all but the last NUM"),
        Opt::value("n", "lines", "[-]NUM", "print NUM lines (default 10); with -, all but the last NUM"),
        Opt::flag("q", "quiet", "never print file names").aliases(&["silent"]),
        Opt::flag("v", "verbose", "always print file names"),
        ZERO_TERMINATED,
    ])
    .notes("NUM may end in b (512), kB, K, MB, M, GB, G and so on.")
    .rewrite(modernize);

/// `-5`, `-5c` and `-2kq` as the first word.
fn modernize(words: &mut Vec<Vec<u8>>) {
    let Some([b'-', old @ ..]) = words.first().map(Vec::as_slice) else { return };
    let (digits, letters) = old.split_at(old.iter().take_while(|byte| byte.is_ascii_digit()).count());
    if digits.is_empty() {
        return;
    }
    let (units, flags): (Vec<u8>, Vec<u8>) = letters.iter().partition(|letter| b"cbkml".contains(letter));
    let count = match units.last() {
        None | Some(b'l') => [b"-n", digits].concat(),
        Some(b'c') => [b"-c", digits].concat(),
        Some(&multiplier) => [b"-c", digits, &[multiplier]].concat(),
    };
    words.splice(..1, flags.into_iter().map(|flag| vec![b'-', flag]).chain([count]));
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let portion = Portion::from_args(&args, b'-')?;
    let mut headers = Headers::from_args(&args);
    let mut status = Status::SUCCESS;
    for (index, name) in args.operands_or_stdin().into_iter().enumerate() {
        let mut input = match p.open_input(name).await {
            Ok(input) => input,
            Err(errno) => {
                status = p.complain(format!("cannot open {} for reading", quote::always(name)), errno).await;
                continue;
            }
        };
        headers.show(p, index, name);
        if let Err(errno) = copy(p, &mut input, portion).await? {
            status = p.complain(format!("error reading {}", quote::always(display_name(name))), errno).await;
        }
        input.give_back(p).await;
    }
    Ok(status)
}

/// The inner error is a failure to read.
async fn copy(p: &mut Process, input: &mut Input, mut portion: Portion) -> Result<Result<(), Errno>> {
    while portion.signed || portion.count > 0 {
        let step = match portion {
            Portion { signed: true, .. } => portion.surplus(p, input).await,
            Portion { terminator: None, count, .. } => {
                // Reading no more than is wanted leaves the rest of a pipe to the next reader.
                let (descriptor, mut bytes) = (input.descriptor(), Vec::new());
                if !descriptor.is_ready(p) {
                    p.flush().await?;
                }
                match descriptor.read(p, &mut bytes, count.min(1 << 16) as usize, None).await {
                    Ok(length) => {
                        portion.count -= length as u64;
                        write(p, &bytes).await?;
                        Ok((0, length == 0))
                    }
                    Err(errno) => Err(errno),
                }
            }
            _ => input.at_end(p).await.map(|ended| (portion.take_front(input.buffered()), ended)),
        };
        let Ok((length, ended)) = step else { return Ok(step.map(drop)) };
        write(p, input.consume(length)).await?;
        if ended {
            break;
        }
    }
    Ok(Ok(()))
}

/// GNU head has words of its own for a write that fails before the end, when its buffer has filled.
async fn write(p: &mut Process, bytes: &[u8]) -> Result<()> {
    if p.out().len() + bytes.len() < 4096 {
        return p.write(bytes).await;
    }
    p.flush_with(bytes).await.map_err(|errno| Error::about("error writing 'standard output'", errno))
}
