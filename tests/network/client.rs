//! The native client: TLS, streaming and hanging up.

use std::net::{Ipv4Addr, Ipv6Addr};

use hermitsh::net::HttpClient;
use hermitsh::{Cancel, Limits, Network, NoticeKind, Sandbox};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, date_time_ymd};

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

/// curl's status at `https://api.test`, whose certificate is as `openssl req -x509` makes it but for `change`.
fn self_signed_status(is_trusted: bool, change: impl FnOnce(&mut CertificateParams)) -> u8 {
    let mut fields = CertificateParams::new(["api.test".into()]).unwrap();
    fields.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    fields.distinguished_name.push(DnType::CommonName, "api.test");
    change(&mut fields);
    let server = Server::self_signed(&fields);
    let trusted =
        if is_trusted { server.certificate.clone() } else { Server::self_signed(&fields).certificate };
    let network = loopback(HttpClient::new().trust(trusted).unwrap());
    run(&network, &format!("curl https://api.test:{}/", server.port)).exit_code
}

#[test]
fn a_self_signed_certificate_serves_once_it_is_trusted() {
    assert_eq!(self_signed_status(true, |_| {}), 0);
    assert_eq!(self_signed_status(true, |fields| fields.subject_alt_names.clear()), 0);
    assert_eq!(self_signed_status(false, |_| {}), 60);
}

#[test]
fn a_trusted_certificate_is_still_held_to_its_dates_names_and_purpose() {
    let changes: [fn(&mut CertificateParams); 5] = [
        |fields| fields.not_after = date_time_ymd(2000, 1, 1),
        |fields| fields.not_before = date_time_ymd(3000, 1, 1),
        |fields| fields.extended_key_usages.push(ExtendedKeyUsagePurpose::CodeSigning),
        |fields| {
            fields.subject_alt_names =
                CertificateParams::new(["other.test".into()]).unwrap().subject_alt_names
        },
        |fields| {
            fields.subject_alt_names.clear();
            fields.distinguished_name.push(DnType::CommonName, "other.test");
        },
    ];
    assert_eq!(changes.map(|change| self_signed_status(true, change)), [60; 5]);
}

#[test]
fn a_refusal_is_read_although_the_server_hangs_up_on_the_upload() {
    let server = Server::http();
    let script = format!("yes | curl -sS -H Expect: -w '%{{http_code}}' -T - {}/early/413", server.origin);
    assert_eq!(stdout(&loopback(HttpClient::new()).methods(["PUT"]), &script), "early\n413");
}

#[test]
fn a_server_that_accepts_early_still_gets_the_whole_upload() {
    let server = Server::http();
    let script = format!("head -c 9000000 /dev/zero >big; curl -sS -T big {}/early/200", server.origin);
    assert_eq!(stdout(&loopback(HttpClient::new()).methods(["PUT"]), &script), "early\n");
    server.finished.recv().unwrap();
    assert_eq!(server.seen()[0].matches('\0').count(), 9_000_000);
}

#[test]
fn a_server_can_echo_an_upload_while_it_is_being_sent() {
    let server = Server::http();
    let script = format!("head -c 40000000 /dev/zero >big; curl -sS -T big {}/mirror | wc -c", server.origin);
    assert_eq!(stdout(&loopback(HttpClient::new()).methods(["PUT"]), &script), "40000000\n");
}

#[test]
fn a_head_that_does_not_end_is_given_up() {
    let server = Server::http();
    let output = run(&loopback(HttpClient::new()), &format!("curl {}/untidy/endless-head", server.origin));
    assert_eq!(output.exit_code, 8, "{output:?}");
}

#[test]
fn an_address_that_refuses_makes_way_for_the_next() {
    let server = Server::http();
    let addresses = vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()];
    let network = loopback(HttpClient::new()).resolver(move |_| std::future::ready(Ok(addresses.clone())));
    assert_eq!(stdout(&network, &format!("curl http://api.test:{}/", server.port)), "hello\n");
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
