//! The loop planner: coalesces the axes of several operands into the fewest and longest loops.

use super::sizes::MAX_RANK;
use core::ops::Range;

/// One loop: its trip count, and its stride in each of `N` operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Step<const N: usize> {
    pub size: usize,
    pub strides: [isize; N],
}

impl<const N: usize> Step<N> {
    pub(crate) const UNIT: Self = Self {
        size: 1,
        strides: [0; N],
    };
}

/// Nested loops, innermost first. None has size 1, and no two adjacent loops can be coalesced.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan<const N: usize> {
    steps: [Step<N>; MAX_RANK],
    depth: usize,
    /// The start offset of each operand, relative to its first element.
    start: [isize; N],
}

impl<const N: usize> Plan<N> {
    const EMPTY: Self = Self {
        steps: [Step::UNIT; MAX_RANK],
        depth: 0,
        start: [0; N],
    };

    /// Visits the elements in row-major order. `axes` are outermost first.
    #[inline]
    pub(crate) fn in_order(axes: impl DoubleEndedIterator<Item = Step<N>>) -> Self {
        let mut plan = Self::EMPTY;
        axes.rev().for_each(|step| plan.push_outer(step));
        plan
    }

    /// Visits the elements in order of increasing address of the first operand.
    #[inline]
    pub(crate) fn in_memory_order(axes: impl DoubleEndedIterator<Item = Step<N>>) -> Self {
        let mut plan = Self::in_order(axes);
        // As unsigned, this puts negative strides, and the stride 0 of a broadcast, last.
        let sort_key = |step: &Step<N>| step.strides[0].wrapping_sub(1) as usize;
        if plan.steps().is_sorted_by_key(sort_key)
            && plan.steps().iter().all(|step| step.strides[0] >= 0)
        {
            return plan;
        }
        let steps = &mut plan.steps[..plan.depth];
        let mut sorted = Self::EMPTY;
        for step in steps.iter_mut().filter(|step| step.strides[0] < 0) {
            for (start, stride) in sorted.start.iter_mut().zip(&mut step.strides) {
                *start += *stride * (step.size as isize - 1);
                *stride = -*stride;
            }
        }
        steps.sort_unstable_by_key(sort_key);
        steps.iter().for_each(|&step| sorted.push_outer(step));
        sorted
    }

    /// Adds `step` as the outermost loop, or coalesces it with the current outermost loop.
    #[inline]
    fn push_outer(&mut self, step: Step<N>) {
        let can_coalesce = |inner: &Step<N>| {
            (0..N).all(|operand| {
                inner.strides[operand].checked_mul(inner.size as isize)
                    == Some(step.strides[operand])
            })
        };
        match self.steps[..self.depth].last_mut() {
            _ if step.size == 1 => {}
            Some(inner) if can_coalesce(inner) => inner.size *= step.size,
            _ => {
                self.steps[self.depth] = step;
                self.depth += 1;
            }
        }
    }

    #[inline]
    pub(crate) fn steps(&self) -> &[Step<N>] {
        &self.steps[..self.depth]
    }

    /// The innermost loop, or `Step::UNIT` if there is none.
    #[inline]
    pub(crate) fn innermost(&self) -> Step<N> {
        self.steps().first().copied().unwrap_or(Step::UNIT)
    }

    /// Removes and returns the loop at `level`, or `Step::UNIT` if there is none.
    #[inline]
    pub(crate) fn take(&mut self, level: usize) -> Step<N> {
        if level >= self.depth {
            return Step::UNIT;
        }
        let step = self.steps[level];
        self.depth -= 1;
        for level in level..self.depth {
            self.steps[level] = self.steps[level + 1];
        }
        step
    }

    /// The number of iterations.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.steps().iter().map(|step| step.size).product()
    }

    /// The offset of each operand from its first element in iteration `iteration`.
    #[inline]
    pub(crate) fn offsets(&self, mut iteration: usize) -> [isize; N] {
        let mut offsets = self.start;
        for step in self.steps() {
            // Most plans have one loop, and a division costs more than a short row.
            let index;
            (iteration, index) = if iteration < step.size {
                (0, iteration)
            } else {
                (iteration / step.size, iteration % step.size)
            };
            (0..N).for_each(|operand| offsets[operand] += step.strides[operand] * index as isize);
        }
        offsets
    }
}

/// The offsets of a range of iterations, without a division for each.
#[derive(Clone, Debug)]
pub(crate) struct Offsets<const N: usize> {
    outer: Plan<N>,
    inner: Step<N>,
    /// The iteration of `outer`, and the index along `inner`.
    position: (usize, usize),
    current: [isize; N],
    remaining: usize,
}

impl<const N: usize> Offsets<N> {
    #[inline]
    pub(crate) fn new(mut plan: Plan<N>, range: Range<usize>) -> Self {
        let current = if range.is_empty() {
            [0; N]
        } else {
            plan.offsets(range.start)
        };
        let inner = plan.take(0);
        let position = match range.start {
            0 => (0, 0),
            start => (start / inner.size, start % inner.size),
        };
        Self {
            outer: plan,
            inner,
            position,
            current,
            remaining: range.len(),
        }
    }
}

impl<const N: usize> Iterator for Offsets<N> {
    type Item = [isize; N];

    #[inline]
    fn next(&mut self) -> Option<[isize; N]> {
        self.remaining = self.remaining.checked_sub(1)?;
        if self.position.1 == self.inner.size {
            self.position = (self.position.0 + 1, 0);
            self.current = self.outer.offsets(self.position.0);
        }
        let offsets = self.current;
        self.position.1 += 1;
        (0..N).for_each(|operand| {
            self.current[operand] = offsets[operand].wrapping_add(self.inner.strides[operand])
        });
        Some(offsets)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }

    /// Runs the innermost loop as a counted loop, which the compiler can vectorise.
    #[inline]
    fn fold<B, F: FnMut(B, [isize; N]) -> B>(mut self, mut accumulator: B, mut f: F) -> B {
        while let Some(first) = self.next() {
            let run_len = self.remaining.min(self.inner.size - self.position.1);
            for index in 0..run_len as isize + 1 {
                accumulator = f(
                    accumulator,
                    core::array::from_fn(|operand| {
                        first[operand] + index * self.inner.strides[operand]
                    }),
                );
            }
            self.remaining -= run_len;
            self.position.1 += run_len;
        }
        accumulator
    }
}

impl<const N: usize> ExactSizeIterator for Offsets<N> {}
