//! Passes tensors to and from the CPU kernels without copying them.

use burn::backend::Flex;
use burn::backend::flex::{FlexTensor, Layout};
use burn::prelude::*;
use otolith_kernels::{Buffer, Matrix};

/// The fused form of a layer, which has nothing to train and stays on the CPU.
#[derive(Module, Debug)]
pub struct Fused<T: Clone + std::fmt::Debug + Send + Sync> {
    #[module(skip)]
    pub(crate) inner: T,
}

/// A `[rows, columns]` tensor whose values the CPU can read.
#[derive(Clone, Debug)]
pub struct HostMatrix(FlexTensor);

impl HostMatrix {
    /// Takes the tensor's own memory where it is contiguous and on the CPU, and a copy otherwise.
    pub fn new(tensor: Tensor<2>) -> Self {
        if !tensor.device().is_autodiff()
            && let Ok(flex) = tensor.clone().try_into_primitive::<Flex>()
        {
            return Self(if flex.is_contiguous() { flex } else { flex.to_contiguous() });
        }
        Self(FlexTensor::from_data(tensor.into_data().convert::<f32>()))
    }

    /// One row.
    pub fn row(&self, index: usize) -> &[f32] {
        self.view().row(index)
    }

    /// Every row.
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values().chunks_exact(self.view().columns())
    }

    /// Every row, to be changed.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let columns = self.view().columns();
        self.values_mut().chunks_exact_mut(columns)
    }

    /// Every value, row by row.
    pub fn values(&self) -> &[f32] {
        self.0.as_slice().expect("contiguous f32")
    }

    /// Copies the values first if another tensor shares them.
    pub(crate) fn values_mut(&mut self) -> &mut [f32] {
        let (start, end) = self.0.layout().contiguous_offsets().expect("contiguous");
        &mut self.0.storage_mut()[start..end]
    }

    pub(crate) fn view(&self) -> Matrix<'_> {
        Matrix::new(self.values(), self.0.layout().shape()[1])
    }

    pub(crate) fn into_tensor(self) -> Tensor<2> {
        Tensor::from_primitive::<Flex>(self.0)
    }
}

/// A kernel's result as a tensor.
pub(crate) fn from_buffer(buffer: Buffer, columns: usize) -> Tensor<2> {
    let rows = buffer.len() / columns;
    let (storage, start) = buffer.into_parts();
    let length = storage.len();
    let layout = Layout::new([rows, columns].into(), vec![columns as isize, 1], start);
    HostMatrix(FlexTensor::from_data(TensorData::new(storage, [length])).with_layout(layout)).into_tensor()
}

/// Stacks slices, each of one or more rows of `columns` values, into a tensor.
pub fn from_rows<'a>(
    rows: impl IntoIterator<Item = &'a [f32]>,
    columns: usize,
    device: &Device,
) -> Tensor<2> {
    let values = rows.into_iter().collect::<Vec<_>>().concat();
    let shape = [values.len() / columns, columns];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Applies `f` to each sequence of a batch, and joins the results.
pub(crate) fn each_sequence(
    x: Tensor<2>,
    lengths: &[usize],
    f: impl FnMut(Tensor<2>) -> Tensor<2>,
) -> Tensor<2> {
    let lengths = lengths.iter().copied().filter(|length| *length > 0).collect();
    Tensor::cat(x.split_with_sizes(lengths, 0).into_iter().map(f).collect(), 0)
}
