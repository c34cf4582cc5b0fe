//! Ops that normalise each row of the last axes, while the row is in the cache.

use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::reduce::moments::{Moments, is_in_range};
use crate::cpu::simd::{dispatch, lanes};
use crate::element::math::{Ieee, SOFTMAX_EXP_SCALE, ln_1p, select, softmax_exp};
use crate::element::{Extended, Float, Number, Ordered, Primitive};
use crate::storage::Strided;
use core::convert::identity;
use core::fmt::Debug;
use core::hint::black_box;
use core::mem::MaybeUninit;
use num_traits::{Float as _, One, Zero};

/// Shorter rows are transposed in batches of `ROWS_PER_BATCH`, so that the loops vectorise across rows.
const SHORT_ROW_LEN: usize = 32;
const ROWS_PER_BATCH: usize = 32;

/// The number of elements in a typical vector.
const VECTOR_LEN: usize = 8;

/// An op on `W` rows at a time, one in each lane: `rows[i][lane]` is element `i` of that lane's row.
pub trait RowOp: Copy + Debug + Send + Sync + 'static {
    /// The cost of one element, relative to an addition.
    const COST: usize;

    /// `weights` are further operands, each as long as a row or empty.
    fn apply<'o, T: Float, const FMA: bool, const W: usize>(
        self,
        out: &'o mut [MaybeUninit<T>],
        rows: &[[T; W]],
        weights: [&[T]; 2],
    ) -> &'o mut [T];
}

/// Applies an op to each row of the last `axes` axes.
#[derive(Clone, Copy, Debug)]
pub struct ByRows<Op> {
    pub op: Op,
    pub axes: usize,
}

impl<T: Float, Op: RowOp> Kernel<T> for ByRows<Op> {
    type Out = T;

    #[inline(always)]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let sizes = values[0].sizes();
        let len = sizes[sizes.rank() - self.axes..].iter().product();
        let run = identity(
            #[inline(always)]
            |weights: [&[T]; 2]| {
                M::contiguous(
                    values[0],
                    #[inline(always)]
                    |x| {
                        let is_batched = len < SHORT_ROW_LEN && x.len() >= ROWS_PER_BATCH / 2 * len;
                        out.write_rows::<M>(
                            len,
                            x.len().saturating_mul(Op::COST),
                            #[inline(always)]
                            |first_row, out| {
                                let x = &x[first_row * len..][..out.len()];
                                if const { M::INLINE } && self.axes == 1 {
                                    // The length comes from the type, so it stays a constant inside the
                                    // dispatch.
                                    dispatch!(|_, FMA| {
                                        let len = const {
                                            M::FIRST.at(M::FIRST.rank().saturating_sub(1))
                                        };
                                        apply_to_each_row::<T, FMA>(
                                            self.op,
                                            &mut out[..const { M::FIRST.count() }],
                                            x,
                                            len,
                                            weights,
                                        )
                                    })
                                } else {
                                    apply_to_rows(self.op, out, x, len, weights, is_batched)
                                }
                            },
                        )
                    },
                )
            },
        );
        Ok(match *values {
            [_, scale, bias] => M::contiguous(scale, |scale| {
                M::contiguous(bias, |bias| run([scale, bias]))
            }),
            _ => run([&[], &[]]),
        })
    }
}

/// Never inlined, so that other crates link to the copies that this one has compiled.
#[inline(never)]
pub(crate) fn apply_to_rows<'o, T: Float>(
    op: impl RowOp,
    out: &'o mut [MaybeUninit<T>],
    x: &[T],
    len: usize,
    weights: [&[T]; 2],
    is_batched: bool,
) -> &'o mut [T] {
    if !is_batched {
        return dispatch!(|_, FMA| apply_to_each_row::<T, FMA>(op, out, x, len, weights));
    }
    assert!(out.len() == x.len() && x.len().is_multiple_of(len));
    let mut inputs = [[T::zero(); ROWS_PER_BATCH]; SHORT_ROW_LEN];
    let mut results = [MaybeUninit::uninit(); ROWS_PER_BATCH * SHORT_ROW_LEN];
    let inputs = &mut inputs[..len];
    let results = &mut results[..len * ROWS_PER_BATCH];
    for (out, x) in out
        .chunks_mut(len * ROWS_PER_BATCH)
        .zip(x.chunks(len * ROWS_PER_BATCH))
    {
        let count = x.len() / len;
        let [batch_stride, row_stride] = [ROWS_PER_BATCH, len].map(|size| size as isize);
        // SAFETY: `x` has `count` rows, and `inputs` has a column for each.
        unsafe {
            copy_block(
                Grid::new(inputs.as_mut_ptr().cast::<T>(), [batch_stride, 1]),
                Grid::new(x.as_ptr(), [1, row_stride]),
                [len, count],
                Bytes::of::<T>(),
            )
        };
        let written =
            dispatch!(|_, FMA| op.apply::<T, FMA, ROWS_PER_BATCH>(results, inputs, weights));
        assert!(written.len() == len * ROWS_PER_BATCH);
        // SAFETY: `written` has a column for each of the `count` rows of `out`.
        unsafe {
            copy_block(
                Grid::new(out.as_mut_ptr(), [row_stride, 1]),
                Grid::new(written.as_ptr(), [1, batch_stride]),
                [count, len],
                Bytes::of::<T>(),
            )
        };
    }
    // SAFETY: the chunks cover the slots.
    unsafe { out.assume_init_mut() }
}

