"""Step three: writing the variants of a text."""
