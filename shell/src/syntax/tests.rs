//! What script cases cannot see: streaming, bounds on nesting and work, and robustness to any bytes.

use std::sync::atomic::{AtomicUsize, Ordering};

use bstr::ByteSlice;
use hermitsh_engines::{Metering, Unmetered};

use super::*;

/// Prints each command of the script, and the first error.
fn reprint(script: &str, options: Options) -> String {
    let mut parser = Parser::of(script, 1);
    let mut lines = Vec::new();
    loop {
        match parser.next_command(options, &Unmetered) {
            Ok(Next::Command(list)) => {
                lines.extend(
                    list.items.iter().map(|item| print::chain(&item.chain, &Unmetered).unwrap().to_string()),
                );
                continue;
            }
            Ok(_) => {}
            Err(Error::Syntax(error)) => {
                lines.push(format!("{}: {}", error.diagnostics[0].line, error.diagnostics[0].message));
            }
            Err(error) => lines.push(format!("{error:?}")),
        }
        return lines.join("\n");
    }
}

fn printed(script: &str) -> String {
    reprint(script, Options::default())
}

#[test]
fn reads_what_brush_alone_gets_wrong() {
    for (script, expected) in [
        ("cat <<EOF > \"${d}/f\"\nx\nEOF", "cat <<EOF > \"${d}/f\"\nx\nEOF\n"),
        ("echo \"$(cat <<'E'\n) \" `\nE\n)\"", "echo \"$(cat <<'E'\n) \" `\nE\n)\""),
        ("( (echo a) )", "( ( echo a ) )"),
        ("((echo a); b)", "( ( echo a ); b )"),
        ("{fd}>f x=<(ls) c --a=<(ls)", "x=<(ls) c --a=<(ls) {fd}> f"),
        ("[[ a =~ (a   b)|(#a) ]]", "[[ a =~ (a   b)|(#a) ]]"),
        ("echo 99999999999>f ~99999999999999999999", "echo 99999999999 ~99999999999999999999 > f"),
        ("for ((;;)) { a; }", "for ((1; 1; 1))\ndo\n    a;\ndone"),
        ("select x; do a; done", "select x in \"$@\";\ndo\n    a;\ndone"),
        ("echo $(case a in a) b; esac)", "echo $(case a in \n    a)\n        b\n    ;;\nesac)"),
    ] {
        assert_eq!(printed(script), expected);
    }
}

#[test]
fn reports_the_first_error_after_the_commands_before_it() {
    for (script, expected) in [
        ("a\nif b", "a\n3: syntax error: unexpected end of file"),
        ("if a\nelse\nb\nfi", "2: syntax error near unexpected token `else'"),
        ("while a; do b; do", "1: syntax error near unexpected token `do'"),
        ("if ; then echo \"", "1: syntax error near unexpected token `;'"),
        ("a\necho 'b\nc", "a\n2: unexpected EOF while looking for matching `''"),
        ("{ a; } b", "1: syntax error near unexpected token `b'"),
        ("a | ! b", "1: syntax error near unexpected token `!'"),
    ] {
        assert_eq!(printed(script), expected);
    }
}

#[test]
fn waits_for_a_whole_command_and_consumes_no_more() {
    let mut parser = Parser::new(1);
    for piece in ["# note\n", "if a; th", "en cat <<E\n", "x\n", "E\n", "fi \\\n", "&& \n"] {
        parser.push(piece.as_bytes());
        assert!(
            matches!(parser.next_command(Options::default(), &Unmetered), Ok(Next::NeedsInput)),
            "{piece}"
        );
    }
    parser.push(b"b\ndata\n");
    assert!(matches!(parser.next_command(Options::default(), &Unmetered), Ok(Next::Command(_))));
    assert_eq!((parser.line(), parser.rest()), (8, &b"data\n"[..]));
    parser.finish();
    assert!(matches!(parser.next_command(Options::default(), &Unmetered), Ok(Next::Command(_))));
    assert!(matches!(parser.next_command(Options::default(), &Unmetered), Ok(Next::End)));
}

struct Table;

impl Aliases for Table {
    fn get(&self, name: &[u8]) -> Option<&[u8]> {
        Some(match name {
            b"a" => b"b 1",
            b"b" => b"a 2",
            b"sudo" => b"run ",
            b"open" => b"{",
            b"two" => b"x\ny",
            b"say" => b"echo \"",
            _ => return None,
        })
    }
}

#[test]
fn aliases_splice_text() {
    let options = Options { aliases: Some(&Table), ..Options::default() };
    assert_eq!(reprint("a a; v=1 sudo a a; \\a", options), "a 2 1 a\nv=1 run a 2 1 a\n\\a");
    assert_eq!(reprint("open two z; }\ntwo\nsay hi\"", options), "{ x; y z; }\nx\ny\necho \" hi\"");
    assert_eq!(reprint(&format!("{}fi", "two\n".repeat(200)), options).lines().last().unwrap()[..4], *"201:");
}

#[derive(Default)]
struct Counting(AtomicUsize);

impl Metering for Counting {
    fn spend(&self, work: usize) -> Result<(), Stop> {
        if self.0.fetch_add(work, Ordering::Relaxed) < 5_000_000 { Ok(()) } else { Err(Stop) }
    }

