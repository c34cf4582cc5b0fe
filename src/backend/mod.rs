//! Tensor storage, and the dispatch of kernels to it.

mod arg;
mod borrowed_mut;
#[cfg(feature = "std")]
mod buffer;
#[cfg(feature = "std")]
mod device;
#[cfg(feature = "std")]
mod erased;
mod heap;
mod inline;
mod to_op;
mod traits;

pub(crate) use arg::Arg;
#[cfg(feature = "std")]
pub(crate) use arg::OpRef;
pub use borrowed_mut::BorrowedMut;
pub(crate) use borrowed_mut::Exclusive;
#[cfg(feature = "std")]
pub(crate) use buffer::Buffer;
#[cfg(feature = "std")]
pub use device::{Device, Target};
#[cfg(feature = "std")]
pub(crate) use erased::AnyBuffer;
pub use heap::Heap;
pub use inline::Inline;
pub(crate) use to_op::{Recordable, ToOp, impl_to_op};
pub use traits::{Backend, Host, HostMut, Readable, Storage};
pub(crate) use traits::{Operands, Sealed};
