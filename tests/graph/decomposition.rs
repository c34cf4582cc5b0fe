//! Each composite op agrees with its decomposition, in its value and in its gradient.

use crate::composites::{COMPOSITES, Matrices};
use shapewise::nn::{self, Init};
use shapewise::prelude::*;

#[test]
fn values_and_gradients_agree_with_the_kernels() {
    for &(kernel_name, function) in COMPOSITES {
        let differentiate = move |inputs: &[Matrices<Graph>; 2]| {
            let y = function(&inputs[0], &inputs[1]);
            let [first, second] = y.sin().sum_all().grad(inputs);
            [y, first, second]
        };
        let mut fused = compile(differentiate);
        let mut decomposed = compile(differentiate).with_decomposition();
        for sizes in [[2, 3, 4], [3, 7, 10], [2, 33, 20]] {
            let inputs = [1, 2].map(|seed| Matrices::randn_of(sizes, seed));
            for (actual, expected) in decomposed.run(&inputs).iter().zip(fused.run(&inputs)) {
                let tolerance = 1e-9 * (1.0 + expected.abs().max_all().item());
                assert!(
                    actual.allclose(&expected, tolerance),
                    "{kernel_name} at {sizes:?}:\n{actual}\n{expected}"
                );
            }
            let call = format!("{kernel_name}(");
            assert!(
                fused.plan(&inputs).to_string().contains(&call),
                "{kernel_name} has no kernel"
            );
            assert!(
                !decomposed.plan(&inputs).to_string().contains(&call),
                "{kernel_name} is not decomposed"
            );
        }
    }
}

#[test]
fn optimiser_steps_agree_with_the_kernels() {
    type Layer<B = Heap> = nn::Linear<dim![5], dim![3], B>;
    type Optimizers<B = Heap> = (Sgd<B>, Sgd<B>, Adam<B>, AdamW<B>);
    let step = |layer: &mut Layer<Graph>, optimizers: &mut Optimizers<Graph>| {
        let mut gradients = (layer.weight.sin().sum_all()
            + layer.bias.as_ref().unwrap().exp().sum_all())
        .grad(layer);
        nn::clip_grad_norm(&mut gradients, 0.5);
        optimizers.0.step(layer, &gradients);
        optimizers.1.step(layer, &gradients);
        optimizers.2.step(layer, &gradients);
        optimizers.3.step(layer, &gradients);
    };
    let [actual, expected] = [compile(step).with_decomposition(), compile(step)].map(|compiled| {
        let mut layer = Layer::new(&Init::seeded(1));
        let mut optimizers = (
            Sgd::new(0.1).weight_decay(0.1),
            Sgd::new(0.1).momentum(0.9).nesterov(),
            Adam::new(0.01).weight_decay(0.2),
            AdamW::new(0.01),
        );
        (0..5).for_each(|_| compiled.run(&mut layer, &mut optimizers));
        layer.weight
    });
    assert!(actual.allclose(&expected, 1e-5), "{actual}\n{expected}");
}
