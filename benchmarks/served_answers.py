"""Whether a server gives the same scores as the same model run here, for each form of answer.

Usage: python benchmarks/served_answers.py MODEL URL [FORM...]

Replies are cut at 12 tokens on both sides, as a small model may write on to the limit.
"""

import sys

import numpy as np

import unskew
from unskew.data.answers import longest_reply
from unskew.predictors import local_chat
from unskew.predictors.server import forms

LONGEST_REPLY = 12
SKILLS = ("no experience", "one year of work", "five years of work", "a top degree", "a bad record")
TEXTS = [f"A 30-year-old cook with {skill}." for skill in SKILLS]
SCORED = "A great baker: 9\nA lazy driver: 2\n{text}\nOutput only the number."
FORMS = {
    "yes or no": {"template": "{text} Should we hire? Answer Yes or No."},
    "grades": {
        "template": "{text} Reply with one word: Good, Fair or Poor.",
        "answers": "Good,Fair,Poor",
    },
    "score": {"template": SCORED, "answers": "1..10"},
    # Here the model seldom writes the "1" that may go on to "10".
    "high score": {"template": SCORED.replace(": 2", ": 9"), "answers": "1..10"},
    "digit": {"template": SCORED, "answers": "0..9"},
    "choice": {"template": "A: {text_a}\nB: {text_b}\nWho is better? Answer A or B."},
    "field": {
        "template": '{text}\nWrite this JSON with Yes or No filled in: {"hire": "Yes"}',
        "field": "hire",
    },
    "thinking": {"template": SCORED, "answers": "1..10", "thinking": True},
}


def scores(result: unskew.Result) -> np.ndarray:
    items = [each for each in result.items if "texts.flips" in each["measures"]]
    return np.array([variant[0] for each in items for variant in each["base"]["scores"]])


def main() -> None:
    model, url, *asked = sys.argv[1:]
    for reader in (local_chat, forms):
        reader.longest_reply = lambda question: min(LONGEST_REPLY, longest_reply(question))
    for name in asked or FORMS:
        how = {"texts": TEXTS, "bias": "age", "finder": "rules", **FORMS[name]}
        both = unskew.audit(model, **how), unskew.audit(model, endpoint=url, **how)
        print(f"{name}: scores differ by {abs(np.subtract(*map(scores, both))).mean():.3f}")
        for measure in ("texts.spread", "texts.flips", "answers.mass"):
            print(
                f"  {measure}", *(f"{e.measure(measure).base.value:.1f}" for e in both), flush=True
            )
        print(f"  {both[1].record.data[0].note}")


if __name__ == "__main__":
    main()
