//! Kernels without their types, for plans to hold. Each runs the same loops as an eager op.

use super::copy::block::Bytes;
use super::elementwise::fused_loop::BufferRef;
use super::elementwise::walk::{Block, Loops, Operand, WalkTile, walk};
use super::elementwise::{Map, copy_bytes, has_scalar_loops, map_block};
use super::error::KernelError;
use super::kernel::{FusionContext, Kernel, MAX_TARGETS, Update};
use super::output::{OnHeap, Output};
use crate::element::{Element, ElementType, Input};
use crate::layout::{Layout, Sizes};
use crate::storage::Strided;
use std::marker::PhantomData;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;

impl ElementType {
    pub(super) fn bytes(&self) -> Bytes {
        Bytes {
            size: self.size,
            is_plain_data: self.dtype.is_some(),
        }
    }
}

/// A `Strided` of any element type.
pub(crate) type UntypedStrided<'a> = Strided<'a, ()>;

pub trait AnyMap: Send + Sync {
    fn cost(&self) -> usize;

    /// Whether it has loops for an operand that repeats one element.
    fn has_scalar_loops(&self) -> bool;

    /// # Safety
    ///
    /// As for `map_block`.
    #[allow(private_interfaces)]
    unsafe fn apply(&self, block: &Block);
}

pub trait AnyKernel: Send + Sync {
    fn is_decomposable(&self) -> bool;

    /// # Safety
    ///
    /// The operands must hold the kernel's types, and `out` must be exclusive memory for the result.
    unsafe fn run(
        &self,
        out: *mut u8,
        sizes: &Sizes,
        values: &[UntypedStrided],
        auxiliary_inputs: &[UntypedStrided],
        context: &FusionContext,
    ) -> Result<(), KernelError>;
}

pub trait AnyUpdate: Send + Sync {
    /// # Safety
    ///
    /// The operands must hold the update's types.
    unsafe fn locate_region(
        &self,
        sizes: &Sizes,
        values: &[UntypedStrided],
        auxiliary_inputs: &[UntypedStrided],
    ) -> Result<Layout, KernelError>;

    /// # Safety
    ///
    /// As for a kernel. Each target must be exclusive memory with as many elements as `sizes` has.
    unsafe fn apply(
        &self,
        targets: &[*mut u8],
        sizes: &Sizes,
        values: &[UntypedStrided],
        auxiliary_inputs: &[UntypedStrided],
    ) -> Result<(), KernelError>;
}

#[derive(Clone)]
pub enum KernelCode {
    Map(Arc<dyn AnyMap>),
    Kernel(Arc<dyn AnyKernel>),
    Update(Arc<dyn AnyUpdate>),
}

#[derive(Clone)]
pub struct ErasedKernel {
    pub(crate) code: KernelCode,
    /// The types of the result, and then of a map's operands, or of the values and the auxiliary inputs.
    elements: &'static [&'static ElementType; 4],
}

impl ErasedKernel {
    /// Panics unless the map takes these types. Memory safety must not depend on the table that chose it.
    pub(crate) fn check_map(
        &self,
        operands: impl Iterator<Item = &'static ElementType>,
        result: &'static ElementType,
    ) {
        let unused = std::iter::repeat(ElementType::of::<()>());
        let actual = [result].into_iter().chain(operands).chain(unused);
        assert!(
            self.elements
                .iter()
                .zip(actual)
                .all(|(&expected, actual)| expected == actual),
            "the map takes the types {:?}",
            self.elements
        );
    }

    /// The same for a kernel or an update.
    pub(crate) fn check_operands(
        &self,
        (values, auxiliary_inputs): (&[BufferRef], &[BufferRef]),
        results: &[BufferRef],
    ) {
        let mut groups = [results, values, auxiliary_inputs]
            .into_iter()
            .zip(self.elements);
        assert!(
            groups.all(|(operands, &expected)| operands
                .iter()
                .all(|operand| operand.element == expected)),
            "the kernel takes the types {:?}",
            self.elements
        );
    }
}

struct Erased<Op, Types>(Op, PhantomData<fn(Types)>);

const fn describe<Out: Input, A: Input, B: Input, C: Input>() -> &'static [&'static ElementType; 4]
{
    const {
        // This rejects a custom number that is too large for a tile.
        WalkTile::capacity::<Out>();
        WalkTile::capacity::<A>();
        WalkTile::capacity::<B>();
        WalkTile::capacity::<C>();
        &[
            ElementType::of::<Out>(),
            ElementType::of::<A>(),
            ElementType::of::<B>(),
            ElementType::of::<C>(),
        ]
    }
}

#[inline(never)]
pub(crate) fn erase_map<A: Input, B: Input, C: Input, Op: Map<A, B, C> + Send + 'static>(
    op: Op,
) -> ErasedKernel {
    ErasedKernel {
        code: KernelCode::Map(Arc::new(Erased::<_, (A, B, C)>(op, PhantomData))),
        elements: describe::<Op::Out, A, B, C>(),
    }
}

#[inline(never)]
pub(crate) fn erase_kernel<T: Element, Aux: Element, K: Kernel<T, Aux>>(kernel: K) -> ErasedKernel {
    ErasedKernel {
        code: KernelCode::Kernel(Arc::new(Erased::<_, (T, Aux)>(kernel, PhantomData))),
        elements: describe::<K::Out, T, Aux, ()>(),
    }
}

