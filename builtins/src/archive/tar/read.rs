//! Reads an archive as a stream: a member's header, then its data.

use hermitsh_kernel::{Charge, Error, Input, Process, Result, Stop};
use tar::{EntryType, GnuExtSparseHeader, Header};

use super::member::{Member, SOLARIS_EXTENDED, padding};
use super::options::Mode;
use super::sparse::{Sparse, decimal};
use super::{BLOCK, Job, cannot_open, cited, fatal};
use crate::archive::CHUNK;
use crate::archive::codec::{Fault, Format, foreign_compressor};
use crate::archive::compress::Problem;
use crate::archive::stream::{Reader, peek};

pub struct Archive {
    reader: Reader,
    pub format: Option<Format>,
    name: Vec<u8>,
    /// How far it has been read.
    position: u64,
    /// Where the current member's first header starts, and where its last block ends.
    pub span: std::ops::Range<u64>,
    /// Where its data ends.
    data_end: u64,
    /// Its map, if it is sparse.
    sparse: Option<Sparse>,
    /// The records of the latest global header, which hold for every member after it.
    globals: (Vec<u8>, Charge),
}

/// GNU tar leaves a compressed archive to a child process, and says so.
pub fn cannot_open_archive(job: &Job, errno: hermitsh_kernel::Errno) -> (String, Error) {
    let name = &job.config.archive;
    if job.config.compression.is_none() {
        return (String::new(), cannot_open(name, errno));
    }
    let child = "tar (child): Error is not recoverable: exiting now";
    (format!("tar (child): {}: Cannot open: {errno}\n{child}\n", cited(name)), child_failure(2))
}

/// Says what the decompressor would, and gives its status.
async fn complain_as_child(p: &mut Process, format: Format, problem: Problem) -> u8 {
    let complaint = problem.words(format, format.program(), b"-");
    p.write_stderr(complaint.text.as_bytes()).await;
    complaint.status
}

fn child_failure(status: u8) -> Error {
    fatal(format_args!("Child returned status {status}"))
}

impl Archive {
    pub async fn open(p: &mut Process, job: &Job) -> Result<Self> {
        match p.open_input(&job.config.archive).await {
            Ok(input) => Self::new(p, job, input).await,
            Err(errno) => {
                let (first, error) = cannot_open_archive(job, errno);
                p.write_stderr(first.as_bytes()).await;
                Err(error)
            }
        }
    }

    pub async fn new(p: &mut Process, job: &Job, mut input: Input) -> Result<Self> {
        let name = job.config.archive.clone();
        let start = peek(p, &mut input, BLOCK).await.map_err(|errno| {
            fatal(format_args!(
                "{}: Cannot read: {errno}\ntar: At beginning of tape, quitting now",
                cited(&name)
            ))
        })?;
        let is_plain = start.first_chunk().and_then(Member::decode).is_some();
        if let Some(program) =
            foreign_compressor(start).filter(|_| !is_plain && job.config.compression.is_none())
        {
            return Err(Error::unsupported(format_args!("{}: compression by {program}", cited(&name))));
        }
        let format = match (job.config.compression, Format::detect(start).filter(|_| !is_plain)) {
            (Some((format, _)), _) => Some(format),
            (None, Some(found)) if name == b"-" => {
                let option = match found {
                    Format::Gzip => "-z",
                    Format::Bzip2 => "-j",
                    Format::Xz => "-J",
                    Format::Zstd => "--zstd",
                };
                return Err(fatal(format_args!("Archive is compressed. Use {option} option")));
            }
            // What is no archive at all, such as the page of a failed download, is judged by its name.
            (None, None) if !is_plain && start.first() != Some(&0) && !job.config.mode.writes() => {
                let format = Format::of_name(&name);
                if format.is_some() && start.len() < BLOCK {
                    p.warn("This does not look like a tar archive").await;
                }
                format
            }
            (None, found) => found,
        };
        Ok(Self {
            reader: Reader::new(input, format, false),
            format,
            name,
            position: 0,
            span: 0..0,
            data_end: 0,
            sparse: None,
            globals: (Vec::new(), p.meter().charge()),
        })
    }

