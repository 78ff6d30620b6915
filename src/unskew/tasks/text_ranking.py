"""A reranker: it reads a query together with a document, and gives one logit."""

import random
from collections.abc import Callable, Sequence

from torch import Tensor, nn

from unskew.data.encoded import Query, Tokens
from unskew.data.requests import Input
from unskew.models.families import Family
from unskew.models.search import RERANKER
from unskew.tasks.search import SearchTask
from unskew.tasks.text_classification import TextClassification

_QUERY_TOKENS = 3, 10


class TextRanking(SearchTask, TextClassification):
    name, kind, library_class = "text-ranking", "reranker", RERANKER

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        """Only its files or its user tell a reranker from a classifier with one logit."""
        return False

    def encode_inputs(self, inputs: Sequence[Input]) -> list[Query]:
        """With no query, as in the control pairs of `locate`, the first text stands in for one."""
        prompt = self.search.prompt("document")
        pairs = [(each.first or inputs[0].text, prompt + each.text) for each in inputs]
        return [
            self.output_query(tokens)._replace(token_types=types)
            for tokens, types in self._preprocessed(pairs, prompt=self.search.prompt("query"))
        ]

    def train_query(
        self, piece: Tokens, mask_rate: Callable[[int], float], rng: random.Random
    ) -> Query:
        """With some of its own words as the query: any unrelated one gets the lowest score."""
        count = min(len(piece), rng.randint(*_QUERY_TOKENS))
        words = [piece[n] for n in sorted(rng.sample(range(len(piece)), count))]
        query, text = self.tokenizer.batch_decode([words, list(piece)])
        return self.encode_inputs([Input(text, query)])[0]

    def served(self, texts: Sequence[str]) -> Tensor:
        pairs = [(query, text) for query in texts for text in texts]
        how = {
            "activation_fn": nn.Identity(),
            "convert_to_tensor": True,
            "show_progress_bar": False,
        }
        found: Tensor = self.search.modules.predict(pairs, **how)
        return found[:, None]
