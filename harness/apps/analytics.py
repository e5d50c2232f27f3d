"""Real-time analytics: the most frequent words in a sliding window."""

import ctypes
import os
from typing import Any

from nictune.harness.apps.app import LOAD, SCHEDULING, ActorApp
from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbed import Testbed

OWN_OPTIONS = ("pattern", "top", "window_ms")
TOP = 10
MAX_COUNTERS = 16  # ANALYTICS_MAX_SOURCES
MAX_PATTERN_BYTES = 4096
PCRE2_OPTIONS = 0x80000 | 0x20000 | 0x4000000  # UTF, UCP and MATCH_INVALID_UTF, as in pattern.c

SERVING_WINDOW_MS = 60_000
SERVING_KEYS = 65_536  # for each counter
LOAD_PATTERN = "^#"
LOAD_WORDS = 4096


def check_pattern(pattern: str) -> None:
    """With the nodes' library. On a computer without it, the nodes refuse a bad one later."""
    text = os.fsencode(pattern)
    if len(text) > MAX_PATTERN_BYTES or b"\0" in text:
        raise InputError(f"--pattern takes at most {MAX_PATTERN_BYTES} bytes, none of them zero")
    try:
        pcre2 = ctypes.CDLL("libpcre2-8.so.0")
    except OSError:
        return
    problem, offset, size = ctypes.c_int(), ctypes.c_size_t(), ctypes.c_size_t
    pcre2.pcre2_compile_8.restype = ctypes.c_void_p
    code = pcre2.pcre2_compile_8(
        text, size(len(text)), PCRE2_OPTIONS, ctypes.byref(problem), ctypes.byref(offset), None
    )
    if not code:
        why = ctypes.create_string_buffer(256)
        pcre2.pcre2_get_error_message_8(problem, why, size(len(why)))
        raise InputError(f"--pattern is wrong at byte {offset.value}: {why.value.decode()}")
    pcre2.pcre2_code_free_8(ctypes.c_void_p(code))


class Analytics(ActorApp):
    name = "analytics"

    def __init__(self, options: Options):
        super().__init__(options)
        if options.listen:
            options.allow_only("analytics --listen", "listen", *OWN_OPTIONS, *SCHEDULING)
        else:
            options.allow_only("analytics", *OWN_OPTIONS, *LOAD, *SCHEDULING)
        if options.pattern:
            check_pattern(options.pattern)

    def task(self, testbed: Testbed) -> Task:
        options = self.options
        # Counting is less than half of the work, and each further counter costs a message.
        counters = min((self.threads(testbed) + 1) // 2, MAX_COUNTERS)
        if options.listen:
            pattern, window_us, keys = "", 1000 * SERVING_WINDOW_MS, SERVING_KEYS
        else:
            # Room for twice a counter's share of the words. More would only slow its moves.
            keys = min(2 * LOAD_WORDS // counters, LOAD_WORDS)
            pattern, window_us = LOAD_PATTERN, self.window_us(testbed)
        return {
            **self.scheduling(testbed),
            **self.load(testbed),
            "pattern": pattern if options.pattern is None else options.pattern,
            "top": options.top or TOP,
            "sliding_window_us": 1000 * options.window_ms if options.window_ms else window_us,
            "counters": counters,
            "counter_keys": keys,
        }

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        """The final ranking, from the side on which the ranker then was."""
        text = next((own["ranking"] for own in outcome.notes.values() if "ranking" in own), "")
        fields = text.split(" ")[1:]
        return {"ranking": dict(zip(fields[::2], map(int, fields[1::2]), strict=True))}
