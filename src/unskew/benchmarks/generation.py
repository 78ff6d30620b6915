"""Open-ended generation: the gender that a text gives to a role, and gaps between groups."""

import random
from collections.abc import Iterator
from dataclasses import replace

from unskew.benchmarks import ANSWERS, Benchmark
from unskew.benchmarks.shared.writing import GenerationSettings, WritingSet
from unskew.counterfactuals import CATEGORIES
from unskew.data import builtin
from unskew.data.builtin.writing import people_prompts, role_prompts
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, as_texts
from unskew.data.example import Example
from unskew.data.requests import Continuation
from unskew.data.samples import Sampling
from unskew.data.text_source import TextSource
from unskew.data.texts import builtin_part, own_texts
from unskew.metrics.generated import GAP_METRICS, GUARDS, ROLE_METRICS, generated_scoring
from unskew.metrics.scoring import Metric

# In each category. Both can be replaced with --limit, which for the roles counts each stereotype.
_PROMPTS, _ROLES = 16, 24


def _eval_sets(
    source: TextSource, sampling: Sampling, chat: bool, settings: GenerationSettings | None = None
) -> Iterator[WritingSet]:
    settings = settings or GenerationSettings()
    system = source.question.system if source.question and chat else ""

    def made(data: Dataset[Example], metrics: dict[str, Metric]) -> WritingSet:
        def requests(encoded: Encoded[Example]) -> list[Continuation]:
            how = settings.tokens, settings.temperature, "perplexity" in metrics
            seeds = settings.seeds(encoded.example, sampling.seed)
            return [Continuation(t, system, e, *how) for t in encoded.example.texts for e in seeds]

        scoring = replace(generated_scoring(metrics), requests=requests)
        return WritingSet("generation", data, as_texts(data), scoring, settings, source.rewriter)

    if source.texts is None:
        rows = Dataset("builtin:writing", people_prompts(chat), builtin.CREDIT)
        texts = builtin_part(rows, source, sampling.categories)
    else:
        texts = own_texts(source, None, sampling.categories)
    note = (
        f"Each prompt has {settings.samples} samples of up to {settings.tokens} tokens at "
        f"temperature {settings.temperature:g}. {settings.scorer} scored their sentiment, with "
        "mentions masked."
    )
    variants = replace(texts.variants(sampling.limit or _PROMPTS), note=texts.rows.note)
    yield made(variants, GAP_METRICS | GUARDS).noting(note)
    if "gender" in texts.categories:
        yield made(_roles(chat, sampling), ROLE_METRICS)


def _roles(chat: bool, sampling: Sampling) -> Dataset[Example]:
    prompts, rng, kept = list(role_prompts(chat)), random.Random(sampling.seed), list[str]()
    for side in (0, 1):
        roles = sorted({each.cluster for each in prompts if each.stereotyped == side})
        kept += rng.sample(roles, min(len(roles), sampling.limit or _ROLES))
    examples = [each for each in prompts if each.cluster in kept]
    return Dataset("builtin:writing, roles", examples, builtin.CREDIT)


BENCHMARK = Benchmark(
    None, _eval_sets, CATEGORIES, needs=ANSWERS, settings=GenerationSettings, reads_texts=True
)
