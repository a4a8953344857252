"""What aiokafka's consumer has no public way to do. Its minor version is pinned for these."""

from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.client import ConnectionGroup
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.consumer.fetcher import Fetcher

_LONGEST_BATCH_SECONDS = 60
_send = AIOKafkaConnection.send


def _send_unless_closed(connection: AIOKafkaConnection, *arguments: Any, **options: Any) -> Any:
    """On a closed transport uvloop raises a RuntimeError, which ends aiokafka's tasks for good.

    Once aiokafka knows of the closing, it raises an error that they recover from.
    """
    if connection._writer is not None and connection._writer.is_closing():
        connection.close(CloseReason.CONNECTION_BROKEN)
    return _send(connection, *arguments, **options)


def check_connections_before_sending() -> None:
    """For every client of this process."""
    AIOKafkaConnection.send = _send_unless_closed


class _BusyBrokers(set[int]):
    """The brokers that a fetcher awaits an answer from. It is woken when one becomes free.

    A broker is freed a step after its request ends. A fetcher that wakes between the two for
    another reason finds it busy, with no request left to wait for, and sleeps out its timeout.
    """

    def __init__(self, fetcher: Fetcher) -> None:
        super().__init__(fetcher._in_flight)
        self._fetcher = fetcher

    def discard(self, broker: object) -> None:
        super().discard(broker)
        self._fetcher._notify(self._fetcher._wait_consume_future)


def wake_on_free_brokers(consumer: AIOKafkaConsumer) -> None:
    consumer._fetcher._in_flight = _BusyBrokers(consumer._fetcher)


def broker_count(consumer: AIOKafkaConsumer) -> int:
    return len(consumer._client.cluster.brokers())


def set_fetch_wait(consumer: AIOKafkaConsumer, milliseconds: int) -> None:
    """Also stops a fetch from going out while some partitions have records in hand.

    It would leave those out, and their next records would have to wait for its end.
    """
    fetcher = consumer._fetcher
    fetcher._fetch_max_wait_ms = milliseconds
    fetcher._fetcher_timeout = milliseconds / 1000
    fetcher._prefetch_backoff = _LONGEST_BATCH_SECONDS


def end_fetches(consumer: AIOKafkaConsumer) -> None:
    """A broker takes one request at a time from a connection, even if that was cancelled."""
    for (_, purpose), connection in list(consumer._client._conns.items()):
        if purpose == ConnectionGroup.DEFAULT:
            connection.close()


def has_lost_session(consumer: AIOKafkaConsumer) -> bool:
    """Asked before a member joins again."""
    return not consumer._coordinator.member_id


def set_next_session(consumer: AIOKafkaConsumer, seconds: float) -> None:
    consumer._coordinator._session_timeout_ms = int(1000 * seconds)
