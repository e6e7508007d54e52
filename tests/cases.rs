//! Replays every case in `tests/cases`: a script, and what real bash with the real tools answered.
//!
//! `CASES=sed/ cargo test -p hermitsh --test cases` runs only the ids that contain that text.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use hermitsh::{Builder, Entry, Sandbox, Timestamp};
use serde_json::Value;

const PROJECT: &str = "/home/user/project";
const FIXTURE_TIME: Timestamp = Timestamp { seconds: 1_767_225_600, nanos: 0 };

fn with_file(mut builder: Builder, path: &Path, contents: &[u8]) -> Builder {
    for dir in path.ancestors().skip(1) {
        builder = builder.entry(dir.to_str().unwrap(), Entry::dir().modified(FIXTURE_TIME));
    }
    builder.entry(path.to_str().unwrap(), Entry::file(contents).modified(FIXTURE_TIME))
}

fn with_fixture(mut builder: Builder, top: &Path, dir: &Path) -> Builder {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        builder = match fs::read(&path) {
            Ok(contents) => with_file(builder, path.strip_prefix(top).unwrap(), &contents),
            Err(_) => with_fixture(builder, top, &path),
        };
    }
    builder
}

/// Decodes as the recorder does, with `\xNN` for what is not UTF-8.
fn text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        chunk.invalid().iter().for_each(|byte| write!(text, "\\x{byte:02x}").unwrap());
    }
    text
}

fn disagreement(case: &Value, tests: &Path) -> Option<String> {
    let mut builder = Sandbox::builder().cwd(PROJECT).entry(".", Entry::dir().modified(FIXTURE_TIME));
    if let Some(name) = case["fixture"].as_str() {
        let top = tests.join("fixtures").join(name);
        builder = with_fixture(builder, &top, &top);
    }
    for (name, contents) in case["files"].as_object().into_iter().flatten() {
        builder = with_file(builder, name.as_ref(), contents.as_str().unwrap().as_bytes());
    }
    let output = builder.build().unwrap().exec(case["script"].as_str().unwrap()).blocking();
    let answers = [
        ("stdout", text(&output.stdout).into()),
        ("stderr", text(&output.stderr).into()),
        ("status", Value::from(output.exit_code)),
    ];
    let (field, ours) =
        answers.iter().find(|(field, ours)| case.get(field).is_some_and(|real| real != ours))?;
    Some(format!("{}: {field}\n  real {}\n  ours {ours}\n  {:?}", case["id"], case[field], output.notices))
}

#[test]
fn recorded_cases_agree() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let only = std::env::var("CASES").unwrap_or_default();
    let mut cases = Vec::new();
    for file in fs::read_dir(tests.join("cases")).unwrap() {
        let lines = fs::read_to_string(file.unwrap().path()).unwrap();
        cases.extend(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    }
    cases.retain(|case| case["id"].as_str().unwrap().contains(&only));
    let total = cases.len();
    let (queue, failures) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some(case) = { queue.lock().unwrap().next() } {
                    let failure = disagreement(case, &tests);
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(
        total > 0 && failures.is_empty(),
        "{} of {total} cases disagree:\n{}",
        failures.len(),
        failures.join("\n")
    );
}
