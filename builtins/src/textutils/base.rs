//! `base64`, `base32` and `basenc`.

use data_encoding::{BASE32, BASE32HEX, BASE64, BASE64URL, BitOrder, Encoding, HEXUPPER, Specification};
use hermitsh_kernel::{Args, Error, Input, Opt, Process, Result, Spec, Status};

use super::inputs::{at_most, clamp, failure};

const OPTIONS: &[Opt] = &[
    Opt::flag("d", "decode", "decode"),
    Opt::flag("i", "ignore-garbage", "when decoding, skip what is not in the alphabet"),
    Opt::value("w", "wrap", "COLS", "break lines after COLS characters (default 76); 0 for never"),
    Opt::flag("", "base64", "base64"),
    Opt::flag("", "base64url", "base64 with - and _, for URLs and file names"),
    Opt::flag("", "base32", "base32"),
    Opt::flag("", "base32hex", "base32 with the digits 0-9 and A-V"),
    Opt::flag("", "base16", "hexadecimal, in upper case"),
    Opt::flag("", "base2msbf", "bits, the highest first"),
    Opt::flag("", "base2lsbf", "bits, the lowest first"),
    Opt::flag("", "z85", "ZeroMQ's base 85, for a multiple of 4 bytes"),
];

/// The options of all three commands, then the encodings of `basenc`.
const SECTIONS: (&[Opt], &[Opt]) = OPTIONS.split_at(3);

pub const SPEC: Spec = Spec::new("base64", "encode or decode base64").operands("[FILE]").options(SECTIONS.0);
pub const BASE32_SPEC: Spec = SPEC.named("base32", "encode or decode base32");
pub const BASENC_SPEC: Spec =
    SPEC.named("basenc", "encode or decode in one of several bases").options(OPTIONS);

const Z85_SYMBOLS: &str =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

enum Codec {
    /// A base that is a power of two, with the number of bytes that encode without padding.
    Bits(Encoding, usize),
    Z85,
}

impl Codec {
    fn from_args(args: &Args) -> Result<Self> {
        let bits = |bit_order| {
            let mut specification = Specification::new();
            (specification.symbols, specification.bit_order) = ("01".into(), bit_order);
            specification.encoding().map_err(|error| Error::new(error.to_string()))
        };
        let names: Vec<_> = SECTIONS.1.iter().map(Opt::key).collect();
        Ok(match args.last_of(&names).unwrap_or(args.spec().name) {
            "base64" => Self::Bits(BASE64, 3),
            "base64url" => Self::Bits(BASE64URL, 3),
            "base32" => Self::Bits(BASE32, 5),
            "base32hex" => Self::Bits(BASE32HEX, 5),
            "base16" => Self::Bits(HEXUPPER, 1),
            "base2msbf" => Self::Bits(bits(BitOrder::MostSignificantFirst)?, 1),
            "base2lsbf" => Self::Bits(bits(BitOrder::LeastSignificantFirst)?, 1),
            "z85" => Self::Z85,
            _ => return Err(Error::usage("missing encoding type")),
        })
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let wrap = clamp(args.number("wrap", "wrap size")?.unwrap_or(76));
    let codec = Codec::from_args(&args)?;
    at_most(&args, 1)?;
    let name = args.operands_or_stdin()[0];
    let mut input = p.open_input(name).await.map_err(failure(name))?;
    let skips_garbage = args.has("ignore-garbage");
    match codec {
        _ if !args.has("decode") => encode(p, &mut input, &codec, wrap).await?,
        Codec::Bits(encoding, _) => decode(p, &mut input, &encoding, skips_garbage).await?,
        Codec::Z85 => decode_z85(p, &mut input, skips_garbage).await?,
    }
    Ok(Status::SUCCESS)
}

fn invalid() -> Error {
    Error::new("invalid input")
}

fn unreadable(errno: hermitsh_kernel::Errno) -> Error {
    Error::about("read error", errno)
}

async fn encode(p: &mut Process, input: &mut Input, codec: &Codec, wrap: usize) -> Result<()> {
    let (mut column, mut more) = (0, true);
    let group = if let Codec::Bits(_, group) = codec { *group } else { 4 };
    while more {
        more = input.fill(p).await.map_err(unreadable)?;
        let length = input.buffered().len();
        // Z85 has no padding. A short input is read whole, so that nothing is printed if its length is wrong.
        let ready = match codec {
            _ if !more => length,
            Codec::Z85 if length < 1 << 15 => 0,
            _ => length - length % group,
        };
        let text = match (codec, input.consume(ready)) {
            (Codec::Bits(encoding, _), bytes) => encoding.encode(bytes),
            (Codec::Z85, bytes) if ready % group == 0 => z85::encode(bytes),
            _ => return Err(Error::new("invalid input (length must be multiple of 4 characters)")),
        };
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
    let group = padded.encode_len(1);
    let mut specification = padded.specification();
    (specification.padding, specification.check_trailing_bits) = (None, false);
    let encoding = specification.encoding().map_err(|_| invalid())?;
    let mut is_symbol = [false; 256];
    specification.symbols.bytes().for_each(|symbol| is_symbol[usize::from(symbol)] = true);
    let (mut pending, mut more) = (Vec::new(), true);
    let is_url_safe = *padded == BASE64URL;
    while more {
        more = input.fill(p).await.map_err(unreadable)?;
        let is_kept = |byte: &&u8| {
            is_symbol[usize::from(**byte)] || **byte == b'=' || !(skips_garbage || **byte == b'\n')
        };
        pending.extend(input.consume(usize::MAX).iter().filter(is_kept));
        // Text in the standard alphabet is turned down before any of it is written.
        if is_url_safe && memchr::memchr2(b'+', b'/', &pending).is_some() {
            return Err(invalid());
        }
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

async fn decode_z85(p: &mut Process, input: &mut Input, skips_garbage: bool) -> Result<()> {
    let is_kept =
        |byte: &&u8| if skips_garbage { Z85_SYMBOLS.as_bytes().contains(byte) } else { **byte != b'\n' };
    let mut pending = Vec::new();
    while let Some(chunk) = input.next_chunk(p).await.map_err(unreadable)? {
        pending.extend(chunk.iter().filter(is_kept));
        for group in pending.chunks_exact(5) {
            // The library reads a leading `#` as padding of its own. In Z85 it makes the group too large.
            let bytes =
                Some(group).filter(|group| group[0] != b'#').and_then(|group| z85::decode(group).ok());
            p.write(&bytes.ok_or_else(invalid)?).await?;
        }
        pending.drain(..pending.len() - pending.len() % 5);
    }
    if pending.is_empty() { Ok(()) } else { Err(invalid()) }
}
