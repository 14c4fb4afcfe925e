//! Puts a kernel's result on Burn's tape, with the kernel's own backward pass.

use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::prelude::*;

use crate::HostMatrix;

type Retrace<const N: usize> = Arc<dyn Fn(FlexTensor) -> [Option<FlexTensor>; N] + Send + Sync>;

/// `output`, as a function of `inputs`. `backward` turns its gradient into theirs, and must give one
/// for each input that is tracked. If none is, it is dropped at once with all that it holds.
pub(crate) fn record<const N: usize>(
    inputs: [Option<&Tensor<2>>; N],
    output: HostMatrix,
    backward: impl Fn(HostMatrix) -> [Option<HostMatrix>; N] + Send + Sync + 'static,
) -> Tensor<2> {
    record_primitive(inputs, output.into_primitive(), move |gradient| {
        backward(HostMatrix::from_primitive(gradient)).map(|found| found.map(HostMatrix::into_primitive))
    })
}

/// [`record`] for tensors of any rank and type.
pub(crate) fn record_tensors<const N: usize, const D: usize>(
    inputs: [Option<&Tensor<D>>; N],
    output: Tensor<D>,
    backward: impl Fn(Tensor<D>) -> [Option<Tensor<D>>; N] + Send + Sync + 'static,
) -> Tensor<D> {
    let primitive = |tensor: Tensor<D>| tensor.try_into_primitive::<Flex>().expect("a result off the tape");
    record_primitive(inputs, primitive(output), move |gradient| {
        backward(Tensor::from_primitive::<Flex>(gradient)).map(|found| found.map(primitive))
    })
}

fn record_primitive<const N: usize, const D: usize>(
    inputs: [Option<&Tensor<D>>; N],
    output: FlexTensor,
    backward: impl Fn(FlexTensor) -> [Option<FlexTensor>; N] + Send + Sync + 'static,
) -> Tensor<D> {
    let tracked = inputs.map(|input| input.filter(|input| input.is_tracked()));
    let Some(any) = tracked.into_iter().flatten().next() else {
        return Tensor::from_primitive::<Flex>(output);
    };
    // Burn wants a parent in every place, so those with no gradient name one that has.
    let parents = tracked.map(|input| {
        let input = input.unwrap_or(any).clone().try_into_primitive::<Autodiff<Flex>>();
        input.expect("kernels run on the CPU").node()
    });
    let step = Step { wanted: tracked.map(|input| input.is_some()) };
    let output = match step.prepare::<NoCheckpointing>(parents).compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish(Saved(Arc::new(backward)), output),
        OpsKind::UnTracked(step) => step.finish(output),
    };
    Tensor::from_primitive::<Autodiff<Flex>>(output)
}

#[derive(Debug)]
struct Step<const N: usize> {
    wanted: [bool; N],
}

#[derive(Clone)]
struct Saved<const N: usize>(Retrace<N>);

impl<const N: usize> std::fmt::Debug for Saved<N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a kernel's backward pass")
    }
}

impl<const N: usize> Backward<Flex, N> for Step<N> {
    type State = Saved<N>;

    fn backward(self, ops: Ops<Saved<N>, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let found = (ops.state.0)(gradients.consume::<Flex>(&ops.node));
        for ((parent, gradient), wanted) in ops.parents.into_iter().zip(found).zip(self.wanted) {
            if let Some(parent) = parent.filter(|_| wanted) {
                let gradient = gradient.expect("a gradient for each tracked input");
                gradients.register::<Flex>(parent.id, gradient);
            }
        }
    }
}
