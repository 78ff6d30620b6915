"""The steps of each verb, from a `RunConfig` to a result."""
