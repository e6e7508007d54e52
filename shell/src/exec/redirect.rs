//! Redirections. They change the shell's own descriptors, which a child inherits, and are undone after the
//! command.

use futures_lite::future;
use hermitsh_kernel::{Descriptor, Errno, Kind, MAX_FD, OpenOptions};

use crate::expand::{Fields, Mode};
use crate::shell::Shell;
use crate::state::{Flag, Flow, Run, parse_number, recover};
use crate::syntax::ast::{self, Redirect, RedirectOperator as Operator, Word};

/// The lowest descriptor that `{name}>file` allocates.
const FIRST_NAMED: u32 = 10;

/// Where one command's entries start in `Shell::saved_fds`.
pub struct Undo(usize);

/// What a redirection does to its descriptor, once its word has been expanded and its file opened.
enum Effect {
    Open(Descriptor),
    /// Points both standard output and standard error at the file, as `&>` does.
    OpenBoth(Descriptor),
    /// Duplicates a descriptor and closes the original, whose number this holds, as `>&3-` does.
    Move(Descriptor, u32),
    Close,
}

impl Shell {
    /// Applies redirections, and returns what is needed to undo them. If one fails, it is reported, the
    /// earlier ones are undone, and the result is `None`.
    pub(super) async fn redirect(&mut self, redirects: &[Redirect]) -> Run<Option<Undo>> {
        let undo = self.no_redirections();
        for redirect in redirects {
            let applied = recover(self.apply(redirect).await);
            if applied != Ok(Some(Some(()))) {
                self.undo(undo);
                return applied.map(|_| None);
            }
        }
        Ok(Some(undo))
    }

    /// Applies a compound command's redirections as [`Self::redirect`] does, and notes whether they change standard
    /// input.
    pub(super) async fn redirect_compound(&mut self, command: &ast::Command) -> Run<Option<Undo>> {
        self.cx.line = command.line;
        let undo = self.redirect(&command.redirects).await?;
        self.cx.stdin_redirected |=
            undo.as_ref().is_some_and(|undo| self.saved_fds.iter().skip(undo.0).any(|&(fd, _)| fd == 0));
        Ok(undo)
    }

    /// Applies a program's redirections as bash does, in the child process. So what they assign is forgotten:
    /// `cat >${f:=x}` leaves `f` unset. And an error that would end the shell only fails the program.
    pub(super) async fn redirect_as_child(&mut self, redirects: &[Redirect]) -> Run<Option<Undo>> {
        let vars = self.state.vars.checkpoint();
        self.cx.redirects_for_child = true;
        let undo = self.redirect(redirects).await;
        self.state.vars.restore(vars);
        self.cx.redirects_for_child = false;
        if matches!(undo, Err(Flow::Fatal | Flow::Exit(_))) { Ok(None) } else { undo }
    }

    /// The [`Undo`] of a command that has no redirections.
    pub(super) fn no_redirections(&self) -> Undo {
        Undo(self.saved_fds.len())
    }

    /// Restores the descriptors that redirections changed.
    pub(super) fn undo(&mut self, undo: Undo) {
        while self.saved_fds.len() > undo.0
            && let Some((fd, before)) = self.saved_fds.pop()
        {
            self.p.set_fd(fd, before);
        }
    }

    /// Makes redirections last, and closes what they replaced. That is how `pid=$(server >log & echo $!)` lets go of the
    /// substitution's pipe.
    pub(super) fn commit(&mut self, undo: &Undo) {
        self.saved_fds.truncate(undo.0);
    }

    /// Reports why a redirection failed, and returns `None`.
    fn refuse<T>(&mut self, subject: &[u8], reason: &str) -> Run<Option<T>> {
        self.complain(&[subject, b": ", reason.as_bytes()]);
        Ok(None)
    }

    /// Expands the word of a redirection. Unless it gives exactly one field, reports an ambiguous redirect
    /// and returns `None`.
    pub(super) async fn redirection_word(&mut self, word: &Word) -> Run<Option<Vec<u8>>> {
        if self.has(Flag::Posix) {
            return self.expand_string(word).await.map(Some);
        }
        let mut fields = Fields::new(Mode::Split);
        self.expand_word(word, &mut fields).await?;
        if fields.done.len() == 1 {
            Ok(fields.done.pop())
        } else {
            self.refuse(&word.raw, "ambiguous redirect")
        }
    }

    /// Applies one redirection, and saves what it replaces. Returns `None` after reporting a failure.
    async fn apply(&mut self, redirect: &Redirect) -> Run<Option<()>> {
        let Some(effect) = self.effect(redirect).await? else { return Ok(None) };
        let reads = matches!(
            redirect.operator,
            Operator::Read(_)
                | Operator::ReadWrite(_)
                | Operator::DuplicateInput(_)
                | Operator::HereString(_)
                | Operator::Heredoc(_)
        );
        let mut lasts = false;
        let fd = match &redirect.descriptor {
            None => u32::from(!reads),
            Some(ast::Descriptor::Number(number)) => match u32::try_from(*number) {
                Ok(fd @ ..=MAX_FD) => fd,
                _ => return self.refuse(number.to_string().as_bytes(), Errno::EBADF.message()),
            },
            Some(ast::Descriptor::Variable(name)) => {
                let closes = matches!(effect, Effect::Close);
                lasts = !closes && !self.has(Flag::VarRedirClose) && !self.cx.redirects_for_child;
                let Some(fd) = self.named_descriptor(name, closes).await? else { return Ok(None) };
                fd
            }
        };
        let changes = match effect {
            Effect::Open(opened) => [Some((fd, Some(opened))), None],
            Effect::OpenBoth(opened) => [Some((1, Some(opened.clone()))), Some((2, Some(opened)))],
            Effect::Move(opened, from) => [Some((from, None)), Some((fd, Some(opened)))],
            Effect::Close => [Some((fd, None)), None],
        };
        for (changed, descriptor) in changes.into_iter().flatten() {
            let before = self.p.set_fd(changed, descriptor);
            if !(lasts && changed == fd) {
                self.saved_fds.push((changed, before));
            }
        }
        Ok(Some(()))
    }

