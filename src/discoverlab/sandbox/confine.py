"""Confines a Linux process: Landlock hides the files, and seccomp refuses all but a few system calls.

Both are reached through ctypes, because their usual bindings need a system library.
"""

import ctypes
import errno
import os
import platform
import struct
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _READ_DIR = 1 << 2, 1 << 3
_FILE_RIGHTS_OF_ABI_1 = (1 << 13) - 1
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER_MODE = 1, 22, 38, 2

_MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call's number on those two machines. Nothing here makes a socket, a process, a thread or a signal.
_ALLOWED = {
    "read": (0, 63), "write": (1, 64), "close": (3, 57), "lseek": (8, 62), "pread64": (17, 67),
    "readv": (19, 65), "writev": (20, 66), "getdents64": (217, 61), "getcwd": (79, 17),
    "stat": (4, None), "lstat": (6, None), "fstat": (5, 80), "newfstatat": (262, 79),
    "mmap": (9, 222), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226), "brk": (12, 214),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "restart_syscall": (219, 128), "futex": (202, 98), "sched_yield": (24, 124), "setitimer": (38, 103),
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169),
    "nanosleep": (35, 101), "clock_nanosleep": (230, 115), "getrusage": (98, 165),
    "getpid": (39, 172), "gettid": (186, 178), "getrandom": (318, 278), "uname": (63, 160),
    "exit": (60, 93), "exit_group": (231, 94),
}  # fmt: skip
_WRITES = 0o3 | 0o100 | 0o1000  # O_ACCMODE, O_CREAT and O_TRUNC, which older Landlock lets through
# Allowed unless that argument has one of those bits. fcntl's commands above 3 can signal other processes.
_GUARDED = {"open": ((2, None), 1, _WRITES), "openat": ((257, 56), 2, _WRITES), "fcntl": ((72, 25), 1, ~3)}


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> int:
    typed = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = getattr(_libc(), function)(*typed)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def isolation_problem() -> str | None:
    """Why laws cannot be fully isolated on this machine, or None if they can."""
    if platform.system() != "Linux":
        return f"isolation needs Linux, and this is {platform.system()}"
    if platform.machine() not in _MACHINES or sys.maxsize < 2**32:
        return f"isolation needs a 64-bit Python on x86_64 or aarch64, and this is {platform.machine()}"
    try:
        _call("syscall", _CREATE_RULESET, 0, 0, 1)  # asks for the version
    except OSError:
        return "Landlock is not available (it needs Linux 5.13, and a container that allows it)"
    try:
        _call("prctl", _PR_SET_SECCOMP, _FILTER_MODE, 0, 0, 0)
    except OSError as error:
        if error.errno != errno.EFAULT:  # a kernel with filters complains of the null pointer
            return "seccomp filters are not available"
    return None


def make_ruleset(readable: Iterable[Path]) -> int:
    """A Landlock ruleset under which these files and folders can be read, and nothing else touched."""
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", _FILE_RIGHTS_OF_ABI_1), 8, 0)
    for path in readable:
        try:
            handle = os.open(path, getattr(os, "O_PATH", 0))
        except OSError:
            continue
        rights = _READ_FILE | (_READ_DIR if path.is_dir() else 0)
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)
    filter_program(platform.machine())  # once, and not in each fork
    return ruleset


@cache
def filter_program(machine: str) -> bytes:
    """The seccomp filter, in classic BPF. A refused call fails with EPERM."""
    load, if_equal, if_any_bit, give = 0x20, 0x15, 0x45, 0x06
    allow, refuse = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x00050000 | errno.EPERM)
    column = list(_MACHINES).index(machine)
    program = [(load, 0, 0, 4), (if_equal, 1, 0, _MACHINES[machine]), refuse, (load, 0, 0, 0)]
    for numbers in _ALLOWED.values():
        if (number := numbers[column]) is not None:
            program += [(if_equal, 0, 1, number), allow]
    for numbers, argument, bits in _GUARDED.values():
        if (number := numbers[column]) is not None:
            program += [(if_equal, 0, 4, number), (load, 0, 0, 16 + 8 * argument)]
            program += [(if_any_bit, 0, 1, bits & 0xFFFFFFFF), refuse, allow]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, refuse])


def confine(ruleset: int) -> None:
    """Confines this process for good, and has it die with its parent."""
    _call("prctl", _PR_SET_PDEATHSIG, 9, 0, 0, 0)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    program = filter_program(platform.machine())
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    _call("prctl", _PR_SET_SECCOMP, _FILTER_MODE, header, 0, 0)
