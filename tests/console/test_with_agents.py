"""The views that rest on other services: the day's appointments, and the try box."""

import socket
from datetime import timedelta

import httpx
import pytest
from aiohttp import web
from playwright.async_api import expect

from backbone.agents import Agents
from sinks.tools.running import open_runner
from tests.console.rig import PHONE, console_and_sinks, cut_off, press, tab_to
from tests.dialogue.fake_models import FakeModels, Script, model_table
from tests.dialogue.rig import write_agent
from tests.tools import test_bookings
from tests.tools.rig import BOB, really
from tests.tools.test_bookings import AUTH, CLINIC, DAY, SIGN_IN, STAFF, wish

radicale = test_bookings.radicale
SHOP = """
name = "Shop"
[tools]
enabled = ["take_message"]
[tools.http.order_status]
description = "Look up an order."
phrases = ["where is my order"]
url = "URL/orders/{order}"
say = "It is {state}."
fields.order = { kind = "code", pattern = '[A-Z]{2}\\d{4}', question = "What's the order number?" }
"""


@pytest.fixture(scope="module")
def listener():
    """For the shop's server and the model, whose address the agents need before they start."""
    with socket.create_server(("127.0.0.1", 0)) as bound:
        yield bound


@pytest.fixture
async def outside(listener):
    """Every path that is asked for is in `paths`."""
    fake = FakeModels()
    fake.paths = []

    async def handle(request):
        fake.paths.append(request.path)
        return await fake(request)

    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener.dup()).start()
    yield fake
    await runner.cleanup()


@pytest.fixture(scope="module")
def console(infra, radicale, listener, tmp_path_factory):
    url, agents = f"http://127.0.0.1:{listener.getsockname()[1]}", tmp_path_factory.mktemp("agents")
    httpx.request("MKCALENDAR", f"{radicale}/day", auth=AUTH, timeout=60).raise_for_status()
    clinic = f'name = "Clinic"{CLINIC}{STAFF}'
    for name, text in {
        "table": clinic,
        "caldav": f'{clinic}{SIGN_IN}caldav.url = "{radicale}/day"',
        "shop": SHOP.replace("URL", url),
        "modelled": clinic + model_table("openai", url),
    }.items():
        write_agent(agents / name, text)
    home, more = tmp_path_factory.mktemp("with-agents"), ("tools", "orchestrator")
    with console_and_sinks(
        infra, home, *more, agents=agents, CALLSTREAM_SECRET_DAV=AUTH[1]
    ) as stack:
        yield stack


@pytest.mark.parametrize("store", ["table", "caldav"])
async def test_an_appointment_is_moved_and_cancelled_by_keyboard_on_a_russian_phone(
    rig, browser, store, monkeypatch
):
    monkeypatch.setenv("CALLSTREAM_SECRET_DAV", AUTH[1])
    agent = Agents(rig.stack.settings().agents).by_id[store]

    async def book(time, name):
        async with open_runner(rig.engine) as runner:
            await really(
                runner, agent, "book_slot", wish(time, name=name, **{"with": "Lee"}), caller=BOB
            )

    await book("09:00", "Анна <b>")
    admin, view = await rig.user("admin", (store,)), f"appointments?date={DAY - timedelta(days=1)}"
    page = await rig.page(browser, admin, view, timezone_id="Pacific/Auckland", **PHONE)
    dialog, rows = page.get_by_role("dialog"), page.locator(".appointment")
    await expect(page.locator("main")).to_contain_text("На этот день записей нет")
    await press(page, page.get_by_role("button", name="Следующий день"))
    await expect(rows).to_contain_text(["09:00 – 10:00Анна <b>"])
    assert await cut_off(page) == []

    await press(page, page.get_by_role("button", name="Перенести"))
    times = dialog.locator("[name=time]")
    await expect(times.locator("option")).to_have_text(["10:00", "11:00", "12:00"])
    assert await cut_off(page) == []
    await book("10:00", "Борис")
    await press(page, dialog.get_by_role("button", name="Перенести"))
    await expect(dialog).to_contain_text("Это время только что заняли")
    await expect(times.locator("option")).to_have_text(["11:00", "12:00"])
    await tab_to(page, times)
    await page.keyboard.press("ArrowDown")
    await press(page, dialog.get_by_role("button", name="Перенести"))
    await expect(rows).to_contain_text(["10:00 – 11:00Борис", "12:00 – 13:00Анна"])

    await press(page, page.get_by_role("button", name="Отменить: Борис"))
    await press(page, dialog.get_by_role("button", name="Отменить запись"))
    await expect(rows).to_have_count(1)
    log = (await (await rig.signed_in(admin)).get("/audit", params={"user": admin.name})).json()
    changes = [one["action"] for one in log["items"] if one["action"].startswith("appointment_")]
    assert changes == ["appointment_cancel", "appointment_move"]
    assert page.faults == []


async def say(page, *lines):
    for line in lines:
        await expect(page.get_by_role("button", name="Send")).to_be_enabled()
        await page.get_by_role("textbox").fill(line)
        async with page.expect_response("**/turns"):
            await page.keyboard.press("Enter")


async def test_the_try_box_confirms_a_message_and_says_where_the_words_stay(rig, browser):
    page = await rig.page(browser, await rig.user(tenants=("shop",)), "try")
    await say(
        page, "I'd like to leave a message", "The boiler is leaking", "Ann", "202 555 0142", "yes"
    )
    await expect(page.locator(".transcript > li").last).to_contain_text("take_message")
    await expect(page.locator(".aside")).to_have_count(0)
    await expect(page.locator("main")).to_contain_text("stay on the broker for about 10 minutes")


async def test_the_try_box_calls_no_http_tool_and_says_so(rig, browser, outside):
    page = await rig.page(browser, await rig.user(tenants=("shop",)), "try")
    await say(page, "Where is my order?", "AB1234")
    await expect(page.locator(".aside")).to_contain_text("order_status. Here it is not called")
    await expect(page.locator(".utterance").last).to_contain_text("that didn't go through")
    assert [path for path in outside.paths if "orders" in path] == []


async def test_the_try_box_asks_the_agents_model_and_books_nothing(rig, browser, outside):
    page = await rig.page(browser, await rig.user(tenants=("modelled",)), "try")
    wanted = {"date": str(DAY), "time": "10:00", "name": "Ann Lee", "phone": "+12025550142"}
    outside.scripts = [Script("", "book_slot", {}), Script("Gladly. Which day suits you?")]
    await say(page, "My teeth could do with some attention")
    await expect(page.locator(".utterance").last).to_contain_text("Gladly. Which day suits you?")
    await expect(page.locator(".utterance").last).to_contain_text("Modelmain")
    outside.scripts = [Script("", "book_slot", wanted)]
    await say(page, f"{DAY:%B} {DAY.day} at ten, for Ann Lee, on 202 555 0142", "yes")
    await expect(page.locator(".transcript")).to_contain_text("Toolsbook_slot")
    client = await rig.program(tenants=("modelled",))
    day = await client.get("/agents/modelled/appointments", params={"date": str(DAY)})
    assert day.json()["appointments"] == []
