//! What makes the CPU the Check device: its launches run under a watcher.

use std::cell::RefCell;
use std::collections::HashMap;

use okl_sanitizer::{Extent, WatchedLaunch, Watcher};

use super::shared_object::{self, Function};
use super::{Operand, Raw};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Checker {
    watcher: RefCell<Watcher>,
    /// The size of each, for judging the pointers that a kernel finds in structs.
    allocations: RefCell<HashMap<*mut u8, usize>>,
}

impl Checker {
    pub fn allocated(&self, start: *mut u8, bytes: usize) {
        self.allocations.borrow_mut().insert(start, bytes);
    }

    pub fn freed(&self, start: *mut u8) {
        self.allocations.borrow_mut().remove(&start);
    }

    /// # Safety
    ///
    /// `function` is a live entry point of an OKL kernel, and `arguments` are the packed `operands` that it takes.
    pub unsafe fn launch(&self, function: Raw, operands: &[Operand], arguments: &mut [Raw]) -> Result<()> {
        // SAFETY: the caller's promise.
        let Function { object, name, .. } = unsafe { &*function.cast() };
        let legend = object.binary.metadata().legend.as_deref().filter(|legend| legend.is_current());
        let legend = legend.ok_or_else(|| Error::Binary("another release built it for Check".into()))?;
        let pointers = operands.iter().enumerate().filter_map(|(position, operand)| match *operand {
            Operand::Pointer { extent, offset } => {
                Some((position, Extent { start: extent.address(), bytes: extent.bytes }, offset))
            }
            _ => None,
        });
        let allocations = || self.allocations.borrow().iter().map(|(&start, &bytes)| Extent { start, bytes }).collect();
        // SAFETY: OKL has no initialisers that run code, the legend is this code's, and only this thread has the memory.
        unsafe {
            self.watcher.borrow_mut().launch(&WatchedLaunch {
                legend,
                name,
                entry: shared_object::entry_point(function)?,
                driver: object.address(Watcher::DRIVER)?,
                arguments: arguments.as_mut_ptr(),
                pointers: &pointers.collect::<Vec<_>>(),
                allocations: &allocations,
            });
        }
        Ok(())
    }

    pub fn take_findings(&self) -> Result<()> {
        let findings = self.watcher.borrow_mut().take_findings();
        if findings.is_empty() { Ok(()) } else { Err(Error::findings(findings)) }
    }
}