#[inline(never)]
pub(crate) fn erase_update<T: Element, Aux: Element, U: Update<T, Aux>>(update: U) -> ErasedKernel {
    ErasedKernel {
        code: KernelCode::Update(Arc::new(Erased::<_, (T, Aux)>(update, PhantomData))),
        elements: describe::<T, T, Aux, ()>(),
    }
}

impl<A: Input, B: Input, C: Input, Op: Map<A, B, C> + Send> AnyMap for Erased<Op, (A, B, C)> {
    fn cost(&self) -> usize {
        Op::COST
    }

    fn has_scalar_loops(&self) -> bool {
        has_scalar_loops::<A, B, C, Op>()
    }

    #[allow(private_interfaces)]
    unsafe fn apply(&self, block: &Block) {
        // SAFETY: the caller upholds the contract of `map_block`.
        unsafe { map_block(&self.0, block) }
    }
}

/// # Safety
///
/// The operands must hold `T`s.
#[inline(always)]
unsafe fn cast_operands<'a, 'b, T>(operands: &'a [UntypedStrided<'b>]) -> &'a [Strided<'b, T>] {
    // SAFETY: a `Strided` is laid out alike for every element type.
    unsafe { from_raw_parts(operands.as_ptr().cast(), operands.len()) }
}

impl<T: Element, Aux: Element, K: Kernel<T, Aux>> AnyKernel for Erased<K, (T, Aux)> {
    fn is_decomposable(&self) -> bool {
        self.0.is_decomposable()
    }

    unsafe fn run(
        &self,
        out: *mut u8,
        sizes: &Sizes,
        values: &[UntypedStrided],
        auxiliary_inputs: &[UntypedStrided],
        context: &FusionContext,
    ) -> Result<(), KernelError> {
        // SAFETY: the operands hold these types, and `out` is exclusive memory for so many results.
        let (slots, values, auxiliary_inputs) = unsafe {
            (
                from_raw_parts_mut(out.cast(), sizes.count()),
                cast_operands(values),
                cast_operands(auxiliary_inputs),
            )
        };
        Output::write_all(slots, sizes, |out| {
            self.0.run_with(out, values, auxiliary_inputs, context)
        })
    }
}

impl<T: Element, Aux: Element, U: Update<T, Aux>> AnyUpdate for Erased<U, (T, Aux)> {
    unsafe fn locate_region(
        &self,
        sizes: &Sizes,
        values: &[UntypedStrided],
        auxiliary_inputs: &[UntypedStrided],
    ) -> Result<Layout, KernelError> {
        // SAFETY: the operands hold these types.
        unsafe {
            self.0.locate_region(
                sizes,
                cast_operands(values),
                cast_operands(auxiliary_inputs),
            )
        }
    }

    unsafe fn apply(
        &self,
        targets: &[*mut u8],
        sizes: &Sizes,
        values: &[UntypedStrided],
        auxiliary_inputs: &[UntypedStrided],
    ) -> Result<(), KernelError> {
        let mut slices: [&mut [T]; MAX_TARGETS] = Default::default();
        // SAFETY: the operands hold these types, and each target is exclusive memory for so many elements.
        unsafe {
            for (slice, target) in slices.iter_mut().zip(targets) {
                *slice = from_raw_parts_mut(target.cast(), sizes.count());
            }
            self.0.apply::<OnHeap>(
                &mut slices[..targets.len()],
                sizes,
                cast_operands(values),
                cast_operands(auxiliary_inputs),
            )
        }
    }
}

fn make_operand<'a>(
    (base, layout): (*mut u8, &'a Layout),
    element: &ElementType,
    loops: Loops,
) -> Operand<'a> {
    Operand {
        first: base.wrapping_add(layout.offset() * element.size),
        layout,
        bytes: element.bytes(),
        loops,
    }
}

/// Each side is the address that its layout counts from, and that layout.
///
/// # Safety
///
/// Both must hold elements of this type. `source` must be initialised, and `target` exclusive.
pub(crate) unsafe fn copy_untyped(
    target: (*mut u8, &Layout),
    source: (*mut u8, &Layout),
    element: &ElementType,
) {
    // SAFETY: the caller upholds the contract of `copy_bytes`.
    unsafe {
        copy_bytes(
            make_operand(target, element, Loops::Contiguous),
            make_operand(source, element, Loops::Any),
        )
    }
}

/// Writes `map` of the later operands to every element of the first.
///
/// # Safety
///
/// The operands must hold the map's types, and the first must be exclusive memory.
pub(crate) unsafe fn map_untyped<'a>(
    map: &dyn AnyMap,
    mut operands: impl Iterator<Item = (*mut u8, &'a Layout, &'static ElementType)>,
) {
    let operands: [Operand; 4] = std::array::from_fn(|index| {
        let (base, layout, element) = operands.next().unwrap_or((
            std::ptr::dangling_mut(),
            &Layout::SCALAR,
            ElementType::of::<()>(),
        ));
        let loops = if matches!(index, 1 | 2) && map.has_scalar_loops() {
            Loops::Repeating
        } else {
            Loops::Contiguous
        };
        make_operand((base, layout), element, loops)
    });
    // SAFETY: the operands are valid as above, and `walk` gives blocks of them that the map has loops for.
    unsafe { walk(operands, false, map.cost(), |block| map.apply(block)) }
}
