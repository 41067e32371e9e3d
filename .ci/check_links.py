"""Fails if a page links to a file or a heading that does not exist."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

CODE = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")


def prose(page: Path) -> str:
    return CODE.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def dead_links(page: Path) -> Iterator[str]:
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{page}: there is no {path}"
        elif anchor and anchor not in anchors(target):
            yield f"{page}: {target} has no heading #{anchor}"


def main() -> int:
    pages = subprocess.check_output(["git", "ls-files", "*.md"], text=True).splitlines()
    dead = [complaint for page in pages for complaint in dead_links(Path(page))]
    for complaint in dead:
        print(complaint, file=sys.stderr)
    return int(bool(dead))


if __name__ == "__main__":
    sys.exit(main())
