//! Rewrites messages on their way to and from rmcp, so that rmcp's types alter nothing that a script sees.
//!
//! Numbers go through it as [marked strings](crate::tool::exact). Content blocks go through it untyped, since it
//! would narrow their numbers and drop the fields that it does not know.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::tool::exact;

/// The most bytes in one message from a server. It is rmcp's own limit.
pub const LONGEST: usize = rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
/// The key in a result's `_meta` that its content blocks are moved to.
pub const BLOCKS: &str = "hermitsh/content";
/// How much is buffered between a pipe and rmcp.
const BUFFER: usize = 64 * 1024;

/// Rewrites a server's message for rmcp to read. Returns `None` if it is not a JSON object.
pub fn incoming(text: &[u8]) -> Option<String> {
    let mut message = exact::parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)).ok()?;
    for (name, part) in message.as_object_mut()? {
        let Some(result) = part.as_object_mut().filter(|_| name == "result") else {
            exact::round(part);
            continue;
        };
        for (name, field) in result.iter_mut() {
            if !matches!(&name[..], "structuredContent" | "content" | "tools") {
                exact::round(field);
            }
        }
        if let Some(Value::Array(blocks)) = result.get_mut("content") {
            let blocks = std::mem::take(blocks);
            result.insert("_meta".into(), json!({BLOCKS: blocks}));
        }
    }
    Some(message.to_string())
}

/// Puts the rewriting between rmcp and a server's pipes. Returns the streams for rmcp to read from and write to.
pub fn interpose(
    stdout: impl AsyncRead + Send + Unpin + 'static,
    stdin: impl AsyncWrite + Send + Unpin + 'static,
) -> (tokio::io::DuplexStream, tokio::io::DuplexStream) {
    let ((received, receiver), (sender, sent)) = (tokio::io::duplex(BUFFER), tokio::io::duplex(BUFFER));
    tokio::spawn(relay(stdout, received, LONGEST, |line| Some(incoming(line)? + "\n")));
    tokio::spawn(relay(sent, stdin, usize::MAX, |line| str::from_utf8(line).ok().map(exact::unmark)));
    (receiver, sender)
}

/// Copies lines through `convert`. A line longer than `longest` bytes passes unchanged, for rmcp to refuse.
async fn relay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    longest: usize,
    convert: impl Fn(&[u8]) -> Option<String>,
) -> io::Result<()> {
    let (mut from, mut starts_line) = (BufReader::with_capacity(BUFFER, from), true);
    loop {
        let mut piece = Vec::new();
        if (&mut from).take(longest as u64).read_until(b'\n', &mut piece).await? == 0 {
            return Ok(());
        }
        let ends_line = piece.ends_with(b"\n");
        let converted = (starts_line && ends_line).then(|| convert(&piece)).flatten();
        to.write_all(converted.as_ref().map_or(&piece, |line| line.as_bytes())).await?;
        starts_line = ends_line;
    }
}
