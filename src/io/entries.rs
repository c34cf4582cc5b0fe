//! A module's tensors by name, and how they are matched to the arrays of a file.

use super::error::{Result, fail};
use super::overflow::check_overflow;
use super::reader::ArrayReader;
use super::writer::{ArrayWriter, Format};
use crate::backend::{AnyBuffer, Heap};
use crate::element::{DType, Element, Primitive, with_dtype};
use crate::module::{Module, Path as FieldPath, State, Visitor, follow_path};
use crate::shape::Shape;
use crate::tensor::{AnyTensor, Tensor};
use num_complex::Complex64;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

/// One tensor of a module.
pub(super) struct Entry {
    pub name: String,
    pub tensor: AnyTensor,
    /// Its other names, from `#[module(tied(..))]`.
    aliases: Vec<String>,
    is_optional: bool,
}

impl Entry {
    pub(super) fn new(name: String, tensor: AnyTensor) -> Self {
        Self {
            name,
            tensor,
            aliases: vec![],
            is_optional: false,
        }
    }

    fn list_names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.aliases)
    }
}

/// Collects the tensors of a module: all of them if `ALL` is true, and otherwise only the trainable ones.
#[derive(Default)]
pub(super) struct EntryCollector<const ALL: bool> {
    path: FieldPath,
    list: EntryList,
}

/// The part of the collector that is not generic, which users' crates therefore do not compile.
#[derive(Default)]
struct EntryList {
    is_in_optional: bool,
    entries: Vec<Entry>,
    /// Each alias, and the name of its tensor.
    ties: Vec<(String, String)>,
    /// The name of the first tensor with a custom element type, which no file format supports.
    custom_name: Option<String>,
}

impl<'a, const ALL: bool> Visitor<'a, Heap> for EntryCollector<ALL> {
    const SEES_FROZEN: bool = ALL;

    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T>) {
        if ALL || T::DTYPE.is_some_and(|dtype| get_category(dtype) == Category::Float) {
            self.list.add_entry(&self.path, &tensor.0);
        }
    }

    fn state<S: Shape, T: Element>(&mut self, state: &State<S, T>) {
        if ALL {
            self.tensor(&state.get());
        }
    }

    fn seed(&mut self, _: &State<(), u64>) {}

    fn tie(&mut self, alias: &'static str, name: &'static str) {
        if ALL {
            self.list
                .ties
                .push((self.path.join(alias), self.path.join(name)));
        }
    }

    fn within_optional(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.list.is_in_optional, true);
        visit(self);
        self.list.is_in_optional = outer;
    }

    follow_path!();
}

impl<const ALL: bool> EntryCollector<ALL> {
    pub(super) fn collect_entries(module: &impl Module) -> Result<Vec<Entry>> {
        let mut collector = Self::default();
        module.visit(&mut collector);
        collector.list.into_entries()
    }
}

impl EntryList {
    fn add_entry(&mut self, path: &FieldPath, buffer: &dyn AnyBuffer) {
        let name = path.0.clone();
        let elements = buffer.to_untyped();
        let Some(dtype) = elements.element().dtype else {
            self.custom_name.get_or_insert(name);
            return;
        };
        let tensor = with_dtype!(dtype, T => AnyTensor::new(elements.typed::<T>()));
        self.entries.push(Entry {
            is_optional: self.is_in_optional,
            ..Entry::new(name, tensor)
        });
    }

    fn into_entries(mut self) -> Result<Vec<Entry>> {
        if let Some(name) = self.custom_name {
            return fail!(
                Unsupported,
                "{name:?} holds custom numbers, which a file cannot"
            );
        }
        for (alias, name) in self.ties {
            match self.entries.iter_mut().find(|entry| entry.name == name) {
                Some(entry) => entry.aliases.push(alias),
                None => {
                    return fail!(
                        Unsupported,
                        "{alias:?} is tied to {name:?}, but the module has no tensor of that name"
                    );
                }
            }
        }
        let mut names = HashSet::new();
        let mut all_names = self.entries.iter().flat_map(Entry::list_names);
        if let Some(name) = all_names.find(|name| !names.insert(*name)) {
            return fail!(Unsupported, "the module has two tensors named {name:?}");
        }
        drop(all_names);
        Ok(self.entries)
    }
}

