//! Where sed's output goes: standard output, a file that is being edited, and the files of `w`.
//!
//! A last line without a terminator is written without one, which is owed if anything follows.

use bstr::ByteSlice;
use hermitsh_kernel::{Descriptor, Draft, Errno, Error, Meter, OpenOptions, Process, Result, Stop, path};

use super::cannot_open;
use super::substitute::extend;

/// The main output.
pub struct Sink {
    terminator: u8,
    owed: bool,
    pub edit: Option<Edit>,
    meter: Meter,
}

impl Sink {
    pub fn new(p: &Process, terminator: u8) -> Self {
        Self { terminator, owed: false, edit: None, meter: p.meter().clone() }
    }

    pub fn start_edit(&mut self, edit: Edit) {
        (self.edit, self.owed) = (Some(edit), false);
    }

    /// Buffers text that has its own line endings.
    #[inline]
    pub fn text(&mut self, p: &mut Process, text: &[u8]) -> Result<(), Stop> {
        let buffer = self.edit.as_mut().map_or(p.out(), |edit| &mut edit.contents);
        if std::mem::take(&mut self.owed) {
            buffer.push(self.terminator);
        }
        extend(buffer, text, &self.meter)
    }

    #[inline]
    pub fn line(&mut self, p: &mut Process, line: &[u8], terminated: bool) -> Result<(), Stop> {
        self.text(p, line)?;
        self.owed = true;
        if terminated { self.text(p, b"") } else { Ok(()) }
    }
}

/// The new contents of a file, which take its place in one step or not at all.
pub struct Edit {
    path: Vec<u8>,
    mode: u32,
    /// What has not yet been moved to the draft.
    pub contents: Vec<u8>,
    draft: Draft,
}

impl Edit {
    pub async fn new(p: &Process, name: &[u8]) -> Result<Self> {
        let failure = |errno| Error::new(format!("cannot stat {}: {errno}", name.as_bstr()));
        let metadata = p.stat(name).await.map_err(failure)?;
        if !metadata.is_file() {
            return Err(Error::new(format!("couldn't edit {}: not a regular file", name.as_bstr())));
        }
        Ok(Self { path: name.to_vec(), mode: metadata.mode, contents: Vec::new(), draft: Draft::new(p.fs()) })
    }

    /// Empties the buffer into the draft, which may lie on disk.
    pub fn flush(&mut self, p: &Process) -> Result<()> {
        let written = self.draft.append(p.fs(), &self.contents);
        self.contents.clear();
        written.map_err(|errno| Error::new(format!("couldn't write to {}: {errno}", self.path.as_bstr())))
    }

    /// In `suffix`, a star stands for the file's name.
    pub async fn commit(mut self, p: &Process, suffix: &[u8]) -> Result<()> {
        self.flush(p)?;
        let Self { path, mode, draft, .. } = self;
        let backup =
            if suffix.contains(&b'*') { suffix.replace("*", &path) } else { [&path, suffix].concat() };
        let backed_up = backup != path;
        if backed_up {
            let renamed = p.fs().rename(&path, &backup).await;
            renamed.map_err(|errno| Error::new(format!("cannot rename {}: {errno}", path.as_bstr())))?;
        }
        let Err(errno) = p.fs().replace_with(&path, draft, mode).await else { return Ok(()) };
        if backed_up {
            // If this fails too, the text is still safe under the backup's name.
            let _ = p.fs().rename(&backup, &path).await;
        }
        Err(Error::new(format!(
            "couldn't open temporary file {}/sedXXXXXX: {errno}",
            path::dirname(&path).as_bstr()
        )))
    }
}

/// A file of `w`. It is not buffered, so that `r` and other processes see each line at once.
pub struct Written<'a> {
    name: &'a [u8],
    /// `None` is standard output, through its buffer.
    descriptor: Option<Descriptor>,
    owed: bool,
}

impl<'a> Written<'a> {
    pub async fn open(p: &Process, name: &'a [u8]) -> Result<Self> {
        let descriptor = match name {
            b"/dev/stdout" => None,
            b"/dev/stderr" => Some(p.fd(2).cloned()),
            _ => Some(p.open(name, OpenOptions::WRITE).await),
        };
        Ok(Self {
            name,
            descriptor: descriptor.transpose().map_err(|errno| cannot_open(name, errno))?,
            owed: false,
        })
    }

    pub async fn line(
        &mut self,
        p: &mut Process,
        line: &[u8],
        terminated: bool,
        terminator: u8,
    ) -> Result<()> {
        let end = |wanted: bool| &std::slice::from_ref(&terminator)[..usize::from(wanted)];
        let bytes = [end(std::mem::replace(&mut self.owed, !terminated)), line, end(terminated)].concat();
        let failure =
            |errno: Errno| Error::new(format!("couldn't write to {}: {errno}", self.name.as_bstr()));
        match &self.descriptor {
            Some(descriptor) => descriptor.write(p, &bytes).await.map_err(failure),
            None => p.write(&bytes).await,
        }
    }
}
