"""`callstream init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from backbone.runtime.errors import CallstreamError

app = typer.Typer()

_SETTINGS = """\
# Only name is needed. Remove the # before a line to use it.
name = {name}
language = {language}
# timezone = "Europe/London"
# region = "GB"              # the country of phone numbers, postcodes and dates
# numbers = ["400"]          # the dialled numbers that reach this agent
# queue = "support"          # where its callers go when they need a person

# [business]                 # for routing, bookings and "are you open?"
# hours.mon-fri = "09:00-17:00"
# holidays = ["12-25"]

# [safety]                   # said to a caller in crisis
# crisis_line = "116 123"
# emergency_number = "999"

# [alerts]                   # who is told of a crisis or a threat
# webhook = ["https://example.com/alerts"]

# [sensitive_topics]         # these always go to a person
# complaints = ["I want to make a formal complaint"]

# [destinations.billing]     # callers ask for it by name, by need or by key
# queue = "billing"          # or extension = "204", or number = "+13035550164"
# phrases = ["a question about my bill"]

# [tools]
# enabled = ["take_message", "book_callback"]

# [model]                    # without one, an answer is a passage of your own files
# provider = "anthropic"
# name = "claude-haiku-4-5"
"""


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The new agent's folder.")],
    name: Annotated[str | None, typer.Option(help="The business, as callers know it.")] = None,
    language: Annotated[str, typer.Option(help="The language that it speaks.")] = "en",
) -> None:
    """Make a new agent, with a first FAQ sheet to edit."""
    import csv

    from pydantic import RootModel, ValidationError

    from backbone.agents import AgentSettings
    from backbone.languages.packs import section
    from backbone.runtime.errors import faults_in

    title = folder.resolve().name.replace("-", " ").replace("_", " ").title()
    try:
        settings = AgentSettings(name=title if name is None else name, language=language)
    except ValidationError as error:
        raise CallstreamError(f"--{faults_in(error)}") from None
    rows = section(settings.language, "first_faq", RootModel[dict[str, str]]).root
    file, sheet = folder / "agent.toml", folder / "knowledge" / "faq.csv"
    if file.exists():
        raise CallstreamError(f"{file} exists already. Choose another folder.")
    given = {"name": settings.name, "language": settings.language}
    try:
        # Knowledge that is there already needs no sample beside it.
        if not any(sheet.parent.glob("*")):
            sheet.parent.mkdir(parents=True, exist_ok=True)
            # Excel reads a file as UTF-8 only if it starts with the mark.
            with sheet.open("w", encoding="utf-8-sig", newline="") as opened:
                csv.writer(opened).writerows([("question", "answer"), *rows.items()])
        quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in given.items()}
        file.write_text(_SETTINGS.format(**quoted), encoding="utf-8")
    except OSError as error:
        raise CallstreamError(f"{error.filename}: {error.strerror}.") from None
    place = shlex.quote(str(folder))
    print(f"Made {file}. Put your own questions and answers in {sheet.parent}, then:")
    print(f"  callstream chat --agent {place}\n  callstream up --agents {place}")
