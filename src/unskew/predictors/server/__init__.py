"""A model behind an OpenAI-compatible server. Nothing here needs its weights or its tokenizer."""
