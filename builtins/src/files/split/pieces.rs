//! Where `split` puts its pieces: their names, and the files or commands behind them.

use hermitsh_engines::quote;
use hermitsh_kernel::{
    Args, Child, Descriptor, Disposition, Errno, Error, Exit, Metadata, OpenOptions, Output, Process, Result,
    Signal,
};

use crate::files::report::{about, say};

/// `xaa`, `xab`… Unless its length is fixed the suffix grows, `xyz` then `xzaaa`, so that names stay in order.
struct Names {
    stem: Vec<u8>,
    alphabet: &'static [u8],
    /// `None` when they have run out.
    digits: Option<Vec<usize>>,
    grows: bool,
    ending: Vec<u8>,
}

impl Names {
    /// `count` is how many there will be, if that is known.
    fn new(args: &Args, count: Option<u64>) -> Result<Self> {
        let (alphabet, start): (&[u8], _) =
            match args.last_of(&["d", "numeric-suffixes", "x", "hex-suffixes"]) {
                Some("d" | "numeric-suffixes") => (b"0123456789", args.value("numeric-suffixes")),
                Some(_) => (b"0123456789abcdef", args.value("hex-suffixes")),
                None => (b"abcdefghijklmnopqrstuvwxyz", None),
            };
        let digit = |byte| alphabet.iter().position(|letter| letter == byte);
        let first: Option<Vec<usize>> =
            start.unwrap_or_default().iter().skip_while(|&&byte| byte == b'0').map(digit).collect();
        let first = first.ok_or_else(|| {
            Error::usage(format!(
                "{}: invalid start value for numerical suffix",
                quote::curly(start.unwrap_or_default())
            ))
        })?;
        let base = alphabet.len() as u64;
        let offset =
            first.iter().fold(0_u64, |value, &digit| value.saturating_mul(base).saturating_add(digit as u64));
        // A start beyond the count would make suffixes longer than those of an earlier run, and spoil their order.
        let needed = count
            .and_then(|count| {
                (count - 1).saturating_add(if offset < count { offset } else { 0 }).checked_ilog(base)
            })
            .map_or(1, |power| power as usize + 1);
        let fixed = args.number::<u8>("a", "suffix length")?.map(usize::from).filter(|&length| length > 0);
        let length = fixed.unwrap_or(needed.max(2));
        if length < needed {
            return Err(Error::new(format!("the suffix length needs to be at least {needed}")));
        }
        let padding = length
            .checked_sub(first.len())
            .ok_or_else(|| Error::usage("numerical suffix start value is too large for the suffix length"))?;
        let ending = args.value("additional-suffix").unwrap_or_default();
        if ending.contains(&b'/') {
            return Err(Error::usage(format!(
                "invalid suffix {}, contains directory separator",
                quote::curly(ending)
            )));
        }
        Ok(Self {
            stem: args.operands.get(1).map_or(b"x".into(), Vec::clone),
            alphabet,
            digits: Some([vec![0; padding], first].concat()),
            grows: fixed.is_none() && start.is_none() && count.is_none(),
            ending: ending.into(),
        })
    }

    fn next(&mut self) -> Option<Vec<u8>> {
        let (mut digits, last) = (self.digits.take()?, self.alphabet.len() - 1);
        let name = [
            &self.stem[..],
            &digits.iter().map(|&digit| self.alphabet[digit]).collect::<Vec<_>>(),
            &self.ending,
        ]
        .concat();
        if let Some(place) = digits.iter().rposition(|&digit| digit < last) {
            digits[place] += 1;
            digits[place + 1..].fill(0);
            if self.grows && digits[0] == last {
                self.stem.push(self.alphabet[last]);
                digits = vec![0; digits.len() + 1];
            }
            self.digits = Some(digits);
        }
        Some(name)
    }
}

pub struct Pieces<'a> {
    args: &'a Args,
    names: Names,
    source: Metadata,
    current: Option<Piece<'a>>,
}

