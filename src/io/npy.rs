//! NumPy's format for one array.

use super::decode::Header;
use super::descriptor::{get_type_code, parse_descriptor};
use super::error::{Result, fail};
use super::literal::{Literal, parse_literal};
use super::traits::Save;
use crate::layout::Layout;
use std::io::{Read, Write};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Reads up to the first element. Returns the header, and its length in bytes.
pub(super) fn read_header(stream: &mut dyn Read) -> Result<(Header, u64)> {
    let (text, byte_count) = read_header_text(stream)?;
    let literal = parse_literal(&text);
    let Some((descriptor, is_fortran_order, shape)) = literal.as_ref().and_then(get_fields) else {
        return fail!(
            Invalid,
            "the .npy header cannot be read: {:.200}",
            text.trim()
        );
    };
    let (dtype, is_big_endian) = parse_descriptor(descriptor)?;
    let convert_size = |size: &Literal| match *size {
        Literal::Integer(size) => usize::try_from(size).ok(),
        _ => None,
    };
    let Some(shape) = shape.iter().map(convert_size).collect::<Option<Vec<_>>>() else {
        return fail!(
            Invalid,
            "the .npy header's shape cannot be counted: {:.200}",
            text.trim()
        );
    };
    let mut header = Header::new(dtype, &shape)?;
    header.is_big_endian = is_big_endian;
    if is_fortran_order {
        header.layout = Layout::dense(header.layout.transpose().sizes()).transpose();
    }
    Ok((header, byte_count))
}

/// The header's `descr`, `fortran_order` and `shape`. As in Python, the last of repeated keys counts.
fn get_fields(header: &Literal) -> Option<(&Literal, bool, &[Literal])> {
    let Literal::Dictionary(entries) = header else {
        return None;
    };
    let get_field = |name: &str| {
        let entry = entries
            .iter()
            .rfind(|(key, _)| matches!(key, Literal::Text(key) if key == name));
        entry.map(|(_, value)| value)
    };
    match ["descr", "fortran_order", "shape"].map(get_field) {
        [
            Some(descriptor),
            Some(&Literal::Bool(is_fortran_order)),
            Some(Literal::Tuple(shape) | Literal::List(shape)),
        ] => Some((descriptor, is_fortran_order, shape)),
        _ => None,
    }
}

/// Reads up to the first element. Returns the header's text, and the number of bytes that were read.
fn read_header_text(stream: &mut dyn Read) -> Result<(String, u64)> {
    let mut start = [0; 12];
    stream.read_exact(&mut start)?;
    let (len, text_start) = match (start.starts_with(MAGIC), &start[MAGIC.len()..]) {
        (true, &[1, 0, a, b, _, _]) => (u16::from_le_bytes([a, b]).into(), 10),
        (true, &[2 | 3, 0, a, b, c, d]) => (u32::from_le_bytes([a, b, c, d]), 12),
        (true, version) => {
            return fail!(
                Unsupported,
                ".npy version {}.{} is not one of 1.0, 2.0 and 3.0",
                version[0],
                version[1]
            );
        }
        (false, _) => return fail!(Invalid, "it is not in the .npy format"),
    };
    if u64::from(len) > MAX_HEADER_BYTES {
        return fail!(
            Unsupported,
            "the .npy header claims {len} bytes, and the limit is {MAX_HEADER_BYTES}"
        );
    }
    let mut bytes = start.to_vec();
    bytes.resize(start.len().max(text_start + len as usize), 0);
    stream.read_exact(&mut bytes[start.len()..])?;
    // Only comments and the field names of structured types can be outside ASCII, so Latin-1 needs no decoding.
    let text = String::from_utf8_lossy(&bytes[text_start..]).into_owned();
    Ok((text, bytes.len() as u64))
}

pub(super) fn write(out: &mut dyn Write, array: &dyn Save) -> Result<()> {
    let (dtype, sizes) = array.describe();
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: String = sizes.iter().map(|size| format!("{size}, ")).collect();
    let fields = format!(
        "{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({shape}), }}",
        get_type_code(dtype)?
    );
    // Version 1.0. Spaces and a newline pad the header, so that the elements are aligned to 64 bytes.
    let prefix_len = MAGIC.len() + 4;
    let width = (prefix_len + fields.len() + 1).next_multiple_of(64) - prefix_len - 1;
    out.write_all(&[MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes()].concat())?;
    writeln!(out, "{fields:width$}")?;
    Ok(array.encode(out)?)
}
