//! The loops of reductions.
//!
//! The reduced elements are numbered in memory order, and that range is split in half recursively down
//! to a leaf size. This pairwise tree keeps the error of a sum logarithmic on every axis. It depends
//! only on the layout, so the thread count does not change the result.

pub(crate) mod cumulative;
pub(crate) mod extremes;
pub(crate) mod fold;
pub(crate) mod group;
mod loops;
pub(crate) mod moments;
pub(crate) mod recompute;
mod strip;

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::{dispatch, lanes};
use crate::element::Element;
use crate::layout::{AxisSet, MAX_RANK};
use crate::parallel::partition::{self, SharedPtr};
use crate::storage::Strided;
use crate::storage::uninit::map_into;
use core::any::TypeId;
use core::marker::PhantomData;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use fold::Fold;
use loops::{LEAF_ROWS, Loops, MERGED_ROW_LEN, VECTOR_LEN};
use recompute::{Stage, recompute_result};
use strip::{Accumulators, Strip};

#[derive(Clone, Copy, Debug)]
pub struct Reduce<F> {
    fold: PhantomData<F>,
    pub axes: AxisSet,
}

impl<T: Element, F: Fold<T>> Kernel<T> for Reduce<F> {
    type Out = F::Out;

    fn is_decomposable(&self) -> bool {
        F::IS_DECOMPOSABLE
            && TypeId::of::<T>() == TypeId::of::<F::Out>()
            && size_of::<T>() == size_of::<F::Acc>()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, F::Out>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [F::Out], KernelError> {
        let x = values[0];
        if const { M::INLINE } && x.layout().len() <= LEAF_ROWS * out.slots.len() {
            return Ok(self.run_small::<T>(out, x));
        }
        Ok(reduce::<T, F>(out, x, self.axes, Stage::Whole))
    }

    #[cfg(feature = "std")]
    fn run_with<'o>(
        self,
        out: Output<'o, F::Out>,
        values: &[Strided<T>],
        _: &[Strided<T>],
        context: &crate::cpu::FusionContext,
    ) -> Result<&'o mut [F::Out], KernelError> {
        Ok(reduce::<T, F>(out, values[0], self.axes, context.stage))
    }
}

impl<F> Reduce<F> {
    #[inline(always)]
    pub(crate) fn new(_: F, axes: AxisSet) -> Self {
        Self {
            fold: PhantomData,
            axes,
        }
    }

    /// For constant sizes, where planning would cost more than the reduction.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run_small<'o, T: Element>(self, out: Output<'o, F::Out>, x: Strided<T>) -> &'o mut [F::Out]
    where
        F: Fold<T>,
    {
        let elements = x.as_slice().expect("an inline tensor must be contiguous");
        let sizes = x.sizes();
        let count = sizes.without(self.axes.complement()).count();
        let mut result_index = 0;
        let mut is_unreliable = false;
        let results = out.fill_with(
            #[cfg_attr(not(debug_assertions), inline(always))]
            || {
                let mut acc = F::identity();
                for position in 0..count {
                    // Unravels the result index over the kept axes, and `position` over the reduced
                    // axes.
                    let mut counters = [result_index, position];
                    let mut offset = 0;
                    let mut stride = 1;
                    for axis in (0..MAX_RANK).rev() {
                        let counter = &mut counters[usize::from(self.axes.has(axis))];
                        offset += *counter % sizes.at(axis) * stride;
                        *counter /= sizes.at(axis);
                        stride *= sizes.at(axis);
                    }
                    let lifted = F::lift(elements[offset], position as isize);
                    acc = if position == 0 {
                        lifted
                    } else {
                        F::merge(acc, lifted)
                    };
                }
                result_index += 1;
                is_unreliable |= F::is_unreliable(acc);
                F::finish(acc, count)
            },
        );
        if is_unreliable && count > 0 {
            recompute_results::<T, F>(results, x, self.axes, Stage::Whole);
        }
        results
    }
}

#[inline(always)]
fn recompute_results<T: Element, F: Fold<T>>(
    results: &mut [F::Out],
    x: Strided<T>,
    axes: AxisSet,
    stage: Stage,
) {
    if const { F::FORMULA.is_some() }
        && let Some(formula) = F::FORMULA
    {
        for (index, result) in results.iter_mut().enumerate() {
            *result = recompute_result(formula, stage, (x, axes), index, *result);
        }
    }
}

/// The stage that sets the divisor of a mean, and a flag that the loops set for an unreliable result.
struct Epilogue<'a> {
    stage: Stage<'a>,
    is_unreliable: AtomicBool,
}