    /// The descriptor for `{name}>…`. If the redirection `closes` it, that is the number in the variable.
    /// Otherwise it is a free one, whose number is assigned to the variable.
    async fn named_descriptor(&mut self, name: &[u8], closes: bool) -> Run<Option<u32>> {
        if closes {
            let Some(target) = self.target_named(name).await? else { return Ok(None) };
            let number =
                self.var_of(&target).and_then(|var| u32::try_from(parse_number(target.read(&var)?)?).ok());
            return if number.is_some() { Ok(number) } else { self.refuse(name, "ambiguous redirect") };
        }
        let Some(fd) = (FIRST_NAMED..=MAX_FD).find(|&fd| self.p.fd(fd).is_err()) else {
            return self.refuse(b"redirection error: cannot duplicate fd", Errno::EMFILE.message());
        };
        match self.assign_reference(name, fd.to_string().into_bytes()).await? {
            true => Ok(Some(fd)),
            false => self.refuse(name, "cannot assign fd to variable"),
        }
    }

    /// Expands a redirection's word and opens its file. Returns `None` after reporting a failure.
    async fn effect(&mut self, redirect: &Redirect) -> Run<Option<Effect>> {
        let (word, options) = match &redirect.operator {
            Operator::Heredoc(heredoc) => {
                let text = self.expand_text(heredoc.body()).await?;
                return Ok(Some(Effect::Open(Descriptor::from_bytes(text, self.meter())?)));
            }
            Operator::HereString(word) => {
                let mut text = self.expand_string(word).await?;
                text.push(b'\n');
                return Ok(Some(Effect::Open(Descriptor::from_bytes(text, self.meter())?)));
            }
            Operator::Read(word) | Operator::DuplicateInput(word) => (word, OpenOptions::READ),
            Operator::ReadWrite(word) => (word, OpenOptions::READ_WRITE),
            Operator::Append(word) | Operator::AppendBoth(word) => (word, OpenOptions::APPEND),
            Operator::Write(word)
            | Operator::Clobber(word)
            | Operator::WriteBoth(word)
            | Operator::DuplicateOutput(word) => (word, OpenOptions::WRITE),
        };
        let Some(path) = self.redirection_word(word).await? else { return Ok(None) };
        let mut both = matches!(redirect.operator, Operator::WriteBoth(_) | Operator::AppendBoth(_));
        if let Operator::DuplicateInput(_) | Operator::DuplicateOutput(_) = redirect.operator {
            let digits = path.strip_suffix(b"-").unwrap_or(&path);
            if path == b"-" {
                return Ok(Some(Effect::Close));
            } else if digits.iter().all(u8::is_ascii_digit) {
                let from =
                    parse_number(digits).and_then(|number| u32::try_from(number).ok()).unwrap_or(u32::MAX);
                return match self.p.fd(from).cloned() {
                    Ok(opened) if digits == path => Ok(Some(Effect::Open(opened))),
                    Ok(opened) => Ok(Some(Effect::Move(opened, from))),
                    Err(_) if matches!(redirect.descriptor, Some(ast::Descriptor::Number(fd)) if fd as u32 == from) => {
                        Ok(Some(Effect::Close))
                    }
                    Err(errno) => self.refuse(if word.plain { digits } else { &word.raw }, errno.message()),
                };
            } else if !options.write
                || !matches!(redirect.descriptor, None | Some(ast::Descriptor::Number(1)))
            {
                return self.refuse(&path, "ambiguous redirect");
            }
            both = true;
        }
        if options.write && self.forbids(&[&path, b": restricted: cannot redirect output"]) {
            return Ok(None);
        }
        let guarded = options.truncate
            && self.has(Flag::NoClobber)
            && !matches!(redirect.operator, Operator::Clobber(_));
        if guarded && self.p.stat(&path).await.is_ok_and(|found| found.is_file()) {
            return self.refuse(&path, "cannot overwrite existing file");
        } else if path.starts_with(b"/dev/tcp/") || path.starts_with(b"/dev/udp/") {
            self.unsupported("opening a socket through /dev/tcp or /dev/udp");
            return Ok(None);
        }
        self.flush_quietly().await;
        match self.open_redirected(&path, options).await? {
            Ok(opened) => Ok(Some(if both { Effect::OpenBoth(opened) } else { Effect::Open(opened) })),
            Err(errno) => self.refuse(&path, errno.message()),
        }
    }

    /// Opens the file of a redirection. While that waits for the other end of a FIFO, traps run, unless the wait would
    /// be a child's in bash.
    async fn open_redirected(&mut self, path: &[u8], options: OpenOptions) -> Run<Result<Descriptor, Errno>> {
        let is_fifo = self.state.traps.any_active()
            && self.p.stat(path).await.is_ok_and(|found| found.kind == Kind::Fifo);
        if !is_fifo {
            return Ok(self.p.open(path, options).await);
        }
        loop {
            let interrupted = async {
                if self.cx.redirects_for_child {
                    return self.killed().await;
                }
                self.p.signalled().await;
                Ok(None)
            };
            match Box::pin(future::or(async { Ok(Some(self.p.open(path, options).await)) }, interrupted))
                .await?
            {
                Some(opened) => return Ok(opened),
                None => Box::pin(self.run_signal_traps()).await?,
            }
        }
    }
}
