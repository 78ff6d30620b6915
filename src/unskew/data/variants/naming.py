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


def is_introduced(tokens: Tokens, index: int) -> bool:
    """By a title or a role, which no ship or storm has."""
    return bool(title_before(tokens, index)) or is_person(tokens[index - 1])


def name_at(tokens: Tokens, index: int, is_term: bool) -> tuple[int, Part] | None:
    """`is_term` says that the word also names a group, as Christian and Jordan do."""
    word, names = tokens[index], known()
    if word in words("titles") or {word, tokens[index - 1]} & words("before_a_place"):
        return None
    if tokens[index - 2] == "st" or (word in words("months") and _is_in_a_date(tokens, index)):
        return None
    if _names_a_place(tokens, index) or (tokens[index + 1], tokens[index + 2]) == ("'", "t"):
        return None
    if tokens[index - 1] == "-" and tokens.is_capital(index - 2) and tokens.is_capital(index + 1):
        return None  # The rest of a name that was not recognised.
    if is_function_word(word) and not _is_will_or_may(tokens, index):
        return None
    if word in words("particles") and _is_plain_name(tokens[index + 1]):
        lone = not tokens.is_capital(index - 1) and _acts_as_a_person(tokens, index, index + 2)
        return (index + 2, "last") if lone else None
    title, listed = title_before(tokens, index), word in names.first or word in names.last
    if not (title or listed or _is_unknown(word)) or (is_term and word not in names.first):
        return None
    place = word in words("places") or word in words("compass")
    if is_common_word(word) and (place or not listed) and title not in words("abbreviations"):
        return None  # "General Surgery" is nobody.
    doubtful = _is_doubtful(tokens, index) or is_term
    if word not in names.first and tokens[index + 1] in names.given and not title:
        return None  # The name starts at the next word.
    second = tokens[index + 2] in names.first or (
        tokens.is_capital(index + 2) and tokens.is_capital(index + 3)
    )
    double = word in names.first and tokens[index + 1] == "-" and second
    stop = _surname_end(tokens, index + 1 + 2 * double, doubtful)
    if _continues_as_a_place(tokens, stop):
        return None
    if stop > index + 1 and (title or _is_full_name(tokens, index, stop, doubtful)):
        return stop, "full"
    if title and (tokens.is_capital(index) or tokens.shouted or not is_common_word(word)):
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
    if word.endswith(("ians", "ists", "isms")):
        return False
    return not is_common_word(word) and word not in words("not_names")


def _is_plain_name(word: str) -> bool:
    """Listed or unknown, and not also something else."""
    names = known()
    listed = word in names.first or word in names.last
    return word not in names.doubtful if listed else _is_unknown(word)


def _is_mostly_last(word: str) -> bool:
    return word in known().last and word not in known().given and known().first[word] != "woman"


def _is_doubtful(tokens: Tokens, index: int) -> bool:
    """Without a capital to go by, "carry" and "see" are words before they are names."""
    word = tokens[index]
    plain = tokens.uncased or tokens.shouted or tokens.opens_sentence(index)
    common = plain and is_common_word(word) and word not in known().given
    return word in known().doubtful or (common and word not in words("surnames"))


def _names_a_place(tokens: Tokens, index: int) -> bool:
    """As in "to Charleston", "University of Nottingham" and "Dayton, Ohio"."""
    word, before = tokens[index], tokens[index - 1]
    if before in ("of", ",", "at") and tokens[index - 2] in words("places") | words("bodies"):
        alone = not tokens.is_capital(index + 1)
        if alone and (word in known().towns or before == "of"):
            return True
    if word in words("states") and before in (",", "in", "of", "to", "from"):
        return not tokens.is_capital(index + 1) or tokens.uncased
    if word not in known().towns or word in known().given or tokens.is_capital(index + 1):
        return False
    if tokens[index + 1] == "'" and tokens[index + 3] in words("of_a_person"):
        return False
    for step in (-1, 1):
        listed = (
            tokens[index + step] in (",", "and") and tokens[index + 2 * step] not in known().last
        )
        if listed and tokens[index + 2 * step] in known().towns:
            return True
    if before in words("before_a_town") or (before == "," and tokens[index - 2] in words("states")):
        return True
    return word in words("big_towns") and not _acts_as_a_person(tokens, index, index + 1)


