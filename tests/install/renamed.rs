//! Every macro, with the dependency named `tensors` and without the prelude.
#![forbid(unsafe_code)]

tensors::dims! { Batch; Wide = 5000 }

#[derive(tensors::Module)]
struct Scale<B: tensors::Backend = tensors::Heap> {
    weight: tensors::Tensor<tensors::shape![2, 2], f32, B>,
}

fn main() {
    let scale = Scale {
        weight: tensors::tensor![[1.0, 2.0], [3.0, 4.0]],
    };
    let mut squared = tensors::compile(|scale: &Scale<tensors::Graph>| {
        tensors::einsum!("ij,jk->ik", scale.weight, scale.weight)
    });
    let flat = tensors::rearrange!(squared.run(&scale), "i j -> (j i)");
    assert_eq!(tensors::slice!(flat, 1..-1), [15.0, 10.0]);
    let wide: tensors::Tensor<tensors::shape![Batch, Wide, { 1 + 2 }]> =
        tensors::zeros((Batch(1), Wide, <tensors::dim![3]>::default()));
    assert_eq!(wide.len(), 15_000);
}
