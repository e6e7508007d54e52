//! `bc`: reads a program a line at a time, and runs each line as soon as it is whole.

mod code;
mod compile;
mod integer;
mod lexer;
mod machine;
pub mod number;

use bstr::ByteSlice;
use hermitsh_kernel::{
    Args, Descriptor, Error, Input, Notice, NoticeKind, Opt, Process, Result, Spec, Status, Stop,
};

use self::compile::{Compiler, Problem};
use self::lexer::{Lexer, Token};
use self::machine::{Event, Machine};
use self::number::Number;

pub const SPEC: Spec = Spec::new("bc", "calculate with numbers of any size")
    .operands("[FILE]...")
    .version("bc 1.07.1")
    .notes("BC_LINE_LENGTH sets where long numbers are broken; 0 leaves them whole. BC_ENV_ARGS holds more arguments.")
    .options(&[
        Opt::flag("l", "mathlib", "define s, c, a, l, e and j, and set scale to 20"),
        Opt::flag("q", "quiet", "print no banner, as is always so without a terminal"),
        Opt::refused("i", "interactive", ""),
        Opt::refused("s", "standard", ""),
        Opt::refused("w", "warn", ""),
    ]);

/// The memory that a byte of source may take once it is compiled.
const COMPILED_BYTES: usize = 64;

/// Program text, and what has been read of it and not yet run.
struct Source {
    name: Vec<u8>,
    input: Input,
    text: Vec<u8>,
    start: usize,
    line: usize,
    has_ended: bool,
}

impl Source {
    fn new(name: &[u8], input: Input) -> Self {
        Self { name: name.to_vec(), input, text: Vec::new(), start: 0, line: 1, has_ended: false }
    }

    fn lexer(&self) -> Lexer<'_> {
        Lexer { rest: &self.text[self.start..], line: self.line, illegal: Vec::new() }
    }

    async fn fill(&mut self, p: &mut Process) -> Result<()> {
        self.text.drain(..std::mem::take(&mut self.start));
        match self.input.next_records(p, b'\n').await.map_err(|errno| Error::about(&self.name, errno))? {
            Some(lines) => self.text.extend_from_slice(lines),
            None => self.has_ended = true,
        }
        Ok(())
    }

    /// The next number for `read()`. Other tokens are passed over.
    async fn number(&mut self, p: &mut Process, base: u32) -> Result<Option<Number>> {
        let mut is_negative = false;
        loop {
            let mut lexer = self.lexer();
            let token = match lexer.next() {
                Token::End if self.has_ended => return Ok(None),
                Token::End => {
                    self.fill(p).await?;
                    continue;
                }
                token => token,
            };
            let number = match token {
                Token::Number(digits) => Some(Number::parse(&digits, base, p.meter())?),
                other => {
                    is_negative = other == Token::Symbol("-");
                    None
                }
            };
            self.start = self.text.len() - lexer.rest.len();
            if let Some(number) = number {
                return Ok(Some(if is_negative { number.negate() } else { number }));
            }
            p.tick().await;
        }
    }
}

struct Calculator<'a> {
    p: &'a mut Process,
    machine: Machine,
    /// The file being run is the last. Standard input is the first.
    sources: Vec<Source>,
    /// How many characters fit before a backslash breaks the line.
    width: usize,
    column: usize,
    has_quit: bool,
}

/// A byte as GNU bc names it in an error.
fn spelled(byte: u8) -> String {
    match byte {
        ..b' ' => format!("^{}", char::from(byte + 64)),
        127.. => format!("\\{byte:03o}"),
        _ => char::from(byte).into(),
    }
}

