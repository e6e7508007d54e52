//! `getconf`: the limits of the machine that a script sees, which is x86-64 Linux with one processor on every host.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, MAX_FD, Opt, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("getconf", "print a limit or a setting of the system")
    .operands("VARIABLE [PATH]")
    .options(&[
        Opt::flag("a", "", "print all that are known"),
        Opt::refused("v", "", "there is one specification"),
    ])
    .version("getconf (GNU libc) 2.36")
    .statuses(2, 2);

const USAGE: &str =
    "Usage: getconf [-v specification] variable_name [pathname]\n       getconf -a [pathname]\n";
const PAGE: usize = 4096;

/// The variables that are asked about a path. Each row has the names for one value.
const OF_PATHS: &[(&str, &str)] = &[
    ("NAME_MAX _POSIX_NAME_MAX", "255"),
    ("PATH_MAX _POSIX_PATH_MAX", "4096"),
    ("PIPE_BUF _POSIX_PIPE_BUF", "4096"),
    ("FILESIZEBITS", "64"),
];

const OF_SYSTEM: &[(&str, &str)] = &[
    ("ARG_MAX _POSIX_ARG_MAX", "2097152"),
    ("CHAR_BIT", "8"),
    ("CHAR_MAX SCHAR_MAX", "127"),
    ("CHAR_MIN SCHAR_MIN", "-128"),
    ("CLK_TCK", "100"),
    ("GNU_LIBC_VERSION", "glibc 2.36"),
    ("GNU_LIBPTHREAD_VERSION", "NPTL 2.36"),
    ("HOST_NAME_MAX", "64"),
    ("INT_MAX", "2147483647"),
    ("INT_MIN", "-2147483648"),
    ("IOV_MAX", "1024"),
    ("LFS_CFLAGS LFS_LDFLAGS LFS_LIBS", ""),
    ("LINE_MAX POSIX2_LINE_MAX", "2048"),
    ("LOGIN_NAME_MAX", "256"),
    ("LONG_BIT", "64"),
    ("NGROUPS_MAX", "65536"),
    ("PAGESIZE PAGE_SIZE", "4096"),
    ("PATH CS_PATH", "/bin:/usr/bin"),
    ("RE_DUP_MAX SHRT_MAX SSIZE_MAX", "32767"),
    ("SHRT_MIN", "-32768"),
    ("UCHAR_MAX", "255"),
    ("UINT_MAX", "4294967295"),
    ("ULONG_MAX", "18446744073709551615"),
    ("USHRT_MAX", "65535"),
    ("WORD_BIT", "32"),
    ("_NPROCESSORS_CONF _NPROCESSORS_ONLN", "1"),
    ("_POSIX_VERSION POSIX2_VERSION", "200809"),
    ("_XOPEN_VERSION", "700"),
];

struct Variable {
    name: &'static str,
    value: String,
    needs_path: bool,
}

fn variables(p: &Process) -> Vec<Variable> {
    let budget = p.system().fs.budget();
    let measured = [
        ("CHILD_MAX", p.limits().processes),
        ("OPEN_MAX", MAX_FD as usize + 1),
        ("_AVPHYS_PAGES", budget.limit().saturating_sub(budget.used()) / PAGE),
        ("_PHYS_PAGES", budget.limit() / PAGE),
    ];
    let mut all = Vec::new();
    for (rows, needs_path) in [(OF_PATHS, true), (OF_SYSTEM, false)] {
        for (names, value) in rows {
            all.extend(names.split(' ').map(|name| Variable { name, value: (*value).into(), needs_path }));
        }
    }
    all.extend(measured.map(|(name, value)| Variable { name, value: value.to_string(), needs_path: false }));
    all
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let all = variables(p);
    if args.has("a") && args.operands.len() < 2 {
        for Variable { name, value, .. } in all {
            p.write(format!("{name:<35}{value}\n").as_bytes()).await?;
        }
        return Ok(Status::SUCCESS);
    }
    let [name, paths @ ..] = &args.operands[..] else { return usage(p).await };
    // The real one knows hundreds more, so an unknown name may be a gap of ours.
    let unknown = || {
        Error::unsupported(format_args!("the variable '{}'", name.as_bstr()))
            .with_hint("`getconf -a` lists the variables")
    };
    let variable = all.iter().find(|variable| variable.name.as_bytes() == name).ok_or_else(unknown)?;
    if paths.len() != usize::from(variable.needs_path) {
        return usage(p).await;
    }
    for path in paths {
        p.stat(path)
            .await
            .map_err(|errno| Error::about([b"pathconf: ", &path[..]].concat(), errno).with_status(3))?;
    }
    p.write(format!("{}\n", variable.value).as_bytes()).await.map(|()| Status::SUCCESS)
}

async fn usage(p: &mut Process) -> Result<Status> {
    p.write_stderr(USAGE.as_bytes()).await;
    Ok(Status(2))
}
