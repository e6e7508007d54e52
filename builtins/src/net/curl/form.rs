//! `curl -F`: a multipart/form-data body.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Given, Process, Result, path};

use super::failure::{Failure, warn};
use super::payload::Payload;

/// The extensions that curl knows.
const TYPES: [(&str, &str); 10] = [
    (".gif", "image/gif"),
    (".jpg", "image/jpeg"),
    (".jpeg", "image/jpeg"),
    (".png", "image/png"),
    (".svg", "image/svg+xml"),
    (".txt", "text/plain"),
    (".htm", "text/html"),
    (".html", "text/html"),
    (".pdf", "application/pdf"),
    (".xml", "application/xml"),
];

#[derive(Default)]
struct Field {
    name: Vec<u8>,
    /// The text, or the path of the file.
    source: Vec<u8>,
    is_file: bool,
    file_name: Option<Vec<u8>>,
    content_type: Option<Vec<u8>>,
}

/// Takes a word up to `;`, or one in double quotes, and that `;`.
fn take_word(rest: &mut &[u8]) -> Vec<u8> {
    let text = rest.trim_ascii_start();
    let mut quoted = Vec::new();
    let mut inside = text.strip_prefix(b"\"").unwrap_or_default();
    loop {
        inside = match inside {
            [b'\\', byte @ (b'\\' | b'"'), more @ ..] | [byte @ (..=b'!' | b'#'..), more @ ..] => {
                quoted.push(*byte);
                more
            }
            [_, more @ ..] => {
                *rest = more.split_once_str(";").map_or(b"", |(_, more)| more);
                return quoted;
            }
            [] => break,
        };
    }
    let word;
    (word, *rest) = text.split_once_str(";").unwrap_or((text, b""));
    word.trim_ascii_end().into()
}

fn type_of(name: &[u8]) -> Option<Vec<u8>> {
    let name = name.to_ascii_lowercase();
    TYPES.iter().find(|(extension, _)| name.ends_with_str(extension)).map(|(_, kind)| kind.as_bytes().into())
}

impl Field {
    async fn parse(p: &mut Process, args: &Args, given: &Given) -> Result<Self> {
        let Some((name, mut rest)) = given.bytes().split_once_str("=") else {
            warn(p, args, "Illegally formatted input field!").await;
            return Err(Error::usage("option -F: is badly used here"));
        };
        let mut field = Self { name: name.into(), ..Self::default() };
        if given.key == "form-string" {
            return Ok(Self { source: rest.into(), ..field });
        }
        let is_upload = rest.starts_with(b"@");
        field.is_file = is_upload || rest.starts_with(b"<");
        rest = &rest[usize::from(field.is_file)..];
        field.source = take_word(&mut rest);
        field.file_name = is_upload.then(|| path::basename(&field.source).into());
        while !rest.is_empty() {
            field.read_parameter(p, args, &mut rest).await?;
        }
        let guess = field.file_name.as_deref().and_then(type_of);
        let fallback = (is_upload && field.source != b"-")
            .then(|| type_of(&field.source).unwrap_or("application/octet-stream".into()));
        field.content_type = field.content_type.or(guess).or(fallback);
        Ok(field)
    }

    async fn read_parameter(&mut self, p: &mut Process, args: &Args, rest: &mut &[u8]) -> Result<()> {
        let blanks = rest.split_off(..rest.len() - rest.trim_ascii_start().len()).unwrap_or_default();
        if let Some(value) = rest.strip_prefix(b"filename=") {
            *rest = value;
            self.file_name = Some(take_word(rest));
        } else if let Some(value) = rest.strip_prefix(b"type=") {
            *rest = value;
            self.content_type = Some(take_word(rest));
        } else if rest.starts_with(b"headers=") || rest.starts_with(b"encoder=") {
            return Err(Error::unsupported("-F with ;headers= or ;encoder="));
        } else if let Some(content_type) = &mut self.content_type {
            content_type.extend([b";", blanks, &take_word(rest)[..]].concat());
        } else {
            warn(p, args, [b"skip unknown form field: ", &take_word(rest)[..]].concat()).await;
        }
        Ok(())
    }

    fn head(&self) -> Vec<u8> {
        let one_line = |text: &[u8]| text.replace("\r", "%0D").replace("\n", "%0A");
        let quoted = |key: &str, text: &[u8]| {
            [key.as_bytes(), b"=\"", &one_line(text).replace("\"", "%22"), b"\""].concat()
        };
        let mut head = b"Content-Disposition: form-data".to_vec();
        if !self.name.is_empty() {
            head.extend(quoted("; name", &self.name));
        }
        head.extend(self.file_name.iter().flat_map(|name| quoted("; filename", name)));
        head.extend(
            self.content_type.iter().flat_map(|kind| [b"\r\nContent-Type: ", &one_line(kind)[..]].concat()),
        );
        head
    }
}

pub async fn encode(p: &mut Process, args: &Args, payload: &mut Payload) -> Result<()> {
    let mut random = [0; 8];
    p.random(&mut random);
    let boundary = format!("{}{:016x}", "-".repeat(24), u64::from_le_bytes(random));
    let mut body = Vec::new();
    for given in args.options.iter().filter(|given| matches!(given.key, "form" | "form-string")) {
        let field = Field::parse(p, args, given).await?;
        body.extend([b"--", boundary.as_bytes(), b"\r\n", &field.head(), b"\r\n\r\n"].concat());
        if !field.is_file {
            body.extend(field.source);
        } else if let Ok(contents) = p.read_file(&field.source).await {
            payload.charge.grow(contents.len())?;
            body.extend(contents.bytes);
        } else {
            let failure = Failure::read();
            failure.report(p, args).await;
            return Err(Error::new("").with_status(failure.code));
        }
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    payload.body = Some(body);
    payload.content_type = format!("multipart/form-data; boundary={boundary}");
    Ok(())
}