#[inline(always)]
fn apply_to_each_row<'o, T: Float, const FMA: bool>(
    op: impl RowOp,
    out: &'o mut [MaybeUninit<T>],
    x: &[T],
    len: usize,
    weights: [&[T]; 2],
) -> &'o mut [T] {
    assert!(out.len() == x.len() && x.len().is_multiple_of(len));
    for (out, row) in out.chunks_exact_mut(len).zip(x.chunks_exact(len)) {
        let expected = out as *const [MaybeUninit<T>] as *const [T];
        assert!(core::ptr::eq(
            op.apply::<T, FMA, 1>(out, row.as_chunks().0, weights),
            expected
        ));
    }
    // SAFETY: `op.apply` returned each row initialised.
    unsafe { out.assume_init_mut() }
}

/// Folds each lane's row. `step` receives the accumulator, the element and the lane index.
#[inline(always)]
fn fold_rows<T: Float, const W: usize>(
    rows: &[[T; W]],
    start: T::Native,
    step: impl Fn(T::Native, T::Native, usize) -> T::Native + Copy,
    merge: impl Fn(T::Native, T::Native) -> T::Native + Copy,
) -> [T::Native; W] {
    if const { W == 1 } {
        return [lanes::fold(
            rows.as_flattened(),
            start,
            #[inline(always)]
            move |acc, x: T| step(acc, x.widen(), 0),
            merge,
        ); W];
    }
    let mut accs = [start; W];
    for row in rows {
        for lane in 0..W {
            accs[lane] = step(accs[lane], row[lane].widen(), lane);
        }
    }
    accs
}

#[inline(always)]
fn sum_rows<T: Float, const W: usize>(
    rows: &[[T; W]],
    term: impl Fn(T::Native, usize) -> T::Native + Copy,
) -> [T::Native; W] {
    fold_rows(
        rows,
        Zero::zero(),
        #[inline(always)]
        move |total, x, lane| total + term(x, lane),
        |a, b| a + b,
    )
}

/// Like `array::map`, which is not always inlined into a dispatch.
#[inline(always)]
fn map_lanes<F: Copy, const W: usize>(mut values: [F; W], transform: impl Fn(F) -> F) -> [F; W] {
    for value in &mut values {
        *value = transform(*value);
    }
    values
}

/// Writes `value(element, lane, weights)` to `out` for each element of `rows`.
#[inline(always)]
fn write_elements<'o, T: Float, const W: usize, const N: usize>(
    out: &'o mut [MaybeUninit<T>],
    rows: &[[T; W]],
    weights: [&[T]; N],
    value: impl Fn(T::Native, usize, [T::Native; N]) -> T::Native,
) -> &'o mut [T] {
    assert!(
        out.len() == rows.len() * W && weights.iter().all(|weights| weights.len() == rows.len())
    );
    let outputs = &mut out.as_chunks_mut::<W>().0[..rows.len()];
    let len = rows.len();
    let tail_len = rows.len() % VECTOR_LEN;
    // The tail of a single row is one more vector, which overlaps the previous one. `black_box` hides
    // the trip count, so that a short loop is vectorised instead of unrolled.
    let ranges = match W == 1 && len > VECTOR_LEN && tail_len > 0 {
        true => [len - VECTOR_LEN..len, 0..len - tail_len],
        false => [0..0, 0..len],
    };
    for range in ranges {
        let count = if W == 1 && len >= VECTOR_LEN {
            black_box(range.len())
        } else {
            range.len()
        };
        for index in (0..count).map(|offset| range.start + offset) {
            // SAFETY: both ranges are within `0..rows.len()`, which is also the length of `outputs`.
            let (output_lanes, row) =
                unsafe { (outputs.get_unchecked_mut(index), rows.get_unchecked(index)) };
            let mut element_weights = [Zero::zero(); N];
            for (element_weights, weights) in element_weights.iter_mut().zip(weights) {
                // SAFETY: the assertion above checked that each of `weights` has `rows.len()` elements.
                *element_weights = unsafe { weights.get_unchecked(index) }.widen();
            }
            for lane in 0..W {
                output_lanes[lane].write(T::narrow(value(
                    row[lane].widen(),
                    lane,
                    element_weights,
                )));
            }
        }
    }
    // SAFETY: the loops wrote every slot.
    unsafe { out.assume_init_mut() }
}

