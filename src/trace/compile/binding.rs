//! The tensors of one call, and the cache key that selects their plan.

use crate::backend::{AnyBuffer, Device};
use crate::element::{Element, ElementType};
use crate::layout::Layout;
use crate::module::{State, Visitor};
use crate::runtime::Inputs;
use crate::shape::{DimInfo, Shape};
use crate::storage::{Memory, PackedWeightCache, UntypedBuffer};
use crate::tensor::Tensor;

/// Everything that a trace can depend on. If `tensors` is equal for two calls, their inputs have
/// the same element types, layouts and kinds of slot, whatever their `Module` impls did.
#[derive(Clone, Default)]
pub(super) struct Key {
    pub settings: Vec<u64>,
    tensors: Vec<usize>,
}

impl PartialEq for Key {
    /// `memcmp` on the dangling pointer of an empty vector takes longer than a small run on some CPUs.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.settings.iter().eq(&other.settings) && self.tensors == other.tensors
    }
}

/// Panics unless `layout` matches `dims`. A `Module` impl is safe code, so its tensor order cannot
/// be trusted.
#[inline]
pub(super) fn check_fit(dims: &[DimInfo], layout: &Layout) {
    assert!(
        DimInfo::matches_sizes(dims, layout.shape()),
        "`Module::visit` and `Module::convert` yielded different tensors: expected the dims {}, got the sizes {:?}",
        DimInfo::pattern(dims),
        layout.sizes()
    );
}

/// The properties of an input that the key determines.
#[derive(Clone)]
pub(super) struct InputInfo {
    pub layout: Layout,
    pub element: &'static ElementType,
    /// Whether it may be written in place.
    pub is_exclusive: bool,
}

trait AnyState: Sync {
    fn get(&self) -> UntypedBuffer;
    #[cfg(feature = "onnx")]
    fn to_contiguous(&self) -> UntypedBuffer;
    fn reserve(&self);
    fn replace(&self, replacement: UntypedBuffer);
    fn release(&self);
}

impl<S: Shape, T: Element, B: Device> AnyState for State<S, T, B> {
    fn get(&self) -> UntypedBuffer {
        B::erase::<S, T>(&State::get(self).0).to_untyped()
    }

    #[cfg(feature = "onnx")]
    fn to_contiguous(&self) -> UntypedBuffer {
        B::erase::<S, T>(&State::get(self).0).to_contiguous()
    }

    fn reserve(&self) {
        State::reserve(self);
    }

    fn replace(&self, replacement: UntypedBuffer) {
        check_fit(S::DIMS, replacement.layout());
        self.set_reserved(Tensor::from_data(B::from_untyped::<S, T>(replacement)));
    }

    fn release(&self) {
        State::release(self);
    }
}

/// A state that this run is to replace.
struct Reservation<'a>(&'a dyn AnyState);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.release();
    }
}

enum Slot<'a> {
    Shared(&'a dyn AnyBuffer),
    Exclusive(&'a mut dyn AnyBuffer, &'static [DimInfo]),
    /// With the index of its value in `state_values`.
    State(&'a dyn AnyState, usize),
}

#[derive(Default)]
pub struct Binding<'a> {
    pub(super) key: Key,
    slots: Vec<Slot<'a>>,
    /// The address of each state, and a snapshot of its value, which another thread may replace
    /// during the run.
    state_values: Vec<(usize, UntypedBuffer)>,
    /// The address and the input of each state that the run replaces.
    written: Vec<(usize, usize)>,
    reservations: Vec<Reservation<'a>>,
}

impl<'a> Binding<'a> {
    /// An empty binding with the same allocations.
    #[inline]
    pub(super) fn recycle<'b>(mut self) -> Binding<'b> {
        self.key.settings.clear();
        self.key.tensors.clear();
        self.state_values.clear();
        self.slots.clear();
        self.reservations.clear();
        Binding {
            slots: self.slots.into_iter().map(|_| unreachable!()).collect(),
            key: self.key,
            state_values: self.state_values,
            written: self.written,
            reservations: self
                .reservations
                .into_iter()
                .map(|_| unreachable!())
                .collect(),
        }
    }

    #[inline(always)]
    fn add_factors_to_key<S: Shape, T: Element, B: Device>(&mut self, tensor: &Tensor<S, T, B>) {
        if const { S::HAS_PRODUCT } {
            tensor
                .factor_source()
                .for_each_word(|word| self.key.settings.push(word));
        }
    }

    #[inline(always)]
    fn add_to_key<S: Shape, T: Element>(&mut self, layout: &Layout, kind: usize) {
        // `ElementType` is 8-byte aligned, so the three low bits of its address hold `kind` and the
        // flag for a full layout.
        let tag = std::ptr::from_ref(ElementType::of::<T>()).addr() | kind;
        if const { S::IS_STATIC } && layout.is_contiguous() {
            self.key.tensors.extend([tag, layout.len()]);
        } else {
            self.add_layout_to_key(tag | 4, layout);
        }
    }

    #[inline]
    fn add_layout_to_key(&mut self, tag: usize, layout: &Layout) {
        self.key
            .tensors
            .extend([tag, 2 * layout.rank() + usize::from(layout.is_contiguous())]);
        self.key.tensors.extend(layout.shape().iter().copied());
        if !layout.is_contiguous() {
            self.key
                .tensors
                .extend(layout.strides().iter().map(|&stride| stride as usize));
        }
    }