/// A checkpoint converts between the element types of one category.
#[derive(PartialEq)]
enum Category {
    Bool,
    Integer,
    Float,
    Complex,
}

fn get_category(dtype: DType) -> Category {
    use DType::*;
    match dtype {
        Bool => Category::Bool,
        I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => Category::Integer,
        F16 | Bf16 | F32 | F64 => Category::Float,
        Complex32 | Complex64 => Category::Complex,
    }
}

/// Writes a tied tensor under each of its names, as a PyTorch `state_dict` has it.
pub(super) fn save_entries(
    entries: &[Entry],
    metadata: BTreeMap<String, String>,
    path: &Path,
) -> Result<()> {
    let mut writer = ArrayWriter::new();
    for entry in entries {
        for name in entry.list_names() {
            writer.add(name, &entry.tensor);
        }
    }
    for (key, text) in metadata {
        writer.metadata(key, text);
    }
    writer
        .metadata("format", "pt")
        .save(path, Format::Safetensors)
}

/// The arrays of a file, under the module's names.
pub(super) struct RenamedArrays<'a> {
    file: &'a ArrayReader,
    /// The file's name for each array, by the module's name for it.
    pub file_names: HashMap<String, String>,
    /// The file's names for the arrays that `rename` did not skip.
    included: Vec<&'a str>,
}

/// How the entries of a module correspond to the arrays of a file.
#[derive(Default)]
pub(super) struct Matching<'a> {
    /// For each entry, the file's names for it: several for a tied tensor, and none for a missing one.
    sources: Vec<Vec<&'a str>>,
    pub missing: Vec<String>,
    pub unexpected: Vec<String>,
    pub errors: Vec<String>,
}

impl<'a> RenamedArrays<'a> {
    pub(super) fn new(file: &'a ArrayReader, rename: &dyn Fn(String) -> Option<String>) -> Self {
        let mut file_names = HashMap::new();
        let mut included = vec![];
        for file_name in file.names() {
            if let Some(name) = rename(file_name.into()) {
                file_names.entry(name).or_insert_with(|| file_name.into());
                included.push(file_name);
            }
        }
        // `safetensors.torch.save_model` writes one of the tensors that share memory, and records each of the
        // others in the metadata as `omitted name: written name`.
        for (omitted_name, file_name) in file.metadata() {
            if file.contains(&file_name)
                && let Some(name) = rename(omitted_name)
            {
                file_names.entry(name).or_insert(file_name);
            }
        }
        Self {
            file,
            file_names,
            included,
        }
    }

