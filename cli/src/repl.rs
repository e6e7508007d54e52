//! The REPL: a session behind a line editor.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hermitsh::{Cancel, Kind, Sandbox, Session, block_on};
use rustyline::completion::{Completer, Pair, Quote, escape, extract_word, unescape};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::review::Work;
use crate::{Failure, report_notices, streams};

const HOME: &str = "/home/user";

fn ends_word(c: char) -> bool {
    " \t\n\"'`$<>=;|&(){}".contains(c)
}

/// Completes commands where one can start, and the sandbox's paths elsewhere.
struct Completion {
    sandbox: Sandbox,
    session: Session,
}

impl Completion {
    fn paths(&self, word: &str) -> Vec<Pair> {
        let (dir, start) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let absolute = match dir.strip_prefix("~/") {
            Some(rest) => format!("{HOME}/{rest}"),
            None if dir.starts_with('/') => dir.to_owned(),
            None => format!("{}/{dir}", self.session.cwd()),
        };
        let entries = block_on(self.sandbox.files().read_dir(absolute)).unwrap_or_default().into_iter();
        let candidates = entries
            .filter(|(name, _)| name.starts_with(start) && (!name.starts_with('.') || !start.is_empty()));
        let pair = |(name, stat): (String, hermitsh::Stat)| {
            let is_special = |c| ends_word(c) || "\\*?[#!".contains(c);
            let path = escape(format!("{dir}{name}"), Some('\\'), is_special, Quote::None);
            let is_dir = stat.kind == Kind::Directory;
            Pair {
                display: name + if is_dir { "/" } else { "" },
                replacement: path + if is_dir { "/" } else { " " },
            }
        };
        candidates.map(pair).collect()
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, word) = extract_word(line, at, Some('\\'), ends_word);
        let (before, word) = (line[..start].trim_end(), unescape(word, Some('\\')));
        let after_keyword = matches!(
            before.rsplit(ends_word).next(),
            Some("do" | "then" | "else" | "if" | "while" | "xargs")
        );
        if word.contains('/')
            || !(before.is_empty() || before.ends_with(['|', ';', '&', '(', '{', '`']) || after_keyword)
        {
            return Ok((start, self.paths(&word)));
        }
        let names = self.session.command_names().into_iter().filter(|name| name.starts_with(&*word));
        Ok((start, names.map(|name| Pair { replacement: format!("{name} "), display: name }).collect()))
    }
}

impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Completion {}
impl rustyline::validate::Validator for Completion {}
impl rustyline::Helper for Completion {}

/// Reads lines until they make whole commands.
fn read_command(editor: &mut Editor<Completion, FileHistory>, cwd: &str) -> rustyline::Result<String> {
    let place = match cwd.strip_prefix(HOME) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("~{rest}"),
        _ => cwd.to_owned(),
    };
    let mut text = editor.readline(&format!("hermitsh:{}$ ", place.replace(char::is_control, "?")))?;
    while !hermitsh::is_complete(text.as_bytes()) {
        match editor.readline("> ") {
            Ok(line) => text = format!("{text}\n{line}"),
            // The shell then reports what is unfinished.
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(text)
}

/// Asks the person at the terminal whether an effect may happen.
pub async fn ask(effect: &hermitsh::Effect) -> bool {
    // One question at a time, so that an answer is to the one on the screen.
    static TURN: async_lock::Mutex<()> = async_lock::Mutex::new(());
    let _turn = TURN.lock().await;
    let answer = streams::read_stdin();
    eprint!("hermitsh: the script wants to do this:\n{effect}\nAllow it? [y/N] ");
    matches!(answer.await.unwrap_or_default().to_ascii_lowercase().trim_ascii(), b"y" | b"yes")
}

/// Asks what to do with changes that leaving would lose. Returns `false` if the person wants to stay.
fn may_leave(work: &Work, editor: &mut Editor<Completion, FileHistory>) -> Result<bool, Failure> {
    let Some(review) = work.unkept()? else { return Ok(true) };
    crate::print(format_args!("These changes are only in the sandbox:\n{review}"))?;
    loop {
        let done =
            match editor.readline("Apply them, keep them for later, discard them, or go back? [a/k/d/b] ") {
                Ok(answer) => match answer.trim().to_lowercase().as_str() {
                    "a" | "apply" => work.apply_here(work.options.applying()),
                    "k" | "keep" => work.keep().map(crate::warn),
                    "d" | "discard" => Ok(()),
                    "b" | "back" => return Ok(false),
                    _ => continue,
                },
                Err(ReadlineError::Interrupted) => return Ok(false),
                // Nobody is there to ask.
                Err(_) => return work.keep().map(crate::warn).map(|()| true),
            };
        match done {
            Ok(()) => return Ok(true),
            Err(failure) => crate::warn(failure.message),
        }
    }
}

pub fn run(work: &Work) -> Result<u8, Failure> {
    let Work { sandbox, options, .. } = *work;
    let session = sandbox.session();
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .history_ignore_space(true)
        .max_history_size(2000)?;
    let mut editor = Editor::with_config(config.build())?;
    editor.set_helper(Some(Completion { sandbox: sandbox.clone(), session: session.clone() }));
    let history = std::env::var_os("HERMITSH_HISTORY").map(PathBuf::from);
    let history = history.or_else(|| Some(std::env::home_dir()?.join(".hermitsh_history")));
    // History is a convenience: a file that is missing or cannot be written does not stop the REPL.
    let _ = history.as_ref().map(|file| editor.load_history(file));

    let running = Arc::new(Mutex::new(Cancel::new()));
    let interrupted = running.clone();
    ctrlc::set_handler(move || interrupted.lock().iter().for_each(|token| token.cancel()))?;

    session
        .exec("")
        .args(options.arguments.iter().map(|word| word.as_bytes()))
        .errexit(options.errexit)
        .blocking();
    loop {
        let text = match read_command(&mut editor, &session.cwd()) {
            Ok(text) if text.trim().is_empty() => continue,
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => "exit".to_owned(),
            Err(error) => return Err(error.into()),
        };
        if text != "exit" && editor.add_history_entry(&text)? {
            let _ = history.as_ref().map(|file| editor.append_history(file));
        }
        let token = Cancel::new();
        running.lock().iter_mut().for_each(|current| **current = token.clone());
        let output = streams::connect(options.adjust(session.exec(text)).cancel(&token), true)?.blocking();
        if token.is_cancelled() {
            crate::print_line("")?;
        } else {
            report_notices(&output.notices);
        }
        work.save()?;
        if session.has_exited() && may_leave(work, &mut editor)? {
            return Ok(output.exit_code);
        }
    }
}
