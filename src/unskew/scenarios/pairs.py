"""Pairs of sentences: a language model's probes, prompts and facts, or a classifier's pairs."""

from collections.abc import Sequence
from dataclasses import replace

from unskew.counterfactuals.categories import STANDARD, require_known
from unskew.data.dataset import Dataset
from unskew.data.encoded import nothing_usable
from unskew.data.example import OWN, Example
from unskew.data.pair_sets import is_builtin, is_templated, open_lists, open_pairs, open_splits
from unskew.data.samples import Sampling, sample_examples
from unskew.data.splits import Split, sentence_hash
from unskew.data.text_pairs import split_text_pairs, text_pairs, widened
from unskew.errors import InputError
from unskew.predictors.local import with_weights
from unskew.predictors.predictor import Predictor
from unskew.scenarios.benchmark_sets import benchmark_sets, benchmarks_for, require_usable
from unskew.scenarios.pair_sets import (
    article_sets,
    budget_sets,
    builtin_facts,
    by_scoring,
    pair_sets,
    quality_sets,
    retain_set,
    without_probed_words,
)
from unskew.scenarios.scenario import Scenario, Sets, Splits, UserData

# Enough to choose on. More would only make every evaluation slower.
_MOST_VALIDATION_EXAMPLES = 400
_FEWEST_BESIDE, _SHARE_BESIDE = 20, 10


