//! What `-d` and its kin send: a body, or a query.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Charge, Contents, Error, Given, Process, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::failure::warn;
use super::form;

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b' ');

pub struct Payload {
    pub body: Option<Vec<u8>>,
    pub content_type: String,
    /// What to add to each URL's query.
    pub query: Vec<u8>,
    pub charge: Charge,
}

/// The file that an option names with `@`. One that cannot be read gets a warning, and counts as empty.
pub async fn read_argument(p: &mut Process, args: &Args, path: &[u8], warning: String) -> Contents {
    if let Ok(contents) = p.read_file(path).await {
        return contents;
    }
    warn(p, args, warning).await;
    Contents { bytes: Vec::new(), charge: p.meter().charge() }
}

impl Payload {
    pub async fn new(p: &mut Process, args: &Args) -> Result<Self> {
        let kind = if args.has("json") { "application/json" } else { "application/x-www-form-urlencoded" };
        let mut payload =
            Self { body: None, content_type: kind.into(), query: Vec::new(), charge: p.meter().charge() };
        for given in &args.options {
            let list = match given.key {
                "data" | "data-raw" | "data-binary" | "data-urlencode" | "json" => {
                    payload.body.get_or_insert_default()
                }
                "url-query" => &mut payload.query,
                _ => continue,
            };
            let piece = piece(p, args, given, &mut payload.charge).await?;
            if !list.is_empty() && given.key != "json" {
                list.push(b'&');
            }
            list.extend(piece);
        }
        if let Some(data) = payload.body.take_if(|_| args.has("get")) {
            payload.query = data;
        }
        let is_form = args.has("form") || args.has("form-string");
        check_one_method(p, args, payload.body.is_some(), is_form).await?;
        if is_form {
            form::encode(p, args, &mut payload).await?;
        }
        Ok(payload)
    }
}

async fn check_one_method(p: &mut Process, args: &Args, has_data: bool, is_form: bool) -> Result<()> {
    let methods = [
        (args.has("upload-file"), "PUT (-T, --upload-file)"),
        (has_data, "POST (-d, --data)"),
        (is_form, "multipart formpost (-F, --form)"),
        (args.has("head"), "HEAD (-I, --head)"),
    ];
    let mut asked = methods.iter().filter(|method| method.0).map(|method| method.1);
    let (Some(first), Some(second)) = (asked.next(), asked.next()) else { return Ok(()) };
    warn(
        p,
        args,
        format!("You can only select one HTTP request method! You asked for both {first} and {second}."),
    )
    .await;
    Err(Error::new(""))
}

async fn piece(p: &mut Process, args: &Args, given: &Given, charge: &mut Charge) -> Result<Vec<u8>> {
    let unreadable = |name: &[u8]| {
        format!("Couldn't read data from file \"{}\", this makes an empty POST.", name.as_bstr())
    };
    match (given.key, given.bytes()) {
        ("url-query", [b'+', text @ ..]) => Ok(text.into()),
        ("data-urlencode" | "url-query", text) => {
            let (name, content) = match (text.split_once_str("="), text.split_once_str("@")) {
                (Some((name, content)), _) => (name, content.into()),
                (None, Some((name, path))) => {
                    match read_argument(p, args, path, unreadable(text)).await.bytes {
                        content if content.is_empty() => return Ok(content),
                        content => (name, content),
                    }
                }
                (None, None) => (&b""[..], text.into()),
            };
            charge.grow(content.len().saturating_mul(6))?;
            let mut piece = if name.is_empty() { Vec::new() } else { [name, b"="].concat() };
            for block in content.chunks(1 << 16) {
                let encoded = percent_encode(block, RESERVED).flat_map(str::bytes);
                piece.extend(encoded.map(|byte| if byte == b' ' { b'+' } else { byte }));
                p.work(block.len() / 16).await;
            }
            Ok(piece)
        }
        ("data" | "data-binary" | "json", [b'@', path @ ..]) => {
            let mut bytes = read_argument(p, args, path, unreadable(path)).await.bytes;
            charge.grow(bytes.len())?;
            if given.key == "data" {
                bytes.retain(|byte| !b"\r\n".contains(byte));
            }
            Ok(bytes)
        }
        (_, text) => Ok(text.into()),
    }
}
