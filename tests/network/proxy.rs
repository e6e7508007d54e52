//! The host's proxy: when it is used, what it is asked for, and what scripts can learn of it.

use std::io::{self, BufReader, Write};
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use hermitsh::Network;
use hermitsh::net::{HttpClient, Transport};

use crate::server::{Server, gzip, line};
use crate::{denial, run, stdout};

const CREDENTIALS: &str = "me:open%40sesame";
/// Those, decoded and then in base64.
const BASIC: &str = "Basic bWU6b3BlbkBzZXNhbWU=";

/// A proxy whose tunnels all lead to one server on loopback, and which answers other requests with their own heads.
struct Proxy {
    port: u16,
    /// The first line of each request.
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let (asked, server) = (proxy.asked.clone(), server.port);
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = serve(&client, server, &asked))
        });
        proxy
    }

    /// A network that goes through it, where every name has these addresses.
    fn network(&self, server: &Server, credentials: &str, addresses: &str) -> Network {
        let url = format!("http://{credentials}@127.0.0.1:{}", self.port);
        let mut client =
            HttpClient::new().proxy_from(|name| (name == "all_proxy").then(|| url.clone())).unwrap();
        if !server.certificate.is_empty() {
            client = client.trust(&server.certificate).unwrap();
        }
        let addresses: Vec<IpAddr> =
            addresses.split_whitespace().map(|address| address.parse().unwrap()).collect();
        Network::new().transport(client).resolver(move |_| std::future::ready(Ok(addresses.clone())))
    }

    fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

fn serve(mut client: &TcpStream, server: u16, asked: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head: Vec<_> =
        std::iter::from_fn(|| line(&mut reader).ok().filter(|line| !line.is_empty())).collect();
    asked.lock().unwrap().push(head[0].clone());
    if !head.contains(&format!("proxy-authorization: {BASIC}")) {
        return client.write_all(b"HTTP/1.1 407 Who\r\nContent-Length: 4\r\n\r\nwho\n");
    } else if !head[0].starts_with("CONNECT") {
        client.write_all(b"HTTP/1.1 503 Oops\r\nContent-Encoding: gzip\r\n\r\n")?;
        return client.write_all(&gzip(head.join("\n").as_bytes()));
    }
    let server = TcpStream::connect(("127.0.0.1", server))?;
    client.write_all(b"HTTP/1.0 200 Connection established\r\n\r\n")?;
    std::thread::scope(|scope| {
        scope.spawn(|| (io::copy(&mut reader, &mut &server), server.shutdown(Shutdown::Write)));
        io::copy(&mut &server, &mut client).and(client.shutdown(Shutdown::Both))
    })
}

#[test]
fn https_goes_through_a_tunnel_and_the_server_gets_no_credentials() {
    let server = Server::https();
    let proxy = Proxy::to(&server);
    let network = proxy.network(&server, CREDENTIALS, "").allow("https://api.test");
    let shown = stdout(&network, "curl -v https://api.test/echo 2>&1; wget -qO- https://api.test/; env");
    assert!(shown.contains("host: api.test\n") && shown.contains("hello\n"), "{shown}");
    assert!(!shown.to_lowercase().contains("proxy") && !shown.contains("sesame"), "{shown}");
    assert_eq!(proxy.asked(), ["CONNECT api.test:443 HTTP/1.1"; 2]);
}

#[test]
fn a_proxy_that_quotes_the_request_does_not_show_its_credentials() {
    let server = Server::http();
    let network = Proxy::to(&server).network(&server, CREDENTIALS, "").allow("http://api.test");
    let page = stdout(&network, "curl -H 'Proxy-Authorization: mine' http://api.test/a?b");
    assert!(page.starts_with("GET http://api.test/a?b HTTP/1.1\nhost: api.test\n"), "{page}");
    assert!(page.ends_with(&format!("proxy-authorization: Basic {}", "*".repeat(20))), "{page}");
}

#[test]
fn a_download_through_a_tunnel_is_not_masked() {
    let server = Server::https();
    let network = Proxy::to(&server).network(&server, CREDENTIALS, "").allow("https://api.test");
    assert_eq!(
        stdout(&network.methods(["POST"]), "curl -d open@sesame https://api.test/body"),
        "open@sesame"
    );
}

