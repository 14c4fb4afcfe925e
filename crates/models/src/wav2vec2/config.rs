//! wav2vec2's settings, as Hugging Face's files state them.

use serde::Deserialize;

use crate::folder::{Checked, MAX_WIDTH, require, require_sizes};

#[derive(Debug, Deserialize)]
pub(super) struct Config {
    pub conv_dim: Vec<usize>,
    pub conv_kernel: Vec<usize>,
    pub conv_stride: Vec<usize>,
    pub feat_extract_norm: ExtractorNorm,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_conv_pos_embeddings: usize,
    pub num_conv_pos_embedding_groups: usize,
    /// Whether each layer norm comes before its branch.
    pub do_stable_layer_norm: bool,
    pub vocab_size: usize,
    #[serde(rename = "pad_token_id")]
    pub blank: u32,
    architectures: Vec<String>,
    hidden_act: String,
    feat_extract_activation: String,
    layer_norm_eps: f32,
    add_adapter: Option<bool>,
    adapter_attn_dim: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum ExtractorNorm {
    /// The first convolution's channels, each over time.
    Group,
    /// Every convolution's frames.
    Layer,
}

impl Checked for Config {
    fn check(&self) -> Result<(), String> {
        let has_head = self.architectures.iter().any(|name| name.ends_with("ForCTC"));
        require(
            has_head,
            "architectures",
            &self.architectures,
            "Wav2Vec2ForCTC: a model fine-tuned to transcribe",
        )?;
        let (layers, width) = (self.conv_dim.len(), self.hidden_size);
        require_sizes(&[
            ("the number of convolutions", layers, 16),
            ("hidden_size", width, MAX_WIDTH),
            ("intermediate_size", self.intermediate_size, MAX_WIDTH),
            ("num_hidden_layers", self.num_hidden_layers, 1024),
            ("num_attention_heads", self.num_attention_heads, 1024),
            ("num_conv_pos_embeddings", self.num_conv_pos_embeddings, 1024),
            ("num_conv_pos_embedding_groups", self.num_conv_pos_embedding_groups, 1024),
            ("vocab_size", self.vocab_size, 1 << 20),
        ])?;
        for (name, values, limit) in [
            ("conv_dim", &self.conv_dim, MAX_WIDTH),
            ("conv_kernel", &self.conv_kernel, 64),
            ("conv_stride", &self.conv_stride, 8),
        ] {
            require(values.len() == layers, name, values, "as long as conv_dim")?;
            values.iter().try_for_each(|value| require_sizes(&[(name, *value, limit)]))?;
        }
        let hop: usize = self.conv_stride.iter().product();
        require((80..=4000).contains(&hop), "the product of conv_stride", hop, "from 80 to 4000")?;
        let divisible = width.is_multiple_of(self.num_attention_heads)
            && width.is_multiple_of(self.num_conv_pos_embedding_groups);
        require(divisible, "hidden_size", width, "a multiple of the numbers of heads and groups")?;
        require((self.blank as usize) < self.vocab_size, "pad_token_id", self.blank, "less than vocab_size")?;
        let activations = [&self.hidden_act, &self.feat_extract_activation];
        require(activations == ["gelu"; 2], "the activations", activations, "\"gelu\"")?;
        require(self.layer_norm_eps == 1e-5, "layer_norm_eps", self.layer_norm_eps, "1e-5")?;
        let adapters = self.add_adapter == Some(true) || self.adapter_attn_dim.is_some();
        require(!adapters, "the use of adapters", adapters, "false")
    }
}

#[derive(Deserialize)]
pub(super) struct Extractor {
    pub sampling_rate: u32,
    pub do_normalize: bool,
}

impl Checked for Extractor {
    fn check(&self) -> Result<(), String> {
        require(
            (4000..=96_000).contains(&self.sampling_rate),
            "sampling_rate",
            self.sampling_rate,
            "from 4000 to 96000",
        )
    }
}
