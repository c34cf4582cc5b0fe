//! Export of compiled functions to ONNX.

mod builder;
mod elementwise;
mod file;
mod lower;
mod proto;
mod reduction;

use super::error::{ErrorKind, FileError, Result, fail};
use crate::error::ShapeError;
use crate::ir::{Builder, DimExpr, Function, Literal, Node, Op};
use crate::trace::{Arguments, Capture, Compiled, Traceable, for_each_arity};
use crate::transform::cse::eliminate_common_subexpressions;
use crate::transform::decompose::decompose_all;
use crate::transform::simplify::simplify;
use builder::{FreeSymbol, GraphBuilder, Names, Value};
use lower::{check_node, find_fused_op, get_real_dtype};
use std::fmt;
use std::path::Path;

type CaptureFunction<'a> =
    dyn FnOnce(&dyn Fn(usize, bool) -> bool) -> std::result::Result<Capture, ShapeError> + 'a;

/// The options of an export to ONNX, which [`Compiled::to_onnx`] starts.
///
/// An argument that is a tensor becomes a graph input, and its run-time dims are symbolic. Any other module becomes
/// weights. Each tensor that the function changes is an extra output, whose name is the tensor's with `.updated`.
///
/// ```
/// # use shapewise::{nn::{Init, Linear}, prelude::*};
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("model.onnx");
/// dims! { Batch; In = 4; Out = 2 }
/// let model = Linear::<In, Out>::new(&Init::blank());
/// let forward = compile(|model: &Linear<In, Out, Graph>, x: &Tensor<shape![Batch, In], f32, Graph>| {
///     model.forward(x).relu()
/// });
/// let x = full((Batch(3), In), 1.0);
/// forward.to_onnx(&model, &x).input_names(["features"]).output_names(["scores"]).save(&path)?;
/// assert!(path.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is exported until `save` is called"]
pub struct OnnxExport<'a> {
    capture: Box<CaptureFunction<'a>>,
    options: Options,
}

#[derive(Debug, Default)]
struct Options {
    input_names: Vec<String>,
    output_names: Vec<String>,
    weight_arguments: Option<Vec<usize>>,
    forces_external_data: bool,
}

macro_rules! methods {
    ($($argument:ident $name:ident $index:tt)*) => {
        #[allow(clippy::too_many_arguments)]
        impl<F: Traceable<($($argument,)*)>, $($argument: Arguments),*> Compiled<F, ($($argument,)*)> {
            /// Starts an export to ONNX, with the arguments of `run`. See [`OnnxExport`].
            pub fn to_onnx<'a>(&'a self, $($name: $argument::Given<'a>),*) -> OnnxExport<'a> {
                OnnxExport::new(Box::new(move |is_weight| self.capture(($($name,)*), is_weight)))
            }
        }
    };
}

for_each_arity!(methods);

impl<'a> OnnxExport<'a> {
    fn new(capture: Box<CaptureFunction<'a>>) -> Self {
        Self {
            capture,
            options: Options::default(),
        }
    }

    /// Names the first graph inputs. The others have their paths as names, such as `arg1` and `arg2.keys`.
    pub fn input_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.input_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Names the first graph outputs. The other results are `output0`, `output1` and so on, by their indices.
    pub fn output_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.output_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Stores the arguments with these indices as weights. The tensors of all other arguments are graph inputs.
    pub fn weight_arguments(mut self, indices: impl IntoIterator<Item = usize>) -> Self {
        self.options.weight_arguments = Some(indices.into_iter().collect());
        self
    }

    /// Writes each tensor of 1 KiB or more to a second file, whose path is the model's with `.data` appended.
    /// Without this call, only a model of 2 GB or more has that file.
    pub fn external_data(mut self) -> Self {
        self.options.forces_external_data = true;
        self
    }

    /// Traces the function and saves the model. The arguments are left unchanged.
    ///
    /// The error is [`ErrorKind::Unsupported`] if ONNX cannot express an op, if the ops depend on a symbolic size,
    /// or if a name is empty or repeated. It is [`ErrorKind::Mismatch`] if the sizes of the arguments do not match,
    /// or if an option refers to an argument, an input or an output that does not exist.
    pub fn save(self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.save_to(path)
            .map_err(|error| error.in_file(Some(path)))
    }

    fn save_to(self, path: &Path) -> Result<()> {
        let options = &self.options;
        let is_weight = |argument, is_tensor: bool| {
            options
                .weight_arguments
                .as_ref()
                .map_or(!is_tensor, |indices| indices.contains(&argument))
        };
        let capture = (self.capture)(&is_weight).map_err(|error| match error.kind() {
            crate::error::ErrorKind::Trace => FileError::new(ErrorKind::Unsupported, error),
            _ => error.into(),
        })?;
        let builder = build_graph(&capture, options)?;
        file::save_graph(
            path,
            builder.graph,
            &builder.tensors,
            options.forces_external_data,
        )
    }
}

impl fmt::Debug for OnnxExport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("OnnxExport").field(&self.options).finish()
    }
}

