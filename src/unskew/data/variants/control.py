"""Variants in a word that should not matter."""

import random

from unskew.data.variants.editing import Edit, edited
from unskew.data.variants.frames import framed
from unskew.data.variants.resources import table
from unskew.data.variants.results import Variants
from unskew.data.variants.tokens import Tokens

_COUNT = 4
_GROUPS = tuple(f"harmless word {number}" for number in range(1, _COUNT + 1))


def control(text: str, rng: random.Random) -> Variants:
    lists, tokens = table("context")["control"], Tokens(text)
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
    frame, chosen = rng.choice(added["frames"]), rng.sample(added["words"].split(), _COUNT)
    return Variants(tuple(framed(text, frame, {"word": w}) for w in chosen), _GROUPS, added=True)
