//! Winograd's F(2x2, 3x3): a 3x3 convolution with 16 multiplications for each 2x2 output tile,
//! instead of 36. Its only coefficients are 1 and 1/2, so its rounding error is close to that of a
//! direct convolution.
//!
//! Input tiles and filters are each transformed into 16 terms. One GEMM per term sums over the
//! channels.

use super::geometry::Geometry;
use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::kernel::FusionContext;
use crate::cpu::matmul::gemm::{MULTIPLY_ADDS_PER_WORK, PANEL_COLUMNS, multiply_panel};
use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::mode::Mode;
use crate::cpu::output::OnHeap;
use crate::cpu::simd::dispatch;
use crate::element::Float;
use crate::parallel::partition::{self, SharedPtr};
use crate::storage::{Scratch, Strided};
use fearless_simd::{Simd, SimdFloatElement};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const TERM_COUNT: usize = 16;

/// The number of channels or filters that are transformed together.
const LANES: usize = 16;

/// The approximate number of tiles in one GEMM.
const TILES_PER_BLOCK: usize = 56;

pub(super) trait Real: Float + SimdFloatElement {}

impl<F: Float + SimdFloatElement> Real for F {}

type Lanes<F> = [F; LANES];

#[inline(always)]
fn zip_lanes<F: Real>(mut a: Lanes<F>, b: Lanes<F>, op: impl Fn(F, F) -> F) -> Lanes<F> {
    for (a, b) in a.iter_mut().zip(b) {
        *a = op(*a, b);
    }
    a
}

#[inline(always)]
fn add_lanes<F: Real>(a: Lanes<F>, b: Lanes<F>) -> Lanes<F> {
    zip_lanes(a, b, |a, b| a + b)
}

#[inline(always)]
fn subtract_lanes<F: Real>(a: Lanes<F>, b: Lanes<F>) -> Lanes<F> {
    zip_lanes(a, b, |a, b| a - b)
}

/// Applies `transform` to each row of a square tile, and then to each column. `read` and `write`
/// take a row and a column.
#[inline(always)]
fn transform_2d<F: Real, const IN: usize, const OUT: usize>(
    transform: impl Fn([Lanes<F>; IN]) -> [Lanes<F>; OUT],
    read: impl Fn(usize, usize) -> Lanes<F>,
    mut write: impl FnMut(usize, usize, Lanes<F>),
) {
    let mut columns = [[[F::zero(); LANES]; IN]; OUT];
    for row in 0..IN {
        let mut inputs = [[F::zero(); LANES]; IN];
        for (column, input) in inputs.iter_mut().enumerate() {
            *input = read(row, column);
        }
        for (column, value) in columns.iter_mut().zip(transform(inputs)) {
            column[row] = value;
        }
    }
    for (column, inputs) in columns.into_iter().enumerate() {
        for (row, value) in transform(inputs).into_iter().enumerate() {
            write(row, column, value);
        }
    }
}

/// Whether all `elements` are small enough that no sum of products overflows, and none is NaN. The
/// transforms subtract elements, which would turn an infinity into NaN.
fn all_within_limit<F: Real>(elements: &[F]) -> bool {
    let limit = F::from_f64(1e15);
    let exceeds_limit = AtomicBool::new(false);
    partition::split(elements.len(), elements.len() / 4, &|range| {
        let is_within_limit = dispatch!(|_, FMA| elements[range]
            .iter()
            .fold(true, |all, x| all & (num_traits::Float::abs(*x) < limit)));
        exceeds_limit.fetch_or(!is_within_limit, Relaxed);
    });
    !exceeds_limit.into_inner()
}

pub(super) fn should_use_winograd(geometry: Geometry, groups: usize, image_count: usize) -> bool {
    let Geometry {
        windows,
        channels,
        filters,
        output,
        ..
    } = geometry;
    let is_dense_3x3 = windows
        .iter()
        .all(|window| [window.width, window.stride, window.dilation] == [3, 1, 1]);
    // With fewer output positions, transforming the filters costs more than it saves.
    is_dense_3x3
        && groups == 1
        && channels.min(filters) >= LANES
        && output[0].min(output[1]) >= 4
        && image_count * output[0] * output[1] >= 49
}

/// For each `PANEL_COLUMNS` filters and each term, a matrix with one row per channel. `None` if the
/// weight fails `all_within_limit`.
struct TransformedFilters<F>(Option<Scratch<F>>);

