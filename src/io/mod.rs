//! `.npy`, `.npz` and `.safetensors` files.
//!
//! ```
//! # use shapewise::{io, prelude::*};
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("x.npy");
//! dims! { Row }
//! io::save_npy(&path, &tensor![[1.0f32, 2.0], [3.0, 4.0]].t())?;
//! let x: Tensor<shape![Row, 2]> = io::load(&path)?;
//! assert_eq!(x, [[1.0, 3.0], [2.0, 4.0]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "safetensors")]
mod checkpoint;
mod decode;
#[cfg(feature = "npy")]
mod descriptor;
#[cfg(feature = "safetensors")]
mod entries;
mod error;
#[cfg(feature = "npy")]
mod literal;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npy")]
mod npz;
#[cfg(feature = "onnx")]
mod onnx;
#[cfg(feature = "safetensors")]
mod optimizer;
mod overflow;
mod reader;
mod replace;
#[cfg(feature = "safetensors")]
mod safetensors;
#[cfg(feature = "safetensors")]
mod settings;
#[cfg(feature = "safetensors")]
mod shards;
mod source;
mod temporary;
mod traits;
mod writer;

#[cfg(all(feature = "safetensors", feature = "cuda"))]
pub use checkpoint::CudaCheckpoint;
#[cfg(feature = "safetensors")]
pub use checkpoint::{Checkpoint, LoadReport};
pub use error::{ErrorKind, FileError};
#[cfg(feature = "onnx")]
pub use onnx::OnnxExport;
pub use reader::{ArrayReader, load, load_cast};
pub use traits::{Load, Save};
pub use writer::{ArrayWriter, Format};
#[cfg(feature = "npy")]
pub use writer::{save_npy, write_npy};
