//! An optimiser's state in a safetensors file.

use super::entries::{Entry, EntryCollector, RenamedArrays, save_entries};
use super::error::{Result, fail};
use super::reader::ArrayReader;
use crate::cpu::schedule;
use crate::element::DType;
use crate::layout::Sizes;
use crate::module::Module;
use crate::nn::{Optimizer, OptimizerRule};
use crate::shape::Dyn;
use crate::tensor::{AnyTensor, Tensor};
use std::collections::BTreeMap;
use std::path::Path;

/// The names are those of PyTorch's flattened optimiser state: `state.<parameter>.exp_avg`,
/// `state.<parameter>.step`, `param_groups.<parameter>.lr` and so on. Other settings are not saved.
impl<R: OptimizerRule> Optimizer<R> {
    /// Writes the state that it keeps for a model, its count of steps and its learning rate.
    pub fn save_for(&self, model: &impl Module, path: impl AsRef<Path>) -> Result<()> {
        save_entries(
            &self.collect_entries(model)?,
            BTreeMap::new(),
            path.as_ref(),
        )
    }

    /// Reads what [`save_for`](Self::save_for) wrote. After an error, nothing has changed.
    ///
    /// An optimiser has one learning rate and one count of steps, so a file in which those differ between parameters
    /// is an error.
    pub fn load_for(&mut self, model: &impl Module, path: impl AsRef<Path>) -> Result<()> {
        let mut loaded = Self {
            singles: vec![],
            doubles: vec![],
            ..self.clone()
        };
        let file = ArrayReader::open(path)?;
        let arrays = RenamedArrays::new(&file, &Some);
        let entries = loaded.collect_entries(model)?;
        let tensors = arrays.read_tensors(&entries, &arrays.match_entries(&entries, true)?)?;

        let mut steps = vec![];
        let mut rates = vec![];
        let state_count = self.rule.0.state_names().len();
        for (index, (entry, tensor)) in entries.iter().zip(tensors.iter().flatten()).enumerate() {
            // Each parameter has its state, then its step count, then its learning rate.
            match (index % (state_count + 2)).checked_sub(state_count) {
                None if tensor.dtype() == DType::F64 => loaded.doubles.push(tensor.to_vec().into()),
                None => loaded.singles.push(tensor.to_vec().into()),
                Some(0) => steps.push((entry.name.as_str(), tensor.to_vec()[0])),
                Some(_) => rates.push((entry.name.as_str(), tensor.to_vec()[0])),
            }
        }
        for (index, quantity, values) in [
            (schedule::RATE, "learning rate", rates),
            (schedule::STEPS, "step count", steps),
        ] {
            if let Some(value) =
                get_common_value(quantity, &values).map_err(|error| error.in_file(file.path()))?
            {
                loaded.schedule[[index]] = value;
            }
        }
        *self = loaded;
        Ok(())
    }

    /// Before the first step, the state is zeros.
    fn collect_entries(&self, model: &impl Module) -> Result<Vec<Entry>> {
        fn reshape_state<T: crate::element::Primitive>(
            flat: Option<&Tensor<(Dyn,), T>>,
            is_new: bool,
            sizes: Sizes,
        ) -> Result<AnyTensor> {
            match flat {
                Some(flat) if flat.len() == sizes.count() => {
                    Ok(AnyTensor::from_vec(&sizes, flat.to_vec())?)
                }
                None if is_new => Ok(AnyTensor::from_vec(
                    &sizes,
                    vec![T::from_bool(false); sizes.count()],
                )?),
                _ => fail!(Mismatch, "the optimiser has the state of another model"),
            }
        }
        let mut entries = vec![];
        let mut singles = self.singles.iter();
        let mut doubles = self.doubles.iter();
        let is_new = singles.len() + doubles.len() == 0;
        let get_schedule_entry =
            |index| AnyTensor::from(Tensor::<(), f64>::scalar(self.schedule[[index]]));
        for Entry {
            name,
            tensor: parameter,
            ..
        } in EntryCollector::<false>::collect_entries(model)?
        {
            for state_name in self.rule.0.state_names() {
                let tensor = match parameter.dtype() {
                    DType::F64 => reshape_state(doubles.next(), is_new, parameter.sizes())?,
                    _ => reshape_state(singles.next(), is_new, parameter.sizes())?,
                };
                entries.push(Entry::new(format!("state.{name}.{state_name}"), tensor));
            }
            entries.extend([
                Entry::new(
                    format!("state.{name}.step"),
                    get_schedule_entry(schedule::STEPS),
                ),
                Entry::new(
                    format!("param_groups.{name}.lr"),
                    get_schedule_entry(schedule::RATE),
                ),
            ]);
        }
        match singles.len() + doubles.len() {
            0 => Ok(entries),
            _ => fail!(Mismatch, "the optimiser has the state of another model"),
        }
    }
}

/// The value of `quantity` that every parameter has, or `None` if there are no parameters.
fn get_common_value(quantity: &str, values: &[(&str, f64)]) -> Result<Option<f64>> {
    let Some(&(first_name, first)) = values.first() else {
        return Ok(None);
    };
    if first.is_nan() || first < 0.0 {
        return fail!(
            Invalid,
            "the {quantity} must be at least 0, but {first_name:?} is {first}"
        );
    }
    match values.iter().find(|&&(_, value)| value != first) {
        None => Ok(Some(first)),
        Some((name, value)) => fail!(
            Mismatch,
            "an optimiser has one {quantity}, but {first_name:?} is {first} and {name:?} is {value}; use one optimiser for each parameter group"
        ),
    }
}
