//! A commit's header and message in each of git's named formats.

use bstr::ByteSlice;
use hermitsh_kernel::Opt;

use crate::bytes::{trim_end, width};
use crate::date::Style;
use crate::fail::{Result, refuse};
use crate::options::{Line, flag, optional, value};
use crate::refs::LogEntry;
use crate::repo::Git;
use crate::store::Id;
use crate::store::object::{Commit, Person, skip_blank_lines, split_message};

pub const OPTIONS: &[Opt] = &[
    optional("", "pretty", "oneline, short, medium, full, fuller, raw, reference or format:TEXT"),
    value("", "format", "the same, or text with % placeholders"),
    flag("", "oneline", "a short id and the subject"),
    flag("", "abbrev-commit", "shorten each commit's id"),
    flag("", "no-abbrev-commit", "do not"),
    value("", "date", "relative, local, iso, iso-strict, rfc, short, raw, unix, human or format:TEXT"),
    flag("", "relative-date", "the same as --date=relative"),
    flag("", "parents", "show each commit's parents"),
    flag("", "left-right", "mark the sides of A...B"),
    flag("", "graph", "draw the lines of history"),
];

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
    pub notes: Option<Id>,
}

/// A commit, and what the walk knows of it.
pub struct Subject<'a> {
    pub commit: &'a Commit,
    pub parents: &'a [Id],
    /// `<` or `>`.
    pub side: char,
    pub logged: Option<Logged<'a>>,
}

/// The entry of a reflog that led to a commit.
#[derive(Clone, Copy)]
pub struct Logged<'a> {
    pub name: &'a [u8],
    pub short_name: &'a [u8],
    pub back: usize,
    pub entry: &'a LogEntry,
}

fn expand_tabs(line: &[u8]) -> Vec<u8> {
    let Some((parts, last)) = line.rsplit_once_str("\t").filter(|_| line.is_utf8()) else {
        return line.to_vec();
    };
    cat!(
        Vec::from_iter(parts.split_str("\t").flat_map(|part| cat!(part, " ".repeat(8 - width(part) % 8)))),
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
        }
    }

    fn choose(&mut self, git: &Git, text: &[u8]) -> Result<()> {
        let text = git.config.get(cat!("pretty.", text)).unwrap_or(text);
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
            b"reference" => {
                Format::Text(cat!(if self.date.is_some() { "%h (%s, %ad)" } else { "%h (%s, %as)" }))
            }
            b"email" | b"mboxrd" => return Err(refuse(format_args!("the format '{}'", text.as_bstr()))),
            _ => die!("invalid --pretty format: ", text),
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
                _ => {}
            }
        }
        pretty.abbreviates = line
            .last_of(&["oneline", "abbrev-commit", "no-abbrev-commit"])
            .is_some_and(|key| key != "no-abbrev-commit");
        Ok(pretty)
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

    /// `name@{0}`, or the entry's date in the braces if a style of date was asked for.
    pub fn selector(&self, logged: &Logged, name: &[u8], pretty: &Pretty) -> Result<Vec<u8>> {
        let inner = if pretty.date.is_some() {
            self.pretty_date(&logged.entry.who, pretty)?
        } else {
            cat!(logged.back)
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
            return Ok(split_message(&subject.commit.data).0.to_vec());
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

    /// All that is shown of a commit after its id.
    pub async fn pretty_body(&mut self, subject: &Subject<'_>, pretty: &Pretty) -> Result<Vec<u8>> {
        let commit = subject.commit;
        if crate::store::object::header_field(&commit.data, "encoding").is_some() {
            self.inexact("a message in another encoding is shown as it is stored");
        }
        self.charge(commit.data.len().saturating_mul(8))?;
        let mut out = match &pretty.format {
            Format::Text(text) => return Box::pin(self.format_commit(text, subject, pretty)).await,
            Format::Oneline => return Ok(commit.subject()),
            _ => cat!(self.pretty_headers(subject, pretty).await?, "\n"),
        };
        let is_brief = pretty.format == Format::Short;
        for line in skip_blank_lines(commit.message())
            .lines()
            .map(trim_end)
            .take_while(|line| !is_brief || !line.is_empty())
        {
            put!(
                out,
                "    ",
                if is_brief || pretty.format == Format::Raw { line.to_vec() } else { expand_tabs(line) },
                "\n"
            );
        }
        out = cat!(trim_end(&out), "\n");
        if let Some(tree) = pretty.notes
            && let Some(note) = Box::pin(self.note(tree, commit.id)).await?
        {
            put!(out, "\nNotes:\n", Vec::from_iter(note.lines().flat_map(|line| cat!("    ", line, "\n"))));
        }
        Ok(out)
    }
}
