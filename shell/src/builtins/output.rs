//! `echo` and `printf`.

use hermitsh_engines::escape::{self, Dialect};
use hermitsh_engines::printf;
use hermitsh_kernel::Status;

use super::flags::flags;
use super::{MISUSE, Words};
use crate::shell::Shell;
use crate::state::{Flag, Run};

/// Whether `echo` takes a leading word as options: a `-` followed only by the letters `n`, `e` and `E`.
pub fn is_echo_option(word: &[u8]) -> bool {
    matches!(word, [b'-', letters @ ..] if !letters.is_empty() && letters.iter().all(|letter| b"neE".contains(letter)))
}

/// What `echo` prints for these arguments, options included. `escapes` says whether `-e` is the default.
pub fn echo_text(mut words: &Words, mut escapes: bool, dialect: Dialect) -> Vec<u8> {
    let mut newline = true;
    while let [word, rest @ ..] = words
        && is_echo_option(word)
    {
        let letters = &word[1..];
        newline &= !letters.contains(&b'n');
        escapes = letters.iter().rfind(|&&letter| letter != b'n').map_or(escapes, |&letter| letter == b'e');
        words = rest;
    }
    echo_words(words, escapes.then_some(dialect), newline)
}

/// What `echo` prints for the words after its options. With `escapes`, they are decoded, and `\c` ends the
/// output.
pub fn echo_words(words: &Words, escapes: Option<Dialect>, newline: bool) -> Vec<u8> {
    let mut text = Vec::with_capacity(words.iter().map(|word| word.len() + 1).sum());
    for (index, word) in words.iter().enumerate() {
        if index > 0 {
            text.push(b' ');
        }
        match escapes {
            None => text.extend_from_slice(word),
            Some(dialect) if escape::decode(word, dialect, &mut text) => {}
            Some(_) => return text,
        }
    }
    text.extend(newline.then_some(b'\n'));
    text
}

pub fn echo(sh: &mut Shell, words: &Words) -> Run {
    sh.print(&[&echo_text(words, sh.has(Flag::XpgEcho), Dialect::Echo)]);
    Ok(Status::SUCCESS)
}

pub async fn printf(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "v:");
    if let Some(name) = flags.value(b'v').filter(|name| sh.split_operand(name).is_none()) {
        sh.not_an_identifier(name);
        return Ok(MISUSE);
    }
    let [format, arguments @ ..] = flags.operands else { return Ok(sh.usage()) };
    let time = |format: &[u8], seconds| match seconds {
        -1 => sh.format_time(format, sh.p.now().seconds),
        -2 => sh.format_time(format, sh.state.generators.started),
        _ => sh.format_time(format, seconds),
    };
    let is_utf8 = || !sh.in_c_locale();
    let mut outcome = printf::run(format, arguments, printf::Dialect::Bash(&time), &is_utf8, sh.meter())?;
    let mut written = 0;
    for diagnostic in &outcome.diagnostics {
        if !flags.has(b'v') {
            sh.print(&[&outcome.output[std::mem::replace(&mut written, diagnostic.after)..diagnostic.after]]);
        }
        sh.fail(&[&diagnostic.message]);
    }
    for (name, count) in outcome.counts {
        outcome.failed |= !sh.assign_reference(&name, count.to_string().into_bytes()).await?;
    }
    match flags.value(b'v') {
        None => sh.print(&[&outcome.output[written..]]),
        Some(name) => {
            outcome.output.truncate(memchr::memchr(0, &outcome.output).unwrap_or(usize::MAX));
            outcome.failed |= !sh.assign_reference(name, outcome.output).await?;
        }
    }
    Ok(Status::from_success(!outcome.failed))
}
