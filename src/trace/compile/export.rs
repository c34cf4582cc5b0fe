//! Traces a function for an exporter, which needs one program that is right for every size of the inputs.

use super::binding::Binding;
use super::cache::Call;
use super::tracer::{Program, Recording, Tracer};
use crate::error::{ErrorKind, ShapeError};
use crate::ir::Node;
use crate::storage::UntypedBuffer;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};

/// A function that reads a size is traced at up to this size, to see whether its ops depend on that.
const MAX_PROBE_SIZE: i64 = 1 << 17;

pub(crate) struct Capture {
    pub program: Program,
    /// The traced value of each symbol.
    pub symbols: Vec<i64>,
    /// For each symbol, whether it may take other values.
    pub is_free: Vec<bool>,
    /// The tensor that was passed for each input.
    pub values: Vec<UntypedBuffer>,
    /// For each input, whether it is part of a weight argument.
    pub is_weight: Vec<bool>,
}

/// `is_weight` picks the arguments whose sizes are fixed, by their index and by whether they are a bare tensor.
pub(super) fn capture(
    call: &mut dyn Call,
    is_weight: &dyn Fn(usize, bool) -> bool,
    location: &'static Location<'static>,
) -> Result<Capture, ShapeError> {
    let mut binding = Binding::default();
    call.bind(&mut binding);
    let inputs = binding.describe();
    let values = binding.collect_values();
    drop(binding);
    let record = |mut tracer: Tracer| {
        call.trace(&mut tracer);
        tracer.finish().map_err(|failure| failure.error)
    };
    let base = record(Tracer::new(inputs.clone(), location))?;
    let symbols = base.symbols.clone();
    let mut is_free = vec![true; symbols.len()];
    let mut is_weight_input = vec![];
    let mut types = base.program.input_types.iter();
    for (argument, &len) in base.program.argument_lens.iter().enumerate() {
        let start = is_weight_input.len();
        let is_tensor = len == 1 && !base.program.input_names[start].contains('.');
        let is_weight = is_weight(argument, is_tensor);
        is_weight_input.resize(start + len, is_weight);
        for ty in types.by_ref().take(len).filter(|_| is_weight) {
            ty.dims
                .iter()
                .filter_map(|dim| dim.as_symbol())
                .for_each(|symbol| is_free[symbol] = false);
        }
    }

    // A size that the function rejects, by an error or a panic, says nothing about the others.
    let probe = |symbols: &[i64]| {
        catch_unwind(AssertUnwindSafe(|| {
            record(Tracer::new(inputs.clone(), location).with_symbols(&base.program, symbols))
        }))
        .ok()?
        .ok()
    };
    let mut probes: Vec<Recording> = vec![];
    for symbol in 0..symbols.len() {
        let size = symbols[symbol];
        let sizes = [size + 1, size - 1, 1, 2, 3].into_iter().chain(
            (1..)
                .map(|shift| size.max(1).saturating_mul(1 << shift))
                .take_while(|&other| {
                    other <= MAX_PROBE_SIZE.max(size.saturating_mul(2)) && other < i64::MAX
                }),
        );
        let mut is_variable = false;
        for other in sizes.filter(|&other| is_free[symbol] && other != size && other > 0) {
            // Unnamed dims that must be equal have separate symbols, so those of one size also vary together.
            let variants = [false, true].map(|varies_all| {
                Vec::from_iter((0..symbols.len()).map(|index| {
                    if index == symbol || varies_all && is_free[index] && symbols[index] == size {
                        other
                    } else {
                        symbols[index]
                    }
                }))
            });
            for variant in &variants {
                if base.guards.iter().all(|guard| guard.holds(variant)) {
                    is_variable = true;
                    break;
                } else if let Some(recording) = probe(variant) {
                    is_variable = true;
                    probes.push(recording);
                    find_general(&base, &probes)
                        .map_err(|difference| explain(&base, symbol, variant, difference))?;
                    break;
                }
            }
        }
        is_free[symbol] = is_variable;
    }
    let program = match find_general(&base, &probes) {
        Ok(Some(index)) => probes.swap_remove(index).program,
        _ => base.program,
    };
    Ok(Capture {
        program,
        symbols,
        is_free,
        values,
        is_weight: is_weight_input,
    })
}

/// Finds a trace that agrees with all the others at their sizes: a probe, or `None` for `base`. Sizes that happen to
/// be equal can make one less general. The error is the first op of `base` that differs from another trace's.
fn find_general<'a>(
    base: &'a Recording,
    probes: &[Recording],
) -> Result<Option<usize>, Option<&'a Node>> {
    let is_general = |candidate: &Recording| {
        probes
            .iter()
            .chain([base])
            .all(|other| find_difference(candidate, other).is_none())
    };
    match probes.iter().find_map(|probe| find_difference(base, probe)) {
        None => Ok(None),
        Some(difference) => probes
            .iter()
            .position(is_general)
            .map(Some)
            .ok_or(difference),
    }
}

/// Compares two traces at the sizes of the second. The inner `None` means that only their lengths or outputs differ.
fn find_difference<'a>(candidate: &'a Recording, other: &Recording) -> Option<Option<&'a Node>> {
    let left = &candidate.program.function;
    let right = &other.program.function;
    let differs = |(node, counterpart): &(&Node, &Node)| {
        node.inputs != counterpart.inputs
            || node.op != counterpart.op
                && node.op.specialize(&other.symbols) != counterpart.op.specialize(&other.symbols)
    };
    match left.nodes().iter().zip(right.nodes()).find(differs) {
        Some((node, _)) => Some(Some(node)),
        None => (left.nodes().len() != right.nodes().len() || left.outputs != right.outputs)
            .then_some(None),
    }
}

fn explain(
    base: &Recording,
    symbol: usize,
    variant: &[i64],
    difference: Option<&Node>,
) -> ShapeError {
    let name = base.program.symbol_names[symbol].unwrap_or("an unnamed run-time dim");
    let op = difference.map_or("the function".into(), |node| {
        format!("the op `{}` at {}", node.op.name(), node.origin.location)
    });
    let read = base
        .reads
        .iter()
        .find(|(dim, _)| dim.evaluate(&base.symbols) != dim.evaluate(variant));
    let cause = read.map_or(String::new(), |(_, location)| {
        format!(", which is read as a number at {location}")
    });
    ShapeError::with_kind(
        ErrorKind::Trace,
        format_args!(
            "export: {op} depends on the size of {name}{cause}; use `size_tensor` or `arange_along`, or make the dim static"
        ),
    )
}
