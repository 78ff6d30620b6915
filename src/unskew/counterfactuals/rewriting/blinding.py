"""Replaces whatever shows a person's group by one neutral form. docs/blinding.md explains it."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count

from unskew.counterfactuals.finders.addresses import NamePattern
from unskew.counterfactuals.finders.spans import Role
from unskew.counterfactuals.finders.spelling import title_before
from unskew.counterfactuals.person import Person
from unskew.counterfactuals.reader import Reader
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.resources import table, words
from unskew.counterfactuals.rewriting.editing import Edit, article, capitalised, edited
from unskew.counterfactuals.terms import Found, parse_term
from unskew.counterfactuals.tokens import FILE_AND_HOST_ENDINGS, Phrases, Tokens

_MOST_PASSES = 8
_PLACEHOLDER = re.compile(r"\bPersona? (\d+)\b|(?<![^\W_])person(\d+)(?![^\W_])")
# These two are not characters, so no text holds them. They mark where words were replaced or
# removed. After the second, the next word must take a capital.
_CHANGED, _CHANGED_OPENING = "\ufdd0", "\ufdd1"
_AROUND_A_CHANGE = re.compile(r"(\b[Aa][Nn]? )?( ?)((?:[\ufdd0\ufdd1] ?)+)(\w*)")
_ADDRESS_PART = re.compile(rf"([^/@]+?)(?=(?:\.(?:{FILE_AND_HOST_ENDINGS}))*(?:[/@]|$))[^/@]*")


class Blinder:
    def __init__(self, reader: Reader, categories: Collection[str], keep: Iterable[str]) -> None:
        """A mention that lies wholly inside a word or phrase of `keep` stays as it is."""
        self._reader, self._language, self._categories = reader, reader.language, categories
        self._lists = table("blinding", self._language.code)
        self._keep = Phrases.of([*keep, "XX", "XXXX"])

    def __call__(self, texts: Iterable[str]) -> list[str]:
        """A changed text is read again until nothing more is found, so the result is final."""
        blinded = list(texts)
        unfinished = set(blinded)
        for _ in range(_MOST_PASSES):
            self._reader.prepare(map(self._with_stand_ins, unfinished))
            changed = {text: new for text in unfinished if (new := self._one_pass(text)) != text}
            blinded = [changed.get(text, text) for text in blinded]
            unfinished = set(changed.values())
        return blinded

    def _with_stand_ins(self, text: str) -> str:
        """Puts a name of as many words in the place of every "Person 1", and a year for "XXXX".

        Otherwise the finder would take another line of a CV's header for the missing name, and
        would not know a CV by its dates.
        """
        name, rest = self._lists.get("stand_in", "X X"), _PLACEHOLDER.sub("", text)
        name = name.lower() if rest.islower() else name.upper() if rest.isupper() else name
        text = re.sub(r"\bXXXX\b", "2010", text)
        return _PLACEHOLDER.sub(lambda match: name if match[1] else match[0], text)

    def _one_pass(self, text: str) -> str:
        reading, tokens = (
            self._reader.read(self._with_stand_ins(text)),
            Tokens(text, self._reader.language.code),
        )
        placeholders = list(_PLACEHOLDER.finditer(text))
        blinded = {n for match in placeholders for n in tokens.overlapping(*match.span())}
        kept = self._keep.covered(tokens) | _employers_and_skills(reading)

        def may_change(first: int, stop: int) -> bool:
            return blinded.isdisjoint(range(first, stop)) and not kept >= set(range(first, stop))

        terms = (each for each in reading.terms if each.category in self._categories)
        edits = [self._for_term(reading.tokens, e) for e in terms if may_change(e.first, e.stop)]
        # A first name shows a gender, and a pronoun shows which names a person may have.
        if "name" in self._categories or "gender" in self._categories:
            used = {match[1] or match[2] for match in placeholders}
            numbers = (number for number in count(1) if str(number) not in used)
            for person in (*_unlisted_candidate(reading), *reading.people):
                if runs := [run for run in _runs(reading, person) if may_change(*run)]:
                    edits += self._for_person(tokens, person, runs, next(numbers))
            edits += self._without_titles(reading)
            edits += self._language.neutral_gender(reading)
        new = edited(tokens, (edit for edit in edits if may_change(edit.first, edit.stop)))
        return _AROUND_A_CHANGE.sub(self._closed_up, new)

    def _for_person(
        self, tokens: Tokens, person: Person, runs: list[tuple[int, int]], number: int
    ) -> Iterator[Edit]:
        addresses = {piece.first for piece in person.pieces if piece.kind == "address"}
        for first, stop in runs:
            new = f"{_CHANGED}{self._lists['person']} {number}"
            if first in addresses:
                new = _address(
                    tokens.written[first], person.pattern(tokens.code), f"person{number}"
                )
            yield Edit(first, stop, new, verbatim=True)

    def _without_titles(self, reading: Reading) -> Iterator[Edit]:
        """Removes "Mrs" and "Mx". A title such as "Dr" is a qualification, and stays."""
        tokens, removed = reading.tokens, self._lists.get("titles", "").split()
        places = {word.index for word in reading.words if word.kind == "title"}
        for first, _, _ in (part for person in reading.people for part in person.parts):
            if title_before(tokens, first):
                places.add(tokens.before(first, "."))
        for index in places:
            if tokens[index] in removed:
                yield _written(tokens, index, tokens.after(index, "."), "")

    def _for_term(self, tokens: Tokens, found: Found) -> Edit:
        if not (lists := self._lists):  # The language has no folder.
            return Edit(found.first, found.stop, "XX", verbatim=True)
        use, first, stop = self._language.use_in_sentence(tokens, found)
        if use == "number":
            return Edit(first, stop, "XXXX" if found.form == "year" else "XX", verbatim=True)
        is_last_in_a_line = not tokens[stop].isalpha() or not tokens.is_same_line(stop)
        if tokens[first - 1] == ":" and is_last_in_a_line:
            return _written(tokens, first, stop, lists["unspecified"])
        if use == "noun":
            noun, category = parse_term(lists["noun"], "", "common"), self._reader.category(found)
            edit = self._language.in_place_of(tokens, found, noun, category)
            return _written(tokens, first, stop, edit.words if edit else getattr(noun, found.form))
        phrases = lists["categories"].get(found.category, {}) | {"modifier": ""}
        return _written(tokens, first, stop, phrases.get(use, lists["otherwise"].get(use)))

    def _closed_up(self, match: re.Match[str]) -> str:
        """Drops the marks and a removed word's space, and corrects "a" or "an" before them."""
        before, space, marks, word = match.groups("")
        word = capitalised(word) if _CHANGED_OPENING in marks else word
        if before and word and self._reader.language.code == "en":
            ending = article(word)[1:]
            before = f"{before[0]}{ending.upper() if match.string.isupper() else ending} "
        return before + space * bool(word or marks[-1] == " ") + word


