"""What a worker's results depend on. Decoder and precision follow its device, so the client cannot tell."""

from typing import TYPE_CHECKING, Any, Literal

import msgspec
import torch

import baseline
from baseline.core.devices import describe
from baseline.core.errors import BaselineError
from baseline.execution.lanes import GPU_LANES, MOST_CPU_LANES

if TYPE_CHECKING:
    from baseline.stages.system import System


class Profile(msgspec.Struct, frozen=True):
    settings: dict[str, Any]  # of the store
    versions: dict[str, str | None]  # of the code and weights; the same on any device
    device: str  # "cpu" or "cuda"
    hardware: str
    batch_size: int
    shards_per_task: int
    format: Literal[1] = 1

    def differences(self, other: "Profile") -> str:
        return differences(self.settings | self.versions, other.settings | other.versions)

    def check_same(self, other: "Profile") -> None:
        if different := self.differences(other):
            raise BaselineError(
                f"the workers differ in {different}, so their results cannot share a store. Use workers of one kind, "
                "with the same files; --exact fixes the decoder and the precision"
            )


def profile_of(system: "System", embed: bool) -> Profile:
    """Of the system's own device."""
    versions = {
        "uccs-baseline": baseline.__version__,
        "detector version": system.detector.detector.version,
        "detector code": system.found_detector.source,
    }
    if embed:
        versions["extractor version"] = system.extractor.extractor.version
        versions["extractor code"] = system.found_extractor.source
    # Two turns of a GPU's lanes, since the first batches of a task overlap with nothing.
    shards = 2 * GPU_LANES if system.device.type == "cuda" else min(torch.get_num_threads(), MOST_CPU_LANES)
    device = system.device
    return Profile(system.own_settings(embed), versions, device.type, describe(device), system.batch_size, shards)


def differences(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """For a message; empty if there are none."""
    pairs = ((key, ours.get(key), theirs.get(key)) for key in ours | theirs)
    return ", ".join(
        f"{key} {differences(one, other)}" if type(one) is type(other) is dict else f"{key} ({one} against {other})"
        for key, one, other in pairs
        if one != other
    )
