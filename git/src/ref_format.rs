//! The `%(field)` formats of `for-each-ref`, `branch` and `tag`.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use crate::bytes::{number, trim_end};
use crate::date::Style;
use crate::fail::{Fail, Result, refuse};
use crate::history::format::{hex_byte, slug};
use crate::history::layout::columns;
use crate::programs::single_quoted;
use crate::repo::Git;
use crate::store::object::{Person, header_field, skip_blank_lines, split_message, split_subject};
use crate::store::{Id, Kind, parse_id};

/// How the values of fields are written.
#[derive(Clone, Copy, Default)]
pub struct Look {
    /// The language that they are quoted for: `shell`, `perl` or `python`.
    pub quoting: Option<&'static str>,
    pub is_colored: bool,
}

impl Look {
    fn quoted(self, value: Vec<u8>) -> Vec<u8> {
        let escaped = || value.replace("\\", "\\\\").replace("'", "\\'");
        match self.quoting {
            None => value,
            Some("shell") => single_quoted(&value),
            Some("python") => cat!("'", escaped().replace("\n", "\\n"), "'"),
            Some(_) => cat!("'", escaped(), "'"),
        }
    }
}

/// A `%(align)` or `%(if)` that waits for its `%(end)`: its options, and where in the output each of its parts starts.
struct Block<'a> {
    is_if: bool,
    options: &'a [u8],
    starts: Vec<usize>,
}

impl Block<'_> {
    /// Takes the block's parts off the output, and gives what it stands for.
    fn finish(&self, out: &mut Vec<u8>, g: &Git) -> Result<Vec<u8>> {
        let mut parts = Vec::from_iter(self.starts.iter().rev().map(|&start| out.split_off(start)));
        let first = parts.pop().unwrap_or_default();
        if self.is_if {
            let then = parts.pop().ok_or_else(|| fatal!("format: %(if) atom used without a %(then) atom"))?;
            let holds = match self.options.split_once_str("=") {
                Some((b"equals", text)) => first == text,
                Some((b"notequals", text)) => first != text,
                None if self.options.is_empty() => !trim_end(&first).is_empty(),
                _ => die!("unrecognized %(if) argument: ", self.options),
            };
            return Ok(if holds { then } else { parts.pop().unwrap_or_default() });
        }
        let (mut width, mut halves) = (None, 0);
        for option in self.options.split_str(",") {
            match option.strip_prefix(b"width=").or(option.strip_prefix(b"position=")).unwrap_or(option) {
                b"left" => halves = 0,
                b"middle" => halves = 1,
                b"right" => halves = 2,
                text => {
                    width = Some(
                        number::<u32>(text)
                            .ok_or_else(|| fatal!("unrecognized %(align) argument: ", option))?,
                    )
                }
            }
        }
        let width = width.ok_or_else(|| fatal!("positive width expected with the %(align) atom"))?;
        let spare = (width as usize).saturating_sub(columns(&first));
        g.meter.admit(spare.saturating_mul(2))?;
        Ok(cat!(" ".repeat(spare * halves / 2), first, " ".repeat(spare - spare * halves / 2)))
    }
}

/// A tag's message without its signature, and that.
fn split_signature(message: &[u8]) -> (&[u8], &[u8]) {
    let starts =
        ["-----BEGIN PGP SIGNATURE-----", "-----BEGIN SSH SIGNATURE-----", "-----BEGIN SIGNED MESSAGE-----"];
    let is_text = |line: &&[u8]| !starts.iter().any(|start| line.starts_with_str(start));
    message.split_at(message.lines_with_terminator().take_while(is_text).map(<[u8]>::len).sum())
}

fn stray(atom: &[u8]) -> Fail {
    fatal!(
        "format: %(",
        atom,
        ") atom used without ",
        if atom == b"end" { "corresponding atom" } else { "a %(if) atom" }
    )
}

impl Git {
    async fn name_field(&mut self, name: &[u8], modifier: &[u8]) -> Result<Option<Vec<u8>>> {
        let parts: Vec<_> = name.split_str("/").collect();
        let count = |text| {
            number::<isize>(text).map(|count| {
                if count < 0 {
                    parts.len().saturating_add_signed(count)
                } else {
                    parts.len().min(count as usize)
                }
            })
        };
        Ok(match modifier.split_once_str("=") {
            _ if modifier.is_empty() || name.is_empty() => Some(name.to_vec()),
            _ if modifier == b"short" => Some(self.shorten_ref(name).await?),
            Some((b"strip" | b"lstrip", text)) => count(text).map(|count| parts[count..].join(&b'/')),
            Some((b"rstrip", text)) => count(text).map(|count| parts[..parts.len() - count].join(&b'/')),
            _ => None,
        })
    }

