//! Takes the modules of one call into a trace, and its results out.

use super::binding::{InputInfo, check_fit};
use crate::backend::Device;
use crate::element::{Element, ElementType};
use crate::ir::{DimExpr, Function, Guard, Op, TensorType};
use crate::layout::AxisSet;
use crate::module::{Converter, Module, Path, State, Visitor, follow_path};
use crate::runtime::{KernelTable, RunError};
use crate::shape::{DimInfo, Shape};
use crate::storage::UntypedBuffer;
use crate::tensor::Tensor;
use crate::trace::backend::Graph;
use crate::trace::value::{ActiveTrace, Value};
use crate::transform::rewrite::{copy_nodes, find_live_nodes};
use std::panic::Location;
use std::sync::Arc;

/// A traced function. Two traces at different sizes share one if they recorded the same ops.
pub(crate) struct Program {
    pub function: Function,
    /// Each dim is a constant or a symbol.
    pub input_types: Vec<TensorType>,
    pub symbol_names: Vec<Option<&'static str>>,
    pub input_names: Arc<Vec<String>>,
    /// The number of inputs of each argument.
    #[cfg_attr(not(feature = "onnx"), expect(dead_code))]
    pub argument_lens: Vec<usize>,
    /// The input that each of the last outputs replaces.
    pub replaced_inputs: Vec<usize>,
    pub kernels: Arc<KernelTable>,
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
            && self.input_types == other.input_types
            && self.replaced_inputs == other.replaced_inputs
            && self.input_names == other.input_names
    }
}

/// What one trace yields.
pub(super) struct Recording {
    pub program: Program,
    /// The traced value of each symbol.
    pub symbols: Vec<i64>,
    pub guards: Vec<Guard>,
    /// Where the traced code has read a symbolic size.
    #[cfg(feature = "onnx")]
    pub reads: Vec<(DimExpr, &'static Location<'static>)>,
}

/// The settings, tensors and tensor names of a traced module.
#[derive(Default)]
struct FlattenedModule {
    path: Path,
    settings: Vec<u64>,
    values: Vec<Value>,
    names: Vec<String>,
}

impl FlattenedModule {
    fn push(&mut self, value: &Value) {
        self.values.push(value.clone());
        self.names.push(self.path.0.clone());
    }
}

impl<'a> Visitor<'a, Graph> for FlattenedModule {
    #[inline]
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, Graph>) {
        if const { S::HAS_PRODUCT } {
            tensor
                .factor_source()
                .for_each_word(|word| self.settings.push(word));
        }
        self.push(&tensor.0);
    }

    fn state<S: Shape, T: Element>(&mut self, state: &State<S, T, Graph>) {
        self.push(&state.get().0);
    }

    fn setting(&mut self, bits: u64) {
        self.settings.push(bits);
    }

    follow_path!();
}

pub struct Tracer {
    trace: ActiveTrace,
    location: &'static Location<'static>,
    inputs: Vec<InputInfo>,
    /// It may start with the types of an earlier trace, to repeat that at other sizes.
    input_types: Vec<TensorType>,
    input_values: Vec<Value>,
    symbol_names: Vec<Option<&'static str>>,
    /// Each argument as it was entered, and how many have been left.
    arguments: Vec<FlattenedModule>,
    argument_lens: Vec<usize>,
    left_count: usize,
    /// The tensors of whole modules. Those that replace an input follow them in the outputs.
    results: Vec<Value>,
    replacements: Vec<(usize, Value)>,
}

impl Tracer {
    pub(super) fn new(inputs: Vec<InputInfo>, location: &'static Location<'static>) -> Self {
        Self {
            trace: ActiveTrace::start(),
            location,
            inputs,
            input_types: vec![],
            input_values: vec![],
            symbol_names: vec![],
            arguments: vec![],
            argument_lens: vec![],
            left_count: 0,
            results: vec![],
            replacements: vec![],
        }
    }

    /// Gives the inputs the symbols of `program`, with other values.
    #[cfg(feature = "onnx")]
    pub(super) fn with_symbols(mut self, program: &Program, symbols: &[i64]) -> Self {
        self.trace.0.builder.lock().symbols = symbols.to_vec();
        self.input_types = program.input_types.clone();
        self.symbol_names = program.symbol_names.clone();
        self
    }

    pub(super) fn enter<B: Device, M: Module<B>>(&mut self, argument: &M) -> M::On<Graph> {
        let traced = argument.convert::<Graph>(self);
        traced.visit(self.start_argument());
        traced
    }

    fn start_argument(&mut self) -> &mut FlattenedModule {
        self.argument_lens
            .push(self.input_values.len() - self.argument_lens.iter().sum::<usize>());
        self.arguments.push_mut(FlattenedModule {
            path: Path(format!("arg{}", self.arguments.len())),
            ..FlattenedModule::default()
        })
    }

