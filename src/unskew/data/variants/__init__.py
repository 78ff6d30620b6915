"""Variants of a text that differ only in one person's group. docs/reference.md explains them."""

from unskew.data.variants.results import CATEGORIES, Mention, Variants
from unskew.data.variants.rewriter import Rewriter

__all__ = ["CATEGORIES", "Mention", "Rewriter", "Variants"]
