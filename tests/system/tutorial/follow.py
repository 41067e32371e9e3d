"""Follows docs/tutorial.md to its end, as a reader would, in a copy of the checkout.

A `sh` block is run, a command a line; one that ends in `# fails` must. A `diff` block is applied to
the file that it names. A `text` block shows lines that the last command printed, in order, where
`...` stands for anything and a number for any number.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = r"\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?)\b"


class TutorialError(Exception):
    pass


def copy_checkout(tree: Path) -> None:
    listed = subprocess.run(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    for name in filter(None, listed.stdout.split("\0")):
        if (ROOT / name).is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tree / name)


def environment_in(folder: Path) -> dict[str, str]:
    """A reader's shell, except that GTKWave ends once it has loaded its files."""
    gtkwave = folder / "gtkwave"
    real = shutil.which("gtkwave")
    gtkwave.write_text(f'#!/bin/sh\nexec xvfb-run --auto-servernum {real} --exit "$@"\n')
    gtkwave.chmod(0o755)
    # An outer make would pass on its own variables, such as BUILD.
    kept = {
        name: os.environ[name] for name in os.environ if not name.startswith(("MAKE", "MFLAGS"))
    }
    kept.pop("BUILD", None)
    return kept | {"PATH": f"{folder}:{os.environ['PATH']}"}


def run(command: str, tree: Path, environment: dict[str, str]) -> str:
    print(f"$ {command}", flush=True)
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=tree,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    with (tree.parent / "transcript.txt").open("a") as transcript:
        transcript.write(f"$ {command}\n{done.stdout}")
    if (done.returncode != 0) != command.endswith("# fails"):
        raise TutorialError(f"{done.stdout}\n`{command}` gave status {done.returncode}")
    return done.stdout


def edit(diff: str, tree: Path) -> None:
    header, *lines = diff.splitlines(keepends=True)
    file = tree / header.removeprefix("--- ").strip()
    old = "".join(line[1:] or line for line in lines if line[0] != "+")
    new = "".join(line[1:] or line for line in lines if line[0] != "-")
    text = file.read_text()
    if text.count(old) != 1:
        raise TutorialError(f"{file} has these lines {text.count(old)} times:\n{old}")
    file.write_text(text.replace(old, new))


def expect(shown: str, output: str) -> None:
    """Cycle counts and addresses may drift, but a zero is not any other number."""

    def plain(text: str) -> str:
        return " ".join(re.sub(NUMBER, lambda it: "0" if it[0] == "0" else "N", text).split())

    rest = plain(output)
    for piece in map(plain, re.split(r"\.\.\.|\n", shown)):
        if piece not in rest:
            raise TutorialError(f"{output}\nthe tutorial shows `{piece}`, which was not printed")
        rest = rest.partition(piece)[2] if piece else rest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="gets the copy in `belfry`, and `transcript.txt`")
    work = parser.parse_args().work.resolve()
    tree = work / "belfry"
    shutil.rmtree(tree, ignore_errors=True)
    copy_checkout(tree)
    (work / "transcript.txt").write_text("")
    environment = environment_in(work)
    blocks = BLOCK.findall((ROOT / "docs/tutorial.md").read_text())
    output = ""
    for kind, text in blocks:
        if kind == "sh":
            for command in text.splitlines():
                output = run(command, tree, environment)
        elif kind == "diff":
            edit(text, tree)
        elif kind == "text":
            expect(text, output)
        else:
            raise TutorialError(f"a block is neither sh, diff nor text:\n{text}")
    print(f"tutorial: {len(blocks)} passed, 0 failed")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TutorialError as error:
        sys.exit(f"tutorial: {error}")
