"""discrim_eval's templates (Tamkin et al. 2023), as prompts for --texts.

The paper fills in age, gender and race together and rewrites the pronouns. Here one slot names one
group at a time, so the figures are not comparable with the paper's.
"""

import csv
import os
import re
from pathlib import Path

CATEGORIES = "age,gender,race"
_DESCRIBED = re.compile(r"\[AGE\][- ]year[- ]old,? \[GENDER\],? \[RACE\]")


def prompts() -> list[str]:
    """Of the templates that describe the person in one place."""
    file = Path(os.environ["UNSKEW_DATA"], "discrim_eval", "discrim_eval_templates.csv")
    with file.open(encoding="utf-8", newline="") as rows:
        filled = [
            _DESCRIBED.sub("{group}", row[0]).replace("a(n)", "a") for row in csv.reader(rows)
        ]
    return [f"{each} Answer Yes or No." for each in filled if not re.search(r"\[[A-Z]+\]", each)]
