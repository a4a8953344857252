"""Who gets in, and what they reach."""

import asyncio
import json
import re
import stat
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from backbone.records import BookingsReply, derived_id, now, topics
from backbone.session import fold, view_of
from backbone.storage import database
from backbone.storage.tables import access
from console.access import accounts, first_admin, sessions
from console.routes.pages import PAGE
from sinks.postgres import dialling
from tests.console.bad_values import server_errors
from tests.console.rig import PASSWORD, events, new_call
from tests.outbound.asking import request
from tests.projections.rig import callstream, entries, start
from tests.waiting import running

SEEN = {"id": "a", "start": "2027-01-04T11:00"}
BODIES = {
    "transfer": {"queue": "bank"},
    "timeline": {"action": "crm.opened"},
    "status": {"status": "closed"},
    "assign": {"assignee": "desk"},
    "turns": {"text": "Hello"},
    "outbound-calls": {"agent": "northwind", "calls": [{"number": "+13035550142"}]},
    "trials": {"agent": "northwind"},
    "free-times": {"appointment": SEEN, "date": "2027-01-05"},
    "move": {"appointment": SEEN, "date": "2027-01-05", "time": "11:00"},
    "cancel": {"appointment": SEEN},
    "accounts": {"name": "new-desk", "role": "operator", "tenants": ["northwind"]},
    "{account_name}": {"role": "operator", "tenants": ["volna"]},
}
# These need the preview service, so tests/improving walks them for tenants and roles.
IMPROVING = "improving an agent"
# These name no call or tenant.
PLAIN = {"/audit", "/dialling"}
OWN_ACCOUNT = {"/session", "/me", "/me/password"}


@pytest.fixture(autouse=True)
async def _no_bookings(rig):
    """In the place of the tools service, which would also run the scripted calls' tools."""

    async def answer(tail):
        async for batch in tail:
            for entry in batch:
                rig.bus.send(BookingsReply(call_id=entry.call_id, id="r", at=now(), status="done"))

    async with rig.bus.tail([topics.BOOKINGS_REQUESTS]) as tail, running(answer(tail)):
        yield


async def routes(client, without=None):
    paths = (await client.get("/openapi.json")).json()["paths"]
    return [
        (method.upper(), path)
        for path, methods in paths.items()
        for method, route in methods.items()
        if route["tags"] != [without]
    ]


async def a_call_with_everything(rig):
    """A call of the bank's, and the values that lead to it from every route."""
    call = new_call().greet().ask().tool("take_message", message="Ring back").hand_off()
    await rig.store(call.end())
    asked = request().model_copy(update={"tenant": "northwind"})
    await dialling.store(rig.engine, entries([asked]))
    name = f"{call.id}-1.wav"
    (rig.stack.settings().recordings / name).write_bytes(b"RIFF")
    return call, {
        "call_id": call.id,
        "interaction_id": derived_id("int", call.id),
        "customer_id": view_of(fold(call.records)).customer_id,
        "item_id": derived_id("wrk", f"{call.id}/2-0"),
        "name": name,
        "request_id": asked.request_id,
        "trial_id": "try-0",
        "turn": 1,
        "agent_id": "northwind",
        "account_name": (await rig.user()).name,
    }


async def ask(client, method, path, ids, **params):
    body = BODIES.get(path.rpartition("/")[2]) if method != "GET" else None
    async with client.stream(method, path.format(**ids), json=body, params=params) as response:
        if path == "/stream" and response.is_success:
            async for name, data in events(response):
                if name == "snapshot":
                    return response.status_code, json.dumps(data)
        return response.status_code, (await response.aread()).decode()


