//! The async loop around the machine: it does whatever the machine paused for, and resumes it.

mod clock;
mod failures;
mod files;
mod in_place;
mod streams;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Charge, Error, Notice, NoticeKind, Process, Status, USER_ID};

use super::code::Io;
use super::names::{Builtin, Names, Special, without_default_namespace};
use super::sources::{Sources, complain};
use super::string::Str;
use super::syntax::{is_identifier, is_reserved, unescape};
use super::value::Value;
use super::vm::{Fault, Machine, Pause, Result, fatal};

/// The least that the machine may allocate between two measurements.
const LEAST_ALLOWANCE: usize = 32 << 10;
/// What every run is charged: that much, and a small program with the special variables.
const BASE_COST: usize = LEAST_ALLOWANCE + (16 << 10);

/// Gives a place to each variable that the command line assigns, since `SYMTAB` and `-i inplace` may read it by name.
pub fn declare_assigned(globals: &mut Names, args: &Args) {
    let words = args.values("assign").chain(args.operands.iter().map(Vec::as_slice));
    for (name, _) in words.filter_map(|word| word.split_once_str("=")).filter(|(name, _)| is_identifier(name))
    {
        globals.intern(&without_default_namespace(name).to_str_lossy());
    }
}

pub struct Driver<'a> {
    p: &'a mut Process,
    machine: Machine<'a>,
    sources: &'a Sources,
    files: files::Files,
    edits: in_place::Edits,
    streams: streams::Streams,
    memory: Charge,
    /// How much the machine may allocate before its memory is measured again.
    allowance: usize,
}

impl<'a> Driver<'a> {
    pub fn new(p: &'a mut Process, machine: Machine<'a>, sources: &'a Sources) -> Self {
        let memory = p.meter().charge();
        Self {
            p,
            machine,
            sources,
            files: Default::default(),
            edits: Default::default(),
            streams: Default::default(),
            memory,
            allowance: 0,
        }
    }

    pub async fn run(mut self, args: &Args) -> hermitsh_kernel::Result<Status> {
        self.memory.set(BASE_COST)?;
        let outcome = match self.prepare(args).await {
            Ok(()) => self.execute().await,
            failed => failed,
        };
        let outcome = match outcome {
            Ok(()) => self.finish().await,
            failed => failed,
        };
        if self.machine.wants_lint {
            self.p.notice(Notice::new(
                NoticeKind::Unsupported,
                "awk: LINT is not supported, and gave no warnings",
            ));
        }
        match outcome {
            Ok(()) => Ok(Status(self.machine.status as u8)),
            Err(Fault::Kernel(error)) => {
                self.p.out().append(&mut self.machine.output);
                Err(error)
            }
            Err(Fault::Fatal(message)) => {
                // What went to files and pipes so far is kept; a failure to do so is not the news.
                _ = self.show_warnings().await;
                self.say("fatal", &message).await.ok();
                _ = self.close_all().await;
                Ok(Status(2))
            }
        }
    }

    async fn prepare(&mut self, args: &Args) -> Result<()> {
        let (machine, p) = (&mut self.machine, &*self.p);
        let arguments = machine.special_array(Special::Argv);
        for (index, word) in [hermitsh_kernel::path::basename(p.name())]
            .into_iter()
            .chain(args.operands.iter().map(Vec::as_slice))
            .enumerate()
        {
            machine.insert(arguments, index, Value::Input(word.into()))?;
        }
        machine.set_special(Special::Argc, (args.operands.len() + 1).into());
        let environment = machine.special_array(Special::Environ);
        for (name, value) in p.env().iter() {
            machine.insert(environment, Str::from(name), Value::Input(value.into()))?;
        }
        let information = machine.special_array(Special::Procinfo);
        let ids = ["uid", "euid", "gid", "egid"].map(|name| (name, USER_ID));
        for (name, id) in
            [("pid", p.pid()), ("ppid", p.parent_pid()), ("pgrpid", p.group())].into_iter().chain(ids)
        {
            machine.insert(information, name, Value::Number(id.into()))?;
        }
        for (name, text) in
            [("version", "5.2.1"), ("platform", "posix"), ("FS", "FS"), ("strftime", clock::DEFAULT_FORMAT)]
        {
            machine.insert(information, name, text.into())?;
        }
        for given in &args.options {
            match given.key {
                "field-separator" => self.assign(b"FS", given.bytes())?,
                "assign" => {
                    let (name, value) = given.bytes().split_once_str("=").ok_or_else(|| {
                        Error::usage(format!(
                            "`{}' argument to `-v' not in `var=value' form",
                            given.bytes().as_bstr()
                        ))
                    })?;
                    self.assign(name, value)?;
                }
                _ => {}
            }
        }
        self.show_warnings().await
    }