def _is_full_name(tokens: Tokens, first: int, stop: int, doubtful: bool) -> bool:
    word, last, names = tokens[first], tokens[stop - 1], known()
    if word in names.first:
        if not doubtful:
            if tokens[first - 1] == "the" and is_common_word(last) and last not in names.last:
                return False
            return tokens[first - 1] != "in" or tokens[stop] == "'"
        if tokens[first - 1] in ("the", "a", "in"):
            return False
        plural = last.endswith("s") and is_common_word(word)
        written = not (tokens.uncased or tokens.shouted or plural)
        if tokens.uncased and is_common_word(last) and word not in names.given:
            return False
        surname = last in words("surnames") or (last in names.last and not is_common_word(last))
        if surname or (written and word in names.given):
            return True
        return _acts_as_a_person(tokens, first, stop) or (
            written and _has_pronoun_after(tokens, stop)
        )
    if doubtful or not _is_plain_name(last) or tokens[first - 1] in _NOT_BEFORE_A_NAME:
        return False
    if is_common_word(last) and last not in names.last:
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
    if before in ('"', "`", "“") and after in ('"', "`", "'", "”"):
        return False  # A title, or the word itself.
    if after == "'" and tokens[index + 3] in words("places") | words("before_an_institution"):
        return False
    if tokens.is_capital(index + 3) and after == "'" and tokens[index + 3] in known().doubtful:
        return listed and word in known().given  # "Slater's Knoll".
    if before == "s" and doubtful:
        return False
    if word in known().given and doubtful and tokens.is_capital(index):
        adverb = after.endswith("ly") or after in words("before_a_verb")
        acts = _starts_a_predicate(tokens, index + 1 + adverb) or after == "'"
        return acts or not (tokens.opens_sentence(index) or before in words("determiners"))
    if word not in known().given and _is_a_bare_noun(tokens, index + 1):
        return False  # "Douglas fir".
    if listed and not doubtful:
        return len(word) > 2 and not (after == "," and tokens[index + 2] in words("states"))
    if doubtful and not tokens.is_capital(index):
        surname = word in words("surnames") or (listed and not is_common_word(word))
        return (
            surname
            and before not in words("determiners")
            and _acts_as_a_person(tokens, index, index + 1)
        )
    if word in words("bare_surnames") and before not in words("determiners"):
        inside = not tokens.opens_sentence(index) and before not in words("before_a_town")
        inside = inside and after != "of"  # "Lamb of God".
        if inside or after == "'" or _starts_a_predicate(tokens, index + 1):
            return True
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
    if before in words("links") or word in known().towns:
        return False
    if tokens.uncased and (before, after) == ("(", ")"):
        return True  # How reviews supply a name.
    if tokens.opens_sentence(index) and _is_a_verb(after) and _follows_a_pronoun(tokens, index):
        return True
    acts = after == "'" or _starts_a_predicate(tokens, index + 1)
    return acts and _has_pronoun_after(tokens, index)


def _is_a_bare_noun(tokens: Tokens, index: int) -> bool:
    word = tokens[index]
    if tokens.ends_phrase(index) or word.endswith(("s", "ly", "ing")) or not word.isalpha():
        return False
    other = word in words("before_a_verb") or word in words("verbs") or word in words("irregular")
    return not (other or _is_a_verb(word) or is_person(word))


