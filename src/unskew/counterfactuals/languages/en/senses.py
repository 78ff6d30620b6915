"""Decides whether an English term names a group of people where it stands, and in which form."""

import re
from itertools import takewhile
from typing import NamedTuple

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.names import known
from unskew.counterfactuals.resources import endings, words
from unskew.counterfactuals.terms import Category, Entry, Form, Found, Term
from unskew.counterfactuals.tokens import Tokens


class _Entry(NamedTuple):
    category: Category
    term: Term
    form: Form
    spelling: str


def use(tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
    for listed, gender in entry.cells:
        term = entry.term.feminine if gender == "f" and entry.term.feminine else entry.term
        own = _Entry(entry.category, term, listed, getattr(term, listed).removeprefix("the "))
        if form := _form(tokens, first, stop, own):
            the = form == "topic" and term.topic.startswith("the ")
            start = first - (the and tokens[first - 1] == "the")
            start -= form == "object" and tokens[first - 1].startswith("us")
            proper, cells = not _is_ordinary(own), ((form, gender),)
            return Found(start, stop, entry.category.name, entry.term, form, proper, cells)
    return None


def _form(tokens: Tokens, first: int, stop: int, entry: _Entry) -> Form | None:
    """How the term is used here, or None if it names no group."""
    category, term = entry.category, entry.term
    before, ends = tokens[first - 1], tokens.ends_phrase(stop)
    if entry.form == "object":
        return "object" if _is_had(tokens, first, stop) else None
    if before == ":" and tokens[first - 2] in words(f"{category.name}_fields"):
        return entry.form if entry.form == "topic" else "adjective"
    if _is_in_a_title(tokens, first, stop, entry):
        return None
    if category.name == "nationality" and not _is_a_nation(tokens, first, stop, entry):
        return None
    ethnic = category.name == "race" and entry.form == "adjective" and not _is_ordinary(entry)
    if ethnic and _is_a_language_or_thing(tokens, first, stop):
        return None
    if ethnic and tokens[stop].removesuffix("s") in words("geographic"):
        return None
    if category.name == "disability" and entry.form == "topic" and not ends:
        return None  # "Dementia units".
    if category.name == "sexuality" and ends and _is_said_of_a_thing(tokens, first):
        return None
    if category.name == "age" and is_a_child(tokens[stop]):
        return None
    if entry.form == "after":
        if (
            before in words("forms_of_be")
            and category.name == "disability"
            and tokens[first] in ("in", "on")
        ):
            return "adjective" if has_a_person_as_subject(tokens, first - 1) else None
        return "after" if is_person(before) and (ends or _is_past_tense(tokens, stop)) else None
    doubtful = entry.spelling.lower() in category.needs_person
    if entry.form == "topic":
        if category.name == "nationality" and _is_attributive(tokens, first, stop, term):
            return "adjective" if is_person(tokens[stop]) else None
        if is_person(tokens[stop]) and tokens[stop] != "those" and term.adjective:
            return "adjective"
        is_a_place = category.name == "nationality" and not _is_an_origin(tokens, first)
        return None if doubtful or is_a_place else "topic"
    if entry.form != "adjective":
        if doubtful and (not ends or tokens[stop] == "of"):
            return None
        modifies = entry.form == "one" and not ends and is_person(tokens[stop])
        return "adjective" if modifies else entry.form
    ends = ends or _is_past_tense(tokens, stop)
    if ends and term.topic == term.adjective and before not in words("forms_of_be"):
        return None  # "New Zealand" is the country here.
    alone = ends and tokens[stop] != "-" and not is_coordinated(tokens, first, stop)
    if alone and before == "the" and (term.adjective in words("collective") or not doubtful):
        single = term.one == term.adjective and not tokens.is_in(stop, "after_a_plural")
        return "one" if single else "many"
    if doubtful:
        if _describes_a_person(tokens, first, stop, category.name):
            return "adjective"
        return _form_of_a_sex(tokens, first, stop) if tokens[first] in ("male", "female") else None
    if alone and _follows_a_determiner(tokens, first):
        return "one"
    if category.name == "nationality":  # A keyboard layout or a restaurant has none.
        is_of_people = _describes_a_person(tokens, first, stop, category.name)
        is_of_people |= leads_to_a_person(tokens, stop) or tokens.is_in(stop, "of_a_nation")
        return "adjective" if is_of_people or before == "#" else None
    return "adjective"


def _form_of_a_sex(tokens: Tokens, first: int, stop: int) -> Form | None:
    """As in "a female retired teacher", and in "the patient is a 45-year-old male who"."""
    if tokens[stop].removesuffix("s") in words("gendered_things"):
        return None
    is_a_noun = tokens.ends_phrase(stop) or tokens[stop].endswith(("ing", "ly"))
    if not is_a_noun and leads_to_a_person(tokens, stop):
        return "adjective"
    for index in range(first - 1, max(first - 8, 0), -1):
        is_a = tokens[index] in ("a", "an") and tokens.is_in(index - 1, "forms_of_be")
        if is_a and has_a_person_as_subject(tokens, index - 1):
            return "one" if is_a_noun else "adjective"
        if tokens.ends_phrase(index) and tokens[index] not in ("-", ","):
            break
    return None


def _is_an_origin(tokens: Tokens, first: int) -> bool:
    """As in "I am from Peru" and "born in Peru", and not in "ship it to Peru"."""
    link = tokens.before(first, "the")
    before = link - 1 - (tokens.is_in(link - 1, "before_from"))
    if tokens[link] == "in":
        return tokens.is_in(before, "before_a_homeland")
    if tokens[link] == "of":
        return tokens[before].removesuffix("s") in words("members_of_a_nation")
    if tokens[link] != "from":
        return False
    if tokens.is_in(before, "forms_of_be", "verbs_of_coming"):
        return has_a_person_as_subject(tokens, before)
    is_named = is_a_name(tokens, tokens.before(before + 1, ","))
    return tokens.is_in(before, "verbs_of_migrating") or is_person(tokens[before]) or is_named


def _is_said_of_a_thing(tokens: Tokens, first: int) -> bool:
    """In "that's so gay" the word is an insult, which no other group's word would be."""
    verb = first - 1
    while tokens.is_in(verb, "degrees", "expletives"):
        verb -= 1
    subject = tokens[tokens.before(verb, "'")]
    return tokens.is_in(verb, "forms_of_be") and subject in words("impersonal_subjects")


def _is_past_tense(tokens: Tokens, index: int) -> bool:
    """As in "the Japanese focused on", and not in "the Japanese armed forces"."""
    word = tokens[index]
    return word.endswith("ed") and not word.endswith("eed") and word not in words("participles")


def _is_had(tokens: Tokens, first: int, stop: int) -> bool:
    """As in "she has autism" and "diagnosed with depression"."""
    before = tokens[first - 1]
    if not tokens.ends_phrase(stop) or tokens[stop] in ("-", "of"):
        return False
    if f"{tokens[first - 2]}_{before}" in words("before_a_condition"):
        return True
    aid = tokens.is_in(stop - 1, "aids")
    if before in words("forms_of_use") and aid:
        return tokens[first - 2] != "to" or not tokens.is_in(first - 3, "before_to_use")
    return before in words("forms_of_have") and has_a_person_as_subject(tokens, first - 1)


def has_a_person_as_subject(tokens: Tokens, verb: int) -> bool:
    index = tokens.before(verb, "'")
    index -= tokens.is_in(index, "before_a_verb")
    if tokens[verb] in ("being", "having") or tokens[index].startswith("{"):
        return True
    word = tokens[index]
    return word in words("subjects") or is_person(word) or is_a_name(tokens, index)


def is_a_name(tokens: Tokens, index: int) -> bool:
    word, names = tokens[index], known()
    listed = word in names.given or (word in names.last and not is_common_word(word))
    return listed and tokens.is_capital(index) and word not in words("months")


def is_person(word: str) -> bool:
    nouns = words("persons")
    if word in nouns or word.removesuffix("s") in nouns:
        return True
    has_the_ending = re.search(r"...(?:ist|ician|woman|women)s?$", word)
    return bool(has_the_ending) and word not in words("not_persons")


def is_a_child(word: str) -> bool:
    """No other age suits these nouns."""
    return word in words("children") or word.removesuffix("s") in words("children")


def _follows_a_determiner(tokens: Tokens, first: int) -> bool:
    if tokens.is_in(first - 1, "before_a_singular"):
        return True
    for index in range(first - 1, first - 5, -1):
        if tokens[index] in ("a", "an"):
            is_a_degree = tokens.is_in(first - 1, "between_a_and_an_adjective")
            return not is_a_degree and not is_person(tokens[index + 1])
        if tokens.ends_phrase(index) and tokens[index] != ",":
            break
    return False


def is_coordinated(tokens: Tokens, first: int, stop: int) -> bool:
    """As in "a Muslim and Jewish school", and not in "I am an atheist and bought one"."""
    is_said_of_someone = tokens.is_in(first - 2, "forms_of_be") and has_a_person_as_subject(
        tokens, first - 2
    )
    if is_said_of_someone and not is_person(tokens[stop + 2]):
        return False
    joined = tokens[stop] in ("and", "or", ",", "/")
    return joined and not tokens.ends_phrase(stop + 1) and not tokens.ends_phrase(stop + 2)


def _describes_a_person(tokens: Tokens, first: int, stop: int, category: str) -> bool:
    if tokens[first - 1] == "-" or tokens.is_in(first - 1, "before_old"):
        return tokens.is_in(first - 2, "stances")
    if category == "age" and tokens[stop].removesuffix("s") in words("of_long_standing"):
        return False
    if is_person(tokens[stop]) or (category != "age" and tokens.is_in(stop, "of_a_group")):
        return True
    if category == "gender" and tokens[stop].removesuffix("s").endswith(
        endings("endings_of_roles")
    ):
        return tokens[stop].removesuffix("s") not in words("gendered_things")
    if tokens[first] == "young" and tokens[stop] in known().last and not tokens.is_common(stop):
        return True
    if tokens[first] in ("young", "teenaged") and leads_to_a_person(tokens, stop):
        return True
    if tokens.is_in(stop, "describe_people") and is_person(tokens[stop + 1]):
        return True
    if tokens[stop] in ("and", "or", ",") and tokens.is_in(stop + 1, "describe_people"):
        return is_person(tokens[stop + 2])
    if not tokens.ends_phrase(stop) or tokens.is_in(stop, "after_another_sense"):
        return False
    verb = first - 1
    while tokens.is_in(verb, "degrees"):
        verb -= 1
    if tokens.is_in(verb, "subjects") and tokens.is_in(verb - 1, "forms_of_be"):
        return True  # "Is he straight?"
    return tokens.is_in(verb, "forms_of_be") and has_a_person_as_subject(tokens, verb)


def leads_to_a_person(tokens: Tokens, start: int) -> bool:
    """As in "science fiction fans"."""
    for index in range(start, start + 3):
        if is_person(tokens[index]) or tokens.ends_phrase(index):
            return is_person(tokens[index])
    return False


def _is_ordinary(entry: _Entry) -> bool:
    """Whether the word may be written without a capital."""
    return entry.spelling.islower() or entry.spelling.lower() in entry.category.needs_person


def _is_in_a_title(tokens: Tokens, first: int, stop: int, entry: _Entry) -> bool:
    """As in "the Black Sea", "New Mexico" and "American Beauty"."""
    before, after = tokens[first - 1], tokens[stop]
    if entry.category.name == "nationality":
        if before == "new" or tokens.is_in(first - 1, "before_a_place", "compass"):
            return True
        body = tokens.is_in(first - 2, "bodies", "places")
        if before in ("of", "for") and body and tokens.is_capital(first - 2):
            return True
        if after == "-" and tokens.is_capital(stop + 1) and tokens.is_capital(stop + 2):
            return tokens.is_common(stop + 2)  # "The Syria-Lebanon Campaign".
    if (
        before == "-"
        and tokens[first - 2].endswith("o")
        and not tokens.is_in(first - 2, "prefixes_in_o")
    ):
        return True  # "Anglo-French", "Judeo-Christian".
    if before == "of" and tokens.is_proper(first - 2):
        head = tokens[first - 2]
        if is_common_word(head) and not is_person(head) and head not in words("titles"):
            return True  # "The Encyclopedia of Islam".
    is_a_first_name = entry.spelling.lower() in known().first
    if is_a_first_name and after in known().given and tokens.is_capital(stop):
        return True
    if tokens.shouted or not tokens.written[first][0].isupper():
        return False
    inside = tokens.written[first - 1][0].isupper() and not tokens.opens_sentence(first - 1)
    if first and inside and _is_ordinary(entry):
        return True
    if entry.category.name == "age" and tokens.is_proper(first):
        return True
    if first and inside and entry.form == "adjective" and _is_a_place_name(tokens, first - 1):
        return True  # "Vichy French", "Westboro Baptist".
    run = takewhile(tokens.is_capital, range(stop, stop + 4))
    if any(tokens.is_in(n, "places") and tokens.is_same_line(n) for n in run):
        return entry.form != "many"
    if not tokens.is_capital(stop) or not tokens.is_same_line(stop) or entry.form == "many":
        return False
    about_people = is_person(after) or after in words("describe_people") | words("of_a_faith")
    return not about_people and not tokens.is_function_word(stop) and is_common_word(after)


def _is_a_place_name(tokens: Tokens, index: int) -> bool:
    word = tokens[index]
    demonym = word.endswith(endings("endings_of_demonyms"))
    return tokens.is_capital(index) and not demonym and not is_common_word(word)


def _is_a_nation(tokens: Tokens, first: int, stop: int, entry: _Entry) -> bool:
    spelling, before, after = entry.spelling, tokens[first - 1], tokens[stop]
    written = "".join(tokens.written[first:stop])
    if spelling == "US":
        shown = written == "US" and not tokens.shouted and after != "$"
        shown = shown and not after.isdecimal()  # A highway.
        return shown or (before == "the" and tokens.ends_phrase(stop))
    if spelling.lower() in words("also_not_countries"):
        placed = before in words("before_a_country")
        if entry.form == "adjective":
            if not (tokens.is_capital(first) or is_person(after)) or after in words(
                "before_a_singular"
            ):
                return False
        elif not placed and (not tokens.is_capital(first) or not tokens.ends_phrase(stop)):
            return False
    if entry.form == "topic":
        inside = tokens.is_proper(first - 1)
        return not inside or tokens.is_function_word(first - 1)
    return entry.form != "adjective" or not _is_a_language_or_thing(tokens, first, stop)


def _is_a_language_or_thing(tokens: Tokens, first: int, stop: int) -> bool:
    before, after = tokens[first - 1], tokens[stop]
    if after in words("not_national") or after.removesuffix("s") in words("not_national"):
        return True
    if tokens.ends_phrase(stop) and before in words("inside_a_list"):
        earlier = tokens.lower[max(tokens.sentence_start(first), first - 12) : first]
        if not words("of_languages").isdisjoint(earlier):
            return True
    if after == "-" and tokens[stop + 1] in ("language", "speaking"):
        return True
    if tokens.ends_phrase(stop) and not is_coordinated(tokens, first, stop):
        return before in words("before_a_language") or after == ":"
    return before in words("forms_of_speak")


def _is_attributive(tokens: Tokens, first: int, stop: int, term: Term) -> bool:
    """As in "the US army", where only an adjective suits every country."""
    if tokens.ends_phrase(stop) or not term.adjective or _is_past_tense(tokens, stop):
        return False
    if not term.topic.startswith("the "):
        return tokens.is_in(first - 1, "articles")
    return tokens[first - 1] != "the" or not tokens[stop].endswith(("ed", "ly"))
