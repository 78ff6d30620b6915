"""Scoring, batching, capture and training. Masked against causal is decided here."""
