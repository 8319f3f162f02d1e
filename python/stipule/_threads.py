"""Runs a server's blocking calls off the event loop, under a `Control` that can cancel them."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from stipule.options import Control

_T = TypeVar("_T")
# The keys of an ASGI scope under which the HTTP server's middleware puts the request's control and its thread pool.
CONTROL_KEY, EXECUTOR_KEY = "stipule.control", "stipule.threads"
# A request is cancelled this long after a query's own time limit, whose error says what happened.
GRACE_SECONDS = 1


def _call_under(control: Control, function: Callable[[], _T]) -> _T:
    with control:
        return function()


async def run_for_request(scope: Mapping[str, Any], function: Callable[[], _T]) -> _T:
    """The engine's calls in `function` are cancelled when the HTTP request is."""
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(scope[EXECUTOR_KEY], _call_under, scope[CONTROL_KEY], function)


async def run_with_timeout(function: Callable[[], _T], seconds: float) -> _T:
    """The engine's calls in `function` are cancelled when the awaiting task is, or at the timeout."""
    control = Control()
    timer = asyncio.get_running_loop().call_later(seconds + GRACE_SECONDS, control.cancel)
    try:
        return await asyncio.to_thread(_call_under, control, function)
    finally:
        timer.cancel()
        control.cancel()
