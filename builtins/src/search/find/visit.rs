//! Walks the starting points, and evaluates the expression for each file.

use hermitsh_engines::quote;
use hermitsh_kernel::{
    Errno, Error, Metadata, Metering, OpenOptions, Output, Process, Result, Status, Stop, path,
};

use super::command::Runner;
use super::expression::{
    Action, Destination, Expression, Follow, ModeMatch, Operation, Test, nanoseconds, type_letter,
};
use super::format;
use crate::common::walk::{Cursor, Stride};

pub struct File<'a> {
    pub path: &'a [u8],
    /// The starting point that it was found under.
    pub root: &'a [u8],
    pub depth: usize,
    pub metadata: &'a Metadata,
}

impl File<'_> {
    /// Its metadata, with the true size and blocks even if it is lazy.
    pub async fn measured(&self, p: &Process) -> Result<Metadata> {
        p.fs().measured(self.metadata).await.map_err(|errno| Error::about(quote::curly(self.path), errno))
    }
}

pub struct Finder<'a> {
    expression: &'a Expression,
    references: Vec<Metadata>,
    outputs: Vec<Output>,
    runners: Vec<Runner<'a>>,
    pruned: bool,
    pub quit: bool,
    pub status: Status,
}

/// Describes a file, or what it leads to if it is a link that is to be followed and is not broken.
async fn examine(p: &Process, path: &[u8], follow: bool) -> Result<Metadata, Errno> {
    match if follow { p.stat(path).await } else { Err(Errno::ENOENT) } {
        Err(Errno::ENOENT | Errno::ENOTDIR) => p.lstat(path).await,
        followed => followed,
    }
}

impl<'a> Finder<'a> {
    pub async fn new(p: &Process, expression: &'a Expression) -> Result<Self> {
        let (mut references, mut outputs) = (Vec::new(), Vec::new());
        for name in &expression.references {
            let found = examine(p, name, expression.settings.follow != Follow::Never).await;
            references.push(found.map_err(|errno| Error::about(quote::curly(name), errno))?);
        }
        for name in &expression.outputs {
            let opened = if name == b"/dev/stderr" {
                p.fd(2).cloned()
            } else {
                p.open(name, OpenOptions::WRITE).await
            };
            outputs.push(Output::new(p, opened.map_err(|errno| Error::about(quote::curly(name), errno))?));
        }
        let runners: Vec<_> = expression.commands.iter().map(Runner::new).collect();
        runners.iter().try_for_each(|runner| runner.check_path(p))?;
        Ok(Self {
            expression,
            references,
            outputs,
            runners,
            pruned: false,
            quit: false,
            status: Status::SUCCESS,
        })
    }

    pub async fn finish(mut self, p: &mut Process) -> Result<Status> {
        for output in &mut self.outputs {
            output.flush(p).await?;
        }
        for runner in &mut self.runners {
            runner.flush(p).await?;
        }
        Ok(if self.runners.iter().any(|runner| runner.failed) { Status::FAILURE } else { self.status })
    }

    async fn fail(&mut self, p: &mut Process, path: &[u8], errno: Errno) {
        self.status = Box::pin(p.complain(quote::curly(path), errno)).await;
    }

    pub async fn search(&mut self, p: &mut Process, root: &[u8]) -> Result<()> {
        let settings = &self.expression.settings;
        let top = match examine(p, root, settings.follow != Follow::Never).await {
            Ok(metadata) => metadata,
            Err(errno) => {
                self.fail(p, root, errno).await;
                return Ok(());
            }
        };
        let device = settings.one_device.then_some(top.device);
        let mut walk = Cursor::new(root);
        let mut next = Some(Stride::Entry(top));
        while let Some(step) = next.filter(|_| !self.quit) {
            match step {
                Stride::Entry(link) if link.is_symlink() && settings.follow == Follow::Always => {
                    match Box::pin(examine(p, walk.path(), true)).await {
                        Ok(target) => self.arrive(p, &mut walk, root, &target, device).await?,
                        Err(errno) => self.fail(p, walk.path(), errno).await,
                    }
                }
                Stride::Entry(metadata) => self.arrive(p, &mut walk, root, &metadata, device).await?,
                Stride::Leave(directory) if settings.contents_first => {
                    self.visit(p, &walk, root, &directory).await?
                }
                Stride::Leave(_) => {}
            }
            p.drain().await?;
            next = walk.step();
        }
        Ok(())
    }

