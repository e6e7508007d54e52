//! `base64` and `base32`.

use data_encoding::{BASE32, BASE64, Encoding};
use hermitsh_kernel::{Args, Error, Input, Opt, Process, Result, Spec, Status};

use super::inputs::{at_most, clamp, failure};

pub const SPEC: Spec = Spec::new("base64", "encode or decode base64").operands("[FILE]").options(&[
    Opt::flag("d", "decode", "decode"),
    Opt::flag("i", "ignore-garbage", "when decoding, skip what is not in the alphabet"),
    Opt::value("w", "wrap", "COLS", "break lines after COLS characters (default 76); 0 for never"),
]);

pub const BASE32_SPEC: Spec = SPEC.named("base32", "encode or decode base32");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let wrap = clamp(args.number("wrap", "wrap size")?.unwrap_or(76));
    at_most(&args, 1)?;
    let name = args.operands_or_stdin()[0];
    let mut input = p.open_input(name).await.map_err(failure(name))?;
    let (encoding, group) = if args.spec().name == "base32" { (BASE32, 5) } else { (BASE64, 3) };
    if args.has("decode") {
        decode(p, &mut input, &encoding, args.has("ignore-garbage")).await?;
    } else {
        encode(p, &mut input, &encoding, group, wrap).await?;
    }
    Ok(Status::SUCCESS)
}

fn unreadable(errno: hermitsh_kernel::Errno) -> Error {
    Error::about("read error", errno)
}

/// `group` bytes encode without padding.
async fn encode(
    p: &mut Process,
    input: &mut Input,
    encoding: &Encoding,
    group: usize,
    wrap: usize,
) -> Result<()> {
    let (mut column, mut more) = (0, true);
    while more {
        more = input.fill(p).await.map_err(unreadable)?;
        let length = input.buffered().len();
        let text = encoding.encode(input.consume(if more { length - length % group } else { length }));
        let mut rest = text.as_bytes();
        while wrap > 0 && rest.len() >= wrap - column {
            p.out().extend_from_slice(&rest[..wrap - column]);
            p.out().push(b'\n');
            (rest, column) = (&rest[wrap - column..], 0);
        }
        column += if wrap > 0 { rest.len() } else { 0 };
        p.write(rest).await?;
    }
    p.out().extend((column > 0).then_some(b'\n'));
    Ok(())
}

async fn decode(p: &mut Process, input: &mut Input, padded: &Encoding, skips_garbage: bool) -> Result<()> {
    let invalid = || Error::new("invalid input");
    let group = padded.encode_len(1);
    let mut specification = padded.specification();
    (specification.padding, specification.check_trailing_bits) = (None, false);
    let encoding = specification.encoding().map_err(|_| invalid())?;
    let mut is_symbol = [false; 256];
    specification.symbols.bytes().for_each(|symbol| is_symbol[usize::from(symbol)] = true);
    let (mut pending, mut more) = (Vec::new(), true);
    while more {
        more = input.fill(p).await.map_err(unreadable)?;
        let is_kept = |byte: &&u8| {
            is_symbol[usize::from(**byte)] || **byte == b'=' || !(skips_garbage || **byte == b'\n')
        };
        pending.extend(input.consume(usize::MAX).iter().filter(is_kept));
        let usable = if more { pending.len() - pending.len() % group } else { pending.len() };
        let mut rest = &pending[..usable];
        while !rest.is_empty() {
            // Like GNU's, this writes what it can of a group before rejecting it.
            let symbols = rest.iter().take_while(|byte| is_symbol[usize::from(**byte)]).count();
            let whole = (0..=symbols).rev().find(|length| encoding.decode_len(*length).is_ok()).unwrap_or(0);
            p.write(&encoding.decode(&rest[..whole]).map_err(|_| invalid())?).await?;
            let end = symbols.next_multiple_of(group);
            let is_padded =
                rest.get(symbols..end).is_some_and(|padding| padding.iter().all(|byte| *byte == b'='));
            if symbols == 0 || whole < symbols || !is_padded {
                return Err(invalid());
            }
            rest = &rest[end..];
        }
        pending.drain(..usable);
    }
    Ok(())
}
