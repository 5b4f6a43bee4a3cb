"""`ChatModel`: its settings, and one HTTP exchange."""

import asyncio
import io
import os
import re
from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from remit.contracts.errors import ModelError, UsageError
from remit.contracts.messages import Reply, Request
from remit.models.catalog import Listing
from remit.models.chat.decode import EventStream, ReplyBuilder, parse
from remit.models.chat.encode import Encoder
from remit.models.failures import provider_error, with_retries
from remit.models.per_loop import PerLoop

MAX_REPLY_BYTES = 64 << 20  # a stream spends some 300 bytes on each token
_LARGE_BODY = 1 << 20
_LINGER = 0.25


class ChatModel:
    """A model on any Chat Completions server. One instance serves every thread and event loop, and needs no closing.

    Args:
        name: The model, as the server names it.
        base_url: The address that `/chat/completions` follows, such as `http://localhost:8000/v1`.
        api_key: Sent as a bearer token.
        temperature: Left to the server unless given.
        max_tokens: The longest reply.
        window: The most tokens that a request may hold. Known already for the models of well-known providers.
        prices: US dollars a million tokens: `input`, `output`, and optionally `cached` and `cache_write`.
        headers: More HTTP headers.
        extra_body: More fields for each request. A value of None removes a field.
        timeout: Seconds for one whole attempt.
        connect_timeout: Seconds to connect.
        idle_timeout: Seconds for which a stream may be silent.
        retries: How often to try again after a rate limit, a server error or a lost connection.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str,
        api_key: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        window: int | None = None,
        prices: Mapping[str, float] | None = None,
        headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        timeout: float = 600,
        connect_timeout: float = 10,
        idle_timeout: float = 180,
        retries: int = 3,
    ) -> None:
        if min(timeout, connect_timeout, idle_timeout) <= 0 or retries < 0:
            raise UsageError("Time-outs must be above zero, and retries zero or more.")
        self.name = name
        url = _endpoint(base_url)
        self._url, self._host = url.with_user(None), url.host or ""
        self._label = f"{name} at {self._url.origin()}"
        api_key = (api_key or "").strip()
        all_headers = _headers(url, api_key, headers or {})
        self._secrets = [api_key, url.password or "", *_long([*url.query.values(), *(headers or {}).values()])]

        # OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores its replacement.
        on_openai = self._host.endswith(("api.openai.com", ".openai.azure.com"))
        limit = "max_completion_tokens" if on_openai else "max_tokens"
        settings = {"model": name, "temperature": temperature, limit: max_tokens, **(extra_body or {})}
        self._encoder = Encoder(settings, self._host)
        self._listing = Listing(name, str(self._url), prices)
        self._window, self._max_tokens, self._retries = window, max_tokens, retries

        self._idle = idle_timeout
        # An unstreamed reply is silent until it is complete, so only a stream can be idle.
        self._timeout = aiohttp.ClientTimeout(total=timeout, sock_connect=connect_timeout)
        self._stream_timeout = aiohttp.ClientTimeout(total=timeout, sock_connect=connect_timeout, sock_read=self._idle)
        self._sessions = PerLoop(partial(_session, all_headers, _proxy(self._url)), aiohttp.ClientSession.close)

    def __repr__(self) -> str:
        return f"<ChatModel {self._label}>"

    @cached_property
    def window(self) -> int | None:
        return self._window or self._listing.window(self._max_tokens)

    async def complete(self, request: Request) -> Reply:
        reply = await with_retries(
            self._attempt, request, retries=self._retries, label=self._label, secrets=self._secrets
        )
        reply.usage = self._listing.priced(reply.usage)
        return reply

    async def _attempt(self, request: Request) -> Reply:
        body = self._encoder.encode(request)
        session = await self._sessions.get()
        try:
            async with session.post(
                self._url,
                data=body if len(body) < _LARGE_BODY else io.BytesIO(body),
                timeout=self._stream_timeout if request.on_text else self._timeout,
                allow_redirects=False,
            ) as response:
                return await self._read(response, ReplyBuilder(self._host, request.on_text))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "os_error", "timed out")
            raise ModelError(f"cannot connect ({cause}). Is the server running?", "unavailable") from None
        except TimeoutError:
            raise ModelError("timed out waiting for the reply", "unavailable") from None
        except aiohttp.ClientError as error:
            # The text of a response error holds the proxy's address, password and all.
            cause = error.message if isinstance(error, aiohttp.ClientResponseError) else error
            raise ModelError(f"the connection failed: {cause}", "unavailable") from None

    async def _read(self, response: aiohttp.ClientResponse, builder: ReplyBuilder) -> Reply:
        succeeded = response.status < 300
        if succeeded and "text/event-stream" in response.headers.get("Content-Type", "").lower():
            stream = EventStream(builder)
            while not stream.done and (chunk := await self._next_chunk(response)):
                stream.feed(chunk)
            stream.end()
            await _drain(response)
        else:
            body = bytearray()
            while chunk := await self._next_chunk(response):
                body += chunk
            if response.status == 404:  # often a base URL without its /v1
                raise ModelError(f"{self._url.path}: {provider_error(404, parse(body))}")
            if not succeeded:
                raise provider_error(response.status, parse(body), response.headers)
            builder.add_whole(parse(body))
        return builder.reply()

    async def _next_chunk(self, response: aiohttp.ClientResponse) -> bytes:
        content = response.content
        if content.is_eof():  # usual for a whole reply, and it spares a timer
            chunk = content.read_nowait()
        else:
            async with asyncio.timeout(self._idle):
                chunk = await content.readany()
        if chunk and content.total_bytes > MAX_REPLY_BYTES:
            raise ModelError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        return chunk


async def _drain(response: aiohttp.ClientResponse) -> None:
    """Give a finished stream a moment to end, since only then can its connection be used again."""
    if not response.content.is_eof():
        try:
            async with asyncio.timeout(_LINGER):
                await response.content.wait_eof()
        except (TimeoutError, aiohttp.ClientError):
            response.close()


def _endpoint(base_url: str) -> URL:
    try:
        url = URL(base_url.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("The model's base URL must look like http://localhost:8000/v1 or https://host/v1.")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    return url.with_path(f"{path}/chat/completions").with_query(url.query)


def _headers(url: URL, api_key: str, extra: Mapping[str, str]) -> dict[str, str]:
    headers = {"content-type": "application/json", "user-agent": "remit"}
    if api_key:
        headers["authorization"] = f"Bearer {api_key}"
    elif url.user:
        headers["authorization"] = "Basic " + b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
    headers |= {name.lower(): value for name, value in extra.items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+: [ -~]*", f"{name}: {value}", re.ASCII):
            raise UsageError(f"The header {name!r} holds a line break or a character outside ASCII. Check the API key.")
    return headers


def _long(values: list[str]) -> list[str]:
    """The words that are long enough to be credentials."""
    return [word for value in values for word in value.split() if len(word) >= 12]


def _proxy(url: URL) -> str | None:
    """Read once: aiohttp's `trust_env` would visit a thread and the disk on every call."""
    if url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.raw_authority):
        return None
    proxy = getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _session(headers: dict[str, str], proxy: str | None) -> aiohttp.ClientSession:
    # Calls wait for a connection rather than use up the file descriptors that the journal and tools need.
    descriptors = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 0
    connector = aiohttp.TCPConnector(limit=max(0, descriptors * 3 // 4))
    return aiohttp.ClientSession(connector=connector, headers=headers, proxy=proxy, cookie_jar=aiohttp.DummyCookieJar())
