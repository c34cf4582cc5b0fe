//! Type-level arithmetic against integer arithmetic. Each result must be the canonical type of the expected size.

use shapewise::prelude::*;
use shapewise::rules::{Divisible, Flatten, Padded, Stepped, Window};

fn assert_size<D: StaticDim>(_: D, expected: usize) {
    assert_eq!(D::SIZE, expected);
}

macro_rules! check {
    ($computed:ty, $expected:expr) => {
        assert_size::<$computed>(<dim![{ $expected }]>::default(), $expected)
    };
}

macro_rules! around {
    ($($name:ident: $centre:expr;)*) => {$(
        #[test]
        fn $name() {
            around!(@sizes $centre, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
        }
    )*};
    (@sizes $centre:expr, $($step:literal)*) => {$({
        const N: usize = $centre - 12 + $step;
        const OTHER: usize = 1 + $step * 37;
        type D = dim![{ N }];
        check!(<D as AddDim<dim![{ OTHER }]>>::Out, N + OTHER);
        check!(<D as AddDim<One>>::Out, N + 1);
        check!(<(D, dim![{ OTHER }]) as Flatten>::Out, N * OTHER);
        check!(<D as Stepped<OTHER>>::Out, N.div_ceil(OTHER));
        check!(<D as Padded<2, OTHER>>::Out, 2 + N + OTHER);
        check!(<dim![{ N * 3 }] as Divisible<3>>::Out, N);
        check!(
            <(D,) as Window<(Size<3>,), (Slide<2, 3, 2>,), ()>>::First,
            (N + 6 - 5) / 2 + 1
        );
    })*};
}

around! {
    around_one: 12;
    around_a_thousand: 1000;
    around_half_of_4096: 2048;
    around_4096: 4096;
    around_three_times_4096: 12_288;
    around_a_vocabulary: 50_257;
    around_half_a_million: 500_000;
    around_a_million: 1_000_000;
    around_two_to_the_24: 16_777_216;
    around_half_a_billion: 500_000_000;
    around_a_billion: 1_000_000_000;
}

#[test]
fn the_largest_size_is_reached() {
    check!(
        <dim![999_999_999_998] as AddDim<One>>::Out,
        999_999_999_999usize
    );
    check!(
        <(dim![999_999], dim![1_000_001]) as Flatten>::Out,
        999_999_999_999usize
    );
}
