//! The temporary files of saves, and the removal of those that a killed process left behind.
//!
//! A save holds an exclusive lock on its temporary file, which the operating system releases when the process
//! ends. So a temporary file that can be locked is stale.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use tempfile::{Builder, NamedTempFile};

const PREFIX: &str = ".shapewise-";
const SUFFIX: &str = ".tmp";
const RANDOM_CHARACTER_COUNT: usize = 12;

/// The average number of directory entries that one save may read. Without a limit, saving many files to one
/// directory would take quadratic time.
const ENTRIES_PER_SAVE: usize = 1024;

/// For each large directory, the number of saves that skip the scan.
static SKIP_COUNTS: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

/// Creates a locked temporary file in `directory`. Without `permissions`, it has those of any new file.
pub(super) fn create_locked_file(
    directory: &Path,
    permissions: Option<Permissions>,
) -> io::Result<NamedTempFile> {
    let mut builder = Builder::new();
    builder
        .prefix(PREFIX)
        .suffix(SUFFIX)
        .rand_bytes(RANDOM_CHARACTER_COUNT);
    loop {
        let file = match &permissions {
            // This file starts out private, so it is never more accessible than `permissions` allow.
            Some(permissions) => {
                let file = builder.tempfile_in(directory)?;
                file.as_file().set_permissions(permissions.clone())?;
                file
            }
            None => builder.make_in(directory, |path| File::create_new(path))?,
        };
        // Between its creation and its lock, another save may take the file for stale. On a file system without
        // locks, no save can do that.
        let is_contended = matches!(file.as_file().try_lock(), Err(TryLockError::WouldBlock));
        if !is_contended && file.path().try_exists()? {
            return Ok(file);
        }
    }
}

/// Removes the temporary files in `directory` that no running save holds. Errors are ignored, as a save can succeed
/// without it.
pub(super) fn remove_stale_files(directory: &Path) {
    let lock_skip_counts = || SKIP_COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(skip_count @ 1..) = lock_skip_counts().get_mut(directory) {
        *skip_count -= 1;
        return;
    }
    let mut entry_count = 0;
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        entry_count += 1;
        if entry.file_name().to_str().is_some_and(is_temporary_name)
            && entry.file_type().is_ok_and(|file_type| file_type.is_file())
            && let Ok(file) = File::options().write(true).open(entry.path())
            && file.try_lock().is_ok()
        {
            _ = fs::remove_file(entry.path());
        }
    }
    if entry_count >= ENTRIES_PER_SAVE {
        lock_skip_counts().insert(directory.to_owned(), entry_count / ENTRIES_PER_SAVE);
    }
}

fn is_temporary_name(name: &str) -> bool {
    name.strip_circumfix(PREFIX, SUFFIX)
        .is_some_and(|random: &str| random.len() == RANDOM_CHARACTER_COUNT)
}
