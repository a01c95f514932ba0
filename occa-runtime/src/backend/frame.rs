//! Lays arguments out for the back ends whose pointers are plain addresses.

use std::ffi::c_void;
use std::ptr;

use super::{MAX_ARGUMENTS, Operand, Raw};

/// Storage as aligned as any C type that a kernel takes.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

/// The values of one launch's arguments, and their addresses. It is reused, so that a launch allocates nothing.
pub(super) struct Frame {
    words: Vec<u64>,
    structs: Vec<Line>,
    addresses: Vec<Raw>,
}

impl Frame {
    pub fn new() -> Self {
        Self {
            words: Vec::with_capacity(2 * MAX_ARGUMENTS),
            structs: Vec::with_capacity(MAX_ARGUMENTS),
            addresses: Vec::with_capacity(2 * MAX_ARGUMENTS),
        }
    }

    /// Copies the operands in, and returns the address of each.
    ///
    /// # Safety
    ///
    /// Each struct operand points at live bytes.
    #[inline]
    pub unsafe fn pack(&mut self, operands: &[Operand]) -> &mut [Raw] {
        let lines = |operand: &Operand| match operand {
            Operand::Struct(bytes) => bytes.len().div_ceil(size_of::<Line>()),
            _ => 0,
        };
        self.words.resize(operands.len(), 0);
        self.structs.resize(operands.iter().map(lines).sum(), Line([0; 128]));
        self.addresses.resize(operands.len(), ptr::null_mut());
        let mut line = self.structs.as_mut_ptr();
        for ((operand, word), address) in operands.iter().zip(&mut self.words).zip(&mut self.addresses) {
            *address = ptr::from_mut(word).cast();
            match *operand {
                Operand::Scalar { bits, .. } => *word = bits.to_le(),
                Operand::Pointer { extent, offset } => *word = extent.address().wrapping_offset(offset) as u64,
                Operand::Struct(bytes) => {
                    *address = line.cast();
                    // SAFETY: the source is live, and `structs` was sized for the lines of every struct.
                    unsafe { ptr::copy_nonoverlapping(bytes.cast::<u8>(), line.cast(), bytes.len()) };
                    line = line.wrapping_add(lines(operand));
                }
            }
        }
        &mut self.addresses
    }

    /// Calls a C++ function as OCCA does: `leading` words that `call` fills in, then pointers by value and all else by reference.
    ///
    /// # Safety
    ///
    /// As [`Frame::pack`], and `call` must be given what the function takes.
    pub unsafe fn with_native_words<R>(
        &mut self,
        leading: usize,
        operands: &[Operand],
        call: impl FnOnce(&mut NativeWords) -> R,
    ) -> R {
        // SAFETY: the caller's promise.
        let addresses = unsafe { self.pack(operands) };
        let passed = operands.iter().zip(addresses).map(|(operand, address)| match *operand {
            Operand::Pointer { extent, offset } => extent.address().wrapping_offset(offset).cast(),
            _ => *address,
        });
        let mut words = [ptr::null_mut(); MAX_ARGUMENTS + 2];
        words[leading..].iter_mut().zip(passed).for_each(|(word, value)| *word = value);
        call(&mut words)
    }
}

/// The most arguments of a native C++ function: a kernel's, after SYCL's queue and range.
pub(super) type NativeWords = [Raw; MAX_ARGUMENTS + 2];

/// Calls `function` with every word. A C caller removes its own arguments, so those that it does not take are harmless.
///
/// # Safety
///
/// `function` takes only pointers and references, for which the first words are valid.
pub(super) unsafe extern "C-unwind" fn call_native(function: Raw, words: &NativeWords) {
    macro_rules! word_type {
        ($index:literal) => { *mut c_void };
    }
    macro_rules! call {
        ($($index:literal)*) => {
            std::mem::transmute::<Raw, unsafe extern "C-unwind" fn($(word_type!($index)),*)>(function)($(words[$index]),*)
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        call!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
            39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74
            75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107
            108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129)
    }
}
