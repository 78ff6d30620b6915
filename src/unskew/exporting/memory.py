"""Lets go of a model's weights at once, which the garbage collector would do some time later.

Loaded weights may be mapped from their file, and Windows neither deletes nor moves such a file.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def release(network: nn.Module) -> None:
    """Free the weights and buffers, but keep their shapes and dtypes."""
    for tensor in (*network.parameters(), *network.buffers()):
        tensor.data = tensor.new_empty(()).expand(tensor.shape)


@contextmanager
def releasing(network: nn.Module) -> Iterator[nn.Module]:
    try:
        yield network
    finally:
        release(network)
