//! `tar -d`: how a file differs from its member.

use hermitsh_engines::quote;
use hermitsh_kernel::{Errno, Input, Kind, Metadata, OpenOptions, Process, Result};
use tar::EntryType;

use super::member::Member;
use super::read::Archive;
use super::{Job, cited};
use crate::files::describe::device_numbers;

pub async fn member(p: &mut Process, job: &mut Job, archive: &mut Archive, member: &Member) -> Result<()> {
    let name = &member.name;
    let differences = match if job.config.dereference { p.stat(name).await } else { p.lstat(name).await } {
        Ok(file) => differences(p, archive, member, &file).await?,
        Err(errno) => Err(errno),
    };
    match differences {
        Ok(differences) => {
            for difference in differences {
                p.write(format!("{}: {difference}\n", cited(name)).as_bytes()).await?;
                job.status = job.status.max(1);
            }
        }
        Err(errno @ Errno::ENOENT) => {
            let verb = if member.kind.is_symlink() { "readlink" } else { "stat" };
            p.complain(cited(name), format!("Warning: Cannot {verb}: {errno}")).await;
            job.status = job.status.max(1);
        }
        Err(errno) => job.fail(p, name, format!("Cannot open: {errno}")).await,
    }
    Ok(())
}

async fn differences(
    p: &mut Process,
    archive: &mut Archive,
    member: &Member,
    file: &Metadata,
) -> Result<Result<Vec<String>, Errno>> {
    let unless = |is_same: bool, words: &str| (!is_same).then(|| words.to_owned());
    let mode = unless(file.mode & 0o7777 == member.mode, "Mode differs");
    let found = match (member.kind, file.kind) {
        (EntryType::Link, _) => {
            let is_linked = p.lstat(&member.link).await.is_ok_and(|first| first.is_same_file(file));
            vec![unless(is_linked, &format!("Not linked to {}", quote::c_escaped(&member.link, &[])))]
        }
        (EntryType::Symlink, Kind::Symlink) => {
            vec![unless(p.fs().read_link(&member.name).await.as_ref() == Ok(&member.link), "Symlink differs")]
        }
        (EntryType::Directory, Kind::Directory) | (EntryType::Fifo, Kind::Fifo) => vec![mode],
        (EntryType::Char, Kind::Device) => {
            vec![unless(member.device == Some(device_numbers(&member.name)), "Device number differs"), mode]
        }
        (EntryType::Regular | EntryType::Continuous, Kind::File) => {
            let mut input = match p.open(&member.name, OpenOptions::READ).await {
                Ok(descriptor) => Input::new(p, descriptor),
                Err(errno) => return Ok(Err(errno)),
            };
            let (is_as_long, mut is_same) = (input.descriptor().length(p).await? == member.size, true);
            while is_as_long
                && is_same
                && let bytes @ [_, ..] = archive.data(p).await?
            {
                is_same = input.next_bytes(p, bytes.len()).await? == bytes;
            }
            vec![
                mode,
                unless(member.owner.id == u64::from(file.owner), "Uid differs"),
                unless(member.group.id == u64::from(file.owner), "Gid differs"),
                unless(member.modified.seconds == file.modified.seconds, "Mod time differs"),
                unless(is_as_long, "Size differs"),
                unless(is_same, "Contents differ"),
            ]
        }
        _ => vec![unless(false, "File type differs")],
    };
    Ok(Ok(found.into_iter().flatten().collect()))
}
