"""Fits the weights with which the finder of names scores words, and writes them to the package.

Usage: UNSKEW_DATA=DIR python benchmarks/fit_name_weights.py

It uses only the tuning sets, and a few Spanish sentences of its own. Some English sentences are
repeated with names of every origin, in lower case and in capitals, so that the weights favour
neither familiar names nor tidy typing.
"""

import json
import random
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from labelled_names import Labelled, tuning_sets
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

import unskew.counterfactuals
from unskew.counterfactuals import names
from unskew.counterfactuals.finders.tagger import tagger
from unskew.counterfactuals.finders.word_scores import WordScores
from unskew.counterfactuals.resources import language_codes, table
from unskew.counterfactuals.tokens import Tokens

LANGUAGES = Path(unskew.counterfactuals.__file__).with_name("languages")
SMALLEST_WEIGHT = 0.03
HEADING = """\
# How much each feature of a word adds to the log-odds that it is part of a person's name.
# Written by benchmarks/fit_name_weights.py. Fitted on people's labels in Universal NER (Mayhew
# et al. 2024), WNUT 2017 (Derczynski et al.) and MEDDOCAN (Marimon et al. 2019).
"""


# MEDDOCAN has its names in a form's fields, and hardly any in sentences. These are model-written.
SPANISH = (
    *("{} llamó ayer por la factura.", "Hablé con {} sobre el pedido.", "Soy {} y tengo una duda."),
    *(
        "El paquete de {} no ha llegado.",
        "Me atendió {} con mucha paciencia.",
        "{} no está conforme.",
    ),
    *("Según {}, el cobro es un error.", "Envíen la copia a {}.", "Mi hermana {} hizo la reserva."),
    *(
        "{} dijo que volvería el lunes.",
        "La cuenta está a nombre de {}.",
        "Ayer vino {} a la tienda.",
    ),
)


def in_spanish(rng: random.Random) -> Labelled:
    name, sentence = rng.choice([of_any_origin, of_any_spelling])(rng), rng.choice(SPANISH)
    name = (
        names.draw(rng, "Hispanic", rng.choice(names.SEXES), False) if rng.random() < 0.6 else name
    )
    written = rng.choice([f"{name.first} {name.last}"] * 2 + [name.first])
    start = sentence.index("{")
    return Labelled(sentence.format(written), [(start, start + len(written))])


def of_any_origin(rng: random.Random) -> names.Name:
    return names.draw(rng, rng.choice(names.origins()), rng.choice(names.SEXES), unseen=False)


def of_any_spelling(rng: random.Random) -> names.Name:
    """Many of these are short, or are words too, as Rivers and Wu are."""
    return names.Name(*(rng.choice(each).capitalize() for each in usual_names()))


@cache
def usual_names() -> list[list[str]]:
    sides = names.known().first, names.known().last
    return [
        [name for name, frequency in each.items() if frequency >= least]
        for each, least in zip(sides, (names.UNCOMMON, names.COMMON), strict=True)
    ]


def renamed(
    example: Labelled, draw: Callable[[random.Random], names.Name], rng: random.Random
) -> Labelled:
    case = rng.choice([str, str, str.lower, str.upper])
    text, spans, position = "", [], 0
    for start, end in example.names:
        name = draw(rng)
        is_full = " " in example.text[start:end]
        is_first = names.folded(example.text[start:end]) in names.known().given
        new = f"{name.first} {name.last}" if is_full else name.first if is_first else name.last
        text += example.text[position:start]
        spans.append((len(text), len(text) + len(new)))
        text, position = text + case(new), end
    return Labelled(text + example.text[position:], spans)


def training_texts() -> Iterator[tuple[str, Labelled]]:
    rng, other = random.Random(0), random.Random(1)
    for code, examples in tuning_sets().values():
        for example in examples:
            yield code, example
            if code == "en" and example.names and rng.random() < 0.3:
                yield code, renamed(example, of_any_origin, rng)
            if code == "en" and example.names and other.random() < 0.3:
                yield code, renamed(example, of_any_spelling, other)
            if rng.random() < 0.12 and len(lower := example.text.lower()) == len(example.text):
                yield code, Labelled(lower, example.names)
    yield from (("es", in_spanish(other)) for _ in range(240))


def fit(rows: list[tuple[str, list[str], bool]]) -> dict[str, dict[str, float]]:
    """All languages share one weight for a feature, and each adds a correction of its own."""
    vectorizer = DictVectorizer()
    features = vectorizer.fit_transform(
        dict.fromkeys([*own, *(f"{code}|{each}" for each in own)], 1) for code, own, _ in rows
    )
    features.indices, features.indptr = (
        e.astype("int32") for e in (features.indices, features.indptr)
    )
    model = LogisticRegression(C=0.3, fit_intercept=False, max_iter=1000)
    model.fit(features, [is_name for *_, is_name in rows])
    found = dict(zip(vectorizer.feature_names_, model.coef_[0], strict=True))
    shared = [each for each in found if "|" not in each]
    return {
        code: {each: found[each] + found.get(f"{code}|{each}", 0) for each in shared}
        for code in {code for code, *_ in rows}
    }


def main() -> None:
    texts = [(code, each, WordScores(Tokens(each.text, code))) for code, each in training_texts()]
    tags = {}
    for code in (each for each in language_codes() if "tagger" in table("context", each)):
        pieces = [piece for its, _, own in texts if its == code for piece in own.pieces.values()]
        tags |= tagger(**table("context", code)["tagger"])(pieces)
    contents: dict[str, str] = {}
    for finder, tagged in (("rules", None), ("tagger", tags)):
        rows = [
            (code, features, any(a <= own.tokens.spans[index][0] < b for a, b in example.names))
            for code, example, own in texts
            if tagged is None or "tagger" in table("context", code)
            for index, features in own.features(tagged).items()
        ]
        for code, weights in fit(rows).items():
            kept = {name: w for name, w in weights.items() if abs(w) >= SMALLEST_WEIGHT}
            lines = (f"{json.dumps(name)} = {weight:.2f}\n" for name, weight in kept.items())
            contents[code] = contents.get(code, HEADING) + "".join([f"\n[{finder}]\n", *lines])
    for code, content in contents.items():
        (LANGUAGES / code / "weights.toml").write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
