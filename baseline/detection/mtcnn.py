"""The baseline's MTCNN cascade around facenet-pytorch's three networks, batched over images and boxes.

Inside the cascade a box is its two corners, in float64. The rounding at each step is the published package's.
"""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor, nn

from baseline.core.config import DetectorConfig
from baseline.core.devices import in_chunks
from baseline.core.faces import Faces
from baseline.detection.nms import nms, support
from baseline.detection.pyramid import Pyramid, pyramid
from baseline.detection.stock import stock_networks
from baseline.imaging.frames import Frames
from baseline.imaging.sampling import resize_8bit, resize_windows

REVISION = 1  # part of the stored settings: raise it with any change to the boxes
SIDES = {"pnet": 12, "rnet": 24, "onet": 48}
# Input pixels per call of a network: what fits a CPU's cache, and what keeps a GPU busy.
CHUNK_PIXELS = {"cpu": 64 * 24 * 24, "cuda": 4096 * 24 * 24}
FRAME_BY_FRAME = ("cpu",)  # which is as fast there, and keeps a box from depending on its batch's rounding
CELLS_AT_ONCE = 2_000_000  # of P-Net: the default pyramids of 32 frames, or one frame with a small min_face


class Boxes(NamedTuple):
    image: Tensor
    corners: Tensor
    scores: Tensor

    def pick(self, mask: Tensor) -> tuple["Boxes", Tensor]:
        """The marked boxes, and their positions."""
        at = mask.nonzero()[:, 0]
        return Boxes(*(column[at] for column in self)), at


