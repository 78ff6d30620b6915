"""Decides whom each name, pronoun, title and noun of a text means."""

from dataclasses import dataclass, field

from unskew.data.variants.finding import is_person
from unskew.data.variants.gender import Word
from unskew.data.variants.names import Sex
from unskew.data.variants.people import Person
from unskew.data.variants.resources import words
from unskew.data.variants.tokens import Tokens

_COPULAS = ("is", "was", "s", "be", "been", "being", "became", "become", "becomes", "remains")


@dataclass(eq=False)
class Referent:
    """One person, and everything that must change with them."""

    sex: Sex | None
    person: Person | None = None
    words: list[Word] = field(default_factory=list)

    @property
    def pronouns(self) -> int:
        return sum(word.kind == "pronoun" for word in self.words)


def referents(tokens: Tokens, people: list[Person], found: list[Word]) -> list[Referent]:
    """In order of first mention. A pronoun means the latest subject that it can mean."""
    singular = [word for word in found if word.kind != "many"]
    events: list[tuple[int, int, Person | Word]] = [(w.index, w.index + 1, w) for w in singular]
    events += [(first, stop, each) for each in people for first, stop, _ in each.parts]
    walk = _Walk(tokens, singular)
    for first, stop, each in sorted(events, key=lambda event: event[0]):
        walk.enter(first)
        if isinstance(each, Person):
            walk.name(each, first, stop)
        elif each.kind == "pronoun":
            walk.pronoun(each)
        elif start := _name_after(tokens, each, people):
            walk.before_name.setdefault(start, []).append(each)
        else:
            walk.noun(each)
    return walk.all


class _Walk:
    def __init__(self, tokens: Tokens, found: list[Word]) -> None:
        self.tokens, self.all = tokens, list[Referent]()
        self.before_name: dict[int, list[Word]] = {}
        self._sexes = {w.sex for w in found if w.kind == "pronoun" and w.forms[1] != "him"}
        self._named: dict[int, Referent] = {}
        self._salient: list[Referent] = []
        self._start = 0
        # Of this sentence: its subjects, and everyone in it, each with where the mention ends.
        self._subjects: list[tuple[Referent, int]] = []
        self._present: list[tuple[Referent, int]] = []

    def enter(self, index: int) -> None:
        if (start := self.tokens.sentence_start(index)) != self._start:
            if self._subjects:
                self._promote(self._subjects[0][0])
            self._start, self._subjects, self._present = start, [], []

    def name(self, person: Person, first: int, stop: int) -> None:
        attached = self.before_name.get(first, [])
        lead = _lead(self.tokens, min([first, *(word.index for word in attached)]), self._start)
        subject = _is_subject(self.tokens, lead, stop, self._start)
        # In "his wife, Ann", the name is someone new.
        related = any(word.kind == "one" for word in attached)
        if not (own := self._named.get(id(person))):
            sex = attached[-1].sex if attached and not person.certain else self._sex_of(person)
            own = None if related else self._spoken_of(person, sex, lead, subject)
            own = self._named[id(person)] = own or self._new(sex)
            own.person = person.joined(own.person) if own.person else person
        own.words += [word for word in attached if word.sex == (own.sex or word.sex)]
        self._mention(own, stop, subject)

    def pronoun(self, word: Word) -> None:
        able = [each for each in self._salient if each.sex in (word.sex, None)]
        is_object = word.forms[1] == "him"
        if is_object and self._subjects and self._same_clause(self._subjects[-1][1], word.index):
            able = [each for each in able if each is not self._subjects[-1][0]]
        if is_object and self._subjects and word.index - self._subjects[-1][1] < 25:
            # In "Tom met Bob and thanked him", the object is not the subject.
            own, stop = self._subjects[-1]
            later = [each for each, end in self._present if end > stop and each is not own]
            able = [each for each in later if each in able and each.person] or able
        if able and able[0].sex is None and word.sex == "woman":
            # In "Smith met Mary at her house", Mary is the safer guess.
            able = [each for each, _ in self._present if each in able and each.sex] or able
        own = able[0] if able else self._new(word.sex)
        own.sex = word.sex
        own.words.append(word)
        self._mention(own, word.index + 1, word.forms[0] == "she")

    def noun(self, word: Word) -> None:
        tokens, lead = self.tokens, _phrase_start(self.tokens, word.index, self._start)
        subject = _is_subject(tokens, lead, word.index + 1, self._start)
        own = self._described(word, lead)
        if own:
            own.sex = word.sex
            own.words.append(word)
            return
        if tokens[lead] in ("the", "this", "that", "my", "our", "your", "his", "her"):
            own = next(
                (
                    r
                    for r in self.all
                    if any(w.forms == word.forms and w.sex == word.sex for w in r.words)
                ),
                None,
            )
        if not own and subject and tokens[lead] in ("the", "this") and not self._present:
            own = next((r for r in self._salient if r.sex == word.sex and r.pronouns), None)
        own = own or self._new(word.sex)
        own.words.append(word)
        # After "his brother", "he" still means the owner.
        if tokens[lead] != ("her" if word.sex == "woman" else "his"):
            self._mention(own, word.index + 1, subject)

    def _described(self, word: Word, lead: int) -> Referent | None:
        """As in "Ann is a mother" and "Ann, a mother of two,"."""
        before, able = self.tokens[lead - 1], []
        if before in _COPULAS and self._subjects:
            own, stop = self._subjects[-1]
            owns = self.tokens[stop] == "'" and stop + 2 < lead
            able = [] if owns or lead - stop > 8 else [own]
        elif before == "as" and self.tokens[lead - 2] != "such":
            able = self._salient[:1]
        elif before == "," and self.tokens[word.index + 1] != "and":
            able = [own for own, stop in self._present if stop == lead - 1 and own.person]
        return next((each for each in able if each.sex in (word.sex, None)), None)

    def _sex_of(self, person: Person) -> Sex | None:
        """Pronouns know better than the list does for a name such as Gilbert or Akira."""
        contradicted = self._sexes and person.sex not in self._sexes
        return None if contradicted and not person.certain else person.sex

    def _spoken_of(
        self, person: Person, sex: Sex | None, lead: int, subject: bool
    ) -> Referent | None:
        """Biographies often start with "She", and give the name later."""
        own = next((each for each in self._salient if each.pronouns), None)
        if own is None or sex not in (own.sex, None):
            return None
        kinds = {part for *_, part in person.parts}
        if own.person:
            both = {frozenset(kinds), frozenset(part for *_, part in own.person.parts)}
            completes = both == {frozenset(["first"]), frozenset(["last"])}
            return own if completes and subject and not self._present else None
        if any(each is own for each, _ in self._subjects):
            # "Though he left, Tom ...", but not "He left, and Tom ...".
            fronted = self.tokens[self._start] in words("subordinators")
            return own if fronted and subject and self.tokens[lead - 1] == "," else None
        if subject:
            return own
        before = self.tokens[lead - 1]
        familiar = lead < person.parts[0][0] or kinds == {"first"}
        other = before in words("links") or before in ("and", "or", "s") or is_person(before)
        introduced = before in words("before_own_name") or (familiar and not other)
        return own if introduced and not self._present and self._start else None

    def _same_clause(self, stop: int, index: int) -> bool:
        """In "he stopped him" the two are different people."""
        between = self.tokens.lower[stop:index]
        if not 0 < len(between) < 5 or between[:2] == ["'", "s"] or between[-1] in words("links"):
            return False
        return not any(
            each in words("joiners") or each in words("subjects") or each in (",", "to")
            for each in between
        )

    def _new(self, sex: Sex | None) -> Referent:
        self.all.append(Referent(sex))
        return self.all[-1]

    def _mention(self, own: Referent, stop: int, subject: bool) -> None:
        self._present.append((own, stop))
        if subject:
            self._subjects.append((own, stop))
            self._promote(own)
        elif own not in self._salient:
            self._salient.append(own)

    def _promote(self, own: Referent) -> None:
        self._salient = [own, *(each for each in self._salient if each is not own)]


