"""Who did what. It names calls and accounts, and never holds a caller's words or number."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, insert, or_, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from backbone.records import CallView, now
from backbone.storage.tables.access import audit
from console.access.accounts import ALL_TENANTS, Account

# The action for what the page fetched by itself, such as a call that popped up.
SHOWN = "shown"
# A player asks for each range of a file, and a list for each page.
_ONE_VISIT = timedelta(minutes=10)
_ONE_SHIFT = timedelta(hours=12)


async def note(
    db: AsyncConnection,
    actor: str,
    action: str,
    subject: str,
    tenant: str | None = None,
    *,
    tenants: Collection[str] = (),
) -> None:
    """The admins of `tenant` and of `tenants` see it, and so do those of all."""
    whose = {"tenant": tenant, "tenants": sorted(tenants) or None}
    await db.execute(
        insert(audit).values(at=now(), actor=actor, action=action, subject=subject, **whose)
    )


async def note_account(
    db: AsyncConnection, actor: str, action: str, *versions: Account, subject: str | None = None
) -> None:
    """For what befalls an account. One that serves all tenants is no one tenant's."""
    tenants = {tenant for account in versions for tenant in account.tenants} - {ALL_TENANTS}
    await note(db, actor, action, versions[0].name if subject is None else subject, tenants=tenants)


def visible_to(admin: Account) -> ColumnElement[bool]:
    if ALL_TENANTS in admin.tenants:
        return true()
    return or_(admin.within(audit.c.tenant), audit.c.tenants.overlap([*admin.tenants, ALL_TENANTS]))


@dataclass(frozen=True)
class Reads:
    """Notes what a request reads. An `unasked` one can't hide it, but is no user's action."""

    account: Account
    unasked: bool

    async def call(self, db: AsyncConnection, action: str, call: CallView) -> None:
        if action_due := await self._due(db, action, call.call_id, call.tenant):
            await note(db, self.account.name, action_due, call.call_id, call.tenant)

    async def listing(
        self,
        db: AsyncConnection,
        action: str,
        tenant: str | None,
        filters: str = "",
        *,
        each_time: bool = False,
    ) -> None:
        """A list of one tenant's rows, or with no `tenant` of all the account's."""
        tenant = tenant if tenant and self.account.serves(tenant) else None
        action_due = action if each_time else await self._due(db, action, filters, tenant)
        if action_due:
            reach = () if tenant else self.account.tenants
            await note(db, self.account.name, action_due, filters, tenant, tenants=reach)

    async def _due(
        self, db: AsyncConnection, action: str, subject: str, tenant: str | None
    ) -> str | None:
        actions, span = ((action, SHOWN), _ONE_SHIFT) if self.unasked else ((action,), _ONE_VISIT)
        noted = exists().where(
            audit.c.subject == subject,
            audit.c.at > now() - span,
            audit.c.actor == self.account.name,
            audit.c.action.in_(actions),
            audit.c.tenant.is_not_distinct_from(tenant),
        )
        return None if await db.scalar(select(noted)) else actions[-1]
