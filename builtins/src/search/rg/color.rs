//! The colours of ripgrep's output, and `--colors`.

use bstr::ByteSlice;
use hermitsh_kernel::{Error, Result};

#[derive(Clone, Copy)]
pub enum Part {
    Path,
    Line,
    Column,
    Match,
}

/// The escape sequence that starts each [`Part`].
pub struct Colors([String; 4]);

pub const RESET: &str = "\x1b[0m";
const NAMES: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Default)]
struct Style<'a> {
    bold: bool,
    underline: bool,
    intense: bool,
    foreground: Option<&'a str>,
    background: Option<&'a str>,
}

impl Colors {
    pub fn new<'a>(specs: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let defaults = ["path:fg:magenta", "line:fg:green", "match:fg:red", "match:style:bold"];
        let mut styles: [Style; 4] = Default::default();
        for spec in defaults.into_iter().map(str::as_bytes).chain(specs) {
            let applied = spec.to_str().ok().and_then(|spec| apply(spec, &mut styles));
            applied.ok_or_else(|| Error::new(format!("invalid color spec format: '{}'", spec.as_bstr())))?;
        }
        Ok(Self(styles.map(|style| {
            let parameters = [
                style.bold.then(|| "1".to_owned()),
                style.underline.then(|| "4".to_owned()),
                style.foreground.and_then(|color| parameters(color, 3, style.intense)),
                style.background.and_then(|color| parameters(color, 4, style.intense)),
            ];
            parameters
                .iter()
                .flatten()
                .fold(RESET.to_owned(), |start, parameter| format!("{start}\x1b[{parameter}m"))
        })))
    }

    pub fn start(&self, part: Part) -> &[u8] {
        self.0[part as usize].as_bytes()
    }
}

fn apply<'a>(spec: &'a str, styles: &mut [Style<'a>; 4]) -> Option<()> {
    let (part, setting) = spec.split_once(':')?;
    let style = &mut styles[["path", "line", "column", "match"].iter().position(|name| *name == part)?];
    match setting.split_once(':').unwrap_or((setting, "")) {
        ("none", _) => *style = Style::default(),
        ("fg", color) => style.foreground = Some(parameters(color, 3, false).and(Some(color))?),
        ("bg", color) => style.background = Some(parameters(color, 4, false).and(Some(color))?),
        ("style", name) => {
            let (name, on) = name.strip_prefix("no").map_or((name, true), |name| (name, false));
            match name {
                "bold" => style.bold = on,
                "underline" => style.underline = on,
                "intense" => style.intense = on,
                _ => return None,
            }
        }
        _ => return None,
    }
    Some(())
}

/// The SGR parameters of a colour: a name, a number or `R,G,B`. `layer` is 3 for text and 4 for its background.
fn parameters(color: &str, layer: u8, intense: bool) -> Option<String> {
    if let Some(index) = NAMES.iter().position(|name| name.eq_ignore_ascii_case(color)) {
        return Some(if intense { format!("{layer}8;5;{}", index + 8) } else { format!("{layer}{index}") });
    }
    let number = |text: &str| {
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u8::from_str_radix(hex, 16)).ok()
    };
    match color.split(',').map(number).collect::<Option<Vec<_>>>()?[..] {
        [index] => Some(format!("{layer}8;5;{index}")),
        [red, green, blue] => Some(format!("{layer}8;2;{red};{green};{blue}")),
        _ => None,
    }
}
