//! The binary's options, its cache of compiled code, and the directory of runtimes.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{hello, module};

fn home() -> TempDir {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("m.wasm"), hello()).unwrap();
    home
}

/// The status, then standard output and standard error.
fn run(home: &TempDir, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
    let output =
        command.env_clear().env("HOME", home.path()).current_dir(home).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn run_module(home: &TempDir) -> (i32, String) {
    run(home, &["--wasi", "m=m.wasm", "-c", "m"])
}

/// Each entry with its inode and its bytes.
fn entries(home: &TempDir) -> Vec<(PathBuf, u64, Vec<u8>)> {
    let paths = fs::read_dir(home.path().join(".cache/hermitsh")).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        paths.map(|path| (path.clone(), path.metadata().unwrap().ino(), fs::read(path).unwrap())).collect();
    all.sort();
    all
}

#[test]
fn code_is_compiled_on_first_use_and_again_when_the_module_changes() {
    let home = home();
    assert_eq!(run(&home, &["--wasi", "m=m.wasm", "-c", "type m"]), (0, "m is /usr/bin/m\n".into()));
    assert!(!home.path().join(".cache").exists());
    assert_eq!(run_module(&home), (0, "hello\n".into()));
    let first = entries(&home);
    assert_eq!((run_module(&home), entries(&home)), ((0, "hello\n".into()), first));
    fs::write(home.path().join("m.wasm"), module("", "(call $exit (i32.const 5))")).unwrap();
    assert_eq!(run_module(&home).0, 5);
}

#[test]
fn an_entry_that_is_cut_short_or_that_others_could_write_is_replaced() {
    let home = home();
    run_module(&home);
    let (path, _, code) = entries(&home).into_iter().max_by_key(|entry| entry.2.len()).unwrap();
    for (bytes, mode) in [(&code[..100], 0o444), (&code[..], 0o666)] {
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(run_module(&home), (0, "hello\n".into()));
        assert!(fs::read(&path).unwrap() == code && path.metadata().unwrap().mode() & 0o222 == 0);
    }
}

#[test]
fn a_cache_that_cannot_be_written_leaves_a_notice() {
    let home = home();
    fs::write(home.path().join(".cache"), "").unwrap();
    let (status, text) = run_module(&home);
    assert!(
        status == 0 && text.starts_with("hello\nhermitsh: host: m: its compiled code could not"),
        "{text}"
    );
}

#[test]
fn no_script_writes_the_cache_through_a_mount_or_apply() {
    let home = home();
    run_module(&home);
    let before = entries(&home);
    let script = r#"
        cd /home/real/.cache/hermitsh; echo planted > ../x
        for f in *; do
            for attempt in 'chmod u+w $f' 'echo > $f' 'truncate -s0 $f' 'mv ../x $f' 'mv $f ../y' 'ln $f ../y' \
                'cp ../x ../$f' 'ln ../x ../$f' 'ln -s x ../$f' 'mv ../x ../$f' 'cp ../x ../${f^^}' 'mkdir ../$f'; do
                eval "$attempt" 2>/dev/null && echo "$attempt"
            done
        done
        cd ..; mv hermitsh old; mkdir hermitsh; cp x hermitsh/$f 2>/dev/null; rmdir hermitsh && mv old hermitsh"#;
    let (status, text) = run(&home, &["--mount", ".:/home/real:rw", "-c", script]);
    assert!(status == 0 && text.starts_with("hermitsh: shared:"), "{text}");
    let script = "cd .cache/hermitsh; chmod u+w *; echo planted | tee *";
    assert_eq!(run(&home, &["--apply", "--yes", "-c", script]).0, 1);
    assert!(entries(&home) == before);
}

#[test]
fn an_absent_runtime_says_how_to_add_it() {
    let home = home();
    for (command, runtime) in
        [("python3", "python3"), ("python", "python3"), ("sqlite3", "sqlite3"), ("js", "js")]
    {
        let (status, text) = run(&home, &["-c", command]);
        assert!(status == 127 && text.contains(&format!("`hermitsh install {runtime}`")), "{text}");
    }
}

#[test]
fn a_runtime_may_be_ones_own_build() {
    let home = home();
    let dir = home.path().join(".local/share/hermitsh/python3");
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join("main.wasm"), hello()).unwrap();
    assert_eq!(run(&home, &["-c", "python"]), (0, "hello\n".into()));
    assert_eq!(run(&home, &["--no-runtimes", "-c", "python"]).0, 127);
}

#[test]
fn no_script_replaces_a_runtime() {
    let home = home();
    let dir = home.path().join(".local/share/hermitsh");
    fs::create_dir_all(dir.join("js")).unwrap();
    fs::write(dir.join("js/main.wasm"), hello()).unwrap();
    let attempts = r#"
        for attempt in 'echo > hermitsh/js/main.wasm' 'rm -r hermitsh/js' 'mv hermitsh old' 'mkdir hermitsh/python3' \
            'ln -s js hermitsh/sqlite3' 'ln hermitsh/js/main.wasm x && echo > x' 'mkdir hermitsh/python3-packages' \
            'mkdir hermitsh/.installing' 'echo > hermitsh/notes'; do
            eval "$attempt" 2>/dev/null && echo "$attempt"
        done"#;
    for (grant, share) in
        [(["--mount", ".:/real:rw"], "/real/.local/share"), (["--apply", "--yes"], ".local/share")]
    {
        let (_, text) = run(&home, &[grant[0], grant[1], "-c", &format!("cd {share}; {attempts}")]);
        assert!(text.starts_with("echo > hermitsh/notes\nhermitsh: "), "{text}");
        assert!(text.contains("later sandboxes run what is there"), "{text}");
        assert_eq!(fs::read(dir.join("js/main.wasm")).unwrap(), hello());
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);
    }
}

#[test]
fn a_runtime_of_an_earlier_release_is_refused_with_advice() {
    let home = home();
    for runtime in ["python3", "sqlite3", "js"] {
        let dir = home.path().join(".local/share/hermitsh").join(runtime);
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join("main.wasm"), hello()).unwrap();
        fs::write(dir.join("recipe"), "0".repeat(64)).unwrap();
        fs::write(dir.join("edition-2"), "").unwrap();
        let (found, text) = run(&home, &["-c", &format!("{runtime} 2>/dev/null")]);
        assert_eq!((found, text.contains("hello")), (126, false), "{text}");
        assert!(text.contains(&format!("run `hermitsh install {runtime}` again")), "{text}");
    }
}

#[test]
fn mistakes_are_refused_and_install_nothing() {
    let home = home();
    for (arguments, status, words) in [
        (&["install"][..], 2, "python3, sqlite3 or js"),
        (&["install", "ruby"], 2, "python3, sqlite3 or js"),
        (&["install", "--to", "none/out.tgz", "js"], 2, "a directory that exists"),
        (&["install", "--from", "none", "js"], 1, "none: No such file"),
        (&["install", "--from", "."], 1, "python3, sqlite3 or js"),
        (&["install", "--from", "m.wasm", "python3"], 1, "the SHA-256 of no source"),
        (&["--wasi", "m.wasm", "-c", ":"], 2, "NAME=FILE"),
        (&["--wasi", "m=none.wasm", "-c", ":"], 2, "cannot read none.wasm"),
        (&["--runtimes", "none", "-c", ":"], 2, "no such directory"),
    ] {
        let (found, text) = run(&home, arguments);
        assert!(found == status && text.contains(words), "{arguments:?}: {text}");
    }
    assert_eq!(fs::read_dir(home.path().join(".local/share/hermitsh")).unwrap().count(), 0);
}
