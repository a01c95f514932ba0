//! The boundary between instrumented code and its run.

use std::ffi::c_void;
use std::{mem, ptr};

use super::{Run, WatchedLaunch};

/// The same as `okl_port` in prelude.h.
#[repr(C)]
pub struct Port {
    /// Whose `@exclusive` variables are meant.
    pub lane: usize,
    returned_taint: u64,
    /// The site of the last call that a block made of a helper.
    pub call: usize,
    pub is_troubled: u64,
    is_replay: u64,
    iterators: *mut i64,
    calls: Calls,
}

/// Where an access is to be made, and the taint of what is there.
#[repr(C)]
pub struct Place {
    pub address: *mut u8,
    pub taint: u64,
}

/// Each is the method of [`Run`] with that name.
macro_rules! calls {
    ($($name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[repr(C)]
        struct Calls {
            $($name: unsafe extern "C" fn(*mut c_void, $($ty),*) $(-> $result)?,)*
        }

        const CALLS: Calls = Calls {
            $($name: {
                unsafe extern "C" fn call(run: *mut c_void, $($argument: $ty),*) $(-> $result)? {
                    // SAFETY: the code passes on what `execute` gave it, which nothing else uses until it returns.
                    unsafe { &mut *run.cast::<Run<'_>>() }.$name($($argument),*)
                }
                call
            },)*
        };
    };
}

calls! {
    group(x: u64, y: u64, z: u64);
    iteration(scope: usize, x: u64, y: u64, z: u64);
    barrier(is_warp: u64);
    attend(site: usize, arrivals: u64);
    tally();
    critical(is_inside: u64);
    create(variable: usize, bytes: usize, copies: usize) -> u64;
    table(variable: usize, address: *mut u8, bytes: usize) -> u64;
    forget(pointer: u64);
    release(pointer: u64);
    narrow(pointer: u64, bytes: usize, offset: u64) -> u64;
    real(pointer: u64) -> u64;
    lend(pointer: u64) -> u64;
    read(site: usize, pointer: u64, bytes: usize) -> Place;
    open(site: usize, pointer: u64, bytes: usize) -> Place;
    close(taint: u64);
    unassigned(site: usize) -> u64;
    decide(site: usize, taint: u64);
    fault(site: usize, first: u64, second: u64);
    proceed() -> u64;
}

impl Port {
    pub fn new(is_troubled: bool, is_replay: bool) -> Self {
        let (is_troubled, is_replay) = (is_troubled.into(), is_replay.into());
        Self { lane: 0, returned_taint: 0, call: 0, is_troubled, is_replay, iterators: ptr::null_mut(), calls: CALLS }
    }
}

impl Run<'_> {
    /// # Safety
    ///
    /// As [`Watcher::launch`](super::Watcher::launch), and the run's objects were made for this launch.
    pub(super) unsafe fn execute(&mut self, launch: &WatchedLaunch<'_>) {
        type Driver = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut *mut c_void);
        self.port.iterators = self.iterators.as_mut_ptr();
        // SAFETY: the driver is the prelude's, and the port is the first field of the run.
        unsafe {
            mem::transmute::<*mut c_void, Driver>(launch.driver)(
                ptr::from_mut(self).cast(),
                launch.entry,
                launch.arguments,
            );
        }
    }

    fn create(&mut self, variable: usize, bytes: usize, copies: usize) -> u64 {
        self.objects.create(variable, self.legend.variables[variable].home, bytes, copies)
    }

    fn table(&mut self, variable: usize, address: *mut u8, bytes: usize) -> u64 {
        self.objects.table(variable, address, bytes)
    }

    fn forget(&mut self, pointer: u64) {
        self.objects.forget(pointer);
    }

    fn release(&mut self, pointer: u64) {
        self.objects.release(pointer);
    }

    fn narrow(&mut self, pointer: u64, bytes: usize, offset: u64) -> u64 {
        self.objects.narrow(pointer, bytes, offset)
    }

    fn real(&mut self, pointer: u64) -> u64 {
        self.objects.real(pointer, self.port.lane)
    }

    fn lend(&mut self, pointer: u64) -> u64 {
        self.objects.lend(pointer, self.port.lane)
    }

    fn critical(&mut self, is_inside: u64) {
        self.is_in_critical = is_inside != 0;
    }
}
