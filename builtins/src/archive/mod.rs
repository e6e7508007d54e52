//! Archives and compression.

mod codec;
mod compress;
mod stream;
mod tar;
mod target;
mod zdiff;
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
    tool!(zdiff),
    tool!(zdiff::ZCMP, zdiff::run),
    tool!(zgrep),
    tool!(zgrep::BZGREP, zgrep::run),
    tool!(zgrep::XZGREP, zgrep::run),
    tool!(zgrep::ZEGREP, zgrep::run),
    tool!(zgrep::ZFGREP, zgrep::run),
    tool!(zip::info),
    tool!(zip::options::SPEC, zip::pack::run),
    tool!(zip::unpack),
];

/// How much is decoded or copied between two ticks.
const CHUNK: usize = 64 * 1024;