impl Epilogue<'_> {
    #[inline(always)]
    fn flag_unreliable(&self, is_unreliable: bool) {
        if is_unreliable {
            self.is_unreliable.store(true, Relaxed);
        }
    }
}

/// Never inlined, so that other crates link to the copies that this one has compiled.
#[inline(never)]
fn reduce<'o, T: Element, F: Fold<T>>(
    out: Output<'o, F::Out>,
    x: Strided<T>,
    axes: AxisSet,
    stage: Stage,
) -> &'o mut [F::Out] {
    if x.layout().is_empty() {
        return out.fill(F::finish(F::identity(), 0));
    }
    let epilogue = Epilogue {
        stage,
        is_unreliable: AtomicBool::new(stage.has_overflows()),
    };
    let results = run_loops::<T, F>(out, x, axes, &epilogue);
    if epilogue.is_unreliable.into_inner() {
        recompute_results::<T, F>(results, x, axes, stage);
    }
    results
}

#[inline(always)]
fn run_loops<'o, T: Element, F: Fold<T>>(
    out: Output<'o, F::Out>,
    x: Strided<T>,
    axes: AxisSet,
    epilogue: &Epilogue,
) -> &'o mut [F::Out] {
    if let Some(elements) = x.as_slice()
        && let Some(range) = axes.as_range()
    {
        let is_small = elements.len() <= lanes::LEAF;
        match x.sizes().count_around(range) {
            [_, 2, 1] => return reduce_tuples::<T, F, 2>(out, elements, epilogue),
            [_, 3, 1] => return reduce_tuples::<T, F, 3>(out, elements, epilogue),
            [_, 4, 1] => return reduce_tuples::<T, F, 4>(out, elements, epilogue),
            [_, len, inner]
                if is_small
                    && (inner == 1
                        || (VECTOR_LEN..=MERGED_ROW_LEN).contains(&inner) && len <= LEAF_ROWS) =>
            {
                return reduce_dense::<T, F>(out, elements, len, inner, epilogue);
            }
            _ => {}
        }
    }
    reduce_planned::<T, F>(out, x, axes, epilogue)
}

/// Reduces rows of `LEN` elements, such as points or colours. With a constant length, the compiler
/// vectorises across the rows.
#[inline(never)]
fn reduce_tuples<'o, T: Element, F: Fold<T>, const LEN: usize>(
    out: Output<'o, F::Out>,
    elements: &[T],
    epilogue: &Epilogue,
) -> &'o mut [F::Out] {
    let divisor = epilogue.stage.get_divisor(LEN);
    let tuples = elements.as_chunks::<LEN>().0;
    assert!(tuples.len() == out.slots.len());
    partition::split_slice(out.slots, 1, elements.len(), |first_tuple, slots| {
        let tuples = &tuples[first_tuple..][..slots.len()];
        epilogue.flag_unreliable(dispatch!(|_, FMA| {
            let mut is_unreliable = false;
            map_into(
                slots,
                tuples,
                #[inline(always)]
                |tuple| {
                    let mut acc = F::merge(F::identity(), F::lift(tuple[0], 0));
                    let mut position = 1;
                    while position < LEN {
                        acc = F::merge(acc, F::lift(tuple[position], position as isize));
                        position += 1;
                    }
                    is_unreliable |= F::is_unreliable(acc);
                    F::finish(acc, divisor)
                },
            );
            is_unreliable
        }));
    });
    // SAFETY: the parts cover the slots, and `map_into` wrote each.
    unsafe { out.slots.assume_init_mut() }
}

/// Reduces a small contiguous input, as blocks of `len` rows of `inner` elements. Planning would take
/// longer than the reduction.
fn reduce_dense<'o, T: Element, F: Fold<T>>(
    out: Output<'o, F::Out>,
    elements: &[T],
    len: usize,
    inner: usize,
    epilogue: &Epilogue,
) -> &'o mut [F::Out] {
    let divisor = epilogue.stage.get_divisor(len);
    assert!(out.slots.len() * len == elements.len());
    dispatch!(
        |simd, FMA| for (block_index, out) in out.slots.chunks_mut(inner).enumerate() {
            let block = &elements[block_index * len * inner..][..len * inner];
            if inner == 1 {
                let acc = F::run(simd, block, 0, 1);
                epilogue.flag_unreliable(F::is_unreliable(acc));
                out[0].write(F::finish(acc, divisor));
                continue;
            }
            // One vector of accumulators stays in registers. The last vector may overlap the previous
            // one.
            for start in (0..inner)
                .step_by(VECTOR_LEN)
                .map(|start| start.min(inner - VECTOR_LEN))
            {
                let mut accs = [F::identity(); VECTOR_LEN];
                for position in 0..len {
                    for (acc, &x) in accs
                        .iter_mut()
                        .zip(&block[position * inner + start..][..VECTOR_LEN])
                    {
                        *acc = F::merge(*acc, F::lift(x, position as isize));
                    }
                }
                let mut is_unreliable = false;
                for (out, acc) in out[start..].iter_mut().zip(accs) {
                    is_unreliable |= F::is_unreliable(acc);
                    out.write(F::finish(acc, divisor));
                }
                epilogue.flag_unreliable(is_unreliable);
            }
        }
    );
    // SAFETY: the loop wrote every slot.
    unsafe { out.slots.assume_init_mut() }
}

