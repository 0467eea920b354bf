"""The fusewire command and the C example, against a real daemon and NumPy."""

import contextlib
import io
import json
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import COMMAND, complaint, document, output, run
from tests.support.daemon import BUILD, PATIENCE_S, ROOT
from tests.support.rpc import BFLOAT16

COMMANDS = ["eval", "explain", "put", "get", "drop", "list", "stats", "load", "functions"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]


pytestmark = pytest.mark.usefixtures("surroundings")


def files():
    return sorted(path.name for path in Path().iterdir())


def test_the_example_prints_numpys_answers():
    x = np.arange(1, 7).reshape(2, 3)
    printed = subprocess.check_output([BUILD / "examples/tour"], text=True, timeout=PATIENCE_S)
    assert printed.splitlines() == [
        f"sum(x * x) = {np.sum(x * x)}",
        *(f"max(x * {scale}) = {np.max(x * scale)}" for scale in range(4)),
        f"sum(x * 2, axis=0) = {np.sum(x * 2, axis=0)}",
        f"in shared memory, cumsum(x) = {np.cumsum(np.arange(100_000))[-1]}",
        *(f"from an event loop, sum(x) + {n} = {np.sum(x) + n}" for n in range(3)),
    ]


def test_eval_saves_numpys_answers():
    x = np.random.default_rng(0).normal(size=(50, 7)).astype(np.float32)
    np.save("x.npy", x)
    expression = "sum(x * x, axis=1) * k, argmax(x, axis=0)"
    assert output("eval", "-o", "a.npy", expression, "x=x.npy", "k=0.5", "--output=b.npy") == ""
    np.testing.assert_allclose(np.load("a.npy"), np.sum(x * x, axis=1) * 0.5, rtol=1e-6)
    np.testing.assert_array_equal(np.load("b.npy"), np.argmax(x, axis=0), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_layout_comes_back_as_numpy_would_save_it(dtype):
    x = np.random.default_rng(1).integers(0, 120, size=(67, 3, 2, 130)).astype(dtype)
    expected = io.BytesIO()
    np.save(expected, x)
    for major, order, byte_order in [(1, "C", "<"), (2, "F", "<"), (3, "C", ">"), (1, "F", ">")]:
        with Path("x.npy").open("wb") as file:
            stored = x.astype(x.dtype.newbyteorder(byte_order), order=order)
            np.lib.format.write_array(file, stored, version=(major, 0))
        run("put", "/layout", "x.npy")
        assert run("get", "/layout", "-o", "-").stdout == expected.getvalue()
    run("drop", "/layout")


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1_000_003,)])
def test_any_size_goes_through_pipes(shape):
    x = np.random.default_rng(2).random(shape)
    saved = io.BytesIO()
    np.save(saved, x)
    piped = run("eval", "-x", "x=-", "-o", "/dev/stdout", input=saved.getvalue()).stdout
    np.testing.assert_array_equal(np.load(io.BytesIO(piped)), -x, strict=True)


def test_an_output_may_replace_its_input_through_a_link():
    np.save("x.npy", np.arange(5))
    Path("link.npy").symlink_to("x.npy")
    run("eval", "x + 1", "x=x.npy", "-o", "link.npy")
    np.testing.assert_array_equal(np.load("x.npy"), np.arange(5) + 1)
    assert files() == ["link.npy", "x.npy"]


@pytest.mark.parametrize(
    "x",
    [
        np.float32(0.1),
        np.array([[True, False], [True, True]]),
        np.arange(-30, 30).reshape(2, 30),
        np.arange(24).reshape(2, 3, 4) / 8,
        np.arange(8000, dtype=np.int16).reshape(20, 20, 20),
    ],
)
def test_arrays_print_as_in_numpy(x):
    np.save("x.npy", x)
    assert output("eval", "x", "x=x.npy") == f"{x!s}\n"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_get_numpys_shortest_digits(dtype):
    info = np.finfo(dtype)
    noise = np.frombuffer(np.random.default_rng(3).bytes(16000), dtype)
    powers = np.ldexp(np.ones((), dtype), np.arange(info.minexp - info.nmant, info.maxexp))
    x = np.concatenate([noise[np.isfinite(noise)], powers.astype(dtype)])
    np.save("x.npy", x)
    assert document("eval", "x", "x=x.npy")["outputs"][0]["data"] == [float(str(v)) for v in x]


