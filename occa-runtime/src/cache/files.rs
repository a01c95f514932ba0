//! Reading and writing files in a folder that many processes share.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

use super::Key;

/// Opens the file if there is one. It decides what code we run, so it must belong to this user or to root.
pub(super) fn open_trusted(path: &Path) -> io::Result<Option<(File, fs::Metadata)>> {
    let file = match File::open(path) {
        Ok(file) => file,
        Err(error) if is_absence(&error) => return Ok(None),
        Err(error) => return Err(error),
    };
    let status = file.metadata()?;
    // SAFETY: `geteuid` only reads.
    let user = unsafe { libc::geteuid() };
    if status.uid() != user && status.uid() != 0 {
        return Err(io::Error::other("it is code, and belongs to another user"));
    }
    Ok(Some((file, status)))
}

/// Writes a draft in `drafts` and renames it, so that the file appears whole or not at all. It is not synced, since a
/// reader detects what a crash leaves.
pub(super) fn write_whole(path: &Path, bytes: &[u8], drafts: &Path, key: Key) -> io::Result<()> {
    create_private_folder(path.parent().unwrap_or(drafts))?;
    let prefix = format!("{key}.");
    let mut draft = tempfile::Builder::new().prefix(&prefix).suffix(".partial").tempfile_in(drafts)?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(super) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The time since the file was last modified, which is zero if its date is in the future.
pub(super) fn age(status: &fs::Metadata) -> Duration {
    let Ok(modified) = status.modified() else { return Duration::ZERO };
    modified.elapsed().unwrap_or_default()
}
