//! The programs `bash` and `sh`: their arguments, their startup files, and where they find their script.

use hermitsh_kernel::{Args, Exit, Opt, Parsing, Process, Result, Spec, Status, path};

use crate::exec::Reading;
use crate::script::ScriptText;
use crate::shell::{Context, Shell};
use crate::state::{Family, Flag, Flow, Parameters, Run, State};
use crate::syntax;

pub const SPEC: Spec = Spec::new("bash", "run a script in a new shell")
    .operands("[OPTION]... [-c SCRIPT [NAME] | FILE] [ARG]...")
    .options(&[
        Opt::flag("c", "", "run the first operand as a script"),
        Opt::flag("s", "", "read the script from standard input"),
        Opt::value("o", "", "OPTION", "turn on an option of set; its letters work too, and + turns one off"),
        Opt::value("O", "", "OPTION", "turn on an option of shopt"),
        Opt::flag("l", "login", "read ~/.bash_profile, ~/.bash_login or ~/.profile first"),
        Opt::flag("", "noprofile", "do not read those"),
        Opt::flag("", "norc", "do not read ~/.bashrc, which only an interactive shell would"),
        Opt::flag("", "posix", "follow POSIX where bash differs"),
        Opt::flag("r", "restricted", "forbid cd, writing by redirection, and commands named by a path"),
        Opt::refused("i", "", ""),
    ])
    .parsing(Parsing::Raw)
    .version(
        "GNU bash, version 5.2.15(1)-release (x86_64-pc-linux-gnu)\nThis is hermitsh's implementation of it.",
    );

pub const SH: Spec = SPEC.named("sh", "run a script in a new shell, which is bash in POSIX mode");

/// What the command line asks for, apart from the options of `set` and `shopt`, which are applied as they are
/// read.
#[derive(Default)]
struct Invocation {
    /// `-c`.
    inline: bool,
    /// `-s`.
    stdin: bool,
    login: bool,
    no_profile: bool,
    restricted: bool,
    operands: Vec<Vec<u8>>,
}

/// Runs a new shell in this process. If a signal ends the shell, the process dies of that signal.
pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let zero = p.name().into();
    let placeholder = p.placeholder();
    let mut shell = Box::new(Shell::new(
        std::mem::replace(p, placeholder),
        State { zero, ..State::default() },
        Context::default(),
    ));
    let result = shell.run_invocation(args).await;
    let exit = shell.finish(result).await;
    *p = shell.p;
    if let Exit::Signal(signal) = exit {
        p.set_disposition(signal, hermitsh_kernel::Disposition::Default);
        p.kill(p.pid(), Some(signal)).await?;
    }
    Ok(exit.status())
}

impl Shell {
    fn bad_usage<T>(&mut self, subject: &[u8], problem: &str) -> Run<T> {
        self.complain(&[subject, b": ", problem.as_bytes()]);
        Err(Flow::Exit(Status(2)))
    }

    fn read_invocation(&mut self, spec: &Spec, words: Vec<Vec<u8>>) -> Run<Invocation> {
        let mut invocation = Invocation::default();
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next_if(|word| matches!(word[..], [b'-' | b'+', ..])) {
            match &word[..] {
                b"-" | b"--" => break,
                b"--login" => invocation.login = true,
                b"--noprofile" => invocation.no_profile = true,
                b"--norc" | b"--noediting" => {}
                b"--rcfile" | b"--init-file" => drop(words.next()),
                b"--posix" => self.state.options.set(Flag::Posix, true),
                b"--verbose" => self.state.options.set(Flag::Verbose, true),
                b"--restricted" => invocation.restricted = true,
                b"--version" | b"-version" | b"--help" => {
                    self.print(&[
                        if word == b"--help" { spec.help() } else { spec.version_text() }.as_bytes()
                    ]);
                    return Err(Flow::Exit(Status::SUCCESS));
                }
                b"--debug" | b"--debugger" | b"--dump-po-strings" | b"--dump-strings" | b"--pretty-print" => {
                    return Err(Flow::Exit(self.unsupported(&String::from_utf8_lossy(&word))));
                }
                [b'-', b'-', ..] => return self.bad_usage(&word, "invalid option"),
                _ => {
                    for &letter in &word[1..] {
                        self.read_letter(&mut invocation, [word[0], letter], &mut words)?;
                    }
                }
            }
        }
        invocation.operands = words.collect();
        Ok(invocation)
    }

