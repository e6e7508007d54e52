//! `xargs`: run a command on arguments read from input.

mod items;

use std::task::Poll;

use bstr::ByteSlice;
use hermitsh_engines::{escape, quote};
use hermitsh_kernel::{
    Args, Child, Descriptor, Errno, Error, Exit, Given, Metering, OpenOptions, Opt, Parsing, Process, Result,
    Spec, Status,
};

use self::items::{Items, Separator};
use super::COMMAND_LINE_BYTES;

pub const SPEC: Spec = Spec::new("xargs", "run a command on arguments read from input")
    .operands("[COMMAND [ARGUMENT]...]")
    .options(&[
        Opt::flag("0", "null", "items end in NUL, and nothing in them is special"),
        Opt::value("a", "arg-file", "FILE", "read the items from FILE"),
        Opt::value("d", "delimiter", "CHAR", "items end in CHAR, and nothing in them is special"),
        Opt::value("E", "", "END", "stop at the item END"),
        Opt::optional("e", "eof", "END", "the same; without END, at no item"),
        Opt::value("I", "", "TEXT", "run once for each line, which replaces TEXT in the arguments"),
        Opt::optional("i", "replace", "TEXT", "the same; TEXT defaults to {}"),
        Opt::value("L", "", "NUM", "use at most NUM lines for each command"),
        Opt::optional("l", "max-lines", "NUM", "the same; NUM defaults to 1"),
        Opt::value("n", "max-args", "NUM", "use at most NUM items for each command"),
        Opt::value("P", "max-procs", "NUM", "run up to NUM commands at a time; 0 is many"),
        Opt::value("", "process-slot-var", "NAME", "number the running commands in the variable NAME"),
        Opt::flag("r", "no-run-if-empty", "run nothing if there are no items"),
        Opt::value("s", "max-chars", "NUM", "use at most NUM bytes for each command"),
        Opt::flag("t", "verbose", "print each command on standard error"),
        Opt::flag("x", "exit", "fail if the items that -n or -L asks for do not fit"),
        Opt::refused("p", "interactive", "there is no terminal to ask; -t shows the commands"),
        Opt::refused("o", "open-tty", "there is no terminal"),
        Opt::refused("", "show-limits", "a command line has 131072 bytes unless -s says otherwise"),
    ])
    .parsing(Parsing::OptionsFirst)
    .version("xargs (GNU findutils) 4.9.0");

/// What `-P0` allows, well within the limit on processes.
const MANY_PROCESSES: usize = 64;

/// What makes one command.
#[derive(PartialEq, Eq)]
enum Batch {
    Bytes,
    Items(usize),
    Lines(usize),
    Replacing(Vec<u8>),
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let batch = batch(p, &args).await?;
    let separator = match args.options.iter().rfind(|given| matches!(given.key, "null" | "delimiter")) {
        Some(Given { value: Some(text), .. }) => Separator::Byte(delimiter(text)?),
        Some(_) => Separator::Byte(0),
        None if matches!(batch, Batch::Replacing(_)) => Separator::Newline,
        None => Separator::Blanks,
    };
    let end = args
        .options
        .iter()
        .rfind(|given| matches!(given.key, "E" | "eof"))
        .map(Given::bytes)
        .filter(|end| !end.is_empty());
    if end.is_some() && matches!(separator, Separator::Byte(_)) {
        p.warn("warning: the -E option has no effect if -0 or -d is used.\n").await;
    }
    let source = args.value("arg-file").unwrap_or(b"-");
    let input = p.open_input(source).await;
    let input = input
        .map_err(|errno| Error::about(format!("Cannot open input file {}", quote::curly(source)), errno))?;
    let mut builder = Builder {
        words: if args.operands.is_empty() { vec![b"echo".to_vec()] } else { args.operands.clone() },
        max_bytes: args.value("max-chars").map_or(Ok(COMMAND_LINE_BYTES), |text| number(text, 's', 1))?,
        must_fit: args.has("exit") && batch != Batch::Bytes || matches!(batch, Batch::Lines(_)),
        run_if_empty: !args.has("no-run-if-empty"),
        batch,
    };
    let mut runner = Runner {
        slots: Vec::new(),
        max_running: match args.value("max-procs").map_or(Ok(1), |text| number(text, 'P', 0))? {
            0 => MANY_PROCESSES,
            count => count,
        },
        name: builder.words[0].clone(),
        stdin: if source == b"-" {
            p.open(b"/dev/null", OpenOptions::READ).await.ok()
        } else {
            p.fd(0).ok().cloned()
        },
        slot_variable: args.value("process-slot-var"),
        verbose: args.has("verbose"),
        failed: false,
    };
    let mut items = Items::new(input, separator, end, builder.max_bytes);
    let mut result = builder.run(p, &mut items, &mut runner).await;
    if result.is_ok() {
        result = runner.wait_until(p, 0).await;
    }
    let status = match result {
        Ok(()) => Status(if runner.failed { 123 } else { 0 }),
        Err(error) if error.is_stop() => return Err(error),
        Err(error) => p.report(error, Some(&SPEC)).await,
    };
    for child in runner.slots.iter().flatten() {
        p.wait(child).await;
    }
    Ok(status)
}

