//! Replays every case in `tests/cases`: a script, and what real bash with the real tools answered.
//! Each runs twice, the second time with the fast paths off.
//!
//! `CASES=sed/ cargo test -p hermitsh --test cases` runs only the cases whose names contain that text.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

#[path = "support/case_file.rs"]
mod case_file;

use std::fs;
use std::path::Path;

use case_file::{Answer, Case};
use hermitsh::{Builder, Entry, Sandbox, Timestamp};
use hermitsh_engines::fast_path::switch;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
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

fn disagreement(case: &Case) -> Option<String> {
    let mut builder = Sandbox::builder().cwd(PROJECT).entry(".", Entry::dir().modified(FIXTURE_TIME));
    if let Some(name) = &case.fixture {
        let top = Path::new(TESTS).join("fixtures").join(name);
        builder = with_fixture(builder, &top, &top);
    }
    for (name, contents) in &case.files {
        builder = with_file(builder, name.as_ref(), contents);
    }
    let output = builder.build().unwrap().exec(case.whole_script()).blocking();
    let notices: String = output.notices.iter().map(|notice| format!("notice: {notice}\n")).collect();
    let answer = Answer { stdout: output.stdout, stderr: output.stderr, status: output.exit_code.into() };
    Some(case.disagreement(answer)? + &notices)
}

#[test]
fn recorded_cases_agree() {
    let cases = case_file::chosen(&Path::new(TESTS).join("cases"));
    case_file::check_all(&cases, disagreement);

    // The switch is for the whole process, so the second replay cannot be a test of its own.
    switch::set_off(true);
    case_file::check_all(&cases, |case| Some(format!("with the fast paths off, {}", disagreement(case)?)));
    if std::env::var_os("CASES").is_none() {
        assert_eq!(switch::unreached(), [], "no case reaches these fast paths");
    }
}
