//! Reads tensors from safetensors files, one at a time, so that the f32 model is never in memory.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use burn::tensor::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Error, Parameter, check_shape, invalid, io_error};

/// The limit that the format's own reader sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The folder's `model.safetensors`, or the shards that its index lists.
pub(super) fn files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    #[derive(serde::Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let (single, index) = (folder.join("model.safetensors"), folder.join("model.safetensors.index.json"));
    if single.exists() || !index.exists() {
        return Ok(vec![single]);
    }
    let text = std::fs::read(&index).map_err(io_error(&index))?;
    let Index { weight_map } = serde_json::from_slice(&text).map_err(|error| invalid(&index, error))?;
    Ok(weight_map.values().collect::<BTreeSet<_>>().into_iter().map(|name| folder.join(name)).collect())
}

#[derive(Default)]
pub(super) struct Checkpoint(Vec<Shard>);

struct Shard {
    path: PathBuf,
    header: Metadata,
    data_start: u64,
}

impl Checkpoint {
    pub fn open(files: &[PathBuf]) -> Result<Self, Error> {
        files.iter().map(|path| Shard::open(path)).collect::<Result<_, _>>().map(Self)
    }

    /// Each tensor's name, type and shape.
    pub fn listing(&self) -> impl Iterator<Item = (String, Dtype, Vec<usize>)> {
        let tensors = self.0.iter().flat_map(|shard| shard.header.tensors());
        tensors.map(|(name, info)| (name, info.dtype, info.shape.clone()))
    }

    pub fn notes(&self) -> HashMap<String, String> {
        self.0.iter().filter_map(|shard| shard.header.metadata().clone()).flatten().collect()
    }

    fn find(&self, name: &str) -> Option<(&Shard, &TensorInfo)> {
        self.0.iter().find_map(|shard| Some((shard, shard.header.info(name)?)))
    }

    /// A tensor in the shape that it is stored in, unless it is missing or empty.
    pub fn parameter(&self, name: &str) -> Result<Option<Parameter>, Error> {
        let Some((_, TensorInfo { shape, .. })) = self.find(name) else { return Ok(None) };
        let values = self.read(name, shape)?.filter(|values| !values.is_empty());
        Ok(values.map(|values| Parameter::new(shape, values)))
    }

    /// A tensor as it is stored, up to so many bytes.
    pub fn bytes(&self, name: &str, most: usize) -> Result<Vec<u8>, Error> {
        let Some((shard, &TensorInfo { data_offsets: (start, end), .. })) = self.find(name) else {
            return Ok(Vec::new());
        };
        read_at(&shard.path, shard.data_start + start as u64, most.min(end - start))
    }

    pub fn read(&self, name: &str, shape: &[usize]) -> Result<Option<Vec<f32>>, Error> {
        let Some((shard, info)) = self.find(name) else { return Ok(None) };
        let path = &shard.path;
        check_shape(path, name, &info.shape, shape)?;
        let (start, count) = (shard.data_start + info.data_offsets.0 as u64, shape.iter().product());
        let values: Vec<f32> = match info.dtype {
            Dtype::F32 => read_at(path, start, count)?,
            Dtype::BF16 => read_at(path, start, count)?.into_iter().map(bf16::to_f32).collect(),
            Dtype::F16 => read_at(path, start, count)?.into_iter().map(f16::to_f32).collect(),
            other => return Err(invalid(path, format!("{name} is {other}, not F32, F16 or BF16"))),
        };
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(invalid(path, format!("{name} holds values that are not finite")));
        }
        Ok(Some(values))
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self, Error> {
        let size = path.metadata().map_err(io_error(path))?.len();
        let header_size = if size < 8 { u64::MAX } else { u64::from_le(read_at(path, 0, 1)?[0]) };
        if header_size > MAX_HEADER_BYTES.min(size.saturating_sub(8)) {
            return Err(invalid(path, "this is not a safetensors file"));
        }
        let header: Metadata = serde_json::from_slice(&read_at::<u8>(path, 8, header_size as usize)?)
            .map_err(|error| invalid(path, error))?;
        let (data_start, data_size) = (8 + header_size, header.data_len() as u64);
        if size - data_start != data_size {
            return Err(invalid(
                path,
                format!("it has {} bytes of tensors, not {data_size}", size - data_start),
            ));
        }
        Ok(Self { path: path.into(), header, data_start })
    }
}

fn read_at<T: bytemuck::Pod>(path: &Path, start: u64, count: usize) -> Result<Vec<T>, Error> {
    let mut values = vec![T::zeroed(); count];
    let mut read = || {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(bytemuck::cast_slice_mut(&mut values))
    };
    read().map_err(io_error(path))?;
    Ok(values)
}
