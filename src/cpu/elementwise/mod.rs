//! The loops of elementwise ops.

#[cfg(feature = "std")]
pub(crate) mod fused_loop;
#[cfg(feature = "std")]
pub(crate) mod gradient;
pub(crate) mod walk;

use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::mode::Mode;
use crate::cpu::simd::dispatch;
use crate::element::math::BASELINE_FMA;
use crate::element::{Element, Input};
use crate::layout::{Layout, MAX_RANK};
use crate::storage::{Strided, StridedMut};
use core::mem::MaybeUninit;
use core::slice::{from_raw_parts, from_raw_parts_mut};
use walk::{Block, Loops, Operand, WalkTile, walk};

/// The scalar function of an elementwise op on up to three operands. Unused operands are `()`.
pub trait Map<A, B = (), C = ()>: Sync {
    type Out: Element;

    /// The cost of one element, relative to an addition.
    const COST: usize = 1;

    /// Whether it gets loops for each instruction set, and for scalar operands.
    const IS_SPECIALIZED: bool = true;

    fn apply<const FMA: bool>(&self, a: A, b: B, c: C) -> Self::Out;

    /// Whether `apply` is wrong for this input. A branch in `apply` would keep it from vectorising.
    #[inline(always)]
    fn needs_slow_path(&self, _: A, _: B) -> bool {
        false
    }

    fn apply_slow_path(&self, _: A, _: B) -> Self::Out {
        unreachable!("`apply_slow_path` must be implemented if `needs_slow_path` can return true")
    }
}

/// An op with one loop in place of up to nine, for rare uses that are not worth the build time.
#[cfg(feature = "std")]
pub struct Baseline<Op>(pub Op);

#[cfg(feature = "std")]
impl<A: Copy, B: Copy, C, Op: Map<A, B, C>> Map<A, B, C> for Baseline<Op> {
    type Out = Op::Out;
    const COST: usize = Op::COST;
    const IS_SPECIALIZED: bool = false;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, a: A, b: B, c: C) -> Op::Out {
        if self.0.needs_slow_path(a, b) {
            self.0.apply_slow_path(a, b)
        } else {
            self.0.apply::<FMA>(a, b, c)
        }
    }
}

/// An op with its two operands exchanged.
pub struct Flipped<Op>(pub Op);

impl<A, B, Op: Map<B, A>> Map<A, B> for Flipped<Op> {
    type Out = Op::Out;
    const COST: usize = Op::COST;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, a: A, b: B, (): ()) -> Op::Out {
        self.0.apply::<FMA>(b, a, ())
    }

    #[inline(always)]
    fn needs_slow_path(&self, a: A, b: B) -> bool {
        self.0.needs_slow_path(b, a)
    }

    fn apply_slow_path(&self, a: A, b: B) -> Op::Out {
        self.0.apply_slow_path(b, a)
    }
}

#[inline(always)]
fn erase_type<'a, T: Input>(first: *const T, layout: &'a Layout, loops: Loops) -> Operand<'a> {
    const { WalkTile::capacity::<T>() };
    let bytes = Bytes {
        size: size_of::<T>(),
        is_plain_data: T::BUILTIN_DTYPE.is_some(),
    };
    Operand {
        first: first.cast_mut().cast(),
        layout,
        bytes,
        loops,
    }
}

#[inline(always)]
fn erase_input<T: Input>(x: Strided<T>, loops: Loops) -> Operand {
    erase_type(x.first(), x.layout(), loops)
}

