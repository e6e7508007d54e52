//! `zstd`, `unzstd` and `zstdcat`.

use bstr::ByteSlice;
use hermitsh_kernel::{
    Args, Descriptor, Errno, Error, Input, Metadata, OpenOptions, Process, Result, Status,
};

use super::words::{Problem, Sizes, shown};
use super::{Failure, Mode};
use crate::archive::codec::{Encoder, Fault, Format, Origin};
use crate::archive::stream::{Reader, Writer, peek};
use crate::common::walk::{Follow, Step, Walk};

/// zstd expands the others' files too.
const READABLE: [Format; 3] = [Format::Zstd, Format::Gzip, Format::Xz];

#[derive(Clone, Copy, PartialEq)]
enum Destination<'a> {
    Stdout,
    Named(&'a [u8]),
    /// A file named after the input, or standard output for standard input.
    Beside,
}

struct Run<'a> {
    mode: Mode,
    destination: Destination<'a>,
    force: bool,
    removes: bool,
    /// 0 says nothing, 1 errors, and 2 warnings and sizes too.
    verbosity: usize,
    /// Whether to sum up all the files in one line.
    has_many: bool,
    /// The sum of the files that are done, and how many those are.
    done: (Sizes, usize),
    status: Status,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (program, names) = (args.spec().name, args.operands_or_stdin());
    let mut run = Run {
        mode: match args.last_of(&["compress", "decompress", "test"]) {
            Some("test") => Mode::Test,
            Some("compress") => Mode::Compress,
            None if program == "zstd" => Mode::Compress,
            _ => Mode::Expand,
        },
        destination: match (args.last_of(&["stdout", "o"]), args.value("o")) {
            (Some("o"), Some(name)) => Destination::Named(name),
            (None, _) if program != "zstdcat" => Destination::Beside,
            _ => Destination::Stdout,
        },
        force: args.has("force") || program == "zstdcat",
        removes: args.last_of(&["rm", "keep"]) == Some("rm"),
        verbosity: (2 + args.count("verbose")).saturating_sub(args.count("quiet")),
        has_many: names.len() > 1 || args.has("r"),
        done: Default::default(),
        status: Status::SUCCESS,
    };
    args.number::<u32>("threads", "number of threads")?;
    if run.has_many && matches!(run.destination, Destination::Named(_)) {
        return Err(Error::unsupported("-o with several files").with_hint("use -c and a redirection"));
    }
    for name in names {
        if !args.has("r") || name == b"-" {
            run.operand(p, name).await?;
            continue;
        }
        let mut walk = Walk::new(name, Follow::Never);
        while let Some(step) = walk.next(p).await? {
            match step {
                Step::Enter(node) if !node.metadata.is_dir() => run.operand(p, &node.path).await?,
                Step::Missing(path, errno) => run.report(p, &path, Problem::Unreadable(errno)).await,
                Step::Leave(node, Err(errno)) => run.report(p, &node.path, Problem::Unreadable(errno)).await,
                _ => {}
            }
        }
    }
    if let (sizes, count @ 1..) = run.done
        && run.has_many
    {
        let line = match (run.mode, sizes.zstd_summary()) {
            (Mode::Compress, (ratio, sizes)) => format!("{count:3} files compressed :{ratio} ({sizes})"),
            _ => format!("{count} files decompressed : {:6} bytes total ", sizes.plain),
        };
        run.say(p, line).await;
    }
    Ok(run.status)
}

