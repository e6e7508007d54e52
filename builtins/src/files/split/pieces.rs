//! Where `split` puts its pieces: their names, and the files or commands behind them.

use hermitsh_kernel::{
    Args, Child, Descriptor, Errno, Error, Exit, Metadata, OpenOptions, Output, Process, Result,
};
use hermitsh_text::quote;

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
        let needed = count
            .and_then(|count| (count - 1).checked_ilog(alphabet.len() as u64))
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
    current: Option<(Vec<u8>, Output, Option<Child>)>,
}

impl<'a> Pieces<'a> {
    pub fn new(args: &'a Args, count: Option<u64>, source: Metadata) -> Result<Self> {
        Ok(Self { args, names: Names::new(args, count)?, source, current: None })
    }

    /// Starts a piece, unless one is open.
    pub async fn open(&mut self, p: &mut Process) -> Result<()> {
        if self.current.is_some() {
            return Ok(());
        }
        let name = self.names.next().ok_or_else(|| Error::new("output file suffixes exhausted"))?;
        let (descriptor, child) = if let Some(command) = self.args.value("filter") {
            self.announce(p, format!("executing with FILE={}", quote::if_needed(&name))).await?;
            let ((reading, writing), mut child) = (Descriptor::pipe(p.meter()), p.fork()?);
            child.set_fd(0, Some(reading));
            child.env_mut().set("FILE", name.clone());
            let child = p.spawn_shell(child, command).await?;
            p.set_disposition(hermitsh_kernel::Signal::PIPE, hermitsh_kernel::Disposition::Catch);
            (writing, Some(child))
        } else if self.source.is_file()
            && p.stat(&name).await.is_ok_and(|there| there.is_same_file(&self.source))
        {
            return Err(Error::new(format!("{} would overwrite input; aborting", quote::always(&name))));
        } else {
            self.announce(p, format!("creating file {}", quote::always(&name))).await?;
            (p.open(&name, OpenOptions::WRITE).await.map_err(about(&name))?, None)
        };
        self.current = Some((name, Output::new(p, descriptor), child));
        Ok(())
    }

    async fn announce(&self, p: &mut Process, line: String) -> Result<()> {
        if self.args.has("verbose") { say(p, line).await } else { Ok(()) }
    }

    /// Adds to the open piece, or to a new one.
    pub async fn write(&mut self, p: &mut Process, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            self.open(p).await?;
        }
        let Some((name, output, _)) = &mut self.current else { return Ok(()) };
        unless_unread(output.write(p, bytes).await).map_err(about(name))
    }

    pub async fn close(&mut self, p: &mut Process) -> Result<()> {
        let Some((name, mut output, child)) = self.current.take() else { return Ok(()) };
        unless_unread(output.flush(p).await).map_err(about(&name))?;
        drop(output);
        let Some(child) = child else { return Ok(()) };
        match p.wait(&child).await {
            Exit::Status(status) if !status.is_success() => {
                let command = String::from_utf8_lossy(self.args.value("filter").unwrap_or_default());
                let message = format!(
                    "with FILE={}, exit {} from command: {command}",
                    quote::if_needed(&name),
                    status.0
                );
                Err(Error::new(message).with_status(status.0))
            }
            _ => Ok(()),
        }
    }
}

/// A filter need not read all of its piece.
fn unless_unread(written: Result<(), Errno>) -> Result<(), Errno> {
    if written == Err(Errno::EPIPE) { Ok(()) } else { written }
}
