"""The options for reading files that several commands share."""

from typing import Annotated, Literal

from typer import Option

Column = Annotated[list[str] | None, Option(help="OURS=THEIRS: maps a column.")]
Encoding = Annotated[str | None, Option(help="The text's encoding, if not UTF-8.")]
OnError = Annotated[Literal["raise", "skip"], Option(help="`skip` leaves out broken records.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
ToolError = Annotated[str | None, Option(help="A pattern for failed tool results.")]
