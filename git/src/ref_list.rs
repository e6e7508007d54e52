//! Choosing, sorting and formatting references, for `branch`, `tag` and `for-each-ref`.

use bstr::ByteSlice;
use hermitsh_kernel::Opt;

use crate::bytes::number;
use crate::date::Style;
use crate::fail::{Result, refuse};
use crate::options::{COLOR, Line, NO_COLOR, optional, value};
use crate::repo::Git;
use crate::store::object::{Person, header_field, split_message, split_subject};
use crate::store::{Id, Kind, parse_id};

pub const OPTIONS: &[Opt] = &[
    optional("", "contains", "only those that have this commit"),
    optional("", "no-contains", "only those that lack it"),
    optional("", "merged", "only those that this commit has"),
    optional("", "no-merged", "only those that it lacks"),
    optional("", "points-at", "only those at this object"),
    value("", "sort", "order by this field, backwards after a minus"),
    value("", "format", "show %(field) placeholders"),
    COLOR,
    NO_COLOR,
];

const TESTS: [&str; 5] = ["contains", "no-contains", "merged", "no-merged", "points-at"];

/// Those options take the next word, unless they are last.
#[allow(clippy::ptr_arg)]
pub fn attach_commits(words: &mut Vec<Vec<u8>>) {
    for at in (1..words.len()).rev() {
        if TESTS.iter().any(|test| words[at - 1] == cat!("--", test)) && !words[at].starts_with(b"-") {
            let commit = words.remove(at);
            put!(words[at - 1], "=", commit);
        }
    }
}

pub fn has_tests(line: &Line) -> bool {
    TESTS.iter().any(|test| line.has(test))
}

