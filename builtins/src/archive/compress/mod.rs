//! `gzip`, `bzip2` and `xz`, under all their names: they differ in little but their codecs and words.
//! `zstd` keeps its input and names its output, and so has a file of its own.

pub mod specs;
mod words;
pub mod zstd;

use bstr::ByteSlice;
use hermitsh_kernel::{
    Args, Descriptor, Errno, Error, Input, Metadata, OpenOptions, Process, Result, Status, Stop, Timestamp,
    path,
};

pub use self::words::Problem;
use self::words::Sizes;
use super::CHUNK;
use super::codec::{Encoder, Fault, Format, Origin, foreign_compressor};
use super::stream::{Reader, Writer, peek};
use crate::common::walk::{Follow, Step, Walk};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Compress,
    Expand,
    Test,
    List,
}

struct Config {
    program: &'static str,
    format: Format,
    mode: Mode,
    level: u32,
    to_stdout: bool,
    keep: bool,
    force: bool,
    quiet: bool,
    verbose: bool,
    recursive: bool,
    stores_origin: bool,
    restores_origin: bool,
    /// Endings, the one to add first, and what replaces each on expansion.
    suffixes: Vec<(Vec<u8>, &'static str)>,
}

fn format_of(args: &Args) -> Format {
    match args.spec().name {
        "gzip" | "gunzip" | "zcat" => Format::Gzip,
        "bzip2" | "bunzip2" | "bzcat" => Format::Bzip2,
        _ => Format::Xz,
    }
}

impl Config {
    fn new(args: &Args) -> Result<Self> {
        let (program, format) = (args.spec().name, format_of(args));
        let mut config = Self {
            program,
            format,
            mode: if program == format.program() { Mode::Compress } else { Mode::Expand },
            level: format.default_level(),
            to_stdout: program.ends_with("cat") || args.has("stdout"),
            keep: args.has("keep"),
            force: args.has("force"),
            quiet: args.last_of(&["quiet", "verbose"]) == Some("quiet"),
            verbose: args.last_of(&["quiet", "verbose"]) == Some("verbose"),
            recursive: false,
            stores_origin: format == Format::Gzip,
            restores_origin: false,
            suffixes: format.suffixes().iter().map(|&(suffix, plain)| (suffix.into(), plain)).collect(),
        };
        for given in &args.options {
            match given.key {
                "compress" => config.mode = Mode::Compress,
                "decompress" if config.mode == Mode::Compress || format != Format::Gzip => {
                    config.mode = Mode::Expand
                }
                "test" if config.mode != Mode::List => config.mode = Mode::Test,
                "list" => config.mode = Mode::List,
                "fast" => config.level = 1,
                "best" => config.level = 9,
                "recursive" => config.recursive = true,
                "name" | "no-name" => {
                    config.stores_origin = given.key == "name";
                    config.restores_origin = config.stores_origin;
                }
                "format" if !matches!(given.bytes(), b"auto" | b"xz") => {
                    let what = format!("--format={}", given.bytes().as_bstr());
                    return Err(Error::unsupported(what).with_hint("only .xz is read and written"));
                }
                "threads" => drop(args.number::<u32>("threads", "number of threads")?),
                "suffix" if given.bytes().is_empty() || given.bytes().contains(&b'/') => {
                    return Err(Error::new(format!("invalid suffix '{}'", given.bytes().as_bstr())));
                }
                "suffix" => config.suffixes.insert(0, (given.bytes().to_vec(), "")),
                key => config.level = key.parse().unwrap_or(config.level),
            }
        }
        if config.mode == Mode::List && config.verbose {
            return Err(Error::unsupported("-l with -v").with_hint("-l alone gives the sizes"));
        } else if config.mode == Mode::List && config.restores_origin {
            return Err(Error::unsupported("-l with -N").with_hint("`file` gives the stored name"));
        }
        Ok(config)
    }

    fn writes_files(&self) -> bool {
        !self.to_stdout && matches!(self.mode, Mode::Compress | Mode::Expand)
    }

