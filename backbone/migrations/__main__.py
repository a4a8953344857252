"""`python -m backbone.migrations` writes the first migration from the tables."""

import subprocess
import sys

from alembic.autogenerate import render_python_code
from alembic.migration import MigrationContext
from alembic.operations import ops

from backbone.database import MIGRATIONS
from backbone.tables import metadata

_SCRIPT = '''"""The first tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
{steps}
'''


def main() -> None:
    steps: list[ops.MigrateOperation] = []
    for table in metadata.sorted_tables:
        steps.append(ops.CreateTableOp.from_table(table))
        indexes = sorted(table.indexes, key=lambda index: str(index.name))
        steps += map(ops.CreateIndexOp.from_index, indexes)
    context = MigrationContext.configure(dialect_name="postgresql")
    code = render_python_code(ops.UpgradeOps(steps), migration_context=context)
    body = "\n".join(line for line in code.splitlines() if "# ###" not in line)
    file = MIGRATIONS / "versions" / "0001_first_tables.py"
    file.write_text("# ruff: noqa: E501\n" + _SCRIPT.format(steps=body))
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", file], check=True)


if __name__ == "__main__":
    main()
