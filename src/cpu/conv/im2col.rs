//! Convolution as a GEMM with an implicit im2col matrix.

use super::geometry::Geometry;
use super::window::zip_strided;
use crate::cpu::kernel::Epilogue;
use crate::cpu::matmul::gemm::{self, GemmOptions, Im2col, MULTIPLY_ADDS_PER_WORK, Rhs};
use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::Number;
use crate::layout::Window;
use crate::parallel::partition;
use crate::storage::Scratch;
use crate::storage::uninit::fill_slots;

/// The layout of an image with explicit padding, whose columns are grouped by phase: their index
/// modulo the stride. Each tap then reads contiguous elements along an output row.
pub(super) struct PaddedImage {
    geometry: Geometry,
    rows: usize,
    /// The number of distinct phases among the taps. Tap `j` has phase index `j % phase_count`.
    phase_count: usize,
    /// The number of elements of one phase in a row.
    phase_len: usize,
}

impl PaddedImage {
    /// Returns `None` if the windows are so sparse that most of the padded image would never be
    /// read.
    pub(super) fn new(geometry: Geometry) -> Option<Self> {
        let [vertical, horizontal] = geometry.windows;
        let [rows, columns] = geometry.output;
        let phase_count = (1..horizontal.width)
            .find(|tap| (tap * horizontal.dilation).is_multiple_of(horizontal.stride))
            .unwrap_or(horizontal.width);
        let padded = Self {
            geometry,
            rows: (rows - 1) * vertical.stride + (vertical.width - 1) * vertical.dilation + 1,
            phase_count,
            phase_len: columns + (horizontal.width - 1) * horizontal.dilation / horizontal.stride,
        };
        let read_count = (rows * columns).saturating_mul(vertical.width * horizontal.width);
        let stored_count = padded
            .rows
            .saturating_mul(padded.phase_len)
            .saturating_mul(padded.phase_count);
        (stored_count / 4 <= read_count.max(geometry.input[0] * geometry.input[1]))
            .then_some(padded)
    }

    fn row_pitch(&self) -> usize {
        self.phase_count * self.phase_len
    }

    fn plane_len(&self) -> usize {
        self.rows * self.row_pitch()
    }

    /// Writes the offset of each filter tap's element for the first output position.
    fn compute_tap_offsets<'a>(&self, tap_offsets: &'a mut [usize]) -> &'a mut [usize] {
        let [vertical, horizontal] = self.geometry.windows;
        let taps_per_plane = vertical.width * horizontal.width;
        for tap in 0..tap_offsets.len() {
            tap_offsets[tap] = match tap.checked_sub(taps_per_plane) {
                Some(previous_channel_tap) => tap_offsets[previous_channel_tap] + self.plane_len(),
                None => {
                    let i = tap / horizontal.width;
                    let j = tap % horizontal.width;
                    i * vertical.dilation * self.row_pitch()
                        + j % self.phase_count * self.phase_len
                        + j * horizontal.dilation / horizontal.stride
                }
            };
        }
        tap_offsets
    }

    /// Copies `planes` of an image into `padded`, whose padding is already zero.
    fn fill<T: Number>(&self, padded: &mut [T], planes: &[T]) {
        let [vertical, horizontal] = self.geometry.windows;
        let [height, width] = self.geometry.input;
        for phase_index in 0..self.phase_count {
            let phase = phase_index * horizontal.dilation % horizontal.stride;
            let window = Window {
                dilation: 1,
                ..horizontal
            };
            let positions = window.positions_of(phase, width, self.phase_len);
            if positions.is_empty() {
                continue;
            }
            let first_column = window.index(positions.start, phase);
            dispatch!(|_, FMA| for (padded, plane) in padded
                .chunks_mut(self.plane_len())
                .zip(planes.chunks(height * width))
            {
                for (destination, source) in padded
                    .chunks_mut(self.row_pitch())
                    .skip(vertical.before)
                    .zip(plane.chunks(width))
                {
                    zip_strided(
                        &mut destination[phase_index * self.phase_len..][positions.clone()],
                        &source[first_column..],
                        horizontal.stride,
                        |destination, x| *destination = x,
                    );
                }
            });
        }
    }
}

/// Multiplies the filters by the im2col matrix of each image.
pub(super) fn convolve<'o, T: Number>(
    out: Output<'o, T>,
    x: &[T],
    weight: &[T],
    padded: &PaddedImage,
    epilogue: Option<Epilogue>,
) -> &'o mut [T] {
    let Geometry {
        channels,
        filters,
        input,
        output,
        windows,
    } = padded.geometry;
    let depth = padded.geometry.depth();
    let positions = output[0] * output[1];
    let plane_len = input[0] * input[1];
    let is_pointwise = input == output
        && windows
            .iter()
            .all(|window| window.width == 1 && window.stride == 1);
    let mut tap_offsets = Scratch::new(if is_pointwise { 0 } else { depth });
    let tap_offsets = &*padded.compute_tap_offsets(tap_offsets.fill_all(0));
    let work = (filters * positions).saturating_mul(depth) / MULTIPLY_ADDS_PER_WORK;
    partition::split_batch(
        out.slots,
        filters * positions,
        work,
        |first_image, slots, work| {
            let len = if is_pointwise {
                0
            } else {
                channels * padded.plane_len()
            };
            let mut scratch = Scratch::new(len + Im2col::<T>::TAIL_PADDING);
            fill_slots(&mut scratch[len..], T::zero());
            for (image_index, slots) in (first_image..).zip(slots.chunks_mut(filters * positions)) {
                let image = &x[image_index * channels * plane_len..][..channels * plane_len];
                let group_weight =
                    &weight[image_index * filters * depth % weight.len()..][..filters * depth];
                let rhs = if is_pointwise {
                    Rhs::Matrix(Matrix::row_major(image, depth, positions))
                } else {
                    partition::split_slice(
                        &mut scratch[..len],
                        padded.plane_len(),
                        work.min(2 * len),
                        |first_plane, planes| {
                            padded.fill(
                                fill_slots(planes, T::zero()),
                                &image[first_plane * plane_len..],
                            )
                        },
                    );
                    // SAFETY: `filled` initialised every plane and the tail padding.
                    let padded_image = unsafe { scratch.assume_init_ref() };
                    Rhs::Im2col(Im2col::new(
                        padded_image,
                        tap_offsets,
                        output,
                        windows[0].stride * padded.row_pitch(),
                    ))
                };
                let lhs = Matrix::row_major(group_weight, filters, depth);
                let options = GemmOptions {
                    epilogue,
                    packed_cache: None,
                };
                // SAFETY: `slots` starts `image_index * filters` rows into the epilogue's output.
                unsafe {
                    gemm::with_row_offset(
                        options,
                        image_index * filters,
                        positions * size_of::<T>(),
                        |options| gemm::multiply(slots, lhs, rhs, work, options),
                    )
                };
            }
        },
    );
    // SAFETY: the chunks cover the output, and `gemm::multiply` initialised each one.
    unsafe { out.slots.assume_init_mut() }
}