    async fn object_field(&mut self, id: Id, field: &[u8], modifier: &[u8]) -> Result<Option<Vec<u8>>> {
        let (kind, data) = self.object(id).await?;
        let text = if matches!(kind, Kind::Commit | Kind::Tag) { &data[..] } else { b"" };
        let message = skip_blank_lines(split_message(text).1);
        let (unsigned, signature) = split_signature(message);
        let role = ["author", "committer", "tagger", "creator"]
            .into_iter()
            .find(|role| field.starts_with(role.as_bytes()));
        if let Some(role) = role {
            let header = if role != "creator" {
                role
            } else {
                ["committer", "tagger"][usize::from(kind == Kind::Tag)]
            };
            let Some(person) = header_field(text, header).map(Person::parse) else {
                return Ok(Some(Vec::new()));
            };
            let has = |wanted: &[u8]| modifier.split_str(",").any(|option| option == wanted);
            if has(b"mailmap") && self.history.mailmap.iter().next().is_none() {
                Box::pin(self.load_mailmap()).await?;
            }
            let person = if has(b"mailmap") { self.mapped(person)? } else { person };
            return Ok(match (&field[role.len()..], modifier) {
                (b"", b"") => Some(person.line()),
                (b"name", b"" | b"mailmap") => Some(person.name),
                (b"email", _) if has(b"localpart") => person.email.split_str("@").next().map(<[u8]>::to_vec),
                (b"email", _) if has(b"trim") => Some(person.email),
                (b"email", b"" | b"mailmap") => Some(cat!("<", person.email, ">")),
                (b"date", _) => Some(self.show_date(
                    person.date,
                    &Style::parse(if modifier.is_empty() { b"default" } else { modifier })?,
                )?),
                _ => None,
            });
        }
        Ok(Some(match (field, modifier) {
            (b"objecttype", b"") => cat!(kind),
            (b"objectsize", b"") => cat!(data.len()),
            (b"subject", b"") | (b"contents", b"subject") => split_subject(unsigned).0,
            (b"subject", b"sanitize") => slug(&split_subject(unsigned).0),
            (b"body", b"") => split_subject(message).1.to_vec(),
            (b"contents", b"body") => split_subject(unsigned).1.to_vec(),
            (b"contents", b"signature") => signature.to_vec(),
            (b"contents", b"size") => cat!(message.len()),
            (b"contents", _) if let Some(count) = modifier.strip_prefix(b"lines=").and_then(number) => {
                bstr::join("\n    ", unsigned.lines().take(count))
            }
            (b"contents", _) if let Some(options) = modifier.strip_prefix(b"trailers") => {
                return self.format_trailers(unsigned, options.get(1..).unwrap_or_default());
            }
            (b"trailers", _) => return self.format_trailers(unsigned, modifier),
            (b"raw", b"size") => cat!(data.len()),
            (b"raw", b"") if kind != Kind::Blob => data.to_vec(),
            (b"numparent", b"") if kind == Kind::Commit => cat!(self.commit(id).await?.parents.len()),
            (b"numparent", b"") => Vec::new(),
            (b"objectname" | b"tree" | b"parent", _)
                if modifier.is_empty() || modifier.starts_with(b"short") =>
            {
                let ids = match field {
                    b"objectname" => vec![id],
                    _ if kind != Kind::Commit => Vec::new(),
                    b"tree" => vec![self.commit(id).await?.tree],
                    _ => self.commit(id).await?.parents.clone(),
                };
                let (digits, mut names) = (
                    if modifier.is_empty() { Some(40) } else { modifier.get(6..).and_then(number) },
                    Vec::new(),
                );
                for id in ids {
                    names.push(self.abbreviate(id, digits).await?);
                }
                names.join(" ").into()
            }
            (b"describe" | b"ahead-behind", _) => {
                let Some(id) = self.peel(id, Some(Kind::Commit)).await? else { return Ok(Some(Vec::new())) };
                if field == b"describe" {
                    return Box::pin(self.describe_field(id, modifier)).await;
                }
                let base = self.resolve_as(modifier, Kind::Commit).await?;
                let (ahead, behind) =
                    self.gap(id, base.ok_or_else(|| fatal!("failed to find '", modifier, "'"))?).await?;
                cat!(ahead, " ", behind)
            }
            (b"contents", b"") => message.to_vec(),
            (b"object" | b"type" | b"tag", b"") => {
                header_field(text, &field.to_str_lossy()).unwrap_or_default().to_vec()
            }
            _ => return Ok(None),
        }))
    }

    /// The value of `%(upstream)` or `%(push)` for a branch at `id`.
    async fn remote_field(
        &mut self,
        branch: &[u8],
        is_push: bool,
        id: Id,
        modifier: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let target = if is_push { self.push_target(branch).ok() } else { self.upstream(branch) };
        let target = target.filter(|_| !branch.is_empty()).unwrap_or_default();
        let has = |wanted: &[u8]| modifier.split_str(",").any(|option| option == wanted);
        if modifier == b"remotename" {
            let (name, is_named) = self.usual_remote_name(Some(branch), is_push);
            return Ok(Some(if is_named && !branch.is_empty() { name } else { Vec::new() }));
        } else if modifier == b"remoteref" && !is_push {
            return Ok(Some(self.config.get(cat!("branch.", branch, ".merge")).unwrap_or_default().to_vec()));
        } else if target.is_empty() || !has(b"track") && !has(b"trackshort") {
            return self.name_field(&target, modifier).await;
        }
        let gap = if let Some(theirs) = self.ref_id(&target).await? {
            Some(self.gap(id, theirs).await?)
        } else {
            None
        };
        let text = crate::history::ancestry::Tracking { name: Vec::new(), gap }.brief();
        Ok(Some(match gap {
            _ if has(b"trackshort") => cat!(
                gap.map_or("", |(ahead, behind)| ["=", ">", "<", "<>"][ahead.min(1) + 2 * behind.min(1)])
            ),
            _ if has(b"nobracket") || text.is_empty() => text.into(),
            _ => cat!("[", text, "]"),
        }))
    }

