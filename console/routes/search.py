"""Searching stored calls."""

import re
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy import ColumnElement, select, text, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from backbone.records import HandoffCode, Outcome
from backbone.tables.calls import call_logs
from backbone.tables.conversations import mentions, segments
from console.access import audit
from console.calls import Call, view_of
from console.context import App, Supervisor, of_tenant
from console.paging import Page, Paged

router = APIRouter(tags=["stored calls"])

_CALL_ID = re.compile(r"[\w-]*\d{9,}\.\d+")
_PHONE_NUMBER = re.compile(r"\+?[0-9 ().-]{4,}")


class Found(Call):
    match: str | None = Field(description="The first utterance that holds the words.")


@router.get("/calls")
async def search(
    console: App,
    account: Supervisor,
    paging: Paged,
    q: Annotated[
        str,
        Query(
            max_length=200,
            description='Words of one utterance ("a phrase", or, -not), a number or a call\'s id.',
        ),
    ] = "",
    outcome: Outcome | None = None,
    urgency: Literal["low", "normal", "urgent", "emergency"] | None = None,
    reason: HandoffCode | None = None,
    tenant: str | None = None,
) -> Page[Found]:
    """Newest first."""
    call, words = call_logs.c, q.strip()
    wanted = {call.outcome: outcome, call.urgency: urgency, call.handoff_code: reason}
    query = select(call_logs).where(
        of_tenant(account, call.tenant, tenant),
        *(column == value for column, value in wanted.items() if value),
    )
    async with console.db() as db:
        # The best plan depends on how common the words are, so none may be kept.
        await db.execute(text("SET LOCAL plan_cache_mode = force_custom_plan"))
        if words:
            await audit.note_visit(db, account.name, "search", "")
            query = query.where(_matching(words))
        rows, cursor = await paging.fetch(db, query, call.started_at, call.call_id)
        matches = await _first_matches(db, [row.call_id for row in rows], words) if words else {}
    found = [Found.of(view_of(row), match=matches.get(row.call_id)) for row in rows]
    return Page(items=found, next=cursor)


def _matching(words: str) -> ColumnElement[bool]:
    call = call_logs.c
    if _CALL_ID.fullmatch(words):
        return call.call_id == words
    calls: Any = select(segments.c.call_id).where(mentions(words))
    if _PHONE_NUMBER.fullmatch(words) and (digits := re.sub(r"\D", "", words)):
        other = call_logs.alias()
        # The last ten digits, since people write the country and trunk prefixes in many ways.
        dialled = other.c.caller_number.contains(digits[-10:])
        calls = union_all(calls, select(other.c.call_id).where(dialled))
    return call.call_id.in_(calls)


async def _first_matches(db: AsyncConnection, call_ids: list[str], words: str) -> dict[str, str]:
    # As a column, so that the few calls' segments are read rather than every match in the index.
    query = (
        select(segments.c.call_id, segments.c.text, mentions(words))
        .where(segments.c.call_id.in_(call_ids))
        .order_by(segments.c.epoch.desc(), segments.c.sequence_no.desc())
    )
    return {call_id: said for call_id, said, matches in await db.execute(query) if matches}
