//! Tiny Parakeet models with random weights, which `fixtures/make.py` makes.

mod cache;
mod folders;
mod oracle;
mod support;
