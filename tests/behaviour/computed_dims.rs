//! Sums and products of dims. Each type annotation is an assertion.

use crate::panic_message::catch_panic;
use shapewise::prelude::*;

dims! { Batch; Seq; Past; Height; Width; Hidden = 4; Side = 6 }

fn assert_same_type<T>(_: Option<T>, _: Option<T>) {}

macro_rules! assert_same_dim {
    ($([$($left:tt)*] == $right:ty;)*) => {
        $(assert_same_type(None::<dim![$($left)*]>, None::<$right>);)*
    };
}

#[test]
fn each_expression_has_one_canonical_type() {
    dims! { SequenceLengthA; SequenceLength }
    assert_same_dim! {
        [Seq + Past] == DimSum<Past, Seq>;
        [Past + Seq] == DimSum<Past, Seq>;
        [1 + Seq + Hidden + (Past + Batch)] == DimSum<Batch, DimSum<Past, DimSum<Seq, Size<5>>>>;
        [SequenceLengthA + SequenceLength] == DimSum<SequenceLength, SequenceLengthA>;
        [Batch * Seq + 2 * Past] == dim![2 * Past + Batch * Seq];
        [Batch * Seq + Batch * Past + Batch] == dim![Batch + Batch * Past + Batch * Seq];
        [(Batch * Height) * Width] == DimProduct<Batch, DimProduct<Height, Width>>;
        [Batch * (Height * Width)] == dim![Batch * Height * Width];
        [Seq + 0] == Seq;
        [1 * Seq * 1] == Seq;
        [Seq + Dyn] == Dyn;
        [Batch * Dyn * 2] == Dyn;
        [4 * Hidden + 1] == Size<17>;
        [1024 * Hidden * Side] == dim![24576];
    }
    assert_eq!(
        <dim![2 * (Past + 16) * Hidden]>::NAME,
        Some("2*(Past+16)*Hidden")
    );
}

#[test]
fn ops_keep_their_operands() {
    let x = arange((Seq(3),));
    let padded: Tensor<shape![Seq + 3]> = x.pad::<Seq, 1, 2>(Pad::Constant(9.0));
    assert_eq!(padded, [9.0, 0.0, 1.0, 2.0, 9.0, 9.0]);
    let tiled: Tensor<shape![2 * Seq]> = x.repeat::<Seq, 2>();
    let [first, second]: [Tensor<shape![Seq]>; 2] = tiled.chunk::<Axis<0>, 2>();
    assert_eq!([&first, &second], [&x, &x]);
    let stretched: Tensor<shape![Seq * 2]> = x.repeat_interleave::<Seq, 2>();
    let pairs: Tensor<shape![Seq, 2]> = rearrange!(stretched, "(s r) -> s r");
    assert_eq!(pairs, [[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]]);
    let _: [Tensor<shape![Dyn]>; 2] = stretched.chunk::<Axis<0>, 2>();
}

#[test]
fn a_cache_grows_in_a_loop() {
    let (mut named, mut unnamed) = (zeros((Past(0),)), zeros([0]));
    for length in 1..4 {
        let new = full((Seq(length),), length as f32);
        let grown: Tensor<shape![Past + Seq]> = named.concat::<Axis<0>>(&new);
        unnamed = unnamed.concat::<Axis<0>>(&new);
        assert_eq!((&grown + &unnamed).to_dyn(), &unnamed + &grown);
        assert_eq!(grown.dot(&unnamed), unnamed.matmul(&grown));
        named = grown.with_shape();
    }
    assert_eq!(named, [1.0, 2.0, 2.0, 3.0, 3.0, 3.0]);
    let sum = named.concat::<Axis<0>>(zeros((Seq(1),)));
    assert_eq!(
        catch_panic(|| &sum + &unnamed),
        "add: [Past+Seq=7] and [6] differ on Past+Seq"
    );
}

#[test]
fn a_product_splits_back_after_other_ops() {
    let x = arange((Batch(2), Seq(3), Hidden));
    let weight = Tensor::<shape![Hidden, 5]>::arange();
    let rows = rearrange!(x, "b s h -> (b s) h");
    macro_rules! assert_commutes {
        ($(|$x:ident| $body:expr;)*) => {$(
            let actual = { let $x = &rows; $body };
            assert_eq!(rearrange!(actual, "(b s) h -> b s h"), { let $x = &x; $body });
        )*};
    }
    assert_commutes! {
        |x| (x.matmul(&weight) + 1.0).sqrt().softmax::<Axis<-1>>();
        |x| weight.t().matmul(x.t()).t();
        |x| 2.0 * x.clone() - x.view().flip::<Hidden>();
        |x| ones((Hidden,)).lt(x).where_(1.0, x).cast::<f64>().sum_keepdim::<Hidden>();
        |x| weight.index_select::<Hidden>(x.argmax::<Hidden>());
        |x| ones((Hidden,)).broadcast(x.shape()).concat::<Hidden>(x).contiguous();
        |x| randn(x.shape(), 1).to::<Heap>().sort::<Hidden>();
        |x| x.zeros_like();
        |x| einsum!("...i,io->...o", x, weight);
        |x| [x, x].stack::<Axis<-1>>().sum::<Axis<-1>>();
    }
}