impl Calculator<'_> {
    /// Compiles the next item of the current source, or reports why it cannot.
    async fn compile(&mut self) -> Result<()> {
        let (Some(source), meter) = (self.sources.last_mut(), self.p.meter().clone()) else { return Ok(()) };
        let mut charge = meter.charge();
        charge.set(source.text.len().saturating_mul(COMPILED_BYTES))?;
        let mut compiler = Compiler::new(source.lexer(), &mut self.machine.names, &meter);
        let is_blank = source.lexer().next() == Token::End && compiler.lexer.rest.is_empty();
        let (item, line) = (compiler.item(), compiler.lexer.line);
        let (found, problem) = (
            compiler.lexer.illegal.len(),
            match &item {
                Err(Problem::Unsupported(word)) => return Err(Error::unsupported(format!("'{word}'"))),
                Err(Problem::Stop) => return Err(Stop.into()),
                Err(Problem::Incomplete) if !source.has_ended => return source.fill(self.p).await,
                Err(Problem::Incomplete) => (!is_blank).then_some("syntax error"),
                Err(Problem::Invalid(message)) => Some(*message),
                Err(Problem::Quit) | Ok(_) => None,
            },
        );
        if problem.is_some() {
            compiler.recover();
        }
        let Lexer { rest, line: next_line, illegal } = compiler.lexer;
        (source.start, source.line) = (source.text.len() - rest.len(), next_line);
        let describe = |&(line, byte)| (line, format!("illegal character: {}", spelled(byte)));
        let problem = problem.map(|message| (line, message.into()));
        for (line, message) in
            illegal[..found].iter().map(describe).chain(problem).chain(illegal[found..].iter().map(describe))
        {
            self.p.write_stderr(format!("{} {line}: {message}\n", source.name.as_bstr()).as_bytes()).await;
        }
        match item {
            Ok(routine) if illegal.is_empty() => self.machine.load(routine)?,
            Err(Problem::Quit) => self.has_quit = true,
            Err(Problem::Incomplete) => _ = self.sources.pop(),
            _ => {}
        }
        Ok(())
    }

    async fn print(&mut self, text: &[u8]) -> Result<()> {
        for block in text.chunks(4096) {
            for &byte in block {
                if byte != b'\n' && self.column == self.width {
                    self.p.out().extend_from_slice(b"\\\n");
                    self.column = 0;
                }
                self.column = if byte == b'\n' { 0 } else { self.column + 1 };
                self.p.out().push(byte);
            }
            self.p.drain().await?;
        }
        Ok(())
    }

    async fn report(&mut self, kind: &str, message: &str) {
        let text = format!("Runtime {kind} ({}): {message}\n", self.machine.location());
        self.p.write_stderr(text.as_bytes()).await;
    }

    async fn execute(&mut self) -> Result<()> {
        while !self.has_quit {
            match self.machine.run() {
                Event::Done => break,
                Event::Pause => {}
                Event::Halt => self.has_quit = true,
                Event::Text(text) => self.print(&text).await?,
                Event::Warning(message) => self.report("warning", &message).await,
                Event::Error(message) => {
                    self.report("error", &message).await;
                    self.machine.unwind();
                }
                Event::Read => {
                    let number = self.sources[0].number(self.p, self.machine.input_base()).await?;
                    self.machine.push(number.ok_or_else(|| Error::new("read: end of input"))?)?;
                }
            }
            self.p.tick().await;
        }
        Ok(())
    }

    /// Runs a source to its end.
    async fn source(&mut self, source: Option<Source>) -> Result<()> {
        self.sources.extend(source);
        let depth = self.sources.len();
        while !self.has_quit && self.sources.len() == depth {
            self.compile().await?;
            self.execute().await?;
            self.p.tick().await;
        }
        Ok(())
    }
}

/// What `BC_ENV_ARGS` asks for: whether to load the library, and the files to run before the operands.
fn environment_arguments(p: &Process) -> Result<(bool, Vec<Vec<u8>>)> {
    let (mut wants_library, mut files) = (false, Vec::new());
    for word in p.env().get("BC_ENV_ARGS").unwrap_or_default().fields_with(|gap| gap == ' ') {
        match word {
            b"--mathlib" => wants_library = true,
            b"--quiet" => {}
            [b'-', letters @ ..] if letters.find_not_byteset("lq").is_none() => {
                wants_library |= letters.contains(&b'l');
            }
            [b'-', ..] => return Err(Error::unsupported(format!("'{}' in BC_ENV_ARGS", word.as_bstr()))),
            _ => files.push(word.to_vec()),
        }
    }
    Ok((wants_library, files))
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if p.env().get("POSIXLY_CORRECT").is_some() {
        let message = "bc: POSIXLY_CORRECT is not supported, and GNU's extensions stay on";
        p.notice(Notice::new(NoticeKind::Unsupported, message));
    }
    let (wants_library, first_files) = environment_arguments(p)?;
    let length = p.env().get("BC_LINE_LENGTH").and_then(|text| text.to_str().ok()?.parse::<usize>().ok());
    let width = match length {
        Some(0) => usize::MAX,
        Some(length @ 3..) => length - 2,
        _ => 68,
    };
    let (machine, sources) = (Machine::new(p.meter()), vec![Source::new(b"(standard_in)", p.stdin()?)]);
    let mut calculator = Calculator { p, machine, sources, width, column: 0, has_quit: false };
    if wants_library || args.has("mathlib") {
        let library = Descriptor::from_bytes(include_bytes!("library.bc").into(), calculator.p.meter())?;
        calculator.source(Some(Source::new(b"(library)", Input::new(calculator.p, library)))).await?;
    }
    for name in first_files.iter().chain(&args.operands) {
        let Ok(input) = calculator.p.open_input(name).await else {
            calculator.p.write_stderr(&[b"File ", &name[..], b" is unavailable.\n"].concat()).await;
            return Ok(Status::FAILURE);
        };
        calculator.source(Some(Source::new(name, input))).await?;
    }
    calculator.source(None).await.map(|()| Status::SUCCESS)
}
