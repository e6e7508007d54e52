//! `unexpand`: turn spaces into tabs.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use super::inputs::Inputs;
use super::old_forms::spell_out_number;
use super::tab_stops::TabStops;

pub const SPEC: Spec = Spec::new("unexpand", "turn spaces into tabs")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("a", "all", "convert all blanks, not only those that start a line"),
        Opt::flag("", "first-only", "convert only those that start a line, whatever else is given"),
        Opt::value("t", "tabs", "LIST", "the distance between tab stops, or their columns; implies -a"),
        Opt::value("", "stops", "LIST", "the same without -a, also written -LIST"),
    ])
    .rewrite(|words| spell_out_number(&SPEC, words, "--stops="));

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let stops = TabStops::parse(args.values("stops").chain(args.values("tabs"))).map_err(Error::new)?;
    let all = (args.has("all") || args.has("tabs")) && !args.has("first-only");
    let mut inputs = Inputs::new(&args);
    while let Some(block) = inputs.any_records(p, b'\n').await {
        block.lines_with_terminator().for_each(|line| convert(line, &stops, all, p.out()));
        p.drain().await?;
    }
    Ok(inputs.status)
}

fn convert(line: &[u8], stops: &TabStops, all: bool, out: &mut Vec<u8>) {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let (mut column, mut done) = (0_usize, 0);
    for run in line.chunk_by(|one, other| is_blank(one) == is_blank(other)) {
        if done > 0 && !all {
            break;
        }
        // A lone space between words stays a space, even if it ends at a stop.
        if !is_blank(&run[0]) || (run == b" " && done > 0) {
            let advance =
                |column: usize, byte: &u8| column.saturating_add_signed(if *byte == 0x08 { -1 } else { 1 });
            column = run.iter().fold(column, advance);
            out.extend_from_slice(run);
        } else {
            let mut unconverted = 0;
            for (index, byte) in run.iter().enumerate() {
                let Some(stop) = stops.after(column) else { break };
                column = if *byte == b'\t' { stop } else { column + 1 };
                if column == stop {
                    out.push(b'\t');
                    unconverted = index + 1;
                }
            }
            out.extend_from_slice(&run[unconverted..]);
        }
        done += run.len();
    }
    out.extend_from_slice(&line[done..]);
}
