use crate::panic_message::catch_panic;
use shapewise::prelude::*;

dims! { Batch; Seq; Embed = 12 }

#[test]
fn groups_can_have_any_length() {
    let x = arange((Batch(2), Embed));
    let parts: Tensor<shape![3, Batch, 4]> = rearrange!(x, "b (n h d) -> n b (d h)", n = 3, h = 2);
    assert_eq!(
        parts.select::<Axis<0>>(1),
        [[4.0, 6.0, 5.0, 7.0], [16.0, 18.0, 17.0, 19.0]]
    );
    assert_eq!(
        rearrange!(parts, "n b (d h) -> b (n h d)", h = 2, n_h_d = Embed),
        x
    );
}

#[test]
fn a_pattern_can_have_more_names_than_a_tensor_has_axes() {
    let video = Tensor::<shape![2, 4, 6, 6], i32>::arange();
    let expected = Tensor::<shape![2, 12, 12], i32>::from_fn(|[b, position, pixel]| {
        video[[
            b,
            position / 6 * 2 + pixel / 6,
            position / 2 % 3 * 2 + pixel / 3 % 2,
            position % 2 * 3 + pixel % 3,
        ]]
    });
    let patches: Tensor<shape![2, 12, 12], i32> = rearrange!(
        video,
        "b (t p) (h q) (w r) -> b (t h w) (p q r)",
        p = 2,
        q = 2,
        r = 3
    );
    assert_eq!(patches, expected);
    assert_eq!(
        rearrange!(
            video.to::<Inline>(),
            "b (t p) (h q) (w r) -> b (t h w) (p q r)",
            p = 2,
            q = 2,
            r = 3
        ),
        patches
    );
}

#[test]
fn parts_can_be_run_time_values() {
    let x = arange([6]);
    let split: Tensor<shape![Seq, 1, Batch]> =
        rearrange!(x, "(b s) -> s 1 b", b = Batch(2), s = Seq);
    assert_eq!(split, [[[0.0, 3.0]], [[1.0, 4.0]], [[2.0, 5.0]]]);
    assert_eq!(rearrange!(split, "s () b -> (b s)").to_dyn(), x);
    assert_eq!(
        catch_panic(|| rearrange!(x, "(b s) -> s b", b = 4)),
        "rearrange: \"(b s) -> s b\" does not fit [6]: its parts come to 4 on axis 0"
    );
}

fn make_sample<S: StaticShape>() -> Tensor<S, i64> {
    Tensor::<S, i64>::arange().square() - 11
}

fn sum_terms(len: usize, term: impl Fn(usize) -> i64) -> i64 {
    (0..len).map(term).sum()
}

/// Checks an equation on the heap and inline against an expression for one element.
macro_rules! assert_einsum {
    ($equation:literal, $($x:ident),* => |$index:pat_param| $element:expr) => {
        let actual = einsum!($equation, $($x),*);
        assert_eq!(actual, Tensor::<_, i64>::from_fn_of(actual.shape(), |$index| $element), $equation);
        assert_eq!(einsum!($equation, $($x.to::<Inline>()),*), actual, $equation);
    };
}

#[test]
fn einsum_of_one_operand_permutes_sums_and_takes_diagonals() {
    let x = make_sample::<shape![3, 2, 3]>();
    assert_einsum!("ijk->kij", x => |[k, i, j]| x[[i, j, k]]);
    assert_einsum!("ijk->j", x => |[j]| sum_terms(9, |n| x[[n / 3, j, n % 3]]));
    assert_einsum!("iji->ji", x => |[j, i]| x[[i, j, i]]);
    assert_einsum!("iji", x => |[j]| sum_terms(3, |i| x[[i, j, i]]));
    assert_einsum!("i...->...", x => |[j, k]| sum_terms(3, |i| x[[i, j, k]]));
    assert_einsum!("...k->k", x => |[k]| sum_terms(6, |n| x[[n / 2, n % 2, k]]));
}

#[test]
fn einsum_of_several_operands_agrees_with_naive_sums() {
    let (a, b) = (
        make_sample::<shape![2, 3, 4]>(),
        make_sample::<shape![5, 4, 2]>().permute::<Axes3<2, 1, 0>>(),
    );
    let (v, s, one) = (
        make_sample::<shape![5]>(),
        make_sample::<shape![]>(),
        make_sample::<shape![1, 4, 5]>(),
    );
    assert_einsum!("bij, bjk -> bik", a, b => |[n, i, k]| sum_terms(4, |j| a[[n, i, j]] * b[[n, j, k]]));
    assert_einsum!("bij,bjk->ki", a, b => |[k, i]| sum_terms(8, |n| a[[n / 4, i, n % 4]] * b[[n / 4, n % 4, k]]));
    assert_einsum!("bij,cjk->k", a, b => |[k]| sum_terms(48, |n| a[[n / 24, n / 8 % 3, n % 4]] * b[[n / 4 % 2, n % 4, k]]));
    assert_einsum!("bij,bjk->jbik", a, b => |[j, n, i, k]| a[[n, i, j]] * b[[n, j, k]]);
    assert_einsum!("bij,k,,bjk->bi", a, v, s, b => |[n, i]| sum_terms(20, |m| a[[n, i, m / 5]] * v[[m % 5]] * s[[]] * b[[n, m / 5, m % 5]]));
    assert_einsum!("...ij,...jk", a, one => |[n, i, k]| sum_terms(4, |j| a[[n, i, j]] * one[[0, j, k]]));
    assert_einsum!("i,i", v, v => |[]| sum_terms(5, |i| v[[i]] * v[[i]]));
}

#[test]
fn einsum_whose_steps_would_have_too_many_axes_still_works() {
    let x = Tensor::<shape![2, 2, 2, 2, 2, 2], i64>::ones();
    assert_eq!(
        einsum!("abcdef,abghij,cdghkl,efijkl->", x, x, x, x).item(),
        1 << 12
    );
}

#[test]
fn einsum_over_an_empty_index_gives_zeros() {
    assert_eq!(
        einsum!("ij,jk", zeros([2, 0]), zeros([0, 1])),
        [[0.0], [0.0]]
    );
}

#[test]
fn einsum_rejects_run_time_sizes_that_differ() {
    let [a, b] = [1, 3].map(|len| zeros((Seq(len),)));
    assert_eq!(
        catch_panic(|| einsum!("i,i", a, b)),
        "einsum: [Seq=1] and [Seq=3] differ on Seq"
    );
}
