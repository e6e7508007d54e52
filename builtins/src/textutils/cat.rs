//! `cat`: join files.

use std::io::{SeekFrom, Write};

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Input, Opt, Process, Result, Spec, Status};

use super::inputs::Inputs;

pub const SPEC: Spec = Spec::new("cat", "join files on standard output").operands("[FILE]...").options(&[
    Opt::flag("A", "show-all", "the same as -vET"),
    Opt::flag("b", "number-nonblank", "number the lines that are not empty"),
    Opt::flag("e", "", "the same as -vE"),
    Opt::flag("E", "show-ends", "put $ at the end of each line"),
    Opt::flag("n", "number", "number all lines"),
    Opt::flag("s", "squeeze-blank", "print one empty line for several"),
    Opt::flag("t", "", "the same as -vT"),
    Opt::flag("T", "show-tabs", "show tabs as ^I"),
    Opt::flag("u", "", "write without delay, as is always done"),
    Opt::flag("v", "show-nonprinting", "show control and non-ASCII bytes with ^ and M-"),
]);

/// The options that change the text, and the state that carries over from one file to the next.
#[derive(Default, PartialEq)]
struct Decorator {
    number: bool,
    number_empty: bool,
    squeeze: bool,
    ends: bool,
    tabs: bool,
    nonprinting: bool,
    line: u64,
    mid_line: bool,
    after_empty: bool,
    /// `-E` shows a carriage return before a newline, which may come in the next chunk.
    held_return: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let any = |names: &[&str]| names.iter().any(|name| args.has(name));
    let mut decorator = Decorator {
        number: any(&["n", "b"]),
        number_empty: args.has("n") && !args.has("b"),
        squeeze: args.has("s"),
        ends: any(&["A", "e", "E"]),
        tabs: any(&["A", "t", "T"]),
        nonprinting: any(&["A", "e", "t", "v"]),
        ..Decorator::default()
    };
    let verbatim = decorator == Decorator::default();
    let mut inputs = Inputs::new(&args);
    while let Some(name) = inputs.next_file(p).await {
        if let Some(input) = inputs.current()
            && would_feed_itself(p, input).await
        {
            inputs.status = p.complain(quote::if_needed(name), "input file is output file").await;
            continue;
        }
        while let Some(chunk) = inputs.chunk(p).await {
            if verbatim {
                p.write(chunk).await?;
            } else {
                decorator.decorate(chunk, p.out());
                p.drain().await?;
            }
        }
    }
    p.out().extend(decorator.held_return.then_some(b'\r'));
    Ok(inputs.status)
}

/// `cat file >> file` would never end.
async fn would_feed_itself(p: &mut Process, input: &Input) -> bool {
    let Ok(stdout) = p.fd(1).cloned() else { return false };
    let Some(target) = stdout.metadata(p).await.ok().filter(|target| target.is_file()) else { return false };
    let source = input.descriptor();
    source.metadata(p).await.is_ok_and(|source| source.is_same_file(&target))
        && (!p.out().is_empty()
            || source.seek(p, SeekFrom::Current(0)).await.is_ok_and(|at| at < target.size))
}

impl Decorator {
    fn decorate(&mut self, chunk: &[u8], out: &mut Vec<u8>) {
        for piece in chunk.lines_with_terminator() {
            if std::mem::take(&mut self.held_return) {
                out.extend_from_slice(if piece == b"\n" { b"^M" } else { b"\r" });
            }
            if !self.mid_line {
                let empty = piece == b"\n";
                if std::mem::replace(&mut self.after_empty, empty) && empty && self.squeeze {
                    continue;
                }
                if self.number && (self.number_empty || !empty) {
                    self.line += 1;
                    // Writing to a vector cannot fail.
                    let _ = write!(out, "{:6}\t", self.line);
                }
            }
            self.mid_line = !piece.ends_with(b"\n");
            self.show(&piece[..piece.len() - usize::from(!self.mid_line)], out);
            if self.ends && !self.nonprinting && piece.ends_with(b"\r") {
                self.held_return = out.pop().is_some();
            } else if self.ends && !self.nonprinting && piece.ends_with(b"\r\n") {
                out.pop();
                out.extend(b"^M");
            }
            if !self.mid_line {
                out.extend_from_slice(if self.ends { b"$\n" } else { b"\n" });
            }
        }
    }

    fn show(&self, text: &[u8], out: &mut Vec<u8>) {
        if !self.tabs && !self.nonprinting {
            return out.extend_from_slice(text);
        }
        for &byte in text {
            if !(if byte == b'\t' { self.tabs } else { self.nonprinting }) {
                out.push(byte);
                continue;
            }
            if !byte.is_ascii() {
                out.extend(b"M-");
            }
            match byte & 0x7f {
                control @ (..b' ' | 0x7f) => out.extend([b'^', control ^ 0x40]),
                printable => out.push(printable),
            }
        }
    }
}
