use shapewise::prelude::*;

#[derive(Module)]
struct Model<B: Backend = Heap> {
    weight: Tensor<shape![1], f32, B>,
    biases: Vec<Tensor<shape![2], f32, B>>,
}

fn main() {
    let model = Model {
        weight: tensor![2.0],
        biases: vec![tensor![1.0, 2.0]],
    };
    assert_eq!(model.parameter_count(), 3);
}
