//! `dos2unix` and `unix2dos`: change the line breaks of text files.
//!
//! An option applies to the files that follow it. A file is replaced only once its new contents are whole.

mod convert;
mod info;
mod source;

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use hermitsh_kernel::{
    Args, Draft, Errno, Error, Given, Input, Metadata, OpenOptions, Opt, Process, Result, Spec, Status,
};

use self::convert::{Converter, Direction};
use self::info::Info;
use self::source::{Source, describe};
use super::old_forms::free_words;

pub const SPEC: Spec = Spec::new("dos2unix", "turn DOS line breaks into Unix ones")
    .operands("[FILE]... [-n INFILE OUTFILE]...")
    .options(&[
        Opt::flag("o", "oldfile", "replace the files that follow, which is the default"),
        Opt::flag("n", "newfile", "the files that follow are pairs of input and output"),
        Opt::optional(
            "i",
            "info",
            "FLAGS",
            "only count line breaks; with c, list the files that would change",
        ),
        Opt::value("c", "convmode", "MODE", "ascii (default), or mac for breaks of one carriage return"),
        Opt::flag("f", "force", "convert binary files too"),
        Opt::flag("s", "safe", "skip binary files, which is the default"),
        Opt::flag("k", "keepdate", "give the output the times of the input"),
        Opt::flag("l", "newline", "add an empty line after each break that is converted"),
        Opt::flag("q", "quiet", "print no messages, and succeed even if a file is missing"),
        Opt::flag("v", "verbose", "report byte order marks and the number of breaks"),
        Opt::flag("b", "keep-bom", "keep a byte order mark, as unix2dos does by default"),
        Opt::flag("r", "remove-bom", "remove a byte order mark, as dos2unix does by default"),
        Opt::flag("m", "add-bom", "write a UTF-8 byte order mark"),
        Opt::flag("", "assume-utf16le", "read a file without a mark as UTF-16LE; also -ul"),
        Opt::flag("", "assume-utf16be", "read a file without a mark as UTF-16BE; also -ub"),
        Opt::flag("S", "skip-symlink", "leave symbolic links alone, which is the default"),
        Opt::flag("F", "follow-symlink", "convert the file that a link leads to"),
        Opt::flag("R", "replace-symlink", "replace a link with the converted file"),
        Opt::flag("", "allow-chown", "let the owner change; every file has the same one here")
            .aliases(&["no-allow-chown"]),
        Opt::refused("u", "keep-utf16", "leave it out, and convert the UTF-8 back with iconv"),
    ])
    .notes("Without a file, standard input is converted to standard output. UTF-16 becomes UTF-8.")
    .version("dos2unix 7.4.3")
    .rewrite(|words| spell_out_words(words));

pub const UNIX2DOS: Spec =
    SPEC.named("unix2dos", "turn Unix line breaks into DOS ones").version("unix2dos 7.4.3");

