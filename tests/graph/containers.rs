//! Boxes, shared pointers and maps as fields of a module, and layers of run-time sizes.

use shapewise::io::ArrayReader;
use shapewise::nn::{Conv1d, Conv2d, Init, Linear, Mask, MultiheadAttention};
use shapewise::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

type Weight<B> = Tensor<shape![1], f32, B>;

#[derive(Module)]
enum Tree<B: Backend = Heap> {
    Leaf(Weight<B>),
    Branch(Box<Tree<B>>, Box<Tree<B>>),
}

impl<B: Backend> Tree<B> {
    fn sum(&self) -> Weight<B> {
        match self {
            Self::Leaf(weight) => weight.clone(),
            Self::Branch(left, right) => left.sum() + right.sum(),
        }
    }
}

#[derive(Module)]
struct Model<B: Backend = Heap> {
    tree: Tree<B>,
    shared: Arc<Weight<B>>,
    heads: HashMap<String, Weight<B>>,
    scales: BTreeMap<u32, f32>,
}

fn create_model(offset: f32) -> Model {
    let create_leaf = |value: f32| Box::new(Tree::Leaf(tensor![value + offset]));
    Model {
        tree: Tree::Branch(create_leaf(1.0), create_leaf(2.0)),
        shared: Arc::new(tensor![3.0 + offset]),
        heads: [("left", 4.0), ("right", 5.0)]
            .map(|(name, value)| (name.into(), tensor![value + offset]))
            .into(),
        scales: [(7, 10.0 + offset)].into(),
    }
}

fn compute_loss<B: Backend>(model: &Model<B>) -> Tensor<(), f32, B> {
    (model.tree.sum() * &*model.shared + &model.heads["right"] * model.scales[&7]).sum_all()
}

#[test]
fn containers_train_and_leave_other_owners_unchanged() {
    let mut model = create_model(0.0);
    let other_owner = model.shared.clone();
    let gradient = compile(|model: &Model<Graph>| compute_loss(model).grad(model)).run(&model);
    Sgd::new(0.5).step(&mut model, &gradient);
    assert_eq!(
        [&model.tree.sum(), &model.shared, &other_owner],
        [&tensor![0.0], &tensor![1.5], &tensor![3.0]]
    );
    assert_eq!(
        [&model.heads["left"], &model.heads["right"]],
        [&tensor![4.0], &tensor![0.0]]
    );
}

#[test]
fn the_keys_of_a_map_select_the_plan() {
    let compiled = compile(compute_loss::<Graph>);
    let mut model = create_model(0.0);
    assert_eq!(compiled.run(&model).item(), 59.0);
    // "right" becomes the first entry.
    let weight = model.heads.remove("left").unwrap();
    model.heads.insert("top".into(), weight);
    assert_eq!(compiled.run(&model).item(), 59.0);
}

#[test]
fn the_keys_of_a_map_name_its_entries_in_a_checkpoint() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    create_model(0.0).save(&path).unwrap();
    let reader = ArrayReader::open(&path).unwrap();
    let mut names = Vec::from_iter(reader.names());
    names.sort();
    assert_eq!(
        names,
        ["heads.left", "heads.right", "shared", "tree.0", "tree.1"]
    );
    let mut model = create_model(100.0);
    let _other_owner = model.shared.clone();
    model.load(&path).unwrap();
    assert_eq!(compute_loss(&model).item(), 59.0);
}

#[test]
fn layers_of_run_time_sizes_equal_the_static_ones() {
    dims! { Embed; Heads; Depth; In; Out }
    let fixed = MultiheadAttention::<dim![6], dim![2], dim![3]>::new(&Init::seeded(1));
    let layer = MultiheadAttention::new_of((Embed(6), Heads(2), Depth(3)), &Init::seeded(1));
    let x = Tensor::<shape![2, 3, 6]>::randn(2);
    let expected = fixed.forward(&x, &Mask::causal()).to_dyn();
    let input = x.rename::<Axis<2>, Embed>();
    let forward = compile(
        |layer: &MultiheadAttention<_, _, _, Graph>,
         x: &Tensor<shape![2, 3, Embed], f32, Graph>| { layer.forward(x, &Mask::causal()) },
    );
    assert!(
        forward
            .run(&layer, &input)
            .to_dyn()
            .allclose(&expected, 1e-5)
    );
    assert!(
        layer
            .forward_cached(&input, &mut layer.cache(Size::<2>, 8))
            .to_dyn()
            .allclose(&expected, 1e-5)
    );

    let fixed = Conv2d::<dim![2], dim![4], dim![3]>::new(&Init::seeded(3));
    let layer: Conv2d<In, Out, Dyn> = Conv2d::new_of((In(2), Out(4), Dyn(3)), &Init::seeded(3));
    let x = Tensor::<shape![1, 2, 5, 5]>::randn(4);
    assert!(
        layer
            .forward(&x.rename::<Axis<1>, In>())
            .to_dyn()
            .allclose(&fixed.forward(&x).to_dyn(), 1e-5)
    );
    let layer: Conv1d<In, Out, dim![3]> = Conv1d::new_of((In(2), Out(4), Size), &Init::seeded(5));
    let linear: Linear<Dyn, Out> = Linear::new_of((Dyn(6), Out(4)), &Init::seeded(5));
    assert_eq!(layer.weight.to_vec(), linear.weight.to_vec());
}

#[test]
#[should_panic = "the width 7 is not 2 heads times a depth of 3"]
fn attention_rejects_a_width_that_its_heads_do_not_fill() {
    MultiheadAttention::<_, _, _>::new_of((Dyn(7), Dyn(2), Dyn(3)), &Init::blank());
}
