use shapewise::prelude::*;

struct Config {
    scale: f32,
}

#[derive(Module)]
struct Model<B: Backend = Heap> {
    weight: Tensor<shape![1], f32, B>,
    config: Config,
}

fn main() {
    let model = Model {
        weight: tensor![2.0],
        config: Config { scale: 3.0 },
    };
    let _ = &model.weight * model.config.scale;
}
