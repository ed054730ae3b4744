"""What is shown of a task's pool."""

from typing import Literal

from pydantic import BaseModel, Field

State = Literal["learning", "shut_out", "different", "too_large", "left"]


class Peer(BaseModel):
    device: str
    state: State = Field(description="Only from one that is `learning` are new examples taken")
    examples: int = Field(0, description="Those of its examples that are here")
    missing: int = Field(0, description="Those that are still to be fetched")
    problem: str | None = None


class PoolStatus(BaseModel):
    task: str
    pool: str | None
    own: dict[str, int] = Field(description="Label → this device's examples, which it shares")
    connected: bool = False
    devices: list[Peer] = Field([], description="The other devices")
    problems: list[str] = Field([])
