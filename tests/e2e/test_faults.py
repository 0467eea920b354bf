"""Fails each allocation and each back-end call in turn: only the request that made it may suffer.

In a build with SANITIZE=1, a leak shows as the daemon's failure when it stops.
"""

import itertools
import re
import ssl
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from tests.support.daemon import BUILD, PATIENCE_S, DaemonError, add_account
from tests.support.faults import FaultyDaemon, Fuse, nothing_left_behind
from tests.support.rpc import Chunked, Client, RpcError
from tests.support.scenarios import LARGE, SCENARIOS, Call, evaluation, gives

pytestmark = pytest.mark.backends("cpu")

# A fuse, and whether all that follows the first failure fails too.
FAULTS = {
    "allocation": (Fuse.ALLOCATION, False),
    "exhaustion": (Fuse.ALLOCATION, True),
    "arena": (Fuse.ARENA, False),
    "call": (Fuse.BACKEND_CALL, False),
    "loss": (Fuse.DEVICE, True),
}
SWEEPS = [
    *itertools.product(["allocation", "call"], ["cpu", "fake"]),
    ("exhaustion", "cpu"),
    ("arena", "fake"),
]
CAUSES = "memory|injected fault|cannot start a thread|temporarily unavailable"

PLANNED = [
    "softmax(x, axis=1), var(x, axis=0)",
    "sum((x[:, None] - x[None]) ** 2, axis=-1)",
    "concatenate([x[i], x.T[:, :64] @ x[:64, :64]])",
    "argsort(x[0]), bincount(i, minlength=9)",
    "x.T.reshape(-1) * 0.5, x[[3, 1, 2]], max(i), min(i)",
    "sum(wide, axis=0), max(wide, axis=1)",
    "sum(x, axis=0), sum(x, axis=1)",
]
PLANNED_INPUTS = {
    "x": {"dtype": "float32", "shape": [300, 64]},
    "wide": {"dtype": "float32", "shape": [8192, 8192]},
    "i": {"dtype": "int32", "shape": [1000]},
}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SUCCEEDED, UNANSWERED = "succeeded", "unanswered"


class Sweep:
    """Yields 1, 2, ... for as long as the fault of that number comes about."""

    def __init__(self, daemon, fault):
        self.fuses = daemon.fuses
        self.fuse, self.stays_blown = FAULTS[fault]
        self.count = 0
        self.has_blown = True

    def __iter__(self):
        while self.has_blown:
            self.count += 1
            print("failing number", self.count)
            yield self.count

    @contextmanager
    def failing(self):
        self.fuses.set(self.fuse, self.count, self.stays_blown)
        try:
            yield
        finally:
            self.has_blown = self.fuses.clear(self.fuse)

    def assert_explains(self, outcomes):
        for outcome in outcomes:
            if outcome == SUCCEEDED:
                continue
            assert self.has_blown, outcome
            if outcome == UNANSWERED:
                continue
            if self.fuse == Fuse.BACKEND_CALL:
                assert "injected fault" in outcome.message, outcome
            elif self.fuse == Fuse.DEVICE:
                assert outcome.code == "unavailable", outcome
            else:
                assert outcome.code == "resource_exhausted", outcome


def outcome_of(client, call, request):
    try:
        call.check(client.receive(request))
    except RpcError as error:
        return error
    except ConnectionError:
        return UNANSWERED
    return SUCCEEDED


def play(client, calls):
    requests = []
    with suppress(ConnectionError):
        for call in calls:
            requests.append(client.send(call.method, **call.arguments))
    outcomes = [outcome_of(client, *sent) for sent in zip(calls, requests, strict=False)]
    return outcomes + [UNANSWERED] * (len(calls) - len(requests))


def assert_all_succeed(client, calls):
    assert play(client, calls) == [SUCCEEDED] * len(calls)


def is_open(client):
    return play(client, [Call("hello", {}, gives())]) == [SUCCEEDED]


def residents(client):
    return {entry["name"]: client.get(entry["name"]) for entry in client.call("list")["tensors"]}


def contents(tensors, prefix=""):
    return {
        name: (tensor.dtype, tensor.shape, tensor.tobytes())
        for name, tensor in tensors.items()
        if tensor is not None and name.startswith(prefix)
    }


def possible_states(before, calls, outcomes):
    """A call without an answer may have committed, but then wholly."""
    choices = [
        [call.changes, {}] if outcome == UNANSWERED else [call.changes]
        for call, outcome in zip(calls, outcomes, strict=True)
        if not isinstance(outcome, RpcError)
    ]
    for chosen in itertools.product(*choices):
        yield before | {name: value for changes in chosen for name, value in changes.items()}


