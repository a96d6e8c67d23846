"""Text to vectors, by MiniLM on this machine or by Titan on Bedrock."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_pipeline.common.aws import aws_client
from eval_pipeline.common.errors import InfrastructureError, describe

MODEL_IDS = {"minilm": "Xenova/all-MiniLM-L6-v2", "titan": "amazon.titan-embed-text-v2:0"}
_loading = threading.Lock()


@cache
def _minilm() -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = MODEL_IDS["minilm"]
    if all(model["model"] != name for model in TextEmbedding.list_supported_models()):
        source, file = ModelSource(hf=name), "onnx/model_quantized.onnx"
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, dim=384, model_file=file)
    return TextEmbedding(name, cache_dir=str(Path.home() / ".cache" / "eval-pipeline"))


@cache
def _bedrock(region: str | None) -> Any:
    return aws_client("bedrock-runtime", region, retries={"mode": "adaptive", "total_max_attempts": 10})


def _titan(text: str, region: str | None) -> list[float]:
    body = json.dumps({"inputText": text, "dimensions": 512, "normalize": True})
    reply = _bedrock(region).invoke_model(modelId=MODEL_IDS["titan"], body=body)
    return list(json.load(reply["body"])["embedding"])


def embed(texts: Sequence[str], model: str, region: str | None) -> NDArray[np.float32]:
    try:
        if model == "titan":
            with ThreadPoolExecutor(16) as pool:
                return np.array(list(pool.map(lambda text: _titan(text, region), texts)), np.float32)
        with _loading:
            minilm = _minilm()
        return np.array(list(minilm.embed(texts, batch_size=32)), np.float32)
    except Exception as error:
        raise InfrastructureError(f"Cannot embed with {MODEL_IDS[model]}: {describe(error)}") from error
