"""Find the servers and clients that the tests need. Run as a module, it installs those that are missing."""

import ctypes.util
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

NODE_PROJECT = Path(__file__).parents[1] / "tds" / "node"
ODBC_LIBRARIES = {"ltdl": "libltdl7", "gssapi_krb5": "libgssapi-krb5-2"}
POSTGRES_FOLDERS = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
]


@cache
def postgres_bin():
    """The folder that holds initdb, postgres and psql."""
    if chosen := os.environ.get("DUOLOGUE_PG_BIN"):
        if not shutil.which("initdb", path=chosen):
            raise RuntimeError(f"DUOLOGUE_PG_BIN is {chosen}, which holds no initdb")
        return Path(chosen).resolve()
    found = [folder for pattern in POSTGRES_FOLDERS for folder in Path("/").glob(pattern)]
    found.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", str(folder))], reverse=True)
    return _find("initdb", found, package="postgresql").parent


@cache
def pgbouncer_program():
    return _find("pgbouncer", ["/usr/sbin"], package="pgbouncer")


@cache
def sqlite_shell():
    return _find("sqlite3", [], package="sqlite3")


@cache
def rabbitmq_root():
    """The folder under which Debian's RabbitMQ and Erlang lie, for the benchmark.

    Installing them would start servers for the whole system, so they are only unpacked, with the Python environment.
    """
    if Path("/usr/lib/rabbitmq/bin").exists():
        return Path("/")
    if not shutil.which("apt-get"):
        raise RuntimeError("This workload needs Debian's or Ubuntu's package of RabbitMQ")
    return _unpack_rabbitmq(Path(sys.prefix, "rabbitmq"))


def _unpack_rabbitmq(root):
    if not (root / "unpacked").exists():
        root.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            subprocess.run(["apt-get", "update", "-qq"], check=True)
        needs = subprocess.check_output(["apt-cache", "depends", "--recurse", "--important", "rabbitmq-server"])
        erlang = re.findall(r"^erlang-.+", needs.decode(), re.MULTILINE)
        subprocess.run(["apt-get", "download", "-qq", "rabbitmq-server", *erlang], cwd=root, check=True)
        for package in root.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
            package.unlink()
        erl = root / "usr/lib/erlang/bin/erl"
        erl.write_text(erl.read_text().replace("ROOTDIR=/usr/", f"ROOTDIR={shlex.quote(str(root))}/usr/"))
        (root / "unpacked").touch()
    return root


@cache
def chromium():
    return _find("chromium", [], package="chromium")


@cache
def freetds_tsql():
    return _find("tsql", [], package="freetds-bin")


@cache
def tedious():
    """Node, and the folder of modules that holds tedious. They are kept with the Python environment."""
    version = hashlib.sha256((NODE_PROJECT / "package-lock.json").read_bytes()).hexdigest()[:8]
    node, npm, folder = shutil.which("node"), shutil.which("npm"), Path(sys.prefix, f"tedious-{version}")
    if not (node and npm):
        raise RuntimeError("The tests need Node.js 26 or later, with npm, on PATH")
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            shutil.copytree(NODE_PROJECT, folder, dirs_exist_ok=True)
            options = ["--engine-strict", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run([npm, "ci", *options], cwd=folder, check=True)
            (folder / "installed").touch()
    return node, folder / "node_modules"


@cache
def odbc_libraries():
    """What Microsoft's ODBC driver needs of the system."""
    for name, package in ODBC_LIBRARIES.items():
        if sys.platform == "linux" and not ctypes.util.find_library(name):
            _install(package)


def _find(program, folders, package):
    path = os.pathsep.join(map(str, [*os.get_exec_path(), *folders]))
    if not shutil.which(program, path=path):
        _install(package)
    if not (found := shutil.which(program, path=path)):
        raise RuntimeError(f"{program} is still missing after installing {package}; put it on PATH")
    return Path(found).resolve()


def _install(package):
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        installer = "brew" if sys.platform == "darwin" else "sudo apt-get"
        raise RuntimeError(f"The tests need {package}. Install it with: {installer} install {package}")
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(["apt-get", "update", "-qq"], check=True, env=env)
    subprocess.run(["apt-get", "install", "-qq", "--no-install-recommends", package], check=True, env=env)


if __name__ == "__main__":
    try:
        print(f"PostgreSQL: {postgres_bin()}\nPgBouncer: {pgbouncer_program()}")
        print(f"FreeTDS: {freetds_tsql()}\ntedious: {tedious()[1]}")
        print(f"Chromium: {chromium()}")
        odbc_libraries()
    except RuntimeError as error:
        sys.exit(str(error))
