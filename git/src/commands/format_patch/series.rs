//! What the mails of a series have in common, and one commit as a mail.

use crate::bytes::{number, trim_end};
use crate::commands::prelude::*;
use crate::config::truth;
use crate::date::Style;
use crate::diff::options::{Options, STAT};
use crate::fail::refuse;
use crate::history::format::slug;
use crate::mail::write::{EIGHT_BIT, attachment, body, from_header, subject_header};
use crate::pathspec::Pathspec;
use crate::store::object::{Commit, Person, header_field, skip_blank_lines, split_subject};
use crate::store::{Id, Kind, NULL};
use crate::trailers::Syntax;

pub struct Series<'a> {
    pub line: &'a Line,
    pub options: Options,
    pub has_cover: bool,
    /// The number of the first patch, and of the last if they are numbered.
    first: usize,
    total: Option<usize>,
    prefix: Vec<u8>,
    suffix: Vec<u8>,
    longest_name: usize,
    pub headers: Vec<u8>,
    pub sender: Option<Person>,
    signature: Vec<u8>,
    /// The boundary of the attachments, and whether they are inline.
    boundary: Option<(Vec<u8>, bool)>,
    /// If the mails get ids, whether each replies to the one before it.
    is_deep: Option<bool>,
    references: Vec<Vec<u8>>,
    /// The trees of notes, each with its name unless that is the usual one.
    notes: Vec<(Vec<u8>, Id)>,
    has_shown: bool,
}

/// The last of an option and its negation, or else the setting `format.KEY`.
pub fn is_on(g: &Git, line: &Line, name: &str, key: &str) -> Option<bool> {
    line.switch(name).or(g.config.flag(&format!("format.{key}")))
}

/// The value of an option, or else of the setting `format.KEY`, unless the option is negated. `usual` stands for true.
fn choice<'a>(g: &'a Git, line: &'a Line, [name, key]: [&str; 2], usual: &'a [u8]) -> Option<&'a [u8]> {
    match line.switch(name) {
        Some(is_on) => is_on.then(|| line.value(name).unwrap_or(usual)),
        None => {
            let value = g.config.all(format!("format.{key}")).next_back()?.value.as_deref();
            truth(value).map_or(value, |is_on| is_on.then_some(usual))
        }
    }
}

/// The `To`, `Cc` and other headers that the settings and the command line add.
fn extra_headers(g: &Git, line: &Line) -> Vec<u8> {
    let mut lists = [Vec::new(), Vec::new(), Vec::new()];
    for (kind, (name, key)) in [("add-header", "headers"), ("to", "to"), ("cc", "cc")].into_iter().enumerate()
    {
        let is_kept = !line.was_negated(name) && !line.was_negated("add-header");
        let configured = g.config.all(format!("format.{key}")).filter_map(|setting| setting.value.as_deref());
        for value in configured.filter(|_| is_kept).chain(line.values(name)).map(trim_end) {
            let start = value.get(..4).filter(|_| kind == 0).map(<[u8]>::to_ascii_lowercase);
            match [b"to: ", b"cc: "].iter().position(|name| start.as_deref() == Some(&name[..])) {
                Some(at) => lists[at + 1].push(&value[4..]),
                None => lists[kind].push(value),
            }
        }
    }
    let lists = lists
        .iter()
        .zip([("", "\n"), ("To: ", ",\n    "), ("Cc: ", ",\n    ")])
        .filter(|(list, _)| !list.is_empty());
    lists.flat_map(|(list, (start, between))| cat!(start, bstr::join(between, list), "\n")).collect()
}

