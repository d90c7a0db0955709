"""The thread that notices when a client cancels its request, goes away or takes too much memory, while it runs."""

import contextlib
import selectors
import threading
from collections.abc import Callable

from duologue.tds.channel import Channel
from duologue.tds.memory import Gauge

TICK_SECONDS = 0.02

type Running = dict[Channel, tuple[int, Callable[[], None]]]


class Watcher:
    """It looks once a tick, so the many requests that take less cost no system call and no hand-over."""

    def __init__(self, memory_bytes: int | None) -> None:
        self._gauge = Gauge(memory_bytes) if memory_bytes else None
        self.running: Running = {}
        """The turn of each channel that has a request running, and how to cancel that."""
        self._watched: Running = {}
        self._selector = selectors.DefaultSelector()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="duologue-tds-watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._selector.close()

    def _run(self) -> None:
        while not self._closed.wait(TICK_SECONDS):
            with contextlib.suppress(MemoryError):  # the request that has taken it all is about to fail too
                if (running := self.running.copy()) != self._watched:
                    self._follow(running)
                if self._watched:
                    self._weigh()
                    self._look()

    def _weigh(self) -> None:
        if self._gauge is not None:
            channels = {channel.thread: channel for channel in self._watched}
            with contextlib.suppress(OSError):  # a thread has just ended
                if thread := self._gauge.greediest(channels):
                    channels[thread].is_greedy = True

    def _follow(self, running: Running) -> None:
        for channel in [channel for channel, request in self._watched.items() if running.get(channel) != request]:
            self._selector.unregister(channel.socket)
            del self._watched[channel]
        for channel in running.keys() - self._watched.keys():
            with channel.lock:
                if channel.turn == running[channel][0]:
                    self._selector.register(channel.socket, selectors.EVENT_READ, channel)
                    self._watched[channel] = running[channel]

    def _look(self) -> None:
        try:
            readable = {key.data for key, _ in self._selector.select(0)}
        except OSError:  # on Windows, for a socket that has just been closed
            return
        for channel, (turn, cancel) in self._watched.items():
            if channel.is_interrupted or channel.is_greedy or channel in readable:
                with channel.lock:
                    if channel.turn == turn and channel in readable:
                        channel.look()
                    # At every tick, in case the request had not quite begun.
                    if channel.turn == turn and (channel.is_interrupted or channel.is_greedy):
                        cancel()