    /// Carries out `name=value` from the command line.
    fn assign(&mut self, name: &[u8], value: &[u8]) -> Result<()> {
        let value = match value {
            [b'@', b'/', source @ .., b'/'] => self.machine.typed_regex(source)?,
            _ => Value::Input(unescape(value, |warning| self.machine.warn(warning)).into()),
        };
        if !is_identifier(name) {
            return fatal(format!("`{}' is not a legal variable name", name.as_bstr()));
        }
        if is_reserved(&name.to_str_lossy()) {
            return fatal(format!("cannot use gawk builtin `{}' as variable name", name.as_bstr()));
        }
        self.machine.assign_global(&without_default_namespace(name).to_str_lossy(), value)
    }

    async fn execute(&mut self) -> Result<()> {
        loop {
            let pause = self.machine.run()?;
            if let Some(work) = self.machine.usage.renew() {
                self.tick(work).await?;
            }
            match pause {
                Pause::Tick => {}
                Pause::NeedsInput => self.read_more().await?,
                Pause::Io(io) => self.perform(io).await?,
                Pause::Done => return self.show_warnings().await,
            }
        }
    }

    async fn tick(&mut self, work: usize) -> Result<()> {
        self.show_warnings().await?;
        self.pass_output().await?;
        if self.machine.usage.allocated >= self.allowance {
            // Measuring takes time in proportion to the values, so it waits for that much allocation.
            let (bytes, values) = self.machine.footprint()?;
            self.memory.set(BASE_COST + bytes + self.streams.footprint() + self.machine.output.len())?;
            self.machine.usage.allocated = 0;
            self.allowance = (values * 32).max((bytes / 2).clamp(LEAST_ALLOWANCE, 1 << 20));
        }
        self.p.work(work).await;
        Ok(())
    }

    /// Hands what was printed to the process. Until then, like gawk's stdio, it stays behind standard error.
    async fn pass_output(&mut self) -> Result<()> {
        if !self.machine.output.is_empty() {
            self.p.write(&self.machine.output).await?;
            self.machine.output.clear();
        }
        Ok(())
    }

    async fn show_warnings(&mut self) -> Result<()> {
        for warning in std::mem::take(&mut self.machine.warnings) {
            self.say("warning", &warning).await?;
        }
        Ok(())
    }

    /// `awk: cmd. line:1: (FILENAME=- FNR=1) fatal: …`
    async fn say(&mut self, severity: &str, message: &str) -> Result<()> {
        self.pass_output().await?;
        let mut place = self
            .machine
            .line()
            .filter(|line| line.number > 0)
            .map_or(String::new(), |line| self.sources.locate(line) + " ");
        if let record @ 1.. = self.machine.special(Special::Fnr).number(self.machine.notation) as i64 {
            let file = self.machine.text(self.machine.special(Special::Filename))?;
            place += &format!("(FILENAME={} FNR={record}) ", file.as_bstr());
        }
        complain(self.p, format!("{place}{severity}: {message}")).await;
        Ok(())
    }

    async fn perform(&mut self, io: Io) -> Result<()> {
        let result = match io {
            Io::Print { formatted, arguments, redirect } => {
                return self.print(formatted, arguments, redirect).await;
            }
            Io::Getline(redirect) => return self.getline(redirect).await,
            Io::CheckFile => return self.check_file().await,
            Io::EndInput => return self.leave_file().await,
            Io::HasFile => self.files.is_open().into(),
            Io::OpenFile => self.open_next_file().await?.into(),
            Io::Builtin(builtin, count) => {
                let mut arguments: Vec<Value> = (0..count).map(|_| self.machine.pop()).collect();
                arguments.reverse();
                match builtin {
                    Builtin::Close => Value::Number(self.close(&arguments).await?),
                    Builtin::Fflush => Value::Number(self.fflush(arguments.first()).await?),
                    Builtin::System => Value::Number(self.system(&arguments[0]).await?),
                    _ => self.clock(builtin, &arguments)?,
                }
            }
        };
        self.machine.push(result);
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        self.leave_file().await?;
        self.close_all().await?;
        self.pass_output().await
    }

    /// Brings the process's environment into line with `ENVIRON`, for a child or for `TZ`.
    fn export(&mut self) -> Result<()> {
        let environment = self.machine.special_array(Special::Environ);
        let array = &self.machine.arrays[environment];
        let pair = |key: super::array::Key| {
            Ok((key.text().to_vec(), self.machine.text(array.get(&key).unwrap_or(&Value::Unset))?.to_vec()))
        };
        *self.p.env_mut() = array.keys().into_iter().map(pair).collect::<Result<_>>()?;
        Ok(())
    }
}