impl Run<'_> {
    async fn say(&self, p: &mut Process, line: String) {
        if self.verbosity >= 2 && self.destination != Destination::Stdout {
            p.write_stderr((line + "\n").as_bytes()).await;
        }
    }

    async fn report(&mut self, p: &mut Process, name: &[u8], problem: Problem) {
        let complaint = problem.words(Format::Zstd, "zstd", name);
        if self.verbosity > usize::from(complaint.is_warning) {
            p.write_stderr(complaint.text.as_bytes()).await;
        }
        self.status = Status::FAILURE;
    }

    async fn operand(&mut self, p: &mut Process, name: &[u8]) -> Result<()> {
        let (sizes, output) = match self.file(p, name).await {
            Ok(done) => done,
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::File(problem)) => {
                self.report(p, name, problem).await;
                return Ok(());
            }
        };
        let (sum, count) = self.done;
        self.done =
            (Sizes { packed: sum.packed + sizes.packed, plain: sum.plain + sizes.plain, ..sum }, count + 1);
        let (name, (ratio, both)) = (shown(Format::Zstd, name), sizes.zstd_summary());
        let line = match (self.mode, output) {
            _ if self.has_many => return Ok(()),
            (Mode::Compress, Some(output)) => format!("{name:20} :{ratio}   ({both}, {}) ", output.as_bstr()),
            (Mode::Expand, Some(_)) | (Mode::Test, _) => format!("{name:20}: {} bytes ", sizes.plain),
            _ => return Ok(()),
        };
        self.say(p, line).await;
        Ok(())
    }

    /// Gives the sizes, and the name of the file that was written.
    async fn file(&self, p: &mut Process, name: &[u8]) -> Result<(Sizes, Option<Vec<u8>>), Failure> {
        if name != b"-" && p.stat(name).await?.is_dir() {
            return Err(Problem::Directory.into());
        } else if name != b"-"
            && !self.force
            && p.lstat(name).await?.is_symlink()
            && p.stat(name).await?.is_file()
        {
            return Err(Problem::Symlink.into());
        }
        let output = self.output_name(name)?;
        let input = p.open_input(name).await?;
        let source = input.descriptor().metadata(p).await?;
        let Some(output) = output else {
            let stdout = (self.mode != Mode::Test).then(|| p.fd(1).cloned()).transpose()?;
            return Ok((self.convert(p, input, stdout, self.force).await?, None));
        };
        let is_like_source = name != b"-" && source.is_file();
        let descriptor = self.create(p, &output, &source, if is_like_source { 0o600 } else { 0o666 }).await?;
        let is_file = descriptor.metadata(p).await?.is_file();
        let sizes = self.convert(p, input, Some(descriptor), false).await;
        if sizes.is_err() && is_file {
            let _ = p.fs().unlink(&output).await;
        }
        let sizes = sizes?;
        if is_file && is_like_source {
            let unwritable = |errno| Problem::Unwritable(output.clone(), errno);
            p.fs().set_times(&output, None, Some(source.modified), true).await.map_err(unwritable)?;
            p.fs().chmod(&output, source.mode & 0o7777).await.map_err(unwritable)?;
        }
        if self.removes && is_like_source {
            p.fs().unlink(name).await?;
        }
        Ok((sizes, Some(output)))
    }

    fn output_name(&self, name: &[u8]) -> Result<Option<Vec<u8>>, Problem> {
        Ok(match (self.destination, self.mode) {
            (Destination::Stdout, _) | (_, Mode::Test) => None,
            (Destination::Named(output), _) => Some(output.into()),
            _ if name == b"-" => None,
            (_, Mode::Compress) => Some([name, b".zst"].concat()),
            _ => {
                let expanded =
                    READABLE.iter().flat_map(|format| format.suffixes()).find_map(|(suffix, plain)| {
                        let stem = name.strip_suffix(suffix.as_bytes()).filter(|stem| !stem.is_empty())?;
                        Some([stem, plain.as_bytes()].concat())
                    });
                Some(expanded.ok_or(Problem::UnknownSuffix)?)
            }
        })
    }

    async fn create(
        &self,
        p: &Process,
        output: &[u8],
        source: &Metadata,
        mode: u32,
    ) -> Result<Descriptor, Failure> {
        let options = match p.stat(output).await {
            Ok(old) if old.is_file() && old.is_same_file(source) => {
                return Err(Error::new(
                    "Refusing to open an output file which will overwrite the input file",
                )
                .into());
            }
            Ok(old) if !old.is_file() => OpenOptions::WRITE,
            _ => {
                if self.force {
                    // If this fails, so does the opening, with the words for it.
                    let _ = p.fs().unlink(output).await;
                }
                OpenOptions { mode, ..OpenOptions::CREATE_NEW }
            }
        };
        Ok(p.open(output, options).await.map_err(|errno| match errno {
            Errno::EEXIST => Problem::Exists(output.to_vec()),
            _ => Problem::Unwritable(output.to_vec(), errno),
        })?)
    }

    /// With `copies_plain`, what is not compressed is passed on as it is.
    async fn convert(
        &self,
        p: &mut Process,
        mut input: Input,
        output: Option<Descriptor>,
        copies_plain: bool,
    ) -> Result<Sizes, Failure> {
        let (mut reader, encoder);
        if self.mode == Mode::Compress {
            encoder = Some(Encoder::new(
                Format::Zstd,
                Format::Zstd.default_level(),
                &Origin::default(),
                p.meter(),
            )?);
            reader = Reader::new(input, None, false);
        } else {
            let start = peek(p, &mut input, Format::MAGIC_LEN).await?;
            if start.is_empty() {
                return Err(Fault::Truncated.into());
            }
            let format =
                Format::detect(start).filter(|format| READABLE.contains(format)).unwrap_or(Format::Zstd);
            (reader, encoder) = (Reader::new(input, Some(format), copies_plain && output.is_some()), None);
        }
        let writer = output.map(|output| Writer::new(p, output, b"write error", encoder));
        let (plain, written) = super::copy(p, &mut reader, writer).await?;
        if reader.has_garbage {
            return Err(Problem::Garbage.into());
        }
        Ok(Sizes {
            plain,
            packed: if self.mode == Mode::Compress { written } else { reader.consumed },
            overhead: 0,
        })
    }
}
