"""This benchmark uses the checkout's Python client, which need not be installed."""

import sys

from tests.support.daemon import ROOT

sys.path.insert(0, str(ROOT / "client/python"))
