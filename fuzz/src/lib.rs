//! What the fuzz targets share. Each gives its input to one parser, and runs what was parsed.
//!
//! libFuzzer aborts on any panic, even one that the kernel would catch, and on a run that outlasts its timeout.

pub mod checksums;
pub mod repository;
pub mod saved;

use std::time::Duration;

use hermitsh::{Builder, Limits, Sandbox};

const TEXT: &str = "alpha 1 2.5\nbeta\t-3 é\n\naaa abab (x) [y]\r\nlast";

/// A sandbox with a file `text`, whose limits end a runaway quickly.
pub fn builder() -> Builder {
    let mut limits = Limits::default();
    (limits.time, limits.memory, limits.output) = (Duration::from_millis(100), 16 << 20, 64 << 10);
    Sandbox::builder().limits(limits).file("text", TEXT)
}

/// Runs `script` with the input as `$1` and as the file `input`, beside a file `text`.
pub fn run(script: &str, input: &[u8]) {
    builder().file("input", input).build().unwrap().exec(script).args([input]).blocking();
}
