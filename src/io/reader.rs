//! Reading files.

use super::decode::Header;
use super::error::{Result, fail};
use super::overflow::check_overflow;
use super::source::Source;
use super::traits::Load;
use crate::element::DType;
use crate::layout::Sizes;
use crate::tensor::AnyTensor;
use positioned_io::ReadAt;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "npy")]
use super::{npy, npz, npz::Npz};
#[cfg(feature = "safetensors")]
use super::{
    safetensors::{self, Safetensors},
    shards::{DirectoryContents, MAX_INDEX_SIZE, ShardIndex, find_checkpoint},
};

/// Reads a `.npy` file, or any other that holds just one array. Its shape and element type must be
/// those of the result.
pub fn load<X: Load>(path: impl AsRef<Path>) -> Result<X> {
    ArrayReader::open(path)?.read_only_array(Cast::No {
        casting_method: "load_cast",
    })
}

/// Like [`load`], but converts the elements as [`Tensor::cast`](crate::Tensor::cast) does. An element that
/// would overflow the new type is an error.
pub fn load_cast<X: Load>(path: impl AsRef<Path>) -> Result<X> {
    ArrayReader::open(path)?.only_cast()
}

/// An open `.npy`, `.npz` or `.safetensors` file. The format is detected from the contents, and an array
/// is read on demand. The one array of a `.npy` file has the name `""`.
///
/// A sharded safetensors checkpoint opens as one file, by the path of its JSON index or of its directory.
///
/// ```
/// # use shapewise::{io::ArrayReader, prelude::*};
/// dims! { Image }
/// let file = ArrayReader::open("examples/digits/digits.npz")?;
/// let images: Tensor<shape![Image, 8, 8]> = file.get_cast("images")?;
/// assert_eq!(images.shape().0, Image(1797));
/// # Ok::<(), shapewise::io::FileError>(())
/// ```
pub struct ArrayReader {
    path: Option<PathBuf>,
    contents: Contents,
    /// The array names in file order, and the same names as a set for lookup.
    names: (Vec<String>, HashSet<String>),
}

enum Contents {
    #[cfg(feature = "npy")]
    Npy(Source, Header, u64),
    #[cfg(feature = "npy")]
    Npz(Npz),
    #[cfg(feature = "safetensors")]
    Safetensors(Source, Safetensors),
    #[cfg(feature = "safetensors")]
    Sharded(Shards),
}

#[cfg(feature = "safetensors")]
struct Shards {
    by_array_name: BTreeMap<String, Arc<ArrayReader>>,
    metadata: BTreeMap<String, String>,
}

/// How the bytes of an open file are accessed.
type CreateSource = fn(File) -> Result<Source>;

