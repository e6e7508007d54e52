//! Runs a script: one cycle of commands for each line.

use hermitsh_kernel::{
    Charge, Descriptor, Input, Meter, Metering, OpenOptions, Process, Result, Status, Stop,
};

use super::address::{Addresses, Line};
use super::input::{Lines, read_error};
use super::output::{Edit, Sink, Written};
use super::parse::Conformance;
use super::script::{Action, Condition, Script, Substitution};
use super::substitute::{Occurrences, Pass, Scratch, extend};
use super::{Config, escape};

/// The pattern space or the hold space.
struct Space {
    text: Vec<u8>,
    /// The line came with a terminator, so it leaves with one.
    terminated: bool,
}

impl Space {
    const EMPTY: Self = Self { text: Vec::new(), terminated: true };

    fn copy(&mut self, other: &Self, meter: &dyn Metering) -> Result<(), Stop> {
        self.text.clear();
        self.terminated = other.terminated;
        extend(&mut self.text, &other.text, meter)
    }

    fn append(&mut self, other: &Self, terminator: u8, meter: &dyn Metering) -> Result<(), Stop> {
        self.terminated = other.terminated;
        extend(&mut self.text, &[terminator], meter)?;
        extend(&mut self.text, &other.text, meter)
    }
}

/// What is written at the end of the cycle.
enum Appended<'a> {
    Text(&'a [u8]),
    Line(Vec<u8>),
    File(&'a [u8]),
}

/// How a cycle ends.
enum Ending {
    Print,
    Discard,
    /// The next cycle goes on with the pattern space as it is.
    Restart,
    Quit(Status),
}

pub struct Machine<'a> {
    script: &'a Script,
    config: &'a Config,
    lines: Lines<'a>,
    sink: Sink,
    written: Vec<Written<'a>>,
    read: Vec<Option<Input>>,
    pattern: Space,
    hold: Space,
    scratch: Scratch,
    addresses: Addresses<'a>,
    appended: Vec<Appended<'a>>,
    appended_bytes: usize,
    /// An `s` has succeeded since the last line was read or the last `t`.
    replaced: bool,
    memory: Charge,
    meter: Meter,
}

impl<'a> Machine<'a> {
    pub async fn new(
        p: &Process,
        script: &'a Script,
        config: &'a Config,
        names: Vec<&'a [u8]>,
    ) -> Result<Self> {
        let mut written = Vec::new();
        for name in &script.written {
            written.push(Written::open(p, name).await?);
        }
        Ok(Self {
            script,
            config,
            lines: Lines::new(config, names),
            sink: Sink::new(p, config.terminator),
            written,
            read: Vec::new(),
            pattern: Space::EMPTY,
            hold: Space::EMPTY,
            scratch: Scratch::default(),
            addresses: Addresses::new(script),
            appended: Vec::new(),
            appended_bytes: 0,
            replaced: false,
            memory: p.meter().charge(),
            meter: p.meter().clone(),
        })
    }

    pub async fn run(&mut self, p: &mut Process) -> Result<Status> {
        let mut quit = None;
        while quit.is_none() && self.lines.next_file(p).await? {
            self.reset(p).await;
            if self.config.in_place.is_some() {
                self.sink.start_edit(Edit::new(p, &self.lines.name).await?);
            }
            quit = self.cycles(p).await?;
            if let Some((edit, suffix)) = self.sink.edit.take().zip(self.config.in_place.as_deref()) {
                edit.commit(p, suffix).await?;
            }
        }
        self.lines.give_back(p).await;
        Ok(quit.filter(|_| self.lines.status.is_success()).unwrap_or(self.lines.status))
    }

    /// Gets ready for a new stream.
    async fn reset(&mut self, p: &Process) {
        self.lines.number = 0;
        self.hold.text.clear();
        self.addresses.reset();
        self.read.clear();
        for name in &self.script.read {
            self.read.push(open_quietly(p, name).await);
        }
    }

