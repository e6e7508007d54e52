//! A commit's header and message in each of git's named formats.

use bstr::ByteSlice;
use hermitsh_kernel::Opt;

use super::encoding::is_utf8;
use crate::bytes::{trim_end, width};
use crate::date::Style;
use crate::fail::{Result, refuse};
use crate::options::{Line, flag, optional, value};
use crate::refs::LogEntry;
use crate::repo::Git;
use crate::store::Id;
use crate::store::object::{Commit, Person, skip_blank_lines, split_message};

const LONGEST_ALIAS_CHAIN: usize = 100;

pub const OPTIONS: &[Opt] = &[
    optional("", "pretty", "oneline, short, medium, full, fuller, raw, reference or format:TEXT"),
    value("", "format", "the same, or text with % placeholders"),
    flag("", "oneline", "a short id and the subject"),
    flag("", "abbrev-commit", "shorten each commit's id"),
    flag("", "no-abbrev-commit", "do not"),
    value("", "date", "relative, local, iso, iso-strict, rfc, short, raw, unix, human or format:TEXT"),
    flag("", "relative-date", "the same as --date=relative"),
    value("", "encoding", "show messages in this encoding, or with none as they are stored"),
    optional("", "expand-tabs", "put tab stops in messages this far apart"),
    flag("", "children", "show each commit's children"),
    flag("", "parents", "show each commit's parents"),
    flag("", "left-right", "mark the sides of A...B"),
    flag("", "graph", "draw the lines of history"),
];

/// The formats that have names. Any start of a name stands for the shortest that it fits.
const NAMES: [&str; 9] =
    ["raw", "medium", "short", "email", "mboxrd", "fuller", "full", "oneline", "reference"];

/// The built-in name, or the text, that the name of a format stands for.
fn unalias<'a>(git: &'a Git, typed: &'a [u8]) -> Result<&'a [u8]> {
    let mut text = typed;
    for _ in 0..LONGEST_ALIAS_CHAIN {
        if text.is_empty()
            || text.contains(&b'%')
            || text.starts_with(b"format:")
            || text.starts_with(b"tformat:")
        {
            return Ok(text);
        }
        let own = git
            .config
            .0
            .iter()
            .rev()
            .filter_map(|it| it.key.strip_prefix(b"pretty.").zip(it.value.as_deref()));
        let all = NAMES.iter().map(|name| (name.as_bytes(), None)).chain(own.map(|it| (it.0, Some(it.1))));
        let start = text.to_ascii_lowercase();
        match all.filter(|format| format.0.starts_with(&start)).min_by_key(|format| format.0.len()) {
            Some((name, None)) => return Ok(name),
            Some((_, Some(meaning))) => text = meaning,
            None => die!("invalid --pretty format: ", typed),
        }
    }
    die!("invalid --pretty format: '", typed, "' references an alias which points to itself")
}

#[derive(Clone, PartialEq)]
pub enum Format {
    Oneline,
    Short,
    Medium,
    Full,
    Fuller,
    Raw,
    Text(Vec<u8>),
}

pub struct Pretty {
    pub format: Format,
    /// Whether a newline ends each commit, rather than going between them.
    pub terminates: bool,
    /// Whether a format was asked for.
    pub is_given: bool,
    pub abbreviates: bool,
    pub digits: Option<usize>,
    pub date: Option<Style>,
    /// Whether names are shown, and whether in full.
    pub decorates: Option<bool>,
    pub uses_mailmap: bool,
    /// The names and trees of the notes to show, if any are wanted.
    pub notes: Option<Vec<(Vec<u8>, Id)>>,
    pub is_colored: bool,
    /// The columns that the graph takes before a commit's first line.
    pub margin: usize,
    /// How far apart tab stops are, if an option says. With 0, tabs stay.
    tabs: Option<usize>,
    /// The encoding of the output, if an option names it.
    encoding: Option<Vec<u8>>,
}

/// A commit, and what the walk knows of it.
pub struct Subject<'a> {
    pub commit: &'a Commit,
    pub parents: &'a [Id],
    /// `<` or `>`, or `-` for a boundary, or `=` if the other side makes the same change.
    pub side: char,
    pub logged: Option<Logged<'a>>,
}

/// The entry of a reflog that led to a commit.
#[derive(Clone, Copy)]
pub struct Logged<'a> {
    pub name: &'a [u8],
    pub short_name: &'a [u8],
    /// How far back the entry is, unless it is to be named by its date.
    pub back: Option<usize>,
    pub entry: &'a LogEntry,
}

