//! Three pretrained models, with their shapes checked from input to output.

#![forbid(unsafe_code)]

#[cfg(feature = "cli")]
pub mod files;
pub mod gpt2;
pub mod minilm;
#[cfg(feature = "cli")]
pub mod photo;
pub mod resnet;
