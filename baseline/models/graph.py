"""An ONNX graph as a torch module, which runs on any device and can be trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import numpy_helper
from torch import Tensor, nn

from baseline.models.checkpoints import unusable
from baseline.models.operators import NEUTRAL, OPERATORS, TAKE_NUMBERS


class Step(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]
    spent: list[str]  # the values that no later step needs


class Graph(nn.Module):
    """From the graph's one input to the list of its outputs. Raises ValueError for an operator that it lacks."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        super().__init__()
        self.outputs = [output.name for output in graph.output]
        constants = _constants(graph)
        self.input = input_name(graph)
        nodes = [node for node in needed_nodes(graph, self.outputs) if node.output[0] not in constants]
        if lacking := sorted({node.op_type for node in nodes} - OPERATORS.keys()):
            raise ValueError(f"it needs the operators {', '.join(lacking)}")
        last_use = {name: number for number, node in enumerate(nodes) for name in node.input}
        self.steps = []
        for number, node in enumerate(nodes):
            spent = [name for name in set(node.input) if last_use[name] == number and name not in self.outputs]
            self.steps.append(Step(node.op_type, list(node.input), node.output[0], _attributes(node), spent))

        plain = {name for node in nodes if node.op_type in TAKE_NUMBERS for name in node.input[1:]}
        used = [name for name in last_use if name in constants]
        self.numbers = {name: constants[name].tolist() for name in used if name in plain}
        self.names = [name for name in used if name not in plain]
        self.weights = nn.ParameterList(torch.tensor(constants[name], dtype=torch.float32) for name in self.names)

    def forward(self, x: Tensor) -> list[Tensor]:
        values: dict[str, Any] = {"": None, self.input: x, **self.numbers, **self.by_name()}
        for step in self.steps:
            inputs = [values[name] for name in step.inputs]
            values[step.output] = OPERATORS[step.operator](*inputs, **step.attributes)
            for name in step.spent:
                del values[name]
        return [values[name] for name in self.outputs]

    def by_name(self) -> dict[str, Tensor]:
        """The weights under their names in the ONNX file."""
        return dict(zip(self.names, self.weights.parameters(), strict=True))


def read_onnx(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except (DecodeError, ValueError, onnx.checker.ValidationError):
        raise unusable(path, "it is cut off or not an ONNX file") from None
    if not model.graph.output:
        raise unusable(path, "it is empty or not an ONNX file")
    return model


def input_name(graph: onnx.GraphProto) -> str:
    """Old files list their weights among the inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    if len(names) != 1:
        raise ValueError(f"it has {len(names)} inputs, not one")
    return names[0]


def needed_nodes(graph: onnx.GraphProto, outputs: Sequence[str]) -> list[onnx.NodeProto]:
    """The nodes that these values are computed by, in order."""
    wanted, nodes = set(outputs), []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def _constants(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
    return {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    attributes = {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        value = value.decode() if isinstance(value, bytes) else value
        if NEUTRAL.get(attribute.name) != value:
            attributes[attribute.name] = value
    return attributes