def take_turn(daemon, sweep, scenario, turn):
    with nothing_left_behind(daemon) as bystander, daemon.connect() as client:
        calls = scenario(client, turn)
        before = residents(client)
        with sweep.failing():
            outcomes = play(client, calls)
        sweep.assert_explains(outcomes)

        states = list(possible_states(before, calls, outcomes))
        assert contents(residents(bystander)) in [contents(state, "/") for state in states]
        if is_open(client):
            assert contents(residents(client)) == contents(states[0])
            failed = [call for call, end in zip(calls, outcomes, strict=True) if end != SUCCEEDED]
            assert_all_succeed(client, failed)
        else:
            # Once a reply has promised chunks, only closing can say that they will not come.
            may_chunk = any(call.arguments.get("chunked") for call in calls)
            assert sweep.fuse == Fuse.ALLOCATION or may_chunk
            with daemon.connect() as successor:
                assert_all_succeed(successor, scenario(successor, turn))


def sweep_cases():
    for name, (fault, device) in itertools.product(SCENARIOS, SWEEPS):
        # Half of a write cannot be undone, so a later copy that fails counts as a lost device.
        if (name, fault) != ("into_two_runs_of_rows", "call"):
            yield name, fault, device


def warm_up(daemon, scenario):
    with nothing_left_behind(daemon), daemon.connect() as client:
        assert_all_succeed(client, scenario(client, 0))


