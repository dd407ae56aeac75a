"""Converts a small Llama-architecture model, such as SmolLM2, to GGUF at 8 bits.

conda-forge's llama.cpp has no converter. This one needs no torch.
"""

import argparse
import json
import os
import struct
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

import dataset
from dataset import UsageError

# llama.cpp's names for the ways to split text before its bytes are merged.
SPLITTERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("model", help="a folder or a hub name")
    flags.add_argument("out", type=Path)
    args = flags.parse_args()
    convert(args.model, args.out)


def convert(name: str, out: Path) -> None:
    config = json.loads(read(name, "config.json"))
    tokenizer = json.loads(read(name, "tokenizer.json"))
    check(config, tokenizer)
    out.parent.mkdir(parents=True, exist_ok=True)
    unfinished = out.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_model(writer, config)
    describe_tokenizer(writer, tokenizer, config)
    if template := chat_template(name):
        writer.add_chat_template(template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in tensors(read(name, "model.safetensors")):
        if count := heads.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, transformers its two halves.
            tensor = (
                tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        target = names.get_name(key, try_suffixes=(".weight",))
        writer.add_tensor(str(target), gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(out)


def check(config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    """Any other model would be converted into one that loads, and talks nonsense."""
    is_plain = (
        config["model_type"] == "llama"
        and rope(config).get("rope_type", "default") == "default"
        and not any(config.get(it) for it in ("rope_scaling", "attention_bias", "mlp_bias"))
        and config.get("head_dim") in (None, config["hidden_size"] // config["num_attention_heads"])
    )
    if not is_plain or splitter(tokenizer) not in SPLITTERS:
        raise UsageError(
            "only plain Llama models with GPT-2's or SmolLM's kind of tokenizer are converted; "
            "leave out --gguf, and give the folder to llama.cpp's convert_hf_to_gguf.py"
        )


def rope(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 moved these settings into a table of their own."""
    return config.get("rope_parameters") or config


def splitter(tokenizer: dict[str, Any]) -> tuple[str, ...]:
    first = tokenizer["pre_tokenizer"] or {"type": None}
    return tuple(step["type"] for step in first.get("pretokenizers", [first]))


def read(name: str, file: str) -> bytes:
    if Path(name).is_dir():
        return Path(name, file).read_bytes()
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    with urllib.request.urlopen(f"{hub}/{name}/resolve/main/{file}", timeout=300) as response:
        return bytes(response.read())


def describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(rope(config)["rope_theta"])


def describe_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    vocabulary = tokenizer["model"]["vocab"] | added
    tokens = sorted(vocabulary, key=vocabulary.get)
    tokens += [f"[PAD{at}]" for at in range(len(tokens), config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(SPLITTERS[splitter(tokenizer)])
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    opening = (tokenizer.get("post_processor") or {}).get("single") or [{}]
    writer.add_add_bos_token("SpecialToken" in opening[0])


def chat_template(name: str) -> str | None:
    if (file := Path(name, "chat_template.jinja")).is_file():
        return file.read_text(encoding="utf-8")
    template: str | None = json.loads(read(name, "tokenizer_config.json")).get("chat_template")
    return template


def tensors(safetensors: bytes) -> Iterator[tuple[str, NDArray[np.float32]]]:
    (length,) = struct.unpack_from("<Q", safetensors)
    header = json.loads(safetensors[8 : 8 + length])
    header.pop("__metadata__", None)
    for key, entry in header.items():
        start, end = entry["data_offsets"]
        data = memoryview(safetensors)[8 + length :][start:end]
        yield key, floats(data, entry["dtype"]).reshape(entry["shape"])


def floats(data: memoryview, kind: str) -> NDArray[np.float32]:
    if kind == "BF16":
        # A bfloat16 is the upper half of a float32.
        return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    if kind not in ("F16", "F32"):
        raise UsageError(f"the weights are {kind}; only BF16, F16 and F32 are converted")
    return np.frombuffer(data, np.float16 if kind == "F16" else np.float32).astype(np.float32)


if __name__ == "__main__":
    dataset.run(main)
