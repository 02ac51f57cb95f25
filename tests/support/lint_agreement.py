"""Compare the linter with what real llama.cpp does when it loads a grammar."""

import faulthandler
import os
import resource
import signal
from collections import Counter
from pathlib import Path

from support import gbnf_generator, llama

from tsgbnf.lint import lint_gbnf

LOAD_CODES = ("G1", "G2")


def load(gbnf, seconds, memory_mib=256):
    """One of "loads", "refuses", "hangs" or "crashes". A fork is 100 times quicker than a spawn."""
    llama.vocabulary()
    if not (child := os.fork()):
        try:
            faulthandler.disable()
            os.environ["GGML_NO_BACKTRACE"] = "1"  # or each crash starts a debugger
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (memory_mib << 20),) * 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.setitimer(signal.ITIMER_PROF, seconds)
            os._exit(0 if llama.loads(gbnf) else 1)
        finally:
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 2, "the judge itself failed"
    return {0: "loads", 1: "refuses", -signal.SIGPROF: "hangs"}.get(status, "crashes")


def compare(seeds, seconds):
    """How often each outcome came, and the (seed, outcome, codes) where the linter is wrong."""
    outcomes, wrong = Counter(), []
    for seed in seeds:
        gbnf = gbnf_generator.seeded(seed)
        outcome = load(gbnf, seconds)
        outcomes[outcome] += 1
        errors = [finding.code for finding in lint_gbnf(gbnf) if finding.severity == "error"]
        load_errors = [code for code in errors if code.startswith(LOAD_CODES)]
        if load_errors if outcome == "loads" else not errors:
            wrong.append((seed, outcome, errors))
    return outcomes, wrong
