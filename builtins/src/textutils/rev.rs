//! `rev`: reverse the characters of each line.

use hermitsh_kernel::{Args, Process, Result, Spec, Status};

use super::inputs::{Inputs, without_terminator};

pub const SPEC: Spec = Spec::new("rev", "reverse the characters of each line")
    .operands("[FILE]...")
    .version("rev from util-linux 2.38.1");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let utf8 = p.is_utf8();
    let mut inputs =
        Inputs::new(&args).unopened(|name| format!("cannot open {}", String::from_utf8_lossy(name)));
    'files: while let Some(name) = inputs.next_file(p).await {
        let mut number = 0_u64;
        while let Some(block) = inputs.records(p, b'\n').await {
            for line in bstr::ByteSlice::lines_with_terminator(block) {
                let text = without_terminator(line, b'\n');
                if text.is_ascii() {
                    p.out().extend(text.iter().rev());
                } else if let Some(text) = str::from_utf8(text).ok().filter(|_| utf8) {
                    p.out().extend(text.chars().rev().collect::<String>().bytes());
                } else {
                    let reason = format!("{number}: Invalid or incomplete multibyte or wide character");
                    inputs.status = p.complain(if name == b"-" { b"stdin" } else { name }, reason).await;
                    continue 'files;
                }
                p.out().extend_from_slice(&line[text.len()..]);
                number += 1;
            }
            p.drain().await?;
        }
    }
    Ok(inputs.status)
}
