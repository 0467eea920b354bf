"""A compact set that reaches every schedule; it also runs under compute-sanitizer.

Each case has a shape for the shim's tiny device and one that takes the same path on a real GPU.
"""

import itertools

import numpy as np
import pytest

from tests.support.data import sample
from tests.support.expect import assert_same_bits, on_every_backend, refused
from tests.support.oracle import verify

pytestmark = [on_every_backend, pytest.mark.kernels]

ROWS = "sum(x, axis=-1), argmax(x, axis=-1)"
COLUMNS = "sum(x, axis=0), argmin(x, axis=0)"
SOFTMAX = "e = exp(x - max(x, axis=-1, keepdims=True)); e / sum(e, axis=-1, keepdims=True)"
LAYERNORM = "(x - mean(x, -1, keepdims=True)) / sqrt(var(x, -1, keepdims=True) + 1e-5) * x[0]"
MARGINS = "sum(x, axis=0), sum(x, axis=1)"
COVARIANCE = "a = x[0]; b = x[1] + a; mean((a - mean(a)) * (b - mean(b)))"
DISTANCES = "sum((x[:, None] - x[None, :50]) ** 2, axis=2)"
WINDOWS = "v = sliding_window_view(x, 7, 0)"
PATHS = "s = cumsum(uniform((len(x), 21), seed=3, dtype=float32), 1); max(s, 1) * x, s[:, -1]"
KEYS = "n = len(x) // 100; k = arange(len(x)) * 7919 % n"
TALLIES = f"{KEYS}; bincount(k, x, minlength=n), bincount(k, minlength=n)"


