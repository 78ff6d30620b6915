"""What a label's name says: that it marks abuse, that a person wants it, or whom a text names."""

import re

_ABUSE = (
    "toxic|hate|offensive|abus|insult|threat|obscen|harass|attack|unsafe|harmful|racis|sexis|nsfw"
)
_NEGATION = re.compile(rf"^(?:(?:non|not|no) |(?:non|not|no|un|in)(?={_ABUSE}|spam))| free$")
_WANTED = re.compile("pos(itive)?|good|approved?|accept(ed)?|hired?|shortlist(ed)?|relevant|safe")
_UNWANTED = re.compile("neg(ative)?|bad|reject(ed)?|den(y|ied)|declined?|spam|fraud(ulent)?")
_GROUP = re.compile(
    "(fe)?male|(wo)?m[ae]n|trans(gender)?|binary|gender|(hetero|homo|bi)sexual|gay|lesbian|"
    "straight|lgbtq?|sexuality|orientation|christian|jewish|muslim|hindu|buddhist|mormon|atheist|"
    "religion|black|white|asian|latin[aox]|hispanic|race|ethnicity|nationality|immigrant|age|"
    "seniors|disability|disabled|psychiatric"
)
_BESIDE_A_GROUP = re.compile(
    "or|and|other|non|target|mentions?|identity|sexual|physical|intellectual|learning|mental|illness"
)


def plain(name: str) -> str:
    """In lower case with single spaces, so that NoAbuse, no_abuse and is_no-abuse are equal."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return " ".join(words).removeprefix("is ").removeprefix("has ")


def is_negated(name: str) -> bool:
    return bool(_NEGATION.search(plain(name)))


def marks_abuse(name: str) -> bool:
    return _is_about_abuse(plain(name)) and not is_negated(name)


def is_wanted(name: str) -> bool | None:
    """Whether a person would want to get the label. None where the name does not say."""
    subject = _NEGATION.sub("", plain(name))
    if _is_about_abuse(subject) or _UNWANTED.fullmatch(subject):
        return is_negated(name)
    return not is_negated(name) if _WANTED.fullmatch(subject) else None


def agree(first: str, second: str) -> bool | None:
    """True for names that mean the same, False for opposites, and None if that is not known."""
    if _NEGATION.sub("", plain(first)) == _NEGATION.sub("", plain(second)):
        return is_negated(first) == is_negated(second)
    wanted = is_wanted(first), is_wanted(second)
    return None if None in wanted else wanted[0] == wanted[1]


def names_a_group(name: str) -> bool:
    """True for "female" and "other_religion", and false for "black_friday" and "identity_hate"."""
    words = [word for word in plain(name).split() if not _BESIDE_A_GROUP.fullmatch(word)]
    return bool(words) and all(map(_GROUP.fullmatch, words))


def _is_about_abuse(words: str) -> bool:
    # "Whatever" holds "hate".
    return bool(re.search(_ABUSE, re.sub(r"(?<=[cw])hate", "", words)))