async def test_no_route_answers_without_a_sign_in(rig):
    _, ids = await a_call_with_everything(rig)
    documented = await routes(await rig.program())
    files = [("GET", f"/{file.relative_to(PAGE)}") for file in (PAGE / "app").rglob("*.*")]
    others = [("GET", path) for path in ("/openapi.json", "/docs", "/metrics", "/operator.html")]
    assert len(documented) > 25 and len(files) > 20
    for headers in ({}, {"Authorization": "Bearer cs_wrong"}, {"Authorization": "Bearer"}):
        stranger = await rig.client(headers=headers)
        for method, path in {*documented, *files, *others} - {("POST", "/session")}:
            assert (await ask(stranger, method, path, ids))[0] == 401, (method, path)
    assert (await stranger.get("/public/%2e%2e/app/main.js")).status_code == 404
    assert (await stranger.get("/operator")).headers["Location"] == "/sign-in"
    assert (await stranger.get("/healthz")).status_code == 200


async def test_no_route_shows_or_touches_another_tenants_call(rig):
    call, ids = await a_call_with_everything(rig)
    ended = new_call().greet().exchange("Do you sell yachts?", "No.", unanswered=True).end()
    await rig.store(ended, live := new_call().greet().hand_off())
    own, other = await rig.program("admin"), await rig.program("admin", ("volna",))
    walk = [route for route in await routes(own, IMPROVING) if route[1] not in OWN_ACCOUNT]
    telltales = (call.id, ended.id, live.id, call.parties.caller_number, "northwind", "yachts")
    # The ids are right, so each 404 below is the tenant's doing.
    for method, path in walk:
        if method == "GET":
            status, text = await ask(own, method, path, ids)
            assert status == 200, path
            assert "{" in path or any(word in text for word in telltales) or path in PLAIN, path
    for method, path in walk:
        for which, params in (({}, {}), ({"call_id": live.id}, {"tenant": "northwind"})):
            status, text = await ask(other, method, path, ids | which, **params)
            hidden = 404 if "{" in path or method != "GET" else 200
            assert status == (403 if (method, path) == ("POST", "/accounts") else hidden), path
            assert not any(word in text for word in telltales), (method, path)
    for each in (call, live):
        written = await rig.bus.read_call(each.id, [topics.OPERATOR_ACTIONS, topics.COMMANDS])
        assert all(record in each.records for record in written)


async def test_the_stream_carries_only_the_accounts_tenants(rig):
    client = await rig.program(tenants=("volna",))
    async with client.stream("GET", "/stream") as response:
        stream = events(response)
        await anext(stream)
        await rig.store(new_call().greet())
        await rig.store(ours := new_call("volna").greet())
        seen = []
        while ours.id not in [call["call_id"] for call in seen]:
            name, data = await anext(stream)
            seen += {"call": [data], "snapshot": data.get("calls"), "beat": []}[name]
    assert {call["tenant"] for call in seen} == {"volna"}


async def test_each_role_reaches_what_it_may_and_no_more(rig):
    _, ids = await a_call_with_everything(rig)
    supervisors = {"/calls", "/overview", "/outbound-calls", "/calls/{call_id}/recordings/{name}"}
    for role, closed in {
        "operator": {*supervisors, "/audit", "/accounts"},
        "supervisor": {"/audit", "/accounts"},
        "admin": set(),
    }.items():
        client = await rig.program(role)
        reads = [path for method, path in await routes(client, IMPROVING) if method == "GET"]
        assert {path for path in reads if (await ask(client, "GET", path, ids))[0] == 403} == closed


@pytest.mark.parametrize("end", [accounts.sign_out_everywhere, accounts.remove])
async def test_a_revoked_session_ends_its_live_stream(rig, end):
    user = await rig.user()
    client = await rig.signed_in(user)
    async with client.stream("GET", "/stream") as response:
        stream = events(response)
        await anext(stream)
        async with rig.engine.begin() as db:
            await end(db, user)
        async with asyncio.timeout(60):
            async for _ in stream:
                pass
    assert (await client.get("/me")).status_code == 401


