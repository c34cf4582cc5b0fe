use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![151936]>::arange();
    let result = x.narrow::<Axis<0>, dim![151000], dim![936]>();
    assert_eq!(result.sizes(), [936]);
    assert_eq!(
        result.to_vec()[668..672],
        [151668.0, 151669.0, 151670.0, 151671.0]
    );
}
