"""Score LLM agents, learn whether to trust the scores, and find where to draw the line."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