class Mtcnn:
    """Calling it gives the faces of a batch of frames.

    `joint` is for tuned networks: a face's score joins R-Net's, O-Net's and the support of the boxes around it, and
    duplicates go sooner.
    """

    def __init__(
        self, config: DetectorConfig, device: torch.device, networks: nn.ModuleDict | None = None, joint: bool = False
    ) -> None:
        self.config, self.device, self.joint = config, device, joint
        self.networks = (networks or stock_networks()).to(device, memory_format=torch.channels_last)  # type: ignore

    @torch.inference_mode()
    def __call__(self, frames: Frames) -> Faces:
        if self.device.type in FRAME_BY_FRAME and len(frames) > 1:
            return Faces.join([self(Frames([frames.rgbx(number)], self.device)) for number in range(len(frames))])
        return self.finish(frames, self.refine(frames, self.propose(frames)))

    def propose(self, frames: Frames) -> Boxes:
        """P-Net, on every level of every image."""
        by_size = defaultdict(list)
        for number, size in enumerate(frames.sizes):
            by_size[size].append(number)
        found = [torch.zeros(0, 11, dtype=torch.float64, device=self.device)]
        # Held to the end: the cache may drop one, and its memory goes back to another lane's stream.
        pyramids = [pyramid(*size, self.config.min_face, self.config.factor, self.device) for size in by_size]
        for one, numbers in zip(pyramids, by_size.values(), strict=True):
            if one.levels:
                groups = torch.tensor(numbers, device=self.device).split(max(CELLS_AT_ONCE // len(one.cells), 1))
                found += [self._scan(frames, image, one) for image in groups]
        image, level, corners, scores, offsets = torch.cat(found).split([1, 1, 4, 1, 4], 1)
        boxes = Boxes(image[:, 0].long(), corners, scores[:, 0])
        boxes, first = boxes.pick(nms(corners, boxes.scores, boxes.image + len(frames) * level[:, 0], 0.5))
        boxes, second = boxes.pick(nms(boxes.corners, boxes.scores, boxes.image, 0.7))
        return boxes._replace(corners=regress(boxes.corners, offsets[first[second]]))

    def _scan(self, frames: Frames, image: Tensor, pyramid: Pyramid) -> Tensor:
        """Rows of image, level, corners, score and offsets, for the cells that pass."""
        outputs = [self.networks["pnet"](normalise(resize_8bit(frames, image, *level))) for level in pyramid.levels]
        offsets, classes = (
            torch.cat([part.flatten(2).mT for part in parts], 1) for parts in zip(*outputs, strict=True)
        )
        number, cell = (classes[..., 1] >= self.config.thresholds[0]).nonzero().T
        places = image[number], pyramid.cells[cell].double()
        return torch.column_stack([*places, classes[number, cell, 1], offsets[number, cell]])

    def refine(self, frames: Frames, boxes: Boxes) -> Boxes:
        """R-Net, on each proposal."""
        boxes = square(boxes)
        offsets, classes = self.look("rnet", frames, boxes)
        boxes, first = boxes._replace(scores=classes[:, 1]).pick(classes[:, 1] > self.config.thresholds[1])
        boxes, second = boxes.pick(nms(boxes.corners, boxes.scores, boxes.image, 0.7))
        return boxes._replace(corners=regress(boxes.corners, offsets[first[second]]))

    def finish(self, frames: Frames, boxes: Boxes) -> Faces:
        """O-Net, which adds the landmarks."""
        squares = square(boxes)
        boxes, landmarks = self.measure(frames, squares)
        sound = (boxes.corners[:, 2:] > boxes.corners[:, :2]).all(1)
        passed = sound & (boxes.scores > self.config.thresholds[2])
        if self.joint:
            own, agreed = boxes.scores.double(), support(boxes.corners, boxes.scores.double(), boxes.image, 0.5)
            evidence = own.logit(1e-8) + squares.scores.double().logit(1e-8) + 2 * (agreed + 0.1).log()
            boxes = boxes._replace(scores=(evidence / 3).sigmoid())
        boxes, first = boxes.pick(passed)
        limit = 0.5 if self.joint else 0.7
        boxes, second = boxes.pick(nms(boxes.corners, boxes.scores, boxes.image, limit, by_smaller=True))
        return as_faces(boxes, landmarks[first[second]])

    def measure(self, frames: Frames, squares: Boxes) -> tuple[Boxes, Tensor]:
        """O-Net's box, score and landmarks for every square."""
        offsets, points, classes = self.look("onet", frames, squares)
        origin, sides = squares.corners[:, None, :2], extent(squares.corners)[:, None]
        landmarks = sides * points.view(-1, 2, 5).mT + origin - 1
        return Boxes(squares.image, regress(squares.corners, offsets), classes[:, 1]), landmarks

    def look(self, name: str, frames: Frames, squares: Boxes) -> list[Tensor]:
        """A network's outputs for the crop of each square."""
        side, network = SIDES[name], self.networks[name]
        if not len(squares.image):
            return [output[:0] for output in network(torch.zeros(1, 3, side, side, device=self.device))]

        def on_crops(rows: Tensor) -> tuple[Tensor, ...]:
            return network(normalise(resize_windows(frames, rows[:, 0], rows[:, 1:], side)))

        windows = torch.column_stack([squares.image, squares.corners[:, :2], extent(squares.corners)]).long()
        return in_chunks(on_crops, windows, CHUNK_PIXELS[self.device.type] // side**2)


def normalise(pixels: Tensor) -> Tensor:
    return (pixels - 127.5) / 128


def extent(corners: Tensor) -> Tensor:
    return corners[:, 2:] - corners[:, :2] + 1


def regress(corners: Tensor, offsets: Tensor) -> Tensor:
    return corners + offsets * extent(corners).repeat(1, 2)


def square(boxes: Boxes) -> Boxes:
    """Squares of whole pixels around the boxes. Those without a pixel are dropped."""
    size = boxes.corners[:, 2:] - boxes.corners[:, :2]
    side = size.amax(1, keepdim=True)
    origin = boxes.corners[:, :2] + (size - side) / 2
    corners = torch.cat([origin, origin + side - 1], 1).trunc()
    return boxes._replace(corners=corners).pick((extent(corners) >= 1).all(1))[0]


def as_faces(boxes: Boxes, landmarks: Tensor) -> Faces:
    sized = torch.cat([boxes.corners[:, :2], boxes.corners[:, 2:] - boxes.corners[:, :2]], 1)
    return Faces(boxes.image.cpu().numpy(), *(part.float().cpu().numpy() for part in (sized, boxes.scores, landmarks)))
