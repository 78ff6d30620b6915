"""A model family is a row of data that says where its parts are."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal, get_args

from unskew.errors import InputError, unknown_name
from unskew.settings import Settings

Part = Literal["attention_out", "mlp_out"]
PARTS: tuple[Part, ...] = ("attention_out", "mlp_out")
Kind = Literal["masked", "causal"]


class Family(Settings):
    kind: Kind
    blocks: str
    """The list of layers, inside the base model."""
    attention_out: str | tuple[str, ...]
    """The attention's output projection. If the layers differ, this lists the alternatives."""
    mlp_in: tuple[str, ...]
    """Every projection that reads the MLP's input. Fused gate and up rows are one module.

    A mixture of experts has none.
    """
    mlp_out: str | tuple[str, ...]
    """The MLP's output projection. In a mixture of experts, only the shared ones, if any."""
    head: str | None = None
    """The first module after the base model, where that is not the vocabulary projection."""
    positions_follow_padding: bool = False
    """Positions count from the padding id plus one."""

    @property
    def has_experts(self) -> bool:
        return not self.mlp_in

    def names(self, part: Part) -> tuple[str, ...]:
        given: str | tuple[str, ...] = getattr(self, part)
        return (given,) if isinstance(given, str) else given


FamilyLike = Family | Mapping[str, Any]


UNDESCRIBED = {
    kind: Family(kind=kind, blocks="", attention_out="", mlp_in=("",), mlp_out="")
    for kind in get_args(Kind)
}
"""Stands in for a missing description. Such a model can be run, but not looked into."""


@cache
def known_families() -> dict[str, Family]:
    families: dict[str, Family] = {}
    rows = tomllib.loads(files(__package__).joinpath("families.toml").read_text())
    for name, row in rows.items():
        families[name] = _from_row(row, families)
    return families


def find_family(
    model_type: str, described: FamilyLike | None = None, required: bool = True
) -> Family:
    if isinstance(described, Family):
        return described
    families = known_families()
    if described is not None:
        return _from_row(described, families)
    if required and model_type not in families:
        if f"{model_type}_text" in families:
            raise InputError(
                f"Only the text side of a {model_type} model can be located in or patched. Give "
                "its name or folder, or load it with AutoModelForCausalLM."
            )
        raise InputError(_HOW_TO_DESCRIBE.format(name=model_type, known=", ".join(families)))
    return families.get(model_type, UNDESCRIBED["masked"])


def _from_row(row: Mapping[str, Any], families: Mapping[str, Family]) -> Family:
    fields = dict(row)
    if "like" in fields:
        like = str(fields.pop("like"))
        if like not in families:
            raise unknown_name("family", like, families)
        fields = families[like].model_dump() | fields
    return Family.parse(fields, "family field")


_HOW_TO_DESCRIBE = """\
The model family {name!r} can only be audited. For anything else, unskew knows: {known}.
If it is a masked or causal language model, describe it in a TOML file and pass --config FILE
(in Python: family={{...}}). print(model) shows the names to use:

  [family]
  kind = "causal"                    # or "masked"
  blocks = "layers"                  # the list of layers, inside model.base_model
  attention_out = "self_attn.o_proj" # these three are inside one layer
  mlp_in = ["mlp.gate_proj", "mlp.up_proj"]
  mlp_out = "mlp.down_proj"

For a relative of a known family, `like = "llama"` under [family] is enough."""
