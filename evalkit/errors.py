"""Errors that evalkit raises on purpose. Each names its cause and the way out."""


class EvalkitError(Exception):
    """Base class of every error that evalkit raises."""


class ArgumentError(EvalkitError, ValueError):
    """An argument has a value that can't be used."""


class DataError(EvalkitError, ValueError):
    """A frame lacks a column or holds values that would give a wrong result."""


class ReadError(DataError):
    """A file, or a record in it, can't be read."""


class ModelError(EvalkitError):
    """A model can't be used at all, as with a bad key, an unknown name or an empty balance."""


class StoreError(EvalkitError):
    """A file that evalkit keeps can't be opened or written."""


class GateError(EvalkitError, AssertionError):
    """A gate did not pass."""


class EvalkitWarning(UserWarning):
    """Something was left out or assumed, and the result is still usable."""
