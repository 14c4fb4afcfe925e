//! Complex covariance, solve and filter in every frequency bin: what dereverberation and beamformers
//! are made of.
//!
//! Burn has no complex type, so a tensor is `[2, rows, columns, bins]`: real parts, then imaginary ones.

mod matrices;
mod spectra;

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::prelude::*;
use otolith_kernels::Planes;

pub use self::matrices::Matrices;
pub use self::spectra::Spectra;

/// A tensor's values where a kernel can read them.
struct Host(FlexTensor);

impl Host {
    fn of<const D: usize>(tensor: &Tensor<D>) -> Self {
        let flex =
            tensor.clone().without_autodiff().try_into_primitive::<Flex>().expect("kernels run on the CPU");
        Self(if flex.is_contiguous() { flex } else { flex.to_contiguous() })
    }

    fn values<T: burn::tensor::Element + bytemuck::Pod>(&self) -> &[T] {
        self.0.as_slice().expect("contiguous values of this type")
    }

    fn planes<T: burn::tensor::Element + bytemuck::Pod>(&self) -> Planes<'_, T> {
        let shape = self.0.layout().shape();
        Planes { values: self.values(), shape: [shape[1], shape[2], shape[3]] }
    }
}

/// A kernel's result as a tensor of the same type.
fn tensor<T: burn::tensor::Element>(values: Vec<T>, shape: [usize; 4]) -> Tensor<4> {
    Tensor::from_primitive::<Flex>(FlexTensor::from_data(TensorData::new(values, shape)))
}

/// The real and the imaginary parts, each `[1, rows, columns, bins]`.
fn split(parts: Tensor<4>) -> [Tensor<4>; 2] {
    [0, 1].map(|part| parts.clone().narrow(0, part, 1))
}

fn adjoint(parts: Tensor<4>) -> Tensor<4> {
    let [re, im] = split(parts.swap_dims(1, 2));
    Tensor::cat(vec![re, -im], 0)
}

/// The matrix product in each bin, of Burn's operations.
fn product(left: Tensor<4>, right: Tensor<4>) -> Tensor<4> {
    let [[a, b], [c, d]] = [left, right].map(|parts| split(parts.permute([0, 3, 1, 2])));
    let re = a.clone().matmul(c.clone()) - b.clone().matmul(d.clone());
    Tensor::cat(vec![re, a.matmul(d) + b.matmul(c)], 0).permute([0, 2, 3, 1])
}
