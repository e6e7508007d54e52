//! The builtins that steer the script, such as `exit`, `return` and `break`, and those that run other text or
//! programs, such as `eval`, `source` and `exec`.

use hermitsh_kernel::{Env, Errno, Status, path};

use super::flags::flags;
use super::{MISUSE, Words};
use crate::exec::Reading;
use crate::shell::{Origin, Shell};
use crate::state::{Event, Flag, Flow, Run, parse_number, recover};
use crate::syntax::Parser;

/// The arguments after a leading `--`, or all of them.
fn without_dashes(words: &Words) -> &Words {
    &words[usize::from(words.first().is_some_and(|first| first == b"--"))..]
}

/// Parses a builtin's one optional number. Returns `None` after reporting an argument that is not a number. A
/// second argument aborts the command.
fn count(sh: &mut Shell, words: &Words, default: i64) -> Run<Option<i64>> {
    let [first, rest @ ..] = without_dashes(words) else { return Ok(Some(default)) };
    let number = parse_number(first);
    if number.is_none() {
        sh.fail(&[first, b": numeric argument required"]);
    } else if !rest.is_empty() {
        sh.fail(&[b"too many arguments"]);
        return Err(sh.escalate_abort(Flow::Abort));
    }
    Ok(number)
}

/// Parses the optional status of `exit` or `return`. An argument that is not a number gives 2.
fn status_argument(sh: &mut Shell, words: &Words, default: Status) -> Run {
    Ok(count(sh, words, default.0.into())?.map_or(MISUSE, |number| Status(number as u8)))
}

/// `exit` and `logout`.
pub fn exit(sh: &mut Shell, words: &Words) -> Run {
    if sh.builtin == "logout" && !sh.has(Flag::LoginShell) {
        return Ok(sh.fail(&[b"not login shell: use `exit'"]));
    }
    // Within a trap, POSIX has a bare `exit` give the status from before the trap. Bash does that only in the
    // EXIT trap, so `trap 'echo; exit' ERR; false` exits with 0.
    let is_kept = sh.state.traps.is_running_for(Event::Exit) || sh.has(Flag::Posix);
    let default = sh.state.traps.interrupted_status.filter(|_| is_kept).unwrap_or(sh.state.status);
    Err(Flow::Exit(status_argument(sh, words, default)?))
}

/// `return`.
pub fn leave_function(sh: &mut Shell, words: &Words) -> Run {
    // While a trap runs, bash's bare `return` gives the status from before the trap, in any function. Dash's does not.
    let is_kept = !sh.state.traps.is_running_for(Event::Debug) && !sh.has(Flag::Posix);
    let interrupted = sh.state.traps.interrupted_status.filter(|_| is_kept);
    let status = status_argument(sh, words, interrupted.unwrap_or(sh.state.status))?;
    if sh.cx.frames.is_empty() {
        sh.fail(&[b"can only `return' from a function or sourced script"]);
        return Ok(MISUSE);
    }
    Err(Flow::Return(status))
}

/// `break` and `continue`.
pub fn leave_loop(sh: &mut Shell, words: &Words) -> Run {
    if sh.cx.loops == 0 {
        if !sh.has(Flag::Posix) {
            sh.fail(&[b"only meaningful in a `for', `while', or `until' loop"]);
        }
        return Ok(Status::SUCCESS);
    }
    Err(match count(sh, words, 1)? {
        None => Flow::Exit(Status(128 | sh.state.status.0)),
        Some(levels @ ..=0) => {
            Flow::Break(sh.cx.loops, sh.fail(&[format!("{levels}: loop count out of range").as_bytes()]))
        }
        Some(levels) => {
            let levels = levels.min(sh.cx.loops.into()) as u32;
            let leave = if sh.builtin == "break" { Flow::Break } else { Flow::Continue };
            leave(levels, Status::SUCCESS)
        }
    })
}

pub fn shift(sh: &mut Shell, words: &Words) -> Run {
    let Some(by) = count(sh, words, 1)? else { return Ok(Status::FAILURE) };
    match usize::try_from(by) {
        Ok(by) if by <= sh.state.parameters.len() => sh.state.parameters.shift(by),
        Ok(_) if !sh.has(Flag::ShiftVerbose) => return Ok(Status::FAILURE),
        _ => return Ok(sh.fail(&[format!("{by}: shift count out of range").as_bytes()])),
    }
    Ok(Status::SUCCESS)
}

pub async fn eval(sh: &mut Shell, words: &Words) -> Run {
    let text = flags!(sh, words, "").operands.join(&b' ');
    sh.run_source(Parser::of(text, sh.cx.line), Reading::Eval).await
}

