//! Atomic replacement of a file.

use super::error::{Result, fail};
use super::temporary::{create_locked_file, remove_stale_files};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Calls `write` on a temporary file in the directory of `path`, syncs it to disk, and renames it to `path`.
pub(super) fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    // A symbolic link is preserved, and its target is replaced.
    let (path, permissions) = match fs::metadata(path) {
        Ok(old) if !old.is_file() => return fail!(Unsupported, "it is not a regular file"),
        Ok(old) if old.permissions().readonly() => {
            return Err(io::Error::from(io::ErrorKind::PermissionDenied).into());
        }
        Ok(old) => (fs::canonicalize(path)?, Some(old.permissions())),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        // A cycle of symbolic links gives another error kind, so this recursion terminates.
        Err(_) => match fs::read_link(path) {
            Ok(target) => return replace(&path.with_file_name(target), write),
            Err(_) => (std::path::absolute(path)?, None),
        },
    };
    let directory = path.parent().unwrap_or(&path);
    remove_stale_files(directory);
    let file = create_locked_file(directory, permissions)?;
    let mut out = BufWriter::new(file.as_file());
    write(&mut out)?;
    out.into_inner()
        .map_err(io::IntoInnerError::into_error)?
        .sync_all()?;
    file.persist(path).map_err(io::Error::from)?;
    Ok(())
}