@pytest.mark.parametrize("fault", ["allocation", "call"])
def test_a_fault_while_long_work_gets_its_thread_spoils_only_that_request(fault):
    count = 1 << 25
    call = evaluation(f"sum(arange({count}))", {}, np.int64(count * (count - 1) // 2))
    with FaultyDaemon("cpu", "--loops=1") as daemon:
        with daemon.connect() as client:
            client.call("prepare", **call.arguments)
        sweep = Sweep(daemon, fault)
        for turn in sweep:
            take_turn(daemon, sweep, lambda *_: [call], turn)
    assert sweep.count > 3


@pytest.mark.parametrize(("name", "fault", "device"), list(sweep_cases()))
def test_a_fault_spoils_only_its_own_request(name, fault, device):
    # Each loop has spares of its own, so with several the numbers would shift between turns.
    with FaultyDaemon(device, "--loops=1") as daemon:
        warm_up(daemon, SCENARIOS[name])
        sweep = Sweep(daemon, fault)
        for turn in sweep:
            take_turn(daemon, sweep, SCENARIOS[name], turn)
    assert sweep.count > 1 or fault in ("call", "arena")


@pytest.mark.parametrize("fault", ["allocation", "call"])
def test_a_fault_spoils_only_the_first_request_after_a_restart(fault):
    """Nothing is spare yet, and the kernel comes from the disk."""
    scenario = SCENARIOS["inline_tensors"]
    with FaultyDaemon("fake") as daemon:
        warm_up(daemon, scenario)
        sweep = Sweep(daemon, fault)
        for turn in sweep:
            daemon.stop()
            daemon.start()
            take_turn(daemon, sweep, scenario, turn)
        with daemon.connect() as client:
            stats = client.stats()
    assert stats["kernels_read_from_disk"] > stats["kernels_compiled"] == 0


@pytest.mark.parametrize(
    "name", ["chunks_both_ways", "alloc", "regions", "into_rows_of_a_shared_tensor", "new_graph"]
)
def test_the_loss_of_the_device_at_any_call_ends_the_daemon(name):
    with FaultyDaemon("fake") as daemon:
        sweep = Sweep(daemon, "loss")
        for turn in sweep:
            with daemon.connect() as client:
                calls = SCENARIOS[name](client, turn)
                with sweep.failing():
                    outcomes = play(client, calls)
                sweep.assert_explains(outcomes)
            if sweep.has_blown:
                daemon.wait_for_failure()
                daemon.start()
        assert sweep.count > 1


def test_a_fault_while_an_upload_waits_for_memory_loses_none_of_its_bytes():
    """The daemon reads on meanwhile, to find the cancel."""
    inputs = {"x": Chunked(LARGE, 200_000)}
    endless = {"expr": "sum(x) + sum(sin(arange(2 ** 40)))", "inputs": inputs}
    waiter = evaluation("sum(x)", inputs, LARGE.sum())
    with FaultyDaemon("cpu", f"--max-device-memory={LARGE.nbytes * 3 // 2}") as daemon:
        warm_up(daemon, lambda *_: [waiter])
        sweep = Sweep(daemon, "allocation")
        for _ in sweep:
            with nothing_left_behind(daemon), daemon.connect() as client:
                # The deadline is for when there is no memory to look for the cancel with.
                holder = client.send("eval", **endless, deadline_ms=200)
                client.call("hello")
                outcome = UNANSWERED
                with sweep.failing(), suppress(ConnectionError):
                    request = client.send(waiter.method, **waiter.arguments)
                    client.notify("cancel", id=holder)
                    outcome = outcome_of(client, waiter, request)
                sweep.assert_explains([outcome])
        assert sweep.count > 1


@pytest.mark.parametrize("expr", PLANNED)
def test_a_fault_while_planning_never_gives_another_plan(expr):
    def prepare(turn):
        return {"expr": f"{expr} # {turn}", "inputs": PLANNED_INPUTS}

    with FaultyDaemon("cpu") as daemon, nothing_left_behind(daemon) as client:
        check = gives(**client.call("prepare", **prepare(0)))
        sweep = Sweep(daemon, "arena")
        for turn in sweep:
            with sweep.failing():
                outcomes = play(client, [Call("prepare", prepare(turn), check)])
            sweep.assert_explains(outcomes)
        assert sweep.count > 1


def hello_with(token):
    return [Call("hello", {"token": token}, gives(protocol=1))]


@pytest.mark.parametrize("fault", ["allocation", "exhaustion"])
@pytest.mark.parametrize("way", ["unix", "tcp", "tls"])
def test_a_fault_while_accepting_turns_only_that_client_away(fault, way):
    def greet():
        address = daemon.socket_path if way == "unix" else daemon.endpoint(way)
        tls = daemon.certificate.client_context() if way == "tls" else None
        with suppress(ConnectionError, ssl.SSLEOFError), Client(address, tls=tls) as client:
            return play(client, hello_with(daemon.token))
        return [UNANSWERED]

    with FaultyDaemon("cpu", with_tcp=True, with_tls=way == "tls") as daemon:
        sweep = Sweep(daemon, fault)
        for _ in sweep:
            with nothing_left_behind(daemon):
                with sweep.failing():
                    outcomes = greet()
                sweep.assert_explains(outcomes)
                assert greet() == [SUCCEEDED]
        assert sweep.count > 1


def is_admitted(daemon, token):
    with Client(daemon.tcp_endpoint) as client:
        return play(client, hello_with(token)) == [SUCCEEDED]


def test_a_fault_while_reloading_keeps_the_old_accounts():
    with FaultyDaemon("cpu", with_tcp=True) as daemon:
        original = daemon.accounts_path.read_text()
        sweep = Sweep(daemon, "allocation")
        for turn in sweep:
            daemon.accounts_path.write_text(original)
            token = add_account(daemon.accounts_path, f"new{turn}")
            with sweep.failing():
                has_reloaded = "reloaded" in daemon.reload()
            assert has_reloaded != sweep.has_blown
            assert is_admitted(daemon, token) == has_reloaded
            assert is_admitted(daemon, daemon.token)
        assert sweep.count > 1


def test_a_fault_in_the_first_hello_of_an_account_does_not_shut_it_out():
    with FaultyDaemon("cpu", with_tcp=True) as daemon:
        sweep = Sweep(daemon, "allocation")
        for turn in sweep:
            token = add_account(daemon.accounts_path, f"new{turn}")
            assert "reloaded" in daemon.reload()
            with sweep.failing(), Client(daemon.tcp_endpoint) as client:
                outcomes = play(client, hello_with(token))
            sweep.assert_explains(outcomes)
            assert is_admitted(daemon, token)
        assert sweep.count > 1


def test_a_fault_never_cuts_a_page_of_metrics_short():
    def names_on(url):
        with DIRECT.open(url, timeout=PATIENCE_S) as page:
            return [line.rpartition(b" ")[0] for line in page]

    with FaultyDaemon("cpu", "--metrics=127.0.0.1:0") as daemon:
        url = "http://{}:{}/metrics".format(*daemon.endpoint("http"))
        names = names_on(url)
        sweep = Sweep(daemon, "allocation")
        for _ in sweep:
            with sweep.failing(), suppress(ConnectionError):
                assert names_on(url) == names
            assert names_on(url) == names
        assert sweep.count > 1


@pytest.mark.parametrize("fault", ["allocation", "call"])
@pytest.mark.parametrize("device", ["cpu", "fake"])
def test_a_fault_while_starting_ends_the_daemon_with_its_cause(fault, device):
    with FaultyDaemon(device, "--loops=2", "--metrics=127.0.0.1:0", with_tcp=True) as daemon:
        daemon.stop()
        sweep = Sweep(daemon, fault)
        for _ in sweep:
            logged = len(daemon.log())
            try:
                with sweep.failing():
                    daemon.start()
            except DaemonError:
                daemon.wait_for_failure()
                assert re.search(CAUSES, daemon.log()[logged:].splitlines()[-1])
                assert not daemon.socket_path.exists()
            except RpcError as error:  # It has started, and the fault was in the first hello.
                sweep.assert_explains([error])
                daemon.stop()
            else:
                warm_up(daemon, SCENARIOS["inline_tensors"])
                daemon.stop()
        assert sweep.count > 1


def test_the_client_library_survives_each_failed_allocation(fresh_daemon):
    with nothing_left_behind(fresh_daemon):
        command = [BUILD / "tests/client-faulty", fresh_daemon.address]
        subprocess.run(command, timeout=PATIENCE_S, check=True)
