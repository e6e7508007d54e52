//! What the fuzz targets share. Each gives its input to one parser, and runs what was parsed.

use std::time::Duration;

use hermitsh::{Limits, Sandbox};

const TEXT: &str = "alpha 1 2.5\nbeta\t-3 é\n\naaa abab (x) [y]\r\nlast";

/// Runs `script` with the input as `$1` and as the file `input`, beside a file `text`.
///
/// libFuzzer aborts on any panic, even one that the kernel would catch, and on a run that outlasts its timeout.
pub fn run(script: &str, input: &[u8]) {
    let mut limits = Limits::default();
    (limits.time, limits.memory, limits.output) = (Duration::from_millis(30), 16 << 20, 64 << 10);
    let sandbox = Sandbox::builder().limits(limits).file("text", TEXT).file("input", input).build().unwrap();
    sandbox.exec(script).args([input]).blocking();
}
