"""The connections that pools use. Their topics are in `service/pool/protocol.py`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from service import limits
from service.mqtt.client.connection import Connection
from service.mqtt.client.device import DeviceClient
from service.pool.pools import Links

# With room for the topic. The broker drops what is larger.
_LARGEST_PACKET = limits.MAX_POOL_MESSAGE_BYTES + 1024


@contextmanager
def pool_links(client: DeviceClient) -> Iterator[Links]:
    """Clean ones, since all is compared anew after each connect. Neither is started."""

    def link(role: str) -> closing[Connection]:
        name = f"elmcam-{client.name}.{role}"
        return closing(Connection(client.clean.broker, name, max_packet=_LARGEST_PACKET))

    with link("pool-out") as sending, link("pool-in") as receiving:
        yield Links(sending, receiving, client.name_clash)
