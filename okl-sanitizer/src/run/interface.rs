//! The boundary between instrumented code and its run.

use std::ffi::c_void;
use std::{mem, ptr};

use super::Run;
use crate::Launch;

/// This has the layout of `okl_interface` in `prelude.h`. Exported kernels rely on it, so members are only ever added
/// at its end.
#[repr(C)]
pub struct Interface {
    /// The lane whose copies of `@exclusive` variables are meant.
    pub lane: usize,
    /// The taint of the value that a helper has just returned. Only the code uses it.
    returned_taint: u64,
    /// The site of the last call that the sub-kernel made of a helper.
    pub call: usize,
    /// Once this is not zero, the code asks at each pass of a loop whether it may continue.
    pub has_fault: u64,
    /// A replay prints nothing.
    is_replay: u64,
    iterators: *mut i64,
    callbacks: Callbacks,
}

/// Where an access is to be made, and the taint of what is there.
#[repr(C)]
pub struct Place {
    pub address: *mut u8,
    pub taint: u64,
}

/// Declares a table of C functions, each of which calls the method of [`Run`] with the same name.
macro_rules! callbacks {
    ($($name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[repr(C)]
        struct Callbacks {
            $($name: unsafe extern "C" fn(*mut c_void, $($ty),*) $(-> $result)?,)*
        }

        const CALLBACKS: Callbacks = Callbacks {
            $($name: {
                unsafe extern "C" fn call(run: *mut c_void, $($argument: $ty),*) $(-> $result)? {
                    // SAFETY: the code passes on what `call_entry` gave it, which nothing else uses until it returns.
                    unsafe { &mut *run.cast::<Run<'_>>() }.$name($($argument),*)
                }
                call
            },)*
        };
    };
}

callbacks! {
    start_group(x: u64, y: u64, z: u64);
    start_iteration(scope: usize, x: u64, y: u64, z: u64);
    barrier(is_warp: u64);
    count_arrivals(site: usize, arrivals: u64);
    compare_arrivals();
    critical_section(is_inside: u64);
    allocate(variable: usize, bytes: usize, copies: usize) -> u64;
    constant(variable: usize, address: *mut u8, bytes: usize) -> u64;
    poison(pointer: u64);
    release(pointer: u64);
    confine(pointer: u64, bytes: usize, offset: u64) -> u64;
    raw_address(pointer: u64) -> u64;
    escape(pointer: u64) -> u64;
    read(site: usize, pointer: u64, bytes: usize) -> Place;
    begin_write(site: usize, pointer: u64, bytes: usize) -> Place;
    end_write(taint: u64);
    read_unassigned(site: usize) -> u64;
    use_value(site: usize, taint: u64);
    fault(site: usize, first: u64, second: u64);
    may_continue() -> u64;
}

impl Interface {
    pub fn new(has_fault: bool, is_replay: bool) -> Self {
        Self {
            lane: 0,
            returned_taint: 0,
            call: 0,
            has_fault: has_fault.into(),
            is_replay: is_replay.into(),
            iterators: ptr::null_mut(),
            callbacks: CALLBACKS,
        }
    }
}

impl Run<'_> {
    /// # Safety
    ///
    /// As [`Sanitizer::launch`](crate::Sanitizer::launch), and the run's objects were made for this launch.
    pub(super) unsafe fn call_entry(&mut self, launch: &Launch<'_>) {
        type Driver = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut *mut c_void);
        self.interface.iterators = self.iterators.as_mut_ptr();
        // SAFETY: the driver is the prelude's, and the interface is the first field of the run.
        unsafe {
            let driver = mem::transmute::<*mut c_void, Driver>(launch.driver);
            driver(ptr::from_mut(self).cast(), launch.entry, launch.arguments);
        }
    }

    fn allocate(&mut self, variable: usize, bytes: usize, copies: usize) -> u64 {
        self.objects.allocate(variable, self.debug_info.variables[variable].kind, bytes, copies)
    }

    fn constant(&mut self, variable: usize, address: *mut u8, bytes: usize) -> u64 {
        self.objects.constant(variable, address, bytes)
    }

    fn poison(&mut self, pointer: u64) {
        self.objects.poison(pointer);
    }

    fn release(&mut self, pointer: u64) {
        self.objects.release(pointer);
    }

    fn confine(&mut self, pointer: u64, bytes: usize, offset: u64) -> u64 {
        self.objects.confine(pointer, bytes, offset)
    }

    fn raw_address(&mut self, pointer: u64) -> u64 {
        self.objects.raw_address(pointer, self.interface.lane)
    }

    fn escape(&mut self, pointer: u64) -> u64 {
        self.objects.escape(pointer, self.interface.lane)
    }

    fn critical_section(&mut self, is_inside: u64) {
        self.is_in_critical_section = is_inside != 0;
    }
}
