//! Einsum as a sequence of reductions and matmuls, two operands at a time.

use super::MatMul;
use crate::cpu::elementwise::Map;
use crate::cpu::kernel::Kernel;
use crate::cpu::output::{OnHeap, Output};
use crate::cpu::reduce::Reduce;
use crate::cpu::reduce::fold::WrappingSum;
use crate::element::Number;
use crate::layout::{AxisSet, Einsum, INDICES, Layout, MAX_RANK, Sizes, View};
use crate::storage::Strided;

/// A bit set of einsum indices. Indices of size 1 are never included.
type IndexSet = u32;

/// An operand, or the result of a step.
struct Factor<'a, T> {
    /// The index of each axis.
    indices: Sizes,
    elements: Elements<'a, T>,
}

enum Elements<'a, T> {
    Borrowed(Strided<'a, T>),
    Owned(Vec<T>, Layout),
}

impl<T: Number> Factor<'_, T> {
    fn as_strided(&self) -> Strided<'_, T> {
        match &self.elements {
            Elements::Borrowed(x) => *x,
            Elements::Owned(elements, layout) => Strided::new(elements, layout),
        }
    }

    fn index_set(&self) -> IndexSet {
        let axes = self.indices.iter().zip(self.as_strided().sizes().iter());
        axes.filter(|(_, size)| **size > 1)
            .fold(0, |set, (index, _)| set | 1 << index)
    }

    /// Calls `f` with a view that has one axis for each index of `order`. The axis is a diagonal if
    /// the factor repeats the index, and has size 1 if the factor lacks it.
    fn with_axis_order<R>(&self, order: &[usize], f: impl FnOnce(Strided<T>) -> R) -> R {
        let x = self.as_strided();
        let find_axes = |index: usize| {
            let axes = (0..self.indices.rank())
                .filter(|&axis| self.indices[axis] == index && x.sizes()[axis] > 1);
            axes.fold(AxisSet::NONE, AxisSet::with)
        };
        let mut sets = [AxisSet::NONE; MAX_RANK];
        order
            .iter()
            .zip(&mut sets)
            .for_each(|(&index, set)| *set = find_axes(index));
        x.with_view(
            &View::Diagonals {
                sets,
                rank: order.len(),
            },
            f,
        )
        .expect("the axes of one einsum index have equal sizes")
    }
}

pub(crate) struct Contraction<'a, T> {
    factors: Vec<Factor<'a, T>>,
    output: Sizes,
    extents: [usize; INDICES],
    /// The positions in `factors` of each step's operands. The step's result is appended.
    steps: Vec<[usize; 2]>,
}

fn iterate_indices(set: IndexSet) -> impl Iterator<Item = usize> {
    (0..INDICES).filter(move |index| set >> index & 1 == 1)
}

fn make_index_set(indices: &[usize]) -> IndexSet {
    indices.iter().fold(0, |set, index| set | 1 << index)
}