    fn suffix_of(&self, name: &[u8]) -> Option<&(Vec<u8>, &'static str)> {
        let base = path::basename(name);
        let fits = |suffix: &[u8]| {
            let end = &base[base.len() - suffix.len()..];
            end == suffix || self.format == Format::Gzip && end.eq_ignore_ascii_case(suffix)
        };
        self.suffixes.iter().find(|(suffix, _)| base.len() > suffix.len() && fits(suffix))
    }

    fn expanded_name(&self, name: &[u8]) -> Option<Vec<u8>> {
        let (suffix, plain) = self.suffix_of(name)?;
        Some([&name[..name.len() - suffix.len()], plain.as_bytes()].concat())
    }
}

/// What ends the work on a file, or on all of them.
enum Failure {
    File(Problem),
    Fatal(Error),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::File(problem)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        if fault == Fault::Stop { Self::Fatal(Stop.into()) } else { Self::File(Problem::Data(fault)) }
    }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::File(Problem::Unreadable(errno))
    }
}

struct Run {
    config: Config,
    status: u8,
    /// The sum of what `-l` has listed, and how many files that is.
    listed: (Sizes, usize),
}

/// Takes the options that are in the program's own variables.
async fn take_defaults(p: &mut Process, args: &mut Args) -> Result<()> {
    let variables: &[&str] = match format_of(args) {
        Format::Gzip => &["GZIP"],
        Format::Bzip2 => &["BZIP", "BZIP2"],
        _ => &["XZ_OPT", "XZ_DEFAULTS"],
    };
    for &name in variables {
        let count = args.take_defaults(p, name)?;
        if name == "GZIP" && count > 0 {
            let harmless = ["fast", "best", "name", "no-name", "quiet", "verbose", "rsyncable"];
            let is_harmless = |key: &str| harmless.contains(&key) || key.parse::<u8>().is_ok();
            if let Some(given) = args.options[..count].iter().find(|given| !is_harmless(given.key)) {
                return Err(Error::usage(format!(
                    "--{}: option not valid in GZIP environment variable",
                    given.key
                )));
            } else if args.last_of(&["quiet", "verbose"]) != Some("quiet") {
                p.write_stderr(
                    b"gzip: warning: GZIP environment variable is deprecated; use an alias or script\n",
                )
                .await;
            }
        }
    }
    Ok(())
}

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    take_defaults(p, &mut args).await?;
    let mut run = Run { config: Config::new(&args)?, status: 0, listed: Default::default() };
    for name in args.operands_or_stdin() {
        let name = run.complete(p, name).await;
        if !run.config.recursive || name == b"-" {
            run.operand(p, &name).await?;
            continue;
        }
        let mut walk = Walk::new(&name, Follow::Never);
        while let Some(step) = walk.next(p).await? {
            match step {
                Step::Enter(node) if !node.metadata.is_dir() => {
                    // In a tree, files that are already as they should be are passed over in silence.
                    let is_done =
                        run.config.suffix_of(&node.path).is_some() == (run.config.mode == Mode::Compress);
                    if !is_done
                        || run.config.verbose
                        || (run.config.to_stdout && run.config.mode != Mode::Test)
                    {
                        run.operand(p, &node.path).await?;
                    }
                }
                Step::Missing(path, errno) => run.report(p, &path, &Problem::Unreadable(errno)).await,
                Step::Leave(node, Err(errno)) => run.report(p, &node.path, &Problem::Unreadable(errno)).await,
                _ => {}
            }
        }
    }
    if run.listed.1 > 1 && !run.config.quiet {
        p.write(&run.listed.0.gzip_listing(b"(totals)")).await?;
    }
    Ok(Status(run.status))
}

/// The name and time in the gzip header that `input` starts with.
async fn stored_origin(p: &mut Process, input: &mut Input) -> Result<Origin, Errno> {
    /// Room for the longest extra field, and a path.
    const MOST: usize = 72 << 10;
    let (start, mut header) = (peek(p, input, MOST).await?, hermitsh_kernel::zlib::Header::default());
    // A header that is wrong is reported when the file is read.
    let _ = header.read(start);
    let name = &start[header.name_start..][..header.name_length.saturating_sub(1)];
    Ok(Origin { name: name.into(), modified: header.modified })
}

