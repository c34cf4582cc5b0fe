//! Concatenation and padding, which copy contiguous parts of their operands.

use crate::cpu::elementwise::copy;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::element::Element;
use crate::layout::{Layout, View};
use crate::storage::uninit::{copy_run, fill_slots};
use crate::storage::{Strided, StridedMut};

/// Concatenates the operands along `axis` or, if `is_new`, stacks them along a new axis.
#[derive(Clone, Copy, Debug)]
pub struct Concat {
    pub axis: usize,
    pub is_new: bool,
}

impl<T: Element> Kernel<T> for Concat {
    type Out = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        parts: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let output_layout = Layout::dense(out.sizes);
        let axis = self.axis;
        let mut start = 0;
        let [outer, _, inner] = out.sizes.count_around(axis..axis + 1);
        for part in parts {
            let len = if self.is_new { 1 } else { part.sizes()[axis] };
            match part.as_slice() {
                Some(elements) if outer == 1 => {
                    copy_run(&mut out.slots[start * inner..][..len * inner], elements);
                }
                _ => {
                    let view = if self.is_new {
                        View::Select { axis, index: start }
                    } else {
                        View::Slice {
                            axis,
                            start,
                            len,
                            step: 1,
                        }
                    };
                    let region = output_layout
                        .view(&view)
                        .expect("each part must fit the output along `axis`");
                    copy::<M, T>(StridedMut::new(out.slots, &region), *part);
                }
            }
            start += len;
        }
        assert!(start == out.sizes[axis]);
        // SAFETY: the parts cover the axis, and each was written in full.
        Ok(unsafe { out.slots.assume_init_mut() })
    }
}

/// What [`pad`](crate::ResizeOps::pad) puts beyond the ends of `1 2 3`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pad<T> {
    /// `0 0 | 1 2 3 | 0 0`, for a value of 0.
    Constant(T),
    /// `1 1 | 1 2 3 | 3 3`
    #[doc(alias = "edge")]
    Replicate,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 3 | 1 2 3 | 1 2`
    #[doc(alias = "wrap")]
    Circular,
}

/// Reads `axis` from the index `-before`, for the output's size on that axis. This implements pad, tile
/// and roll.
#[derive(Clone, Copy, Debug)]
pub struct PadAxis<T> {
    pub axis: usize,
    /// Only `Pad::Circular` takes a negative one.
    pub before: isize,
    /// The result has `size * repeats + padding` positions.
    pub repeats: usize,
    pub padding: usize,
    pub pad: Pad<T>,
}

impl<T: Element> PadAxis<T> {
    /// The index that a position reads, and for how many positions the index then rises.
    #[inline(always)]
    fn find_source(&self, position: usize, size: usize) -> Result<(usize, usize), T> {
        let (at, last) = (position as isize - self.before, size as isize - 1);
        let index = match self.pad {
            _ if (0..=last).contains(&at) => at,
            Pad::Constant(value) => return Err(value),
            Pad::Replicate => return Ok((at.clamp(0, last) as usize, 1)),
            Pad::Reflect => {
                return Ok((
                    (last - (at.rem_euclid((2 * last).max(1)) - last).abs()) as usize,
                    1,
                ));
            }
            Pad::Circular => at.rem_euclid(size as isize),
        };
        Ok((index as usize, size - index as usize))
    }
}

impl<T: Element> Kernel<T> for PadAxis<T> {
    type Out = T;

    #[inline]
    fn run<'o, M: Mode>(
        mut self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let [_, len, inner] = out.sizes.count_around(self.axis..self.axis + 1);
        let size = values[0].sizes()[self.axis];
        let work = out.slots.len();
        if size == 0 && work > 0 && !matches!(self.pad, Pad::Constant(_)) {
            return Err(KernelError::EmptyPadAxis);
        }
        if matches!(self.pad, Pad::Circular) {
            self.before = self.before.checked_rem_euclid(size as isize).unwrap_or(0);
        }
        Ok(M::contiguous(values[0], |x| {
            out.write_rows::<M>(len * inner, work, |first_row, slots| {
                for (row_index, mut remaining) in slots.chunks_mut(len * inner).enumerate() {
                    let x = &x[(first_row + row_index) * size * inner..];
                    let mut position = 0;
                    while position < len {
                        let source = self.find_source(position, size);
                        let fill_len = if position < self.before as usize {
                            self.before as usize - position
                        } else {
                            len
                        };
                        let count = source.map_or(fill_len, |(_, run)| run).min(len - position);
                        let part = remaining
                            .split_off_mut(..count * inner)
                            .expect("`count` is at most the rest of the row");
                        match source {
                            Ok((index, _)) if part.len() == 1 => _ = part[0].write(x[index]),
                            Ok((index, _)) => copy_run(part, &x[index * inner..][..part.len()]),
                            Err(value) => _ = fill_slots(part, value),
                        }
                        position += count;
                    }
                }
                // SAFETY: the parts cover each row.
                unsafe { slots.assume_init_mut() }
            })
        }))
    }
}
