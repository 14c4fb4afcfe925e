//! Searches that turn a model's scores into timed tokens. They know nothing of tensors.

pub mod beam;
pub mod ctc;
pub mod loops;
pub mod transducer;
