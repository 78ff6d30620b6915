"""Decides whether a person's name starts at a word, and where it ends."""

from typing import Literal

from unskew.data.variants.dictionary import is_common_word
from unskew.data.variants.finding import is_person
from unskew.data.variants.names import known
from unskew.data.variants.resources import words
from unskew.data.variants.tokens import Tokens, is_function_word

Part = Literal["first", "last", "full"]

_LONGEST = 6
_PRONOUNS = frozenset(("he", "she", "his", "her", "him", "himself", "herself"))
_NOT_BEFORE_A_NAME = frozenset(("the", "a", "an", "in", "at", "near", "-", "/", "this", "its"))


def is_written_as_a_name(tokens: Tokens, index: int) -> bool:
    return tokens.is_capital(index) or tokens.uncased or tokens.shouted


def title_before(tokens: Tokens, index: int) -> str:
    dotted = tokens[index - 1] == "." and tokens[index - 2] in words("abbreviations")
    title = index - 2 if dotted else index - 1
    if tokens[title] not in words("titles"):
        return ""
    certain = tokens[title] in words("abbreviations") or tokens.is_capital(title)
    return tokens[title] if certain else ""


def name_at(tokens: Tokens, index: int, is_term: bool) -> tuple[int, Part] | None:
    """`is_term` says that the word also names a group, as Christian and Jordan do."""
    word, names = tokens[index], known()
    if word in words("titles") or {word, tokens[index - 1]} & words("before_a_place"):
        return None
    if tokens[index - 2] == "st" or (word in words("months") and _is_in_a_date(tokens, index)):
        return None
    if is_function_word(word) and not _is_will_or_may(tokens, index):
        return None
    if word in words("particles") and _is_plain_name(tokens[index + 1]):
        lone = not tokens.is_capital(index - 1) and _acts_as_a_person(tokens, index, index + 2)
        return (index + 2, "last") if lone else None
    title, listed = title_before(tokens, index), word in names.first or word in names.last
    if not (title or listed or _is_unknown(word)) or (is_term and word not in names.first):
        return None
    doubtful = word in names.doubtful or is_term
    double = word in names.first and tokens[index + 1] == "-" and tokens[index + 2] in names.first
    stop = _surname_end(tokens, index + 1 + 2 * double, doubtful)
    if _continues_as_a_place(tokens, stop):
        return None
    if stop > index + 1 and (title or _is_full_name(tokens, index, stop, doubtful)):
        return stop, "full"
    if title and (tokens.is_capital(index) or not is_common_word(word)):
        royal = title in words("titles_before_first_names")
        return index + 1, "first" if royal and word in names.first else "last"
    if is_term or not _stands_alone(tokens, index, listed, doubtful):
        return None
    return index + 1, "first" if word in names.first and not _is_mostly_last(word) else "last"


def listed_after_a_name(tokens: Tokens, index: int) -> tuple[int, Part] | None:
    """An unknown word is a name where it continues a list of names."""
    if not _is_plain_name(tokens[index]):
        return None
    stop = _surname_end(tokens, index + 1, doubtful=False)
    if _continues_as_a_place(tokens, stop) or (tokens.is_capital(stop) and tokens[stop] != "i"):
        return None
    return stop, "full" if stop > index + 1 else "last"


def _is_in_a_date(tokens: Tokens, index: int) -> bool:
    return tokens[index - 1].isdecimal() or tokens[index + 1][0].isdecimal()


def _is_will_or_may(tokens: Tokens, index: int) -> bool:
    """As in "Will Smith", and not in "Will Smith come?"."""
    if tokens[index] not in ("will", "may") or not tokens.is_capital(index + 1):
        return False
    asks = tokens.opens_sentence(index) and "?" in tokens.lower[index : index + 30]
    return tokens[index + 1] in known().last and not asks


def _is_unknown(word: str) -> bool:
    if len(word) < 3 or not word.isalpha() or word in known().doubtful:
        return False
    return not is_common_word(word) and word not in words("not_names")


def _is_plain_name(word: str) -> bool:
    """Listed or unknown, and not also something else."""
    names = known()
    listed = word in names.first or word in names.last
    return word not in names.doubtful if listed else _is_unknown(word)


def _is_mostly_last(word: str) -> bool:
    return word in known().last and (known().first.get(word) is None or word.endswith("son"))


def _is_full_name(tokens: Tokens, first: int, stop: int, doubtful: bool) -> bool:
    word, last, names = tokens[first], tokens[stop - 1], known()
    if word in names.first:
        if not doubtful:
            return tokens[first - 1] != "in" or tokens[stop] == "'"
        if tokens[first - 1] in ("the", "a", "in"):
            return False
        plural = last.endswith("s") and is_common_word(word)
        written = not tokens.uncased and not plural
        return written or last in names.last or _acts_as_a_person(tokens, first, stop)
    if doubtful or not _is_plain_name(last) or tokens[first - 1] in _NOT_BEFORE_A_NAME:
        return False
    if _acts_as_a_person(tokens, first, stop) or _has_pronoun_after(tokens, stop):
        return True
    return (last in names.last or word in names.last) and not tokens.is_capital(first - 1)


