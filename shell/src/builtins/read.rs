//! `read` and `mapfile`. Neither consumes a byte past what it needs, so the next command gets the rest of the
//! input.

use std::time::Duration;

use futures_lite::future;
use hermitsh_engines::{FastPath, quote};
use hermitsh_kernel::{Descriptor, Errno, Input, Metering, Status};

use super::Words;
use super::flags::{Flags, flags};
use crate::exec::Reading;
use crate::expand::Ifs;
use crate::shell::Shell;
use crate::state::{ArrayItem, Run, Subscript, Target, is_identifier, parse_number};
use crate::syntax::Parser;

/// The status of a `read` that timed out: 128 plus the number of SIGALRM.
const TIMED_OUT: Status = Status(142);

/// What to read, from the options of `read` or `mapfile`.
struct Request {
    input: Descriptor,
    /// The byte that ends the line. It is `None` with `-N`, which reads through delimiters.
    delimiter: Option<u8>,
    /// The most characters to read, from `-n` or `-N`.
    characters: Option<usize>,
    /// `-r`: a backslash is an ordinary character.
    raw: bool,
    /// When to time out, on the process's monotonic clock.
    deadline: Option<Duration>,
}

/// A line without its backslashes, and the offsets of the bytes that they protected from splitting.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    escaped: Vec<usize>,
}

impl Line {
    /// The length of the separator at offset `at`, if there is one that is not escaped.
    fn separator(&self, at: usize, ifs: &Ifs) -> Option<usize> {
        ifs.separator(&self.text[at..]).filter(|_| self.escaped.binary_search(&at).is_err())
    }

    fn is_space(&self, at: usize, ifs: &Ifs) -> bool {
        self.separator(at, ifs).is_some() && ifs.is_space(self.text[at])
    }

    fn skip_spaces(&self, from: usize, ifs: &Ifs) -> usize {
        (from..self.text.len()).find(|&at| !self.is_space(at, ifs)).unwrap_or(self.text.len())
    }

    /// Returns the field at `at`, and moves `at` past it and the separators that follow it.
    fn field(&self, at: &mut usize, ifs: &Ifs) -> &[u8] {
        let start = *at;
        let end =
            (start..self.text.len()).find(|&at| self.separator(at, ifs).is_some()).unwrap_or(self.text.len());
        *at = self.skip_spaces(end, ifs);
        if let Some(length) = self.separator(*at, ifs) {
            *at = self.skip_spaces(*at + length, ifs);
        }
        &self.text[start..end]
    }

    /// The rest of the line from `at`, which the last variable gets. If that is a single field, its separator
    /// is dropped: with `IFS=:`, `read a b` gives `b` the value `y` for `x:y:`, and `y:z:` for `x:y:z:`.
    fn remainder(&self, at: usize, ifs: &Ifs) -> &[u8] {
        let mut after = at;
        let field = self.field(&mut after, ifs);
        // Bash removes trailing white space even if it is escaped: `read a b <<< 'x y z\ '` gives `b` the
        // value `y z`.
        let end = (at..self.text.len()).rfind(|&at| !ifs.is_space(self.text[at])).map_or(at, |last| last + 1);
        if after == self.text.len() { field } else { &self.text[at..end] }
    }
}

/// How many bytes the UTF-8 character that starts with `lead` has.
fn character_length(lead: u8) -> usize {
    if (0xc2..=0xf4).contains(&lead) { lead.leading_ones() as usize } else { 1 }
}

impl Shell {
    /// Parses an option's value as a count, if the option was given. A bad value is reported with `problem`,
    /// and the error is the status to return.
    fn count_option(&mut self, flags: &Flags, letter: u8, problem: &str) -> Result<Option<usize>, Status> {
        let Some(text) = flags.value(letter) else { return Ok(None) };
        let count = parse_number(text).and_then(|number| usize::try_from(number).ok());
        count.map(Some).ok_or_else(|| self.fail(&[text, b": ", problem.as_bytes()]))
    }

    /// The descriptor of `-u`, or standard input.
    fn input_option(&mut self, flags: &Flags) -> Result<Descriptor, Status> {
        match self.count_option(flags, b'u', "invalid file descriptor specification")? {
            None => self.p.fd(0).cloned().map_err(|errno| self.fail_with(b"read error: 0", errno)),
            Some(fd) => (self.p.fd(fd.try_into().unwrap_or(u32::MAX)).cloned())
                .map_err(|errno| self.fail_with(format!("{fd}: invalid file descriptor").as_bytes(), errno)),
        }
    }

    fn read_request(&mut self, flags: &Flags) -> Result<Request, Status> {
        let exact = self.count_option(flags, b'N', "invalid number")?;
        let wait = |text: &[u8]| Duration::try_from_secs_f64(str::from_utf8(text).ok()?.parse().ok()?).ok();
        let wait = match flags.value(b't').filter(|text| !text.is_empty()) {
            Some(text) => {
                Some(wait(text).ok_or_else(|| self.fail(&[text, b": invalid timeout specification"]))?)
            }
            None => self.setting("TMOUT").and_then(wait).filter(|wait| !wait.is_zero()),
        };
        Ok(Request {
            characters: exact.or(self.count_option(flags, b'n', "invalid number")?),
            input: self.input_option(flags)?,
            delimiter: exact.is_none().then(|| delimiter_option(flags)),
            raw: flags.has(b'r'),
            deadline: wait.map(|wait| self.p.monotonic().saturating_add(wait)),
        })
    }

