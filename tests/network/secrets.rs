//! Secret headers reach their server and nothing else.

use std::io;

use hermitsh::Network;
use hermitsh::net::{Body, Response};

use crate::server::{Server, gzip};
use crate::stub::Stub;
use crate::{denial, run, stdout};

const TOKEN: &str = "s3cr3t/t0ken+0123456789";
const MASKED: &str = "Bearer ***********************";

fn with_secret(network: Network, prefix: &str) -> Network {
    network.allow(prefix).secret_header(prefix, "Authorization", format!("Bearer {TOKEN}"))
}

#[test]
fn an_echo_is_masked_however_it_comes() {
    let server = Server::http();
    let network = with_secret(Network::new(), &server.origin);
    for command in [
        "curl $U/echo",
        "curl -H 'authorization: mine' -u a:b $U/echo",
        "curl $U/chunked",
        "curl --compressed $U/gzip",
        "curl -H 'Accept-Encoding: br, gzip' $U/gzip",
        "curl -o file $U/gzip; cat file",
        "curl -i $U/reflect",
        "curl -v $U/reflect 2>&1",
        "curl -w '%header{x-seen} %{header_json}' -D - $U/reflect",
        "wget -qO- $U/gzip",
        "wget -S $U/reflect 2>&1",
    ] {
        let text = stdout(&network, &format!("U={}; {command}", server.origin));
        assert!(text.contains(MASKED) && !text.contains("s3cr3t"), "{command}: {text}");
        let seen = server.seen().pop().unwrap();
        assert!(
            seen.contains(&format!("authorization: Bearer {TOKEN}\n"))
                && seen.matches("authorization").count() == 1
        );
    }
}

#[test]
fn a_secret_does_not_follow_a_redirect() {
    let (home, other) = (Server::http(), Server::http());
    let network = with_secret(Network::new(), &format!("{}/redirect", home.origin))
        .allow(&home.origin)
        .allow(&other.origin);
    for to in [&other.origin, &home.origin] {
        let text =
            stdout(&network, &format!("curl --location-trusted '{}/redirect/307?{to}/echo'", home.origin));
        assert!(text.starts_with("GET /echo") && !text.contains("authorization"), "{text}");
    }
    assert_eq!(home.seen().iter().filter(|seen| seen.contains(TOKEN)).count(), 2);
}

#[test]
fn what_could_not_be_masked_is_refused() {
    let server = Server::http();
    let network = with_secret(Network::new(), &server.origin).allow("*");
    for options in ["-r 0-40", "-H 'range: bytes=0-40'", "-C 5", "-H 'Host: other.test'"] {
        denial(&network, &format!("curl {options} {}/echo", server.origin));
    }
    let elsewhere = with_secret(Stub::plain().network(), "https://api.test").allow("*");
    stdout(&elsewhere, "curl -r 0-40 https://other.test");
    denial(&elsewhere, "curl -r 0-40 https://api.test.");
    denial(&elsewhere, "curl -r 0-40 -H 'Host: api.test' https://other.test");
    for encoding in ["br", "gzip,gzip"] {
        let output = run(&network, &format!("curl {}/encoded/{encoding}", server.origin));
        assert_eq!((output.exit_code, &*output.stdout_text()), (61, ""));
    }
}

#[test]
fn other_spellings_and_errors_are_masked() {
    let echo = |text: &'static str| {
        let stub = Stub::new(move |_| Ok(Response::new(200, Vec::new(), text.as_bytes().to_vec())));
        stdout(&with_secret(stub.network(), "https://api.test"), "curl https://api.test")
    };
    for spelling in
        [TOKEN, r"s3cr3t\/t0ken+0123456789", "s3cr3t%2ft0ken%2B0123456789", "czNjcjN0L3Qwa2VuKzAxMjM0NTY3"]
    {
        assert_eq!(echo(spelling), "*".repeat(spelling.len()));
    }
    let stub = Stub::new(|_| Err(io::Error::other(format!("bad token {TOKEN}"))));
    let output = run(&with_secret(stub.network(), "https://api.test"), "curl https://api.test");
    assert_eq!(output.stderr_text(), "curl: (56) Recv failure: bad token ***********************\n");
}

#[test]
fn a_secret_in_a_redirect_goes_nowhere() {
    let location = format!("https://other.test/?t={TOKEN}").into_bytes();
    let stub =
        Stub::new(move |_| Ok(Response::new(302, vec![("Location".into(), location.clone())], Vec::new())));
    run(
        &with_secret(stub.network(), "https://api.test").allow("*"),
        "curl -L --max-redirs 1 https://api.test",
    );
    assert_eq!(stub.sent()[1], "https://other.test/?t=*********************** []");
}

#[test]
fn a_body_that_breaks_off_gives_all_but_a_cut_secret() {
    let cut = format!("line\nis {}", &TOKEN[..20]);
    // A guess that starts as the secret does is masked whether or not it goes on rightly.
    for (sent, expected) in [
        ("line\npartial", "line\npartial"),
        (&cut, "line\nis ********************"),
        ("s3cr3t/guess", "************"),
    ] {
        let sent = sent.to_owned();
        let stub = Stub::new(move |_| {
            let mut chunks =
                [Ok(Some(sent.clone().into())), Err(io::ErrorKind::UnexpectedEof.into())].into_iter();
            Ok(Response::new(
                200,
                Vec::new(),
                Body::from_fn(move || std::future::ready(chunks.next().unwrap())),
            ))
        });
        for (command, status) in [("curl", 18), ("wget -O-", 4)] {
            let output =
                run(&with_secret(stub.network(), "https://api.test"), &format!("{command} https://api.test"));
            assert_eq!((output.exit_code, &*output.stdout_text()), (status, expected));
        }
    }
}

#[test]
fn a_body_that_expands_greatly_takes_little_memory() {
    let member = gzip(&vec![0; 1 << 20]);
    let stub = Stub::new(move |_| {
        Ok(Response::new(200, vec![("Content-Encoding".into(), "gzip".into())], member.repeat(8)))
    });
    let mut limits = hermitsh::Limits::default();
    limits.memory = 2 << 20;
    let sandbox =
        hermitsh::Sandbox::builder().network(with_secret(stub.network(), "https://api.test")).limits(limits);
    assert_eq!(
        sandbox.build().unwrap().exec("curl https://api.test | wc -c").blocking().stdout_text(),
        "8388608\n"
    );
}

#[test]
fn a_download_from_another_host_stays_compressed() {
    let stub =
        Stub::new(|_| Ok(Response::new(200, vec![("Content-Encoding".into(), "gzip".into())], gzip(b"tar"))));
    let network = with_secret(stub.network(), "https://api.test").allow("*");
    assert_eq!(run(&network, "curl https://other.test/a.tgz").stdout, gzip(b"tar"));
}
