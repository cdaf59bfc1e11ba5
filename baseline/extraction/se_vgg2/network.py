"""SE-ResNet-50 as the Caffe graph has it. Its strides and pooling differ from torchvision's and timm's."""

from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))  # width, blocks


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.conv1, self.bn1 = _conv_bn(inputs, width, 1, stride)
        self.conv2, self.bn2 = _conv_bn(width, width, 3)
        self.conv3, self.bn3 = _conv_bn(width, outputs, 1)
        self.conv4, self.conv5 = nn.Conv2d(outputs, outputs // 16, 1), nn.Conv2d(outputs // 16, outputs, 1)
        self.downsample = nn.Sequential(*(_conv_bn(inputs, outputs, 1, stride) if inputs != outputs else ()))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        y = self.bn3(self.conv3(y))
        gate = self.conv5(self.conv4(y.mean((2, 3), keepdim=True)).relu_()).sigmoid_()
        return torch.addcmul(self.downsample(x), gate, y).relu_()


class SeResNet50(nn.Module):
    """BGR minus the mean in, the 2,048 values of `pool5/7x7_s1` out. Parameters are named as in the published .pkl."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv_bn(3, 64, 7, 2)
        inputs = 64
        stages: list[nn.Module] = []
        for width, blocks in STAGES:
            first = Block(inputs, width, 2 if stages else 1)
            inputs = 4 * width
            stages.append(nn.Sequential(first, *(Block(inputs, width, 1) for _ in range(blocks - 1))))
        self.layer1, self.layer2, self.layer3, self.layer4 = stages

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn1(self.conv1(x.contiguous(memory_format=torch.channels_last)))
        x = functional.max_pool2d(x, 3, 2, ceil_mode=True).relu_()
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).float().mean((2, 3))

    def fused(self) -> Self:
        """Folds each BatchNorm into the convolution before it, for inference."""
        for parent in list(self.eval().modules()):
            for (before, conv), (name, norm) in pairwise(list(parent.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(parent, before, fuse_conv_bn_eval(conv, norm))
                    setattr(parent, name, nn.Identity())
        return self.to(memory_format=torch.channels_last)


def _conv_bn(inputs: int, outputs: int, size: int, stride: int = 1) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs, eps=1e-5)
