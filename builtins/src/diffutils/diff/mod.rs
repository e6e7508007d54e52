//! `diff`: pairs up files and directories. `align` finds what changed, and `print` shows it.

mod align;
mod columns;
mod config;
mod contents;
mod merged;
pub mod myers;
mod print;

use std::collections::BTreeMap;

use hermitsh_kernel::{Args, Charge, Errno, Error, Kind, Metadata, Process, Result, Status, path};

use self::config::Config;
pub use self::config::SPEC;
use super::operand_error;
use crate::files::describe::kind_name;

const TROUBLE: Status = Status(2);

struct File {
    path: Vec<u8>,
    /// Nothing for an absent file that counts as empty.
    metadata: Option<Metadata>,
}

impl File {
    fn is(&self, kind: Kind) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.kind == kind)
    }
}

/// Two directories that are being compared.
struct Level {
    directories: [File; 2],
    /// The names that remain, and which sides have them.
    names: BTreeMap<Vec<u8>, [bool; 2]>,
    _charge: Charge,
}

struct Comparison<'a> {
    p: &'a mut Process,
    config: &'a Config,
    levels: Vec<Level>,
    status: Status,
}

async fn say_of_both(p: &mut Process, before: &str, [old, new]: [&[u8]; 2], after: &str) -> Result<()> {
    let space: &[u8] = if after.is_empty() { b"" } else { b" " };
    p.write(&[before.as_bytes(), b" ", old, b" and ", new, space, after.as_bytes(), b"\n"].concat()).await
}

