//! `git cat-file`.

use super::ls_tree::entry_line;
use super::prelude::*;
use crate::options::optional;
use crate::store::Kind;

pub const SPEC: Spec = spec(
    "git cat-file",
    "show an object",
    "[<type>] <object>",
    &[
        flag("p", "", "show its contents"),
        flag("t", "", "show its type"),
        flag("s", "", "show its size"),
        flag("e", "", "only test that it exists"),
        optional("", "batch", "show each object that standard input names"),
        optional("", "batch-check", "the same without contents"),
        optional("", "batch-command", "follow lines of contents NAME, info NAME and flush"),
        flag("", "buffer", "let the output wait (it is written whenever input is awaited)"),
        flag("z", "", "names end with NUL"),
        flag("Z", "", "so do the records that are shown"),
    ],
);

async fn batch(g: &mut Git, line: &Line, key: &str) -> Result {
    let format = line.value(key).unwrap_or(b"%(objectname) %(objecttype) %(objectsize)");
    let (is_nul, end) = (line.has("z") || line.has("Z"), if line.has("Z") { "\0" } else { "\n" });
    let bare = ["%(objectname)", "%(objecttype)", "%(objectsize)", "%(rest)"]
        .iter()
        .fold(format.to_vec(), |text, field| text.replace(field, ""));
    if bare.contains_str("%(") {
        return Err(crate::fail::refuse(format_args!("the format '{}'", format.as_bstr())));
    }
    let failed = |errno| fatal!("could not read from standard input: ", errno);
    let mut input = g.p.stdin().map_err(failed)?;
    while let Some(request) =
        input.next_record(&mut g.p, if is_nul { 0 } else { b'\n' }).await.map_err(failed)?
    {
        let request =
            request.trim_end_with(|end| if is_nul { end == '\0' } else { end == '\n' || end == '\r' });
        let (has_contents, request) = match request.split_once_str(" ") {
            _ if key != "batch-command" => (key == "batch", request),
            Some((verb @ (b"contents" | b"info"), name)) => (verb == b"contents", name),
            None if request == b"flush" => continue,
            _ => die!("unknown command: '", request, "'"),
        };
        let mark = g.charged();
        let (name, rest) =
            request.split_once_str(" ").filter(|_| format.contains_str("%(rest)")).unwrap_or((request, b""));
        let id = g.resolve(name).await?;
        let Some((id, (kind, data))) = id.zip(if let Some(id) = id { g.try_object(id).await? } else { None })
        else {
            say!(g, name, " missing", end);
            continue;
        };
        if has_contents && kind == Kind::Blob {
            g.check_readable(name, id, &data).await?;
        }
        let header = format
            .replace("%(objectname)", cat!(id))
            .replace("%(objecttype)", cat!(kind))
            .replace("%(objectsize)", cat!(data.len()));
        hermitsh_kernel::Metering::admit(&g.meter, format.len().saturating_mul(rest.len()))?;
        say!(g, header.replace("%(rest)", rest), end);
        if has_contents {
            g.p.write(&data).await?;
            say!(g, end);
        }
        g.release(mark);
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if let Some(key) = line.last_of(&["batch", "batch-check", "batch-command"]) {
        let is_alone = line.words().is_empty() && line.last_of(&["p", "t", "s", "e"]).is_none();
        return if is_alone { batch(g, &line, key).await } else { Err(line.usage()) };
    } else if line.last_of(&["buffer", "z", "Z"]).is_some() {
        return Err(line.usage());
    }
    let (mode, words) = (line.last_of(&["p", "t", "s", "e"]), line.words());
    let ((Some(_), [name]) | (None, [_, name])) = (mode, &words[..]) else { return Err(line.usage()) };
    let Some(mut id) = g.resolve(name).await? else {
        return Err(g.explain_path(name).await?.unwrap_or(fatal!("Not a valid object name ", name)));
    };
    if mode.is_none() {
        let kind =
            Kind::from_bytes(&words[0]).map_err(|_| fatal!("invalid object type \"", words[0], "\""))?;
        id = g.peel(id, Some(kind)).await?.ok_or_else(|| fatal!("git cat-file ", name, ": bad file"))?;
    }
    match (mode, g.try_object(id).await?) {
        (Some("e"), found) => return Ok(u8::from(found.is_none())),
        (Some("p"), None) => die!("Not a valid object name ", name),
        (_, None) => die!("git cat-file: could not get object info"),
        (Some("t"), Some((kind, _))) => say!(g, kind, "\n"),
        (Some("s"), Some((_, data))) => say!(g, data.len(), "\n"),
        (Some("p"), Some((Kind::Tree, _))) => {
            for (name, item) in g.entries(id, b"").await? {
                say!(
                    g,
                    entry_line(item, &item.id.to_string()),
                    "\t",
                    g.record(name.strip_suffix(b"/").unwrap_or(&name), false)
                );
            }
        }
        (_, Some((kind, data))) => {
            if kind == Kind::Blob {
                g.check_readable(name, id, &data).await?;
            }
            g.p.write(&data).await?
        }
    }
    Ok(0)
}
