"""Finds the gendered words of one person, and changes them together."""

import re
from collections.abc import Iterator

from unskew.counterfactuals.finders.spelling import is_title
from unskew.counterfactuals.language import gendered_table
from unskew.counterfactuals.languages.en.grammar import owns_what_follows
from unskew.counterfactuals.languages.en.senses import is_person
from unskew.counterfactuals.languages.en.works import is_about_a_ship
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.reading import Gender, Word, WordKind
from unskew.counterfactuals.resources import endings, rows, table, words
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.tokens import Tokens

_DECLARED, _IN_A_FORM = (rows(table("context")[name]) for name in ("declared_pronouns", "declared"))
_SEXES: tuple[Sex | None, ...] = ("woman", "man", None)
PLURAL_VERBS = {row[0]: row[1] for row in rows(table("context")["plural_verbs"])}


def sex_of(word: str) -> Sex | None:
    """The sex that a word in lower case shows, whatever its sense is here."""
    return gendered_table("en")[word][0] if word in gendered_table("en") else None


def counterparts() -> list[list[str]]:
    """The pronouns, titles and nouns, each with all that can stand in its place."""
    classes = [{"her", "his"}]
    for _, _, forms in gendered_table("en").values():
        own = set(forms[:2]) - {"miss"}  # Mostly a verb.
        joined = own.union(*(each for each in classes if each & own))
        classes = [*(each for each in classes if not each & own), joined]
    return [sorted(each) for each in classes]


def find_words(tokens: Tokens, taken: set[int]) -> list[Word]:
    found = {word.index: word for word in _declared(tokens)}
    ship = is_about_a_ship(tokens)
    for index, word in enumerate(tokens.lower):
        if word not in gendered_table("en") or index in taken or index in found:
            continue
        sex, kind, forms = gendered_table("en")[word]
        if ship and sex == "woman" and (kind == "pronoun" or word in ("sister", "sisters")):
            continue
        if word == "sir" and not (tokens.is_capital(index + 1) and tokens.is_same_line(index + 1)):
            kind, forms = "one", ("madam", "sir")
        if word in ("her", "his") and owns_what_follows(tokens, index):
            forms = ("her", "his", "their")
        if _names_a_person(tokens, index, kind, taken):
            found[index] = Word(index, sex, kind, forms)
    return [found[index] for index in sorted(found)]


def _declared(tokens: Tokens) -> Iterator[Word]:
    """As in "(she/her)", "Title: Mrs" and "Gender: female". "He/she" is nobody in particular."""
    for index, word in enumerate(tokens.lower):
        label = tokens.before(index, ":")
        is_a_field = label == index - 2 or tokens.line_of(index) == range(label, index + 1)
        is_a_field |= tokens.is_capital(label) and tokens.is_capital(index)
        if tokens.is_in(label, "gender_fields") and is_a_field:
            forms = next((each for each in _IN_A_FORM if word in each[:2]), None)
            yield from [Word(index, _SEXES[forms.index(word)], "declared", forms)] if forms else ()
        is_labelled = tokens[index - 1] == ":" and tokens.is_in(index - 2, "title_fields")
        if is_labelled or (tokens[index - 1] == "(" and tokens[tokens.after(index, ".")] == ")"):
            title = gendered_table("en", "title").get(word) if tokens.is_capital(index) else None
            yield from [Word(index, title[0], "declared", title[2])] if title else ()
        if word in _DECLARED[0] and tokens[index + 1] == "/" and tokens[index - 1] != "/":
            side = _DECLARED[0].index(word)
            if tokens[index + 2] in (_DECLARED[1][side], _DECLARED[2][side], "they"):
                yield Word(index, _SEXES[side], "declared", _DECLARED[0])
            for at in (index + 2, index + 4):
                forms = next((each for each in _DECLARED[1:] if each[side] == tokens[at]), None)
                if forms and tokens[at - 1] == "/":
                    yield Word(at, _SEXES[side], "declared", forms)