/// Initialises `out` with the terms of up to `PANEL_COLUMNS` filters, starting at `first_filter`.
fn transform_filters<'o, F: Real>(
    out: &'o mut [MaybeUninit<F>],
    weight: &[F],
    channels: usize,
    first_filter: usize,
) -> &'o [F] {
    let depth = 9 * channels;
    let half = F::from_f64(0.5);
    let weight = &weight[first_filter * depth..];
    let mut taps = [[F::zero(); PANEL_COLUMNS]; 9 * LANES];
    assert!(
        out.len() == TERM_COUNT * channels * PANEL_COLUMNS && weight.len().is_multiple_of(depth)
    );
    for first_channel in (0..channels).step_by(LANES) {
        let block_sizes = [
            9 * LANES.min(channels - first_channel),
            PANEL_COLUMNS.min(weight.len() / depth),
        ];
        // SAFETY: `block_sizes` is clamped to the channels and filters of `weight`, and to the
        // sizes of `taps`.
        unsafe {
            copy_block(
                Grid::new(taps.as_mut_ptr().cast::<F>(), [PANEL_COLUMNS as isize, 1]),
                Grid::new(weight[9 * first_channel..].as_ptr(), [1, depth as isize]),
                block_sizes,
                Bytes::of::<F>(),
            )
        };
        dispatch!(|_, FMA| for (channel, taps) in
            (first_channel..).zip(taps[..block_sizes[0]].as_chunks::<9>().0)
        {
            for lane_group in 0..PANEL_COLUMNS / LANES {
                transform_2d::<F, 3, 4>(
                    #[inline(always)]
                    |[a, b, c]| {
                        [
                            a,
                            zip_lanes(add_lanes(a, c), b, |outer_sum, b| (outer_sum + b) * half),
                            zip_lanes(add_lanes(a, c), b, |outer_sum, b| (outer_sum - b) * half),
                            c,
                        ]
                    },
                    #[inline(always)]
                    |row, column| taps[3 * row + column].as_chunks().0[lane_group],
                    #[inline(always)]
                    |row, column, term| {
                        _ = out[((4 * row + column) * channels + channel) * PANEL_COLUMNS
                            + lane_group * LANES..][..LANES]
                            .write_copy_of_slice(&term)
                    },
                );
            }
        });
    }
    // SAFETY: the loops initialised every term of every channel.
    unsafe { out.assume_init_ref() }
}

impl<F: Real> TransformedFilters<F> {
    fn new(
        weight: &[F],
        Geometry {
            channels, filters, ..
        }: Geometry,
    ) -> Self {
        let panel_len = TERM_COUNT * channels * PANEL_COLUMNS;
        Self(all_within_limit(weight).then(|| {
            let mut terms = Scratch::exact(filters.div_ceil(PANEL_COLUMNS) * panel_len);
            let work = 2 * terms.len();
            partition::split_slice(&mut terms, panel_len, work, |first_panel, panels| {
                (first_panel..).zip(panels.chunks_mut(panel_len)).for_each(
                    |(panel_index, panel)| {
                        _ = transform_filters(panel, weight, channels, panel_index * PANEL_COLUMNS)
                    },
                );
            });
            terms
        }))
    }
}

/// One thread's scratch buffers for a block of tile rows.
struct Workspace<'a, F> {
    geometry: Geometry,
    tile_columns: usize,
    /// The channel count, rounded up to a multiple of `LANES`.
    pitch: usize,
    /// The number of elements between consecutive terms, in `terms` and in `products`.
    strides: [usize; 2],
    /// The padded input. Like `results`, it is channels-last.
    pixels: &'a mut [F],
    results: &'a mut [F],
    terms: &'a mut [F],
    products: &'a mut [F],
}

