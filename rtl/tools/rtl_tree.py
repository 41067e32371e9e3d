"""What lies under rtl/: the blocks, their files, and the order in which packages must be read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("prim", "nic", "ntb")
CONFIGURATIONS = ("small", "default", "large")  # the sets of sizes in nic_pkg and ntb_pkg
# The folders of modules that have a header beside them or below them.
INCLUDE_FOLDERS = sorted(
    {
        str(file.parent.relative_to(ROOT))
        for part in PARTS
        for file in ROOT.glob(f"rtl/{part}/**/*.sv")
        if any(file.parent.rglob("*.svh"))
    }
)


def defines(configuration: str) -> list[str]:
    return [] if configuration == "default" else [f"-DBELFRY_{configuration.upper()}"]


def code_of(file: Path) -> str:
    """The text without its comments. Every line keeps its number."""
    return re.sub(
        r"//[^\n]*|/\*.*?\*/",
        lambda comment: "\n" * comment[0].count("\n"),
        file.read_text(),
        flags=re.DOTALL,
    )


def sources(*parts: str, root: Path = ROOT) -> list[Path]:
    """The synthesizable files under rtl/PART. Each holds the module or package of its name."""
    found = (file for part in parts for file in sorted((root / "rtl" / part).rglob("*.sv")))
    return [file for file in found if "dv" not in file.relative_to(root).parts]


def is_package(file: Path) -> bool:
    return file.stem.endswith("_pkg")


def instances(file: Path) -> list[tuple[str, str]]:
    """The module and the name of each instance in a file."""
    pattern = r"^[ \t]*(\w+)\s+(?:#\([^;]*?\)\s*)?(u_\w+)\s*\("
    return re.findall(pattern, code_of(file), re.MULTILINE)


def packages_for(files: Iterable[Path]) -> list[Path]:
    """The packages that the files are or import, each after those that it imports itself."""
    known = {file.stem: file for file in sources(*PARTS) if is_package(file)}
    imports: dict[Path, list[Path]] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file not in imports:
            names = set(re.findall(r"(\w+)::", code_of(file))) - {file.stem}
            imports[file] = [known[name] for name in sorted(names & known.keys())]
            waiting += imports[file]
    return [file for file in TopologicalSorter(imports).static_order() if is_package(file)]


def with_submodules(files: Iterable[Path]) -> list[Path]:
    """The files and all that they need, in an order that any tool can read."""
    known = {file.stem: file for file in sources(*PARTS)}
    found = list(files)
    for file in found:
        below = (known[module] for module, _ in instances(file) if module in known)
        found += [module for module in dict.fromkeys(below) if module not in found]
    return packages_for(found) + [file for file in found if not is_package(file)]


@dataclass(frozen=True)
class Block:
    """A folder of RTL. The folders rtl/nic and rtl/ntb themselves are the two tops."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.sv"))

    @property
    def top_modules(self) -> list[Path]:
        """Those that no other module of the block instantiates."""
        inner = {module for file in self.files for module, _ in instances(file)}
        return [file for file in self.files if not is_package(file) and file.stem not in inner]


def blocks(root: Path = ROOT) -> list[Block]:
    folders = dict.fromkeys(file.parent for file in sources(*PARTS, root=root))
    return [Block(folder) for folder in sorted(folders)]
