//! Decides where each computed buffer lies. Those that are not live together share the bytes of one arena.

use super::plan::{Allocation, Plan};
use crate::storage::pool::count_bytes;

/// The most gaps that are searched for the best fit.
const MAX_SEARCHED_GAPS: usize = 256;

#[derive(Default)]
struct Arena {
    /// The start and the length of each free part, in order.
    gaps: Vec<(usize, usize)>,
    len: usize,
}

/// Large buffers get a few cache lines more, so that they do not lie a whole number of pages apart.
fn pad_bytes(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(64) + if bytes >= 1 << 14 { 5 * 64 } else { 0 }
}

impl Arena {
    fn allocate(&mut self, bytes: usize) -> usize {
        let candidates = self.gaps.iter().enumerate().take(MAX_SEARCHED_GAPS);
        let best_fit = candidates
            .filter(|(_, gap)| gap.1 >= bytes)
            .min_by_key(|(_, gap)| gap.1)
            .map(|(index, _)| index);
        let start = match best_fit {
            Some(index) => {
                let (start, len) = self.gaps[index];
                self.gaps.splice(
                    index..=index,
                    (len > bytes).then_some((start + bytes, len - bytes)),
                );
                start
            }
            None => self
                .gaps
                .pop_if(|(start, len)| *start + *len == self.len)
                .map_or(self.len, |(start, _)| start),
        };
        self.len = count_bytes(self.len.max(start + bytes), 1);
        start
    }

    fn free(&mut self, start: usize, mut len: usize) {
        let index = self.gaps.partition_point(|gap| gap.0 < start);
        if self
            .gaps
            .get(index)
            .is_some_and(|next| next.0 == start + len)
        {
            len += self.gaps.remove(index).1;
        }
        match self.gaps[..index].last_mut() {
            Some(previous) if previous.0 + previous.1 == start => previous.1 += len,
            _ => self.gaps.insert(index, (start, len)),
        }
    }
}

/// Unless it `reuses`, every buffer has bytes of its own.
pub(super) fn assign_buffers(plan: &mut Plan, reuses: bool) {
    let Plan {
        steps,
        buffers,
        allocations,
        results,
        ..
    } = plan;
    let mut is_result = vec![false; buffers.len()];
    results
        .iter()
        .for_each(|result| is_result[result.buffer] = true);
    let mut result_count = 0;
    for ((allocation, buffer), is_result) in allocations.iter_mut().zip(&*buffers).zip(is_result) {
        if is_result && matches!(allocation, Allocation::Arena { .. }) {
            *allocation = Allocation::Result {
                index: result_count,
                bytes: buffer.count_bytes(),
            };
            result_count += 1;
        }
    }

    let mut last_use_steps = vec![None; buffers.len()];
    for (index, step) in steps.iter().enumerate() {
        step.inputs
            .iter()
            .chain(step.iter_writes())
            .for_each(|operand| last_use_steps[operand.buffer] = Some(index));
    }
    let mut arena = Arena::default();
    let mut is_allocated = vec![false; buffers.len()];
    for (index, step) in steps.iter().enumerate() {
        // A step's results are allocated before its operands are freed.
        for buffer in step.iter_writes().map(|output| output.buffer) {
            if let Allocation::Arena { offset } = &mut allocations[buffer]
                && !std::mem::replace(&mut is_allocated[buffer], true)
            {
                *offset = arena.allocate(pad_bytes(buffers[buffer].count_bytes()));
            }
        }
        for buffer in step
            .inputs
            .iter()
            .chain(step.iter_writes())
            .map(|operand| operand.buffer)
        {
            if let Allocation::Arena { offset } = allocations[buffer]
                && reuses
                && last_use_steps[buffer]
                    .take_if(|last| *last == index)
                    .is_some()
            {
                arena.free(offset, pad_bytes(buffers[buffer].count_bytes()));
            }
        }
    }
    plan.arena_bytes = arena.len;
}
