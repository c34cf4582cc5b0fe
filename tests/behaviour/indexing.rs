use crate::panic_message::catch_panic;
use shapewise::prelude::*;

#[test]
fn scatter_inverts_gather_on_a_middle_axis() {
    let x = randn([3, 5, 4], 1).flip::<Axis<2>>();
    let order = x.argsort::<Axis<1>>();
    let sorted = x.gather::<Axis<1>>(&order);
    assert_eq!(
        sorted,
        Tensor::<_>::from_fn_of(x.shape(), |[i, j, k]| x[[i, order[[i, j, k]] as usize, k]])
    );
    assert_eq!(zeros(x.shape()).scatter::<Axis<1>>(&order - 5, &sorted), x);
}

#[test]
fn repeated_indices_accumulate_or_keep_the_last_write() {
    let (x, source) = (tensor![[1, 1], [1, 1]], tensor![[10, 20, 30], [40, 50, 60]]);
    assert_eq!(
        x.index_add::<Axis<1>>(tensor![1, -1, 0], &source),
        [[31, 31], [61, 91]]
    );
    assert_eq!(
        x.scatter_add::<Axis<1>>(tensor![[0, 0, 0], [1, 0, 1]], &source),
        [[61, 1], [51, 101]]
    );
    assert_eq!(
        x.scatter::<Axis<1>>(tensor![[0, 0, 0], [1, 0, 1]], &source),
        [[30, 1], [50, 60]]
    );
}

#[test]
fn invalid_indices_and_sizes_are_rejected() {
    let (x, indices) = (zeros([2, 3]), tensor![[0], [3]].to_dyn());
    assert_eq!(
        catch_panic(|| x.gather::<Axis<1>>(&indices)),
        "gather: the index 3 is outside an axis of size 3 in [2, 3]"
    );
    assert_eq!(
        catch_panic(|| x.gather::<Axis<0>>(&indices)),
        "gather: [2, 3] and [2, 1] differ on axis 1"
    );
    assert_eq!(
        catch_panic(|| x.scatter::<Axis<1>>(&indices, &x)),
        "scatter: [2, 3] and [2, 1] differ on axis 1"
    );
    assert_eq!(
        catch_panic(|| x.index_add::<Axis<0>>(tensor![0].to_dyn(), &x)),
        "index_add: [2, 3] and [1] differ on axis 0"
    );
    assert_eq!(
        catch_panic(|| tensor![-1].one_hot::<f32>(Dyn(2))),
        "one_hot: the index -1 is outside an axis of size 2 in [1]"
    );
}

#[test]
fn three_operands_broadcast_together() {
    let (rows, columns) = (tensor![[true], [false]], tensor![1, 2, 3]);
    assert_eq!(rows.where_(&columns, 0), [[1, 2, 3], [0, 0, 0]]);
    assert_eq!(
        columns.zip_map3(&rows, tensor![[[0.5]]], |n, keep, half| if keep {
            n as f32
        } else {
            half
        }),
        [[[1.0, 2.0, 3.0], [0.5; 3]]]
    );
    assert_eq!(
        catch_panic(|| zeros([2]).gt(0.0).where_(1.0, zeros([3]))),
        "where: [2] and [3] differ on axis 0"
    );
}

#[test]
fn a_panicking_closure_leaves_its_input_unchanged() {
    let x = arange([1 << 20]);
    assert!(
        std::panic::catch_unwind(|| x.map(|x| if x == 999_999.0 { panic!("stop") } else { x }))
            .is_err()
    );
    assert_eq!(x.map(|x| x * 2.0)[[999_999]], 1_999_998.0);
}
