//! An MCP server that answers with the text of files, so that no JSON library stands between a test and the client.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use tempfile::TempDir;

/// The answer to `tools/list` is in the file `list`, and so on. The last call is kept in `request`.
const SERVER: &str = r#"while read -r line; do
  id=${line#*'"id":'} method=${line#*'"method":"'}
  method=${method%%'"'*}
  [ "$method" = tools/call ] && printf '%s\n' "$line" > request
  [ -f "${method#*/}" ] && printf '{"jsonrpc": "2.0", "id": %s, %s}\n' "${id%%,*}" "$(cat "${method#*/}")"
done"#;

pub struct Canned {
    pub dir: TempDir,
    pub origin: String,
}

impl Canned {
    /// A server whose one tool, `t`, has these further fields.
    pub fn new(tool: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let canned = Self { dir: TempDir::new().unwrap(), origin };
        canned.set("server.sh", SERVER);
        canned.set("discover", r#""error": {"code": -32601, "message": "no"}"#);
        canned.set(
            "initialize",
            r#""result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}"#,
        );
        canned.set("list", &format!(r#""result": {{"tools": [{{"name": "t", {tool}}}]}}"#));
        canned.answer(r#"{"content": []}"#);
        let dir = canned.dir.path().to_owned();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| serve(socket, &dir)));
        canned
    }

    pub fn set(&self, name: &str, text: &str) {
        fs::write(self.dir.path().join(name), text).unwrap();
    }

    /// Sets the result of a call.
    pub fn answer(&self, result: &str) {
        self.set("call", &format!(r#""result": {result}"#));
    }

    /// The values of `--mcp` that grant it as `m`: on standard streams, and over HTTP in JSON and in events.
    pub fn grants(&self) -> [String; 3] {
        ["m=sh server.sh".into(), format!("m={}/json", self.origin), format!("m={}/events", self.origin)]
    }
}

/// If there is a file `refusal`, every request gets the status on its first line and the body after it.
fn serve(mut socket: TcpStream, dir: &Path) {
    let mut reader = BufReader::new(&socket);
    let head: Vec<_> =
        (&mut reader).lines().map_while(|line| line.ok().filter(|line| !line.is_empty())).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut request = String::new();
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    let field = |key: &str, end: char| Some(request.split_once(key)?.1.split_once(end)?.0);
    let method = field(r#""method":""#, '"').and_then(|method| method.rsplit('/').next()).unwrap_or("none");
    if method == "call" {
        fs::write(dir.join("request"), head.join("\n") + "\n\n" + &request).unwrap();
    }
    let file = |name| fs::read_to_string(dir.join(name)).ok();
    let message = file(method)
        .zip(field(r#""id":"#, ','))
        .map(|(answer, id)| format!(r#"{{"jsonrpc": "2.0", "id": {id}, {answer}}}"#));
    let refusal = file("refusal");
    let (status, kind, body) = match (refusal.as_ref().and_then(|text| text.split_once('\n')), message) {
        (Some((status, body)), _) => (status, "text/plain", body.into()),
        (_, Some(message)) if head[0].contains("/events") => {
            ("200", "text/event-stream", format!("data: {message}\n\n"))
        }
        (_, Some(message)) => ("200", "application/json", message),
        _ => (if request.is_empty() { "405" } else { "202" }, "text/plain", String::new()),
    };
    let _ = write!(socket, "HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n{body}");
}
