//! What CPython needs and preview 1 lacks. None of it reaches further than a script can.
//!
//! Installed runtimes outlive the version that built them, so what is here can be added to and never changed.

use hermitsh_kernel::{Descriptor, Errno};

use crate::abi::Answer;
use crate::guest::{Guest, Handle};

/// Opening a path that starts with this makes a request, since CPython's imports are fixed.
pub const REQUEST: &[u8] = b"\x01hermitsh ";

fn octal(digits: &[u8]) -> Answer<u32> {
    Ok(str::from_utf8(digits).ok().and_then(|text| u32::from_str_radix(text, 8).ok()).ok_or(Errno::EINVAL)?)
}

impl Guest {
    /// Carries out a request about `fd`. Except for `dup`, the handle is a pipe that holds the reply.
    pub(super) async fn request(&mut self, fd: u32, request: &[u8]) -> Answer<Handle> {
        let mut reply = String::new();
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
            [b"mode", b"of", path] => reply = self.at(path).stat(path).await?.mode.to_string(),
            [b"chmod", mode, path] => self.at(path).fs().chmod(path, octal(mode)?).await?,
            _ => return Err(Errno::ENOTSUP.into()),
        }
        Ok(Handle::stream(Descriptor::from_bytes(reply.into(), self.p.meter())?))
    }
}