fn expand_tabs(line: &[u8], stop: usize) -> Vec<u8> {
    let Some((parts, last)) = line.rsplit_once_str("\t").filter(|_| stop > 0 && line.is_utf8()) else {
        return line.to_vec();
    };
    cat!(
        Vec::from_iter(
            parts.split_str("\t").flat_map(|part| cat!(part, " ".repeat(stop - width(part) % stop)))
        ),
        last
    )
}

impl Pretty {
    pub fn new(format: Format) -> Self {
        let terminates = matches!(format, Format::Oneline | Format::Text(_));
        Self {
            format,
            terminates,
            is_given: false,
            abbreviates: false,
            digits: None,
            date: None,
            decorates: None,
            uses_mailmap: true,
            notes: None,
            is_colored: false,
            margin: 0,
            tabs: None,
            encoding: None,
        }
    }

    pub fn choose(&mut self, git: &Git, text: &[u8]) -> Result<()> {
        let text = unalias(git, text)?;
        let is_separated = text.starts_with(b"format:");
        self.format = match text {
            _ if let Some(text) = text.strip_prefix(b"format:").or(text.strip_prefix(b"tformat:")) => {
                Format::Text(text.to_vec())
            }
            _ if text.is_empty() || text.contains(&b'%') => Format::Text(text.to_vec()),
            b"oneline" => Format::Oneline,
            b"short" => Format::Short,
            b"medium" => Format::Medium,
            b"full" => Format::Full,
            b"fuller" => Format::Fuller,
            b"raw" => Format::Raw,
            b"reference" => Format::Text(cat!(if self.date.is_some() {
                "%C(auto)%h (%s, %ad)"
            } else {
                "%C(auto)%h (%s, %as)"
            })),
            _ => return Err(refuse(format_args!("the format '{}'", text.as_bstr()))),
        };
        (self.terminates, self.is_given) =
            (!is_separated && matches!(self.format, Format::Oneline | Format::Text(_)), true);
        Ok(())
    }

    /// `usual` is the format when none is asked for.
    pub fn parse(git: &Git, line: &Line, usual: Option<&[u8]>) -> Result<Self> {
        let mut pretty = Self::new(Format::Medium);
        let date = line.value("date").or(line.has("relative-date").then_some(b"relative"));
        pretty.date = date.map(Style::parse).transpose()?;
        usual.map(|usual| pretty.choose(git, usual)).transpose()?;
        for given in &line.options {
            match given.key {
                "pretty" | "format" => pretty.choose(git, given.value.as_deref().unwrap_or(b"medium"))?,
                "oneline" => pretty.choose(git, b"oneline")?,
                "abbrev" => pretty.digits = crate::bytes::number(given.bytes()),
                "no-abbrev" => pretty.digits = Some(40),
                "encoding" => pretty.encoding = given.value.clone(),
                "expand-tabs" => {
                    let typed = given.value.as_deref().unwrap_or(b"8");
                    let bad = || fatal!("'", typed, "': not a non-negative integer");
                    pretty.tabs = Some(crate::bytes::number::<u8>(typed).ok_or_else(bad)?.into());
                }
                _ => {}
            }
        }
        pretty.tabs = if line.switch("expand-tabs") == Some(false) { Some(0) } else { pretty.tabs };
        pretty.is_colored = git.wants_color(line, "diff")?;
        pretty.abbreviates = line
            .last_of(&["oneline", "abbrev-commit", "no-abbrev-commit"])
            .is_some_and(|key| key != "no-abbrev-commit");
        Ok(pretty)
    }

    /// Whether the format has this placeholder.
    pub fn uses(&self, letter: &str) -> bool {
        let Format::Text(text) = &self.format else { return false };
        ["%", "%+", "%-", "% "].iter().any(|start| text.contains_str(cat!(start, letter)))
    }

    pub fn is_empty(&self) -> bool {
        self.format == Format::Text(Vec::new())
    }
}

impl Git {
    pub fn pretty_date(&self, person: &Person, pretty: &Pretty) -> Result<Vec<u8>> {
        match (&pretty.date, self.config.get("log.date")) {
            (Some(style), _) => self.show_date(person.date, style),
            (None, name) => self.show_date(person.date, &Style::parse(name.unwrap_or(b"default"))?),
        }
    }

    /// `name@{0}`, or the entry's date in the braces.
    pub fn selector(&self, logged: &Logged, name: &[u8], pretty: &Pretty) -> Result<Vec<u8>> {
        let inner = match logged.back {
            Some(back) => cat!(back),
            None => self.pretty_date(&logged.entry.who, pretty)?,
        };
        Ok(cat!(name, "@{", inner, "}"))
    }