async fn notes(g: &mut Git, line: &Line) -> Result<Vec<(Vec<u8>, Id)>> {
    let configured = g
        .config
        .all("format.notes")
        .filter(|_| !line.was_negated("notes"))
        .map(|setting| setting.value.clone());
    let (mut names, mut trees) = (Vec::new(), Vec::new());
    for value in configured
        .chain(line.options.iter().filter(|given| given.key == "notes").map(|given| given.value.clone()))
    {
        match truth(value.as_deref()) {
            Some(false) => names.clear(),
            Some(true) => names.push(
                g.env("GIT_NOTES_REF").or(g.config.get("core.notesref")).unwrap_or(b"commits").to_vec(),
            ),
            None => names.extend(value),
        }
    }
    names.dedup();
    for name in &names {
        let name = name.strip_prefix(b"refs/notes/").or(name.strip_prefix(b"notes/")).unwrap_or(name);
        let title = if name == b"commits" { Vec::new() } else { cat!(" (", name, ")") };
        trees.extend(g.resolve_as(&cat!("refs/notes/", name), Kind::Tree).await?.map(|tree| (title, tree)));
    }
    Ok(trees)
}

impl<'a> Series<'a> {
    pub async fn new(g: &mut Git, line: &'a Line, options: Options, count: usize) -> Result<Self> {
        let version = &crate::VERSION.as_bytes()["git version ".len()..];
        let file = line.value("signature-file").map(|file| g.typed_path(file));
        let signature = match (
            line.switch("signature"),
            file.or(g.config.get("format.signaturefile").map(|file| g.expand_home(file))),
        ) {
            (Some(_), _) => line.value("signature").unwrap_or_default().to_vec(),
            (_, Some(file)) if line.has("signature-file") || g.config.get("format.signature").is_none() => g
                .try_read(&file)
                .await
                .map_err(|errno| fatal!("unable to read signature file '", file, "': ", errno))?
                .to_vec(),
            _ => g.config.get("format.signature").unwrap_or(version).to_vec(),
        };
        let (notes, first) =
            (notes(g, line).await?, line.integer::<u32>("start-number")?.unwrap_or(1) as usize);
        let text = |name, key: &str| line.value(name).or(g.config.get(format!("format.{key}")));
        let is_automatic =
            line.switch("cover-letter").is_none() && g.config.get("format.coverletter") == Some(b"auto");
        let has_cover = is_on(g, line, "cover-letter", "coverletter")
            .unwrap_or(count > 1 && (is_automatic || line.has("interdiff")));
        if line.has("interdiff") && !has_cover && count > 1 {
            die!("--interdiff requires --cover-letter or single patch");
        } else if let Some(key) =
            line.last_of(&["numbered", "subject-prefix", "rfc"]).filter(|_| line.has("k"))
        {
            let name = if key == "numbered" { "-n" } else { "--subject-prefix/--rfc" };
            die!("options '", name, "' and '-k' cannot be used together");
        } else if let Some(name) = line.value("pretty").filter(|&name| name != b"email" && name != b"mboxrd")
        {
            return Err(refuse(format_args!("the format '{}' for a mail", name.as_bstr())));
        }
        let mut prefix = text("subject-prefix", "subjectprefix").unwrap_or(b"PATCH").to_vec();
        match line
            .options
            .iter()
            .rfind(|given| given.key == "rfc")
            .map(|given| given.value.as_deref().unwrap_or(b"RFC"))
        {
            None | Some(b"") => {}
            Some([b'-', after @ ..]) => put!(prefix, " ", after),
            Some(before) => prefix = cat!(before, " ", prefix),
        }
        line.value("v").into_iter().for_each(|version| put!(prefix, " v", version));
        let sender = match choice(g, line, ["from", "from"], b"") {
            Some(b"") => Some(g.identity("committer", true)?),
            Some(text) if !text.contains(&b'<') => die!("invalid ident line: ", text),
            text => text.map(Person::parse),
        };
        let is_inline = line.last_of(&["attach", "inline"]) == Some("inline");
        let boundary = choice(g, line, [if is_inline { "inline" } else { "attach" }, "attach"], version);
        let reply = line.value("in-reply-to").map(|id| id.trim_with(|end| "<> \t".contains(end)).to_vec());
        Ok(Self {
            line,
            options,
            has_cover,
            first,
            total: is_on(g, line, "numbered", "numbered")
                .unwrap_or(count > 1 || has_cover)
                .then(|| (first + count).saturating_sub(1)),
            prefix,
            suffix: text("suffix", "suffix").unwrap_or(b".patch").to_vec(),
            longest_name: text("filename-max-length", "filenamemaxlength").and_then(number).unwrap_or(64),
            headers: extra_headers(g, line),
            sender,
            signature,
            boundary: boundary.map(|boundary| (boundary.to_vec(), is_inline)),
            is_deep: choice(g, line, ["thread", "thread"], b"shallow").map(|style| style == b"deep"),
            references: Vec::from_iter(reply),
            notes,
            has_shown: false,
        })
    }