/// Gives how many bytes were read and how many written. What came before a fault is still written.
async fn copy(
    p: &mut Process,
    reader: &mut Reader,
    mut writer: Option<Writer>,
) -> Result<(u64, u64), Failure> {
    let mut read = 0;
    let copied = loop {
        match reader.next(p, CHUNK).await {
            Ok([]) => break Ok(()),
            Ok(bytes) => {
                read += bytes.len() as u64;
                if let Some(writer) = &mut writer {
                    writer.write(p, bytes).await?;
                }
            }
            Err(fault) => break Err(fault),
        }
    };
    let written = if let Some(writer) = writer { writer.finish(p).await? } else { 0 };
    Ok(copied.map(|()| (read, written))?)
}

impl Run {
    /// `gunzip a` means `a.gz` if there is no `a`.
    async fn complete(&self, p: &Process, name: &[u8]) -> Vec<u8> {
        let config = &self.config;
        let may_lack = config.format == Format::Gzip && config.mode != Mode::Compress && name != b"-";
        let lacks = may_lack && config.suffix_of(name).is_none() && p.lstat(name).await.is_err();
        [name, if lacks { &config.suffixes[0].0 } else { b"" }].concat()
    }

    async fn report(&mut self, p: &mut Process, name: &[u8], problem: &Problem) {
        let complaint = problem.words(self.config.format, self.config.program, name);
        if !(complaint.is_warning && self.config.quiet) {
            p.write_stderr(complaint.text.as_bytes()).await;
        } else if matches!(problem, Problem::UnknownSuffix) && self.config.format == Format::Gzip {
            return;
        }
        // For gzip and xz, 2 is only a warning.
        let is_worst = self.config.format != Format::Bzip2 && [self.status, complaint.status].contains(&1);
        self.status = if is_worst { 1 } else { self.status.max(complaint.status) };
    }

    async fn operand(&mut self, p: &mut Process, name: &[u8]) -> Result<()> {
        match self.file(p, name).await {
            Ok(()) => {}
            Err(Failure::File(problem)) => self.report(p, name, &problem).await,
            Err(Failure::Fatal(error)) => return Err(error),
        }
        Ok(())
    }

    async fn file(&mut self, p: &mut Process, name: &[u8]) -> Result<(), Failure> {
        let in_place = self.config.writes_files() && name != b"-";
        if name != b"-" {
            self.check_kind(p, name).await?;
        }
        let mut input = p.open_input(name).await?;
        let metadata = input.descriptor().metadata(p).await?;
        if self.config.mode != Mode::Compress {
            self.refuse_foreign(p, name, &mut input).await?;
        }
        if !in_place {
            let stdout = matches!(self.config.mode, Mode::Compress | Mode::Expand).then(|| p.fd(1).cloned());
            let sizes = self.convert(p, name, input, &metadata, stdout.transpose()?).await?;
            return Ok(self.summarize(p, name, b"stdout", sizes).await?);
        }
        let (mut output, mut modified) = (self.output_name(p, name, &mut input).await?, metadata.modified);
        if self.config.restores_origin && self.config.mode == Mode::Expand {
            let origin = stored_origin(p, &mut input).await?;
            if !matches!(path::basename(&origin.name), b"" | b"." | b".." | b"/") {
                output.truncate(output.len() - path::basename(&output).len());
                output.extend(path::basename(&origin.name));
            }
            if origin.modified > 0 {
                modified = Timestamp { seconds: origin.modified.into(), nanos: 0 };
            }
            // Even -f must not remove the input to make room for what it holds.
            if p.lstat(&output).await.is_ok_and(|there| there.is_same_file(&metadata)) || output == name {
                return Err(Problem::Exists(output).into());
            }
        }
        let descriptor = self.create(p, &output).await?;
        let sizes = match self.convert(p, name, input, &metadata, Some(descriptor)).await {
            Ok(sizes) => sizes,
            Err(failure) => {
                let _ = p.fs().unlink(&output).await;
                return Err(failure);
            }
        };
        let unwritable = |errno| Problem::Unwritable(output.clone(), errno);
        p.fs().set_times(&output, Some(metadata.accessed), Some(modified), true).await.map_err(unwritable)?;
        p.fs().chmod(&output, metadata.mode & 0o7777).await.map_err(unwritable)?;
        if !self.config.keep {
            p.fs().unlink(name).await?;
        }
        Ok(self.summarize(p, name, &output, sizes).await?)
    }

