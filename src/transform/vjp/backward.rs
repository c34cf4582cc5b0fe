//! The walk from a result back to what it depends on.

use super::rules::{apply_rule, is_differentiable};
use super::selection::{Dependence, get_dependence, get_selection, merge_selections};
use super::step::{Pass, Step, Totals};
use crate::error::{ErrorKind, ShapeError};
use crate::ir::{CompositeOp, Function, GradientRoute, Node, Op, Selection, ValueId, Var};
use crate::transform::decompose::decompose;
use rustc_hash::FxHashMap;

/// Runs the user's rule with an index, on its inputs and the gradient of its result. It returns the gradient
/// of each input.
pub(crate) type CustomRules<'r, 'a> =
    &'r dyn Fn(usize, &[Var<'a>], Var<'a>) -> Result<Vec<Var<'a>>, ShapeError>;

struct Backward<'r, 'a> {
    custom_rules: CustomRules<'r, 'a>,
    totals: Totals,
    supports: Totals,
    /// `None` once any term of a gradient has no unselected elements.
    selections: FxHashMap<ValueId, Option<Selection>>,
}

/// The gradient of each source, or `None` if `result` does not depend on it. `seed` is that of `result`. The
/// gradient of a 16-bit float is an `f32`.
pub(crate) fn pull_back<'a>(
    result: Var<'a>,
    seed: Var<'a>,
    sources: &[ValueId],
    custom_rules: CustomRules<'_, 'a>,
) -> Result<Vec<Option<Var<'a>>>, ShapeError> {
    let differentiable = sources
        .iter()
        .filter(|&&source| result.with_id(source).get_type().element.is_continuous());
    let totals = Totals::from_iter(differentiable.map(|&source| (source, None)));
    let mut backward = Backward {
        custom_rules,
        supports: totals.clone(),
        totals,
        selections: FxHashMap::default(),
    };
    let path = backward.find_path(
        &[result],
        sources.iter().copied().min().unwrap_or(result.id),
    );
    backward
        .totals
        .entry(result.id)
        .and_modify(|total| *total = Some(seed.id));
    backward.walk(result, path)?;
    Ok(sources
        .iter()
        .map(|source| Some(result.with_id((*backward.totals.get(source)?)?)))
        .collect())
}

/// The operands that a node's gradient can reach.
fn get_differentiable_inputs<'f>(function: &Function, node: &'f Node) -> &'f [ValueId] {
    match node.op {
        _ if !function.get_type(node.output()).element.is_continuous() => &[],
        Op::Identity(GradientRoute::Stop) => &[],
        Op::Identity(GradientRoute::First) => &node.inputs[..1],
        Op::Identity(GradientRoute::Second | GradientRoute::Custom(_)) => &node.inputs[1..],
        _ => &node.inputs,
    }
}

