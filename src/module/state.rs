//! Tensors that change through a shared reference.

use super::traits::{Converter, Module, Visitor, convert_fixed};
use crate::backend::{Backend, Heap};
use crate::element::Element;
use crate::shape::Shape;
use crate::tensor::Tensor;
use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A tensor of a module that is saved but not trained, and that `forward` can replace through `&self`.
/// PyTorch calls it a buffer. A compiled function writes it back after each run. Runs that change one
/// state are serialised, so no update is lost between threads; runs that only read it are concurrent.
///
/// ```
/// # use shapewise::{State, prelude::*};
/// let count = compile(|calls: &State<(), i32, Graph>| calls.set(calls.get() + 1));
/// let calls = State::new(Tensor::scalar(0));
/// count.run(&calls);
/// count.run(&calls);
/// assert_eq!(calls.get().item(), 2);
/// ```
pub struct State<S: Shape, T: Element = f32, B: Backend = Heap> {
    slot: Mutex<Slot<Tensor<S, T, B>>>,
    released: Condvar,
}

struct Slot<Value> {
    value: Value,
    /// Whether a compiled run has read the value, and is still to replace it.
    is_reserved: bool,
    /// A notification is a system call, so it is sent only if a thread waits.
    waiter_count: usize,
}

impl<S: Shape, T: Element, B: Backend> State<S, T, B> {
    /// Starts with a value.
    pub fn new(tensor: Tensor<S, T, B>) -> Self {
        Self {
            slot: Mutex::new(Slot {
                value: tensor,
                is_reserved: false,
                waiter_count: 0,
            }),
            released: Condvar::new(),
        }
    }

    /// The value.
    pub fn get(&self) -> Tensor<S, T, B> {
        self.lock().value.clone()
    }

    /// Replaces the value.
    pub fn set(&self, tensor: Tensor<S, T, B>) {
        self.change(|value| *value = tensor);
    }

    /// Replaces the value with a function of it. Unlike with `get` and `set`, no other thread writes in
    /// between. `update` must not use this state.
    ///
    /// ```
    /// # use shapewise::{State, prelude::*};
    /// let calls: State<(), i32> = State::new(Tensor::scalar(0));
    /// std::thread::scope(|scope| _ = [(); 4].map(|()| scope.spawn(|| calls.update(|count| count + 1))));
    /// assert_eq!(calls.get().item(), 4);
    /// ```
    pub fn update(&self, update: impl FnOnce(&Tensor<S, T, B>) -> Tensor<S, T, B>) {
        self.change(|value| *value = update(value));
    }

    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut Tensor<S, T, B>) -> R) -> R {
        change(&mut self.lock_unreserved().value)
    }

    /// Blocks every other writer until `release`.
    pub(crate) fn reserve(&self) {
        self.lock_unreserved().is_reserved = true;
    }

    /// `set`, for the holder of the reservation.
    pub(crate) fn set_reserved(&self, tensor: Tensor<S, T, B>) {
        self.lock().value = tensor;
    }

    pub(crate) fn release(&self) {
        let mut slot = self.lock();
        slot.is_reserved = false;
        if slot.waiter_count > 0 {
            self.released.notify_all();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Slot<Tensor<S, T, B>>> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_unreserved(&self) -> MutexGuard<'_, Slot<Tensor<S, T, B>>> {
        let mut slot = self.lock();
        slot.waiter_count += 1;
        let mut slot = self
            .released
            .wait_while(slot, |slot| slot.is_reserved)
            .unwrap_or_else(PoisonError::into_inner);
        slot.waiter_count -= 1;
        slot
    }
}

impl<S: Shape, T: Element, B: Backend> fmt::Debug for State<S, T, B> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("State").field(&self.get()).finish()
    }
}

impl<S: Shape, T: Element, B: Backend> Clone for State<S, T, B> {
    fn clone(&self) -> Self {
        Self::new(self.get())
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element, B: Backend> Module<B> for State<S, T, B> {
    type On<To: Backend> = State<S, T, To>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        visitor.state(self);
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        visitor.state(self);
    }

    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
        State::new(convert_fixed(&self.get(), converter))
    }
}
