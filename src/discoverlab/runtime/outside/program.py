"""A `command` agent's program: how it is found, what it is told, and how it ended."""

import asyncio
import contextlib
import os
import pickle
import re
import secrets
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from discoverlab.config.catalog import listed_provider
from discoverlab.config.schema import ModelSpec
from discoverlab.core.errors import UserError
from discoverlab.runtime.outside import bubblewrap
from discoverlab.runtime.outside.cell import CPU_FILE, Cell, Mechanism, Visible, installation
from discoverlab.runtime.outside.seats import DATA_FILE, scratch_of
from discoverlab.sandbox import kernel

KEPT_OUTPUT_BYTES = 2**18
CLEAN_UP_SECONDS = 30
VERSION_SECONDS = 300
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""Many programs share the cores, and each thread would count towards a program's memory."""


def find_mechanism() -> tuple[Mechanism, str]:
    """The best confinement on this machine. With "none", also why, and what to do about it."""
    if problem := kernel.seccomp_problem():
        return "none", problem
    if bubblewrap.problem() is None:
        return "bubblewrap", ""
    if kernel.landlock_version():
        return "Landlock", ""
    fix = "have it allow user namespaces, as by sysctl user.max_user_namespaces=15000"
    if shutil.which("bwrap") is None:
        fix = "install the package bubblewrap with apt, dnf or conda"
    return "none", f"this machine has no Landlock, and {bubblewrap.problem()}; {fix}"


def make_scratch(token: str) -> Path:
    scratch = scratch_of(temporary_folder(), token)
    scratch.mkdir(mode=0o700)
    for name in ("own/work", "own/home", "own/tmp", "lab", "shm"):
        (scratch / name).mkdir(parents=True)
    return scratch


def temporary_folder() -> Path:
    return Path(tempfile.gettempdir()).resolve()


class Program:
    """Made at the launch, so that a command that cannot run stops it."""

    def __init__(self, model: ModelSpec, run_folder: Path, mechanism: Mechanism) -> None:
        self.model = model
        self.mechanism = mechanism
        name, *arguments = model.command or ()
        if (found := shutil.which(Path(name).expanduser())) is None:
            how = (
                f"install it with: {self.how_to_install}"
                if model.install
                else "install it, or give its path."
            )
            raise UserError(f"The command of '{model.name}' needs {name}; {how}")
        reads = [Path(path).expanduser() for path in model.reads]
        for path in reads:
            if not path.exists():
                raise UserError(f"There is no {path}, which '{model.name}' reads; check the path.")
        # It starts in an empty folder, where a relative path would lead nowhere.
        files = {each: Path(each).absolute() for each in arguments if os.path.isfile(each)}  # noqa: PTH113  (any text)
        self._arguments = [str(files.get(each, each)) for each in arguments]
        program = Path(found).absolute()
        interpreter = _interpreter(program)
        self._start = [*interpreter, str(program)]
        # Our Python comes first, so that an agent's shell has NumPy, SciPy and Matplotlib.
        programs = [Path(sys.executable), program, *map(Path, interpreter[:1])]
        folders = [*(str(each.parent) for each in programs), "/usr/local/bin", "/usr/bin", "/bin"]
        self._path = os.pathsep.join(dict.fromkeys(folders))
        installed = [path for each in programs for path in installation(each)]
        self._visible = Visible.of([*files.values(), *reads, *installed], run_folder)

    @property
    def how_to_install(self) -> str:
        return (self.model.install or "").replace("$VERSION", self.model.version or "latest")

    async def require_version(self) -> None:
        """Two versions of an agent are two agents, so one that its entry pins must be the one that runs."""
        if self.model.version is None:
            return
        output = bytearray()
        cell = self._cell(("127.0.0.1", 0), "", make_scratch(secrets.token_hex()))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(
                _run(replace(cell, command=[*self._start, "--version"]), output), VERSION_SECONDS
            )
        said = output.decode(errors="replace").strip()
        versions = re.findall(r"\d+(?:\.\d+)+(?:-[\w.]*\w)?", said)
        if self.model.version in versions:
            return
        pinned = f"The agent '{self.model.name}' is pinned to version {self.model.version}"
        how = f"install that with: {self.how_to_install}" if self.model.install else "install that."
        if not versions:
            raise UserError(f"{pinned}, and its --version names none ({said[-300:]}); {how}")
        found = versions[0]
        raise UserError(f"{pinned}, and {found} is installed. Give its entry version: {found}, or {how}")

    async def run(
        self,
        lab: tuple[str, int],
        token: str,
        scratch: Path,
        output: bytearray,
        cpu_allowance: int | None = None,
        cpu_used: float = 0.0,
    ) -> int:
        """Its exit status. Cancelling this ends the program, and so does our own death."""
        cell = replace(self._cell(lab, token, scratch), cpu_allowance=cpu_allowance, cpu_used=cpu_used)
        return await _run(cell, output)

    def _cell(self, lab: tuple[str, int], token: str, scratch: Path) -> Cell:
        model = self.model
        home = scratch / "own" / "home"
        url = url_of(("127.0.0.1", lab[1]) if self.mechanism == "bubblewrap" else lab)
        ours = {"DISCOVERLAB_URL": url, "DISCOVERLAB_DATA": str(scratch / DATA_FILE)}
        ours["DISCOVERLAB_CPU"] = str(scratch / CPU_FILE)
        environment = {"PATH": self._path, "HOME": str(home), "TMPDIR": str(scratch / "own" / "tmp")}
        environment |= {"LANG": "C.UTF-8", "SHELL": shutil.which("bash") or "/bin/sh", **_ONE_THREAD}
        if model.id:
            ours |= _model_names(model.id)
            environment |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1")
            environment |= dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), url)
            environment |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), token)
        environment |= ours | {"DISCOVERLAB_TOKEN": token}
        environment |= {name: _filled(value, environment) for name, value in model.env.items()}
        for name, text in model.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(_filled(text, environment))
        # The token stays out of the arguments, which every user of the machine can read.
        arguments = [_filled(each, ours | {"HOME": str(home)}) for each in self._arguments]
        limits = model.memory_mb, model.disk_mb, model.processes, model.time_limit
        return Cell(
            [*self._start, *arguments], environment, scratch, self._visible, self.mechanism, lab, *limits
        )