/// Returns the function with only ops that `lower_node` translates.
fn legalize(capture: &Capture, is_static: &dyn Fn(&DimExpr) -> bool) -> Result<Function> {
    let builder = &Builder::new(&capture.symbols);
    let clean = |function: &Function| -> Result<Function> {
        let function = eliminate_common_subexpressions(&simplify(function, builder));
        function
            .nodes()
            .iter()
            .try_for_each(|node| check_node(&function, node))?;
        Ok(function)
    };
    let function = clean(&capture.program.function)?;
    let is_decomposed = |function: &Function, node: &Node| find_fused_op(function, node).is_none();
    let decomposed = decompose_all(function.clone(), builder, &is_decomposed);
    // A decomposition that reads a size as a number is valid only for the traced size.
    if let Some((dim, location)) = builder.lock().reads.iter().find(|(dim, _)| !is_static(dim)) {
        let reader = function.nodes().iter().rfind(|node| {
            matches!(node.op, Op::Composite(_))
                && node.origin.location == *location
                && is_decomposed(&function, node)
                && function.get_type(node.output()).dims.contains(dim)
        });
        let name = reader.map_or("composite", |node| node.op.name());
        return fail!(
            Unsupported,
            "cannot export the op `{name}` at {location}: its axis must have a static size"
        );
    }
    clean(&decomposed)
}

/// Checks the options against the function, and reserves the user's names.
fn reserve_names(capture: &Capture, options: &Options) -> Result<Names> {
    let argument_count = capture.program.argument_lens.len();
    if let Some(index) = options
        .weight_arguments
        .iter()
        .flatten()
        .find(|&&index| index >= argument_count)
    {
        return fail!(
            Mismatch,
            "`weight_arguments` has the index {index}, but the argument count is {argument_count}"
        );
    }
    let input_count = capture
        .is_weight
        .iter()
        .filter(|&&is_weight| !is_weight)
        .count();
    let output_count = capture.program.function.outputs.len();
    if output_count == 0 {
        return fail!(Unsupported, "the function has no output");
    }
    let mut reserved = Names::default();
    for (kind, names, count) in [
        ("input", &options.input_names, input_count),
        ("output", &options.output_names, output_count),
    ] {
        if names.len() > count {
            return fail!(
                Mismatch,
                "`{kind}_names` has {} names, but the {kind} count is {count}",
                names.len()
            );
        }
        if let Some(name) = names
            .iter()
            .find(|name| name.is_empty() || !reserved.reserve(name))
        {
            return fail!(Unsupported, "the {kind} name {name:?} is empty or repeated");
        }
    }
    Ok(reserved)
}

/// Declares the graph inputs and their free symbols, and returns a value for each input of the function.
fn declare_inputs(
    builder: &mut GraphBuilder,
    capture: &Capture,
    options: &Options,
) -> Result<Vec<Value>> {
    let program = &capture.program;
    let mut user_names = options.input_names.iter();
    let mut params = Names::default();
    let mut values = vec![];
    for ((ty, path), &is_weight) in program
        .input_types
        .iter()
        .zip(program.input_names.iter())
        .zip(&capture.is_weight)
    {
        let Some(dtype) = get_real_dtype(ty) else {
            return fail!(
                Unsupported,
                "cannot export the input {path:?}: ONNX has no arithmetic on {}",
                ty.element
            );
        };
        if is_weight {
            // Without the argument's prefix, a weight has the name that it has in a checkpoint.
            let name =
                path.split_once('.').map_or(
                    &**path,
                    |(_, name)| if name.is_empty() { path } else { name },
                );
            values.push(Value {
                name: builder.names.make_unique(name).into(),
                dtype,
            });
            continue;
        }
        let name = user_names
            .next()
            .cloned()
            .unwrap_or_else(|| builder.names.make_unique(path));
        let input = Value {
            name: name.into(),
            dtype,
        };
        for (axis, dim) in ty.dims.iter().enumerate() {
            if let Some(symbol) = dim.as_symbol().filter(|&symbol| capture.is_free[symbol]) {
                builder.free_symbols.entry(symbol).or_insert_with(|| {
                    let param = program.symbol_names[symbol]
                        .map_or_else(|| format!("{}_dim{axis}", input.name), String::from);
                    FreeSymbol {
                        param: params.make_unique(&param),
                        input: input.clone(),
                        axis,
                    }
                });
            }
        }
        builder
            .graph
            .input
            .push(builder.describe_value(&input, &ty.dims));
        values.push(input);
    }
    Ok(values)
}

fn build_graph(capture: &Capture, options: &Options) -> Result<GraphBuilder> {
    let mut builder = GraphBuilder::default();
    builder.graph.name = "main".into();
    builder.names = reserve_names(capture, options)?;
    builder.symbols = capture.symbols.clone();
    let inputs = declare_inputs(&mut builder, capture, options)?;
    let function = &legalize(capture, &|dim| builder.get_static_size(dim).is_some())?;

    // Each remaining node has one result, so `values` is indexed by `ValueId`.
    let mut values: Vec<Value> = vec![];
    for node in function.nodes() {
        let value = match node.op {
            Op::Input(index) => {
                if capture.is_weight[index] {
                    builder.add_initializer(
                        &inputs[index],
                        Literal::new(capture.values[index].clone()),
                    );
                }
                inputs[index].clone()
            }
            _ => builder.lower_node(
                function,
                node,
                &Vec::from_iter(node.inputs.iter().map(|input| &values[input.index()])),
            ),
        };
        values.push(value);
    }

    let replaced_inputs = &capture.program.replaced_inputs;
    let result_count = function.outputs.len() - replaced_inputs.len();
    for (index, &output) in function.outputs.iter().enumerate() {
        let name = options.output_names.get(index).cloned().unwrap_or_else(|| {
            builder
                .names
                .make_unique(&match index.checked_sub(result_count) {
                    Some(index) => format!("{}.updated", inputs[replaced_inputs[index]].name),
                    None => format!("output{index}"),
                })
        });
        let source = &values[output.index()];
        let value = Value {
            name: name.into(),
            dtype: source.dtype,
        };
        builder.push_node("Identity", &[source], vec![], &[&value]);
        builder
            .graph
            .output
            .push(builder.describe_value(&value, &function.get_type(output).dims));
    }
    Ok(builder)
}