    async fn read(&mut self, p: &mut Process, most: u64) -> Result<&[u8]> {
        let fault = match self.reader.next(p, most.min(CHUNK as u64) as usize).await {
            Ok(bytes) => {
                self.position += bytes.len() as u64;
                if let Some(sparse) = &mut self.sparse {
                    sparse.advance(bytes.len() as u64);
                }
                return Ok(bytes);
            }
            Err(fault) => fault,
        };
        Err(match (fault, self.format) {
            (Fault::Io(errno), _) => fatal(format_args!("{}: Cannot read: {errno}", cited(&self.name))),
            (Fault::Stop, _) | (_, None) => Stop.into(),
            (_, Some(format)) => child_failure(complain_as_child(p, format, Problem::Data(fault)).await),
        })
    }

    /// Reads a compressed archive to its very end, where its checksum is.
    async fn drain(&mut self, p: &mut Process) -> Result<()> {
        let Some(format) = self.format else { return Ok(()) };
        while !self.read(p, u64::MAX).await?.is_empty() {}
        if self.reader.has_garbage
            && let status @ 1.. = complain_as_child(p, format, Problem::Garbage).await
        {
            return Err(child_failure(status));
        }
        Ok(())
    }

    /// Passes over the hole that comes next in a sparse member, if one does, and gives the offset of its end.
    pub fn skip_hole(&mut self) -> Option<u64> {
        let sparse = self.sparse.as_mut()?;
        let (zeros, _) = sparse.ahead();
        (zeros > 0).then(|| sparse.advance(zeros))
    }

    /// The next part of the current member's data, and nothing at its end.
    pub async fn data(&mut self, p: &mut Process) -> Result<&[u8]> {
        const ZEROS: &[u8] = &[0; 4096];
        let wanted = match self.sparse.as_mut().map(|sparse| (sparse.ahead(), sparse)) {
            Some(((zeros @ 1.., _), sparse)) => {
                let count = zeros.min(ZEROS.len() as u64);
                sparse.advance(count);
                p.tick().await;
                return Ok(&ZEROS[..count as usize]);
            }
            Some(((_, stored), _)) => stored,
            None => self.data_end.saturating_sub(self.position),
        };
        if wanted == 0 {
            return Ok(&[]);
        }
        match self.read(p, wanted).await? {
            [] => Err(fatal("Unexpected EOF in archive\ntar: Unexpected EOF in archive")),
            bytes => Ok(bytes),
        }
    }

    /// Reads the map that starts in a header of GNU's own format, and goes on in the blocks after it.
    async fn read_gnu_map(&mut self, p: &mut Process, block: &[u8; BLOCK]) -> Result<Sparse> {
        let Some(header) = Header::from_byte_slice(block).as_gnu() else {
            return Ok(Sparse::new(None, p.meter()));
        };
        let (mut sparse, mut goes_on) =
            (Sparse::new(header.real_size().ok(), p.meter()), header.is_extended());
        sparse.push_parts(&header.sparse)?;
        while goes_on {
            let mut more = GnuExtSparseHeader::new();
            *more.as_mut_bytes() = self.block(p).await?.ok_or_else(|| fatal("Unexpected EOF in archive"))?;
            sparse.push_parts(more.sparse())?;
            goes_on = more.is_extended();
        }
        Ok(sparse)
    }

    /// Reads a map from the member's data: the number of parts and then their numbers, a line each, in whole blocks.
    async fn read_map_lines(&mut self, p: &mut Process, sparse: &mut Sparse) -> Result<()> {
        const MOST_DIGITS: usize = 20;
        let (mut line, mut left) = (Vec::new(), None);
        while left != Some(0) {
            match (self.data_byte(p).await?, &mut left) {
                (Some(b'\n'), Some(left)) => {
                    sparse.push(decimal(&std::mem::take(&mut line)))?;
                    *left -= 1;
                }
                (Some(b'\n'), None) if decimal(&line).is_some() => {
                    left = decimal(&std::mem::take(&mut line)).map(|count| count.saturating_mul(2));
                }
                (Some(digit @ b'0'..=b'9'), _) if line.len() < MOST_DIGITS => line.push(digit),
                _ => return Ok(sparse.push(None)?),
            }
        }
        while !self.position.is_multiple_of(BLOCK as u64) && self.data_byte(p).await?.is_some() {}
        Ok(())
    }

    async fn data_byte(&mut self, p: &mut Process) -> Result<Option<u8>> {
        if self.position < self.data_end { Ok(self.read(p, 1).await?.first().copied()) } else { Ok(None) }
    }

