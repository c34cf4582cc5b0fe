//! Collects the parameters and the numbers of a kernel while its body is written, and the launches of a step.
//!
//! A method that returns C text adds what that text uses to the kernel that the next `launch` completes. In a body, `I`
//! is the index type and `U` its unsigned form.

use super::operation::Operation;
use crate::cpu::BufferRef;
use crate::element::{DType, ElementType};
use crate::ir::Literal;
use crate::layout::{AxisSet, Layout, Sizes};
use crate::runtime::Options;
use crate::runtime::cuda::blas::Gemm;
use crate::runtime::cuda::status::Check;
use crate::runtime::cuda::steps::Action;
use crate::runtime::plan::{self, Allocation, Plan};
use crate::runtime::specialize::Specializer;
use std::cell::RefCell;

pub(super) const THREAD_COUNT: usize = 256;

/// About as many threads as keep a large GPU busy.
pub(super) const SATURATING_THREAD_COUNT: usize = 1 << 16;

/// Below this, the sum of two indices fits an `i32`.
const MAX_NARROW_EXTENT: usize = 1 << 30;

/// The size and the stride of an axis.
pub(super) type Axis = (usize, isize);

/// Each is 8 bytes wide.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::runtime::cuda) enum Argument {
    /// `offset` is in bytes.
    Pointer {
        buffer: usize,
        offset: usize,
    },
    Number(i64),
    /// The address of the run's error record.
    Status,
    /// The identifier of the step's check with this index.
    Check(usize),
}

pub(in crate::runtime::cuda) enum Launch {
    Kernel {
        source: Source,
        block_count: usize,
        arguments: Vec<Argument>,
    },
    Gemm(Gemm, Vec<Argument>),
}

/// A kernel whose text refers to `numbers` as `n0`, `n1` and so on.
pub(in crate::runtime::cuda) struct Source {
    pub text: String,
    pub numbers: Vec<i64>,
    pub thread_count: usize,
}

impl Source {
    /// The definition of the kernel. Each number that has no constant is a further parameter.
    pub(in crate::runtime::cuda) fn define(&self, name: &str, constants: &[Option<i64>]) -> String {
        let mut parameters = String::new();
        let mut definitions = String::new();
        for (index, constant) in constants.iter().enumerate() {
            match constant {
                Some(value) => definitions += &format!("const i64 n{index} = {value:#x}ull; "),
                None => parameters += &format!(", const i64 n{index}"),
            }
        }
        self.text
            .replacen("$name", name, 1)
            .replacen("$parameters", &parameters, 1)
            .replacen("$constants", &definitions, 1)
    }
}

struct Parameter {
    argument: Argument,
    /// For a pointer, the type that it points to, and whether the kernel writes through it.
    pointee: Option<(DType, bool)>,
}

#[derive(Default)]
struct Kernel {
    parameters: Vec<Parameter>,
    numbers: Vec<i64>,
    /// The largest index or size.
    extent: usize,
}

pub(in crate::runtime::cuda) struct Generator<'a> {
    /// The plan up to this step.
    plan: &'a Plan,
    pub(super) options: Options,
    /// The buffers that the step adds to the plan, in order: each constant, or `None` for a temporary.
    additions: RefCell<Vec<Option<Literal>>>,
    kernel: RefCell<Kernel>,
    action: RefCell<Action>,
}

/// An element of a tensor with these sizes. Each C expression is the row-major index over some of its axes.
pub(super) struct Position<'a> {
    pub sizes: Sizes,
    pub indices: Vec<(&'a str, AxisSet)>,
}

impl<'a> Position<'a> {
    pub(super) fn flat(sizes: &Sizes, index: &'a str) -> Self {
        Self {
            sizes: *sizes,
            indices: vec![(index, AxisSet::range(0..sizes.rank()))],
        }
    }

    /// The element `r` of the row `row`, where a row runs over `axes`.
    pub(super) fn in_row(sizes: &Sizes, axes: AxisSet) -> Self {
        Self {
            sizes: *sizes,
            indices: vec![("row", axes.complement()), ("r", axes)],
        }
    }
}

pub(super) fn get_dtype(operand: &BufferRef) -> DType {
    operand
        .element
        .dtype
        .expect("lowering has checked the element types")
}

/// The C type that arithmetic on the operand's elements uses.
pub(super) fn get_native_type(operand: &BufferRef) -> DType {
    match get_dtype(operand) {
        DType::F16 | DType::Bf16 => DType::F32,
        dtype => dtype,
    }
}