    /// The real gzip and xz expand some other programs' files too.
    async fn refuse_foreign(&self, p: &mut Process, name: &[u8], input: &mut Input) -> Result<(), Failure> {
        let start = peek(p, input, Format::MAGIC_LEN).await?;
        let program = if start.starts_with(b"PK\x03\x04") { Some("zip") } else { foreign_compressor(start) };
        match (self.config.format, program) {
            (Format::Gzip, Some(program @ ("compress" | "pack" | "zip")))
            | (Format::Xz, Some(program @ ("lzma" | "lzip"))) => {
                let what = format!("{}: compression by {program}", words::shown(self.config.format, name));
                let refusal = Error::unsupported(what);
                let refusal = if program == "zip" { refusal.with_hint("use unzip -p") } else { refusal };
                Err(refusal.into())
            }
            _ => Ok(()),
        }
    }

    async fn check_kind(&self, p: &Process, name: &[u8]) -> Result<(), Failure> {
        let config = &self.config;
        let is_careful =
            config.writes_files() && !config.force && !(config.keep && config.format == Format::Xz);
        let metadata = if is_careful { p.lstat(name).await? } else { p.stat(name).await? };
        Err(Failure::File(match metadata {
            _ if metadata.is_dir() => Problem::Directory,
            _ if metadata.is_symlink() => Problem::Symlink,
            _ if !metadata.is_file() && config.writes_files() => Problem::Special,
            Metadata { links: links @ 2.., .. } if is_careful => Problem::Linked(links - 1),
            _ => return Ok(()),
        }))
    }

    async fn output_name(
        &mut self,
        p: &mut Process,
        name: &[u8],
        input: &mut Input,
    ) -> Result<Vec<u8>, Failure> {
        let format = self.config.format;
        if self.config.mode == Mode::Compress {
            return match self.config.suffix_of(name) {
                Some((suffix, _)) if !(self.config.force && format == Format::Gzip) => {
                    Err(Problem::HasSuffix(name[name.len() - suffix.len()..].to_vec()).into())
                }
                _ => Ok([name, &self.config.suffixes[0].0].concat()),
            };
        }
        let start = peek(p, input, Format::MAGIC_LEN).await?;
        let is_foreign = start.len() > 1 && Format::detect(start) != Some(format);
        match (self.config.expanded_name(name), format) {
            (Some(_), Format::Gzip) | (_, Format::Xz) if is_foreign => Err(Fault::WrongFormat.into()),
            (Some(output), _) => Ok(output),
            (None, Format::Bzip2) => {
                self.report(p, name, &Problem::UnknownSuffix).await;
                Ok([name, b".out"].concat())
            }
            (None, _) => Err(Problem::UnknownSuffix.into()),
        }
    }

    async fn create(&self, p: &Process, output: &[u8]) -> Result<Descriptor, Problem> {
        if self.config.force {
            // If this fails, so does the opening, with the words for it.
            let _ = p.fs().unlink(output).await;
        }
        p.open(output, OpenOptions { mode: 0o600, ..OpenOptions::CREATE_NEW }).await.map_err(|errno| {
            match errno {
                Errno::EEXIST => Problem::Exists(output.to_vec()),
                _ => Problem::Unwritable(output.to_vec(), errno),
            }
        })
    }

