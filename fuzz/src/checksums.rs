//! Repairs the checksums of a mutated input, which a reader would otherwise reject before it parses anything.
//!
//! Only a checksum that is tested before its data is used needs this. Those of gzip, bzip2, zstd and zip are tested
//! after the data has been decoded, and that of git's index is not tested.

use std::ops::Range;

/// Repairs each tar header whose checksum field still ends as tar writes it.
pub fn tar(input: &[u8]) -> Vec<u8> {
    const FIELD: Range<usize> = 148..156;
    let mut archive = input.to_vec();
    for block in archive.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[FIELD].ends_with(b"\0 ")) {
        block[FIELD].fill(b' ');
        let sum: u32 = block.iter().map(|&byte| u32::from(byte)).sum();
        block[FIELD].copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
    }
    archive
}

/// Writes the CRC-32 of `covered` at the offset `at`, if both are within `bytes`.
fn put_crc(bytes: &mut [u8], covered: Range<usize>, at: usize) {
    if let (Some(crc), Some(field)) = (bytes.get(covered).map(crc32fast::hash), bytes.get_mut(at..at + 4)) {
        field.copy_from_slice(&crc.to_le_bytes());
    }
}

/// Repairs an xz stream's header, the header of its first block, its index and its footer.
pub fn xz(input: &[u8]) -> Vec<u8> {
    let mut stream = input.to_vec();
    put_crc(&mut stream, 6..8, 8);
    // The first byte of a block's header is its length before the CRC, in words of four bytes.
    let end = 12 + 4 * usize::from(input.get(12).copied().unwrap_or(0));
    put_crc(&mut stream, 12..end, end);
    if let Some((before, &[_, _, _, _, low, high, _, _, _, _, b'Y', b'Z'])) = input.split_last_chunk() {
        let (footer, index_length) = (before.len(), 4 * usize::from(u16::from_le_bytes([low, high])));
        put_crc(&mut stream, footer + 4..footer + 10, footer);
        if let Some(index) = footer.checked_sub(index_length + 4) {
            put_crc(&mut stream, index..footer - 4, footer - 4);
        }
    }
    stream
}

/// Repairs each zlib stream that is one uncompressed block, as git writes them with `core.compression=0`.
pub fn stored_zlib(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for (at, header) in input.windows(5).enumerate() {
        let &[0x78, 0x01, 0x01, low, high] = header else { continue };
        let length = u16::from_le_bytes([low, high]);
        let Some(stream) = bytes.get_mut(at + 5..at + 11 + usize::from(length)) else { continue };
        stream[..2].copy_from_slice(&(!length).to_le_bytes());
        let (data, field) = stream[2..].split_at_mut(length.into());
        field.copy_from_slice(&adler2::adler32_slice(data).to_be_bytes());
    }
    bytes
}

/// Replaces the CRC-32 that ends a saved snapshot.
pub fn snapshot(input: &[u8]) -> Vec<u8> {
    let mut saved = input.to_vec();
    let end = input.len().saturating_sub(4);
    put_crc(&mut saved, 0..end, end);
    saved
}
