//! Proves that inline tensors need neither `std` nor an allocator. A static library that linked `std`
//! would have two panic handlers, and one that linked `alloc` would lack a global allocator.

#![no_std]

use shapewise::prelude::*;

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[unsafe(no_mangle)]
extern "C" fn estimate(elements: &[[f32; 3]; 3]) -> f32 {
    let mut a = Matrix::new(*elements) + Matrix::<3, 3>::randn(1);
    a.view_mut().diagonal().fill(9.0);
    let x = a
        .matmul(a.t())
        .solve(Vector::<3>::ones())
        .softmax::<Axis<0>>();
    einsum!("i,ij,j", x.sort::<Axis<0>>(), a.tanh(), x).item() + a.max_all().item()
}
