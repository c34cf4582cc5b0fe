//! The upper and lower triangles of matrices.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::element::Element;
use crate::storage::Strided;
use crate::storage::uninit::fill_slots;

/// Zeroes each matrix on one side of a diagonal. `offset` counts diagonals upward from the main one.
#[derive(Clone, Copy, Debug)]
pub struct Triangle {
    pub keeps_upper: bool,
    pub offset: isize,
}

impl<T: Element> Kernel<T> for Triangle {
    type Out = T;

    #[inline]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let [.., rows, columns] = out.sizes[..] else {
            unreachable!("triangle: the output must have at least 2 axes")
        };
        assert!(values[0].sizes() == out.sizes);
        Ok(M::contiguous(values[0], |x| {
            out.write_rows::<M>(columns, x.len(), |first_row, slots| {
                let row_pairs = slots
                    .chunks_mut(columns)
                    .zip(x[first_row * columns..].chunks(columns));
                for ((out, x), row) in
                    row_pairs.zip((first_row % rows..rows).chain((0..rows).cycle()))
                {
                    let boundary = (row + usize::from(!self.keeps_upper))
                        .saturating_add_signed(self.offset)
                        .min(columns);
                    let (left, right) = out.split_at_mut(boundary);
                    let zero = T::from_bool(false);
                    let (kept, source, zeroed) = if self.keeps_upper {
                        (right, &x[boundary..], left)
                    } else {
                        (left, &x[..boundary], right)
                    };
                    kept.write_copy_of_slice(source);
                    fill_slots(zeroed, zero);
                }
                // SAFETY: the input has the output's size, so each row was written, in two parts.
                unsafe { slots.assume_init_mut() }
            })
        }))
    }
}
