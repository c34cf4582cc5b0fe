//! Serialisation of elements as row-major, little-endian bytes.

use super::bytes::{bytes_of, swap_bytes};
use crate::cpu::OnHeap;
use crate::element::Primitive;
use crate::layout::View;
use crate::storage::Strided;
use std::io::{self, Write};

/// The most elements that are copied at a time, so that writing a view takes little memory.
const MAX_CHUNK_LEN: usize = 1 << 20;

pub(crate) fn encode<T: Primitive>(x: Strided<T>, out: &mut dyn Write) -> io::Result<()> {
    if let Some(elements) = x.as_slice().filter(|_| cfg!(target_endian = "little")) {
        return out.write_all(bytes_of(elements));
    }
    if x.layout().len() <= MAX_CHUNK_LEN {
        let elements = OnHeap::to_vec(x);
        if cfg!(target_endian = "little") {
            return out.write_all(bytes_of(&elements));
        }
        let mut bytes = bytes_of(&elements).to_vec();
        swap_bytes::<T>(&mut bytes);
        return out.write_all(&bytes);
    }
    let sizes = x.sizes();
    let axis = sizes
        .iter()
        .position(|&size| size > 1)
        .expect("a view of more than `MAX_CHUNK_LEN` elements has an axis longer than 1");
    let half = sizes[axis] / 2;
    for (start, len) in [(0, half), (half, sizes[axis] - half)] {
        let view = View::Slice {
            axis,
            start,
            len,
            step: 1,
        };
        x.with_view(&view, |part| encode(part, out))
            .expect("each half of the axis is in bounds")?;
    }
    Ok(())
}