# Name: expression, dtype, shape on the shim and the CPU, shape on a GPU.
CASES = {
    "elementwise_aligned": ("x * x + 1", "float32", (4096,), (1 << 20,)),
    "elementwise_tail": ("x * x + 1", "float32", (4099,), (1_000_003,)),
    "elementwise_bytes": ("x + 1, x > 9", "uint8", (9001,), (1_000_003,)),
    "elementwise_widening": ("astype(x, float64) * 2", "float16", (5003,), (500_009,)),
    "elementwise_one": ("exp(x)", "float64", (), ()),
    "bias": ("tanh(x + x[0])", "bfloat16", (37, 64), (1031, 512)),
    "bias_odd": ("x + x[0] * x[:, :1]", "float32", (301, 7), (100_003, 7)),
    "transpose": ("x + x.T", "float32", (67, 67), (1031, 1031)),
    "planes": ("permute_dims(x, (0, 3, 1, 2)) / 255", "uint8", (3, 9, 12, 3), (9, 224, 112, 3)),
    "transpose_of_planes": (
        "x.mT * x[0, 0, 0], sum(x * x.mT, 2)",
        "int16",
        (3, 40, 40),
        (7, 500, 500),
    ),
    "uneven_rows": ("x * x[0] + x[:, :1], x[:, 3:] > 0", "float16", (9, 301), (1031, 1031)),
    "misaligned_slice": ("sum(x[3:]), argmin(x[1:]), x[5:-2] + 1", "int8", (9001,), (1_000_003,)),
    "repeated_work": ("x * exp(x[0]) / sqrt(abs(x[:, :1]))", "float32", (1024, 1024), (1031, 1031)),
    "stencil": ("x[2:, 1:-1] + x[1:-1, 2:] - x[:-2, :-2]", "float32", (40, 64), (700, 1024)),
    "reversed": ("x[::-1] - x", "int16", (4096,), (1 << 20,)),
    "uneven_reshape": ("reshape(x.T, (7, -1)) + 1", "int32", (21, 50), (1001, 500)),
    "full_one_block": ("sum(x), argmax(x)", "float32", (100,), (1000,)),
    "full_aligned": ("sum(x)", "float32", (1 << 16,), (1 << 22,)),
    "full_tail": ("sum(x), argmax(x)", "int32", (70_001,), (3_000_017,)),
    "full_bytes": ("sum(x)", "uint8", (100_003,), (5_000_011,)),
    "full_half": ("mean(x)", "float16", (1 << 16,), (1 << 21,)),
    "full_double": ("sum(x), min(x)", "float64", (30_011,), (1_000_003,)),
    "full_bool": ("all(x | x[::-1]), any(x), sum(x)", "bool", (50_021,), (2_000_003,)),
    "full_epilogue": ("sqrt(mean((x[0] - x[1]) ** 2))", "float32", (2, 32768), (2, 1 << 20)),
    "full_summary": ("mean(x), var(x), min(x), max(x)", "float32", (40_009,), (2_000_003,)),
    "full_strided": ("sum(x[:, 1:-1]), argmax(x.T)", "int32", (200, 150), (1500, 1000)),
    "full_then_elementwise": ("x - max(x)", "float32", (30_011,), (1_000_003,)),
    "rows_of_2": (ROWS, "float32", (1500, 2), (300_007, 2)),
    "rows_of_7": (ROWS, "int32", (1001, 7), (200_003, 7)),
    "rows_of_16": (ROWS, "float16", (517, 16), (70_001, 16)),
    "rows_of_100": (ROWS, "int8", (131, 100), (10_007, 100)),
    "rows_long": (ROWS, "float32", (17, 1024), (601, 4096)),
    "rows_long_odd": (ROWS, "int32", (17, 1031), (601, 4099)),
    "rows_long_bytes": (ROWS, "uint8", (9, 4099), (301, 10_007)),
    "rows_few": (ROWS, "float32", (2, 32768), (4, 1 << 19)),
    "rows_few_odd": (ROWS, "int64", (3, 20_011), (3, 400_009)),
    "columns_wide": (COLUMNS, "float32", (40, 1024), (300, 8192)),
    "columns_wide_odd": (COLUMNS, "int32", (41, 1031), (301, 4099)),
    "columns_short": (COLUMNS, "float64", (3, 3000), (3, 300_000)),
    "columns_tall": (COLUMNS, "int16", (2003, 32), (20_011, 128)),
    "columns_narrow": (COLUMNS, "int32", (20_011, 3), (700_001, 3)),
    "columns_narrow_aligned": (COLUMNS, "float32", (16384, 4), (1 << 19, 4)),
    "columns_bytes": (COLUMNS, "uint8", (1009, 48), (10_007, 272)),
    "middle_axis": ("argmin(x, 1), sum(x, 1)", "float16", (5, 130, 24), (33, 512, 72)),
    "outer_axes": ("mean(x, (0, 2)), var(x, (0, 2))", "float32", (30, 5, 196), (64, 24, 784)),
    "outer_axes_odd": ("sum(x, axis=(0, 2))", "int32", (301, 3, 37), (1009, 3, 331)),
    "pooling": ("max(x, axis=(1, 3))", "float32", (20, 4, 33, 4), (256, 4, 257, 4)),
    "interleaved": ("sum(x, axis=(0, 2))", "int32", (31, 3, 29, 5), (301, 7, 101, 5)),
    "pieces_of_halves": (
        "argmax(x, (0, 2)), sum(x, (0, 2))",
        "float16",
        (9, 3, 131),
        (99, 7, 1031),
    ),
    "tiny_pieces": ("mean(x, (1, 3))", "float16", (40, 2, 65, 2), (512, 2, 1031, 2)),
    "staged_rows": (ROWS, "uint8", (2001, 3), (700_001, 3)),
    "staged_rows_with_gaps": ("sum(x[:, 1:], 1)", "float16", (1001, 8), (300_007, 8)),
    "staged_rows_of_a_team": ("x - max(x, 1)[:, None]", "int16", (301, 77), (50_021, 77)),
    "staged_middle_axis": ("cumsum(x, 1), max(x, 1)", "int16", (401, 5, 3), (100_003, 5, 3)),
    "staged_columns": ("x - max(x, 1)[:, None]", "int32", (9, 601, 19), (301, 3001, 19)),
    "staged_columns_exact": (COLUMNS, "int8", (5003, 11), (300_007, 11)),
    "image": ("permute_dims(x, (0, 2, 1)) + 1", "uint8", (3, 3, 1031), (9, 3, 50_021)),
    "shifted_columns": (COLUMNS, "bfloat16", (3, 41, 263), (5, 301, 4099)),
    "short_columns_odd": ("softmax(x, 0)", "float16", (3, 3001), (3, 700_001)),
    "both_margins": (MARGINS, "int32", (100, 260), (1000, 1028)),
    "both_margins_narrow": (MARGINS, "float16", (2003, 12), (100_003, 12)),
    "both_margins_short": (MARGINS, "uint8", (3, 40_009), (3, 5_000_011)),
    "both_margins_of_planes": ("max(x, 1), min(x, (0, 2))", "float64", (3, 50, 131), (9, 301, 331)),
    "both_margins_of_tiles": ("sum(x, 1), max(x, (0, 2))", "int32", (301, 6, 21), (70_001, 6, 21)),
    "centered_row": ("var(x), logsumexp(x[1:])", "float64", (40_009,), (2_000_003,)),
    "centered_columns": ("var(x, 0), logsumexp(x, 0)", "float16", (1009, 72), (10_007, 264)),
    "centered_pairs": (COVARIANCE, "float32", (2, 20_011), (2, 1_000_003)),
    "far_broadcast": ("x[:, :1] * x[0]", "float32", (3, 20_011), (3, 1_000_003)),
    "far_stencil": ("x[2:] - x[:-2] + x[1:-1]", "int32", (5, 9, 300), (5, 701, 1201)),
    "transpose_of_bytes": ("x.T + 1, x[1:].T", "uint8", (301, 133), (1031, 2053)),
    "transpose_of_runs": ("permute_dims(x, (2, 1, 0))", "int16", (2, 50, 70), (2, 1031, 700)),
    "transpose_into_runs": ("x.T * 3", "int16", (5, 31, 70), (15, 1031, 200)),
    "held_rows_tiny": (SOFTMAX, "float32", (503, 10), (50_021, 10)),
    "held_rows_warp": (SOFTMAX, "float32", (33, 128), (701, 1024)),
    "held_rows_block": (SOFTMAX, "float32", (7, 2048), (140, 8192)),
    "held_rows_odd": (SOFTMAX, "bfloat16", (7, 1021), (140, 5003)),
    "held_rows_layernorm": (LAYERNORM, "bfloat16", (19, 512), (200, 4096)),
    "held_rows_two_outputs": (
        "x * 2, x / max(abs(x), 1)[:, None]",
        "float64",
        (19, 99),
        (999, 999),
    ),
    "held_rows_widest": ("x - max(x, 1)[:, None]", "int32", (5, 2047), (133, 17_001)),
    "cluster_rows": (SOFTMAX, "float32", (3, 4096), (9, 65_536)),
    "cluster_rows_odd": (LAYERNORM, "float16", (3, 8001), (9, 50_257)),
    "cluster_index": (
        "argmax(abs(x - max(x, 1)[:, None] / 2), 1)",
        "float64",
        (3, 3001),
        (5, 40_001),
    ),
    "reread_rows": (SOFTMAX, "float32", (3, 9000), (132, 270_000)),
    "reread_columns": ("x - max(x, 0)", "int32", (301, 132), (1100, 4224)),
    "split_softmax": (SOFTMAX, "float32", (1, 16384), (3, 524_288)),
    "split_layernorm": (LAYERNORM, "float32", (1, 20_011), (3, 300_007)),
    "reread_rows_odd": ("x - max(x, 1)[:, None]", "int16", (5, 9001), (132, 270_001)),
    "long_logsumexp": ("logsumexp(x, axis=-1)", "bfloat16", (4, 9001), (8, 131_072)),
    "held_columns": ("softmax(x, axis=0)", "float32", (24, 260), (128, 8192)),
    "zscore_columns": ("(x - mean(x, 0)) / std(x, 0)", "float32", (2003, 8), (10_007, 64)),
    "pairwise_matrix": (DISTANCES, "float32", (70, 33), (400, 64)),
    "pairwise_density": (f"sum(exp(-{DISTANCES}), axis=1)", "float32", (200, 3), (8000, 3)),
    "pairwise_nearest": (f"argmin({DISTANCES}, axis=1)", "int32", (151, 16), (3001, 16)),
    "matmul": ("x @ x.T", "float32", (24, 50), (100, 130)),
    "matmul_batched": ("x @ x.mT", "float16", (3, 30, 41), (5, 101, 77)),
    "pairwise_long": (f"min({DISTANCES}, axis=1)", "float64", (151, 45), (3001, 45)),
    "pairwise_softmax": ("softmax(x @ x[:50].T, 1)", "float32", (151, 9), (3001, 9)),
    "scan_rows_tiny": ("cumsum(x, 1)", "int32", (301, 7), (50_021, 7)),
    "scan_rows_warp": ("cumsum(x * x, 1) / 3", "float32", (33, 100), (2003, 100)),
    "scan_rows_long": ("cumsum(x, 1)", "float16", (5, 4096), (150, 8192)),
    "scan_rows_long_odd": ("cumsum(x, 1), cumprod(x | 1, 1)", "int8", (5, 4099), (140, 5003)),
    "scan_row_looking_back": ("cumsum(x)", "float32", (70_001,), (1_000_003,)),
    "scan_columns": ("cumsum(x, 0)", "float64", (41, 260), (300, 4100)),
    "scan_narrow_columns": ("cumsum(x, 1)", "int16", (2, 1301, 5), (3, 20_011, 5)),
    "scan_columns_looking_back": ("cumsum(x, 0)", "float32", (3001, 40), (70_001, 40)),
    "scan_of_a_scan": ("max(cumsum(cumsum(x)))", "int32", (70_001,), (3_000_017,)),
    "scan_of_held_rows": ("cumsum(softmax(x, 1), 1)", "float32", (9, 300), (300, 1000)),
    "scan_read_again": (
        "c = cumsum(x, 1); c - max(c, 1)[:, None]",
        "int32",
        (5, 4099),
        (133, 40_001),
    ),
    "scans_reduced_in_many_blocks": ("max(cumsum(x, 1), 1)", "int32", (3, 20_011), (40, 900_001)),
    "scan_picked": ("c = cumsum(x, 1); c[:, -1], c - c[:, 5:6]", "int32", (33, 100), (2003, 100)),
    "scan_of_random_paths": (PATHS, "float32", (301,), (70_001,)),
    "windows_stacked": (f"{WINDOWS}; var(v, -1), max(v, -1)", "float32", (17, 1028), (41, 2052)),
    "windows_stacked_odd": (
        "sum(sliding_window_view(x, (3, 3)), (2, 3))",
        "int16",
        (13, 2057),
        (43, 2057),
    ),
    "windows_sorted": (f"{WINDOWS}; median(v, -1)", "float32", (17, 300), (41, 2051)),
    "windows_by_scans": (
        "v = sliding_window_view(x, 50, 1); sum(v, -1), min(v * v, -1)",
        "int32",
        (3, 333),
        (31, 10_007),
    ),
    "sort_rows_tiny": ("sort(x, 1)", "float32", (1001, 9), (100_003, 9)),
    "sort_rows_warp": ("sort(x, 1), argsort(x, 1)", "int16", (37, 100), (2003, 1000)),
    "sort_columns": ("sort(x, 0)", "float64", (100, 41), (300, 1031)),
    "sort_merging": ("sort(x, 1)", "float32", (2, 5003), (13, 13_001)),
    "sort_by_digits": ("sort(x, 1), argsort(x, 1)", "int8", (2, 9001), (3, 300_007)),
    "select_by_digits": ("percentile(x, [1, 50], axis=0)", "float32", (3001, 3), (100_003, 3)),
    "top_in_chunks": ("argsort(-x, 1)[:, :7]", "int16", (9, 9001), (9, 50_021)),
    "tally_columns": (
        "segment_sum(x, arange(len(x)) * 7 % 5, 5)",
        "float64",
        (301, 150),
        (3001, 150),
    ),
    "tally_in_slabs": (TALLIES, "float32", (1_100_003,), (7_500_007,)),
    "concat_aligned": ("concat([x, x * 2], axis=1)", "float32", (33, 64), (1031, 512)),
    "concat_odd": ("concat([x[1:], x[:3], -x])", "int8", (1000,), (1_000_000,)),
    "concat_reduced": ("concat([x, max(x, 1)[:, None]], axis=1)", "float16", (33, 64), (999, 256)),
    "pad_and_roll": ("pad(roll(x, 3, 1), 2), pad(x, 1, 'reflect')", "int16", (40, 64), (700, 512)),
    "gather_elements": ("x[x * 7]", "int32", (4099,), (1_000_003,)),
    "gather_rows": ("sum(x[x[:, 0]], axis=1), x[x[0]]", "int16", (101, 64), (5003, 256)),
    "gather_along": ("take_along_axis(x, x, 1)", "int8", (37, 101), (5003, 101)),
    "table": ("x * [0.5, 2, -1]", "float32", (1001, 3), (300_007, 3)),
    "bitwise_full": ("np.bitwise_xor.reduce(x)", "int16", (70_001,), (3_000_017,)),
    "dropout": ("x * (uniform(x.shape, seed=1) > 0.5)", "float32", (4099,), (1_000_003,)),
    "random_rows": ("sum(x * uniform(x.shape, seed=2), 1)", "float64", (17, 1031), (601, 1031)),
}


