//! `expand`: turn tabs into spaces.

use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use super::emit::repeat;
use super::inputs::Inputs;
use super::old_forms::spell_out_number;
use super::tab_stops::TabStops;

pub const SPEC: Spec = Spec::new("expand", "turn tabs into spaces")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("i", "initial", "leave the tabs after the first other character"),
        Opt::value("t", "tabs", "LIST", "the distance between tab stops, or their columns"),
    ])
    .rewrite(|words| spell_out_number(&SPEC, words, "-t"));

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let stops = TabStops::parse(args.values("tabs")).map_err(Error::new)?;
    let only_initial = args.has("initial");
    let (mut column, mut converts) = (0_usize, true);
    let mut inputs = Inputs::new(&args);
    while let Some(chunk) = inputs.any_chunk(p).await {
        for &byte in chunk {
            match byte {
                b'\t' if converts => {
                    let next = stops.after(column).unwrap_or(column.saturating_add(1));
                    repeat(p, b' ', next - column).await?;
                    column = next;
                    continue;
                }
                b'\n' => (column, converts) = (0, true),
                _ => {
                    column = if byte == 0x08 { column.saturating_sub(1) } else { column.saturating_add(1) };
                    converts &= !only_initial || byte == b' ';
                }
            }
            p.out().push(byte);
        }
        p.drain().await?;
    }
    Ok(inputs.status)
}
