//! `zgrep`: `gzip -cdfq FILE | grep` for each file. Its other names choose another decompressor, or another grep.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Descriptor, Error, Exit, Parsing, Process, Result, Signal, Spec, Status};

use super::codec::Format;

pub const SPEC: Spec = Spec::new("zgrep", "search files that may be compressed with gzip")
    .operands("[OPTION]... [-e] PATTERN [FILE]...")
    .parsing(Parsing::Raw)
    .notes("The options are those of grep, less the ones that choose files, and -z and -Z.")
    .version("zgrep (gzip) 1.12")
    .statuses(2, 2);
pub const ZEGREP: Spec = SPEC.named("zegrep", "the same as zgrep -E");
pub const ZFGREP: Spec = SPEC.named("zfgrep", "the same as zgrep -F");
pub const BZGREP: Spec = SPEC.named("bzgrep", "search files that may be compressed with bzip2");
pub const XZGREP: Spec =
    SPEC.named("xzgrep", "search files that may be compressed, as their names say or with xz");

const SHORT_WITH_VALUE: &str = "ABCDefm";
const LONG_WITH_VALUE: &[&str] = &[
    "--after-context",
    "--before-context",
    "--binary-files",
    "--context",
    "--file",
    "--label",
    "--max-count",
    "--regexp",
];
const LONG_REFUSED: &[&str] =
    &["--dereference", "--directories", "--exclude", "--include", "--null", "--recursive"];

#[derive(Default)]
struct Search {
    program: &'static str,
    options: Vec<Vec<u8>>,
    files: Vec<Vec<u8>>,
    has_pattern: bool,
    /// The values of `-f`, which may be pipes and so are read only once.
    pattern_files: Vec<Vec<u8>>,
}

/// The descriptor on which each grep is given the patterns from those files.
const PATTERNS_FD: u32 = 9;

/// Splits a word that ends in `-f` or `--file` into the options before that, and any value after it.
fn split_pattern_file(word: &[u8]) -> Option<(&[u8], &[u8])> {
    match word.strip_prefix(b"--file") {
        Some([b'=', name @ ..] | name @ []) => Some((b"-", name)),
        _ if word.starts_with(b"--") => None,
        _ => word
            .find_byteset(SHORT_WITH_VALUE)
            .filter(|&at| word[at] == b'f')
            .map(|at| (&word[..at], &word[at + 1..])),
    }
}

/// The command that prints a file, expanded if it is in `format`.
pub fn expanding(format: Format, name: &[u8]) -> Vec<Vec<u8>> {
    [format.program().as_bytes(), b"-cdfq", b"--", name].map(<[u8]>::to_vec).into()
}

/// Whether that command gave all that was wanted of it. For all but bzip2, status 2 is only a warning.
pub fn has_expanded(format: Format, exit: Exit) -> bool {
    exit.status().is_success()
        || exit.status().0 == 2 && format != Format::Bzip2
        || exit == Exit::Signal(Signal::PIPE)
}

impl Search {
    fn parse(program: &'static str, words: Vec<Vec<u8>>) -> Result<Self> {
        let (mut search, mut words) = (Self { program, ..Self::default() }, words.into_iter());
        match program {
            "zegrep" => search.options.push(b"-E".to_vec()),
            "zfgrep" => search.options.push(b"-F".to_vec()),
            _ => {}
        }
        while let Some(word) = words.next() {
            if word == b"--" {
                search.files.extend(&mut words);
            } else if word.len() < 2 || word[0] != b'-' {
                search.files.push(word);
            } else {
                let value = if search.note_option(&word)? { words.next() } else { None };
                if let Some((others, attached)) = split_pattern_file(&word) {
                    search.options.extend((others != b"-").then(|| others.to_vec()));
                    search.pattern_files.push(value.unwrap_or_else(|| attached.to_vec()));
                } else {
                    search.options.extend([word].into_iter().chain(value));
                }
            }
        }
        if !search.has_pattern {
            if search.files.is_empty() {
                return Err(Error::new(format!("missing pattern; try `{program} --help' for help")));
            }
            search.options.extend([b"-e".to_vec(), search.files.remove(0)]);
        }
        Ok(search)
    }

    /// Says whether the next word is the option's value.
    fn note_option(&mut self, word: &[u8]) -> Result<bool> {
        let refusal = || Error::unsupported(format_args!("option '{}'", word.as_bstr()));
        if word.starts_with(b"--") {
            if LONG_REFUSED.iter().any(|long| word.starts_with(long.as_bytes())) {
                return Err(refusal());
            }
            self.has_pattern |= matches!(word.split_str("=").next(), Some(b"--regexp" | b"--file"));
            return Ok(LONG_WITH_VALUE.iter().any(|long| long.as_bytes() == word));
        }
        let valued = word.find_byteset(SHORT_WITH_VALUE);
        if word[..valued.unwrap_or(word.len())].find_byteset("drRzZ").is_some() {
            return Err(refusal());
        }
        self.has_pattern |= valued.is_some_and(|at| matches!(word[at], b'e' | b'f'));
        Ok(valued == Some(word.len() - 1))
    }

    async fn file(&self, p: &mut Process, name: &[u8], patterns: &[u8]) -> Result<u8> {
        let (reader, writer) = Descriptor::pipe(p.meter());
        let (mut expander, mut grep) = (p.fork()?, p.fork()?);
        expander.set_fd(1, Some(writer));
        grep.set_fd(0, Some(reader));
        let mut words = vec![b"/usr/bin/grep".to_vec()];
        if self.files.len() > 1 {
            words.push(b"-H".to_vec());
        }
        if name != b"-" {
            words.push([b"--label=", name].concat());
        }
        if !self.pattern_files.is_empty() {
            grep.set_fd(PATTERNS_FD, Some(Descriptor::from_bytes(patterns.to_vec(), p.meter())?));
            words.push(format!("--file=/dev/fd/{PATTERNS_FD}").into_bytes());
        }
        words.extend_from_slice(&self.options);
        let format = match self.program {
            "bzgrep" => Format::Bzip2,
            "xzgrep" => Format::of_name(name).unwrap_or(Format::Xz),
            _ => Format::Gzip,
        };
        let expander = p.spawn(expander, expanding(format, name)).await?;
        let grep = p.spawn(grep, words).await?;
        let (searched, expanded) = (p.wait(&grep).await.status(), p.wait(&expander).await);
        Ok(if has_expanded(format, expanded) { searched.0 } else { 2 })
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut search = Search::parse(args.spec().name, args.operands)?;
    if search.files.is_empty() {
        search.files.push(b"-".to_vec());
    }
    let (mut patterns, mut charge) = (Vec::new(), p.meter().charge());
    for name in &search.pattern_files {
        let text = p.read_file(name).await.map_err(|errno| Error::about(name, errno))?;
        charge.grow(text.len() + 1)?;
        patterns.extend_from_slice(&text);
        patterns.extend(text.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
    }
    let mut status = 1;
    for name in &search.files {
        status = match search.file(p, name, &patterns).await? {
            found @ (0 | 1) if status < 2 => status.min(found),
            other => status.max(other),
        };
    }
    Ok(Status(status))
}