    /// With `is_strict`, missing and unexpected arrays are errors too.
    pub(super) fn match_entries(&self, entries: &[Entry], is_strict: bool) -> Result<Matching<'_>> {
        let mut matching = Matching::default();
        for entry in entries {
            let sources = entry
                .list_names()
                .filter_map(|name| self.file_names.get(name));
            let mut sources: Vec<_> = sources.map(String::as_str).collect();
            sources.dedup();
            matching.sources.push(sources);
        }
        let used: HashSet<_> = matching.sources.iter().flatten().collect();
        for &file_name in self
            .included
            .iter()
            .filter(|file_name| !used.contains(file_name))
        {
            matching.unexpected.push(file_name.into());
            matching
                .errors
                .extend(is_strict.then(|| format!("{file_name:?} is extra")));
        }
        for (entry, sources) in entries.iter().zip(&matching.sources) {
            let name = &entry.name;
            if sources.is_empty() && !entry.is_optional {
                matching.missing.push(name.clone());
                matching
                    .errors
                    .extend(is_strict.then(|| format!("{name:?} is missing")));
            }
            for source in sources {
                let (dtype, sizes) = self.file.describe(source)?;
                let expected_dtype = entry.tensor.dtype();
                let expected_sizes = entry.tensor.sizes();
                if sizes != expected_sizes {
                    matching.errors.push(format!(
                        "{name:?} has the shape {sizes:?}, not {expected_sizes:?}"
                    ));
                } else if get_category(dtype) != get_category(expected_dtype) {
                    matching
                        .errors
                        .push(format!("{name:?} holds {dtype}, not {expected_dtype}"));
                }
            }
        }
        Ok(matching)
    }

    /// The new value of each entry, or `None` if the file lacks it. It fails if `matching` has errors.
    pub(super) fn read_tensors(
        &self,
        entries: &[Entry],
        matching: &Matching,
    ) -> Result<Vec<Option<AnyTensor>>> {
        if !matching.errors.is_empty() {
            return fail!(
                Mismatch,
                "it does not fit the model: {}",
                matching.errors.join("; ")
            )
            .map_err(|error| error.in_file(self.file.path()));
        }
        // Entries that are read from the same array share its memory.
        let mut converted = HashMap::<_, AnyTensor>::new();
        let mut tensors = vec![];
        for (entry, sources) in entries.iter().zip(&matching.sources) {
            let Some((&source, duplicates)) = sources.split_first() else {
                tensors.push(None);
                continue;
            };
            let dtype = entry.tensor.dtype();
            let tensor = match converted.get(&(source, dtype)) {
                Some(tensor) => tensor.clone(),
                None => self.read_converted(source, dtype)?,
            };
            for duplicate in duplicates {
                if !have_equal_elements(&tensor, &self.read_converted(duplicate, dtype)?) {
                    return fail!(
                        Mismatch,
                        "{source:?} and {duplicate:?} are tied in the model, but differ in the file"
                    )
                    .map_err(|error| error.in_file(self.file.path()));
                }
            }
            converted.insert((source, dtype), tensor.clone());
            tensors.push(Some(tensor));
        }
        Ok(tensors)
    }

    fn read_converted(&self, file_name: &str, dtype: DType) -> Result<AnyTensor> {
        let array: AnyTensor = self.file.get(file_name)?;
        check_overflow(&array, dtype)
            .map_err(|error| error.in_array(file_name).in_file(self.file.path()))?;
        Ok(convert_within_category(&array, dtype))
    }
}

/// Casts `array` to another type of its category.
fn convert_within_category(array: &AnyTensor, dtype: DType) -> AnyTensor {
    match dtype {
        _ if dtype == array.dtype() => array.clone(),
        DType::F16 => array.cast::<half::f16>(),
        DType::Bf16 => array.cast::<half::bf16>(),
        DType::F32 => array.cast::<f32>(),
        DType::F64 => array.cast::<f64>(),
        _ if get_category(dtype) == Category::Complex => convert_through::<Complex64>(array, dtype),
        // A `u64` above `i64::MAX` fits no other integer type, so `check_overflow` has rejected it.
        _ => convert_through::<i64>(array, dtype),
    }
}

/// For rare conversions: two plain loops compile much faster than a vectorised kernel for each pair of types.
#[cold]
fn convert_through<Wide: Primitive>(array: &AnyTensor, dtype: DType) -> AnyTensor {
    let mut wide: Vec<Wide> = vec![];
    with_dtype!(array.dtype(), T => for &element in array.read::<T>().iter() {
        wide.push(Wide::from_primitive(element));
    });
    with_dtype!(dtype, T => AnyTensor::from_vec(&array.sizes(), wide.iter().map(|&element| T::from_primitive(element)).collect()))
        .expect("the element count is unchanged")
}

/// Whether two arrays of one shape and element type are equal, where NaN equals NaN.
#[allow(clippy::eq_op)]
fn have_equal_elements(left: &AnyTensor, right: &AnyTensor) -> bool {
    with_dtype!(left.dtype(), T => {
        let mut pairs = left.read::<T>().iter().zip(right.read::<T>().iter());
        pairs.all(|(left, right)| left == right || left != left && right != right)
    })
}