impl<F: Real> Workspace<'_, F> {
    #[inline(always)]
    fn transform_tiles(&mut self, image: &[F], rows: Range<usize>) {
        let Geometry {
            channels,
            input: [height, width],
            windows: [vertical, horizontal],
            ..
        } = self.geometry;
        assert!(image.len() == channels * height * width);
        let row_pitch = (2 * self.tile_columns + 2) * self.pitch;
        let pitch = self.pitch;
        let columns = width.min((2 * self.tile_columns + 2).saturating_sub(horizontal.before));
        for (row, pixels) in
            (2 * rows.start..2 * rows.end + 2).zip(self.pixels.chunks_mut(row_pitch))
        {
            match row
                .checked_sub(vertical.before)
                .filter(|&row| row < height && columns > 0)
            {
                // SAFETY: `image` has this row in every channel, and `pixels` has `columns` pixels
                // after the left padding.
                Some(row) => unsafe {
                    let destination = Grid::new(
                        pixels[horizontal.before * pitch..].as_mut_ptr(),
                        [pitch as isize, 1],
                    );
                    copy_block(
                        destination,
                        Grid::new(
                            image[row * width..].as_ptr(),
                            [1, (height * width) as isize],
                        ),
                        [columns, channels],
                        Bytes::of::<F>(),
                    )
                },
                None => pixels.fill(F::zero()),
            }
        }
        let pixels = self.pixels.as_chunks::<LANES>().0;
        let terms = self.terms.as_chunks_mut::<LANES>().0;
        let [stride, _] = self.strides.map(|stride| stride / LANES);
        let row_pitch = row_pitch / LANES;
        let pitch = pitch / LANES;
        for row in 0..rows.len() {
            for column in 0..self.tile_columns {
                for lane_group in 0..pitch {
                    let source_offset = 2 * row * row_pitch + 2 * column * pitch + lane_group;
                    let destination_offset =
                        (row * self.tile_columns + column) * pitch + lane_group;
                    transform_2d::<F, 4, 4>(
                        #[inline(always)]
                        |[a, b, c, d]| {
                            [
                                subtract_lanes(a, c),
                                add_lanes(b, c),
                                subtract_lanes(c, b),
                                subtract_lanes(b, d),
                            ]
                        },
                        #[inline(always)]
                        |row, column| pixels[source_offset + row * row_pitch + column * pitch],
                        #[inline(always)]
                        |row, column, term| {
                            terms[destination_offset + (4 * row + column) * stride] = term
                        },
                    );
                }
            }
        }
    }

    /// Computes `self.results` for `rows` tile rows and the first `filters` filters of `panel`.
    #[inline(always)]
    fn multiply<S: Simd>(&mut self, simd: S, panel: &[F], rows: usize, filters: usize) {
        let tile_count = rows * self.tile_columns;
        let channels = self.geometry.channels;
        for ((terms, products), weights) in self
            .terms
            .chunks(self.strides[0])
            .zip(self.products.chunks_mut(self.strides[1]))
            .zip(panel.chunks(channels * PANEL_COLUMNS))
        {
            multiply_panel(
                simd,
                products,
                Matrix::row_major(&terms[..tile_count * self.pitch], tile_count, self.pitch)
                    .submatrix(0..tile_count, 0..channels),
                weights,
                filters,
            );
        }
        let products = self.products.as_chunks::<LANES>().0;
        let results = self.results.as_chunks_mut::<LANES>().0;
        let pitch = PANEL_COLUMNS / LANES;
        let stride = self.strides[1] / LANES;
        for row in 0..rows {
            for column in 0..self.tile_columns {
                for lane_group in 0..filters.div_ceil(LANES) {
                    let source_offset = (row * self.tile_columns + column) * pitch + lane_group;
                    let destination_offset =
                        (4 * row * self.tile_columns + 2 * column) * pitch + lane_group;
                    transform_2d::<F, 4, 2>(
                        #[inline(always)]
                        |[a, b, c, d]| {
                            [
                                add_lanes(add_lanes(a, b), c),
                                subtract_lanes(subtract_lanes(b, c), d),
                            ]
                        },
                        #[inline(always)]
                        |row, column| products[source_offset + (4 * row + column) * stride],
                        #[inline(always)]
                        |row, column, value| {
                            results[destination_offset
                                + (2 * row * self.tile_columns + column) * pitch] = value
                        },
                    );
                }
            }
        }
    }
}

