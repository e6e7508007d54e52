//! Stream sockets, which join processes of one call and never reach the host.
//!
//! A socket is two pipes. One that is not yet connected holds its own far end, and connecting hands that to whoever
//! will serve it. Addresses and options mean nothing here: a C library keeps them in the socket's label.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, Weak};

use super::pipe::{End, Pipe};
use crate::{Descriptor, LastingCharge, Meter, Process, Stop, lock};

/// How much may be on its way in each direction, which is about what Linux allows.
const CAPACITY: usize = 256 * 1024;
/// What a socket is charged for its records, its label and its name.
const SOCKET_COST: usize = 1024;
/// How many connections may wait to be accepted.
const BACKLOG: usize = 4096;

/// One end of a connection, or a listener.
pub struct Socket {
    pub(super) incoming: End,
    pub(super) outgoing: End,
    state: Mutex<State>,
    _charge: LastingCharge,
}

#[derive(Default)]
struct State {
    label: Vec<u8>,
    /// The other end, until the socket is connected.
    far: Option<Descriptor>,
    /// A listener's waiting connections. Each has put one byte in `incoming`, so a listener is polled as a pipe is.
    backlog: Option<VecDeque<Descriptor>>,
}

impl Socket {
    /// The most that a label or a name may hold.
    pub const LONGEST_LABEL: usize = 384;

    fn open(from: &Arc<Pipe>, to: &Arc<Pipe>, meter: &Meter) -> Result<Descriptor, Stop> {
        let mut charge = meter.lasting_charge();
        charge.set(SOCKET_COST, meter)?;
        Ok(Descriptor::of_socket(Self {
            incoming: End::open(from.clone(), true, false),
            outgoing: End::open(to.clone(), false, true),
            state: Mutex::default(),
            _charge: charge,
        }))
    }

    /// A new socket that is not connected.
    pub fn unconnected(meter: &Meter) -> Result<Descriptor, Stop> {
        let [there, back] = [(); 2].map(|()| Pipe::with_capacity(CAPACITY, meter));
        let (near, far) = (Self::open(&back, &there, meter)?, Self::open(&there, &back, meter)?);
        if let Some(socket) = near.socket() {
            lock(&socket.state).far = Some(far);
        }
        Ok(near)
    }

    /// Connects the socket to the descriptor that this gives. `None` if it is already connected, or listens.
    pub fn connect(&self) -> Option<Descriptor> {
        let mut state = lock(&self.state);
        if state.backlog.is_some() { None } else { state.far.take() }
    }

    /// What was last given to [`Socket::set_label`], by any process.
    pub fn label(&self) -> Vec<u8> {
        lock(&self.state).label.clone()
    }

    /// Keeps up to [`Socket::LONGEST_LABEL`] bytes with the socket.
    pub fn set_label(&self, label: &[u8]) {
        lock(&self.state).label = label[..label.len().min(Self::LONGEST_LABEL)].to_vec();
    }

    /// Ends one direction or both, for every copy of the socket and for its peer.
    pub fn shut_down(&self, reading: bool, writing: bool) {
        if reading {
            self.incoming.pipe.shut();
        }
        if writing {
            self.outgoing.pipe.shut();
        }
    }

    /// Waits until the peer will read no more.
    pub async fn abandoned(&self) {
        poll_fn(|cx| self.outgoing.poll_broken(cx)).await;
    }

    /// Gives the socket a name in this call, until it closes. False if another socket has that name.
    ///
    /// The name of a port is `tcp4 PORT` or `tcp6 PORT`.
    pub fn bind(self: &Arc<Self>, p: &Process, name: &[u8]) -> bool {
        let mut names = lock(&p.call().sockets);
        names.retain(|_, socket| socket.strong_count() > 0 && socket.as_ptr() != Arc::as_ptr(self));
        let is_free = name.len() <= Self::LONGEST_LABEL && !names.contains_key(name);
        if is_free {
            names.insert(name.to_vec(), Arc::downgrade(self));
        }
        is_free
    }

    /// The socket of this call that has a name.
    pub fn find(p: &Process, name: &[u8]) -> Option<Arc<Self>> {
        lock(&p.call().sockets).get(name).and_then(Weak::upgrade)
    }

    /// Starts to take connections. False if the socket is connected.
    pub fn listen(&self) -> bool {
        let mut state = lock(&self.state);
        if state.far.is_some() {
            state.backlog.get_or_insert_default();
        }
        state.backlog.is_some()
    }

    /// Connects `client` to this listener, and labels the end that will be accepted. False if that is refused.
    pub fn admit(&self, p: &Process, client: &Self, label: &[u8]) -> bool {
        let has_room = lock(&self.state).backlog.as_ref().is_some_and(|backlog| backlog.len() < BACKLOG);
        let connection = (has_room && self.incoming.has_reader()).then(|| client.connect());
        let Some(connection) = connection.flatten() else { return false };
        connection.socket().inspect(|socket| socket.set_label(label));
        let mut state = lock(&self.state);
        state.backlog.get_or_insert_default().push_back(connection);
        state.far.as_ref().is_some_and(|far| far.write_now(p, &[0]).is_ok())
    }

    /// Takes a listener's oldest connection. The caller first reads one byte from the listener, and so waits for one.
    pub fn accept(&self) -> Option<Descriptor> {
        lock(&self.state).backlog.as_mut()?.pop_front()
    }
}
