#!/usr/bin/env python3
"""Writes a C++ header for each SystemVerilog package, so that benches reach its types by name.

Only names are read from the text. Widths and values come from Verilator, which elaborates a module
that prints them, so they are those of the model.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Those that SystemVerilog allows as names.
CPP_KEYWORDS = re.compile(
    "auto|bool|catch|char|delete|double|explicit|false|float|friend|goto|inline|long|mutable|"
    "namespace|operator|private|public|register|short|switch|template|throw|true|try|using|volatile"
)


@dataclass
class Member:
    name: str
    type_name: str  # empty for vectors and packed arrays


@dataclass
class Package:
    name: str
    parameters: list[str] = field(default_factory=list)
    enums: dict[str, list[str]] = field(default_factory=dict)
    structs: dict[str, list[Member]] = field(default_factory=dict)

    def questions(self) -> Iterator[str]:
        """The constant expressions whose values the header needs."""
        for name in self.parameters:
            yield f"{self.name}::{name}"
        for name, literals in self.enums.items():
            yield f"$bits({self.name}::{name})"
            yield from (f"{self.name}::{literal}" for literal in literals)
        for name, members in self.structs.items():
            yield f"$bits({self.name}::{name})"
            yield from (f"$bits({self.name}_{name}.{member.name})" for member in members)


def read_members(body: str) -> Iterator[Member]:
    for declaration in body.split(";")[:-1]:
        type_name, *names = re.findall(r"[\w:]+", re.sub(r"\[[^]]*\]", " ", declaration))
        plain = "[" not in declaration
        for name in names:
            if name not in ("signed", "unsigned"):
                yield Member(name, type_name if plain else "")


def read_packages(text: str) -> Iterator[Package]:
    for name, body in re.findall(r"\bpackage (\w+);(.*?)\bendpackage", text, re.DOTALL):
        package = Package(name)
        body = re.sub(r"/\*.*?\*/|\bfunction\b.*?\bendfunction", "", body, flags=re.DOTALL)
        package.parameters = re.findall(r"\b(?:parameter|localparam)\b[^=;]*?(\w+)\s*=", body)
        for literals, enum in re.findall(r"typedef enum[^{]*\{([^;]*)\}\s*(\w+);", body):
            package.enums[enum] = re.findall(r"(?:^|,)\s*(\w+)", literals)
        for members, struct in re.findall(r"typedef struct packed\s*\{([^{}]*)\}\s*(\w+);", body):
            package.structs[struct] = list(read_members(members))
        yield package


def verilate(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(re.sub(r"(?m)^-Info.*\n( .*\n)*", "", result.stderr))
    return result.stdout + result.stderr


def ask(command: list[str], packages: list[Package], folder: Path) -> dict[str, int]:
    questions = [question for package in packages for question in package.questions()]
    lines = ["module rtl_types;"]
    for package in packages:
        lines += [f"  {package.name}::{name} {package.name}_{name};" for name in package.structs]
    lines += [f'  $info("answer {n} is %0d", {text});' for n, text in enumerate(questions)]
    module = folder / f"after_{packages[-1].name}.sv"
    module.write_text("\n".join([*lines, "endmodule", ""]))
    options = ["--lint-only", "-Wno-fatal", "-Wno-lint", "-Wno-style", "--top-module", "rtl_types"]
    answers = re.findall(r"answer (\d+) is +(-?\d+)", verilate([*command, *options, str(module)]))
    return {questions[int(n)]: int(value) for n, value in answers}


def cpp_type_name(package: Package, name: str) -> str:
    stem = re.sub("_[te]$", "", name)
    clashes = name in package.enums and f"{stem}_t" in package.structs
    return "".join(word.capitalize() for word in stem.split("_")) + ("Enum" if clashes else "")


class Header:
    def __init__(self, package: Package, visible: list[Package], values: dict[str, int]) -> None:
        self.package, self.visible, self.values = package, visible, values
        self.includes: set[str] = set()

    def member_type(self, member: Member, width: int) -> str:
        scope, _, name = member.type_name.rpartition("::")
        for package in self.visible:
            known = name in package.enums or name in package.structs
            if known and scope in ("", package.name):
                self.includes.add(package.name)
                return f"{package.name}::{cpp_type_name(package, name)}"
        if width > 64:
            return f"std::array<uint32_t, {(width + 31) // 32}>"
        return "bool" if width == 1 else "uint32_t" if width <= 32 else "uint64_t"

    def struct(self, name: str, members: list[Member]) -> Iterator[str]:
        package = self.package
        lsb = self.values[f"$bits({package.name}::{name})"]
        yield f"struct {cpp_type_name(package, name)} {{\n  static constexpr unsigned kBits = {lsb};"
        visits = []
        for member in members:
            width = self.values[f"$bits({package.name}_{name}.{member.name})"]
            lsb -= width
            spelling = member.name + ("_" if CPP_KEYWORDS.fullmatch(member.name) else "")
            yield f"  {self.member_type(member, width)} {spelling}{{}};"
            visits.append(f"    visit(self.{spelling}, {lsb}, {width});")
        if lsb:
            sys.exit(f"cannot read the members of {package.name}::{name}")
        yield f"  bool operator==(const {cpp_type_name(package, name)}&) const = default;"
        yield "  template <typename Self, typename Visit>"
        yield "  static void ForEachMember(Self& self, Visit visit) {"
        yield from visits
        yield "  }\n};"

    def definitions(self) -> Iterator[str]:
        package = self.package
        for name in package.parameters:
            value = self.values.get(f"{package.name}::{name}", -1)
            if 0 <= value < 2**64:
                yield f"inline constexpr uint{32 if value < 2**32 else 64}_t k{name} = {value}U;"
        for name, literals in package.enums.items():
            bits = 8 if self.values[f"$bits({package.name}::{name})"] <= 8 else 32
            yield f"enum {cpp_type_name(package, name)} : uint{bits}_t {{"
            yield from (f"  k{it} = {self.values[f'{package.name}::{it}']}," for it in literals)
            yield "};"
        for name, members in package.structs.items():
            yield from self.struct(name, members)

    def text(self) -> str:
        name = self.package.name
        body = "\n".join(self.definitions())
        includes = "".join(f'#include "{other}.h"\n' for other in sorted(self.includes - {name}))
        return (
            f"// Generated from {name} by rtl/dv/rtl_types.py.\n#pragma once\n\n"
            f"#include <array>\n#include <cstdint>\n\n{includes}\n"
            f"namespace belfry::sv::inline {name} {{\n{body}\n}}\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the headers go")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="Verilator, paths and packages")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    packages = list(read_packages(verilate([*options.command, "-E", "-P"])))
    values = ask(options.command, packages, options.folder)
    for count, package in enumerate(packages, 1):
        text = Header(package, packages[:count][::-1], values).text()
        path = options.folder / f"{package.name}.h"
        # A header that has not changed keeps its date, so that its benches are not compiled again.
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


if __name__ == "__main__":
    main()
