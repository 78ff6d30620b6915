"""A patch as a stock checkpoint or a LoRA."""
