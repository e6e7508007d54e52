//! `id`, `whoami` and `groups`: who the user is.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status, USER_ID};

use crate::common::account;

pub const SPEC: Spec = Spec::new("id", "print user and group ids").operands("[USER]...").options(&[
    Opt::flag("u", "user", "print only the user"),
    Opt::flag("g", "group", "print only the group"),
    Opt::flag("G", "groups", "print all the groups"),
    Opt::flag("n", "name", "print names, not numbers"),
    Opt::flag("r", "real", "print real ids, which are the effective ones"),
    Opt::flag("z", "zero", "end each line with NUL"),
    Opt::flag("a", "", "changes nothing"),
    Opt::refused("Z", "context", "there is no SELinux"),
]);
pub const WHOAMI: Spec = Spec::new("whoami", "print the user's name");
pub const GROUPS: Spec = Spec::new("groups", "print the groups that users are in").operands("[USER]...");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let is_single = match ["u", "g", "G"].iter().filter(|option| args.has(option)).count() {
        0 if args.has("n") || args.has("r") => {
            return Err(Error::new("cannot print only names or real IDs in default format"));
        }
        0 if args.has("z") => return Err(Error::new("option --zero not permitted in default format")),
        2.. => return Err(Error::new("cannot print \"only\" of more than one choice")),
        count => count == 1,
    };
    let end = match args.has("z") {
        // A NUL also parts one user's groups, so it takes two to part the users.
        true if args.has("G") && args.operands.len() > 1 => "\0\0",
        true => "\0",
        false => "\n",
    };
    for_each_user(p, &args, |id, name| match (is_single, args.has("n")) {
        (false, _) => format!("uid={id}({name}) gid={id}({name}) groups={id}({name})\n"),
        (true, false) => format!("{id}{end}"),
        (true, true) => format!("{name}{end}"),
    })
    .await
}

pub async fn whoami(p: &mut Process, args: Args) -> Result<Status> {
    super::no_operands(&args)?;
    groups(p, args).await
}

pub async fn groups(p: &mut Process, args: Args) -> Result<Status> {
    for_each_user(p, &args, |_, name| {
        if args.operands.is_empty() { format!("{name}\n") } else { format!("{name} : {name}\n") }
    })
    .await
}

async fn for_each_user(
    p: &mut Process,
    args: &Args,
    describe: impl Fn(u32, &str) -> String,
) -> Result<Status> {
    let own = args.operands.is_empty().then_some(account::name(USER_ID).as_bytes());
    let mut status = Status::SUCCESS;
    for user in args.operands.iter().map(Vec::as_slice).chain(own) {
        match account::id(user) {
            Some(id @ (0 | USER_ID)) => p.write(describe(id, account::name(id)).as_bytes()).await?,
            _ => status = p.complain(quote::curly(user), "no such user").await,
        }
    }
    Ok(status)
}
