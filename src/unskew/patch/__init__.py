"""Edits, patches and their file format."""
