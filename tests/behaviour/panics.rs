use crate::panic_message::catch_panic;
use shapewise::prelude::*;

dims! { Batch; Seq }

#[test]
fn a_mismatch_names_the_op_both_shapes_and_the_dim() {
    let [a, b] = [3, 2].map(|batch| zeros((Batch(batch), Size::<768>)));
    assert_eq!(
        catch_panic(|| &a + &b),
        "add: [Batch=3, 768] and [Batch=2, 768] differ on Batch"
    );
    assert_eq!(
        catch_panic(|| a.lt(&b)),
        "lt: [Batch=3, 768] and [Batch=2, 768] differ on Batch"
    );
    assert_eq!(
        catch_panic(|| a.concat::<Axis<1>>(&b)),
        "concat: [Batch=3, 768] and [Batch=2, 768] differ on Batch"
    );
    assert_eq!(
        catch_panic(|| a.t().matmul(&b)),
        "matmul: [768, Batch=3] has 3 columns but [Batch=2, 768] has 2 rows"
    );
    let mut a = a;
    assert_eq!(
        catch_panic(|| a *= &b),
        "mul: [Batch=3, 768] and [Batch=2, 768] differ on Batch"
    );
}

#[test]
fn a_run_time_size_of_one_does_not_broadcast() {
    let one = zeros((Batch(1),));
    assert_eq!(
        catch_panic(|| &one + zeros((Batch(5),))),
        "add: [Batch=1] and [Batch=5] differ on Batch"
    );
    assert_eq!(
        catch_panic(|| one.expand((Batch(5),))),
        "expand: [Batch=1] and [Batch=5] differ on Batch"
    );
    assert_eq!(
        catch_panic(|| one.broadcast((Batch(5), Seq(2)))),
        "broadcast: [Batch=1] cannot become [Batch=5, Seq=2]"
    );
    assert_eq!(
        catch_panic(|| zeros([1, 2, 2]).matmul(zeros([3, 2, 2]))),
        "matmul: [1, 2, 2] and [3, 2, 2] differ on a batch axis"
    );
}

#[test]
fn ranges_and_indices_past_the_end_are_rejected() {
    let mut x = zeros((Seq(3),));
    assert_eq!(
        catch_panic(|| x[[3]]),
        "index: [3] is outside the shape [Seq=3]"
    );
    assert_eq!(
        catch_panic(|| x[[4]] = 1.0),
        "index: [4] is outside the shape [Seq=3]"
    );
    assert_eq!(
        catch_panic(|| x.select::<Seq>(3)),
        "select: [Seq=3] has no index 3 on axis 0"
    );
    assert_eq!(
        catch_panic(|| x.slice::<Seq>(2, Dyn(2))),
        "slice: [Seq=3] does not have 2 elements from index 2 of axis 0"
    );
    assert_eq!(
        catch_panic(|| x.index_select::<Seq>(tensor![-3, -4])),
        "index_select: the index -4 is outside an axis of size 3 in [Seq=3]"
    );
    assert_eq!(
        catch_panic(|| x.index_select::<Seq>(tensor![3])),
        "index_select: the index 3 is outside an axis of size 3 in [Seq=3]"
    );
}

#[test]
fn run_time_sizes_must_fit_their_new_type() {
    let x = zeros((Seq(3), Batch(0)));
    assert_eq!(
        catch_panic(|| x.rename::<Seq, dim![4]>()),
        "rename: [Seq=3, Batch=0] cannot become [4, Batch]"
    );
    assert_eq!(
        catch_panic(|| x.squeeze::<Seq>()),
        "squeeze: [Seq=3, Batch=0] does not have size 1 on axis 0"
    );
    assert_eq!(
        catch_panic(|| x.reshape_dyn([5])),
        "reshape: [Seq=3, Batch=0] cannot become [5]"
    );
}

#[test]
fn argmax_of_an_empty_axis_is_rejected() {
    assert_eq!(
        catch_panic(|| zeros([2, 0]).argmax::<Axis<1>>()),
        "argmax: [2, 0] has no elements on those axes"
    );
}

#[test]
fn a_shape_too_large_to_count_is_rejected() {
    assert!(catch_panic(|| zeros([1 << 32, 1 << 32])).ends_with("has too many elements to count"));
    assert!(Tensor::from_vec([1 << 63, 2], Vec::<f32>::new()).is_err());
}

#[test]
#[should_panic = "integer division by zero"]
fn integer_division_by_zero_panics_with_its_message() {
    let _ = tensor![1, 2] / tensor![1, 0];
}
