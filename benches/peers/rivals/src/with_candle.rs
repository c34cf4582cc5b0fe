use candle_core::{DType, Device, Result, Tensor, Var, WithDType};
use candle_nn::{AdamW, Linear, Module, Optimizer, ParamsAdamW, loss, ops};
use worker::{Case, Job, Scalar};

fn input<T: Scalar + WithDType>(case: &Case, index: usize) -> Result<Tensor> {
    let shape = &case.shapes[index][..];
    Tensor::new(case.buffer::<T>(index), &Device::Cpu)?
        .narrow(0, case.skip, shape.iter().product())?
        .reshape(shape)
}

fn values(y: Result<Tensor>) -> Vec<f64> {
    y.and_then(|y| y.to_dtype(DType::F64)?.flatten_all()?.to_vec1())
        .unwrap()
}

/// It has no GPT-2.
#[cfg(feature = "slow")]
fn pretrained(case: &Case) -> Result<Option<Job>> {
    use candle_transformers::models::{bert, resnet};
    // SAFETY: nothing changes the file.
    let weights = unsafe {
        candle_nn::VarBuilder::from_mmaped_safetensors(
            &[case.directory.join("model.safetensors")],
            DType::F32,
            &Device::Cpu,
        )
    }?;
    if case.op == "resnet" {
        return Ok(Job::new(
            (resnet::resnet18(1000, weights)?, input::<f32>(case, 0)?),
            |(model, x)| model.forward(x),
            values,
        ));
    }
    let config =
        serde_json::from_slice(&std::fs::read(case.directory.join("config.json"))?).unwrap();
    let texts = (0..case.shapes.len())
        .map(|index| input::<f32>(case, index)?.to_dtype(DType::U32))
        .collect::<Result<Vec<_>>>()?;
    Ok(Job::new(
        (bert::BertModel::load(weights, &config)?, texts),
        |(model, texts)| {
            texts.iter().try_fold(texts[0].clone(), |_, text| {
                model.forward(text, &text.zeros_like()?, None)
            })
        },
        |states| worker::pooled(&values(states), case.shapes[case.shapes.len() - 1][1]),
    ))
}

fn train_mlp(case: &Case) -> Result<Option<Job>> {
    let (x, y) = (input::<f32>(case, 0)?, input::<f32>(case, 1)?);
    let parameters = (2..case.shapes.len())
        .map(|index| Var::from_tensor(&input::<f32>(case, index)?))
        .collect::<Result<Vec<_>>>()?;
    let layers: Vec<_> = parameters
        .chunks(2)
        .map(|pair| {
            Linear::new(
                pair[0].as_tensor().clone(),
                Some(pair[1].as_tensor().clone()),
            )
        })
        .collect();
    let mut adam = AdamW::new(
        parameters,
        ParamsAdamW {
            weight_decay: 0.0,
            ..Default::default()
        },
    )?;
    let mut step = move |rate| {
        let output = layers[1..]
            .iter()
            .try_fold(layers[0].forward(&x)?, |x, layer| layer.forward(&x.relu()?))?;
        let loss = loss::mse(&output, &y)?;
        adam.set_learning_rate(rate);
        adam.backward_step(&loss)?;
        loss.to_scalar()
    };
    Ok(worker::training(move |rate| step(rate).unwrap()))
}

pub fn prepare(case: &Case) -> Option<Job> {
    let work: fn(&[Tensor]) -> Result<Tensor> = match &*case.op {
        "add" | "small_add" => |x| &x[0] + &x[1],
        "add_row" | "add_column" => |x| x[0].broadcast_add(&x[1]),
        "add_transposed" => |x| &x[0] + x[1].t()?,
        "exp" => |x| x[0].exp(),
        "tanh" => |x| x[0].tanh(),
        "gelu" => |x| x[0].gelu_erf(),
        "fused" => |x| ((&x[0] * &x[1])? + &x[2])?.tanh()? * 0.5,
        "sum" => |x| x[0].sum_all(),
        "sum_0" => |x| x[0].sum(0),
        "sum_1" => |x| x[0].sum(1),
        "max_1" => |x| x[0].max(1),
        "argmax_1" => |x| x[0].argmax(1),
        "sum_0_2" => |x| x[0].sum(2)?.sum(0),
        "softmax" => |x| ops::softmax_last_dim(&x[0]),
        "layer_norm" => |x| ops::layer_norm(&x[0], &x[1], &x[2], 1e-5),
        "transpose" => |x| x[0].t()?.contiguous(),
        "channels_last" => |x| x[0].permute((0, 2, 3, 1))?.contiguous(),
        "matmul" | "batched" => |x| x[0].matmul(&x[1]),
        "matmul_transposed" => |x| x[0].matmul(&x[1].t()?),
        "matvec" => |x| x[0].matmul(&x[1].unsqueeze(1)?),
        "conv3" => |x| x[0].conv2d(&x[1], 1, 1, 1, 1),
        "conv1" => |x| x[0].conv2d(&x[1], 0, 1, 1, 1),
        "chain" => |x| ((&x[0] + &x[1])? * &x[0])? - &x[1],
        "small_view" => |x| x[0].t(),
        "squared_error" => |x| loss::mse(&x[0], &x[1]),
        "dense" => |x| x[0].matmul(&x[1].t()?)?.broadcast_add(&x[2])?.relu(),
        #[cfg(feature = "slow")]
        "minilm" | "minilm_stream" | "resnet" => return pretrained(case).unwrap(),
        "train_mlp" => return train_mlp(case).unwrap(),
        _ => return None,
    };
    let input = if case.double {
        input::<f64>
    } else {
        input::<f32>
    };
    let inputs: Result<Vec<_>> = (0..case.shapes.len())
        .map(|index| input(case, index))
        .collect();
    Job::new(inputs.unwrap(), move |x| work(x), values)
}
