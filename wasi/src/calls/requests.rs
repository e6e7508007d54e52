//! Extensions that CPython and QuickJS need and preview 1 lacks. None of them allows more than a script can do.
//!
//! Installed runtimes outlive the version that built them, so changing what is here calls for a new edition of them.

use hermitsh_kernel::{Descriptor, Errno, Metadata};

use crate::abi::Answer;
use crate::guest::{Guest, Handle};

/// Opening a path with this prefix makes a request instead. A path is used because CPython's imports are fixed.
pub const REQUEST: &[u8] = b"\x01hermitsh ";

/// The file that the program last called `stat` on. WASI's answer has no mode or owner, so requests supply those.
pub struct Described {
    pub metadata: Metadata,
    /// The path that it was found by, or `None` for a descriptor that the program inherited.
    pub path: Option<Vec<u8>>,
}

fn octal(digits: &[u8]) -> Answer<u32> {
    Ok(str::from_utf8(digits).ok().and_then(|text| u32::from_str_radix(text, 8).ok()).ok_or(Errno::EINVAL)?)
}

impl Guest {
    /// Carries out a request about `fd`. Except for `dup`, the handle is a pipe that holds the reply.
    pub(super) async fn request(&mut self, fd: u32, request: &[u8]) -> Answer<Handle> {
        let mut reply = String::new();
        let last = self.described.as_ref().ok_or(Errno::EINVAL);
        match request.splitn(3, |&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [b"dup"] => return Ok(self.handle(fd)?.clone()),
            [b"dup2", b"from"] => self.marked = Some(self.handle(fd)?.clone()),
            [b"dup2", b"to"] => {
                let source = self.marked.take().ok_or(Errno::EINVAL)?;
                self.replace(fd, Some(source))?;
            }
            [b"umask", mask] => {
                reply = self.p.fs().umask().to_string();
                self.p.fs_mut().set_umask(octal(mask)?);
            }
            [b"create", b"with", mode] => self.next_mode = Some(octal(mode)?),
            [b"create"] => self.next_mode = None,
            [b"last", b"stat"] => reply = format!("{} {}", last?.metadata.mode, last?.metadata.owner),
            [b"last", b"rights"] => reply = self.rights(last?).await.to_string(),
            [b"chmod", b"last", mode] => {
                let path = last?.path.as_ref().ok_or(Errno::ENOTSUP)?;
                // Modes are set by name, and the name of an open file may be another's by now.
                if !self.at(path).stat(path).await?.is_same_file(&last?.metadata) {
                    return Err(Errno::ESTALE.into());
                }
                self.at(path).fs().chmod(path, octal(mode)?).await?;
            }
            _ => return Err(Errno::ENOTSUP.into()),
        }
        Ok(Handle::stream(Descriptor::from_bytes(reply.into(), self.p.meter())?))
    }

    /// The sum of 4 if a file may be read, 2 if it may be written, and 1 if it may be run or searched.
    async fn rights(&self, Described { metadata, path }: &Described) -> u32 {
        let is_read_only = match path {
            Some(path) => self.at(path).fs().is_read_only(path).await,
            None => false,
        };
        [4, 2, 1].into_iter().filter(|&right| metadata.permits(right) && !(right == 2 && is_read_only)).sum()
    }
}