impl Comparison<'_> {
    /// Keeps the worst status, and goes on after a file that cannot be read.
    async fn record(&mut self, outcome: Result<Status>) -> Result<()> {
        let status = match outcome {
            Err(error) if error.is_failure() => {
                self.p.warn(error.message()).await;
                TROUBLE
            }
            outcome => outcome?,
        };
        self.status.0 = self.status.0.max(status.0);
        Ok(())
    }

    async fn describe(&self, path: &[u8]) -> Result<Metadata, Errno> {
        match path {
            b"-" => Ok(Metadata::anonymous(Kind::Fifo, 0, self.p.now())),
            _ if self.config.follow => self.p.stat(path).await,
            _ => self.p.lstat(path).await,
        }
    }

    async fn operands(&mut self, mut paths: [Vec<u8>; 2]) -> Result<()> {
        let found = [self.describe(&paths[0]).await, self.describe(&paths[1]).await];
        if let [Ok(old), Ok(new)] = &found
            && old.is_dir() != new.is_dir()
        {
            let (directory, file) = if old.is_dir() { (0, 1) } else { (1, 0) };
            if paths[file] == b"-" {
                return Err(Error::new("cannot compare '-' to a directory"));
            }
            paths[directory] = path::join(&paths[directory], path::basename(&paths[file]));
        }
        let absent = [0, 1].map(|side| {
            self.config.may_be_absent[side]
                && matches!(found[side], Err(Errno::ENOENT))
                && found[1 - side].is_ok()
        });
        let outcome = self.pair(paths, absent).await;
        self.record(outcome).await?;
        while let Some(level) = self.levels.last_mut() {
            let Some((name, present)) = level.names.pop_first() else {
                self.levels.pop();
                continue;
            };
            let directories = level.directories.each_ref().map(|directory| &directory.path[..]);
            let outcome =
                if let Some(side) = (0..2).find(|&side| !present[side] && !self.config.may_be_absent[side]) {
                    self.p.write(&[b"Only in ", directories[1 - side], b": ", &name, b"\n"].concat()).await?;
                    Ok(Status::FAILURE)
                } else {
                    let paths = directories.map(|directory| path::join(path::trim_slashes(directory), &name));
                    self.pair(paths, present.map(|present| !present)).await
                };
            self.record(outcome).await?;
        }
        Ok(())
    }

    async fn pair(&mut self, paths: [Vec<u8>; 2], absent: [bool; 2]) -> Result<Status> {
        self.p.tick().await;
        let (mut files, mut failed) = (paths.map(|path| File { path, metadata: None }), false);
        for (file, _) in files.iter_mut().zip(absent).filter(|(_, absent)| !absent) {
            match self.describe(&file.path).await {
                Ok(metadata) => file.metadata = Some(metadata),
                Err(errno) => failed = self.p.complain(&file.path, errno).await == Status::FAILURE,
            }
        }
        if failed {
            return Ok(TROUBLE);
        }
        let (config, nested) = (self.config, !self.levels.is_empty());
        let all_are = |kind| files.iter().all(|file| file.is(kind) || file.metadata.is_none());
        if all_are(Kind::Directory) {
            if nested && !config.recursive {
                say_of_both(self.p, "Common subdirectories:", [&files[0].path, &files[1].path], "").await?;
            } else {
                self.enter(files).await?;
            }
            return Ok(Status::SUCCESS);
        }
        let names = contents::names(config, &files);
        let is_special = |file: &File| file.is(Kind::Directory) || file.is(Kind::Symlink);
        let status = if files.iter().all(|file| file.is(Kind::Symlink)) {
            let fs = self.p.fs();
            let differ = fs.read_link(&files[0].path).await? != fs.read_link(&files[1].path).await?;
            if differ {
                say_of_both(self.p, "Symbolic links", names, "differ").await?;
            }
            Status(differ.into())
        } else if files.iter().any(is_special) || (nested && !all_are(Kind::File)) {
            let [old, new] = [0, 1].map(|side| {
                let kind = files[side].metadata.as_ref().map_or("regular empty file", kind_name);
                [names[side], b" is a ", kind.as_bytes()].concat()
            });
            self.p.write(&[b"File ", &old[..], b" while file ", &new, b"\n"].concat()).await?;
            Status::FAILURE
        } else {
            contents::compare(self.p, config, &files, nested).await?
        };
        if status == Status::SUCCESS && config.report_identical {
            say_of_both(self.p, "Files", names, "are identical").await?;
        }
        Ok(status)
    }

    async fn enter(&mut self, directories: [File; 2]) -> Result<()> {
        let loops = |side: usize| {
            let mut above = self.levels.iter().filter_map(|level| level.directories[side].metadata.as_ref());
            directories[side].metadata.as_ref().is_none_or(|this| above.any(|other| other.is_same_file(this)))
        };
        if loops(0) && loops(1) {
            let side = usize::from(directories[0].metadata.is_none());
            return Err(Error::about(&directories[side].path, "recursive directory loop"));
        }
        let (mut names, mut charge) = (BTreeMap::<_, [bool; 2]>::new(), self.p.meter().charge());
        for (side, directory) in directories.iter().enumerate().filter(|(_, file)| file.metadata.is_some()) {
            let entries = self.p.fs().read_dir(&directory.path).await;
            for entry in entries.map_err(|errno| Error::about(&directory.path, errno))? {
                let mut wanted = !self.levels.is_empty() || entry.name >= self.config.starting_file;
                for glob in &self.config.excluded {
                    wanted = wanted && !glob.matches(&entry.name, self.p.meter())?;
                }
                if wanted {
                    charge.grow(entry.name.len() + 64)?;
                    names.entry(entry.name).or_default()[side] = true;
                }
                self.p.tick().await;
            }
        }
        self.levels.push(Level { directories, names, _charge: charge });
        Ok(())
    }
}

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    let config = Config::new(p, &mut args).await?;
    let pairs = match (args.value("from-file"), args.value("to-file"), &args.operands[..]) {
        (Some(_), Some(_), _) => return Err(Error::new("--from-file and --to-file both specified")),
        (Some(from), _, others) => others.iter().map(|to| [from.to_vec(), to.clone()]).collect(),
        (_, Some(to), others) => others.iter().map(|from| [from.clone(), to.to_vec()]).collect(),
        (_, _, [from, to]) => vec![[from.clone(), to.clone()]],
        (_, _, operands) => return Err(operand_error("diff", operands, 2)),
    };
    let mut comparison = Comparison { p, config: &config, levels: Vec::new(), status: Status::SUCCESS };
    for paths in pairs {
        comparison.operands(paths).await?;
    }
    Ok(comparison.status)
}
