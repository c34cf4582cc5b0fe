//! Modules in safetensors files, under PyTorch's names.

use super::entries::{EntryCollector, RenamedArrays, save_entries};
use super::error::Result;
use super::reader::ArrayReader;
use super::settings::{SettingReader, SettingWriter};
use crate::backend::{AnyBuffer, Heap};
#[cfg(feature = "cuda")]
use crate::cuda::Cuda;
use crate::element::{Element, with_dtype};
use crate::module::{Module, State, Visitor};
use crate::shape::Shape;
use crate::storage::UntypedBuffer;
use crate::tensor::{AnyTensor, Tensor};
use std::path::Path;

/// Saving and loading any [`Module`] on the heap. A tensor's name is the path of fields to it, such as
/// `blocks.0.norm.weight`, so the file is a `state_dict` of the PyTorch model that has the same fields.
///
/// Settings, such as a number or a string, and the state of a [`Random`](crate::Random) go into the file's
/// metadata. The hyperparameters of the built-in layers and optimisers, and the training mode, are not saved.
///
/// ```
/// # use shapewise::{nn::{Init, Linear}, prelude::*};
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("layer.safetensors");
/// let trained: Linear<dim![3], dim![2]> = Linear::new(&Init::seeded(1));
/// trained.save(&path)?;
///
/// let mut layer: Linear<dim![3], dim![2]> = Linear::new(&Init::blank());
/// layer.load(&path)?;
/// assert_eq!(layer.weight, trained.weight);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Checkpoint: Module {
    /// Writes every tensor and setting. The file is replaced only once it is complete. Equal modules give equal bytes.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let entries = EntryCollector::<true>::collect_entries(self)?;
        save_entries(
            &entries,
            SettingWriter::collect_metadata(self),
            path.as_ref(),
        )
    }

    /// Replaces every tensor by the file's, and each setting that the file has. `path` may also be the index or the
    /// directory of a sharded checkpoint. Floats and integers of another width are converted, unless that overflows.
    ///
    /// If any tensor is missing, extra or of another shape, the error lists them all. After any error, nothing has
    /// changed.
    fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.load_from(&ArrayReader::open(path)?, Some)
    }

    /// [`load`](Self::load) from an open file. `rename` gives the model's name for each of the file's, or
    /// `None` to skip that array or setting.
    ///
    /// ```
    /// # use shapewise::{io::{ArrayReader, ArrayWriter, Format}, nn::RmsNorm, prelude::*};
    /// # let mut bytes = vec![];
    /// # ArrayWriter::new().add("norm.weight", &tensor![3f32]).write(&mut bytes, Format::Safetensors)?;
    /// let mut norm = RmsNorm::<One>::new();
    /// norm.load_from(&ArrayReader::from_bytes(bytes)?, |name| Some(name.strip_prefix("norm.")?.into()))?;
    /// assert_eq!(norm.weight, [3.0]);
    /// # Ok::<(), shapewise::io::FileError>(())
    /// ```
    fn load_from(
        &mut self,
        file: &ArrayReader,
        rename: impl Fn(String) -> Option<String>,
    ) -> Result<()> {
        load_module(self, file, &rename, true).map(drop)
    }

    /// Like [`load`](Self::load), but missing and extra tensors are reported, and are not errors. It is PyTorch's
    /// `strict=False`, so a tensor of another shape is still an error.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("body.safetensors");
    /// (tensor![1.0],).save(&path)?;
    /// let mut model = (tensor![0.0], tensor![5.0]);
    /// assert_eq!(model.load_partial(&path)?.missing_keys, ["1"]);
    /// assert_eq!(model, (tensor![1.0], tensor![5.0]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "strict")]
    fn load_partial(&mut self, path: impl AsRef<Path>) -> Result<LoadReport> {
        self.load_partial_from(&ArrayReader::open(path)?, Some)
    }

    /// [`load_partial`](Self::load_partial) from an open file, with `rename` as in [`load_from`](Self::load_from).
    ///
    /// ```
    /// # use shapewise::{io::{ArrayReader, ArrayWriter, Format}, nn::RmsNorm, prelude::*};
    /// # let mut bytes = vec![];
    /// # ArrayWriter::new().add("norm.weight", &tensor![3f32]).add("norm.bias", &tensor![1f32]).write(&mut bytes, Format::Safetensors)?;
    /// let file = ArrayReader::from_bytes(bytes)?;
    /// let report = RmsNorm::<One>::new().load_partial_from(&file, |name| Some(name.strip_prefix("norm.")?.into()))?;
    /// assert_eq!(report.unexpected_keys, ["norm.bias"]);
    /// # Ok::<(), shapewise::io::FileError>(())
    /// ```
    fn load_partial_from(
        &mut self,
        file: &ArrayReader,
        rename: impl Fn(String) -> Option<String>,
    ) -> Result<LoadReport> {
        load_module(self, file, &rename, false)
    }
}