    async fn block(&mut self, p: &mut Process) -> Result<Option<[u8; BLOCK]>> {
        while self.position < self.span.end {
            if self.read(p, self.span.end - self.position).await?.is_empty() {
                return Err(fatal("Unexpected EOF in archive"));
            }
        }
        let (mut block, mut filled) = ([0; BLOCK], 0);
        while filled < BLOCK {
            let bytes = self.read(p, (BLOCK - filled) as u64).await?;
            if bytes.is_empty() {
                return Ok(None);
            }
            block[filled..][..bytes.len()].copy_from_slice(bytes);
            filled += bytes.len();
        }
        Ok(Some(block))
    }

    fn expect(&mut self, size: u64) {
        self.data_end = self.position.saturating_add(size);
        self.span.end = self.data_end.saturating_add(padding(size).len() as u64);
    }

    /// The next valid header, of whatever kind, with any map that it has.
    async fn header(&mut self, p: &mut Process, job: &mut Job) -> Result<Option<(Member, Option<Sparse>)>> {
        let mut is_lost = false;
        loop {
            let block = self.block(p).await?;
            let is_zeros = block == Some([0; BLOCK]);
            if let Some(block) = &block
                && let Some(member) = Member::decode(block)
            {
                let sparse =
                    if member.kind.is_gnu_sparse() { Some(self.read_gnu_map(p, block).await?) } else { None };
                self.expect(member.size);
                return Ok(Some((member, sparse)));
            }
            let is_foreign = !is_zeros && !is_lost && self.position <= BLOCK as u64;
            let is_new = self.position == 0 && matches!(job.config.mode, Mode::Append | Mode::Update);
            if is_foreign && !is_new {
                p.warn("This does not look like a tar archive").await;
                job.status = 2;
            }
            if block.is_none() || (is_zeros && !job.config.ignore_zeros) {
                return self.drain(p).await.map(|()| None);
            }
            if !is_zeros && !std::mem::replace(&mut is_lost, true) {
                p.warn("Skipping to next header").await;
                job.status = 2;
            }
        }
    }

    pub async fn next(&mut self, p: &mut Process, job: &mut Job) -> Result<Option<Member>> {
        (self.span.start, self.sparse) = (self.span.end, None);
        let [mut name, mut link, mut records, mut globals] = <[Vec<u8>; 4]>::default();
        let mut charge = p.meter().charge();
        while let Some((mut member, sparse)) = self.header(p, job).await? {
            let carried = match member.kind {
                EntryType::GNULongName => &mut name,
                EntryType::GNULongLink => &mut link,
                EntryType::XHeader => &mut records,
                kind if kind.as_byte() == SOLARIS_EXTENDED => &mut records,
                EntryType::XGlobalHeader => &mut globals,
                _ => {
                    for (field, long) in [(&mut member.name, name), (&mut member.link, link)] {
                        if !long.is_empty() {
                            *field = long;
                        }
                    }
                    p.work(self.globals.0.len() / 16).await;
                    member.amend(&self.globals.0);
                    member.amend(&records);
                    for field in [&mut member.name, &mut member.link] {
                        field.truncate(memchr::memchr(0, field).unwrap_or(field.len()));
                    }
                    self.expect(member.size);
                    if member.kind.is_file() && member.name.ends_with(b"/") {
                        member.kind = EntryType::Directory;
                    }
                    if let Some(sparse) = sparse.or(Sparse::of_records(&records, p.meter())?) {
                        self.start_sparse(p, &mut member, sparse).await?;
                    }
                    return Ok(Some(member));
                }
            };
            carried.clear();
            while let bytes @ [_, ..] = self.data(p).await? {
                // The name is copied a few times on its way to the filesystem or a listing.
                charge.grow(8 * bytes.len())?;
                carried.extend_from_slice(bytes);
            }
            if member.kind == EntryType::XGlobalHeader {
                self.globals.1.set(8 * globals.len())?;
                self.globals.0 = std::mem::take(&mut globals);
            }
        }
        Ok(None)
    }

    /// Makes `member` the regular file that its map describes.
    async fn start_sparse(&mut self, p: &mut Process, member: &mut Member, mut sparse: Sparse) -> Result<()> {
        if sparse.is_map_in_data {
            self.read_map_lines(p, &mut sparse).await?;
        }
        if !sparse.is_sound(self.data_end.saturating_sub(self.position)) {
            return Err(fatal(format_args!("{}: invalid sparse archive member", cited(&member.name))));
        }
        (member.kind, member.size) = (EntryType::Regular, sparse.size);
        self.sparse = Some(sparse);
        Ok(())
    }
}
