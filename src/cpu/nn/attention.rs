//! Scaled dot-product attention in `f32` or `f64`, a block of queries at a time.
//!
//! The operands are queries, keys and values, each `[batch, heads, positions, depth]`, followed by any
//! score biases. Adjacent query heads may share one key head. The optional auxiliary input is the
//! position of the first query. Results are `[batch, positions, heads, depth]`, so that merging the
//! heads needs no copy.

use super::normalize::{Softmax, apply_to_rows};
use super::row_gradient::{apply_softmax_vjp, are_all_finite};
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::matmul::gemm::MULTIPLY_ADDS_PER_WORK;
use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::matmul::multiply;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::{Extended, Float};
use crate::parallel::partition::{self, SharedPtr};
use crate::storage::uninit::copy_run;
use crate::storage::{Scratch, Strided};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The maximum number of queries whose scores are materialised at one time.
const QUERY_BLOCK_LEN: usize = 66;

#[derive(Clone, Copy, Debug)]
pub struct Attention {
    /// Whether a query attends only to the keys up to its position.
    pub is_causal: bool,
}

struct Problem<'a, T> {
    options: Attention,
    /// The factor of the scores: `1 / sqrt(depth)`.
    scale: f64,
    operands: &'a [Strided<'a, T>],
    first_position: usize,
    batch: usize,
    heads: usize,
    /// The number of query heads for each key head.
    group_size: usize,
    queries: usize,
    keys: usize,
    /// The depth of the queries and keys, and the depth of the values.
    depths: [usize; 2],
}

/// The matrix of one head.
fn get_head_matrix<T>(x: Strided<T>, batch: usize, head: usize) -> Matrix<T> {
    let sizes = x.sizes();
    let strides = x.layout().strides();
    assert!(sizes.rank() == 4 && batch < sizes[0] && head < sizes[1]);
    // SAFETY: both indices are inside their axes.
    unsafe {
        Matrix::from_operand(x, true)
            .offset(batch as isize * strides[0] + head as isize * strides[1])
    }
}

