//! Every script of `tests/runaway/` ends, on a 2 MiB thread, within twice the memory that it is charged,
//! and leaves the sandbox as good as before.
//!
//! This is one test in a binary of its own, since it counts all the process's allocations.
//! `CASES=jq- cargo test -p hermitsh --test containment` runs only the ids that contain that text.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

#[path = "support/case_file.rs"]
mod case_file;

use std::time::Duration;

use hermitsh::{Limits, NoticeKind, Sandbox, block_on};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// Small, so that a debug build reaches it before the time limit.
const MEMORY: usize = 8 << 20;

fn problem(script: &str) -> Option<String> {
    let mut limits = Limits::default();
    (limits.time, limits.memory, limits.output) = (Duration::from_millis(400), MEMORY, 1 << 20);
    let sandbox = Sandbox::builder().limits(limits).file("/kept", "whole\n").build().unwrap();
    let at_rest = sandbox.memory_used();
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    let output = sandbox.exec(script).blocking();
    let peak = HEAP.peak_usage() - before;

    if let Some(panic) = output.notices.iter().find(|notice| notice.kind == NoticeKind::Host) {
        return Some(panic.to_string());
    } else if peak > 2 * MEMORY {
        return Some(format!("a peak of {peak} bytes, ending with {:?}", output.limit));
    }
    // Moving each directory up in turn removes a tree that is too deep for any path to reach.
    let files = sandbox.files();
    block_on(async {
        let mut moved = 0;
        for top in ["/tmp", "/home/user"] {
            while let entries @ [_, ..] = &files.read_dir(top).await.unwrap()[..] {
                for path in entries.iter().map(|(name, _)| format!("{top}/{name}")) {
                    if files.remove(&path).await.is_err() {
                        for (name, _) in files.read_dir(&path).await.unwrap() {
                            moved += 1;
                            files
                                .rename(format!("{path}/{name}"), format!("{top}/moved{moved}"))
                                .await
                                .unwrap();
                        }
                    }
                }
            }
        }
    });
    let next = sandbox.exec("cat /kept").timeout(Duration::from_secs(60)).blocking();
    let held = sandbox.memory_used();
    (next.stdout != b"whole\n" || held != at_rest)
        .then(|| format!("{held} bytes held of {at_rest}, and then {next:?}"))
}

/// The bytes that a sandbox holds between calls, beyond the standard files that all of them share.
fn idle_size() -> usize {
    let used = || {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.exec("echo hi | cat").blocking().stdout, b"hi\n");
        sandbox
    };
    used();
    let before = HEAP.current_usage();
    let sandboxes: Vec<_> = (0..100).map(|_| used()).collect();
    HEAP.current_usage().saturating_sub(before) / sandboxes.len()
}

#[test]
fn runaway_scripts_are_contained() {
    let idle = idle_size();
    assert!(idle < 2 << 10, "an idle sandbox holds {idle} bytes");
    let cases = case_file::chosen(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runaway").as_ref());
    let check_all = move || {
        let check =
            |case: &case_file::Case| Some(format!("{}: {}", case.name, problem(&case.whole_script())?));
        cases.iter().filter_map(check).collect::<Vec<_>>()
    };
    let problems = std::thread::Builder::new().stack_size(2 << 20).spawn(check_all).unwrap().join().unwrap();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
