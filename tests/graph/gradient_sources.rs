//! `grad` of a tensor that the loss was not computed from is an error, unless it is an unused input.

use shapewise::nn::Adam;
use shapewise::prelude::*;
use shapewise::{ErrorKind, ShapeError};

type Tensor1d<B = Graph> = Tensor<(Dyn,), f64, B>;
type Function = fn(&mut [Tensor1d; 2], &mut Adam<Graph>) -> Tensor1d;

fn run_function(function: Function) -> Result<Vec<f64>, ShapeError> {
    let mut inputs = [vec![1.0, 2.0].into(), vec![3.0, 4.0].into()];
    let compiled =
        compile(move |inputs: &mut [Tensor1d; 2], adam: &mut Adam<Graph>| function(inputs, adam));
    Ok(compiled.try_run(&mut inputs, &mut Adam::new(0.1))?.to_vec())
}

#[test]
fn a_tensor_that_was_recomputed_or_replaced_is_an_error() {
    let functions: [Function; 9] = [
        |[x, _], _| slice!(&*x, ..1).square().sum_all().grad(&slice!(&*x, ..1)),
        |[x, _], _| x.flip::<Axis<0>>().sum_all().grad(&x.flip::<Axis<0>>()),
        |[x, _], _| {
            x.reshape_dyn([2, 1])
                .t()
                .sum_all()
                .grad(&x.reshape_dyn([2, 1]).t())
                .reshape_dyn([2])
        },
        |[x, _], _| x.cast::<f32>().sum_all().grad(&x.cast::<f32>()).cast(),
        |[x, _], _| x.detach().sum_all().grad(&x.detach()),
        |_, _| {
            Tensor1d::ones_of([2])
                .sum_all()
                .grad(&Tensor1d::ones_of([2]))
        },
        |[x, _], _| {
            let loss = x.sum_all();
            *x = x.clamp(-5.0, 5.0);
            loss.grad(x)
        },
        |[x, y], _| {
            let loss = x.sum_all();
            *x -= &*y;
            loss.grad(x)
        },
        |model, adam| {
            let loss = model[1].square().sum_all();
            adam.step(model, &loss.grad(model));
            loss.grad(model)[1].clone()
        },
    ];
    for (index, function) in functions.into_iter().enumerate() {
        let error = run_function(function).expect_err(&format!("case {index}"));
        assert_eq!(error.kind(), ErrorKind::Gradient, "case {index}: {error}");
        assert!(
            error
                .to_string()
                .starts_with("grad: the loss was not computed from tensor"),
            "case {index}: {error}"
        );
    }
}

#[test]
fn a_tensor_that_the_loss_does_not_depend_on_has_zeros() {
    let functions: [Function; 7] = [
        |[x, y], _| x.sum_all().grad(y),
        |[x, y], _| x.sum_all().grad(&y.flip::<Axis<0>>()),
        |[x, _], _| x.detach().sum_all().grad(x),
        |[x, _], _| {
            let y = x.exp();
            (y.detach() + y.floor() + y.gt(0.0).cast::<f64>() + &*x)
                .sum_all()
                .grad(&y)
        },
        // The first gradient reads `x`, which `y` derives from, but not `y`.
        |[x, _], _| {
            let y = x.exp();
            (&y * &*x).sum_all().grad(&y).sum_all().grad(&y)
        },
        // The second tensor has been stepped, and was never used.
        |model, adam| {
            adam.step(model, &model[0].square().sum_all().grad(model));
            model[0].square().sum_all().grad(model)[1].clone()
        },
        // It was used only by an earlier loss.
        |model, adam| {
            adam.step(model, &(&model[0] * &model[1]).sum_all().grad(model));
            model[0].square().sum_all().grad(model)[1].clone()
        },
    ];
    for (index, function) in functions.into_iter().enumerate() {
        assert_eq!(run_function(function), Ok(vec![0.0; 2]), "case {index}");
    }
}