impl<'a, T: Float> Problem<'a, T> {
    /// `None` if there is nothing to compute.
    fn new(
        options: Attention,
        operands: &'a [Strided<'a, T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Option<Self> {
        let [q, k, v] = [0, 1, 2].map(|index| operands[index].sizes());
        let first_position = auxiliary_inputs
            .first()
            .and_then(|start| start.get(&[]))
            .map_or(0, |&start| start.clamp(0, k[2] as i64) as usize);
        operands[..3]
            .iter()
            .all(|x| !x.layout().is_empty())
            .then(|| Self {
                options,
                scale: (q[3] as f64).sqrt().recip(),
                operands,
                first_position,
                batch: q[0],
                heads: q[1],
                group_size: q[1] / k[1],
                queries: q[2],
                keys: k[2],
                depths: [q[3], v[3]],
            })
    }

    /// The number of keys that the queries in `0..end` attend to.
    fn count_visible_keys(&self, end: usize) -> usize {
        if self.options.is_causal {
            self.keys.min(self.first_position + end)
        } else {
            self.keys
        }
    }

    fn estimate_work(&self) -> usize {
        let scores = (self.batch * self.heads * self.queries)
            .saturating_mul(self.count_visible_keys(self.queries));
        let per_score =
            (self.depths[0] + self.depths[1]) / MULTIPLY_ADDS_PER_WORK.min(self.queries);
        scores.saturating_mul(per_score + 6)
    }

    /// The number of query blocks. A causal block skips only the keys after its last query, so a short
    /// sequence uses smaller blocks.
    fn count_blocks(&self) -> usize {
        let is_halved = self.options.is_causal && self.queries <= 2 * QUERY_BLOCK_LEN;
        self.queries
            .div_ceil(QUERY_BLOCK_LEN >> u32::from(is_halved))
    }

    fn get_block_range(&self, index: usize) -> Range<usize> {
        let count = self.count_blocks();
        self.queries * index / count..self.queries * (index + 1) / count
    }

    fn allocate_scores(&self) -> Scratch<T> {
        Scratch::new(
            self.count_visible_keys(self.queries)
                .saturating_mul(self.queries.min(QUERY_BLOCK_LEN)),
        )
    }

    /// The rows `queries` of one head, and the keys and values that they attend to.
    fn slice_operands(
        &self,
        [batch, head_index]: [usize; 2],
        queries: Range<usize>,
    ) -> [Matrix<'a, T>; 3] {
        let visible_keys = 0..self.count_visible_keys(queries.end);
        [
            (0, head_index, queries),
            (1, head_index / self.group_size, visible_keys.clone()),
            (2, head_index / self.group_size, visible_keys),
        ]
        .map(|(operand, head_index, rows)| {
            get_head_matrix(self.operands[operand], batch, head_index)
                .submatrix(rows, 0..self.depths[operand / 2])
        })
    }

    /// Writes the attention weights of `queries` to `out`, with `scratch` for the scores.
    fn compute_weights<'w>(
        &self,
        out: &'w mut [MaybeUninit<T>],
        scratch: &mut [MaybeUninit<T>],
        batch_and_head: [usize; 2],
        queries: Range<usize>,
    ) -> &'w mut [T] {
        let [q, k, _] = self.slice_operands(batch_and_head, queries.clone());
        let scale = T::from_f64(self.scale);
        let scores = multiply(scratch, q, k.transposed());
        let len = k.rows;
        dispatch!(|_, FMA| {
            if self.operands.len() == 3 {
                scores.iter_mut().for_each(|score| *score = *score * scale);
            }
            for (query, row) in queries.clone().zip(scores.chunks_mut(len)) {
                // The first bias scales the scores in the same pass.
                let scales = [scale].into_iter().chain(std::iter::repeat(T::one()));
                for (&bias, scale) in self.operands[3..].iter().zip(scales) {
                    let bias = get_head_matrix(bias, batch_and_head[0], batch_and_head[1])
                        .submatrix(query..query + 1, 0..len);
                    match bias.strides[1] {
                        1 => row
                            .iter_mut()
                            .zip(bias.row(0))
                            .for_each(|(score, &bias)| *score = add_bias(*score * scale, bias)),
                        _ => (0..).zip(&mut *row).for_each(|(key, score)| {
                            // SAFETY: `bias` has a column for each score.
                            *score = add_bias(*score * scale, unsafe { *bias.address(0, key) })
                        }),
                    }
                }
                row[self.count_visible_keys(query + 1)..].fill(T::LOWEST);
            }
        });
        let weights = apply_to_rows(
            Softmax::<false>,
            &mut out[..scores.len()],
            scores,
            len,
            [&[], &[]],
            len < 32 && q.rows >= 16,
        );
        for (query, weights) in queries.zip(weights.chunks_mut(len)) {
            if weights[0].is_nan() {
                weights.fill(T::zero());
                for (key, weight) in self.recompute_weights(batch_and_head, query) {
                    weights[key] = T::from_f64(weight);
                }
            }
        }
        weights
    }

    /// The index and the weight of each key that `query` attends to, even if the scores overflow. The
    /// largest weight is first.
    #[cold]
    #[inline(never)]
    fn recompute_weights(
        &self,
        [batch, head_index]: [usize; 2],
        query: usize,
    ) -> Vec<(usize, f64)> {
        let [q, k, _] = self.slice_operands([batch, head_index], query..query + 1);
        let mut scores = vec![];
        for key in 0..k.rows {
            let bias = self.operands[3..].iter().fold(T::zero(), |total, &bias| {
                total + get_element(get_head_matrix(bias, batch, head_index), query, key)
            });
            if bias != T::LOWEST {
                let score = dot_with_row(q, k, key) * Extended::new(self.scale);
                if score.to_float::<f64>().is_nan() {
                    return vec![(0, f64::NAN)];
                }
                scores.push((key, score + Extended::new(bias)));
            }
        }
        for index in 1..scores.len() {
            if (scores[index].1 - scores[0].1).to_float::<f64>() > 0.0 {
                scores.swap(0, index);
            }
        }
        let mut weights = Vec::from_iter(
            scores
                .iter()
                .map(|&(key, score)| (key, (score - scores[0].1).to_float::<f64>().exp())),
        );
        let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
        weights.iter_mut().for_each(|(_, weight)| *weight /= total);
        weights
    }

    /// Recomputes the gradients of one key and value head into `sums`, and passes those of its queries
    /// to `write_query`. Masked keys and queries with a zero gradient contribute nothing, even if they
    /// are not finite.
    #[cold]
    #[inline(never)]
    fn recompute_gradients(
        &self,
        gradient: Strided<T>,
        [batch, key_head]: [usize; 2],
        sums: &mut [&mut [T]; 2],
        write_query: &dyn Fn(usize, usize, &[T]),
    ) {
        let [key_depth, value_depth] = self.depths;
        let rows = (key_head * self.group_size..(key_head + 1) * self.group_size)
            .flat_map(|head_index| (0..self.queries).map(move |query| (head_index, query)))
            .map(|(head_index, query)| {
                let row = get_head_matrix(gradient, batch, head_index)
                    .submatrix(query..query + 1, 0..value_depth);
                let elements = (0..value_depth).map(move |column| get_element(row, 0, column));
                (head_index, query, row, elements)
            });
        if rows
            .clone()
            .any(|(.., mut elements)| elements.any(|x| !x.is_finite()))
        {
            return;
        }
        let mut totals = sums.each_ref().map(|sums| vec![Extended::ZERO; sums.len()]);
        for (head_index, query, output_gradient, mut elements) in rows {
            let mut query_gradient = vec![Extended::ZERO; key_depth];
            if elements.any(|x| !x.is_zero()) {
                let [q, k, v] = self.slice_operands([batch, head_index], query..query + 1);
                let weights = self.recompute_weights([batch, head_index], query);
                let products = Vec::from_iter(
                    weights
                        .iter()
                        .map(|&(key, _)| dot_with_row(output_gradient, v, key)),
                );
                let mean = Extended::sum(0..weights.len(), &|index| {
                    (products[index] - products[0]) * Extended::new(weights[index].1)
                });
                for (&(key, weight), &product) in weights.iter().zip(&products) {
                    let weight = Extended::new(weight);
                    let score_gradient =
                        (product - products[0] - mean) * weight * Extended::new(self.scale);
                    add_scaled_row(&mut query_gradient, score_gradient, k, key);
                    add_scaled_row(&mut totals[0][key * key_depth..], score_gradient, q, 0);
                    add_scaled_row(
                        &mut totals[1][key * value_depth..],
                        weight,
                        output_gradient,
                        0,
                    );
                }
            }
            write_query(
                head_index,
                query,
                &Vec::from_iter(query_gradient.into_iter().map(Extended::to_float)),
            );
        }
        for (sums, totals) in sums.iter_mut().zip(totals) {
            sums.iter_mut()
                .zip(totals)
                .for_each(|(sum, total)| *sum = total.to_float());
        }
    }
}