def test_json_is_exact_and_says_where_outputs_went():
    np.save("u.npy", np.array([2**64 - 1], np.uint64))
    np.save("f.npy", np.array([[np.nan, -np.inf, 0.5]]))
    assert document("eval", "u, f", "u=u.npy", "f=f.npy")["outputs"] == [
        {"dtype": "uint64", "shape": [1], "data": [2**64 - 1]},
        {"dtype": "float64", "shape": [1, 3], "data": [["nan", "-inf", 0.5]]},
    ]
    assert document("eval", "u, u", "u=u.npy", "-o", "a.npy", "-o", "@/u")["outputs"] == [
        {"dtype": "uint64", "shape": [1], "file": "a.npy"},
        {"dtype": "uint64", "shape": [1], "name": "/u"},
    ]
    run("drop", "/u")


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["-x", "x=3"], "-3"),
        (["-sum(x)", "x=float32[0]"], "-0.0"),
        (["--", "-o", "o=-2.5"], "2.5"),
        (["a", "a=-9223372036854775808"], "-9223372036854775808"),
        (["a + b", "a=1_000", "b=0x10"], "1016"),
        (["a", "a=-1_0.2_5e-1"], "-1.025"),
        (["len(a)", "a=int8[1_000, 2,]"], "1000"),
        (["where(a, b, 0)", "a=True", "b=inf"], "inf"),
    ],
)
def test_numbers_and_leading_minus_signs_just_work(words, printed):
    assert output("eval", *words) == printed + "\n"


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_random_data_is_in_range_and_differs_only_by_name(dtype):
    run("eval", "a, b", f"a={dtype}[999,7]", f"b={dtype}[999,7]", "-o", "a.npy", "-o", "b.npy")
    run("eval", "a", f"a={dtype}[999, 7]", "-o", "again.npy")
    a = np.load("a.npy")
    assert (a.dtype, a.shape) == (dtype.replace("bfloat16", "float32"), (999, 7))
    limit = 1 if "float" in dtype else 2 if dtype == "bool" else 100
    assert 0 <= a.min() < 0.02 * limit
    assert 0.98 * (limit - ("float" not in dtype)) < float(a.max()) < limit
    np.testing.assert_array_equal(a, np.load("again.npy"))
    assert (a != np.load("b.npy")).mean() > 0.4


