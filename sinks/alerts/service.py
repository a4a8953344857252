"""The `alerts` service.

`alert.deliveries` is the ledger. An alert is logged there as undelivered before the utterance or
decision behind it is committed, and whoever owns the call's partition tries until the log says
delivered. No record is too old, and a plain crisis statement needs no orchestrator.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

import httpx
from prometheus_client import Gauge

from backbone.agents import Agents
from backbone.bus import Bus, Entry
from backbone.records import AlertDelivery, Reply, Utterance, derived_id, now, topics
from backbone.runtime.errors import CallstreamError, cause_of
from backbone.runtime.service import Service
from sinks.alerts.channels import AlertSettings, Channels, recipients
from sinks.alerts.findings import console_alert, console_id, finding_in
from sinks.twilio import Twilio

log = logging.getLogger(__name__)

GROUP = "alerts"
FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_AFTER_A_TEXT_SECONDS = 900
"""Twilio charges for a text that it took and could not deliver."""
RECEIPT_SECONDS = 60
"""Some carriers send no receipt. A text that one has held for this long counts as delivered."""
_UNDER_WAY = "Twilio has not delivered the text yet."

UNDELIVERED = Gauge("callstream_undelivered_alerts", "Alerts that no receiver has taken yet.")


@dataclass
class Alerts:
    bus: Bus
    agents: Agents
    channels: Channels
    tasks: asyncio.TaskGroup
    # An attempt that is under way ends first, so that a clean stop sends nothing twice.
    stopping: asyncio.Event
    # The keys on the ledger. Alerts are rare, so all of it is read.
    _entered: set[str] = field(default_factory=set)
    _trying: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    async def assigned(self, partitions: set[int]) -> None:
        await self.bus.flush()
        ledger: dict[str, object] = {}
        if partitions:
            async for batch in self.bus.read([topics.ALERTS], partitions=partitions):
                ledger |= {entry.key: entry.record for entry in batch}
        self._entered = set(ledger)
        for key in self._trying.keys() - ledger.keys():
            self._trying[key].cancel()
        for alert in ledger.values():
            if isinstance(alert, AlertDelivery):
                self._keep_trying(alert)

    async def handle(self, batch: list[Entry]) -> None:
        for entry in batch:
            if isinstance(entry.record, Reply | Utterance):
                await self._raise(entry.record)
            else:
                self._forget(entry.call_id)

    def _forget(self, call_id: str) -> None:
        """The call was erased, and another attempt would write its number again."""
        for key, task in self._trying.items():
            if topics.call_of(key) == call_id:
                task.cancel()

    async def _raise(self, record: Reply | Utterance) -> None:
        safety = finding_in(record)
        if safety == "none" or f"{record.call_id}/{console_id(safety)}" in self._entered:
            return
        shown = await console_alert(self.bus, record, safety)
        if not shown.tenant:
            log.error("An alert's call has no route.", extra={"call_id": record.call_id})
        await asyncio.to_thread(self.agents.reload)
        agent = self.agents.by_id.get(shown.agent)
        alerts = [
            shown.model_copy(
                update={
                    "id": derived_id(f"{shown.safety}-{channel}", recipient),
                    "channel": channel,
                    "recipient": recipient,
                    "delivered": False,
                    "cause": "Not tried yet.",
                }
            )
            for channel, named in (recipients(agent) if agent else {}).items()
            for recipient in named
        ]
        # The console's entry goes last: it stands for all of them having been logged.
        await self.bus.publish(*alerts, shown)
        self._entered.add(shown.key)
        for alert in alerts:
            self._keep_trying(alert)

    def _keep_trying(self, alert: AlertDelivery) -> None:
        if not alert.delivered and alert.key not in self._trying:
            task = self._trying[alert.key] = self.tasks.create_task(self._deliver(alert))
            task.add_done_callback(lambda _: self._trying.pop(alert.key))

    async def _deliver(self, alert: AlertDelivery) -> None:
        pause = FIRST_PAUSE_SECONDS
        with UNDELIVERED.track_inprogress():
            while True:
                tried = await self._attempt(alert)
                text_failed = alert.text_ids and not tried.text_ids
                if tried != alert:
                    if tried.cause and not tried.text_ids:
                        call = {"call_id": alert.call_id}
                        log.error(
                            "An alert by %s failed: %s", alert.channel, tried.cause, extra=call
                        )
                    self.bus.send(alert := tried.model_copy(update={"at": now()}))
                if alert.delivered:
                    return
                longest = (
                    _LONGEST_PAUSE_AFTER_A_TEXT_SECONDS if text_failed else _LONGEST_PAUSE_SECONDS
                )
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(pause, longest)):
                        await self.stopping.wait()
                    return
                pause = min(2 * pause, _LONGEST_PAUSE_AFTER_A_TEXT_SECONDS)
                await asyncio.to_thread(self.agents.reload)

    async def _attempt(self, alert: AlertDelivery) -> AlertDelivery:
        """The alert as it stands after sending it, or after asking what became of its texts."""
        try:
            return await (self._follow_texts(alert) if alert.text_ids else self._send(alert))
        except Exception as error:
            cause = cause_of(error) if isinstance(error, CallstreamError) else type(error).__name__
            return _attempted(alert, cause, alert.text_ids)

    async def _send(self, alert: AlertDelivery) -> AlertDelivery:
        agent = self.agents.by_id.get(alert.agent)
        if (
            not agent
            or alert.channel == "console"
            or not (named := recipients(agent)[alert.channel])
        ):
            return _attempted(alert, "The agent has no such recipient any more.")
        # Where the tenant has mended a wrong address, the alert goes to those that stand now.
        addresses = [named[alert.recipient]] if alert.recipient in named else named.values()
        sent = [await self.channels.send(agent, alert, address) for address in addresses]
        text_ids = tuple(filter(None, sent))
        return _attempted(alert, _UNDER_WAY if text_ids else "", text_ids)

    async def _follow_texts(self, alert: AlertDelivery) -> AlertDelivery:
        twilio, http = self.channels.twilio, self.channels.http
        statuses = [await twilio.status(http, one) for one in alert.text_ids]
        if failed := next((status for status in statuses if status.stage == "failed"), None):
            return _attempted(alert, f"Twilio could not deliver the text (error {failed.error}).")
        overdue = now() - alert.at > timedelta(seconds=RECEIPT_SECONDS)
        if all(one.stage == "delivered" or (one.stage == "sent" and overdue) for one in statuses):
            return _attempted(alert, "")
        return _attempted(alert, _UNDER_WAY, alert.text_ids)


def _attempted(alert: AlertDelivery, cause: str, text_ids: tuple[str, ...] = ()) -> AlertDelivery:
    return alert.model_copy(update={"delivered": not cause, "cause": cause, "text_ids": text_ids})


async def serve(service: Service) -> None:
    agents = Agents(service.settings.agents)
    async with httpx.AsyncClient() as http:
        channels = Channels(http, AlertSettings.load(), Twilio.load())
        for agent in agents.by_id.values():
            channels.check(agent)
        async with service.bus() as bus, asyncio.TaskGroup() as tasks:
            alerts = Alerts(bus, agents, channels, tasks, service.stopping)

            async def assigned(partitions: set[int]) -> None:
                await alerts.assigned(partitions)
                service.ready.set()

            sources = [topics.TRANSCRIPT, topics.DECISIONS]
            await service.until_stopped(
                bus.consume(GROUP, sources, alerts.handle, on_assign=assigned, rest=0.25)
            )
