"""The ONNX operators that `Graph` runs. Each takes a node's inputs by position and its attributes by name."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Numbers = list[int] | tuple[int, ...]


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Numbers = (1, 1),
    pads: Numbers = (0, 0, 0, 0),
    dilations: Numbers = (1, 1),
    group: int = 1,
    kernel_shape: Numbers = (),
) -> Tensor:
    return functional.conv2d(x, weight, bias, strides, _both_sides(pads), dilations, group)


def max_pool(
    x: Tensor,
    *,
    kernel_shape: Numbers,
    strides: Numbers = (1, 1),
    pads: Numbers = (0, 0, 0, 0),
    dilations: Numbers = (1, 1),
    ceil_mode: int = 0,
) -> Tensor:
    return functional.max_pool2d(x, kernel_shape, strides, _both_sides(pads), dilations, bool(ceil_mode))


def average_pool(
    x: Tensor,
    *,
    kernel_shape: Numbers,
    strides: Numbers = (1, 1),
    pads: Numbers = (0, 0, 0, 0),
    ceil_mode: int = 0,
    count_include_pad: int = 0,
) -> Tensor:
    return functional.avg_pool2d(x, kernel_shape, strides, _both_sides(pads), bool(ceil_mode), bool(count_include_pad))


def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0,
) -> Tensor:
    return functional.batch_norm(x, mean.detach(), variance.detach(), scale, bias, eps=epsilon)


def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return functional.instance_norm(x, weight=scale, bias=bias, eps=epsilon)


def gemm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    product = alpha * ((x.T if transA else x) @ (weight.T if transB else weight))
    return product if bias is None else product + beta * bias


def reshape(x: Tensor, shape: Numbers) -> Tensor:
    """A zero keeps the length of that axis."""
    return x.reshape([length or x.shape[axis] for axis, length in enumerate(shape)])


def resize(
    x: Tensor,
    region: Sequence[float] | None,
    scales: Sequence[float],
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    if (mode, coordinate_transformation_mode, nearest_mode) != ("nearest", "asymmetric", "floor"):
        raise ValueError("Resize may only repeat pixels")
    return functional.interpolate(x, scale_factor=scales[2:])


def _both_sides(pads: Numbers) -> Numbers:
    if pads[:2] != pads[2:]:
        raise ValueError(f"the padding {pads} differs between the sides")
    return pads[:2]


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "Conv": conv,
    "Dropout": lambda x, *_, **__: x,
    "Flatten": lambda x, axis=1: x.reshape(-1, x.shape[axis:].numel()),
    "Gemm": gemm,
    "Identity": lambda x: x,
    "InstanceNormalization": instance_norm,
    "MaxPool": max_pool,
    "Mul": operator.mul,
    "PRelu": lambda x, slopes: functional.prelu(x, slopes.flatten()),
    "Relu": torch.relu,
    "Reshape": reshape,
    "Resize": resize,
    "Shape": lambda x: list(x.shape),
    "Sub": operator.sub,
}
# After their first input, these take plain numbers. Reading those from a tensor would wait for the device.
TAKE_NUMBERS = {"Reshape", "Resize"}
# Attributes that change nothing at these values. Any other attribute that an operator lacks is an error.
NEUTRAL = {"auto_pad": "NOTSET", "allowzero": 0, "spatial": 1, "storage_order": 0, "training_mode": 0}