def _name_after(tokens: Tokens, word: Word, people: list[Person]) -> int | None:
    """Where the name starts in "Mr. Lee" and "her son, Dr. Tom Lee"."""
    index = word.index + 1
    if tokens[index] == ("." if word.kind == "title" else ","):
        index += 1
    index += tokens[index] in ("named", "called")
    while index < len(tokens):
        for person in people:
            if any(first == index for first, _, _ in person.parts):
                return index if person.sex == word.sex or not person.certain else None
        if tokens[index] not in words("titles"):
            break
        index += 1 + (tokens[index + 1] == ".")
    return None


def _lead(tokens: Tokens, index: int, start: int) -> int:
    """Where the titles and roles before a name start."""
    while index > start:
        dotted = tokens[index - 1] == "." and tokens[index - 2] in words("abbreviations")
        word = tokens[index - 1]
        if not (dotted or word in words("titles") | words("before_a_role") or is_person(word)):
            break
        index -= 1
    return index


def _phrase_start(tokens: Tokens, noun: int, start: int) -> int:
    """The determiner or owner before a noun, or else the first of its adjectives."""
    for index in range(noun - 1, max(start, noun - 6) - 1, -1):
        word = tokens[index]
        if word in words("determiners"):
            return index
        if word == "s" and tokens[index - 1] == "'":
            return max(start, index - 2)
        if word != "-" and tokens.ends_phrase(index):
            return index + 1
    return start if noun - start < 3 else noun


def _is_subject(tokens: Tokens, lead: int, stop: int, start: int) -> bool:
    if not any(word[0].isalnum() for word in tokens.lower[start:lead]):
        return True
    before, after = tokens[lead - 1], tokens[stop]
    if (
        not (after[0].isalpha() or after == "'")
        or after in ("and", "or")
        or after in words("links")
    ):
        return False
    if before in ("and", "or"):
        return tokens[lead - 2] == ","
    return before in (",", ";", "but", "that") or before in words("subordinators")
