//! Keeps queued work in order across streams, and keeps alive what it uses.
//!
//! Each use of a resource takes a ticket from its queue, which costs no driver call. Events are made only when two
//! queues meet on the same bytes, or when a resource is dropped before its last ticket is known to be finished.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::{Deref, Range};
use std::rc::{Rc, Weak};

use crate::Result;
use crate::backend::{Handle, Kind, Raw};

/// A driver's stream. Dropping it waits for its work.
pub(crate) struct Queue {
    handle: Handle,
    /// Work is finished as soon as it is submitted, so there is nothing to track.
    immediate: bool,
    issued: Cell<u64>,
    finished: Cell<u64>,
    /// For each other queue, the last ticket that this one has been told to wait for.
    follows: RefCell<Vec<(Weak<Queue>, u64)>>,
    kept: RefCell<VecDeque<Kept>>,
}

/// A point in a queue.
pub(crate) struct Marker {
    pub event: Handle,
    queue: Weak<Queue>,
    ticket: u64,
}

/// Something that its owner has dropped and the queue may still use.
struct Kept {
    ticket: u64,
    /// Without one, it stays until the queue is next waited for.
    event: Option<Handle>,
    _value: Rc<dyn Any>,
}

impl Queue {
    pub fn new(handle: Handle) -> Rc<Self> {
        let immediate = handle.backend().info().mode.is_host();
        Rc::new(Self {
            handle,
            immediate,
            issued: Cell::new(0),
            finished: Cell::new(0),
            follows: RefCell::default(),
            kept: RefCell::default(),
        })
    }

    #[inline]
    pub fn raw(&self) -> Raw {
        self.handle.raw()
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { self.handle.backend().finish(self.raw()) }?;
        self.reached(self.issued.get());
        Ok(())
    }

    pub fn mark(self: &Rc<Self>) -> Result<Marker> {
        let backend = self.handle.backend();
        // SAFETY: the stream is live.
        let event = Handle::own(backend, Kind::Event, unsafe { backend.record_event(self.raw()) }?);
        Ok(Marker { event, queue: Rc::downgrade(self), ticket: self.issued.get() })
    }

    /// Makes later work wait for `marker`, which is of the same device.
    pub fn follow(&self, marker: &Marker) -> Result<()> {
        // SAFETY: both are live and of one back end. Drivers hold an event for as long as a stream waits for it.
        unsafe { self.handle.backend().wait_in_stream(self.raw(), marker.event.raw()) }?;
        let mut follows = self.follows.borrow_mut();
        follows.retain(|(queue, _)| queue.strong_count() > 0);
        match follows.iter_mut().find(|(queue, _)| queue.ptr_eq(&marker.queue)) {
            Some((_, ticket)) => *ticket = marker.ticket.max(*ticket),
            None => follows.push((marker.queue.clone(), marker.ticket)),
        }
        Ok(())
    }

    /// Holds `value` until the work now in the queue has finished.
    pub fn keep(self: &Rc<Self>, value: Rc<dyn Any>) {
        if !self.immediate {
            let event = self.mark().ok().map(|marker| marker.event);
            self.kept.borrow_mut().push_back(Kept { ticket: self.issued.get(), event, _value: value });
            self.release_finished();
        }
    }

    /// Lets go of what is no longer in use, without waiting.
    pub fn release_finished(&self) {
        // SAFETY: the event is live.
        let happened = |event: &Handle| unsafe { event.backend().has_happened(event.raw()) }.unwrap_or(false);
        let kept = self.kept.borrow();
        let marked = kept.iter().filter_map(|kept| Some((kept.event.as_ref()?, kept.ticket)));
        let last = marked.take_while(|(event, _)| happened(event)).last().map(|(_, ticket)| ticket);
        drop(kept);
        if let Some(ticket) = last {
            self.reached(ticket);
        }
    }

    fn reached(&self, ticket: u64) {
        self.finished.set(self.finished.get().max(ticket));
        self.kept.borrow_mut().retain(|kept| kept.ticket > ticket);
    }