#[derive(Clone, Copy)]
enum Cast {
    Yes,
    No { casting_method: &'static str },
}

/// The number of leading bytes that identify a format.
const SIGNATURE_LEN: u64 = 9;

type Opener = fn(&Source) -> Result<(Contents, Vec<String>)>;

fn select_opener(signature: &[u8]) -> Result<Opener> {
    match signature {
        [] => fail!(Invalid, "the file is empty"),
        #[cfg(feature = "npy")]
        _ if signature.starts_with(npy::MAGIC) => Ok(|source| {
            let (header, start) = npy::read_header(&mut positioned_io::Cursor::new(source))?;
            header.check_available_bytes(source.len().saturating_sub(start))?;
            Ok((
                Contents::Npy(source.clone(), header, start),
                vec![String::new()],
            ))
        }),
        // The high bytes of the length are zero, which sets it apart from JSON and other text.
        #[cfg(feature = "safetensors")]
        _ if signature.get(safetensors::PREFIX_LEN - 1..) == Some(b"\0{") => Ok(|source| {
            Safetensors::open(source)
                .map(|(file, names)| (Contents::Safetensors(source.clone(), file), names))
        }),
        #[cfg(feature = "npy")]
        _ if signature.starts_with(npz::MAGIC) => {
            Ok(
                |source| {
                    Npz::open(source.clone()).map(|(file, names)| (Contents::Npz(file), names))
                },
            )
        }
        [0x80, 2..=5, ..] => fail!(
            Unsupported,
            "it is a Python pickle; save it with `numpy.save` or as .safetensors"
        ),
        b"version h" => fail!(
            Invalid,
            "it is a Git LFS pointer; fetch the file with `git lfs pull`"
        ),
        _ => fail!(
            Invalid,
            "it is not a {SUPPORTED_FORMATS} file: it starts with \"{}\"",
            signature.escape_ascii()
        ),
    }
}

const SUPPORTED_FORMATS: &str = match (cfg!(feature = "npy"), cfg!(feature = "safetensors")) {
    (true, true) => ".npy, .npz or .safetensors",
    (true, false) => ".npy or .npz",
    (false, _) => ".safetensors",
};

impl ArrayReader {
    /// Opens a file, and reads its table of contents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_path(path.as_ref(), |file| {
            let metadata = file.metadata()?;
            if !metadata.is_file() {
                return read_stream(file);
            }
            Ok(Source::File {
                file: Arc::new(file),
                len: metadata.len(),
            })
        })
    }

    /// Maps a file into memory. The arrays of a `.safetensors` or `.npy` file are then not copied,
    /// unless they are unaligned or big-endian. A write to such a tensor copies it first.
    ///
    /// # Safety
    ///
    /// Nothing may change or shorten the file while this value, or a tensor from it, lives. Replacing
    /// it by a rename is fine, and that is how this crate saves.
    pub unsafe fn mmap(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_path(path.as_ref(), |file| {
            // SAFETY: the caller guarantees that the file is not modified or truncated while the mapping exists.
            Ok(Source::from_bytes(unsafe { memmap2::Mmap::map(&file) }?))
        })
    }

    /// Takes ownership of a file's bytes, such as a `Vec<u8>` or those of `include_bytes!`. Tensors share them
    /// as with [`mmap`](Self::mmap). For a borrowed slice, use [`from_reader`](Self::from_reader).
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::new(&Source::from_bytes(bytes))
    }

    /// Reads a file's bytes to their end.
    pub fn from_reader(reader: impl Read) -> Result<Self> {
        Self::new(&read_stream(reader)?)
    }

    /// Opens a file of arrays, a shard index or a directory.
    fn open_path(path: &Path, create_source: CreateSource) -> Result<Self> {
        Self::with_path(path, || {
            #[cfg(feature = "safetensors")]
            if path.is_dir() {
                return match find_checkpoint(path)? {
                    DirectoryContents::Single(path) => Self::open_path(&path, create_source),
                    DirectoryContents::Shards(index) => Self::open_shards(index, create_source),
                };
            }
            let source = create_source(File::open(path)?)?;
            #[cfg(feature = "safetensors")]
            if let Some(json) = read_json(&source)? {
                return Self::open_shards(ShardIndex::parse(&json, path)?, create_source);
            }
            Self::new(&source)
        })
    }

    /// Records `path` in the result of `open`, unless that has the path of a file inside it.
    fn with_path(path: &Path, open: impl FnOnce() -> Result<Self>) -> Result<Self> {
        let mut reader = open().map_err(|error| error.in_file(Some(path)))?;
        reader.path.get_or_insert_with(|| path.to_owned());
        Ok(reader)
    }

    #[cfg(feature = "safetensors")]
    fn open_shards(index: ShardIndex, create_source: CreateSource) -> Result<Self> {
        let mut shards = Shards {
            by_array_name: BTreeMap::new(),
            metadata: index.metadata,
        };
        let mut all_names = vec![];
        for (path, names) in index.shards {
            let shard = Arc::new(Self::with_path(&path, || {
                // Opening a named pipe would block.
                if !path.metadata()?.is_file() {
                    return fail!(Invalid, "the shard is not a regular file");
                }
                Self::new(&create_source(File::open(&path)?)?)
            })?);
            for name in names.unwrap_or_else(|| shard.names.0.clone()) {
                // Fails if the index lists an array that the shard lacks.
                shard.with_array(&name, || Ok(()))?;
                if shards
                    .by_array_name
                    .insert(name.clone(), shard.clone())
                    .is_some()
                {
                    return fail!(
                        Missing,
                        "several files hold {name:?} and there is no shard index, so pass the path of one file"
                    );
                }
                all_names.push(name);
            }
            shards.metadata.extend(shard.metadata());
        }
        Ok(Self::from_contents(Contents::Sharded(shards), all_names))
    }

    fn new(source: &Source) -> Result<Self> {
        let (contents, names) = select_opener(&read_prefix(source, SIGNATURE_LEN)?)?(source)?;
        Ok(Self::from_contents(contents, names))
    }

    fn from_contents(contents: Contents, names: Vec<String>) -> Self {
        Self {
            path: None,
            contents,
            names: (names.clone(), names.into_iter().collect()),
        }
    }

    #[cfg(feature = "safetensors")]
    pub(super) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.names.1.contains(name)
    }

    /// The names of the arrays, in the file's order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.0.iter().map(String::as_str)
    }

    /// The metadata of a safetensors file.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        match &self.contents {
            #[cfg(feature = "safetensors")]
            Contents::Safetensors(_, file) => file.metadata(),
            #[cfg(feature = "safetensors")]
            Contents::Sharded(shards) => shards.metadata.clone(),
            #[cfg(feature = "npy")]
            _ => BTreeMap::new(),
        }
    }

    /// An array's element type and sizes. Its elements are not read.
    pub fn describe(&self, name: &str) -> Result<(DType, Sizes)> {
        self.with_array(name, || {
            self.header(name)
                .map(|header| (header.dtype, *header.sizes()))
        })
    }

    /// Reads an array. Its shape and element type must be those of the result.
    pub fn get<X: Load>(&self, name: &str) -> Result<X> {
        self.read(
            name,
            Cast::No {
                casting_method: "get_cast",
            },
        )
    }

    /// Like [`get`](Self::get), but converts the elements as [`Tensor::cast`](crate::Tensor::cast) does. An element
    /// that would overflow the new type is an error.
    pub fn get_cast<X: Load>(&self, name: &str) -> Result<X> {
        self.read(name, Cast::Yes)
    }

    /// Like [`get`](Self::get), for a file that holds just one array.
    pub fn only<X: Load>(&self) -> Result<X> {
        self.read_only_array(Cast::No {
            casting_method: "only_cast",
        })
    }

    /// Like [`get_cast`](Self::get_cast), for a file that holds just one array.
    pub fn only_cast<X: Load>(&self) -> Result<X> {
        self.read_only_array(Cast::Yes)
    }

    fn read_only_array<X: Load>(&self, cast: Cast) -> Result<X> {
        match &self.names.0[..] {
            [name] => self.read(name, cast),
            [] => fail!(Missing, "it holds no arrays")
                .map_err(|error| error.in_file(self.path.as_deref())),
            names => fail!(
                Missing,
                "it holds {} arrays, so pick one with `ArrayReader::get`: {}",
                names.len(),
                format_names(self.names())
            )
            .map_err(|error| error.in_file(self.path.as_deref())),
        }
    }

    fn read<X: Load>(&self, name: &str, cast: Cast) -> Result<X> {
        self.with_array(name, || {
            let header = self.header(name)?;
            X::check_sizes(header.sizes())?;
            if let (Some(expected), Cast::No { casting_method }) = (X::DTYPE, cast)
                && expected != header.dtype
            {
                let actual = header.dtype;
                return fail!(Mismatch, "expected {expected} elements, but found {actual}; to convert them, call `{casting_method}` instead");
            }
            let array = self.read_elements(name)?;
            if let Some(dtype) = X::DTYPE {
                check_overflow(&array, dtype)?;
            }
            Ok(X::convert(array)?)
        })
    }

    /// Runs `f` if the array `name` exists, and adds `name` and the file's path to any error.
    fn with_array<R>(&self, name: &str, f: impl FnOnce() -> Result<R>) -> Result<R> {
        let result = if self.contains(name) {
            f().map_err(|error| error.in_array(name))
        } else {
            self.report_missing(name)
        };
        result.map_err(|error| error.in_file(self.path.as_deref()))
    }

    fn report_missing<R>(&self, name: &str) -> Result<R> {
        let mut nearest: Vec<_> = self.names().collect();
        // A name that only lacks a prefix such as "model." is the likeliest.
        nearest.sort_by_cached_key(|known| {
            (
                !known.ends_with(name) && !name.ends_with(known),
                strsim::levenshtein(known, name),
            )
        });
        match nearest[..] {
            [] => fail!(Missing, "no array is named {name:?}; it holds none"),
            [""] => fail!(
                Missing,
                "no array is named {name:?}; its one array has no name, so read it with `only`"
            ),
            _ => fail!(
                Missing,
                "no array is named {name:?}; the nearest names are {}",
                format_names(nearest.into_iter())
            ),
        }
    }

    fn header(&self, name: &str) -> Result<Header> {
        match &self.contents {
            #[cfg(feature = "npy")]
            Contents::Npy(_, header, _) => Ok(*header),
            #[cfg(feature = "npy")]
            Contents::Npz(file) => file.header(name),
            #[cfg(feature = "safetensors")]
            Contents::Safetensors(_, file) => Ok(file.locate(name)?.0),
            #[cfg(feature = "safetensors")]
            Contents::Sharded(shards) => {
                let shard = &shards.by_array_name[name];
                shard.with_array(name, || shard.header(name))
            }
        }
    }

    fn read_elements(&self, name: &str) -> Result<AnyTensor> {
        match &self.contents {
            #[cfg(feature = "npy")]
            Contents::Npy(source, header, start) => header.read_at(source, *start),
            #[cfg(feature = "npy")]
            Contents::Npz(file) => file.read(name),
            #[cfg(feature = "safetensors")]
            Contents::Safetensors(source, file) => {
                let (header, start) = file.locate(name)?;
                header.read_at(source, start)
            }
            #[cfg(feature = "safetensors")]
            Contents::Sharded(shards) => {
                let shard = &shards.by_array_name[name];
                shard.with_array(name, || shard.read_elements(name))
            }
        }
    }
}

