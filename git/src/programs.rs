//! What git starts: editors, lines of shell and its own subcommands. Each is a command of the sandbox.

use hermitsh_kernel::{BoxFuture, Notice, NoticeKind, OpenOptions, Process};

use crate::fail::{Fail, Result};
use crate::repo::Git;

/// Variables for a program, beyond git's own environment.
pub type Variables<'a> = &'a [(&'a str, &'a [u8])];

impl Git {
    /// Forgets what was read of the repository, since another program may have changed it.
    pub fn forget_caches(&mut self) {
        self.forget_listings();
        (self.refs, self.work, self.store) = Default::default();
    }

    /// Has a child find this repository, although it starts at the top of the work tree.
    fn prepare(&self, child: &mut Process, variables: Variables) {
        let env = child.env_mut();
        if self.env("GIT_DIR").is_some() && !self.dir.is_empty() {
            env.set("GIT_DIR", &self.dir[..]);
        }
        if let Some(top) = self.top.as_deref().filter(|_| self.env("GIT_WORK_TREE").is_some()) {
            env.set("GIT_WORK_TREE", top);
        }
        env.set("GIT_PREFIX", &self.prefix[..]);
        variables.iter().for_each(|&(name, value)| env.set(name, value));
    }

    /// Runs a line of shell, with `words` as further arguments, and gives its exit status.
    pub fn run_shell<'a>(
        &'a mut self,
        line: &'a [u8],
        words: &'a [Vec<u8>],
        variables: Variables<'a>,
    ) -> BoxFuture<'a, Result> {
        Box::pin(async move {
            let mut child = self.p.fork()?;
            self.prepare(&mut child, variables);
            // The line may name its arguments too, as in `echo text >"$1"`.
            let quoted = bstr::join(" ", words.iter().map(|word| single_quoted(word)));
            let script =
                if words.is_empty() { line.to_vec() } else { cat!("set -- ", quoted, "; ", line, " \"$@\"") };
            let child = self.p.spawn_shell(child, &script).await?;
            let status = self.p.wait(&child).await.status().0;
            self.forget_caches();
            Ok(status)
        })
    }

    /// Prints a failure in git's own words, and gives its status. What the kernel reports stays a failure.
    pub async fn report(&mut self, outcome: Result) -> Result {
        let Err(Fail::Said(text, status)) = outcome else { return outcome };
        self.p.write_stderr(&text).await;
        Ok(status)
    }

    async fn run_inner(&mut self, words: Vec<Vec<u8>>, variables: Variables<'_>, is_silent: bool) -> Result {
        self.p.flush().await?;
        let mut inner = Box::new(Self::new(self.p.duplicate()));
        self.prepare(&mut inner.p, variables);
        if is_silent && let Ok(null) = self.p.open(b"/dev/null", OpenOptions::WRITE).await {
            inner.p.set_fd(1, Some(null.clone()));
            inner.p.set_fd(2, Some(null));
        }
        let outcome = Box::pin(crate::start::run(&mut inner, words)).await;
        let outcome = inner.report(outcome).await;
        self.forget_caches();
        inner.p.flush().await?;
        outcome
    }

    /// Runs one of git's own subcommands on this repository, and gives its exit status. It reports its own failure.
    pub fn run_git<'a>(&'a mut self, words: Vec<Vec<u8>>, variables: Variables<'a>) -> BoxFuture<'a, Result> {
        Box::pin(self.run_inner(words, variables, false))
    }

    /// The same, with nothing printed.
    pub fn run_git_silently(&mut self, words: Vec<Vec<u8>>) -> BoxFuture<'_, Result> {
        Box::pin(self.run_inner(words, &[], true))
    }

    /// The line of shell that edits a message. There is no terminal, so there is no default.
    pub fn editor(&self) -> Option<&[u8]> {
        let is_dumb = self.env("TERM").is_none_or(|terminal| terminal == b"dumb");
        let visual = self.env("VISUAL").filter(|_| !is_dumb);
        self.env("GIT_EDITOR").or(self.config.get("core.editor")).or(visual).or(self.env("EDITOR"))
    }

    /// The line of shell that edits the steps of a rebase.
    pub fn sequence_editor(&self) -> Option<&[u8]> {
        self.env("GIT_SEQUENCE_EDITOR").or(self.config.get("sequence.editor")).or(self.editor())
    }

    /// Runs an editor on a file, and says whether it succeeded. If not, the reason has been printed.
    pub async fn edit(&mut self, editor: Option<Vec<u8>>, file: &[u8]) -> Result<bool> {
        let Some(editor) = editor else {
            let notice = Notice::new(NoticeKind::Unsupported, "git: there is no terminal for an editor");
            self.p.notice(notice.with_hint(
                "give a message with -m, or keep it with GIT_EDITOR=true; GIT_EDITOR and GIT_SEQUENCE_EDITOR may be \
                 any command, such as sed -i",
            ));
            tell!(self, "error: Terminal is dumb, but EDITOR unset");
            return Ok(false);
        };
        let is_done = editor == b":" || self.run_shell(&editor, &[file.to_vec()], &[]).await? == 0;
        if !is_done {
            tell!(self, "error: there was a problem with the editor '", editor, "'");
        }
        Ok(is_done)
    }
}

/// A word in single quotes, as the shell and git's state files read it.
pub fn single_quoted(word: &[u8]) -> Vec<u8> {
    use bstr::ByteSlice;
    cat!("'", word.replace("'", "'\\''").replace("!", "'\\!'"), "'")
}