/// Writes every element of `out`. The inputs broadcast to it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn map<M: Mode, A: Input, B: Input, C: Input, Op: Map<A, B, C>>(
    op: &Op,
    out: StridedMut<MaybeUninit<Op::Out>>,
    (a, b, c): (Strided<A>, Strided<B>, Strided<C>),
) {
    if const { M::INLINE } {
        return for_each_offset(
            [out.layout(), a.layout(), b.layout(), c.layout()],
            |[out_offset, a_offset, b_offset, c_offset]| {
                // SAFETY: `for_each_offset` yields the offset of an element of each layout.
                unsafe {
                    let value = apply_to_element::<BASELINE_FMA, A, B, C, Op>(
                        op,
                        *a.at(a_offset),
                        *b.at(b_offset),
                        *c.at(c_offset),
                    );
                    out.first()
                        .offset(out_offset)
                        .write(MaybeUninit::new(value));
                }
            },
        );
    }
    let input_loops = if has_scalar_loops::<A, B, C, Op>() {
        Loops::Repeating
    } else {
        Loops::Contiguous
    };
    let out = erase_type(
        out.first().cast::<Op::Out>(),
        out.layout(),
        Loops::Contiguous,
    );
    let operands = [
        out,
        erase_input(a, input_loops),
        erase_input(b, input_loops),
        erase_input(c, Loops::Contiguous),
    ];
    // SAFETY: a `Strided` is readable, a `StridedMut` is exclusive, and `walk` checks that they
    // broadcast. Each block comes from `walk`, for operands of these types.
    unsafe { walk(operands, false, Op::COST, |block| map_block(op, block)) }
}

/// Applies `op` to one element, with the slow path if it is an exception.
#[inline(always)]
fn apply_to_element<const FMA: bool, A: Copy, B: Copy, C, Op: Map<A, B, C>>(
    op: &Op,
    a: A,
    b: B,
    c: C,
) -> Op::Out {
    if op.needs_slow_path(a, b) {
        op.apply_slow_path(a, b)
    } else {
        op.apply::<FMA>(a, b, c)
    }
}

pub(crate) const fn has_scalar_loops<A, B, C, Op: Map<A, B, C>>() -> bool {
    Op::IS_SPECIALIZED && size_of::<B>() > 0 && size_of::<C>() == 0
}

