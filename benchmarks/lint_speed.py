"""CPU time and peak memory of `tsgbnf lint`, start-up included, and how they scale.

Give further files to time as arguments.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SMALL = Path(__file__).parents[1] / "fixtures/gbnf/clean/statements.gbnf"
MIB = 1 << 20


def measure(*arguments, repeats=3):
    """The least seconds and MiB of several runs."""
    usages = []
    for _ in range(repeats):
        child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1)
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(usages)


def lint(path, repeats=2):
    return measure("-m", "tsgbnf", "lint", str(path), repeats=repeats)


def languages(size):
    """Copies of the 100-line grammar, each with its own names."""
    text = re.sub(r"(?m)^#.*\n", "", SMALL.read_text())
    word = re.compile(r'("(?:[^"\\]|\\.)*"|\[(?:[^]\\]|\\.)*]|\{.*?})|[a-z-]+')
    count = size // (len(text) * 5 // 4)
    copies = [word.sub(lambda m, n=n: m[1] or f"{m[0]}{n}", text) for n in range(count)]
    return (
        "root ::= " + " | ".join(f'"{n}:" root{n}' for n in range(count)) + "\n" + "".join(copies)
    )


def automaton(size):
    """One large cycle of states that call each other, as the compiler emits."""
    count = size // 70
    return "root ::= s0\n" + "".join(
        f's{n} ::= [a-f] s{(n + 1) % count} | "(" s{n * 7 % count} ")" s{n * 3 % count} | '
        f'[0-9]+ "," s{n // 2} | ";"\n'
        for n in range(count)
    )


def faults(size):
    """A finding on every line."""
    lines = (f'r{n} ::= r{n} "a" | gone{n} | [z-a]\n' for n in range(size // 42))
    return "root ::= r0\n" + "".join(lines)


def main():
    bare = measure("-c", "import click", repeats=7)[0]
    small = lint(SMALL, repeats=7)[0]
    print(f"100 lines: {small:.2f} s, {small / bare:.1f}x a Python that only imports click")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.gbnf")
        for make in (languages, automaton, faults):
            results = []
            for size in (MIB // 10, MIB):
                path.write_text(make(size))
                results.append(lint(path))
            (time, memory), (more_time, more_memory) = results
            print(
                f"{make.__name__}, {path.stat().st_size / MIB:.2f} MiB: {more_time:.1f} s and "
                f"{more_memory:.0f} MiB; {more_time / time:.1f}x and {more_memory / memory:.1f}x "
                "those of a tenth the size"
            )
    for name in sys.argv[1:]:
        seconds, memory = lint(name, repeats=1)
        print(
            f"{name}, {os.path.getsize(name) / MIB:.2f} MiB: {seconds:.1f} s and {memory:.0f} MiB"
        )


if __name__ == "__main__":
    main()
