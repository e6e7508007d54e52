//! `uname`, `arch`, `hostname`, `nproc` and `tty`: the machine that a script sees, which is the same on every host.

use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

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
        Opt::flag("", "all", "disregard OMP_NUM_THREADS"),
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
    let asked = p.env().get("OMP_NUM_THREADS").filter(|_| !args.has("all"));
    let count: u64 = asked.and_then(|text| std::str::from_utf8(text).ok()?.parse().ok()).unwrap_or(1);
    answer(p, &args, &count.saturating_sub(args.number("ignore", "number")?.unwrap_or(0)).max(1).to_string())
        .await
}

pub async fn tty(p: &mut Process, args: Args) -> Result<Status> {
    if !args.has("s") {
        answer(p, &args, "not a tty").await?;
    }
    Ok(Status::FAILURE)
}

async fn answer(p: &mut Process, args: &Args, line: &str) -> Result<Status> {
    super::no_operands(args)?;
    p.write(format!("{line}\n").as_bytes()).await.map(|()| Status::SUCCESS)
}