    fn is_after(&self, other: &Use) -> bool {
        self.follows.borrow().iter().any(|(queue, ticket)| queue.ptr_eq(&other.queue) && *ticket >= other.ticket)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::warn!("finishing a dropped stream: {error}");
        }
    }
}

impl Marker {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { self.event.backend().wait_on_host(self.event.raw()) }?;
        self.note_reached();
        Ok(())
    }

    pub fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is live.
        let happened = unsafe { self.event.backend().has_happened(self.event.raw()) }?;
        if happened {
            self.note_reached();
        }
        Ok(happened)
    }

    /// The queue, unless its work up to here is known to be finished.
    pub fn busy_queue(&self) -> Option<Rc<Queue>> {
        self.queue.upgrade().filter(|queue| queue.finished.get() < self.ticket)
    }

    fn note_reached(&self) {
        if let Some(queue) = self.queue.upgrade() {
            queue.reached(self.ticket);
        }
    }
}

/// A resource with a note of the queued work that uses it. Dropping it hands it to the queues that still need it.
pub(crate) struct Tracked<T: 'static> {
    value: Rc<T>,
    uses: RefCell<Vec<Use>>,
}

/// All unfinished reads, or all unfinished writes, by one queue.
struct Use {
    queue: Weak<Queue>,
    ticket: u64,
    bytes: Range<usize>,
    writes: bool,
}

impl Use {
    fn busy_queue(&self) -> Option<Rc<Queue>> {
        self.queue.upgrade().filter(|queue| queue.finished.get() < self.ticket)
    }
}

impl<T> Tracked<T> {
    pub fn new(value: T) -> Self {
        // Room for reads and writes on two streams, so that a launch does not allocate.
        Self { value: Rc::new(value), uses: RefCell::new(Vec::with_capacity(4)) }
    }

    /// Lets the resource be dropped at once, whatever is queued.
    pub fn forget_uses(&mut self) {
        self.uses.get_mut().clear();
    }

    /// Notes that the next commands on `queue` use the resource, without changing it.
    #[inline]
    pub fn hold(&self, queue: &Rc<Queue>) -> Result<()> {
        self.claim(queue, 0..0, false)
    }

    /// Notes that the next commands on `queue` use `bytes`, and orders them after other queues' conflicting work.
    #[inline]
    pub fn claim(&self, queue: &Rc<Queue>, bytes: Range<usize>, writes: bool) -> Result<()> {
        if queue.immediate {
            return Ok(());
        }
        let mut uses = self.uses.borrow_mut();
        let mut own = None;
        for (position, earlier) in uses.iter().enumerate() {
            if earlier.queue.as_ptr() == Rc::as_ptr(queue) {
                if own.is_none() && earlier.writes == writes {
                    own = Some(position);
                }
            } else if (writes || earlier.writes)
                && overlap(&earlier.bytes, &bytes)
                && !queue.is_after(earlier)
                && let Some(other) = earlier.busy_queue()
            {
                queue.follow(&other.mark()?)?;
            }
        }
        let ticket = queue.issued.get() + 1;
        queue.issued.set(ticket);
        if let Some(own) = own.map(|position| &mut uses[position]) {
            let finished = own.ticket <= queue.finished.get();
            own.bytes = if finished { bytes } else { own.bytes.start.min(bytes.start)..own.bytes.end.max(bytes.end) };
            own.ticket = ticket;
        } else {
            uses.retain(|earlier| earlier.busy_queue().is_some());
            uses.push(Use { queue: Rc::downgrade(queue), ticket, bytes, writes });
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl<T> Deref for Tracked<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Tracked<T> {
    fn drop(&mut self) {
        let mut busy: Vec<_> = self.uses.get_mut().iter().filter_map(Use::busy_queue).collect();
        busy.dedup_by(|a, b| Rc::ptr_eq(a, b));
        for queue in busy {
            queue.keep(self.value.clone());
        }
    }
}
