"""Sorts a server's errors into: try again, give up on this call, and stop the run."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from evalkit.errors import ModelError
from evalkit.models.providers import Endpoint
from evalkit.models.reply import BadInput, CallFailed, TransientFailure
from evalkit.secrets import redact

LONGEST_WAIT = 120

_NO_BALANCE = re.compile(
    r"insufficient.(quota|balance|credits)|credit.balance|(spend|usage).limit(?!.per.(minute|second))"
    r"|AccountOverdue|Arrearage|余额不足|欠费",
    re.I,
)
_BAD_KEY = re.compile(r"api.?key.(is.)?(not.valid|invalid|expired)|invalid.api.?key", re.I)
_NO_MODEL = re.compile(
    r"model.not.(found|exist)|not a valid model|(unknown|invalid).model|DeploymentNotFound"
    r"|model \S+ (does not exist|not found)",
    re.I,
)
_THIS_INPUT = re.compile(
    r"context.(length|size|window)|too.long|content.filter|moderation|flagged|sensitive"
    r"|(schema|grammar).is.too|too.many.properties|enum.values",  # a long trace has many parts
    re.I,
)
_BAD_SETTING = re.compile(
    r"(unsupported|unknown|unrecognized).(parameter|value|field|name|request)|extra inputs"
    r"|response_format|json_schema|output_config|temperature|top_p|logprobs"
    r"|max_(completion_)?tokens",
    re.I,
)
_STATUS_OF_TYPE = {"authentication_error": 401, "invalid_request_error": 400}


def error_in(body: Any) -> Any:
    """The error that a body reports, which some servers send with status 200."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    return body.get("error") or (error_in(choices) if isinstance(choices, list) else None)


def fault(
    endpoint: Endpoint, model: str, status: int, headers: Mapping[str, str], error: Any
) -> Exception:
    """The exception for a response with this status and error (parsed, or the body's text)."""
    details = error if isinstance(error, dict) else {}
    if status == 200:
        code = str(details.get("code"))
        http_like = re.fullmatch(r"[45]\d\d", code)
        status = int(code) if http_like else _STATUS_OF_TYPE.get(str(details.get("type")), 500)
    everything = json.dumps(error, ensure_ascii=False)[:5000]
    message = " ".join(redact(str(details.get("message") or error)[:5000]).split())[:400]
    said = f"HTTP {status}: {message}".rstrip(": .。") + "."

    def stop(problem: str, advice: str) -> ModelError:
        return ModelError(f"{problem} ({model} at {endpoint.url}). {said} {advice}")

    # First, because such an error may quote the trace, whatever that says.
    if status in (400, 403, 413, 422) and _THIS_INPUT.search(everything):
        return BadInput(said)
    if status == 402 or _NO_BALANCE.search(everything):
        return stop("The account has no balance left", "Add credit, then run again.")
    if status == 401 or _BAD_KEY.search(everything):
        return stop("The key was not accepted", endpoint.key_advice())
    if status in (404, 405) or (status < 500 and _NO_MODEL.search(everything)):
        return stop("The server does not know this model", "Check its name and `base_url`.")
    if status < 400:
        return stop("The server redirects, which is not followed", "Correct `base_url`.")
    retry = headers.get("x-should-retry")
    if retry == "true" or (retry != "false" and (status in (408, 409, 429) or status >= 500)):
        wait = retry_after(headers)
        if wait is not None and wait > LONGEST_WAIT:
            return CallFailed(
                f"{said} The server asks for a wait of {wait:,.0f} s; run again then."
            )
        return TransientFailure(said, wait)
    if status == 403:
        return stop("Access was denied", endpoint.key_advice())
    if status in (400, 422) and _BAD_SETTING.search(everything):
        advice = "Change that option, or pass it as None to leave it out."
        return stop("The server rejects a setting", advice)
    return BadInput(said)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says so readably."""
    for name, seconds in (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    ):
        try:
            wait = float(seconds(headers[name]))
        except (KeyError, ValueError):
            continue
        if math.isfinite(wait):
            return max(wait, 0)
    return None