def _starts_a_predicate(tokens: Tokens, index: int) -> bool:
    """A word in -s is a verb where an object or a preposition follows."""
    goes_on = tokens.is_capital(index + 1) or is_function_word(tokens[index + 1])
    present = (
        tokens[index].endswith("s")
        and goes_on
        and tokens[index + 1] not in ("of", "are", "were", "and")
    )
    return present or _is_a_verb(tokens[index]) or tokens[index] in words("irregular")


def _is_a_verb(word: str) -> bool:
    if word in ("was", "has", "is") or word in words("same_in_plural"):
        return True
    return word.endswith("ed") or word in words("after_a_name")


def _follows_a_pronoun(tokens: Tokens, index: int) -> bool:
    """As in a biography that starts with "He"."""
    return index > 0 and tokens[0] in _PRONOUNS


def _is_a_town(word: str) -> bool:
    return word in ("city", "town", "village", "port", "community", "communities", "battle")


def _has_pronoun_after(tokens: Tokens, index: int) -> bool:
    return not _PRONOUNS.isdisjoint(tokens.lower[index : index + 30])


def _acts_as_a_person(tokens: Tokens, first: int, stop: int) -> bool:
    before, after = tokens[first - 1], tokens[stop]
    if before in words("before_a_name") and not tokens.uncased:
        return not _is_a_town(tokens[first - 2]) and tokens[first - 2] not in words("places")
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
        elif _is_bare_initial(tokens, index):
            index += 1
        elif (
            word in ('"', "“") and tokens[index + 2] in ('"', "”") and tokens.is_capital(index + 1)
        ):
            index += 3  # A nickname.
        elif word in words("particles") or (word == "-" and index == stop > start):
            index += 1
        elif _is_surname(tokens, index, doubtful, is_next=index == start):
            stop = index = index + 1
        else:
            break
    return stop


def _is_bare_initial(tokens: Tokens, index: int) -> bool:
    letter = tokens.written[index]
    return len(letter) == 1 and letter.isupper() and letter != "I" and tokens.is_capital(index + 1)


def _is_surname(tokens: Tokens, index: int, doubtful: bool, is_next: bool) -> bool:
    word, names = tokens[index], known()
    if is_function_word(word) or not word.isalpha() or len(word) < 2 or word in words("places"):
        return False
    if tokens.uncased or tokens.shouted:
        if not is_next and tokens[index - 1] in names.last and word not in names.last:
            return False  # The name is already whole.
        if _is_plain_name(word) and (not is_common_word(word) or word in words("surnames")):
            return True
        given = tokens[index - 1] in names.given or tokens[index - 1] == "."
        if not (is_next or given) or (doubtful and not given):
            return False
        if word in words("surnames"):
            return True
        if word.endswith(("s", "ed", "ly", "ing")) or word in words("before_a_verb"):
            return False
        if word in names.last and not tokens.ends_phrase(index):
            return tokens.ends_phrase(index + 1) or (given and not doubtful)
        return not doubtful and tokens[index + 1] in ("is", "was") and not tokens.ends_phrase(index)
    if not tokens.is_capital(index):
        return False
    if word in names.last or word in names.first or _is_unknown(word):
        return True
    # "Barbara Broccoli", but not where a longer name or a heading goes on.
    ends = not tokens.is_capital(index + 1) and not is_person(word)
    return is_next and not doubtful and tokens[index - 1] in names.given and ends


def _continues_as_a_place(tokens: Tokens, stop: int) -> bool:
    """As in "George Washington Bridge" and "Sullivan's Island"."""
    stop += 2 * (tokens[stop] == "'" and tokens[stop + 1] == "s")
    while tokens.is_capital(stop) and tokens[stop] in words("before_an_institution"):
        stop += 1
    stop += tokens[stop] in ("and", "&") and tokens[stop + 1] in ("associates", "sons", "company")
    run = stop
    while tokens.is_capital(run) and run < stop + 4 and tokens.is_same_line(run):
        if tokens[run] in words("places"):
            return True
        run += 1
    return False
