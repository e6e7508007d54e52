//! `fold`: break long lines.

use hermitsh_kernel::{Args, Opt, Process, Result, Spec, Status};

use super::inputs::{Inputs, bounded, clamp};
use super::old_forms::spell_out_number;

pub const SPEC: Spec = Spec::new("fold", "break lines to fit a width")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("b", "bytes", "count tabs, backspaces and carriage returns as one column"),
        Opt::flag("s", "spaces", "break after blanks"),
        Opt::value("w", "width", "WIDTH", "use WIDTH columns, not 80"),
    ])
    .rewrite(|words| spell_out_number(&SPEC, words, "-w"));

/// As in GNU fold 9.1, each byte of a multibyte character is a column.
struct Folder {
    width: usize,
    bytes: bool,
    spaces: bool,
    line: Vec<u8>,
    column: usize,
}

impl Folder {
    fn after(&self, column: usize, byte: u8) -> usize {
        match byte {
            _ if self.bytes => column + 1,
            0x08 => column.saturating_sub(1),
            b'\r' => 0,
            b'\t' => column.saturating_add(8 - column % 8),
            _ => column.saturating_add(1),
        }
    }

    #[inline]
    fn add(&mut self, byte: u8, out: &mut Vec<u8>) {
        if byte >= b' ' && self.column < self.width {
            self.column += 1;
            return self.line.push(byte);
        } else if byte == b'\n' {
            return self.end_line(self.line.len(), out);
        }
        while self.after(self.column, byte) > self.width && !self.line.is_empty() {
            let blank = self.spaces.then(|| memchr::memrchr2(b' ', b'\t', &self.line)).flatten();
            self.end_line(blank.map_or(self.line.len(), |index| index + 1), out);
        }
        self.column = self.after(self.column, byte);
        self.line.push(byte);
    }

    fn end_line(&mut self, length: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.line[..length]);
        self.line.drain(..length);
        out.push(b'\n');
        self.column = self.line.iter().fold(0, |column, byte| self.after(column, *byte));
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let width = clamp(bounded(&args, "width", "number of columns", 1..=i64::MAX)?.unwrap_or(80) as u64);
    let mut folder =
        Folder { width, bytes: args.has("bytes"), spaces: args.has("spaces"), line: Vec::new(), column: 0 };
    let (mut inputs, mut charge) = (Inputs::new(&args), p.meter().charge());
    while inputs.next_file(p).await.is_some() {
        while let Some(chunk) = inputs.chunk(p).await {
            charge.set(folder.line.len() + chunk.len())?;
            let out = p.out();
            chunk.iter().for_each(|byte| folder.add(*byte, out));
            p.drain().await?;
        }
        p.write(&std::mem::take(&mut folder.line)).await?;
        folder.column = 0;
    }
    Ok(inputs.status)
}
