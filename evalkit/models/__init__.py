"""Judge and embedding models: providers, retries, limits, cache and prices."""
