"""What the widgets share: Python holds the state and renders it; the browser only shows it."""

from importlib.resources import files
from typing import Any, ClassVar

import traitlets
from anywidget import AnyWidget

from evalkit.errors import EvalkitError
from evalkit.widgets.rendering import CSS, standalone, templates, without_trace_text


class View(AnyWidget):
    """A subclass names its template, fills it in `_context`, and has an `_on_X` for each action."""

    _esm = (files(__package__) / "view.js").read_text(encoding="utf-8")
    _css = CSS
    _template: ClassVar[str]
    # All that the browser is sent. `turn` makes each reply a change, so that it is acknowledged.
    page = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        self._turn, self._body = 0, self._render(live=True)
        super().__init__(page=self._page())
        self.on_msg(lambda _, message, __: self._receive(message))

    def still(self, *, text: bool = True) -> str:
        """This view as HTML that needs no kernel. `text=False` leaves out all trace text."""
        html = standalone(self._render(live=False))
        return html if text else without_trace_text(html)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**data, "text/html": self.still()}, metadata

    def _context(self, live: bool) -> dict[str, Any]:
        raise NotImplementedError

    def _handle(self, message: dict[str, Any]) -> None:
        getattr(self, f"_on_{message['action']}")(message.get("value"))

    def _receive(self, message: dict[str, Any]) -> None:
        problem = "That didn't work. The notebook's log console has the error."
        try:
            self._handle(message)
            problem = ""
        except (EvalkitError, OSError) as error:
            problem = str(error)
        finally:
            self._refresh(problem)

    def _refresh(self, problem: str = "") -> None:
        try:
            self._body = self._render(live=True)
        except EvalkitError as error:  # the last good view stays, so that the user can try again
            problem = problem or str(error)
        finally:
            self.page = self._page(problem)

    def _page(self, problem: str = "") -> dict[str, Any]:
        self._turn += 1
        html = templates().get_template("page.html").render(problem=problem, body=self._body)
        return {"html": html, "turn": self._turn}

    def _render(self, *, live: bool) -> str:
        return templates().get_template(self._template).render(live=live, **self._context(live))
