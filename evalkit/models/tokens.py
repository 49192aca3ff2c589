"""Token counts without a tokenizer: a fair guess, and a floor that exposes a shortened prompt."""

import re

_PIECES = re.compile(r"[A-Za-z0-9]+|[\u3040-\u9fff\uac00-\ud7af]{1,3}")
_SMALLEST_CONTEXT = 512


def guess_tokens(text: str) -> int:
    """About four ASCII characters to a token, and three tokens to four Chinese characters."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return (len(text) + extra_bytes) // 4 + 1


def was_shortened(prompt: str, tokens_read: int, self_hosted: bool) -> bool:
    """Whether a server that reports reading `tokens_read` must have dropped part of `prompt`."""
    guess = guess_tokens(prompt)
    if guess < max(_SMALLEST_CONTEXT, tokens_read * 1.05):
        return False
    # A count that just fills a usual context size gives away a cut too small for the floor.
    window = 1 << (tokens_read - 1).bit_length()
    if self_hosted and window >= 2048 and window - tokens_read <= 1:
        return True
    floor = len(_PIECES.findall(prompt))
    return floor >= _SMALLEST_CONTEXT and tokens_read < floor * 0.9
