//! Layers and losses reject invalid input: eagerly by a panic, and compiled by an error with the same message.

use shapewise::ErrorKind::{self, IndexOutOfBounds, InvalidArgument};
use shapewise::nn::{self, BatchNorm, Embedding};
use shapewise::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Row<B = Heap> = Tensor<(Dyn,), f32, B>;
type Case<B> = (ErrorKind, &'static str, fn(&Row<B>) -> Tensor<(), f32, B>);

fn train_batch_norm<B: Backend>(x: &Row<B>, eps: f64, momentum: f64) -> Tensor<(), f32, B> {
    let mut layer = BatchNorm::new_of(Dyn(1));
    (layer.eps, layer.momentum) = (eps, momentum);
    layer.forward(&x.reshape_dyn([2, 1])).sum_all()
}

fn embed<B: Backend>(x: &Row<B>, first_token: i64) -> Tensor<(), f32, B> {
    let layer = Embedding {
        weight: x.reshape_dyn([2, 1]),
    };
    layer.forward(&(x.cast::<i64>() + first_token)).sum_all()
}

/// The input is `[0, 1]`.
#[rustfmt::skip]
fn list_cases<B: Backend>() -> Vec<Case<B>> {
    vec![
        (IndexOutOfBounds, "embedding: tokens must be in 0..2, got -1", |x| embed(x, -1)),
        (IndexOutOfBounds, "embedding: tokens must be in 0..2, got 2", |x| embed(x, 1)),
        (IndexOutOfBounds, "the index 2 is outside", |x| nn::cross_entropy(&x.reshape_dyn([2, 1]), &(x.cast::<i64>() * 2))),
        (InvalidArgument, "must be in 0..=1, got 1.5", |x| nn::binary_cross_entropy(&(x * 1.5), x)),
        (InvalidArgument, "must be in 0..=1, got -1.0", |x| nn::binary_cross_entropy(x, &-x)),
        (InvalidArgument, "must be in 0..=1, got NaN", |x| nn::binary_cross_entropy(&(x * f32::NAN), x)),
        (InvalidArgument, "limit must not be negative or NaN, got -1.0", |x| nn::clip_grad_norm(&mut x.clone(), -1.0).cast()),
        (InvalidArgument, "limit must not be negative or NaN, got NaN", |x| nn::clip_grad_norm(&mut x.clone(), f64::NAN).cast()),
        (InvalidArgument, "layer_norm: eps must be", |x| x.layer_norm(x, x, -1e-5).sum_all()),
        (InvalidArgument, "rms_norm: eps must be", |x| x.rms_norm(x, f64::NAN).sum_all()),
        (InvalidArgument, "batch_norm: eps must be", |x| x.batch_norm::<Axis<0>>([x, x], [x, x], -1.0).sum_all()),
        (InvalidArgument, "batch_norm: eps must be", |x| train_batch_norm(x, -1.0, 0.1)),
        (InvalidArgument, "momentum must be in 0..=1, got 1.5", |x| train_batch_norm(x, 1e-5, 1.5)),
        (InvalidArgument, "rotary: base must be", |x| nn::rotary(&x.reshape_dyn([1, 1, 1, 2]), 0.0).sum_all()),
        (InvalidArgument, "the padding 2 must be less than the window's extent 2", |x| x.max_pool1d_with::<2, Slide<1, 2>>().sum_all()),
        (InvalidArgument, "the padding 1 must be less", |x| x.reshape_dyn(<shape![1, 2]>::default()).avg_pool2d_with::<1, 1, Slide<1>, Slide<1, 0, 1, 1>>(true).sum_all()),
        (InvalidArgument, "a window covers only the padding", |x| x.max_pool1d_with::<2, Slide<1, 1, 3>>().sum_all()),
    ]
}

#[test]
fn invalid_input_is_rejected() {
    let x = Row::from(vec![0.0, 1.0]);
    let compiled = compile(|x: &Row<Graph>, index: &usize| list_cases()[*index].2(x));
    for (index, (kind, expected, compute)) in list_cases().into_iter().enumerate() {
        let panic = catch_unwind(AssertUnwindSafe(|| compute(&x))).expect_err(expected);
        let error = compiled.try_run(&x, &index).expect_err(expected);
        assert_eq!(error.kind(), kind, "{error}");
        for message in [panic.downcast_ref::<String>().unwrap(), &error.to_string()] {
            assert!(message.contains(expected), "{message}");
        }
    }
}

#[test]
fn a_gradient_alone_checks_its_probabilities() {
    let differentiate = compile(|x: &Row<Graph>| nn::binary_cross_entropy(x, x).grad(x));
    let error = differentiate.try_run(&vec![1.5].into()).unwrap_err();
    assert_eq!(error.kind(), InvalidArgument);
}