    /// The number that a mail shows, given its place in the series. The cover letter has none.
    fn number(&self, place: usize) -> usize {
        if place == 0 { 0 } else { self.first + place - 1 }
    }

    pub fn file_name(&self, place: usize, commit: Option<&Commit>) -> Vec<u8> {
        if self.line.has("numbered-files") {
            return cat!(self.number(place));
        }
        let title = commit.map_or(&b"cover-letter"[..], |commit| {
            skip_blank_lines(commit.message()).lines().next().unwrap_or_default()
        });
        let version = self.line.value("v").map(|version| cat!(slug(&cat!("v", version)), "-"));
        let mut name = cat!(version.unwrap_or_default(), format!("{:04}-", self.number(place)), slug(title));
        name.truncate(self.longest_name.saturating_sub(self.suffix.len() + 1).max("0000".len()));
        cat!(name, self.suffix)
    }

    /// The headers of a mail, as far as its subject.
    pub fn opening(
        &mut self,
        g: &Git,
        id: Id,
        place: usize,
        from: &Person,
        subject: &[u8],
    ) -> Result<Vec<u8>> {
        let mut out = cat!(
            "From ",
            if self.line.has("zero-commit") { NULL } else { id },
            " Mon Sep 17 00:00:00 2001\n"
        );
        let own = match self.is_deep {
            Some(_) => cat!(
                if place == 0 { cat!("cover") } else { cat!(id) },
                ".",
                g.now().seconds,
                ".git.",
                g.identity("committer", false)?.email
            ),
            None => Vec::new(),
        };
        put!(out, if own.is_empty() { Vec::new() } else { cat!("Message-ID: <", own, ">\n") });
        if let Some(last) = self.references.last() {
            put!(
                out,
                "In-Reply-To: <",
                last,
                ">\nReferences: <",
                bstr::join(">\n\t<", &self.references),
                ">\n"
            );
        }
        if self.is_deep.is_some_and(|is_deep| is_deep || place == 0 || self.references.is_empty()) {
            self.references.push(own);
        }
        let space = if self.prefix.is_empty() { "" } else { " " };
        let tag = match self.total {
            _ if self.line.has("k") => Vec::new(),
            Some(total) => cat!(
                "[",
                self.prefix,
                space,
                format!("{:01$}/{total}] ", self.number(place), total.to_string().len())
            ),
            None if self.prefix.is_empty() => Vec::new(),
            None => cat!("[", self.prefix, "] "),
        };
        let encodes = is_on(g, self.line, "encode-email-headers", "encodeemailheaders") != Some(false);
        let date = g.show_date(from.date, &Style::named("rfc"))?;
        Ok(cat!(
            out,
            from_header(from, encodes),
            "Date: ",
            date,
            "\n",
            subject_header(&tag, subject, encodes)
        ))
    }

    /// What ends a mail.
    pub fn ending(&self, has_patch: bool) -> Vec<u8> {
        match self.boundary.as_ref().filter(|_| has_patch) {
            Some((boundary, _)) => attachment(boundary, b"", false)[2].clone(),
            None if self.signature.is_empty() => Vec::new(),
            None => cat!("-- \n", self.signature.strip_suffix(b"\n").unwrap_or(&self.signature), "\n\n"),
        }
    }

