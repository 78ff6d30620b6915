"""What the trained methods share: the loop, its lessons, and what can be trained."""
