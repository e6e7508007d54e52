//! The pass over an archive that lists, compares or extracts its members.

use std::io::SeekFrom;

use hermitsh_engines::quote;
use hermitsh_kernel::{Charge, Descriptor, Errno, Metadata, OpenOptions, Process, Result, path};
use tar::EntryType;

use super::member::{CONTINUED, INCREMENTAL_DIRECTORY, LABEL, Member};
use super::names::{Directory, Names};
use super::options::{Mode, OldFiles};
use super::read::Archive;
use super::{Job, cannot_open, cited, compare};
use crate::archive::target::{self, Target};

/// Extraction into one `-C` directory.
struct Site {
    directory: Directory,
    target: Target,
    /// The directories that wait for their modes and times.
    unsettled: Vec<Member>,
    charge: Charge,
}

pub async fn run(p: &mut Process, job: &mut Job, names: &mut Names) -> Result<()> {
    let mut archive = Archive::open(p, job).await?;
    let mut site: Option<Site> = None;
    while let Some(stored) = archive.next(p, job).await? {
        let is_done = names.are_all_found();
        let Some(directory) = names.select(p, &stored.name)? else {
            if is_done {
                break;
            }
            continue;
        };
        let renamed = rename(p, job, &stored).await?;
        if job.config.mode == Mode::Extract && target::climbs(&stored.name) {
            job.fail(p, &stored.name, "Member name contains '..'").await;
            continue;
        }
        if job.config.mode == Mode::List {
            show(p, job, &stored, renamed.as_ref()).await?;
            continue;
        }
        let Some(member) = renamed else { continue };
        if let Some(left) = site.take_if(|site| site.directory != *directory) {
            left.settle(p, job).await;
        }
        let site = match &mut site {
            Some(site) => site,
            None => site.insert(Site::enter(p, directory).await?),
        };
        show(p, job, &stored, Some(&member)).await?;
        if member.kind.as_byte() == LABEL {
            continue;
        } else if job.config.mode == Mode::Compare {
            compare::member(p, job, &mut archive, &member).await?;
        } else {
            site.extract(p, job, &mut archive, member).await?;
        }
    }
    if let Some(site) = site {
        site.settle(p, job).await;
    }
    Ok(())
}

async fn show(p: &mut Process, job: &mut Job, stored: &Member, renamed: Option<&Member>) -> Result<()> {
    let Some(member) = (if job.config.show_transformed { renamed } else { Some(stored) }) else {
        return Ok(());
    };
    job.lister.show(p, member, &member.name).await
}

/// `name` without its first `count` components, if it has more.
fn strip_components(mut name: &[u8], count: usize) -> Option<&[u8]> {
    for _ in 0..count {
        name = &name[memchr::memchr(b'/', name)?..];
        name = &name[name.iter().position(|&byte| byte != b'/')?..];
    }
    Some(name)
}

/// The member under the name that its file has, unless nothing is left of that.
async fn rename(p: &mut Process, job: &mut Job, stored: &Member) -> Result<Option<Member>> {
    let mut member = stored.clone();
    if member.kind.as_byte() == INCREMENTAL_DIRECTORY {
        member.kind = EntryType::Directory;
    }
    let count = job.config.strip_components;
    let name = job.relative(p, &stored.name, "member names").await;
    let Some(name) = strip_components(name, count) else { return Ok(None) };
    member.name = name.to_vec();
    if stored.kind.is_hard_link() {
        let link = job.relative(p, &stored.link, "hard link targets").await;
        member.link = strip_components(link, count).unwrap_or_default().to_vec();
    }
    // A directory's name is transformed without its final slash.
    let had_slash = member.name.len() > 1 && member.name.pop_if(|last| *last == b'/').is_some();
    job.config.transforms.apply(p, &mut member)?;
    if had_slash && !member.name.is_empty() {
        member.name.push(b'/');
    }
    if let Some(top) = &job.config.top_level {
        for name in [Some(&mut member.name), stored.kind.is_hard_link().then_some(&mut member.link)]
            .into_iter()
            .flatten()
        {
            if path::components(name).find(|component| *component != b".") != Some(top) {
                *name = path::join(top, name);
            }
        }
    }
    Ok(Some(member).filter(|member| !member.name.is_empty()))
}

fn mode_for(p: &Process, job: &Job, member: &Member) -> u32 {
    if job.config.same_permissions { member.mode } else { member.mode & 0o777 & !p.fs().umask() }
}

impl Site {
    async fn enter(p: &mut Process, directory: &Directory) -> Result<Self> {
        directory.enter(p).await?;
        let target = Target::new(p, b"").await.map_err(|errno| cannot_open(b".", errno))?;
        Ok(Self { directory: directory.clone(), target, unsettled: Vec::new(), charge: p.meter().charge() })
    }

    async fn settle(self, p: &mut Process, job: &mut Job) {
        for member in self.unsettled.iter().rev() {
            let modified = Some(member.modified).filter(|_| !job.config.touch);
            match self.target.settle(p, &member.name, mode_for(p, job, member), modified).await {
                Ok(()) | Err(Errno::ENOENT | Errno::EXDEV) => {}
                Err(errno) => {
                    job.fail(p, path::trim_slashes(&member.name), format!("Cannot utime: {errno}")).await
                }
            }
        }
    }

