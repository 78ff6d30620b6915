"""Loading models, and the table of model families."""
