//! Product dims and subscripts in compiled functions, which must stay right at sizes other than the traced ones.

use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 2 }

type Tokens<B> = Tensor<shape![Batch, Seq, Hidden], f32, B>;
type Rows<B> = Tensor<shape![Batch * Seq, Hidden], f32, B>;

/// Several have one product, and some have equal factors.
const SIZES: [(usize, usize); 7] = [(2, 2), (2, 3), (3, 2), (6, 1), (4, 1), (0, 5), (2, 3)];

fn flatten<B: Backend>(x: &Tokens<B>) -> Rows<B> {
    rearrange!(x, "b s h -> (b s) h")
}

fn accumulate<B: Backend>(rows: &Rows<B>) -> Tokens<B> {
    rearrange!(rows * 2.0, "(b s) h -> b s h").cumsum::<Seq>()
}

#[test]
fn a_product_keeps_its_factors_inside_and_across_compiled_functions() {
    let both = compile(|x: &Tokens<Graph>| accumulate(&flatten(x)));
    let (first, second) = (compile(flatten::<Graph>), compile(accumulate::<Graph>));
    let overwrite = compile(|rows: &mut Rows<Graph>, x: &Tokens<Graph>| *rows = flatten(x));
    let gradient = compile(|x: &Tokens<Graph>| {
        let rows = flatten(x);
        rearrange!(rows.square().sum_all().grad(&rows), "(b s) h -> b s h")
    });
    let mut rows = flatten(&zeros((Batch(1), Seq(4), Hidden)));
    for (batch, seq) in SIZES {
        let x = arange((Batch(batch), Seq(seq), Hidden));
        let expected = (&x * 2.0).cumsum::<Seq>();
        assert_eq!(both.run(&x), expected);
        assert_eq!(second.run(&first.run(&x)), expected);
        overwrite.run(&mut rows, &x);
        assert_eq!(accumulate(&rows), expected);
        assert_eq!(gradient.run(&x), &x * 2.0);
    }
}

#[test]
fn subscripts_hold_at_every_size() {
    fn take_samples<B: Backend>(
        x: &Tensor<shape![Seq], f32, B>,
    ) -> [Tensor<shape![Seq], f32, B>; 3] {
        let weighted = slice!(x, 1..-1; 2) * slice!(x, -2);
        [slice!(x, 1..; -3), weighted, slice!(x, ..; -1)]
    }
    let compiled = compile(take_samples::<Graph>);
    for len in [9, 2, 3, 4, 10, 11] {
        let x = arange((Seq(len),));
        assert_eq!(compiled.run(&x), take_samples(&x));
    }
    let stepped = compile(|x: &Tensor<shape![Seq], f32, Graph>| slice!(x, 2..-1; 2));
    assert_eq!(stepped.run(&arange((Seq(6),))), [2.0, 4.0]);
    assert!(stepped.try_run(&arange((Seq(2),))).is_err());
}
