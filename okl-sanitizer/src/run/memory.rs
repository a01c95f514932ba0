//! One range of real memory, with its shadows.

use std::ops::Range;
use std::{mem, ptr, slice};

use super::aliases::Aliases;
use super::shadow::Shadow;
use crate::Extent;
use crate::debug_info::MemoryKind;

/// The unit in which global memory is saved before its first change.
const PAGE: usize = 4096;

/// This is as aligned as any C type that a kernel has.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

/// Bytes on the heap, which stay where they are when this moves.
#[derive(Default)]
pub struct AlignedBytes(Vec<Line>);

impl AlignedBytes {
    /// Makes it hold at least `bytes` zeros, and gives their address.
    pub fn zeros(&mut self, bytes: usize) -> *mut u8 {
        self.0.clear();
        self.0.resize(bytes.div_ceil(size_of::<Line>()), Line([0; 128]));
        self.0.as_mut_ptr().cast()
    }
}

pub struct Memory {
    /// This is valid for `bytes` bytes for as long as the memory lives.
    start: *mut u8,
    pub bytes: usize,
    pub kind: MemoryKind,
    /// Whether races are looked for. Memory that only one lane sees, or that nothing writes, has none.
    pub can_race: bool,
    pub races: Shadow,
    pub aliases: Option<Box<Aliases>>,
    /// Global and constant memory count as initialised, and do not use this.
    pub taints: Shadow,
    /// For global memory, each page that has been written, as it was before.
    saved_pages: Vec<Option<Box<[u8]>>>,
    /// For a variable, its bytes.
    _storage: AlignedBytes,
}

impl Memory {
    /// # Safety
    ///
    /// The extent outlives the result, and is writable unless its kind is `Constant`.
    pub unsafe fn borrowed(extent: Extent, kind: MemoryKind, can_race: bool) -> Self {
        Self {
            start: extent.start,
            bytes: extent.bytes,
            kind,
            can_race,
            races: Shadow::new(extent.bytes),
            aliases: None,
            taints: Shadow::new(extent.bytes),
            saved_pages: Vec::new(),
            _storage: AlignedBytes::default(),
        }
    }

    pub fn owned(bytes: usize, kind: MemoryKind) -> Self {
        let mut storage = AlignedBytes::default();
        let extent = Extent { start: storage.zeros(bytes), bytes };
        // SAFETY: the storage is kept with it.
        let borrowed = unsafe { Self::borrowed(extent, kind, kind == MemoryKind::Shared) };
        Self { _storage: storage, ..borrowed }
    }

    #[inline]
    pub fn address(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    #[inline]
    pub fn has_taints(&self) -> bool {
        !matches!(self.kind, MemoryKind::Global | MemoryKind::Constant)
    }

    #[inline]
    pub fn contents(&self, range: Range<usize>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= self.bytes);
        // SAFETY: the range is in bounds, and the kernel does not run while the sanitizer does.
        unsafe { slice::from_raw_parts(self.address(range.start), range.len()) }
    }

    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.bytes && self.kind != MemoryKind::Constant);
        // SAFETY: the range is in bounds and writable.
        unsafe { ptr::copy(bytes.as_ptr(), self.address(offset), bytes.len()) };
    }

    /// Marks a variable as unwritten. It also becomes zero, so that a faulty kernel reads the same in every run.
    pub fn poison(&mut self) {
        if self.has_taints() {
            self.taints.clear();
            // SAFETY: a variable's memory is its own storage.
            unsafe { self.start.write_bytes(0, self.bytes) };
        }
    }

    /// Keeps the contents of a range of global memory that is about to be written, for [`undo`](Self::undo).
    #[inline]
    pub fn save(&mut self, range: Range<usize>) {
        for page in range.start / PAGE..range.end.div_ceil(PAGE) {
            if self.saved_pages.get(page).is_none_or(Option::is_none) {
                self.save_page(page);
            }
        }
    }

    #[cold]
    fn save_page(&mut self, page: usize) {
        if self.saved_pages.len() <= page {
            self.saved_pages.resize(page + 1, None);
        }
        let end = self.bytes.min((page + 1) * PAGE);
        self.saved_pages[page] = Some(self.contents(page * PAGE..end).into());
    }

    /// Restores all that was saved.
    pub fn undo(&mut self) {
        for (page, saved) in mem::take(&mut self.saved_pages).into_iter().enumerate() {
            if let Some(contents) = saved {
                self.overwrite(page * PAGE, &contents);
            }
        }
    }
}
