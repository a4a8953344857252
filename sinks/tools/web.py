"""Tools that go over HTTP: a tenant's own, and texts."""

import asyncio
import json
from contextlib import suppress
from urllib.parse import quote

import httpx

from backbone.tools import PLACEHOLDER, HttpTool, secret
from sinks.tools.outcome import Job, Outcome, failed, in_doubt
from sinks.twilio import Twilio

MAX_RESPONSE_BYTES = 256 * 1024
_LONGEST_VALUE = 300
_BUSY_PAUSE_SECONDS = 0.5


async def call_endpoint(http: httpx.AsyncClient, job: Job, tool: HttpTool) -> Outcome:
    in_url = set(PLACEHOLDER.findall(tool.url))
    # No quoting keeps ".." from climbing out of a path.
    if any(not job.arguments[name].strip(".") for name in in_url):
        return failed("bad_arguments")
    url = httpx.URL(PLACEHOLDER.sub(lambda name: quote(job.arguments[name[1]], safe=""), tool.url))
    method = tool.method or ("POST" if tool.writes else "GET")
    if method == "GET" and (rest := {k: v for k, v in job.arguments.items() if k not in in_url}):
        url = url.copy_merge_params(rest)
    headers = {name: secret(variable) for name, variable in tool.headers_from.items()}
    headers |= {"Idempotency-Key": job.idempotency_key, "Accept-Encoding": "identity"}
    body = None if method == "GET" else dict(job.arguments)
    async with (
        asyncio.timeout(tool.timeout_seconds),
        http.stream(method, url, headers=headers, json=body, timeout=None) as response,
    ):
        if not response.is_success:
            return _refusal(job, response)
        return Outcome("done", {"values": _values(await _json(response), tool)})


def _refusal(job: Job, response: httpx.Response) -> Outcome:
    cause = "not_found" if response.status_code == 404 else f"http_{response.status_code}"
    return failed(cause) if response.is_client_error else in_doubt(job, cause)


async def _json(response: httpx.Response) -> object:
    content = b""
    async for piece in response.aiter_raw():
        if len(content := content + piece) > MAX_RESPONSE_BYTES:
            return None
    with suppress(ValueError, RecursionError):
        return json.loads(content)
    return None


def _values(document: object, tool: HttpTool) -> dict[str, str]:
    """Only what will be said is kept, so the rest of the tenant's record reaches no topic."""
    values = {}
    for path in PLACEHOLDER.findall(tool.say):
        value = document
        for step in path.split("."):
            members = dict(enumerate(value)) if isinstance(value, list) else value
            key = int(step) if isinstance(value, list) and step.isdecimal() else step
            value = members.get(key) if isinstance(members, dict) else None
        if isinstance(value, str | int | float):
            text = "".join(filter(str.isprintable, " ".join(str(value).split())))
            values[path] = text[:_LONGEST_VALUE]
    return values


async def text_link(http: httpx.AsyncClient, twilio: Twilio, job: Job) -> Outcome:
    number, settings = job.request.route.parties.caller_number, job.agent.settings
    if not number or not number.startswith("+"):
        return failed("no_number")
    body = f"{settings.name}: {settings.tools.links[job.arguments['link']]}"
    response = await twilio.text(http, number, body)
    # Twilio never acts on a request that it answers with 429.
    if response.status_code == 429:
        await asyncio.sleep(_BUSY_PAUSE_SECONDS)
        response = await twilio.text(http, number, body)
    if response.status_code == 404:
        return failed("http_404")
    return Outcome("done") if response.is_success else _refusal(job, response)