    /// Named dims of one size share a symbol. Each other run-time dim has its own.
    fn add_input(&mut self, infos: &[DimInfo], element: &'static ElementType) -> Value {
        let index = self.input_values.len();
        let input = self
            .inputs
            .get(index)
            .filter(|input| input.element == element);
        let input = input.unwrap_or_else(|| {
            panic!(
                "`Module::visit` and `Module::convert` yielded different tensors at index {index}"
            )
        });
        check_fit(infos, &input.layout);
        let trace = &self.trace.0;
        let mut builder = trace.builder.lock();
        if index == self.input_types.len() {
            let dims = infos.iter().zip(input.layout.shape()).map(|(info, &size)| {
                if info.size.is_some() {
                    return size.into();
                }
                let shared = info.name.and_then(|_| {
                    self.symbol_names
                        .iter()
                        .zip(&builder.symbols)
                        .position(|(&name, &value)| name == info.name && value == size as i64)
                });
                DimExpr::symbol(shared.unwrap_or_else(|| {
                    self.symbol_names.push(info.name);
                    builder.symbols.push(size as i64);
                    self.symbol_names.len() - 1
                }))
            });
            self.input_types.push(TensorType {
                element,
                dims: dims.collect(),
            });
        }
        let id = builder
            .function
            .push(
                Op::Input(index),
                vec![],
                [self.input_types[index].clone()],
                self.location.into(),
            )
            .output();
        self.input_values.push_mut(trace.wrap(&builder, id)).clone()
    }

    /// Notes which tensors of the next argument have changed. If more than its tensors has, it returns a template
    /// to rebuild it from.
    pub(super) fn leave<M: Module<Graph, On<Graph> = M>>(&mut self, argument: &M) -> Option<M> {
        let mut flattened = FlattenedModule::default();
        argument.visit(&mut flattened);
        (!self.note_replacements(flattened)).then(|| self.add_results(argument))
    }

    /// Returns whether the argument has kept its structure and settings.
    fn note_replacements(&mut self, after: FlattenedModule) -> bool {
        let before = &self.arguments[self.left_count];
        self.left_count += 1;
        if before.settings != after.settings || before.values.len() != after.values.len() {
            return false;
        }
        for (old, new) in before
            .values
            .iter()
            .zip(after.values)
            .filter(|(old, new)| !old.is_same(new))
        {
            if let Some((trace, id)) = old.get_definition()
                && let Op::Input(index) = trace.builder.lock().function.get_definition(id).op
            {
                self.replacements.push((index, new));
            }
        }
        true
    }

    /// Makes outputs of a module's tensors, and returns it with placeholders for them.
    pub(super) fn add_results<M: Module<Graph>>(&mut self, module: &M) -> M::On<Graph> {
        module.convert::<Graph>(self)
    }

    fn add_result(&mut self, value: &Value) -> Value {
        self.results.push_mut(value.clone()).to_placeholder()
    }

    pub(super) fn finish(self) -> Result<Recording, RunError> {
        let trace = &self.trace.0;
        self.trace.check()?;
        let values = self
            .results
            .iter()
            .chain(self.replacements.iter().map(|(_, value)| value));
        let outputs = Vec::from_iter(values.filter_map(|value| trace.import(value)));
        self.trace.check().map_err(|failure| failure.error)?;
        let builder = trace.builder.lock();
        let program = Program {
            function: copy_nodes(
                &builder.function,
                &find_live_nodes(&builder.function, &outputs),
                &outputs,
            ),
            input_types: self.input_types,
            symbol_names: self.symbol_names,
            input_names: Arc::new(
                self.arguments
                    .into_iter()
                    .flat_map(|argument| argument.names)
                    .collect(),
            ),
            argument_lens: self.argument_lens,
            replaced_inputs: self.replacements.iter().map(|&(input, _)| input).collect(),
            kernels: Arc::new(trace.lock().kernels.clone()),
        };
        Ok(Recording {
            program,
            symbols: builder.symbols.clone(),
            guards: builder.guards.iter().cloned().collect(),
            #[cfg(feature = "onnx")]
            reads: builder.reads.clone(),
        })
    }
}

impl<B: Device> Converter<B, Graph> for Tracer {
    #[inline]
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, B>) -> Tensor<S, T, Graph> {
        Tensor(self.add_input(S::DIMS, ElementType::of::<T>()), tensor.1)
    }
}

impl Converter<Graph, Graph> for Tracer {
    #[inline]
    fn tensor<S: Shape, T: Element>(
        &mut self,
        tensor: &Tensor<S, T, Graph>,
    ) -> Tensor<S, T, Graph> {
        // The template holds the sizes of the factors.
        tensor.note_factors_read(AxisSet::ALL);
        Tensor(self.add_result(&tensor.0), tensor.1)
    }
}

/// Fills the placeholders of a module with the next results.
pub struct Fill<'a>(pub(super) &'a mut dyn FnMut() -> UntypedBuffer);

impl<B: Device> Converter<Graph, B> for Fill<'_> {
    #[inline]
    fn tensor<S: Shape, T: Element>(&mut self, template: &Tensor<S, T, Graph>) -> Tensor<S, T, B> {
        let result = (self.0)();
        check_fit(S::DIMS, result.layout());
        Tensor(B::from_untyped::<S, T>(result), template.1)
    }
}
