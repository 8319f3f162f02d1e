"""A tool's work, off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from mcp.types import ToolAnnotations

from stipule.options import Control

_T = TypeVar("_T")
READ_ONLY = ToolAnnotations(readOnlyHint=True, openWorldHint=False)


async def off_loop(work: Callable[[], _T], seconds: float) -> _T:
    """It stops if its call is cancelled, or its time is up."""
    control = Control()

    def controlled() -> _T:
        with control:
            return work()

    timer = asyncio.get_running_loop().call_later(seconds + 1, control.cancel)
    try:
        return await asyncio.to_thread(controlled)
    finally:
        timer.cancel()
        control.cancel()
