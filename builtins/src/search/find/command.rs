//! `-exec`, `-execdir`, `-ok` and `-okdir`.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Exit, Input, Metering, OpenOptions, Process, Result, path};

use super::expression::Command;
use crate::search::COMMAND_LINE_BYTES;

/// A command, and the files that have been gathered for it.
pub struct Runner<'a> {
    command: &'a Command,
    files: Vec<Vec<u8>>,
    bytes: usize,
    directory: Option<Vec<u8>>,
    /// A batch has failed, which shows in the exit status rather than in the value of the action.
    pub failed: bool,
}

impl<'a> Runner<'a> {
    pub fn new(command: &'a Command) -> Self {
        Self { command, files: Vec::new(), bytes: 0, directory: None, failed: false }
    }

    /// Refuses to run a command in each directory if a relative entry of PATH could find a program there.
    pub fn check_path(&self, p: &Process) -> Result<()> {
        let path = p.env().get("PATH").filter(|_| self.command.in_directory);
        let action = if self.command.ask { "-okdir" } else { "-execdir" };
        match path.and_then(|path| path.split_str(":").find(|entry| !entry.starts_with(b"/"))) {
            Some(entry) => {
                let entry = quote::curly(if entry.is_empty() { b"." } else { entry });
                Err(Error::new(format!(
                    "PATH has the relative entry {entry}, which is not safe with {action}"
                )))
            }
            None => Ok(()),
        }
    }

    /// The value of the action for one file.
    pub async fn apply(&mut self, p: &mut Process, file: &[u8]) -> Result<bool> {
        let (directory, argument) = match self.command.in_directory {
            true if path::trim_slashes(file) != b"/" => {
                let slash: &[u8] = if file.ends_with(b"/") { b"/" } else { b"" };
                (Some(path::dirname(file)), [b"./", path::basename(file), slash].concat())
            }
            true => (Some(file), file.to_vec()),
            false => (None, file.to_vec()),
        };
        if directory != self.directory.as_deref() || self.bytes + argument.len() >= COMMAND_LINE_BYTES {
            self.flush(p).await?;
            self.directory = directory.map(<[u8]>::to_vec);
        }
        if self.command.batched {
            self.bytes += argument.len() + 1;
            self.files.push(argument);
            return Ok(true);
        }
        let markers: usize = self.command.words.iter().map(|word| word.find_iter("{}").count()).sum();
        p.meter().admit(markers.saturating_mul(argument.len()))?;
        let words: Vec<_> = self.command.words.iter().map(|word| word.replace("{}", &argument)).collect();
        Ok((!self.command.ask || confirm(p, &self.command.words[0], file).await?)
            && self.run(p, words).await?)
    }

    /// Runs the command on the files that have been gathered, if there are any.
    pub async fn flush(&mut self, p: &mut Process) -> Result<()> {
        if !self.files.is_empty() {
            let words = self.command.words.iter().cloned().chain(self.files.drain(..)).collect();
            self.bytes = 0;
            self.failed |= !self.run(p, words).await?;
        }
        Ok(())
    }

    async fn run(&self, p: &mut Process, words: Vec<Vec<u8>>) -> Result<bool> {
        let name = quote::curly(&words[0]);
        let mut child = p.fork()?;
        if self.command.ask {
            child.set_fd(0, p.open(b"/dev/null", OpenOptions::READ).await.ok());
        }
        if let Some(directory) = &self.directory
            && let Err(errno) = child.fs_mut().chdir(directory).await
        {
            return Ok(p.complain("Failed to change directory", errno).await.is_success());
        }
        let status = match p.spawn(child, words).await {
            Err(errno) => p.complain(name, errno).await,
            Ok(child) => match p.wait(&child).await {
                Exit::Status(status) => status,
                Exit::Signal(signal) => {
                    p.warn(format!("{name} terminated by signal {}", signal.number())).await
                }
            },
        };
        Ok(status.is_success())
    }
}

async fn confirm(p: &mut Process, command: &[u8], file: &[u8]) -> Result<bool> {
    p.write_stderr(&[b"< ", command, b" ... ", file, b" > ? "].concat()).await;
    let mut answers: Input = p.stdin()?;
    answers.stop_at(b'\n');
    Ok(matches!(answers.next_line(p).await?, Some([b'y' | b'Y', ..])))
}
