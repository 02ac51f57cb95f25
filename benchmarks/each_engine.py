"""Plot what a user gets on each engine: the wait to load, the first reply, and the tokens after it.

    python benchmarks/each_engine.py FOLDER [LANGUAGE...] [--json FILE]

FOLDER has a folder of real files for each language. Each engine runs the output that is meant for
it, in a new process, on the same tokens of SmolLM2's vocabulary. Times are CPU times.
"""

import argparse
import json
import signal
import tempfile
from pathlib import Path

import first_reply
import masks
import matplotlib.pyplot as plt
import numpy as np
from support.models import gguf_path

from tsgbnf.files import write_atomically

LATER = 5000
LOAD_SECONDS = 60
# Each row's engine, and its settings. Those with strides keep no cache, and are timed on a sample.
ROWS = {
    "llama.cpp, full mask": ("llama_cpp", {"strides": [5, 53]}),
    "llama.cpp, one token": ("llama_cpp", {"step": True, "strides": [1, 1]}),
    "XGrammar": ("xgrammar", {}),
    "GLRMask": ("glrmask", {}),
    "llguidance": ("llguidance", {}),
    "tsgbnf, nothing cached": ("tsgbnf", {}),
    "tsgbnf, a later process": ("tsgbnf", {"cache": True}),
}
PANELS = {
    "load": "Seconds to load",
    "first": f"µs a token: the first {first_reply.REPLY}",
    "later": f"µs a token: the next {LATER:,}",
}


def measure(options, language, row):
    """Adds the engines that the row lacks, and yields after each."""
    job, texts = first_reply.choose(options, language, LATER + first_reply.TOKENS_PER_FILE)
    reply = next(ids for ids in texts if len(ids) >= first_reply.REPLY)
    others = [ids for ids in texts if ids is not reply]
    passes = [[reply[: first_reply.REPLY]], first_reply.first(others, LATER)]
    job |= {"passes": passes, "load_seconds": LOAD_SECONDS, "mode": options.glrmask}
    for label in [label for label in ROWS if label not in row]:
        engine, settings = ROWS[label]
        settings = masks.shaped_for(engine, language, job | settings)
        with tempfile.TemporaryDirectory() as cache:
            if settings.get("cache"):
                settings["cache"] = cache
                earlier = first_reply.first(others[::-1], first_reply.EARLIER)
                masks.run(options, engine, settings | {"passes": [earlier]})
            result = masks.run(options, engine, settings)
        if not isinstance(result, str) and not result["note"]:
            means = [result["load"], *map(np.mean, result["passes"])]
            row[label] = dict(zip(PANELS, means, strict=True))
        elif isinstance(result, str) and result.startswith(f"failed ({-signal.SIGPROF})"):
            row[label] = f"no load in {LOAD_SECONDS} s"
        else:
            row[label] = result if isinstance(result, str) else result["note"]
        yield


def plot(rows, path):
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "tsgbnf", "font.size": 9}
    figure, panels = plt.subplots(1, 3, figsize=(8.4, 3.1), sharey=True, layout="constrained")
    for axes, (key, title) in zip(panels, PANELS.items(), strict=True):
        for number, (language, row) in enumerate(rows.items()):
            shift = 0.18 * (number - (len(rows) - 1) / 2)
            costs = [np.nan if isinstance(row[each], str) else row[each][key] for each in ROWS]
            places = np.arange(len(ROWS)) + shift
            axes.scatter(costs, places, 22, marker="os^Dv<"[number % 6], label=language, zorder=2)
        axes.set(xscale="log", xlabel=title)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    limits = [limit for axes in panels[1:] for limit in axes.get_xlim()]
    for axes in panels[1:]:
        axes.set_xlim(min(10, *limits), max(limits))
    panels[0].set_yticks(range(len(ROWS)), labels=ROWS)
    panels[0].invert_yaxis()
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=len(rows), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def cell(found):
    if isinstance(found, str):
        return found
    return "{load:.2f} s; {first:,.0f} µs; {later:,.0f} µs".format(**found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs="*", default=["go", "java", "python"])
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[1] / "docs/engines.svg")
    parser.add_argument("--glrmask", default="trie", choices=["fast-masks", "merged-trie", "trie"])
    parser.add_argument("--seconds", type=int, default=120, help="CPU time for one engine's pass")
    parser.add_argument("--json", type=Path, help="save each result here, and skip those it has")
    parser.set_defaults(grammars=None, vocabulary=str(gguf_path()))
    options = parser.parse_args()
    rows = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    for language in options.languages:
        if ROWS.keys() - rows.setdefault(language, {}).keys():
            for _ in measure(options, language, rows[language]):
                if options.json:
                    write_atomically(options.json, json.dumps(rows, indent=2))
    print(f"| Load; first reply; later | {' | '.join(rows)} |\n|---{'|--:' * len(rows)}|")
    for label in ROWS:
        print(f"| {label} | {' | '.join(cell(row[label]) for row in rows.values())} |")
    plot(rows, options.plot)


if __name__ == "__main__":
    main()
