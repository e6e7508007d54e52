//! Archives and compression.

mod codec;
mod compress;
mod stream;
mod tar;
mod target;
mod zgrep;
mod zip;
mod zstd;

use hermitsh_kernel::{Tool, tool};

use self::compress::specs;

pub const TOOLS: &[Tool] = &[
    tool!(specs::BUNZIP2, compress::run),
    tool!(specs::BZCAT, compress::run),
    tool!(specs::BZIP2, compress::run),
    tool!(specs::GUNZIP, compress::run),
    tool!(specs::GZIP, compress::run),
    tool!(specs::UNXZ, compress::run),
    tool!(specs::UNZSTD, compress::zstd::run),
    tool!(specs::XZ, compress::run),
    tool!(specs::XZCAT, compress::run),
    tool!(specs::ZCAT, compress::run),
    tool!(specs::ZSTD, compress::zstd::run),
    tool!(specs::ZSTDCAT, compress::zstd::run),
    tool!(tar),
    tool!(zgrep),
    tool!(zip::pack),
    tool!(zip::unpack),
];

/// How much is decoded or copied between two ticks.
const CHUNK: usize = 64 * 1024;
