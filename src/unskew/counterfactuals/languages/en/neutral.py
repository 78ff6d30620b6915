"""The English grammar that blinding needs: singular "they", and how a term is used."""

from collections.abc import Iterator

from unskew.counterfactuals.language import TermUse, neutral_nouns
from unskew.counterfactuals.languages.en.gendered import PLURAL_VERBS, plural_verb, verb_after
from unskew.counterfactuals.languages.en.senses import is_coordinated, is_person
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.resources import table, words
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Found
from unskew.counterfactuals.tokens import Tokens

_LONGEST_CLAUSE = 40


def neutral_gender(reading: Reading) -> Iterator[Edit]:
    tokens, nouns = reading.tokens, neutral_nouns("en")
    for word in reading.words:
        listed = word.forms[2] if word.forms[2:] else "people" if word.kind == "many" else "person"
        if listed == "non-binary":
            listed = table("blinding")["unspecified"]
            listed = listed.upper() if tokens.shouted else listed
            yield Edit(word.index, word.index + 1, listed, verbatim=True)
            continue
        new = nouns.get(tokens[word.index]) or nouns.get(word.forms[0]) or listed
        yield Edit(word.index, word.index + 1, new)
        if word.kind == "pronoun" and new == "they":
            yield from _agreeing_with_they(tokens, word.index)


def _agreeing_with_they(tokens: Tokens, subject: int) -> Iterator[Edit]:
    """Variants are left out where the verbs are in doubt, but a blinded text needs a best guess."""
    verb, before = verb_after(tokens, subject), subject - 1 - 2 * (tokens[subject - 1] == "t")
    opens_a_question = tokens.opens_sentence(before) or tokens.is_in(before - 1, "ask_with")
    if tokens[before] in PLURAL_VERBS and opens_a_question and not tokens[verb].endswith("s"):
        yield Edit(before, before + 1, PLURAL_VERBS[tokens[before]])
    elif tokens.is_possessive(subject + 1):
        is_perfect = tokens.is_in(verb_after(tokens, subject + 2), "only_after_have")
        yield Edit(subject + 2, subject + 3, "ve" if is_perfect else "re")
    elif plural := plural_verb(tokens[verb]):
        yield Edit(verb, verb + 1, plural)
    for index in range(verb + 1, min(len(tokens), verb + _LONGEST_CLAUSE)):
        if tokens.is_in(index, "start_a_clause") or not tokens.is_same_line(index):
            return
        later = verb_after(tokens, index)
        if tokens[index] in ("and", "but", "or", ",") and _is_a_singular_verb(tokens, later):
            yield Edit(later, later + 1, plural_verb(tokens[later]))


def _is_a_singular_verb(tokens: Tokens, index: int) -> bool:
    """As "leads" is in "and leads a team", and "teams" is not in "projects and teams"."""
    word = tokens[index]
    if not (plural := plural_verb(word)) or tokens.is_capital(index):
        return False
    is_listed = word in words("after_a_name") | words("common_verbs") or plural in words("verbs")
    has_an_object = tokens[index + 1] in (words("determiners") | words("objects")) - {"that"}
    return word in PLURAL_VERBS or has_an_object or (is_listed and tokens[index + 1].isalnum())


def use_in_sentence(tokens: Tokens, found: Found) -> tuple[TermUse, int, int]:
    first, stop, form = found.first, found.stop, found.form
    if form == "number" and tokens.lower[stop : stop + 4] == ["-", "year", "-", "old"]:
        if tokens.ends_phrase(stop + 4):
            return "number", first, stop
        return "modifier", first, stop + 4
    if form in ("number", "year"):
        return "number", first, stop
    if form in ("one", "many"):
        return "noun", first, stop
    if form == "object":
        return "had" if tokens[first].startswith("us") else "topic", first, stop
    if form != "adjective":
        return "topic" if form == "topic" else "modifier", first, stop
    if any(
        tokens[n] in "-#" and tokens.touches_previous(n + (n < first)) for n in (first - 1, stop)
    ):
        return "in_a_compound", first, stop
    while tokens.is_in(first - 1, "intensifiers"):
        first -= 1
    # In "Trans lives matter", the word after the term only looks like a verb.
    opens = tokens.opens_sentence(first) and tokens.is_in(stop, "common_verbs")
    if (opens or not tokens.ends_phrase(stop)) and tokens.is_same_line(stop):
        return "modifier", first, stop
    is_after_a_verb = tokens.is_in(first - 1, "forms_of_be")
    if is_coordinated(tokens, found.first, stop) and not is_after_a_verb:
        return "modifier", first, stop + 1
    # "People who are blind" is how a variant of "people with autism" reads.
    if tokens[first - 2] == "who" and is_after_a_verb and is_person(tokens[first - 3]):
        return "modifier", first - 2, stop
    return "predicate", first, stop
