//! Passes tensors to and from the CPU kernels without copying them.

use burn::backend::Flex;
use burn::backend::flex::{FlexTensor, Layout};
use burn::prelude::*;
use otolith_kernels::{Buffer, Matrix};

use crate::tape::record;

/// A `[rows, columns]` tensor whose values the CPU can read. It carries no gradient.
#[derive(Clone, Debug)]
pub struct HostMatrix(FlexTensor);

impl HostMatrix {
    /// Takes the tensor's own memory where it is contiguous and on the CPU, and a copy otherwise.
    pub fn new(tensor: Tensor<2>) -> Self {
        let tensor = tensor.without_autodiff();
        match tensor.clone().try_into_primitive::<Flex>() {
            Ok(flex) => Self::from_primitive(flex),
            Err(_) => Self(FlexTensor::from_data(tensor.into_data().convert::<f32>())),
        }
    }

    /// [`Self::new`], for a tensor that is still needed.
    pub fn of(tensor: &Tensor<2>) -> Self {
        Self::new(tensor.clone())
    }

    /// Takes values as rows of so many columns.
    pub fn from_values(values: Vec<f32>, columns: usize) -> Self {
        let shape = [values.len() / columns, columns];
        Self(FlexTensor::from_data(TensorData::new(values, shape)))
    }

    /// A kernel's result.
    pub(crate) fn from_buffer(buffer: Buffer, columns: usize) -> Self {
        let rows = buffer.len() / columns;
        let (storage, start) = buffer.into_parts();
        let length = storage.len();
        let layout = Layout::new([rows, columns].into(), vec![columns as isize, 1], start);
        Self(FlexTensor::from_data(TensorData::new(storage, [length])).with_layout(layout))
    }

    pub(crate) fn from_primitive(flex: FlexTensor) -> Self {
        Self(if flex.is_contiguous() { flex } else { flex.to_contiguous() })
    }

    /// A kernel's result that is as wide as this matrix, such as its gradient.
    pub(crate) fn alike(&self, buffer: Buffer) -> Option<Self> {
        Some(Self::from_buffer(buffer, self.columns()))
    }

    /// The length of a row.
    pub fn columns(&self) -> usize {
        self.0.layout().shape()[1]
    }

    /// One row.
    pub fn row(&self, index: usize) -> &[f32] {
        self.view().row(index)
    }

    /// Every row.
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values().chunks_exact(self.columns())
    }

    /// Every row, to be changed.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let columns = self.columns();
        self.values_mut().chunks_exact_mut(columns)
    }

    /// Every value, row by row.
    pub fn values(&self) -> &[f32] {
        self.0.as_slice().expect("contiguous f32")
    }

    /// Every value, to be changed. They are copied first if another tensor shares them.
    pub fn values_mut(&mut self) -> &mut [f32] {
        let (start, end) = self.0.layout().contiguous_offsets().expect("contiguous");
        &mut self.0.storage_mut()[start..end]
    }

    pub(crate) fn view(&self) -> Matrix<'_> {
        Matrix::new(self.values(), self.columns())
    }

    pub(crate) fn into_primitive(self) -> FlexTensor {
        self.0
    }

    pub(crate) fn into_tensor(self) -> Tensor<2> {
        Tensor::from_primitive::<Flex>(self.0)
    }

    /// The same values as a function of `input`. `backward` turns their gradient into its gradient.
    pub fn made_from(
        self,
        input: &Tensor<2>,
        backward: impl Fn(Self) -> Self + Send + Sync + 'static,
    ) -> Tensor<2> {
        record([Some(input)], self, move |gradient| [Some(backward(gradient))])
    }

    /// The same values as a constant on a device.
    pub fn to_device(self, device: &Device) -> Tensor<2> {
        self.into_tensor().to_device(&device.clone().inner())
    }
}

/// A kernel's result as a tensor.
pub(crate) fn from_buffer(buffer: Buffer, columns: usize) -> Tensor<2> {
    HostMatrix::from_buffer(buffer, columns).into_tensor()
}

/// Stacks slices, each of one or more rows of `columns` values, into a tensor.
pub fn from_rows<'a>(
    rows: impl IntoIterator<Item = &'a [f32]>,
    columns: usize,
    device: &Device,
) -> Tensor<2> {
    HostMatrix::from_values(rows.into_iter().collect::<Vec<_>>().concat(), columns).to_device(device)
}
