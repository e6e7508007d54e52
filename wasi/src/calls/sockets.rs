//! Stream sockets. One leads to another socket of the call, or to a [relay](crate::relay), and never to the host.

use std::sync::Arc;

use hermitsh_kernel::net::Host;
use hermitsh_kernel::{Errno, Socket};

use crate::abi::{Answer, Fault};
use crate::guest::{Guest, Handle};
use crate::memory::{CHUNK, Memory};
use crate::program::Thread;
use crate::relay::{Destination, names_of};

/// Reads a label or a name.
fn short(m: &Memory, at: u32, len: u32) -> Answer<Vec<u8>> {
    if len as usize > Socket::LONGEST_LABEL { Err(Errno::EINVAL.into()) } else { m.get(at, len as usize) }
}

/// Reads a host as a URL spells it.
fn host(m: &Memory, at: u32, len: u32) -> Answer<Host> {
    Host::parse(&String::from_utf8_lossy(&short(m, at, len)?)).map_err(|_| Fault::UNREACHABLE)
}

impl Guest {
    fn socket(&self, fd: u32) -> Answer<&Arc<Socket>> {
        match self.handle(fd)? {
            Handle::Stream(stream) => stream.descriptor.socket().ok_or(Fault::NOT_SOCKET),
            Handle::Directory(_) => Err(Fault::NOT_SOCKET),
        }
    }

    /// Makes a socket that is not connected, or two that are connected to each other.
    pub async fn socket_open(&mut self, m: &mut Memory<'_>, is_pair: u32, out: u32) -> Answer {
        m.check(out, 8)?;
        let near = Socket::unconnected(self.p.meter())?;
        let far = near.socket().filter(|_| is_pair != 0).and_then(|socket| socket.connect());
        let near = self.insert(Handle::stream(near))?;
        let far = far.map_or(Ok(near), |far| self.insert(Handle::stream(far)));
        let far = far.inspect_err(|_| self.set(near, None))?;
        m.put_fields(out, [near as u32, far as u32])
    }

    /// Gives the label, cut or filled with zeros to `len` bytes.
    pub async fn socket_label(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let mut label = self.socket(fd)?.label();
        label.resize(Socket::LONGEST_LABEL.min(len as usize), 0);
        m.put(at, &label)
    }

    pub async fn socket_set_label(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        self.socket(fd)?.set_label(&short(m, at, len)?);
        Ok(())
    }

    pub async fn socket_bind(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        if self.socket(fd)?.bind(&self.p, &short(m, at, len)?) { Ok(()) } else { Err(Fault::ADDRESS_IN_USE) }
    }

    pub async fn socket_listen(&self, _: &mut Memory<'_>, fd: u32) -> Answer {
        if self.socket(fd)?.listen() { Ok(()) } else { Err(Errno::EINVAL.into()) }
    }

    /// Connects to the listener that has a name. Fails with `ENOENT` if no socket has it.
    pub async fn socket_connect(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        label: u32,
        label_len: u32,
    ) -> Answer {
        let listener = Socket::find(&self.p, &short(m, at, len)?).ok_or(Errno::ENOENT)?;
        let is_admitted = listener.admit(&self.p, self.socket(fd)?, &short(m, label, label_len)?);
        if is_admitted { Ok(()) } else { Err(Fault::REFUSED) }
    }

    pub async fn socket_accept(&mut self, m: &mut Memory<'_>, fd: u32, out: u32) -> Answer {
        m.check(out, 4)?;
        let connection = self.socket(fd)?.accept().ok_or(Errno::EINVAL)?;
        m.put_u32(out, self.insert(Handle::stream(connection))?)
    }

    /// `how` is 0 to end reading, 1 to end writing, and 2 for both.
    pub async fn socket_shut_down(&self, _: &mut Memory<'_>, fd: u32, how: u32) -> Answer {
        if how > 2 {
            return Err(Errno::EINVAL.into());
        }
        self.socket(fd)?.shut_down(how != 1, how != 0);
        Ok(())
    }

    /// Puts back bytes that were read.
    pub async fn socket_unread(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        self.socket(fd)?;
        if len as usize > CHUNK {
            return Err(Errno::EINVAL.into());
        }
        Ok(self.stream(fd)?.descriptor.unread(&self.p, m.get(at, len as usize)?).await?)
    }

    /// Fails, with a notice, if nothing on a host is granted.
    pub async fn socket_check_host(&self, m: &mut Memory<'_>, at: u32, len: u32) -> Answer {
        if self.p.may_connect(&[host(m, at, len)?], None) { Ok(()) } else { Err(Fault::REFUSED) }
    }
}

impl Thread {
    /// Connects a socket to a new relay for a host and port.
    pub async fn socket_relay(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        port: u32,
    ) -> Answer {
        let (host, port) = (host(m, at, len)?, u16::try_from(port).map_err(|_| Errno::EINVAL)?);
        let guest = self.guest.lock().await;
        let (socket, names) = (guest.socket(fd)?, names_of(host));
        if !guest.p.may_connect(&names, Some(port)) {
            return Err(Fault::REFUSED);
        }
        let far = socket.connect().ok_or(Fault::CONNECTED)?;
        self.program.relays.start(self.p(), guest.p.name(), socket, far, Destination { names, port });
        Ok(())
    }

    /// Waits until the socket's relay has an answer to all that was sent, or needs more, and gives any failure.
    pub async fn socket_outcome(&mut self, _: &mut Memory<'_>, fd: u32, deadline: u64) -> Answer {
        let Some(relay) = self.program.relays.find(self.guest.lock().await.socket(fd)?) else {
            return Ok(());
        };
        self.wait_until(deadline, relay.outcome(self.p())).await?.unwrap_or(Ok(()))
    }

    /// Says that the thread is about to wait for input. A relay never speaks first, so unless another thread could
    /// send the request, one that has been sent nothing gives up.
    pub async fn socket_expect(&mut self, _: &mut Memory<'_>, fd: u32) -> Answer {
        let guest = self.guest.lock().await;
        if let Some(relay) = self.program.relays.find(guest.socket(fd)?)
            && !guest.stream(fd)?.descriptor.is_ready(self.p())
            && self.program.state().others() == 0
        {
            relay.expect_greeting();
        }
        Ok(())
    }
}
