//! The table of builtins. It must stay sorted by name, for binary search. The synopses are bash's, since its
//! usage errors print them.

use hermitsh_kernel::Status;

use super::Body::{self, Interactive, Plain};
use super::{
    Builtin, aliases, complete, completion, control, declare, directories, getopts, jobs, lookup, output,
    read, resources, settings, test, trap, unset,
};

/// The body of a builtin that is an async function, whose future is boxed.
macro_rules! boxed {
    ($run:path) => {
        Body::Async(|shell, words| Box::pin($run(shell, words)))
    };
}

const fn regular(name: &'static str, body: Body, about: &'static str, usage: &'static str) -> Builtin {
    Builtin { name, special: false, usage, about, body }
}

const fn special(name: &'static str, body: Body, about: &'static str, usage: &'static str) -> Builtin {
    Builtin { special: true, ..regular(name, body, about, usage) }
}

#[rustfmt::skip]
pub static BUILTINS: &[Builtin] = &[
    special(".", boxed!(control::source), "Run a file in this shell.", " filename [arguments]"),
    special(":", Plain(|_, _| Ok(Status::SUCCESS)), "Do nothing.", ""),
    regular("[", boxed!(test::bracket), "Check files and compare values.", " arg... ]"),
    regular("alias", Plain(aliases::alias), "Define or show aliases.", " [-p] [name[=value] ... ]"),
    regular("bg", Plain(jobs::job_control), "Needs job control, which there is not.", " [job_spec ...]"),
    regular("bind", Interactive, "Needs a terminal.", " [-lpsvPSVX] [keyseq:readline-function]"),
    special("break", Plain(control::leave_loop), "Leave n loops.", " [n]"),
    regular("builtin", boxed!(lookup::builtin), "Run a builtin, even if a function has its name.",
        " [shell-builtin [arg ...]]"),
    regular("caller", Plain(control::caller), "Show where a function was called from.", " [expr]"),
    regular("cd", boxed!(directories::cd), "Change the working directory.", " [-L|[-P [-e]] [-@]] [dir]"),
    regular("command", boxed!(lookup::command), "Run a command that is not a function, or describe one.",
        " [-pVv] command [arg ...]"),
    regular("compgen", boxed!(completion::compgen), "List the names that start with a word.",
        " [-abcdefgjksuv] [-o option] [-A action] [-G globpat] [-W wordlist] [-F function] [-C command] [-X filterpat] [-P prefix] [-S suffix] [word]"),
    regular("complete", Plain(complete::complete), "Set or show how a command's arguments are completed.",
        " [-abcdefgjksuv] [-pr] [-DEI] [-o option] [-A action] [-G globpat] [-W wordlist] [-F function] [-C command] [-X filterpat] [-P prefix] [-S suffix] [name ...]"),
    regular("compopt", Interactive, "Needs a terminal.", " [-o|+o option] [-DEI] [name ...]"),
    special("continue", Plain(control::leave_loop), "Go on with the next pass of the nth loop.", " [n]"),
    regular("declare", boxed!(declare::declare), "Set or show variables and their attributes.",
        " [-aAfFgiIlnrtux] [name[=value] ...] or declare -p [-aAfFilnrtux] [name ...]"),
    regular("dirs", Plain(directories::dirs), "Show the directory stack.", " [-clpv] [+N] [-N]"),
    regular("disown", Plain(jobs::disown), "Forget jobs.", " [-h] [-ar] [jobspec ... | pid ...]"),
    regular("echo", Plain(output::echo), "Print the arguments.", " [-neE] [arg ...]"),
    regular("enable", Plain(lookup::enable), "Turn builtins on or off.",
        " [-a] [-dnps] [-f filename] [name ...]"),
    special("eval", boxed!(control::eval), "Run the arguments as a script.", " [arg ...]"),
    special("exec", boxed!(control::exec), "Become a command, or make redirections last.",
        " [-cl] [-a name] [command [argument ...]] [redirection ...]"),
    special("exit", Plain(control::exit), "End the shell.", " [n]"),
    special("export", boxed!(declare::declare), "Pass variables or functions on to commands.",
        " [-fn] [name[=value] ...] or export -p"),
    regular("false", Plain(|_, _| Ok(Status::FAILURE)), "Fail.", ""),
    regular("fc", Interactive, "Needs a terminal.",
        " [-e ename] [-lnr] [first] [last] or fc -s [pat=rep] [command]"),
    regular("fg", boxed!(jobs::foreground), "Wait for a job that was started under set -m.", " [job_spec]"),
    regular("getopts", boxed!(getopts::getopts), "Read the next option.", " optstring name [arg ...]"),
    regular("hash", boxed!(lookup::hash), "Remember or show where commands are.",
        " [-lr] [-p pathname] [-dt] [name ...]"),
    regular("help", Plain(lookup::help), "Describe builtins.", " [-dms] [pattern ...]"),
    regular("history", Interactive, "Needs a terminal.", " [-c] [-d offset] [n]"),
    regular("jobs", boxed!(jobs::jobs), "List the jobs.",
        " [-lnprs] [jobspec ...] or jobs -x command [args]"),
    regular("kill", boxed!(jobs::kill), "Send a signal.",
        " [-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]"),
    regular("let", boxed!(control::evaluate), "Evaluate arithmetic.", " arg [arg ...]"),
    regular("local", boxed!(declare::declare), "Make variables local to a function.",
        " [option] name[=value] ..."),
    regular("logout", Plain(control::exit), "End a login shell.", " [n]"),
    regular("mapfile", boxed!(read::mapfile), "Read lines into an array.",
        " [-d delim] [-n count] [-O origin] [-s count] [-t] [-u fd] [-C callback] [-c quantum] [array]"),
    regular("popd", boxed!(directories::popd), "Take a directory off the stack.", " [-n] [+N | -N]"),
    regular("printf", boxed!(output::printf), "Print the arguments by a format.",
        " [-v var] format [arguments]"),
    regular("pushd", boxed!(directories::pushd), "Put a directory on the stack.", " [-n] [+N | -N | dir]"),
    regular("pwd", Plain(directories::pwd), "Print the working directory.", " [-LP]"),
    regular("read", boxed!(read::read), "Read a line and split it into fields.",
        " [-ers] [-a array] [-d delim] [-i text] [-n nchars] [-N nchars] [-p prompt] [-t timeout] [-u fd] [name ...]"),
    regular("readarray", boxed!(read::mapfile), "Read lines into an array.",
        " [-d delim] [-n count] [-O origin] [-s count] [-t] [-u fd] [-C callback] [-c quantum] [array]"),
    special("readonly", boxed!(declare::declare), "Make variables or functions unchangeable.",
        " [-aAf] [name[=value] ...] or readonly -p"),
    special("return", Plain(control::leave_function), "Leave a function or a sourced file.", " [n]"),
    special("set", Plain(settings::set), "Set options and positional parameters.",
        " [-abefhkmnptuvxBCEHPT] [-o option-name] [--] [-] [arg ...]"),
    special("shift", Plain(control::shift), "Drop positional parameters.", " [n]"),
    regular("shopt", Plain(settings::shopt), "Set or show shell options.", " [-pqsu] [-o] [optname ...]"),
    special("source", boxed!(control::source), "Run a file in this shell.", " filename [arguments]"),
    regular("suspend", Plain(jobs::job_control), "Needs job control, which there is not.", " [-f]"),
    regular("test", boxed!(test::test), "Check files and compare values.", " [expr]"),
    special("times", Plain(resources::times), "Show processor times, which are always zero.", ""),
    special("trap", Plain(trap::trap), "Run a command on a signal or event.",
        " [-lp] [[arg] signal_spec ...]"),
    regular("true", Plain(|_, _| Ok(Status::SUCCESS)), "Succeed.", ""),
    regular("type", boxed!(lookup::describe), "Say what a command name stands for.",
        " [-afptP] name [name ...]"),
    regular("typeset", boxed!(declare::declare), "Set or show variables and their attributes.",
        " [-aAfFgiIlnrtux] name[=value] ... or typeset -p [-aAfFilnrtux] [name ...]"),
    regular("ulimit", Plain(resources::ulimit), "Show resource limits.",
        " [-SHabcdefiklmnpqrstuvxPRT] [limit]"),
    regular("umask", Plain(resources::umask), "Set or show the mask for new files.", " [-p] [-S] [mode]"),
    regular("unalias", Plain(aliases::unalias), "Remove aliases.", " [-a] name [name ...]"),
    special("unset", boxed!(unset::unset), "Remove variables or functions.",
        " [-f] [-v] [-n] [name ...]"),
    regular("wait", boxed!(jobs::wait), "Wait for jobs.", " [-fn] [-p var] [id ...]"),
];
