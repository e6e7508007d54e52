//! Writes patched files, their backups and their rejects.

use std::sync::Arc;

use hermitsh_kernel::{Contents, Errno, Error, OpenOptions, Result, path};

use super::header::{Header, Presence, Transfer};
use super::reader::Format;
use super::target::Target;
use super::{Course, SYMLINK, Session, fatal, shown};

fn cannot<'a>(doing: &'a str, name: &'a [u8]) -> impl Fn(Errno) -> Error + 'a {
    move |errno| fatal(format!("Can't {doing} file {} : {errno}", shown(name)))
}

impl Session<'_> {
    fn new_file_mode(&self) -> u32 {
        0o666 & !self.p.fs().umask()
    }

    /// With the mode [`SYMLINK`], `text` is the target of a link.
    async fn store(&self, name: &[u8], text: &[u8], mode: u32) -> Result<()> {
        self.p.fs().mkdir_all(path::dirname(name)).await.map_err(cannot("create", name))?;
        let stored = match mode {
            SYMLINK if text.is_empty() => self.p.fs().replace(name, text, self.new_file_mode()).await,
            SYMLINK => self.p.fs().replace_with_symlink(text, name).await,
            _ => self.p.fs().replace(name, text, mode).await,
        };
        stored.map_err(cannot("create", name))
    }

    /// Removes a file, and the directories that this leaves empty.
    async fn remove(&self, mut name: &[u8]) -> Result<()> {
        self.p.fs().unlink(name).await.map_err(cannot("remove", name))?;
        while name.contains(&b'/') && self.p.fs().rmdir(path::dirname(name)).await.is_ok() {
            name = path::dirname(name);
        }
        Ok(())
    }

    async fn back_up(&self, name: &[u8], text: &[u8], mode: u32) -> Result<()> {
        let backup = self.config.backups.name_for(self.p, name).await;
        let [prefix, base_prefix, suffix] = self.config.backup_affixes;
        let (directory, base) =
            name.split_at(name.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        self.store(
            &backup.unwrap_or_else(|| [prefix, directory, base_prefix, base, suffix].concat()),
            text,
            mode,
        )
        .await
    }

    /// Keeps a file that is about to be written over, since a later copy or rename may be of it.
    ///
    /// `known` is its contents, if they have been read already.
    async fn keep_original(&mut self, name: &[u8], known: Option<&Arc<Contents>>) -> Result<()> {
        if !self.originals.contains_key(name)
            && let Ok(metadata) = self.p.lstat(name).await
            && metadata.is_file()
        {
            let contents = match known {
                Some(contents) => contents.clone(),
                None => Arc::new(self.read_named(name).await?),
            };
            self.originals.insert(name.to_vec(), (contents, metadata.mode));
        }
        Ok(())
    }

    /// Writes to a file that is emptied the first time, and grows after that.
    pub(super) async fn accumulate(&mut self, name: &[u8], text: &[u8]) -> Result<()> {
        let options =
            if self.written.insert(name.to_vec()) { OpenOptions::WRITE } else { OpenOptions::APPEND };
        let file = self.p.open(name, options).await.map_err(cannot("create", name))?;
        file.write(self.p, text).await.map_err(cannot("write", name))
    }

    pub(super) async fn save(
        &mut self,
        header: &Header,
        target: &Target,
        course: &mut Course,
        source: Option<&Arc<Contents>>,
        after: &[u8],
    ) -> Result<()> {
        let before = source.map_or(&[][..], |contents| contents);
        let (config, name) = (self.config, &target.destination[..]);
        let is_deletion = course.presence(header)[1] == Presence::Absent;
        if is_deletion && !after.is_empty() && config.output.is_none() {
            (course.mismatched, self.failed) = (true, true);
            self.tell(format!("Not deleting file {} as content differs from patch\n", shown(name))).await?;
        }
        match config.output {
            _ if config.dry_run => return Ok(()),
            Some(b"-") => return self.p.write(after).await,
            Some(output) => return self.accumulate(output, after).await,
            None => {}
        }
        let mode = target.metadata.as_ref().map_or(self.new_file_mode(), |metadata| metadata.mode);
        let mode = if header.is_symlink { SYMLINK } else { mode };
        // A name that the patch has filled again stays, as when two files swap.
        let removes_source = header.transfer == Some(Transfer::Rename)
            && target.source != name
            && !self.originals.contains_key(&target.source);
        if header.is_git {
            self.keep_original(name, source.filter(|_| target.source == name)).await?;
        }
        let wants_backup = config.backup || (config.backup_if_mismatch && course.mismatched);
        if self.patched.insert(name.to_vec()) && wants_backup {
            match self.originals.get(name) {
                _ if target.source == name => self.back_up(name, before, mode).await?,
                Some((replaced, mode)) => self.back_up(name, replaced, *mode).await?,
                None => self.back_up(name, b"", self.new_file_mode()).await?,
            }
        }
        if removes_source && wants_backup && self.patched.insert(target.source.clone()) {
            self.back_up(&target.source, before, mode).await?;
        }
        if after.is_empty() && (is_deletion || config.remove_empty) {
            if config.verbose {
                self.say(format!("Removing file {}\n", shown(name))).await?;
            }
            return if target.metadata.is_some() { self.remove(&target.source).await } else { Ok(()) };
        }
        let new_mode = header.sides[usize::from(!course.reversed)].mode.filter(|_| !header.is_symlink);
        let new_mode = new_mode.map_or(mode, |mode| mode & 0o777);
        if course.rejected < course.hunks || course.hunks == 0 || target.source != name {
            self.store(name, after, new_mode).await?;
        }
        if removes_source {
            self.remove(&target.source).await?;
        }
        Ok(())
    }

    /// Says how many hunks were not applied, and saves them beside `name`.
    pub(super) async fn reject(
        &mut self,
        header: &Header,
        name: Option<&[u8]>,
        course: &Course,
    ) -> Result<()> {
        let (config, Course { hunks, rejected, .. }) = (self.config, course);
        let (plural, fate) =
            (if *hunks == 1 { "" } else { "s" }, if course.skipping { "ignored" } else { "FAILED" });
        self.say(format!("{rejected} out of {hunks} hunk{plural} {fate}")).await?;
        if let Some(name) = name.filter(|_| !config.dry_run && config.reject_file != Some(b"-")) {
            let file =
                config.reject_file.map_or([config.output.unwrap_or(name), b".rej"].concat(), <[u8]>::to_vec);
            self.say(format!(" -- saving rejects to file {}", shown(&file))).await?;
            let is_unified = config.reject_format.or(header.format) == Some(Format::Unified);
            let mut text =
                header.index.as_ref().map_or(Vec::new(), |index| [b"Index: ", &index[..], b"\n"].concat());
            for (side, mark) in
                if is_unified { [b"--- ", b"+++ "] } else { [b"*** ", b"--- "] }.iter().enumerate()
            {
                let side = &header.sides[side ^ usize::from(course.reversed)];
                text.extend(
                    [*mark, side.name.as_deref().unwrap_or(b"/dev/null"), &side.stamp, b"\n"].concat(),
                );
            }
            text.extend_from_slice(&course.rejects);
            self.accumulate(&file, &text).await?;
        }
        self.say("\n").await
    }
}
