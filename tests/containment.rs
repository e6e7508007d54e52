//! Every script of `tests/runaway/` ends as its case states, on a 2 MiB thread, within twice the memory that it is
//! charged, and leaves the sandbox as good as before.
//!
//! This is one test in a binary of its own, since it counts all the process's allocations.
//! `CASES=jq- cargo test -p hermitsh --test containment` runs only the cases whose names contain that text.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

#[path = "support/case_file.rs"]
mod case_file;

use std::time::Duration;

use case_file::{Answer, Case};
use hermitsh::{Limits, NoticeKind, Output, Sandbox, block_on};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// Small, so that a debug build soon reaches it.
const MEMORY: usize = 8 << 20;
/// The time limit of a script that it may end.
const SHORT: Duration = Duration::from_millis(400);
/// The time limit of everything else, so that a slow machine does not change how a script ends.
const LONG: Duration = Duration::from_secs(60);

fn problem(case: &Case) -> Option<String> {
    let time = if case.limits.iter().any(|limit| limit == "time") { SHORT } else { LONG };
    let outcome = contain(case, case.memory.unwrap_or(MEMORY), time).and_then(|output| {
        // A script that needs more memory to get to its point must be contained with little too.
        if case.memory.is_some() {
            contain(case, MEMORY, SHORT)?;
        }
        Ok(output)
    });
    match outcome {
        Ok(output) => wrong_ending(case, output),
        Err(problem) => Some(format!("### {}\n{problem}\n", case.name)),
    }
}

fn wrong_ending(case: &Case, output: Output) -> Option<String> {
    let is_refused = output.notices.iter().any(|notice| notice.kind == NoticeKind::Unsupported);
    let found = match output.limit {
        _ if is_refused != case.is_refused => format!("with the notices {:?}", output.notices),
        Some(limit) if case.limits.contains(&limit.to_string()) => return None,
        Some(limit) => format!("at the limit on {limit}"),
        None if case.answer.is_some() => {
            let status = output.exit_code.into();
            return case.disagreement(Answer { stdout: output.stdout, stderr: output.stderr, status });
        }
        None => format!("with status {}: {:.200}", output.exit_code, output.stderr_text()),
    };
    Some(format!("### {}\n{}\nends {found}\n", case.name, case.script))
}

/// Runs the script, and checks the memory that it took and the sandbox that it left.
fn contain(case: &Case, memory: usize, time: Duration) -> Result<Output, String> {
    let mut limits = Limits::default();
    (limits.time, limits.memory, limits.output) = (LONG, memory, 1 << 20);
    let sandbox = Sandbox::builder().limits(limits).file("/kept", "whole\n").build().unwrap();
    let at_rest = sandbox.memory_used();
    let before = HEAP.current_usage();
    for setup in &case.setup {
        let output = sandbox.exec(setup.as_str()).blocking();
        assert!(output.success(), "the setup of {}: {output:?}", case.name);
    }
    HEAP.reset_peak_usage();
    let output = sandbox.exec(case.script.as_str()).timeout(time).blocking();
    let peak = HEAP.peak_usage() - before;

    if let Some(panic) = output.notices.iter().find(|notice| notice.kind == NoticeKind::Host) {
        return Err(panic.to_string());
    } else if peak > 2 * memory {
        return Err(format!("a peak of {peak} bytes, ending with {:?}", output.limit));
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
    let next = sandbox.exec("cat /kept").blocking();
    let charged = sandbox.memory_used();
    if next.stdout != b"whole\n" || charged != at_rest {
        return Err(format!("{charged} bytes are charged in place of {at_rest}, and then {next:?}"));
    }
    Ok(output)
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
    let check_all = move || cases.iter().filter_map(problem).collect::<Vec<_>>();
    let problems = std::thread::Builder::new().stack_size(2 << 20).spawn(check_all).unwrap().join().unwrap();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
