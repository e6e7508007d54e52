//! Times the library, with the system's allocator, and prints one JSON document. `bench/run` calls this.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stdout)]

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use hermitsh::{Builder, Cancel, Sandbox};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The seconds that the quickest run takes, of as many as fit in half a second, and at least three.
fn quickest<T>(mut work: impl FnMut() -> T) -> f64 {
    let (started, mut best, mut runs) = (Instant::now(), Duration::MAX, 0);
    while runs < 3 || started.elapsed() < Duration::from_millis(500) {
        let start = Instant::now();
        black_box(work());
        (best, runs) = (best.min(start.elapsed()), runs + 1);
    }
    best.as_secs_f64()
}

/// Copies the files under `dir` into memory, as the other sandboxes have them.
fn load(mut builder: Builder, root: &Path, dir: &Path) -> Result<Builder> {
    for entry in std::fs::read_dir(dir)? {
        let path = entry?.path();
        builder = if path.is_dir() {
            load(builder, root, &path)?
        } else {
            builder.file(path.strip_prefix(root)?.as_os_str().as_encoded_bytes(), std::fs::read(&path)?)
        };
    }
    Ok(builder)
}

fn workload(dir: &Path, script: &str) -> Result<Value> {
    let sandbox = load(Sandbox::builder(), dir, dir)?.build()?;
    let stdout = sandbox.exec(script).blocking().stdout_text().into_owned();
    Ok(json!({ "stdout": stdout, "seconds": quickest(|| sandbox.exec(script).blocking()) }))
}

fn fresh(script: &str) -> Value {
    let run = || Sandbox::new().exec(script).blocking();
    json!({ "stdout": run().stdout_text(), "seconds": quickest(run) })
}

/// A snapshot, a fork and a write to it, in a sandbox that has this many files.
fn fork(files: usize) -> Result<Value> {
    let name = |index| format!("d{}/f{index}", index % 100);
    let sandbox =
        (0..files).fold(Sandbox::builder(), |builder, index| builder.file(name(index), "x")).build()?;
    let seconds = quickest(|| (sandbox.snapshot(), sandbox.fork().exec("echo y > d0/f0").blocking()));
    Ok(json!({ "seconds": seconds }))
}

/// How long a call goes on after it is cancelled, which happens after `delay`.
fn cancellation(script: &str, delay: Duration) -> Value {
    let (sandbox, cancel) = (Sandbox::new(), Cancel::new());
    let exec = sandbox.exec(script).cancel(&cancel);
    let call = std::thread::spawn(move || (exec.blocking(), Instant::now()).1);
    std::thread::sleep(delay);
    let cancelled = Instant::now();
    cancel.cancel();
    let ended = call.join().expect("a call does not panic");
    json!({ "seconds": ended.saturating_duration_since(cancelled).as_secs_f64() })
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let result = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["workload", dir, script] => workload(dir.as_ref(), script)?,
        ["fresh", script] => fresh(script),
        ["fork", files] => fork(files.parse()?)?,
        ["cancel", millis, script] => cancellation(script, Duration::from_millis(millis.parse()?)),
        _ => {
            return Err(
                "expected workload DIR SCRIPT, fresh SCRIPT, fork FILES or cancel MILLIS SCRIPT".into()
            );
        }
    };
    println!("{result}");
    Ok(())
}
