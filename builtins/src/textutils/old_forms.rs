//! Help with the forms that predate `getopt`, such as `fold -40` and `sort +1`, which are rewritten before parsing.

use hermitsh_kernel::{Opt, Spec, Takes};

/// The indexes of the words before `--` that are not the value of an option.
pub fn free_words(spec: &Spec, words: &[Vec<u8>]) -> Vec<usize> {
    let (mut free, mut index) = (Vec::new(), 0);
    while let Some(word) = words.get(index).filter(|word| *word != b"--") {
        free.push(index);
        index += 1 + usize::from(takes_next_word(spec, word));
    }
    free
}

fn takes_next_word(spec: &Spec, word: &[u8]) -> bool {
    let needs_value = |option: &Opt| matches!(option.takes, Takes::Value(_));
    match word {
        [b'-', b'-', name @ ..] => {
            let mut named = spec.options.iter().filter(|option| option.long.as_bytes().starts_with(name));
            named
                .clone()
                .find(|option| option.long.len() == name.len())
                .or(named.next())
                .is_some_and(needs_value)
        }
        [b'-', letters @ ..] => {
            // The first letter that can have a value takes the rest of the word as one.
            let valued = letters.iter().enumerate().find_map(|(index, letter)| {
                let option = spec.short_option(*letter)?;
                (option.takes != Takes::Nothing).then_some((index, option))
            });
            valued.is_some_and(|(index, option)| index + 1 == letters.len() && needs_value(option))
        }
        _ => false,
    }
}

/// Rewrites the old form `-8` as `{option}8`.
pub fn spell_out_number(spec: &Spec, words: &mut [Vec<u8>], option: &str) {
    for index in free_words(spec, words) {
        if matches!(words[index][..], [b'-', b'0'..=b'9', ..]) {
            words[index].splice(..1, option.bytes());
        }
    }
}

/// The decimal digits that start `text`, and the rest.
pub fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
