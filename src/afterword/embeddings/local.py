"""Runs a sentence model in ONNX form on this machine."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from afterword.providers.errors import ModelDamaged, ProviderFailed

MAX_TOKENS = 256
_MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class LocalModel:
    """An embedder that is loaded from a folder with an ONNX model and its tokenizer."""

    # Padded batches are slower, and change the vectors of an int8 model.
    batch_size = 1
    is_remote = False

    def __init__(self, folder: Path) -> None:
        model = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)
        if model is None or not (folder / "tokenizer.json").is_file():
            raise ProviderFailed(
                f"{folder} has no model.onnx and tokenizer.json.",
                fix="Run `afterword setup` to fetch the default model, or correct `embedding_model`.",
            )
        # Or ONNX Runtime keeps a device id under ~/.cache, and reports to Microsoft.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
            import tokenizers

            tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
            # The file asks for padding, and for a shorter limit than the model was trained with.
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MAX_TOKENS)
            self._tokenizer: Any = tokenizer.compile()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            # Its pool would keep for good what the longest text needed.
            options.enable_cpu_mem_arena = False
            options.log_severity_level = 3
            self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._takes_first_token = _pools_first_token(folder)
        except Exception as error:  # Both libraries raise types of their own.
            raise ModelDamaged(f"The model in {folder} cannot be loaded: {error}.") from error
        with model.open("rb") as file:
            self.name = f"local:{folder.name}:{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}"

    def embed(self, texts: Sequence[str], *, as_query: bool) -> Sequence[Sequence[float]]:
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> Any:
        ids = np.array([self._tokenizer.encode(text[: MAX_TOKENS * 12]).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        try:
            output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        except Exception as error:
            raise ProviderFailed(f"The model does not run as a sentence model: {error}.") from error
        if output.ndim == 1:
            return output
        return output[0] if self._takes_first_token else output.mean(axis=0)


def _pools_first_token(folder: Path) -> bool:
    """Return whether the model's vector is that of its first token, rather than the mean of all."""
    config = folder / "1_Pooling/config.json"
    return config.is_file() and bool(json.loads(config.read_bytes()).get("pooling_mode_cls_token"))
