//! Preview 1's error numbers and records, and a guest's memory.

use hermitsh_kernel::{Errno, Kind, Metadata, Stop, Timestamp};

/// The longest path, as on Linux.
pub const PATH_MAX: usize = 4096;
const IOV_MAX: u32 = 1024;

/// One of WASI's error numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Fault(pub u16);

pub type Answer<T = ()> = Result<T, Fault>;

impl Fault {
    pub const AGAIN: Self = Self(6);
    pub const ADDRESS: Self = Self(21);
    pub const NOT_SOCKET: Self = Self(57);
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self(match errno {
            Errno::E2BIG => 1,
            Errno::EACCES => 2,
            Errno::EBADF => 8,
            Errno::EBUSY => 10,
            Errno::EEXIST => 20,
            Errno::EFBIG => 22,
            Errno::EINTR => 27,
            Errno::EINVAL => 28,
            Errno::EISDIR => 31,
            Errno::ELOOP => 32,
            Errno::EMFILE => 33,
            Errno::ENAMETOOLONG => 37,
            Errno::ENOENT => 44,
            Errno::ENOEXEC => 45,
            Errno::ENOMEM => 48,
            Errno::ENOSPC => 51,
            Errno::ENOTDIR => 54,
            Errno::ENOTEMPTY => 55,
            Errno::ENOTSUP => 58,
            Errno::ENXIO => 60,
            Errno::EPERM => 63,
            Errno::EPIPE => 64,
            Errno::EROFS => 69,
            Errno::ESPIPE => 70,
            Errno::ESRCH => 71,
            Errno::ESTALE => 72,
            Errno::EXDEV => 75,
            _ => 29,
        })
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Errno::from(error).into()
    }
}

/// The call has ended. The error number hardly matters, since the guest is dropped at its next epoch check.
impl From<Stop> for Fault {
    fn from(_: Stop) -> Self {
        Errno::ENOMEM.into()
    }
}

pub fn file_type(kind: Kind) -> u8 {
    match kind {
        Kind::Fifo => 0,
        Kind::Device => 2,
        Kind::Directory => 3,
        Kind::File => 4,
        Kind::Socket => 6,
        Kind::Symlink => 7,
    }
}

const BILLION: u64 = 1_000_000_000;

/// WASI has no time before 1970.
pub fn nanoseconds(time: Timestamp) -> u64 {
    u64::try_from(time.seconds)
        .map_or(0, |whole| whole.saturating_mul(BILLION).saturating_add(time.nanos.into()))
}

/// The access and modification times that `fstflags` asks for.
pub fn times(accessed: u64, modified: u64, flags: u32, now: Timestamp) -> Answer<[Option<Timestamp>; 2]> {
    let choose = |given: u64, flags: u32| match flags & 3 {
        0 => Ok(None),
        1 => Ok(Some(Timestamp { seconds: (given / BILLION) as i64, nanos: (given % BILLION) as u32 })),
        2 => Ok(Some(now)),
        _ => Err(Errno::EINVAL),
    };
    Ok([choose(accessed, flags)?, choose(modified, flags >> 2)?])
}

pub fn filestat(metadata: &Metadata, size: u64) -> [u64; 8] {
    let [accessed, modified, changed] =
        [metadata.accessed, metadata.modified, metadata.changed].map(nanoseconds);
    let kind = file_type(metadata.kind).into();
    [metadata.device, metadata.inode, kind, metadata.links.into(), size, accessed, modified, changed]
}

/// A guest's linear memory. An access outside it fails with `Fault::ADDRESS`, and does not trap.
pub struct Memory<'a>(pub &'a mut [u8]);

fn span(at: u32, len: usize) -> std::ops::Range<usize> {
    at as usize..(at as usize).saturating_add(len)
}

impl Memory<'_> {
    pub fn get(&self, at: u32, len: usize) -> Answer<&[u8]> {
        self.0.get(span(at, len)).ok_or(Fault::ADDRESS)
    }

    pub fn get_mut(&mut self, at: u32, len: usize) -> Answer<&mut [u8]> {
        self.0.get_mut(span(at, len)).ok_or(Fault::ADDRESS)
    }

    pub fn put(&mut self, at: u32, bytes: &[u8]) -> Answer {
        self.get_mut(at, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn put_u32(&mut self, at: u32, value: usize) -> Answer {
        self.put(at, &u32::try_from(value).map_err(|_| Errno::E2BIG)?.to_le_bytes())
    }

    /// Writes a record as 64-bit words, with its narrower fields packed into them.
    pub fn put_words<const N: usize>(&mut self, at: u32, words: [u64; N]) -> Answer {
        self.put(at, words.map(u64::to_le_bytes).as_flattened())
    }

    pub fn path(&self, at: u32, len: u32) -> Answer<&[u8]> {
        match self.get(at, len as usize)? {
            path if path.len() >= PATH_MAX => Err(Errno::ENAMETOOLONG.into()),
            path if path.contains(&0) => Err(Errno::EINVAL.into()),
            path => Ok(path),
        }
    }

    /// The address and length of each buffer of an `iovec` array. All lie in the memory.
    pub fn buffers(&self, at: u32, count: u32) -> Answer<Vec<(u32, usize)>> {
        if count > IOV_MAX {
            return Err(Errno::EINVAL.into());
        }
        let fields = self.get(at, count as usize * 8)?.as_chunks().0;
        let buffers = fields.as_chunks().0.iter().map(|&[at, len]| {
            let (at, len) = (u32::from_le_bytes(at), u32::from_le_bytes(len) as usize);
            self.get(at, len).map(|_| (at, len))
        });
        let buffers = buffers.collect::<Answer<Vec<_>>>()?;
        let total: u64 = buffers.iter().map(|buffer| buffer.1 as u64).sum();
        if total > u32::MAX.into() { Err(Errno::EINVAL.into()) } else { Ok(buffers) }
    }
}
