//! The safetensors format: a JSON header, then the arrays end to end.

use super::decode::Header;
use super::error::{ErrorKind, FileError, Result, fail};
use super::source::Source;
use super::traits::Save;
use crate::element::DType;
use positioned_io::ReadAt;
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

/// The size in bytes of the field that holds the header's length.
pub(super) const PREFIX_LEN: usize = 8;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const DTYPES: [(DType, Dtype); 14] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::Bf16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::Complex32, Dtype::C64),
];

pub(super) struct Safetensors {
    table: Metadata,
    data_start: u64,
}

impl Safetensors {
    /// Also returns the names of the arrays.
    pub(super) fn open(source: &Source) -> Result<(Self, Vec<String>)> {
        let mut prefix = [0; PREFIX_LEN];
        source.read_exact_at(0, &mut prefix)?;
        let len = u64::from_le_bytes(prefix);
        let remaining = source.len() - PREFIX_LEN as u64;
        if len > remaining {
            return fail!(
                Invalid,
                "the file is cut short: its header claims {len} bytes, but there are {remaining}"
            );
        }
        check_header_len(len)?;
        let mut json = vec![0; len as usize];
        source.read_exact_at(PREFIX_LEN as u64, &mut json)?;
        let table: Metadata = match serde_json::from_slice(&json) {
            Ok(table) => table,
            Err(error) => return fail!(Invalid, "the safetensors header cannot be read: {error}"),
        };

        let expected = table.data_len() as u64;
        let actual = remaining - len;
        if expected != actual {
            let state = if expected > actual {
                "cut short"
            } else {
                "damaged"
            };
            return fail!(
                Invalid,
                "the file is {state}: its arrays take {expected} bytes, but there are {actual}"
            );
        }
        // Empty arrays share their offsets, and `offset_keys` orders those at random.
        let mut names = table.offset_keys();
        names.sort_by_cached_key(|name| {
            (table.info(name).map(|info| info.data_offsets), name.clone())
        });
        Ok((
            Self {
                table,
                data_start: PREFIX_LEN as u64 + len,
            },
            names,
        ))
    }

    /// The header of an array that exists, and where its elements start.
    pub(super) fn locate(&self, name: &str) -> Result<(Header, u64)> {
        let info = self
            .table
            .info(name)
            .expect("the caller checked that `name` exists");
        let Some(&(dtype, _)) = DTYPES.iter().find(|pair| pair.1 == info.dtype) else {
            return fail!(
                Unsupported,
                "tensors have no element type for {}",
                info.dtype
            );
        };
        Ok((
            Header::new(dtype, &info.shape)?,
            self.data_start + info.data_offsets.0 as u64,
        ))
    }

    pub(super) fn metadata(&self) -> BTreeMap<String, String> {
        self.table
            .metadata()
            .clone()
            .into_iter()
            .flatten()
            .collect()
    }
}

fn check_header_len(len: u64) -> Result<()> {
    if len > MAX_HEADER_BYTES {
        return fail!(
            Unsupported,
            "the header takes {len} bytes, and the limit is {MAX_HEADER_BYTES}"
        );
    }
    Ok(())
}

pub(super) fn write(
    out: &mut dyn Write,
    arrays: &[(String, &dyn Save)],
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    // Sorting by descending element size aligns every array, so that it can be memory-mapped.
    let mut arrays: Vec<_> = arrays.iter().collect();
    arrays.sort_by_key(|(_, array)| Reverse(array.describe().0.size()));

    let mut table = Vec::new();
    let mut end = 0;
    for (name, array) in &arrays {
        let info = make_tensor_info(name, *array, end).map_err(|error| error.in_array(name))?;
        end = info.data_offsets.1;
        table.push((name.clone(), info));
    }
    let table = Metadata::new(None, table)
        .map_err(|error| FileError::new(ErrorKind::Unsupported, error))?;
    let mut json = serde_json::to_vec(&table).expect("a map with string keys is valid JSON");
    // `Metadata` would write these entries in the random order of a `HashMap`, so they are inserted after its `{`.
    if !metadata.is_empty() {
        let entries =
            serde_json::to_string(metadata).expect("a map with string keys is valid JSON");
        let separator = if arrays.is_empty() { "" } else { "," };
        json.splice(
            1..1,
            format!("\"__metadata__\":{entries}{separator}").into_bytes(),
        );
    }
    json.resize(json.len().next_multiple_of(PREFIX_LEN), b' ');
    check_header_len(json.len() as u64)?;

    out.write_all(&(json.len() as u64).to_le_bytes())?;
    out.write_all(&json)?;
    arrays
        .iter()
        .try_for_each(|(_, array)| Ok(array.encode(out)?))
}

fn make_tensor_info(name: &str, array: &dyn Save, start: usize) -> Result<TensorInfo> {
    let (element_type, sizes) = array.describe();
    let Some(&(_, dtype)) = DTYPES.iter().find(|pair| pair.0 == element_type) else {
        return fail!(
            Unsupported,
            "safetensors has no {element_type}; `cast::<Complex32>()` it, or save a .npz file"
        );
    };
    if name == "__metadata__" {
        return fail!(Unsupported, "safetensors keeps this name for itself");
    }
    // An overflow leaves offsets that `Metadata::new` rejects.
    let end = start.saturating_add(sizes.count().saturating_mul(element_type.size()));
    Ok(TensorInfo {
        dtype,
        shape: sizes.to_vec(),
        data_offsets: (start, end),
    })
}
