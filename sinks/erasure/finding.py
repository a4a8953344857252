"""Which calls are a caller's, as the log, the tables and the spools know them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from phonenumbers import MatchType, is_number_match, normalize_digits_only
from sqlalchemy import Text, cast, select
from sqlalchemy.ext.asyncio import AsyncEngine

from backbone import topics
from backbone.bus import Bus
from backbone.database import outages
from backbone.errors import CallstreamError, Outage
from backbone.records import AmiEvent, DeadLetter, Record, Reply, SessionEvent
from backbone.tables import calls, conversations
from sinks.erasure import spools

_NUMBER = re.compile(r"(tel:)?[+(]*\d[\d\s().\-‐-―/]{1,40}")
_DIALLING_ABROAD = re.compile(r"^(00|011)(?=(\D*\d){11})")
# A record that lacks a number's last digits need not be decoded.
_TAIL = 4
_NAMING = (*topics.CALL_HISTORY, topics.SESSION_STATE, topics.TURN_REQUESTS, topics.DEAD_LETTERS)
_BY_NAME = {topic.name: topic for topic in topics.ALL}


@dataclass
class Search:
    """Gathers the calls that came from a number, or that gave it as the one to ring back."""

    number: str
    _full_forms: set[str] = field(default_factory=set)
    _sure: set[str] = field(default_factory=set)
    # Asterisk's own spelling has no country, so it counts unless the call's E.164 form differs.
    _as_dialled: set[str] = field(default_factory=set)
    _others: set[str] = field(default_factory=set)
    # An operator's consultation names the caller, and is merged into the caller's call.
    _mentioning: set[str] = field(default_factory=set)
    _merged: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.number = self.number.strip()
        if not _NUMBER.fullmatch(self.number):
            raise CallstreamError("--caller needs a telephone number, such as +14155550100.")
        self.tail = normalize_digits_only(self.number)[-_TAIL:]

    @property
    def call_ids(self) -> set[str]:
        if len(self._full_forms) > 1:
            forms = " or ".join(sorted(self._full_forms))
            raise CallstreamError(f"That may be {forms}. Give the number with its country code.")
        return self._sure | (self._as_dialled - self._others) | (self._mentioning & self._merged)

    def note_number(self, call_id: str, number: str | None) -> None:
        if number and self._matches(number):
            self._sure.add(call_id)
            if number.startswith("+"):
                self._full_forms.add(f"+{normalize_digits_only(number)}")
        elif number and number.startswith("+") and number.endswith(self.tail):
            self._others.add(call_id)

    def note_headers(self, call_id: str, headers: Mapping[str, str]) -> None:
        own = headers.get("Uniqueid") == call_id and "CallerIDNum"
        for name, value in headers.items():
            if name.endswith("Num") and self._matches(value):
                (self._as_dialled if name == own else self._mentioning).add(call_id)

    def note_end(self, call_id: str, cause: str | None) -> None:
        if cause == "merged":
            self._merged.add(call_id)

    def note(self, record: Record) -> None:
        call_id = topics.call_of(record.key)
        if isinstance(record, AmiEvent):
            self.note_headers(call_id, record.fields)
        elif isinstance(record, SessionEvent) and record.kind == "ended":
            self.note_end(call_id, record.detail)
        holder = record.request if isinstance(record, Reply) else record
        route = getattr(holder, "route", None)
        for place in (record, getattr(record, "parties", None), route and route.parties):
            self.note_number(call_id, getattr(place, "caller_number", None))
        if call := getattr(record, "call", None):
            with suppress(ValueError, AttributeError):
                self.note_number(call_id, json.loads(call.arguments_json).get("phone"))

    def _matches(self, number: str) -> bool:
        if not normalize_digits_only(number).endswith(self.tail):
            return False
        # A national spelling is read by the rules of the other number's country.
        match = is_number_match(_with_plus(number), _with_plus(self.number))
        return match in (MatchType.EXACT_MATCH, MatchType.NSN_MATCH)


def _with_plus(number: str) -> str:
    return _DIALLING_ABROAD.sub("+", number)


async def calls_of(number: str, bus: Bus, engine: AsyncEngine) -> set[str]:
    search = Search(number)
    await _search_tables(search, engine)
    for message in spools.messages(bus.settings.home):
        await _search_value(search, bus, message.topic, message.value)
    async for messages in bus.read_raw(_NAMING):
        for one in messages:
            await _search_value(search, bus, bus.topic(one.topic).name, one.value)
    return search.call_ids


async def _search_value(search: Search, bus: Bus, topic: str, value: bytes | None) -> None:
    if not value or not (
        search.tail.encode() in value or b"merged" in value or b'"phone"' in value
    ):
        return
    try:
        record = await bus.codec.decode(_BY_NAME[topic], value)
    except Outage:
        raise
    except Exception:
        # It names no caller that we can read. If its call is found, it is erased by its key.
        return
    search.note(record)
    if isinstance(record, DeadLetter):
        await _search_value(search, bus, record.topic, record.original_value)


async def _search_tables(search: Search, engine: AsyncEngine) -> None:
    logs, events, turns = calls.call_logs.c, calls.voice_events.c, conversations.ai_turns.c
    phone = turns.payload_json["arguments"]["phone"].astext
    callers = select(logs.call_id, logs.caller_number).where(
        logs.caller_number.endswith(search.tail)
    )
    given = select(turns.call_id, phone).where(turns.kind == "tool", phone.is_not(None))
    headers = select(events.call_id, events.payload_json).where(
        events.source == "asterisk", cast(events.payload_json, Text).contains(f'{search.tail}"')
    )
    cause = events.payload_json["detail"].astext
    ends = select(events.call_id, cause).where(events.event_type == "ended", cause == "merged")
    with outages():
        async with engine.connect() as connection:
            for query in (callers, given):
                for call_id, number in await connection.execute(query):
                    search.note_number(call_id, number)
            for call_id, payload in await connection.execute(headers):
                search.note_headers(call_id, payload)
            for call_id, detail in await connection.execute(ends):
                search.note_end(call_id, detail)
