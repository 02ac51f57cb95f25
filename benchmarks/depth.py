"""Plot the cost of a token against nesting depth, in Java, for our runtime and its peers.

Each engine reads lambdas nested to each depth and then the same statements, and is timed on those.
Every text is read twice, and the second reading counts, so the engines with a cache have it warm.
"""

import argparse
from pathlib import Path

import masks
import matplotlib.pyplot as plt
import numpy as np
from support import llama
from support.models import gguf_path

import tsgbnf

DEPTHS = (1, 2, 4, 8, 16, 32)
HEAD, LEVEL = "class A { void m() {\n", "f(x -> {\n"
PIECE = 'int total = g(items[1], "s") + a.b;\n'
ENGINES = {
    "llama_cpp": "llama.cpp, full mask",
    "xgrammar": "XGrammar",
    "llguidance": "llguidance",
    "tsgbnf": "tsgbnf runtime",
}


def measure(options, engine, job):
    """The mean microseconds a token at each depth, or why there are none."""
    tokenize = llama.vocabulary(job["vocabulary"]).tokenize
    piece = tokenize(PIECE) * 2
    readings = 1 if engine in masks.STRIDES else 2  # those keep no cache
    passes = [[tokenize(HEAD + LEVEL * depth) + piece] for depth in DEPTHS] * readings
    result = masks.run(options, engine, job | {"passes": passes, "stride": 1})
    if isinstance(result, str) or result["note"]:
        return result if isinstance(result, str) else result["note"]
    return [np.mean(times[-len(piece) :]) for times in result["passes"][-len(DEPTHS) :]]


def plot(costs, path):
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "tsgbnf"}
    figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    for engine, microseconds in costs.items():
        (line,) = axes.plot(DEPTHS, microseconds, marker="o", linewidth=1.5 + (engine == "tsgbnf"))
        end = (DEPTHS[-1], microseconds[-1])
        axes.annotate(
            ENGINES[engine], end, (8, -3), textcoords="offset points", color=line.get_color()
        )
    axes.set(xscale="log", yscale="log", xlabel="Nesting depth, in Java", ylabel="µs a token, warm")
    axes.set_xticks(DEPTHS, labels=map(str, DEPTHS))
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[1] / "docs/depth.svg")
    parser.add_argument("--seconds", type=int, default=120, help="CPU time for one engine's pass")
    options = parser.parse_args()
    job = {format: tsgbnf.convert("java", format=format).gbnf for format in ("gbnf", "lark")}
    job["vocabulary"] = str(gguf_path())
    print("| µs a token at depth | " + " | ".join(map(str, DEPTHS)) + " |")
    print("|---|" + "--:|" * len(DEPTHS))
    costs = {}
    for engine, label in ENGINES.items():
        result = measure(options, engine, masks.shaped_for(engine, "java", job))
        if isinstance(result, str):
            raise SystemExit(f"{label}: {result}")
        costs[engine] = result
        print(f"| {label} | " + " | ".join(f"{cost:,.1f}" for cost in result) + " |", flush=True)
    plot(costs, options.plot)


if __name__ == "__main__":
    main()