/// The C type in which sums of the operand's elements and of their squares neither overflow nor lose accuracy.
/// Integers wrap.
pub(super) fn get_wide_type(operand: &BufferRef) -> &'static str {
    match get_native_type(operand) {
        DType::F32 => "f64",
        DType::F64 => "Extended",
        _ => "u64",
    }
}

/// The axes in `set` of an operand that is broadcast to `sizes`.
pub(super) fn collect_axes(operand: &BufferRef, sizes: &Sizes, set: AxisSet) -> Vec<Axis> {
    Vec::from_iter(
        (0..sizes.rank())
            .filter(|&axis| set.has(axis))
            .map(|axis| (sizes[axis], operand.layout.broadcast_stride(sizes, axis))),
    )
}

/// The axes before the last `trailing_rank` of an operand, broadcast to `batch`.
pub(super) fn collect_batch_axes(
    operand: &BufferRef,
    batch: &Sizes,
    trailing_rank: usize,
) -> Vec<Axis> {
    let sizes = batch.splice(
        batch.rank()..batch.rank(),
        &operand.layout.shape()[operand.layout.rank() - trailing_rank..],
    );
    collect_axes(operand, &sizes, AxisSet::range(0..batch.rank()))
}

/// Merges the axes that one stride can walk, and drops those of size 1. The innermost comes first.
pub(super) fn coalesce(axes: &[Axis]) -> Vec<Axis> {
    let mut merged: Vec<Axis> = vec![];
    for &(size, stride) in axes.iter().rev().filter(|(size, _)| *size > 1) {
        match merged.last_mut() {
            Some(inner) if inner.1.checked_mul(inner.0 as isize) == Some(stride) => {
                inner.0 = inner.0.saturating_mul(size)
            }
            _ => merged.push((size, stride)),
        }
    }
    merged
}

fn join_terms(terms: impl Iterator<Item = String>) -> String {
    terms
        .filter(|term| term != "0")
        .reduce(|sum, term| format!("{sum} + {term}"))
        .unwrap_or_else(|| "0".into())
}

impl<'a> Generator<'a> {
    /// Generates one step, and adds its temporaries and constants to the plan.
    pub(in crate::runtime::cuda) fn generate_action(
        specializer: &mut Specializer,
        operation: &Operation,
    ) -> Action {
        let generator = Generator {
            plan: &specializer.plan,
            options: specializer.executable.options,
            additions: RefCell::default(),
            kernel: RefCell::default(),
            action: RefCell::default(),
        };
        super::generate(&generator, operation);
        let action = generator.action.into_inner();
        let mut temporaries = action.temporaries.iter();
        for addition in generator.additions.into_inner() {
            match addition {
                Some(literal) => _ = specializer.add_constant(literal),
                None => {
                    _ = temporaries.next().map(|temporary| {
                        specializer.allocate(temporary.layout.sizes(), temporary.element)
                    })
                }
            }
        }
        action
    }

    fn add_buffer(
        &self,
        literal: Option<Literal>,
        layout: Layout,
        element: &'static ElementType,
    ) -> BufferRef {
        let additions = &mut self.additions.borrow_mut();
        additions.push(literal);
        BufferRef {
            buffer: self.plan.buffers.len() + additions.len() - 1,
            layout,
            element,
        }
    }

    /// A vector that lives only during this step.
    pub(super) fn allocate(&self, len: usize, dtype: DType) -> BufferRef {
        *self
            .action
            .borrow_mut()
            .temporaries
            .push_mut(self.add_buffer(None, Layout::dense(&Sizes::new(&[len])), dtype.into()))
    }

    pub(super) fn add_constant(&self, literal: Literal) -> BufferRef {
        self.add_buffer(Some(literal.clone()), *literal.layout(), literal.element())
    }

    fn add_number(&self, value: i64) -> String {
        let numbers = &mut self.kernel.borrow_mut().numbers;
        numbers.push(value);
        format!("n{}", numbers.len() - 1)
    }

    fn note_extent(&self, extent: usize) {
        let kernel = &mut self.kernel.borrow_mut();
        kernel.extent = kernel.extent.max(extent);
    }

    pub(super) fn format_size(&self, size: usize) -> String {
        self.note_extent(size);
        format!("I({})", self.add_number(size as i64))
    }

    pub(super) fn format_float(&self, value: f64) -> String {
        format!(
            "from_bits<f64>({})",
            self.add_number(value.to_bits() as i64)
        )
    }

    fn add_parameter(&self, argument: Argument, pointee: Option<(DType, bool)>) -> String {
        let parameters = &mut self.kernel.borrow_mut().parameters;
        let known = parameters
            .iter()
            .position(|parameter| parameter.argument == argument && pointee.is_some());
        let index = known.unwrap_or_else(|| {
            parameters.push(Parameter { argument, pointee });
            parameters.len() - 1
        });
        if pointee.is_some_and(|(_, is_written)| is_written) {
            parameters[index].pointee = pointee;
        }
        format!("p{index}")
    }

