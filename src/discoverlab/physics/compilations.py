"""Keeps compiled programs on disk between runs.

JAX's own cache is a setting of the whole process, and it saves neither importing diffrax nor tracing it.
"""

import hashlib
import os
import pickle
import platform
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jax
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from discoverlab.physics.devices import Device, cpu

MAX_FILES = 1000


def _software() -> str:
    versions = [version(package) for package in ("jax", "jaxlib", "diffrax", "equinox")]
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return f"{versions} {hashlib.sha256(sources).hexdigest()}"


_SOFTWARE = _software()


def kept_on_disk(
    identity: str, compile_anew: Callable[[], jax.stages.Compiled], device: Device | None = None
) -> jax.stages.Compiled:
    """The program with this identity. A cache that is damaged or cannot be written costs only time."""
    device = device or cpu()
    name = hashlib.sha256(f"{_SOFTWARE} {_machine(device)} {identity}".encode()).hexdigest() + ".xla"
    with suppress(Exception):
        return _load(_folder() / name, device)
    compiled = compile_anew()
    with suppress(Exception):
        if _software() == _SOFTWARE:  # after an upgrade, the program may be a mix of old code and new
            _save(_folder() / name, compiled)
    return compiled


def _folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "discoverlab" / "compiled"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}, and loading a program runs its code")
    return folder


def _load(path: Path, device: Device) -> jax.stages.Compiled:
    # zlib's checksum catches a damaged file.
    code, inputs, outputs = pickle.loads(zlib.decompress(path.read_bytes()))
    with suppress(OSError):
        os.utime(path)
    return deserialize_and_load(code, inputs, outputs, backend=device.client, execution_devices=[device])


def _save(path: Path, compiled: jax.stages.Compiled) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        draft.write_bytes(zlib.compress(pickle.dumps(serialize(compiled))))
        draft.replace(path)
    for stale in sorted(path.parent.glob("*.xla"), key=lambda file: file.stat().st_mtime)[:-MAX_FILES]:
        stale.unlink(missing_ok=True)


@cache
def _machine(device: Device) -> str:
    """Unlike machines may share a home folder."""
    return repr(
        [device.device_kind, device.client.platform_version, _processor(), os.environ.get("XLA_FLAGS")]
    )


def _processor() -> list[str]:
    try:
        lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    except OSError:
        return [platform.machine(), platform.node()]
    return [line for line in lines if line.startswith(("model", "flags", "Features", "CPU part"))]
