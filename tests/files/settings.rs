//! The parts of a checkpoint that are not parameters: settings, containers, enums and optimisers.

use shapewise::io::{ArrayReader, ArrayWriter, ErrorKind, FileError, Format};
use shapewise::nn::{BatchNorm, Dropout, Init, LayerNorm, Linear, RmsNorm};
use shapewise::prelude::*;
use shapewise::{Converter, Visitor, f16};

type Row<B = Heap> = Tensor<(Dyn,), f32, B>;

fn save_bytes(module: &impl Module) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    module.save(&path).unwrap();
    std::fs::read(path).unwrap()
}

fn transfer(source: &impl Module, target: &mut impl Module) -> Result<(), FileError> {
    target.load_from(&ArrayReader::from_bytes(save_bytes(source)).unwrap(), Some)
}

fn load_metadata(target: &mut impl Module, entries: &[(&str, &str)]) -> Result<(), FileError> {
    let mut writer = ArrayWriter::new();
    for &(key, text) in entries {
        writer.metadata(key, text);
    }
    let mut bytes = vec![];
    writer.write(&mut bytes, Format::Safetensors).unwrap();
    target.load_from(&ArrayReader::from_bytes(bytes).unwrap(), Some)
}

#[derive(Clone, Debug, Default, PartialEq, Module)]
enum Schedule {
    #[default]
    Constant,
    Step(u32, f32),
    Cosine {
        warmup: Option<usize>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Module)]
struct Progress {
    integers: (u64, i64, i8),
    floats: (f64, f32, f16, [f64; 2]),
    flags: (bool, char),
    name: String,
    width: Option<Dyn>,
    nested: Option<Option<Vec<u8>>>,
    history: Vec<(usize, Schedule)>,
    schedule: Schedule,
}

fn create_progress() -> Progress {
    Progress {
        integers: (u64::MAX, i64::MIN, -1),
        floats: (0.1 + 0.2, 1e-45, f16::MAX, [f64::NEG_INFINITY, -0.0]),
        flags: (true, '\0'),
        name: "größe \"1\"\n".into(),
        width: Some(Dyn(768)),
        nested: Some(None),
        history: (0..12)
            .map(|epoch| (epoch, Schedule::Step(7, epoch as f32 / 3.0)))
            .collect(),
        schedule: Schedule::Cosine { warmup: Some(100) },
    }
}

#[test]
fn every_setting_is_restored_from_every_starting_value() {
    let other = Progress {
        nested: Some(Some(vec![1, 2])),
        history: vec![(1, Schedule::Constant)],
        ..Progress::default()
    };
    let values = [Progress::default(), create_progress(), other];
    for source in &values {
        for mut target in values.clone() {
            transfer(source, &mut target).unwrap();
            // `Debug` distinguishes -0.0 from 0.0.
            assert_eq!(format!("{target:?}"), format!("{source:?}"));
        }
    }
}

#[test]
fn a_file_without_a_setting_leaves_it_unchanged() {
    let mut progress = create_progress();
    load_metadata(
        &mut progress,
        &[("value:name", "new"), ("value:removed", "1")],
    )
    .unwrap();
    assert_eq!(
        progress,
        Progress {
            name: "new".into(),
            ..create_progress()
        }
    );
}

