//! Speech recognition models and their importers.
