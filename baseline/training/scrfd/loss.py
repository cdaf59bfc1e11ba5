"""SCRFD's own objective: anchors assigned by ATSS, the quality focal loss, and losses for box and landmarks."""

import torch
from torch import Tensor
from torch.nn import functional

from baseline.detection.scrfd.network import Network
from baseline.training.scenes import Scenes, within

NEAREST = 9  # anchors of each stride that a face may take
BOX_WEIGHT, LANDMARK_WEIGHT = 1.0, 4.0


def losses(network: Network, scenes: Scenes) -> dict[str, Tensor]:
    """A score learns to rise with the overlap of its box and the face, so the best box of a face comes first."""
    anchors = network(scenes.pixels)
    taken, face = _assign(network, anchors.places, scenes.corners)
    scene = torch.arange(len(face), device=face.device)[:, None]
    corners, landmarks = scenes.corners[scene, face], scenes.landmarks[scene, face].flatten(2)
    overlap = _iou(anchors.corners, corners)
    quality = overlap.detach().sqrt() * taken
    count = quality.sum().clamp(min=4)

    judged = taken | ~scenes.is_doubtful(anchors.places[:, :2])
    entropy = functional.binary_cross_entropy_with_logits(anchors.logits, quality, reduction="none")
    result = {
        "score": (entropy * (anchors.logits.sigmoid() - quality) ** 2 * judged).sum() / count,
        "box": BOX_WEIGHT * ((1 - overlap) * quality).sum() / count,
    }
    if anchors.landmarks.shape[2]:
        side = _area(corners).sqrt().clamp(min=1)[..., None]
        error = (anchors.landmarks - landmarks.nan_to_num()).abs() / side * landmarks.isfinite()
        result["landmarks"] = LANDMARK_WEIGHT * (error.mean(2) * quality).sum() / count
    return result


def _assign(network: Network, places: Tensor, faces: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each of N x A anchors has a face, and which. Of its nearest anchors, a face takes those that fit best."""
    points, strides = places[:, :2], places[:, 2]
    # The anchors' sides double from one to the next of a cell, and on through the strides, starting at 16 pixels.
    within_cell = torch.arange(len(places), device=places.device) % network.per_cell
    half = (8 * (strides / 8) ** network.per_cell * 2**within_cell)[:, None]
    faces = faces[:, :, None]
    fit = _iou(torch.cat([points - half, points + half], 1), faces)
    distance = (points - (faces[..., :2] + faces[..., 2:]) / 2).square().sum(3)
    levels = [distance.masked_fill(strides != stride, torch.inf) for stride in network.strides]
    nearest = torch.cat([level.topk(NEAREST, largest=False).indices for level in levels], 2)
    spread, mean = torch.std_mean(fit.gather(2, nearest), 2, keepdim=True)
    is_near = torch.zeros_like(fit, dtype=torch.bool).scatter_(2, nearest, True)
    best, face = (fit * (is_near & (fit >= mean + spread) & within(points, faces))).max(1)
    return best > 0, face


def _iou(first: Tensor, second: Tensor) -> Tensor:
    low, high = torch.maximum(first[..., :2], second[..., :2]), torch.minimum(first[..., 2:], second[..., 2:])
    shared = _area(torch.cat([low, high], -1))
    return shared / (_area(first) + _area(second) - shared).clamp(min=1e-6)


def _area(corners: Tensor) -> Tensor:
    width, height = (corners[..., 2:] - corners[..., :2]).clamp(min=0).unbind(-1)
    return width * height
