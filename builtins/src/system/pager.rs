//! `less` and `more`. Their output is never a terminal, so like the real ones they copy their input.

use hermitsh_kernel::{Args, Errno, Opt, Process, Result, Spec, Status};

pub const LESS: Spec = Spec::new("less", "copy files to standard output, as less does off a terminal")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("BcCdeEfFgGiIJKLmMnNqQrRsSuUwWX", "", "these affect only the screen"),
        Opt::flag("", "RAW-CONTROL-CHARS", "and so do these").aliases(&[
            "raw-control-chars",
            "chop-long-lines",
            "LINE-NUMBERS",
            "quit-if-one-screen",
            "no-init",
            "ignore-case",
        ]),
    ])
    .version("less 590");

pub const MORE: Spec =
    Spec::new("more", "copy files to standard output under their names, as more does off a terminal")
        .operands("[FILE]...")
        .options(&[
            Opt::flag("dflcpue", "", "these affect only the screen"),
            Opt::value("n", "lines", "N", "and so does this"),
        ])
        .version("more from util-linux 2.38.1");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let is_more = args.spec().name == "more";
    // `+G` and its like are commands for the screen.
    let mut names: Vec<&[u8]> =
        args.operands.iter().map(Vec::as_slice).filter(|name| !name.starts_with(b"+")).collect();
    names.extend(names.is_empty().then_some(&b"-"[..]));
    names.dedup_by(|one, other| one == other && !is_more);
    for name in names {
        if is_more && p.stat(name).await.is_ok_and(|file| file.is_dir()) {
            p.write(&[b"\n*** ", name, b": directory ***\n\n"].concat()).await?;
            continue;
        }
        match show(p, name, is_more && name != b"-").await? {
            Ok(()) => {}
            Err(errno) if is_more => _ = p.complain([b"cannot open ", name].concat(), errno).await,
            Err(Errno::EISDIR) => p.write_stderr(&[name, b" is a directory\n"].concat()).await,
            Err(errno) => p.write_stderr(&[name, format!(": {errno}\n").as_bytes()].concat()).await,
        }
    }
    Ok(Status::SUCCESS)
}

async fn show(p: &mut Process, name: &[u8], has_heading: bool) -> Result<Result<(), Errno>> {
    const RULE: &[u8] = b"::::::::::::::\n";
    let mut input = match p.open_input(name).await {
        Ok(input) => input,
        Err(errno) => return Ok(Err(errno)),
    };
    if has_heading {
        p.write(&[RULE, name, b"\n", RULE].concat()).await?;
    }
    loop {
        match input.next_chunk(p).await {
            Ok(Some(chunk)) => p.write(chunk).await?,
            ended => return Ok(ended.map(drop)),
        }
    }
}
