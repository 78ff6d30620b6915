"""A record as terminal output, HTML or a model card."""
