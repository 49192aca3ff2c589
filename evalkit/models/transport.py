"""Posts JSON over kept-alive connections. Used on the request loop."""

import os
import ssl
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec

from evalkit.errors import ArgumentError, ModelError
from evalkit.models.faults import error_in, fault
from evalkit.models.providers import Endpoint
from evalkit.models.reply import BadInput, CallFailed, TransientFailure, Unreachable
from evalkit.secrets import redact

T = TypeVar("T")

_LARGEST_RESPONSE = 64 * 2**20
_TIMEOUTS = {"timeout": {"connect": 15.0}}  # the caller bounds the call as a whole
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

# One connection to a pool, since httpcore rescans a whole pool for every request.
_idle: defaultdict[tuple[int, str], list[httpx.AsyncHTTPTransport]] = defaultdict(list)
_parsed = lru_cache(maxsize=64)(httpx.URL)


async def post(endpoint: Endpoint, path: str, body: dict[str, Any], read: Callable[[Any], T]) -> T:
    """Send `body`, and return what `read` makes of the JSON that comes back."""
    try:
        url = _parsed(endpoint.address(path))
    except httpx.InvalidURL as error:
        raise ArgumentError(f"`base_url` is not a usable address: {error}") from None
    try:
        sent = msgspec.json.encode(body)
    except (TypeError, UnicodeError) as error:
        raise BadInput(f"The request can't be written as JSON: {error}.") from None
    request = httpx.Request(
        "POST", url, headers=endpoint.headers(), content=sent, extensions=_TIMEOUTS
    )
    response, content = await _exchange(endpoint, request)
    try:
        answer = msgspec.json.decode(content)
    except (ValueError, RecursionError):
        answer = None
    problem = error_in(answer)
    if response.status_code == 200 and not problem:
        try:
            return read(answer)
        except (LookupError, TypeError, AttributeError, ValueError):
            if answer is None and "html" in response.headers.get("content-type", ""):
                raise ModelError(f"{endpoint.url} gives a web page. Check `base_url`.") from None
            raise TransientFailure(f"Not a reply of this API: {_start(content)}") from None
    problem = problem or answer or _start(content)
    raise fault(endpoint, body["model"], response.status_code, response.headers, problem)


async def _exchange(endpoint: Endpoint, request: httpx.Request) -> tuple[httpx.Response, bytearray]:
    idle = _idle[os.getpid(), endpoint.url]
    connection = idle.pop() if idle else _connection(request.url)
    content = bytearray()
    try:
        try:
            response = await connection.handle_async_request(request)
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > _LARGEST_RESPONSE:
                    raise CallFailed(f"The response is over {_LARGEST_RESPONSE >> 20} MB.")
        except BaseException:
            await connection.aclose()
            raise
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise Unreachable(f"Can't connect to {endpoint.url}: {_words(error)}.") from None
    except (httpx.RequestError, OSError) as error:
        raise TransientFailure(f"The connection broke: {_words(error)}.") from None
    idle.append(connection)
    return response, content


def _connection(url: httpx.URL) -> httpx.AsyncHTTPTransport:
    proxy = None
    if url.host not in _LOOPBACK and not proxy_bypass(url.host):
        proxies = getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        return httpx.AsyncHTTPTransport(verify=_certificates(), proxy=proxy)
    except (ImportError, ValueError):
        raise ModelError(
            "The proxy set in the environment can't be used. Give an http:// proxy in "
            "HTTPS_PROXY or, for a socks5:// one, install the package socksio."
        ) from None


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _start(content: bytearray) -> str:
    return redact(content[:5000].decode(errors="replace"))[:400]


def _words(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
