//! Unfold (im2col) copies out the windows of images, and fold (col2im) sums them back. Each is the
//! other's VJP, and the gradients of convolution and pooling are composed of them.
//!
//! Images are `[count, height, width, channels]`, and their windows are
//! `[count, rows, columns, window's height, window's width, channels]`.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::Number;
use crate::layout::{Sizes, Window};
use crate::storage::Strided;

/// Calls `visit` for each contiguous run in the windows of one image, with its offset in the
/// windows, its offset in the image, and its length.
#[inline(always)]
fn for_each_run(
    [vertical, horizontal]: [Window; 2],
    images: &Sizes,
    windows: &Sizes,
    mut visit: impl FnMut(usize, usize, usize),
) {
    let [height, width, channels] = [images[1], images[2], images[3]];
    for row in 0..windows[1] {
        let row_taps = vertical.taps(row, height);
        for column in 0..windows[2] {
            let taps = horizontal.taps(column, width);
            let taps_per_run = if horizontal.dilation == 1 {
                taps.len().max(1)
            } else {
                1
            };
            for i in row_taps.clone() {
                let mut j = taps.start;
                while j < taps.end {
                    let tap_index =
                        ((row * windows[2] + column) * vertical.width + i) * horizontal.width + j;
                    visit(
                        tap_index * channels,
                        (vertical.index(row, i) * width + horizontal.index(column, j)) * channels,
                        taps_per_run * channels,
                    );
                    j += taps_per_run;
                }
            }
        }
    }
}

fn get_item_len(sizes: &Sizes) -> usize {
    sizes[1..].iter().product()
}

#[derive(Clone, Copy, Debug)]
pub struct UnfoldWindows<T> {
    pub windows: [Window; 2],
    pub padding: T,
}

impl<T: Number> Kernel<T> for UnfoldWindows<T> {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let images = values[0].sizes();
        let windows = out.sizes;
        Ok(M::contiguous(values[0], |x| {
            out.write_rows::<M>(
                get_item_len(windows),
                2 * windows.count(),
                |first_image, slots| {
                    dispatch!(|_, FMA| {
                        let items = crate::storage::uninit::fill_slots(slots, self.padding);
                        for (image_index, out) in
                            (first_image..).zip(items.chunks_mut(get_item_len(windows)))
                        {
                            let image = &x[image_index * get_item_len(images)..];
                            for_each_run(
                                self.windows,
                                images,
                                windows,
                                #[inline(always)]
                                |destination, source, len| match len {
                                    1 => out[destination] = image[source],
                                    _ => out[destination..][..len]
                                        .copy_from_slice(&image[source..][..len]),
                                },
                            );
                        }
                        items
                    })
                },
            )
        }))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FoldWindows(pub [Window; 2]);

impl<T: Number> Kernel<T> for FoldWindows {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let images = out.sizes;
        let windows = values[0].sizes();
        Ok(M::contiguous(values[0], |x| {
            out.by_rows::<M>(
                get_item_len(images),
                2 * windows.count(),
                |first_image, items| {
                    dispatch!(|_, FMA| for (image_index, image) in
                        (first_image..).zip(items.chunks_mut(get_item_len(images)))
                    {
                        let x = &x[image_index * get_item_len(windows)..];
                        for_each_run(
                            self.0,
                            images,
                            windows,
                            #[inline(always)]
                            |source, destination, len| {
                                image[destination..][..len]
                                    .iter_mut()
                                    .zip(&x[source..])
                                    .for_each(|(sum, &term)| *sum = sum.wrapping_add(term));
                            },
                        );
                    })
                },
            )
        }))
    }
}
