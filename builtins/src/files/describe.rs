//! The words and letters for a file's type, mode and owner.

use hermitsh_engines::mode;
use hermitsh_kernel::{Kind, Metadata};

/// As `stat` and `rm -i` say it.
pub fn kind_name(metadata: &Metadata) -> &'static str {
    match metadata.kind {
        Kind::File if metadata.size == 0 && metadata.size_is_known() => "regular empty file",
        Kind::File => "regular file",
        Kind::Directory => "directory",
        Kind::Symlink => "symbolic link",
        Kind::Fifo => "fifo",
        Kind::Device => "character special file",
        Kind::Socket => "socket",
    }
}

/// `drwxr-xr-x`
pub fn mode_letters(metadata: &Metadata) -> String {
    let kind = match metadata.kind {
        Kind::File => '-',
        Kind::Directory => 'd',
        Kind::Symlink => 'l',
        Kind::Fifo => 'p',
        Kind::Device => 'c',
        Kind::Socket => 's',
    };
    mode::render(kind, metadata.mode)
}

/// What `ls -F` puts after a name.
pub fn indicator(metadata: &Metadata) -> Option<u8> {
    match metadata.kind {
        Kind::File if metadata.mode & 0o111 != 0 => Some(b'*'),
        Kind::Directory => Some(b'/'),
        Kind::Symlink => Some(b'@'),
        Kind::Fifo => Some(b'|'),
        Kind::Socket => Some(b'='),
        Kind::File | Kind::Device => None,
    }
}

/// The major and minor numbers that Linux gives the device of this name.
pub fn device_numbers(path: &[u8]) -> (u32, u32) {
    match hermitsh_kernel::path::basename(path) {
        b"zero" => (1, 5),
        b"full" => (1, 7),
        b"random" => (1, 8),
        b"urandom" => (1, 9),
        b"tty" => (5, 0),
        _ => (1, 3),
    }
}
