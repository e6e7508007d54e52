//! Patterns by example, and the two matchers against each other.

use super::*;
use crate::Unmetered;
use crate::metering::FixedWork;

const EXTGLOB: Options =
    Options { extglob: true, nocase: false, pathname: false, leading_period: false, bytes: false };

fn glob(pattern: &str, options: Options) -> Glob {
    Glob::new(pattern.as_bytes(), options, &Unmetered).unwrap()
}

#[test]
fn whole_matches() {
    let files = Options { pathname: true, leading_period: true, ..EXTGLOB };
    for (pattern, options, yes, no) in [
        ("*.ts", EXTGLOB, "a/b.ts", "b.tsx"),
        ("a*a", EXTGLOB, "aa", "a"),
        ("?[!a-c][]]", EXTGLOB, "éd]", "éb]"),
        (r"\*[[:upper:]\]-]", EXTGLOB, "*É", "aÉ"),
        ("[a", EXTGLOB, "[a", "a"),
        ("+(ab|c)?(x)", EXTGLOB, "abcabx", "x"),
        ("!(*.o|*.a)", EXTGLOB, "x.c", "x.o"),
        ("@(a", EXTGLOB, "@(a", "a"),
        ("É*[x-z]", Options { nocase: true, ..EXTGLOB }, "éaY", "eay"),
        ("*/*.c", files, "a/b.c", "a/b/c.c"),
        ("*/*", files, "a/b", "a/.b"),
        ("@(.a|*b)", files, ".a", ".b"),
    ] {
        assert_eq!(glob(pattern, options).matches(yes.as_bytes(), &Unmetered), Ok(true), "{pattern}");
        assert_eq!(glob(pattern, options).matches(no.as_bytes(), &Unmetered), Ok(false), "{pattern}");
    }
}

#[test]
fn a_group_around_a_pattern_changes_nothing() {
    let pieces = ["a", "é", "*", "?", "[!a]"];
    for code in 0..pieces.len().pow(4) {
        let pattern: String =
            (0..4).map(|place| pieces[code / pieces.len().pow(place) % pieces.len()]).collect();
        let globs = [glob(&pattern, EXTGLOB), glob(&format!("@({pattern})"), EXTGLOB)];
        for text in [&b""[..], "aéaéa".as_bytes(), "ébaaéé".as_bytes(), b"a\xffa"] {
            let [plain, grouped] = globs.each_ref().map(|glob| {
                let ends =
                    |greed| (glob.prefix(text, greed, &Unmetered), glob.suffix(text, greed, &Unmetered));
                let found = glob.find_at(text, 0, &Unmetered);
                (glob.matches(text, &Unmetered), found, ends(Greed::Shortest), ends(Greed::Longest))
            });
            assert_eq!(plain, grouped, "{pattern}");
        }
    }
}

#[test]
fn long_subjects_take_linear_work() {
    let text = vec![b'a'; 10_000];
    for pattern in ["*a*a*a*a*a*a*b", "a*b", "+(a)b", "*(a|aa)b", "*!(b)b"] {
        let (glob, meter) = (glob(pattern, EXTGLOB), FixedWork::new(1_000_000));
        assert_eq!(glob.prefix(&text, Greed::Longest, &meter), Ok(None), "{pattern}");
        assert_eq!(glob.suffix(&text, Greed::Longest, &meter), Ok(None), "{pattern}");
        assert_eq!(glob.find_at(&text, 0, &meter), Ok(None), "{pattern}");
    }
}

#[test]
fn magic_and_escaping() {
    assert!(has_magic(b"a[bc]", false) && has_magic(b"@(a)", true));
    assert!(!has_magic(br"[ a\* @(a)", false));
    let mut pattern = Vec::new();
    escape(br"a*[\", &mut pattern);
    assert_eq!(unescape(&pattern), br"a*[\");
}
