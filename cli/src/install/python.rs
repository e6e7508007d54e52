//! Fitting the pinned CPython to the sandbox. Its code is not changed, and every offset here is of that one file.

use std::path::Path;

use hermitsh::{Access, Sandbox};

use super::{Result, run_script, say};
use crate::wasi::cached;

/// The global section starts here. The export section follows it.
const GLOBALS: usize = 14_129;
const ELEMENTS: usize = 14_180;
/// Only debugging information follows.
const END_OF_DATA: usize = 13_343_680;
/// The name, `/usr`, under which the module serves its own zipped library, hiding all of the sandbox's `/usr`.
const EMBEDDED_ROOT: usize = 9_704_136;
/// The dot of `%s.lock`, a directory that its SQLite makes as a lock and that a kill would leave behind. With a
/// control character there, hermitsh takes a real lock in place of making it.
const LOCK_DOT: usize = 6_295_783;

/// Those two sections, with one more global: the address of the C library's pointer to the working directory.
const SECTIONS: &[&[u8]] = &[
    b"\x06\x10\x02",
    b"\x7f\x01\x41\x80\x80\x20\x0b",     // the stack pointer, as it was
    b"\x7f\x00\x41\xe0\xcb\xa0\x02\x0b", // 4,728,288
    b"\x07\x38\x04\x0e__wasilibc_cwd\x03\x01",
];
/// The three exports that it has.
const EXPORTS: std::ops::Range<usize> = 14_142..ELEMENTS;

pub fn build(sources: &Path, built: &Path) -> Result {
    let mut module = std::fs::read(sources.join("python.wasm"))?;
    module[EMBEDDED_ROOT..][..4].copy_from_slice(b"/.py");
    module[LOCK_DOT] = 1;
    let parts = [&module[..GLOBALS], &SECTIONS.concat(), &module[EXPORTS], &module[ELEMENTS..END_OF_DATA]];
    std::fs::write(built.join("main.wasm"), parts.concat())?;

    // Reading the zip file's index and inflating from it would be most of each start.
    say("  compiling it for this machine, and unpacking its library");
    let builder = Sandbox::builder().mount_dir("/sources", sources, Access::ReadOnly);
    run_script(
        builder.mount_dir("/built", built, Access::ReadWrite),
        cached().module_file("python3", built.join("main.wasm")),
        "PYTHONHOME=/.py/local python3 /sources/unpack.py",
    )
}
