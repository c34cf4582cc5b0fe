//! The kernels that this process has loaded, and the choice of which sizes they take as constants.
//!
//! A kernel's text names its sizes, strides and scalars as numbers. The first few plans that need a text get copies
//! in which all of them are constants. After that, a number that has varied is a parameter, so that a new sequence
//! length or a new scalar compiles nothing.

use super::codegen::{PRELUDE, Source};
use super::driver::{Function, Gpu};
use super::{Result, nvrtc};
use crate::storage::cache::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{LazyLock, Mutex};

const MAX_SPECIALIZED_PLANS: usize = 3;

/// For each number, its value, or `None` if it is a parameter.
pub(super) type Constants = Vec<Option<i64>>;

#[derive(Default)]
struct Variants {
    functions: FxHashMap<Constants, Function>,
    /// The values that all uses of the text have shared.
    common: Option<Constants>,
    plan_count: usize,
}

static KERNELS: LazyLock<Mutex<FxHashMap<String, Variants>>> = LazyLock::new(Mutex::default);

impl Variants {
    fn choose_constants(&mut self, numbers: &[i64]) -> Constants {
        let exact = Constants::from_iter(numbers.iter().copied().map(Some));
        let common = self.common.get_or_insert_with(|| exact.clone());
        common
            .iter_mut()
            .zip(&exact)
            .for_each(|(common, exact)| _ = common.take_if(|value| Some(*value) != *exact));
        if self.plan_count < MAX_SPECIALIZED_PLANS || self.functions.contains_key(&exact) {
            exact
        } else {
            common.clone()
        }
    }
}

/// The function for each source. Those that are new are compiled as one module.
pub(super) fn load_kernels(sources: &[&Source]) -> Result<Vec<(Function, Constants)>> {
    let mut kernels = lock(&KERNELS);
    let mut choices = vec![];
    let mut missing = vec![];
    let mut missing_keys = FxHashSet::default();
    for (index, source) in sources.iter().enumerate() {
        let variants = kernels.entry(source.text.clone()).or_default();
        let constants = choices.push_mut(variants.choose_constants(&source.numbers));
        if !variants.functions.contains_key(constants)
            && missing_keys.insert((&source.text, constants.clone()))
        {
            missing.push(index);
        }
    }
    if !missing.is_empty() {
        let names = || (0..missing.len()).map(|position| format!("kernel{position}"));
        let definitions = names()
            .zip(&missing)
            .map(|(name, &index)| sources[index].define(&name, &choices[index]));
        let gpu = Gpu::get()?;
        let cubin = nvrtc::compile(
            &String::from_iter([PRELUDE.to_owned()].into_iter().chain(definitions)),
            gpu.architecture,
        )?;
        // SAFETY: NVRTC has written the cubin, and the disk cache checks its digest.
        let functions = unsafe { gpu.lock()?.load_module(&cubin, names()) }?;
        let mut counted = FxHashSet::default();
        for (&index, function) in missing.iter().zip(functions) {
            let variants = kernels.entry(sources[index].text.clone()).or_default();
            variants.functions.insert(choices[index].clone(), function);
            variants.plan_count += usize::from(counted.insert(&sources[index].text));
        }
    }
    Ok(Vec::from_iter(sources.iter().zip(choices).map(
        |(source, constants)| (kernels[&source.text].functions[&constants], constants),
    )))
}
