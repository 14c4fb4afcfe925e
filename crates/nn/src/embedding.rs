//! A learnt vector for each token.

use burn::module::Param;
use burn::prelude::*;

use crate::fused::{Fused, from_rows};
use crate::weights::Floats;
use crate::{Error, Form, Weights};

/// A table with a row for each token.
#[derive(Module, Debug)]
pub enum Embedding {
    /// See [`Form::Composed`].
    Composed(Param<Tensor<2>>),
    /// See [`Form::Fused`].
    Fused(Fused<Table>),
}

#[derive(Clone, Debug)]
pub struct Table {
    rows: Floats,
    width: usize,
}

impl Embedding {
    /// Reads `weight`, `[tokens, width]`.
    pub fn load(weights: Weights, tokens: usize, width: usize) -> Result<Self, Error> {
        let table = weights.at("weight");
        Ok(match weights.form() {
            Form::Composed(_) => Self::Composed(table.parameter([tokens, width])?),
            Form::Fused(_) => {
                Self::Fused(Fused { inner: Table { rows: table.floats(&[tokens, width])?, width } })
            }
        })
    }

    /// `[tokens.len(), width]`
    pub fn forward(&self, tokens: &[u32]) -> Tensor<2> {
        match self {
            Self::Composed(table) => table.val().select(0, Tensor::from_ints(tokens, &table.device())),
            Self::Fused(Fused { inner: Table { rows, width } }) => {
                let rows = tokens.iter().map(|token| &rows[*token as usize * width..][..*width]);
                from_rows(rows, *width, &Device::flex())
            }
        }
    }
}