/// Never inlined, so that other crates link to the copies that this one has compiled.
///
/// # Safety
///
/// The block must come from `walk`, for operands of these types.
#[inline(never)]
pub(crate) unsafe fn map_block<A: Input, B: Input, C: Input, Op: Map<A, B, C>>(
    op: &Op,
    block: &Block,
) {
    /// Separate slice parameters tell the compiler that the rows do not alias.
    #[inline(always)]
    fn map_row<
        const FMA: bool,
        const REPEATED: usize,
        A: Copy,
        B: Copy,
        C: Copy,
        Op: Map<A, B, C>,
    >(
        op: &Op,
        out: &mut [MaybeUninit<Op::Out>],
        a: &[A],
        b: &[B],
        c: &[C],
    ) {
        let get_pair = |index: usize| {
            (
                a[if REPEATED == 1 { 0 } else { index }],
                b[if REPEATED == 2 { 0 } else { index }],
            )
        };
        let mut has_exceptions = false;
        for index in 0..out.len() {
            let (a, b) = get_pair(index);
            has_exceptions |= op.needs_slow_path(a, b);
            out[index].write(op.apply::<FMA>(a, b, c[index]));
        }
        if has_exceptions {
            for (index, (a, b)) in (0..out.len()).map(get_pair).enumerate() {
                if op.needs_slow_path(a, b) {
                    out[index].write(op.apply_slow_path(a, b));
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for `map_block`. `REPEATED` must be the 1-based index of the input with column stride 0, or 0
    /// if there is none.
    #[inline(always)]
    unsafe fn map_rows<
        const FMA: bool,
        const REPEATED: usize,
        A: Copy,
        B: Copy,
        C: Copy,
        Op: Map<A, B, C>,
    >(
        op: &Op,
        block: &Block,
    ) {
        let [out, a, b, c] = block.grids;
        let len = block.columns;
        for row in 0..block.rows {
            // SAFETY: each row of a block is contiguous, or is one repeated element.
            unsafe {
                map_row::<FMA, REPEATED, A, B, C, Op>(
                    op,
                    from_raw_parts_mut(out.at(row, 0).cast(), len),
                    from_raw_parts(a.at(row, 0).cast(), if REPEATED == 1 { 1 } else { len }),
                    from_raw_parts(b.at(row, 0).cast(), if REPEATED == 2 { 1 } else { len }),
                    from_raw_parts(c.at(row, 0).cast(), len),
                );
            }
        }
    }

    // SAFETY: `block` comes from `walk` for these types, and `REPEATED` matches its column strides.
    unsafe {
        if const { has_scalar_loops::<A, B, C, Op>() } {
            if block.grids[2].column == 0 {
                return dispatch!(|_, FMA| map_rows::<FMA, 2, A, B, C, Op>(op, block));
            } else if block.grids[1].column == 0 {
                return dispatch!(|_, FMA| map_rows::<FMA, 1, A, B, C, Op>(op, block));
            }
        }
        if const { Op::IS_SPECIALIZED } {
            dispatch!(|_, FMA| map_rows::<FMA, 0, A, B, C, Op>(op, block))
        } else {
            map_rows::<BASELINE_FMA, 0, A, B, C, Op>(op, block)
        }
    }
}

/// Replaces each element `a` of `target` by `op(a, b)`. `other` broadcasts to it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn update<M: Mode, T: Element, B: Input, Op: Map<T, B, Out = T>>(
    op: &Op,
    target: StridedMut<T>,
    other: Strided<B>,
) {
    if const { M::INLINE } {
        return for_each_offset(
            [target.layout(), other.layout()],
            |[target_offset, other_offset]| {
                // SAFETY: `for_each_offset` yields the offset of an element of each layout.
                let (a, b) = unsafe {
                    (
                        &mut *target.first().offset(target_offset),
                        *other.at(other_offset),
                    )
                };
                *a = apply_to_element::<BASELINE_FMA, T, B, (), Op>(op, *a, b, ());
            },
        );
    }
    let unused = erase_input(Strided::UNUSED, Loops::Contiguous);
    let operands = [
        erase_type(target.first(), target.layout(), Loops::Contiguous),
        erase_input(other, Loops::Repeating),
        unused,
        unused,
    ];
    // SAFETY: a `Strided` is readable, a `StridedMut` is exclusive, and `walk` checks that they
    // broadcast. Each block comes from `walk`, for operands of these types.
    unsafe { walk(operands, true, Op::COST, |block| update_block(op, block)) }
}

/// # Safety
///
/// As for `map_block`.
#[inline(never)]
unsafe fn update_block<T: Element, B: Input, Op: Map<T, B, Out = T>>(op: &Op, block: &Block) {
    #[inline(always)]
    fn update_row<const FMA: bool, T: Copy, B: Copy, Op: Map<T, B, Out = T>>(
        op: &Op,
        target: &mut [T],
        other: &[B],
    ) {
        // The inputs are about to be overwritten, so exceptions must be found first.
        let has_exceptions = match *other {
            [b] => target
                .iter()
                .fold(false, |any, &a| any | op.needs_slow_path(a, b)),
            _ => target
                .iter()
                .zip(other)
                .fold(false, |any, (&a, &b)| any | op.needs_slow_path(a, b)),
        };
        if has_exceptions {
            for (a, &b) in target.iter_mut().zip(other.iter().cycle()) {
                *a = apply_to_element::<FMA, T, B, (), Op>(op, *a, b, ());
            }
        } else if let [b] = *other {
            for a in target {
                *a = op.apply::<FMA>(*a, b, ());
            }
        } else {
            for (a, &b) in target.iter_mut().zip(other) {
                *a = op.apply::<FMA>(*a, b, ());
            }
        }
    }

    let [target, other, ..] = block.grids;
    let len = block.columns;
    let other_len = if other.column == 0 { 1 } else { len };
    dispatch!(|_, FMA| for row in 0..block.rows {
        // SAFETY: each row of a block is contiguous, or is one repeated element.
        let (target, other) = unsafe {
            (
                from_raw_parts_mut(target.at(row, 0).cast(), len),
                from_raw_parts(other.at(row, 0).cast(), other_len),
            )
        };
        update_row::<FMA, T, B, Op>(op, target, other);
    })
}

/// Writes every element of `out`. The source broadcasts to it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn copy<M: Mode, T: Element>(out: StridedMut<MaybeUninit<T>>, source: Strided<T>) {
    if const { M::INLINE } {
        return for_each_offset(
            [out.layout(), source.layout()],
            |[out_offset, source_offset]| {
                // SAFETY: `for_each_offset` yields the offset of an element of each layout.
                unsafe {
                    out.first()
                        .offset(out_offset)
                        .write(MaybeUninit::new(*source.at(source_offset)))
                }
            },
        );
    }
    let target = erase_type(out.first().cast::<T>(), out.layout(), Loops::Contiguous);
    // SAFETY: `out` is exclusive and `source` readable, and both hold `T`.
    unsafe { copy_bytes(target, erase_input(source, Loops::Any)) }
}

/// # Safety
///
/// As for `walk`, and `target` and `source` must have the same element type.
pub(crate) unsafe fn copy_bytes(target: Operand, source: Operand) {
    let sizes = target.layout.sizes();
    source.layout.assert_broadcasts_to(sizes);
    if sizes.rank() <= 2
        && target.layout.len() * target.bytes.size <= size_of::<WalkTile>()
        && !(target.layout.is_contiguous() && source.layout.is_contiguous())
    {
        // The copy is already one small 2-D block, so it needs no plan.
        let make_grid = |x: Operand| {
            let get_stride = |axis| {
                if axis < sizes.rank() {
                    x.layout.broadcast_stride(sizes, axis) * target.bytes.size as isize
                } else {
                    0
                }
            };
            Grid {
                first: x.first,
                row: get_stride(0),
                column: get_stride(1),
            }
        };
        // SAFETY: the caller guarantees valid, disjoint operands, and the grids are those of their
        // layouts.
        return unsafe {
            copy_block(
                make_grid(target),
                make_grid(source),
                [sizes.at(0), sizes.at(1)],
                target.bytes,
            )
        };
    }
    let unused = erase_input(Strided::UNUSED, Loops::Contiguous);
    let operands = [target, source, unused, unused];
    let bytes = operands[0].bytes;
    // SAFETY: the caller guarantees valid, disjoint operands, and each grid of a block holds
    // `[block.rows, block.columns]` elements.
    unsafe {
        walk(operands, false, 1, |block| {
            copy_block(
                block.grids[0],
                block.grids[1],
                [block.rows, block.columns],
                bytes,
            );
        });
    }
}

/// Calls `visit` for each index of `layouts[0]`, with the offset from each layout's first element. With
/// constant layouts, it compiles to simple nested loops.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn for_each_offset<const N: usize>(
    layouts: [&Layout; N],
    mut visit: impl FnMut([isize; N]),
) {
    let sizes = layouts[0].sizes();
    for layout in layouts {
        layout.assert_broadcasts_to(sizes);
    }
    let mut strides = [[0; N]; MAX_RANK];
    for (axis, strides) in strides.iter_mut().enumerate() {
        for operand in 0..N {
            if axis < sizes.rank() {
                strides[operand] = layouts[operand].broadcast_stride(sizes, axis);
            }
        }
    }
    macro_rules! nest_loops {
        ($offsets:ident) => { visit($offsets) };
        ($offsets:ident $axis:literal $($inner:literal)*) => {
            for index in 0..sizes.at($axis) as isize {
                let mut $offsets = $offsets;
                for operand in 0..N {
                    $offsets[operand] += index * strides[$axis][operand];
                }
                nest_loops!($offsets $($inner)*);
            }
        };
    }
    let offsets = [0; N];
    nest_loops!(offsets 0 1 2 3 4 5);
}
