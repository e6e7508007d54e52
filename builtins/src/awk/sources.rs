//! The program's text: collecting it from options and files, compiling it, and pointing at its mistakes.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Hold, Process, Result, Stop, path};

use super::code::Program;
use super::compile::compile;
use super::pattern::Patterns;
use super::syntax::{self, Line, Source};

const COMMAND_LINE: &str = "cmd. line";

pub struct Sources {
    all: Vec<Source>,
    libraries: Vec<Vec<u8>>,
    /// Whether the library `inplace`, which is built in, was asked for.
    pub in_place: bool,
    hold: Hold,
}

impl Sources {
    /// Takes the program from the options or else from the first operand.
    pub async fn gather(p: &mut Process, args: &mut Args) -> Result<Self> {
        let mut sources =
            Self { all: Vec::new(), libraries: Vec::new(), in_place: false, hold: p.meter().hold() };
        for given in &args.options {
            match given.key {
                "file" => sources.read(p, given.bytes()).await?,
                "include" => sources.include(p, given.bytes()).await?,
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

    async fn read(&mut self, p: &mut Process, name: &[u8]) -> Result<()> {
        let with_suffix = [name, b".awk"].concat();
        let name = if p.stat(name).await.is_err() && p.stat(&with_suffix).await.is_ok() {
            &with_suffix
        } else {
            name
        };
        let contents = p.read_file(name).await.map_err(|errno| {
            Error::new(format!("fatal: cannot open source file `{}' for reading: {errno}", name.as_bstr()))
        })?;
        self.hold.grow(contents.len())?;
        self.all.push(Source { name: name.as_bstr().to_string(), text: contents.bytes });
        Ok(())
    }

    async fn include(&mut self, p: &mut Process, name: &[u8]) -> Result<()> {
        if self.libraries.iter().any(|library| library == name) {
            return Ok(());
        }
        self.libraries.push(name.into());
        if matches!(name, b"inplace" | b"inplace.awk") {
            self.in_place = true;
            return Ok(());
        }
        self.read(p, name).await
    }

    /// Gives `None` after reporting a mistake in the program.
    pub async fn compile(&mut self, p: &mut Process, patterns: &mut Patterns) -> Result<Option<Program>> {
        let mut tree = loop {
            let tree = match syntax::parse(&self.all, p.meter()) {
                Ok(tree) => tree,
                Err(error) => return self.report(p, error).await.map(|()| None),
            };
            let known = self.all.len();
            for name in &tree.includes {
                self.include(p, name).await?;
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
            Ok(program) => Ok(Some(program)),
            Err(error) => self.report(p, error).await.map(|()| None),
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

    async fn report(&self, p: &mut Process, error: syntax::Error) -> Result<()> {
        match error {
            syntax::Error::Stop => return Err(Stop.into()),
            syntax::Error::Unsupported(what) => return Err(Error::unsupported(what)),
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
        Ok(())
    }
}

/// Unlike coreutils, gawk goes by the last component of its name.
pub async fn complain(p: &mut Process, message: impl AsRef<[u8]>) {
    let line = [path::basename(p.name()), b": ", message.as_ref(), b"\n"].concat();
    p.write_stderr(&line).await;
}
