"""What the trained methods share: the sampler, the loss, the loop, and what can be trained."""