/// `softmax`, or its logarithm.
#[derive(Clone, Copy, Debug)]
pub struct Softmax<const LOG: bool>;

impl<const LOG: bool> RowOp for Softmax<LOG> {
    const COST: usize = 4;

    #[inline(always)]
    fn apply<'o, T: Float, const FMA: bool, const W: usize>(
        self,
        out: &'o mut [MaybeUninit<T>],
        rows: &[[T; W]],
        _: [&[T]; 2],
    ) -> &'o mut [T] {
        // The maximum need not propagate NaN: it reaches every result through the sum.
        let select_max = |a: T::Native, b: T::Native| if a > b { a } else { b };
        let maximum = fold_rows(
            rows,
            Ordered::LOWEST,
            |maximum, x, _| select_max(maximum, x),
            select_max,
        );
        let exp_shifted = identity(
            #[inline(always)]
            |x: T::Native, lane: usize| softmax_exp::<_, FMA>(x - maximum[lane]),
        );
        if const { LOG } {
            // The maximum contributes exactly 1, which would absorb small terms, so it is left to
            // `ln_1p`.
            let is_maximum = identity(
                #[inline(always)]
                |x: T::Native, lane: usize| (x - maximum[lane]).is_zero(),
            );
            let maximum_count = sum_rows(
                rows,
                #[inline(always)]
                |x, lane| select(is_maximum(x, lane), One::one(), Zero::zero()),
            );
            let mut shift = sum_rows(
                rows,
                #[inline(always)]
                |x, lane| select(is_maximum(x, lane), Zero::zero(), exp_shifted(x, lane)),
            );
            for lane in 0..W {
                let others =
                    shift[lane] / Ieee::of(SOFTMAX_EXP_SCALE) + (maximum_count[lane] - One::one());
                shift[lane] = ln_1p::<_, FMA>(others);
            }
            write_elements(
                out,
                rows,
                [],
                #[inline(always)]
                |x, lane, []| x - maximum[lane] - shift[lane],
            )
        } else if const { size_of::<T>() < size_of::<T::Native>() } {
            // `T` is too narrow to store the exponentials, so they are computed twice.
            let total = sum_rows(rows, exp_shifted);
            write_elements(
                out,
                rows,
                [],
                #[inline(always)]
                |x, lane, []| exp_shifted(x, lane) / total[lane],
            )
        } else {
            let exponentials = write_elements(
                out,
                rows,
                [],
                #[inline(always)]
                |x, lane, []| exp_shifted(x, lane),
            );
            let outputs = exponentials.as_chunks_mut::<W>().0;
            let scale = map_lanes(sum_rows(outputs, |x, _| x), |total| total.recip());
            for output_lanes in outputs {
                for lane in 0..W {
                    output_lanes[lane] = T::narrow(output_lanes[lane].widen() * scale[lane]);
                }
            }
            exponentials
        }
    }
}

/// The mean and the inverse standard deviation of each lane's row. Unless `CENTRED`, the mean is taken
/// to be 0.
pub(crate) struct RowMoments<F, const W: usize, const CENTRED: bool> {
    /// The rounded mean, and the correction of a standardised value for its rounding error.
    mean: [F; W],
    correction: [F; W],
    pub inverse_std: [F; W],
    pub is_reliable: [bool; W],
}