    /// A commit's subject, and the rest of its message as the mail has it.
    fn message(&self, g: &Git, commit: &Commit, author: &Person) -> Result<(Vec<u8>, Vec<u8>)> {
        let charset = header_field(&commit.data, "encoding").unwrap_or_default();
        let message = crate::mail::decode::to_utf8(commit.message(), charset)?;
        let (mut subject, rest) = split_subject(&message);
        if self.line.has("k") {
            subject = bstr::join(
                "\n",
                skip_blank_lines(&message).lines().map(trim_end).take_while(|line| !line.is_empty()),
            );
        }
        let is_mboxrd = self.line.has("stdout") && g.config.flag("format.mboxrd") == Some(true);
        let mut text = body(rest, is_mboxrd || self.line.value("pretty") == Some(b"mboxrd"));
        let is_forced = is_on(g, self.line, "force-in-body-from", "forceinbodyfrom") == Some(true);
        if self.sender.as_ref().is_some_and(|sender| is_forced || sender.label() != author.label()) {
            text = cat!("From: ", author.label(), "\n\n", text);
        }
        if is_on(g, self.line, "signoff", "signoff") == Some(true) {
            let (line, syntax) = (
                cat!("Signed-off-by: ", g.identity("committer", true)?.label()),
                Syntax::new(&g.config, g.comment_sign()),
            );
            let mut whole = cat!("Subject\n\n", text);
            if whole.ends_with(b"\n\n") {
                put!(whole, line, "\n");
            } else if !whole[syntax.block(&whole, false)].lines().any(|other| other == line) {
                syntax.append(&mut whole, &line);
            }
            text = whole.split_off("Subject\n\n".len());
        }
        Ok((subject, text))
    }

    /// Shows a commit but for the end of its mail.
    pub async fn show_patch(
        &mut self,
        g: &mut Git,
        commit: &Commit,
        place: usize,
        paths: &Pathspec,
        is_mailbox: bool,
    ) -> Result<()> {
        let base = g.tree_of(commit.parents.first().copied()).await?;
        let changes = g.tree_changes(base, commit.tree, paths, &self.options).await?;
        let changes = g.refine(changes, &self.options).await?;
        g.charge(commit.data.len().saturating_mul(16))?;
        let (author, mut notes) = (commit.person("author"), Vec::new());
        for (title, tree) in &self.notes {
            if let Some(note) = Box::pin(g.note(*tree, commit.id)).await? {
                g.charge(note.len().saturating_mul(8))?;
                put!(
                    notes,
                    "\nNotes",
                    title,
                    ":\n",
                    Vec::from_iter(note.lines().flat_map(|line| cat!("    ", line, "\n")))
                );
            }
        }
        let (subject, text) = self.message(g, commit, &author)?;
        let from = Person { date: author.date, ..self.sender.clone().unwrap_or(author) };
        let mut out =
            cat!(if is_mailbox && std::mem::replace(&mut self.has_shown, true) { "\n" } else { "" });
        put!(out, self.opening(g, commit.id, place, &from, &subject)?);
        match &self.boundary {
            Some((boundary, is_inline)) => {
                let [start, lead, _] = attachment(boundary, &self.file_name(place, Some(commit)), *is_inline);
                put!(
                    out,
                    self.headers,
                    start,
                    if split_subject(commit.message()).1.is_empty() { "" } else { "\n" }
                );
                self.options.patch_lead = lead;
            }
            None => put!(
                out,
                if [&subject, &text, &notes].iter().all(|text| text.is_ascii()) { "" } else { EIGHT_BIT },
                self.headers,
                "\n"
            ),
        }
        let rule = match (notes.is_empty(), changes.is_empty()) {
            (true, true) => Vec::new(),
            (true, false) => cat!(if self.options.shows(STAT) { "---\n" } else { "\n" }),
            (false, is_empty) => cat!("---\n", notes, if is_empty { "" } else { "\n" }),
        };
        say!(g, out, text, rule);
        g.show_changes(&changes, &self.options).await?;
        if !self.has_cover {
            Box::pin(self.show_interdiff(g, commit.tree, b"\n", b"  ")).await?;
        }
        Ok(())
    }
}
