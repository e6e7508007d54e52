//! `which`, as Debian has it: find commands on the PATH.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Opt, Parsing, Process, Result, Spec, Status, path};

pub const SPEC: Spec = Spec::new("which", "print where commands are found")
    .operands("NAME...")
    .options(&[Opt::flag("a", "", "print every match")])
    .parsing(Parsing::OptionsFirst)
    .statuses(2, 1);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let list = p.env().get("PATH").unwrap_or(hermitsh_kernel::DEFAULT_PATH).to_vec();
    let mut found_all = !args.operands.is_empty();
    for name in &args.operands {
        let directories =
            list.split_str(":").map(|directory| if directory.is_empty() { b"." } else { directory });
        let candidates: Vec<_> = if name.contains(&b'/') {
            vec![name.clone()]
        } else {
            directories.map(|directory| path::join(directory, name)).collect()
        };
        let mut found = false;
        for candidate in candidates {
            if (args.has("a") || !found)
                && p.stat(&candidate).await.is_ok_and(|metadata| metadata.is_file() && metadata.permits(1))
            {
                p.write(&[&candidate[..], b"\n"].concat()).await?;
                found = true;
            }
        }
        found_all &= found;
    }
    Ok(Status::from_success(found_all))
}
