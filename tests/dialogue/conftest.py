import pytest

from processors.orchestrator import prepare
from tests.dialogue.rig import RUSSIAN, RUSSIAN_FAQ, write_agent


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "bank"))


@pytest.fixture(scope="session")
def russian(tmp_path_factory):
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "ru", RUSSIAN, RUSSIAN_FAQ))
