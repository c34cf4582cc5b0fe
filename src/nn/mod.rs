//! Layers, losses and optimisers. They have PyTorch's parameter names, layouts and default initialisation,
//! and run on any backend. Only [`rotary`] and [`KvCache`] have run-time dims inside, which rule out `Inline`.
//!
//! ```
//! use shapewise::nn::{Init, Linear, mse_loss};
//! use shapewise::prelude::*;
//!
//! type Line<B = Heap> = Linear<One, One, B>;
//! type Points<B = Heap> = Tensor<shape![3, 1], f32, B>;
//!
//! let step = compile(|line: &mut Line<Graph>, sgd: &mut Sgd<Graph>, x: &Points<Graph>, y: &Points<Graph>| {
//!     let loss = mse_loss(&line.forward(x), y);
//!     sgd.step(line, &loss.grad(line));
//!     loss
//! });
//! let (mut line, mut sgd) = (Line::new(&Init::seeded(0)), Sgd::new(0.1));
//! let (x, y) = (tensor![[0.0], [1.0], [2.0]], tensor![[1.0], [3.0], [5.0]]);
//! for _ in 0..300 {
//!     step.run(&mut line, &mut sgd, &x, &y);
//! }
//! assert!(line.weight.allclose(&tensor![[2.0]], 1e-3));
//! ```

mod attention;
mod cache;
mod clip;
mod conv;
mod dropout;
mod embedding;
mod init;
mod linear;
mod loss;
mod multihead;
mod norm;
mod optimizer;
mod rotary;
mod rule;

pub use attention::{Mask, attention};
pub use cache::KvCache;
pub use clip::clip_grad_norm;
pub use conv::{Conv1d, Conv2d};
pub use dropout::Dropout;
pub use embedding::Embedding;
pub use init::Init;
pub use linear::Linear;
pub use loss::{binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, mse_loss};
pub use multihead::MultiheadAttention;
pub use norm::{BatchNorm, LayerNorm, RmsNorm};
pub use optimizer::{Adam, AdamW, Optimizer, Sgd};
pub use rotary::{rotary, rotary_from};
pub use rule::OptimizerRule;