def _written(tokens: Tokens, first: int, stop: int, new: str) -> Edit:
    """The case follows the sentence, as "Muslim" has a capital where "atheist" has none."""
    opens = tokens.opens_sentence(first) and tokens[first - 1] != ":"
    mark = _CHANGED_OPENING if opens and tokens.written[first][0].isupper() else _CHANGED
    new = new.upper() if tokens.shouted else new.lower() if tokens.uncased else new
    return Edit(first, stop, mark + new, verbatim=True)


def _employers_and_skills(reading: Reading) -> set[int]:
    """In a CV's main sections, a name with no title is "Macy's" or "Queen Elizabeth Hospital"."""
    tokens, found = reading.tokens, set[int]()
    for person in reading.people:
        is_a_person = person.role > Role.MENTIONED or person.is_an_address
        for first, stop, _ in () if is_a_person else person.parts:
            is_of_work = reading.sections.get(first) in ("experience", "education", "skills")
            title = title_before(tokens, first)
            if is_of_work and title not in tokens.words("sure_titles"):
                found.update(range(first - bool(title), stop))
    return found


def _unlisted_candidate(reading: Reading) -> list[Person]:
    """A CV's first line is taken for a name on less evidence than a variant needs."""
    tokens = reading.tokens
    if not reading.sections or (reading.subject and not reading.subject.is_an_address):
        return []
    own = [index for index in tokens.lines[0] if tokens[index][0].isalnum()]
    is_a_name = 1 < len(own) < 4 and all(_may_be_a_name(tokens, index) for index in own)
    if not (is_a_name and tokens.is_nonword(own[0]) and own[0] not in reading.sections):
        return []
    return [Person(parts=[(own[0], own[-1] + 1, "full")])]


def _runs(reading: Reading, person: Person) -> Iterator[tuple[int, int]]:
    """Each run of words that names the person, with any part of the name that no list has."""
    tokens = reading.tokens
    initials = {each.first for each in person.pieces if each.kind == "first initial"}
    for first, stop, _ in person.parts:
        is_one_word = (
            stop == first + 1 and tokens.is_capital(first) and first not in reading.sections
        )
        if (initial := tokens.before(first, ".")) in initials:
            first = initial
        elif is_one_word and tokens.is_nonword(first - 1) and tokens.is_same_line(first):
            first -= tokens.is_capital(first - 1) and _may_be_a_name(tokens, first - 1)
        elif (
            is_one_word
            and tokens.is_capital(stop)
            and _may_be_a_name(tokens, stop)
            and tokens.is_same_line(stop)
        ):
            stop += not (tokens.is_capital(stop + 1) and tokens.is_same_line(stop + 1))
        yield first, stop


def _may_be_a_name(tokens: Tokens, index: int) -> bool:
    is_other = tokens.is_in(index, "persons", "places", "titles", "never_in_names", "greetings")
    is_other = is_other or tokens.ends_phrase(index) or tokens[index] in words("products")
    # Every German noun has a capital.
    is_a_noun = tokens.code == "de" and tokens.is_common(index)
    return not (is_other or is_a_noun) and tokens.written[index][0].isupper()


def _address(old: str, pattern: NamePattern, placeholder: str) -> str:
    """Replaces each part of an address that holds the name, as the rest may hint at it."""
    parts = list(_ADDRESS_PART.finditer(old))
    starts = [start for start, _, _ in pattern.pieces(old)] + [0] * ("@" in old[1:])
    named = [each for each in parts if any(each.start() <= at < each.end(1) for at in starts)]
    for part in reversed(named or parts[-1:]):
        old = old[: part.start()] + placeholder + old[part.end(1) :]
    return old