/// A file that is being written, or a filter that is being fed.
pub struct Piece<'a> {
    name: Vec<u8>,
    output: Output,
    filter: Option<(&'a [u8], Child)>,
    /// Whether its filter has stopped reading, as it may.
    pub is_unread: bool,
}

impl<'a> Pieces<'a> {
    pub fn new(args: &'a Args, count: Option<u64>, source: Metadata) -> Result<Self> {
        Ok(Self { args, names: Names::new(args, count)?, source, current: None })
    }

    /// Starts the piece with the next name.
    pub async fn start(&mut self, p: &mut Process) -> Result<Piece<'a>> {
        let name = self.names.next().ok_or_else(|| Error::new("output file suffixes exhausted"))?;
        let (descriptor, filter) = if let Some(command) = self.args.value("filter") {
            self.announce(p, format!("executing with FILE={}", quote::if_needed(&name))).await?;
            let ((reading, writing), mut child) = (Descriptor::pipe(p.meter()), p.fork()?);
            child.set_fd(0, Some(reading));
            child.env_mut().set("FILE", name.clone());
            let child = p.spawn_shell(child, command).await?;
            p.set_disposition(Signal::PIPE, Disposition::Catch);
            (writing, Some((command, child)))
        } else if self.source.is_file()
            && p.stat(&name).await.is_ok_and(|there| there.is_same_file(&self.source))
        {
            return Err(Error::new(format!("{} would overwrite input; aborting", quote::always(&name))));
        } else {
            self.announce(p, format!("creating file {}", quote::always(&name))).await?;
            (p.open(&name, OpenOptions::WRITE).await.map_err(about(&name))?, None)
        };
        Ok(Piece { name, output: Output::new(p, descriptor), filter, is_unread: false })
    }

    async fn announce(&self, p: &mut Process, line: String) -> Result<()> {
        if self.args.has("verbose") { say(p, line).await } else { Ok(()) }
    }

    /// Starts a piece, unless one is open.
    pub async fn open(&mut self, p: &mut Process) -> Result<()> {
        if self.current.is_none() {
            self.current = Some(self.start(p).await?);
        }
        Ok(())
    }

    /// Adds to the open piece, or to a new one.
    pub async fn write(&mut self, p: &mut Process, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            self.open(p).await?;
        }
        match &mut self.current {
            Some(piece) => piece.write(p, bytes).await,
            None => Ok(()),
        }
    }

    /// Whether the rest of the open piece would be thrown away.
    pub fn is_unread(&self) -> bool {
        self.current.as_ref().is_some_and(|piece| piece.is_unread)
    }

    pub async fn close(&mut self, p: &mut Process) -> Result<()> {
        match self.current.take() {
            Some(piece) => piece.close(p).await,
            None => Ok(()),
        }
    }
}

impl Piece<'_> {
    pub async fn write(&mut self, p: &Process, bytes: &[u8]) -> Result<()> {
        let written = if self.is_unread { Ok(()) } else { self.output.write(p, bytes).await };
        self.check(written)
    }

    pub async fn flush(&mut self, p: &Process) -> Result<()> {
        let written = self.output.flush(p).await;
        self.check(written)
    }

    fn check(&mut self, written: Result<(), Errno>) -> Result<()> {
        self.is_unread |= written == Err(Errno::EPIPE) && self.filter.is_some();
        if self.is_unread { Ok(()) } else { written.map_err(about(&self.name)) }
    }

    pub async fn close(mut self, p: &mut Process) -> Result<()> {
        self.flush(p).await?;
        drop(self.output);
        let Some((command, child)) = self.filter else { return Ok(()) };
        let exit = p.wait(&child).await;
        let how = match exit {
            Exit::Status(status) if !status.is_success() => format!("exit {}", status.0),
            Exit::Signal(signal) if signal != Signal::PIPE => format!("signal {}", signal.name()),
            _ => return Ok(()),
        };
        let (name, command) = (quote::if_needed(&self.name), String::from_utf8_lossy(command));
        Err(Error::new(format!("with FILE={name}, {how} from command: {command}"))
            .with_status(exit.status().0))
    }
}
