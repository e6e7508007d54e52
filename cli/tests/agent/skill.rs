//! `hermitsh skill`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{HERMITSH, read, run};

#[test]
fn the_guides_examples_print_what_it_says() {
    let top = TempDir::new().unwrap();
    let (guide, help) = (run(&top, &["skill"]).1, run(&top, &["--help"]).1);
    assert!(guide.starts_with("---\nname: hermitsh\n") && guide.contains(env!("CARGO_PKG_VERSION")));
    let words = guide.split([' ', '`', '\n']);
    for option in words.filter(|word| word.starts_with("--") && word.ends_with(char::is_lowercase)) {
        assert!(help.contains(option), "{option}");
    }

    let project = top.path().join("project");
    fs::create_dir(&project).unwrap();
    let path =
        format!("{}:{}", Path::new(HERMITSH).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let sessions: Vec<_> = guide.split("```").filter_map(|block| block.strip_prefix("console")).collect();
    assert!(!sessions.is_empty());
    for example in sessions.iter().flat_map(|session| session.trim_end().split("\n$ ").skip(1)) {
        let (line, expected) = example.split_once('\n').unwrap_or((example, ""));
        let output = Command::new("bash")
            .args(["-c", line])
            .current_dir(&project)
            .env("PATH", &path)
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end(),
            expected,
            "{line}"
        );
    }
}

#[test]
fn it_replaces_only_its_own_guide() {
    let dir = TempDir::new().unwrap();
    let files = [".agents/skills/hermitsh/SKILL.md", ".claude/skills/hermitsh/SKILL.md"];
    for _ in 0..2 {
        assert_eq!(run(&dir, &["skill", "--install"]).1, files.join("\n") + "\n");
    }
    assert_eq!(read(&dir, files[1]), run(&dir, &["skill"]).1);
    fs::write(dir.path().join(files[1]), "mine").unwrap();
    assert_eq!((run(&dir, &["skill", "--install"]).0, &*read(&dir, files[1])), (2, "mine"));
    assert_eq!(run(&dir, &["skill", "--install=other"]).1, "other/hermitsh/SKILL.md\n");
    assert_eq!(run(&dir, &["skill", "--install", "--dry-run"]).0, 2);
}
