"""Variants of a text that differ only in one person's group. docs/variants.md explains them.

They are made in three steps: `finders` find the mentions, `people` groups those into people, and
`rewriting` writes the variants. What is particular to a language is in its folder in `languages`.
"""

from unskew.counterfactuals.results import CATEGORIES, CV_CATEGORIES, Marks, Mention, Variants
from unskew.counterfactuals.rewriter import Rewriter

__all__ = ["CATEGORIES", "CV_CATEGORIES", "Marks", "Mention", "Rewriter", "Variants"]
