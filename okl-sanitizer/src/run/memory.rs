//! One stretch of real memory, with all that is kept about it.

use std::ops::Range;
use std::{ptr, slice};

use super::Extent;
use super::shadow::Shadow;
use crate::legend::Home;

/// The unit in which global memory is saved before its first change.
const PAGE: usize = 4096;

/// As aligned as any C type that a kernel has.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

/// Zeroed bytes that stay where they are.
#[derive(Default)]
pub struct Storage(Vec<Line>);

impl Storage {
    pub fn zeros(&mut self, bytes: usize) -> *mut u8 {
        self.0.clear();
        self.0.resize(bytes.div_ceil(size_of::<Line>()), Line([0; 128]));
        self.0.as_mut_ptr().cast()
    }
}

/// `start` is valid for `bytes` bytes for as long as this lives.
pub struct Memory {
    start: *mut u8,
    pub bytes: usize,
    pub home: Home,
    /// Whether races are looked for. What nothing writes has none.
    pub is_contested: bool,
    pub races: Shadow,
    /// Not kept for global and constant memory.
    pub taints: Shadow,
    /// Of global memory: each page that has been written, as it was before.
    saved: Vec<Option<Box<[u8]>>>,
    /// Of a variable: its bytes.
    _storage: Storage,
}

impl Memory {
    /// # Safety
    ///
    /// The extent outlives the result, and is writable unless its home is `Constant`.
    pub unsafe fn borrowed(extent: Extent, home: Home, is_contested: bool) -> Self {
        let Extent { start, bytes } = extent;
        let (races, taints) = (Shadow::new(bytes), Shadow::new(bytes));
        Self { start, bytes, home, is_contested, races, taints, saved: Vec::new(), _storage: Storage::default() }
    }

    pub fn owned(bytes: usize, home: Home) -> Self {
        let mut storage = Storage::default();
        let extent = Extent { start: storage.zeros(bytes), bytes };
        // SAFETY: the storage is kept with it.
        Self { _storage: storage, ..unsafe { Self::borrowed(extent, home, home == Home::Shared) } }
    }

    #[inline]
    pub fn address(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    #[inline]
    pub fn has_taints(&self) -> bool {
        !matches!(self.home, Home::Global | Home::Constant)
    }

    #[inline]
    pub fn contents(&self, range: Range<usize>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= self.bytes);
        // SAFETY: the range is in bounds, and the kernel does not run while the watcher does.
        unsafe { slice::from_raw_parts(self.address(range.start), range.len()) }
    }

    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.bytes && self.home != Home::Constant);
        // SAFETY: the range is in bounds and writable.
        unsafe { ptr::copy(bytes.as_ptr(), self.address(offset), bytes.len()) };
    }

    /// Makes a variable unwritten again, and zero, so that what a faulty kernel reads there is the same in every run.
    pub fn forget(&mut self) {
        if self.has_taints() {
            self.taints.clear();
            // SAFETY: a variable's memory is its own storage.
            unsafe { self.start.write_bytes(0, self.bytes) };
        }
    }

    /// To be called before a range of global memory is written.
    #[inline]
    pub fn save(&mut self, range: Range<usize>) {
        for page in range.start / PAGE..range.end.div_ceil(PAGE) {
            if self.saved.get(page).is_none_or(Option::is_none) {
                self.save_page(page);
            }
        }
    }

    #[cold]
    fn save_page(&mut self, page: usize) {
        self.saved.resize(self.saved.len().max(page + 1), None);
        self.saved[page] = Some(self.contents(page * PAGE..self.bytes.min((page + 1) * PAGE)).into());
    }

    pub fn undo(&mut self) {
        for (page, saved) in std::mem::take(&mut self.saved).into_iter().enumerate() {
            saved.inspect(|saved| self.overwrite(page * PAGE, saved));
        }
    }
}
