"""Words as data. A language is a folder of TOML files, whose tables are read together."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from backbone.runtime.errors import CallstreamError, faults_in

_SHIPPED = Path(__file__).parent
# Users change a few entries of these, and each release may add some. Without one of the lists of
# secrets, redaction would let its words through with no sign.
_MERGED_BY_KEY = ("phrases", "secrets")

Table = TypeVar("Table", bound=BaseModel)


def _folders() -> list[Path]:
    """The user's folder comes last, so that its tables replace ours."""
    own = os.environ.get("CALLSTREAM_LANGUAGES")
    return [_SHIPPED, Path(own)] if own else [_SHIPPED]


def known() -> list[str]:
    return sorted({file.parent.name for folder in _folders() for file in folder.glob("*/*.toml")})


def has_section(code: str, table: str) -> bool:
    return table in _tables(code)


def section(code: str, table: str, shape: type[Table]) -> Table:
    """One table of a language, checked against `shape`."""
    checked = _section(code, table, shape)
    assert isinstance(checked, shape)
    return checked


@cache
def _section(code: str, table: str, shape: type[BaseModel]) -> BaseModel:
    if table not in (tables := _tables(code)):
        raise CallstreamError(f"The language {code!r} has no table [{table}].")
    file, content = tables[table]
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        raise CallstreamError(f"{file}: [{table}] {faults_in(error)}") from None


@cache
def _tables(code: str) -> dict[str, tuple[Path, Any]]:
    if code not in known():
        raise CallstreamError(f"There is no language {code!r}. Known: {', '.join(known())}.")
    tables: dict[str, tuple[Path, Any]] = {}
    for file in (file for folder in _folders() for file in sorted((folder / code).glob("*.toml"))):
        try:
            content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise CallstreamError(f"{file}: {error}") from None
        for name in _MERGED_BY_KEY:
            if name in tables and isinstance(content.get(name), dict):
                content[name] = tables[name][1] | content[name]
        tables |= {name: (file, table) for name, table in content.items()}
    return tables
