//! Reduction of contiguous elements with independent accumulators, so that the loop vectorises.

use crate::element::Number;
use core::hint::black_box;
use num_traits::Zero;

const LANES: usize = 32;
const NARROW_LANES: usize = 8;

/// The maximum length that one `Lanes` accumulates. Longer inputs are summed pairwise.
pub(crate) const LEAF: usize = 64 * LANES;

/// The order of operations depends only on lengths, so all instruction sets give identical bits.
pub(crate) struct Lanes<Acc> {
    lanes: [Acc; LANES],
    tail: Acc,
}

impl<Acc: Copy> Lanes<Acc> {
    #[inline(always)]
    pub(crate) fn new(identity: Acc) -> Self {
        Self {
            lanes: [identity; LANES],
            tail: identity,
        }
    }

    #[inline(always)]
    pub(crate) fn accumulate<T: Copy>(&mut self, elements: &[T], step: impl Fn(Acc, T) -> Acc) {
        let (chunks, tail) = elements.as_chunks::<LANES>();
        let (short_chunks, tail) = tail.as_chunks::<NARROW_LANES>();
        for chunk in chunks {
            for (lane, &x) in self.lanes.iter_mut().zip(chunk) {
                *lane = step(*lane, x);
            }
        }
        for chunk in short_chunks {
            for (lane, &x) in self.lanes.iter_mut().zip(chunk) {
                *lane = step(*lane, x);
            }
        }
        for &x in tail {
            self.tail = step(self.tail, x);
        }
    }

    #[inline(always)]
    pub(crate) fn finish(self, merge: impl Fn(Acc, Acc) -> Acc) -> Acc {
        // The compiler chooses the vector width backwards from the last operation. Without
        // `black_box` it sees the lanes merge into one, and vectorises the whole loop only two
        // wide.
        let [a, b, c, d] = black_box(self.lanes).as_chunks::<NARROW_LANES>().0[..] else {
            unreachable!()
        };
        let mut narrow = a;
        for lane in 0..NARROW_LANES {
            narrow[lane] = merge(merge(a[lane], c[lane]), merge(b[lane], d[lane]));
        }
        merge(merge_narrow(black_box(narrow), &merge), self.tail)
    }
}

#[inline(always)]
fn merge_narrow<Acc>(
    [a, b, c, d, e, f, g, h]: [Acc; NARROW_LANES],
    merge: impl Fn(Acc, Acc) -> Acc,
) -> Acc {
    merge(
        merge(merge(a, e), merge(c, g)),
        merge(merge(b, f), merge(d, h)),
    )
}

/// The dot products of `vector` with `first_row` and, if `PAIR`, with `second_row`. The length
/// should not exceed a few times `LEAF`, as the summation is not pairwise.
#[inline(always)]
pub(crate) fn dots<W: Number<Wide = T::Wide>, T: Number, const FMA: bool, const PAIR: bool>(
    [first_row, second_row]: [&[W]; 2],
    vector: &[T],
) -> [T::Wide; 2] {
    let step = |sum: T::Wide, a: W, b: T| sum.add_product::<FMA>(a.widen(), b.widen());
    let mut first = Lanes::new(T::Wide::zero());
    let mut second = Lanes::new(T::Wide::zero());
    let mut first_row = &first_row[..vector.len()];
    let mut second_row = &second_row[..vector.len()];
    let mut vector = vector;
    macro_rules! accumulate {
        ($width:expr) => {
            let (xs, ys, factors);
            ((xs, first_row), (ys, second_row), (factors, vector)) = (
                first_row.as_chunks::<$width>(),
                second_row.as_chunks::<$width>(),
                vector.as_chunks::<$width>(),
            );
            for ((x, y), factor) in xs.iter().zip(ys).zip(factors) {
                for lane in 0..$width {
                    first.lanes[lane] = step(first.lanes[lane], x[lane], factor[lane]);
                }
                for lane in 0..if PAIR { $width } else { 0 } {
                    second.lanes[lane] = step(second.lanes[lane], y[lane], factor[lane]);
                }
            }
        };
    }
    accumulate!(LANES);
    accumulate!(NARROW_LANES);
    for ((&x, &y), &factor) in first_row.iter().zip(second_row).zip(vector) {
        (first.tail, second.tail) = (step(first.tail, x, factor), step(second.tail, y, factor));
    }
    [
        first.finish(Number::wrapping_add),
        if PAIR {
            second.finish(Number::wrapping_add)
        } else {
            T::Wide::zero()
        },
    ]
}

/// Folds a slice of any length. The error of a sum grows as the logarithm of the length.
#[inline(always)]
pub(crate) fn fold<T: Copy, Acc: Copy>(
    elements: &[T],
    identity: Acc,
    step: impl Fn(Acc, T) -> Acc + Copy,
    merge: impl Fn(Acc, Acc) -> Acc + Copy,
) -> Acc {
    if elements.len() < 2 * LANES {
        let mut narrow = [identity; NARROW_LANES];
        let (chunks, tail) = elements.as_chunks::<NARROW_LANES>();
        for chunk in chunks {
            for (lane, &x) in narrow.iter_mut().zip(chunk) {
                *lane = step(*lane, x);
            }
        }
        return tail
            .iter()
            .fold(merge_narrow(narrow, merge), |total, &x| step(total, x));
    }
    // A binary counter of leaves: level `n` holds the fold of 2^n of them, if bit `n` is set.
    let mut levels = [core::mem::MaybeUninit::uninit(); usize::BITS as usize];
    let mut leaf_count = 0usize;
    for leaf in elements.chunks(LEAF) {
        let mut lanes = Lanes::new(identity);
        lanes.accumulate(leaf, step);
        let mut carry = lanes.finish(merge);
        if elements.len() <= LEAF {
            return carry;
        }
        let level = leaf_count.trailing_ones() as usize;
        for lower in &levels[..level] {
            // SAFETY: the bits of `leaf_count` below `level` are set, so those levels are
            // initialised.
            carry = merge(unsafe { lower.assume_init() }, carry);
        }
        levels[level].write(carry);
        leaf_count += 1;
    }
    let occupied_levels = (0..levels.len()).filter(|level| leaf_count >> level & 1 == 1);
    occupied_levels.fold(identity, |total, level| {
        // SAFETY: bit `level` of `leaf_count` is set, so that level is initialised.
        merge(unsafe { levels[level].assume_init() }, total)
    })
}
