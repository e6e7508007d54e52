//! Commits whose text is not UTF-8, and logs that are asked for in another encoding.

use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::Id;
use crate::store::object::{Commit, header_field};
use crate::work::encoding::Encoding;

pub fn is_utf8(name: &[u8]) -> bool {
    Encoding::named(name) == Some(Encoding::Utf8)
}

/// Converts text to UTF-8 or from it. `encoding_rs` follows the web, where Latin-1 means another encoding.
fn convert(text: &[u8], name: &[u8], to_utf8: bool) -> Option<Vec<u8>> {
    if let Some(known) = Encoding::named(name) {
        return if to_utf8 { known.decode(text).ok() } else { known.encode(text) };
    }
    let label = name.to_ascii_lowercase().replace("eucjp", "euc-jp");
    let encoding = encoding_rs::Encoding::for_label_no_replacement(&label)?;
    if to_utf8 {
        return Some(encoding.decode_without_bom_handling_and_without_replacement(text)?.as_bytes().into());
    }
    let (bytes, _, has_gaps) = encoding.encode(text.to_str().ok()?);
    (!has_gaps).then(|| bytes.into())
}

impl Git {
    /// The encoding that logs are shown in unless an option says otherwise.
    pub fn log_encoding(&self) -> &[u8] {
        let named = self.config.get("i18n.logoutputencoding").or(self.config.get("i18n.commitencoding"));
        named.unwrap_or(b"UTF-8")
    }

    /// Converts text to UTF-8 or from it. Git too leaves alone what cannot be converted.
    pub fn recode(&self, text: Vec<u8>, name: &[u8], to_utf8: bool) -> Result<Vec<u8>> {
        if is_utf8(name) {
            return Ok(text);
        }
        self.meter.admit(text.len().saturating_mul(4))?;
        let is_known = convert(b"", name, false).is_some();
        if !is_known && !text.is_ascii() {
            self.inexact(format_args!("text is not converted from or to '{}'", name.as_bstr()));
        }
        Ok(convert(&text, name, to_utf8).unwrap_or(text))
    }

    /// A commit with its names and message in UTF-8, if it declares another encoding.
    pub fn in_utf8(&self, commit: &Commit) -> Result<Option<Commit>> {
        let Some(name) = header_field(&commit.data, "encoding") else { return Ok(None) };
        let data = Data::new(self.recode(commit.data.to_vec(), name, true)?, &self.meter)?;
        Ok(Some(Commit { data, parents: commit.parents.clone(), ..*commit }))
    }

    /// A commit with its names and message in the encoding of new commits.
    pub async fn commit_to_reuse(&mut self, id: Id) -> Result<Arc<Commit>> {
        let commit = self.commit(id).await?;
        let (plain, wanted) = (self.in_utf8(&commit)?, self.config.get("i18n.commitencoding"));
        if plain.is_none() && wanted.is_none() {
            return Ok(commit);
        }
        let data =
            self.recode(plain.as_ref().unwrap_or(&commit).data.to_vec(), wanted.unwrap_or(b"UTF-8"), false)?;
        Ok(Arc::new(Commit {
            data: Data::new(data, &self.meter)?,
            parents: commit.parents.clone(),
            ..*commit
        }))
    }
}