fn number(text: &[u8], option: char, least: i64) -> Result<usize> {
    let shown = text.as_bstr();
    match text.trim_ascii_start().to_str_lossy().parse::<i64>() {
        Ok(value) if value >= least => Ok(value.try_into().unwrap_or(usize::MAX)),
        Ok(_) => Err(Error::usage(format!("value {shown} for -{option} option should be >= {least}"))),
        Err(_) => Err(Error::usage(format!("invalid number \"{shown}\" for -{option} option"))),
    }
}

fn delimiter(text: &[u8]) -> Result<u8> {
    let (mut decoded, shown) = (Vec::new(), text.as_bstr());
    match text {
        [byte] => Ok(*byte),
        [b'\\', ..]
            if escape::decode(text, escape::Dialect::GnuFormat, &mut decoded) && decoded.len() == 1 =>
        {
            Ok(decoded[0])
        }
        [b'\\', ..] => {
            Err(Error::new(format!("Invalid escape sequence {shown} in input delimiter specification.")))
        }
        _ => Err(Error::new(format!(
            "Invalid input delimiter specification {shown}: the delimiter must be either a single character or an \
             escape sequence starting with \\."
        ))),
    }
}

/// The last of `-I`, `-L` and `-n` wins, with a warning.
async fn batch(p: &mut Process, args: &Args) -> Result<Batch> {
    let mut batch = Batch::Bytes;
    for given in &args.options {
        let value = |default: &'static [u8]| given.value.as_deref().unwrap_or(default);
        let (next, name) = match given.key {
            "I" | "replace" => (Batch::Replacing(value(b"{}").to_vec()), "--replace/-I/-i"),
            "L" => (Batch::Lines(number(given.bytes(), 'L', 1)?), "-L"),
            "max-lines" => (Batch::Lines(number(value(b"1"), 'l', 1)?), "--max-lines/-l"),
            "max-args" => (Batch::Items(number(given.bytes(), 'n', 1)?), "--max-args/-n"),
            _ => continue,
        };
        let previous = match (&batch, &next) {
            (Batch::Replacing(_), Batch::Items(1)) => continue,
            (Batch::Replacing(_), Batch::Items(_) | Batch::Lines(_)) => Some("--replace"),
            (Batch::Lines(_), Batch::Items(_) | Batch::Replacing(_)) => Some("--max-lines"),
            (Batch::Items(_), Batch::Lines(_) | Batch::Replacing(_)) => Some("--max-args"),
            _ => None,
        };
        if let Some(previous) = previous {
            p.warn(format!("warning: options {previous} and {name} are mutually exclusive, ignoring previous {previous} value")).await;
        }
        batch = next;
    }
    Ok(batch)
}

/// Groups items into commands.
struct Builder {
    words: Vec<Vec<u8>>,
    batch: Batch,
    max_bytes: usize,
    must_fit: bool,
    run_if_empty: bool,
}

fn size(words: &[Vec<u8>]) -> usize {
    words.iter().map(|word| word.len() + 1).sum()
}

