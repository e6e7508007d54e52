//! Grants and the address guard.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hermitsh::{Error, NoticeKind, Sandbox};

use crate::stub::Stub;
use crate::{denial, run, stdout};

#[test]
fn the_network_is_off_until_granted() {
    for (script, status) in [("curl -s https://api.test/x", 7), ("wget -q https://api.test/x", 4)] {
        let output = Sandbox::new().exec(script).blocking();
        assert_eq!((output.exit_code, output.notices[0].kind), (status, NoticeKind::Denied));
        assert!(output.notices[0].to_string().contains("--allow-net https://api.test"));
    }
}

#[test]
fn a_prefix_covers_whole_segments_of_the_normal_url() {
    let network = Stub::plain().network().allow("https://API.test:443/v1/");
    for (written, sent) in [
        ("https://api.test/v1", "https://api.test/v1"),
        ("HTTPS://Api.Test:443/v1/a?b=../c#d", "https://api.test/v1/a?b=../c"),
        ("https://me:pw@api.test/x/../v1/./a", "https://api.test/v1/a"),
        ("https://api.test/%761/group%2Fproject", "https://api.test/%761/group%2Fproject"),
    ] {
        assert_eq!(stdout(&network, &format!("curl '{written}'")), sent);
    }
}

#[test]
fn nothing_outside_a_prefix_is_sent() {
    let stub = Stub::plain();
    let network = stub.network().allow("https://api.test/v1");
    let paths = "/ /v10 /V1 //v1 /v1%2fa /v1/.. /v1/../admin /v1/%2e%2E/admin /v1/.%2e/admin /v1/..%2fadmin \
                 /v1/a%2f..%2f..%2fadmin /v1/..%5cadmin /v1/..\\admin /v1/%252e%252e/admin /v1/..;/admin /?/v1";
    let hosts = "http://api.test https://api.test:444 https://api.test.other.test https://x.api.test \
                 https://api.test@other.test https://api.test:443@other.test https://other.test\\@api.test \
                 https://other.test#@api.test";
    let inside = paths.split_whitespace().map(|path| format!("https://api.test{path}"));
    for url in inside.chain(hosts.split_whitespace().map(|host| format!("{host}/v1"))) {
        assert!(denial(&network, &format!("curl -g '{url}'")).contains("--allow-net"));
    }
    assert_eq!(stub.sent(), [""; 0]);
}

#[test]
fn methods_are_get_and_head_until_others_are_granted() {
    let network = Stub::plain().network().allow("https://api.test");
    stdout(&network, "curl https://api.test && curl -I https://api.test");
    for options in ["-d a", "-X POST", "-F a=b", "-H 'X-HTTP-Method-Override: POST'"] {
        assert!(
            denial(&network, &format!("curl {options} https://api.test")).contains("--allow-method POST")
        );
    }
    let network = network.methods(["post"]);
    stdout(&network, "curl -d a https://api.test");
    denial(&network, "curl -L -d a 'https://api.test/?to=/then-get'");
}

#[test]
fn each_redirect_is_checked() {
    let stub = Stub::plain();
    let network = stub.network().allow("https://api.test/v1").allow("https://cdn.test");
    assert_eq!(stdout(&network, "curl -L https://api.test/v1?to=//cdn.test/a"), "https://cdn.test/a");
    for to in ["/admin", "https://other.test/v1", "http://api.test/v1", "//cdn.test/?to=//other.test"] {
        denial(&network, &format!("curl -L --retry 3 --retry-all-errors 'https://api.test/v1?to={to}'"));
        assert_eq!(run(&network, &format!("wget 'https://api.test/v1?to={to}'")).exit_code, 4);
    }
    assert_eq!(run(&network, "curl -L https://api.test/v1?to=file:///etc/passwd").exit_code, 1);
    assert!(
        stub.sent()
            .iter()
            .all(|sent| sent.starts_with("https://api.test/v1?") || sent.starts_with("https://cdn.test/"))
    );
}

#[test]
fn a_header_leads_only_where_a_url_could() {
    let network = Stub::plain().network().allow("https://api.test/v1").allow("https://alias.test");
    stdout(
        &network,
        "curl -H 'Host: API.test:443' https://api.test/v1 && curl -H 'Host: alias.test' https://api.test/v1",
    );
    for header in ["Host: other.test", "Host: other.test@alias.test", "X-Original-URL: /admin"] {
        denial(&network, &format!("curl -H '{header}' https://api.test/v1"));
    }
}

