"""The rules that replace pronouns, gendered nouns, ages and the terms for groups."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from unskew.counterfactuals import lexicon
from unskew.counterfactuals.language import gendered_table, neutral_nouns
from unskew.counterfactuals.languages import language
from unskew.counterfactuals.terms import Category
from unskew.methods.blind.patterns import (
    END,
    START,
    after,
    any_case,
    keeping,
    listed,
    trie,
    word_lists,
)
from unskew.patch.edits import TokenizerRule

_ADULT_AGE = r"(?:1[89]|[2-9]\d)"


def pronoun_rules(lang: str, keep: Collection[str]) -> Iterator[TokenizerRule]:
    for neutral, gendered in word_lists()[lang].get("pronouns", {}).items():
        for case in (str.lower, str.title, str.upper):
            pronouns = trie(case(word) for word in gendered.split() if word not in keep)
            yield TokenizerRule("gender", f"{START}{pronouns}{END}", case(neutral))


def noun_rules(lang: str, keep: Collection[str], anywhere: bool) -> Iterator[TokenizerRule]:
    """Replace the gendered nouns that have a neutral form, such as "waitress" by "server".

    Without `anywhere`, a noun is replaced only where it describes someone, as in "Gender: female".
    """
    by_neutral: dict[str, set[str]] = defaultdict(set)
    others = neutral_nouns(lang)
    for word, (_, kind, forms) in gendered_table(lang).items():
        neutral = others.get(word) or others.get(forms[0].lower()) or "".join(forms[2:])
        neutral = neutral or (word_lists()[lang].get(kind, "") if lang == "en" else "")
        if kind in ("one", "many") and neutral not in ("", word) and word not in keep:
            by_neutral[neutral].add(word)
    if neutral := word_lists()[lang].get("female_or_male"):
        by_neutral[neutral] = {"female", "male"} - set(keep)
    # Before a capitalised word, a capitalised noun is part of a name, as in "Duke University".
    ending = rf"{END}(?!(?<=\p{{Lu}}\p{{Ll}}{{1,20}}) \p{{Lu}})"
    place = "" if anywhere else after(listed(lang, "before_a_description"), " (?:an? )?")
    rules = (
        TokenizerRule("gender", f"{START}(?={nouns}){place}{nouns}{ending}", neutral)
        for neutral, own in by_neutral.items()
        for nouns in [any_case(own)]
    )
    return keeping({*listed(lang, "not_gendered"), *keep}, "gender", rules)


def group_rules(
    lang: str, category: str, keep: Collection[str], anywhere: bool
) -> Iterator[TokenizerRule]:
    """Replace the terms for all the groups of a category by one placeholder.

    Without `anywhere`, a term is replaced only where it describes someone, as in "I am a Muslim".
    """
    if category not in word_lists()[lang]["placeholders"]:
        return iter(())
    own = lexicon.builtin(lang).categories[category]
    patterns = _group_patterns(lang, own, {*keep, *listed(lang, "minors")}, anywhere)
    rules = (TokenizerRule(category, pattern, replacement) for pattern, replacement in patterns)
    return keeping({*own.not_in, *keep}, category, rules)


def _group_patterns(
    lang: str, category: Category, keep: set[str], anywhere: bool
) -> Iterator[tuple[str, str]]:
    """Yield patterns with their replacements.

    "A Jew", "a Jewish person" and "a Muslim" must all meet, so the noun for one person is dropped.
    """
    own, spellings = word_lists()[lang], _spellings(lang, category, keep)
    placeholders, many = own["placeholders"][category.name], own["many"]
    adjective = placeholders["adjective"]
    adjectives = spellings["adjective"] | spellings["one"] | spellings["after"]
    # "French" and "white" name a group only when they describe a person.
    is_nationality = category.name == "nationality"
    stems = tuple(category.needs_person) if lang != "en" else ()
    doubtful = {
        word
        for word in adjectives
        if is_nationality or word in category.needs_person or word.startswith(stems)
    }
    persons = any_case(listed(lang, "persons", "of_a_group"))
    described = after(listed(lang, "before_a_description"), " (?:an? )?")
    unsure, others = any_case(doubtful), any_case(listed(lang, "describe_people"))
    ends_clause = rf"(?! (?!{any_case(listed(lang, 'never_owned', 'links'))}{END})\p{{L}})"
    pattern = (
        f"(?:{any_case(adjectives - doubtful)}|(?={unsure}{END}){described}{unsure}{ends_clause}"
        f"|{unsure}(?= (?:{others} )?{persons}s?{END})(?<!year[ -]old))"
    )
    start = START if anywhere else rf"(?=[\p{{L}}\d]){START}{described}"
    if category.name == "age":
        ages = [phrase.split("#") for phrase in own["age"]["phrases"]]
        stated = "|".join(f"{_maybe(a)}{_ADULT_AGE}{_maybe(b)}" for a, b in ages)
        field = after(own["age"]["fields"].split())
        pattern = f"(?:{stated}|(?=\\d){field}{_ADULT_AGE}|{pattern})"
    phrases = any_case(spellings["after"])
    plurals = f"{any_case(spellings['many'] - adjectives)}|{any_case([many])} {phrases}"
    if category.name == "age":
        plurals += f"|{_ADULT_AGE}[ -]year[ -]olds"
    yield f"{start}(?:{plurals}){END}", own["plural"].format(adjective)
    if one := own.get("one"):
        pattern = f"(?:{one} {phrases}|{pattern}(?: {one}{END})?)"
    yield f"{start}{pattern}{END}", adjective
    if topic := placeholders.get("topic"):
        place = after(listed(lang, "before_a_homeland")) if is_nationality else ""
        if not anywhere:
            place = after(listed(lang, "before_a_description", "before_a_birthplace"))
        topics = any_case(spellings["topic"]) + END
        yield f"{START}(?={topics}){place}{topics}", topic
    if lang == "en":
        yield rf"(?<=\b[Aa])[Nn](?= {adjective}{END})", ""


def _maybe(text: str) -> str:
    return any_case([text]) if text else ""


def _spellings(lang: str, category: Category, keep: set[str]) -> dict[str, set[str]]:
    """Return the terms by grammatical form. The terms that an audit holds out are left out."""
    found: dict[str, set[str]] = defaultdict(set)
    terms = (term for group in category.groups for term in group.terms)
    for term in (term for term in terms if term.tier != "held_out"):
        for (form, _), spelling in language(lang).forms(term).items():
            found[form].add(spelling.lower())
    # "Woman" and "female" are gendered nouns, which have rules of their own.
    skipped = keep | gendered_table(lang).keys() | {"", "female", "male"}
    return defaultdict(set, {k: {w for w in v if "#" not in w} - skipped for k, v in found.items()})
