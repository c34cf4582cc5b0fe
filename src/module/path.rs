//! The dotted names of a module's tensors, as PyTorch has them.

use super::traits::ModuleField;
use std::fmt::{Display, Write};

#[derive(Default)]
pub(crate) struct Path(pub String);

impl Path {
    /// Appends `field`, and returns the previous length, which is the argument for `leave`.
    pub(crate) fn enter(&mut self, field: ModuleField) -> usize {
        match field {
            ModuleField::Name("") => self.0.len(),
            ModuleField::Name(name) => self.append(name),
            ModuleField::Index(index) => self.append(index),
        }
    }

    /// `enter` for any segment.
    pub(crate) fn append(&mut self, segment: impl Display) -> usize {
        let len = self.0.len();
        let dot = if self.0.is_empty() { "" } else { "." };
        _ = write!(self.0, "{dot}{segment}");
        len
    }

    /// The path of `name` inside this one.
    #[cfg(feature = "safetensors")]
    pub(crate) fn join(&self, name: &str) -> String {
        let dot = if self.0.is_empty() { "" } else { "." };
        format!("{}{dot}{name}", self.0)
    }

    pub(crate) fn leave(&mut self, len: usize) {
        self.0.truncate(len);
    }
}

/// The `within` of a visitor that has a field `path`.
macro_rules! follow_path {
    () => {
        fn within(&mut self, field: $crate::module::ModuleField, visit: impl FnOnce(&mut Self)) {
            let outer = self.path.enter(field);
            visit(self);
            self.path.leave(outer);
        }

        fn within_entry(&mut self, _: usize, key: &str, visit: impl FnOnce(&mut Self)) {
            let outer = self.path.append(key);
            visit(self);
            self.path.leave(outer);
        }
    };
}
pub(crate) use follow_path;
