//! Searches that turn a model's scores into timed tokens.
