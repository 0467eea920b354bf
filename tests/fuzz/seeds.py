"""Writes each fuzzer's seeds and dictionary under a folder, from the project's own data."""

import ast
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

ROOT = Path(__file__).parents[2]
CASE_FILES = ["tests/e2e/cases.jsonl", "tests/bench/workloads.jsonl", "tests/bench/jobs/jobs.jsonl"]
FUNCTION_TABLE = (ROOT / "docs/functions.md").read_text(encoding="utf-8")
SIGNATURES = re.findall(r"^\| `([\w.]+)\((.*?)\)`", FUNCTION_TABLE, re.MULTILINE)

# The inputs of each function's seed. tests/fuzz/fuzz_message.c gives graphs the same.
INPUTS = {"x": "x:float32:6,6", "g": "g:int32:6", "n": "n=2"}

# What stands for a required parameter, where the matrix `x` will not do.
ARGUMENTS = {
    "k": "3", "kth": "2", "q": "0.5", "ids": "g", "indices": "g", "count": "7", "axis": "0",
    "shape": "(6, 6)", "window_shape": "(2, 3)", "dtype": "'int16'", "bins": "[0, 1, 2]",
    "axis1": "0", "axis2": "1", "source": "0", "destination": "1", "n": "3",
    "repetitions": "(2, 3)", "repeats": "2", "shift": "1", "pad_width": "(1, 2)", "xp": "g",
    "fp": "g", "indices_or_sections": "2", "start": "0", "stop": "9", "fill_value": "n",
    "n_rows": "3", "type": "'int16'", "index": "['...', [1, None, 2]]",
}  # fmt: skip
H100, SHIM = 0, 1


def read_cases() -> Iterator[Any]:
    for name in CASE_FILES:
        yield from map(json.loads, (ROOT / name).read_text(encoding="utf-8").splitlines())


def strings_in(*patterns: str) -> set[str]:
    """The one-word string literals of some C sources: the keys and names that they know."""
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    return set(re.findall(r'"(\w+)"', "".join(path.read_text("utf-8") for path in sources)))


def shrink(text: str) -> str:
    """Small enough to interpret. Equal sizes stay equal."""
    return re.sub(r"(?<![.\w])\d{3,}", lambda size: str(int(size[0]) % 251 + 50), text)


def required_arguments(parameters: str) -> dict[str, str]:
    words = [word for word in parameters.split(", ") if word.lstrip("*").isidentifier()]
    return {word: ARGUMENTS.get(word, "x") for word in words}


def planner_seeds() -> Iterator[bytes]:
    for case in read_cases():
        inputs = " ".join(
            f"{name}:{tensor['dtype']}:{','.join(map(str, tensor['shape']))}"
            for name, tensor in case["inputs"].items()
        )
        text = f"{inputs}\n{case['expr']}"
        yield f"{H100} {text}".encode()
        yield f"{SHIM} {shrink(text)}".encode()
    for name, parameters in SIGNATURES:
        arguments = ", ".join(required_arguments(parameters).values())
        yield f"{SHIM} {' '.join(INPUTS.values())}\n{name}({arguments})".encode()
    yield f"{SHIM} x:int8:9 1:int8:9 b=True\nu, v = x[::-1], -x  # sum\nu if b else 0x1, v".encode()


def planner_words() -> set[bytes]:
    words = {f"{name}(" for name, _ in SIGNATURES}
    words |= {f", {word}" for word in re.findall(r"\w+=", "".join(p for _, p in SIGNATURES))}
    words |= {f"'{word}'" for word in strings_in("engine/language/functions/quantiles.c")}
    words |= {"None", "True", "False", "nan", "inf", "...", "::-1", "**", "//", " @ ", "1e308"}
    return {word.encode() for word in words}


def graph_calling(name: str, parameters: str) -> dict[str, Any]:
    """Inputs go in `args`. The other arguments are attributes, and so are the simple defaults."""
    given = required_arguments(parameters)
    given |= dict(re.findall(r"(\w+)=(None|True|False|'\w+'|-?\d+)(?:,|$)", parameters))
    args = [list(INPUTS).index(text) for text in given.values() if text in INPUTS]
    attributes = {key: ast.literal_eval(text) for key, text in given.items() if text not in INPUTS}
    nodes: list[Any] = [{"op": "input", "name": input_name} for input_name in INPUTS]
    nodes += [{"op": "constant", "value": 2.5}, {"op": name, "args": args, **attributes}]
    return {"nodes": nodes, "outputs": [len(nodes) - 1]}


def message_seeds() -> Iterator[bytes]:
    described = {"dtype": "int16", "shape": [2, 1]}
    tensor = {**described, "data": bytes(4)}
    into = [
        None,
        {"name": "a", "add": True},
        {"name": "b", "start": 1},
        {"region": 1, "offset": 16},
    ]
    for case in read_cases():
        inputs = {
            name: {"dtype": given["dtype"], "shape": given["shape"], "chunked": True}
            for name, given in case["inputs"].items()
        }
        yield msgpack.packb([0, 1, "eval", [{"expr": case["expr"], "inputs": inputs}]])
    for name, parameters in SIGNATURES:
        yield msgpack.packb([0, 2, "prepare", [{"graph": graph_calling(name, parameters)}]])
    for message in [
        [0, 3, "eval", [{"expr": "x", "inputs": {"x": tensor, "n": -1}, "into": into}]],
        [2, "chunk", [{"id": 3, "input": "x", "data": bytes(4)}]],
        [1, 3, None, {"outputs": [tensor, {**described, "name": "a"}]}],
        [1, 3, ["not_found", "no such name"], None],
    ]:
        yield msgpack.packb(message) * 2
    too_deep = b"\x91" * 33 + msgpack.packb(0)
    yield too_deep + msgpack.packb([2, "cancel", []])


def message_words() -> set[bytes]:
    words = strings_in("protocol/*.c", "common/*.h", "engine/language/node_list.c")
    words |= set(re.findall(r"\w+", " ".join(map(" ".join, SIGNATURES))))
    return {msgpack.packb(word) for word in words}


def npy_seeds() -> Iterator[bytes]:
    shapes = [(), (0, 3), (5,), (2, 3, 4), (1,) * 14 + (2, 2)]
    for number, dtype in enumerate(["?", "i1", ">i2", "<u4", ">u8", "<f2", ">f4", "<f8"]):
        for shape in shapes:
            array = np.ones(shape, dtype, order="F" if number % 2 else "C")
            file = io.BytesIO()
            version = (number % 3 + 1, 0)
            np.lib.format.write_array(file, array, version)  # type: ignore[no-untyped-call]
            yield file.getvalue()


def npy_words() -> set[bytes]:
    words = strings_in("client/command/files/npy_header.c")
    return {word.encode() for word in words | {"True", "False", "0, ", f"{2**31}, ", f"{2**63}"}}


def write(folder: Path, seeds: Iterable[bytes], words: set[bytes]) -> None:
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / "seeds" / str(number)).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in sorted(words))
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    write(Path(sys.argv[1], "planner"), planner_seeds(), planner_words())
    write(Path(sys.argv[1], "message"), message_seeds(), message_words())
    write(Path(sys.argv[1], "npy"), npy_seeds(), npy_words())