/// Reads `reader` to its end, unless it starts with an unknown signature.
fn read_stream(mut reader: impl Read) -> Result<Source> {
    let mut bytes = Vec::new();
    reader
        .by_ref()
        .take(SIGNATURE_LEN)
        .read_to_end(&mut bytes)?;
    select_opener(&bytes)?;
    reader.read_to_end(&mut bytes)?;
    Ok(Source::from_bytes(bytes))
}

fn read_prefix(source: &Source, max_len: u64) -> Result<Vec<u8>> {
    let mut prefix = vec![0; source.len().min(max_len) as usize];
    source.read_exact_at(0, &mut prefix)?;
    Ok(prefix)
}

/// The contents of `source` without a byte order mark, if it starts as a JSON object does.
#[cfg(feature = "safetensors")]
fn read_json(source: &Source) -> Result<Option<Vec<u8>>> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    let signature = read_prefix(source, SIGNATURE_LEN)?;
    let text = signature
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(&signature);
    // The first byte of a safetensors file is part of a length, and can be `{` too.
    if select_opener(&signature).is_ok() || !matches!(text.trim_ascii_start(), [b'{', ..]) {
        return Ok(None);
    }
    let mut json = read_prefix(source, MAX_INDEX_SIZE)?;
    json.drain(..signature.len() - text.len());
    Ok(Some(json))
}

/// The first few of `names`, quoted and separated by commas.
fn format_names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MAX_NAME_COUNT: usize = 5;
    let ellipsis = if names.len() > MAX_NAME_COUNT {
        ", ..."
    } else {
        ""
    };
    let shown: Vec<_> = names
        .take(MAX_NAME_COUNT)
        .map(|name| format!("{name:?}"))
        .collect();
    shown.join(", ") + ellipsis
}

impl fmt::Debug for ArrayReader {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ArrayReader")
            .field("path", &self.path)
            .field("names", &self.names.0)
            .finish()
    }
}
