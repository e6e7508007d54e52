//! The hash functions, behind one interface.

use blake2::Blake2bVar;
use blake2::digest::{DynDigest, Update, VariableOutput};
use crc::{CRC_32_CKSUM, Crc};
use hermitsh_kernel::{Errno, Process};

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
    Sm3,
    /// With the digest's length in bytes, from 1 to 64.
    Blake2b(usize),
}

impl Algorithm {
    pub const FIXED: [Self; 7] =
        [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512, Self::Sm3];

    /// Its name in `NAME (file) = digest`.
    pub fn tag(self) -> String {
        match self {
            Self::Md5 => "MD5".into(),
            Self::Sha1 => "SHA1".into(),
            Self::Sm3 => "SM3".into(),
            Self::Blake2b(64) => "BLAKE2b".into(),
            Self::Blake2b(length) => format!("BLAKE2b-{}", length * 8),
            _ => format!("SHA{}", self.length() * 8),
        }
    }

    pub fn length(self) -> usize {
        match self {
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha224 => 28,
            Self::Sha256 | Self::Sm3 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
            Self::Blake2b(length) => length,
        }
    }

    /// The digest of a file, in hexadecimal.
    pub async fn digest(self, p: &mut Process, name: &[u8]) -> Result<String, Errno> {
        let mut hasher: Box<dyn DynDigest + Send> = match self {
            Self::Md5 => Box::new(md5::Md5::default()),
            Self::Sha1 => Box::new(sha1::Sha1::default()),
            Self::Sha224 => Box::new(sha2::Sha224::default()),
            Self::Sha256 => Box::new(sha2::Sha256::default()),
            Self::Sha384 => Box::new(sha2::Sha384::default()),
            Self::Sha512 => Box::new(sha2::Sha512::default()),
            Self::Sm3 => Box::new(sm3::Sm3::default()),
            Self::Blake2b(length) => {
                let mut hasher = Blake2bVar::new(length).map_err(|_| Errno::EINVAL)?;
                feed(p, name, |chunk| hasher.update(chunk)).await?;
                return Ok(data_encoding::HEXLOWER.encode(&hasher.finalize_boxed()));
            }
        };
        feed(p, name, |chunk| hasher.update(chunk)).await?;
        Ok(data_encoding::HEXLOWER.encode(&hasher.finalize()))
    }
}

/// The checksums that are printed in decimal beside a size, and cannot be verified from a list.
#[derive(Clone, Copy, PartialEq)]
pub enum Legacy {
    Bsd,
    SystemV,
    Crc,
}

impl Legacy {
    /// The checksum of a file and its size, as they are printed.
    pub async fn summary(self, p: &mut Process, name: &[u8]) -> Result<String, Errno> {
        Ok(match self {
            Self::Bsd => {
                let mut sum = 0_u16;
                let add = |sum: u16, byte: &u8| sum.rotate_right(1).wrapping_add(u16::from(*byte));
                let length = feed(p, name, |chunk| sum = chunk.iter().fold(sum, add)).await?;
                format!("{sum:05} {:5}", length.div_ceil(1024))
            }
            Self::SystemV => {
                let mut sum = 0_u32;
                let add = |sum: u32, byte: &u8| sum.wrapping_add(u32::from(*byte));
                let length = feed(p, name, |chunk| sum = chunk.iter().fold(sum, add)).await?;
                let fold = |sum: u32| (sum & 0xffff) + (sum >> 16);
                format!("{} {}", fold(fold(sum)), length.div_ceil(512))
            }
            Self::Crc => {
                static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_CKSUM);
                let mut digest = CRC.digest();
                let length = feed(p, name, |chunk| digest.update(chunk)).await?;
                // The POSIX checksum covers the length too.
                digest.update(&length.to_le_bytes()[..8 - length.leading_zeros() as usize / 8]);
                format!("{} {length}", digest.finalize())
            }
        })
    }
}

async fn feed(p: &mut Process, name: &[u8], mut update: impl FnMut(&[u8])) -> Result<u64, Errno> {
    let (mut input, mut length) = (p.open_input(name).await?, 0);
    while let Some(chunk) = input.next_chunk(p).await? {
        update(chunk);
        length += chunk.len() as u64;
    }
    Ok(length)
}
