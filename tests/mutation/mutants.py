"""Finds small mistakes that could be made in SystemVerilog, and plants many of them at once.

A planted mistake is live only while the environment variable BELFRY_MUTANT lists its number, so one
build serves them all. Planting keeps every line where it was.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

VARIABLE = "BELFRY_MUTANT"
PACKAGE_FILE = "rtl/prim/mutant_pkg.sv"

TOKEN = re.compile(
    r"""(?P<skip>\s+|\\\n|//[^\n]*|/\*.*?\*/|`include[^\n]*)
      | "[^"]*" | \d*'[bdh][\da-fA-F_?]+ | '[01] | '\{ | [`$]?\w+
      | <<= | >>= | <<< | >>> | && | \|\| | << | >> | \+\+ | -- | \*\* | :: | [-+]:
      | [-+|&^<>=!]= | .""",
    re.VERBOSE | re.DOTALL,
)
BINARY = {
    "&&": "||", "||": "&&", "==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">",
    "+": "-", "-": "+", "&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<",
}  # fmt: skip
ANYWHERE = {"!": "", "~": "", "1'b0": "1'b1", "1'b1": "1'b0", "'0": "'1", "'1": "'0"}
ASSIGNMENTS = {"=", "<=", "+=", "-=", "|=", "&=", "^=", "<<=", ">>="}
OPENERS = {"(", "[", "{", "'{"}
CLOSERS = {")", "]", "}"}
# Statements that hold only constants.
DECLARATIONS = {"module", "import", "parameter", "localparam", "typedef", "function", "$error"}
# Statements that only tell the simulator when it may skip a block. An FPGA ignores them.
SIMULATION_ONLY = {"prim_clock_gate", "moving_o"}


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    statement: int  # the offset of its statement, from which a seed draws at most one
    start: int
    end: int
    before: str
    after: str  # empty: the statement is left out
    number: int  # the same for as long as its statement is

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.before}  ->  {self.after or 'left out'}"


class Scanner:
    """Knows just enough of the grammar to find conditions, assignments and port connections."""

    def __init__(self, file: str, source: str) -> None:
        self.file = file
        self.source = source
        self.tokens = [
            Token(match.group(), *match.span())
            for match in TOKEN.finditer(source)
            if not match.group("skip")
        ]
        self.partner: dict[int, int] = {}
        self.seen: Counter[str] = Counter()
        stack = []
        for index, token in enumerate(self.tokens):
            if token.text in OPENERS:
                stack.append(index)
            elif token.text in CLOSERS:
                self.partner[stack.pop()] = index

    def text(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def quote(self, first: int, stop: int, swap: tuple[int, str] = (-1, "")) -> str:
        """Those tokens on one line, with one of them replaced."""
        words = []
        for index in range(first, stop):
            gap = index > first and self.tokens[index].start > self.tokens[index - 1].end
            words.append(" " * gap + (swap[1] if index == swap[0] else self.text(index)))
        return "".join(words)

    def skip(self, index: int) -> int:
        return self.partner.get(index, index) + 1

    def semicolon(self, index: int) -> int:
        while self.text(index) not in (";", ""):
            index = self.skip(index)
        return index

    def is_generate_if(self, index: int) -> bool:
        return self.text(index) == "if" and self.text(self.skip(index + 1) + 2).startswith("gen_")

    def constant_functions(self) -> dict[int, int]:
        """The first and last tokens of the functions that parameters and their checks call."""
        words = [token.text for token in self.tokens]
        functions = {
            words[words.index("(", index) - 1]: (index, words.index("endfunction", index))
            for index, word in enumerate(words)
            if word == "function"
        }
        spans = [(i, self.semicolon(i)) for i, word in enumerate(words) if word == "localparam"]
        spans += [(i, self.partner[i + 1]) for i in range(len(words)) if self.is_generate_if(i)]
        found = {}
        while spans:
            first, stop = spans.pop()
            for name in functions.keys() & words[first:stop]:
                spans.append(functions.pop(name))
                found[spans[-1][0]] = spans[-1][1]
        return found

    def mutants(self) -> Iterator[Mutant]:
        constant = self.constant_functions()
        index = 0
        while word := self.text(index):
            if index in constant:
                index = constant[index]
            elif word in DECLARATIONS or word in SIMULATION_ONLY:
                index = self.semicolon(index)
            elif word == "for" or word.startswith("`"):
                index = self.skip(index + 1)
            elif word == "if":
                close = self.partner[index + 1]
                if not self.is_generate_if(index):
                    for value in ("1'b0", "1'b1"):
                        yield self.make((index, close), index + 2, close, value)
                    yield from self.in_list((index, close), index + 2, close)
                index = close + 1
            elif word in ASSIGNMENTS or word == "return":
                stop = self.semicolon(index)
                first = index if word == "return" else self.target(index)
                if word != "return" and self.starts_statement(first):
                    yield self.make((first, stop), first, stop + 1, "")
                yield from self.in_list((first, stop), index + 1, stop)
                index = stop
            elif word.startswith("u_") and self.text(index + 1) == "(":
                yield from self.in_ports(index + 2, self.partner[index + 1])
                index = self.skip(index + 1)
            else:
                index = self.skip(index)

    def target(self, operator: int) -> int:
        """Where the left side of an assignment starts."""
        index = operator - 1
        while True:
            if self.text(index) in CLOSERS:
                opener = next(key for key, value in self.partner.items() if value == index)
                if self.text(index) == "}":
                    return opener
                index = opener - 1
            elif self.text(index - 1) == ".":
                index -= 2
            else:
                return index

    def starts_statement(self, index: int) -> bool:
        return self.text(index - 1) in {";", "begin", "end", "else", "endcase", ")", ":"}

    def in_ports(self, first: int, stop: int) -> Iterator[Mutant]:
        for index in range(first, stop):
            name = self.text(index - 1)
            if self.text(index) == "(" and self.text(index - 2) == "." and name.endswith("_i"):
                close = self.partner[index]
                yield from self.in_list((index - 1, close), index + 1, close)

    def in_list(self, statement: tuple[int, int], first: int, stop: int) -> Iterator[Mutant]:
        index = first
        while index < stop:
            if self.text(index) in {",", "?", ":", "="}:
                yield from self.in_expression(statement, first, index)
                first = index + 1
            index = self.skip(index)
        yield from self.in_expression(statement, first, stop)

    def replicated(self, opener: int) -> int:
        """The inner brace of {count{...}}; for anything else, the opener itself."""
        index = opener + 1
        while self.text(opener) == "{" and index < self.partner[opener]:
            if self.text(index) == "{" and re.search(r"[\w)]$", self.text(index - 1)):
                return index
            index = self.skip(index)
        return opener

    def in_expression(self, statement: tuple[int, int], first: int, stop: int) -> Iterator[Mutant]:
        index = first
        while index < stop:
            word = self.text(index)
            after_operand = index > first and re.search(r"[\w)\]}]$", self.text(index - 1))
            if word in OPENERS:
                # Indexes, the width of a cast and a replication's count must stay constant.
                if word != "[" and self.text(self.skip(index)) not in {"'", "{"}:
                    opener = self.replicated(index)
                    yield from self.in_list(statement, opener + 1, self.partner[opener])
            elif word in ANYWHERE or (word in BINARY and after_operand):
                swap = (index, (ANYWHERE | BINARY)[word])
                yield self.make(statement, first, stop, self.quote(first, stop, swap))
            index = self.skip(index)

    def make(self, statement: tuple[int, int], first: int, stop: int, after: str) -> Mutant:
        identity = f"{self.file} {self.quote(*statement)} {first - statement[0]} {after}"
        self.seen[identity] += 1
        digest = hashlib.sha256(f"{identity} {self.seen[identity]}".encode()).digest()
        start = self.tokens[first].start
        return Mutant(
            file=self.file,
            line=self.source.count("\n", 0, start) + 1,
            statement=self.tokens[statement[0]].start,
            start=start,
            end=self.tokens[stop - 1].end,
            before=self.quote(first, stop),
            after=after,
            number=100_000_000 + int.from_bytes(digest[:8]) % 900_000_000,
        )


def find(file: str, source: str) -> list[Mutant]:
    return list(Scanner(file, source).mutants())


def draw(candidates: Iterable[Mutant], count: int, seed: int) -> list[Mutant]:
    """A random few. An edit elsewhere in the RTL does not change which."""
    chosen: dict[tuple[str, int], Mutant] = {}
    for mutant in sorted(
        candidates, key=lambda m: hashlib.sha256(f"{seed} {m.number}".encode()).digest()
    ):
        if len(chosen) < count:
            chosen.setdefault((mutant.file, mutant.statement), mutant)
    return sorted(chosen.values(), key=lambda m: (m.file, m.start))


def environment_of(live: Iterable[Mutant]) -> dict[str, str]:
    return {VARIABLE: ",".join(str(mutant.number) for mutant in live)}


def package(mutants: Iterable[Mutant]) -> str:
    """All numbers are equally long, so none is part of another."""
    listed = rf"std::getenv(\"{VARIABLE}\")"
    flags = (
        rf"""  bit live_{m.number} = $c1("({listed} && std::strstr({listed}, \"{m.number}\"))");"""
        for m in mutants
    )
    return "\n".join(["package mutant_pkg;", *flags, "endpackage", ""])


def plant(source: str, mutants: Iterable[Mutant]) -> str:
    """One mutant's text may lie inside another's, or be the same."""
    waiting = sorted(mutants, key=lambda m: (m.start, -m.end, m.number), reverse=True)

    def planted(start: int, end: int) -> str:
        text = ""
        while waiting and waiting[-1].start < end:
            mutant = waiting.pop()
            live = f"mutant_pkg::live_{mutant.number}"
            original = planted(mutant.start, mutant.end)
            text += source[start : mutant.start]
            if mutant.after:
                text += f"({live} ? ({mutant.after}) : ({original}))"
            else:
                text += f"begin if (!({live})) {original} end"
            start = mutant.end
        return text + source[start:end]

    return planted(0, len(source))
