//! Reading the files of a replica, which a program may be changing or may have made unreadable.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use hermitsh_kernel::{Errno, OpenOptions};
use hermitsh_vfs::{Data, Opened};

use super::{Pull, Puller};
use crate::Limit;
use crate::jail::replica::scan::{Shape, Stamp};
use crate::jail::replica::set_mode;

impl Puller<'_> {
    pub(super) fn target(&self, at: &[u8]) -> io::Result<Vec<u8>> {
        let (layer, inner) = self.replica.layout.locate(at);
        Ok(layer.upper.read_link_contents(inner)?.into_os_string().into_encoded_bytes())
    }

    /// Opens a regular file, whatever its mode, and describes it as it is then.
    pub(super) fn open(&self, at: &[u8], listed: Stamp) -> io::Result<(File, Stamp)> {
        let (layer, inner) = self.replica.layout.locate(at);
        let mut options = cap_std::fs::OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let is_closed = listed.mode & 0o400 == 0 && self.how != Pull::Live;
        if is_closed {
            set_mode(&layer.upper, inner, listed.mode | 0o400)?;
        }
        let file = layer.upper.open_with(inner, &options)?;
        if is_closed {
            set_mode(&layer.upper, inner, listed.mode)?;
        }
        let stamp = Stamp::of(&file.metadata()?);
        if stamp.shape == Shape::File {
            Ok((file.into_std(), stamp))
        } else {
            Err(ErrorKind::NotFound.into())
        }
    }

    /// Whether a file of this size has the given contents, or those of the sandbox's file at a path.
    pub(super) async fn holds(
        &self,
        file: &File,
        size: u64,
        other: Result<&Data, &[u8]>,
    ) -> io::Result<bool> {
        let opened = match other {
            Ok(data) if data.size() != size => return Ok(false),
            Ok(_) => None,
            Err(at) => Some(self.view.open(at, OpenOptions::READ).await?),
        };
        let (mut offset, mut ours, mut theirs) = (0, Vec::new(), Vec::new());
        loop {
            ours.clear();
            let count = match (&opened, other) {
                (Some(Opened::File(source)), _) => {
                    source.read(&self.view, offset, Data::PAGE, &mut ours).await?
                }
                (_, Ok(data)) => data.read(offset, Data::PAGE, &mut ours)?,
                _ => return Ok(false),
            };
            theirs.resize(count, 0);
            if count == 0 || file.read_exact_at(&mut theirs, offset).is_err() || ours != theirs {
                return Ok(count == 0 && offset == size);
            }
            offset += count as u64;
            self.p.meter().tick(count / 64).await;
        }
    }

    /// Copies a file into the store of pages. Holes stay holes.
    pub(super) async fn read(&mut self, file: &File, stamp: Stamp) -> io::Result<Data> {
        if let Some((_, data)) = self.linked.get(&stamp.inode).filter(|(other, _)| *other == stamp) {
            return Ok(data.clone());
        }
        let (mut data, mut offset, pages) = (Data::default(), 0, &self.replica.pages);
        let mut page = vec![0; stamp.size.min(Data::PAGE as u64) as usize];
        loop {
            let next = match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(offset)) {
                Err(rustix::io::Errno::NXIO) => break,
                next => next?,
            };
            offset = next - next % Data::PAGE as u64;
            if offset >= stamp.size {
                break;
            }
            let page = &mut page[..(stamp.size - offset).min(Data::PAGE as u64) as usize];
            file.read_exact_at(page, offset)?;
            if !pages.fits(page.len() as u64) {
                self.p.meter().exceed(Limit::Disk);
                return Err(Errno::ENOSPC.into());
            }
            self.view.check_budget((offset >> 12) as usize)?;
            data.append_to_store(offset, page, pages)?;
            offset += Data::PAGE as u64;
            self.p.meter().tick(page.len() / 64).await;
        }
        data.set_len(stamp.size)?;
        if std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) > 1 {
            self.linked.insert(stamp.inode, (stamp, data.clone()));
        }
        Ok(data)
    }
}