    /// The lines that name an `Author`, a `Commit`ter or a `Tagger`.
    pub fn person_lines(&self, title: &str, person: Person, pretty: &Pretty) -> Result<Vec<u8>> {
        let date = self.pretty_date(&person, pretty)?;
        let label = if pretty.uses_mailmap { self.mapped(person)? } else { person }.label();
        Ok(match pretty.format {
            Format::Oneline => Vec::new(),
            Format::Medium => cat!(title, ": ", label, "\nDate:   ", date, "\n"),
            Format::Fuller => cat!(title, ":     ", label, "\n", title, "Date: ", date, "\n"),
            _ => cat!(title, ": ", label, "\n"),
        })
    }

    async fn pretty_headers(&mut self, subject: &Subject<'_>, pretty: &Pretty) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        if pretty.format == Format::Raw {
            let wanted = pretty.encoding.as_deref().unwrap_or(self.log_encoding());
            for line in split_message(&subject.commit.data).0.lines_with_terminator() {
                match line.starts_with(b"encoding ") && wanted != b"none" {
                    true if is_utf8(wanted) => {}
                    true => put!(out, "encoding ", wanted, "\n"),
                    false => put!(out, line),
                }
            }
            return Ok(out);
        } else if subject.parents.len() > 1 {
            put!(out, "Merge:");
            for &parent in subject.parents {
                put!(out, " ", self.abbreviate(parent, pretty.digits).await?);
            }
            out.push(b'\n');
        }
        put!(out, self.person_lines("Author", subject.commit.person("author"), pretty)?);
        if matches!(pretty.format, Format::Full | Format::Fuller) {
            put!(out, self.person_lines("Commit", subject.commit.person("committer"), pretty)?);
        }
        Ok(out)
    }

    /// What a format shows of one commit by itself, after its id.
    pub async fn formatted(&mut self, id: Id, format: Format) -> Result<Vec<u8>> {
        let commit = self.commit(id).await?;
        let subject = Subject { commit: &commit, parents: &commit.parents, side: '>', logged: None };
        Box::pin(self.pretty_body(&subject, &Pretty::new(format))).await
    }

    /// A commit's notes, and if `has_titles` under headings and indented.
    pub async fn notes_text(&mut self, trees: &[(Vec<u8>, Id)], id: Id, has_titles: bool) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        for (name, tree) in trees {
            let Some(note) = self.note(*tree, id).await? else { continue };
            self.charge(note.len().saturating_mul(8))?;
            match name.strip_prefix(b"refs/notes/").unwrap_or(name) {
                _ if !has_titles => {}
                b"commits" => put!(out, "\nNotes:\n"),
                name => put!(out, "\nNotes (", name, "):\n"),
            }
            note.lines().for_each(|line| put!(out, if has_titles { "    " } else { "" }, line, "\n"));
        }
        Ok(out)
    }

    async fn body_in_utf8(&mut self, subject: &Subject<'_>, pretty: &Pretty) -> Result<Vec<u8>> {
        let (commit, is_brief) = (subject.commit, pretty.format == Format::Short);
        let tabs = pretty.tabs.unwrap_or(if is_brief || pretty.format == Format::Raw { 0 } else { 8 });
        self.charge(commit.data.len().saturating_mul(8.max(tabs)))?;
        let mut out = match &pretty.format {
            Format::Text(text) => return Box::pin(self.format_commit(text, subject, pretty)).await,
            Format::Oneline => commit.subject(),
            _ => cat!(self.pretty_headers(subject, pretty).await?, "\n"),
        };
        if pretty.format != Format::Oneline {
            let lines = skip_blank_lines(commit.message()).lines().map(trim_end);
            for line in lines.take_while(|line| !is_brief || !line.is_empty()) {
                put!(out, "    ", expand_tabs(line, tabs), "\n");
            }
            out = cat!(trim_end(&out), "\n");
        }
        if let Some(trees) = pretty.notes.as_ref().filter(|trees| !trees.is_empty()) {
            put!(out, Box::pin(self.notes_text(trees, commit.id, true)).await?);
        }
        Ok(out)
    }

    /// All that is shown of a commit after its id.
    pub async fn pretty_body(&mut self, subject: &Subject<'_>, pretty: &Pretty) -> Result<Vec<u8>> {
        let wanted = pretty.encoding.as_deref().unwrap_or(self.log_encoding()).to_vec();
        let recoded = if wanted == b"none" { None } else { self.in_utf8(subject.commit)? };
        let subject = Subject { commit: recoded.as_ref().unwrap_or(subject.commit), ..*subject };
        let body = self.body_in_utf8(&subject, pretty).await?;
        if wanted == b"none" { Ok(body) } else { self.recode(body, &wanted, false) }
    }
}
