//! Each syntax by example, and the engines against one another.

use super::Syntax::*;
use super::*;
use crate::Unmetered;
use crate::metering::FixedWork;

fn compile(syntax: Syntax, pattern: &str) -> Result<Regex, Error> {
    Regex::new(pattern.as_bytes(), &Options::new(syntax), &Unmetered)
}

/// The match and its groups, separated by commas.
fn groups(syntax: Syntax, pattern: &str, text: &str) -> Option<String> {
    let regex = compile(syntax, pattern).unwrap();
    let mut captures = Captures::default();
    regex.captures_at(text.as_bytes(), 0, &mut captures, &Unmetered).unwrap()?;
    let parts = (0..=regex.group_count()).map(|group| captures.get(group).map_or("-", |span| &text[span]));
    Some(parts.collect::<Vec<_>>().join(","))
}

#[test]
fn matches_in_each_syntax() {
    for (syntax, pattern, text, expected) in [
        (Extended, "a|ab|abc", "xabcd", "abc"),
        (Extended, "a?(ab)?", "ab", "ab,ab"),
        (Extended, "(a*)*b", "aab", "aab,aa"),
        (Extended, "(x)|(y)", "y", "y,-,y"),
        (Extended, "[[:alpha:]]+\\>", "1 héé2 naïve", "naïve"),
        (Extended, "(.*)é(.)", "aébéü", "aébéü,aéb,ü"),
        (Basic, r"*a+\(b\{2\}\)\1$", "*a+bbbb", "*a+bbbb,bb"),
        (GrepExtended, "a{x|b{,2}c", "bbbc", "bbc"),
        (Awk, r"[^\n]*\t\x41", "a\nb\tA", "b\tA"),
        (Awk, r"\y[\]a]+\/", "a]/", "a]/"),
        (Emacs, r".*\.\(c\|h+\)", "a.hh", "a.hh,hh"),
        (Fixed, "a.c", "abc a.c", "a.c"),
        (Perl, "a|ab", "ab", "a"),
        (Perl, r"(?<=id=)\d+?(?!\d)", "x1 id=42", "42"),
        (Perl, r"(?i)k: \K(?<v>\w+) \k<v>", "K: ab AB", "ab AB,ab"),
        (Perl, r"\((?:[^()]++|(?R))*\)", "((a)(b)) c)", "((a)(b))"),
        (Perl, r#""[^"]*"(*SKIP)(*F)|\w+"#, "\"a b\" c", "c"),
        (Oniguruma, r"(?x) \w+ \p{Lu} # comment", "-éÉ", "éÉ"),
        (Rust, r"(?P<n>[\w&&[^\d]]+)\b", "12 é_", "é_,é_"),
    ] {
        assert_eq!(groups(syntax, pattern, text).as_deref(), Some(expected), "{syntax:?} {pattern}");
    }
}

#[test]
fn errors_use_the_real_words() {
    for (syntax, pattern, message) in [
        (Basic, r"\(a", r"Unmatched ( or \("),
        (Basic, r"a\{1", r"Unmatched \{"),
        (Extended, "*a", "Invalid preceding regular expression"),
        (Extended, r"(a)\2", "Invalid back reference"),
        (Extended, "[b-a]", "Invalid range end"),
        (Extended, "((a{1,1000}){1,1000}){1,1000}", "Regular expression too big"),
        (Perl, "(?<=a+)", "lookbehind assertion is not fixed length"),
        (Oniguruma, "(", "end pattern with unmatched parenthesis"),
    ] {
        assert_eq!(compile(syntax, pattern).unwrap_err(), Error::invalid(message), "{pattern}");
    }
}

#[test]
fn blow_up_patterns_take_linear_work() {
    let text = "a".repeat(20_000) + "!";
    for pattern in ["^(a+)+$", "(a|aa)+$", "^(a*)*$", "a*a*a*a*[bc]", r"^(\w+\s?)+$", "(a?){30}a{30}$"] {
        for syntax in [Extended, Perl] {
            let regex = compile(syntax, pattern).unwrap();
            assert_eq!(regex.find_at(text.as_bytes(), 0, &FixedWork::new(8_000_000)), Ok(None), "{pattern}");
        }
    }
}

#[test]
fn context_around_a_word_is_tried_only_near_it() {
    let filler = "é;".repeat(100_000);
    let text = format!("{filler}token{filler}");
    for syntax in [Extended, Perl, Rust] {
        let regex = compile(syntax, ".{0,99}token.{0,4}").unwrap();
        let found = regex.find_at(text.as_bytes(), 0, &FixedWork::new(200_000)).unwrap().unwrap();
        assert_eq!(&text[found], format!(";{}tokené;é;", "é;".repeat(49)));
    }
}

#[test]
fn exponential_backreferences_stop_with_the_fuel() {
    let regex = compile(Perl, r"^(a+)+\1$").unwrap();
    let text = "a".repeat(60) + "!";
    assert_eq!(regex.is_match(text.as_bytes(), &FixedWork::new(100_000)), Err(Stop));
}

#[test]
fn long_lists_of_words() {
    let words: Vec<String> = (0..500).map(|number| format!("w{}", number * 7)).collect();
    let options = Options { extent: Extent::Word, ..Options::new(Fixed) };
    let regex = Regex::any_of(&words, &options, &Unmetered).unwrap();
    assert_eq!(regex.find_at(b"w71 w700 w7", 0, &Unmetered), Ok(Some(4..8)));
    assert_eq!(regex.find_line(b"w1\nw2 w14\nw3", 0, b'\n', &Unmetered), Ok(Some(3..9)));
}

#[test]
fn a_list_of_words_keeps_its_order_of_preference() {
    let words: Vec<String> =
        [123, 1, 12].into_iter().chain(100..200).map(|number| format!("w{number}")).collect();
    let options = Options { ignore_case: true, ..Options::new(Rust) };
    let regex = Regex::any_of(&words, &options, &Unmetered).unwrap();
    assert_eq!(regex.find_at(b"W123", 0, &Unmetered), Ok(Some(0..4)));
    assert_eq!(regex.find_at(b"W124", 0, &Unmetered), Ok(Some(0..2)));
}

/// A pattern that has seen much text has accelerators, and must answer as a fresh one does.
#[test]
fn accelerators_change_no_answer() {
    let pieces = [
        "a", "b", "é", ".", "[ab]", "[^a]", r"\w", r"\b", "^", "$", "(a|bé)", "(ab)", "*", "+", "?", "|", " ",
    ];
    let mut seed = 1u32;
    let mut pick = |choices: &[&str], count: usize| -> String {
        let mut next = || {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            choices[(seed >> 16) as usize % choices.len()]
        };
        (0..count).map(|_| next()).collect()
    };
    let filler = vec![b'-'; 70_000];
    for round in 0..120 {
        let (syntax, pattern) = (if round % 2 == 0 { Extended } else { Perl }, pick(&pieces, 5));
        let Ok(hot) = compile(syntax, &pattern) else { continue };
        hot.is_match(&filler, &Unmetered).unwrap();
        for _ in 0..20 {
            let text = pick(&["a", "b", "é", " ", "ab"], 6);
            let expected =
                compile(syntax, &pattern).unwrap().find_at(text.as_bytes(), 0, &Unmetered).unwrap();
            assert_eq!(hot.is_match(text.as_bytes(), &Unmetered), Ok(expected.is_some()), "{pattern} {text}");
            assert_eq!(hot.find_at(text.as_bytes(), 0, &Unmetered), Ok(expected), "{pattern} {text}");
        }
    }
}