    /// Runs to the end of the stream, or gives the status of a `q`.
    async fn cycles(&mut self, p: &mut Process) -> Result<Option<Status>> {
        let mut restart = false;
        loop {
            if !restart && !self.read_line(p, false).await? {
                return Ok(None);
            }
            let ending = self.cycle(p).await?;
            if matches!(ending, Ending::Print) {
                self.autoprint(p)?;
            }
            if !self.appended.is_empty() {
                Box::pin(self.write_appended(p)).await?;
            }
            if let Some(edit) = self.sink.edit.as_mut().filter(|edit| edit.contents.len() >= 1 << 18) {
                edit.flush(p)?;
            }
            self.charge()?;
            if self.config.unbuffered {
                p.flush().await?
            } else {
                p.drain().await?
            }
            match ending {
                Ending::Quit(status) => return Ok(Some(status)),
                ending => restart = matches!(ending, Ending::Restart),
            }
        }
    }

    async fn read_line(&mut self, p: &mut Process, append: bool) -> Result<bool> {
        let terminator = self.config.terminator;
        let Some(line) = self.lines.next(p).await? else { return Ok(false) };
        let text = line.strip_suffix(&[terminator]);
        if append {
            self.pattern.text.push(terminator)
        } else {
            self.pattern.text.clear()
        }
        extend(&mut self.pattern.text, text.unwrap_or(line), &self.meter)?;
        (self.pattern.terminated, self.replaced) = (text.is_some(), false);
        Ok(true)
    }

    fn charge(&mut self) -> Result<(), Stop> {
        let edited = self.sink.edit.as_ref().map_or(0, |edit| edit.contents.len());
        // This runs for every line, and a build for size does not unroll a loop over the buffers.
        let spaces = self.pattern.text.capacity() + self.hold.text.capacity() + self.scratch.spare.capacity();
        let bytes = spaces + edited + self.appended_bytes;
        if bytes.abs_diff(self.memory.bytes()) < 4096 { Ok(()) } else { self.memory.set(bytes) }
    }

    async fn cycle(&mut self, p: &mut Process) -> Result<Ending> {
        let mut next = 0;
        while let Some(command) = self.script.commands.get(next) {
            let index = next;
            next += 1;
            let is_last = command.selector.mentions_last() && self.lines.at_end(p).await?;
            let line = Line { text: &self.pattern.text, number: self.lines.number, is_last };
            if self.addresses.selects(index, &line, &self.meter)? == command.negated {
                self.meter.spend(1)?;
                if let Action::Block(end) = command.action {
                    next = end;
                }
                continue;
            }
            let ending = match &command.action {
                Action::Branch(condition, target) => {
                    if self.holds(*condition) {
                        next = *target;
                    }
                    None
                }
                Action::Substitute(command) => {
                    if self.substitute(p, command)? {
                        Box::pin(self.after_substitution(p, command)).await?;
                    }
                    None
                }
                Action::Next | Action::AppendNext => {
                    self.next_line(p, matches!(command.action, Action::AppendNext)).await?
                }
                Action::Write(_)
                | Action::WriteFirstLine(_)
                | Action::ReadLine(_)
                | Action::PrependFile(_)
                | Action::Execute(_) => {
                    Box::pin(self.external(p, &command.action)).await?;
                    None
                }
                action => self.internal(p, index, action)?,
            };
            if let Some(ending) = ending {
                return Ok(ending);
            }
            self.charge()?;
            p.drain().await?;
        }
        Ok(Ending::Print)
    }

    fn holds(&mut self, condition: Condition) -> bool {
        match condition {
            Condition::Always => true,
            Condition::Replaced => std::mem::take(&mut self.replaced),
            Condition::NotReplaced => !std::mem::take(&mut self.replaced),
        }
    }

    fn print(&mut self, p: &mut Process) -> Result<(), Stop> {
        self.sink.line(p, &self.pattern.text, self.pattern.terminated)
    }

    fn autoprint(&mut self, p: &mut Process) -> Result<(), Stop> {
        if self.config.quiet { Ok(()) } else { self.print(p) }
    }

