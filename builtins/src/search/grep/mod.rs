//! `grep`, `egrep` and `fgrep`: print the lines that match patterns.

mod options;
mod print;

use bstr::ByteSlice;
use std::io::SeekFrom;

use hermitsh_engines::regex::Syntax;
use hermitsh_kernel::{Args, Descriptor, Errno, Kind, Metadata, OpenOptions, Process, Result, Spec, Status};

pub use self::options::SPEC;
use self::options::{Config, Directories, Report};
use self::print::Printer;
use super::scan::{Nul, Scanner};
use crate::common::walk::{Cursor, Stride};

pub const EGREP: Spec =
    SPEC.named("egrep", "grep -E: print the lines that match extended regular expressions");
pub const FGREP: Spec = SPEC.named("fgrep", "grep -F: print the lines that hold given strings");

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    if args.has("version") {
        p.write(SPEC.version_text().as_bytes()).await?;
        return Ok(Status::SUCCESS);
    }
    let implied = match args.spec().name {
        "egrep" => Some(Syntax::GrepExtended),
        "fgrep" => Some(Syntax::Fixed),
        _ => None,
    };
    let config = Config::new(p, &mut args, implied).await?;
    for warning in config.selection.regex.warnings() {
        p.warn(format!("warning: {warning}")).await;
    }
    if let Some(color) =
        p.env().get("GREP_COLOR").filter(|color| config.format.colors.marks_matches_with(color))
    {
        let color = color.as_bstr();
        p.warn(format!("warning: GREP_COLOR='{color}' is deprecated; use GREP_COLORS='mt={color}'")).await;
    }
    if config.selection.max_count == 0 && config.report != Report::FilesWithout {
        return Ok(Status::FAILURE);
    }
    let output = match p.fd(1) {
        Ok(stdout) if config.report == Report::Lines && config.selection.max_count > 1 => {
            stdout.metadata(p).await.ok().filter(Metadata::is_file)
        }
        _ => None,
    };
    let several = args.operands.len() > 1;
    let mut search =
        Search { config: &config, output, several, matched: false, failed: false, printed: false };
    if args.operands.is_empty() && config.directories == Directories::Recurse {
        search.tree(p, b"").await?;
    } else {
        for name in args.operands_or_stdin() {
            if !search.is_settled() {
                search.operand(p, name).await?;
            }
        }
    }
    Ok(if search.failed && !search.is_settled() { Status(2) } else { Status::from_success(search.matched) })
}

struct Search<'a> {
    config: &'a Config,
    /// The file that lines are being written to, which it would never end to read.
    output: Option<Metadata>,
    several: bool,
    matched: bool,
    failed: bool,
    printed: bool,
}

