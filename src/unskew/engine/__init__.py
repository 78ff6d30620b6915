"""Runs a model: batching, scores, activations and gradients."""
