//! The optimisers' steps, in place.

use super::generator::{Generator, Position, get_native_type, get_wide_type};
use super::operation::Operation;
use crate::cpu::schedule::{CORRECTIONS, RATE, STEPS};
use crate::element::DType;
use crate::ir::OptimizerOp;

pub(super) fn generate_step(generator: &Generator, operation: &Operation, op: OptimizerOp) {
    let targets = &operation.outputs;
    let native = get_native_type(&targets[0]);
    let exit = generator.format_exit_on_failure();
    let format_setting = |value: f64| format!("{native}({})", generator.format_float(value));
    let load_schedule = |index: usize| {
        generator.load_coordinates(&operation.inputs[targets.len() + 1], &[&index.to_string()])
    };
    let (names, weight_decay, update) = match op {
        OptimizerOp::IncrementStep { betas } => {
            let schedule = generator.format_pointer(&targets[0], true);
            let [first, second] = betas
                .map(|beta| format!("(1 - pow({}, steps))", generator.format_float(beta.get())));
            let body = format!(
                "{exit} const f64 steps = ++{schedule}[{STEPS}]; {schedule}[{CORRECTIONS}] = 1 / {first}; {schedule}[{CORRECTIONS} + 1] = 1 / sqrt{second};"
            );
            return generator.launch_each(1, &body);
        }
        OptimizerOp::Sgd {
            momentum,
            is_nesterov,
            weight_decay,
        } => {
            let momentum = format_setting(momentum.get());
            let direction = match (targets.len(), is_nesterov) {
                (1, _) => String::new(),
                (_, true) => format!(
                    "velocity = gradient + {momentum} * velocity; gradient += {momentum} * velocity;"
                ),
                (_, false) => format!("gradient = velocity = gradient + {momentum} * velocity;"),
            };
            (
                &["parameter", "velocity"][..],
                weight_decay.get(),
                format!(
                    "{direction} parameter -= {native}({}) * gradient;",
                    load_schedule(RATE)
                ),
            )
        }
        OptimizerOp::Adam {
            betas,
            eps,
            weight_decay,
            is_decoupled,
        } => {
            let [first_beta, second_beta, eps] =
                [betas[0], betas[1], eps].map(|setting| generator.format_float(setting.get()));
            let min_normal = format_setting(if native == DType::F64 {
                f64::MIN_POSITIVE
            } else {
                f32::MIN_POSITIVE.into()
            });
            // An average of squares that is out of range is stored as its negated root.
            let update = format!(
                "typedef {} Wide;
                const f64 rate = {};
                mean = mean * {native}({first_beta}) + gradient * {native}(1 - {first_beta});
                const Wide average = (square < 0 ? Wide(square) * Wide(square) : Wide(square)) * {second_beta} + Wide(gradient) * Wide(gradient) * (1 - {second_beta});
                square = convert<{native}>(average);
                const bool is_in_range = square >= {min_normal} && isfinite(square);
                const {native} root = is_in_range ? sqrt(square) : convert<{native}>(sqrt(average)), correction = {};
                if (!is_in_range && root >= {min_normal} && isfinite(root)) square = -root;
                const {native} ratio = mean == 0 ? mean : mean / correction / (root + {native}({eps}) / correction);
                parameter = parameter * {native}(1 - rate * {}) - {native}(rate * {}) * ratio;",
                get_wide_type(&targets[0]),
                load_schedule(RATE),
                load_schedule(CORRECTIONS + 1),
                generator.format_float(if is_decoupled { weight_decay.get() } else { 0.0 }),
                load_schedule(CORRECTIONS),
            );
            (
                &["parameter", "mean", "square"][..],
                if is_decoupled {
                    0.0
                } else {
                    weight_decay.get()
                },
                update,
            )
        }
    };
    let state = || names.iter().zip(targets);
    let body =
        format!(
            "{exit}
        {}
        {native} gradient = {}{};
        {update}
        {}",
            String::from_iter(state().map(|(name, target)| format!(
                "{native} {name} = {}; ",
                generator.load(target, "i")
            ))),
            generator.load_at(
                &operation.inputs[targets.len()],
                &Position::flat(targets[0].layout.sizes(), "i")
            ),
            if weight_decay == 0.0 {
                String::new()
            } else {
                format!(" + {} * parameter", format_setting(weight_decay))
            },
            String::from_iter(state().map(|(name, target)| generator.store(target, "i", name))),
        );
    generator.launch_each(targets[0].layout.len(), &body);
}
