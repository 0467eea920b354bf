"""The examples in the README and docs/."""

import re

from tests.support.daemon import ROOT


def examples(page: str, *languages: str) -> list[str]:
    """The page's fenced blocks in those languages, in order. There must be some."""
    fence = rf"^```(?:{'|'.join(languages)})\n(.*?)^```$"
    found = re.findall(fence, (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    assert found, f"{page} has no example in {languages}"
    return found
