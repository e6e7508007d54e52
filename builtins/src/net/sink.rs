//! Where a download goes: standard output, or a file that is not made until there is something for it.

use hermitsh_kernel::{Descriptor, Errno, OpenOptions, Process, Timestamp};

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

    /// How long the file is, or 0 if there is none.
    pub async fn length(&self, p: &Process) -> u64 {
        let metadata = p.stat(self.path.as_deref().unwrap_or_default()).await;
        async { p.fs().exact_size(&metadata?).await }.await.unwrap_or(0)
    }

    /// The path, if a regular file has been opened there.
    pub async fn written_file(&self, p: &Process) -> Option<&[u8]> {
        let path = self.path.as_deref().filter(|_| self.file.is_some())?;
        p.lstat(path).await.is_ok_and(|found| found.is_file()).then_some(path)
    }

    /// Gives the file the time that the server has for it. The download is no worse if that fails.
    pub async fn set_time(&self, p: &Process, modified: Option<Timestamp>) {
        if let (Some(path), Some(_)) = (self.written_file(p).await, modified) {
            let _ = p.fs().set_times(path, None, modified, true).await;
        }
    }

    /// Has the next write open the file afresh.
    pub fn close(&mut self) {
        self.file = None;
    }
}
