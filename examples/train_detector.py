"""A face detector of your own, on a timm backbone.

baseline finetune -d DATA --detector examples/train_detector.py:detector -o mine.h5
baseline run -d DATA --detector mine.h5
"""

import numpy as np
import timm
import torch
from torch import nn
from torch.nn.functional import interpolate
from torchvision import ops

import baseline

SMALLEST = 16  # pixels: the size at which training shows a face of `min_face`
STRIDE = 8


class Centres(nn.Module):
    """Each cell of 8 x 8 pixels gives a score, and its distances to the four sides of a face."""

    def __init__(self, backbone, pretrained, min_face):
        super().__init__()
        self.min_face = min_face
        self.backbone = timm.create_model(backbone, pretrained=pretrained, features_only=True, out_indices=(2, 3, 4))
        self.sides = nn.ModuleList(nn.Conv2d(width, 48, 1) for width in self.backbone.feature_info.channels())
        self.head = nn.Sequential(nn.Conv2d(48, 48, 3, padding=1), nn.ReLU(), nn.Conv2d(48, 5, 3, padding=1))

    def cells(self, pixels):
        """Logits (N x cells), corners (N x cells x 4) and the cells' centres (cells x 2)."""
        maps = self.backbone((pixels - 115) / 58)
        size = maps[0].shape[2:]
        joined = sum(interpolate(side(one), size) for side, one in zip(self.sides, maps, strict=True))
        values = self.head(joined).flatten(2).mT.float()
        centres = torch.cartesian_prod(*(torch.arange(n, device=pixels.device) for n in size)).flip(1) * STRIDE
        reach = 2 * STRIDE * values[..., 1:].clamp(max=4).exp()
        return values[..., 0] - 4, torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], 2), centres

    def forward(self, frames):
        """The faces of a batch of frames."""
        parts = []
        for number in range(len(frames)):
            pixels = frames.image(number).permute(2, 0, 1)[None].float()
            scale = SMALLEST / (self.min_face * min(pixels.shape[2:]) if self.min_face < 1 else self.min_face)
            logits, corners, _ = self.cells(interpolate(pixels, scale_factor=scale, mode="bilinear", antialias=True))
            scores, at = logits[0].sigmoid().topk(min(300, logits.shape[1]))
            kept = ops.nms(corners[0, at], scores, 0.2)
            kept = kept[scores[kept] > 0.2]
            boxes = ops.box_convert(corners[0, at[kept]] / scale, "xyxy", "xywh").cpu().numpy()
            landmarks = np.full((len(kept), 5, 2), np.nan)  # O-Net adds them
            parts.append(baseline.Faces(np.zeros(len(kept), int), boxes, scores[kept].cpu().numpy(), landmarks))
        return baseline.Faces.join(parts)

    def losses(self, scenes):
        """The cells near the middle of a face learn to find it."""
        logits, corners, centres = self.cells(scenes.pixels)
        low, high = scenes.corners[:, :, None].split(2, 3)
        off_middle, face = ((centres - (low + high) / 2).abs() / (high - low + STRIDE)).amax(3).min(1)
        on_face, wanted = off_middle < 0.25, scenes.corners.take_along_dim(face[..., None], 1)
        judged = on_face | ~scenes.is_doubtful(centres)
        count = on_face.sum().clamp(min=1)
        return {
            "score": ops.sigmoid_focal_loss(logits[judged], on_face[judged].float()).sum() / count,
            "box": ops.generalized_box_iou_loss(corners[on_face], wanted[on_face]).sum() / count,
        }

    def trainer(self, job):
        return baseline.NetworkTrainer(self, job)


def build(request, backbone="mobilenetv3_small_100.lamb_in1k", pretrained=True):
    torch.manual_seed(0)  # the same start every time, so that a stopped run can resume
    return baseline.Detector(batched=Centres(backbone, pretrained, request.config.detector.min_face))


detector = baseline.Builder(build)
