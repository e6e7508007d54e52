//! Responses that break HTTP's rules, or stretch them, in ways that curl puts up with.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;

/// The response for `/untidy/NAME`. Each has the body `hi`.
pub fn response(name: &str) -> Vec<u8> {
    let with = |headers: &str| format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 3\r\n\r\nhi\n");
    let chunked = |version: &str, body: &str| {
        format!("HTTP/{version} 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{body}")
    };
    let text = match name {
        "folded" => with("X-Long: one\r\n two\r\n"),
        "spaced" => with("X-Name : value\r\n"),
        "crowded" => with(&"Set-Cookie: a=b\r\n".repeat(500)),
        "wide" => with(&format!("X-Wide: {}\r\n", "w".repeat(90_000))),
        "two-lengths" => with("Content-Length: 1\r\n"),
        "hinted" => format!("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n{}", with("")),
        "newlines" => "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n3\nhi\n\n0\n\n".into(),
        "old-chunks" => chunked("1.0", "3\r\nhi\n\r\n0\r\n\r\n"),
        "extensions" => {
            let chunks =
                ["h", "i", "\n"].map(|data| format!("1;signature={}\r\n{data}\r\n", "s".repeat(70_000)));
            chunked("1.1", &(chunks.concat() + "0\r\nX-Trailer: 1\r\n\r\n"))
        }
        "bad-chunk" => chunked("1.1", "zz\r\nhi\n\r\n0\r\n\r\n"),
        "cut-redirect" => "HTTP/1.1 302 Found\r\nLocation: /untidy/spaced\r\n".into(),
        "bare-deflate" => {
            let head = b"HTTP/1.1 200 OK\r\nContent-Encoding: deflate\r\n\r\n".to_vec();
            let mut encoder = DeflateEncoder::new(head, Compression::fast());
            encoder.write_all(b"hi\n").unwrap();
            return encoder.finish().unwrap();
        }
        "endless-head" => with(&"X-More: more\r\n".repeat(50_000)),
        _ => panic!("there is no untidy response {name}"),
    };
    text.into()
}