#[inline(never)]
fn reduce_planned<'o, T: Element, F: Fold<T>>(
    out: Output<'o, F::Out>,
    x: Strided<T>,
    axes: AxisSet,
    epilogue: &Epilogue,
) -> &'o mut [F::Out] {
    let loops = Loops::new(
        x.layout(),
        axes,
        F::IS_POSITIONAL,
        Accumulators::capacity::<F::Acc>(),
    );
    assert!(loops.outer.len() * loops.kept.size == out.slots.len() * loops.group_size);
    let output_ptr = SharedPtr(out.slots.as_mut_ptr());
    let work = x.layout().len();
    let strip_count = loops.kept.size.div_ceil(loops.width);
    let task_count = loops.outer.len() * strip_count;
    // With few results, the threads split each tree instead of the results.
    let thread_count = partition::choose_thread_count(work);
    let is_tree_parallel =
        thread_count > 1 && task_count < 4 * thread_count && loops.count > 4 * loops.leaf_len;

    let task_work = if is_tree_parallel { 0 } else { work };
    partition::split(task_count, task_work, &|tasks| {
        let mut tile = Accumulators::new();
        for task in tasks {
            let (outer, start) = if strip_count == 1 {
                (task, 0)
            } else {
                (task / strip_count, task % strip_count * loops.width)
            };
            let [input_offset, output_offset] = loops.outer.offsets(outer);
            let [input_stride, output_stride] = loops.kept.strides;
            let strip = Strip::<T, F> {
                loops: &loops,
                x,
                start_offset: input_offset + start as isize * input_stride,
                fold: PhantomData,
            };
            let accs = tile.fill(loops.width.min(loops.kept.size - start), F::identity());
            // SAFETY: `loops` is the plan for `x`, `start_offset` comes from it, and `accs` ends within
            // `loops.kept`.
            unsafe {
                match is_tree_parallel {
                    #[cfg(feature = "std")]
                    true => strip.fold_tree_parallel(
                        accs,
                        thread_count,
                        work / (loops.outer.len() * strip_count),
                    ),
                    _ => strip.fold_tree(accs, 0..loops.count),
                }
            }
            let accs = if loops.group_size > 1 {
                merge_groups::<T, F>(accs, loops.group_size)
            } else {
                accs
            };
            let output_ptr = output_ptr.get().wrapping_offset(
                output_offset + (start / loops.group_size) as isize * output_stride,
            );
            let count = epilogue.stage.get_divisor(loops.count * loops.group_size);
            let write_results = |stride: isize| {
                let mut is_unreliable = false;
                for (index, &acc) in accs.iter().enumerate() {
                    is_unreliable |= F::is_unreliable(acc);
                    // SAFETY: the plan gives each result one offset in the row-major output.
                    unsafe {
                        (*output_ptr.offset(index as isize * stride)).write(F::finish(acc, count))
                    };
                }
                epilogue.flag_unreliable(is_unreliable);
            };
            // With a constant stride, the same loop vectorises.
            if output_stride == 1 {
                write_results(1)
            } else {
                write_results(output_stride)
            }
        }
    });
    // SAFETY: the tasks cover every result.
    unsafe { out.slots.assume_init_mut() }
}

/// Merges each group of accumulators into one.
fn merge_groups<T: Element, F: Fold<T>>(accs: &mut [F::Acc], group_size: usize) -> &mut [F::Acc] {
    let len = accs.len() / group_size;
    for index in 0..len {
        accs[index] = lanes::fold(
            &accs[index * group_size..][..group_size],
            F::identity(),
            F::merge,
            F::merge,
        );
    }
    &mut accs[..len]
}
