//! `split -n`: a given number of pieces. The input is streamed, and parts that nobody wants are not read.

use std::io::SeekFrom;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Process, Result};

use super::pieces::Piece;
use super::{Splitter, plain_number};
use crate::files::report::about;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cut {
    Bytes,
    Lines,
    RoundRobin,
}

pub struct Chunks {
    cut: Cut,
    pub count: u64,
    /// The one to print, from 1.
    pub only: Option<u64>,
}

impl Chunks {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let (cut, text) = match text {
            [b'l', b'/', rest @ ..] => (Cut::Lines, rest),
            [b'r', b'/', rest @ ..] => (Cut::RoundRobin, rest),
            _ => (Cut::Bytes, text),
        };
        let (only, count) =
            text.split_once_str("/").map_or((None, text), |(only, count)| (Some(only), count));
        let count = plain_number(count, "number of chunks")?;
        let only = only.map(|text| match plain_number(text, "chunk number")? {
            number if number > count => Err(Error::new(format!(
                "invalid chunk number: {}: Numerical result out of range",
                quote::curly(text)
            ))),
            number => Ok(number),
        });
        Ok(Self { cut, count, only: only.transpose()? })
    }
}

/// Where the bytes that are read go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sink {
    Piece,
    Stdout,
    Nowhere,
}

impl Splitter<'_> {
    pub async fn by_chunks(&mut self, p: &mut Process, chunks: &Chunks, elides_empty: bool) -> Result<()> {
        if chunks.cut == Cut::RoundRobin {
            return self.deal(p, chunks, elides_empty).await;
        }
        let (start, end) = self.extent(p).await?;
        // The last piece takes the remainder.
        let boundary = |number: u64| match number == chunks.count {
            true => end,
            false => {
                ((end - start) / chunks.count).max(1).saturating_mul(number).saturating_add(start).min(end)
            }
        };
        let (mut position, by_lines) = (start, chunks.cut == Cut::Lines);
        if let Some(only) = chunks.only {
            self.advance(p, &mut position, boundary(only - 1), by_lines, Sink::Nowhere).await?;
            return self.advance(p, &mut position, boundary(only), by_lines, Sink::Stdout).await;
        }
        for number in 1..=chunks.count {
            p.tick().await;
            if !elides_empty {
                self.pieces.open(p).await?;
            } else if boundary(number - 1) == end {
                break;
            }
            self.advance(p, &mut position, boundary(number), by_lines, Sink::Piece).await?;
            self.pieces.close(p).await?;
        }
        Ok(())
    }

    /// The offsets at which the input starts and ends. A pipe or an endless device has no end that can be known.
    async fn extent(&mut self, p: &mut Process) -> Result<(u64, u64)> {
        let unknown = format!("{}: cannot determine file size", quote::if_needed(self.name));
        let start = self.input.seek(p, SeekFrom::Current(0)).await.map_err(|_| Error::new(&*unknown))?;
        if self.input.descriptor().metadata(p).await?.is_file() {
            return Ok((
                start,
                self.input.descriptor().length(p).await.map_err(about(self.name))?.max(start),
            ));
        }
        match self.input.at_end(p).await {
            Ok(true) => Ok((0, 0)),
            Ok(false) => Err(Error::about(unknown, "Value too large for defined data type")),
            Err(errno) => Err(Error::about(unknown, errno)),
        }
    }

    /// Moves `position` on to `goal` and, with `by_lines`, to the end of the line that holds the byte before `goal`.
    async fn advance(
        &mut self,
        p: &mut Process,
        position: &mut u64,
        goal: u64,
        by_lines: bool,
        sink: Sink,
    ) -> Result<()> {
        let mut is_done = *position >= goal;
        while !is_done {
            if *position < goal - 1 && (sink == Sink::Nowhere || self.pieces.is_unread()) {
                *position = self.input.seek(p, SeekFrom::Start(goal - 1)).await.map_err(about(self.name))?;
            }
            if self.input.at_end(p).await.map_err(about(self.name))? {
                break;
            }
            let ahead = self.input.buffered();
            let last = usize::try_from((goal - 1).saturating_sub(*position)).unwrap_or(usize::MAX);
            let end = match ahead.get(last..).filter(|rest| !rest.is_empty()) {
                Some(rest) if by_lines => rest.find_byte(self.separator).map(|further| last + further + 1),
                rest => rest.map(|_| last + 1),
            };
            let bytes = self.input.consume(end.unwrap_or(ahead.len()));
            (*position, is_done) = (*position + bytes.len() as u64, end.is_some());
            match sink {
                Sink::Piece => self.pieces.write(p, bytes).await?,
                Sink::Stdout => p.write(bytes).await?,
                Sink::Nowhere => {}
            }
        }
        Ok(())
    }

    /// Gives each piece a line in turn.
    async fn deal(&mut self, p: &mut Process, chunks: &Chunks, elides_empty: bool) -> Result<()> {
        let (mut open, mut turn, mut unread) = (Vec::<Piece<'_>>::new(), 0, 0);
        while unread < chunks.count
            && let Some(line) = self.input.next_record(p, self.separator).await.map_err(about(self.name))?
        {
            if chunks.only.is_none() {
                if turn == open.len() as u64 {
                    open.push(self.pieces.start(p).await?);
                }
                let piece = &mut open[turn as usize];
                if !piece.is_unread {
                    piece.write(p, line).await?;
                    if self.is_unbuffered {
                        piece.flush(p).await?;
                    }
                    unread += u64::from(piece.is_unread);
                }
            } else if chunks.only == Some(turn + 1) {
                p.write(line).await?;
            }
            turn = (turn + 1) % chunks.count;
            p.tick().await;
        }
        let empty = if elides_empty || chunks.only.is_some() { 0 } else { chunks.count - open.len() as u64 };
        for piece in open {
            piece.close(p).await?;
        }
        for _ in 0..empty {
            self.pieces.start(p).await?.close(p).await?;
        }
        Ok(())
    }
}