impl<'a, T: Number> Contraction<'a, T> {
    /// Greedily contracts the pair with the smallest result. Returns `None` if every remaining pair
    /// has a result of more than `MAX_RANK` axes.
    pub(crate) fn plan(
        equation: Einsum,
        operands: &[Strided<'a, T>],
        rank: usize,
        extents: [usize; INDICES],
    ) -> Option<Self> {
        let make_factor = |(term, &x): (&crate::layout::Term, &Strided<'a, T>)| Factor {
            indices: term.of_axes(x.sizes().rank()),
            elements: Elements::Borrowed(x),
        };
        let factors: Vec<_> = equation
            .inputs
            .iter()
            .zip(operands)
            .map(make_factor)
            .collect();
        let output = equation.output.of_axes(rank);
        let mut steps = vec![];
        let mut sets: Vec<_> = factors.iter().map(Factor::index_set).collect();
        while sets.len() > 1 {
            let get_result_indices = |[i, j]: [usize; 2]| {
                let others = (0..sets.len()).filter(|&k| k != i && k != j);
                (sets[i] | sets[j])
                    & others.fold(make_index_set(&output), |needed, k| needed | sets[k])
            };
            let pairs = (0..sets.len()).flat_map(|j| (0..j).map(move |i| [i, j]));
            let candidates =
                pairs.filter(|&pair| get_result_indices(pair).count_ones() as usize <= MAX_RANK);
            let pair = candidates.min_by_key(|&pair| {
                iterate_indices(get_result_indices(pair))
                    .fold(1usize, |len, index| len.saturating_mul(extents[index]))
            })?;
            sets.push(get_result_indices(pair));
            pair.iter()
                .rev()
                .for_each(|&position| _ = sets.remove(position));
            steps.push(pair);
        }
        Some(Self {
            factors,
            output,
            extents,
            steps,
        })
    }

    pub(crate) fn run<'o>(mut self, out: Output<'o, T>) -> &'o mut [T] {
        let output_indices = Sizes::collect(
            self.output
                .iter()
                .copied()
                .filter(|&index| self.extents[index] > 1),
        );
        for [i, j] in std::mem::take(&mut self.steps) {
            let b = self.factors.remove(j);
            let a = self.factors.remove(i);
            let needed = self
                .factors
                .iter()
                .fold(make_index_set(&output_indices), |needed, factor| {
                    needed | factor.index_set()
                });
            let a_set = a.index_set();
            let b_set = b.index_set();
            let a = self.sum_unused_indices(a, needed | b_set);
            let b = self.sum_unused_indices(b, needed | a_set);
            let shared = a_set & b_set;

            // Following the output's order avoids a final copy, and following an operand's order
            // avoids an initial one.
            let sort_indices = |set: IndexSet, reference: &[usize]| {
                let mut order: Vec<_> = iterate_indices(set).collect();
                order.sort_by_key(|index| reference.iter().position(|other| other == index));
                order
            };
            let [batch, rows, columns] = [
                shared & needed,
                a.index_set() & !shared,
                b.index_set() & !shared,
            ]
            .map(|set| sort_indices(set, &output_indices));
            let inner = sort_indices(shared & !needed, &a.indices);
            let indices = match inner[..] {
                [] => Sizes::new(&sort_indices(
                    a.index_set() | b.index_set(),
                    &output_indices,
                )),
                _ => Sizes::new(&[&batch[..], &rows, &columns].concat()),
            };
            let write = constrain_writer(|out| match inner[..] {
                [] => a.with_axis_order(&indices, |a| {
                    b.with_axis_order(&indices, |b| {
                        out.zip(&self.get_sizes(&indices), &Multiply, a, b)
                    })
                }),
                _ => self.with_matrix_batch(&a, [&batch, &rows, &inner], |a| {
                    self.with_matrix_batch(&b, [&batch, &inner, &columns], |b| {
                        run_infallible(MatMul, out, &[a, b])
                    })
                }),
            });
            if self.factors.is_empty() && indices == output_indices {
                return write(out);
            }
            let product = self.apply_kernel(indices, write);
            self.factors.push(product);
        }
        let last = self.factors.remove(0);
        self.sum_unused_indices(last, make_index_set(&output_indices))
            .with_axis_order(&output_indices, |x| out.copy::<OnHeap>(x))
    }

    fn get_sizes(&self, indices: &[usize]) -> Sizes {
        Sizes::collect(indices.iter().map(|&index| self.extents[index]))
    }

    fn apply_kernel(
        &self,
        indices: Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> Factor<'a, T> {
        let sizes = self.get_sizes(&indices);
        Factor {
            indices,
            elements: Elements::Owned(OnHeap::collect(&sizes, write), Layout::dense(&sizes)),
        }
    }

    /// Sums over the indices that are not `needed`.
    fn sum_unused_indices(&self, factor: Factor<'a, T>, needed: IndexSet) -> Factor<'a, T> {
        let kept_indices = factor.index_set() & needed;
        let summed_indices = factor.index_set() & !needed;
        if summed_indices == 0 {
            return factor;
        }
        let indices = Sizes::collect(iterate_indices(kept_indices));
        let order =
            Sizes::collect(iterate_indices(kept_indices).chain(iterate_indices(summed_indices)));
        let sum = Reduce::new(WrappingSum, AxisSet::range(indices.rank()..order.rank()));
        self.apply_kernel(indices, |out| {
            factor.with_axis_order(&order, |x| run_infallible(sum, out, &[x]))
        })
    }

    /// Calls `f` with `factor` reshaped to `[batch, rows, columns]`, whose indices are `groups`. It
    /// copies `factor` if the strides do not allow a view.
    fn with_matrix_batch<R>(
        &self,
        factor: &Factor<T>,
        groups: [&[usize]; 3],
        f: impl FnOnce(Strided<T>) -> R,
    ) -> R {
        let sizes = Sizes::new(&groups.map(|group| self.get_sizes(group).count()));
        factor.with_axis_order(&groups.concat(), |x| {
            match x.layout().view(&View::Reshape(sizes)) {
                Some(_) => x
                    .with_view(&View::Reshape(sizes), f)
                    .expect("`Layout::view` accepted this reshape"),
                None => f(Strided::new(&OnHeap::to_vec(x), &Layout::dense(&sizes))),
            }
        })
    }
}

/// Tells the compiler that a closure's result borrows from its argument.
fn constrain_writer<T, F: for<'o> Fn(Output<'o, T>) -> &'o mut [T]>(write: F) -> F {
    write
}

fn run_infallible<'o, T, K: Kernel<T>>(
    kernel: K,
    out: Output<'o, K::Out>,
    operands: &[Strided<T>],
) -> &'o mut [K::Out] {
    kernel
        .run::<OnHeap>(out, operands, &[])
        .expect("matmul and sum return no `KernelError`")
}

struct Multiply;

impl<T: Number> Map<T, T> for Multiply {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, a: T, b: T, (): ()) -> T {
        a.wrapping_mul(b)
    }
}
