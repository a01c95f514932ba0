//! Runs launches under the sanitizer, and gathers their findings.
//!
//! A run keeps just enough to notice a fault. If it notices one that involves an earlier access, the launch is undone
//! and replayed, this time looking out for that access. So correct kernels pay nothing for detailed findings.

use std::ffi::c_void;
use std::mem;

use okl_ir::diagnostic::LocatedDiagnostic;

use crate::DebugInfo;
use crate::report::report;
use crate::run::{Finding, Reported, Run};

/// A range of the host's memory.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// It is null for a null pointer.
    pub start: *mut u8,
    /// Its length.
    pub bytes: usize,
}

/// An argument of an entry point that is a pointer.
#[derive(Clone, Copy, Debug)]
pub struct PointerArgument {
    /// Its position among all arguments.
    pub position: usize,
    /// The memory that the user gave.
    pub extent: Extent,
    /// How many bytes host code has moved it from the start of that memory.
    pub offset: isize,
}

/// One launch of one instrumented sub-kernel.
pub struct Launch<'a> {
    /// What the translation stored with the code.
    pub debug_info: &'a DebugInfo,
    /// The name of the entry point.
    pub name: &'a str,
    /// The address of the entry point.
    pub entry: *mut c_void,
    /// The address of [`DebugInfo::driver_symbol`] in the same module.
    pub driver: *mut c_void,
    /// What the entry point takes. The pointers among the arguments are overwritten.
    pub arguments: *mut *mut c_void,
    /// Each of those pointers, in order.
    pub pointers: &'a [PointerArgument],
    /// Lists all of the device's memory, which a pointer within a struct may lead to.
    pub allocations: &'a dyn Fn() -> Vec<Extent>,
}

/// Runs launches, and gathers what it finds until that is taken.
#[derive(Debug, Default)]
pub struct Sanitizer {
    findings: Vec<LocatedDiagnostic>,
    reported: Reported,
    /// Whether a launch had to be cut short, after which nothing can be expected of the data.
    has_stopped: bool,
}

impl Sanitizer {
    /// Runs a sub-kernel.
    ///
    /// # Safety
    ///
    /// The launch is as its fields say, its code is loaded, and nothing else uses any of its memory meanwhile.
    pub unsafe fn launch(&mut self, launch: &Launch<'_>) {
        if self.has_stopped {
            return;
        }
        let sub_kernels = &launch.debug_info.sub_kernels;
        let Some(sub_kernel) = sub_kernels.iter().find(|sub_kernel| sub_kernel.entry == launch.name) else { return };

        // SAFETY: the caller's promise.
        let mut run = unsafe { Run::execute(launch, sub_kernel, self.reported.clone(), Vec::new()) };
        let mut findings = mem::take(&mut run.findings);
        if findings.iter().any(Finding::needs_replay) {
            run.undo();
            // SAFETY: the caller's promise.
            run = unsafe { Run::execute(launch, sub_kernel, self.reported.clone(), findings) };
            findings = mem::take(&mut run.findings_to_complete);
        }
        self.findings.extend(report(launch.debug_info, &findings));
        self.has_stopped = run.was_stopped();
        self.reported = run.reported;
    }

    /// What was found since the last call. The sanitizer then starts afresh.
    pub fn take_findings(&mut self) -> Vec<LocatedDiagnostic> {
        mem::take(self).findings
    }
}
