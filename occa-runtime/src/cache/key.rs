//! The hashes that name what the cache holds.

use std::fmt;
use std::hash::{Hash, Hasher};

/// A hash of everything that a stored result depends on. It is shown as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key(u128);

impl Key {
    pub fn of(value: &impl Hash) -> Self {
        let mut hasher = Blake3(blake3::Hasher::new());
        value.hash(&mut hasher);
        Self(hasher.first_128_bits())
    }

    pub(super) fn is_spelled_by(text: &str) -> bool {
        text.len() == 32 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

struct Blake3(blake3::Hasher);

impl Blake3 {
    fn first_128_bits(&self) -> u128 {
        bytemuck::pod_read_unaligned(&self.0.finalize().as_bytes()[..16])
    }
}

impl Hasher for Blake3 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.first_128_bits() as u64
    }
}
