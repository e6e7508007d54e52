//! The connection as hyper sees it.
//!
//! It reads the head of the response itself, since hyper refuses many that curl takes. It also ends an upload that
//! the server has refused or hung up on, without an error, so that the server's answer can still be read.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_channel::{Receiver, Sender, bounded};
use hyper::rt::ReadBufCursor;

use super::chunks::Chunks;
use super::connect::Stream;
use super::head::Head;

/// The most that all the heads of one response may take, as in curl.
const LONGEST_HEAD: usize = 300 * 1024;
const CHUNK: usize = 64 * 1024;

/// Signals from the wire to the request's body. Dropping this tells the wire that the body has ended.
pub struct Cues {
    /// Gets a message when the server has sent `100 Continue` or its final head.
    pub go: Receiver<()>,
    /// Closes when the request has been written, or when no more of it will be.
    pub writing: Receiver<Infallible>,
}

pub struct Wire {
    stream: Stream,
    /// What has been read and not yet passed on.
    input: Vec<u8>,
    /// How many bytes have been read in search of the final head.
    head_size: usize,
    /// Closed once the final head has been sent on it.
    head: Sender<Head>,
    /// The normaliser for the response's body, if that is chunked.
    chunks: Option<Chunks>,
    go: Sender<()>,
    writing: Sender<Infallible>,
    /// Why writing failed. It is reported only if no response arrives.
    failure: Option<io::Error>,
}

impl Wire {
    /// Wraps a stream. Also returns the cues for the request's body, and the channel on which the final head arrives.
    pub fn new(stream: Stream) -> (Self, Cues, Receiver<Head>) {
        let (head, go, writing) = (bounded(1), bounded(1), bounded(1));
        let wire = Self {
            stream,
            input: Vec::new(),
            head_size: 0,
            head: head.0,
            chunks: None,
            go: go.0,
            writing: writing.0,
            failure: None,
        };
        (wire, Cues { go: go.1, writing: writing.1 }, head.1)
    }

    pub fn into_stream(self) -> Stream {
        self.stream
    }

    fn poll_stream(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        match self.stream.as_mut().poll_read(cx, buffer) {
            // Many servers close without ending TLS first. A body that has a length is still held to it.
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => Poll::Ready(Ok(0)),
            other => other,
        }
    }

    /// Reads once, and takes any heads that are then whole.
    fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut buffer = [0; 4096];
        let count = ready!(self.poll_stream(cx, &mut buffer))?;
        let searched = self.input.len().saturating_sub(2);
        // Some servers hang up after a redirect's last header, with no blank line.
        let is_cut = count == 0 && self.input.ends_with(b"\n");
        self.input.extend_from_slice(if is_cut { b"\r\n" } else { &buffer[..count] });
        self.head_size += count;
        // Parsing after every read would take quadratic time. The first read shows whether this is HTTP at all.
        let has_blank = self.input[searched..].windows(2).any(|pair| pair == b"\n\n" || pair == b"\n\r");
        if has_blank || searched == 0 {
            self.take_heads()?;
        }
        Poll::Ready(match count {
            _ if self.head.is_closed() => Ok(()),
            0 => Err(self.failure.take().unwrap_or_else(|| ErrorKind::UnexpectedEof.into())),
            _ if self.head_size > LONGEST_HEAD => {
                Err(io::Error::new(ErrorKind::InvalidData, "the headers are too long"))
            }
            _ => Ok(()),
        })
    }

    fn take_heads(&mut self) -> io::Result<()> {
        while let Some((head, length)) = Head::parse(&self.input)? {
            if head.status == 100 || !head.is_interim() {
                let _ = self.go.try_send(());
            }
            if head.is_interim() {
                self.input.drain(..length);
                continue;
            }
            if head.status >= 300 {
                self.writing.close();
            }
            self.chunks = head.is_chunked().then(Chunks::default);
            let body = self.input.split_off(length);
            self.input = [head.framing(), self.tidy(body)].concat();
            let _ = self.head.try_send(head);
            self.head.close();
            break;
        }
        Ok(())
    }

    fn tidy(&mut self, body: Vec<u8>) -> Vec<u8> {
        match &mut self.chunks {
            Some(chunks) => chunks.tidy(&body),
            None => body,
        }
    }

    fn stop_writing(&mut self, error: io::Error) {
        self.failure = Some(error);
        self.writing.close();
    }
}

impl hyper::rt::Read for Wire {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, mut out: ReadBufCursor) -> Poll<io::Result<()>> {
        while !self.head.is_closed() {
            ready!(self.poll_head(cx))?;
        }
        if self.input.is_empty() {
            let mut buffer = vec![0; CHUNK];
            let count = ready!(self.poll_stream(cx, &mut buffer))?;
            buffer.truncate(count);
            self.input = self.tidy(buffer);
            // hyper takes an empty read for the end, and reading again at once could loop for ever. So yield.
            if self.input.is_empty() && count > 0 {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        let count = self.input.len().min(out.remaining());
        out.put_slice(self.input.drain(..count).as_slice());
        Poll::Ready(Ok(()))
    }
}

impl hyper::rt::Write for Wire {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if !self.writing.is_closed() {
            match ready!(self.stream.as_mut().poll_write(cx, bytes)) {
                Ok(count) => return Poll::Ready(Ok(count)),
                Err(error) => self.stop_writing(error),
            }
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        if !self.writing.is_closed() {
            match ready!(self.stream.as_mut().poll_flush(cx)) {
                Ok(()) if self.go.is_closed() => drop(self.writing.close()),
                Ok(()) => {}
                Err(error) => self.stop_writing(error),
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Dropping the stream closes it.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