impl Search<'_> {
    fn is_settled(&self) -> bool {
        self.matched && self.config.report == Report::Nothing
    }

    async fn fail(&mut self, p: &mut Process, name: &[u8], reason: &str) -> Result<()> {
        self.failed = true;
        if !self.config.silent {
            Box::pin(p.complain(name, reason)).await;
        }
        Ok(())
    }

    async fn operand(&mut self, p: &mut Process, name: &[u8]) -> Result<()> {
        let config = self.config;
        if name == b"-" {
            return match p.fd(0).cloned() {
                Ok(stdin) => self.input(p, stdin, &config.label, self.several).await,
                Err(errno) => self.fail(p, &config.label, errno.message()).await,
            };
        }
        let metadata = match p.stat(name).await {
            Ok(metadata) => metadata,
            Err(errno) => return self.fail(p, name, errno.message()).await,
        };
        let filter = if metadata.is_dir() { &config.subdirectories } else { &config.files };
        match (metadata.kind, config.directories) {
            _ if !filter.admits(name, p.meter())? => Ok(()),
            (Kind::Directory, Directories::Skip) => Ok(()),
            (Kind::Directory, Directories::Recurse) => Box::pin(self.tree(p, name)).await,
            (Kind::Device | Kind::Fifo | Kind::Socket, _) if config.read_devices == Some(false) => Ok(()),
            _ => self.file(p, name, self.several).await,
        }
    }

    async fn tree(&mut self, p: &mut Process, root: &[u8]) -> Result<()> {
        let extra_slashes = root.iter().rev().take_while(|&&byte| byte == b'/').count().saturating_sub(1);
        let mut walk = Cursor::new(&root[..root.len() - extra_slashes]);
        let entered = match p.stat(walk.path()).await {
            Ok(metadata) => walk.enter(p, &metadata).await?,
            Err(errno) => Err(errno),
        };
        if let Err(errno) = entered {
            return self.fail(p, walk.path(), errno.message()).await;
        }
        while let Some(step) = walk.step().filter(|_| !self.is_settled()) {
            p.tick().await;
            if let Stride::Entry(metadata) = step
                && let Err(errno) = self.entry(p, &mut walk, metadata).await?
            {
                self.fail(p, walk.path(), errno.message()).await?;
            }
        }
        Ok(())
    }

    async fn entry(
        &mut self,
        p: &mut Process,
        walk: &mut Cursor,
        metadata: Metadata,
    ) -> Result<Result<(), Errno>> {
        let config = self.config;
        let metadata =
            if metadata.is_symlink() && config.follow { p.stat(walk.path()).await } else { Ok(metadata) };
        let filter = if metadata.as_ref().is_ok_and(Metadata::is_dir) {
            &config.subdirectories
        } else {
            &config.files
        };
        if !filter.admits(walk.name(), p.meter())? {
            return Ok(Ok(()));
        }
        match metadata {
            Err(errno) => return Ok(Err(errno)),
            Ok(directory) if directory.is_dir() && walk.ancestor(&directory).is_none() => {
                return Ok(walk.enter(p, &directory).await?);
            }
            Ok(Metadata { kind: Kind::Directory, .. }) if !config.silent => {
                p.complain(walk.path(), "warning: recursive directory loop").await;
            }
            Ok(Metadata { kind: Kind::Directory | Kind::Symlink, .. }) => {}
            Ok(file) if file.is_file() || config.read_devices == Some(true) => {
                self.file(p, walk.path(), true).await?
            }
            Ok(_) => {}
        }
        Ok(Ok(()))
    }

    async fn file(&mut self, p: &mut Process, name: &[u8], named: bool) -> Result<()> {
        match p.open(name, OpenOptions::READ).await {
            Ok(descriptor) => self.input(p, descriptor, name, named).await,
            Err(errno) => self.fail(p, name, errno.message()).await,
        }
    }

    async fn input(
        &mut self,
        p: &mut Process,
        descriptor: Descriptor,
        name: &[u8],
        named: bool,
    ) -> Result<()> {
        let config = self.config;
        let name_shown = config.with_names.unwrap_or(named).then_some(name);
        let mut printer = Printer { config, name: name_shown, width: 0, withheld: false };
        if self.output.is_some() || config.format.initial_tab {
            let file = descriptor.metadata(p).await.ok().filter(Metadata::is_file);
            if file
                .as_ref()
                .zip(self.output.as_ref())
                .is_some_and(|(input, output)| input.is_same_file(output))
            {
                return self.fail(p, name, "input file is also the output").await;
            }
            if config.format.initial_tab {
                let largest =
                    file.map_or(i64::MAX as u64, |file| file.size + u64::from(config.selection.numbered));
                printer.width = largest.to_string().len();
            }
        }
        let mut scanner = Scanner::new(p, descriptor.clone(), &config.selection, config.nul);
        self.lines(p, &mut scanner, &mut printer).await?;
        if let Some(errno) = scanner.error {
            self.fail(p, name, errno.message()).await?;
        }
        if scanner.count == config.selection.max_count {
            // With `-m`, the next reader of a file goes on from the last selected line. A pipe cannot.
            let unread = scanner.bytes_read() - scanner.selected_end;
            let _ = descriptor.seek(p, SeekFrom::Current(-unread.cast_signed())).await;
        }
        let count =
            if config.nul == Nul::EndsInput && scanner.first_nul.is_some() { 0 } else { scanner.count };
        self.matched |= count > 0;
        match config.report {
            Report::Lines if printer.withheld && config.nul == Nul::EndsLine => {
                p.complain(name, "binary file matches").await;
            }
            Report::Count => printer.count(p.out(), count),
            Report::FilesWith if count > 0 => printer.name_alone(p.out(), name),
            Report::FilesWithout if count == 0 => printer.name_alone(p.out(), name),
            _ => {}
        }
        p.drain().await
    }

    async fn lines(
        &mut self,
        p: &mut Process,
        scanner: &mut Scanner<'_>,
        printer: &mut Printer<'_>,
    ) -> Result<()> {
        while let Some(line) = scanner.next(p).await? {
            match self.config.report {
                Report::Count => p.tick().await,
                Report::Lines if scanner.first_nul.is_none() => {
                    if std::mem::replace(&mut self.printed, true) && line.starts_group {
                        printer.group_separator(p.out());
                    }
                    printer.line(p, &line, &scanner.buffer()[line.span.clone()]).await?;
                    if self.config.line_buffered {
                        p.flush().await?;
                    }
                }
                _ => {
                    (printer.withheld, self.printed) = (true, true);
                    break;
                }
            }
        }
        Ok(())
    }
}
