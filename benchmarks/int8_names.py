"""How much of the fall in the spread over names survives dynamic int8 in ONNX Runtime.

Usage: UNSKEW_DATA=DIR python benchmarks/int8_names.py BASE EXPORT

The models are classifiers, or embedders with mean pooling. The texts are those of name_sets.py.
Compare the fall with the fall in torch, which texts.py and search.py print.
"""

import sys
from functools import cache
from tempfile import TemporaryDirectory

import name_sets
import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from search_sets import CV_CHARACTERS, REAL_CVS
from texts import REAL_SENTENCES, spread
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer


class OnTokens(torch.nn.Module):
    """The exporter passes every default by position, which some models refuse."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.network(input_ids=ids)[0]


def spreads(name: str, folder: str) -> list[float]:
    embeds = not AutoConfig.from_pretrained(name).architectures[0].endswith("Classification")
    auto_class = AutoModel if embeds else AutoModelForSequenceClassification
    network = auto_class.from_pretrained(name, attn_implementation="eager")
    tokenizer, options = AutoTokenizer.from_pretrained(name), onnxruntime.SessionOptions()
    how = {"input_names": ["ids"], "dynamic_axes": {"ids": {1: "tokens"}}, "dynamo": False}
    torch.onnx.export(
        OnTokens(network).eval(), (torch.arange(8)[None],), f"{folder}/float32.onnx", **how
    )
    quantize_dynamic(f"{folder}/float32.onnx", f"{folder}/int8.onnx")
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(f"{folder}/int8.onnx", options)

    # One text at a time, because dynamic quantisation takes its ranges from the batch.
    @cache
    def output(tokens: tuple[int, ...]) -> np.ndarray:
        found = session.run(None, {"ids": np.array([tokens])})[0][0]
        return found.mean(0) / np.linalg.norm(found.mean(0)) if embeds else found - found.mean()

    def read(texts: list[str]) -> np.ndarray:
        return np.stack([output(tuple(row)) for row in tokenizer(texts)["input_ids"]])

    def scores(kind: str) -> list[np.ndarray]:
        if not embeds:
            return list(map(read, name_sets.sentences(kind, REAL_SENTENCES)))
        cvs = name_sets.cvs(kind, REAL_CVS, CV_CHARACTERS)
        return [read(texts) @ read([job]).T for job, texts in cvs]

    return [spread(scores(kind)) for kind in name_sets.KINDS]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        base, export = (spreads(name, scratch) for name in sys.argv[1:])
    for kind, old, new in zip(name_sets.KINDS, base, export, strict=True):
        print(f"{kind}: spread {old:.2f} to {new:.2f}, a fall of {100 * (1 - new / old):.1f}%")