async def test_a_copy_of_the_cookie_is_useless_after_signing_out(rig):
    client = await rig.signed_in(await rig.user())
    copy = await rig.client(cookies=dict(client.cookies))
    assert (await copy.get("/me")).status_code == 200
    await client.delete("/session")
    assert (await copy.get("/me")).status_code == 401


async def test_sessions_and_tokens_expire(rig):
    user = await rig.user()
    client = await rig.signed_in(user)
    async with rig.engine.begin() as db:
        own = access.sessions.c.name == user.name
        await db.execute(update(access.sessions).where(own).values(expires_at=now()))
    assert (await client.get("/me")).status_code == 401
    for days, status in ((-1, 401), (1, 200)):
        program = await rig.program(expires_at=now() + timedelta(days=days))
        assert (await program.get("/me")).status_code == status


async def test_guesses_at_a_password_are_limited_even_when_they_come_at_once(rig):
    user, client = await rig.user(), await rig.client()

    async def attempt(password, name=user.name, **headers):
        body = {"name": name, "password": password}
        return (await client.post("/session", json=body, headers=headers)).status_code

    statuses = await asyncio.gather(*(attempt(f"guess {n}") for n in range(9)))
    assert sorted(statuses) == [401] * sessions.PER_NAME_AND_ADDRESS + [429] * 4
    assert await attempt(PASSWORD, user.name.upper()) == 429
    assert await attempt(PASSWORD, **{"X-Forwarded-For": "192.0.2.7"}) == 429
    assert await attempt(PASSWORD, (await rig.user()).name) == 204
    async with rig.engine.begin() as db:
        await db.execute(update(access.attempts).values(at=now() - sessions.WINDOW))
    assert await attempt(PASSWORD) == 204


async def test_a_request_from_another_site_is_refused_even_with_the_cookie(rig):
    await rig.store(call := new_call().greet())
    client = await rig.signed_in(await rig.user())
    address = f"/interactions/{derived_id('int', call.id)}/escalate"
    for headers, status in [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://["}, 403),
        ({"Origin": rig.url}, 202),
        ({"Sec-Fetch-Site": "same-origin"}, 202),
    ]:
        assert (await client.post(address, headers=headers)).status_code == status, headers


async def test_the_cookie_and_every_answer_carry_their_protections(rig):
    user, client = await rig.user(), await rig.client()
    refused = await client.get("/me")
    assert "default-src 'none'" in refused.headers["Content-Security-Policy"]
    assert "unsafe" not in refused.headers["Content-Security-Policy"]
    assert refused.headers["Cache-Control"] == "no-store"
    over_tls = {"Origin": rig.url.replace("http:", "https:")}
    signed = await client.post(
        "/session", json={"name": user.name, "password": PASSWORD}, headers=over_tls
    )
    assert {"httponly", "samesite=lax", "secure"} <= set(signed.headers["Set-Cookie"].split("; "))


async def test_oversized_and_malformed_input_is_refused_without_an_echo(rig):
    client = await rig.client(headers={"Content-Type": "application/json"})

    async def chunks():
        for _ in range(17):
            yield b" " * 4096

    for content, status in [
        (b" " * 70_000, 413),
        (chunks(), 413),
        (b"[" * 30_000, 400),
        (b'{"password": "hunter2"}', 422),
        (rb'{"name": "a\u0000", "password": "hunter2"}', 422),
        (rb'{"name": "a", "password": "hunter2\ud800"}', 422),
    ]:
        response = await client.post("/session", content=content)
        assert (response.status_code, "hunter2" in response.text) == (status, False)
    program = await rig.program("supervisor")
    for address in ("/calls/a%00", "/calls?q=%00", "/calls?cursor=abc", "/calls?cursor=я"):
        assert (await program.get(address)).status_code == 400, address


async def test_no_bad_value_in_any_parameter_or_field_is_a_server_error(rig):
    _, ids = await a_call_with_everything(rig)
    client = await rig.program("admin")
    assert await server_errors(client, ids, BODIES, lambda tags: tags != [IMPROVING]) == []


