//! The bytes of a file, on disk or in memory. Many threads can read them at once.

use positioned_io::{ReadAt, Size};
use std::fs::File;
use std::io;
use std::sync::Arc;

pub(super) type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Source {
    File { file: Arc<File>, len: u64 },
    Memory(Arc<Bytes>),
}

impl Source {
    pub(super) fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self::Memory(Arc::new(Box::new(bytes)))
    }

    pub(super) fn len(&self) -> u64 {
        match self {
            Self::File { len, .. } => *len,
            Self::Memory(bytes) => get_bytes(bytes).len() as u64,
        }
    }
}

pub(super) fn get_bytes(bytes: &Bytes) -> &[u8] {
    (**bytes).as_ref()
}

impl ReadAt for Source {
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            // The operating system rejects a `position` above 2^63 as an invalid argument.
            Self::File { len, .. } if position >= *len => Ok(0),
            Self::File { file, .. } => file.read_at(position, buffer),
            Self::Memory(bytes) => get_bytes(bytes).read_at(position, buffer),
        }
    }
}

impl Size for Source {
    fn size(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.len()))
    }
}
