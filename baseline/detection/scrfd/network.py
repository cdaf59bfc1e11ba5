"""SCRFD's network: any export's graph up to its heads, and the meaning of their values."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from baseline.models.graph import Graph, input_name, needed_nodes

# By the number of outputs: the strides, and the anchors in a cell. With 6 or 10 outputs there are no landmarks.
LAYOUTS = {6: ((8, 16, 32), 2), 9: ((8, 16, 32), 2), 10: ((8, 16, 32, 64, 128), 1), 15: ((8, 16, 32, 64, 128), 1)}
WIDTHS = {"score": 1, "bbox": 4, "kps": 10}
MULTIPLE = 32  # of the input's sides
TRIAL_SIDE = 128


class Anchors(NamedTuple):
    """What the network says at each of A anchors of N pictures, in pixels of its input."""

    logits: Tensor  # N x A
    corners: Tensor  # N x A x 4
    landmarks: Tensor  # N x A x 10; N x A x 0 from an export without them
    places: Tensor  # A x 3: x, y and stride


class Network(nn.Module):
    """From N x 3 x H x W RGB pixels in 0..255 to Anchors. Raises ValueError for a model that is not SCRFD."""

    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        if len(model.graph.output) not in LAYOUTS:
            raise ValueError(f"it has {len(model.graph.output)} outputs, and SCRFD has 6, 9, 10 or 15")
        self.strides, self.per_cell = LAYOUTS[len(model.graph.output)]
        self.trunk = _up_to_the_heads(model)
        self.graph = Graph(self.trunk.graph).to(memory_format=torch.channels_last)
        with torch.no_grad():
            heads = self.graph(torch.zeros(1, 3, TRIAL_SIDE, TRIAL_SIDE))
        expected = [
            (1, width * self.per_cell, TRIAL_SIDE // stride, TRIAL_SIDE // stride)
            for width in WIDTHS.values()
            for stride in self.strides
        ]
        if [head.shape for head in heads] != expected[: len(heads)]:
            raise ValueError("its outputs are not scores, boxes and landmarks, each by rising stride")
        if not all(head.isfinite().all() for head in heads):
            raise ValueError("it gives NaN or infinity")

    def forward(self, pixels: Tensor) -> Anchors:
        heads, levels = self.graph((pixels - 127.5) / 128), len(self.strides)
        rows, places = [], []
        for level, stride in enumerate(self.strides):
            parts = [head.permute(0, 2, 3, 1).unflatten(3, (self.per_cell, -1)) for head in heads[level::levels]]
            rows.append(torch.cat(parts, 4).flatten(1, 3))
            places.append(_places(heads[level].shape[2:], stride, self.per_cell, pixels.device))
        values, place = torch.cat(rows, 1).float(), torch.cat(places)
        centre, steps = place[:, :2], values[..., 1:] * place[:, 2:]
        corners = torch.cat([centre - steps[..., :2], centre + steps[..., 2:4]], 2)
        landmarks = steps[..., 4:] + centre.repeat(1, 5)[:, : steps.shape[2] - 4]
        return Anchors(values[..., 0], corners, landmarks, place)

    def as_onnx(self) -> onnx.ModelProto:
        """With the present weights, in the layout of InsightFace's own files: any size, and no batch axis."""
        model, weights = deepcopy(self.trunk), self.graph.by_name()
        graph, heads = model.graph, self.graph.outputs
        nodes = [node for node in graph.node if node.output[0] not in weights]
        tensors = [tensor for tensor in graph.initializer if tensor.name not in weights]
        tensors += [numpy_helper.from_array(weight.numpy(force=True), name) for name, weight in weights.items()]
        names = [(f"{kind}_{stride}", width) for kind, width in WIDTHS.items() for stride in self.strides]
        outputs = []
        for head, (name, width) in zip(heads, names, strict=False):
            tensors.append(numpy_helper.from_array(np.array([-1, width], np.int64), f"{name}/shape"))
            nodes += [
                helper.make_node("Transpose", [head], [f"{name}/cells"], perm=[2, 3, 0, 1]),
                helper.make_node("Reshape", [f"{name}/cells", f"{name}/shape"], [f"{name}/rows"]),
                helper.make_node("Sigmoid" if width == 1 else "Identity", [f"{name}/rows"], [name]),
            ]
            outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width]))
        graph.CopyFrom(helper.make_graph(nodes, "scrfd", graph.input, outputs, tensors))
        return model


def _places(size: torch.Size, stride: int, per_cell: int, device: torch.device) -> Tensor:
    y, x = (torch.arange(0.0, side * stride, stride, device=device) for side in size)
    cells = torch.stack(torch.broadcast_tensors(x, y[:, None], x.new_full((), stride)), 2)
    return cells[:, :, None].expand(-1, -1, per_cell, -1).flatten(0, 2)


def _up_to_the_heads(model: onnx.ModelProto) -> onnx.ModelProto:
    """Exports flatten their heads in different orders, and some fix the input's size. Before that, all are alike."""
    graph = deepcopy(model.graph)
    makers = {name: node for node in graph.node for name in node.output}
    heads = []
    for output in graph.output:
        name = output.name
        while name in makers and makers[name].op_type in ("Identity", "Reshape", "Sigmoid", "Transpose"):
            name = makers[name].input[0]
        heads.append(name)
    # SCRFD only ever doubles a feature map.
    repeat = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for name, values in {"no_region": [], "twice": [1, 1, 2, 2]}.items():
        constants[name] = numpy_helper.from_array(np.array(values, np.float32), name)
    for node in graph.node:
        if node.op_type == "Resize":
            node.CopyFrom(helper.make_node("Resize", [node.input[0], "no_region", "twice"], node.output, **repeat))
    nodes = needed_nodes(graph, heads)
    used = {name for node in nodes for name in node.input}
    pixels = helper.make_tensor_value_info(input_name(graph), onnx.TensorProto.FLOAT, [1, 3, "?", "?"])
    outputs = [helper.make_tensor_value_info(head, onnx.TensorProto.FLOAT, None) for head in heads]
    trunk = helper.make_graph(
        nodes, "scrfd", [pixels], outputs, [constants[name] for name in constants if name in used]
    )
    return helper.make_model(trunk, opset_imports=model.opset_import, ir_version=max(model.ir_version, 6))
