"""Runs a BERT token classifier from its published weights, in 8 bits on ONNX Runtime, without PyTorch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open

# Seven bits, since a full eight overflow on processors without VNNI.
_LARGEST_WEIGHT = 63


def _weights(file: Path, name: str) -> NDArray[np.float32]:
    # Opened for each tensor, or the whole file would stay in memory beside its smaller copy.
    with safe_open(file, "np") as weights:
        return np.asarray(weights.get_tensor(name))


class _Graph:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(onnx.helper.make_node(operator, names, [f"n{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(onnx.numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _pair(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return _weights(self._file, f"{name}.weight"), _weights(self._file, f"{name}.bias")

    def linear(self, x: str, name: str) -> str:
        weight, bias = self._pair(name)
        scale = np.abs(weight).max(axis=1) / _LARGEST_WEIGHT
        rounded = np.rint(weight / scale[:, None]).astype(np.int8).T
        return self.add("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain="com.microsoft")

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, *self._pair(name), epsilon=1e-12)

    def _added(self, x: str, update: str, name: str) -> str:
        return self.norm(self.add("Add", x, self.linear(update, f"{name}.dense")), f"{name}.LayerNorm")

    def layer(self, x: str, name: str, heads: int) -> str:
        query, key, value = (self.linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = self.add("MultiHeadAttention", query, key, value, num_heads=heads, domain="com.microsoft")
        x = self._added(x, attended, f"{name}.attention.output")
        wide = self.add("Gelu", self.linear(x, f"{name}.intermediate.dense"), domain="com.microsoft")
        return self._added(x, wide, f"{name}.output")

    def serialized(self, last: str) -> bytes:
        given, result = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in ("x", last))
        graph = onnx.helper.make_graph(self._nodes, "bert", [given], [result], self._constants)
        versions = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        return bytes(onnx.helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())


def _network(file: Path, layers: int, heads: int) -> bytes:
    """From embedded tokens to the probability of each label."""
    graph = _Graph(file)
    x = graph.norm("x", "bert.embeddings.LayerNorm")
    for at in range(layers):
        x = graph.layer(x, f"bert.encoder.layer.{at}", heads)
    return graph.serialized(graph.add("Softmax", graph.linear(x, "classifier")))


class TokenClassifier:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.labels: list[str] = [config["id2label"][str(at)] for at in range(len(config["id2label"]))]
        file = folder / "model.safetensors"
        words, positions, types = (
            _weights(file, f"bert.embeddings.{kind}_embeddings.weight") for kind in ("word", "position", "token_type")
        )
        self._words, self._positions = words.astype(np.float16), positions + types[0]
        model = _network(file, config["num_hidden_layers"], config["num_attention_heads"])
        options = onnxruntime.SessionOptions()
        # On a sentence at a time, more threads only spin.
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def probabilities(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """A row for each token, and a column for each label."""
        x = self._words[list(tokens)] + self._positions[: len(tokens)]
        return np.asarray(self._session.run(None, {"x": x[None]})[0][0])
