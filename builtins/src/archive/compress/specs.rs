//! The option tables of gzip, bzip2, xz and zstd, and of their other names.

use hermitsh_kernel::{Opt, Spec};

macro_rules! with_common_options {
    ($($more:expr),* $(,)?) => {
        &[
            Opt::flag("c", "stdout", "write to standard output, and keep the files").aliases(&["to-stdout"]),
            Opt::flag("d", "decompress", "expand").aliases(&["uncompress"]),
            Opt::flag("t", "test", "check compressed files"),
            Opt::flag("k", "keep", "keep the input files"),
            Opt::flag("f", "force", "overwrite files, take links, and with -cd copy what is not compressed"),
            Opt::flag("q", "quiet", "print no warnings"),
            Opt::flag("v", "verbose", "print each file's name and how much it shrank"),
            Opt::flag("1", "fast", "level 1, the fastest"),
            Opt::flag("2", "", "level 2"),
            Opt::flag("3", "", "level 3"),
            Opt::flag("4", "", "level 4"),
            Opt::flag("5", "", "level 5"),
            Opt::flag("6", "", "level 6"),
            Opt::flag("7", "", "level 7"),
            Opt::flag("8", "", "level 8"),
            Opt::flag("9", "best", "level 9, the smallest"),
            $($more),*
        ]
    };
}

const SUFFIX: Opt = Opt::value("S", "suffix", "SUFFIX", "the ending of compressed files");
const COMPRESS: Opt = Opt::flag("z", "compress", "compress, whatever name the command has");

pub const GZIP: Spec = Spec::new("gzip", "compress files in place, as .gz")
    .operands("[FILE]...")
    .options(with_common_options![
        SUFFIX,
        Opt::flag("l", "list", "print the sizes of compressed files"),
        Opt::flag("n", "no-name", "store no name or time"),
        Opt::flag("r", "recursive", "take the files in directories"),
        Opt::flag("N", "name", "give an expanded file its stored name and time"),
        Opt::flag("", "rsyncable", "changes nothing"),
        Opt::refused("", "synchronous", "leave it out"),
    ])
    .version("gzip 1.12")
    .advice("Try `gzip --help' for more information.\n");
pub const GUNZIP: Spec = GZIP.named("gunzip", "expand .gz files in place");
pub const ZCAT: Spec = GZIP.named("zcat", "print .gz files");

pub const BZIP2: Spec = Spec::new("bzip2", "compress files in place, as .bz2")
    .operands("[FILE]...")
    .options(with_common_options![COMPRESS, Opt::refused("s", "small", "-2 takes as little memory")])
    .version("bzip2, a block-sorting file compressor.  Version 1.0.8, 13-Jul-2019.");
pub const BUNZIP2: Spec = BZIP2.named("bunzip2", "expand .bz2 files in place");
pub const BZCAT: Spec = BZIP2.named("bzcat", "print .bz2 files");

pub const XZ: Spec = Spec::new("xz", "compress files in place, as .xz")
    .operands("[FILE]...")
    .options(with_common_options![
        COMPRESS,
        SUFFIX,
        Opt::flag("0", "", "level 0"),
        Opt::value("T", "threads", "N", "use no more than N threads: one is used"),
        Opt::flag("e", "extreme", "changes nothing"),
        Opt::refused("l", "list", "`xzcat FILE | wc -c` gives the size"),
        Opt::value("F", "format", "FORMAT", "auto or xz, which are the same: only .xz is read and written"),
        Opt::refused("C", "check", "CRC64 is written"),
        Opt::refused("M", "memlimit", "the sandbox's memory limit applies"),
    ])
    .version("xz (XZ Utils) 5.4.1")
    .advice("xz: Try `xz --help' for more information.\n");
pub const UNXZ: Spec = XZ.named("unxz", "expand .xz files in place");
pub const XZCAT: Spec = XZ.named("xzcat", "print .xz files");

pub const ZSTD: Spec = Spec::new("zstd", "compress files, as .zst")
    .operands("[FILE]...")
    .options(with_common_options![
        COMPRESS,
        Opt::flag("0", "", "a digit of a level, as in -10"),
        Opt::value("o", "", "FILE", "write to FILE"),
        Opt::flag("", "rm", "remove the input files"),
        Opt::flag("r", "", "take the files in directories"),
        Opt::value("T", "threads", "N", "use no more than N threads: one is used"),
        Opt::flag("", "single-thread", "use one thread (always so)"),
        Opt::flag("", "ultra", "allow levels up to 22"),
        Opt::optional("", "long", "N", "allow a long window: the sandbox's memory limit applies"),
        Opt::flag("C", "check", "write a checksum (always so)"),
        Opt::flag("", "no-progress", "show no progress (always so)"),
        Opt::refused("l", "list", "`zstdcat FILE | wc -c` gives the size"),
        Opt::refused("D", "train", "").aliases(&["patch-from"]),
        Opt::refused("M", "memory", "the sandbox's memory limit applies"),
        Opt::refused("", "format", "use gzip or xz"),
        Opt::refused("", "no-check", "leave it out").aliases(&["adapt", "rsyncable", "progress", "sparse"]),
        Opt::refused("", "output-dir-flat", "use -o for each file")
            .aliases(&["output-dir-mirror", "filelist"]),
        Opt::refused("b", "", ""),
    ])
    .notes("The input files are kept. Every level compresses alike, and less well than the real zstd -1.")
    .version("*** Zstandard CLI (64-bit) v1.5.4, by Yann Collet ***")
    .rewrite(shorten_zstd_options);
pub const UNZSTD: Spec = ZSTD.named("unzstd", "expand .zst files");
pub const ZSTDCAT: Spec = ZSTD.named("zstdcat", "print .zst files");

/// `--fast=3` is one more level, and `-V` is `--version`.
#[allow(clippy::ptr_arg, reason = "`Spec::rewrite` takes this signature")]
fn shorten_zstd_options(words: &mut Vec<Vec<u8>>) {
    for word in words.iter_mut().take_while(|word| *word != b"--") {
        if word.starts_with(b"--fast=") {
            word.truncate("--fast".len());
        } else if word == b"-V" {
            *word = b"--version".into();
        }
    }
}
