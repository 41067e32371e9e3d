"""Finds the first test that catches each mutant, in far fewer runs than one for each pair.

Most tests pass with most mutants, so a group of them meets a test at once, and only a group that
fails is split. A catch is always of a mutant alone. One mutant could hide another, which can only
lower a score.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

from mutants import Mutant

Group = Sequence[Mutant]


def groups_of(mutants: Group, most: int) -> list[list[Mutant]]:
    """Of two mutants in one statement, one may replace the other, so they are kept apart."""
    groups: list[list[Mutant]] = []
    for mutant in mutants:
        for group in groups:
            places = {(other.file, other.statement) for other in group}
            if len(group) < most and (mutant.file, mutant.statement) not in places:
                group.append(mutant)
                break
        else:
            groups.append([mutant])
    return groups


@dataclass
class Sieve:
    tests: Sequence[str]  # in the order in which they count
    applies: Callable[[str, Mutant], bool]
    fails: Callable[[str, Group], bool]
    on_catch: Callable[[str, Mutant], None]  # again, if an earlier test turns out to catch it too
    caught: dict[Mutant, int] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def culprits(self, test: str, group: Group) -> Iterator[Mutant]:
        if not self.fails(test, group):
            return
        if len(group) == 1:
            yield group[0]
            return
        yield from self.culprits(test, group[: len(group) // 2])
        yield from self.culprits(test, group[len(group) // 2 :])

    def meet(self, index: int, group: Group) -> None:
        test = self.tests[index]
        for mutant in self.culprits(test, group):
            with self.lock:
                if index < self.caught.get(mutant, len(self.tests)):
                    self.caught[mutant] = index
                    self.on_catch(test, mutant)

    def run(self, pool: Executor, mutants: Group, first: int, together: int) -> list[Mutant]:
        """Returns the survivors. The `first` tests catch so many that none starts before its turn."""

        def groups(index: int) -> list[list[Mutant]]:
            test = self.tests[index]
            left = [m for m in mutants if m not in self.caught and self.applies(test, m)]
            return groups_of(left, together)

        def meet_all(index: int) -> None:
            for group in groups(index):
                self.meet(index, group)

        for index in range(first):
            list(pool.map(partial(self.meet, index), groups(index)))
        list(pool.map(meet_all, range(first, len(self.tests))))
        return [mutant for mutant in mutants if mutant not in self.caught]
