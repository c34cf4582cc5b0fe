use shapewise::prelude::*;
use shapewise::{Millions, Thousands};

const HIDDEN: usize = 768;
dims! { Batch; Vocab = 50257; Wide = 4 * HIDDEN }

#[test]
fn each_size_has_one_type() {
    let _: shape![1, 0, 4096, 4097, 1_048_576] = (
        One,
        Size::<0>,
        Size::<4096>,
        Thousands::<4, 97>,
        Millions::<1, 48, 576>,
    );
    let constants: shape![{ HIDDEN / 768 }, { 4 * HIDDEN }, { 64 * HIDDEN }] =
        <shape![1, 3072, 49152]>::default();
    assert_eq!(constants.sizes(), [1, 3072, 49152]);
    assert_eq!((Batch(2), Vocab, Wide).sizes(), [2, 50257, 3072]);
}

#[test]
fn reshape_of_a_transpose_follows_logical_order() {
    let x = Tensor::<shape![2, 3], i32>::arange();
    assert_eq!(x.t().reshape::<shape![6]>(), [0, 3, 1, 4, 2, 5]);
}

#[test]
fn reshape_carries_run_time_dims_over() {
    let x = zeros((Batch(2), Wide)).reshape::<shape![12, Batch, 256]>();
    assert_eq!(x.sizes(), [12, 2, 256]);
}

#[test]
fn rank_zero_works_in_every_op() {
    let x = Tensor::<_>::scalar(4.0);
    assert_eq!((&x + &x * 2.0).item(), 12.0);
    assert!(x.sqrt().log().exp().tanh().relu().gt(0.9).item());
    assert_eq!(
        [
            x.sum_all().item(),
            x.mean::<Axis<-1>>().item(),
            x.max_all().item()
        ],
        [4.0; 3]
    );
    assert_eq!(
        (x.argmax_all().item(), x.softmax::<Axis<-1>>().item()),
        (0, 1.0)
    );
    assert_eq!(x.reshape::<shape![1, 1]>().contiguous(), [[4.0]]);
    assert_eq!(tensor![5, 6].index_select::<Axis<0>>(1).item(), 6);
}

#[test]
fn size_zero_works_in_every_op() {
    let x = Tensor::<shape![2, 0]>::zeros();
    assert_eq!(x.matmul(Tensor::<shape![0, 3]>::zeros()), [[0.0; 3]; 2]);
    assert_eq!(x.t().matmul(&x).sizes(), [0, 0]);
    assert_eq!(
        (x.exp() + tensor![[1.0], [2.0]]).flip::<Axis<1>>().sizes(),
        [2, 0]
    );
    assert_eq!(x.softmax::<Axis<1>>(), x.softmax::<Axis<0>>());
    assert_eq!(
        x.concat::<Axis<1>>((tensor![[1.0], [2.0]], &x)),
        [[1.0], [2.0]]
    );
    assert_eq!(x.index_select::<Axis<0>>(tensor![1, 1, 0]).sizes(), [3, 0]);
    assert_eq!(
        ones([2])
            .index_select::<Axis<0>>(Tensor::<shape![0], i64>::zeros())
            .sizes(),
        [0]
    );
    assert_eq!((x.iter().count(), x.as_slice()), (0, Some(&[][..])));
}

#[test]
fn rank_six_works() {
    let x = Tensor::<shape![2, 1, 3, 1, 2, 2], i64>::arange().permute::<Axes6<5, 4, 3, 2, 1, 0>>();
    assert_eq!(x[[1, 0, 0, 2, 0, 1]], 12 + 8 + 1);
    assert_eq!((&x + &x).sum::<Axes5<0, 1, 2, -2, -1>>(), [120, 184, 248]);
}
