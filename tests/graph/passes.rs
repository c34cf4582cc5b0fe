//! The effect of the optimisation passes, as the printed plan shows it.

use shapewise::Passes;
use shapewise::prelude::*;

type Tensor2d<B = Heap> = Tensor<(Dyn, Dyn), f32, B>;

fn format_plan(f: fn(&Tensor2d<Graph>) -> Tensor2d<Graph>) -> String {
    compile(f).plan(&zeros([64, 64])).to_string()
}

#[test]
fn cse_dead_code_elimination_and_constant_folding_apply() {
    let text = format_plan(|x| {
        let _unused = x.matmul(x);
        x.exp() + x.exp() * (Tensor::scalar(2.0) + 1.0)
    });
    assert_eq!(
        text,
        "v0: f32[64, 64] = exp(arg0); v2: f32[64, 64] = add(v0, mul(v0, 3.0))\nreturn v2"
    );
}

#[test]
fn a_matmul_fuses_its_bias_activation_and_residual() {
    let text = format_plan(|x| (x.matmul(x.t()) + x.select::<Axis<0>>(0)).relu() + x);
    assert_eq!(
        text,
        "v3: f32[64, 64] = add(relu(add(matmul(arg0, arg0[64, 64]), arg0[64])), arg0)\nreturn v3"
    );
}

#[test]
fn the_arena_holds_only_live_values() {
    let chain = |x: &Tensor2d<Graph>| (0..20).fold(x.clone(), |y, _| y.matmul(x));
    let bytes = |passes| {
        compile(chain)
            .with_passes(passes)
            .plan(&zeros([32, 32]))
            .arena_bytes()
    };
    assert_eq!(
        (bytes(Passes::ALL), bytes(Passes::NONE)),
        (2 * 4096, 19 * 4096)
    );
}

#[derive(Module)]
struct EscapedName<B: Backend = Heap> {
    #[module(name = "a\" -> b\\")]
    weight: Tensor2d<B>,
}

#[test]
fn graphviz_output_has_shapes_on_its_edges_and_escapes_names() {
    let dot = compile(|module: &EscapedName<Graph>| module.weight.exp().sum::<Axis<0>>())
        .plan(&EscapedName {
            weight: zeros([2, 3]),
        })
        .to_graphviz();
    for part in [
        r#"label="arg0.a\" -> b\\""#,
        r#"label="exp\nsum""#,
        r#"-> step0 [label=" f32[2, 3]"]"#,
        r#"-> result0 [label=" f32[3]"]"#,
    ] {
        assert!(dot.contains(part), "{part} is not in {dot}");
    }
}
