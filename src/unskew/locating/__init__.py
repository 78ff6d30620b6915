"""Scores of where a bias lives, shared by `locate` and the methods that edit there."""
