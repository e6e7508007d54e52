//! The sorted sequences that wait to be merged: the files of `-m`, or the parts of an input that outgrew `-S`.

use std::io::SeekFrom;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Child, Descriptor, Error, Input, OpenOptions, Process, Result};

use super::encode::Encoder;
use super::merge::{Source, merge};
use super::table::Table;
use super::{Rules, resources, unreadable, write_sorted};
use crate::files::mktemp::random_letters;
use crate::textutils::inputs::sole_value;

pub struct Runs {
    /// In input order, each with the number of merges that it has been through.
    waiting: Vec<(Source, u32)>,
    /// Temporary files go in each of these in turn.
    directories: Vec<Vec<u8>>,
    /// How many runs of one size may wait before they are merged into a temporary file.
    batch: usize,
    packer: Option<Packer>,
    rules: Rules,
}

/// A temporary file that stands in for standard output.
struct Diversion {
    name: Vec<u8>,
    file: Descriptor,
    stdout: Option<Descriptor>,
    packing: Option<Child>,
}

/// The name of a `--compress-program`.
struct Packer(Vec<u8>);

impl Packer {
    /// Runs the program between two descriptors.
    async fn start(
        &self,
        p: &mut Process,
        flags: &[&str],
        from: Descriptor,
        to: Descriptor,
    ) -> Result<Child> {
        let mut child = p.fork()?;
        child.set_fd(0, Some(from));
        child.set_fd(1, Some(to));
        let argv = [self.0.clone()].into_iter().chain(flags.iter().map(|flag| flag.as_bytes().to_vec()));
        let failed = |errno| Error::about("couldn't execute compress program", errno);
        p.spawn(child, argv.collect()).await.map_err(failed)
    }

    async fn wait(&self, p: &mut Process, child: &Child) -> Result<()> {
        if p.wait(child).await.status().is_success() {
            return Ok(());
        }
        Err(Error::new(format!("{} [-d] terminated abnormally", quote::always(&self.0))))
    }
}

impl Runs {
    pub fn new(p: &Process, args: &Args, rules: Rules) -> Result<Self> {
        let mut directories: Vec<_> = args.values("temporary-directory").map(<[u8]>::to_vec).collect();
        if directories.is_empty() {
            directories.push(p.env().get("TMPDIR").unwrap_or(b"/tmp").to_vec());
        }
        let program = sole_value(args, "compress-program", "multiple compress programs specified")?;
        let packer = program.map(|name| Packer(name.to_vec()));
        Ok(Self { waiting: Vec::new(), directories, batch: resources::batch_size(args)?, packer, rules })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub async fn add(&mut self, p: &mut Process, source: Source, encoder: &Encoder) -> Result<()> {
        while let Some(start) = self.waiting.len().checked_sub(self.batch)
            && let [(_, first), .., (_, last)] = self.waiting[start..]
            && first == last
        {
            let diversion = self.divert(p).await?;
            self.merge_from(p, start, encoder).await?;
            let merged = self.end_diversion(p, diversion).await?;
            self.waiting.push((merged, last + 1));
        }
        self.waiting.push((source, 0));
        Ok(())
    }

    /// Moves the table's lines, sorted, into a temporary file.
    pub async fn spill(&mut self, p: &mut Process, table: &mut Table) -> Result<()> {
        let diversion = self.divert(p).await?;
        write_sorted(p, table, self.rules).await?;
        table.clear();
        let source = self.end_diversion(p, diversion).await?;
        self.add(p, source, table.encoder()).await
    }

    pub async fn write_merged(mut self, p: &mut Process, encoder: &Encoder) -> Result<()> {
        self.merge_from(p, 0, encoder).await
    }

    /// Merges the runs from the one at `start` on to standard output.
    async fn merge_from(&mut self, p: &mut Process, start: usize, encoder: &Encoder) -> Result<()> {
        let mut sources: Vec<_> = self.waiting.drain(start..).map(|run| run.0).collect();
        merge(p, &mut sources, encoder, self.rules).await?;
        for source in sources {
            if let Some((packer, child)) = self.packer.as_ref().zip(source.unpacker) {
                packer.wait(p, &child).await?;
            }
        }
        Ok(())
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
        let (mut target, mut packing) = (file.clone(), None);
        if let Some(packer) = &self.packer {
            let reader;
            (reader, target) = Descriptor::pipe(p.meter());
            packing = Some(packer.start(p, &[], reader, file.clone()).await?);
        }
        Ok(Diversion { name, stdout: p.set_fd(1, Some(target)), file, packing })
    }

    /// Restores standard output, and gives what was written meanwhile.
    async fn end_diversion(&self, p: &mut Process, diversion: Diversion) -> Result<Source> {
        let Diversion { name, file, stdout, packing } = diversion;
        p.flush().await?;
        p.set_fd(1, stdout);
        if let Some((packer, child)) = self.packer.as_ref().zip(packing) {
            packer.wait(p, &child).await?;
        }
        file.seek(p, SeekFrom::Start(0)).await.map_err(unreadable(&name))?;
        let Some(packer) = &self.packer else {
            return Ok(Source { name, input: Input::new(p, file), unpacker: None });
        };
        let (reader, writer) = Descriptor::pipe(p.meter());
        let unpacker = Some(packer.start(p, &["-d"], file, writer).await?);
        Ok(Source { name, input: Input::new(p, reader), unpacker })
    }
}
