//! `envsubst`: replace `$NAME` and `${NAME}` by values from the environment.

use std::collections::BTreeSet;
use std::ops::Range;

use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("envsubst", "substitute environment variables in standard input")
    .operands("[SHELL-FORMAT]")
    .options(&[Opt::flag("v", "variables", "list the variables that SHELL-FORMAT names")])
    .notes("With SHELL-FORMAT, only the variables that it names are replaced.")
    .version("envsubst (GNU gettext-runtime) 0.21");

/// Each reference's place, and its name.
fn references(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    memchr::memchr_iter(b'$', text).filter_map(|dollar| {
        let braced = text.get(dollar + 1) == Some(&b'{');
        let start = dollar + 1 + usize::from(braced);
        let end = start
            + text[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let is_valid =
            end > start && !text[start].is_ascii_digit() && (!braced || text.get(end) == Some(&b'}'));
        is_valid.then(|| (dollar..end + usize::from(braced), &text[start..end]))
    })
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let named = match (&args.operands[..], args.has("variables")) {
        ([], false) => None,
        ([], true) => return Err(Error::new("missing arguments")),
        ([format], false) => Some(references(format).map(|(_, name)| name).collect::<BTreeSet<_>>()),
        ([format], true) => {
            for (_, name) in references(format) {
                p.write(&[name, b"\n"].concat()).await?;
            }
            return Ok(Status::SUCCESS);
        }
        _ => return Err(Error::new("too many arguments")),
    };
    let environment = p.env().clone();
    let unreadable = |errno| Error::about("error while reading \"standard input\"", errno);
    let mut input = p.stdin().map_err(unreadable)?;
    while let Some(block) = input.next_records(p, b'\n').await.map_err(unreadable)? {
        let mut done = 0;
        for (place, name) in references(block) {
            if named.as_ref().is_none_or(|named| named.contains(name)) {
                p.write(&block[done..place.start]).await?;
                p.write(environment.get(name).unwrap_or_default()).await?;
                done = place.end;
            }
        }
        p.write(&block[done..]).await?;
    }
    Ok(Status::SUCCESS)
}
