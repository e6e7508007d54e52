//! Zstandard, a block at a time.
//!
//! ruzstd pulls its input from a reader that may not wait, in either direction. So it is handed whole blocks, for
//! which this file knows the outline of a frame (RFC 8878): a header, blocks and perhaps a checksum.

use std::hash::Hasher;
use std::io::Read;

use hermitsh_kernel::Charge;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use twox_hash::XxHash64;

use super::codec::Fault;

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// Bits of the byte after the magic number.
const HAS_CHECKSUM: u8 = 0x04;
const HAS_FOUR_BYTE_SIZE: u8 = 0x80;
/// The byte after that, for a window of one block.
const WINDOW: u8 = 7 << 3;
const LONGEST_HEADER: usize = 18;
const BLOCK_HEADER: usize = 3;
const LAST_BLOCK: u8 = 1;
const LARGEST_BLOCK: usize = 128 * 1024;
const CHECKSUM: usize = 4;

/// What one block takes to compress: its table of matches, its sequences and three copies of it.
pub const PACKER_TABLES: usize = 4 << 20;
/// What one block takes to expand, besides the window.
const UNPACKER_TABLES: usize = 3 << 19;

/// Writes one frame, since several readers stop after the first.
///
/// The library makes a frame of each block, and the blocks are taken out of those. That is sound because its blocks
/// refer to nothing before them.
#[derive(Default)]
pub struct Packer {
    plain: Vec<u8>,
    hash: XxHash64,
    has_started: bool,
}

impl Packer {
    /// The library follows a full block with an empty one.
    const BLOCK: usize = LARGEST_BLOCK - 1;

    /// Takes in `bytes`, and gives whatever is ready.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.hash.write(bytes);
        self.plain.extend_from_slice(bytes);
        let mut ready = Vec::new();
        while self.plain.len() > Self::BLOCK {
            self.pack(&mut ready, false);
        }
        ready
    }

    /// The rest of the frame.
    pub fn finish(mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        self.pack(&mut rest, true);
        rest.extend((self.hash.finish() as u32).to_le_bytes());
        rest
    }

    fn pack(&mut self, out: &mut Vec<u8>, is_last: bool) {
        let plain = self.plain.drain(..self.plain.len().min(Self::BLOCK));
        if !std::mem::replace(&mut self.has_started, true) {
            out.extend(MAGIC);
            out.extend([HAS_CHECKSUM | if is_last { HAS_FOUR_BYTE_SIZE } else { 0 }, WINDOW]);
            // The size is known in time only if this block is the whole.
            out.extend(is_last.then(|| (plain.len() as u32).to_le_bytes()).into_iter().flatten());
        }
        let (frame, start) = (compress_to_vec(plain.as_slice(), CompressionLevel::Fastest), out.len());
        out.extend_from_slice(&frame[MAGIC.len() + 2..frame.len() - CHECKSUM]);
        if !is_last {
            out[start] &= !LAST_BLOCK;
        }
    }
}

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Header,
    /// In a frame that holds no data, with this many bytes left.
    Skipping(usize),
    Blocks {
        window: u64,
        has_checksum: bool,
    },
}

/// Expands one frame. It gives out only what has left the window, and the rest at the end.
#[derive(Default)]
pub struct Unpacker {
    frame: FrameDecoder,
    stage: Stage,
    /// As much of the header or of the next block as has come.
    pending: Vec<u8>,
    /// How many bytes it has taken in, and how many it has given.
    pub totals: (u64, u64),
}

