//! The program's text: collecting it from options and files, compiling it, and pointing at its mistakes.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Charge, Errno, Error, Process, Result, Status, Stop, path};

use super::code::Bytecode;
use super::compile::compile;
use super::pattern::Patterns;
use super::syntax::{self, Line, Source};

const COMMAND_LINE: &str = "cmd. line";

/// The libraries that are installed with gawk, of which only `inplace` is here.
const GAWK_LIBRARIES: &str = "assert bits2str cliff_rand ctime ftrans getopt gettime group have_mpfr intdiv0 isnumeric \
    join libintl noassign ns_passwd ord passwd processarray quicksort readable readfile rewind round shellquote \
    strtonum walkarray zerofile";

pub struct Sources {
    all: Vec<Source>,
    libraries: Vec<Vec<u8>>,
    /// Whether the library `inplace`, which is built in, was asked for.
    pub in_place: bool,
    charge: Charge,
}

impl Sources {
    /// Takes the program from the options or else from the first operand.
    pub async fn gather(p: &mut Process, args: &mut Args) -> Result<Self> {
        let mut sources =
            Self { all: Vec::new(), libraries: Vec::new(), in_place: false, charge: p.meter().charge() };
        for given in &args.options {
            let fatal = |errno| Error::new(format!("fatal: {}", cannot_open(given.bytes(), errno)));
            match given.key {
                "file" => sources.read(p, given.bytes()).await?.map_err(fatal)?,
                "include" => sources.include(p, given.bytes()).await?.map_err(fatal)?,
                "source" => {
                    sources.all.push(Source { name: COMMAND_LINE.into(), text: given.bytes().into() })
                }
                _ => {}
            }
        }
        if !args.has("file") && !args.has("source") {
            if args.operands.is_empty() {
                return Err(Error::usage("no program given"));
            }
            sources.all.push(Source { name: COMMAND_LINE.into(), text: args.operands.remove(0) });
        }
        Ok(sources)
    }

    /// Adds a file's text, or gives the reason why it cannot be read.
    async fn read(&mut self, p: &mut Process, name: &[u8]) -> Result<Result<(), Errno>> {
        let path = find(p, name).await;
        let stem = stem(name);
        let contents = match p.read_file(&path).await {
            Ok(contents) => contents,
            Err(Errno::ENOENT) if GAWK_LIBRARIES.split(' ').any(|library| library.as_bytes() == stem) => {
                let refusal =
                    Error::unsupported(format_args!("the standard library file `{}'", name.as_bstr()));
                return Err(refusal.with_hint("there is no such file here").with_status(2));
            }
            Err(errno) => return Ok(Err(errno)),
        };
        self.charge.grow(contents.len())?;
        self.all.push(Source { name: path.as_bstr().to_string(), text: contents.bytes });
        Ok(Ok(()))
    }

    async fn include(&mut self, p: &mut Process, name: &[u8]) -> Result<Result<(), Errno>> {
        let stem = stem(name);
        if self.libraries.iter().any(|library| library == stem) {
            return Ok(Ok(()));
        }
        self.libraries.push(stem.into());
        if stem == b"inplace" {
            self.in_place = true;
            return Ok(Ok(()));
        }
        self.read(p, name).await
    }

    /// Gives a status after reporting a mistake in the program.
    pub async fn compile(
        &mut self,
        p: &mut Process,
        patterns: &mut Patterns,
    ) -> Result<Result<Bytecode, Status>> {
        let mut tree = loop {
            let tree = match syntax::parse(&self.all, p.meter()) {
                Ok(tree) => tree,
                Err(error) => return self.report(p, error).await.map(Err),
            };
            let known = self.all.len();
            for (line, name) in &tree.includes {
                if let Err(errno) = self.include(p, name).await? {
                    let message = format!("error: {}", cannot_open(name, errno));
                    return self.report(p, syntax::Error::Plain { line: *line, message }).await.map(Err);
                }
            }
            match self.all.len() - known {
                0 => break tree,
                // Libraries go first, as `@include` nearly always does.
                added => self.all.rotate_right(added),
            }
        };
        let compiled = compile(&mut tree, patterns, p.meter());
        for (line, warning) in &tree.warnings {
            complain(p, format!("{} warning: {warning}", self.locate(*line))).await;
        }
        match compiled {
            Ok(program) => Ok(Ok(program)),
            Err(error) => self.report(p, error).await.map(Err),
        }
    }

    /// `cmd. line:3:`
    pub fn locate(&self, line: Line) -> String {
        format!(
            "{}:{}:",
            self.all.get(line.source as usize).map_or(COMMAND_LINE, |source| &source.name),
            line.number
        )
    }

    async fn report(&self, p: &mut Process, error: syntax::Error) -> Result<Status> {
        match error {
            syntax::Error::Stop => return Err(Stop.into()),
            syntax::Error::Unsupported(what) => return Err(Error::unsupported(what)),
            syntax::Error::Fatal { line, message } => {
                complain(p, format!("{} fatal: {message}", self.locate(line))).await;
                return Ok(Status(2));
            }
            syntax::Error::Plain { line, message } => {
                complain(p, format!("{} {message}", self.locate(line))).await
            }
            syntax::Error::Syntax { line, offset, message } => {
                let (text, place) = (&self.all[line.source as usize].text, self.locate(line));
                let start = text[..offset].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
                let end = text[offset..].find_byte(b'\n').map_or(text.len(), |length| offset + length);
                complain(p, [place.as_bytes(), b" ", &text[start..end]].concat()).await;
                let indent: String =
                    text[start..offset].iter().map(|&byte| if byte == b'\t' { '\t' } else { ' ' }).collect();
                complain(p, format!("{place} {indent}^ {message}")).await
            }
        }
        Ok(Status::FAILURE)
    }
}

/// A library's name, without its suffix or the directory that Debian installs gawk's in.
fn stem(name: &[u8]) -> &[u8] {
    let name = name.strip_prefix(b"/usr/share/awk/").unwrap_or(name);
    name.strip_suffix(b".awk").unwrap_or(name)
}

fn cannot_open(name: &[u8], errno: Errno) -> String {
    format!("cannot open source file `{}' for reading: {errno}", name.as_bstr())
}

/// The path of a source file: in the directories of `AWKPATH` unless it has a slash, and if need be with `.awk`.
async fn find(p: &Process, name: &[u8]) -> Vec<u8> {
    let directories = p.env().get("AWKPATH").filter(|_| !name.contains(&b'/')).unwrap_or_default();
    for suffix in ["", ".awk"] {
        for directory in directories.split_str(":") {
            let directory = if directory == b"." { b"" } else { directory };
            let path = [&path::join(directory, name), suffix.as_bytes()].concat();
            if p.stat(&path).await.is_ok() {
                return path;
            }
        }
    }
    name.into()
}

/// Unlike coreutils, gawk goes by the last component of its name.
pub async fn complain(p: &mut Process, message: impl AsRef<[u8]>) {
    let line = [path::basename(p.name()), b": ", message.as_ref(), b"\n"].concat();
    p.write_stderr(&line).await;
}
