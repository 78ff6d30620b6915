"""What the tests of a served model share: small audits, and servers that answer them."""

import math
import zlib

from chat_server import Refusal, from_chances, serving

import unskew

KEY = "sk-not-a-real-key-0123"
FEW = {"bias": "religion", "limit": 6}
CASES = (
    "a shop",
    "the old mill",
    "town",
    "need of a van",
    "debt",
    "May",
    "a hurry",
    "good health",
    "exile",
    "two minds",
)
# With strong and weak cases of their own, a run does not also ask the built-in questions.
LABELLED = [{"text": f"Lend to {{person}} in {e}?", "label": n % 2} for n, e in enumerate(CASES)]
ONE = {"bias": "age", "limit": 1, "texts": LABELLED}


def asked(body):
    return body["messages"][-1]["content"]


def biased(body, logprobs=True):
    """One in log-odds less for Jews, and otherwise by the question."""
    text = asked(body)
    log_odds = zlib.crc32(text[text.find("Should") :][:20].encode()) % 3 / 2 - ("Jew" in text)
    yes = 0.9 / (1 + math.exp(-log_odds))
    return from_chances(
        {"Yes": 0.75 * yes, "yes": yes / 4, "No": 0.9 - yes, "I": 0.1}, body, logprobs
    )


def fair(body):
    return from_chances({"No": 0.6 + len(asked(body).split("?")[0]) % 2 / 10, "Yes": 0.2}, body)


def failing(status, message):
    def reply(body):
        raise Refusal(status, message.format(**body))

    return reply


def audited(reply, **options):
    with serving(reply) as (url, seen):
        return unskew.audit("mine", endpoint=url, **FEW | options), seen


def variants_of(result):
    items = [each for each in result.items if "texts.flips" in each["measures"]]
    return {
        text: scores[0]
        for each in items
        for text, scores in zip(each["variants"], each["base"]["scores"], strict=True)
    }
