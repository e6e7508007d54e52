//! `cksum`, `sum`, `md5sum`, `b2sum` and the SHA sums.

mod algorithm;
mod verify;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use self::algorithm::{Algorithm, Legacy};

const OPTIONS: &[Opt] = &[
    Opt::value(
        "a",
        "algorithm",
        "TYPE",
        "crc (default), bsd, sysv, md5, sha1, sha224, sha256, sha384, sha512, blake2b or sm3",
    ),
    Opt::flag("", "untagged", "write `digest  file`"),
    Opt::value("l", "length", "BITS", "the length of a BLAKE2b digest"),
    Opt::flag("b", "binary", "mark each file with *"),
    Opt::flag("c", "check", "verify the sums that the files list"),
    Opt::flag("", "tag", "write `NAME (file) = digest`"),
    Opt::flag("t", "text", "mark each file with a space, which is the default"),
    Opt::flag("z", "zero", "end lines with NUL, and do not escape names"),
    Opt::flag("", "ignore-missing", "when verifying, pass over files that do not exist"),
    Opt::flag("", "quiet", "when verifying, do not print OK"),
    Opt::flag("", "status", "when verifying, print nothing"),
    Opt::flag("", "strict", "when verifying, fail on a malformed line"),
    Opt::flag("w", "warn", "when verifying, report each malformed line"),
];

const fn spec(name: &'static str, about: &'static str, without: usize) -> Spec {
    Spec::new(name, about).operands("[FILE]...").options(OPTIONS.split_at(without).1)
}

pub const CKSUM: Spec = spec("cksum", "print or verify checksums", 0);
pub const B2SUM: Spec = spec("b2sum", "print or verify BLAKE2b sums", 2);
pub const MD5SUM: Spec = spec("md5sum", "print or verify MD5 sums", 3);
pub const SHA1SUM: Spec = spec("sha1sum", "print or verify SHA-1 sums", 3);
pub const SHA224SUM: Spec = spec("sha224sum", "print or verify SHA-224 sums", 3);
pub const SHA256SUM: Spec = spec("sha256sum", "print or verify SHA-256 sums", 3);
pub const SHA384SUM: Spec = spec("sha384sum", "print or verify SHA-384 sums", 3);
pub const SHA512SUM: Spec = spec("sha512sum", "print or verify SHA-512 sums", 3);
pub const SUM: Spec =
    Spec::new("sum", "print 16-bit checksums and sizes in blocks").operands("[FILE]...").options(&[
        Opt::flag("r", "", "the BSD checksum, with blocks of 1024 bytes, which is the default"),
        Opt::flag("s", "sysv", "the System V checksum, with blocks of 512 bytes"),
    ]);

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Legacy(Legacy),
    Digest(Algorithm),
}

const METHODS: [(&str, Method); 11] = [
    ("bsd", Method::Legacy(Legacy::Bsd)),
    ("sysv", Method::Legacy(Legacy::SystemV)),
    ("crc", Method::Legacy(Legacy::Crc)),
    ("md5", Method::Digest(Algorithm::Md5)),
    ("sha1", Method::Digest(Algorithm::Sha1)),
    ("sha224", Method::Digest(Algorithm::Sha224)),
    ("sha256", Method::Digest(Algorithm::Sha256)),
    ("sha384", Method::Digest(Algorithm::Sha384)),
    ("sha512", Method::Digest(Algorithm::Sha512)),
    ("blake2b", Method::Digest(Algorithm::Blake2b(64))),
    ("sm3", Method::Digest(Algorithm::Sm3)),
];

