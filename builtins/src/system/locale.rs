//! `locale`: describe the locale. There are two, which differ only in their character set.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("locale", "print the locale's settings, or the values of its keywords")
    .operands("[KEYWORD]...")
    .options(&[
        Opt::flag("a", "all-locales", "list the locales"),
        Opt::flag("c", "category-name", "print the category of each keyword"),
        Opt::flag("k", "keyword-name", "print each as KEYWORD=VALUE"),
        Opt::refused("m", "charmaps", "`iconv -l` lists the character sets"),
        Opt::refused("v", "verbose", ""),
    ])
    .notes("Any locale but C and POSIX is taken to be C.UTF-8.")
    .version("locale (GNU libc) 2.36");

const CATEGORIES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME LC_ADDRESS \
                          LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION";

/// A category, a keyword and its value.
const KEYWORDS: &[(&str, &str, &str)] = &[
    ("LC_NUMERIC", "decimal_point", "."),
    ("LC_NUMERIC", "thousands_sep", ""),
    ("LC_NUMERIC", "grouping", "-1"),
    ("LC_TIME", "abday", "Sun;Mon;Tue;Wed;Thu;Fri;Sat"),
    ("LC_TIME", "day", "Sunday;Monday;Tuesday;Wednesday;Thursday;Friday;Saturday"),
    ("LC_TIME", "abmon", "Jan;Feb;Mar;Apr;May;Jun;Jul;Aug;Sep;Oct;Nov;Dec"),
    (
        "LC_TIME",
        "mon",
        "January;February;March;April;May;June;July;August;September;October;November;December",
    ),
    ("LC_TIME", "am_pm", "AM;PM"),
    ("LC_TIME", "d_t_fmt", "%a %b %e %H:%M:%S %Y"),
    ("LC_TIME", "d_fmt", "%m/%d/%y"),
    ("LC_TIME", "t_fmt", "%H:%M:%S"),
    ("LC_TIME", "t_fmt_ampm", "%I:%M:%S %p"),
    ("LC_TIME", "date_fmt", "%a %b %e %H:%M:%S %Z %Y"),
    ("LC_TIME", "first_weekday", "1"),
    ("LC_MONETARY", "currency_symbol", ""),
    ("LC_MESSAGES", "yesexpr", "^[yY]"),
    ("LC_MESSAGES", "noexpr", "^[nN]"),
    ("LC_MESSAGES", "yesstr", ""),
    ("LC_MESSAGES", "nostr", ""),
];

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("a") {
        p.write(b"C\nC.utf8\nPOSIX\n").await?;
    } else if args.operands.is_empty() {
        p.write(&settings(p)).await?;
    } else {
        for name in &args.operands {
            p.write(describe(p, &name.to_str_lossy(), &args)?.as_bytes()).await?;
        }
    }
    Ok(Status::SUCCESS)
}

/// A category's value is in quotes if it comes from another variable.
fn settings(p: &Process) -> Vec<u8> {
    let value = |name| p.env().get(name).unwrap_or_default();
    let line = |name: &str, value: &[u8]| [name.as_bytes(), b"=", &value.replace(" ", "\\ "), b"\n"].concat();
    let implied =
        [value("LC_ALL"), value("LANG")].into_iter().find(|name| !name.is_empty()).unwrap_or(b"POSIX");
    let mut text = [line("LANG", value("LANG")), line("LANGUAGE", value("LANGUAGE"))].concat();
    for category in CATEGORIES.split_whitespace() {
        text.extend(match p.env().get(category) {
            Some(own) if value("LC_ALL").is_empty() => line(category, own),
            _ => [category.as_bytes(), b"=\"", implied, b"\"\n"].concat(),
        });
    }
    [text, line("LC_ALL", value("LC_ALL"))].concat()
}

fn describe(p: &Process, name: &str, args: &Args) -> Result<String> {
    let charmap = ("LC_CTYPE", "charmap", if p.is_utf8() { "UTF-8" } else { "ANSI_X3.4-1968" });
    let (category, _, value) =
        KEYWORDS.iter().chain([&charmap]).find(|row| row.1 == name).ok_or_else(|| {
            Error::unsupported(format_args!("the name \"{name}\""))
                .with_hint("ask for one keyword, such as charmap, decimal_point or abmon")
        })?;
    let heading = if args.has("c") { format!("{category}\n") } else { String::new() };
    Ok(match value.parse::<i8>() {
        _ if !args.has("k") => format!("{heading}{value}\n"),
        Ok(number) => format!("{heading}{name}={number}\n"),
        Err(_) => format!("{heading}{name}=\"{value}\"\n"),
    })
}
