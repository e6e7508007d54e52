//! The body of a request, which its process reads while the transport sends it.

use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use async_channel::Sender;
use futures_lite::future::or;

use super::{Body, FetchError, Gateway, Request, Response};
use crate::{Errno, Input, Meter, Process, lock};

const UPLOAD_CHUNK: usize = 64 * 1024;

/// The body of a request.
pub enum Upload<'a> {
    /// These bytes.
    Bytes(&'a [u8]),
    /// A file or pipe, and its length if that is known.
    Stream(Input, Option<u64>),
}

impl Upload<'_> {
    /// How long the body is, if that is known.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Stream(_, length) => *length,
        }
    }

    /// Sends each chunk and then `None`. If the channel closes before `None`, the body was cut short.
    async fn pump(self, p: &mut Process, to: Sender<Option<Vec<u8>>>) -> Result<(), Errno> {
        let length = self.length();
        let (mut source, mut sent) = (self, 0);
        loop {
            // A file that grows meanwhile must not spill into a second request.
            let room = length.map_or(u64::MAX, |length| length - sent).min(UPLOAD_CHUNK as u64) as usize;
            let chunk = match &mut source {
                Self::Bytes(bytes) => bytes.split_off(..room).unwrap_or_default(),
                Self::Stream(input, _) => {
                    input.at_end(p).await?;
                    input.consume(room.min(input.buffered().len()))
                }
            };
            if chunk.is_empty() && length.is_some_and(|length| sent < length) {
                return Err(Errno::EIO);
            }
            sent += chunk.len() as u64;
            p.work(chunk.len() / 64).await;
            if to.send((!chunk.is_empty()).then(|| chunk.to_vec())).await.is_err() || chunk.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Process {
    /// Sends a request, and returns the response and how many bytes of the upload the transport took. The upload is
    /// read here, in the process, whichever thread the transport takes its chunks on.
    pub(super) async fn exchange(
        &mut self,
        gateway: &Gateway,
        mut request: Request,
        upload: Option<Upload<'_>>,
    ) -> Result<(Response, u64), FetchError> {
        let (sender, receiver) = async_channel::bounded::<Option<Vec<u8>>>(1);
        let taken = Arc::new(Mutex::new(0));
        let counter = taken.clone();
        request.body = upload.is_some().then(|| {
            Body::from_fn(move || {
                let (receiver, counter) = (receiver.clone(), counter.clone());
                async move {
                    let chunk = receiver.recv().await.map_err(io::Error::other)?;
                    *lock(&counter) += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
                    Ok(chunk)
                }
            })
        });
        let (meter, is_uploading) = (self.meter().clone(), AtomicBool::new(upload.is_some()));
        let pump = async {
            if let Some(upload) = upload {
                upload.pump(self, sender).await.map_err(FetchError::Upload)?;
            }
            is_uploading.store(false, Relaxed);
            pending().await
        };
        let send = async {
            let response = gateway.transport.send(request).await;
            let mut response =
                response.map_err(|error| FetchError::from_transport(&error, &gateway.all_secrets()))?;
            if response.status < 300 && is_uploading.load(Relaxed) {
                response.body = read_ahead(response.body, &is_uploading, &meter).await;
            }
            Ok(response)
        };
        let response = or(pump, send).await?;
        Ok((response, *lock(&taken)))
    }
}

/// Buffers the response's body while the upload continues. Otherwise a server that echoes would deadlock with it.
async fn read_ahead(mut body: Body, is_uploading: &AtomicBool, meter: &Meter) -> Body {
    let (mut early, mut charge) = (VecDeque::new(), meter.charge());
    while is_uploading.load(Relaxed) && early.back().is_none_or(|last| matches!(last, Ok(Some(_)))) {
        let chunk = body.chunk().await;
        let size = chunk.iter().flatten().map(Vec::capacity).sum::<usize>();
        if charge.grow(size + 2 * size_of_val(&chunk)).is_err() {
            meter.halt_if_stopped().await;
        }
        early.push_back(chunk);
    }
    body.after(early, charge)
}
