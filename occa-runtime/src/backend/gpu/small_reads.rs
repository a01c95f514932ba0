//! Brings a few words to pinned memory with a kernel.
//!
//! A solver reads a number or two after every reduction. The copy engine takes several microseconds to get its turn
//! after a kernel, where another kernel can be waiting on the device already.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;

use super::Gpu;
use super::api::{call, fetch};
use crate::Result;
use crate::backend::{Backend, Call, Raw, Region};

const MOST_BYTES: usize = 256;
/// The driver takes some milliseconds to compile the kernel, which only a program that makes many such reads wins back.
const READS_BEFORE_LOADING: u32 = 64;

/// Each thread copies one word, once the launch ahead has ended. It needs compute capability 9.0.
const COPY_WORDS: &CStr = c"
.version 7.8
.target sm_90
.address_size 64
.visible .entry okl_copy_words(.param .u64 to, .param .u64 from) {
  .reg .u32 thread, word;
  .reg .u64 source, target;
  mov.u32 thread, %tid.x;
  ld.param.u64 source, [from];
  ld.param.u64 target, [to];
  mad.wide.u32 source, thread, 4, source;
  mad.wide.u32 target, thread, 4, target;
  griddepcontrol.wait;
  ld.volatile.u32 word, [source];
  st.volatile.u32 [target], word;
}";

#[derive(Default)]
pub(super) struct SmallReads {
    /// The length of each pinned allocation, by its address.
    pub pinned: RefCell<BTreeMap<usize, usize>>,
    reads: Cell<u32>,
    /// The module and its kernel, or nothing if the device cannot run it.
    loaded: OnceCell<Option<(Raw, Raw)>>,
}

impl Gpu {
    /// Queues the read, or gives `None` if it is one for the copy engine.
    ///
    /// # Safety
    ///
    /// As for [`Command::Read`](crate::backend::Command::Read). The device is current.
    pub(super) unsafe fn read_with_kernel(&self, stream: Raw, to: *mut u8, from: Region) -> Option<Result<()>> {
        let SmallReads { pinned, reads, loaded } = &self.small_reads;
        let is_in_words = (to.addr() | from.address().addr() | from.bytes).is_multiple_of(4);
        if from.bytes > MOST_BYTES || !is_in_words || !self.api.has_early_starts {
            return None;
        }
        let (&start, &length) = pinned.borrow().range(..=to.addr()).next_back()?;
        if to.addr() + from.bytes > start + length {
            return None;
        }
        reads.set(reads.get().saturating_add(1));
        // SAFETY: the stream is live.
        if loaded.get().is_none() && (reads.get() < READS_BEFORE_LOADING || unsafe { self.is_capturing(stream) }) {
            return None;
        }

        let (_, function) = (*loaded.get_or_init(|| self.load_copy_kernel().ok()))?;
        let lanes = [from.bytes as u64 / 4, 1, 1];
        let call = Call { function, grid: [1; 3], lanes, dynamic_shared_bytes: 0, starts_early: true, native: false };
        let mut addresses = [to, from.address()];
        let mut arguments: [Raw; 2] = addresses.each_mut().map(|address| std::ptr::from_mut(address).cast());
        // SAFETY: the device can reach pinned memory at its host address, and both ranges hold a word for each thread.
        Some(unsafe { self.launch(stream, call, arguments.as_mut_ptr()) })
    }

    fn load_copy_kernel(&self) -> Result<(Raw, Raw)> {
        let api = self.api;
        // SAFETY: the text is whole, and the driver refuses it on an older GPU.
        unsafe {
            let module = fetch!(api, api.calls.load_module, COPY_WORDS.as_ptr().cast())?;
            Ok((module, fetch!(api, api.calls.function, module, c"okl_copy_words".as_ptr())?))
        }
    }

    /// All streams have finished.
    pub(super) fn unload_copy_kernel(&self) {
        if let Some(&Some((module, _))) = self.small_reads.loaded.get() {
            let api = self.enter_anyway();
            // SAFETY: the module is live, and nothing uses it.
            let _ = unsafe { call!(api, api.calls.unload_module, module) };
        }
    }
}
