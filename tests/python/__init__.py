"""The tests and the benchmark here use the checkout's client, which need not be installed."""

import sys

from tests.support.daemon import ROOT

sys.path.insert(0, str(ROOT / "client/python"))
