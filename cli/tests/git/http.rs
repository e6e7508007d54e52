//! Cloning and fetching from real `git http-backend`, behind a server on loopback that can also misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use hermitsh::{Network, NoticeKind, Output, Sandbox, block_on};
use tempfile::TempDir;

use crate::{PROJECT, builder, home_with, real};

/// Eight commits whose file packs as deltas, a second branch, a tag, and a file that the host's would be withheld.
const ORIGIN: &str = "set -e; git init -q -b main ../origin; cd ../origin; echo PUBLIC=1 >.env
    for n in 1 2 3 4 5 6 7 8; do seq $((n * 300)) >f; git add .; git commit -qm $n; done
    git branch side HEAD~3; git tag -a v1 -m v1 HEAD~5; git repack -adq";

struct Server {
    home: TempDir,
    url: String,
    /// The first line of each request, and its credentials.
    requests: Arc<Mutex<Vec<String>>>,
}

/// Answers one request. The first part of its path says how to misbehave.
fn answer(mut socket: TcpStream, root: &Path, requests: &Mutex<Vec<String>>) {
    let mut reader = BufReader::new(socket.try_clone().unwrap());
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    requests.lock().unwrap().push(format!("{} {}", head[0], header("authorization: ")));
    let [method, target, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{head:?}") };
    let (mode, rest) = target[1..].split_once('/').unwrap();
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let reply = match mode {
        "moved" => format!("301 Moved\r\nLocation: /ok/{rest}\r\n\r\n").into_bytes(),
        "private" if header("authorization: ").is_empty() => b"401 Unauthorized\r\n\r\n".to_vec(),
        _ => {
            let mut backend = Command::new("git");
            backend.arg("http-backend").env("GIT_PROJECT_ROOT", root).env("GIT_HTTP_EXPORT_ALL", "1");
            backend
                .env("REQUEST_METHOD", method)
                .env("PATH_INFO", format!("/{path}"))
                .env("QUERY_STRING", query);
            backend.env("CONTENT_TYPE", header("content-type: ")).env("HOME", root);
            let mut child = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(&body).unwrap();
            let mut out = child.wait_with_output().unwrap().stdout;
            let end = out.len();
            match (mode, method) {
                ("truncated", "POST") => out.truncate(end - 100),
                ("damaged", "POST") => out[end - 100] ^= 1,
                // The new names are as long as the old, so that the packets keep their lengths.
                ("hostile", "GET") => {
                    out = out
                        .replace("refs/heads/side", "refs/../../evil")
                        .replace(":refs/heads/main", ":refs/../../evi2");
                }
                _ => {}
            }
            [b"200 OK\r\n", &out[..]].concat()
        }
    };
    // The client may have seen enough and gone.
    let _ = socket.write_all(&[b"HTTP/1.0 ", &reply[..]].concat());
}

impl Server {
    fn start() -> Self {
        let (home, listener) = (home_with(&[ORIGIN]), TcpListener::bind("127.0.0.1:0").unwrap());
        let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let (root, seen) = (PathBuf::from(home.path()), Arc::clone(&requests));
        std::thread::spawn(move || listener.incoming().flatten().for_each(|it| answer(it, &root, &seen)));
        Self { home, url, requests }
    }

    fn granted(&self) -> Network {
        Network::new().allow(&self.url).methods(["GET", "POST"])
    }

    /// A sandbox over the empty project, in which `$URL` is the server.
    fn sandbox(&self, network: Network) -> Sandbox {
        let builder = builder().root(self.home.path().join("project")).allow_git_settings(true);
        builder.network(network).env("URL", &self.url).build().unwrap()
    }

    fn run(&self, script: &str) -> Output {
        self.sandbox(self.granted()).exec(script).blocking()
    }

    /// What real git finds in `c`, once the sandbox's files are applied.
    fn inspect(&self, sandbox: &Sandbox, script: &str) -> String {
        block_on(sandbox.snapshot().apply(PROJECT, self.home.path().join("project"))).unwrap();
        real(
            self.home.path(),
            &format!("cd c; git fsck --strict; git verify-pack .git/objects/pack/*.idx; {script}"),
        )
    }
}

fn is_denied(output: &Output, words: &str) -> bool {
    output.notices.iter().any(|notice| notice.kind == NoticeKind::Denied && notice.message.contains(words))
}

#[test]
fn a_clone_and_a_later_fetch_give_what_real_git_reads() {
    let server = Server::start();
    let sandbox = server.sandbox(server.granted());
    let output = sandbox.exec("git clone -q $URL/ok/origin c && cat c/.env").blocking();
    assert_eq!((&*output.stdout_text(), output.notices.len()), ("PUBLIC=1\n", 0), "{output:?}");
    real(server.home.path(), "cd ../origin; echo 9 >>f; git commit -qam 9; git tag -a v2 -m v2");
    let output = sandbox.exec("cd c; git pull -q && git describe && tail -1 f").blocking();
    assert_eq!(output.stdout_text(), "v2\n9\n", "{output:?}");
    let found = server.inspect(&sandbox, "git status -s; git for-each-ref --format='%(refname:lstrip=-1)'; git count-objects -v | grep in-pack");
    assert_eq!(found, "main\nHEAD\nmain\nside\nv1\nv2\nin-pack: 30\n[stderr]\n[status 0]\n");
}

#[test]
fn a_shallow_clone_deepens() {
    let server = Server::start();
    let sandbox = server.sandbox(server.granted());
    let script = "set -e; git clone -q --depth 2 $URL/ok/origin c; cd c; git rev-list --count HEAD
        for option in --deepen=2 --depth=5 --unshallow; do git fetch -q $option; git rev-list --count HEAD; done";
    let output = sandbox.exec(script).blocking();
    assert_eq!(output.stdout_text(), "2\n4\n5\n8\n", "{output:?}");
    let found = server.inspect(&sandbox, "git rev-parse --is-shallow-repository; git tag");
    assert_eq!(found, "false\nv1\n[stderr]\n[status 0]\n");
}

#[test]
fn a_host_that_is_not_granted_gets_no_request() {
    let server = Server::start();
    let sandbox =
        server.sandbox(Network::new().allow(format!("{}/moved", server.url)).methods(["GET", "POST"]));
    let output = sandbox.exec("git clone $URL/ok/origin c").blocking();
    assert!(is_denied(&output, "is not granted") && output.changes.is_empty(), "{output:?}");
    assert!(server.requests.lock().unwrap().is_empty());
    // Nor does a redirect lead there.
    assert!(is_denied(&sandbox.exec("git clone $URL/moved/origin c").blocking(), "/ok/origin"));
    assert_eq!(server.requests.lock().unwrap().len(), 1);
}

#[test]
fn references_need_only_get_and_objects_need_post() {
    let server = Server::start();
    let sandbox = server.sandbox(Network::new().allow(&server.url));
    let listed = sandbox.exec("git ls-remote --symref $URL/ok/origin").blocking();
    let expected = real(server.home.path(), "git ls-remote --symref ../origin");
    assert_eq!(crate::transcript(&listed.stdout, &listed.stderr, 0), expected);
    let output = sandbox.exec("git clone $URL/ok/origin c").blocking();
    assert!(is_denied(&output, "POST") && output.exit_code == 128 && output.changes.is_empty(), "{output:?}");
}

#[test]
fn a_redirect_is_followed() {
    let server = Server::start();
    let output = server.run("git clone -q $URL/moved/origin c && wc -l <c/f");
    assert_eq!(output.stdout_text(), "2400\n");
    assert_eq!(output.stderr_text(), format!("warning: redirecting to {}/ok/origin/\n", server.url));
}

#[test]
fn a_secret_header_opens_a_private_repository() {
    let server = Server::start();
    assert!(is_denied(&server.run("git clone $URL/private/origin c"), "asks for credentials"));
    let network = server.granted().secret_header(&server.url, "Authorization", "Bearer hunter2-hunter2");
    let output =
        server.sandbox(network).exec("git clone -q $URL/private/origin c && ! grep -r hunter2 c").blocking();
    assert!(output.success(), "{output:?}");
}

#[test]
fn a_broken_pack_leaves_nothing() {
    let server = Server::start();
    for (mode, complaint) in [("truncated", "hung up"), ("damaged", "corrupted")] {
        let output = server.run(&format!(
            "git init -q c; git -C c fetch $URL/{mode}/origin main:x; find c/.git/{{objects,refs}} -type f"
        ));
        assert!(output.stderr_text().contains(complaint) && output.stdout.is_empty(), "{output:?}");
    }
}

#[test]
fn a_name_that_would_leave_the_repository_is_ignored() {
    let output = Server::start()
        .run("git clone -q --mirror $URL/hostile/origin c && cat c/HEAD; grep -r evi .; find . -name 'evi*'");
    assert_eq!(output.stdout_text(), "ref: refs/heads/main\n", "{output:?}");
    assert_eq!(output.stderr_text(), "warning: ignoring ref with broken name refs/../../evil\n");
}

#[test]
fn pushing_and_other_transports_are_refused() {
    let server = Server::start();
    let port = server.url.rsplit(':').next().unwrap();
    for command in [
        "push $URL/ok/origin HEAD".into(),
        format!("fetch git://127.0.0.1:{port}/x"),
        format!("fetch ssh://127.0.0.1:{port}/x"),
    ] {
        let output = server.run(&format!("git init -q; git {command}"));
        assert!(output.exit_code == 128 && output.notices[0].kind == NoticeKind::Unsupported, "{output:?}");
    }
    assert!(server.requests.lock().unwrap().is_empty());
}
