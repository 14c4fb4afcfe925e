//! A learnt vector for each token.

use burn::prelude::*;

use crate::arrange::pick_rows;
use crate::host::from_rows;
use crate::weights::{Floats, Init};
use crate::{Error, Form, Role, Weights};

/// A table with a row for each token.
#[derive(Clone, Debug)]
pub struct Embedding(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Tensor(Tensor<2>),
    Fused { rows: Floats, width: usize },
}

impl Embedding {
    /// Reads `weight`, `[tokens, width]`. New rows have a length of about one.
    pub fn load(weights: Weights, tokens: usize, width: usize) -> Result<Self, Error> {
        let (table, shape) = (weights.at("weight"), [tokens, width]);
        Ok(Self(match (weights.form(), table.role()) {
            (Form::Fused(_), _) | (Form::Trainable(_), Role::Frozen | Role::Adapted) => {
                Storage::Fused { rows: table.floats(&shape)?, width }
            }
            _ => Storage::Tensor(table.parameter(&shape, Init::Uniform((3.0 / width as f32).sqrt()))?),
        }))
    }

    /// `[tokens.len(), width]`
    pub fn forward(&self, tokens: &[u32]) -> Tensor<2> {
        let tokens = tokens.iter().map(|token| *token as usize);
        match &self.0 {
            Storage::Tensor(table) => pick_rows(table.clone(), tokens),
            Storage::Fused { rows, width } => {
                from_rows(tokens.map(|token| &rows[token * width..][..*width]), *width, &Device::flex())
            }
        }
    }
}
