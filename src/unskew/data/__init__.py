"""Examples, users' files, public sources and the built-in sets."""