    /// A size that is never a constant, so that launches that differ only in it share a kernel.
    pub(super) fn format_variable_size(&self, size: usize) -> String {
        self.note_extent(size);
        format!(
            "I({})",
            self.add_parameter(Argument::Number(size as i64), None)
        )
    }

    fn make_pointer(operand: &BufferRef) -> Argument {
        Argument::Pointer {
            buffer: operand.buffer,
            offset: operand.layout.offset() * operand.element.size,
        }
    }

    /// The address of the element whose indices are all 0.
    pub(super) fn format_pointer(&self, operand: &BufferRef, is_written: bool) -> String {
        self.note_extent(operand.layout.len().max(operand.layout.min_buffer_len()));
        self.add_parameter(
            Self::make_pointer(operand),
            Some((get_dtype(operand), is_written)),
        )
    }

    fn format_product(&self, index: &str, stride: isize) -> String {
        match stride {
            0 => "0".into(),
            1 => format!("I({index})"),
            _ => format!("I({index}) * I({})", self.add_number(stride as i64)),
        }
    }

    /// The coordinate along an axis of `size`, of a row-major index. `inner` is the element count of the later axes.
    fn format_coordinate(&self, index: &str, inner: usize, size: Option<usize>) -> String {
        let quotient = if inner > 1 {
            format!(" / U({})", self.format_size(inner))
        } else {
            String::new()
        };
        let remainder = size.map(|size| format!(" % U({})", self.format_size(size.max(1))));
        format!("U({index}){quotient}{}", remainder.unwrap_or_default())
    }

    /// The offset of the element with a row-major index over `axes`.
    pub(super) fn format_offset(&self, index: &str, axes: &[Axis]) -> String {
        let axes = coalesce(axes);
        let mut inner = 1;
        join_terms(axes.iter().enumerate().map(|(position, &(size, stride))| {
            let divisor: usize = inner;
            inner = divisor.saturating_mul(size);
            match stride {
                0 => "0".into(),
                _ => self.format_product(
                    &self.format_coordinate(
                        index,
                        divisor,
                        (position + 1 < axes.len()).then_some(size),
                    ),
                    stride,
                ),
            }
        }))
    }

    /// Declares a variable for each coordinate of a row-major index.
    pub(super) fn declare_coordinates(&self, index: &str, axes: &[(&str, usize)]) -> String {
        let mut inner = 1;
        String::from_iter(
            axes.iter()
                .enumerate()
                .rev()
                .map(|(position, &(name, size))| {
                    let divisor: usize = inner;
                    inner = divisor.saturating_mul(size);
                    format!(
                        "const I {name} = {}; ",
                        self.format_coordinate(index, divisor, (position > 0).then_some(size))
                    )
                }),
        )
    }

    /// The offset of an element of an operand, which is broadcast to the position's sizes.
    pub(super) fn locate(&self, operand: &BufferRef, position: &Position) -> String {
        join_terms(position.indices.iter().map(|&(index, set)| {
            self.format_offset(index, &collect_axes(operand, &position.sizes, set))
        }))
    }

    /// The offset of the element with a coordinate for each axis.
    pub(super) fn locate_coordinates(&self, operand: &BufferRef, coordinates: &[&str]) -> String {
        let layout = &operand.layout;
        assert_eq!(coordinates.len(), layout.rank());
        join_terms(
            (0..layout.rank())
                .filter(|&axis| layout.shape()[axis] > 1)
                .map(|axis| self.format_product(coordinates[axis], layout.strides()[axis])),
        )
    }

    /// An element, in its native type. A scalar constant is part of the kernel.
    pub(super) fn load(&self, operand: &BufferRef, offset: &str) -> String {
        if let Some(&Allocation::Constant(index)) = self.plan.allocations.get(operand.buffer)
            && let literal = &self.plan.constants[index]
            && literal.layout().len() == 1
        {
            let mut bits = [0; 8];
            bits[..operand.element.size]
                .copy_from_slice(literal.as_bytes().expect("a scalar is contiguous"));
            return format!(
                "widen(from_bits<{}>({}))",
                get_dtype(operand),
                self.add_number(i64::from_le_bytes(bits))
            );
        }
        format!("widen({}[{offset}])", self.format_pointer(operand, false))
    }

    pub(super) fn load_at(&self, operand: &BufferRef, position: &Position) -> String {
        self.load(operand, &self.locate(operand, position))
    }