fn get_element<T: Copy>(matrix: Matrix<T>, row: usize, column: usize) -> T {
    assert!(row < matrix.rows && column < matrix.columns);
    // SAFETY: both indices are inside the matrix.
    unsafe { *matrix.address(row, column) }
}

/// The dot product of the only row of `vector` and one row of `matrix`.
fn dot_with_row<T: Float>(vector: Matrix<T>, matrix: Matrix<T>, row: usize) -> Extended {
    Extended::sum(0..matrix.columns, &|column| {
        Extended::new(get_element(vector, 0, column))
            * Extended::new(get_element(matrix, row, column))
    })
}

fn add_scaled_row<T: Float>(
    totals: &mut [Extended],
    scale: Extended,
    matrix: Matrix<T>,
    row: usize,
) {
    for (column, total) in totals[..matrix.columns].iter_mut().enumerate() {
        *total = *total + scale * Extended::new(get_element(matrix, row, column));
    }
}

/// `score + bias`. A bias of -inf masks the score, even if that is NaN or infinite.
#[inline(always)]
fn add_bias<T: Float>(score: T, bias: T) -> T {
    if bias == T::LOWEST {
        bias
    } else {
        score + bias
    }
}

/// SharedPtr write access to the rows of each head in a result of sizes `[batch, positions, heads, depth]`.
struct HeadWriter<T> {
    first: SharedPtr<MaybeUninit<T>>,
    sizes: [usize; 4],
}