    fn admit(&self, bytes: usize) -> Result<(), Stop> {
        if bytes < 1 << 28 { Ok(()) } else { Err(Stop) }
    }

    fn descend(&self) -> Result<(), Stop> {
        Ok(())
    }
}

#[test]
fn nesting_is_bounded_and_never_exponential() {
    let check = || {
        for (opener, closer) in [
            ("( ", ")"),
            ("{ ", ";}"),
            ("$(", ")"),
            ("$((", ") )"),
            ("${a:-", "}"),
            ("\"${a[", "]}\""),
            ("case a in a) ", ";esac"),
        ] {
            let parse =
                |script: String| Parser::of(script, 1).next_command(Options::default(), &Counting::default());
            let closed = format!("{}a{}", opener.repeat(60), closer.repeat(60));
            assert!(matches!(parse(closed), Ok(Next::Command(_))), "{opener}");
            assert!(matches!(parse(opener.repeat(60)), Err(Error::Syntax(_))), "{opener}");
            assert!(matches!(parse(opener.repeat(100_000)), Err(Error::TooDeep)), "{opener}");
        }
    };
    #[allow(clippy::disallowed_types, reason = "the test needs a large stack")]
    std::thread::Builder::new().stack_size(16 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_long_list_keeps_its_order() {
    let commands: Vec<String> = (0..3000).map(|index| format!("! a{index} | b && c")).collect();
    let body = commands.join("; ");
    assert_eq!(printed(&format!("{{ {body}; }}")), format!("{{ {body}; }}"));
    assert_eq!(printed(&body), commands.join("\n"));
}

fn braces(text: &str) -> Result<String, Error> {
    let word = parse_word(text.as_bytes(), Options::default(), &Unmetered)?;
    let results =
        expand_braces(&word, Options::default(), &Counting::default())?.into_iter().map(
            |result| match result {
                Alternative::Plain(text) | Alternative::Word(ast::Word { raw: text, .. }) => text.to_string(),
            },
        );
    Ok(results.collect::<Vec<_>>().join(" "))
}

#[test]
fn braces_expand_as_text() {
    for (word, expected) in [
        ("{$a,b}_{c,d}", "$a_c $a_d b_c b_d"),
        ("{a,{b,c}d}e", "ae bde cde"),
        ("{a}b,c}", "a}b c"),
        ("{x}{1..2}", "{x}1 {x}2"),
        ("{-02..4..3}{c..a..2}", "-02c -02a 001c 001a 004c 004a"),
        ("{'a,b',${c,}}", "'a,b' ${c,}"),
        ("{1..a}{,}", "{1..a} {1..a}"),
    ] {
        assert_eq!(braces(word).unwrap(), expected);
    }
    assert_eq!(braces("{1..1000000000}"), Err(Error::Stop(Stop)));
}

#[test]
fn arithmetic_fails_where_bash_does() {
    for (text, expected) in [
        ("1 +", "1 +: syntax error: operand expected (error token is \"+\")"),
        ("1+08+1", "1+08: value too great for base (error token is \"08\")"),
        ("1.5", "1.5: syntax error: invalid arithmetic operator (error token is \".5\")"),
        (" a b ", "a b : syntax error in expression (error token is \"b \")"),
        ("1=2", "1=2: attempted assignment to non-variable (error token is \"=2\")"),
        ("0 && (1", "0 && (1: missing `)' (error token is \"1\")"),
    ] {
        let program = arith::compile(text.as_bytes(), &Unmetered).unwrap();
        assert!(
            matches!(program.ops.last(), Some(arith::Op::Fail(message)) if message == expected),
            "{program:?}"
        );
    }
}

#[test]
fn no_soup_of_tokens_panics() {
    let pieces: Vec<&[u8]> = b"a b two say open sudo = =( ( ) (( )) $ $( $(( ${ ${# ${! } { [ ] [[ ]] ' \" ` \\ \\\n \n $' \
        ; ;; & | < > << <<- <( >& - : / , .. ~ # @ ! 1 + ? \xff if then fi for in do done case esac function coproc"
        .split_str(" ")
        .chain([&b" "[..]; 12])
        .collect();
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for round in 0..10_000 {
        let text: Vec<u8> = (0..=below(14)).flat_map(|_| pieces[below(pieces.len())]).copied().collect();
        let options = Options { aliases: Some(&Table), extglob: round % 2 == 0, posix: round % 3 == 0 };
        let mut parser = Parser::of(text.clone(), 1);
        let ends = (0..=text.len() + 1).any(|_| match parser.next_command(options, &Unmetered) {
            Ok(Next::Command(list)) => print::chain(&list.items[0].chain, &Unmetered).is_err(),
            outcome => matches!(outcome, Ok(Next::End)),
        });
        assert!(ends, "{:?}", text.as_bstr());
        let word = parse_word(&text, options, &Unmetered).unwrap();
        assert_ne!(expand_braces(&word, options, &Unmetered).err(), Some(Error::TooDeep));
        assert_ne!(parse_array(&text, options, &Unmetered).err(), Some(Error::TooDeep));
        assert!(
            parse_text(&text, options, &Unmetered).is_ok()
                && parse_reference(&text, options, &Unmetered).is_ok()
        );
        assert!(!arith::compile(&text, &Unmetered).unwrap().ops.is_empty());
    }
}
