"""The scorer protocol, and the engine that runs scorers over frames."""
