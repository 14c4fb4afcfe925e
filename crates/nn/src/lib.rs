//! Neural network layers, and the choice of kernel that runs them.
