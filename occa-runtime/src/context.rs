//! The state that every handle of one device shares.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::backend::{Backend, Command, Handle, Kind};
use crate::kernel::Scratch;
use crate::memory::View;
use crate::ops::Helpers;
use crate::profile::Profiler;
use crate::recording::Tape;
use crate::stream::Queue;
use crate::{Compiler, DeviceInfo, Error, MemoryUsage, Options, Result};

/// An open device. Nothing that it owns points back at it, so the last handle closes it.
pub(crate) struct Context {
    pub backend: Rc<dyn Backend>,
    pub info: DeviceInfo,
    pub compiler: Compiler,
    /// The queue of the work that names no other.
    pub current_queue: RefCell<Rc<Queue>>,
    /// Whether conflicting work on two queues is ordered here, and not by the user.
    pub orders_streams: Cell<bool>,
    queues: RefCell<Vec<Weak<Queue>>>,
    pub usage: Rc<Cell<MemoryUsage>>,
    pub scratch: RefCell<Scratch>,
    pub helpers: Helpers,
    /// Takes the commands in place of the queues while a recording is made.
    pub tape: RefCell<Option<Tape>>,
    /// Times each command, if `OKL_PROFILE` asks for that.
    pub profiler: Option<Profiler>,
}

impl Context {
    pub fn new(backend: Rc<dyn Backend>, options: Options) -> Result<Rc<Self>> {
        let info = backend.info().clone();
        let first_queue = Queue::new(Handle::own(&backend, Kind::Stream, backend.create_stream()?));
        Ok(Rc::new(Self {
            compiler: Compiler::for_device(&info, backend.toolchain()?, options),
            profiler: Profiler::if_asked_for(&backend, first_queue.raw())?,
            queues: RefCell::new(vec![Rc::downgrade(&first_queue)]),
            current_queue: RefCell::new(first_queue),
            orders_streams: Cell::new(true),
            backend,
            info,
            usage: Rc::default(),
            scratch: RefCell::new(Scratch::new()),
            helpers: Helpers::default(),
            tape: RefCell::new(None),
        }))
    }

    pub fn add_queue(&self, handle: Handle) -> Rc<Queue> {
        let queue = Queue::new(handle);
        let mut queues = self.queues.borrow_mut();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Rc::downgrade(&queue));
        queue
    }

    #[inline]
    pub fn queue(&self) -> Rc<Queue> {
        self.current_queue.borrow().clone()
    }

    fn live_queues(&self) -> Vec<Rc<Queue>> {
        self.queues.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    /// Waits for every queue, even if one of them fails.
    pub fn finish(&self) -> Result<()> {
        let mut outcome = Ok(());
        for queue in self.live_queues() {
            let finished = queue.finish();
            outcome = outcome.and(finished);
        }
        outcome
    }

    /// Runs an allocation, and again once queued work has let go of the memory that was dropped under it.
    pub fn allocating<R>(&self, allocate: impl Fn() -> Result<R>) -> Result<R> {
        self.not_recording("allocate")?;
        for queue in self.live_queues() {
            queue.release_finished();
        }
        match allocate() {
            Err(Error::OutOfMemory { .. }) => {
                self.helpers.workspace.release();
                self.finish().and_then(|()| allocate())
            }
            result => result,
        }
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.tape.borrow().is_some()
    }

    /// Does `work` at once, even while a recording is made.
    pub fn unrecorded<R>(&self, work: impl FnOnce() -> R) -> R {
        let tape = self.tape.take();
        let result = work();
        self.tape.replace(tape);
        result
    }

    pub fn not_recording(&self, action: &str) -> Result<()> {
        if self.is_recording() {
            let held = "only launches, fills and copies within the device can be recorded";
            return Err(Error::Invalid(format!("cannot {action} while recording: {held}")));
        }
        Ok(())
    }

    /// Fails unless `other` is this device.
    pub fn owns(&self, other: &Self, what: &str) -> Result<()> {
        if std::ptr::eq(self, other) { Ok(()) } else { Err(Error::Invalid(self.foreign(other, what))) }
    }

    pub fn foreign(&self, other: &Self, what: &str) -> String {
        format!("the {what} belongs to another device ({}), not to this one ({})", other.info, self.info)
    }

    /// Says that the commands which follow on `queue` use `view`: they are ordered after what they conflict with.
    #[inline]
    pub fn access(&self, queue: &Rc<Queue>, view: &View, writes: bool) -> Result<()> {
        self.owns(view.context(), "memory")?;
        view.not_mapped()?;
        match &mut *self.tape.borrow_mut() {
            Some(tape) => tape.access(view, writes),
            None => view.claim(queue, writes)?,
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The command is valid for the back end, and all that it uses has been claimed since the queue last waited.
    #[inline]
    pub unsafe fn submit(&self, queue: &Queue, command: &Command<'_>) -> Result<()> {
        if let Some(tape) = &mut *self.tape.borrow_mut() {
            // SAFETY: the caller's promise.
            unsafe { tape.push(command) };
            return Ok(());
        }
        if let Some(profiler) = &self.profiler {
            // SAFETY: the caller's promise.
            return unsafe { profiler.submit(queue.raw(), command) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.backend.submit(queue.raw(), command) }
    }
}