def _names_a_person(tokens: Tokens, index: int, kind: WordKind, taken: set[int]) -> bool:
    word, before, after = tokens[index], tokens[index - 1], tokens[index + 1]
    if kind == "pronoun":
        if tokens.is_proper(index) and index > 0 and tokens.is_capital(index + 1):
            return False  # In the title of a work.
        # "He or she" is nobody in particular.
        return not any(
            tokens[index + step] in ("or", "/")
            and tokens[index + 2 * step] in words("gendered_pronouns") - {word}
            for step in (-1, 1)
        )
    if kind == "title":
        name = index + 1 + (after == ".")
        if tokens[name].startswith("{") or name in taken:
            return True
        if tokens.uncased or tokens.shouted:
            return word != "miss" and not tokens.ends_phrase(name) and not before.isdecimal()
        is_named = name < len(tokens) and tokens.written[name][0].isupper()
        return is_named and is_title(tokens, index) and (tokens.is_capital(index) or word != "miss")
    if word in words("said_of_women_too") and not tokens.has_any("masculine_pronouns"):
        return False  # Said of women too.
    following = tokens[index + 2] if after == "-" else after
    if {f"{before}_{word}", f"{word}_{following}"} & words("not_gendered"):
        return False
    if before == "-" or (after == "-" and following not in ("in", "-")):
        return False
    exclaimed = before in words("before_an_exclamation") and after in (",", "!")
    if word in words("exclamations") and exclaimed:
        return False
    if word == "guys" and not before[0].isalnum() and after in (",", ".", "!"):
        return False
    if word in ("sir", "madam") and "dear" in (before, tokens[index - 3]):
        return False  # A formula.
    if word in words("also_modifiers") and is_person(after) and after != "those":
        return False  # "Woman warriors" has no counterpart.
    if word == "men" and before.isdecimal() and len(before) > 2:
        return False  # Troops.
    if word == "man" and before in words("subjects"):
        return before == "you"  # Otherwise a verb.
    if tokens.is_capital(index) and tokens.is_capital(index + 1) and word not in words("titles"):
        return word in words("capitalised_roles")
    if tokens.is_proper(index):
        if tokens.is_proper(index - 1):
            return False
        if after == "of" and tokens[index - 1] != "the":
            return False
        return word in words("titles") or word in words("capitalised_roles")
    return True


def changed(tokens: Tokens, own: list[Word], gender: Gender) -> list[Edit]:
    edits = [
        Edit(e.index, e.index + 1, e.form(gender)) for e in own if (e.sex or "neither") != gender
    ]
    for subject in _subjects(own) if gender == "neither" else ():
        edits += _agreeing(tokens, subject) or []
    return edits


def has_neutral_form(tokens: Tokens, own: list[Word]) -> bool:
    verbs_agree = all(_agreeing(tokens, subject) is not None for subject in _subjects(own))
    return verbs_agree and all(len(word.forms) == 3 for word in own)


def _subjects(own: list[Word]) -> list[int]:
    return [word.index for word in own if word.forms[0] == "she" and word.kind == "pronoun"]


def _agreeing(tokens: Tokens, subject: int) -> list[Edit] | None:
    """What makes the verb agree with "they", or None where that is not certain."""
    verb = verb_after(tokens, subject)
    word = tokens[verb]
    if tokens[subject - 1] in PLURAL_VERBS:
        return None
    past = word.endswith("ed") or word in words("same_in_plural")
    if not past and not plural_verb(word):
        return None
    for later in range(verb + 1, min(len(tokens), verb + 40)):
        if tokens[later] in ".!?":
            break
        joined = {tokens[later - 1], tokens[later - 2]} & {"and", "but", "or", ","}
        second = tokens[later] in PLURAL_VERBS or (not past and tokens[later].endswith("s"))
        if joined and second and tokens[later - 1] not in ("he", "she"):
            return None  # It may be a second verb.
    return [] if past else [Edit(verb, verb + 1, plural_verb(word))]


def verb_after(tokens: Tokens, subject: int) -> int:
    """Where the subject's verb stands, past any adverbs."""
    verb = subject + 1
    while tokens.is_in(verb, "before_a_verb") or tokens[verb].endswith("ly"):
        verb += 1
    return verb


def plural_verb(verb: str) -> str:
    """The form that agrees with "they". It is empty unless the word may agree with "she" alone."""
    if verb in (*PLURAL_VERBS, "his", "this") or not re.fullmatch(r"\w{2,}[^s]s|\w+sses", verb):
        return PLURAL_VERBS.get(verb, "")
    if verb.endswith("ies") and len(verb) > 4:
        return f"{verb[:-3]}y"
    return verb[:-2] if verb.endswith(endings("verb_endings_with_e")) else verb[:-1]
