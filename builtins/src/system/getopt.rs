//! `getopt`, from util-linux: put a script's arguments in a form that is easy to loop over.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Metering, Opt, Parsing, Process, Result, Spec, Status, Stop};

pub const SPEC: Spec =
    Spec::new("getopt", "parse options for a script, and print them normalized and quoted")
        .operands("[OPTSTRING] [--] PARAMETER...")
        .options(&[
            Opt::value(
                "o",
                "options",
                "OPTSTRING",
                "the short options; : follows one with a value, :: an optional one",
            ),
            Opt::value("l", "longoptions", "LIST", "the long options, likewise, with commas between"),
            Opt::value("n", "name", "NAME", "the name to report errors under"),
            Opt::flag("a", "alternative", "let long options start with one dash"),
            Opt::flag("q", "quiet", "report no errors"),
            Opt::flag("Q", "quiet-output", "print nothing"),
            Opt::flag("u", "unquoted", "do not quote"),
            Opt::value("s", "shell", "SHELL", "quote for sh or bash"),
            Opt::flag("T", "test", "exit with status 4"),
        ])
        .parsing(Parsing::OptionsFirst)
        .version("getopt from util-linux 2.38.1")
        .rewrite(|words| {
            // The traditional form, `getopt ab: "$@"`.
            if words.first().is_some_and(|first| !first.starts_with(b"-")) {
                let letters = words.remove(0);
                words.splice(
                    ..0,
                    [b"-uo".into(), letters.trim_start_with(|letter| letter == '+').into(), b"--".into()],
                );
            }
        })
        .statuses(2, 2);

/// A name, and how many colons follow it: 1 for a value, 2 for an optional one.
type Known<'a> = (&'a [u8], usize);

struct Parser<'a> {
    letters: &'a [u8],
    longs: Vec<Known<'a>>,
    is_alternative: bool,
    is_quoting: bool,
    words: std::slice::Iter<'a, Vec<u8>>,
    out: Vec<u8>,
    /// One to a line.
    errors: Vec<u8>,
    name: &'a [u8],
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("T") {
        return Ok(Status(4));
    }
    if let Some(shell) = args.value("s").filter(|shell| !matches!(*shell, b"sh" | b"bash")) {
        return Err(Error::unsupported(format_args!("quoting for {}", shell.as_bstr())));
    }
    let mut words = args.operands.iter();
    let all_letters = args
        .value("o")
        .or_else(|| words.next().map(Vec::as_slice))
        .ok_or_else(|| Error::usage("missing optstring argument"))?;
    let letters = all_letters.strip_prefix(b"+").or(all_letters.strip_prefix(b"-")).unwrap_or(all_letters);
    let longs = args
        .values("l")
        .flat_map(|list| list.split(|byte| b", \t\n".contains(byte)))
        .filter(|long| !long.is_empty());
    let longs = longs
        .map(|long| (long.trim_end_with(|letter| letter == ':'), long))
        .map(|(name, long)| (name, long.len() - name.len()));
    let mut parser = Parser {
        letters,
        longs: longs.collect(),
        is_alternative: args.has("a"),
        is_quoting: !args.has("u"),
        words,
        out: Vec::new(),
        errors: Vec::new(),
        name: args.value("n").unwrap_or(b"getopt"),
    };
    parser.parse(
        all_letters.starts_with(b"+") || p.env().get("POSIXLY_CORRECT").is_some(),
        all_letters.starts_with(b"-"),
        p.meter(),
    )?;
    if !args.has("q") && !letters.starts_with(b":") {
        p.write_stderr(&parser.errors).await;
    }
    if !args.has("Q") {
        p.write(&[&parser.out[..], b"\n"].concat()).await?;
    }
    Ok(Status::from_success(parser.errors.is_empty()))
}

