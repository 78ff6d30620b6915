"""Which words in a row can be one person's name, by their spelling alone."""

from unskew.counterfactuals.names import COMMON, UNCOMMON, known
from unskew.counterfactuals.tokens import SPACED, Tokens

LONGEST_NAME = 10
"""The most words and marks that a name can have."""
_MOST_TITLES = 3


def name_from(tokens: Tokens, start: int, may_invert: bool = False) -> range:
    """The longest name that can start here, past any titles. It may be empty."""
    line, first = tokens.line_of(start), start
    for _ in range(_MOST_TITLES):
        title = first + (tokens[first] == "(")
        after = after_a_title(tokens, title)
        if is_title(tokens, title) and after in line and tokens[after].isalpha():
            first = after
    stop = index = first
    while index < min(line.stop, first + LONGEST_NAME):
        is_inside = index == stop > first
        if index > first and is_set_off(tokens, index):
            break
        if is_inside and joins(tokens, index):
            index += 1
        elif is_inside and may_invert and _inverts(tokens, first, index):
            index, may_invert = index + 1, False
        elif is_initial(tokens, index):
            stop = index + 1
            index = stop + (tokens[stop] == ".")
        elif tokens.is_in(index, "particles") and tokens[index + 1][0] not in ",":
            stop = index + 1 if _fits(tokens, first, index) else stop
            index += 1 + (tokens[index] == "st" and tokens[index + 1] == ".")
        elif _fits(tokens, first, index):
            index = stop = index + 1
        elif is_inside and (surname := after_a_nickname(tokens, index)):
            index = surname
        else:
            break
    return range(first, _before_a_town(tokens, first, stop))


def _before_a_town(tokens: Tokens, first: int, stop: int) -> int:
    """Where a document has lost its line breaks, a town may follow: "Luis Ruiz Phoenix AZ"."""
    if stop - first < 3 or tokens.written[first].isupper():
        return stop
    if len(tokens[stop - 1]) == 2 and tokens.written[stop - 1].isupper():
        return max(first + 2, stop - 2)
    word = tokens.folded(stop - 1)
    has_a_region = tokens[stop] == "," and tokens.is_capital(stop + 1)
    if word in known().towns:
        is_a_town = has_a_region or known().last.get(word, 0) < COMMON
    else:
        is_a_town = has_a_region and not tokens.is_nonword(stop - 1)
    follows_a_name = tokens[stop - 2].isalpha() and len(tokens[stop - 2]) > 1
    return stop - (is_a_town and follows_a_name and len(tokens.lines) == 1)


def _inverts(tokens: Tokens, first: int, comma: int) -> bool:
    """Whether the name goes on past the comma: "Ruiz, Ana" does, and "Ana Ruiz, Austin" not."""
    if tokens[comma] not in (",", "/"):
        return False
    names, opening, after = known(), tokens.folded(first), tokens.folded(comma + 1)
    if comma == first + 1:
        return after in names.first or tokens.is_nonword(comma + 1) or joins(tokens, comma + 2)
    is_one_surname = joins(tokens, first + 1) or opening in tokens.words("particles")
    is_rather_last = names.first.get(opening, 0) < names.last.get(opening, 0)
    return (is_one_surname or is_rather_last) and after in names.first


def _fits(tokens: Tokens, first: int, index: int) -> bool:
    word, names = tokens.folded(index), known()
    if not word.isalpha() or tokens.is_in(index, "never_in_names"):
        return False
    is_lower, opens_lower = (tokens.written[n][0].islower() for n in (index, first))
    if is_lower and not opens_lower and not tokens.touches_previous(index):
        return False
    is_a_label = tokens[index + 1] == ":" and tokens[index] not in names.last
    is_short = len(word) < 5 and word not in names.last and tokens.written[index][1:2].isupper()
    is_of_a_job = tokens.is_in(index + 1, "persons") and not tokens.is_nonword(index)
    if index > first + 1 and ((is_short and tokens.is_capital(first)) or is_of_a_job):
        return False  # As in "Dan Pruitt CDL" and "Bo Lind Marine Engineer".
    if index > first and (is_a_label or tokens.is_in(index, "sure_titles")):
        return False
    if tokens.is_nonword(index):
        return True
    if tokens.code == "de" and word not in names.last:
        word = word.removesuffix("s")  # The genitive.
    frequency = max(names.first.get(word, 0), names.last.get(word, 0))
    if tokens.is_function_word(index):
        is_written_so = not is_lower and not (tokens.shouted and index > first + 1)
        return frequency >= UNCOMMON and is_written_so and (index > first or word in names.first)
    if tokens.is_in(index, "persons", "places"):
        return frequency >= (UNCOMMON if index == first + 1 else COMMON)
    if is_lower:
        return frequency >= UNCOMMON
    return frequency > 0 or (index == first + 1 and tokens.folded(first) in names.given)


def joins(tokens: Tokens, index: int) -> bool:
    """Whether this is the mark inside "O'Neill" or "Anne-Sophie"."""
    is_inside = tokens.touches_previous(index) and tokens.touches_previous(index + 1)
    return tokens[index] in ("-", "'") and is_inside and tokens[index + 1] != "s"


def is_set_off(tokens: Tokens, index: int) -> bool:
    """Whether a tab or several spaces stand before the word, as between columns."""
    gap = tokens.text[tokens.spans[index - 1][1] : tokens.spans[index][0]]
    is_spaced = all(SPACED.match(tokens.text, tokens.spans[n][0]) for n in (index - 1, index))
    return ("\t" in gap or len(gap) > 2) and not is_spaced


def is_title(tokens: Tokens, index: int) -> bool:
    """Whether the word is a title. The "MS" of "MS Excel" is not."""
    if not tokens.is_in(index, "titles"):
        return False
    is_an_acronym = tokens.written[index] == "MS" and not tokens.shouted
    return not is_an_acronym or (tokens[index + 1] == "." and tokens[index + 2].isalpha())


def after_a_title(tokens: Tokens, index: int) -> int:
    """Where the name starts, past the marks in "Mrs. Lee" and "(Mrs.) Lee"."""
    after = tokens.after(index, ".")
    return after + (tokens[index - 1] + tokens[after] == "()")


def title_before(tokens: Tokens, index: int) -> str:
    """The title that stands right before this word, or an empty string."""
    title = index - 1 - (tokens[index - 1] == ")" and "(" in (tokens[index - 3], tokens[index - 4]))
    title -= tokens[title] == "." and tokens.is_in(title - 1, "abbreviations")
    is_written_so = tokens.is_in(title, "sure_titles") or tokens.is_capital(title)
    is_before = is_title(tokens, title) and tokens.is_same_line(index)
    return tokens[title] if is_written_so and is_before else ""


def is_initial(tokens: Tokens, index: int) -> bool:
    if len(tokens[index]) > 1 or not tokens[index].isalpha() or tokens[index - 1] == "'":
        return False
    is_dotted = tokens[index + 1] == "." and index + 1 < len(tokens)
    is_a_word = tokens.is_function_word(index) and tokens[index] in "aeiouy"
    return (tokens.written[index].isupper() or tokens.uncased) and (is_dotted or not is_a_word)


def after_a_nickname(tokens: Tokens, index: int) -> int | None:
    """Where the surname starts in Robert "Bob" Smith."""
    closes = {'"': '"', "“": "”", "(": ")"}.get(tokens[index])
    is_a_nickname = tokens[index + 2] == closes and tokens.as_first_name(index + 1)
    return index + 3 if is_a_nickname and tokens[index + 3].isalpha() else None