    async fn convert(
        &mut self,
        p: &mut Process,
        name: &[u8],
        mut input: Input,
        metadata: &Metadata,
        output: Option<Descriptor>,
    ) -> Result<Sizes, Failure> {
        /// A gzip file's fixed header and its trailer.
        const FRAME: u64 = 18;
        let (config, mut sizes) = (&self.config, Sizes::default());
        let (mut reader, encoder);
        if config.mode == Mode::Compress {
            let mut origin = Origin::default();
            if config.stores_origin && metadata.is_file() {
                origin.modified = metadata.modified.seconds.try_into().unwrap_or(0);
                origin.name = if name == b"-" { Vec::new() } else { path::basename(name).to_vec() };
            }
            sizes.overhead = FRAME + if origin.name.is_empty() { 0 } else { origin.name.len() as u64 + 1 };
            encoder = Some(Encoder::new(config.format, config.level, &origin, p.meter())?);
            reader = Reader::new(input, None, false);
        } else {
            if config.verbose || config.mode == Mode::List {
                let mut header = hermitsh_kernel::zlib::Header::default();
                // A header that is wrong is reported when the file is read.
                let _ = header.read(peek(p, &mut input, 1024).await?);
                sizes.overhead = FRAME + header.name_length as u64;
            }
            let copies = config.force
                && match config.mode {
                    Mode::Expand => config.to_stdout || name == b"-",
                    mode => mode == Mode::Test && config.format == Format::Gzip,
                };
            (reader, encoder) = (Reader::new(input, Some(config.format), copies), None);
        }
        let writer = output.map(|output| Writer::new(p, output, b"write error", encoder));
        let written;
        (sizes.plain, written) = copy(p, &mut reader, writer).await?;
        sizes.packed = if config.mode == Mode::Compress { written } else { reader.consumed };
        if reader.has_garbage {
            self.report(p, name, &Problem::Garbage).await;
        }
        Ok(sizes)
    }

    async fn summarize(&mut self, p: &mut Process, name: &[u8], output: &[u8], sizes: Sizes) -> Result<()> {
        let config = &self.config;
        if config.mode == Mode::List {
            return self.list(p, name, sizes).await;
        } else if !config.verbose {
            return Ok(());
        }
        let shown = words::shown(config.format, name);
        let line = match (config.format, config.mode) {
            (Format::Gzip, Mode::Test) if name == b"-" => " OK".into(),
            (Format::Gzip, Mode::Test) => format!("{shown}:\t OK"),
            (Format::Gzip, Mode::Expand) if name == b"-" => return Ok(()),
            (Format::Gzip, _) if name == b"-" => sizes.gzip_ratio(),
            (Format::Gzip, _) => {
                let verb = if config.keep { "created" } else { "replaced with" };
                format!("{shown}:\t{} -- {verb} {}", sizes.gzip_ratio(), output.as_bstr())
            }
            (Format::Bzip2, Mode::Compress) => format!("  {:9}{}", shown + ": ", sizes.bzip2_summary()),
            (Format::Bzip2, Mode::Test) => format!("  {:9}ok", shown + ": "),
            (Format::Bzip2, _) => format!("  {:9}done", shown + ": "),
            (Format::Xz | Format::Zstd, _) => format!("{shown}: {}", sizes.xz_summary()),
        };
        p.write_stderr((line + "\n").as_bytes()).await;
        Ok(())
    }

    async fn list(&mut self, p: &mut Process, name: &[u8], sizes: Sizes) -> Result<()> {
        let (sum, count) = self.listed;
        if count == 0 && !self.config.quiet {
            p.write(b"         compressed        uncompressed  ratio uncompressed_name\n").await?;
        }
        // gzip takes only the last file's header from the total.
        self.listed =
            (Sizes { packed: sum.packed + sizes.packed, plain: sum.plain + sizes.plain, ..sizes }, count + 1);
        let plain = self.config.expanded_name(name);
        p.write(&sizes.gzip_listing(plain.as_deref().unwrap_or(if name == b"-" { b"stdout" } else { name })))
            .await
    }
}