    /// The length of the first line of the pattern space, if it has more than one.
    fn first_line_len(&self) -> Result<Option<usize>, Stop> {
        let len = memchr::memchr(self.config.terminator, &self.pattern.text);
        self.meter.spend(self.pattern.text.len() / 64).map(|()| len)
    }

    fn append(&mut self, item: Appended<'a>) {
        self.appended_bytes +=
            2 * size_of::<Appended>() + if let Appended::Line(line) = &item { line.len() } else { 0 };
        self.appended.push(item);
    }

    /// The commands that never wait.
    fn internal(
        &mut self,
        p: &mut Process,
        index: usize,
        action: &'a Action,
    ) -> Result<Option<Ending>, Stop> {
        let terminator = self.config.terminator;
        match action {
            Action::Append(text) => self.append(Appended::Text(text)),
            Action::ReadFile(name) => self.append(Appended::File(name)),
            Action::Insert(text) => self.insert(p, text)?,
            Action::Change(text) => {
                if !self.addresses.is_active(index) {
                    self.insert(p, text)?;
                }
                return Ok(Some(Ending::Discard));
            }
            Action::Delete => return Ok(Some(Ending::Discard)),
            Action::DeleteFirstLine => {
                let Some(len) = self.first_line_len()? else { return Ok(Some(Ending::Discard)) };
                self.pattern.text.drain(..=len);
                return Ok(Some(Ending::Restart));
            }
            Action::Print => self.print(p)?,
            Action::PrintFirstLine => match self.first_line_len()? {
                Some(len) => self.sink.line(p, &self.pattern.text[..len], true)?,
                None => self.print(p)?,
            },
            Action::List(length) => {
                self.meter.admit(self.pattern.text.len().saturating_mul(8))?;
                self.scratch.spare.clear();
                escape::list(
                    &self.pattern.text,
                    length.unwrap_or(self.config.line_length),
                    self.config.terminator,
                    &mut self.scratch.spare,
                );
                self.sink.line(p, &self.scratch.spare, true)?;
            }
            Action::LineNumber => self.sink.line(p, self.lines.number.to_string().as_bytes(), true)?,
            Action::FileName => self.sink.line(p, &self.lines.name, true)?,
            Action::Get => self.pattern.copy(&self.hold, &self.meter)?,
            Action::GetAppend => self.pattern.append(&self.hold, terminator, &self.meter)?,
            Action::Hold => self.hold.copy(&self.pattern, &self.meter)?,
            Action::HoldAppend => self.hold.append(&self.pattern, terminator, &self.meter)?,
            Action::Exchange => std::mem::swap(&mut self.pattern, &mut self.hold),
            Action::Clear => self.pattern.text.clear(),
            Action::Transliterate(table) => {
                table.apply(&mut self.pattern.text, &mut self.scratch.spare, &self.meter)?
            }
            Action::Quit { status, print } => {
                if *print {
                    self.autoprint(p)?;
                    self.sink.text(p, b"")?;
                } else {
                    self.appended.clear();
                }
                return Ok(Some(Ending::Quit(Status(*status))));
            }
            _ => {}
        }
        Ok(None)
    }

    fn insert(&mut self, p: &mut Process, text: &[u8]) -> Result<(), Stop> {
        text.split_last().map_or(Ok(()), |(_, line)| self.sink.line(p, line, true))
    }

    /// `n` and `N`.
    async fn next_line(&mut self, p: &mut Process, append: bool) -> Result<Option<Ending>> {
        if self.lines.at_end(p).await? {
            // POSIX has `N` on the last line lose it.
            let prints = !append || self.config.conformance == Conformance::Gnu;
            return Ok(Some(if prints { Ending::Print } else { Ending::Discard }));
        }
        if !append {
            self.autoprint(p)?;
        }
        if !self.appended.is_empty() {
            Box::pin(self.write_appended(p)).await?;
        }
        self.read_line(p, append).await?;
        Ok(None)
    }

