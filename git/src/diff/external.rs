//! The commands that settings name, to turn a file into text or to compare two. They run in the sandbox.
//!
//! A repository's settings often name a program that only the host has. Then git does without it, and says so.

use bstr::ByteSlice;

use super::options::Options;
use super::{Change, Side, Source};
use crate::bytes::split_name;
use crate::config::truth;
use crate::fail::Result;
use crate::programs::single_quoted;
use crate::repo::{Data, Git};
use crate::store::NULL;

const NOT_FOUND: u8 = 127;

impl Git {
    /// A directory for the copies that a command is given.
    fn scratch(&self) -> Vec<u8> {
        cat!(self.env("TMPDIR").unwrap_or(b"/tmp"), format!("/git-blob-{}", self.p.pid()))
    }

    /// Writes a copy of a side as it would be checked out, and gives its path.
    async fn copy_for_command(
        &mut self,
        place: &str,
        path: &[u8],
        side: &Side,
        bytes: &Data,
    ) -> Result<Vec<u8>> {
        match side.source {
            _ if !side.item.exists() => return Ok(cat!("/dev/null")),
            Source::Disk(_) if side.item.is_file() => return Ok(path.to_vec()),
            _ => {}
        }
        let file = cat!(self.scratch(), place, split_name(path).1);
        let bytes = if side.item.is_file() {
            Box::pin(self.smudge(path, bytes.clone())).await?
        } else {
            bytes.clone()
        };
        self.write(&file, &bytes, 0o600).await?;
        Ok(file)
    }

    /// Removes the copies, and says whether the command was there to run.
    async fn finish_command(&mut self, command: &[u8], status: u8) -> bool {
        if status == NOT_FOUND {
            self.inexact(format_args!(
                "the diff command '{}' is not in the sandbox, and was not used",
                command.as_bstr()
            ));
        }
        // Nothing is there if no copy was needed.
        Box::pin(self.remove_all(&self.scratch())).await.ok();
        status != NOT_FOUND
    }

    /// What the `textconv` command of a side's driver makes of it, if there is one. `path` is from the top.
    pub async fn as_text(&mut self, path: &[u8], side: &Side, bytes: &Data) -> Result<Option<Data>> {
        let driver = self.diff_driver(path).await?;
        let command = driver.setting(self, "textconv").filter(|_| side.item.is_file()).map(<[u8]>::to_vec);
        let Some(command) = command else { return Ok(None) };
        let (file, result) =
            (self.copy_for_command("/old/", path, side, bytes).await?, cat!(self.scratch(), "/text"));
        self.write(&result, b"", 0o600).await?;
        let status =
            self.run_shell(&cat!("exec >", single_quoted(&result), "\n", command), &[file], &[]).await?;
        let text = self.read(&result).await?;
        match self.finish_command(&command, status).await {
            true if status != 0 => die!("unable to read files to diff"),
            has_run => Ok(text.filter(|_| has_run)),
        }
    }

    /// The command that compares a path, and whether its exit status tells if the files differ.
    pub async fn external_command(
        &mut self,
        change: &Change,
        options: &Options,
    ) -> Result<Option<(Vec<u8>, bool)>> {
        if !options.runs_external {
            return Ok(None);
        }
        let driver = self.diff_driver(&cat!(options.relative, change.old.path)).await?;
        let choices = [
            (driver.setting(self, "command"), driver.setting(self, "trustexitcode")),
            (self.env("GIT_EXTERNAL_DIFF"), self.env("GIT_EXTERNAL_DIFF_TRUST_EXIT_CODE")),
            (self.config.get("diff.external"), self.config.get("diff.trustexitcode")),
        ];
        let is_true = |word: Option<&[u8]>| word.is_some() && truth(word) == Some(true);
        Ok(choices.into_iter().find_map(|(command, trust)| Some((command?.to_vec(), is_true(trust)))))
    }

    /// Has a command compare the sides of a change, and says whether they differ. `place` is its number and the total.
    ///
    /// It gives nothing if the command could not run, or may not see the files.
    pub async fn compare_externally(
        &mut self,
        change: &Change,
        (command, is_trusted): (Vec<u8>, bool),
        place: [usize; 2],
        options: &Options,
    ) -> Result<Option<bool>> {
        let texts = [self.side_bytes(&change.old).await?, self.side_bytes(&change.new).await?];
        if self.hides_change(change, [&texts[0], &texts[1]], options).await {
            return Ok(None);
        }
        let mut words = vec![change.old.path.clone()];
        for ((side, text), dir) in [&change.old, &change.new].into_iter().zip(&texts).zip(["/old/", "/new/"])
        {
            let file = self.copy_for_command(dir, &cat!(options.relative, side.path), side, text).await?;
            let id = if matches!(side.source, Source::Store) { side.item.id } else { NULL };
            words.extend(if side.item.exists() {
                words![file, id, format!("{:06o}", side.item.mode)]
            } else {
                words![file, ".", "."]
            });
        }
        if change.old.path != change.new.path {
            let mut header = Vec::new();
            self.file_header(change, options, false).await?.write(&mut header);
            words.extend(words![change.new.path, header.split_once_str("\n").unwrap_or_default().1]);
        }
        let [counter, total] = place.map(|number| cat!(number));
        let line = cat!(if options.shows(super::options::PATCH) { "" } else { "exec >/dev/null\n" }, command);
        self.p.flush().await?;
        let status = self
            .run_shell(&line, &words, &[("GIT_DIFF_PATH_COUNTER", &counter), ("GIT_DIFF_PATH_TOTAL", &total)])
            .await?;
        match self.finish_command(&command, status).await {
            true if status > u8::from(is_trusted) => {
                die!("external diff died, stopping at ", change.old.path)
            }
            has_run => Ok(has_run.then_some(!is_trusted || status == 1)),
        }
    }
}
