//! A process's descriptors and its view of the filesystem.

use super::Process;
use crate::{Contents, Descriptor, Errno, Input, Metadata, OpenOptions, View};

/// The units of work that one operation on a path counts as on the meter.
const PATH_WORK: usize = 8;

impl Process {
    /// The filesystem, from this process's working directory.
    pub fn fs(&self) -> &View {
        self.meter.is_due(PATH_WORK);
        &self.view
    }

    /// The filesystem, for changing the working directory or the umask.
    pub fn fs_mut(&mut self) -> &mut View {
        &mut self.view
    }

    /// The description that a descriptor number refers to.
    pub fn fd(&self, fd: u32) -> Result<&Descriptor, Errno> {
        let index = self.fds.binary_search_by_key(&fd, |entry| entry.0).map_err(|_| Errno::EBADF)?;
        Ok(&self.fds[index].1)
    }

    /// The open descriptors, in order.
    pub fn fds(&self) -> &[(u32, Descriptor)] {
        &self.fds
    }

    /// Makes a number refer to a description, or to nothing, and gives what it referred to.
    pub fn set_fd(&mut self, fd: u32, descriptor: Option<Descriptor>) -> Option<Descriptor> {
        match (self.fds.binary_search_by_key(&fd, |entry| entry.0), descriptor) {
            (Ok(index), Some(new)) => Some(std::mem::replace(&mut self.fds[index].1, new)),
            (Ok(index), None) => Some(self.fds.remove(index).1),
            (Err(index), new) => {
                self.fds.splice(index..index, new.map(|new| (fd, new)));
                None
            }
        }
    }

    /// Opens a path. Opening a FIFO waits for its other end.
    pub async fn open(&self, path: &[u8], options: OpenOptions) -> Result<Descriptor, Errno> {
        self.meter.tick(PATH_WORK).await;
        let opened = Box::pin(Descriptor::open(self, path, options)).await;
        self.meter.halt_if_stopped().await;
        match opened {
            Err(Errno::ENOENT) => self.open_absent(path, options),
            opened => opened,
        }
    }

    /// Opens a path for buffered reading; `-` is standard input. A directory opens, and fails when read.
    pub async fn open_input(&self, name: &[u8]) -> Result<Input, Errno> {
        if name == b"-" {
            self.stdin()
        } else {
            Ok(Input::new(self, self.open(name, OpenOptions::READ).await?))
        }
    }

    /// Standard input, for buffered reading.
    pub fn stdin(&self) -> Result<Input, Errno> {
        Ok(Input::new(self, self.fd(0)?.clone()))
    }

    /// All the bytes of a file; `-` is standard input.
    pub async fn read_file(&mut self, name: &[u8]) -> Result<Contents, Errno> {
        self.open_input(name).await?.read_to_end(self).await
    }

    /// Describes a file, following symbolic links.
    pub async fn stat(&self, path: &[u8]) -> Result<Metadata, Errno> {
        self.look_up(path, true).await
    }

    /// Describes a file, or the symbolic link that the path ends in.
    pub async fn lstat(&self, path: &[u8]) -> Result<Metadata, Errno> {
        self.look_up(path, false).await
    }

    async fn look_up(&self, path: &[u8], follow: bool) -> Result<Metadata, Errno> {
        self.meter.tick(PATH_WORK).await;
        let answer = match self.view.look_up_now(path, follow) {
            Some(answer) => answer,
            None => {
                Box::pin(async {
                    match self.view.look_up(path, follow).await? {
                        Ok(metadata) => Ok(metadata),
                        Err(fd) => self.fd(fd).map_err(|_| Errno::ENOENT)?.metadata(self).await,
                    }
                })
                .await
            }
        };
        match answer {
            Err(Errno::ENOENT) if follow && self.system().native.is_some() => {
                Box::pin(self.describe_link_to_host(path))
                    .await
                    .map_or_else(|| self.describe_absent(path), Ok)
            }
            Err(Errno::ENOENT) => self.describe_absent(path),
            answer => answer,
        }
    }
}
