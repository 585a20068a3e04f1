"""A line of progress, for a terminal or a notebook."""

import sys
import time


class ProgressLine:
    """It stays away from a run of under a second, and is wiped at the end."""

    def __init__(self, quiet: bool) -> None:
        self.is_visible = (
            not quiet and sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        )
        self.start = time.monotonic()
        self.text = ""

    def __call__(self, stage: str, share: float) -> None:
        if self.is_visible and time.monotonic() > self.start + 1:
            self.show(f"{stage:<11} [{'=' * round(30 * min(share, 1)):<30}]")

    def show(self, text: str) -> None:
        if text != self.text:
            print(f"\r{text:<{len(self.text)}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.text = text
