//! The definitions of the optimisers' steps.

use crate::ir::{OptimizerOp, Var};

pub(super) fn decompose<'a>(op: OptimizerOp, inputs: &[Var<'a>]) -> Vec<Var<'a>> {
    let parameter = inputs[0];
    let schedule = inputs[inputs.len() - 1];
    let [rate, steps, first_correction, second_correction] =
        [0, 1, 2, 3].map(|index| schedule.narrow(0, index, 1));
    let to_scalar = |value: Var<'a>| value.reshape(&[]).cast(parameter.dtype());
    let add_decay = |decay: f64| {
        let gradient = inputs[inputs.len() - 2];
        if decay == 0.0 {
            gradient
        } else {
            gradient + parameter * decay
        }
    };
    let get_state = |index: usize| inputs[1 + index].reshape(&parameter.dims());
    match op {
        OptimizerOp::IncrementStep { betas } => {
            let steps = steps + 1.0;
            let [first, second] = betas.map(|beta| 1.0 - steps.make_scalar(beta.get()).pow(steps));
            vec![Var::concat(&[rate, steps, 1.0 / first, second.rsqrt()], 0)]
        }
        OptimizerOp::Sgd { weight_decay, .. } if inputs.len() == 3 => {
            vec![parameter - to_scalar(rate) * add_decay(weight_decay.get())]
        }
        OptimizerOp::Sgd {
            momentum,
            is_nesterov,
            weight_decay,
        } => {
            let gradient = add_decay(weight_decay.get());
            let velocity = gradient + get_state(0) * momentum.get();
            let change = if is_nesterov {
                gradient + velocity * momentum.get()
            } else {
                velocity
            };
            vec![parameter - to_scalar(rate) * change, velocity.flatten()]
        }
        OptimizerOp::Adam {
            betas,
            eps,
            weight_decay,
            is_decoupled,
        } => {
            let [coupled_decay, decoupled_decay] = [!is_decoupled, is_decoupled]
                .map(|applies| if applies { weight_decay.get() } else { 0.0 });
            let gradient = add_decay(coupled_decay);
            let mean = get_state(0) + (gradient - get_state(0)) * (1.0 - betas[0].get());
            // The kernel stores the negated root of an average that is out of range.
            let square = get_state(1)
                .lt(0.0)
                .select(get_state(1).square(), get_state(1));
            let square = square * betas[1].get() + gradient.square() * (1.0 - betas[1].get());
            let ratio = mean / (square.sqrt() * to_scalar(second_correction) + eps.get());
            let decayed = parameter * to_scalar(1.0 - rate * decoupled_decay);
            vec![
                decayed - to_scalar(rate * first_correction) * ratio,
                mean.flatten(),
                square.flatten(),
            ]
        }
    }
}
