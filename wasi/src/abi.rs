//! Preview 1's error numbers and records.

use hermitsh_kernel::{Errno, Kind, Metadata, Stop, Timestamp};

/// The longest path, as on Linux.
pub const PATH_MAX: usize = 4096;
/// The size of WebAssembly's pages.
pub const PAGE: usize = 64 << 10;

/// One of WASI's error numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Fault(pub u16);

pub type Answer<T = ()> = Result<T, Fault>;

impl Fault {
    pub const ADDRESS_IN_USE: Self = Self(3);
    pub const AGAIN: Self = Self(6);
    pub const NO_CHILD: Self = Self(12);
    pub const REFUSED: Self = Self(14);
    pub const RESET: Self = Self(15);
    pub const ADDRESS: Self = Self(21);
    pub const UNREACHABLE: Self = Self(23);
    pub const CONNECTED: Self = Self(30);
    pub const NOT_SOCKET: Self = Self(57);
    pub const PROTOCOL: Self = Self(65);
    pub const RANGE: Self = Self(68);
    pub const TIMED_OUT: Self = Self(73);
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
