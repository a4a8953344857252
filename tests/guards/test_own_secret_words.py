"""A `[secrets]` table of the user's, on top of a language that we ship."""

import pytest

from backbone.guards.redaction import MASK, Redactor, vocabulary
from backbone.languages import packs

# The lists that release 0.1.0 required.
OLDER_TABLE = """[secrets]
secret_numbers = ["door key"]
passwords = ["password"]
password_next = ["password is"]
not_a_password = ["not"]
units = ["dollars"]
before_a_time = ["at"]
after_a_time = ["o'clock"]
"""


def forget_words():
    for cached in (packs._tables, packs._section, vocabulary.words, vocabulary.pattern):
        cached.cache_clear()


@pytest.fixture
def older_table(tmp_path, monkeypatch):
    (tmp_path / "en").mkdir()
    (tmp_path / "en" / "secrets.toml").write_text(OLDER_TABLE)
    monkeypatch.setenv("CALLSTREAM_LANGUAGES", str(tmp_path))
    forget_words()
    yield
    forget_words()


@pytest.mark.parametrize("named", ["my door key is", "my card number is", "my card expires"])
def test_a_users_table_keeps_the_shipped_lists_that_it_does_not_give(older_table, named):
    said = f"{named} 0428 and I have a question"
    assert Redactor().redact(said) == said.replace("0428", MASK)
