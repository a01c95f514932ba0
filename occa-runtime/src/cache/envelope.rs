//! The layout of an exported kernel, which is also what the cache stores: eight bytes that name the kind, a
//! little-endian 32-bit version, the BLAKE3 hash of the rest, a header in CBOR, and then the compiled code.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) struct Envelope {
    pub magic: [u8; 8],
    /// The version that is written. All earlier ones can be read.
    pub version: u32,
}

/// Why bytes cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("these bytes are not a compiled kernel")]
    Foreign,
    #[error("its format has version {found}, but this release reads versions 1 to {known}")]
    Version { found: u32, known: u32 },
    #[error("it is damaged or cut short")]
    Damaged,
    #[error("it holds something that this release does not know: {0}")]
    Unknown(String),
}

impl Envelope {
    pub fn seal(&self, header: &impl Serialize, code: &[u8]) -> Vec<u8> {
        let mut body = Vec::new();
        ciborium::into_writer(header, &mut body).expect("plain data can be written to a vector");
        body.extend_from_slice(code);
        [&self.magic[..], &self.version.to_le_bytes(), blake3::hash(&body).as_bytes(), &body].concat()
    }

    pub fn open<'a, H: DeserializeOwned>(&self, bytes: &'a [u8]) -> Result<(H, &'a [u8]), Fault> {
        let rest = bytes.strip_prefix(&self.magic).ok_or(Fault::Foreign)?;
        let (version, rest) = rest.split_first_chunk().ok_or(Fault::Damaged)?;
        let found = u32::from_le_bytes(*version);
        if !(1..=self.version).contains(&found) {
            return Err(Fault::Version { found, known: self.version });
        }
        let (checksum, mut body) = rest.split_first_chunk::<32>().ok_or(Fault::Damaged)?;
        if blake3::hash(body) != *checksum {
            return Err(Fault::Damaged);
        }
        let header = ciborium::from_reader(&mut body).map_err(|error| Fault::Unknown(error.to_string()))?;
        Ok((header, body))
    }
}