    /// Appends up to `max` bytes to `out`, stopping after the delimiter. Traps run while it waits. The inner
    /// error is the builtin's status at the end of the input, on a timeout or after a read error.
    async fn read_some(
        &mut self,
        request: &Request,
        out: &mut Vec<u8>,
        max: usize,
    ) -> Run<Result<(), Status>> {
        loop {
            let read = request.input.read(&self.p, out, max, request.delimiter);
            let result = if request.deadline.is_none() && !self.state.traps.any_active() {
                read.await
            } else {
                let timer = self.p.sleep_until(request.deadline.unwrap_or(Duration::MAX));
                let signalled = async {
                    self.p.signalled().await;
                };
                let interrupted = Box::pin(async {
                    future::or(timer, signalled).await;
                    Err(Errno::EINTR)
                });
                future::or(read, interrupted).await
            };
            let is_late = request.deadline.is_some_and(|deadline| self.p.monotonic() >= deadline);
            return Ok(match result {
                Ok(0) => Err(Status::FAILURE),
                Ok(_) if is_late && out.last() != request.delimiter.as_ref() => Err(TIMED_OUT),
                Ok(_) => Ok(()),
                Err(Errno::EINTR) if is_late => Err(TIMED_OUT),
                Err(Errno::EINTR) => {
                    Box::pin(self.run_signal_traps()).await?;
                    continue;
                }
                Err(errno) => Err(self.fail_with(b"read error: 0", errno)),
            });
        }
    }

    /// Reads one line, dropping NUL bytes. Returns it with the builtin's status, which is a failure if the
    /// input ended or timed out first.
    async fn read_line(&mut self, request: &Request) -> Run<(Line, Status)> {
        let (mut line, mut chunk) = (Line::default(), Vec::new());
        let counts_bytes = request.characters.is_some() && self.in_c_locale();
        // `missing` is how many bytes the last character still lacks.
        let (mut wanted, mut missing, mut escaping) = (request.characters.unwrap_or(usize::MAX), 0, false);
        while wanted > 0 || missing > 0 {
            chunk.clear();
            self.meter().admit(line.text.len() + line.escaped.len() * size_of::<usize>())?;
            let outcome =
                self.read_some(request, &mut chunk, wanted.saturating_add(missing).min(1 << 16)).await?;
            let is_whole = line.text.is_empty()
                && request.characters.is_none()
                && chunk.last() == request.delimiter.as_ref();
            if is_whole
                && FastPath::ShellRead.is_on()
                && !escaping
                && memchr::memchr2(0, if request.raw { 0 } else { b'\\' }, &chunk[..chunk.len() - 1])
                    .is_none()
            {
                chunk.pop();
                return Ok((Line { text: chunk, ..line }, Status::SUCCESS));
            }
            for &byte in &chunk {
                match (std::mem::take(&mut escaping), byte) {
                    (true, b'\n') => continue,
                    (true, _) => line.escaped.push(line.text.len()),
                    (false, b'\\') if !request.raw => {
                        escaping = true;
                        continue;
                    }
                    (false, _) if Some(byte) == request.delimiter => return Ok((line, Status::SUCCESS)),
                    (false, _) => {}
                }
                if byte != 0 {
                    line.text.push(byte);
                    (wanted, missing) = match missing {
                        0 => (
                            wanted.saturating_sub(1),
                            if counts_bytes { 0 } else { character_length(byte) - 1 },
                        ),
                        _ => (wanted, missing - 1),
                    };
                }
            }
            if let Err(status) = outcome {
                return Ok((line, status));
            }
        }
        Ok((line, Status::SUCCESS))
    }

    /// Resolves the array that `read -a` or `mapfile` fills. An invalid name or an associative array is
    /// reported, and gives `None`.
    async fn array_named<'n>(&mut self, name: &'n [u8]) -> Run<Option<Target<'n>>> {
        if !is_identifier(name) {
            self.not_an_identifier(name);
            return Ok(None);
        }
        let target = self.target(name, None).await?;
        if target.as_ref().and_then(|target| self.var_of(target)).is_some_and(|var| var.value.is_assoc()) {
            self.fail(&[name, b": not an indexed array"]);
            return Ok(None);
        }
        Ok(target)
    }
}

/// The delimiter of `-d`, or else a newline. An empty value means NUL.
fn delimiter_option(flags: &Flags) -> u8 {
    flags.value(b'd').map_or(b'\n', |text| text.first().copied().unwrap_or(0))
}

