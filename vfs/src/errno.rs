//! Error numbers, with Linux's values and glibc's words.

use std::{fmt, io};

macro_rules! errnos {
    ($($name:ident = $code:literal, $message:literal $(, $kind:ident)?;)*) => {
        /// Why an operation failed. It displays as `strerror` would word it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Errno {
            $(#[doc = $message] $name = $code,)*
        }

        impl Errno {
            /// Looks up an error by its name, such as `ENOENT`.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The message that glibc's `strerror` gives for this error.
            pub fn message(self) -> &'static str {
                match self {
                    $(Self::$name => $message,)*
                }
            }
        }

        /// Only the kind is kept, so that no host path in a message reaches a script.
        impl From<io::Error> for Errno {
            fn from(error: io::Error) -> Self {
                if let Some(errno) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
                    return *errno;
                }
                match error.kind() {
                    $($(io::ErrorKind::$kind => Self::$name,)?)*
                    _ => Self::EIO,
                }
            }
        }

        impl From<Errno> for io::Error {
            fn from(errno: Errno) -> Self {
                let kind = match errno {
                    $($(Errno::$name => io::ErrorKind::$kind,)?)*
                    _ => io::ErrorKind::Other,
                };
                Self::new(kind, errno)
            }
        }
    };
}

errnos! {
    EPERM = 1, "Operation not permitted";
    ENOENT = 2, "No such file or directory", NotFound;
    ESRCH = 3, "No such process";
    EINTR = 4, "Interrupted system call", Interrupted;
    EIO = 5, "Input/output error";
    ENXIO = 6, "No such device or address";
    E2BIG = 7, "Argument list too long", ArgumentListTooLong;
    ENOEXEC = 8, "Exec format error";
    EBADF = 9, "Bad file descriptor";
    ENOMEM = 12, "Cannot allocate memory", OutOfMemory;
    EACCES = 13, "Permission denied", PermissionDenied;
    EBUSY = 16, "Device or resource busy", ResourceBusy;
    EEXIST = 17, "File exists", AlreadyExists;
    EXDEV = 18, "Invalid cross-device link", CrossesDevices;
    ENOTDIR = 20, "Not a directory", NotADirectory;
    EISDIR = 21, "Is a directory", IsADirectory;
    EINVAL = 22, "Invalid argument", InvalidInput;
    EMFILE = 24, "Too many open files";
    EFBIG = 27, "File too large", FileTooLarge;
    ENOSPC = 28, "No space left on device", StorageFull;
    ESPIPE = 29, "Illegal seek", NotSeekable;
    EROFS = 30, "Read-only file system", ReadOnlyFilesystem;
    EPIPE = 32, "Broken pipe", BrokenPipe;
    ENAMETOOLONG = 36, "File name too long", InvalidFilename;
    ENOTEMPTY = 39, "Directory not empty", DirectoryNotEmpty;
    ELOOP = 40, "Too many levels of symbolic links";
    ENOTSUP = 95, "Operation not supported", Unsupported;
    ESTALE = 116, "Stale file handle", StaleNetworkFileHandle;
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Errno {}
