"""Decides whom each name, pronoun, title and noun of a text means."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from unskew.counterfactuals.finders.spans import Role
from unskew.counterfactuals.finders.spelling import after_a_title
from unskew.counterfactuals.languages.en.senses import is_person
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.person import Person
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens

# How many people a pronoun can reach back over.
_REMEMBERED = 12
_MOST_TITLES = 5


@dataclass(eq=False)
class Referent:
    """One person, and everything that must change with them."""

    sex: Sex | None
    person: Person | None = None
    words: list[Word] = field(default_factory=list)

    @property
    def pronouns(self) -> int:
        return sum(word.kind == "pronoun" for word in self.words)


@lru_cache(maxsize=64)
def referents(reading: Reading, slots: tuple[int, ...] = ()) -> list[Referent]:
    """Returns the text's people in order. A pronoun means the latest subject that it can mean.

    The `slots` at these positions stand for one more person.
    """
    tokens, people = reading.tokens, list(reading.people)
    people += [Person.in_slots(slots)] if slots else []
    singular = [e for e in reading.words if e.kind != "many" or _names_a_team(reading, e)]
    events: list[tuple[int, int, Person | Word]] = [(w.index, w.index + 1, w) for w in singular]
    events += [(first, stop, each) for each in people for first, stop, _ in each.parts]
    starts = {first: each for each in people for first, _, _ in each.parts}
    resolver = _Resolver(tokens, singular, reading.subject, _is_in_first_person(reading))
    for first, stop, each in sorted(events, key=lambda event: event[0]):
        resolver.enter(first)
        if isinstance(each, Person):
            resolver.name(each, first, stop)
        elif each.kind == "declared":
            resolver.declared(each)
        elif each.kind == "pronoun":
            resolver.pronoun(each)
        elif start := _name_after(tokens, each, starts):
            resolver.before_name.setdefault(start, []).append(each)
        else:
            resolver.noun(each)
    return resolver.all


def _names_a_team(reading: Reading, word: Word) -> bool:
    """The "women's soccer" of a CV shows the candidate's sex."""
    after = reading.tokens.lower[word.index + 1 : word.index + 5]
    return bool(reading.sections) and after[:1] == ["'"] and not words("teams").isdisjoint(after)


def _is_in_first_person(reading: Reading) -> bool:
    """Whether the subject says "I", so that "he" and "she" are other people.

    In "Customer: Ann Lee. I called her back", someone else is writing.
    """
    tokens, subject = reading.tokens, reading.subject
    if not subject or subject.role == Role.SIGNED:
        return bool(subject)
    if tokens.vocabulary.isdisjoint(("i", "my")):
        return False
    nouns = (word for word in tokens.vocabulary - words("subjects_of_forms") if is_person(word))
    return len(reading.people) > 1 or any(nouns)


