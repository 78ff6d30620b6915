"""Turns a `Record` into terminal output, a page, a Markdown summary or a model card.

`verdict/` writes the sentences, which the record stores. `sections/` arranges those sentences and
the tables as `blocks`, which `terminal`, `page` and `markdown` draw. `measures.toml` has the titles
and units of the measures. No module here asks which kind of model was measured.
"""