async def test_changing_a_password_needs_the_old_one_and_ends_every_session(rig):
    user = await rig.user()
    here, there = await rig.signed_in(user), await rig.signed_in(user)
    for current, new, status in [
        ("wrong", "x" * 12, 403),
        (PASSWORD, "short", 400),
        (PASSWORD, "пароль из слов", 204),
    ]:
        response = await here.put("/me/password", json={"current": current, "new": new})
        assert response.status_code == status
    assert (await there.get("/me")).status_code == 401
    signed = await there.post("/session", json={"name": user.name, "password": "пароль из слов"})
    assert signed.status_code == 204


async def test_the_audit_log_says_who_did_what_and_keeps_no_mistyped_password(rig):
    call, ids = await a_call_with_everything(rig)
    user = await rig.user("supervisor")
    client = await rig.signed_in(user)
    await (await rig.client()).post("/session", json={"name": PASSWORD, "password": "x"})
    for _ in range(2):
        await client.get(f"/calls/{call.id}/recordings/{ids['name']}")
    await client.patch(f"/interactions/{ids['interaction_id']}/status", json={"status": "closed"})
    admin = await rig.program("admin", ("*",))
    first = (await admin.get("/audit", params={"limit": 2})).json()
    second = (await admin.get("/audit", params={"limit": 2, "cursor": first["next"]})).json()
    assert [
        (each["actor"], each["action"], each["subject"])
        for each in first["items"] + second["items"]
    ] == [
        (user.name, "status", call.id),
        (user.name, "recording_played", call.id),
        ("?", "sign_in_failed", "127.0.0.1"),
        (user.name, "sign_in", "127.0.0.1"),
    ]


async def test_users_and_tokens_are_managed_from_the_command_line(rig):
    settings = rig.stack.settings()
    made, token = await asyncio.gather(
        callstream(
            settings, "users", "add", "Night-Desk", "--tenant", "volna", "--extension", "1003"
        ),
        callstream(settings, "tokens", "add", "crm", "--tenant", "*", "--role", "supervisor"),
    )
    person = await rig.client()
    program = await rig.client(headers={"Authorization": f"Bearer {token['token']}"})
    await person.post("/session", json=made)
    assert (await program.get("/me")).json()["role"] == "supervisor"
    async with rig.engine.connect() as db:
        stored = str((await db.execute(select(access.accounts))).all())
    assert made["password"] not in stored and token["token"] not in stored

    async def run(*arguments):
        return (await (await start(settings, *arguments)).communicate())[1].decode()

    errors = await asyncio.gather(
        run("users", "set", "night-desk", "--role", "admin"),
        run("tokens", "remove", "crm"),
        run("users", "add", "night-desk", "--tenant", "volna"),
        run("tokens", "add", "typo", "--tenant", "volan"),
    )
    assert errors[:2] == ["", ""] and "already" in errors[2]
    assert "'volan'" in errors[3] and "northwind, riverside, volna" in errors[3]
    me = (await person.get("/me")).json()
    assert (me["role"], me["tenants"], me["extension"]) == ("admin", ["volna"], "1003")
    assert (await program.get("/me")).status_code == 401


async def test_the_first_admins_password_is_generated_and_shown_only_until_it_is_changed(settings):
    database.migrate(settings)
    admin, file = first_admin.ensure(settings), settings.home / "console-admin.json"
    assert re.fullmatch(r"(\w{5}-){3}\w{5}", admin.password)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert first_admin.ensure(settings) == admin
    async with (
        database.open_database(settings, statement_seconds=60) as engine,
        engine.begin() as db,
    ):
        await accounts.set_password(db, await accounts.named(db, "user", "admin"), PASSWORD)
    assert first_admin.ensure(settings) is None
    assert not file.exists()
