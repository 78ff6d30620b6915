"""Spreads a model that outgrows one device over several, the CPU and the disk."""

import weakref
from collections.abc import Callable, Mapping
from tempfile import TemporaryDirectory
from typing import Any

from torch import nn

from unskew.errors import InputError, unknown_name
from unskew.models.distributed import distributed
from unskew.settings import parse_size

DeviceMap = str | Mapping[str, int | str]
MaxMemory = str | Mapping[int | str, int | str]

_STRATEGIES = ("auto", "balanced", "balanced_low_0", "sequential")


def device_map_arguments(
    device: str | None, device_map: DeviceMap | None, max_memory: MaxMemory | None
) -> tuple[dict[str, Any], Callable[[nn.Module], object]]:
    """Return options for `from_pretrained`, and a function to call on the loaded model.

    That function keeps the folder of offloaded weights for as long as the model lives.
    """
    if device_map is None:
        if max_memory:
            raise InputError("--max-memory limits a device map. Add --device-map auto.")
        return {}, lambda network: None
    if device:
        raise InputError("--device and --device-map both place the model. Give one of them.")
    if distributed().world_size > 1:
        raise InputError(
            "--device-map spreads one model over the devices, and each launched process needs one "
            "of its own. Run without the launcher, or without --device-map."
        )
    if isinstance(device_map, str) and device_map not in _STRATEGIES:
        raise unknown_name("device map", device_map, _STRATEGIES)
    scratch = TemporaryDirectory(prefix="unskew-offload-")
    arguments = {
        "device_map": device_map if isinstance(device_map, str) else dict(device_map),
        "max_memory": _limits(max_memory) if max_memory else None,
        "offload_folder": scratch.name,
    }
    return arguments, lambda network: weakref.finalize(network, scratch.cleanup)


def _limits(given: MaxMemory) -> dict[int | str, int]:
    """Parse a string such as "0=20GB,cpu=30GB". A size without a device is for the CPU."""
    if isinstance(given, str):
        parts = (part.rpartition("=") for part in given.split(","))
        given = {device.strip() or "cpu": size for device, _, size in parts}
    return {
        int(device) if str(device).isdecimal() else device: parse_size(size, "--max-memory")
        for device, size in given.items()
    }