    pub(super) fn load_coordinates(&self, operand: &BufferRef, coordinates: &[&str]) -> String {
        self.load(operand, &self.locate_coordinates(operand, coordinates))
    }

    /// A statement that converts and stores a value.
    pub(super) fn store(&self, target: &BufferRef, offset: &str, value: &str) -> String {
        format!(
            "{}[{offset}] = convert<{}>({value});",
            self.format_pointer(target, true),
            get_dtype(target)
        )
    }

    pub(super) fn store_at(&self, target: &BufferRef, position: &Position, value: &str) -> String {
        self.store(target, &self.locate(target, position), value)
    }

    fn format_status(&self) -> String {
        self.add_parameter(Argument::Status, Some((DType::U64, true)))
    }

    /// An expression that reports a failed check with an invalid value, and is 0.
    pub(super) fn format_failure(&self, check: Check, value: &str) -> String {
        let checks = &mut self.action.borrow_mut().checks;
        checks.push(check);
        format!(
            "fail({}, {}, {value})",
            self.format_status(),
            self.add_parameter(Argument::Check(checks.len() - 1), None)
        )
    }

    /// A statement that ends the thread if an earlier check has failed, so that an update leaves its target as it was.
    pub(super) fn format_exit_on_failure(&self) -> String {
        let has_checks = |step: &plan::Step| matches!(&step.action, plan::Action::Cuda(action) if !action.checks.is_empty());
        match !self.action.borrow().checks.is_empty() || self.plan.steps.iter().any(has_checks) {
            true => format!("if ({}[0]) return;", self.format_status()),
            false => String::new(),
        }
    }

    pub(super) fn launch(&self, block_count: usize, thread_count: usize, body: &str) {
        self.note_extent(block_count.saturating_mul(thread_count));
        let Kernel {
            parameters,
            numbers,
            extent,
        } = self.kernel.take();
        let declarations =
            Vec::from_iter(parameters.iter().enumerate().map(|(index, parameter)| {
                match parameter.pointee {
                    Some((dtype, true)) => format!("{dtype} *p{index}"),
                    Some((dtype, false)) => format!("const {dtype} *__restrict__ p{index}"),
                    None => format!("const i64 p{index}"),
                }
            }));
        let bits = if extent < MAX_NARROW_EXTENT { 32 } else { 64 };
        let lines = Vec::from_iter(body.lines().map(str::trim).filter(|line| !line.is_empty()));
        let text = format!(
            "\nextern \"C\" __global__ void __launch_bounds__({thread_count}) $name({}$parameters) {{\ntypedef i{bits} I; typedef u{bits} U; $constants\n{}\n}}\n",
            declarations.join(", "),
            lines.join("\n")
        );
        if block_count > 0 {
            let arguments = parameters
                .iter()
                .map(|parameter| parameter.argument)
                .collect();
            self.action.borrow_mut().launches.push(Launch::Kernel {
                source: Source {
                    text,
                    numbers,
                    thread_count,
                },
                block_count,
                arguments,
            });
        }
    }

    /// Runs `body` for each `i` below `count`.
    pub(super) fn launch_each(&self, count: usize, body: &str) {
        // Several loads in flight for each thread hide the latency of memory.
        let repeats = if count < 16 * SATURATING_THREAD_COUNT {
            1
        } else {
            4
        };
        let count_text = self.format_size(count);
        self.launch(
            count.div_ceil(repeats * THREAD_COUNT),
            THREAD_COUNT,
            &format!(
                "auto process = [&](const I i) {{
                    {body}
                }};
                const I first = I(blockIdx.x) * {block_len} + threadIdx.x;
                if (first + {last_offset} < {count_text}) {{
                    #pragma unroll
                    for (I offset = 0; offset <= {last_offset}; offset += {THREAD_COUNT}) process(first + offset);
                }} else if ({repeats} > 1) {{
                    #pragma unroll 1
                    for (I i = first; i < {count_text}; i += {THREAD_COUNT}) process(i);
                }}",
                block_len = repeats * THREAD_COUNT,
                last_offset = (repeats - 1) * THREAD_COUNT,
            ),
        );
    }

    /// Sets the element `i` of a dense `target` to `value`.
    pub(super) fn launch_elementwise(&self, target: &BufferRef, value: &str) {
        self.launch_each(target.layout.len(), &self.store(target, "i", value));
    }

    /// `operands` are the left factor, the right one, the result, and any bias.
    pub(super) fn launch_gemm(&self, gemm: Gemm, operands: &[BufferRef]) {
        self.action.borrow_mut().launches.push(Launch::Gemm(
            gemm,
            operands.iter().map(Self::make_pointer).collect(),
        ));
    }
}
