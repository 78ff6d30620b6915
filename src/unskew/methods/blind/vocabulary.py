"""Sorts the package's word lists into names, names that are also words, and words."""

from collections.abc import Collection, Iterable

from unskew.counterfactuals import lexicon, names
from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.language import gendered_table
from unskew.counterfactuals.languages import language
from unskew.counterfactuals.resources import read, table
from unskew.methods.blind.patterns import listed, word_lists


def _spelled(given: Collection[str]) -> set[str]:
    """Return the names in lower case, both with and without their accents."""
    return {*map(str.lower, given), *map(names.folded, given)}


class Vocabulary:
    """Every set is in lower case."""

    def __init__(self, lang: str, keep: Collection[str]) -> None:
        known = names.known()
        has_dictionary = "endings" in word_lists()[lang]
        lines = read("languages", lang, "words.txt").splitlines() if has_dictionary else []
        self.stems = {word for line in lines if line[0] != "#" for word in line.split()}
        """The dictionary, without most inflections. Only English has one."""
        self.notice = " ".join(line[2:] for line in lines[1:] if line[0] == "#")
        """The dictionary's licence asks that every copy carries this notice."""

        written = _spelled(names.spellings())

        def at_least(frequency: int, frequencies: dict[str, int]) -> set[str]:
            often = {name for name, own in frequencies.items() if own >= frequency}
            return often | {name for name in written if names.folded(name) in frequencies}

        self.first = at_least(names.UNCOMMON, known.first)
        self.last = at_least(names.UNCOMMON, known.last)
        self.common_first = at_least(names.COMMON, known.first)
        self.common_last = at_least(names.COMMON, known.last)
        # Other languages look every name up in a slow dictionary, so they do without the rare ones.
        rare = at_least(names.RARE, known.first) if has_dictionary else set()
        # A town with a very common name, such as Lopez, is taken for the person.
        towns = known.towns - {
            name
            for frequencies in (known.first, known.last)
            for name, frequency in frequencies.items()
            if frequency == names.COMMON
        }
        places = listed(lang, "places") - listed(lang, "surnames")
        never = {*_never_names(lang), *places, *keep}
        self.not_names = never | towns
        """Words that are not in the dictionary, but are not hidden as unknown words either."""
        self.also_products = {*listed("en", "also_products", "in_full_names"), *keep}
        self.also_products &= self.first | self.last
        """Names that are hidden only in a full name, as in "Ruby Castellano"."""
        candidates = (self.first | self.last | rare) - never
        self.also_words = {
            name
            for name in candidates
            if name in known.doubtful
            or (name not in known.given and (name in towns or is_common_word(name, lang)))
        }
        """Names that are also a common word or a town, such as Grace and Baker."""
        self.sure = {n for n in candidates - self.also_words if len(n) > 2 or n in written}
        """Names that are hidden wherever they stand."""
        self.also_words &= self.first | self.last
        likely = (self.also_words | self.also_products) & (self.first | self.common_last)
        self.likely = likely - {*keep, *listed("en", "in_full_names")}
        """Names that have another meaning, but are mostly names when they are capitalised."""
        headings = (key for key in table("context", lang) if key.endswith("_headings"))
        ends = listed(lang, *headings, "persons", "titles", "not_greeted", "closings", "cv_titles")
        ends |= listed(lang, "after_a_name", "degrees_held")
        self.ends_a_name = (ends | never) - self.also_products - (self.last & written)
        """A short list of words that are no part of a name, even where a name is expected."""


def _never_names(lang: str) -> Iterable[str]:
    for category in lexicon.builtin(lang).categories.values():
        for term in (term for group in category.groups for term in group.terms):
            yield from " ".join(language(lang).forms(term).values()).lower().split()
    yield from gendered_table(lang)
    yield from listed("en", "products", "also_products", "not_people", "not_names")
    yield from (f"{insult}{ending}" for insult in listed("en", "insults") for ending in ("", "s"))
    yield from listed(lang, "never_owned", "links", "determiners", "subjects", "common_verbs")
    yield from listed(lang, "never_in_names", "months", "abbreviations")