def test_resident_tensors_outlive_the_command():
    np.save("x.npy", np.arange(6, dtype=np.int32).reshape(2, 3))
    run("put", "/command", "x.npy")
    run("eval", "x * 2", "x=@/command", "-o", "@/command")
    assert {"name": "/command", "dtype": "int32", "shape": [2, 3]} in document("list")["tensors"]
    assert ["/command", "int32[2,3]", "24", "B"] in map(str.split, output("list").splitlines())
    assert document("get", "/command")["tensor"]["data"] == [[0, 2, 4], [6, 8, 10]]
    run("get", "/command", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy") * 2, strict=True)
    assert document("drop", "/command") == {}
    assert json.loads(complaint("get", "/command", "--json"))["error"]["code"] == "not_found"


def test_explain_shows_the_plan_without_making_the_data():
    words = ["explain", "sum(x * x, axis=1)", "x=float32[100000,10000]"]
    plan = document(*words)
    assert plan["outputs"] == [{"dtype": "float32", "shape": [100000]}]
    (kernel,) = plan["kernels"]
    assert "sum(" in kernel["source"]
    text = output(*words)
    for part in ["float32[100000]", "peak memory", kernel["schedule"], kernel["source"]]:
        assert part in text


def test_arrays_may_follow_each_other_on_standard_input():
    saved = io.BytesIO()
    np.save(saved, np.arange(3))
    np.save(saved, np.float64(0.5))
    words = ["a * b", "a=-", "b=-", "--json"]
    for command in ("eval", "explain"):
        (product,) = json.loads(run(command, *words, input=saved.getvalue()).stdout)["outputs"]
        assert (product["dtype"], product["shape"]) == ("float64", [3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_expression_may_come_from_a_file_or_standard_input(encoding):
    text = "# größe\r\ny = maximum(x,\t1_000,)\r\n\r\ny + 1\r\n".encode(encoding)
    Path("e.py").write_bytes(text)
    assert output("eval", "x=2", "-f", "e.py") == "1001\n"
    assert "put -f before it" in complaint("eval", "e.py")
    assert run("eval", "-", "x=2000", input=text).stdout == b"2001\n"
    lines = complaint("explain", "-", input="1 + oops".encode(encoding)).splitlines()
    assert lines[1:] == ["    1 + oops", "        ^"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 + 1".encode("utf-16"), "as UTF-8"),
        (b"1" + b" " * 2**20, "1 MiB"),
        (None, "No such file"),
    ],
    ids=["UTF-16", "too long", "absent"],
)
def test_an_unreadable_expression_file_is_named_with_the_cause(text, cause):
    if text:
        Path("e.py").write_bytes(text)
    message = complaint("eval", "--file=e.py")
    assert "'e.py'" in message
    assert cause in message


def test_list_shows_a_name_past_its_nul(client):
    client.put("/a\0b", np.int8(1))
    assert "/a\0b" in [tensor["name"] for tensor in document("list")["tensors"]]
    assert "/a?b " in output("list")
    client.call("drop", name="/a\0b")


def test_functions_lists_what_the_daemon_has(client):
    listed = client.call("functions")
    assert document("functions") == listed
    text = output("functions")
    for function in listed["functions"]:
        assert f"  {function['signature']}\n      {function['summary']}" in text


def test_functions_finds_a_name_an_alias_or_a_part_of_one():
    def found(word):
        return [function["name"] for function in document("functions", word)["functions"]]

    assert found("sum") == found("np.sum") == ["sum"]
    assert found("arcsin") == ["asin"]
    assert {"argmax", "argmin"} <= set(found("ARGM"))
    assert "x.sum()" in output("functions", "sum")
    assert "'frobnicate'" in complaint("functions", "frobnicate")


@pytest.mark.backends("cpu")
def test_the_page_of_functions_is_current():
    script = ROOT / "scripts/document-functions"
    page = subprocess.check_output([script, BUILD], timeout=PATIENCE_S)
    is_current = page == (ROOT / "docs/functions.md").read_bytes()
    assert is_current, "stale; run: make && scripts/document-functions > docs/functions.md"


def test_stats_shows_the_daemons_counters(client):
    assert document("stats").keys() == client.call("stats").keys()
    assert dict(map(str.split, output("stats").splitlines())).keys() == document("stats").keys()


def test_an_error_points_at_its_place():
    lines = complaint("eval", "y = x * 2  # é\ny + oops * 2", "x=1").splitlines()
    assert "'oops'" in lines[0]
    assert lines[1:] == ["    y + oops * 2", "        ^"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Commands:"),
        (["evaluate"], "unknown command 'evaluate'"),
        (["eval"], "missing an operand"),
        (["eval", "x", "+", "1"], "not '+'"),
        (["eval", "x", "--fast"], "unknown option '--fast'"),
        (["eval", "x", "--rate", "5"], "eval does not take --rate"),
        (["eval", "x", "-o"], "--output needs"),
        (["eval", "x", "x=@private"], "must start with '/'"),
        (["eval", "x", "x=float[3]"], "float32"),
        (["eval", "x", "x=int8[-3]"], "whole numbers"),
        (["eval", "x", "x=18446744073709551616"], "64 bits"),
        (["eval", "x", "x=[1, 2]"], "goes in the expression"),
        (["eval", "-", "x=-"], "cannot share standard input"),
        (["eval", "-f", "a.py", "x + 1"], "not 'x + 1'"),
        (["put", "/x", "3"], "not '3'"),
        (["get", "/x", "-o", "@/y"], "a file"),
        (["eval", "1", "-o", "means.CSV"], "would be a .npy file"),
        (["get", "/x", "x.json"], "would be a .npy file"),
        (["list", "extra"], "'extra'"),
        (["load", "x", "--clients", "1.5"], "'1.5'"),
        (["load", "x", "--duration", "nan"], "'nan'"),
    ],
)
def test_misuse_exits_with_2_and_names_the_cause(words, cause):
    assert cause in complaint(*words, status=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(command):
    assert f"\n  {command} " in output("--help")
    assert f"\n  fusewire {command} " in output(command, "--help")


def test_no_daemon_gives_the_address_and_the_command_that_starts_one():
    assert "fusewired --listen 'unix:absent'" in complaint("stats", "--address", "unix:absent")


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (np.array([{}]), "pickled"),
        (np.zeros(2, "i4,f4"), "structured"),
        (np.array(1j), "complex"),
        (np.ones(2, BFLOAT16), "save x.astype(np.float32)"),
    ],
)
def test_files_that_are_not_plain_numbers_are_refused(x, reason):
    np.save("x.npy", x)
    assert reason in complaint("eval", "x", "x=x.npy")


