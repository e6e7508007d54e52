//! The sorted sequences that wait to be merged: the files of `-m`, or the parts of an input that outgrew `-S`.

use std::io::SeekFrom;

use hermitsh_kernel::{Args, Descriptor, Error, Input, OpenOptions, Process, Result};
use hermitsh_text::quote;

use super::encode::Encoder;
use super::merge::{Source, merge};
use super::table::Table;
use super::{Rules, unreadable, write_sorted};
use crate::files::mktemp::random_letters;

/// How many runs of one size may wait before they are merged into a temporary file.
const BATCH: usize = 16;

pub struct Runs {
    /// In input order, each with the number of merges that it has been through.
    waiting: Vec<(Source, u32)>,
    /// Temporary files go in each of these in turn.
    directories: Vec<Vec<u8>>,
    rules: Rules,
}

/// A temporary file that stands in for standard output.
struct Diversion {
    name: Vec<u8>,
    file: Descriptor,
    stdout: Option<Descriptor>,
}

impl Diversion {
    /// Restores standard output, and gives what was written meanwhile.
    async fn end(self, p: &mut Process) -> Result<Source> {
        p.flush().await?;
        p.set_fd(1, self.stdout);
        self.file.seek(p, SeekFrom::Start(0)).await.map_err(unreadable(&self.name))?;
        Ok(Source { name: self.name, input: Input::new(p, self.file) })
    }
}

impl Runs {
    pub fn new(p: &Process, args: &Args, rules: Rules) -> Self {
        let mut directories: Vec<_> = args.values("temporary-directory").map(<[u8]>::to_vec).collect();
        if directories.is_empty() {
            directories.push(p.env().get("TMPDIR").unwrap_or(b"/tmp").to_vec());
        }
        Self { waiting: Vec::new(), directories, rules }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub async fn add(&mut self, p: &mut Process, source: Source, encoder: &Encoder) -> Result<()> {
        while let Some([(_, first), .., (_, last)]) = self.waiting.last_chunk::<BATCH>()
            && first == last
        {
            let merges = last + 1;
            let batch = self.waiting.drain(self.waiting.len() - BATCH..).map(|run| run.0).collect();
            let diversion = self.divert(p).await?;
            merge(p, batch, encoder, self.rules).await?;
            self.waiting.push((diversion.end(p).await?, merges));
        }
        self.waiting.push((source, 0));
        Ok(())
    }

    /// Moves the table's lines, sorted, into a temporary file.
    pub async fn spill(&mut self, p: &mut Process, table: &mut Table) -> Result<()> {
        let diversion = self.divert(p).await?;
        write_sorted(p, table, self.rules).await?;
        table.clear();
        let source = diversion.end(p).await?;
        self.add(p, source, table.encoder()).await
    }

    pub async fn write_merged(self, p: &mut Process, encoder: &Encoder) -> Result<()> {
        merge(p, self.waiting.into_iter().map(|run| run.0).collect(), encoder, self.rules).await
    }

    /// The file loses its name at once, so that nothing stays behind if the process is killed.
    async fn divert(&mut self, p: &mut Process) -> Result<Diversion> {
        let directory = &self.directories[0];
        let name = [directory, &b"/sort"[..], &random_letters(p, 10)].concat();
        let failed = |errno| {
            Error::about(format!("cannot create temporary file in {}", quote::always(directory)), errno)
        };
        let options = OpenOptions { read: true, exclusive: true, mode: 0o600, ..OpenOptions::WRITE };
        let file = p.open(&name, options).await.map_err(failed)?;
        p.fs().unlink(&name).await.map_err(failed)?;
        self.directories.rotate_left(1);
        Ok(Diversion { name, stdout: p.set_fd(1, Some(file.clone())), file })
    }
}