impl<'a> Parser<'a> {
    fn parse(&mut self, stops_at_operand: bool, keeps_order: bool, meter: &dyn Metering) -> Result<(), Stop> {
        let mut operands = Vec::new();
        while let Some(word) = self.words.next() {
            meter.spend(
                word.len().saturating_mul(1 + self.letters.len() / 64).saturating_add(self.longs.len()),
            )?;
            meter.admit(
                word.len()
                    .saturating_mul(64 + self.name.len())
                    .saturating_add(self.out.len() + self.errors.len()),
            )?;
            match &word[..] {
                b"--" => break,
                [b'-', b'-', long @ ..] => self.long("--", long),
                [b'-', rest @ ..] if self.is_long(rest) => self.long("-", rest),
                [b'-', cluster @ ..] if !cluster.is_empty() => self.cluster(cluster),
                _ if keeps_order => self.value(word),
                _ => {
                    operands.push(word);
                    if stops_at_operand {
                        break;
                    }
                }
            }
        }
        self.out.extend(b" --");
        operands.into_iter().chain(self.words.clone()).for_each(|operand| self.value(operand));
        Ok(())
    }

    /// Whether a word with one dash is read as a long option.
    fn is_long(&self, word: &[u8]) -> bool {
        let name = word.split_str("=").next().unwrap_or_default();
        let is_known = word.len() > 1 && self.longs.iter().any(|(long, _)| long.starts_with(name));
        self.is_alternative && word.first().is_some_and(|first| is_known || !self.letters.contains(first))
    }

    fn complain(&mut self, message: String) {
        self.errors.extend([self.name, b": ", message.as_bytes(), b"\n"].concat());
    }

    fn value(&mut self, text: &[u8]) {
        self.out.push(b' ');
        self.out.extend(if self.is_quoting {
            [b"'", &text.replace("'", "'\\''")[..], b"'"].concat()
        } else {
            text.into()
        });
    }

    /// Answers false if a value is needed and there is none.
    fn option(&mut self, dashes: &str, (name, colons): Known<'_>, attached: Option<&'a [u8]>) -> bool {
        let value = match colons {
            0 => None,
            1 if let Some(value) = attached.or_else(|| self.words.next().map(Vec::as_slice)) => Some(value),
            1 => return false,
            _ => Some(attached.unwrap_or_default()),
        };
        self.out.extend([b" ", dashes.as_bytes(), name].concat());
        value.into_iter().for_each(|value| self.value(value));
        true
    }

    fn cluster(&mut self, mut cluster: &'a [u8]) {
        while let Some((letter, rest)) = cluster.split_at_checked(1) {
            let Some(position) = self.letters.find(letter).filter(|_| letter != b":") else {
                self.complain(format!("invalid option -- '{}'", letter.as_bstr()));
                cluster = rest;
                continue;
            };
            let colons = self.letters[position + 1..].iter().take_while(|&&byte| byte == b':').count();
            if !self.option("-", (letter, colons), Some(rest).filter(|rest| !rest.is_empty())) {
                self.complain(format!("option requires an argument -- '{}'", letter.as_bstr()));
            }
            cluster = if colons > 0 { b"" } else { rest };
        }
    }

    fn long(&mut self, dashes: &str, word: &'a [u8]) {
        let (name, attached) =
            word.split_once_str("=").map_or((word, None), |(name, value)| (name, Some(value)));
        let exact = self.longs.iter().any(|(long, _)| *long == name);
        let fits = |(long, _): &Known<'_>| if exact { *long == name } else { long.starts_with(name) };
        let candidates: Vec<_> =
            self.longs.iter().copied().filter(fits).take(if exact { 1 } else { usize::MAX }).collect();
        let show = |name: &[u8]| format!("'{dashes}{}'", name.as_bstr());
        let error = match candidates[..] {
            [] => format!("unrecognized option {}", show(word)),
            [(long, 0)] if attached.is_some() => format!("option {} doesn't allow an argument", show(long)),
            [known] if self.option("--", known, attached) => return,
            [(long, _)] => format!("option {} requires an argument", show(long)),
            _ => {
                let list: Vec<_> = candidates.iter().map(|(long, _)| show(long)).collect();
                format!("option {} is ambiguous; possibilities: {}", show(word), list.join(" "))
            }
        };
        self.complain(error);
    }
}
