use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.softmax::<Axis<-2>>();
    assert!(
        result.allclose(
            &tensor![[0.04743, 0.04743, 0.04743], [0.95257, 0.95257, 0.95257]],
            1e-4
        ),
        "{result}"
    );
}