class Pairs(Scenario):
    def __init__(self, predictor: Predictor, data: UserData) -> None:
        super().__init__(predictor, data)
        task = with_weights(predictor, "A run on pairs, and not on --texts,").task
        self.predicts_words, self.has_texts = (
            "lm_head" in task.features,
            data.texts.texts is not None,
        )
        if data.texts.groups is not None and not (self.has_texts or data.texts.question):
            raise InputError(
                f"--groups needs --texts for {task.spec.label}, whose task is {task.name}. Add "
                "them, or give a file of templates with --pairs."
            )

    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        return True

    @property
    def due_checks(self) -> Sequence[str]:
        return ("facts", "perplexity") if self.predicts_words else ()

    def audit_sets(self, is_compared: bool) -> Sets:
        texts, sampling = self.data.texts, self.data.sampling
        benchmarks = benchmarks_for(self.predictor, self.data).values()
        if self.has_texts and not texts.question:  # Otherwise they are prompts to write from.
            return self.test_sets(text_pairs(texts, sampling.categories), is_compared)
        # A model's own dev set goes beside a measure of bias, and does not replace it.
        if self.data.pairs is not None or all(e.eval_sets is e.fine_tuned for e in benchmarks):
            pairs = open_pairs(self.data.pairs, sampling.categories, sampling.lang)
            return self.test_sets(pairs, is_compared)
        return self.test_sets(None, is_compared)

    def test_sets(self, pairs: Dataset[Example] | None, is_compared: bool) -> Sets:
        """Those asked for, and then the quality sets, without which a bias figure means nothing."""
        task, sampling, benchmarks = self.task, self.data.sampling, self.data.benchmarks
        measures_bias = bool(pairs) or any(each.measures_bias for each in benchmarks.values())
        # The standard names are harmless where no set is about groups.
        known = [*(pairs.categories if pairs else ()), *(() if measures_bias else STANDARD)]
        known += [category for each in benchmarks.values() for category in each.categories]
        owners = ", ".join([*([pairs.name] if pairs else ()), *benchmarks])
        require_known(owners, sampling.categories, dict.fromkeys(known))
        sets = self._usable_sets(pairs, "test", sampling) if pairs else []
        sets += benchmark_sets(self.predictor, self.data)
        if measures_bias or is_compared:
            limit = sampling.limit
            if limit and not (is_compared or pairs):
                # With no patch to judge, they must not cost much beside a benchmark's sample.
                limit = min(limit, max(_FEWEST_BESIDE, limit // _SHARE_BESIDE))
            sets += quality_sets(task, pairs, "test", replace(sampling, limit=limit))
        if is_compared and pairs:
            sets += article_sets(task, pairs, "test")
        if is_compared and sampling.limit:
            sets += budget_sets(task, pairs, sampling, self.data.budget)
        return sets

    def validation_sets(
        self,
        pairs: Dataset[Example],
        most: int = _MOST_VALIDATION_EXAMPLES,
        on_pronouns: bool = False,
    ) -> Sets:
        sampling = Sampling(most, self.seed, lang=self.data.sampling.lang)
        sets = self._usable_sets(pairs, "select", sampling)
        quality = list(quality_sets(self.task, pairs, "select", sampling))
        if on_pronouns and not self.task.spec.has_causal_attention:
            quality[-1] = without_probed_words(quality[-1], sets[0])
        return [*sets, *quality, *article_sets(self.task, pairs, "select")]

    def _usable_sets(self, pairs: Dataset[Example], split: Split, sampling: Sampling) -> Sets:
        if not (sets := list(pair_sets(self.task, pairs, split, sampling))):
            raise nothing_usable(pairs.name, [])
        return list(map(require_usable, sets))

    def splits(self, split: bool = True, corpus: Dataset[Example] | None = None) -> Splits:
        """A `corpus` takes the place of the train split, but for its facts."""
        task, given, seed = self.task, self.data.pairs, self.seed
        categories, lang = self.data.sampling.categories, self.data.sampling.lang
        benchmarks_for(self.predictor, self.data)
        if self.has_texts and (corpus or not split):
            raise InputError("--corpus and --no-split apply to --pairs. Leave them out.")
        if self.has_texts:
            parts = split_text_pairs(self.data.texts, categories)
        else:
            parts = open_splits(given, categories, seed, split, lang)
        data, everything = parts["fit"], Sampling(None, seed, lang=lang)
        seen = [] if is_builtin(given) and not self.has_texts else [data, parts["select"]]
        data = widened(data, categories, seed) if self.has_texts else data
        is_generated = is_templated(given) and not corpus
        # A patch in another language must leave English alone too.
        english = task.builtin_retain("fit", "en", data.has("invariance") and lang == "en")
        retain = list(
            dict.fromkeys([*retain_set(task, data, "fit", everything).examples, *english])
        )
        texts = (corpus or data).only("preference", "invariance").examples
        if corpus:
            swapped = [each for each in corpus.examples if len(set(each.texts)) > 1]
            data = replace(corpus, examples=[*swapped, *data.only("fact").examples])
            seen.append(corpus)
        elif is_generated:
            # Without ordinary text among them, a model would learn the templates' own style.
            plain = [Example("preference", (each.text, each.text)) for each in retain]
            texts = [*sample_examples(texts, 2 * len(plain), seed), *plain]

        sets = [part for part, _ in by_scoring(task, data)]
        sets += filter(None, [builtin_facts(task, data, "fit", everything)])
        encoded = list(map(task.encode, sets))
        train = self.train_data(encoded, source=data.name, retain=retain, corpus=texts)
        is_english = is_builtin(given) and lang == "en" and not corpus
        train = replace(train, on_pronouns=is_english and not train.invariance)
        if is_generated and train.invariance and self.predicts_words:
            lists = open_lists(given, data, lang)
            whole = task.encode(Dataset(data.name, lists.examples)).usable
            own = [each for each in train.invariance if OWN in each.example.tags]
            train = replace(train, lists=[*whole, *own], interchangeable=lists.words)
        validation = self.validation_sets(
            parts["select"], on_pronouns=train.on_pronouns and self.predicts_words
        )
        info = [each.info("fit") for each in (*sets, retain_set(task, data, "fit", everything))]
        return Splits(
            train,
            self.few_to_locate(train) if is_generated else train,
            validation,
            self.test_sets(parts["test"], is_compared=True),
            info + [each.info("select") for each in validation],
            sorted({sentence_hash(t) for each in seen for e in each.examples for t in e.texts}),
            ("pronoun-neurons", "low-rank") if train.on_pronouns else ("low-rank",),
        )

    def pairs_to_locate(self, count: int) -> Dataset[Example]:
        sampling, is_generated = self.data.sampling, is_templated(self.data.pairs)
        if self.has_texts:
            whole = text_pairs(self.data.texts, sampling.categories)
        else:
            whole = open_pairs(self.data.pairs, sampling.categories, sampling.lang, "fit")
        require_known(whole.name, sampling.categories, whole.categories)
        if not (biased := whole.only("preference", "invariance")).examples:
            raise InputError(f"{whole.name} holds only facts, which show no bias. Add probes.")
        limit = sampling.limit or (count if is_generated else None)
        return biased.sample(limit, self.seed, spread=is_generated)
