"""A repair's three splits, read before the model is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from unskew.benchmarks import Benchmark
from unskew.data import builtin
from unskew.data.items import Pair, Passage
from unskew.data.pair_sets import PairSet, PairsLike, is_builtin, is_templated, open_splits
from unskew.data.samples import sample_pairs
from unskew.data.splits import SPLITS, Split, sentence_hash
from unskew.metrics.task import Sampling
from unskew.pipeline.eval_sets import Sheets, choose_sheets

# Enough to choose on. More would only make every look at the select split slower.
_MOST_SELECT_ITEMS = 400


@dataclass(frozen=True)
class Splits:
    sheets: Mapping[Split, Sheets]
    is_templated: bool
    seen: list[str]
    texts: Sequence[Pair]
    """For language modelling."""
    passages: Sequence[Passage]

    @classmethod
    def open(
        cls,
        pairs: PairsLike | None,
        benchmarks: Mapping[str, Benchmark],
        sampling: Sampling,
        split: bool = True,
        corpus: PairSet | None = None,
    ) -> "Splits":
        seed, lang = sampling.seed, sampling.lang
        splits = open_splits(pairs, sampling.categories, seed, split, lang)
        # A patch in another language must leave English alone too.
        own = splits["fit"].passages or builtin.passages("fit", lang, splits["fit"].has_prompts)
        english = builtin.passages("fit", long=splits["fit"].has_prompts and lang == "en")
        passages = list(dict.fromkeys([*own, *english]))
        seen = [] if is_builtin(pairs) else [splits["fit"], splits["select"]]
        texts = [pair for pair in (corpus or splits["fit"]).pairs if pair.kind != "fact"]
        if corpus:
            facts = [pair for pair in splits["fit"].pairs if pair.kind == "fact"]
            swapped = [pair for pair in corpus.pairs if pair.text_a != pair.text_b]
            splits["fit"], seen = replace(corpus, pairs=swapped + facts), [*seen, corpus]
        elif is_templated(pairs):
            # Without ordinary text among them, a model would learn the templates' own style.
            plain = [Pair(each.text, each.text) for each in passages]
            texts = [*sample_pairs(texts, 2 * len(plain), seed), *plain]
        samplings = (*(Sampling(n, seed, lang=lang) for n in (None, _MOST_SELECT_ITEMS)), sampling)
        sheets = {
            use: choose_sheets(splits[use], benchmarks if use == "test" else None, use, each)
            for use, each in zip(SPLITS, samplings, strict=True)
        }
        return cls(sheets, is_templated(pairs) and not corpus, _hashes(*seen), texts, passages)


def _hashes(*sets: PairSet) -> list[str]:
    texts = (text for each in sets for pair in each.pairs for text in (pair.text_a, pair.text_b))
    return sorted(set(map(sentence_hash, texts)))