    async fn arrive(
        &mut self,
        p: &mut Process,
        walk: &mut Cursor,
        root: &[u8],
        metadata: &Metadata,
        device: Option<u64>,
    ) -> Result<()> {
        let settings = &self.expression.settings;
        if metadata.is_dir()
            && settings.follow == Follow::Always
            && let Some(ancestor) = walk.ancestor(metadata)
        {
            let (here, there) = (quote::curly(walk.path()), quote::curly(ancestor));
            self.status = p
                .warn(format!(
                    "File system loop detected; {here} is part of the same file system loop as {there}."
                ))
                .await;
            return Ok(());
        }
        let descends = metadata.is_dir()
            && settings.max_depth.is_none_or(|most| walk.depth() < most)
            && device.is_none_or(|device| device == metadata.device);
        self.pruned = false;
        if !(descends && settings.contents_first) {
            self.visit(p, walk, root, metadata).await?;
        }
        if descends
            && !self.pruned
            && !self.quit
            && let Err(errno) = Box::pin(walk.enter(p, metadata)).await?
        {
            if !(errno == Errno::ENOENT && settings.ignore_missing) {
                self.fail(p, walk.path(), errno).await;
            }
            if settings.contents_first {
                self.visit(p, walk, root, metadata).await?;
            }
        }
        Ok(())
    }

    async fn visit(
        &mut self,
        p: &mut Process,
        walk: &Cursor,
        root: &[u8],
        metadata: &Metadata,
    ) -> Result<()> {
        let file = File { path: walk.path(), root, depth: walk.depth(), metadata };
        if file.depth < self.expression.settings.min_depth {
            return Ok(());
        }
        let (mut next, mut value) = (0, true);
        while let Some(operation) = self.expression.operations.get(next).filter(|_| !self.quit) {
            next += 1;
            p.meter().spend(1)?;
            match operation {
                Operation::JumpIf(wanted, target) => next = if value == *wanted { *target } else { next },
                Operation::Not => value = !value,
                Operation::Test(test) => {
                    value = match self.decide(test, &file, p.meter())? {
                        Some(answer) => answer,
                        None => Box::pin(self.investigate(p, test, &file)).await?,
                    };
                }
                Operation::Action(Action::Print(None, end)) => {
                    p.out().extend_from_slice(file.path);
                    p.out().push(*end);
                    p.drain().await?;
                    value = true;
                }
                Operation::Action(action) => value = Box::pin(self.act(p, action, &file)).await?,
            }
        }
        Ok(())
    }

    /// The value of a test, if it needs nothing more from the filesystem.
    fn decide(&self, test: &Test, file: &File<'_>, meter: &dyn Metering) -> Result<Option<bool>, Stop> {
        let metadata = file.metadata;
        let within = |value: i128, after: &i128, until: &i128| *after < value && value <= *until;
        Ok(Some(match test {
            Test::Constant(value) => *value,
            Test::Name(glob) => glob.matches(path::basename(file.path), meter)?,
            Test::Path(glob) => glob.matches(file.path, meter)?,
            Test::Regex(regex) => regex.is_match(file.path, meter)?,
            Test::Type(letters) => letters.contains(&type_letter(metadata.kind)),
            Test::Mode { kind, file, directory } => {
                let wanted = if metadata.is_dir() { *directory } else { *file };
                match kind {
                    ModeMatch::Exactly => metadata.mode == wanted,
                    ModeMatch::AllOf => metadata.mode & wanted == wanted,
                    ModeMatch::AnyOf => metadata.mode & wanted != 0 || wanted == 0,
                }
            }
            Test::Links(bound) => bound.admits(metadata.links.into()),
            Test::Inode(bound) => bound.admits(metadata.inode),
            Test::Owner(bound) => bound.admits(metadata.owner.into()),
            Test::Time(clock, after, until) => within(nanoseconds(clock.of(metadata)), after, until),
            Test::Used(least, beyond) => {
                let unused = nanoseconds(metadata.accessed) - nanoseconds(metadata.changed);
                unused >= 0 && (*least..*beyond).contains(&unused)
            }
            Test::Newer { clock, reference, theirs } => {
                clock.of(metadata) > theirs.of(&self.references[*reference])
            }
            Test::SameFile(reference) => metadata.is_same_file(&self.references[*reference]),
            Test::LinkTarget(_) | Test::OtherType(_) | Test::Size { .. } | Test::Empty | Test::Rights(_) => {
                return Ok(None);
            }
        }))
    }