def _stands_alone(tokens: Tokens, index: int, listed: bool, doubtful: bool) -> bool:
    word, before, after = tokens[index], tokens[index - 1], tokens[index + 1]
    # Two hyphens are a dash.
    before = "," if before == tokens[index - 2] == "-" else before
    after = "," if after == tokens[index + 2] == "-" else after
    if before in _NOT_BEFORE_A_NAME or after == "-" or word in words("not_names"):
        return False
    if (word in words("places") and doubtful) or (before == "of" and _is_a_town(tokens[index - 2])):
        return False
    inside = tokens.is_capital(index - 1) and not tokens.opens_sentence(index - 1)
    if (inside and not is_person(before)) or (tokens.is_capital(index + 1) and after != "i"):
        return False
    if tokens.uncased and is_common_word(word) and not tokens.ends_phrase(index + 1):
        return not doubtful and _acts_as_a_person(tokens, index, index + 1)  # "A frank talk".
    if listed and not doubtful:
        return len(word) > 2 and not (after == "," and tokens[index + 2] in words("states"))
    if doubtful and not tokens.is_capital(index):
        return False
    if doubtful and tokens.opens_sentence(index) and word not in known().first:
        return after in words("after_a_name") and not word.endswith("s")
    if _acts_as_a_person(tokens, index, index + 1):
        return True
    if doubtful:
        common = known().first.get(word) is not None and not is_common_word(word)
        return common and before not in words("links") and _has_pronoun_after(tokens, index)
    if before == "." and len(tokens[index - 2]) == 1 and tokens[index - 2].isalpha():
        return tokens[index - 3] != "'" and tokens[index - 4] != "u"  # After an initial.
    if after == "'" and tokens.uncased:
        return tokens[index + 2] == "s" or word.endswith("s")
    acts = after == "'" or after.endswith("ed") or after in words("same_in_plural")
    acts = acts or after in ("was", "has", "is")
    return acts and before not in words("links") and _has_pronoun_after(tokens, index)


def _is_a_town(word: str) -> bool:
    return word in ("city", "town", "village", "port", "community", "communities", "battle")


def _has_pronoun_after(tokens: Tokens, index: int) -> bool:
    return not _PRONOUNS.isdisjoint(tokens.lower[index : index + 30])


def _acts_as_a_person(tokens: Tokens, first: int, stop: int) -> bool:
    before, after = tokens[first - 1], tokens[stop]
    if before in words("before_a_name") and not tokens.uncased:
        return True
    if is_person(before) and before not in words("not_before_a_name"):
        return not tokens.uncased or before in words("roles")
    if before == "by" and tokens[first - 2] in words("made_by"):
        return True
    if after == "'":
        owned = stop + 1 + (tokens[stop + 1] == "s")
        return any(tokens[n] in words("of_a_person") for n in range(owned, owned + 3))
    if after in words("before_a_verb") or after in ("has", "had") or after.endswith("ly"):
        stop += 1
    verb = tokens[stop]
    if verb in words("after_a_name") or verb == "who" or tokens[stop + 1] in ("born", "who"):
        return True
    acts = verb.endswith(("ed", "s")) or verb in words("same_in_plural") or verb == "and"
    return acts and any(tokens[stop + n] in ("his", "her", "himself", "herself") for n in (1, 2))


def _surname_end(tokens: Tokens, start: int, doubtful: bool) -> int:
    """Past any middle names, initials and particles; `start` if no surname follows."""
    stop = index = start
    while index < min(len(tokens), start + _LONGEST):
        word = tokens[index]
        if not tokens.is_same_line(index):
            break
        joined = tokens[index + 1] in ("'", "-") and word in ("o", "d", "al", "el")
        if joined or (len(word) == 1 and word.isalpha() and tokens[index + 1] == "."):
            if word in ("i", "a") and not tokens.is_capital(index + 2):
                break
            index += 2
        elif word in words("particles") or (word == "-" and index == stop > start):
            index += 1
        elif _is_surname(tokens, index, doubtful, is_next=index == start):
            stop = index = index + 1
        else:
            break
    return stop


def _is_surname(tokens: Tokens, index: int, doubtful: bool, is_next: bool) -> bool:
    word, names = tokens[index], known()
    if is_function_word(word) or not word.isalpha() or word in words("places"):
        return False
    if tokens.uncased or tokens.shouted:
        last = word in names.last and tokens.ends_phrase(index + 1) and not word.endswith("s")
        subject = tokens[index + 1] in ("is", "was") and not word.endswith(("s", "ed", "ly"))
        likely = (
            last
            or word in words("surnames")
            or (subject and not tokens.ends_phrase(index) and word not in words("before_a_verb"))
        )
        return _is_plain_name(word) or (is_next and not doubtful and likely)
    if not tokens.is_capital(index):
        return False
    return word in names.last or word in names.first or _is_unknown(word)


def _continues_as_a_place(tokens: Tokens, stop: int) -> bool:
    """As in "George Washington Bridge" and "Sullivan's Island"."""
    stop += 2 * (tokens[stop] == "'" and tokens[stop + 1] == "s")
    while tokens.is_capital(stop) and tokens[stop] in words("before_an_institution"):
        stop += 1
    stop += tokens[stop] in ("and", "&") and tokens[stop + 1] in ("associates", "sons", "company")
    return tokens[stop] in words("places") and tokens.is_capital(stop)
