use shapewise::prelude::*;

fn get_address<S: Shape>(x: &Tensor<S>) -> *const f32 {
    x.iter().next().unwrap()
}

#[test]
fn views_and_clones_copy_nothing() {
    let x = Tensor::<shape![4, 6]>::arange();
    assert_eq!(get_address(&x.clone()), get_address(&x));
    assert_eq!(
        get_address(&x.t().reshape::<shape![2, 3, 4]>()),
        get_address(&x)
    );
    assert_eq!(get_address(&x.contiguous().cast::<f32>()), get_address(&x));
    assert_eq!(
        get_address(&x.narrow::<Axis<1>, dim![2], dim![3]>()),
        &x[[0, 2]]
    );
    assert_eq!(get_address(&x.flip::<Axis<0>>()), &x[[3, 0]]);
}

#[test]
fn an_owned_operand_has_its_buffer_reused_for_the_result() {
    let (x, y) = (arange([100]), ones([100]));
    let before = get_address(&x);
    let result = &y - (x + &y) * 2.0;
    assert_eq!((get_address(&result), result[[3]]), (before, -7.0));
}

#[test]
fn a_write_does_not_affect_a_clone() {
    let original = tensor![1.0, 2.0];
    let (mut indexed, mut added) = (original.clone(), original.clone());
    indexed[[0]] = 9.0;
    added += 1.0;
    let doubled = original.clone() * 2.0;
    assert_eq!(
        [original, indexed, added, doubled],
        [[1.0, 2.0], [9.0, 2.0], [2.0, 3.0], [2.0, 4.0]]
    );
}

#[test]
fn a_write_to_a_broadcast_changes_one_element() {
    let repeated = || tensor![1.0, 2.0].broadcast((Size::<3>, Size::<2>));
    let (mut indexed, mut added) = (repeated(), repeated());
    indexed[[0, 0]] = 7.0;
    added += tensor![[0.0], [1.0], [2.0]];
    assert_eq!(indexed, [[7.0, 2.0], [1.0, 2.0], [1.0, 2.0]]);
    assert_eq!(added, [[1.0, 2.0], [2.0, 3.0], [3.0, 4.0]]);
    assert_eq!(repeated() * 2.0, [[2.0, 4.0]; 3]);
}

#[test]
fn adding_a_tensor_to_its_transpose_reads_the_old_values() {
    let mut x = tensor![[1, 2], [3, 4]];
    x += x.t();
    assert_eq!(x, [[2, 5], [5, 8]]);
}

#[test]
fn tensors_are_shared_between_threads() {
    let x = arange([1000]);
    let sums = std::thread::scope(|scope| {
        [1.0, 2.0]
            .map(|factor| (factor, x.clone()))
            .map(|(factor, x)| scope.spawn(move || x * factor))
            .map(|t| t.join().unwrap())
    });
    assert_eq!(sums.map(|sum| sum.sum_all().item()), [499_500.0, 999_000.0]);
}
