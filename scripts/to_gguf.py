"""Converts a Llama-architecture model of the Hugging Face hub to GGUF, for the tests.

conda-forge's llama.cpp has no converter. Usage: to_gguf.py OWNER/NAME OUT.gguf
"""

import json
import os
import struct
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


def main(name: str, out: Path) -> None:
    config = json.loads(download(name, "config.json"))
    unfinished = out.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_model(writer, config)
    describe_tokenizer(writer, name, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in tensors(download(name, "model.safetensors")):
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
    unfinished.rename(out)


def download(name: str, file: str) -> bytes:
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
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer: gguf.GGUFWriter, name: str, config: dict[str, Any]) -> None:
    tokenizer = json.loads(download(name, "tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(download(name, "tokenizer_config.json"))["chat_template"])


def tensors(safetensors: bytes) -> Iterator[tuple[str, NDArray[np.float32]]]:
    (length,) = struct.unpack_from("<Q", safetensors)
    header = json.loads(safetensors[8 : 8 + length])
    header.pop("__metadata__", None)
    for key, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{key} is {entry['dtype']}; only BF16 is converted")
        start, end = entry["data_offsets"]
        halves = np.frombuffer(safetensors, np.uint16, (end - start) // 2, 8 + length + start)
        # A bfloat16 is the upper half of a float32.
        yield key, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