    pub(super) fn describe(&self) -> Vec<InputInfo> {
        let describe = |slot: &Slot| {
            let (layout, element) = match *slot {
                Slot::Shared(buffer) => (*buffer.layout(), buffer.element()),
                Slot::Exclusive(ref buffer, _) => (*buffer.layout(), buffer.element()),
                Slot::State(_, index) => (
                    *self.state_values[index].1.layout(),
                    self.state_values[index].1.element(),
                ),
            };
            InputInfo {
                // The key has no offset, nor any strides of a contiguous layout.
                layout: layout.rebased(),
                element,
                is_exclusive: matches!(slot, Slot::Exclusive(..)),
            }
        };
        self.slots.iter().map(describe).collect()
    }

    #[cfg(feature = "onnx")]
    pub(super) fn collect_values(&self) -> Vec<UntypedBuffer> {
        let get_value = |slot: &Slot| match *slot {
            Slot::Shared(buffer) => buffer.to_contiguous(),
            Slot::Exclusive(ref buffer, _) => buffer.to_contiguous(),
            Slot::State(state, _) => state.to_contiguous(),
        };
        self.slots.iter().map(get_value).collect()
    }

    pub(super) fn collect_state_layouts(&self) -> Vec<Layout> {
        self.state_values
            .iter()
            .map(|(_, value)| *value.layout())
            .collect()
    }

    /// Reserves the states among the inputs to replace, and reads all states again. Returns whether the key
    /// still describes them.
    #[inline]
    pub(super) fn reserve_states(&mut self, replacements: &[(usize, usize)]) -> bool {
        self.state_values.is_empty() || self.reserve_and_reload(replacements)
    }

    fn reserve_and_reload(&mut self, replacements: &[(usize, usize)]) -> bool {
        self.written.clear();
        for &(_, input) in replacements {
            if let Slot::State(_, index) = self.slots[input] {
                let address = self.state_values[index].0;
                // A trace assumes that its inputs do not alias.
                assert!(
                    self.state_values
                        .iter()
                        .filter(|state| state.0 == address)
                        .count()
                        == 1,
                    "compile: a state that the function changes is among its arguments twice; pass it once"
                );
                self.written.push((address, input));
            }
        }
        // Every thread reserves in the order of the addresses, so none deadlocks.
        self.written.sort_unstable();
        self.written.dedup();
        for &(_, input) in &self.written {
            if let Slot::State(state, _) = self.slots[input] {
                state.reserve();
                self.reservations.push(Reservation(state));
            }
        }
        self.written.is_empty()
            || self.slots.iter().all(|slot| match *slot {
                Slot::State(state, index) => {
                    let previous = std::mem::replace(&mut self.state_values[index].1, state.get());
                    previous.layout() == self.state_values[index].1.layout()
                }
                _ => true,
            })
    }

    #[inline]
    pub(super) fn replace(&mut self, input: usize, replacement: UntypedBuffer) {
        match &mut self.slots[input] {
            Slot::Exclusive(buffer, dims) => {
                check_fit(dims, replacement.layout());
                buffer.replace(replacement);
            }
            Slot::State(state, _) => state.replace(replacement),
            Slot::Shared(_) => panic!(
                "`Module::visit` and `Module::convert` yielded different tensors at index {input}"
            ),
        }
    }
}

impl<'a, B: Device> Visitor<'a, B> for Binding<'a> {
    #[inline]
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &'a Tensor<S, T, B>) {
        self.add_factors_to_key(tensor);
        let buffer = B::erase::<S, T>(&tensor.0);
        self.add_to_key::<S, T>(buffer.layout(), 0);
        self.slots.push(Slot::Shared(buffer));
    }

    #[inline]
    fn tensor_mut<S: Shape, T: Element>(&mut self, tensor: &'a mut Tensor<S, T, B>) {
        self.add_factors_to_key(tensor);
        let buffer = B::erase_mut::<S, T>(&mut tensor.0);
        self.add_to_key::<S, T>(buffer.layout(), 1);
        self.slots.push(Slot::Exclusive(buffer, S::DIMS));
    }

    fn state<S: Shape, T: Element>(&mut self, state: &'a State<S, T, B>) {
        let tensor = state.get();
        self.add_factors_to_key(&tensor);
        let value = B::erase::<S, T>(&tensor.0).to_untyped();
        self.add_to_key::<S, T>(value.layout(), 2);
        self.slots.push(Slot::State(state, self.state_values.len()));
        self.state_values
            .push((std::ptr::from_ref(state).addr(), value));
    }

    #[inline]
    fn setting(&mut self, bits: u64) {
        self.key.settings.push(bits);
    }
}

impl Inputs for Binding<'_> {
    #[inline]
    fn get_address(&mut self, input: usize, is_overwritten: bool) -> *mut u8 {
        match &mut self.slots[input] {
            Slot::Exclusive(buffer, _) if is_overwritten => buffer.as_mut_ptr(),
            _ if is_overwritten => {
                unreachable!("input {input} is overwritten but is not exclusive")
            }
            Slot::Exclusive(buffer, _) => buffer.as_ptr(),
            Slot::Shared(buffer) => buffer.as_ptr(),
            &mut Slot::State(_, index) => self.state_values[index].1.as_ptr(),
        }
    }

    fn get_packed_cache(&self, input: usize) -> Option<&PackedWeightCache> {
        match &self.slots[input] {
            Slot::Shared(buffer) => buffer.memory().map(Memory::packed_cache),
            Slot::Exclusive(buffer, _) => buffer.memory().map(Memory::packed_cache),
            Slot::State(..) => None,
        }
    }

    #[cfg(feature = "cuda")]
    fn get_memory(&self, input: usize) -> &Memory {
        let memory = match &self.slots[input] {
            Slot::Shared(buffer) => buffer.memory(),
            Slot::Exclusive(buffer, _) => buffer.memory(),
            &Slot::State(_, index) => Some(self.state_values[index].1.memory()),
        };
        memory.expect("a tensor on a GPU owns its elements")
    }
}