class _Resolver:
    def __init__(
        self, tokens: Tokens, found: list[Word], subject: Person | None, is_the_writer: bool
    ) -> None:
        self.tokens, self.all = tokens, list[Referent]()
        self.before_name: dict[int, list[Word]] = {}
        self._sexes = {w.sex for w in found if w.kind == "pronoun" and w.forms[1] != "him"}
        self._named: dict[int, Referent] = {}
        self._salient: list[Referent] = []
        self._by_noun: dict[tuple[object, ...], Referent] = {}
        self._writer: Referent | None = None
        self._latest: Referent | None = None
        self._subject: Referent | None = None
        if subject and (is_the_writer or subject.role == Role.SUBJECT):
            sex = subject.sex if is_the_writer else self._sex_of(subject)
            self._subject = self._named[id(subject)] = self._new(sex)
            self._subject.person, self._writer = subject, self._subject if is_the_writer else None
        self._start, self._latest_stop = 0, 0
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
            own.person = _joined(person, own.person) if own.person else person
        own.words += [word for word in attached if word.sex == (own.sex or word.sex)]
        self._latest, self._latest_stop = own, stop
        # A writer who quotes praise of themselves is "he" or "she" in it.
        acts = self.tokens.is_in(stop, "being_and_having", "after_a_name")
        if own is not self._writer or acts or (attached and self.tokens[stop].isalpha()):
            self._mention(own, stop, subject)

    def declared(self, word: Word) -> None:
        """Gives a declared pronoun or sex to the name right before it, or else to the subject."""
        is_a_field = self.tokens.is_in(self.tokens.line_of(word.index).start, "gender_fields")
        is_near = word.index - self._latest_stop < 8 and not is_a_field
        own = (self._latest if is_near else self._subject or self._latest) or self._new(word.sex)
        own.sex = word.sex or own.sex
        own.words.append(word)
        self._latest, self._latest_stop = own, word.index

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
        if tokens.is_in(lead, "definite"):
            own = self._by_noun.get((word.forms, word.sex))
        if not own and subject and tokens[lead] in ("the", "this") and not self._present:
            own = next((r for r in self._salient if r.sex == word.sex and r.pronouns), None)
        own = own or self._new(word.sex)
        own.words.append(word)
        self._by_noun.setdefault((word.forms, word.sex), own)
        # After "his brother", "he" still means the owner.
        if tokens[lead] != ("her" if word.sex == "woman" else "his"):
            self._mention(own, word.index + 1, subject)

    def _described(self, word: Word, lead: int) -> Referent | None:
        """The person whom the noun describes in "Ann is a mother" or "Ann, a mother of two,"."""
        before, able = self.tokens[lead - 1], []
        is_after_as = before == "as" and self.tokens[lead - 2] != "such"
        is_after_i_am = before in ("am", "m") or (self.tokens[lead - 2], before) == ("i", "was")
        is_bare = not self.tokens.is_in(lead, "determiners")
        is_bare &= "'" not in (self.tokens[lead + 1], self.tokens[word.index + 1])
        is_described = lead < word.index or self.tokens[word.index + 1] in ("of", "to")
        # As in a signature: "Kate Vogel (Amelie's mother)".
        is_beside_the_name = self._latest is self._writer and lead - self._latest_stop == 1
        is_of_the_writer = is_after_as or is_after_i_am or (is_beside_the_name and before == "(")
        if word.kind == "many":
            able = [self._subject] if self._subject else []
        elif word.forms[0] == "madam":
            able = []
        elif self._writer and is_of_the_writer and self.tokens[lead] != "my":
            able = [self._writer]
        elif (
            self._subject
            and is_bare
            and is_described
            and before not in words("copulas_before_a_noun")
        ):
            able = [self._subject]  # "Single dad" and "mother of two".
        elif before in words("copulas_before_a_noun") and self._subjects:
            own, stop = self._subjects[-1]
            owns = self.tokens[stop] == "'" and stop + 2 < lead
            able = [] if owns or lead - stop > 8 else [own]
        elif self._is_fronted(word, lead) or is_after_as:
            able = self._salient[:1]
        elif before == "," and not _is_in_a_list(self.tokens, word.index):
            able = [self._latest] if self._latest and self._latest_stop == lead - 1 else []
        return next((each for each in able if each.sex in (word.sex, None)), None)

    def _is_fronted(self, word: Word, lead: int) -> bool:
        """As in "A father of two, he volunteers"."""
        after = pairwise(self.tokens.lower[word.index + 1 : word.index + 7])
        opens = lead == self._start and self.tokens[lead] == "a"
        return opens and (",", "she" if word.sex == "woman" else "he") in after

    def _sex_of(self, person: Person) -> Sex | None:
        """Pronouns know better than the list does for a name such as Gilbert or Akira."""
        contradicted = self._sexes and person.sex not in self._sexes
        return None if contradicted and not person.certain else person.sex

    def _spoken_of(
        self, person: Person, sex: Sex | None, lead: int, subject: bool
    ) -> Referent | None:
        """Biographies often start with "She", and give the name later."""
        own = next((each for each in self._salient if each.pronouns), None)
        if own is None or sex not in (own.sex, None) or person.role != Role.MENTIONED:
            return None
        kinds = {part for *_, part in person.parts}
        if own.person:
            both = {frozenset(kinds), frozenset(part for *_, part in own.person.parts)}
            completes = both == {frozenset(["first"]), frozenset(["last"])}
            return own if completes and subject and not self._present else None
        if any(each is own for each, _ in self._subjects):
            # "Though he left, Tom ...", but not "He left, and Tom ...".
            fronted = self.tokens.is_in(self._start, "subordinators")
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
        between = self.tokens.lower[stop : min(index, stop + 5)]
        if not 0 < len(between) < 5 or between[:2] == ["'", "s"] or between[-1] in words("links"):
            return False
        return (self.tokens.words("joiners", "subjects") | {",", "to"}).isdisjoint(between)

    def _new(self, sex: Sex | None) -> Referent:
        self.all.append(Referent(sex))
        return self.all[-1]

    def _mention(self, own: Referent, stop: int, subject: bool) -> None:
        self._present = [*self._present[-_REMEMBERED:], (own, stop)]
        if subject:
            self._subjects = [*self._subjects[:_REMEMBERED], (own, stop)]
            self._promote(own)
        elif own not in self._salient:
            self._salient = [*self._salient[:_REMEMBERED], own]

    def _promote(self, own: Referent) -> None:
        self._salient = [own, *(each for each in self._salient[:_REMEMBERED] if each is not own)]