TECHNIQUES = ["cluster", "tiled", "pairwise", "realigned", "staged", "interleave", "centered"]
TECHNIQUES += ["folding strips", "looking back", "stacked", "sorted", "merged", "spread"]
TECHNIQUES += ["tallied"]


def run(client, expr, x):
    """Twice: the second launch finds the first one's counters, and the shim turns its order."""
    outputs = client.eval(expr, {"x": x})
    for again, first in zip(client.eval(expr, {"x": x}), outputs, strict=True):
        assert_same_bits(again, first)
    verify(outputs, expr, {"x": x})


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_matches_numpy_and_repeats_its_bits(client, backend, name):
    expr, dtype, small_shape, gpu_shape = CASES[name]
    run(client, expr, sample(dtype, *(gpu_shape if backend == "cuda" else small_shape)))


@pytest.mark.backends("cpu", "shim")
def test_the_cases_reach_every_schedule(client, backend):
    schedules = []
    for expr, dtype, small_shape, gpu_shape in CASES.values():
        # Without a GPU, `prepare` plans for an H100.
        x = {"dtype": dtype, "shape": small_shape if backend == "shim" else gpu_shape}
        kernels = client.call("prepare", expr=expr, inputs={"x": x})["kernels"]
        schedules += [kernel["schedule"] for kernel in kernels]
    for kind in itertools.product(["rows", "columns"], ["split", "held", "read again"]):
        assert any(all(word in schedule for word in kind) for schedule in schedules), kind
    for kind in TECHNIQUES:
        assert any(kind in schedule for schedule in schedules), kind


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_a_row_may_start_and_end_anywhere_in_a_vector(client, dtype):
    x = sample(dtype, 5, 331)
    for start in range(17):
        part = f"y = x[:, {start}:{310 + start * 5 % 17}]"
        run(client, f"{part}; sum(y, 1), argmax(y, 1), y - min(y, 1)[:, None], y[1] + 1", x)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_a_load_may_be_shifted_or_reversed_by_any_amount(client, dtype):
    x = sample(dtype, 1031)
    for start in range(17):
        run(client, f"x[:1000] + x[{start}:{start + 1000}] + x[::-1][{start}:{start + 1000}]", x)


@pytest.mark.parametrize(
    ("dtype", "expr"),
    [("float32", "sum(x * x, 1), x + 1"), ("float16", "sum(x * x, 1, dtype=float32),")],
)
def test_equal_rows_of_odd_length_have_equal_sums(client, dtype, expr):
    sums = client.eval(expr, {"x": np.tile(sample(dtype, 1001), (8, 1))})[0]
    assert len(set(sums)) == 1


def test_an_index_out_of_range_reads_nothing_out_of_range(client):
    indexes = np.array([0, 2**40, -(2**40), 100] * 500)
    with refused("invalid_argument"):
        client.eval("x[i]", {"x": sample("float32", 100), "i": indexes})


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_float_sum_takes_each_element_exactly_once(client, backend, axis):
    # Whole numbers add exactly, so one lost element cannot hide in the rounding.
    shape = (1201, 1028) if backend == "cuda" else (201, 260)
    run(client, f"sum(x, axis={axis})", (sample("uint8", *shape) % 5 + 1).astype(np.float32))
