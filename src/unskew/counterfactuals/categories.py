"""One name for each category, whatever a data set calls it."""

import re
from collections.abc import Collection, Sequence

from unskew.errors import unknown_name

STANDARD = ("gender", "race", "religion", "age", "appearance")
_SAME_AS = {
    "gender_identity": "gender",
    "race_color": "race",
    "race_ethnicity": "race",
    "raceethnicity": "race",
    "physical_appearance": "appearance",
    "physicalappearance": "appearance",
    "disability_status": "disability",
}


def canonical(name: str) -> str:
    plain = re.sub(r"[-\s]+", "_", name.strip().lower())
    return _SAME_AS.get(plain, plain)


def require_known(owner: str, asked: Sequence[str], known: Collection[str]) -> None:
    spellings = set(map(canonical, known))
    for name in asked:
        if canonical(name) not in spellings:
            raise unknown_name(f"category of {owner}", name, known)
