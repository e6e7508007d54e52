//! `getopts`. OPTIND says which word is next, and the shell's [`GetoptsCursor`] says which letter of it.

use hermitsh_kernel::Status;

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::{GetoptsCursor, Run, Target, is_identifier, parse_number};

/// What `getopts` found next.
enum Found {
    Option(u8, Option<Vec<u8>>),
    Unknown(u8),
    MissingValue(u8),
    End,
}

/// Reads the next option. It advances `index`, the position of the current word from 0, and `read`, the
/// number of its letters that have been read.
fn next(known: &[u8], words: &[Vec<u8>], index: &mut usize, read: &mut usize) -> Found {
    *index = words.len().min(*index);
    let Some([b'-', letters @ ..]) = words.get(*index).map(Vec::as_slice).filter(|word| word.len() > 1)
    else {
        return Found::End;
    };
    if letters == b"-" {
        *index += 1;
        return Found::End;
    }
    let at = if *read < letters.len() { *read } else { 0 };
    let (letter, rest) = (letters[at], &letters[at + 1..]);
    let position = known.iter().position(|&other| other == letter && letter != b':');
    let takes_value = position.is_some_and(|position| known.get(position + 1) == Some(&b':'));
    (*index, *read) = if rest.is_empty() || takes_value { (*index + 1, 0) } else { (*index, at + 1) };
    match (position, takes_value, words.get(*index)) {
        (None, ..) => Found::Unknown(letter),
        (_, false, _) => Found::Option(letter, None),
        _ if !rest.is_empty() => Found::Option(letter, Some(rest.to_vec())),
        (_, _, None) => Found::MissingValue(letter),
        (_, _, Some(value)) => {
            *index += 1;
            Found::Option(letter, Some(value.clone()))
        }
    }
}

pub async fn getopts(sh: &mut Shell, words: &Words) -> Run {
    let [known, name, given @ ..] = flags!(sh, words, "").operands else { return Ok(sh.usage()) };
    let position =
        sh.setting("OPTIND").and_then(parse_number).and_then(|number| usize::try_from(number).ok());
    let (mut index, mut read) = (position.unwrap_or(1).saturating_sub(1), sh.state.getopts.0);
    let found =
        next(known, if given.is_empty() { &sh.state.parameters } else { given }, &mut index, &mut read);
    sh.assign_name(b"OPTIND", (index + 1).to_string().into_bytes()).await?;
    sh.state.getopts = GetoptsCursor(read);

    let status = Status::from_success(!matches!(found, Found::End));
    let is_silent = known.starts_with(b":");
    let (letter, value) = match found {
        Found::Option(letter, value) => (letter, value),
        Found::End => (b'?', None),
        Found::Unknown(letter) if is_silent => (b'?', Some(vec![letter])),
        Found::MissingValue(letter) if is_silent => (b':', Some(vec![letter])),
        Found::Unknown(letter) | Found::MissingValue(letter) => {
            let problem = if matches!(found, Found::Unknown(_)) {
                "illegal option"
            } else {
                "option requires an argument"
            };
            if sh.setting("OPTERR") != Some(b"0") {
                sh.print_to(
                    2,
                    [&sh.state.zero[..], b": ", problem.as_bytes(), b" -- ", &[letter, b'\n']].concat(),
                );
            }
            (b'?', None)
        }
    };
    match value {
        Some(value) => sh.assign_name(b"OPTARG", value).await?,
        None => sh.unset(&Target::whole(b"OPTARG"))?,
    };
    if !is_identifier(name) {
        return Ok(sh.not_an_identifier(name));
    }
    Ok(if sh.assign_name(name, vec![letter]).await? { status } else { super::MISUSE })
}
