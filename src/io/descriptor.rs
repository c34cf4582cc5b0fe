//! The `descr` of a `.npy` header: any notation that `numpy.dtype` accepts for a plain number.

use super::error::{Result, fail};
use super::literal::{Literal, parse_literal};
use crate::element::DType;

/// NumPy's code for each element type: its kind and its size in bytes. Then its aliases, of which a single
/// character may follow a byte order, and a name may not. C's `long` and pointers have 64 bits, as on 64-bit Unix.
const TYPE_NAMES: [(DType, &str, &str); 14] = [
    (DType::Bool, "b1", "? bool bool_"),
    (DType::I8, "i1", "b int8 byte"),
    (DType::I16, "i2", "h int16 short"),
    (DType::I32, "i4", "i int32 intc"),
    (
        DType::I64,
        "i8",
        "l q n p int64 int int_ intp long longlong",
    ),
    (DType::U8, "u1", "B uint8 ubyte"),
    (DType::U16, "u2", "H uint16 ushort"),
    (DType::U32, "u4", "I uint32 uintc"),
    (
        DType::U64,
        "u8",
        "L Q N P uint64 uint uintp ulong ulonglong",
    ),
    (DType::F16, "f2", "e float16 half"),
    (DType::F32, "f4", "f float32 single"),
    (DType::F64, "f8", "d float64 float double"),
    (DType::Complex32, "c8", "F complex64 csingle"),
    (DType::Complex64, "c16", "D complex128 complex cdouble"),
];

const BYTE_ORDERS: [char; 4] = ['<', '>', '=', '|'];

/// NumPy's code for `dtype`, without a byte order.
pub(super) fn get_type_code(dtype: DType) -> Result<&'static str> {
    match TYPE_NAMES.iter().find(|row| row.0 == dtype) {
        Some(&(_, code, _)) => Ok(code),
        None => fail!(
            Unsupported,
            "NumPy has no {dtype}; `cast::<f32>()` it, or save a .safetensors file"
        ),
    }
}

/// The element type, and whether it is big-endian.
pub(super) fn parse_descriptor(descriptor: &Literal) -> Result<(DType, bool)> {
    match descriptor {
        Literal::Text(text) => parse_type_string(text),
        Literal::Tuple(parts)
            if let [base, shape, ..] = &parts[..]
                && has_one_element(shape) =>
        {
            parse_descriptor(base)
        }
        Literal::Tuple(_) | Literal::List(_) => reject_structured(),
        _ => fail!(Invalid, "the .npy header's `descr` is not a dtype"),
    }
}

/// NumPy reads a subarray type of one element as its base type.
fn has_one_element(shape: &Literal) -> bool {
    match shape {
        Literal::Tuple(sizes) | Literal::List(sizes) => {
            sizes.iter().all(|size| *size == Literal::Integer(1))
        }
        size => *size == Literal::Integer(1),
    }
}

fn parse_type_string(text: &str) -> Result<(DType, bool)> {
    // The grammar is: a byte order, a subarray shape, a byte order and a type, of which only the type is required.
    let without_order = text.strip_prefix(BYTE_ORDERS).unwrap_or(text);
    let base = without_order.trim_start_matches(|c: char| c.is_ascii_digit() || "(), ".contains(c));
    let shape = &without_order[..without_order.len() - base.len()];
    let name = base.strip_prefix(BYTE_ORDERS).unwrap_or(base);
    let is_scalar =
        shape.is_empty() || parse_literal(shape).is_some_and(|shape| has_one_element(&shape));
    if !is_scalar || name.contains(',') {
        return reject_structured();
    }
    let has_byte_order = shape.is_empty() && without_order != text;
    let size = name
        .get(1..)
        .and_then(|size| size.trim_start().parse::<u8>().ok());
    let matches_name = |&&(_, code, aliases): &&(DType, &str, &str)| match size {
        Some(size) => code == format!("{}{size}", &name[..1]),
        None => {
            (name.len() == 1 || !has_byte_order) && aliases.split(' ').any(|alias| alias == name)
        }
    };
    if let Some(&(dtype, ..)) = TYPE_NAMES.iter().find(matches_name) {
        let is_big_endian =
            text.contains('>') || !text.contains('<') && cfg!(target_endian = "big");
        return Ok((dtype, is_big_endian));
    }
    let contents = match name.chars().next() {
        Some('O') => "pickled Python objects; save an array of numbers",
        Some('S' | 'U' | 'a') => "text, not numbers",
        Some('M' | 'm') => "times; save them with `.view('int64')`",
        Some('V') => "raw bytes; for bfloat16, save a .safetensors file",
        _ => "elements of a type that tensors lack",
    };
    fail!(Unsupported, "its dtype `{text:.200}` holds {contents}")
}

fn reject_structured<T>() -> Result<T> {
    fail!(
        Unsupported,
        "its dtype is structured; save each field as an array of its own"
    )
}