/// Text as runs of digits and of other bytes, which order as versions do.
fn version_key(text: &[u8]) -> Vec<(u64, Vec<u8>)> {
    let runs = text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        number(run)
            .filter(|_| run[0].is_ascii_digit())
            .map_or((u64::MAX, run.to_vec()), |value| (value, Vec::new()))
    })
    .collect()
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
        let message = split_message(text).1;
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
            return Ok(match (&field[role.len()..], modifier) {
                (b"", b"") => Some(person.line()),
                (b"name", b"") => Some(person.name),
                (b"email", b"") => Some(cat!("<", person.email, ">")),
                (b"email", b"trim") => Some(person.email),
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
            (b"subject", b"") | (b"contents", b"subject") => split_subject(message).0,
            (b"body", b"") | (b"contents", b"body") => split_subject(message).1.to_vec(),
            (b"contents", b"") => message.to_vec(),
            (b"tree" | b"object" | b"type" | b"tag", b"") => {
                header_field(text, &field.to_str_lossy()).unwrap_or_default().to_vec()
            }
            _ => return Ok(None),
        }))
    }

    /// The value of `%(atom)` for a reference.
    async fn ref_field(&mut self, name: &[u8], mut id: Id, atom: &[u8]) -> Result<Vec<u8>> {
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
            (b"color", _) => Some(Vec::new()),
            (b"refname", _) => self.name_field(name, modifier).await?,
            (b"HEAD", b"") => Some(cat!(if self.head().await?.name == name { "*" } else { " " })),
            (b"symref", _) => {
                let target = self.resolve_ref(name).await?.name;
                self.name_field(if target == name { b"" } else { &target }, modifier).await?
            }
            (b"objectname", b"") => Some(cat!(id)),
            (b"objectname", _) if modifier.starts_with(b"short") => {
                Some(self.abbreviate(id, modifier.get(6..).and_then(number)).await?.into())
            }
            (b"upstream", b"remotename") => {
                Some(self.config.get(cat!("branch.", branch, ".remote")).unwrap_or_default().to_vec())
            }
            (b"upstream", b"track" | b"track,nobracket" | b"trackshort") => {
                Some(match Box::pin(self.tracking(branch)).await? {
                    Some(tracking) if modifier == b"trackshort" => {
                        cat!(tracking.gap.map_or("", |(ahead, behind)| ["=", ">", "<", "<>"]
                            [ahead.min(1) + 2 * behind.min(1)]))
                    }
                    Some(tracking) if modifier == b"track" && tracking.gap != Some((0, 0)) => {
                        cat!("[", tracking.brief(), "]")
                    }
                    tracking => tracking.map_or(Vec::new(), |tracking| tracking.brief().into()),
                })
            }
            (b"upstream", _) => self.name_field(&self.upstream(branch).unwrap_or_default(), modifier).await?,
            _ => self.object_field(id, field, modifier).await?,
        };
        value.ok_or_else(|| refuse(format_args!("the field %({})", atom.as_bstr())))
    }

    /// Writes a line about a reference.
    pub async fn show_ref(&mut self, mut format: &[u8], name: &[u8], id: Id) -> Result<()> {
        while let Some((before, rest)) = format.split_once_str("%") {
            let byte = rest.get(..2).and_then(|hex| u8::from_str_radix(hex.to_str().ok()?, 16).ok());
            let value;
            (value, format) = match (rest.strip_prefix(b"("), byte) {
                (Some(inner), _) => {
                    let (atom, rest) = inner
                        .split_once_str(")")
                        .ok_or_else(|| exit!(129, "error: malformed format string %", rest))?;
                    (Box::pin(self.ref_field(name, id, atom)).await?, rest)
                }
                (_, Some(byte)) => (vec![byte], &rest[2..]),
                _ => (cat!("%"), rest.strip_prefix(b"%").unwrap_or(rest)),
            };
            say!(self, before, value);
        }
        say!(self, format, "\n");
        Ok(())
    }

    async fn passes_test(&mut self, test: &str, id: Id, against: Id) -> Result<bool> {
        if test == "points-at" {
            return Ok(id == against || self.peel(id, None).await? == Some(against));
        }
        let Some((id, against)) =
            self.peel(id, Some(Kind::Commit)).await?.zip(self.peel(against, Some(Kind::Commit)).await?)
        else {
            return Ok(false);
        };
        if test.ends_with("contains") {
            self.is_ancestor(against, id).await
        } else {
            self.is_ancestor(id, against).await
        }
    }

    /// Those of these references that pass the line's tests, in its order or else that of the setting `order`.
    pub async fn arrange_refs(
        &mut self,
        mut refs: Vec<(Vec<u8>, Id)>,
        line: &Line,
        order: &str,
    ) -> Result<Vec<(Vec<u8>, Id)>> {
        for test in Vec::from_iter(TESTS.into_iter().filter(|test| line.has(test))) {
            let mut hits = vec![false; refs.len()];
            for given in line.options.iter().filter(|given| given.key == test) {
                let typed = given.value.as_deref().unwrap_or(b"HEAD");
                let unknown = || {
                    if test.ends_with("merged") {
                        fatal!("malformed object name ", typed)
                    } else {
                        exit!(129, "error: malformed object name ", typed)
                    }
                };
                let against = self.resolve(typed).await?.ok_or_else(unknown)?;
                for (hit, (_, id)) in hits.iter_mut().zip(&refs) {
                    *hit |= self.passes_test(test, *id, against).await?;
                }
            }
            refs = refs
                .into_iter()
                .zip(hits)
                .filter(|(_, hit)| *hit != test.starts_with("no-"))
                .map(|(kept, _)| kept)
                .collect();
        }
        for key in
            Vec::from_iter(self.config.get(order).into_iter().chain(line.values("sort")).map(<[u8]>::to_vec))
        {
            let (atom, is_reversed) = key.strip_prefix(b"-").map_or((&key[..], false), |rest| (rest, true));
            let version = atom.strip_prefix(b"version:").or(atom.strip_prefix(b"v:"));
            let (is_date, mut keyed) = (atom.ends_with(b"date"), Vec::new());
            for (name, id) in refs {
                let value = self
                    .ref_field(&name, id, &cat!(version.unwrap_or(atom), if is_date { ":unix" } else { "" }))
                    .await?;
                self.charge(value.len() * 8)?;
                let is_numeric = version.is_some() || is_date || atom == b"objectsize";
                keyed.push((if is_numeric { version_key(&value) } else { vec![(0, value)] }, name, id));
            }
            keyed.sort_by(|a, b| if is_reversed { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
            refs = keyed.into_iter().map(|(_, name, id)| (name, id)).collect();
        }
        Ok(refs)
    }
}
