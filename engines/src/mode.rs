//! File modes as `chmod` reads them and as `ls -l` shows them.

const ALL: u32 = 0o7777;
const SET_IDS: u32 = 0o6000;

/// A parsed mode: octal (`644`) or symbolic (`u+x,go-w`, `a=rX`, `g=u`, `+111`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModeSpec(Vec<Change>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Change {
    /// The bits of the classes that were named; with none named, the umask decides.
    who: Option<u32>,
    operator: u8,
    bits: Bits,
    /// A directory keeps the set-ID bits that the change does not mention.
    mentioned: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bits {
    Fixed {
        bits: u32,
        execute_if_any: bool,
    },
    /// What the class at this shift has now, as in `g=u`.
    CopyOf(u32),
}

impl ModeSpec {
    /// Parses a mode, or answers `None` where GNU says "invalid mode".
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.first()?.is_ascii_digit() {
            let bits = octal(text)?;
            // `chmod 755 dir` keeps a set-group-ID bit; `chmod 00755 dir` clears it.
            let mentioned = if text.len() < 5 { bits | 0o1777 } else { ALL };
            let bits = Bits::Fixed { bits, execute_if_any: false };
            return Some(Self(vec![Change { who: Some(ALL), operator: b'=', bits, mentioned }]));
        }
        let mut changes = Vec::new();
        for clause in text.split(|&byte| byte == b',') {
            parse_clause(clause, &mut changes)?;
        }
        Some(Self(changes))
    }

    /// The permission bits that a file with `mode` has afterwards.
    ///
    /// For a new file start from `0o666` or `0o777` (`mkfifo`, `mkdir`) or from 0 (`install`, `find -perm`).
    pub fn apply(&self, mode: u32, is_dir: bool, umask: u32) -> u32 {
        self.0.iter().fold(mode & ALL, |mode, change| change.apply(mode, is_dir, umask))
    }
}

impl Change {
    fn apply(self, mode: u32, is_dir: bool, umask: u32) -> u32 {
        let kept = if is_dir { SET_IDS & !self.mentioned } else { 0 };
        let bits = match self.bits {
            Bits::Fixed { bits, execute_if_any: true } if is_dir || mode & 0o111 != 0 => bits | 0o111,
            Bits::Fixed { bits, .. } => bits,
            Bits::CopyOf(shift) => ((mode >> shift) & 7) * 0o111,
        } & self.who.unwrap_or(!umask)
            & !kept;
        match self.operator {
            b'+' => mode | bits,
            b'-' => mode & !bits,
            _ => (mode & (kept | !self.who.unwrap_or(ALL))) | bits,
        }
    }
}

fn octal(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value: u32, &digit| {
        Some(value * 8 + char::from(digit).to_digit(8)?).filter(|&value| value <= ALL)
    })
}

fn parse_clause(clause: &[u8], changes: &mut Vec<Change>) -> Option<()> {
    let is_operator = |byte: &u8| matches!(byte, b'+' | b'-' | b'=');
    let (classes, mut rest) = clause.split_at(clause.iter().position(is_operator)?);
    let mut who = None;
    for class in classes {
        *who.get_or_insert(0) |= match class {
            b'u' => 0o4700,
            b'g' => 0o2070,
            b'o' => 0o1007,
            b'a' => ALL,
            _ => return None,
        };
    }
    while let [operator, tail @ ..] = rest {
        let letters;
        (letters, rest) = tail.split_at(tail.iter().position(is_operator).unwrap_or(tail.len()));
        let (who, bits, mentioned) = match letters {
            b"u" => (who, Bits::CopyOf(6), 0),
            b"g" => (who, Bits::CopyOf(3), 0),
            b"o" => (who, Bits::CopyOf(0), 0),
            [b'0'..=b'7', ..] if who.is_none() && rest.is_empty() => {
                (Some(ALL), Bits::Fixed { bits: octal(letters)?, execute_if_any: false }, ALL)
            }
            _ => {
                let bits = letters.iter().try_fold(0, |bits, &letter| Some(bits | permission(letter)?))?;
                (who, Bits::Fixed { bits, execute_if_any: letters.contains(&b'X') }, bits)
            }
        };
        changes.push(Change { who, operator: *operator, bits, mentioned: mentioned & who.unwrap_or(ALL) });
    }
    Some(())
}

fn permission(letter: u8) -> Option<u32> {
    Some(match letter {
        b'r' => 0o444,
        b'w' => 0o222,
        b'x' => 0o111,
        b'X' => 0,
        b's' => SET_IDS,
        b't' => 0o1000,
        _ => return None,
    })
}

/// The ten letters of `ls -l`, such as `drwxr-xr-x`, where `kind` is the first of them.
pub fn render(kind: char, mode: u32) -> String {
    let mut letters = String::from(kind);
    for (shift, special, marks) in [(6, 0o4000, ['S', 's']), (3, 0o2000, ['S', 's']), (0, 0o1000, ['T', 't'])]
    {
        let bits = mode >> shift;
        letters.push(if bits & 4 != 0 { 'r' } else { '-' });
        letters.push(if bits & 2 != 0 { 'w' } else { '-' });
        letters.push(if mode & special != 0 { marks } else { ['-', 'x'] }[usize::from(bits & 1 != 0)]);
    }
    letters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn applies_changes_as_chmod_does() {
        for (spec, before, is_dir, after) in [
            ("600", 0o644, false, 0o600),
            ("755", 0o2700, true, 0o2755),
            ("00755", 0o2700, true, 0o755),
            ("+x", 0o644, false, 0o755),
            ("+w", 0o444, false, 0o644),
            ("=r", 0o777, false, 0o444),
            ("u=rwx,go=", 0o666, false, 0o700),
            ("a+X", 0o644, false, 0o644),
            ("a+X", 0o644, true, 0o755),
            ("g=u-w", 0o700, false, 0o750),
            ("u+s,+t", 0o755, false, 0o5755),
            ("-111", 0o755, false, 0o644),
        ] {
            let parsed = ModeSpec::parse(spec.as_bytes()).unwrap();
            assert_eq!(parsed.apply(before, is_dir, 0o022), after, "{spec}");
        }
    }

    #[test]
    fn rejects_malformed_modes() {
        for spec in ["", "8", "17777", "u", "u+z", "u+x,", "u+7", "x+r", "7u"] {
            assert_eq!(ModeSpec::parse(spec.as_bytes()), None, "{spec}");
        }
    }

    #[test]
    fn renders_special_bits() {
        assert_eq!(render('d', 0o1777), "drwxrwxrwt");
        assert_eq!(render('-', 0o6744), "-rwsr-Sr--");
    }
}
