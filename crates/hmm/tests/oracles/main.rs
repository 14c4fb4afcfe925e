//! The searches against brute force, and the estimates against data whose structure is known.

mod dictionary;
mod estimates;
mod searches;