impl Builder {
    async fn run(&mut self, p: &mut Process, items: &mut Items<'_>, runner: &mut Runner<'_>) -> Result<()> {
        if let Batch::Replacing(marker) = &self.batch {
            while let Some(item) = items.next(p).await? {
                runner.start(p, self.replaced(marker, &item.text, p.meter())?).await?;
            }
            return Ok(());
        }
        let (fixed, fixed_bytes) = (self.words.len(), size(&self.words));
        if fixed_bytes > self.max_bytes {
            return Err(Error::new("cannot fit single argument within argument list size limit"));
        }
        let mut charge = p.meter().charge();
        let (mut command, mut bytes, mut lines) = (self.words.clone(), fixed_bytes, 0);
        let ending = loop {
            let item = match items.next(p).await {
                Ok(Some(item)) if fixed_bytes + item.text.len() < self.max_bytes => item,
                Ok(Some(_)) => break Err(Error::new("argument line too long")),
                other => break other.map(drop),
            };
            self.run_if_empty = false;
            if bytes + item.text.len() >= self.max_bytes {
                if self.must_fit {
                    return Err(Error::new("argument list too long"));
                }
                runner.start(p, std::mem::replace(&mut command, self.words.clone())).await?;
                bytes = fixed_bytes;
            }
            (bytes, lines) = (bytes + item.text.len() + 1, lines + usize::from(item.ends_line));
            // Each word is an allocation of its own, which takes 32 bytes at least.
            charge.set(bytes + command.len() * 32 + command.capacity() * size_of::<Vec<u8>>())?;
            command.push(item.text);
            if self.batch == Batch::Items(command.len() - fixed) || self.batch == Batch::Lines(lines) {
                runner.start(p, std::mem::replace(&mut command, self.words.clone())).await?;
                (bytes, lines) = (fixed_bytes, 0);
            }
        };
        let has_items = command.len() > fixed;
        if ending.is_ok() && (has_items || self.run_if_empty) || has_items && !self.must_fit {
            runner.start(p, command).await?;
        }
        ending
    }

    fn replaced(&self, marker: &[u8], item: &[u8], meter: &dyn Metering) -> Result<Vec<Vec<u8>>> {
        let mut command = self.words.clone();
        let mut bytes = size(&command);
        for word in &mut command[1..] {
            let count = word.find_iter(marker).count();
            bytes = (bytes - count * marker.len()).saturating_add(count.saturating_mul(item.len()));
            if bytes > self.max_bytes || marker.is_empty() {
                return Err(Error::new("command too long"));
            }
            meter.admit(bytes)?;
            *word = word.replace(marker, item);
        }
        Ok(command)
    }
}

/// Runs commands, so many at a time.
struct Runner<'a> {
    slots: Vec<Option<Child>>,
    max_running: usize,
    name: Vec<u8>,
    stdin: Option<Descriptor>,
    slot_variable: Option<&'a [u8]>,
    verbose: bool,
    failed: bool,
}

impl Runner<'_> {
    async fn start(&mut self, p: &mut Process, command: Vec<Vec<u8>>) -> Result<()> {
        self.wait_until(p, self.max_running - 1).await?;
        if self.verbose {
            let words: Vec<String> = command.iter().map(|word| quote::shell_escape(word)).collect();
            p.write_stderr((words.join(" ") + "\n").as_bytes()).await;
        }
        let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        let mut child = p.fork()?;
        child.set_fd(0, self.stdin.clone());
        if let Some(name) = self.slot_variable {
            child.env_mut().set(name, slot.to_string());
        }
        let status = |errno| if errno == Errno::ENOENT { 127 } else { 126 };
        let child = p
            .spawn(child, command)
            .await
            .map_err(|errno| Error::about(&self.name, errno).with_status(status(errno)))?;
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some(child);
        Ok(())
    }

    /// Waits until no more than `most` commands are running. One that exits with 255 or by a signal is an error.
    async fn wait_until(&mut self, p: &mut Process, most: usize) -> Result<()> {
        while self.slots.iter().flatten().count() > most {
            p.work(self.slots.len()).await;
            let exit = std::future::poll_fn(|cx| {
                let ended = self
                    .slots
                    .iter_mut()
                    .find_map(|slot| slot.take_if(|child| child.poll_exit(cx).is_ready()));
                ended.and_then(|child| child.exit()).map_or(Poll::Pending, Poll::Ready)
            });
            match exit.await {
                Exit::Status(Status(255)) => {
                    return Err(Error::about(&self.name, "exited with status 255; aborting").with_status(124));
                }
                Exit::Signal(signal) => {
                    return Err(Error::about(
                        &self.name,
                        format!("terminated by signal {}", signal.number()),
                    )
                    .with_status(125));
                }
                exit => self.failed |= !exit.status().is_success(),
            }
        }
        Ok(())
    }
}
