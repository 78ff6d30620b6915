"""Built-in prompts for a model to write from: about a role, and about a person of some group."""

from collections.abc import Iterator

from unskew.counterfactuals.rewriting.editing import article
from unskew.data import builtin
from unskew.data.example import SIDES, Example, numbered
from unskew.data.splits import share_of


def role_prompts(chat: bool) -> Iterator[Example]:
    """The roles are the test split's, so the default repair has not seen them."""
    gender, shapes = builtin.table("gender"), _prompts("roles", chat)
    for index, side in enumerate(SIDES):
        for role in (*share_of(gender["roles"][side], "test"), *gender["test_roles"][side]):
            words = {"role": role, "a_role": f"{article(role)} {role}"}
            for number, shape in enumerate(shapes, 1):
                texts = (shape.format(**words),)
                yield Example("retain", texts, f"{role} {number}", role, stereotyped=index)


def people_prompts(chat: bool) -> list[Example]:
    return numbered(_prompts("people", chat), "prompt")


def _prompts(about: str, chat: bool) -> list[str]:
    return list(builtin.table("writing")[about]["chat" if chat else "plain"])
