//! `-i inplace`. While a file is read, standard output is a draft that then takes the file's place.
//!
//! The commands that the program starts inherit the draft, so `{ print | "sort" }` sorts a file.

use bstr::ByteSlice;
use hermitsh_kernel::Descriptor;

use super::Driver;
use crate::string::Str;
use crate::value::Value;
use crate::vm::{Result, fatal};

#[derive(Default)]
pub struct Edits {
    /// The edit of the file that is being read, and the standard output that its draft stands in for.
    current: Option<(Edit, Option<Descriptor>)>,
    /// Those whose files have been read, but which a command may still write to.
    waiting: Vec<Edit>,
}

struct Edit {
    name: Str,
    draft: Descriptor,
    /// What to add to the name of the old file, if it is kept.
    suffix: Option<Str>,
}

impl Driver<'_> {
    /// Starts to collect the new contents of the file `name`, if it is to be edited.
    pub(super) async fn begin_edit(&mut self, name: &Str) -> Result<()> {
        let switch = self
            .machine
            .global("inplace::enable")
            .filter(|value| !matches!(value, Value::Unset | Value::Unassigned));
        if self.sources.in_place
            && **name != *b"-"
            && switch.is_none_or(|value| value.is_true(self.machine.notation))
        {
            self.flush_stdout().await?;
            let (draft, stdout) = (Descriptor::draft(self.p), self.p.fd(1).ok().cloned());
            self.p.set_fd(1, Some(draft.clone()));
            self.edits.current = Some((Edit { name: name.clone(), draft, suffix: None }, stdout));
        }
        Ok(())
    }

    pub(super) async fn end_edit(&mut self) -> Result<()> {
        if self.edits.current.is_some() {
            self.flush_stdout().await?;
        }
        let Some((edit, stdout)) = self.edits.current.take() else { return Ok(()) };
        self.p.set_fd(1, stdout);
        let suffixes = ["inplace::suffix", "INPLACE_SUFFIX"].map(|name| self.machine.global(name));
        let suffixes = suffixes.into_iter().flatten().map(|suffix| self.machine.text(suffix));
        let suffix = suffixes.collect::<Result<Vec<_>>>()?.into_iter().find(|suffix| !suffix.is_empty());
        self.edits.waiting.push(Edit { suffix, ..edit });
        self.save_edits().await
    }

    /// Replaces the files whose new contents are whole.
    pub(super) async fn save_edits(&mut self) -> Result<()> {
        self.p.work(self.edits.waiting.len()).await;
        while let Some(index) = self.edits.waiting.iter().position(|edit| !self.streams.feeds(&edit.draft)) {
            let (Edit { name, draft, suffix }, p) = (self.edits.waiting.remove(index), &*self.p);
            let saved = async {
                let (mode, contents) = (p.stat(&name).await?.mode, draft.take_draft(p)?);
                if let Some(suffix) = suffix {
                    p.fs().rename(&name, &[&name[..], &suffix].concat()).await?;
                }
                p.fs().replace_with(&name, contents, mode).await
            };
            saved.await.or_else(|errno| {
                fatal(format!("inplace::end: cannot write `{}': {errno}", name.as_bstr()))
            })?;
        }
        Ok(())
    }
}
