//! Learns whether a sub-kernel failed an `assert`.
//!
//! Such a sub-kernel stores the assertion's number in a status word. Its launch is waited for, so the failure is an error
//! of that very launch, nothing runs on its unfinished results, and one word can serve a whole module.

use std::rc::Rc;

use crate::backend::{Backend, Command, Handle, Kind, Operand, Region};
use crate::context::Context;
use crate::stream::Queue;
use crate::{Binary, Error, Result};

const STATUS_BYTES: usize = size_of::<u32>();

/// The assertions of one module.
pub(crate) struct Assertions {
    status: Handle,
    binary: Binary,
}

impl Assertions {
    /// `None` if no kernel of the binary has any.
    pub(super) fn of(binary: &Binary, backend: &Rc<dyn Backend>) -> Result<Option<Rc<Self>>> {
        if messages(binary).next().is_none() {
            return Ok(None);
        }
        let status = Handle::own(backend, Kind::Buffer, backend.allocate(STATUS_BYTES)?);
        Ok(Some(Rc::new(Self { status, binary: binary.clone() })))
    }

    /// The last argument of a sub-kernel that asserts.
    pub(super) fn operand(&self) -> Operand {
        Operand::Pointer { extent: self.region(), offset: 0 }
    }

    /// Submits `launch`, and fails if it fails an assertion.
    ///
    /// # Safety
    ///
    /// As [`Context::submit`]. The module is held for the queue.
    #[cold]
    pub(super) unsafe fn launch(self: &Rc<Self>, context: &Context, queue: &Queue, launch: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise, and the module keeps the status word.
        unsafe {
            context.submit(queue, &Command::FillWords { to: self.region(), word: 0 })?;
            context.submit(queue, launch)?;
        }
        self.check(context, queue)
    }

    /// Waits for the launch that was submitted last, and looks at its status. While recording, it records that instead.
    pub fn check(self: &Rc<Self>, context: &Context, queue: &Queue) -> Result<()> {
        if let Some(tape) = &mut *context.tape.borrow_mut() {
            tape.check_assertions(self);
            return Ok(());
        }
        let mut number = 0_u32;
        // The queue itself is not told that it has finished, since later sub-kernels share this one's tickets.
        // SAFETY: the word is live, and `number` outlives the copy.
        unsafe {
            let read = Command::Read { to: (&raw mut number).cast(), from: self.region() };
            let submitted = context.backend.submit(queue.raw(), &read);
            context.backend.finish(queue.raw()).and(submitted)?;
        }
        match messages(&self.binary).find(|(known, _)| *known == number) {
            Some((_, message)) => Err(Error::Assertion { message: message.clone() }),
            None => Ok(()),
        }
    }

    fn region(&self) -> Region {
        Region { buffer: self.status.raw(), start: 0, bytes: STATUS_BYTES }
    }
}

/// The number and the error message of each assertion.
fn messages(binary: &Binary) -> impl Iterator<Item = &(u32, String)> {
    let sub_kernels = binary.plans().unwrap_or_default().iter().flat_map(|plan| &plan.blocks);
    sub_kernels.flat_map(|sub_kernel| &sub_kernel.assertions)
}
