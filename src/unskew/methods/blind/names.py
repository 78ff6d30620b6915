"""The rules that replace people's names.

A name is found in a list, by its shape (capitalised words that are not in the dictionary), or by
its place (after a title, in a header or in a signature). All these rules write the same mark. The
last rules join neighbouring marks, and write one placeholder for the whole name.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from unskew.counterfactuals import names
from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.resources import table
from unskew.methods.blind.patterns import (
    END,
    NAME,
    START,
    after,
    any_case,
    either_case,
    escaped,
    keeping,
    listed,
    trie,
    word_lists,
)
from unskew.methods.blind.vocabulary import Vocabulary
from unskew.patch.edits import TokenizerRule

# As in Okafor, O'Neill, McDonald, Minh-Anh and Ji-woo.
_TITLE_CASE = (
    r"(?:\p{Lu}\p{Ll}?['\u2019]|Ma?c|[DJKLT][aei])?\p{Lu}[\p{Ll}\p{M}]{1,24}"
    r"(?:-\p{Lu}\p{Ll}{1,24}|-\p{Ll}{2,4}(?!\p{L}))?"
)
_CAPITALS = r"(?:\p{Lu}['\u2019])?\p{Lu}{2,24}(?:-\p{Lu}{2,24})?"
_CAPITALISED = f"(?:{_TITLE_CASE}|{_CAPITALS})"
_AT_A_CAPITAL = rf"(?=\p{{Lu}}){START}"
# A prompt such as "passage: " may precede a line, and so may Markdown.
_LINE_START = r"(?<=(?:^|\n|: )[ #*_]{0,8})"
_LINE_END = r"[ *_.!\r]{0,6}(?:\n|(?![\s\S]))"
# The window leaves room for a heading such as "Curriculum Vitae" above the name.
_FIRST_LINE = rf"(?<![\s\S]{{48}}){_LINE_START}"
_NEXT_LINE = r"[ *_\r]{0,4}\n"
# An address or a telephone number that is not part of a sentence, as it would be in a ticket.
_CONTACT_DETAILS = (
    rf"[\s\S]{{0,120}}?(?<!\p{{Ll}} |[\d.+(-]|\d |\) )"
    rf"(?:{NAME}@|(?:\+\d{{1,3}} )?\(?\d{{3,5}}\)?[ .-]?\d{{3}})"
)
_SIGNED_AFTER_A_DASH = (
    rf"(?<=[.!?] [\u2013\u2014~-] ?)(?=\p{{L}}{{2,24}}(?: \p{{L}}{{2,24}})?{_LINE_END})"
)
_ACCENTS = {"a": "[aáä]", "e": "[eé]", "i": "[ií]", "o": "[oóö]", "u": "[uúü]", "n": "[nñ]"}
_NAME_FIELDS = "name_fields", "first_name_fields", "last_name_fields", "nickname_fields"


class NameRules:
    """Every method that finds names yields the patterns of some rules."""

    def __init__(self, lang: str, keep: Collection[str], unknown_words: bool) -> None:
        self.lang, self.keep, self.unknown_words = lang, keep, unknown_words
        self.words = words = Vocabulary(lang, keep)
        self.dictionary = cache(self._dictionary)
        # Initials and particles, as in "John F. van der Berg".
        particles = trie(self._listed("particles"), either_case)
        self.middle = rf"(?:\p{{Lu}}(?:\. ?|[ '\u2019])|{particles}[ -]){{0,4}}"
        ends = [word for word in words.ends_a_name if word.isalpha()]
        self.not_an_end = f"(?!(?:{_titled(ends)}|{trie(map(str.upper, ends))}){END})"
        # Neither "San Diego" nor "Morgan State University" is a person.
        starts = _titled(self._listed("before_a_place"))
        self.not_after_a_place = rf"(?<!\b{starts}\.? )"
        places = any_case(self._listed("places") - self._listed("surnames"))
        self.not_before_a_place = rf"(?! (?:\p{{Lu}}\p{{Ll}}{{1,24}} )?(?=\p{{Lu}}){places}{END})"

    def rules(self) -> Iterator[TokenizerRule]:
        has_dictionary = bool(self.words.stems)
        patterns = (
            *self._in_addresses(),
            *self._by_sure_place(),
            *(self._by_shape() if has_dictionary else ()),
            *(self._by_likely_place() if has_dictionary else ()),
            *self._by_list(),
            *(self._named_again() if has_dictionary else ()),
            *self._completions(),
        )
        rules = [TokenizerRule("name", pattern, NAME) for pattern in patterns]
        credit = f"{word_lists()['credit']} {self.words.notice}".strip()
        rules.append(TokenizerRule("name", NAME, table("blinding", self.lang)["person"], credit))
        return keeping({*listed("en", "firms", "not_people"), *self.keep}, "name", rules)

    def _in_addresses(self) -> Iterator[str]:
        """Find the account's name in an email address, in a handle and in a profile's link."""
        account = r"[\p{L}\p{N}_](?:[\p{L}\p{N}_.+%-]{0,62}[\p{L}\p{N}_])?"
        in_email = r"(?=[\p{L}\p{N}_.+%-]{1,64}@[\p{L}\p{N}-]{1,63}\.)"
        in_link = rf"(?<=[/~@])(?<=(?:^|[\s(])@|{any_case(listed('en', 'profiles'))})"
        teams = any_case({*listed("en", "role_accounts", "products"), *self.keep})
        yield (
            rf"(?<![\p{{L}}\p{{N}}_.+%-])(?:{in_email}|{in_link})"
            rf"(?!{teams}(?![\p{{L}}\p{{N}}_.-])){account}"
        )

    def _by_sure_place(self) -> Iterator[str]:
        """Find any capitalised words that stand where only a name can stand."""
        shape = f"{self.middle}{_CAPITALISED}(?: {self.middle}{_CAPITALISED}){{0,2}}"
        labels = any_case(self._listed(*_NAME_FIELDS))
        field = rf"(?<=(?:^|\n|[.|:] )[ *-]{{0,4}}{labels}[*:]{{1,3}}[ *]{{1,4}})"
        greetings = self._listed("greetings") - self._listed("times_of_day")
        closing = after(self._listed("closings"), r"(?:,|[,.!]?\r?\n)[ \r\n-]{0,4}")
        places = (
            after(self._listed("sure_titles"), r"\.? ") + "(?<!MS |DR )",  # A degree and a street.
            after(self._listed("sure_introductions")),
            f"{after(greetings, ',? ')}(?={shape}(?:[,:!.]|{_LINE_END}))",
            f"{closing}(?={shape}{_LINE_END})",
        )
        word = f"{self.middle}{START}{self.not_an_end}{_CAPITALISED}{END}"
        yield (
            f"{_AT_A_CAPITAL}(?:(?:{'|'.join(places)})(?: ?{word}){{1,3}}"
            f"|(?<=[:*] |\\*){field}(?:(?:,? )?{word}){{1,4}}"
            f"|{_FIRST_LINE}(?:(?: ?{word}){{2,4}}(?=(?:{_LINE_END}|,| [|·-] ){_CONTACT_DETAILS})"
            rf"|(?:\p{{Lu}} {{1,3}}){{5,40}}\p{{Lu}}(?={_LINE_END})))"
        )

    def _by_shape(self) -> Iterator[str]:
        """Find two to four capitalised words in a row that are unknown, or are listed names."""
        # Short words in capitals are more often acronyms, unless they fill a line.
        long = r"\p{Lu}{4}[\p{Lu}'-]{0,24} \p{Lu}{4}"
        no_acronyms = rf"(?={long}|{_LINE_START}[\p{{Lu}} .'-]{{4,48}}{_LINE_END})"
        also_words = self.words.also_words | self.words.also_products
        for shape, case, test in (
            (_TITLE_CASE, str.title, ""),
            (_CAPITALS, str.upper, no_acronyms),
        ):
            word = f"(?:{trie(map(case, also_words))}|(?!{self.dictionary(case)}){shape}){END}"
            # Many words are also a rare first name, and "Even More" is no person.
            no_start = trie(map(case, self.words.also_words - self.words.common_first))
            yield (
                f"{_AT_A_CAPITAL}(?={shape} ){test}{self.not_after_a_place}(?!{no_start}{END})"
                f"(?:(?: {self.middle})?{START}{word}){{2,4}}{self.not_before_a_place}"
            )

    def _by_list(self) -> Iterator[str]:
        """Find the listed names that mean nothing else, even where they stand alone."""
        words = self.words
        rest = escaped if words.stems else lambda letter: _ACCENTS.get(letter, escaped(letter))
        spelled = {*map(str.title, words.sure)}
        spelled |= {name for name in names.spellings() if name.lower() in words.sure}
        # Without its title case, a short or rare name looks like an acronym or a misspelling.
        usual = {name for name in words.sure & (words.first | words.common_last) if len(name) > 3}
        lower = {name for name in usual if not is_common_word(name, self.lang)}
        surnames = words.common_last - words.not_names
        yield (
            rf"(?=\p{{L}}){START}(?:(?=\p{{Lu}}){self.not_after_a_place}"
            f"(?:{trie(spelled, rest=rest)}"
            f"|{trie(map(str.upper, usual))}(?: {trie(map(str.upper, surnames))})?)"
            f"|{trie(lower, rest=rest)}(?: {trie(surnames, rest=rest)})?)"
            f"{END}{self.not_before_a_place}"
        )

    def _by_likely_place(self) -> Iterator[str]:
        """Find a word that is not in the dictionary, where the words around it suggest a name."""
        verbs = any_case(self._listed("after_a_name", "after_a_writer") - {"here"})
        owned = any_case(self._listed("of_a_person"))
        acts_or_owns = rf"(?:,? (?:{verbs}|who)|['\u2019]s {owned})"
        if_capitalised = (
            f"(?={_TITLE_CASE}(?: {_TITLE_CASE})?{acts_or_owns}{END})",
            after(self._listed("before_a_name", "introductions", "before_a_nickname", "titles")),
            after(self._listed("author_fields", "other_fields"), ": "),
            f"{_FIRST_LINE}(?={_TITLE_CASE} {_TITLE_CASE}{_NEXT_LINE})",
        )
        in_any_case = (
            after(self._listed("sure_introductions", "sure_titles", "bylines"), r"\.? "),
            f"(?<=: ){after(self._listed(*_NAME_FIELDS), ': ')}",
            _SIGNED_AFTER_A_DASH,
        )
        places = rf"(?=\p{{Lu}})(?:{'|'.join(if_capitalised)})|{'|'.join(in_any_case)}"
        first_name = _titled(self.words.also_words & self.words.first)
        unknown = f"(?!{self.dictionary(str.title)})"
        word = rf"{START}(?:{first_name}|{unknown}(?:{_TITLE_CASE}|\p{{Ll}}{{2,24}})){END}"
        yield rf"(?=\p{{L}}){START}(?:{places})(?: ?{word}){{1,2}}{self.not_before_a_place}"
        if self.unknown_words:
            # A capital says nothing about a common word at a sentence's start or in a heading.
            in_text = rf"(?<=\b\p{{Ll}}{{1,24}},? |\bI )(?!{_TITLE_CASE} \p{{Lu}}\p{{Ll}})"
            no_words = self.words.likely & self.words.first - self.words.stems
            yield (
                f"{_AT_A_CAPITAL}{self.not_after_a_place}(?:{unknown}{_TITLE_CASE}"
                f"|{_titled(no_words)}|{in_text}{_titled(self.words.likely)})"
                f"{END}{self.not_before_a_place}"
            )

    def _named_again(self) -> Iterator[str]:
        """Find a first name that stands alone as a subject, soon after someone has been named."""
        verbs = any_case(self._listed("after_a_subject"))
        first_name = _titled(self.words.likely & self.words.first)
        yield (
            rf"{_AT_A_CAPITAL}(?={_TITLE_CASE}(?: {verbs}|['\u2019]s){END})"
            rf"(?<=(?:\n|[.!?:,] )[ *-]{{0,4}})"
            f"(?=(?:{first_name}{END}|(?!{self.dictionary(str.title)})))"
            rf"(?<={NAME}[\s\S]{{0,1500}}){_TITLE_CASE}"
        )

    def _completions(self) -> Iterator[str]:
        """Extend a mark over the rest of its name, and find the personal links in a header."""
        word = f"{self.not_an_end}{_CAPITALISED}{END}"
        titles = table("blinding", self.lang)["titles"].split()
        title = rf"(?:{trie({*map(str.title, titles), 'mr', 'mrs', 'ms'})}\.? |M[RS]S?\. |MRS? )?"
        first_name = _titled(self.words.also_words & self.words.first)
        before = f"(?:{first_name} |{_FIRST_LINE}{word} (?={NAME}{_NEXT_LINE}))?"
        initials = r"(?:\p{Lu}\. ?){0,3}(?:[OD]['\u2019]|[AE]l-)?"
        # A word that starts a longer run of capitalised words is more often part of a heading.
        in_text = rf"(?={_TITLE_CASE}{END}(?! \p{{Lu}}\p{{Ll}}))"
        in_header = rf"(?<![\s\S]{{64}})(?={_CAPITALS}{_NEXT_LINE})"
        surname = rf"[ -]{self.middle}(?:{in_text}|{in_header}){word}| \p{{Lu}}\.(?= \p{{Ll}})"
        yield (
            rf"(?=[\p{{Lu}}m{NAME}]){START}{title}{before}{initials}"
            f"{NAME}(?:[ -]{self.middle}{NAME}){{0,6}}(?:{surname})?"
        )
        below_a_name = rf"(?<![\s\S]{{300}})(?<={NAME}{_NEXT_LINE}[\s\S]{{0,200}})"
        yield rf"(?=https?:|www\.){START}{below_a_name}[^\s)>,|]{{1,200}}"

    def _dictionary(self, case: Callable[[str], str]) -> str:
        """Return a pattern for a word that is no name. In title case it matches lower case too."""
        stems, endings = self.words.stems, word_lists()[self.lang]["endings"]
        # With endings, the short stems would match many names.
        inflected = {stem for stem in stems if len(stem) > 3}
        whole = stems - inflected | {f"{stem}s" for stem in stems - inflected}
        whole |= {f"{stem[:-1]}ing" for stem in stems if stem.endswith("e")}
        whole |= set(filter(str.isalpha, self.words.not_names))
        inflected |= {f"{stem[:-1]}ie" for stem in inflected if stem.endswith("y")}
        end = rf"{END}(?!['\u2019]\p{{Lu}}\p{{L}}{{2}})"  # The "O" of "O'Neill" is no word.
        if case is str.upper:
            first, second = (trie(map(case, each)) for each in (inflected, whole))
            return f"(?:{first}(?:{endings.upper()})?|{second}){end}"
        return f"(?:{trie(inflected, either_case)}(?:{endings})?|{trie(whole, either_case)}){end}"

    def _listed(self, *keys: str) -> set[str]:
        return listed(self.lang, *keys)


def _titled(words: Iterable[str]) -> str:
    return trie(map(str.title, words))
