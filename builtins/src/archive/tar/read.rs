//! Reads an archive as a stream: a member's header, then its data.

use hermitsh_kernel::{Error, Input, Process, Result, Stop};
use tar::EntryType;

use super::member::{Member, padding};
use super::options::Mode;
use super::{BLOCK, Job, cannot_open, cited, fatal};
use crate::archive::CHUNK;
use crate::archive::codec::{Fault, Format};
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
}

/// GNU tar leaves a compressed archive to a child process, and says so.
pub fn cannot_open_archive(job: &Job, errno: hermitsh_kernel::Errno) -> (String, Error) {
    let name = &job.config.archive;
    if job.config.compression.is_none() {
        return (String::new(), cannot_open(name, errno));
    }
    let child = "tar (child): Error is not recoverable: exiting now";
    (
        format!("tar (child): {}: Cannot open: {errno}\n{child}\n", cited(name)),
        fatal("Child returned status 2"),
    )
}

/// The other programs whose files GNU tar knows by their first bytes.
fn unknown_compressor(start: &[u8]) -> Option<&'static str> {
    let magics: [(&[u8], _); 4] =
        [(b"\x1f\x9d", "compress"), (b"LZIP", "lzip"), (b"\x5d\0\0", "lzma"), (b"\x89LZO", "lzop")];
    magics.into_iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, program)| program)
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
            unknown_compressor(start).filter(|_| !is_plain && job.config.compression.is_none())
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
            (None, found) => found,
        };
        Ok(Self {
            reader: Reader::new(input, format, false),
            format,
            name,
            position: 0,
            span: 0..0,
            data_end: 0,
        })
    }

    async fn read(&mut self, p: &mut Process, most: u64) -> Result<&[u8]> {
        let fault = match self.reader.next(p, most.min(CHUNK as u64) as usize).await {
            Ok(bytes) => {
                self.position += bytes.len() as u64;
                return Ok(bytes);
            }
            Err(fault) => fault,
        };
        Err(match (fault, self.format) {
            (Fault::Io(errno), _) => fatal(format_args!("{}: Cannot read: {errno}", cited(&self.name))),
            (Fault::Stop, _) | (_, None) => Stop.into(),
            (_, Some(format)) => {
                let complaint = Problem::Data(fault).words(format, format.program(), b"-");
                p.write_stderr(complaint.text.as_bytes()).await;
                fatal(format_args!("Child returned status {}", complaint.status))
            }
        })
    }

    /// The next part of the current member's data, and nothing at its end.
    pub async fn data(&mut self, p: &mut Process) -> Result<&[u8]> {
        let wanted = self.data_end.saturating_sub(self.position);
        if wanted == 0 {
            return Ok(&[]);
        }
        match self.read(p, wanted).await? {
            [] => Err(fatal("Unexpected EOF in archive\ntar: Unexpected EOF in archive")),
            bytes => Ok(bytes),
        }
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

    /// The next valid header, of whatever kind.
    async fn header(&mut self, p: &mut Process, job: &mut Job) -> Result<Option<Member>> {
        let mut is_lost = false;
        loop {
            let block = self.block(p).await?;
            let is_zeros = block == Some([0; BLOCK]);
            if let Some(member) = block.as_ref().and_then(Member::decode) {
                self.expect(member.size);
                return Ok(Some(member));
            }
            let is_foreign = !is_zeros && !is_lost && self.position <= BLOCK as u64;
            let is_new = self.position == 0 && matches!(job.config.mode, Mode::Append | Mode::Update);
            if is_foreign && !is_new {
                p.warn("This does not look like a tar archive").await;
                job.status = 2;
            }
            if block.is_none() || (is_zeros && !job.config.ignore_zeros) {
                // The checksum of compressed data is at its very end.
                while self.format.is_some() && !self.read(p, u64::MAX).await?.is_empty() {}
                return Ok(None);
            }
            if !is_zeros && !std::mem::replace(&mut is_lost, true) {
                p.warn("Skipping to next header").await;
                job.status = 2;
            }
        }
    }

    pub async fn next(&mut self, p: &mut Process, job: &mut Job) -> Result<Option<Member>> {
        self.span.start = self.span.end;
        let (mut name, mut link, mut records) = (Vec::new(), Vec::new(), Vec::new());
        let mut charge = p.meter().charge();
        while let Some(mut member) = self.header(p, job).await? {
            let carried = match member.kind {
                EntryType::GNULongName => &mut name,
                EntryType::GNULongLink => &mut link,
                EntryType::XHeader => &mut records,
                EntryType::XGlobalHeader => continue,
                _ => {
                    for (field, long) in [(&mut member.name, name), (&mut member.link, link)] {
                        if !long.is_empty() {
                            *field = long;
                        }
                    }
                    member.amend(&records);
                    for field in [&mut member.name, &mut member.link] {
                        field.truncate(memchr::memchr(0, field).unwrap_or(field.len()));
                    }
                    self.expect(member.size);
                    if member.kind.is_file() && member.name.ends_with(b"/") {
                        member.kind = EntryType::Directory;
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
        }
        Ok(None)
    }
}
