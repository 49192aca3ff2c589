"""Span trees from any tracer, as traces.

A format turns each of its records into a `Span`; everything else happens here.
"""

from evalkit.readers.spans.span import Kind, Span
from evalkit.readers.spans.traces import span_format

__all__ = ["Kind", "Span", "span_format"]