    /// The value of `%(atom)` for a reference.
    pub async fn ref_field(&mut self, name: &[u8], mut id: Id, atom: &[u8]) -> Result<Vec<u8>> {
        let (mut field, modifier) = atom.split_once_str(":").unwrap_or((atom, b""));
        if let Some(inner) = field.strip_prefix(b"*") {
            let (kind, data) = self.object(id).await?;
            let Some(target) = header_field(&data, "object").and_then(parse_id).filter(|_| kind == Kind::Tag)
            else {
                return Ok(Vec::new());
            };
            (field, id) = (inner, self.peel(target, None).await?.unwrap_or(target));
        }
        let branch = name.strip_prefix(b"refs/heads/").unwrap_or_default();
        let value = match (field, modifier) {
            (b"refname", _) => self.name_field(name, modifier).await?,
            (b"HEAD", b"") => Some(cat!(if self.head().await?.name == name { "*" } else { " " })),
            (b"symref", _) => {
                let target = self.resolve_ref(name).await?.name;
                self.name_field(if target == name { b"" } else { &target }, modifier).await?
            }
            (b"objectname", b"") => Some(cat!(id)),
            (b"upstream" | b"push", _) => {
                Box::pin(self.remote_field(branch, field == b"push", id, modifier)).await?
            }
            (b"worktreepath", b"") => {
                let users = Box::pin(self.branch_users(name)).await?;
                Some(
                    users
                        .into_iter()
                        .find(|user| user.operation.is_none())
                        .map_or(Vec::new(), |user| user.place),
                )
            }
            _ => self.object_field(id, field, modifier).await?,
        };
        value.ok_or_else(|| refuse(format_args!("the field %({})", atom.as_bstr())))
    }

    /// A line about a reference, without its newline.
    pub async fn format_ref(
        &mut self,
        mut format: &[u8],
        name: &[u8],
        id: Id,
        look: Look,
    ) -> Result<Vec<u8>> {
        let (mut out, mut blocks, mut charge, mut is_painted) =
            (Vec::new(), Vec::<Block>::new(), self.meter.charge(), false);
        while let Some((before, rest)) = format.split_once_str("%") {
            put!(out, before);
            let Some(inner) = rest.strip_prefix(b"(") else {
                out.push(hex_byte(rest).unwrap_or(b'%'));
                format = hex_byte(rest).map_or(rest.strip_prefix(b"%").unwrap_or(rest), |_| &rest[2..]);
                continue;
            };
            let atom;
            (atom, format) = inner
                .split_once_str(")")
                .ok_or_else(|| exit!(129, "error: malformed format string %", rest))?;
            let value = match atom.split_once_str(":").unwrap_or((atom, b"")) {
                (kind @ (b"if" | b"align"), options) => {
                    self.meter.spend(1)?;
                    blocks.push(Block { is_if: kind == b"if", options, starts: vec![out.len()] });
                    continue;
                }
                (b"then" | b"else", _) => {
                    let is_due = |block: &&mut Block| {
                        block.is_if && block.starts.len() == 1 + usize::from(atom == b"else")
                    };
                    blocks.last_mut().filter(is_due).ok_or_else(|| stray(atom))?.starts.push(out.len());
                    continue;
                }
                (b"end", _) => blocks.pop().ok_or_else(|| stray(atom))?.finish(&mut out, self)?,
                (b"color", words) => {
                    let code = crate::color::parse(words)
                        .ok_or_else(|| fatal!("unrecognized color: %(color:", words, ")"))?;
                    is_painted = look.is_colored && code != crate::color::RESET;
                    if look.is_colored { code.into() } else { Vec::new() }
                }
                _ => Box::pin(self.ref_field(name, id, atom)).await?,
            };
            self.meter.spend(1 + value.len() / 64)?;
            charge.set(2 * out.len() + 5 * value.len() + 80 * blocks.len())?;
            put!(out, if blocks.is_empty() { look.quoted(value) } else { value });
        }
        if !blocks.is_empty() {
            die!("format: %(end) atom missing");
        }
        Ok(cat!(out, format, if is_painted { crate::color::RESET } else { "" }))
    }

    /// Writes a line about a reference.
    pub async fn show_ref(&mut self, format: &[u8], name: &[u8], id: Id) -> Result<()> {
        say!(self, Box::pin(self.format_ref(format, name, id, Look::default())).await?, "\n");
        Ok(())
    }
}
