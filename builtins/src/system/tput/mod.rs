//! `tput` and `clear`: print a terminal's control sequences.
//!
//! Nothing here is a terminal, but scripts ask all the same, and their output may reach one.

mod terminals;

use bstr::ByteSlice;
use hermitsh_engines::printf;
use hermitsh_kernel::{Args, Error, Metering, Opt, Process, Result, Spec, Status};
use terminfo_lean::expand::{ExpandContext, Parameter};

use self::terminals::{Capability, Terminal};

const TERMINAL: Opt = Opt::value("T", "", "TERM", "use this terminal, not $TERM");
const KEEP_SCROLLBACK: Opt = Opt::flag("x", "", "do not clear the scrollback");
const VERSION: Opt = Opt::flag("V", "", "print the version");
const NCURSES: &str = "ncurses 6.4.20221231";

pub const SPEC: Spec = Spec::new("tput", "print a terminal's control sequences or its size")
    .operands("CAPABILITY [NUMBER]...")
    .options(&[TERMINAL, Opt::flag("S", "", "read capabilities from standard input"), KEEP_SCROLLBACK, VERSION])
    .notes(
        "Capabilities: cols lines colors; bold dim sitm ritm smul rmul smso rmso rev blink invis sgr0; setaf setab op;\n\
         clear el el1 ed; cup home cuu cud cuf cub cuu1 cud1 cuf1 cub1 hpa vpa sc rc civis cnorm; smcup rmcup bel cr.",
    )
    .version(NCURSES)
    .statuses(2, 2);

pub const CLEAR: Spec = Spec::new("clear", "print the sequence that clears a terminal")
    .options(&[TERMINAL, KEEP_SCROLLBACK, VERSION])
    .version(NCURSES);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("V") {
        return print_version(p).await;
    }
    let name = terminal_name(p, &args).ok_or_else(|| Error::new("No value for $TERM and no -T specified"))?;
    let terminal = Terminal::named(name).ok_or_else(|| unknown_terminal(name).with_status(3))?;
    if !args.has("S") {
        if args.operands.is_empty() {
            return Err(Error::usage("missing capability"));
        }
        let words: Vec<_> = args.operands.iter().map(Vec::as_slice).collect();
        return put(p, terminal, &words, &args).await;
    }
    let (mut input, mut missing) = (p.stdin()?, 0_u8);
    while let Some(line) = input.next_line(p).await? {
        p.meter().admit(line.len().saturating_mul(8))?;
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        missing = missing.saturating_add(u8::from(!put(p, terminal, &words, &args).await?.is_success()));
    }
    Ok(if missing == 0 { Status::SUCCESS } else { Status(missing.saturating_add(4)) })
}

pub async fn clear(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("V") {
        return print_version(p).await;
    }
    super::no_operands(&args)?;
    let Some(name) = terminal_name(p, &args) else {
        p.write_stderr(b"TERM environment variable not set.\n").await;
        return Ok(Status::FAILURE);
    };
    let terminal = Terminal::named(name).ok_or_else(|| unknown_terminal(name))?;
    Ok(Status::from_success(put(p, terminal, &[b"clear"], &args).await?.is_success()))
}

async fn print_version(p: &mut Process) -> Result<Status> {
    p.write(format!("{NCURSES}\n").as_bytes()).await.map(|()| Status::SUCCESS)
}

fn terminal_name<'a>(p: &'a Process, args: &'a Args) -> Option<&'a [u8]> {
    args.value("T").or(p.env().get("TERM")).filter(|name| !name.is_empty())
}

fn unknown_terminal(name: &[u8]) -> Error {
    Error::unsupported(format_args!("the terminal \"{}\"", name.as_bstr()))
        .with_hint(format!("the terminals are {}", terminals::NAMES))
}

/// Prints each capability with the numbers that follow it, up to the first one that the terminal lacks.
async fn put(p: &mut Process, terminal: Terminal, mut words: &[&[u8]], args: &Args) -> Result<Status> {
    while let Some(&name) = words.split_off_first() {
        let unknown = || {
            let error = Error::unsupported(format_args!("the capability '{}'", name.as_bstr()));
            error.with_hint("`tput --help` lists the capabilities").with_status(4)
        };
        let text = match terminal.get(name).ok_or_else(unknown)? {
            Capability::Number(number) => {
                let asked = |variable| {
                    let text = p.env().get(variable).filter(|_| !args.has("T"))?;
                    text.to_str().ok()?.parse::<u32>().ok().filter(|&size| size > 0)
                };
                let number = match name {
                    b"cols" => asked("COLUMNS").or(number),
                    b"lines" => asked("LINES").or(number).or(Some(24)),
                    _ => number,
                };
                format!("{}\n", number.map_or(-1, i64::from)).into_bytes()
            }
            Capability::Text(None) => return Ok(Status(if name == b"clear" { 2 } else { 1 })),
            Capability::Text(Some(text)) if name == b"clear" && !args.has("x") => {
                [text, terminal.text(b"E3").unwrap_or_default()].concat().into_bytes()
            }
            Capability::Text(Some(text)) => {
                let wanted = ["%p1", "%p2"].iter().filter(|parameter| text.contains(*parameter)).count();
                let numbers;
                (numbers, words) = words.split_at(wanted.min(words.len()));
                expand(text, numbers)?
            }
        };
        p.write(&text).await?;
    }
    Ok(Status::SUCCESS)
}

/// Without any numbers a string is printed as it is. What is not a number counts as 0.
fn expand(text: &str, numbers: &[&[u8]]) -> Result<Vec<u8>> {
    /// Far enough from the ends of an `i32` for the library to add and subtract.
    const LARGEST: i128 = 1 << 30;
    if numbers.is_empty() {
        return Ok(text.into());
    }
    let parameter = |word: &&[u8]| {
        let number = printf::parse_integer(word);
        Parameter::from(if number.len == word.len() {
            number.value.clamp(-LARGEST, LARGEST) as i32
        } else {
            0
        })
    };
    let parameters: Vec<_> = numbers.iter().map(parameter).collect();
    ExpandContext::new().expand(text.as_bytes(), &parameters).map_err(|error| Error::new(error.to_string()))
}
