//! Runs one op as a plan, which is cached by the op and the layouts of its operands.

use super::buffer::DeviceBuffer;
use crate::backend::{AnyBuffer, Target};
use crate::element::ElementType;
use crate::error::ShapeError;
use crate::ir::{Builder, DimExpr, Op, Origin, TensorType};
use crate::layout::{Layout, Sizes};
use crate::runtime::{Completion, Executable, Inputs, Options, Passes, Plan, RunError, Workspace};
use crate::shape::DimInfo;
use crate::storage::cache::lock;
use crate::storage::{Memory, PackedWeightCache};
use rustc_hash::FxHashMap;
use std::panic::Location;
use std::sync::{Arc, LazyLock, Mutex};

/// When there are more, all are dropped. Their kernels stay loaded, so a new plan takes only microseconds.
const MAX_PLANS: usize = 4096;

/// With the declared dims, for error messages.
pub(super) type Operand = (DeviceBuffer, &'static [DimInfo]);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    origin: Origin,
    inputs: Vec<(Layout, &'static ElementType)>,
    target_count: usize,
}

static PLANS: LazyLock<Mutex<FxHashMap<Key, Arc<Plan>>>> = LazyLock::new(Mutex::default);

pub(super) fn clear_plans() {
    lock(&PLANS).clear();
}

/// The targets of an update come first.
struct Operands<'a, 'b> {
    targets: &'a mut [&'b mut DeviceBuffer],
    others: Vec<Operand>,
}

impl Operands<'_, '_> {
    fn iter(&self) -> impl Iterator<Item = &DeviceBuffer> {
        self.targets
            .iter()
            .map(|target| &**target)
            .chain(self.others.iter().map(|(buffer, _)| buffer))
    }

    fn get(&self, input: usize) -> &DeviceBuffer {
        input
            .checked_sub(self.targets.len())
            .map_or_else(|| &*self.targets[input], |index| &self.others[index].0)
    }
}

impl Inputs for Operands<'_, '_> {
    fn get_address(&mut self, input: usize, is_overwritten: bool) -> *mut u8 {
        if is_overwritten {
            self.targets[input].as_mut_ptr()
        } else {
            self.get(input).as_ptr()
        }
    }

    fn get_packed_cache(&self, _: usize) -> Option<&PackedWeightCache> {
        None
    }

    fn get_memory(&self, input: usize) -> &Memory {
        self.get(input).0.memory()
    }
}

fn make_plan(key: &Key) -> Result<Plan, ShapeError> {
    let builder = Builder::new(&[]);
    let mut state = builder.lock();
    let inputs = Vec::from_iter(key.inputs.iter().enumerate().map(
        |(index, &(layout, element))| {
            let dims = layout.shape().iter().map(|&size| size.into()).collect();
            state
                .function
                .push(
                    Op::Input(index),
                    vec![],
                    [TensorType { element, dims }],
                    key.origin,
                )
                .output()
        },
    ));
    state.function.outputs = state
        .push(key.op.clone(), inputs, key.origin)
        .outputs()
        .collect();
    let replaced_inputs = (0..state.function.outputs.len())
        .map(|index| (index < key.target_count).then_some(index))
        .collect();
    let passes = Passes {
        constants: false,
        ..Passes::ALL
    };
    let options = Options {
        target: Target::Cuda,
        passes,
        ..Options::default()
    };
    let layouts = Vec::from_iter(key.inputs.iter().map(|&(layout, _)| layout));
    Executable::new(
        &state.function,
        &[],
        Arc::default(),
        replaced_inputs,
        options,
    )?
    .specialize(&[], &layouts, Arc::default())
}

/// Returns the results that are not written in place.
#[track_caller]
fn run(
    op: Op,
    dims: &'static [DimInfo],
    operands: &mut Operands,
    completion: Completion,
) -> Result<Vec<Option<DeviceBuffer>>, RunError> {
    let key = Key {
        op,
        origin: Origin {
            location: Location::caller(),
            dims,
        },
        inputs: operands
            .iter()
            .map(|buffer| (buffer.layout().rebased(), buffer.element()))
            .collect(),
        target_count: operands.targets.len(),
    };
    let result_count = key.target_count.max(1);
    let cached = lock(&PLANS).get(&key).cloned();
    let plan = match cached {
        Some(plan) => plan,
        None => {
            let plan = Arc::new(make_plan(&key)?);
            let mut plans = lock(&PLANS);
            if plans.len() >= MAX_PLANS {
                plans.clear();
            }
            plans.insert(key, plan.clone());
            plan
        }
    };
    let mut workspace = Workspace::default();
    // SAFETY: the operands are on the GPU, and have the layouts and the element types of the plan's key.
    unsafe { workspace.run(&plan, operands, completion) }?;
    // SAFETY: the plan has just run, and succeeded.
    let get_result = |index| DeviceBuffer(unsafe { workspace.get_result(&plan, index) });
    Ok((0..result_count)
        .map(|index| (!plan.is_in_place(index)).then(|| get_result(index)))
        .collect())
}

#[track_caller]
pub(super) fn try_compute(
    mut op: Op,
    others: Vec<Operand>,
    sizes: &Sizes,
    completion: Completion,
) -> Result<DeviceBuffer, RunError> {
    let (first_rank, dims) = others
        .first()
        .map_or((0, &[][..]), |(first, dims)| (first.layout().rank(), dims));
    op.complete(others.len(), [first_rank, sizes.rank()], &mut |axis| {
        DimExpr::from(sizes[axis])
    });
    let result = run(
        op,
        dims,
        &mut Operands {
            targets: &mut [],
            others,
        },
        completion,
    )?
    .remove(0)
    .expect("only an update is in place");
    assert!(
        result.layout().sizes() == sizes,
        "type inference gives {:?}, but the front end {sizes:?}",
        result.layout().sizes()
    );
    Ok(result)
}

#[track_caller]
pub(super) fn compute(op: Op, operands: Vec<Operand>, sizes: &Sizes) -> DeviceBuffer {
    match try_compute(op, operands, sizes, Completion::Defer) {
        Ok(result) => result,
        Err(failure) => failure.throw(),
    }
}

#[track_caller]
pub(super) fn update(
    op: Op,
    targets: &mut [&mut DeviceBuffer],
    dims: &'static [DimInfo],
    others: Vec<Operand>,
) {
    match run(
        op,
        dims,
        &mut Operands { targets, others },
        Completion::Defer,
    ) {
        Ok(results) => targets
            .iter_mut()
            .zip(results)
            .for_each(|(target, result)| result.into_iter().for_each(|result| **target = result)),
        Err(failure) => failure.throw(),
    }
}