#[test]
fn the_grants_hold_and_a_denied_request_never_reaches_the_proxy() {
    let server = Server::https();
    let proxy = Proxy::to(&server);
    let granted = |addresses, prefix| proxy.network(&server, CREDENTIALS, addresses).allow(prefix);
    assert!(denial(&granted("", "https://api.test"), "curl https://other.test/").contains("not granted"));
    assert!(denial(&granted("", "https://api.test"), "curl -X PUT https://api.test/").contains("method"));
    assert!(denial(&granted("127.0.0.1", "https://api.test"), "curl https://api.test/").contains("private"));
    assert!(denial(&granted("", "*"), "curl https://localhost/").contains("no address here"));
    assert!(denial(&granted("", "*"), "curl https://api.test/").contains("--allow-net https://api.test"));
    assert_eq!(proxy.asked(), [""; 0]);
}

#[test]
fn under_a_star_the_proxy_is_sent_to_the_address_that_was_checked() {
    for (server, url, port) in
        [(Server::https(), "https://api.test/", 443), (Server::http(), "http://api.test/", 80)]
    {
        let proxy = Proxy::to(&server);
        let network = proxy.network(&server, CREDENTIALS, "192.0.2.7").allow("*");
        assert_eq!(stdout(&network, &format!("curl {url}")), "hello\n");
        assert_eq!(proxy.asked(), [format!("CONNECT 192.0.2.7:{port} HTTP/1.1")]);
    }
}

#[test]
fn a_refused_tunnel_is_reported_with_the_status_alone() {
    let server = Server::https();
    let network = Proxy::to(&server).network(&server, "me:wrong", "").allow("https://api.test");
    let output = run(&network, "curl https://api.test/");
    assert_eq!(output.stderr_text(), "curl: (56) Recv failure: CONNECT tunnel failed, response 407\n");
}

/// A client with these variables, each `NAME=VALUE`.
fn client(variables: &[&str]) -> io::Result<HttpClient> {
    let value =
        |name: &str| variables.iter().find_map(|variable| variable.strip_prefix(name)?.strip_prefix('='));
    HttpClient::new().proxy_from(|name| value(name).map(String::from))
}

#[test]
fn the_variables_are_read_as_curl_reads_them() {
    let is_proxied = |variables: &[&str], url| client(variables).unwrap().is_proxied(url);
    assert!(!HttpClient::new().is_proxied("https://a.test/"));
    assert!(is_proxied(&["HTTPS_PROXY=proxy.test:3128"], "https://a.test/"));
    assert!(!is_proxied(&["HTTPS_PROXY=proxy.test", "HTTP_PROXY=proxy.test"], "http://a.test/"));
    assert!(is_proxied(&["http_proxy=proxy.test"], "http://a.test/"));

    let excepting = ["ALL_PROXY=proxy.test", "NO_PROXY=.A.test, 10.0.0.0/8,fd00::1"];
    for url in ["https://a.test/", "http://b.a.test./", "http://10.1.2.3/", "http://[fd00::1]/"] {
        assert!(!is_proxied(&excepting, url), "{url}");
    }
    assert!(is_proxied(&excepting, "https://aa.test/") && is_proxied(&excepting, "http://192.0.2.7/"));
    assert!(!is_proxied(&["all_proxy=proxy.test", "no_proxy=*"], "https://a.test/"));
}

#[test]
fn this_machine_is_not_reached_through_a_proxy_on_another() {
    assert!(!client(&["all_proxy=proxy.test"]).unwrap().is_proxied("http://localhost:3000/"));
    assert!(client(&["all_proxy=127.0.0.1"]).unwrap().is_proxied("http://localhost:3000/"));
}

#[test]
fn a_socks_proxy_is_refused_and_no_message_has_the_password() {
    let error = client(&["https_proxy=socks5://me:sesame@proxy.test"]).unwrap_err().to_string();
    assert!(error.starts_with("https_proxy is not") && !error.contains("sesame"), "{error}");
    assert!(!format!("{:?}", client(&["https_proxy=me:sesame@proxy.test"])).contains("sesame"));
}
