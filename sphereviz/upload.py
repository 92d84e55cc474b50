"""A file that arrives from the browser in parts."""

from collections.abc import Iterable

LIMIT = 200 * 2**20


class Incoming:
    def __init__(self) -> None:
        self._data = bytearray()

    def add(self, buffers: Iterable[memoryview], name: str, size: int, offset: int) -> bytes | None:
        """Takes the part at `offset` of a file of `size` bytes. Returns the file once it is whole."""
        if size > LIMIT:
            raise ValueError(f"{name} is over the limit of {LIMIT // 2**20} MB for uploads")
        self._data[offset:] = b"".join(buffers)
        if len(self._data) < size:
            return None
        whole, self._data = bytes(self._data), bytearray()
        return whole