#[test]
fn a_request_cannot_be_split() {
    let stub = Stub::plain();
    let network = stub.network().allow("https://api.test");
    for options in [
        r"-H $'A: b\r\nC: d'",
        r"-H $'A\nB: c'",
        r"-A $'a\nB: c'",
        r"-e $'a\rb'",
        r"-b $'a=b\r\n\r\nGET /'",
        r"--oauth2-bearer $'a\nb'",
        r"-X 'GET /admin'",
        "-X GET -H 'Content-Length: 0' -d 'GET /admin'",
        "-X GET -H 'Transfer-Encoding: identity' -d a",
    ] {
        assert_eq!(run(&network, &format!("curl {options} https://api.test")).exit_code, 43, "{options}");
    }
    assert_eq!(stub.sent(), [""; 0]);
}

#[test]
fn a_name_may_not_lead_to_a_private_address() {
    let private = "127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1 \
                   100.127.255.255 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 198.18.0.1 :: ::1 fe80::1 fc00::1 \
                   fd00::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::";
    for address in private.split_whitespace() {
        let stub = Stub::plain();
        let network = stub.network_at(&format!("203.0.113.1 {address}")).allow("https://api.test");
        assert!(denial(&network, "curl https://api.test").contains("private"), "{address}");
        assert_eq!(stub.sent(), [""; 0]);
        stdout(&network.allow_private_addresses(true), "curl https://api.test");
    }
    for address in ["203.0.113.1", "2001:db8::1", "::ffff:203.0.113.1"] {
        let stub = Stub::plain();
        stdout(&stub.network_at(address).allow("https://api.test"), "curl https://api.test");
        assert_eq!(stub.sent(), [format!("https://api.test/ [{address}]")]);
    }
}

#[test]
fn only_a_grant_that_names_a_private_address_is_express() {
    let stub = Stub::plain();
    for host in
        ["127.0.0.1", "2130706433", "0x7f.1", "[::1]", "[::ffff:10.0.0.1]", "localhost", "a.LOCALHOST."]
    {
        denial(&stub.network().allow("*"), &format!("curl -g http://{host}/"));
        denial(&stub.network().allow("*"), &format!("curl -gL http://api.test/?to=//{host}/"));
        stdout(&stub.network().allow(format!("http://{host}")), &format!("curl -g http://{host}/"));
    }
    let network = stub.network_at("127.0.0.1").allow("*").allow("http://127.0.0.1/open");
    denial(&network, "curl http://127.0.0.1/other");
    denial(&network, "curl http://api.test/open");
}

#[test]
fn a_name_that_changes_its_address_is_caught() {
    let (stub, lookups) = (Stub::plain(), AtomicUsize::new(0));
    let network = stub.network().allow("https://api.test").resolver(move |_| {
        let address = if lookups.fetch_add(1, Relaxed) == 0 { [203, 0, 113, 1] } else { [10, 0, 0, 1] };
        std::future::ready(Ok(vec![address.into()]))
    });
    denial(&network, "curl -L https://api.test/?to=/again");
    assert_eq!(stub.sent(), ["https://api.test/?to=/again [203.0.113.1]"]);
}

#[test]
fn failures_have_curls_codes() {
    let output = run(&Stub::plain().network_at("").allow("*"), "curl https://api.test");
    assert_eq!(output.stderr_text(), "curl: (6) Could not resolve host: api.test\n");
    for (kind, code) in
        [(ErrorKind::ConnectionRefused, 7), (ErrorKind::TimedOut, 28), (ErrorKind::ConnectionReset, 56)]
    {
        let network = Stub::new(move |_| Err(kind.into())).network().allow("*");
        assert_eq!(run(&network, "curl https://api.test").exit_code, code);
    }
    let network = Stub::plain().network().allow("*").resolver(|_| std::future::pending());
    assert_eq!(run(&network, "curl --connect-timeout 0.01 https://api.test").exit_code, 28);
}

#[test]
fn a_malformed_grant_is_an_error() {
    let network = Stub::plain().network();
    let prefixes =
        ["api.test", "ftp://api.test", "https://*.test", "https://me@api.test", "https://api.test/?a"];
    let others =
        [network.clone().methods(["A B"]), network.clone().secret_header("https://api.test", "A", "b\nc")];
    for network in prefixes.map(|prefix| network.clone().allow(prefix)).into_iter().chain(others) {
        assert!(matches!(Sandbox::builder().network(network).build(), Err(Error::Network(_))));
    }
}
