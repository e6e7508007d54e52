//! Refspecs, which say how the names of references on one side become names on the other.

use bstr::ByteSlice;
use gix_refspec::parse::Operation;

use crate::fail::Result;

#[derive(Clone)]
pub struct Refspec {
    pub force: bool,
    /// It leaves out what its source matches.
    pub is_negative: bool,
    /// Empty in a push that deletes, and in `:`.
    pub source: Vec<u8>,
    pub target: Option<Vec<u8>>,
}

/// What `name` becomes by a refspec's side `from`, whose other side is `to`.
pub fn translate(name: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let Some((before, after)) = from.split_once_str("*") else { return (name == from).then(|| to.to_vec()) };
    Some(to.replacen("*", name.strip_prefix(before)?.strip_suffix(after)?, 1))
}

/// Whether a negative refspec leaves a name out.
pub fn excludes(specs: &[Refspec], name: &[u8]) -> bool {
    specs.iter().any(|spec| spec.is_negative && translate(name, &spec.source, b"").is_some())
}

/// The full names that a short one may mean, the preferred one first.
pub fn meanings(short: &[u8]) -> [Vec<u8>; 6] {
    let [a, b, c, d, e] =
        ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"].map(|dir| cat!(dir, short));
    let head = cat!(e, "/HEAD");
    [a, b, c, d, e, head]
}

impl Refspec {
    pub fn parse(text: &[u8], is_push: bool) -> Result<Self> {
        let parsed =
            gix_refspec::parse(text.as_bstr(), if is_push { Operation::Push } else { Operation::Fetch });
        let parsed = parsed.map_err(|_| fatal!("invalid refspec '", text, "'"))?;
        Ok(Self {
            force: text.starts_with(b"+"),
            is_negative: text.starts_with(b"^"),
            source: parsed.source().map_or(Vec::new(), |source| source.to_vec()),
            target: parsed.destination().map(|target| target.to_vec()),
        })
    }

    pub fn list(texts: &[Vec<u8>], is_push: bool) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::parse(text, is_push)).collect()
    }

    /// Takes each of these names to itself.
    pub fn same(pattern: &[u8], force: bool) -> Self {
        Self { force, is_negative: false, source: pattern.to_vec(), target: Some(pattern.to_vec()) }
    }

    pub fn is_pattern(&self) -> bool {
        self.source.contains(&b'*')
    }

    /// Whether it is `:`, which pushes the branches that both sides have.
    pub fn is_matching(&self) -> bool {
        self.source.is_empty() && self.target.is_none()
    }

    pub fn forward(&self, name: &[u8]) -> Option<Vec<u8>> {
        translate(name, &self.source, self.target.as_ref()?)
    }

    pub fn backward(&self, name: &[u8]) -> Option<Vec<u8>> {
        translate(name, self.target.as_ref()?, &self.source)
    }
}
