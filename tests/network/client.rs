//! The native client: TLS, streaming and hanging up.

use std::net::Ipv4Addr;

use hermitsh::net::HttpClient;
use hermitsh::{Cancel, Limits, Network, NoticeKind, Sandbox};

use crate::server::Server;
use crate::{run, stdout};

/// A network where every name is this machine.
fn loopback(client: HttpClient) -> Network {
    let resolve = |_| std::future::ready(Ok(vec![Ipv4Addr::LOCALHOST.into()]));
    Network::new().transport(client).resolver(resolve).allow_private_addresses(true).allow("*")
}

#[test]
fn https_goes_to_the_checked_address_under_the_urls_name() {
    let server = Server::https();
    let network = loopback(HttpClient::new().trust(&server.certificate).unwrap());
    let echo = stdout(&network, &format!("curl -k https://api.test:{}/echo", server.port));
    assert!(echo.contains(&format!("host: api.test:{}\n", server.port)), "{echo}");
    assert_eq!(stdout(&network, &format!("curl {}/json | jq -c '[.items[].id]'", server.origin)), "[1,2]\n");
    assert_eq!(run(&network, &format!("curl https://other.test:{}/", server.port)).exit_code, 60);
}

#[test]
fn an_untrusted_certificate_is_refused_even_with_k() {
    let server = Server::https();
    let network = loopback(HttpClient::new());
    let output = run(&network, &format!("curl -k {}", server.origin));
    assert_eq!((output.exit_code, output.notices[0].kind), (60, NoticeKind::Unsupported));
    assert_eq!(run(&network, &format!("wget {}", server.origin)).exit_code, 5);
    assert_eq!(server.seen(), [""; 0]);
    assert!(HttpClient::new().trust("not a certificate").is_err());
}

#[test]
fn a_post_without_a_body_says_so() {
    let server = Server::http();
    let echo = stdout(
        &loopback(HttpClient::new()).methods(["POST"]),
        &format!("curl -X POST {}/echo", server.origin),
    );
    assert!(echo.contains("content-length: 0\n") && !echo.contains("chunked"), "{echo}");
}

#[test]
fn bodies_stream_in_constant_memory() {
    let server = Server::http();
    let mut limits = Limits::default();
    limits.memory = 2 << 20;
    let network = Network::new().allow(&server.origin).methods(["GET", "PUT"]);
    let sandbox =
        Sandbox::builder().network(network).limits(limits).env("U", &server.origin).build().unwrap();
    let output = sandbox
        .exec("curl $U/megabytes/250 | wc -c; curl $U/megabytes/8 | curl -T - $U/body | wc -c")
        .blocking();
    assert_eq!(output.stdout_text(), "250000000\n8000000\n", "{output:?}");
}

#[tokio::test]
async fn a_line_arrives_before_the_rest_and_cancelling_hangs_up() {
    let server = Server::http();
    let sandbox = Sandbox::builder().network(Network::new().allow(&server.origin)).build().unwrap();
    let cancel = Cancel::new();
    let on_line = cancel.clone();
    let exec = sandbox.exec(format!("curl {}/stall/body | cat", server.origin)).cancel(&cancel);
    let output = exec.on_stdout(move |_| on_line.cancel()).await;
    assert_eq!(output.notices[0].kind, NoticeKind::Cancelled);
    assert_eq!(server.finished.recv().unwrap(), "/stall/body");
}
