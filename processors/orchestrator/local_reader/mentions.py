"""Details that no open task asks for, and a later one may."""

from processors.orchestrator.acts import Act, GiveDetail
from processors.orchestrator.local_reader.details import DetailReader, rank
from processors.orchestrator.memory import memory_key
from processors.orchestrator.state import Task
from processors.orchestrator.turn import Turn


def mentions(turn: Turn, text: str) -> tuple[list[Act], str]:
    """With the words that are left."""
    found: dict[str, str] = {}
    code = turn.settings.language
    wanted = [
        (key, tool, name)
        for tool in turn.tools.values()
        for name in tool.fields
        if (key := memory_key(tool, name, code)) and key not in ("service", "with")
    ]
    tried = set[str]()
    for key, tool, name in sorted(wanted, key=lambda each: rank(each[1].fields[each[2]])):
        if key not in tried:
            tried.add(key)
            reader = DetailReader(turn, tool, Task(tool=tool.name), text)
            value = reader.extract(name, asked=False)
            if value and not value.partial:
                found[key], text = value.value, value.rest
    return [GiveDetail(key, value) for key, value in found.items()], text