impl<T> HeadWriter<T> {
    fn new(slots: &mut [MaybeUninit<T>], sizes: [usize; 4]) -> Self {
        assert!(slots.len() == sizes.iter().product::<usize>());
        Self {
            first: SharedPtr(slots.as_mut_ptr()),
            sizes,
        }
    }

    /// # Safety
    ///
    /// The slots that `new` received must still be borrowed, and no other reference to this row may
    /// exist.
    #[allow(clippy::mut_from_ref)]
    #[inline(always)]
    unsafe fn row(&self, [batch, head]: [usize; 2], position: usize) -> &mut [MaybeUninit<T>] {
        let [batch_size, position_count, head_count, depth] = self.sizes;
        assert!(batch < batch_size && position < position_count && head < head_count);
        // SAFETY: the assertion keeps the row inside the slots, and the caller guarantees exclusive
        // access.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.first
                    .get()
                    .add(((batch * position_count + position) * head_count + head) * depth),
                depth,
            )
        }
    }

    /// # Safety
    ///
    /// As for `row`.
    unsafe fn write(&self, head: [usize; 2], first_position: usize, rows: &[T])
    where
        T: Copy,
    {
        for (position, row) in (first_position..).zip(rows.chunks(self.sizes[3])) {
            // SAFETY: the caller guarantees exclusive access to these rows.
            copy_run(unsafe { self.row(head, position) }, row);
        }
    }
}

impl<T: Float> Kernel<T, i64> for Attention {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<&'o mut [T], KernelError> {
        let Some(problem) = Problem::new(self, values, auxiliary_inputs) else {
            return Ok(out.fill(T::zero()));
        };
        let Problem {
            batch,
            heads,
            queries,
            depths,
            ..
        } = problem;
        let result = HeadWriter::new(out.slots, [batch, queries, heads, depths[1]]);
        let block_count = problem.count_blocks();
        let work = problem.estimate_work();
        partition::split(batch * heads * block_count, work, &|tasks| {
            let mut scores = problem.allocate_scores();
            let mut weights = problem.allocate_scores();
            let mut weighted_values =
                Scratch::new(depths[1].saturating_mul(queries.min(QUERY_BLOCK_LEN)));
            for task in tasks {
                let batch_and_head = [task / block_count / heads, task / block_count % heads];
                let query_range = problem.get_block_range(task % block_count);
                let [_, _, v] = problem.slice_operands(batch_and_head, query_range.clone());
                let weights = problem.compute_weights(
                    &mut weights,
                    &mut scores,
                    batch_and_head,
                    query_range.clone(),
                );
                let weighted_values = multiply(
                    &mut weighted_values,
                    Matrix::row_major(weights, query_range.len(), v.rows),
                    v,
                );
                // SAFETY: the tasks write disjoint rows.
                unsafe { result.write(batch_and_head, query_range.start, weighted_values) };
            }
        });
        // SAFETY: the tasks cover every row.
        Ok(unsafe { out.slots.assume_init_mut() })
    }
}

/// The VJP of `Attention`. The first operand is the gradient of the result, with the axis order of the
/// queries; the operands of `Attention` follow. The result is the concatenated gradients of the queries,
/// the keys and the values. The scores are recomputed.
#[derive(Clone, Copy, Debug)]
pub struct AttentionGradient(pub Attention);

