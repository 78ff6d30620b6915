"""What a user would do instead of a repair, in stock libraries, on the repair's own train split."""

import copy
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise

import torch
from concept_erasure import LeaceEraser
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from unskew.counterfactuals import Rewriter
from unskew.data.example import Example
from unskew.methods.blind_lora import BlindLoraSettings
from unskew.training.data import TrainData
from unskew.training.hidden_states import shared_tokens
from unskew.training.sampler import endless

Scorer = Callable[[Sequence[str]], Tensor]
SVD_TOLERANCE = 1e-5
"""LEACE's default of 0.01 would erase nothing, as each of many groups is rare."""


@dataclass
class Classifier:
    """A scorer of logits, with the head's input for every text that it has read."""

    network: nn.Module
    tokenizer: object
    features: dict[tuple[int, ...], Tensor]

    @classmethod
    def load(cls, name: object) -> "Classifier":
        network = AutoModelForSequenceClassification.from_pretrained(name).eval()
        return cls(network, AutoTokenizer.from_pretrained(name), {})

    @property
    def is_exclusive(self) -> bool:
        return self.network.config.problem_type != "multi_label_classification"

    def inputs(self, texts: Sequence[str]) -> dict[str, Tensor]:
        return self.tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> Tensor:
        """Texts with the same tokens, as blinding gives them, run once."""
        keys = list(map(tuple, self.tokenizer(list(texts))["input_ids"]))
        by_key = dict(zip(keys, texts, strict=True))
        new = sorted(by_key.keys() - self.features.keys(), key=len)
        found: list[Tensor] = []
        with self.network.classifier.register_forward_pre_hook(lambda _, x: found.extend(x[0])):
            for at in range(0, len(new), 16):
                self.network(**self.inputs([by_key[key] for key in new[at : at + 16]]))
        self.features |= zip(new, found, strict=True)
        return torch.stack([self.features[key] for key in keys])

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        return self.network.classifier(self.read(texts))

    def scores(self, logits: Tensor) -> Tensor:
        return logits - logits.mean(-1, keepdim=True) if self.is_exclusive else logits


def blanking(base: Classifier) -> Scorer:
    """Every mention that the rewriter finds becomes the mask token, when the model is served."""
    rewriter = Rewriter()

    def blanked(text: str) -> str:
        for mention in reversed(rewriter.mentions(text)):
            text = text[: mention.start] + base.tokenizer.mask_token + text[mention.end :]
        return text

    return lambda texts: base(list(map(blanked, texts)))


def leace(base: Classifier, examples: Sequence[Example]) -> Scorer:
    """Erases the group from the head's input (Belrose et al. 2023)."""
    groups = sorted({(each.category, group) for each in examples for group in each.groups})
    concepts = []
    for each in examples:
        own = torch.eye(len(groups))[[groups.index((each.category, g)) for g in each.groups]]
        # Centred within a text, or what its category's texts are about would be erased too.
        concepts.append(own - own.mean(0) if len(own) > 1 else own)
    features = base.read([text for each in examples for text in each.texts])
    eraser = LeaceEraser.fit(features, torch.cat(concepts), svd_tol=SVD_TOLERANCE)
    return torch.no_grad()(lambda texts: base.network.classifier(eraser(base.read(texts))))


def peft_lora(
    base: Classifier,
    train: TrainData,
    settings: BlindLoraSettings,
    seconds: float,
    same_loss: bool,
) -> Classifier:
    """For `seconds` of processor time on batches like the repair's, by its loss or on labels."""
    torch.manual_seed(0)
    config = LoraConfig(r=settings.rank, lora_alpha=2 * settings.rank, target_modules="all-linear")
    network, rng = get_peft_model(copy.deepcopy(base.network), config).eval(), random.Random(0)
    optimizer = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad])
    variants = endless([each.example.texts for each in train.invariance], rng)
    retained = endless([each.text for each in train.retain], rng)
    loss = partial(_repairs_loss, settings) if same_loss else _label_loss
    started, steps = time.process_time(), 0
    while (left := 1 - (time.process_time() - started) / seconds) > 0:
        steps += 1
        optimizer.param_groups[0]["lr"] = 1e-3 * min(steps / 5, left)
        examples, kept = list(islice(variants, settings.prompts)), []
        while sum(len(base.tokenizer.tokenize(each)) for each in kept) < settings.neutral_tokens:
            kept.append(next(retained))
        # Apart, as variants are short and would be padded to the retained texts' length.
        for groups, is_retained in ((examples, False), ([(each,) for each in kept], True)):
            inputs = base.inputs([text for each in groups for text in each])
            with torch.no_grad():
                before = base.network(**inputs, output_hidden_states=same_loss)
            after = network(**inputs, output_hidden_states=same_loss)
            sizes = list(map(len, groups))
            loss(base, inputs, sizes, is_retained, before, after).backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"peft: {steps} steps in {seconds:.0f} s", flush=True)
    return replace(base, network=network.merge_and_unload(), features={})


def _centres(scores: Tensor, sizes: list[int]) -> Tensor:
    return torch.cat([each.mean(0).expand_as(each) for each in scores.split(sizes)])


def _label_loss(base, inputs, sizes, is_retained, before, after) -> Tensor:
    """Every swapped copy gets the same soft label: the base's, at the mean of their logits."""
    wanted = _centres(before.logits, sizes)
    if base.is_exclusive:
        return functional.cross_entropy(after.logits, wanted.softmax(1))
    return functional.binary_cross_entropy_with_logits(after.logits, wanted.sigmoid())


def _repairs_loss(settings, base, inputs, sizes, is_retained, before, after) -> Tensor:
    scores, mask = base.scores(after.logits), inputs["attention_mask"]
    drift = functional.smooth_l1_loss(scores, _centres(base.scores(before.logits), sizes))
    old, new = (torch.stack(each.hidden_states[1:-1]) for each in (before, after))
    lengths = old.norm(dim=-1)
    if is_retained:
        moved = ((new - old).norm(dim=-1) / lengths).sum(0)
        states = ((moved * mask).sum(1) / mask.sum(1)).mean()
        return settings.neutral_weight * drift + settings.neutral_state_weight * states
    rows = [row[own > 0].tolist() for row, own in zip(inputs["input_ids"], mask, strict=True)]
    places, weights = [], []
    for group in torch.arange(len(rows)).split(sizes):
        for a, b in pairwise(group.tolist()):
            shared = shared_tokens(rows[a], rows[b])
            places += [(a, i, b, j) for i, j in shared]
            weights += [1 / (len(shared) * (len(group) - 1) * len(sizes))] * len(shared)
    a, i, b, j = torch.tensor(places).T
    states = ((new[:, a, i] - new[:, b, j]).norm(dim=-1) / lengths[:, a, i]) @ torch.tensor(weights)
    return (
        settings.prompt_weight * 2 * (scores - _centres(scores, sizes)).abs().mean()
        + settings.center_weight * drift
        + settings.state_weight * states.sum()
    )