impl<'a> Backward<'_, 'a> {
    /// The nodes after the value `oldest` through which `results` depend on a value that requires a gradient.
    /// Their results then require one too.
    fn find_path(&mut self, results: &[Var<'a>], oldest: ValueId) -> Vec<Node> {
        let function = &results[0].builder.lock().function;
        let follow = |node| {
            if Node::output(node) > oldest {
                get_differentiable_inputs(function, node)
            } else {
                &[]
            }
        };
        let mut path = vec![];
        for index in function.find_reachable(
            &Vec::from_iter(results.iter().map(|result| result.id)),
            &follow,
        ) {
            let node = &function.nodes()[index];
            if follow(node)
                .iter()
                .any(|input| self.totals.contains_key(input))
            {
                self.totals
                    .extend(node.outputs().map(|output| (output, None)));
                self.supports
                    .extend(node.outputs().map(|output| (output, None)));
                path.push(node.clone());
            }
        }
        path
    }

    fn walk(&mut self, like: Var<'a>, path: Vec<Node>) -> Result<(), ShapeError> {
        for node in path.iter().rev() {
            if node.outputs().all(|output| self.totals[&output].is_none()) {
                continue;
            }
            let output = Var {
                id: node.output(),
                location: node.origin.location,
                ..like
            };
            if !is_differentiable(node, output) {
                return Err(ShapeError::with_kind(
                    ErrorKind::Gradient,
                    format_args!(
                        "grad: {} has no gradient for {} tensors; `detach` its result, or give it one with `with_gradient`",
                        node.op.name(),
                        output.with_id(node.inputs[0]).get_type().element
                    ),
                ));
            }
            // Only composites have several results, and none of those has a direct rule.
            let is_done = node.outputs().len() == 1 && self.run_rule(node, output)?;
            if let (false, Op::Composite(op)) = (is_done, &node.op) {
                self.walk_decomposition(node, op, output)?;
            }
        }
        Ok(())
    }

    /// Hands the gradients of a composite's results to those of its decomposition, and walks that.
    fn walk_decomposition(
        &mut self,
        node: &Node,
        op: &CompositeOp,
        output: Var<'a>,
    ) -> Result<(), ShapeError> {
        let inputs = Vec::from_iter(node.inputs.iter().map(|&input| output.with_id(input)));
        let outputs = Vec::from_iter(node.outputs().map(|id| output.with_id(id)));
        let types = Vec::from_iter(outputs.iter().map(|output| output.get_type()));
        let results = decompose(op, &inputs, &types)
            .into_iter()
            .zip(&outputs)
            .map(|(result, output)| match op.is_row_gradient() {
                // In a row without a gradient, a kernel gives 0 even where its formula is NaN.
                true => result.zero_where(output.eq(0.0) & !result.isfinite()),
                false => result.apply(Op::Identity(GradientRoute::First), &[]),
            });
        let results = Vec::from_iter(results);
        let path = self.find_path(&results, output.id);
        for (result, output) in results.iter().zip(node.outputs()) {
            for sums in [&mut self.totals, &mut self.supports] {
                let sum = sums[&output];
                sums.entry(result.id).and_modify(|total| *total = sum);
            }
            self.selections
                .insert(result.id, self.selections.get(&output).copied().flatten());
        }
        self.walk(output, path)
    }

    /// Runs the rule of `node`, and records the selections of the inputs that it gave a gradient. Returns whether it
    /// has a direct rule.
    fn run_rule(&mut self, node: &Node, output: Var<'a>) -> Result<bool, ShapeError> {
        let get_versions =
            |totals: &Totals| Vec::from_iter(node.inputs.iter().map(|input| *totals.get(input)?));
        let gradient = output
            .with_id(self.totals[&output.id].expect("the walk skips a node without a gradient"));
        let incoming = self.selections.get(&output.id).copied().flatten();
        let support = self.supports[&output.id]
            .filter(|_| incoming.is_some_and(|selection| selection.has_support))
            .map(|id| output.with_id(id));
        let pass = incoming.map_or(Pass::Gradient, |selection| Pass::SelectedGradient {
            support,
            is_explicit: selection.is_explicit,
        });
        let versions = get_versions(&self.totals);
        let mut step = Step {
            node,
            result: output,
            gradient,
            totals: &mut self.totals,
            pass,
        };
        if let Op::Identity(GradientRoute::Custom(rule)) = node.op {
            let inputs =
                Vec::from_iter(node.inputs[1..].iter().map(|&input| output.with_id(input)));
            for (index, gradient) in (1..).zip((self.custom_rules)(
                rule,
                &inputs,
                gradient.cast(output.dtype()),
            )?) {
                step.accumulate(index, || gradient);
            }
        } else if !apply_rule(&mut step) {
            return Ok(false);
        }

        let dependence = get_dependence(node, output);
        let mut outgoing = incoming
            .into_iter()
            .chain(get_selection(node, output))
            .reduce(merge_selections);
        if let Some(selection) = &mut outgoing {
            selection.has_support &= dependence != Dependence::Other;
            if selection.has_support {
                let pass = if dependence == Dependence::Routing {
                    Pass::Gradient
                } else {
                    Pass::Support
                };
                let gradient = support.unwrap_or_else(|| gradient.make_full(&output.dims(), 1.0));
                apply_rule(&mut Step {
                    node,
                    result: output,
                    gradient,
                    totals: &mut self.supports,
                    pass,
                });
            }
        }
        for ((&input, before), after) in node
            .inputs
            .iter()
            .zip(versions)
            .zip(get_versions(&self.totals))
        {
            if before != after {
                let selection = self.selections.entry(input).or_insert(outgoing);
                *selection = selection
                    .zip(outgoing)
                    .map(|(left, right)| merge_selections(left, right));
            }
        }
        Ok(true)
    }
}
