//! Speech recognition on your own hardware.