impl<M: Module> Checkpoint for M {}

/// [`Checkpoint`] for a module on the GPU, through a copy on the host. The files are the same.
///
/// ```no_run
/// # use shapewise::{io::CudaCheckpoint, nn::{Init, Linear}, prelude::*};
/// let mut layer: Linear<dim![3], dim![2], Cuda> = Linear::new(&Init::blank());
/// layer.load("layer.safetensors")?;
/// layer.save("copy.safetensors")?;
/// # Ok::<(), shapewise::io::FileError>(())
/// ```
#[cfg(feature = "cuda")]
pub trait CudaCheckpoint: Module<Cuda, On<Heap>: Module<On<Cuda> = Self>> {
    /// [`Checkpoint::save`]. It writes nothing if an op that computed a tensor has failed.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Checkpoint::save(&self.try_to::<Heap>()?, path)
    }

    /// [`Checkpoint::load`].
    fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        CudaCheckpoint::load_from(self, &ArrayReader::open(path)?, Some)
    }

    /// [`Checkpoint::load_from`].
    fn load_from(
        &mut self,
        file: &ArrayReader,
        rename: impl Fn(String) -> Option<String>,
    ) -> Result<()> {
        let mut copy = self.try_to::<Heap>()?;
        Checkpoint::load_from(&mut copy, file, rename)?;
        *self = copy.try_to::<Cuda>()?;
        Ok(())
    }
}

#[cfg(feature = "cuda")]
impl<M: Module<Cuda, On<Heap>: Module<On<Cuda> = M>>> CudaCheckpoint for M {}

/// What [`Checkpoint::load_partial`] did not load. It omits the names that `rename` skipped.
///
/// ```
/// # use shapewise::prelude::*;
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("model.safetensors");
/// (7u32, tensor![1.0]).save(&path)?;
/// let report = (0u32, 0u32).load_partial(&path)?;
/// assert_eq!(report.unexpected_keys, ["1"]);
/// assert_eq!(report.missing_settings, ["1"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadReport {
    /// The model's tensors that the file lacks. They keep their values.
    pub missing_keys: Vec<String>,
    /// The file's arrays that the model lacks, under the file's names.
    pub unexpected_keys: Vec<String>,
    /// The model's settings and seeds that the file lacks. They keep their values.
    pub missing_settings: Vec<String>,
    /// The file's settings and seeds that the model lacks, after renaming.
    pub unexpected_settings: Vec<String>,
}

fn load_module(
    module: &mut impl Module,
    file: &ArrayReader,
    rename: &dyn Fn(String) -> Option<String>,
    is_strict: bool,
) -> Result<LoadReport> {
    let arrays = RenamedArrays::new(file, rename);
    let create_reader = || SettingReader::new(file, &arrays.file_names, rename);

    // Every step that can fail runs on a copy. The settings come first, as they size an optimiser's state.
    let mut trial_copy = module.snapshot();
    let mut settings = create_reader();
    trial_copy.visit_mut(&mut settings);
    let entries = EntryCollector::<true>::collect_entries(&trial_copy)?;
    let mut matching = arrays.match_entries(&entries, is_strict)?;
    matching.errors.append(&mut settings.errors);
    if is_strict {
        matching.errors.append(&mut settings.length_errors);
    }
    let tensors = arrays.read_tensors(&entries, &matching)?;

    module.visit_mut(&mut create_reader());
    module.visit_mut(&mut TensorAssigner(tensors.into_iter()));
    Ok(LoadReport {
        missing_keys: matching.missing,
        unexpected_keys: matching.unexpected,
        unexpected_settings: settings.list_unread_paths(),
        missing_settings: settings.missing,
    })
}

struct TensorAssigner(std::vec::IntoIter<Option<AnyTensor>>);

impl TensorAssigner {
    /// It is not generic, so users' crates do not compile it for each shape.
    fn replace(&mut self, buffer: &mut dyn AnyBuffer) {
        match self.0.next() {
            Some(None) => {}
            Some(Some(array)) if array.sizes() == *buffer.layout().sizes() => {
                buffer.replace(to_untyped(&array))
            }
            _ => panic!("load: `Module::visit` and `Module::visit_mut` yielded different tensors"),
        }
    }
}

fn to_untyped(array: &AnyTensor) -> UntypedBuffer {
    with_dtype!(array.dtype(), T => UntypedBuffer::new(array.buffer::<T>().expect("`T` is the array's dtype")))
}

impl<'a> Visitor<'a, Heap> for TensorAssigner {
    fn tensor_mut<S: Shape, T: Element>(&mut self, tensor: &mut Tensor<S, T>) {
        self.replace(&mut tensor.0);
    }

    fn state<S: Shape, T: Element>(&mut self, state: &State<S, T>) {
        state.change(|tensor| self.replace(&mut tensor.0));
    }

    fn seed(&mut self, _: &State<(), u64>) {}
}
