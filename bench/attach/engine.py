"""What the suite needs from a database engine. Each module beside this one has a subclass called `Peer`."""

from abc import ABC, abstractmethod
from typing import ClassVar

from bench.signup.database import Database


class Engine(Database, ABC):
    """A server with `users (id, name)`, where `name` is UNIQUE, and commits are durable."""

    # The fastest way to read the column.
    scan: ClassVar[str]

    @abstractmethod
    def fill(self, rows: int) -> None:
        """Makes the table. The name in row i is `ids.taken_id(i)`."""

    @abstractmethod
    def warm(self) -> None:
        """Gets the table and its index into memory."""

    @abstractmethod
    def statements(self) -> int:
        """A count that takes in every statement of the connections that have been closed."""

    @abstractmethod
    def look_ups(self, clients: int, seconds: int) -> float:
        """Prepared look-ups of one unused name, a second."""

    @abstractmethod
    def batch_look_ups(self, clients: int, seconds: int) -> float:
        """Look-ups of `ids.BATCH` unused names at once, a second."""

    @abstractmethod
    def inserts(self, clients: int, seconds: int) -> float:
        """Single-row INSERTs a second, of names that start with "n". One that fails is an error."""