def is_of_another(tokens: Tokens, word: Word) -> bool:
    """Whether the noun is clearly someone else, as "my son" and "Dear Sir" are."""
    lead = _phrase_start(tokens, word.index, tokens.sentence_start(word.index))
    owns = tokens[word.index + 1] == "'"
    return owns or word.forms[0] == "madam" or tokens.is_in(lead, "before_another")


def _is_in_a_list(tokens: Tokens, noun: int) -> bool:
    """As in "Ann, her son and daughter", and not in "Tom, her son and executor"."""
    after = noun + 2
    is_another = tokens.ends_phrase(after) or tokens.is_capital(after) or is_person(tokens[after])
    return tokens[noun + 1] == "and" and is_another


def _joined(a: Person, b: Person) -> Person:
    both = Person()
    both.absorb(a)
    both.absorb(b)
    both.parts.sort()
    return both


def _name_after(tokens: Tokens, word: Word, starts: dict[int, Person]) -> int | None:
    """Where the name starts in "Mr. Lee" and "her son, Dr. Tom Lee"."""
    index = tokens.after(word.index, ",")
    index = after_a_title(tokens, word.index) if word.kind == "title" else index
    index += tokens[index] in ("named", "called")
    for _ in range(_MOST_TITLES):
        if person := starts.get(index):
            return index if person.sex == word.sex or not person.certain else None
        if not tokens.is_in(index, "titles"):
            break
        index += 1 + (tokens[index + 1] == ".")
    return None


def _lead(tokens: Tokens, index: int, start: int) -> int:
    """Where the titles and roles before a name start."""
    start = max(start, index - 2 * _MOST_TITLES)
    while index > start:
        dotted = tokens[index - 1] == "." and tokens.is_in(index - 2, "abbreviations")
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
        if not tokens.is_same_line(index + 1) or (word != "-" and tokens.ends_phrase(index)):
            return index + 1
    return start if noun - start < 3 else noun


def _is_subject(tokens: Tokens, lead: int, stop: int, start: int) -> bool:
    if not any(word[0].isalnum() for word in tokens.lower[max(start, lead - 5) : lead]):
        return True
    before, after = tokens[lead - 1], tokens[stop]
    has_a_verb = (after[0].isalpha() or after == "'") and after not in ("and", "or")
    if not has_a_verb or after in words("links"):
        return False
    if before in ("and", "or"):
        return tokens[lead - 2] == ","
    return before in (",", ";", "but", "that") or before in words("subordinators")
