//! The files that sed reads, as one stream of lines that knows when it is at its last.

use bstr::ByteSlice;
use hermitsh_kernel::{Errno, Error, Input, OpenOptions, Process, Result, Status, path};

use super::Config;

pub struct Lines<'a> {
    config: &'a Config,
    names: std::vec::IntoIter<&'a [u8]>,
    open: Option<Input>,
    /// The name of the open file. After looking ahead for `$`, that may not be the file of the current line.
    pub name: Vec<u8>,
    pub number: u64,
    /// 2 once a file could not be read.
    pub status: Status,
}

impl<'a> Lines<'a> {
    pub fn new(config: &'a Config, names: Vec<&'a [u8]>) -> Self {
        Self {
            config,
            names: names.into_iter(),
            open: None,
            name: b"-".to_vec(),
            number: 0,
            status: Status::SUCCESS,
        }
    }

    /// Opens the next file that can be read, and says whether there was one.
    pub async fn next_file(&mut self, p: &mut Process) -> Result<bool> {
        self.open = None;
        for name in self.names.by_ref() {
            let follows = self.config.follow_symlinks && (name != b"-" || self.config.in_place.is_some());
            let target = if follows { final_target(p, name).await? } else { name.to_vec() };
            let opened = match self.config.in_place {
                Some(_) => p.open(name, OpenOptions::READ).await.map(|file| Input::new(p, file)),
                None => p.open_input(name).await,
            };
            match opened {
                Ok(mut input) => {
                    if self.config.unbuffered {
                        input.stop_at(self.config.terminator);
                    }
                    (self.open, self.name) = (Some(input), target);
                    return Ok(true);
                }
                Err(errno) => {
                    // Sed does not flush its output before it complains.
                    if let Ok(stderr) = p.fd(2) {
                        let reason = errno.message().as_bytes();
                        let _ = stderr
                            .write(p, &[p.name(), b": can't read ", name, b": ", reason, b"\n"].concat())
                            .await;
                    }
                    self.status = Status(2);
                }
            }
        }
        Ok(false)
    }

    /// Whether no line is left: in this file if they are separate, and otherwise in any.
    pub async fn at_end(&mut self, p: &mut Process) -> Result<bool> {
        match &self.open {
            Some(input) if !input.buffered().is_empty() => Ok(false),
            _ => Box::pin(self.read_ahead(p)).await,
        }
    }

    async fn read_ahead(&mut self, p: &mut Process) -> Result<bool> {
        while let Some(input) = &mut self.open {
            if !input.at_end(p).await.map_err(|errno| read_error(&self.name, errno))? {
                return Ok(false);
            }
            if self.config.separate {
                break;
            }
            self.next_file(p).await?;
        }
        Ok(true)
    }

    /// The next line with its terminator, if it has one.
    pub async fn next(&mut self, p: &mut Process) -> Result<Option<&[u8]>> {
        if self.at_end(p).await? {
            return Ok(None);
        }
        let Some(input) = &mut self.open else { return Ok(None) };
        self.number += 1;
        match memchr::memchr(self.config.terminator, input.buffered()) {
            Some(len) => Ok(Some(input.consume(len + 1))),
            None => Box::pin(input.next_record(p, self.config.terminator))
                .await
                .map_err(|errno| read_error(&self.name, errno)),
        }
    }

    /// Leaves what has not been read for whoever reads the file next.
    pub async fn give_back(&mut self, p: &Process) {
        if let Some(input) = &mut self.open {
            input.give_back(p).await;
        }
    }
}

/// The name that a chain of symbolic links ends in, relative if they all are.
async fn final_target(p: &Process, name: &[u8]) -> Result<Vec<u8>> {
    let mut current = name.to_vec();
    for _ in 0..40 {
        current = match p.fs().read_link(&current).await {
            Ok(target) if target.starts_with(b"/") || !current.contains(&b'/') => target,
            Ok(target) => path::join(path::dirname(&current), &target),
            Err(Errno::EINVAL) => return Ok(current),
            Err(errno) => {
                return Err(Error::new(format!("couldn't readlink {}: {errno}", current.as_bstr())));
            }
        };
    }
    Err(Error::new(format!("couldn't follow symlink {}: {}", name.as_bstr(), Errno::ELOOP)))
}

pub fn read_error(name: &[u8], errno: Errno) -> Error {
    Error::new(format!("read error on {}: {errno}", if name == b"-" { b"stdin" } else { name }.as_bstr()))
}
