"""What a user gets from `make install` and from the Debian packages, away from the checkout."""

import os
import re
import shlex
import stat

import pytest

from tests.deploy.tools import assert_runs_main_job, make, run, short_directory, supervised
from tests.support.daemon import BUILD
from tests.support.docs import examples

EXAMPLE = examples("docs/c-client.md", "c")[0]


def packages():
    found = sorted((BUILD / "deb").glob("*.deb"))
    assert found, "run `make deb` first"
    return found


@pytest.fixture(scope="module", params=["make install", "deb"])
def usr(request, tmp_path_factory):
    if request.param == "make install":
        return request.getfixturevalue("prefix")
    root = tmp_path_factory.mktemp("root")
    for package in packages():
        run("dpkg-deb", "--extract", package, root)
    return root / "usr"


@pytest.fixture(scope="module")
def libraries(usr):
    return next(usr.rglob("libfusewire.a")).parent


@pytest.fixture(scope="module")
def environment(usr):
    """That of a user whose installed daemon is running on the default socket."""
    with short_directory() as home:
        env = {"PATH": f"{usr}/bin:{os.defpath}", "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
        with supervised(usr / "bin/fusewired", "--device=cpu", env=env):
            yield env


def pkg_config(usr, libraries, *options):
    env = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    if "prefix=/usr\n" in (libraries / "pkgconfig/fusewire.pc").read_text():
        env["PKG_CONFIG_SYSROOT_DIR"] = str(usr.parent)
    return shlex.split(run("pkg-config", *options, "fusewire", env={**os.environ, **env}))


def build_example(directory, *flags):
    (directory / "example.c").write_text(EXAMPLE)
    run("cc", "example.c", "-o", "example", *flags, cwd=directory)
    return directory / "example"


def needed(program):
    return re.findall(r"NEEDED +(libfusewire\S*)", run("objdump", "-p", program))


def test_the_command_runs_the_main_job(usr, environment):
    assert_runs_main_job(usr / "bin/fusewire", environment)


def test_a_program_links_to_the_shared_library(usr, libraries, environment, tmp_path):
    program = build_example(tmp_path, *pkg_config(usr, libraries, "--cflags", "--libs"))
    assert needed(program) == ["libfusewire.so.0"]
    for folder in (libraries, BUILD):
        assert run(program, env={**environment, "LD_LIBRARY_PATH": str(folder)}) == "14\n"


def test_a_program_links_to_the_static_library(usr, libraries, environment, tmp_path):
    flags = pkg_config(usr, libraries, "--cflags", "--libs", "--static")
    program = build_example(tmp_path, "-static", *flags)
    assert needed(program) == []
    assert run(program, env=environment) == "14\n"


def test_a_program_that_needs_the_unversioned_name_runs(usr, libraries, environment, tmp_path):
    old = tmp_path / "libfusewire.so"
    whole = ("-Wl,--whole-archive", libraries / "libfusewire.a", "-Wl,--no-whole-archive")
    run("cc", "-shared", f"-Wl,-soname,{old.name}", *whole, "-lssl", "-lcrypto", "-lm", "-o", old)
    program = build_example(tmp_path, f"-I{usr}/include", old)
    old.unlink()
    assert needed(program) == [old.name]
    for folder in (libraries, BUILD):
        assert run(program, env={**environment, "LD_LIBRARY_PATH": str(folder)}) == "14\n"


@pytest.mark.parametrize(("name", "table"), [("libfusewire.so", "-D"), ("libfusewire.a", "-g")])
def test_only_fw_names_are_exported(libraries, name, table):
    names = re.findall(r"^\w+ \w (\S+)$", run("nm", table, libraries / name), re.MULTILINE)
    assert "fw_call" in names
    assert [name for name in names if not name.startswith("fw_")] == []


def test_every_version_is_the_programs(usr, libraries):
    version = run(usr / "bin/fusewire", "--version").split()[1]
    assert pkg_config(usr, libraries, "--modversion") == [version]
    assert (libraries / "libfusewire.so").resolve().name == f"libfusewire.so.{version}"
    assert {run("dpkg-deb", "--field", deb, "Version").strip() for deb in packages()} == {version}


@pytest.mark.parametrize("words", ["fusewired", "fusewire", "fusewire eval", "fusewire load"])
def test_the_manual_says_all_that_help_does(usr, words):
    program, *command = words.split()
    manual = run("man", "--warnings", "-M", usr / "share/man", program, env={"MANWIDTH": "1000"})
    assert "warning" not in manual
    for line in run(usr / "bin" / program, *command, "--help").splitlines():
        if not re.fullmatch(r"\w+:", line):
            assert " ".join(line.removeprefix("Usage:").split()) in " ".join(manual.split())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("fusewire e", "eval explain"),
        ("fusewire --json st", "stats"),
        ("fusewire eval x --o", "--output"),
        ("fusewire load x --d", "--depth --duration"),
        ("fusewire eval x --d", ""),
        ("fusewire put /name e", ""),
        ("fusewire --address ", ""),
        ("fusewired --tls", "--tls-cert --tls-key"),
        ("fusewired --device ", "auto cpu cuda"),
        ("fusewired --cache-dir ", ""),
    ],
)
def test_bash_completes(prefix, line, offered):
    words = line.split(" ")
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _fusewire "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
    completion = prefix / "share/bash-completion/completions" / words[0]
    env = {"PATH": f"{prefix}/bin:{os.defpath}"}
    assert run("bash", "-c", script, completion, *words, env=env).strip() == offered


def test_destdir_leaves_no_trace_and_uninstall_removes_only_its_own(tmp_path):
    root = tmp_path / "a root"
    settings = (f"DESTDIR={root}", "PREFIX=/opt/fw", "LIBDIR=/opt/fw/lib64")
    mask = os.umask(0o077)
    try:
        make("install", *settings)
    finally:
        os.umask(mask)
    assert (root / "opt/fw/lib64/libfusewire.so").is_file()
    for path in root.rglob("*"):
        assert path.stat().st_mode & stat.S_IROTH
        assert path.is_dir() or bytes(root) not in path.read_bytes()

    other = root / "opt/fw/bin/other"
    other.touch()
    make("uninstall", *settings)
    assert [path for path in root.rglob("*") if not path.is_dir()] == [other]


def test_lintian_accepts_the_packages():
    run("lintian", "--fail-on", "error,warning", *packages())
