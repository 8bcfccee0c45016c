"""Hold a worker to Python, its libraries, the course's data and a scratch folder.

The system enforces it: Landlock and seccomp on Linux, and Seatbelt on macOS. The limits cannot be
lifted, and every process that the worker starts inherits them.
"""

import ctypes
import errno
import importlib.util
import json
import os
import site
import socket
import sys
import sysconfig
from collections.abc import Callable, Iterable
from pathlib import Path

from minigrad.datasets.folders import data_folders

# Shared libraries, and what they read: fonts, time zones and facts about the processor.
SYSTEM = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share /etc/ld.so.cache /etc/localtime "
    "/dev/urandom /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu "
    "/nix/store /System/Library /opt/homebrew/Cellar /usr/local/Cellar"
)
# Landlock guards what is in files. These would get round it.
SYSTEM_CALLS = (
    "socket socketpair "
    "chown fchown lchown fchownat utime utimes futimesat utimensat "
    "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr truncate openat2 "
    "kill tkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo "
    "keyctl request_key add_key "  # the kernel's store of secrets
    "setsid setpgid "  # a child that leaves our group is not ended with it
    "io_uring_setup"  # a second way to make most calls
)
# These do nothing, and do not fail, since copying a file in the scratch folder makes them.
MODE_CALLS = ("chmod", "fchmod", "fchmodat")
# These are newer than many a libseccomp, and have one number on all of today's processors.
NEW_SYSTEM_CALLS = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "file_setattr": 469}


def readable(packages: Iterable[str]) -> list[Path]:
    """Never all of `sys.path`, nor an environment's root: either may be the teacher's folder."""
    paths: list[str | Path] = [*SYSTEM.split(), sys.executable, *data_folders()]
    paths += [*site.getsitepackages(), sysconfig.get_path("stdlib"), site.getusersitepackages()]
    paths += [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    for prefix in (sys.prefix, sys.base_prefix):
        paths += [Path(prefix, name) for name in ("lib", "pyvenv.cfg")]
    for spec in filter(None, map(importlib.util.find_spec, packages)):
        paths += spec.submodule_search_locations or ()
    if sys.pycache_prefix:
        paths += [Path(sys.pycache_prefix, *Path(path).absolute().parts[1:]) for path in paths]
    return sorted({Path(path).resolve() for path in paths if os.path.exists(path)})


def require_private(paths: Iterable[Path], open_to_answers: list[Path]) -> None:
    for path in paths:
        for folder in open_to_answers:
            if path.resolve().is_relative_to(folder):
                raise ValueError(
                    f"{path} is inside {folder}, which students' code may read: it holds "
                    "libraries or the course's data. Keep the two apart."
                )


def confine(open_to_answers: Iterable[str], scratch: Path, bait: Path) -> None:
    """Confine this process, and raise unless that is seen to work on `bait`, a file outside."""
    if not (enforce := {"linux": _on_linux, "darwin": _on_macos}.get(sys.platform)):
        raise OSError("only Linux and macOS have the means")
    enforce(open_to_answers, scratch)
    _require_refused("read any file", bait.read_bytes)
    _require_refused("write to any file", lambda: bait.write_bytes(b""))
    _require_refused("use the network", _bind_to_loopback)


def _on_linux(open_to_answers: Iterable[str], scratch: Path) -> None:
    import landlock
    import pyseccomp

    access, files = landlock.FSAccess, landlock.Ruleset()
    # It lists our loaded libraries. Held open, it stays the same folder to Landlock.
    os.open("/proc/self", os.O_RDONLY)
    for path in (*open_to_answers, "/proc/self"):
        listing = access.READ_DIR if os.path.isdir(path) else 0
        files.allow(path, rules=access.READ_FILE | access.EXECUTE | listing)
    files.allow(os.devnull, rules=access.READ_FILE | access.WRITE_FILE)
    files.allow(scratch, rules=access.all() & ~(access.MAKE_CHAR | access.MAKE_BLOCK))
    files.apply()

    calls, refusal = pyseccomp.SyscallFilter(pyseccomp.ALLOW), pyseccomp.ERRNO(errno.EACCES)
    for call in (*SYSTEM_CALLS.split(), *NEW_SYSTEM_CALLS.values()):
        calls.add_rule(refusal, call)
    for call in MODE_CALLS:
        calls.add_rule(pyseccomp.ERRNO(0), call)
    for call, ourselves in (("tgkill", os.getpid()), ("prlimit64", 0)):
        calls.add_rule(refusal, call, pyseccomp.Arg(0, pyseccomp.NE, ourselves))
    # Before Linux 6.2, Landlock lets a file be emptied by opening it to read.
    for call, place in (("open", 1), ("openat", 2)):
        flags = pyseccomp.Arg(place, pyseccomp.MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC)
        calls.add_rule(refusal, call, flags)
    calls.load()


def _on_macos(open_to_answers: Iterable[str], scratch: Path) -> None:
    def below(*paths: object) -> str:
        return " ".join(f"(subpath {json.dumps(str(x), ensure_ascii=False)})" for x in paths)

    profile = f"""
        (version 1)
        (deny default)
        (allow process-fork process-exec sysctl-read file-read-metadata)
        (allow signal (target self))
        (allow file-read* file-map-executable (literal "/") {below(*open_to_answers)})
        (allow file-read* file-write* {below(scratch, os.devnull)})
    """
    complaint = ctypes.c_char_p()
    if ctypes.CDLL(None).sandbox_init(profile.encode(), ctypes.c_uint64(), ctypes.byref(complaint)):
        raise OSError(f"Seatbelt refused: {os.fsdecode(complaint.value or b'')}")


def _bind_to_loopback() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as endpoint:
        endpoint.bind(("127.0.0.1", 0))


def _require_refused(what: str, action: Callable[[], object]) -> None:
    try:
        action()
    except PermissionError:
        return
    raise OSError(f"an answer could still {what}")