#[test]
fn an_invalid_setting_is_an_error_and_changes_nothing() {
    for (key, text, cause) in [
        ("value:integers.2", "128", "not a valid i8"),
        ("value:floats.1", "1e39", "not a valid f32"),
        ("value:floats.2", "65536.0", "not a valid"),
        ("value:flags.0", "1", "not a valid bool"),
        ("option:width", "2", "not a valid length"),
        ("length:history", "99999999999999", "not a valid length"),
        ("length:history", "13", r#""history.12.0" is missing"#),
        ("variant:schedule", "Linear", r#"the variant "Linear""#),
        ("variant:schedule", "Step", r#""schedule.0" is missing"#),
    ] {
        let mut progress = create_progress();
        let error =
            load_metadata(&mut progress, &[("value:name", "new"), (key, text)]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(progress, create_progress());
    }
}

#[derive(Module)]
enum Branch<B: Backend = Heap> {
    Identity,
    Add(Row<B>),
    Multiply(Row<B>),
}

#[test]
fn a_different_architecture_is_an_error() {
    let add = || Branch::Add(ones([2]));
    for (source, mut target) in [
        (vec![add()], vec![Branch::Multiply(ones([2]))]),
        (vec![add()], vec![Branch::Identity]),
        (vec![Branch::Identity], vec![add()]),
        (vec![add()], vec![add(), add()]),
        (vec![add()], vec![]),
    ] {
        assert_eq!(
            transfer(&source, &mut target).unwrap_err().kind(),
            ErrorKind::Mismatch
        );
    }
    let dropout = Some(Dropout::<Heap>::new(0.5, &Init::blank()));
    let error = transfer(&dropout, &mut None::<Dropout>).unwrap_err();
    assert!(error.to_string().contains("cannot add or remove layers"));
}

#[test]
fn built_in_hyperparameters_and_the_mode_come_from_the_code() {
    let init = &Init::seeded(0);
    let mut model = (
        LayerNorm::<One>::new(),
        RmsNorm::<One>::new(),
        BatchNorm::<One>::new(),
        Dropout::<Heap>::new(0.5, init),
        Linear::<One, One>::new(init).without_bias(),
    );
    let bytes = save_bytes(&model);
    let metadata = ArrayReader::from_bytes(bytes.clone()).unwrap().metadata();
    assert!(metadata.keys().eq(["format", "seed:3.random"]));
    model.0.eps = 1.0;
    model.2.momentum = 1.0;
    model.eval();
    model
        .load_from(&ArrayReader::from_bytes(bytes).unwrap(), Some)
        .unwrap();
    assert_eq!(
        (model.0.eps, model.2.momentum, model.2.mode.is_training),
        (1.0, 1.0, false)
    );
}

#[test]
fn equal_modules_save_equal_bytes() {
    let module = (
        create_progress(),
        vec![Dropout::<Heap>::new(0.5, &Init::seeded(0)); 4],
    );
    let expected = save_bytes(&module);
    for _ in 0..5 {
        drop(module.clone());
        assert_eq!(save_bytes(&module), expected);
        assert_eq!(save_bytes(&module.snapshot()), expected);
    }
}

type Parameters = (Row, Tensor<(Dyn,), f64>);

fn train(state: &mut (Parameters, Adam), step_count: usize) {
    for _ in 0..step_count {
        let gradients = state.0.clone();
        state.1.step(&mut state.0, &gradients);
    }
}

fn create_state(learning_rate: f64, step_count: usize) -> (Parameters, Adam) {
    let mut state = (
        (randn([5], 1), vec![1.0, -2.0].into()),
        Adam::new(learning_rate),
    );
    train(&mut state, step_count);
    state
}

#[test]
fn an_optimiser_inside_a_module_resumes_exactly() {
    for (saved_steps, earlier_steps) in [(0, 0), (0, 2), (3, 0), (3, 2)] {
        let mut resumed = create_state(0.5, earlier_steps);
        transfer(&create_state(0.1, saved_steps), &mut resumed).unwrap();
        train(&mut resumed, 2);
        assert_eq!(resumed.0, create_state(0.1, saved_steps + 2).0);
    }
}

#[test]
fn an_optimiser_saved_without_metadata_still_loads() {
    // Version 0.1.0 wrote these arrays, and no settings.
    let schedule = tensor![0.25f64, 3.0, 0.0, 0.0];
    let velocity = tensor![2.0f32];
    let mut bytes = vec![];
    ArrayWriter::new()
        .add("schedule", &schedule)
        .add("singles.0", &velocity)
        .write(&mut bytes, Format::Safetensors)
        .unwrap();
    let mut sgd = Sgd::new(1.0).momentum(0.5);
    sgd.load_from(&ArrayReader::from_bytes(bytes).unwrap(), Some)
        .unwrap();
    let mut weight = zeros([1]);
    sgd.step(&mut weight, &ones([1]));
    assert_eq!((weight[[0]], sgd.steps()), (-0.5, 4));
}

#[test]
fn the_state_of_another_optimiser_is_an_error() {
    let mut sgd = Sgd::new(1.0).momentum(0.5);
    let error = transfer(&create_state(0.1, 1).1, &mut sgd).unwrap_err();
    assert!(error.to_string().contains("momentum_buffer"));
    assert_eq!((sgd.learning_rate(), sgd.steps()), (1.0, 0));
}

#[test]
fn differing_learning_rates_or_step_counts_are_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("sgd.safetensors");
    let model = vec![ones([1]), ones([1])];
    for (values, cause) in [
        ([0.1, 0.2, 3.0, 3.0], "one learning rate"),
        ([0.1, 0.1, 3.0, 4.0], "one step count"),
        ([-0.1, -0.1, 3.0, 3.0], "at least 0"),
    ] {
        let values = values.map(Tensor::<(), f64>::scalar);
        let mut writer = ArrayWriter::new();
        for (name, value) in [
            "param_groups.0.lr",
            "param_groups.1.lr",
            "state.0.step",
            "state.1.step",
        ]
        .into_iter()
        .zip(&values)
        {
            writer.add(name, value);
        }
        writer.save(&path, Format::Safetensors).unwrap();
        let mut sgd = Sgd::new(1.0);
        let error = sgd.load_for(&model, &path).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!((sgd.learning_rate(), sgd.steps()), (1.0, 0));
    }
}

#[test]
fn hyperparameters_that_pytorch_rejects_panic() {
    let cases: [fn(); _] = [
        || _ = Sgd::new(-0.1),
        || _ = Adam::new(f64::NAN),
        || _ = Sgd::new(0.1).momentum(-0.1),
        || _ = Sgd::new(0.1).weight_decay(-0.1),
        || _ = Adam::new(0.1).betas(1.0, 0.5),
        || _ = Adam::new(0.1).betas(0.5, -0.1),
        || _ = Adam::new(0.1).eps(-0.1),
        || _ = Adam::new(0.1).weight_decay(-0.1),
        || Sgd::new(0.1).nesterov().step(&mut ones([1]), &ones([1])),
    ];
    for (index, case) in cases.into_iter().enumerate() {
        assert!(std::panic::catch_unwind(case).is_err(), "case {index}");
    }
    Sgd::new(0.1)
        .nesterov()
        .momentum(0.9)
        .step(&mut ones([1]), &ones([1]));
}

/// Has only the required methods, and gives its fields no names.
#[derive(Clone, Debug, PartialEq)]
struct HandWritten([u8; 3]);

impl<B: Backend> Module<B> for HandWritten {
    type On<To: Backend> = Self;

    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        self.0.iter().for_each(|field| field.visit(visitor));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        let [first, second, read_only] = &mut self.0;
        first.visit_mut(visitor);
        second.visit_mut(visitor);
        u8::visit(read_only, visitor);
    }

    fn convert<To: Backend>(&self, _: &mut impl Converter<B, To>) -> Self {
        self.clone()
    }
}

#[test]
fn a_hand_written_module_is_restored_or_an_error() {
    let mut module = HandWritten([0, 0, 3]);
    transfer(&HandWritten([1, 2, 3]), &mut module).unwrap();
    assert!(transfer(&HandWritten([4, 5, 6]), &mut module).is_err());
    assert_eq!(module, HandWritten([1, 2, 3]));
}

#[test]
fn a_hand_written_visitor_sees_every_setting() {
    struct Words(Vec<u64>);

    impl Visitor<'_, Heap> for Words {
        fn setting(&mut self, bits: u64) {
            self.0.push(bits);
        }
    }

    let mut module = (
        Schedule::Cosine { warmup: Some(7) },
        LayerNorm::<One>::new(),
    );
    let mut words = Words(vec![]);
    module.visit(&mut words);
    module.visit_mut(&mut words);
    assert_eq!(words.0, [2, 1, 7, 1e-5f64.to_bits()].repeat(2));
}