    async fn extract(
        &mut self,
        p: &mut Process,
        job: &mut Job,
        archive: &mut Archive,
        member: Member,
    ) -> Result<()> {
        if member.kind.as_byte() == CONTINUED {
            job.fail(p, &member.name, "Cannot extract -- file is continued from another volume").await;
            return Ok(());
        } else if job.config.to_stdout {
            while !member.kind.is_dir()
                && let bytes @ [_, ..] = archive.data(p).await?
            {
                p.write(bytes).await?;
            }
            return Ok(());
        }
        let made = match self.make_room(p, job, &member).await {
            Ok(None) => return Ok(()),
            Ok(Some(path)) => self.make(p, job, archive, &member, &path).await?,
            Err(errno) => Err(errno),
        };
        if let Err(errno) = made {
            let verb = match member.kind {
                EntryType::Directory => "mkdir".into(),
                EntryType::Symlink => format!("create symlink to {}", quote::curly(&member.link)),
                EntryType::Link => format!("hard link to {}", quote::curly(&member.link)),
                EntryType::Fifo => "mkfifo".into(),
                EntryType::Char | EntryType::Block => "mknod".into(),
                _ => "open".into(),
            };
            job.fail(p, path::trim_slashes(&member.name), format!("Cannot {verb}: {errno}")).await;
        } else if member.kind.is_dir() {
            self.charge.grow(2 * size_of::<Member>() + member.name.len())?;
            self.unsettled.push(member);
        }
        Ok(())
    }

    /// Clears the member's path and gives it, unless what is there is to stay.
    async fn make_room(&self, p: &mut Process, job: &Job, member: &Member) -> Result<Option<Vec<u8>>, Errno> {
        let path = self.target.reach(p, &member.name).await?;
        let Ok(old) = p.lstat(&path).await else { return Ok(Some(path)) };
        let are_directories = old.is_dir() && member.kind.is_dir();
        let keeps_link = job.config.keep_directory_symlink && member.kind.is_dir() && old.is_symlink();
        match job.config.old_files {
            _ if keeps_link && p.stat(&path).await.is_ok_and(|found| found.is_dir()) => return Ok(None),
            OldFiles::KeepDirectories if are_directories => return Ok(None),
            OldFiles::Keep if !are_directories => return Err(Errno::EEXIST),
            OldFiles::Keep => return Ok(None),
            OldFiles::Skip => {
                if job.config.verbosity > 0 {
                    job.warn(p, "existing-file", &path, "skipping existing file").await;
                }
                return Ok(None);
            }
            OldFiles::KeepNewer if !old.is_dir() && old.modified >= member.modified => {
                if !job.config.silenced.contains(&"ignore-newer") {
                    p.warn(format!("Current {} is newer or same age", quote::curly(&path))).await;
                }
                return Ok(None);
            }
            OldFiles::Overwrite if old.is_file() && member.kind.is_file() => {}
            _ if are_directories => {}
            _ if member.kind.is_hard_link() && self.is_linked(p, member, &old).await? => return Ok(None),
            _ => target::remove(p, &path, &old).await?,
        }
        Ok(Some(path))
    }

    async fn is_linked(&self, p: &Process, member: &Member, old: &Metadata) -> Result<bool, Errno> {
        Ok(p.lstat(&self.target.find(p, &member.link).await?).await?.is_same_file(old))
    }

    /// The outer failure is the archive's, and the inner one the file's.
    async fn make(
        &self,
        p: &mut Process,
        job: &Job,
        archive: &mut Archive,
        member: &Member,
        path: &[u8],
    ) -> Result<Result<(), Errno>> {
        let made = match member.kind {
            EntryType::Directory => {
                return Ok(p
                    .fs()
                    .mkdir(path, 0o700)
                    .await
                    .or_else(|errno| if errno == Errno::EEXIST { Ok(()) } else { Err(errno) }));
            }
            EntryType::Link => {
                return Ok(async { p.fs().link(&self.target.find(p, &member.link).await?, path).await }.await);
            }
            EntryType::Symlink => p.fs().symlink(&member.link, path).await,
            EntryType::Fifo => p.fs().mkfifo(path, 0o600).await,
            EntryType::Char | EntryType::Block => Err(Errno::EPERM),
            _ => {
                let options = OpenOptions {
                    exclusive: job.config.old_files != OldFiles::Overwrite,
                    mode: 0o600,
                    ..OpenOptions::WRITE
                };
                match p.open(path, options).await {
                    Ok(descriptor) => Ok(copy(p, archive, descriptor, path).await?),
                    Err(errno) => Err(errno),
                }
            }
        };
        Ok(async {
            made?;
            if !member.kind.is_symlink() {
                p.fs().chmod(path, mode_for(p, job, member)).await?;
            }
            p.fs().set_times(path, None, Some(member.modified).filter(|_| !job.config.touch), false).await
        }
        .await)
    }
}

async fn copy(p: &mut Process, archive: &mut Archive, output: Descriptor, path: &[u8]) -> Result<()> {
    let unwritable = |errno| super::fatal(format_args!("{}: Cannot write: {errno}", cited(path)));
    loop {
        if let Some(end) = archive.skip_hole() {
            output.set_len(p, end).await.map_err(unwritable)?;
            output.seek(p, SeekFrom::Start(end)).await.map_err(unwritable)?;
        }
        match archive.data(p).await? {
            [] => return Ok(()),
            bytes => output.write(p, bytes).await.map_err(unwritable)?,
        }
    }
}
