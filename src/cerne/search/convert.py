"""Fetching a sentence-transformers model and converting it for CTranslate2, without PyTorch."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from filelock import FileLock
from safetensors.numpy import load_file

from cerne.config.sections import DEFAULT_MODEL
from cerne.errors import UpstreamError

FILES = ("config.json", "sentence_bert_config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors")
PROBE_SECONDS = 3
REVISIONS = {DEFAULT_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"}
"""Other weights under the same name would not match the stored vectors, or the thresholds."""

Weights = dict[str, Any]


def install(model: str, target: Path) -> None:
    """Processes take turns, and `target` appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if target.exists():
            return
        files = {name: Path(model, name) for name in FILES} if Path(model).is_dir() else _download(model)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            folder = Path(scratch, "model")
            folder.mkdir()
            _convert(files, folder)
            folder.rename(target)


def _download(model: str) -> dict[str, Path]:
    import huggingface_hub as hub

    revision = REVISIONS.get(model)
    cached = {name: hub.try_to_load_from_cache(model, name, revision=revision) for name in FILES}
    if all(isinstance(path, str) for path in cached.values()):
        return {name: Path(str(path)) for name, path in cached.items()}
    was_disabled, hub.constants.HF_HUB_DISABLE_TELEMETRY = hub.constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        # A download retries for a long time. This fails at once when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, FILES[0], revision=revision), timeout=PROBE_SECONDS)
        return {name: Path(hub.hf_hub_download(model, name, revision=revision)) for name in FILES}
    finally:
        hub.constants.HF_HUB_DISABLE_TELEMETRY = was_disabled


def _convert(files: dict[str, Path], folder: Path) -> None:
    config, pooling = (json.loads(files[name].read_bytes()) for name in ("config.json", "1_Pooling/config.json"))
    if (config["model_type"], config["hidden_act"], pooling.get("pooling_mode_mean_tokens")) != ("bert", "gelu", True):
        raise UpstreamError("only mean-pooled BERT models run locally; serve others at an endpoint")
    spec = specs.TransformerEncoderModelSpec(_encoder(config, load_file(files["model.safetensors"])))
    # The tokeniser hands over ids, so the vocabulary only has to be of the right size.
    spec.register_vocabulary([str(number) for number in range(config["vocab_size"])])
    spec.config.unk_token = spec.config.bos_token = spec.config.eos_token = "0"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    for name in ("tokenizer.json", "sentence_bert_config.json"):
        shutil.copyfile(files[name], folder / name)


def _encoder(config: dict[str, Any], weights: Weights) -> Any:
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=specs.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    encoder.embeddings[1].weight = weights["embeddings.token_type_embeddings.weight"]
    encoder.position_encodings.encodings = weights["embeddings.position_embeddings.weight"]
    _norm(encoder.layernorm_embedding, weights, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        name, attention = f"encoder.layer.{number}", layer.self_attention
        _linear(attention.linear[0], weights, *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        _linear(attention.linear[1], weights, f"{name}.attention.output.dense")
        _norm(attention.layer_norm, weights, f"{name}.attention.output.LayerNorm")
        _linear(layer.ffn.linear_0, weights, f"{name}.intermediate.dense")
        _linear(layer.ffn.linear_1, weights, f"{name}.output.dense")
        _norm(layer.ffn.layer_norm, weights, f"{name}.output.LayerNorm")
    return encoder


def _linear(spec: Any, weights: Weights, *names: str) -> None:
    spec.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
    spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])


def _norm(spec: Any, weights: Weights, name: str) -> None:
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