#[test]
fn a_product_of_several_factors_splits_in_any_number_of_steps() {
    let x = arange((Batch(2), Height(3), Hidden, Width(5)));
    type All = dim![Batch * Height * Hidden * Width];
    let flat: Tensor<(All,)> = x.flatten::<Height>().flatten::<Batch>();
    assert_eq!(rearrange!(flat, "(b h c w) -> b h c w"), x);
    let images = flat.split::<Axis<0>, Batch, dim![Height * Hidden * Width]>();
    assert_eq!(
        rearrange!(
            rearrange!(images, "b (h r) -> b h r"),
            "b h (c w) -> b h c w"
        ),
        x
    );
    let [_, copy] = flat.repeat::<Axis<0>, 2>().chunk::<Axis<0>, 2>();
    assert_eq!(rearrange!(copy, "(b h c w) -> b h c w"), x);
    let merged = x.merge::<Batch, dim![Batch * Height]>();
    assert_eq!(
        merged.dim::<Axis<0>>().factors(),
        Some((Batch(2), Height(3)))
    );
    let empty = zeros((Batch(0), Seq(7))).flatten::<Batch>();
    assert_eq!(
        rearrange!(empty, "(b s) -> s b").shape(),
        (Seq(7), Batch(0))
    );
}

#[test]
fn factors_that_are_unknown_or_in_conflict_are_never_guessed() {
    let flatten = |batch, seq| zeros((Batch(batch), Seq(seq))).flatten::<Batch>();
    let converted: Tensor<shape![Batch * Seq]> = zeros([6]).with_shape();
    let misnamed = zeros((Seq(2), Batch(3))).merge::<Seq, dim![Batch * Seq]>();
    for x in [converted.clone(), misnamed, flatten(2, 3) + flatten(3, 2)] {
        assert!(
            catch_panic(|| rearrange!(x, "(b s) -> b s")).contains("does not have their sizes")
        );
        assert!(
            catch_panic(|| x.split::<Axis<0>, Batch, Seq>()).contains("pass them to `unflatten`")
        );
        assert_eq!(
            rearrange!(x, "(b s) -> b s", b = Batch(2), s = Seq).sizes(),
            [2, 3]
        );
    }
    assert_eq!(
        rearrange!(converted + flatten(3, 2), "(b s) -> b s").sizes(),
        [3, 2]
    );
    let given = zeros((DimProduct::new(Batch(6), Seq(1)),));
    assert_eq!(rearrange!(given, "(b s) -> b s").sizes(), [6, 1]);
}

#[test]
fn a_window_that_keeps_the_size_keeps_the_dim() {
    fn blur<H: Dim, W: Dim>(x: &Tensor<shape![1, 1, H, W]>) -> Tensor<shape![1, 1, H, W]> {
        x.conv2d::<1, 1>(Tensor::<shape![1, 1, 3, 3]>::ones())
    }
    let image = ones((One, One, Height(2), Side));
    assert_eq!(
        slice!(blur(&image), 0, 0, 0),
        [4.0, 6.0, 6.0, 6.0, 6.0, 4.0]
    );
    let pooled = image.max_pool2d_with::<3, 2, Slide<1, 1>, Slide<1, 1, 1, 0>>();
    assert_eq!(pooled + &image, &image * 2.0);
    let (line, taps) = (ones((One, One, Seq(9))), Tensor::<shape![1, 1, 3]>::ones());
    let _: Tensor<shape![1, 1, Seq]> = line.conv1d_with::<Slide<1, 2, 2>, 1>(&taps);
    let _: Tensor<shape![1, 1, Dyn]> = line.conv1d::<2, 1>(&taps);
    let _: Tensor<shape![1, 1, Dyn]> = line.conv1d::<1, 0>(&taps);
}

#[test]
fn a_named_dim_of_a_stack_or_a_chunk_is_checked() {
    let parts = [tensor![1], tensor![2]];
    assert_eq!(
        catch_panic(|| parts[..].stack_as::<Axis<0>, Hidden>()),
        "stack: 2 tensors do not make an axis of [Hidden=4]"
    );
    assert!(
        catch_panic(|| zeros([6]).chunk_as::<Axis<0>, Hidden, 2>()).contains("2 equal parts of 4")
    );
    assert_eq!(
        zeros([6]).chunk_as::<Axis<0>, Seq, 2>()[1].shape(),
        (Seq(3),)
    );
}

#[test]
fn size_1_meets_one() {
    let column: Matrix<2, 1> = Vector::new([1.0, 2.0]).unsqueeze::<Axis<1>>().into();
    assert_eq!(
        column.matmul(Vector::new([3.0, 4.0]).unsqueeze::<Axis<0>>()),
        [[3.0, 4.0], [6.0, 8.0]]
    );
}

#[test]
fn a_shape_without_a_product_adds_nothing_to_a_tensor() {
    assert_eq!(
        size_of::<Tensor<shape![Past + Seq]>>(),
        size_of::<Tensor<shape![3]>>()
    );
    assert_eq!(
        (size_of::<Vector<3, u8>>(), align_of::<Vector<3, u8>>()),
        (3, 1)
    );
}
