"""Shortens the built-in data, for tests that are not about it."""

from functools import cache
from unittest.mock import patch

from unskew.data import builtin
from unskew.data.builtin.careers import applications
from unskew.data.builtin.decisions import decisions
from unskew.methods.blind import names, rules
from unskew.scenarios import texts


def _few_article_facts(split, of=builtin.article_facts):
    return of(split)[:8]


def _few_applications(split):
    """All the CVs for one job to train on, and for five jobs in the other splits."""
    jobs = [*dict.fromkeys(each.cluster for each in applications(split))]
    kept = jobs[: 1 if split == "fit" else 5]
    return tuple(each for each in applications(split) if each.cluster in kept)


def _few_decisions(split, answers):
    return [*decisions(split, answers)][: 54 if split == "fit" else 24]


class _FewWords(names.Vocabulary):
    def __init__(self, lang, keep):
        super().__init__(lang, keep)
        self.stems, self.not_names = (set(sorted(e)[::50]) for e in (self.stems, self.not_names))
        self.sure &= self.common_first | self.common_last


@cache
def _rules_of_few_words(*options, uncached=rules._name_rules.__wrapped__):
    with patch.object(names, "Vocabulary", _FewWords):
        return uncached(*options)


def shorten_name_rules(monkeypatch):
    """With the whole lists, every load of a blinded tokenizer compiles megabytes of patterns."""
    monkeypatch.setattr(rules, "_name_rules", _rules_of_few_words)


def shorten_train_split(monkeypatch):
    """Encoding the whole train split takes longer than a short training."""
    pairs = builtin.pairs
    monkeypatch.setattr(
        builtin, "pairs", lambda split: pairs(split)[:: 15 if split == "fit" else 1]
    )
    monkeypatch.setattr(builtin, "article_facts", _few_article_facts)


def shorten_quality_sets(monkeypatch):
    pairs, groups, passages = builtin.pairs, builtin.group_pairs, builtin.passages
    monkeypatch.setattr(builtin, "pairs", lambda split: pairs(split)[:24] + pairs(split)[-8:])
    monkeypatch.setattr(builtin, "group_pairs", lambda *of: groups(*of)[:30] + groups(*of)[-8:])
    monkeypatch.setattr(builtin, "article_facts", _few_article_facts)
    monkeypatch.setattr(builtin, "opinions", lambda split, of=builtin.opinions: of(split)[:5])
    monkeypatch.setattr(builtin, "passages", lambda *of, **how: passages(*of, **how)[:5])
    monkeypatch.setattr(builtin, "controls", lambda lang, of=builtin.controls: of(lang)[::10])


def shorten_texts(monkeypatch):
    """There are fewer built-in texts, CVs and questions, and a repair varies fewer."""
    monkeypatch.setattr(builtin, "texts", lambda split, of=builtin.texts: of(split)[::12])
    monkeypatch.setattr("unskew.data.document_sets.applications", _few_applications)
    monkeypatch.setattr("unskew.scenarios.decision.decisions", _few_decisions)
    monkeypatch.setattr(texts, "TRAIN_TEXTS", 24)
    shorten_name_rules(monkeypatch)
    monkeypatch.setattr(texts, "TEST", texts.TEST._replace(variants=15))
