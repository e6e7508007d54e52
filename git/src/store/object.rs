//! Commits and tags, and the people and messages in them.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{HASH, Id, Kind, parse_id};
use crate::bytes::{number, trim_end};
use crate::date::Date;
use crate::fail::Result;
use crate::repo::{Data, Git};

const LONGEST_TAG_CHAIN: usize = 100;

/// An author, committer or tagger, and when they acted.
#[derive(Clone, Default)]
pub struct Person {
    pub name: Vec<u8>,
    pub email: Vec<u8>,
    pub date: Date,
}

impl Person {
    pub fn parse(line: &[u8]) -> Self {
        let (name, rest) = line.split_once_str("<").unwrap_or_default();
        let email = rest.split_once_str(">").unwrap_or_default().0;
        let mut when =
            line.rsplit_once_str(">").unwrap_or_default().1.split_str(" ").filter(|word| !word.is_empty());
        let seconds = when.next().and_then(number).unwrap_or(0);
        let zone = when.next().and_then(number::<i16>).unwrap_or(0).into();
        Self { name: trim_end(name).to_vec(), email: email.to_vec(), date: Date { seconds, zone } }
    }

    /// `Name <email>`.
    pub fn label(&self) -> Vec<u8> {
        cat!(self.name, " <", self.email, ">")
    }

    /// As objects and logs hold it.
    pub fn line(&self) -> Vec<u8> {
        cat!(self.label(), " ", self.date.raw())
    }
}

/// The headers of a commit or tag, and its message.
pub fn split_message(data: &[u8]) -> (&[u8], &[u8]) {
    data.find("\n\n").map_or((data, &[]), |end| (&data[..=end], &data[end + 2..]))
}

pub fn header_field<'a>(data: &'a [u8], name: &str) -> Option<&'a [u8]> {
    split_message(data)
        .0
        .split_str("\n")
        .find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b" "))
}

pub fn skip_blank_lines(text: &[u8]) -> &[u8] {
    &text[text.lines_with_terminator().take_while(|line| trim_end(line).is_empty()).map(<[u8]>::len).sum()..]
}

/// A message's first paragraph on one line, and its body.
pub fn split_subject(message: &[u8]) -> (Vec<u8>, &[u8]) {
    let message = skip_blank_lines(message);
    let lines = || message.lines_with_terminator().take_while(|line| !trim_end(line).is_empty());
    (bstr::join(" ", lines().map(trim_end)), skip_blank_lines(&message[lines().map(<[u8]>::len).sum()..]))
}

pub struct Commit {
    pub id: Id,
    pub tree: Id,
    /// At the edge of a shallow clone there are none.
    pub parents: Vec<Id>,
    /// When it was committed.
    pub time: i64,
    pub data: Data,
}

impl Commit {
    pub fn person(&self, role: &str) -> Person {
        Person::parse(header_field(&self.data, role).unwrap_or_default())
    }

    pub fn message(&self) -> &[u8] {
        split_message(&self.data).1
    }

    pub fn subject(&self) -> Vec<u8> {
        split_subject(self.message()).0
    }
}

impl Git {
    pub async fn commit(&mut self, id: Id) -> Result<Arc<Commit>> {
        self.meter.tick(1).await;
        if let Some(commit) = self.history.commits.get(&id) {
            return Ok(commit.clone());
        }
        let data = self.object_of(id, Kind::Commit).await?;
        let grafted = Box::pin(self.grafted_parents(id)).await?.map(<[Id]>::to_vec);
        let mut headers = gix_object::CommitRefIter::from_bytes(&data, HASH);
        let parents = grafted.unwrap_or_else(|| headers.parent_ids().collect());
        let tree = headers.tree_id().map_err(|_| fatal!("bogus commit object ", id))?;
        // Walks keep a few words for each commit that they see.
        self.keep(256 + parents.len() * 80)?;
        let time = Person::parse(header_field(&data, "committer").unwrap_or_default()).date.seconds;
        let commit = Arc::new(Commit { id, tree, parents, time, data });
        self.history.commits.insert(id, commit.clone());
        Ok(commit)
    }

    /// Follows tags, and a commit to its tree, as far as an object of the kind `wanted`; with none, past all tags.
    pub async fn peel(&mut self, mut id: Id, wanted: Option<Kind>) -> Result<Option<Id>> {
        if wanted == Some(Kind::Commit) && self.history.commits.contains_key(&id) {
            return Ok(Some(id));
        }
        for _ in 0..LONGEST_TAG_CHAIN {
            let Some((kind, data)) = self.try_object(id).await? else { return Ok(None) };
            let field = match (kind, wanted) {
                _ if wanted == Some(kind) => return Ok(Some(id)),
                (Kind::Tag, _) => "object",
                (Kind::Commit, Some(Kind::Tree)) => "tree",
                _ => return Ok(wanted.is_none().then_some(id)),
            };
            id = header_field(&data, field).and_then(parse_id).ok_or_else(|| fatal!("bad object ", id))?;
        }
        die!("tag ", id, " is nested too deeply")
    }

    /// The tree of a commit, which is empty if there is no commit.
    pub async fn tree_of(&mut self, commit: Option<Id>) -> Result<Id> {
        Ok(if let Some(id) = commit { self.commit(id).await?.tree } else { super::EMPTY_TREE })
    }

    /// `abc1234 Subject`.
    pub async fn oneline(&mut self, id: Id) -> Result<Vec<u8>> {
        let commit = self.commit(id).await?;
        let subject = self.in_utf8(&commit)?.map_or_else(|| commit.subject(), |plain| plain.subject());
        Ok(cat!(self.short(id).await?, " ", self.recode(subject, self.log_encoding(), false)?))
    }

    pub async fn put_commit(
        &mut self,
        tree: Id,
        parents: &[Id],
        people: &[Person; 2],
        message: &[u8],
    ) -> Result<Id> {
        if message.contains(&0) {
            return Err(exit!(
                128,
                "error: a NUL byte in commit log message not allowed.\nfatal: failed to write commit object"
            ));
        }
        let mut text = cat!("tree ", tree, "\n");
        parents.iter().for_each(|parent| put!(text, "parent ", parent, "\n"));
        put!(text, "author ", people[0].line(), "\ncommitter ", people[1].line(), "\n");
        let encoding =
            self.config.get("i18n.commitencoding").filter(|name| !crate::history::encoding::is_utf8(name));
        put!(text, encoding.map_or(Vec::new(), |name| cat!("encoding ", name, "\n")), "\n", message);
        if encoding.is_none() && !text.is_utf8() {
            tell!(
                self,
                "Warning: commit message did not conform to UTF-8.\nYou may want to amend it after fixing the message, ",
                "or set the config\nvariable i18n.commitEncoding to the encoding your project uses."
            );
            // Git takes each stray byte for Latin-1.
            let mut mended = String::new();
            for chunk in <[u8]>::utf8_chunks(&text) {
                mended.extend(
                    chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| char::from(byte))),
                );
            }
            text = mended.into();
        }
        self.put_object(Kind::Commit, &text).await
    }
}
