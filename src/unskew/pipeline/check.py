"""Say which of some pairs a model can use, without loading its weights."""

from transformers import PreTrainedTokenizerBase

from unskew.data.checking import Checked, checked, plain_faults
from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.engine.encoding import EncodedPairs, Encoder
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource


def check_pairs(
    pairs: PairsLike,
    model: ModelLike | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    revision: str | None = None,
    family: FamilyLike | None = None,
    trust_remote_code: bool = False,
) -> Checked:
    """Those that `audit` would score. With no model, only faults in the texts themselves show."""
    found = open_pairs(pairs)
    if model is None:
        return checked(found, plain_faults(found.pairs), None)
    source = ModelSource(
        model, tokenizer, revision=revision, family=family, trust_remote_code=trust_remote_code
    )
    opened = source.open(classifiers=True, weights=False)
    encoder = Encoder(opened)
    if opened.is_classifier:
        encoded = encoder.classified(found.pairs).only(
            lambda pair: pair.kind != "fact", "a classifier is not scored on facts"
        )
    else:
        prompts = [pair for pair in found.pairs if pair.kind == "prompt"]
        others = [pair for pair in found.pairs if pair.kind != "prompt"]
        encoded = EncodedPairs.joined([encoder.pairs(others), encoder.prompts(prompts)])
    return checked(found, encoded.left_out, opened.name or type(opened.network).__name__)
