"""Which installed fonts can draw a figure's text."""

import warnings
from contextlib import suppress
from functools import cache

import regex
from matplotlib import font_manager
from matplotlib.text import Text

from evalkit.errors import EvalkitWarning

BASE = "DejaVu Sans"
# Ships with matplotlib. Naming it draws placeholders without one warning for each character.
_PLACEHOLDERS = "Last Resort High-Efficiency"
_CJK_TEXT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u3000-\u303f\uff00-\uffef]")
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Source Han Sans CN",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Noto Sans CJK JP",
    "Heiti TC",
    "Arial Unicode MS",
    "Droid Sans Fallback",
)


def fit_font(text: Text) -> None:
    """Add a font that has the text's Chinese, Japanese or Korean characters, if it holds any."""
    if not _CJK_TEXT.search(text.get_text()):
        return
    font = _cjk_font()
    text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), font])])
    if not _has_bold(font):
        text.set_fontweight("normal")


@cache
def _has_bold(name: str) -> bool:
    fonts = font_manager.fontManager.ttflist
    return any(font.name == name and font.weight in (700, "bold") for font in fonts)


@cache
def _cjk_font() -> str:
    if font := _first_listed():
        return font
    # matplotlib lists fonts once, so it misses any that were installed after its first run.
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for path in set(font_manager.findSystemFonts()) - listed:
        with suppress(OSError, RuntimeError):
            font_manager.fontManager.addfont(path)
    if font := _first_listed():
        return font
    warnings.warn(
        "No installed font has Chinese, Japanese or Korean characters, so plots show boxes in "
        "their place. Install Noto Sans CJK (on Debian or Ubuntu: apt install fonts-noto-cjk) "
        "and restart Python.",
        EvalkitWarning,
        stacklevel=2,
    )
    return _PLACEHOLDERS


def _first_listed() -> str | None:
    listed = set(font_manager.get_font_names())
    return next((name for name in _CJK_FONTS if name in listed), None)