impl<F: Float + Ieee, const W: usize, const CENTRED: bool> RowMoments<F, W, CENTRED> {
    #[inline(always)]
    pub(crate) fn new<T: Float<Native = F>, const FMA: bool>(rows: &[[T; W]], eps: f64) -> Self {
        let len = F::of(rows.len() as f64);
        let mut mean = [F::zero(); W];
        let mut residual = [F::zero(); W];
        if const { CENTRED } {
            // Differences from an element are exact if the mean is large, and 0 in a constant row. The
            // pivot is a median of three, so it is not an outlier.
            let mut pivot = [F::zero(); W];
            for lane in 0..W {
                let first = rows[0][lane].widen();
                let middle = rows[rows.len() / 2][lane].widen();
                let last = rows[rows.len() - 1][lane].widen();
                let low = select(first < last, first, last);
                let high = select(first < last, last, first);
                pivot[lane] = select(middle < low, low, select(middle > high, high, middle));
            }
            let difference_sums = sum_rows(
                rows,
                #[inline(always)]
                |x, lane| x - pivot[lane],
            );
            for lane in 0..W {
                let offset = difference_sums[lane] / len;
                mean[lane] = pivot[lane] + offset;
                residual[lane] = pivot[lane] - mean[lane] + offset;
            }
        }
        let squares = fold_rows(
            rows,
            F::zero(),
            #[inline(always)]
            |total, x, lane| total.add_product::<FMA>(x - mean[lane], x - mean[lane]),
            |a, b| a + b,
        );
        let mut moments = Self {
            mean,
            correction: residual,
            inverse_std: squares,
            is_reliable: [true; W],
        };
        for lane in 0..W {
            let variance = squares[lane] / len - residual[lane] * residual[lane] + F::of(eps);
            moments.inverse_std[lane] = variance.sqrt().recip();
            moments.correction[lane] = -residual[lane] * moments.inverse_std[lane];
            moments.is_reliable[lane] = is_in_range(variance);
        }
        moments
    }

    #[inline(always)]
    pub(crate) fn standardize<const FMA: bool>(&self, x: F, lane: usize) -> F {
        if const { CENTRED } {
            self.correction[lane].add_product::<FMA>(x - self.mean[lane], self.inverse_std[lane])
        } else {
            x * self.inverse_std[lane]
        }
    }
}

/// Layer norm if `CENTRED`, and otherwise RMS norm. If `AFFINE`, the weights are a scale and, for layer
/// norm, a bias.
#[derive(Clone, Copy, Debug)]
pub struct Standardize<const CENTRED: bool, const AFFINE: bool = true> {
    pub eps: f64,
}

impl<const CENTRED: bool, const AFFINE: bool> RowOp for Standardize<CENTRED, AFFINE> {
    const COST: usize = 2;

    #[inline(always)]
    fn apply<'o, T: Float, const FMA: bool, const W: usize>(
        self,
        out: &'o mut [MaybeUninit<T>],
        rows: &[[T; W]],
        weights: [&[T]; 2],
    ) -> &'o mut [T] {
        let moments = RowMoments::<_, W, CENTRED>::new::<T, FMA>(rows, self.eps);
        let out = if const { AFFINE } {
            write_elements(
                out,
                rows,
                weights,
                #[inline(always)]
                |x, lane, [scale, bias]| {
                    let standardized = moments.standardize::<FMA>(x, lane);
                    if CENTRED {
                        bias.add_product::<FMA>(standardized, scale)
                    } else {
                        standardized * scale
                    }
                },
            )
        } else {
            write_elements(
                out,
                rows,
                [],
                #[inline(always)]
                |x, lane, []| moments.standardize::<FMA>(x, lane),
            )
        };
        if moments.is_reliable != [true; W] {
            for lane in (0..W).filter(|&lane| !moments.is_reliable[lane]) {
                self.recompute(&mut out[lane..], &rows.as_flattened()[lane..], W, weights);
            }
        }
        out
    }
}

impl<const CENTRED: bool, const AFFINE: bool> Standardize<CENTRED, AFFINE> {
    /// Recomputes the row that consists of every `stride`th element.
    #[cold]
    #[inline(never)]
    fn recompute<T: Float>(self, out: &mut [T], x: &[T], stride: usize, [scale, bias]: [&[T]; 2]) {
        let get_element = |index: usize| f64::from_primitive(x[index * stride]);
        let moments = Moments::new(x.len().div_ceil(stride), CENTRED, &get_element);
        let inverse_std = moments.get_inverse_std(self.eps);
        for (index, out) in out.iter_mut().step_by(stride).enumerate() {
            let mut value = moments.subtract_mean(get_element(index)) * inverse_std;
            if AFFINE {
                value = value * Extended::new(scale[index]);
            }
            if AFFINE && CENTRED {
                value = value + Extended::new(bias[index]);
            }
            *out = value.to_float();
        }
    }
}
