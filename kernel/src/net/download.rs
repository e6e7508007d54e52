//! A response as a command sees it: decompressed if need be, and then masked.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;

use super::decode::Decoder;
use super::fetch::expiry;
use super::mask::{Mask, Tail};
use super::{Body, FetchError, Header, Response, remove, values};
use crate::{Charge, Process};

/// The most bytes that are processed between two ticks of the meter.
const STEP: usize = 64 * 1024;

/// A response's head, and its body to be read. Dropping it closes the connection.
pub struct Download {
    /// Such as `HTTP/1.1`.
    pub version: String,
    /// The response's status.
    pub status: u16,
    /// The reason phrase after the status, such as `OK`.
    pub reason: String,
    /// The response's headers.
    pub headers: Vec<Header>,
    /// The addresses that it may have come from.
    pub addresses: Vec<IpAddr>,
    /// The monotonic time at which name resolution finished.
    pub resolved_at: Duration,
    /// How many bytes of the request's body were sent.
    pub sent: u64,
    /// How many bytes of the response's body have been received, before decompression.
    pub received: u64,
    /// The monotonic time by which the next piece must have come.
    pub deadline: Option<Duration>,
    /// `None` once the body has ended.
    body: Option<Body>,
    chunk: Vec<u8>,
    used: usize,
    /// An encoding that cannot be undone is an error only if there turns out to be a body.
    decoder: Result<Option<Decoder>, FetchError>,
    mask: Arc<Mask>,
    tail: Tail,
    /// Why the body broke off. It is reported after the bytes that masking held back have been returned.
    failure: Option<FetchError>,
    charge: Charge,
}

impl Download {
    pub(super) fn new(
        p: &Process,
        response: Response,
        mask: Arc<Mask>,
        decode: bool,
        must_decode: bool,
    ) -> Self {
        let Response { version, status, reason, mut headers, body } = response;
        let decoder = if decode || must_decode { Decoder::new(&headers) } else { Ok(None) };
        if !decode && matches!(decoder, Ok(Some(_))) {
            remove(&mut headers, "Content-Encoding");
            remove(&mut headers, "Content-Length");
        }
        for (name, value) in &mut headers {
            *name = mask.text(name);
            mask.apply(value);
        }
        Self {
            version: mask.text(&version),
            status,
            reason: mask.text(&reason),
            headers,
            addresses: Vec::new(),
            resolved_at: Duration::ZERO,
            sent: 0,
            received: 0,
            deadline: None,
            body: Some(body),
            chunk: Vec::new(),
            used: 0,
            decoder,
            mask,
            tail: Tail::default(),
            failure: None,
            charge: p.meter().charge(),
        }
    }

    /// The first header with this name.
    pub fn header<'a>(&'a self, name: &'a str) -> Option<&'a [u8]> {
        values(&self.headers, name).next()
    }

    /// The length that the head gives for the body.
    pub fn length(&self) -> Option<u64> {
        str::from_utf8(self.header("Content-Length")?).ok()?.parse().ok()
    }

    /// The next piece of the body. After an error there is no more.
    pub async fn next(&mut self, p: &mut Process) -> Result<Option<Vec<u8>>, FetchError> {
        while self.body.is_some() {
            let piece = self.step(p).await.unwrap_or_else(|error| {
                (self.body, self.failure) = (None, Some(error));
                self.tail.break_off(&self.mask)
            });
            p.work(1 + piece.len() / 64).await;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    async fn step(&mut self, p: &mut Process) -> Result<Vec<u8>, FetchError> {
        if self.used == self.chunk.len() {
            self.receive(p).await?;
        }
        let input = &self.chunk[self.used..self.chunk.len().min(self.used + STEP)];
        let has_ended = self.body.is_none();
        let (used, plain) = match &mut self.decoder {
            _ if self.received == 0 || (input.is_empty() && !has_ended) => (0, Vec::new()),
            Ok(None) => (input.len(), input.to_vec()),
            Ok(Some(decoder)) => decoder.step((!has_ended).then_some(input))?,
            Err(error) => return Err(std::mem::replace(error, FetchError::Closed)),
        };
        self.used += used;
        let mut piece = self.tail.pass(&self.mask, Some(plain));
        if has_ended {
            piece.extend(self.tail.pass(&self.mask, None));
        }
        Ok(piece)
    }

    async fn receive(&mut self, p: &mut Process) -> Result<(), FetchError> {
        let Some(body) = &mut self.body else { return Ok(()) };
        p.flush_or_defer().await;
        let chunk = or(expiry(p, self.deadline), async { Ok(body.chunk().await) }).await?;
        match chunk.map_err(|error| FetchError::from_transport(&error, &self.mask))? {
            Some(chunk) => {
                self.received += chunk.len() as u64;
                (self.chunk, self.used) = (chunk, 0);
            }
            None => self.body = None,
        }
        if self.charge.set(self.chunk.capacity()).is_err() {
            p.meter().halt_if_stopped().await;
        }
        Ok(())
    }
}
