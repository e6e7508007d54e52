//! `hermitsh install`, short of a real build. Its only network is a proxy that a test starts.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;
use hermitsh::Wasi;
use rustix::process::{Pid, Signal, kill_process};
use tar::EntryType;
use tempfile::TempDir;

use crate::{hello, module};

struct Machine {
    home: TempDir,
    proxy: TcpListener,
}

/// A member of an archive: its path, its kind, and its contents.
type Member = (String, EntryType, Vec<u8>);

fn file(path: &str, contents: impl Into<Vec<u8>>) -> Member {
    (path.into(), EntryType::Regular, contents.into())
}

fn archive(members: &[Member]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (path, kind, contents) in members {
        let mut header = tar::Header::new_gnu();
        // The usual setter refuses the paths that these tests are about.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_link_name("..").unwrap();
        header.set_mode(0o644);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        builder.append(&header, &contents[..]).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

impl Machine {
    fn new() -> Self {
        Self { home: TempDir::new().unwrap(), proxy: TcpListener::bind("127.0.0.1:0").unwrap() }
    }

    /// A machine whose `js` is the user's own build, which exits with status 7.
    fn with_own_js() -> Self {
        let machine = Self::new();
        fs::create_dir_all(machine.runtimes().join("js")).unwrap();
        fs::write(machine.runtimes().join("js/main.wasm"), module("", "(call $exit (i32.const 7))")).unwrap();
        machine
    }

    fn runtimes(&self) -> PathBuf {
        self.home.path().join(".local/share/hermitsh")
    }

    fn installed(&self) -> Vec<String> {
        let entries = fs::read_dir(self.runtimes()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
        command.env_clear().env("HTTPS_PROXY", format!("http://{}", self.proxy.local_addr().unwrap()));
        command.env("HOME", self.home.path()).current_dir(&self.home).args(arguments.split(' '));
        command.stdin(Stdio::null()).stderr(Stdio::piped());
        command
    }

    /// The status, then standard output and standard error.
    fn run(&self, arguments: &str) -> (i32, String) {
        let output = self.command(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    fn take(&self, archive: &[u8], names: &str) -> (i32, String) {
        fs::write(self.home.path().join("team.tgz"), archive).unwrap();
        self.run(format!("install --from team.tgz {names}").trim())
    }
}

/// The files of a runtime that has this binary's recipe, which the refusal of another recipe tells.
fn runtime(name: &str, main: Vec<u8>) -> Vec<Member> {
    let (_, refusal) = Machine::new().take(&archive(&[file(&format!("{name}/recipe"), "other")]), "");
    let recipe = &refusal.split_once("whose recipe is ").unwrap().1[..64];
    let files = [("main.wasm", main), ("recipe", recipe.into()), (Wasi::EDITION, Vec::new())];
    files.map(|(path, contents)| file(&format!("{name}/{path}"), contents)).into()
}

#[test]
fn a_finished_archive_goes_from_one_machine_to_the_next() {
    let (first, second) = (Machine::with_own_js(), Machine::new());
    let both = archive(&[runtime("js", hello()), runtime("sqlite3", hello())].concat());
    assert_eq!(first.take(&both, "js").0, 0);
    assert_eq!((first.run("-c js"), first.installed()), ((0, "hello\n".into()), vec!["js".into()]));
    assert_eq!(first.take(&both, "").0, 0);

    let (status, text) = first.run("install js sqlite3 --to out.tgz");
    assert!(status == 0 && text.matches("already installed").count() == 2, "{text}");
    assert_eq!(second.take(&fs::read(first.home.path().join("out.tgz")).unwrap(), "").0, 0);
    assert_eq!(second.run("-c js;sqlite3"), (0, "hello\nhello\n".into()));
    assert_eq!(second.installed(), ["js", "sqlite3"]);
}

#[test]
fn a_damaged_or_foreign_archive_changes_nothing() {
    let machine = Machine::with_own_js();
    let good = runtime("js", hello());
    let with = |member: Member| archive(&[&good[..], &[member]].concat());
    let whole = with(file("js/data", "original"));
    let mut altered = whole.clone();
    altered[whole.windows(8).position(|bytes| bytes == b"original").unwrap()] = b'O';
    let outside = machine.home.path().join("outside");
    for (bytes, words) in [
        (b"text".to_vec(), "the SHA-256 of no source"),
        (archive(&[]), "it is empty"),
        (whole[..whole.len() / 2].to_vec(), "not a whole finished archive"),
        (whole[..whole.len() - 1].to_vec(), "not a whole finished archive"),
        (altered, "checksum"),
        (with(file("js/../../../../../../outside", "")), "no file of a runtime"),
        (with(file(outside.to_str().unwrap(), "")), "no file of a runtime"),
        (with(file("ruby/main.wasm", "")), "no file of a runtime"),
        (with(file("sqlite3", "")), "no file of a runtime"),
        (with(("js/up".into(), EntryType::Symlink, Vec::new())), "no file of a runtime"),
        (with(("js/up".into(), EntryType::Link, Vec::new())), "no file of a runtime"),
        (archive(&good[..2]), "not made by this version"),
        (with(file("sqlite3/recipe", "other")), "not made by this version"),
        (archive(&good[1..]), "js does not run"),
        (archive(&runtime("js", b"text".into())), "js does not run"),
    ] {
        let (status, text) = machine.take(&bytes, "");
        assert!(status == 1 && text.contains(words), "{words}: {text}");
        assert_eq!((machine.run("-c js").0, machine.installed()), (7, vec!["js".into()]), "{words}");
        assert!(!outside.exists());
    }
    assert!(machine.take(&whole, "js python3").1.contains("team.tgz has no python3"));
    assert_eq!(machine.run("-c js").0, 7);
}

#[test]
fn a_directory_that_is_no_runtime_is_not_replaced() {
    let machine = Machine::with_own_js();
    let dir = machine.runtimes().join("js");
    fs::rename(dir.join("main.wasm"), dir.join("app.js")).unwrap();
    let (status, text) = machine.run("install js");
    assert!(status == 1 && text.contains("is in the way") && dir.join("app.js").exists(), "{text}");
}

#[test]
fn every_address_is_tried_through_the_proxy_and_a_failure_changes_nothing() {
    let machine = Machine::with_own_js();
    let install = machine.command("install js").spawn().unwrap();
    for host in ["static.crates.io", "crates.io"] {
        let (mut stream, _) = machine.proxy.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert_eq!(request[0], format!("CONNECT {host}:443 HTTP/1.1"));
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").unwrap();
    }
    let text = String::from_utf8(install.wait_with_output().unwrap().stderr).unwrap();
    assert!(text.contains("licence: MIT") && text.contains("no address gave QuickJS"), "{text}");
    assert_eq!((machine.run("-c js").0, machine.installed()), (7, vec!["js".into()]));
}

#[test]
fn a_second_install_waits_and_an_interrupted_one_leaves_nothing() {
    let machine = Machine::with_own_js();
    fs::write(machine.home.path().join("team.tgz"), archive(&runtime("sqlite3", hello()))).unwrap();
    fs::create_dir_all(machine.runtimes().join(Wasi::STAGING).join("left by a kill")).unwrap();
    let mut first = machine.command("install js").spawn().unwrap();
    let _unanswered = machine.proxy.accept().unwrap();
    let mut second = machine.command("install --from team.tgz").spawn().unwrap();
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines();
    assert_eq!(said.next().unwrap().unwrap(), "waiting for another install to finish");

    kill_process(Pid::from_child(&first), Signal::TERM).unwrap();
    assert_eq!(first.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert!(second.wait().unwrap().success());
    assert_eq!((machine.run("-c js").0, machine.installed()), (7, vec!["js".into(), "sqlite3".into()]));
}
