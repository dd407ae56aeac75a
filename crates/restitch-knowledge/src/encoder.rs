//! BERT and RoBERTa encoders in the layout of sentence-transformers, run on the CPU.
//!
//! The few layers are spelled out here because candle-transformers, which has them too, builds a
//! hundred other architectures with them.

use std::path::Path;

use candle_core::{D, DType, Device, Module, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use crate::words::hash;
use crate::{Encoder, Error};

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub struct Transformer {
    identity: String,
    tokenizer: Tokenizer,
    words: Embedding,
    positions: Embedding,
    /// The embedding of the first segment, which is the only one.
    segment: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    first_position: u32,
    pools_by_class_token: bool,
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
    pad_token_id: u32,
}

impl Transformer {
    pub const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
    /// Without this file, the tokens' vectors are averaged.
    pub const POOLING_FILE: &str = "1_Pooling/config.json";

    pub fn load(folder: &Path) -> Result<Self, Error> {
        Self::read(folder).map_err(|cause| {
            Error::Encoder(format!(
                "{cause}; {} must hold a BERT or RoBERTa model as {}",
                folder.display(),
                Self::FILES.join(", ")
            ))
        })
    }

    fn read(folder: &Path) -> Fallible<Self> {
        let [config, tokenizer, weights] = Self::FILES.map(|name| folder.join(name));
        let config: Config = serde_json::from_slice(&std::fs::read(config)?)?;
        let (prefix, first_position) =
            match (config.model_type.as_str(), config.hidden_act.as_str()) {
                ("bert", "gelu") => ("bert", 0),
                ("roberta" | "xlm-roberta", "gelu") => ("roberta", config.pad_token_id + 1),
                (kind, activation) => return Err(format!("it is {kind} with {activation}").into()),
            };
        // A tokenizer's file may ask for padding, and for a cut far short of what the model reads.
        let mut tokenizer = Tokenizer::from_file(tokenizer)?;
        let max_length =
            config.max_position_embeddings.saturating_sub(first_position as usize).min(512);
        tokenizer.with_padding(None);
        tokenizer.with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;

        let mut weights = VarBuilder::from_buffered_safetensors(
            std::fs::read(weights)?,
            DType::F32,
            &Device::Cpu,
        )?;
        if !weights.contains_tensor("embeddings.word_embeddings.weight") {
            weights = weights.pp(prefix);
        }
        let table =
            |rows, name| embedding(rows, config.hidden_size, weights.pp("embeddings").pp(name));
        let layer = |index| Layer::read(&config, weights.pp("encoder.layer").pp(index));
        let pooling = std::fs::read(folder.join(Self::POOLING_FILE)).unwrap_or_default();
        let pooling: serde_json::Value = serde_json::from_slice(&pooling).unwrap_or_default();
        let mut encoder = Self {
            identity: String::new(),
            tokenizer,
            words: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?,
            segment: table(config.type_vocab_size, "token_type_embeddings")?.embeddings().get(0)?,
            norm: layer_norm(
                config.hidden_size,
                config.layer_norm_eps,
                weights.pp("embeddings.LayerNorm"),
            )?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_, _>>()?,
            first_position,
            pools_by_class_token: pooling["pooling_mode_cls_token"] == true
                || pooling["pooling_mode"] == "cls",
        };
        // What an encoder makes of one text tells it apart, wherever its files lie.
        let probe = encoder.run("VAR_01 . METHOD_01 ( ) ;")?;
        let probe: Vec<String> = probe.iter().take(16).map(|part| format!("{part:.3}")).collect();
        encoder.identity = format!("{:016x}", hash(probe.iter().map(String::as_str)));
        Ok(encoder)
    }

    fn run(&self, text: &str) -> Fallible<Vec<f32>> {
        let ids = Tensor::new(self.tokenizer.encode(text, true)?.get_ids(), &Device::Cpu)?;
        let end = self.first_position + ids.dim(0)? as u32;
        let places = Tensor::arange(self.first_position, end, &Device::Cpu)?;
        let input = (self.words.forward(&ids)? + self.positions.forward(&places)?)?;
        let mut state = self.norm.forward(&input.broadcast_add(&self.segment)?)?;
        for layer in &self.layers {
            state = layer.forward(&state)?;
        }
        let pooled = if self.pools_by_class_token { state.get(0)? } else { state.mean(0)? };
        Ok(pooled.broadcast_div(&pooled.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}

impl Encoder for Transformer {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn embed(&self, text: &str) -> Result<Vec<f32>, Error> {
        self.run(text).map_err(|cause| Error::Encoder(cause.to_string()))
    }
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
}

impl Layer {
    fn read(config: &Config, weights: VarBuilder) -> candle_core::Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let square = |name| linear(width, width, weights.pp(name));
        let norm = |name| layer_norm(width, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attended: square("attention.output.dense")?,
            attended_norm: norm("attention.output.LayerNorm")?,
            widen: linear(width, inner, weights.pp("intermediate.dense"))?,
            narrow: linear(inner, width, weights.pp("output.dense"))?,
            norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let (length, width) = input.dims2()?;
        let by_head = |projection: &Linear| {
            projection
                .forward(input)?
                .reshape((length, self.heads, ()))?
                .transpose(0, 1)?
                .contiguous()
        };
        let (query, key, value) =
            (by_head(&self.query)?, by_head(&self.key)?, by_head(&self.value)?);
        let scores = (query.matmul(&key.t()?)? / (query.dim(D::Minus1)? as f64).sqrt())?;
        let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&value)?;
        let mixed = mixed.transpose(0, 1)?.reshape((length, width))?;
        let state = self.attended_norm.forward(&(self.attended.forward(&mixed)? + input)?)?;
        let change = self.narrow.forward(&self.widen.forward(&state)?.gelu_erf()?)?;
        self.norm.forward(&(change + state)?)
    }
}
