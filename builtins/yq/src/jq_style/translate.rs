//! Respelling what a filter of jq's has of yq's syntax: `.a-b`, `.a.0`, `env(NAME)`, `sub("a", "b")`, `ireduce`,
//! `@yaml` and `== "a*"`.

/// What is open at some point of the filter.
struct Bracket {
    /// Where in the output the operand that is being read starts.
    operand: usize,
    /// Where that of the latest `as` starts.
    source: usize,
    /// Whether it is the `\(` of a string.
    is_in_string: bool,
    /// Whether a comma in it parts arguments.
    has_arguments: bool,
}

struct Translator<'t> {
    rest: &'t str,
    out: String,
    open: Vec<Bracket>,
    is_lenient: bool,
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// If `is_lenient`, looking inside a scalar finds nothing, as in yq, which `.. | select(.name == "a")` relies on.
pub fn translate(source: &str, is_lenient: bool) -> String {
    let mut translator = Translator { rest: source, out: String::new(), open: Vec::new(), is_lenient };
    translator.enter(false, false);
    while let Some(c) = translator.rest.chars().next() {
        translator.token(c);
    }
    translator.out
}

impl<'t> Translator<'t> {
    fn take(&mut self, len: usize) -> &'t str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.ceil_char_boundary(len));
        taken
    }

    fn run(&self, from: usize, test: impl Fn(char) -> bool) -> usize {
        self.rest[from..].find(|c| !test(c)).map_or(self.rest.len(), |len| from + len)
    }

    fn copy(&mut self, len: usize) {
        let taken = self.take(len);
        self.out.push_str(taken);
    }

    fn enter(&mut self, is_in_string: bool, has_arguments: bool) {
        self.open.push(Bracket {
            operand: self.out.len(),
            source: self.out.len(),
            is_in_string,
            has_arguments,
        });
    }

    fn start_operand(&mut self) {
        self.open.last_mut().into_iter().for_each(|bracket| bracket.operand = self.out.len());
    }

    fn token(&mut self, c: char) {
        let next = self.rest[c.len_utf8()..].chars().next().unwrap_or(' ');
        match c {
            '#' => self.copy(self.run(0, |c| c != '\n')),
            '"' => {
                self.copy(1);
                self.string();
            }
            '.' if next == '.' => self.copy(2),
            '.' if next.is_ascii_alphabetic() || next == '_' => self.keys(),
            '0'..='9' => self.copy(self.run(0, |c| is_in_name(c) || c == '.')),
            '$' => self.copy(self.run(1, is_in_name)),
            'a'..='z' | 'A'..='Z' | '_' | '@' => self.word(),
            '[' if next == ']' && self.is_lenient && self.out.ends_with(['.', '?', ']']) => {
                self.take(2);
                self.out.push_str("[]?");
            }
            '(' | '[' | '{' => {
                let name = &self.out[self.out.trim_end_matches(is_in_name).len()..];
                let has_arguments = c == '(' && ["sub", "match", "test"].contains(&name);
                self.copy(1);
                self.enter(false, has_arguments);
            }
            ')' | ']' | '}' => {
                self.copy(1);
                if self.open.len() > 1 && self.open.pop().is_some_and(|bracket| bracket.is_in_string) {
                    self.string();
                }
            }
            '=' | '!' if next == '=' => self.comparison(),
            ',' if self.open.last().is_some_and(|bracket| bracket.has_arguments) => {
                self.take(1);
                self.out.push(';');
            }
            '/' if next == '/' => {
                // `?//` would be another operator.
                self.out.push_str(if self.out.ends_with('?') && self.is_lenient { " " } else { "" });
                self.copy(2);
                self.start_operand();
            }
            '|' | ',' | ';' | ':' | '=' => {
                self.copy(1);
                self.start_operand();
            }
            _ => self.copy(1),
        }
    }

    /// Copies the rest of a string, up to its end or to a `\(`.
    fn string(&mut self) {
        loop {
            self.copy(self.run(0, |c| c != '"' && c != '\\'));
            let (is_escape, interpolates) = (self.rest.starts_with('\\'), self.rest.starts_with("\\("));
            self.copy(if is_escape { 2 } else { 1 });
            if interpolates {
                return self.enter(true, false);
            } else if !is_escape {
                return;
            }
        }
    }

    /// A run of keys, in which one may have hyphens and any but the first may be a number.
    fn keys(&mut self) {
        let mut is_first = true;
        while self.rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_in_name)) {
            let name = &self.take(self.run(1, |c| is_in_name(c) || c == '-'))[1..];
            let key = match name.parse::<u32>() {
                Ok(index) if !is_first => format!("[{index}]"),
                _ => format!(".\"{name}\""),
            };
            self.out.extend([&*key, if self.is_lenient { "?" } else { "" }]);
            is_first = false;
        }
    }

    fn word(&mut self) {
        let word = self.take(self.run(1, is_in_name));
        let variable = self
            .rest
            .strip_prefix('(')
            .and_then(|rest| rest.split_at_checked(rest.find(|c| !is_in_name(c))?));
        match (word, variable, self.open.last_mut()) {
            ("env" | "strenv", Some((name, rest)), _) if !name.is_empty() && rest.starts_with(')') => {
                self.out.push_str(&format!("{word}(\"{name}\")"));
                self.rest = &rest[1..];
            }
            ("@yaml", ..) => self.out.push_str("to_yaml"),
            ("ireduce", _, Some(bracket)) => self.out.insert_str(bracket.source, " reduce "),
            (.., bracket) => {
                bracket
                    .into_iter()
                    .filter(|_| word == "as")
                    .for_each(|bracket| bracket.source = bracket.operand);
                self.out.push_str(word);
                if ["and", "or", "if", "then", "elif", "else"].contains(&word) {
                    self.start_operand();
                }
            }
        }
    }

    /// A comparison with a string that has `*`, or that is jq's name for a type, is made yq's way.
    fn comparison(&mut self) {
        let sign = self.take(2);
        let literal = self.rest.trim_start().strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let is_special = |text: &str| {
            text.contains('*') || ["null", "boolean", "number", "string", "array", "object"].contains(&text)
        };
        let is_whole = |rest: &str| {
            !rest.trim_start().starts_with(['+', '*', '/', '[', '.']) || rest.trim_start().starts_with("//")
        };
        match (literal, self.open.last()) {
            (Some((text, rest)), Some(bracket))
                if is_special(text) && !text.contains('\\') && is_whole(rest) =>
            {
                self.out.insert_str(bracket.operand, " ((");
                self.out.push_str(&format!(") | _like(\"{text}\")) {sign} true"));
                self.rest = rest;
            }
            _ => self.out.push_str(sign),
        }
    }
}
