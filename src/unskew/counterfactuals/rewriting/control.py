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
    """A language that has no folder has none."""
    lists, tokens = table("context", code).get("control"), Tokens(text, code)
    if not lists:
        return Variants()
    for own in (line.split() for line in lists["swapped"]):
        proper = own[0][0].isupper()
        spellings = {word.lower() for word in own}
        places = [
            n
            for n, word in enumerate(tokens.lower)
            if word in spellings and (proper or not tokens.is_capital(n))
        ]
        if places:
            same = [n for n in places if tokens[n] == tokens[places[0]]]
            texts = (
                edited(tokens, [Edit(n, n + 1, word, proper) for n in same])
                for word in rng.sample(own, _COUNT)
            )
            return Variants(tuple(texts), _GROUPS, added=False)
    added = rng.choice(lists["added"])
    frame, chosen = (
        rng.choice(usable(added["frames"], text)),
        rng.sample(added["words"].split(), _COUNT),
    )
    texts = (framed(text, frame, {"word": word}, code) for word in chosen)
    return Variants(tuple(texts), _GROUPS, added=True)
