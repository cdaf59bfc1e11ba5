"""What torch does not settle for us on a GPU: whether it has kernels for the card, and how exactly they compute."""

import re
from typing import Any

import torch

from baseline.core.errors import BaselineError

OUT_OF_MEMORY = re.compile(
    "|".join(
        [
            "out of memory",  # CUDA itself, for pinned memory too
            "can't allocate memory",  # torch on the CPU
            "_STATUS_ALLOC_FAILED",  # cuDNN and cuBLAS
            r"aten::empty.*API call failed",  # TorchCodec before torch 2.13, which drops the cause
            r"Failed to .*(batch|nvjpeg).*: 5\b",  # NVJPEG_STATUS_ALLOCATOR_FAILURE
        ]
    ),
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's own allocator on the GPU has an exception for it. The others raise a RuntimeError."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(OUT_OF_MEMORY.search(str(error)))


def check_kernels(number: int) -> None:
    """`torch.cuda.is_available()` is also true for a card on which every kernel fails."""
    builds = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if not builds:  # as for AMD's cards
        return
    major, minor = torch.cuda.get_device_capability(number)
    card = 10 * major + minor
    # Machine code (sm) runs within its own generation, and intermediate code (compute) on all later ones too.
    if any(int(built) <= card and (kind == "compute" or int(built) // 10 == major) for kind, built in builds):
        return
    if card < min(int(built) for _, built in builds):
        remedy = "the build for CUDA 12.6, which serves cards from 5.0 on"
        source = " --index-url https://download.pytorch.org/whl/cu126"
    else:
        remedy, source = "the latest build", ""
    raise BaselineError(
        f"torch {torch.__version__} has no kernels for GPU {number} ({torch.cuda.get_device_name(number)}, compute "
        f"capability {major}.{minor}). Use --device cpu, or install {remedy}: "
        f"pip install --force-reinstall torch torchvision{source}"
    )


def use_full_precision() -> None:
    """Makes float32 mean float32. TF32, CUDA's default for convolutions, changes 8 % of the cascade's boxes.

    Torch has an old and a new set of switches, and raises on reading them unless both agree.
    """
    backends: Any = torch.backends  # its new switches have no annotations
    backends.fp32_precision = "ieee"
    torch.set_float32_matmul_precision("highest")
    backends.cudnn.allow_tf32 = False
    backends.cudnn.fp32_precision = backends.mkldnn.conv.fp32_precision = "ieee"