/// Some options are whole words after one dash.
fn spell_out_words(words: &mut [Vec<u8>]) {
    for index in free_words(&SPEC, words) {
        let long = match &words[index][..] {
            b"-ascii" => "--convmode=ascii",
            b"-7" => "--convmode=7bit",
            b"-iso" | b"-1252" | b"-437" | b"-850" | b"-860" | b"-863" | b"-865" => "--convmode=iso",
            b"-ul" => "--assume-utf16le",
            b"-ub" => "--assume-utf16be",
            b"-h" => "--help",
            b"-V" => "--version",
            _ => continue,
        };
        words[index] = long.into();
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Links {
    #[default]
    Skip,
    Follow,
    Replace,
}

/// The options so far, and the status so far.
#[derive(Default)]
struct Job {
    to_dos: bool,
    is_mac: bool,
    pairs: bool,
    forces: bool,
    keeps_date: bool,
    doubles: bool,
    quiet: bool,
    verbose: bool,
    keeps_mark: bool,
    adds_mark: bool,
    assumed: Option<&'static Encoding>,
    links: Links,
    info: Option<Info>,
    status: u8,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let to_dos = args.spec().name == "unix2dos";
    let mut job = Job { to_dos, keeps_mark: to_dos, ..Job::default() };
    let (mut options, mut operands) = (args.options.iter().peekable(), args.operands.iter().enumerate());
    while let Some((index, name)) = operands.next() {
        while let Some(given) = options.next_if(|given| given.position <= index) {
            job.set(given)?;
        }
        if name == b"-" {
            return Err(Error::usage("standard input is read only when no file is named"));
        }
        let unpaired =
            || Error::new(format!("target of file {} not specified in new-file mode", name.as_bstr()));
        let target = job.pairs.then(|| operands.next().ok_or_else(unpaired)).transpose()?;
        job.file(p, name, target.map(|(_, target)| &target[..])).await;
        p.drain().await?;
    }
    options.try_for_each(|given| job.set(given))?;
    if args.operands.is_empty() {
        job.filter(p).await?;
    }
    Ok(Status(job.status))
}

impl Job {
    fn set(&mut self, given: &Given) -> Result<()> {
        match given.key {
            "oldfile" | "newfile" => (self.pairs, self.info) = (given.key == "newfile", None),
            "info" => (self.pairs, self.info) = (false, Some(Info::new(given.bytes())?)),
            "force" | "safe" => self.forces = given.key == "force",
            "keepdate" => self.keeps_date = true,
            "newline" => self.doubles = true,
            "quiet" | "verbose" => {
                (self.quiet, self.verbose) = (given.key == "quiet", given.key == "verbose")
            }
            "keep-bom" => self.keeps_mark = true,
            "remove-bom" => (self.keeps_mark, self.adds_mark) = (false, false),
            "add-bom" => self.adds_mark = true,
            "assume-utf16le" => self.assumed = Some(UTF_16LE),
            "assume-utf16be" => self.assumed = Some(UTF_16BE),
            "skip-symlink" => self.links = Links::Skip,
            "follow-symlink" => self.links = Links::Follow,
            "replace-symlink" => self.links = Links::Replace,
            "convmode" => match &given.bytes().to_ascii_lowercase()[..] {
                b"ascii" => (self.is_mac, self.assumed) = (false, None),
                b"mac" => self.is_mac = true,
                mode @ (b"7bit" | b"iso") => {
                    let error = Error::unsupported(format_args!("the conversion mode {}", mode.as_bstr()));
                    return Err(error.with_hint("change the character set with iconv"));
                }
                _ => {
                    return Err(Error::new(format!(
                        "invalid {} conversion mode specified",
                        given.bytes().as_bstr()
                    )));
                }
            },
            _ => {}
        }
        Ok(())
    }

    fn direction(&self) -> Direction {
        match (self.to_dos, self.is_mac) {
            (false, false) => Direction::DosToUnix,
            (false, true) => Direction::MacToUnix,
            (true, false) => Direction::UnixToDos,
            (true, true) => Direction::UnixToMac,
        }
    }

    async fn say(&self, p: &mut Process, message: String) {
        if !self.quiet {
            p.warn(message).await;
        }
    }

    /// Reports a failure. The status is the error's number, as the real tool's is.
    async fn fail(&mut self, p: &mut Process, name: &[u8], errno: Errno) {
        self.status = match errno {
            Errno::ENOENT => 2,
            Errno::EACCES => 13,
            _ => 1,
        };
        p.complain(name, describe(errno)).await;
    }

    /// Converts standard input to standard output.
    async fn filter(&mut self, p: &mut Process) -> Result<()> {
        let (input, direction) = (p.stdin()?, self.direction());
        let mut source = Source::new(p, input, self.assumed).await?;
        if let Some(info) = &mut self.info {
            return Ok(info.report(p, source, b"", direction, self.forces).await?);
        }
        let mut converter = self.start(p, &source, b"stdin").await;
        p.write(self.mark(&source)).await?;
        while !converter.has_stopped()
            && let Some(text) =
                source.next(p).await.map_err(|errno| Error::about("stdin", describe(errno)))?
        {
            converter.convert(text, p.out());
            p.drain().await?;
        }
        converter.finish(p.out());
        self.status = u8::from(!self.conclude(p, &converter, b"stdin").await && !self.quiet);
        Ok(())
    }

    /// Converts one file, in its place unless there is a `target`.
    async fn file(&mut self, p: &mut Process, name: &[u8], target: Option<&[u8]>) {
        let (shown, output) = (name.as_bstr(), target.unwrap_or(name));
        let is_link = p.lstat(output).await.is_ok_and(|found| found.is_symlink());
        let message = match p.stat(name).await {
            _ if is_link && self.links == Links::Skip && self.info.is_none() => match target {
                Some(target) => {
                    format!("Skipping {shown}, output file {} is a symbolic link.", target.as_bstr())
                }
                None => format!("Skipping symbolic link {shown}."),
            },
            Ok(metadata) if metadata.is_file() => {
                let follows = is_link && self.links == Links::Follow;
                if let Err(errno) = self.regular_file(p, name, &metadata, target, follows).await {
                    self.fail(p, name, errno).await;
                    self.say(p, format!("problems converting file {shown}")).await;
                }
                return;
            }
            found => {
                if let (Err(errno), false) = (found, self.quiet) {
                    self.fail(p, name, errno).await;
                }
                format!("Skipping {shown}, not a regular file.")
            }
        };
        self.say(p, message).await;
    }

    async fn regular_file(
        &mut self,
        p: &mut Process,
        name: &[u8],
        metadata: &Metadata,
        target: Option<&[u8]>,
        follows: bool,
    ) -> Result<(), Errno> {
        let (input, direction) = (Input::new(p, p.open(name, OpenOptions::READ).await?), self.direction());
        let mut source = Source::new(p, input, self.assumed).await?;
        if let Some(info) = &mut self.info {
            return info.report(p, source, name, direction, self.forces).await;
        }
        let mut converter = self.start(p, &source, name).await;
        let (mut draft, mut converted) = (Draft::new(p.fs()), self.mark(&source).to_vec());
        while !converter.has_stopped()
            && let Some(text) = source.next(p).await?
        {
            converter.convert(text, &mut converted);
            draft.append(p.fs(), &std::mem::take(&mut converted))?;
        }
        converter.finish(&mut converted);
        draft.append(p.fs(), &converted)?;
        if !self.conclude(p, &converter, name).await {
            return Ok(());
        }
        let output = target.unwrap_or(name);
        let path = if follows { p.fs().canonicalize(output).await? } else { output.to_vec() };
        let mode = if target.is_some() { metadata.mode & !p.fs().umask() } else { metadata.mode };
        p.fs().replace_with(&path, draft, mode).await?;
        if self.keeps_date {
            p.fs().set_times(&path, Some(metadata.accessed), Some(metadata.modified), true).await?;
        }
        let (from, to) =
            source.utf16.map_or((String::new(), ""), |from| (format!("{} ", from.name()), "UTF-8 "));
        let into = target.map_or(String::new(), |target| format!("file {} in ", target.as_bstr()));
        let format = match direction {
            Direction::UnixToDos => "DOS",
            Direction::UnixToMac => "Mac",
            _ => "Unix",
        };
        self.say(p, format!("converting {from}file {} to {to}{into}{format} format...", name.as_bstr()))
            .await;
        Ok(())
    }

    /// What the output starts with.
    fn mark(&self, source: &Source) -> &'static [u8] {
        let had_mark = source.mark.is_some() || source.utf16.is_some();
        if self.adds_mark || (self.keeps_mark && had_mark) { "\u{feff}".as_bytes() } else { b"" }
    }

    async fn start(&self, p: &mut Process, source: &Source, name: &[u8]) -> Converter {
        if let Some(mark) = source.mark.filter(|_| self.verbose) {
            p.warn(format!("Input file {} has {} BOM.", name.as_bstr(), mark.name())).await;
        }
        if self.verbose && !self.mark(source).is_empty() {
            p.warn("Writing UTF-8 BOM.").await;
        }
        Converter::new(self.direction(), self.doubles, !self.forces)
    }

    /// Reports how the conversion went, and says whether it reached the end.
    async fn conclude(&self, p: &mut Process, converter: &Converter, name: &[u8]) -> bool {
        let Converter { dos, unix, mac, binary, .. } = *converter;
        let (converted, breaks) = match self.direction() {
            Direction::DosToUnix => (dos, dos + unix),
            Direction::MacToUnix => (mac, dos + unix + mac),
            _ => (unix, dos + unix),
        };
        if let Some(byte) = binary.filter(|_| !self.forces) {
            self.say(p, format!("Binary symbol 0x{byte:02X} found at line {}", breaks + 1)).await;
            self.say(p, format!("Skipping binary file {}", name.as_bstr())).await;
        } else if self.verbose {
            p.warn(format!("Converted {converted} out of {breaks} line breaks.")).await;
        }
        !converter.has_stopped()
    }
}
