"""Where config files are looked for."""

from collections.abc import Sequence
from pathlib import Path

from discoverlab.core.errors import UserError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds conf/ inside the package, and a checkout has it at the top.
PACKAGED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def config_folders(config_dir: str | Path | None = None) -> list[Path]:
    """From the weakest to the strongest: ours, ./conf, and the one that the user names."""
    folders = [PACKAGED, Path("conf")]
    if config_dir is not None:
        if not Path(config_dir).expanduser().is_dir():
            raise UserError(f"There is no folder '{config_dir}'; name one that holds sweep/ or model/.")
        folders.append(Path(config_dir).expanduser())
    return [folder for folder in folders if folder.is_dir()]


def group_files(folders: Sequence[Path], group: str) -> dict[str, Path]:
    """A group's files by name, such as "demo" in the group "sweep"."""
    return {
        path.relative_to(folder / group).with_suffix("").as_posix(): path
        for folder in folders
        for path in sorted((folder / group).rglob("*"))
        if path.suffix in (".yaml", ".yml") and not path.name.startswith(".")
    }
