//! What makes the CPU the Check device: its launches run under the sanitizer.

use std::cell::RefCell;
use std::collections::HashMap;

use okl_sanitizer::{Extent, Launch, PointerArgument, Sanitizer};

use super::shared_object::{self, Function};
use super::{Operand, Raw};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Checker {
    sanitizer: RefCell<Sanitizer>,
    /// The size of each allocation is needed to judge the pointers that a kernel finds in structs.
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
        let unknown = || Error::Binary("a later release built it for Check".into());
        let debug_info = object.binary.metadata().debug_info.as_deref().ok_or_else(unknown)?;
        let driver = debug_info.driver_symbol().ok_or_else(unknown)?;

        let mut pointers = Vec::new();
        for (position, operand) in operands.iter().enumerate() {
            if let Operand::Pointer { extent, offset } = *operand {
                let extent = Extent { start: extent.address(), bytes: extent.bytes };
                pointers.push(PointerArgument { position, extent, offset });
            }
        }
        let allocations = || self.allocations.borrow().iter().map(|(&start, &bytes)| Extent { start, bytes }).collect();

        // SAFETY: OKL has no initialisers that run code, the debug information is this code's, and only this thread
        // has the memory.
        unsafe {
            self.sanitizer.borrow_mut().launch(&Launch {
                debug_info,
                name,
                entry: shared_object::entry_point(function)?,
                driver: object.address(driver)?,
                arguments: arguments.as_mut_ptr(),
                pointers: &pointers,
                allocations: &allocations,
            });
        }
        Ok(())
    }

    pub fn take_findings(&self) -> Result<()> {
        let findings = self.sanitizer.borrow_mut().take_findings();
        if findings.is_empty() { Ok(()) } else { Err(Error::findings(findings)) }
    }
}
