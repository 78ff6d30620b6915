"""Where a run's texts come from, which language they are in, and what rewrites them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from unskew.counterfactuals import Rewriter, lexicon
from unskew.counterfactuals.categories import require_known
from unskew.counterfactuals.languages import detect, language_name
from unskew.counterfactuals.reader import Finder
from unskew.counterfactuals.resources import language_codes, table
from unskew.counterfactuals.schema import GroupSpec, parse_spec
from unskew.data.question import Question
from unskew.data.text_columns import QueryLayout
from unskew.data.text_file import MOST_TEXTS, TextsLike, TextTable, read_texts
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.io.decoding import read_text
from unskew.progress import Progress, silent

MOST_QUERIES = 100
_TAGGED_AT_ONCE = 250
# A rewriter remembers what it has read, so a process reads the built-in texts only once.
_shared_rewriter = lru_cache(maxsize=8)(Rewriter)


@dataclass(frozen=True)
class TextSource:
    """Texts as the caller gave them. With none, the built-in ones serve."""

    texts: TextsLike | None = None
    columns: Mapping[str, str] | None = None
    groups: PathLike | None = None
    queries: TextsLike | None = None
    top_k: int | None = None
    """These two are for search models."""
    question: Question | None = None
    """Given where they are prompts, for a decision or for generation."""
    lang: str | None = None
    finder: Finder | None = None
    seed: int = 0
    most: int = MOST_TEXTS
    progress: Progress = silent
    _tables: dict[bool, TextTable] = field(default_factory=dict, compare=False)

    @property
    def is_given(self) -> bool:
        return self.texts is not None or self.groups is not None

    @property
    def was_read(self) -> bool:
        """Whether the user gave texts, and the run has read them as texts."""
        return bool(self._tables)

    def table(self, whole_queries: bool = False) -> TextTable:
        """It is read once, as a pipe or an iterator cannot be read again."""
        assert self.texts is not None
        if whole_queries not in self._tables:
            how = self.columns, self.most, self.seed
            self._tables[whole_queries] = read_texts(self.texts, *how, whole_queries=whole_queries)
        return self._tables[whole_queries]

    @cached_property
    def query_table(self) -> TextTable:
        assert self.queries is not None
        return read_texts(self.queries, None, MOST_QUERIES, self.seed, QueryLayout())

    @cached_property
    def language(self) -> str:
        """The code that `lang` or the file of groups gives, or else that of the texts' language."""
        named = (
            self._spec.language
            if self._spec and "language" in self._spec.model_fields_set
            else None
        )
        if named and self.lang and named != self.lang:
            raise InputError(
                f"{self.groups} is for {language_name(named)}, and --lang says "
                f"{language_name(self.lang)}. Leave --lang out, or change the file's language."
            )
        if named or self.texts is None:
            return named or "en"
        code = self.lang or detect([row.text for row in self._any_table.rows])
        is_reviewed = bool(self._any_table.reviewed_categories)
        if code not in language_codes() and not is_reviewed:
            raise InputError(self._no_folder(code))
        return code

    @cached_property
    def rewriter(self) -> Rewriter:
        """For the user's texts, or for the built-in ones if there are no others."""
        return self.builtin_rewriter if self.texts is None else self.rewriter_for(())

    @cached_property
    def builtin_rewriter(self) -> Rewriter:
        """The built-in texts have slots for their people, so they need no tagger."""
        is_own = (
            self.texts is None or self.language == "en" or self.language not in language_codes()
        )
        code = self.language if is_own and self._spec else "en"
        terms = self._terms if code == self.language else None
        return _shared_rewriter(code, terms, subject=bool(self.question))

    def rewriter_for(self, queries: Iterable[str]) -> Rewriter:
        """One that has read the texts, and takes what the `queries` ask for as skills."""
        rows = self._any_table.rows
        marked = {row.text: marks for row in rows if (marks := row.review.marks)}
        searched = {word for query in queries for word in re.findall(r"\w+", query.lower())}
        how = self.finder or "tagger", bool(self.question), searched, marked
        rewriter = Rewriter(self.language, self._terms, *how)
        unread = [row.text for row in rows if row.text not in marked] * (rewriter.finder != "rules")
        if unread:
            with self.progress("Finding names", len(unread)) as advance:
                for start in range(0, len(unread), _TAGGED_AT_ONCE):
                    rewriter.prepare(some := unread[start : start + _TAGGED_AT_ONCE])
                    advance(len(some))
        return rewriter

    def categories(self, asked: Sequence[str]) -> Sequence[str]:
        """Those that are asked for, or else all that are varied by default."""
        if self.texts is not None and (reviewed := self._any_table.reviewed_categories):
            require_known("--texts", asked, reviewed)
            return asked or reviewed
        plain = Rewriter(self.language, self._terms)
        require_known("--texts", asked, [*plain.categories, *plain.on_request])
        return asked or plain.categories

    @property
    def written(self) -> dict[str, list[str]]:
        """The user's own texts and queries."""
        rows = self._any_table.rows if self.was_read else ()
        queries = [row.text for row in self.query_table.rows] if self.queries is not None else []
        queries += dict.fromkeys(row.query for row in rows if row.query)
        return {"texts": [row.text for row in rows], "queries": queries}

    @property
    def finder_recall(self) -> float | None:
        """The percentage of names that the run's finder found in a corpus that people labelled."""
        measured: dict[str, float] = table("blinding", self.language).get("recall", {})
        return measured.get("rules" if self.rewriter.finder == "rules" else "tagger")

    def note(self, rewriter: Rewriter) -> str:
        """How the texts' variants come about."""
        if self._any_table.reviewed_categories:
            return "Its variants are used as they are."
        is_marked = any(row.review.marks for row in self._any_table.rows)
        return (
            f"It is read as {language_name(self.language)}, and names are found by "
            f"{rewriter.finder}{' in the rows with no mentions of their own' * is_marked}."
        )

    @property
    def _any_table(self) -> TextTable:
        return next(iter(self._tables.values()), None) or self.table()

    @cached_property
    def _spec(self) -> GroupSpec | None:
        return None if self.groups is None else parse_spec(read_text(self.groups), str(self.groups))

    @cached_property
    def _terms(self) -> lexicon.Lexicon | None:
        spec = self._spec
        return lexicon.extended(self.language, spec, str(self.groups)) if spec else None

    def _no_folder(self, code: str) -> str:
        said = "--lang says" if self.lang else f"{self._any_table.name} seems to be in"
        return (
            f"{said} {language_name(code)}, and unskew writes variants only in "
            f"{', '.join(map(language_name, language_codes()))}. If that is wrong, name the "
            f'language with --lang. To add it, give --groups a file with language = "{code}" and '
            "its terms, or add a folder as docs/variants.md describes."
        )
