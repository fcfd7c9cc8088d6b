"""What a confined program may see of the machine."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Mechanism = Literal["bubblewrap", "Landlock", "none"]
CPU_FILE = Path("lab", "cpu.json")
"""In a scratch folder. The warden writes there what is left of the allowance, and what the program used."""
TOOL_SECONDS_FILE = Path("tool_seconds")
"""There the lab tells the warden how much of the allowance its Python tool has used."""

_PACKAGE = Path(__file__).resolve().parents[2]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys/devices/system/cpu"]
_IN_ETC = """ld.so.cache alternatives ssl/certs ssl/openssl.cnf pki/ca-trust pki/tls/certs crypto-policies
    localtime passwd group hosts nsswitch.conf os-release mime.types fonts terminfo bash.bashrc"""


@dataclass(frozen=True)
class Visible:
    """Each tree may be read, but for the hidden folders in it."""

    trees: list[Path]
    links: dict[Path, Path]
    """The other names by which the program finds those trees."""
    packages: set[Path]
    """Copies of discoverlab, which holds the true laws."""
    private: set[Path]

    @property
    def hidden(self) -> set[Path]:
        return self.packages | self.private

    @classmethod
    def of(cls, wanted: Sequence[Path], run_folder: Path) -> "Visible":
        from discoverlab.core.secret import secret_file  # late, so that a warden starts quickly

        system = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _IN_ETC.split())]
        real = {path.absolute(): path.resolve() for path in [*system, *wanted] if path.exists()}
        packages = {_PACKAGE}
        for tree in [*real.values(), Path("/usr/lib"), Path("/usr/local/lib")]:
            packages.update(tree.glob("python*/*-packages/discoverlab"))
        private = {run_folder.resolve(), secret_file().parent.resolve()}
        secrets = packages | private
        trees = {tree for tree in real.values() if not inside(tree, secrets)}
        # The user's own files are hidden too, unless they have named one.
        own = {Path.cwd(), Path.home().resolve(), Path(tempfile.gettempdir()).resolve()} - trees
        links = {name: tree for name, tree in real.items() if name != tree}
        return cls(sorted(trees), links, packages, own | private)


@dataclass(frozen=True)
class Cell:
    """All that a warden needs in order to run one program."""

    command: list[str]
    environment: dict[str, str]
    scratch: Path
    """It holds `own`, which the program may change, `lab`, which it may read, and `shm`, its /dev/shm."""
    visible: Visible
    mechanism: Mechanism
    lab: tuple[str, int]
    memory_mb: int
    disk_mb: int
    processes: int
    time_limit: float
    cpu_allowance: int | None = None
    cpu_used: float = 0.0
    """By earlier starts of the program."""

    @property
    def own(self) -> Path:
        return self.scratch / "own"


def replace_text(path: Path, text: str) -> None:
    """A reader never sees half of it. Nothing is written if the program's folder is gone."""
    with contextlib.suppress(FileNotFoundError):
        draft = path.with_suffix(".new")
        draft.write_text(text)
        draft.replace(path)


def installation(program: Path) -> Iterator[Path]:
    """The program and its libraries: those beside its bin folder, or its npm packages."""
    for each in {*_chain_of_links(program), program.resolve()}:
        yield each
        if each.parent.name == "bin":
            yield from (each.parents[1] / name for name in ("bin", "lib", "lib64", "libexec", "pyvenv.cfg"))
        yield from [folder for folder in each.parents if folder.name == "node_modules"][-1:]


def _chain_of_links(path: Path) -> Iterator[Path]:
    yield path
    if path.is_symlink():
        yield from _chain_of_links(Path(os.path.normpath(path.parent.resolve() / path.readlink())))


def inside(path: Path, trees: Sequence[Path] | set[Path]) -> bool:
    return any(path.is_relative_to(tree) for tree in trees)
