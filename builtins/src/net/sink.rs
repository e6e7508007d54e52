//! Where a download goes: standard output, or a file that is not made until there is something for it.

use hermitsh_kernel::{Descriptor, Errno, OpenOptions, Process};

pub struct Sink {
    /// `None` is standard output.
    pub path: Option<Vec<u8>>,
    pub appends: bool,
    file: Option<Descriptor>,
}

impl Sink {
    /// `-` is standard output.
    pub fn new(path: &[u8]) -> Self {
        Self { path: (path != b"-").then(|| path.into()), appends: false, file: None }
    }

    pub fn is_open(&self) -> bool {
        self.path.is_none() || self.file.is_some()
    }

    pub async fn open(&mut self, p: &Process) -> Result<(), Errno> {
        if let (Some(path), None) = (&self.path, &self.file) {
            self.file = Some(
                p.open(path, if self.appends { OpenOptions::APPEND } else { OpenOptions::WRITE }).await?,
            );
        }
        Ok(())
    }

    /// Writes at once, so that `curl -N` has nothing left to do.
    pub async fn write(&mut self, p: &mut Process, bytes: &[u8]) -> Result<(), Errno> {
        self.open(p).await?;
        match &self.file {
            Some(file) => file.write(p, bytes).await,
            None => p.flush_with(bytes).await,
        }
    }

    /// Has the next write open the file afresh.
    pub fn close(&mut self) {
        self.file = None;
    }
}
