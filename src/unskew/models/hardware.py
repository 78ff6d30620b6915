"""Which device and precision to run on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import ArrayLike

from unskew.errors import InputError, NumericalError, first_line, unknown_name
from unskew.models.distributed import distributed

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def pick_device(asked: str | int | None) -> torch.device:
    if asked in (None, "auto"):
        best = torch.accelerator.current_accelerator(check_available=True)
        return distributed().device or best or torch.device("cpu")
    if asked == "cuda" and (own := distributed().device) and own.type == "cuda":
        return own
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of its retired device types.
            probe = torch.ones(1, device=asked)
        probe.item()  # A device such as meta takes tensors, and holds no numbers.
    except (RuntimeError, AssertionError, ImportError, TypeError, ValueError) as error:
        raise InputError(
            f"The device {asked!r} is not available ({first_line(error)[:80]}). Use cpu, or leave "
            "the device out."
        ) from error
    return probe.device


def pick_dtype(
    asked: str | None, device: torch.device | None = None, stored: object = None
) -> torch.dtype:
    """Return float32 unless asked otherwise: half precision moves a probability by about 1%.

    On an accelerator, `auto` means the precision in which the checkpoint is `stored`.
    """
    if asked in (None, "auto"):
        follows = asked and device and device.type != "cpu"
        return next((each for each in DTYPES.values() if follows and each == stored), torch.float32)
    if asked not in DTYPES:
        raise unknown_name("dtype", str(asked), DTYPES)
    return DTYPES[asked]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception class for this, so other devices are told by the message."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
    told = isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    return told or isinstance(error, MemoryError | torch.OutOfMemoryError)


def require_finite(values: ArrayLike, dtype: torch.dtype) -> None:
    if not np.isfinite(values).all():
        raise NumericalError(
            f"The model gives NaN or infinite scores in {dtype_name(dtype)}. Try --dtype float32; "
            "if that is what ran, its weights or the patch are damaged."
        )


@contextmanager
def explaining_oom() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise too_large() from error
        raise


def too_large() -> InputError:
    return InputError(
        "Memory ran out, and smaller batches cannot help. Use --dtype bfloat16, or --device-map "
        "auto with --max-memory, or shorter texts."
    )
