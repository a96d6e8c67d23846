"""Runs a DistilBERT token classifier from its published weights, in 8 bits on ONNX Runtime, without PyTorch."""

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


class _Graph:
    def __init__(self, weights: Any) -> None:
        self._weights = weights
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
        return self._weights.get_tensor(f"{name}.weight"), self._weights.get_tensor(f"{name}.bias")

    def linear(self, x: str, name: str) -> str:
        weight, bias = self._pair(name)
        scale = np.abs(weight).max(axis=1) / _LARGEST_WEIGHT
        rounded = np.rint(weight / scale[:, None]).astype(np.int8).T
        return self.add("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain="com.microsoft")

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, *self._pair(name), epsilon=1e-12)

    def layer(self, x: str, name: str, heads: int) -> str:
        query, key, value = (self.linear(x, f"{name}.attention.{part}_lin") for part in "qkv")
        attended = self.add("MultiHeadAttention", query, key, value, num_heads=heads, domain="com.microsoft")
        x = self.norm(self.add("Add", x, self.linear(attended, f"{name}.attention.out_lin")), f"{name}.sa_layer_norm")
        wide = self.add("Gelu", self.linear(x, f"{name}.ffn.lin1"), domain="com.microsoft")
        return self.norm(self.add("Add", x, self.linear(wide, f"{name}.ffn.lin2")), f"{name}.output_layer_norm")

    def serialized(self, last: str) -> bytes:
        given, result = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in ("x", last))
        graph = onnx.helper.make_graph(self._nodes, "distilbert", [given], [result], self._constants)
        versions = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        return bytes(onnx.helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())


class TokenClassifier:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.labels: list[str] = [config["id2label"][str(at)] for at in range(len(config["id2label"]))]
        with safe_open(folder / "model.safetensors", "np") as weights:
            self._words = weights.get_tensor("distilbert.embeddings.word_embeddings.weight").astype(np.float16)
            self._positions = weights.get_tensor("distilbert.embeddings.position_embeddings.weight")
            graph = _Graph(weights)
            x = graph.norm("x", "distilbert.embeddings.LayerNorm")
            for at in range(config["n_layers"]):
                x = graph.layer(x, f"distilbert.transformer.layer.{at}", config["n_heads"])
            model = graph.serialized(graph.add("Softmax", graph.linear(x, "classifier")))
        options = onnxruntime.SessionOptions()
        # On a sentence at a time, more threads only spin.
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def probabilities(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """A row for each token, and a column for each label."""
        x = self._words[list(tokens)] + self._positions[: len(tokens)]
        return np.asarray(self._session.run(None, {"x": x[None]})[0][0])
