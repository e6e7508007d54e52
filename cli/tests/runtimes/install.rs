//! `hermitsh install --python-package`, with wheels that are made here and an index on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use hermitsh::Access;
use tempfile::TempDir;

use crate::packages::WHEEL;
use crate::{SCRATCH, builder, runtimes};

/// Serves the wheels in `dir`, and a page that lists beta 1 alone.
fn index(dir: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/simple", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let body = fs::read(dir.join(&path[1..]));
            let body = body.unwrap_or(b"<a href='/beta-1-py3-none-any.whl'>beta</a>".into());
            let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/html\r\nContent-Length";
            write!(stream, "{head}: {}\r\n\r\n", body.len()).and_then(|()| stream.write_all(&body)).unwrap();
        }
    });
    url
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn packages_are_added_replaced_and_carried_to_another_machine() {
    let dir = TempDir::new().unwrap();
    let maker = builder().mount_dir("/tmp/wheels", &dir, Access::ReadWrite).build().unwrap();
    let wheels = format!("{WHEEL}\nNEEDS=beta wheel alpha 1; wheel beta 1; wheel beta 2; wheel gamma 1");
    assert_eq!(maker.exec(wheels).errexit(true).blocking().exit_code, 0);
    let index = index(dir.path().into());
    let run = |machine: &str, arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
        command
            .env_clear()
            .env("XDG_CACHE_HOME", Path::new(SCRATCH).join("cache"))
            .env("PIP_INDEX_URL", &index);
        command.current_dir(&dir).args(["--no-root", "--runtimes", machine]).args(arguments);
        let output = command.output().unwrap();
        eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let add = |machine, requirements: &[&str]| {
        let options = requirements.iter().flat_map(|requirement| ["--python-package", requirement]);
        run(machine, &["install"].into_iter().chain(options).collect::<Vec<_>>()).0
    };
    for machine in ["first", "second"].map(|name| dir.path().join(name)) {
        fs::create_dir(&machine).unwrap();
        std::os::unix::fs::symlink(runtimes().join("python3"), machine.join("python3")).unwrap();
    }

    assert_eq!(add("first", &["alpha-1-py3-none-any.whl"]), 0);
    assert_eq!(add("first", &["beta-2-py3-none-any.whl", "absent"]), 1);
    assert_eq!(run("first", &["-c", "alpha; beta"]), (0, "alpha 1\nbeta 1\n".into()));

    assert_eq!(add("second", &["beta-2-py3-none-any.whl", "gamma-1-py3-none-any.whl"]), 0);
    assert_eq!(run("first", &["install", "python3", "--to", "team.tgz"]).0, 0);
    assert_eq!(run("second", &["install", "--from", "team.tgz"]).0, 0);
    assert_eq!(run("second", &["-c", "alpha; beta; gamma"]), (0, "alpha 1\nbeta 1\ngamma 1\n".into()));

    assert_eq!(add("first", &["beta-2-py3-none-any.whl"]), 0);
    assert_eq!(run("first", &["-c", "beta"]), (0, "beta 2\n".into()));
    for replaced in [
        "first/python3-packages/lib/python3.13/site-packages/beta-1.dist-info",
        "second/python3-packages/lib/python3.13/site-packages/beta-2.dist-info",
    ] {
        let replaced = dir.path().join(replaced);
        assert!(!replaced.exists() && replaced.with_file_name("__pycache__/beta.cpython-313.pyc").exists());
    }
}
