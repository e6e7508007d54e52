//! `--check`: compare files with a list of their sums.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Input, Process, Result, Status};

use super::algorithm::Algorithm;
use super::escaped;

struct Entry<'a> {
    algorithm: Algorithm,
    digest: &'a [u8],
    name: Vec<u8>,
}

/// Reads `digest  file` or `NAME (file) = digest`. Without an algorithm, only the second says enough.
fn entry(line: &[u8], expected: Option<Algorithm>) -> Option<Entry<'_>> {
    let line = line.trim_ascii_start();
    let (is_escaped, line) = line.strip_prefix(b"\\").map_or((false, line), |rest| (true, rest));
    let (first, rest) = line.split_at(line.find_byteset(b" \t(")?);
    let (tag, digest, name) = if first.iter().all(u8::is_ascii_hexdigit) {
        expected?;
        let name = match rest {
            [b' ' | b'\t', b' ' | b'*', name @ ..] | [b' ' | b'\t', name @ ..] if !name.is_empty() => name,
            _ => return None,
        };
        (None, first, name)
    } else {
        let (name, after) = rest.trim_ascii_start().strip_prefix(b"(")?.rsplit_once_str(")")?;
        (Some(first), after.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start(), name)
    };
    let blake = (2..=128).contains(&digest.len()).then_some(Algorithm::Blake2b(digest.len() / 2));
    let algorithm = Algorithm::FIXED.into_iter().chain(blake).find(|candidate| {
        candidate.length() * 2 == digest.len()
            && expected
                .is_none_or(|expected| std::mem::discriminant(&expected) == std::mem::discriminant(candidate))
            && tag.is_none_or(|tag| candidate.tag().as_bytes() == tag)
    })?;
    let name = if is_escaped { unescaped(name)? } else { name.to_vec() };
    digest.iter().all(u8::is_ascii_hexdigit).then_some(Entry { algorithm, digest, name })
}

fn unescaped(name: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = name.iter().copied();
    let decode = |letter: u8| b"nr\\".find_byte(letter).map(|index| b"\n\r\\"[index]);
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().and_then(decode) } else { Some(byte) })
    })
    .collect()
}

#[derive(Default)]
struct Tally {
    entries: u64,
    matched: u64,
    malformed: u64,
    unreadable: u64,
    mismatched: u64,
}

pub async fn run(p: &mut Process, args: &Args, algorithm: Option<Algorithm>) -> Result<Status> {
    let mut passed = true;
    for name in args.operands_or_stdin() {
        let label = quote::if_needed(if name == b"-" { b"standard input" } else { name });
        passed &= match p.open_input(name).await {
            Ok(input) => verify_list(p, args, algorithm, input, &label).await?,
            Err(errno) => p.complain(&label, errno).await.is_success(),
        };
    }
    Ok(Status::from_success(passed))
}

async fn verify_list(
    p: &mut Process,
    args: &Args,
    algorithm: Option<Algorithm>,
    mut input: Input,
    label: &str,
) -> Result<bool> {
    let verbosity = args.last_of(&["quiet", "status", "warn"]);
    let (mut tally, mut number) = (Tally::default(), 0_u64);
    loop {
        let line = match input.next_line(p).await {
            Ok(Some(line)) => line.lines().next().unwrap_or_default(),
            Ok(None) => return Ok(tally.report(p, args, label, verbosity != Some("status")).await),
            Err(_) => return Ok(p.complain(label, "read error").await.is_success()),
        };
        number += 1;
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }
        let Some(entry) = entry(line, algorithm) else {
            tally.malformed += 1;
            if verbosity == Some("warn") {
                let tag = algorithm.map_or("CRC".into(), Algorithm::tag);
                p.complain(label, format!("{number}: improperly formatted {tag} checksum line")).await;
            }
            continue;
        };
        tally.entries += 1;
        let (count, verdict) = match entry.algorithm.digest(p, &entry.name).await {
            Ok(digest) if digest.as_bytes().eq_ignore_ascii_case(entry.digest) => (&mut tally.matched, "OK"),
            Ok(_) => (&mut tally.mismatched, "FAILED"),
            Err(Errno::ENOENT) if args.has("ignore-missing") => continue,
            Err(errno) => {
                p.complain(quote::if_needed(&entry.name), errno).await;
                (&mut tally.unreadable, "FAILED open or read")
            }
        };
        *count += 1;
        if !matches!((verbosity, verdict), (Some("status"), _) | (Some("quiet"), "OK")) {
            let (prefix, name) =
                if entry.name.contains(&b'\n') { escaped(&entry.name) } else { (&b""[..], entry.name) };
            p.write(&[prefix, &name, b": ", verdict.as_bytes(), b"\n"].concat()).await?;
        }
    }
}

impl Tally {
    /// Says whether the list passes.
    async fn report(&self, p: &mut Process, args: &Args, label: &str, is_loud: bool) -> bool {
        if self.entries == 0 {
            return p.complain(label, "no properly formatted checksum lines found").await.is_success();
        }
        let warnings = [
            (self.malformed, "line is", "lines are", "improperly formatted"),
            (self.unreadable, "listed file", "listed files", "could not be read"),
            (self.mismatched, "computed checksum", "computed checksums", "did NOT match"),
        ];
        for (count, one, several, problem) in warnings {
            if is_loud && count > 0 {
                p.warn(format!("WARNING: {count} {} {problem}", if count == 1 { one } else { several }))
                    .await;
            }
        }
        if is_loud && args.has("ignore-missing") && self.matched == 0 {
            p.complain(label, "no file was verified").await;
        }
        self.matched > 0
            && self.unreadable + self.mismatched == 0
            && !(args.has("strict") && self.malformed > 0)
    }
}
