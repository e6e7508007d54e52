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
    /// With the digest's length in bytes, from 1 to 64.
    Blake2b(usize),
}

impl Algorithm {
    pub const FIXED: [Self; 6] =
        [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];

    /// Its name in `NAME (file) = digest`.
    pub fn tag(self) -> String {
        match self {
            Self::Md5 => "MD5".into(),
            Self::Sha1 => "SHA1".into(),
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
            Self::Sha256 => 32,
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

/// The POSIX checksum of a file, which covers its length too, and that length.
pub async fn crc(p: &mut Process, name: &[u8]) -> Result<(u32, u64), Errno> {
    static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_CKSUM);
    let mut digest = CRC.digest();
    let length = feed(p, name, |chunk| digest.update(chunk)).await?;
    digest.update(&length.to_le_bytes()[..8 - length.leading_zeros() as usize / 8]);
    Ok((digest.finalize(), length))
}

async fn feed(p: &mut Process, name: &[u8], mut update: impl FnMut(&[u8])) -> Result<u64, Errno> {
    let (mut input, mut length) = (p.open_input(name).await?, 0);
    while let Some(chunk) = input.next_chunk(p).await? {
        update(chunk);
        length += chunk.len() as u64;
    }
    Ok(length)
}