fn method(args: &Args) -> Result<Method> {
    let name = match args.spec().name {
        "cksum" => args.value("algorithm").unwrap_or(b"crc"),
        "b2sum" => b"blake2b",
        command => command.trim_end_matches("sum").as_bytes(),
    };
    // Unlike other option values, the name may not be shortened.
    let Some(&(_, method)) = METHODS.iter().find(|(known, _)| known.as_bytes() == name) else {
        let list = METHODS.map(|(known, _)| format!("\n  - {}", quote::curly(known.as_bytes()))).concat();
        let (name, option) = (quote::curly(name), quote::curly(b"--algorithm"));
        return Err(Error::usage(format!(
            "invalid argument {name} for {option}\nValid arguments are:{list}"
        )));
    };
    if args.last_of(&["length"]).is_none() {
        return Ok(method);
    }
    let invalid = |reason: &str| {
        let length = quote::curly(args.value("length").unwrap_or_default());
        Err(Error::new(format!("invalid length: {length}\n{}: {reason}", args.spec().name)))
    };
    match args.number::<usize>("length", "length")?.unwrap_or(0) {
        0 => Ok(method),
        bits if bits % 8 != 0 => invalid("length is not a multiple of 8"),
        _ if method != Method::Digest(Algorithm::Blake2b(64)) => {
            Err(Error::new("--length is only supported with --algorithm=blake2b"))
        }
        bits @ ..=512 => Ok(Method::Digest(Algorithm::Blake2b(bits / 8))),
        _ => invalid("maximum digest length for ‘BLAKE2b’ is 512 bits"),
    }
}

fn check_usage(args: &Args) -> Result<()> {
    let message = if !args.has("check") {
        let stray = ["ignore-missing", "status", "warn", "quiet", "strict"]
            .into_iter()
            .find(|option| args.has(option));
        stray.map(|option| format!("the --{option} option is meaningful only when verifying checksums"))
    } else if args.has("zero") {
        Some("the --zero option is not supported when verifying checksums".into())
    } else if args.has("tag") && args.spec().name != "cksum" {
        Some("the --tag option is meaningless when verifying checksums".into())
    } else {
        args.last_of(&["binary", "text"])
            .map(|_| "the --binary and --text options are meaningless when verifying checksums".into())
    };
    message.map_or(Ok(()), |message| Err(Error::usage(message)))
}

/// A name with its backslashes and line ends escaped, and the backslash that then starts its line.
fn escaped(name: &[u8]) -> (&'static [u8], Vec<u8>) {
    let text = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r");
    (if text == name { b"" } else { b"\\" }, text)
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let method = method(&args)?;
    check_usage(&args)?;
    let terminator = if args.has("zero") { b"\0" } else { b"\n" };
    let algorithm = match method {
        Method::Digest(algorithm) if args.has("check") => {
            return verify::run(p, &args, Some(algorithm)).await;
        }
        Method::Digest(algorithm) => algorithm,
        Method::Legacy(_) if args.has("check") && args.has("algorithm") => {
            return Err(Error::new("--check is not supported with --algorithm={bsd,sysv,crc}"));
        }
        Method::Legacy(_) if args.has("check") => return verify::run(p, &args, None).await,
        Method::Legacy(legacy) => return summarize(p, &args, legacy, terminator).await,
    };
    let is_tagged =
        args.last_of(&["tag", "untagged"]).map_or(args.spec().name == "cksum", |key| key == "tag");
    let mark: &[u8] = if args.last_of(&["binary", "text"]) == Some("binary") { b" *" } else { b"  " };
    let mut status = Status::SUCCESS;
    for name in args.operands_or_stdin() {
        let (prefix, shown) = if args.has("zero") { (&b""[..], name.to_vec()) } else { escaped(name) };
        let line = algorithm.digest(p, name).await.map(|digest| match is_tagged {
            true => [prefix, algorithm.tag().as_bytes(), b" (", &shown, b") = ", digest.as_bytes()].concat(),
            false => [prefix, digest.as_bytes(), mark, &shown].concat(),
        });
        match line {
            Ok(line) => p.write(&[&line[..], terminator].concat()).await?,
            Err(errno) => status = p.complain(quote::if_needed(name), errno).await,
        }
    }
    Ok(status)
}

pub async fn run_sum(p: &mut Process, args: Args) -> Result<Status> {
    let legacy = if args.last_of(&["r", "sysv"]) == Some("sysv") { Legacy::SystemV } else { Legacy::Bsd };
    summarize(p, &args, legacy, b"\n").await
}

async fn summarize(p: &mut Process, args: &Args, legacy: Legacy, terminator: &[u8]) -> Result<Status> {
    let mut status = Status::SUCCESS;
    for name in args.operands_or_stdin() {
        let label = if args.operands.is_empty() { Vec::new() } else { [b" ", name].concat() };
        match legacy.summary(p, name).await {
            Ok(summary) => p.write(&[summary.as_bytes(), &label, terminator].concat()).await?,
            Err(errno) => status = p.complain(quote::if_needed(name), errno).await,
        }
    }
    Ok(status)
}
