"""Rules: scorers that work on whole columns and call no model."""
