//! The composed layers can be trained: each parameter's gradient agrees with finite differences.

use burn::module::{ModuleMapper, Param};
use burn::prelude::*;
use otolith_nn::{
    Activation, AttentionWeights, ConformerBlock, ConvolutionModule, DepthwiseSubsampling, Error,
    FeedForward, Form, GatedConvolution, LayerNorm, Linear, Loader, PositionWeights, SelfAttention, Weights,
};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

const WIDTH: usize = 8;
const LENGTHS: [usize; 3] = [5, 0, 3];

fn device() -> Device {
    Device::flex().autodiff()
}

fn random(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

fn noise<const D: usize>(shape: [usize; D], seed: u64) -> Tensor<D> {
    Tensor::from_data(TensorData::new(random(shape.iter().product(), seed), shape), &device())
}

/// Builds a module from a checkpoint that has one random layer of each shape.
fn load<M>(build: impl Fn(Weights) -> Result<M, Error>) -> M {
    let layers: [(&str, &[usize]); 6] = [
        ("norm", &[WIDTH]),
        ("square", &[WIDTH, WIDTH]),
        ("double", &[2 * WIDTH, WIDTH]),
        ("depthwise", &[WIDTH, 3]),
        ("strided", &[WIDTH, 3, 3]),
        ("heads", &[2, WIDTH / 2]),
    ];
    let mut tensors = vec![
        ("norm.running_mean".to_owned(), vec![WIDTH], vec![0.0; WIDTH]),
        ("norm.running_var".to_owned(), vec![WIDTH], vec![1.0; WIDTH]),
    ];
    for (name, shape) in layers {
        for (part, shape) in [("weight", shape), ("bias", &shape[..1])] {
            let values = random(shape.iter().product(), tensors.len() as u64);
            tensors.push((format!("{name}.{part}"), shape.to_vec(), values));
        }
    }
    let views = tensors.iter().map(|(name, shape, values)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
    });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.safetensors"), safetensors::serialize(views, None).unwrap())
        .unwrap();
    let form = &Form::Composed(device());
    Loader { folder: folder.path(), form, cache: None, on_packing: &|| {} }.load("", build).unwrap()
}

/// Moves one trainable parameter in a random direction.
struct Nudge {
    target: usize,
    seen: usize,
    by: Tensor<1>,
}

impl ModuleMapper for Nudge {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        if !param.val().is_require_grad() {
            return param;
        }
        self.seen += 1;
        if self.seen != self.target + 1 {
            return param;
        }
        let step = noise(param.dims(), 100) * self.by.clone().unsqueeze::<D>();
        Param::initialized(param.id, param.val() + step)
    }
}

fn check_gradients<M: Module>(module: M, parameters: usize, forward: impl Fn(&M) -> Tensor<2>) {
    const STEP: f32 = 5e-4;
    let scalar = |value: f32| Tensor::<1>::from_floats([value], &device());
    for target in 0..parameters {
        let loss = |by| {
            let mut nudge = Nudge { target, seen: 0, by };
            let output = forward(&module.clone().map(&mut nudge));
            assert_eq!(nudge.seen, parameters, "trainable parameters");
            (noise(output.dims(), 101) * output).sum()
        };
        let by = scalar(0.0).require_grad();
        let slope: f32 = by.grad(&loss(by.clone()).backward()).expect("a gradient").into_scalar();
        let [above, below] = [STEP, -STEP].map(|by| loss(scalar(by)).into_scalar::<f32>());
        let expected = (above - below) / (2.0 * STEP);
        assert!(
            (slope - expected).abs() < 0.02 * expected.abs().max(1.0),
            "parameter {target}: {slope}, not {expected}"
        );
    }
}

#[test]
fn gradients_flow_through_a_conformer_block() {
    let block = load(|weights| {
        let at = |name| weights.at(name);
        let (norm, square) =
            (|| LayerNorm::load(at("norm"), WIDTH), || Linear::load(at("square"), WIDTH, WIDTH));
        let feed_forward = || {
            Ok::<_, Error>(FeedForward {
                norm: norm()?,
                expand: square()?,
                activation: Activation::Silu,
                contract: square()?,
            })
        };
        let attention =
            AttentionWeights { norm: at("norm"), inputs: ["square"; 3].map(at), output: at("square") };
        let positions = PositionWeights { projection: at("square"), biases: ["heads.weight"; 2].map(at) };
        Ok(ConformerBlock {
            first: feed_forward()?,
            attention: SelfAttention::load(attention, WIDTH, 2)?.with_positions(positions, 5)?,
            convolution: ConvolutionModule {
                norm: norm()?,
                expand: Linear::load(at("double"), WIDTH, 2 * WIDTH)?,
                convolution: GatedConvolution::load(at("depthwise"), at("norm"), WIDTH, 3)?,
                project: square()?,
            },
            second: feed_forward()?,
            norm: norm()?,
        })
    });
    check_gradients(block, 34, |block| block.forward(noise([8, WIDTH], 102), &LENGTHS));
}

#[test]
fn gradients_flow_through_the_subsampling() {
    let subsampling = load(|weights| {
        let stages = [None, Some(weights.at("square"))].map(|pointwise| (weights.at("strided"), pointwise));
        DepthwiseSubsampling::load(&stages, WIDTH)
    });
    check_gradients(subsampling, 6, |layer| layer.forward(noise([8, 7], 102), &LENGTHS).0);
}