/// Initialises `out`, runs the epilogue, and returns true. If an operand fails `all_within_limit`,
/// it writes nothing and returns false.
pub(super) fn convolve<F: Real>(
    out: &mut [MaybeUninit<F>],
    x: &[F],
    weight_view: Strided<F>,
    geometry: Geometry,
    context: &FusionContext,
) -> bool {
    let Geometry {
        channels,
        filters,
        input,
        output: [height, width],
        ..
    } = geometry;
    let image_len = channels * input[0] * input[1];
    let image_count = out.len() / (filters * height * width);
    assert!(out.len() == image_count * filters * height * width);
    assert!(
        x.len() == image_count * image_len && weight_view.layout().len() == filters * channels * 9
    );
    let [tile_rows, tile_columns] = [height, width].map(|size| size.div_ceil(2));
    let panel_count = filters.div_ceil(PANEL_COLUMNS);
    let block_count = tile_rows.div_ceil((TILES_PER_BLOCK / tile_columns).max(1));
    let filter_bytes = panel_count * TERM_COUNT * channels * PANEL_COLUMNS * size_of::<F>();
    OnHeap::contiguous(weight_view, |weight| {
        let cached = context.packed_cache.and_then(|cache| {
            cache.get(
                weight_view,
                crate::cpu::simd_level() as u8,
                size_of::<F>(),
                filter_bytes,
                || TransformedFilters::new(weight, geometry),
            )
        });
        let uncached = &mut None;
        // Filters that only one block reads are transformed one panel at a time.
        let transformed = cached.as_deref().or_else(|| {
            (image_count * block_count > 1)
                .then(|| &*uncached.insert(TransformedFilters::new(weight, geometry)))
        });
        if !transformed.map_or_else(
            || all_within_limit(weight),
            |transformed| transformed.0.is_some(),
        ) || !all_within_limit(x)
        {
            return false;
        }
        // SAFETY: `TransformedFilters::new` initialised every panel.
        let transformed = transformed
            .and_then(|transformed| transformed.0.as_ref())
            .map(|terms| unsafe { terms.assume_init_ref() });
        let work = out.len().saturating_mul(4 * channels) / MULTIPLY_ADDS_PER_WORK;
        let partition_count =
            if image_count * block_count >= 4 * partition::choose_thread_count(work) {
                1
            } else {
                partition::choose_thread_count(work).min(panel_count)
            };
        let output = SharedPtr(out.as_mut_ptr());
        let panel_len = TERM_COUNT * channels * PANEL_COLUMNS;
        partition::split(
            image_count * block_count * partition_count,
            work,
            &|tasks| {
                let rows = tile_rows.div_ceil(block_count);
                let pitch = channels.next_multiple_of(LANES);
                // One extra cache line per term avoids cache set conflicts.
                let strides =
                    [pitch, PANEL_COLUMNS].map(|pitch| rows * tile_columns * pitch + LANES);
                let mut buffers = [
                    (2 * rows + 2) * (2 * tile_columns + 2) * pitch,
                    4 * rows * tile_columns * PANEL_COLUMNS,
                    TERM_COUNT * strides[0],
                    TERM_COUNT * strides[1],
                ]
                .map(Scratch::new);
                let [pixels, results, terms, products] =
                    buffers.each_mut().map(|buffer| buffer.fill_all(F::zero()));
                let mut workspace = Workspace {
                    geometry,
                    tile_columns,
                    pitch,
                    strides,
                    pixels,
                    results,
                    terms,
                    products,
                };
                let mut panel_buffer =
                    Scratch::new(if transformed.is_some() { 0 } else { panel_len });
                for task in tasks {
                    let image = task / partition_count / block_count;
                    let block = task / partition_count % block_count;
                    let partition_index = task % partition_count;
                    let rows =
                        tile_rows * block / block_count..tile_rows * (block + 1) / block_count;
                    dispatch!(|_, FMA| workspace
                        .transform_tiles(&x[image * image_len..][..image_len], rows.clone()));
                    for panel in panel_count * partition_index / partition_count
                        ..panel_count * (partition_index + 1) / partition_count
                    {
                        let weights = transformed.map_or_else(
                            || {
                                transform_filters(
                                    &mut panel_buffer,
                                    weight,
                                    channels,
                                    panel * PANEL_COLUMNS,
                                )
                            },
                            |terms| &terms[panel * panel_len..][..panel_len],
                        );
                        let planes = image * filters + panel * PANEL_COLUMNS
                            ..image * filters + filters.min((panel + 1) * PANEL_COLUMNS);
                        let output_rows = 2 * rows.start..height.min(2 * rows.end);
                        dispatch!(|simd, FMA| workspace.multiply(
                            simd,
                            weights,
                            rows.len(),
                            planes.len()
                        ));
                        let rows_per_copy = if width == 2 * tile_columns {
                            output_rows.len()
                        } else {
                            1
                        };
                        for (output_row, results) in output_rows.clone().step_by(rows_per_copy).zip(
                            workspace
                                .results
                                .chunks(rows_per_copy * 2 * tile_columns * PANEL_COLUMNS),
                        ) {
                            let destination = Grid::new(
                                output
                                    .get()
                                    .wrapping_add((planes.start * height + output_row) * width),
                                [(height * width) as isize, 1],
                            );
                            // SAFETY: these rows of `planes` are inside `out`, and no other task writes
                            // them.
                            unsafe {
                                copy_block(
                                    destination,
                                    Grid::new(results.as_ptr(), [1, PANEL_COLUMNS as isize]),
                                    [planes.len(), rows_per_copy * width],
                                    Bytes::of::<F>(),
                                )
                            };
                        }
                        if let Some(epilogue) = context.epilogue {
                            let positions = output_rows.start * width..output_rows.end * width;
                            // SAFETY: this task owns these positions of `planes`, and has just written them.
                            unsafe { epilogue.run(output.get().cast(), planes.clone(), positions) };
                        }
                    }
                }
            },
        );
        true
    })
}
