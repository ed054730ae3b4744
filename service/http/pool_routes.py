"""Routes about other devices."""

from pydantic import BaseModel

from service.http.api import Api
from service.mqtt.topics.devices import DeviceList, Devices
from service.pool.pools import Pools
from service.pool.status import PoolStatus


class Dropped(BaseModel):
    dropped: str


def add_pool_routes(api: Api, pools: Pools, devices: Devices) -> None:
    @api.route("GET", "/v1/tasks/{task}/pool", reply=PoolStatus)
    def get_pool(task: str) -> PoolStatus:
        """Show which devices a task learns from, and how far it has come."""
        return pools.status(task)

    @api.route("GET", "/v1/devices", reply=DeviceList)
    def list_devices() -> DeviceList:
        """List the elmcams on this broker."""
        return devices.list()

    @api.route("DELETE", "/v1/devices/{device}", reply=Dropped)
    def drop_device(device: str) -> Dropped:
        """Forget a device that is gone, and its examples. If it comes back, so do they."""
        devices.drop(device)
        return Dropped(dropped=device)
