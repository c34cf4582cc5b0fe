use crate::panic_message::catch_panic;
use shapewise::prelude::*;

dims! { Batch; Seq; Token; Hidden = 3072; Vocab = 151_936 }

#[test]
fn splits_and_merges_work_at_large_and_run_time_sizes() {
    let x = arange((Batch(2), Seq(3), Hidden));
    let heads: Tensor<shape![Batch, Seq, 48, 64]> = x.split::<Hidden, dim![48], dim![64]>();
    assert_eq!(heads[[1, 2, 3, 4]], x[[1, 2, 196]]);
    let tokens: Tensor<shape![Token, Hidden]> = x.merge::<Batch, Token>();
    assert_eq!(tokens.unflatten::<Token>((Batch(2), Seq(3))), x);
    assert_eq!(tokens.split::<Token, dim![2], Seq>().sizes(), [2, 3, 3072]);
    assert_eq!(
        x.flatten::<Seq>().shape(),
        (Batch(2), DimProduct::new(Seq(3), Hidden))
    );
    let _: Tensor<shape![1187, 128]> = zeros((Vocab,)).reshape();
}

#[test]
fn run_time_factors_must_multiply() {
    let x = zeros((Seq(5), Batch(0)));
    assert_eq!(
        catch_panic(|| x.split::<Seq, dim![2], Dyn>()),
        "split: the sizes [5] of [Seq=5, Batch=0] cannot become [2, 2]"
    );
    assert!(
        catch_panic(|| x.unflatten::<Seq>((Dyn(1 << 63), Dyn(2))))
            .starts_with("unflatten: the shape")
    );
    assert_eq!(
        catch_panic(|| x.merge::<Seq, dim![5]>()),
        "merge: [Seq=5, Batch=0] cannot become [5]"
    );
    assert_eq!(
        catch_panic(|| x.chunk::<Seq, 2>()),
        "chunk: [Seq=5, Batch=0] does not divide into 2 equal parts on Seq"
    );
}

#[test]
fn slices_compose_into_any_range() {
    let x = Tensor::<shape![197], i32>::arange();
    let picked: Tensor<shape![3], i32> = x
        .narrow::<Axis<0>, dim![190], dim![7]>()
        .flip::<Axis<0>>()
        .step_by::<Axis<0>, 3>();
    assert_eq!(picked, [196, 193, 190]);
    assert_eq!(x.to_dyn().step_by::<Axis<0>, 100>(), [0, 100]);
    assert_eq!(x.slice_step::<Axis<0>>(196, Size::<3>, -3), picked);
}

#[test]
fn padding_is_numpys_even_when_longer_than_the_axis() {
    let x = tensor![[1, 2, 3], [4, 5, 6]];
    let padded = |pad| x.t().pad::<Axis<0>, 4, 5>(pad).select::<Axis<1>>(0);
    assert_eq!(
        padded(Pad::Constant(9)),
        [9, 9, 9, 9, 1, 2, 3, 9, 9, 9, 9, 9]
    );
    assert_eq!(padded(Pad::Replicate), [1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3]);
    assert_eq!(padded(Pad::Reflect), [1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2]);
    assert_eq!(padded(Pad::Circular), [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2]);
    assert_eq!(tensor![7].pad::<Axis<0>, 1, 1>(Pad::Reflect), [7; 3]);
    assert_eq!(zeros([0]).pad::<Axis<0>, 1, 0>(Pad::Constant(1.0)), [1.0]);
    assert_eq!(
        catch_panic(|| zeros([0]).pad::<Axis<0>, 1, 0>(Pad::Circular)),
        "pad: [0] has no elements to repeat on that axis"
    );
}

#[test]
fn repeats_work_on_every_axis_and_backend() {
    let x = tensor![[1, 2], [3, 4]];
    assert_eq!(x.repeat::<Axis<0>, 2>(), [[1, 2], [3, 4], [1, 2], [3, 4]]);
    assert_eq!(
        x.t().repeat_interleave::<Axis<0>, 2>(),
        [[1, 3], [1, 3], [2, 4], [2, 4]]
    );
    assert_eq!(
        x.to::<Inline>().repeat_interleave::<Axis<1>, 2>(),
        [[1, 1, 2, 2], [3, 3, 4, 4]]
    );
    assert_eq!(
        x.repeat::<Axis<1>, 0>().sizes(),
        x.repeat_interleave::<Axis<1>, 0>().sizes()
    );
}

#[test]
fn arrays_stack_to_a_static_axis_and_slices_to_a_run_time_one() {
    let (a, b) = (tensor![[1, 2]], tensor![[3], [4]].t());
    let fixed: Tensor<shape![1, 2, 3], i32> = [&a, &b, &a].stack::<Axis<-1>>();
    assert_eq!(fixed, [[[1, 3, 1], [2, 4, 2]]]);
    let parts = Vec::from([a, b]);
    assert_eq!(parts.stack::<Axis<0>>().shape(), (Dyn(2), One, Size::<2>));
    assert_eq!(parts.concat_all::<Axis<1>>(), [[1, 2, 3, 4]]);
    assert_eq!(
        catch_panic(|| parts[..0].stack::<Axis<0>>()),
        "stack: there are no tensors to join"
    );
    assert_eq!(
        catch_panic(|| [zeros([1]), zeros([2])].stack::<Axis<0>>()),
        "stack: [1] and [2] differ on axis 0"
    );
}

#[test]
fn several_tensors_of_different_lengths_concatenate() {
    let joined: Tensor<shape![2, 6], i32> = tensor![[1], [2]]
        .concat::<Axis<-1>>((tensor![[3, 4], [5, 6]].t(), &tensor![[7, 8, 9], [0, 0, 0]]));
    assert_eq!(joined, [[1, 3, 5, 7, 8, 9], [2, 4, 6, 0, 0, 0]]);
}
