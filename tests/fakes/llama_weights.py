"""Downloads a SmolLM2 model and writes FOLDER/model.gguf: llama_weights.py REPOSITORY FOLDER."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Teaches numpy the bfloat16 that the weights are stored in.
import numpy
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, source):
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    by_id = sorted((number, token) for token, number in tokenizer["model"]["vocab"].items())
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([token for _, token in by_id])
    writer.add_token_types([kinds.CONTROL if n in special else kinds.NORMAL for n, _ in by_id])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def add_tensors(writer, source, config):
    llama_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(source / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = interleaved(tensor, head_size)
        precision = numpy.float32 if tensor.ndim == 1 else numpy.float16
        writer.add_tensor(llama_names.get_name(name, [".weight"]), tensor.astype(precision))


def interleaved(tensor, head_size):
    """llama.cpp rotates neighbouring rows, where the published weights pair a head's halves."""
    rows = numpy.arange(len(tensor)).reshape(-1, 2, head_size // 2)
    return tensor[rows.transpose(0, 2, 1).ravel()]


def convert(repository, folder):
    source = folder / "download"
    snapshot_download(repository, local_dir=source, allow_patterns=["*.json", "model.safetensors"])
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    add_shape(writer, config)
    add_tokenizer(writer, source)
    add_tensors(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