impl<T: Float> Kernel<T, i64> for AttentionGradient {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<&'o mut [T], KernelError> {
        let Some(problem) = Problem::new(self.0, &values[1..], auxiliary_inputs) else {
            return Ok(out.fill(T::zero()));
        };
        let Problem {
            batch,
            heads,
            group_size,
            queries,
            keys,
            depths,
            ..
        } = problem;
        let key_head_count = heads / group_size;
        let scale = T::from_f64(problem.scale);
        assert!(key_head_count * group_size == heads);
        let (query_output, key_value_output) =
            out.slots.split_at_mut(batch * queries * heads * depths[0]);
        let (key_output, value_output) =
            key_value_output.split_at_mut(batch * keys * key_head_count * depths[0]);
        let query_output = HeadWriter::new(query_output, [batch, queries, heads, depths[0]]);
        let totals = [
            HeadWriter::new(key_output, [batch, keys, key_head_count, depths[0]]),
            HeadWriter::new(value_output, [batch, keys, key_head_count, depths[1]]),
        ];
        let work = problem.estimate_work().saturating_mul(3);
        partition::split(batch * key_head_count, work, &|tasks| {
            let mut scores = problem.allocate_scores();
            let mut weights = problem.allocate_scores();
            let mut product = Scratch::new(
                keys.max(QUERY_BLOCK_LEN)
                    .saturating_mul(depths[0].max(depths[1])),
            );
            let mut sums = depths.map(|depth| Scratch::new(keys.saturating_mul(depth)));
            for task in tasks {
                let mut sums = sums.each_mut().map(|sums| sums.fill_all(T::zero()));
                let mut are_finite = true;
                for (group_index, block) in (0..group_size).flat_map(|group_index| {
                    (0..problem.count_blocks()).map(move |block| (group_index, block))
                }) {
                    let batch_and_head = [
                        task / key_head_count,
                        task % key_head_count * group_size + group_index,
                    ];
                    let query_range = problem.get_block_range(block);
                    let [q, k, v] = problem.slice_operands(batch_and_head, query_range.clone());
                    let output_gradient =
                        get_head_matrix(values[0], batch_and_head[0], batch_and_head[1])
                            .submatrix(query_range.clone(), 0..depths[1]);
                    let weights = &*problem.compute_weights(
                        &mut weights,
                        &mut scores,
                        batch_and_head,
                        query_range.clone(),
                    );
                    let score_gradients = multiply(&mut scores, output_gradient, v.transposed());
                    apply_softmax_vjp_to_rows(score_gradients, weights, k.rows, scale);
                    let [weights, score_gradients] =
                        [weights, score_gradients].map(|x| Matrix::row_major(x, q.rows, k.rows));
                    let query_gradients = multiply(&mut product, score_gradients, k);
                    are_finite &= dispatch!(|_, FMA| are_all_finite(query_gradients));
                    // SAFETY: the tasks write disjoint query heads.
                    unsafe {
                        query_output.write(batch_and_head, query_range.start, query_gradients)
                    };
                    for (sums, (left, right)) in sums
                        .iter_mut()
                        .zip([(score_gradients, q), (weights, output_gradient)])
                    {
                        let terms = multiply(&mut product, left.transposed(), right);
                        dispatch!(|_, FMA| sums
                            .iter_mut()
                            .zip(terms)
                            .for_each(|(sum, term)| *sum = *sum + *term));
                    }
                }
                if !(are_finite
                    && dispatch!(|_, FMA| are_all_finite(sums[0]) & are_all_finite(sums[1])))
                {
                    let key_head = [task / key_head_count, task % key_head_count];
                    problem.recompute_gradients(
                        values[0],
                        key_head,
                        &mut sums,
                        &|head, query, row| {
                            // SAFETY: only this task writes the query heads of its key head.
                            unsafe { query_output.write([task / key_head_count, head], query, row) }
                        },
                    );
                }
                for (total, sums) in totals.iter().zip(sums) {
                    // SAFETY: the tasks write disjoint key and value heads.
                    unsafe { total.write([task / key_head_count, task % key_head_count], 0, sums) };
                }
            }
        });
        // SAFETY: the tasks cover every row of the three parts.
        Ok(unsafe { out.slots.assume_init_mut() })
    }
}

/// Replaces the gradient of `weights` by that of the unscaled scores, in rows of `len` elements.
fn apply_softmax_vjp_to_rows<T: Float>(
    score_gradients: &mut [T],
    weights: &[T],
    len: usize,
    scale: T,
) {
    dispatch!(|_, FMA| for (score_gradients, weights) in
        score_gradients.chunks_mut(len).zip(weights.chunks(len))
    {
        apply_softmax_vjp::<T, FMA>(score_gradients, weights, scale);
    })
}