impl Unpacker {
    /// Takes some of `input` or fills some of `output`, and says whether the frame has ended.
    pub fn step(&mut self, input: &[u8], output: &mut [u8], memory: &mut Charge) -> Result<bool, Fault> {
        let (window, has_checksum) = match self.stage {
            Stage::Header => return self.read_header(input).map(|()| false),
            Stage::Skipping(left) => {
                let count = left.min(input.len());
                (self.stage, self.totals.0) = (Stage::Skipping(left - count), self.totals.0 + count as u64);
                return Ok(count == left);
            }
            Stage::Blocks { window, has_checksum } => (window, has_checksum),
        };
        if self.frame.can_collect() == 0 && !self.frame.is_finished() && self.gather(input, has_checksum)? {
            // A window is charged as it fills, since a small file may name a large one. Its buffer doubles.
            let decoded = (self.frame.blocks_decoded() as u64 + 1).saturating_mul(LARGEST_BLOCK as u64);
            let buffers = window.min(decoded).next_power_of_two() / 2 * 3;
            memory.set(usize::try_from(buffers).unwrap_or(usize::MAX).saturating_add(UNPACKER_TABLES))?;
            let block = BlockDecodingStrategy::UptoBlocks(1);
            self.frame.decode_blocks(&self.pending[..], block).map_err(|_| Fault::Corrupt)?;
            self.pending.clear();
        }
        self.totals.1 += self.frame.read(output).map_err(|_| Fault::Corrupt)? as u64;
        if !self.frame.is_finished() || self.frame.can_collect() > 0 {
            Ok(false)
        } else if has_checksum && self.frame.get_checksum_from_data() != self.frame.get_calculated_checksum()
        {
            Err(Fault::Checksum)
        } else if ![0, self.totals.1].contains(&self.frame.content_size()) {
            Err(Fault::Corrupt)
        } else {
            Ok(true)
        }
    }

    fn read_header(&mut self, input: &[u8]) -> Result<(), Fault> {
        let known = self.pending.len();
        self.pending.extend(input.iter().take(LONGEST_HEADER - known));
        // With no allowance, the library reads the header and says what window it names.
        self.frame.set_max_window_size(0);
        let mut rest = &self.pending[..];
        let window = match self.frame.init(&mut rest) {
            Ok(()) => 0,
            Err(FrameDecoderError::WindowSizeTooBig { requested, .. }) => requested,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => {
                self.totals.0 = (self.pending.len() - rest.len()) as u64;
                self.stage = Stage::Skipping(length as usize);
                return Ok(());
            }
            Err(FrameDecoderError::ReadFrameHeaderError(_)) if self.pending.len() < LONGEST_HEADER => {
                self.totals.0 = self.pending.len() as u64;
                return Ok(());
            }
            Err(_) => return Err(Fault::Corrupt),
        };
        self.frame = FrameDecoder::new();
        self.frame.set_max_window_size(window);
        self.frame.init(&self.pending[..]).map_err(|_| Fault::Corrupt)?;
        self.stage = Stage::Blocks { window, has_checksum: self.pending[MAGIC.len()] & HAS_CHECKSUM != 0 };
        self.totals.0 = self.frame.bytes_read_from_source();
        self.pending.clear();
        Ok(())
    }

    /// Adds to the next block from `input`, and says whether it is whole. The last block includes the checksum.
    fn gather(&mut self, mut input: &[u8], has_checksum: bool) -> Result<bool, Fault> {
        let mut fill = |pending: &mut Vec<u8>, length: usize| {
            let count = length.saturating_sub(pending.len()).min(input.len());
            pending.extend_from_slice(input.split_off(..count).unwrap_or_default());
            self.totals.0 += count as u64;
            pending.len() >= length
        };
        if !fill(&mut self.pending, BLOCK_HEADER) {
            return Ok(false);
        }
        let header = u32::from_le_bytes([self.pending[0], self.pending[1], self.pending[2], 0]) as usize;
        let is_one_byte_repeated = header >> 1 & 3 == 1;
        let size = if is_one_byte_repeated { 1 } else { header >> 3 };
        if size > LARGEST_BLOCK {
            return Err(Fault::Corrupt);
        }
        let checksum = if has_checksum && self.pending[0] & LAST_BLOCK != 0 { CHECKSUM } else { 0 };
        Ok(fill(&mut self.pending, BLOCK_HEADER + size + checksum))
    }
}