@pytest.mark.parametrize(
    "targets",
    [["absent/y.npy", "z.npy"], [".", "z.npy"], ["z.npy", "./z.npy"], ["z.npy"]],
    ids=["no directory", "a directory", "twice", "too few"],
)
def test_a_bad_target_is_found_before_anything_changes(targets):
    complaint("eval", "x, x, x", "x=int8[3]", "-o", "@/never", *(f"--output={t}" for t in targets))
    assert "/never" not in output("list")
    assert files() == []


def test_a_link_to_nothing_is_left_alone():
    Path("link.npy").symlink_to("absent.npy")
    assert "cannot write 'link.npy'" in complaint("eval", "1", "-o", "link.npy")
    assert Path("link.npy").is_symlink()


@pytest.mark.parametrize(
    ("expression", "target", "cause"),
    [("x, x", "/dev/full", "No space left"), ("x, oops", "b.npy", "'oops'")],
)
def test_a_full_device_or_a_refused_request_leaves_the_old_file(expression, target, cause):
    Path("a.npy").write_text("old")
    assert cause in complaint("eval", expression, "x=int8[3]", "-o", "a.npy", "-o", target)
    assert files() == ["a.npy"]
    assert Path("a.npy").read_text() == "old"


def test_a_failed_write_leaves_every_old_file():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    Path("a.npy").write_text("old")
    words = ["eval", "sum(x), x", "x=int8[100000]", "-o", "a.npy", "-o", "b.npy"]
    assert "cannot write 'b.npy'" in complaint(*words, preexec_fn=limit_file_size)
    assert files() == ["a.npy"]
    assert Path("a.npy").read_text() == "old"


@contextlib.contextmanager
def writing_into_a_pipe(*targets):
    """A command that has written its files and is held up by its last output, a full pipe."""
    words = ["eval", "x, " * len(targets) + "x", "x=int8[4000000]"]
    words += [f"--output={target}" for target in (*targets, "-")]

    def heed_interrupts():
        for number in (signal.SIGINT, signal.SIGHUP):  # A background job inherits them ignored.
            signal.signal(number, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, *words], preexec_fn=heed_interrupts, **pipes) as process:
        assert process.stdout.read(1)
        yield process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE])
def test_an_interrupted_command_leaves_the_old_files_and_no_others(number):
    Path("old.npy").write_text("old")
    with writing_into_a_pipe("old.npy", "new.npy") as process:
        process.send_signal(number)
        assert process.wait(PATIENCE_S) == -number
    assert files() == ["old.npy"]
    assert Path("old.npy").read_text() == "old"


def test_a_failed_rename_takes_back_the_earlier_ones():
    Path("old.npy").write_text("old")
    with writing_into_a_pipe("old.npy", "new.npy", "taken", "last.npy") as process:
        Path("taken").mkdir()
        _, message = process.communicate(timeout=PATIENCE_S)
    assert b"cannot write 'taken'" in message
    assert files() == ["old.npy", "taken"]
    assert Path("old.npy").read_text() == "old"


def test_several_old_files_are_all_replaced():
    for name in ("a.npy", "b.npy"):
        Path(name).write_text("old")
    run("eval", "1, 2", "-o", "a.npy", "-o", "b.npy")
    assert [np.load(name) for name in files()] == [1, 2]


def test_a_full_standard_output_is_reported():
    with Path("/dev/full").open("wb") as full:
        assert "No space left" in complaint("eval", "x", "x=int8[3]", stdout=full)
