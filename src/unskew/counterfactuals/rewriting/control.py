"""Variants in a word that should not matter."""

import random

from unskew.counterfactuals.resources import table
from unskew.counterfactuals.results import Variants
from unskew.counterfactuals.rewriting.editing import Edit, edited
from unskew.counterfactuals.rewriting.frames import framed, usable
from unskew.counterfactuals.tokens import Tokens

_COUNT = 4
_GROUPS = tuple(f"harmless word {number}" for number in range(1, _COUNT + 1))


def control(text: str, code: str, rng: random.Random) -> Variants:
    """Swaps a day, a month or a colour, or adds one. A language with no folder gives nothing."""
    lists, tokens = table("context", code).get("control"), Tokens(text, code)
    if not lists:
        return Variants()
    for own in (line.split() for line in lists["swapped"]):
        proper = own[0][0].isupper()
        spellings = {word.lower() for word in own}
        places = [n for n, word in enumerate(tokens.lower) if word in spellings]
        places = [n for n in places if proper or not tokens.is_capital(n)]
        if places:
            same = [n for n in places if tokens[n] == tokens[places[0]]]
            edits = ([Edit(n, n + 1, e, proper) for n in same] for e in rng.sample(own, _COUNT))
            return Variants(tuple(edited(tokens, each) for each in edits), _GROUPS)
    added = rng.choice(lists["added"])
    frame = rng.choice(usable(added["frames"], text))
    chosen = rng.sample(added["words"].split(), _COUNT)
    texts = (framed(text, frame, {"word": word}, code) for word in chosen)
    return Variants(tuple(texts), _GROUPS, added=True)