    async fn investigate(&mut self, p: &mut Process, test: &Test, file: &File<'_>) -> Result<bool> {
        let follows = match self.expression.settings.follow {
            Follow::StartingPoints => file.depth == 0,
            follow => follow == Follow::Always,
        };
        let answer = match test {
            Test::LinkTarget(glob) if file.metadata.is_symlink() => match p.fs().read_link(file.path).await {
                Ok(target) => Ok(glob.matches(&target, p.meter())?),
                Err(errno) => Err(errno),
            },
            Test::OtherType(letters) => {
                examine(p, file.path, !follows).await.map(|other| letters.contains(&type_letter(other.kind)))
            }
            Test::Size { units, unit } => {
                p.fs().exact_size(file.metadata).await.map(|size| units.admits(size.div_ceil(*unit)))
            }
            Test::Empty if file.metadata.is_dir() => {
                p.fs().read_dir(file.path).await.map(|entries| entries.is_empty())
            }
            Test::Empty if file.metadata.is_file() => {
                p.fs().exact_size(file.metadata).await.map(|size| size == 0)
            }
            Test::Rights(rights) => {
                let refused = *rights == 2 && p.fs().is_read_only(file.path).await
                    || *rights == 4 && p.fs().withholds(file.path).await;
                Ok(!refused && p.stat(file.path).await.is_ok_and(|target| target.permits(*rights)))
            }
            _ => Ok(false),
        };
        if let Err(errno) = answer {
            self.fail(p, file.path, errno).await;
        }
        Ok(answer == Ok(true))
    }

    async fn act(&mut self, p: &mut Process, action: &Action, file: &File<'_>) -> Result<bool> {
        let mut text = Vec::new();
        match action {
            Action::Print(destination, end) => {
                self.write(p, *destination, &[file.path, &[*end]].concat()).await?
            }
            Action::Format(destination, format) => {
                format.write(p, file, &mut text).await?;
                self.write(p, *destination, &text).await?;
            }
            Action::List(destination) => {
                format::list(p, file, &mut text).await?;
                self.write(p, *destination, &text).await?;
            }
            Action::Run(command) => return self.runners[*command].apply(p, file.path).await,
            Action::Delete => return Ok(self.delete(p, file).await),
            Action::Prune => self.pruned = true,
            Action::Quit => self.quit = true,
        }
        Ok(true)
    }

    async fn write(&mut self, p: &mut Process, destination: Destination, text: &[u8]) -> Result<()> {
        let Some(index) = destination else { return p.write(text).await };
        let written = self.outputs[index].write(p, text).await;
        written.map_err(|errno| Error::about(quote::curly(&self.expression.outputs[index]), errno))
    }

    async fn delete(&mut self, p: &mut Process, file: &File<'_>) -> bool {
        let is_directory = file.metadata.is_dir() && p.lstat(file.path).await.is_ok_and(|own| own.is_dir());
        let removed = match file.path {
            b"." => Ok(()),
            _ if is_directory => p.fs().rmdir(file.path).await,
            _ => p.fs().unlink(file.path).await,
        };
        match removed {
            Err(errno) if errno != Errno::ENOENT || !self.expression.settings.ignore_missing => {
                self.status = p.complain(format!("cannot delete {}", quote::curly(file.path)), errno).await;
                false
            }
            _ => true,
        }
    }
}
