"""The folder of recordings."""

from datetime import timedelta

from backbone.records import now
from sinks.recordings import Recordings


def test_age_alone_never_condemns_a_file_that_is_not_named_after_a_call(tmp_path):
    ours = {"1700000000.12-1.wav", "pbx-2-1700000000.12-3.wav"}
    for name in (*ours, "welcome-1.wav", "auto-1700000000-100-200.wav", "q-1700000000.12.wav"):
        (tmp_path / name).touch()
    assert set(Recordings(tmp_path).older_than(now() + timedelta(days=1))) == ours
