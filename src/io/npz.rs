//! NumPy's format for named arrays: a zip of `.npy` files.

use super::decode::Header;
use super::descriptor::get_type_code;
use super::error::{ErrorKind, FileError, Result, fail};
use super::npy;
use super::source::Source;
use super::traits::Save;
use crate::tensor::AnyTensor;
use positioned_io::SizeCursor;
use std::cell::OnceCell;
use std::io::{self, Read, Write};
use zip::read::ZipFile;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

pub(super) const MAGIC: &[u8] = b"PK";
const SUFFIX: &str = ".npy";
/// The directory in which the macOS Finder adds a metadata file for each member of a zip.
const MACOS_METADATA_PREFIX: &str = "__MACOSX/";

pub(super) struct Npz {
    zip: ZipArchive<SizeCursor<Source>>,
    len: u64,
}

impl From<ZipError> for FileError {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => classify_stream_error(error.into()),
            ZipError::InvalidArchive(_) => Self::new(
                ErrorKind::Invalid,
                format_args!("the file is cut short or damaged: {error}"),
            ),
            _ => Self::new(ErrorKind::Unsupported, error),
        }
    }
}

/// Maps `InvalidInput`, which the decompressor returns for a corrupt stream, to `ErrorKind::Invalid`.
fn classify_stream_error(error: FileError) -> FileError {
    match error.kind() {
        ErrorKind::Io(io::ErrorKind::InvalidInput) => FileError::new(
            ErrorKind::Invalid,
            format_args!("the file is damaged: {error}"),
        ),
        _ => error,
    }
}

impl Npz {
    /// Also returns the names of the arrays.
    pub(super) fn open(source: Source) -> Result<(Self, Vec<String>)> {
        let len = source.len();
        let zip = ZipArchive::new(SizeCursor::new(source))?;
        let members = zip
            .file_names()
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let files = members
            .iter()
            .filter(|name| !name.starts_with(MACOS_METADATA_PREFIX));
        let names: Vec<_> = files
            .filter_map(|name| name.strip_suffix(SUFFIX))
            .map(str::to_owned)
            .collect();
        if names.is_empty() && members.iter().any(|name| name.ends_with("data.pkl")) {
            return fail!(
                Unsupported,
                "it is a pickle from `torch.save`; save it with `safetensors.torch.save_file`"
            );
        }
        if names.is_empty() && !members.is_empty() {
            return fail!(Invalid, "it is a zip with no .npy file inside");
        }
        Ok((Self { zip, len }, names))
    }

    fn with_member<R>(
        &self,
        name: &str,
        f: impl FnOnce(Header, &mut ZipFile<SizeCursor<Source>>) -> Result<R>,
    ) -> Result<R> {
        let mut zip = self.zip.clone();
        let mut member = zip.by_name(&format!("{name}{SUFFIX}"))?;
        let (header, start) = npy::read_header(&mut member).map_err(classify_stream_error)?;
        header.check_available_bytes(member.size().saturating_sub(start))?;
        f(header, &mut member).map_err(classify_stream_error)
    }

    pub(super) fn header(&self, name: &str) -> Result<Header> {
        self.with_member(name, |header, _| Ok(header))
    }

    pub(super) fn read(&self, name: &str) -> Result<AnyTensor> {
        self.with_member(name, |header, member| {
            let stored_bytes = member.compressed_size().min(self.len);
            let array = header.read_from(member, stored_bytes as usize)?;
            // zip verifies the checksum when a read reaches the end of the member.
            match member.read(&mut [0])? {
                0 => Ok(array),
                _ => fail!(
                    Invalid,
                    "the file is damaged: there are more bytes than {:?} needs",
                    header.sizes()
                ),
            }
        })
    }
}

#[inline]
pub(super) fn write(
    out: &mut dyn Write,
    arrays: &[(String, &dyn Save)],
    is_compressed: bool,
) -> Result<()> {
    let method = if is_compressed {
        CompressionMethod::Deflated
    } else {
        CompressionMethod::Stored
    };
    // NumPy too gives every member 64-bit sizes and a fixed date. The default date is the current one if any crate
    // in the build enables zip's `time` feature.
    let options = SimpleFileOptions::default()
        .compression_method(method)
        .last_modified_time(DateTime::default())
        .large_file(true);
    for (name, array) in arrays {
        check_writable(name, *array).map_err(|error| error.in_array(name))?;
    }
    let first_error = OnceCell::new();
    let mut zip = ZipWriter::new_stream(DeferredErrorWriter {
        out,
        first_error: &first_error,
    });
    for (name, array) in arrays.iter().take_while(|_| first_error.get().is_none()) {
        zip.start_file(format!("{name}{SUFFIX}"), options)?;
        npy::write(&mut zip, *array)?;
    }
    zip.finish()?;
    first_error
        .into_inner()
        .map_or(Ok(()), |error| Err(error.into()))
}

fn check_writable(name: &str, array: &dyn Save) -> Result<()> {
    // Python truncates a name at a NUL, readers skip `MACOS_METADATA_PREFIX`, and a zip stores a name's
    // length as a `u16`.
    if name.contains('\0')
        || name.starts_with(MACOS_METADATA_PREFIX)
        || name.len() + SUFFIX.len() > u16::MAX.into()
    {
        return fail!(Unsupported, "a .npz file cannot hold this name");
    }
    get_type_code(array.describe().0).map(drop)
}

/// Records the first write error, and discards later writes. A `ZipWriter` that is dropped after an error
/// would try to finish the file, and print to stderr.
struct DeferredErrorWriter<'a> {
    out: &'a mut dyn Write,
    first_error: &'a OnceCell<io::Error>,
}

impl Write for DeferredErrorWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.first_error.get().is_none()
            && let Err(error) = self.out.write_all(bytes)
        {
            self.first_error.get_or_init(|| error);
        }
        Ok(bytes.len())
    }

    /// The caller flushes `out`.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
