//! `getent`: look up users and groups in the sandbox's own files.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("getent", "print entries of the user or group database")
    .operands("passwd|group [KEY]...")
    .options(&[Opt::refused("s", "service", "only /etc/passwd and /etc/group are read")])
    .notes("KEY is a name or a number. The status is 2 if one is not found.")
    .version("getent (GNU libc) 2.36")
    .advice("Try `getent --help' or `getent --usage' for more information.\n");

const OF_HOSTS: &[&str] = &["hosts", "ahosts", "ahostsv4", "ahostsv6"];
const OTHERS: &[&str] = &[
    "aliases",
    "ethers",
    "gshadow",
    "initgroups",
    "netgroup",
    "networks",
    "protocols",
    "rpc",
    "services",
    "shadow",
];

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let [database, keys @ ..] = &args.operands[..] else {
        return Err(Error::usage("wrong number of arguments"));
    };
    let database = &*database.to_str_lossy();
    let refusal = || Error::unsupported(format_args!("the database {database}")).with_status(2);
    let file = match database {
        "passwd" | "group" => format!("/etc/{database}"),
        _ if OF_HOSTS.contains(&database) => {
            return Err(
                refusal().with_hint("only curl and wget look names up, for the hosts that are granted")
            );
        }
        _ if OTHERS.contains(&database) => return Err(refusal()),
        _ => return Err(Error::usage(format!("Unknown database: {database}"))),
    };
    let contents =
        p.read_file(file.as_bytes()).await.map_err(|errno| Error::about(&file, errno).with_status(2))?;
    let entries = || contents.lines().filter(|line| line.contains(&b':') && !line.starts_with(b"#"));
    if keys.is_empty() {
        for entry in entries() {
            p.write(&[entry, b"\n"].concat()).await?;
        }
    }
    let mut status = Status::SUCCESS;
    for key in keys {
        p.work(1 + contents.len() / 64).await;
        let number = |text: &[u8]| text.to_str().ok()?.parse::<u32>().ok();
        let is_wanted = |entry: &&[u8]| match number(key) {
            Some(id) => entry.split_str(":").nth(2).and_then(number) == Some(id),
            None => entry.split_str(":").next() == Some(key),
        };
        match entries().find(is_wanted) {
            Some(entry) => p.write(&[entry, b"\n"].concat()).await?,
            None => status = Status(2),
        }
    }
    Ok(status)
}