def url_of(address: tuple[str, int]) -> str:
    host, port = address
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _run(cell: Cell, output: bytearray) -> int:
    needed = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    warden = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "discoverlab.runtime.outside.warden"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env=needed | _ONE_THREAD | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        start_new_session=True,  # Ctrl-C is for the driver
    )
    assert warden.stdin and warden.stdout
    try:
        warden.stdin.write(pickle.dumps(cell))
        while chunk := await warden.stdout.read(2**16):
            output += chunk
            del output[:-KEPT_OUTPUT_BYTES]
    finally:
        warden.stdin.close()
        with contextlib.suppress(TimeoutError):  # an unconfined program may have ended its warden
            await asyncio.wait_for(warden.communicate(), CLEAN_UP_SECONDS)
    return await warden.wait()


def _model_names(model_id: str) -> dict[str, str]:
    """An agent suits its prompts to its model, and one that speaks several formats should use the model's."""
    name = model_id.rpartition("/")[2]
    provider = listed_provider(model_id)
    own_format = {"anthropic": "anthropic", "openai": "openai", "gemini": "google"}
    return {
        "DISCOVERLAB_MODEL": name,
        "DISCOVERLAB_PROVIDER": own_format.get(str(provider), "other"),
        "DISCOVERLAB_LITELLM": f"{provider if provider in own_format else 'openai'}/{name}",
    }


def _filled(text: str, values: dict[str, str]) -> str:
    return re.sub(r"\$(DISCOVERLAB_[A-Z]+|HOME|TMPDIR)\b", lambda found: values.get(found[1], found[0]), text)


def _interpreter(program: Path) -> list[str]:
    """What a script's first line names, as found on the user's PATH, with its options."""
    with program.open("rb") as file:
        first = file.readline(512)
    words = os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []
    while words and (Path(words[0]).name == "env" or words[0].startswith("-")):
        del words[0]
    found = shutil.which(words[0]) if words else None
    return [found, *words[1:]] if found else []