    /// Applies one option letter. `option` is its sign and the letter, and `rest` gives the value of `-o` or
    /// `-O`.
    fn read_letter(
        &mut self,
        invocation: &mut Invocation,
        option: [u8; 2],
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Run<()> {
        let on = option[0] == b'-';
        match option[1] {
            b'c' => invocation.inline = true,
            b's' => invocation.stdin = true,
            b'l' => invocation.login = true,
            b'r' => invocation.restricted = on,
            b'i' | b'D' => {
                return Err(Flow::Exit(self.unsupported(&String::from_utf8_lossy(&option))));
            }
            letter @ (b'o' | b'O') => {
                let family = if letter == b'o' { Family::Set } else { Family::Shopt };
                match rest.next() {
                    None => self.list_options(family, !on),
                    Some(name) => match family.find(&name) {
                        Some(flag) if self.switch_option(flag, on)?.is_success() => {}
                        Some(_) => return Err(Flow::Exit(Status(2))),
                        None => return self.bad_usage(&name, "invalid option name"),
                    },
                }
            }
            letter => match Flag::from_letter(letter) {
                Some(flag) => self.state.options.set(flag, on),
                None => return self.bad_usage(&option, "invalid option"),
            },
        }
        Ok(())
    }

    async fn run_invocation(&mut self, args: Args) -> Run {
        let is_sh = args.spec().name == "sh" || path::basename(&self.state.zero) == b"sh";
        let Invocation { inline, stdin, login, no_profile, restricted, mut operands } =
            self.read_invocation(args.spec(), args.operands)?;
        self.initialize().await?;
        if is_sh {
            // Debian's sh is dash, whose echo expands escapes; scripts written for it count on that.
            self.state.options.set(Flag::Posix, true);
            self.state.options.set(Flag::XpgEcho, true);
        }
        let text = match (inline, operands.is_empty()) {
            (true, true) => return self.bad_usage(b"-c", "option requires an argument"),
            (true, false) => ScriptText::Inline(operands.remove(0)),
            (false, false) if !stdin => ScriptText::File(self.read_script(&operands[0]).await?),
            (false, _) => ScriptText::Stdin,
        };
        if !matches!(text, ScriptText::Stdin) && !operands.is_empty() {
            self.state.zero = operands.remove(0).into();
        }
        self.state.parameters = Parameters::new(operands, 0, self.meter())?;
        self.state.options.set(Flag::LoginShell, login);
        if login && !no_profile {
            let home = self.setting("HOME").unwrap_or_default().to_vec();
            for name in [&b".bash_profile"[..], b".bash_login", b".profile"] {
                if self.run_startup_file(&path::join(&home, name)).await? {
                    break;
                }
            }
        }
        if let Some(file) = self.setting("BASH_ENV").filter(|_| !self.has(Flag::Posix)).map(<[u8]>::to_vec) {
            let word = syntax::parse_text(&file, self.syntax_options(), self.meter());
            let word = self.parsed(word)?;
            let file = self.expand_text(&word).await?;
            self.run_startup_file(&self.with_home(&file)).await?;
        }
        if restricted {
            self.state.options.set(Flag::RestrictedShell, true);
            self.restrict()?;
        }
        self.run_script(text, Reading::Script).await
    }

    /// Sources a file if it can be read, and returns whether it could.
    async fn run_startup_file(&mut self, path: &[u8]) -> Run<bool> {
        let Ok(contents) = self.p.read_file(path).await else { return Ok(false) };
        self.run_file(path, contents.bytes, Vec::new()).await.map(|_| true)
    }

    /// Reads a script file, from the working directory or else from PATH. A missing or binary file is
    /// reported, and ends the shell.
    async fn read_script(&mut self, name: &[u8]) -> Run<Vec<u8>> {
        let on_path = if self.p.lstat(name).await.is_err() { self.search_path(name).await } else { None };
        let (problem, status) = match self.p.read_file(on_path.as_deref().unwrap_or(name)).await {
            Ok(text) if text.iter().take(80).take_while(|&&byte| byte != b'\n').all(|&byte| byte != 0) => {
                return Ok(text.bytes);
            }
            Ok(_) => ("cannot execute binary file", 126),
            Err(errno) => (errno.message(), if errno == hermitsh_kernel::Errno::ENOENT { 127 } else { 126 }),
        };
        if status == 126 && problem != hermitsh_kernel::Errno::EACCES.message() {
            self.state.zero = name.into();
        }
        self.complain(&[name, b": ", problem.as_bytes()]);
        Err(Flow::Exit(Status(status)))
    }
}
