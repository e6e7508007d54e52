//! `uname`, `arch`, `hostname`, `nproc` and `tty`: the machine that a script sees, which is the same on every host.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use crate::common::size;

const HOST: &str = "sandbox";
const MACHINE: &str = "x86_64";

pub const SPEC: Spec = Spec::new("uname", "print the name of the system").options(&[
    Opt::flag("a", "all", "print all that is known"),
    Opt::flag("s", "kernel-name", "print the kernel's name (the default)"),
    Opt::flag("n", "nodename", "print the host name"),
    Opt::flag("r", "kernel-release", "print the kernel's release"),
    Opt::flag("v", "kernel-version", "print the kernel's version"),
    Opt::flag("m", "machine", "print the architecture"),
    Opt::flag("p", "processor", "print the processor"),
    Opt::flag("i", "hardware-platform", "print the platform"),
    Opt::flag("o", "operating-system", "print the operating system"),
]);
pub const ARCH: Spec = Spec::new("arch", "print the architecture");
pub const HOSTNAME: Spec = Spec::new("hostname", "print the host name")
    .options(&[
        Opt::flag("s", "short", "print it up to the first dot"),
        Opt::flag("f", "fqdn", "print it in full").aliases(&["long"]),
        Opt::refused("iI", "ip-address", "the sandbox has no address"),
        Opt::refused("d", "domain", "the sandbox has no domain"),
    ])
    .version("hostname 3.23");
pub const NPROC: Spec = Spec::new("nproc", "print the number of processors, which is one for each sandbox")
    .options(&[
        Opt::flag("", "all", "disregard OMP_NUM_THREADS and OMP_THREAD_LIMIT"),
        Opt::value("", "ignore", "N", "leave out N, as long as one is left"),
    ]);
pub const TTY: Spec = Spec::new("tty", "say that standard input is not a terminal")
    .options(&[Opt::flag("s", "silent", "only give the status").aliases(&["quiet"])])
    .statuses(2, 3);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let facts = [
        ("s", "Linux"),
        ("n", HOST),
        ("r", "6.1.0-hermitsh"),
        ("v", "#1 SMP"),
        ("m", MACHINE),
        ("p", "unknown"),
        ("i", "unknown"),
        ("o", "GNU/Linux"),
    ];
    let is_wanted = |(option, fact): &(&str, &str)| {
        if args.has("a") {
            *fact != "unknown"
        } else {
            args.has(option) || *option == "s" && args.options.is_empty()
        }
    };
    answer(p, &args, &facts.into_iter().filter(is_wanted).map(|(_, fact)| fact).collect::<Vec<_>>().join(" "))
        .await
}

pub async fn arch(p: &mut Process, args: Args) -> Result<Status> {
    answer(p, &args, MACHINE).await
}

pub async fn hostname(p: &mut Process, args: Args) -> Result<Status> {
    if !args.operands.is_empty() {
        return Err(Error::new("you must be root to change the host name"));
    }
    answer(p, &args, HOST).await
}

pub async fn nproc(p: &mut Process, args: Args) -> Result<Status> {
    let number = |text: &[u8]| match size::split_number(text) {
        (digits @ [_, ..], []) => Some(size::parse(digits).unwrap_or(u64::MAX)),
        _ => None,
    };
    // OpenMP's variables may list a number for each level of nesting, and 0 means that none was chosen.
    let openmp = |name| {
        let first = p.env().get(name).filter(|_| !args.has("all"))?.split(|&byte| byte == b',').next()?;
        number(first.trim_ascii()).filter(|&count| count > 0)
    };
    let count = openmp("OMP_NUM_THREADS").unwrap_or(1).min(openmp("OMP_THREAD_LIMIT").unwrap_or(u64::MAX));
    let ignored = args.value("ignore").unwrap_or(b"0");
    let ignored =
        number(ignored).ok_or_else(|| Error::new(format!("invalid number: {}", quote::curly(ignored))))?;
    answer(p, &args, &count.saturating_sub(ignored).max(1).to_string()).await
}

pub async fn tty(p: &mut Process, args: Args) -> Result<Status> {
    super::no_operands(&args)?;
    if !args.has("s") {
        answer(p, &args, "not a tty").await?;
    }
    Ok(Status::FAILURE)
}

async fn answer(p: &mut Process, args: &Args, line: &str) -> Result<Status> {
    super::no_operands(args)?;
    p.write(format!("{line}\n").as_bytes()).await.map(|()| Status::SUCCESS)
}
