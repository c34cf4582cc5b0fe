//! Values that are made of tensors and settings, and their traversal.

mod blanket;
mod containers;
pub(crate) mod field;
mod frozen;
mod mode;
mod path;
mod random;
mod setting;
mod state;
pub(crate) mod structure;
mod traits;

pub use frozen::Frozen;
pub use mode::TrainingMode;
pub(crate) use path::{Path, follow_path};
pub use random::Random;
pub(crate) use setting::SettingKind;
pub use state::State;
pub use traits::{Converter, Module, ModuleField, Visitor};