/// `read`. The options `-e`, `-i`, `-p` and `-s` are accepted and ignored, as they are in bash when the input
/// is not a terminal.
pub async fn read(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "ersa:d:i:n:N:p:t:u:");
    let request = match sh.read_request(&flags) {
        Ok(request) => request,
        Err(status) => return Ok(status),
    };
    sh.flush_quietly().await;
    if flags.value(b't').is_some_and(|text| text.iter().all(|byte| b"0.".contains(byte)) && !text.is_empty())
    {
        return Ok(Status::from_success(Box::pin(request.input.probe(&sh.p)).await));
    } else if let Some(name) = flags.operands.first().filter(|name| sh.split_operand(name).is_none()) {
        return Ok(sh.not_an_identifier(name));
    }
    let (line, status) = sh.read_line(&request).await?;
    let ifs = if request.delimiter.is_some() { sh.ifs() } else { Ifs::default() };
    let mut at = line.skip_spaces(0, &ifs);
    if let Some(name) = flags.value(b'a') {
        let Some(target) = sh.array_named(name).await? else { return Ok(Status::FAILURE) };
        let mut items = Vec::new();
        while at < line.text.len() {
            sh.meter().spend(1)?;
            sh.meter().admit(items.len() * size_of::<ArrayItem>())?;
            items.push(ArrayItem::plain(line.field(&mut at, &ifs).to_vec()));
        }
        return Ok(if Box::pin(sh.assign_array(&target, items, false)).await? {
            status
        } else {
            Status::FAILURE
        });
    } else if flags.operands.is_empty() {
        return Ok(if sh.assign_name(b"REPLY", line.text).await? { status } else { Status::FAILURE });
    }
    for (index, name) in flags.operands.iter().enumerate() {
        let text = if index + 1 < flags.operands.len() {
            line.field(&mut at, &ifs)
        } else {
            line.remainder(at, &ifs)
        };
        if name != b"_"
            && !sh.overwrite(name, text, false)
            && !sh.assign_reference(name, text.to_vec()).await?
        {
            return Ok(Status::FAILURE);
        }
    }
    Ok(status)
}

pub async fn mapfile(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "d:n:O:s:tu:C:c:");
    let mut numbers = [0, 0, 0, 5000];
    let problems =
        ["invalid line count", "invalid array origin", "invalid line count", "invalid callback quantum"];
    for ((number, letter), problem) in numbers.iter_mut().zip(*b"nOsc").zip(problems) {
        match sh.count_option(&flags, letter, problem) {
            Ok(Some(0)) if letter == b'c' => return Ok(sh.fail(&[b"0: ", problem.as_bytes()])),
            Ok(given) => *number = given.unwrap_or(*number),
            Err(status) => return Ok(status),
        }
    }
    let [most, origin, skipped, quantum] = numbers;
    let Ok(descriptor) = sh.input_option(&flags) else { return Ok(Status::FAILURE) };
    let Some(array) = sh.array_named(flags.operands.first().map_or(b"MAPFILE", Vec::as_slice)).await? else {
        return Ok(Status::FAILURE);
    };
    if !sh.assign_array(&array, Vec::new(), flags.has(b'O')).await? {
        return Ok(Status::FAILURE);
    }
    sh.flush_quietly().await;
    let delimiter = delimiter_option(&flags);
    let request = Request {
        input: descriptor.clone(),
        delimiter: Some(delimiter),
        characters: None,
        raw: true,
        deadline: None,
    };
    // Reading ahead is safe only when everything will be read.
    let mut buffered = (most == 0).then(|| Input::new(&sh.p, descriptor));
    let fd = flags.value(b'u').and_then(parse_number).map_or(0, |fd| fd as u32);
    let (mut element, mut is_open) = (array.clone(), true);
    for count in 0..if most == 0 { usize::MAX } else { most.saturating_add(skipped) } {
        let mut text = Vec::new();
        match &mut buffered {
            Some(input) => {
                future::or(sh.killed(), async {
                    text.extend(
                        input.next_record(&mut sh.p, delimiter).await.ok().flatten().unwrap_or_default(),
                    );
                    Ok(())
                })
                .await?
            }
            None => {
                while text.last() != Some(&delimiter)
                    && sh.read_some(&request, &mut text, 1 << 16).await?.is_ok()
                {
                    sh.meter().admit(text.len())?;
                }
            }
        }
        if text.is_empty() {
            break;
        }
        let Some(index) = count.checked_sub(skipped) else { continue };
        text.pop_if(|last| *last == delimiter && flags.has(b't'));
        text.truncate(memchr::memchr(0, &text).unwrap_or(usize::MAX));
        let position = origin.saturating_add(index).to_string();
        if let Some(callback) = flags.value(b'C').filter(|_| (index + 1) % quantum == 0) {
            let script = [callback, position.as_bytes(), &quote::single(&text)].join(&b' ');
            sh.run_source(Parser::of(script, sh.cx.line), Reading::Eval).await?;
            // Closing the descriptor is how a callback stops the reading.
            is_open = sh.p.fd(fd).is_ok();
        }
        sh.apply_subscript(&mut element, Subscript::Expanded(position.as_bytes())).await?;
        sh.assign(&element, text, false).await?;
        if !is_open {
            break;
        }
    }
    Ok(Status::SUCCESS)
}
