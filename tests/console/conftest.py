import pytest

from tests.console.rig import console_and_sinks, open_chromium, open_rig


@pytest.fixture(scope="module")
def console(infra, tmp_path_factory):
    with console_and_sinks(infra, tmp_path_factory.mktemp("console")) as stack:
        yield stack


@pytest.fixture
async def rig(console):
    async with open_rig(console) as opened:
        yield opened


@pytest.fixture
async def browser():
    async with open_chromium() as opened:
        yield opened
