//! Python's sockets: requests through the network's policy to servers on loopback, and connections inside the call.

use std::time::Duration;

use hermitsh::net::HttpClient;
use hermitsh::{Builder, Effect, Limit, Limits, Network, NoticeKind, Output};

use crate::server::Server;
use crate::{builder, check};

/// `show` prints what a function gives, or the types of its exception and of that one's reason.
const PRELUDE: &str = "
import http.client, socket, ssl, sys
from urllib.request import Request, urlopen
origin = sys.argv[1]
port = int(origin.rpartition(':')[2])
def show(function):
    try: print(function())
    except Exception as error: print(type(error).__name__, type(getattr(error, 'reason', None)).__name__)
def get(path, data=None, **options):
    show(lambda: urlopen(origin + path, data, **options).read().decode().strip())
";

fn granting(prefix: &str) -> Builder {
    builder().network(Network::new().allow(prefix).methods(["GET", "HEAD", "POST"]))
}

fn run(builder: Builder, server: &Server, code: &str) -> Output {
    let arguments = [format!("{PRELUDE}{code}"), server.origin.clone()];
    builder.build().unwrap().exec("python3 -c \"$@\" 2>&1").args(arguments).blocking()
}

/// Compares the output, and a part of each notice.
#[track_caller]
fn expect(output: &Output, text: &str, notices: &[&str]) {
    assert_eq!((&*output.stdout_text(), output.notices.len()), (text, notices.len()), "{:?}", output.notices);
    for (notice, part) in output.notices.iter().zip(notices) {
        assert!(notice.message.contains(part), "{notice}");
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn responses_are_framed_so_that_one_connection_carries_many() {
    let server = Server::http();
    let code = "
client = http.client.HTTPConnection('127.0.0.1', port)
for method, path, body in [
    ('GET', '/untidy/folded', None), ('HEAD', '/hello', None), ('GET', '/old', None), ('GET', '/status/404', None),
    ('POST', '/body', b'x' * 600_000), ('POST', '/body', iter([b'a', b'bc'])), ('GET', '/short', None),
]:
    client.request(method, path, body, {'Expect': '100-continue'} if body else {})
    response = client.getresponse()
    show(lambda: (response.status, len(data := response.read()), data[:3]))
";
    let text = "(200, 3, b'hi\\n')\n(200, 0, b'')\n(200, 14, b'unt')\n(404, 11, b'sta')\n\
                (200, 600000, b'xxx')\n(200, 3, b'abc')\nIncompleteRead NoneType\n";
    expect(&run(granting(&server.origin), &server, code), text, &[]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn what_is_not_granted_raises_urlerror_and_is_never_sent() {
    const REFUSED: &str = "URLError ConnectionRefusedError\n";
    let (server, other) = (Server::http(), Server::http());
    expect(&run(builder(), &server, "get('/hello')"), REFUSED, &["the network is off"]);
    let code = format!(
        "get('/hello', timeout=9); get('/redirect/302?/echo'); get('/redirect/302?{}/')
show(lambda: urlopen(Request(origin + '/redirect/302', method='DELETE')))
show(lambda: urlopen(Request(origin + '/redirect/302', headers={{'Host': 'other.test'}})))",
        other.origin
    );
    let output = run(granting(&format!("{}/redirect", server.origin)), &server, &code);
    expect(
        &output,
        &REFUSED.repeat(5),
        &["/hello is not", "/echo is not", &other.origin, "DELETE", "other.test"],
    );
    assert!(output.notices.iter().all(|notice| notice.kind == NoticeKind::Denied));
    assert_eq!((server.seen().len(), other.seen().len()), (2, 0));
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn the_approver_decides_on_a_post() {
    let server = Server::http();
    let is_good = |effect| async move { matches!(effect, Effect::Request { body, .. } if body == b"good") };
    let output = run(
        granting(&server.origin).approver(is_good),
        &server,
        "get('/body', b'good'); get('/body', b'bad')",
    );
    expect(&output, "good\nURLError ConnectionRefusedError\n", &["POST"]);
    assert_eq!(server.seen().len(), 1);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_secret_is_attached_over_tls_and_masked() {
    let server = Server::https();
    let origin = format!("https://api.test:{}", server.port);
    let network = Network::new()
        .allow(&origin)
        .allow_private_addresses(true)
        .resolver(|_| async { Ok(vec![[127, 0, 0, 1].into()]) })
        .transport(HttpClient::new().trust(server.certificate.as_bytes()).unwrap())
        .secret_header(&origin, "X-Key", "opensesame");
    let code = "
import asyncio
for path in 'echo', 'gzip', 'chunked':
    print(b'x-key: **********' in urlopen(f'https://api.test:{port}/{path}', timeout=9).read())
async def main():
    reader, writer = await asyncio.open_connection('api.test', port, ssl=True)
    writer.write(b'GET /hello HTTP/1.0\\r\\n\\r\\n')
    print((await reader.read())[-6:])
    writer.close()
asyncio.run(main())
";
    expect(&run(builder().network(network), &server, code), "True\nTrue\nTrue\nb'hello\\n'\n", &[]);
    assert!(server.seen().iter().all(|request| request.contains("x-key: opensesame")));
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn an_untrusted_certificate_fails_even_without_verification() {
    let server = Server::https();
    let code = "get('/hello'); get('/hello', context=ssl._create_unverified_context())";
    let text = "URLError SSLCertVerificationError\n".repeat(2);
    expect(&run(granting(&server.origin), &server, code), &text, &["check of certificates"]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_response_streams_and_an_upload_is_charged() {
    let server = Server::http();
    let mut limits = Limits::default();
    limits.memory = 64 << 20;
    let code = "
response = urlopen(origin + '/megabytes/80')
print(sum(map(len, iter(lambda: response.read(1 << 20), b''))), flush=True)
get('/body', iter(lambda: bytes(1 << 20), None))
";
    let output = run(granting(&server.origin).limits(limits), &server, code);
    assert_eq!((&*output.stdout_text(), output.limit), ("80000000\n", Some(Limit::Memory)));
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_timeout_is_raised_and_ends_the_request() {
    let server = Server::http();
    let code = "get('/stall', timeout=0.5); get('/stall/body', timeout=0.5); get('/silent')";
    let text = "TimeoutError NoneType\nTimeoutError NoneType\nRemoteDisconnected NoneType\n";
    expect(&run(granting(&server.origin), &server, code), text, &[]);
    for _ in server.seen() {
        server.finished.recv_timeout(Duration::from_secs(30)).unwrap();
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn other_protocols_are_refused_by_name() {
    let server = Server::http();
    let code = r"
def say(data):
    with socket.create_connection(('127.0.0.1', port), 9) as client:
        client.sendall(data)
        return client.recv(9)
for data in b'\0\0\0\x08', b'', f'CONNECT 127.0.0.1:{port} HTTP/1.1\n\n'.encode(), b'GET / HTTP/1.1\nUpgrade: websocket\n\n':
    show(lambda: say(data))
show(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', port)))
";
    let text = "ConnectionRefusedError NoneType\n".repeat(4) + "PermissionError NoneType\n";
    let notices = ["other than HTTP", "speaks first", "proxy", "WebSocket", "UDP"];
    expect(&run(granting(&server.origin), &server, code), &text, &notices);
    assert!(server.seen().is_empty());
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_listener_serves_the_calls_own_python_and_shadows_the_hosts_port() {
    let server = Server::http();
    let code = "
import subprocess
with socket.create_server(('127.0.0.1', port)) as listener:
    show(lambda: socket.create_server(('127.0.0.1', port)))
    subprocess.run([sys.executable, '-c', f'import socket; socket.create_connection((\"localhost\", {port})).send(b\"hi\")'])
    connection, (host, _) = listener.accept()
    print(host, connection.recv(1, socket.MSG_PEEK), connection.recv(9), connection.recv(9))
    print(subprocess.run(['curl', '-s', origin]).returncode)
get('/hello')
";
    let text = "OSError NoneType\n127.0.0.1 b'h' b'hi' b''\n7\nhello\n";
    expect(&run(granting(&server.origin), &server, code), text, &["served inside the sandbox"]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn asyncio_and_the_names_of_this_machine_need_no_network() {
    let script = "python3 -c '
import asyncio, os, signal, socket, uuid
async def main():
    signalled = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, signalled.set)
    await asyncio.to_thread(os.kill, os.getpid(), signal.SIGUSR1)
    await signalled.wait()
    near, far = socket.socketpair()
    child = await asyncio.create_subprocess_exec(\"rev\", stdin=far, stdout=far)
    far.close()
    reader, writer = await asyncio.open_connection(sock=near)
    writer.write(b\"abc\"), writer.write_eof()
    print(await reader.read(), await child.wait())
    writer.close()
asyncio.run(main())
print(socket.gethostbyname(socket.gethostname()), socket.getfqdn(), uuid.uuid1().version)'";
    check(&[(script, "b'cba' 0\n127.0.0.1 localhost 1\n")]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn keys_are_derived_as_openssl_derives_them() {
    let script = "python3 -c '
import hashlib
for name in \"sha1\", \"sha256\", \"SHA-512\", \"md5\":
    print(hashlib.pbkdf2_hmac(name, b\"p\" * 200, b\"s\", 100, 70).hex()[-8:])
print(hashlib.scrypt(b\"p\", salt=b\"s\", n=16384, r=8, p=2).hex()[:8])'";
    check(&[(script, "87ca2f77\n75a5edc3\nd7011cdb\n810539ea\ne04deb2f\n")]);
}
