"""The decisions behind a script, kept as numbers so that it can be made again from fewer or smaller ones.

A generator lists its simplest alternative first, since shrinking moves each number towards 0.
"""
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Choices:
    def __init__(self, source: Random | Sequence[int]) -> None:
        self.source = source
        self.made: list[int] = []

    def below(self, bound: int) -> int:
        if isinstance(self.source, Random):
            number = self.source.randrange(bound)
        else:
            number = self.source[len(self.made)] % bound if len(self.made) < len(self.source) else 0
        self.made.append(number)
        return number

    def chance(self, percent: int) -> bool:
        return self.below(100) >= 100 - percent

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def word(self, words: str) -> str:
        return self.pick(words.split())

    def some(self, make: Callable[[], T], least: int, most: int) -> list[T]:
        """Decides item by item, so that cutting out an item's numbers leaves the others as they were."""
        items = [make() for _ in range(least)]
        while len(items) < most and self.chance(60):
            items.append(make())
        return items

    def fill(self, template: str, rules: dict[str, Callable[[], str]]) -> str:
        """Replaces each `«name»` with what its rule makes."""
        text, *holes = template.split("«")
        for hole in holes:
            name, rest = hole.split("»")
            text += rules[name]() + rest
        return text


Generator = Callable[[Choices], str]
