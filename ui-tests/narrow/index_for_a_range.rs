use shapewise::prelude::*;

fn main() {
    let _ = zeros([4, 4]).slice_range::<Axis<0>>(1usize);
}
