//! Safe code that passes an inconsistent view or an overflowing size gets a panic, in a release build too.
#![forbid(unsafe_code)]

use shapewise::Viewable;
use shapewise::nn::{Mask, attention};
use shapewise::prelude::*;

// `dims!` writes an `unsafe impl`, which this module's lint must allow.
dims! { Row }

#[test]
#[should_panic = "too large for memory"]
fn a_plan_rejects_a_value_whose_bytes_overflow() {
    let x = Tensor::<(), f32>::scalar(1.0).broadcast((Row(1 << 62),));
    compile(|x: &Tensor<(Row,), f32, Graph>| (x + 1.0).select::<Row>(0) + 1.0).run(&x);
}

#[test]
#[should_panic = "too large for memory"]
fn a_fused_reduction_rejects_rows_whose_bytes_overflow() {
    let x = Tensor::<(), f64>::scalar(1.0).broadcast((Dyn(2), Row(1 << 61)));
    compile(|x: &Tensor<(Dyn, Row), f64, Graph>| (x + 1.0).sum::<Row>()).run(&x);
}

#[test]
#[should_panic = "too large for memory"]
fn attention_rejects_scores_whose_count_overflows() {
    let k = Tensor::<shape![1, 1, 1]>::ones().broadcast_along::<Axis<2>>((
        One,
        One,
        Row((1 << 58) + 1),
        One,
    ));
    attention(
        &Tensor::<shape![1, 1, 64, 1]>::ones(),
        &k,
        &k,
        &Mask::none(),
    );
}

#[test]
#[should_panic = "cannot become"]
fn a_view_cannot_give_a_tensor_a_false_type() {
    let view = <(Dyn,) as BroadcastStridesTo<(Dyn, Dyn), Axis<0>>>::view((Dyn(0), Dyn(9)).sizes());
    let _: Tensor<shape![9]> = (&tensor![1.0f32]).reindex("", &view);
}
