//! What a rule sees of its node.

use super::selection::{guard_operand, guard_term, spread_support};
use crate::ir::{Node, ValueId, Var};
use rustc_hash::FxHashMap;

/// The sum so far for each value that requires a gradient.
pub(super) type Totals = FxHashMap<ValueId, Option<ValueId>>;

/// What a run of a rule computes. `selection.rs` explains supports.
#[derive(Clone, Copy)]
pub(super) enum Pass<'a> {
    Gradient,
    /// A gradient that may have unselected elements. Without a `support`, its own zeros mark them.
    SelectedGradient {
        support: Option<Var<'a>>,
        is_explicit: bool,
    },
    /// The supports of the inputs' gradients, from that of the result's.
    Support,
}

/// A rule computes in `f32` or `f64`.
pub(super) struct Step<'s, 'a> {
    pub node: &'s Node,
    /// The node's result, which may be a 16-bit float.
    pub result: Var<'a>,
    pub gradient: Var<'a>,
    pub totals: &'s mut Totals,
    pub pass: Pass<'a>,
}

impl<'a> Step<'_, 'a> {
    /// An operand as the node reads it.
    pub(super) fn get_operand(&self, index: usize) -> Var<'a> {
        self.result.with_id(self.node.inputs[index])
    }

    /// An operand to compute with.
    pub(super) fn input(&self, index: usize) -> Var<'a> {
        guard_operand(self, index, self.get_operand(index).to_native())
    }

    pub(super) fn inputs(&self) -> Vec<Var<'a>> {
        (0..self.node.inputs.len())
            .map(|index| self.input(index))
            .collect()
    }

    pub(super) fn output(&self) -> Var<'a> {
        self.result.to_native()
    }

    pub(super) fn requires_gradient(&self, index: usize) -> bool {
        self.totals.contains_key(&self.node.inputs[index])
    }

    /// Adds a term to an input's gradient, if it requires one. Axes that were broadcast are summed.
    #[inline]
    pub(super) fn accumulate(&mut self, index: usize, get_term: impl FnOnce() -> Var<'a>) {
        if self.requires_gradient(index) {
            let term = (!matches!(self.pass, Pass::Support)).then(get_term);
            self.add_term(index, term);
        }
    }

    fn add_term(&mut self, index: usize, term: Option<Var<'a>>) {
        let input = self.get_operand(index);
        let dtype = input.to_native().dtype();
        let term = match term {
            Some(term) => guard_term(self, index, term.cast(dtype)),
            None => spread_support(self, index).cast(dtype),
        };
        let term = term.sum_to(&input.dims());
        let total = self.totals.entry(input.id).or_default();
        *total = Some(
            total
                .map_or(term, |earlier| term.with_id(earlier) + term)
                .id,
        );
    }

    /// Lets `update` add to some elements of an input's gradient so far.
    pub(super) fn update_total(&mut self, index: usize, update: &dyn Fn(Var<'a>) -> Var<'a>) {
        let input = self.get_operand(index);
        if let Some(total) = self.totals.get_mut(&input.id) {
            *total = Some(
                update(total.map_or_else(
                    || self.gradient.make_full(&input.dims(), 0.0),
                    |id| input.with_id(id),
                ))
                .id,
            );
        }
    }
}