/// `let`.
pub async fn evaluate(sh: &mut Shell, words: &Words) -> Run {
    let mut value = None;
    for expression in without_dashes(words) {
        let escaped = sh.has(Flag::AssocExpandOnce).then(|| sh.escape_keys(expression));
        value = recover(sh.evaluate(escaped.as_ref().unwrap_or(expression)).await)?;
        if value.is_none() {
            return Ok(Status::FAILURE);
        }
    }
    Ok(value.map_or_else(|| sh.fail(&[b"expression expected"]), |value| Status::from_success(value != 0)))
}

/// `source` and `.`.
pub async fn source(sh: &mut Shell, words: &Words) -> Run {
    let [name, arguments @ ..] = flags!(sh, words, "").operands else {
        return Ok(sh.misuse(&[b"filename argument required"]));
    };
    if sh.forbids_path(name, ": restricted") {
        return Ok(Status::FAILURE);
    }
    let searches = !name.contains(&b'/') && sh.has(Flag::SourcePath);
    // POSIX mode does not fall back on the working directory.
    let mut file = (!searches || !sh.has(Flag::Posix)).then(|| name.clone());
    if searches {
        for dir in sh.setting("PATH").unwrap_or_default().split(|&byte| byte == b':') {
            let candidate = path::join(dir, name);
            if sh.p.stat(&candidate).await.is_ok_and(|found| !found.is_dir() && found.permits(4)) {
                file = Some(candidate);
                break;
            }
        }
    }
    match file {
        None => drop(sh.fail(&[name, b": file not found"])),
        Some(file) => match sh.p.read_file(if file == b"-" { b"./-" } else { &file }).await {
            Ok(text) => return sh.run_file(&file, { text }.bytes, arguments.to_vec()).await,
            Err(Errno::EISDIR) => drop(sh.fail(&[name, b": is a directory"])),
            Err(errno) => sh.complain(&[name, b": ", errno.message().as_bytes()]),
        },
    }
    if sh.is_strict() { Err(Flow::Exit(Status::FAILURE)) } else { Ok(Status::FAILURE) }
}

pub async fn exec(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "cla:");
    let Some(name) = flags.operands.first() else {
        sh.keep_redirections = true;
        return Ok(Status::SUCCESS);
    };
    if sh.forbids(&[b"restricted"]) {
        return Ok(Status::FAILURE);
    }
    let mut argv = flags.operands.to_vec();
    argv[0] = [if flags.has(b'l') { &b"-"[..] } else { b"" }, flags.value(b'a').unwrap_or(name)].concat();
    let loaded = match sh.locate_command(name).await? {
        Some(path) => sh.load_program(&path, argv).await,
        None => {
            sh.fail(&[name, b": not found"]);
            sh.p.notice_missing(name);
            Err(Status(127))
        }
    };
    match loaded {
        Ok(program) => {
            let env = if flags.has(b'c') { Env::default() } else { sh.environment()? };
            sh.replace_with(program, env).await
        }
        Err(status) if sh.has(Flag::ExecFail) => Ok(status),
        Err(status) => Err(Flow::Exit(status)),
    }
}

pub fn caller(sh: &mut Shell, words: &Words) -> Run {
    let depth = match without_dashes(words).first() {
        None => None,
        Some(text) => match parse_number(text).and_then(|depth| usize::try_from(depth).ok()) {
            None => return Ok(sh.misuse(&[text, b": invalid number"])),
            depth => depth,
        },
    };
    let frames = sh.cx.frames.clone();
    let mut frames = frames.iter().skip(depth.unwrap_or(0));
    let Some(called) = frames.next() else {
        let is_main = depth.is_none() && sh.cx.origin == Origin::File;
        if is_main {
            sh.println("0 NULL");
        }
        return Ok(Status::from_success(is_main));
    };
    let zero = sh.state.zero.clone();
    let main = (sh.cx.origin == Origin::File).then_some((&b"main"[..], &zero[..]));
    let line = called.call_line.to_string();
    match (depth, frames.next().map(|frame| (&frame.name[..], &frame.source[..])).or(main)) {
        (None, outer) => sh.print(&[line.as_bytes(), b" ", outer.map_or(b"NULL", |outer| outer.1), b"\n"]),
        (Some(_), Some((name, source))) => sh.print(&[line.as_bytes(), b" ", name, b" ", source, b"\n"]),
        (Some(_), None) => return Ok(Status::FAILURE),
    }
    Ok(Status::SUCCESS)
}
