"""Greedy non-maximum suppression for many images at once, in time near linear in the number of boxes."""

import torch
from torch import Tensor

from baseline.core.faces import Faces

DUPLICATE = 0.4  # of the smaller box's area


def distinct(faces: Faces) -> Faces:
    """Drops each box that a better one overlaps by much of the smaller area.

    Overlap over the union would spare a weak box inside a face, which under the 2018 rules takes the face's match.
    """
    boxes, scores, image = map(torch.from_numpy, (faces.boxes, faces.scores, faces.image))
    corners = torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1).double()
    return faces[nms(corners, scores, image, DUPLICATE, by_smaller=True).numpy()]


def nms(corners: Tensor, scores: Tensor, groups: Tensor, limit: float, by_smaller: bool = False) -> Tensor:
    """A mask of the boxes that survive within their group. Among tied scores the earlier box wins.

    Sizes count one pixel extra, as MTCNN's do. Overlap is over the union, or over the smaller area.
    """
    alive = everyone = torch.ones(len(scores), dtype=torch.int32, device=scores.device)
    if not len(scores):
        return alive.bool()
    first, second = _overlapping(corners, groups, limit, by_smaller)
    ahead = scores[first] - scores[second]
    first_wins = (ahead > 0) | ((ahead == 0) & (first < second))
    winner, loser = torch.where(first_wins, first, second), torch.where(first_wins, second, first)
    # A box survives unless a surviving, better box overlaps it. Each pass settles one more link of every chain.
    while True:
        before, alive = alive, everyone.index_add(0, loser, alive[winner], alpha=-1).clamp_(min=0)
        if torch.equal(alive, before):
            return alive.bool()


def support(corners: Tensor, scores: Tensor, groups: Tensor, limit: float) -> Tensor:
    """Each box's score plus those of the boxes in its group that overlap it past the limit."""
    if not len(scores):
        return scores
    first, second = _overlapping(corners, groups, limit, by_smaller=False)
    return scores.index_add(0, first, scores[second]).index_add_(0, second, scores[first])


def _overlapping(corners: Tensor, groups: Tensor, limit: float, by_smaller: bool) -> tuple[Tensor, Tensor]:
    """All pairs past the limit. With boxes sorted by left edge, each need only meet the next few."""
    left = corners[:, 0] - corners[:, 0].min()
    width = (corners[:, 2] - corners[:, 0] + 1).clamp(min=0)
    key, order = (groups * ((left + width).max() + 2) + left).sort()
    reach = width[order] * (1 if by_smaller else 1 - limit) + 0.01
    places = torch.arange(len(key), device=key.device)
    counts = torch.searchsorted(key, key + reach) - places - 1
    first = torch.repeat_interleave(counts)
    second = torch.arange(len(first), device=key.device) + (places + 1 - counts.cumsum(0) + counts)[first]

    x1, y1, x2, y2 = corners[order].T.contiguous()
    x2, y2 = x2 + 1, y2 + 1
    height = torch.minimum(y2[first], y2[second]) - torch.maximum(y1[first], y1[second])
    close = (height > 0).nonzero()[:, 0]
    first, second, height = first[close], second[close], height[close]
    shared = height * (torch.minimum(x2[first], x2[second]) - x1[second]).clamp(min=0)
    area = (x2 - x1) * (y2 - y1)
    whole = torch.minimum(area[first], area[second]) if by_smaller else area[first] + area[second] - shared
    past = (shared / whole > limit).nonzero()[:, 0]
    return order[first[past]], order[second[past]]
