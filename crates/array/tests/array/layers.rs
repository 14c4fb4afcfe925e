//! WPE and MVDR against nara_wpe, their composed form, finite differences and their own definitions.

use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use otolith_array::{Mvdr, Wpe, analyze, synthesize};
use otolith_audio::Stft;
use otolith_nn::{Form, Precision, Spectra};

const KERNELS: Form = Form::Trainable(Precision::F32);

fn noise<const D: usize>(shape: [usize; D], seed: u64) -> Tensor<D> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values: Vec<_> = (0..shape.iter().product()).map(|_| 2.0 * rng.f32() - 1.0).collect();
    Tensor::from_data(TensorData::new(values, shape), &Device::flex())
}

fn relative_error<const D: usize>(found: Tensor<D>, expected: Tensor<D>) -> f32 {
    let energy = |x: Tensor<D>| (x.clone() * x).sum().into_scalar::<f32>();
    (energy(found - expected.clone()) / energy(expected)).sqrt()
}

#[test]
fn wpe_agrees_with_nara_wpe() {
    let file = safetensors::SafeTensors::deserialize(include_bytes!("fixtures/wpe.safetensors")).unwrap();
    let [wet, dry] = ["wet", "dry"].map(|name| {
        let view = file.tensor(name).unwrap();
        let values: Vec<_> =
            view.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        Tensor::<4>::from_data(TensorData::new(values, view.shape().to_vec()), &Device::flex())
    });
    for form in [KERNELS, Form::Composed(Device::flex())] {
        let found = Wpe { taps: 10, delay: 3 }.iterate(&Spectra::new(wet.clone(), &form), 3).parts();
        for bin in 0..3 {
            let error = relative_error(found.clone().narrow(3, bin, 1), dry.clone().narrow(3, bin, 1));
            assert!(error < 1e-3, "{error} in bin {bin} of {form:?}");
        }
    }
}

/// Two steps of WPE and a beamformer, from spectra, the logits of three masks and the reference's shares.
fn chain([parts, logits, reference]: [Tensor<4>; 3], form: &Form) -> Tensor<1> {
    let [power, target, rest] =
        [0, 1, 2].map(|mask| sigmoid(logits.clone().narrow(1, mask, 1)).flatten(0, 2));
    let (wet, wpe) = (Spectra::new(parts, form), Wpe { taps: 2, delay: 1 });
    let dry = wpe.apply(&wpe.apply(&wet, power.clone()), power);
    let mvdr = Mvdr::new(&dry.covariance(&[0], target), &dry.covariance(&[0], rest));
    let output = mvdr.apply(&dry, reference.flatten(0, 3)).parts();
    (output.clone() * noise(output.dims(), 9).to_device(&output.device())).sum()
}

fn gradients(inputs: &[Tensor<4>; 3], form: &Form) -> (f32, [Tensor<4>; 3]) {
    let inputs = inputs.clone().map(|input| input.autodiff().require_grad());
    let loss = chain(inputs.clone(), form);
    let found = loss.backward();
    (loss.into_scalar(), inputs.map(|input| input.grad(&found).unwrap()))
}

fn inputs(parts: Tensor<4>) -> [Tensor<4>; 3] {
    let [_, channels, frames, bins] = parts.dims();
    [parts, noise([1, 3, frames, bins], 2), noise([1, 1, 1, channels], 3)]
}

#[test]
fn gradients_agree_with_the_composed_form_and_finite_differences() {
    const STEP: f32 = 2e-3;
    for shape in [[2, 2, 70, 9], [2, 5, 131, 3]] {
        let inputs = inputs(noise(shape, 1));
        let ((loss, found), (composed_loss, composed)) =
            (gradients(&inputs, &KERNELS), gradients(&inputs, &Form::Composed(Device::flex())));
        assert!((loss - composed_loss).abs() < 1e-3 * loss.abs(), "{loss}, not {composed_loss}");
        for (index, (found, composed)) in found.into_iter().zip(composed).enumerate() {
            assert!(relative_error(found.clone(), composed) < 1e-4, "input {index} of {shape:?}");
            let direction = found.clone().sign();
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = inputs.clone();
                moved[index] = moved[index].clone() + direction.clone() * step;
                chain(moved, &KERNELS).into_scalar::<f32>()
            });
            let (slope, expected) = (found.abs().sum().into_scalar::<f32>(), (above - below) / (2.0 * STEP));
            assert!((slope - expected).abs() < 5e-3 * expected, "{slope}, not {expected}, for input {index}");
        }
    }
}

#[test]
fn degenerate_channels_give_finite_outputs_and_gradients() {
    let one = noise([2, 1, 40, 3], 1);
    let silence = one.zeros_like();
    let cases = [
        ("identical", Tensor::cat(vec![one.clone(); 3], 1)),
        ("dead", Tensor::cat(vec![one.clone(), silence.clone(), noise([2, 1, 40, 3], 2)], 1)),
        ("silent", Tensor::cat(vec![silence; 2], 1)),
        ("short", noise([2, 6, 2, 3], 1)),
    ];
    for (name, parts) in cases {
        let (loss, found) = gradients(&inputs(parts), &KERNELS);
        let total: f32 = found.into_iter().map(|gradient| gradient.abs().sum().into_scalar::<f32>()).sum();
        assert!(loss.is_finite() && total.is_finite(), "{name}: {loss}, {total}");
    }
}

#[test]
fn mvdr_keeps_its_target_and_cancels_another_source() {
    // Any filter of one channel to several is a point source.
    let [target, other] = [1, 2].map(|seed| {
        let source = Spectra::new(noise([2, 1, 200, 5], seed), &KERNELS);
        let like = source.covariance(&[0], Tensor::ones([200, 5], &Device::flex()));
        source.filter(&[0], &like.with_parts(noise([2, 1, 4, 5], seed + 10).cast(like.parts().dtype())))
    });
    let covariance = |spectra: &Spectra| spectra.covariance(&[0], Tensor::ones([200, 5], &Device::flex()));
    let mvdr = Mvdr::new(&covariance(&target), &covariance(&other));
    let mixture = target.with_parts(target.parts() + other.parts());
    let third = Tensor::from_floats([0.0, 0.0, 1.0, 0.0], &Device::flex());
    assert!(relative_error(mvdr.apply(&mixture, third).parts(), target.channels(2..3).parts()) < 1e-4);
    let powers = target.power().sum_dim(2).sum_dim(1).flatten(0, 2);
    assert!(relative_error(mvdr.passed_power(&covariance(&target)).cast(powers.dtype()), powers) < 1e-4);
}

#[test]
fn synthesis_inverts_analysis_at_any_length() {
    for (stft, length) in [Stft::new(512, 400, 160), Stft::new(96, 96, 24)]
        .iter()
        .flat_map(|stft| [0, 1, 47, 160, 319, 1000].map(|length| (stft, length)))
    {
        let mut rng = fastrand::Rng::with_seed(length as u64);
        let channels = [(); 2].map(|()| (0..length).map(|_| rng.f32() - 0.5).collect::<Vec<_>>());
        let restored = synthesize(stft, &analyze(stft, &channels, &KERNELS), length);
        assert_eq!(restored.concat().len(), 2 * length);
        assert!(
            restored.concat().iter().zip(channels.concat()).all(|(a, b)| (a - b).abs() < 1e-5),
            "{length}"
        );
    }
}
