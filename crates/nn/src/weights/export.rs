//! Writes a model that was trained further under its checkpoint's names, a tensor at a time.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use safetensors::{Dtype, SafeTensorError, View};

use super::{Error, Parameters, Pretrained, invalid};

/// A tensor whose values are made when the writer comes to it.
struct Deferred<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Box<dyn Fn() -> Result<Vec<u8>, Error> + 'a>,
    /// The writer takes no errors, so they wait here.
    failure: &'a RefCell<Option<Error>>,
}

impl View for Deferred<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        (self.bytes)().map_err(|error| self.failure.replace(Some(error))).unwrap_or_default().into()
    }

    fn data_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.bitsize() / 8
    }
}

impl Pretrained {
    /// Writes one safetensors file of every tensor. Those that have changed are f32, which
    /// keeps small updates, and the others are copied. The inner error is that of writing.
    pub fn export(&self, learnt: &Parameters, path: &Path) -> Result<std::io::Result<()>, Error> {
        let failure = RefCell::new(None);
        let stored = self.checkpoint.listing().filter(|(name, ..)| !self.replaced.tensors.contains_key(name));
        let replaced =
            self.replaced.tensors.iter().map(|(name, own)| (name.clone(), Dtype::F32, own.shape().into()));
        let tensors = stored.chain(replaced).map(|(name, dtype, shape)| {
            let is_float = matches!(dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16);
            let (own, is_rewritten) = (name.clone(), is_float && self.may_change(&name));
            let bytes = Box::new(move || {
                if !is_rewritten {
                    return self.checkpoint.bytes(&own, usize::MAX);
                }
                let tensor = self.changed(&own, learnt).transpose().or_else(|| self.tensor(&own).transpose());
                Ok(tensor
                    .transpose()?
                    .map_or(Vec::new(), |tensor| bytemuck::cast_slice(tensor.values()).into()))
            });
            (
                name,
                Deferred {
                    dtype: if is_rewritten { Dtype::F32 } else { dtype },
                    shape,
                    bytes,
                    failure: &failure,
                },
            )
        });
        // transformers looks for this note.
        let notes = HashMap::from([("format".into(), "pt".into())]);
        match (safetensors::serialize_to_file(tensors, Some(notes), path), failure.take()) {
            (_, Some(error)) => Err(error),
            (Ok(()), None) => Ok(Ok(())),
            (Err(SafeTensorError::IoError(cause)), None) => Ok(Err(cause)),
            (Err(error), None) => Err(invalid(&self.replaced.origin, error)),
        }
    }
}
