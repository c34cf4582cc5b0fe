//! Writing files.

use super::error::{FileError, Result, fail};
use super::replace::replace;
use super::traits::Save;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{BufWriter, Write};
use std::path::Path;

/// Saves one array as a `.npy` file. If that fails, an existing file is left unchanged.
#[cfg(feature = "npy")]
pub fn save_npy(path: impl AsRef<Path>, array: &impl Save) -> Result<()> {
    save(path.as_ref(), |out| super::npy::write(out, array))
}

/// Writes one array in the `.npy` format.
///
/// ```
/// # use shapewise::{io, prelude::*};
/// let mut bytes = Vec::new();
/// io::write_npy(&mut bytes, &tensor![1u8, 2])?;
/// assert!(bytes.starts_with(b"\x93NUMPY") && bytes.ends_with(&[1, 2]));
/// # Ok::<(), io::FileError>(())
/// ```
#[cfg(feature = "npy")]
pub fn write_npy(writer: impl Write, array: &impl Save) -> Result<()> {
    write_buffered(writer, |out| super::npy::write(out, array))
}

fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    replace(path, write).map_err(|error| error.in_file(Some(path)))
}

fn write_buffered(
    writer: impl Write,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::new(writer);
    write(&mut out)?;
    out.flush().map_err(FileError::from)
}

/// A format for named arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// As `numpy.savez` writes.
    #[cfg(feature = "npy")]
    Npz,
    /// As `numpy.savez_compressed` writes.
    #[cfg(feature = "npy")]
    CompressedNpz,
    /// As the `safetensors` package writes.
    #[cfg(feature = "safetensors")]
    Safetensors,
}

/// Named arrays, to be written as one file.
///
/// ```
/// # use shapewise::{io::{ArrayWriter, ArrayReader, Format}, prelude::*};
/// let (weight, steps) = (tensor![[1.0f32, 2.0]], tensor![7i64]);
/// let mut bytes = Vec::new();
/// ArrayWriter::new().add("weight", &weight).add("steps", &steps).write(&mut bytes, Format::Safetensors)?;
/// assert_eq!(ArrayReader::from_bytes(bytes)?.get::<Vector<1, i64>>("steps")?, [7]);
/// # Ok::<(), shapewise::io::FileError>(())
/// ```
#[derive(Clone, Default)]
pub struct ArrayWriter<'a> {
    arrays: Vec<(String, &'a dyn Save)>,
    metadata: BTreeMap<String, String>,
}

impl<'a> ArrayWriter<'a> {
    /// An archive with no arrays.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an array. Each `name` must be unique.
    pub fn add(&mut self, name: impl Into<String>, array: &'a impl Save) -> &mut Self {
        self.arrays.push((name.into(), array));
        self
    }

    /// Adds a metadata entry. Only the safetensors format supports metadata.
    pub fn metadata(&mut self, key: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Saves the file. If that fails, an existing file is left unchanged.
    pub fn save(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        save(path.as_ref(), |out| self.write_to(out, format))
    }

    /// Writes the file's bytes.
    pub fn write(&self, writer: impl Write, format: Format) -> Result<()> {
        write_buffered(writer, |out| self.write_to(out, format))
    }

    // Inline, so that only a program that writes archives compiles zip's writer.
    #[inline]
    fn write_to(&self, out: &mut dyn Write, format: Format) -> Result<()> {
        let mut names = HashSet::new();
        if let Some((name, _)) = self.arrays.iter().find(|(name, _)| !names.insert(name)) {
            return fail!(Unsupported, "two arrays have the name {name:?}");
        }
        match format {
            #[cfg(feature = "npy")]
            Format::Npz | Format::CompressedNpz if !self.metadata.is_empty() => {
                fail!(Unsupported, "a .npz file has no room for metadata")
            }
            #[cfg(feature = "npy")]
            Format::Npz | Format::CompressedNpz => {
                super::npz::write(out, &self.arrays, format != Format::Npz)
            }
            #[cfg(feature = "safetensors")]
            Format::Safetensors => super::safetensors::write(out, &self.arrays, &self.metadata),
        }
    }
}

impl fmt::Debug for ArrayWriter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map()
            .entries(
                self.arrays
                    .iter()
                    .map(|(name, array)| (name, array.describe())),
            )
            .finish()
    }
}