    /// Returns whether [`Self::after_substitution`] has anything to do.
    fn substitute(&mut self, p: &mut Process, command: &Substitution) -> Result<bool> {
        let pattern = self.addresses.regex(command.regex)?;
        let pass = Pass {
            replacement: &command.replacement,
            occurrences: Occurrences { skip: command.skip, global: command.global },
            regex: &pattern.regex,
            is_by_record: pattern.is_by_record,
            utf8: self.config.utf8,
            meter: &self.meter,
        };
        if !pass.run(&mut self.pattern.text, &mut self.scratch)? {
            return Ok(false);
        }
        self.replaced = true;
        if if command.execute { command.print_command } else { command.print } {
            self.print(p)?;
        }
        Ok(command.execute || command.write.is_some())
    }

    async fn after_substitution(&mut self, p: &mut Process, command: &Substitution) -> Result<()> {
        if command.execute {
            self.external(p, &Action::Execute(Vec::new())).await?;
            if command.print {
                self.print(p)?;
            }
        }
        match command.write {
            Some(file) => self.external(p, &Action::Write(file)).await,
            None => Ok(()),
        }
    }

    /// The commands that use other files or processes.
    async fn external(&mut self, p: &mut Process, action: &Action) -> Result<()> {
        let terminator = self.config.terminator;
        match action {
            Action::Write(file) | Action::WriteFirstLine(file) => {
                let first = if matches!(action, Action::Write(_)) { None } else { self.first_line_len()? };
                let Space { text, terminated } = &self.pattern;
                let line = &text[..first.unwrap_or(text.len())];
                self.written[*file].line(p, line, first.is_some() || *terminated, terminator).await?;
            }
            Action::ReadLine(file) => {
                if let Some(input) = &mut self.read[*file] {
                    let line = input.next_record(p, terminator).await;
                    let line = line
                        .map_err(|errno| read_error(&self.script.read[*file], errno))?
                        .map(<[u8]>::to_vec);
                    line.into_iter().for_each(|line| self.append(Appended::Line(line)));
                }
            }
            Action::PrependFile(name) => self.copy_file(p, name).await?,
            Action::Execute(command) if command.is_empty() => {
                self.pattern.text = shell_output(p, &self.pattern.text).await?;
                self.pattern.text.pop_if(|last| *last == terminator);
                // In GNU sed the output takes the line's place with a terminator, unless `s` has made that line.
                self.pattern.terminated |= !self.replaced;
            }
            Action::Execute(command) => {
                let output = shell_output(p, command).await?;
                self.sink.text(p, &output)?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn write_appended(&mut self, p: &mut Process) -> Result<()> {
        for item in std::mem::take(&mut self.appended) {
            match item {
                Appended::Text(text) => self.sink.text(p, text)?,
                Appended::Line(line) => self.sink.text(p, &line)?,
                Appended::File(name) => self.copy_file(p, name).await?,
            }
            p.drain().await?;
        }
        self.appended_bytes = 0;
        Ok(())
    }

    async fn copy_file(&mut self, p: &mut Process, name: &[u8]) -> Result<()> {
        self.sink.text(p, b"")?;
        let Some(mut input) = open_quietly(p, name).await else { return Ok(()) };
        while let Some(chunk) = input.next_chunk(p).await.map_err(|errno| read_error(name, errno))? {
            self.sink.text(p, chunk)?;
            p.drain().await?;
        }
        Ok(())
    }
}

/// For `r` and `R`, a file that cannot be opened is an empty one.
async fn open_quietly(p: &Process, name: &[u8]) -> Option<Input> {
    match name {
        b"/dev/stdin" => p.stdin().ok(),
        _ => p.open(name, OpenOptions::READ).await.ok().map(|file| Input::new(p, file)),
    }
}

async fn shell_output(p: &mut Process, command: &[u8]) -> Result<Vec<u8>> {
    let (reader, writer) = Descriptor::pipe(p.meter());
    let mut child = p.fork()?;
    child.set_fd(1, Some(writer));
    let child = p.spawn_shell(child, command).await?;
    let output = Input::new(p, reader).read_to_end(p).await?;
    p.wait(&child).await;
    Ok(output.bytes)
}
