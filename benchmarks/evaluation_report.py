"""The evaluation's tables and its plot."""

import math
from collections import Counter, defaultdict
from statistics import NormalDist, mean

from evaluation_tasks import INVALID, SOLVED

ARMS = {
    "sql": {
        "free": "no constraint",
        "syntax": "llama.cpp, syntax only",
        "llama": "llama.cpp, `--schema`",
        "strict": "llama.cpp, `--strict-names`",
        "runtime": "runtime, `--schema`",
    },
    "python": {"free": "no constraint", "llama": "llama.cpp", "runtime": "runtime"},
}
SUITES = {"sql": "Spider", "python": "HumanEval"}
_Z = NormalDist().inv_cdf(0.975)


def paired_interval(won, lost, count):
    """The 95% interval of a difference between paired shares, by Agresti and Min (2005)."""
    won, lost, count = won + 0.5, lost + 0.5, count + 2
    middle = (won - lost) / count
    reach = _Z * math.sqrt(won + lost - (won - lost) ** 2 / count) / count
    return max(middle - reach, -1), min(middle + reach, 1)


def grouped(results):
    """By suite and model, then by arm and task. Only the tasks that every arm has are kept."""
    groups = defaultdict(lambda: defaultdict(dict))
    for result in results:
        if not result["plain"]:
            groups[result["suite"], result["model"]][result["arm"]][result["task"]] = result
    for suite, model in sorted(groups, key=lambda key: list(SUITES).index(key[0])):
        arms = groups[suite, model]
        tasks = sorted(set.intersection(*map(set, arms.values())))
        if tasks and "free" in arms:
            rows = {arm: [arms[arm][task] for task in tasks] for arm in ARMS[suite] if arm in arms}
            yield suite, model.removeprefix("SmolLM2-").removesuffix("-Instruct"), rows


def changes(results, baseline):
    """How many tasks only `results` solved, and how many only `baseline` did."""
    pairs = Counter(
        (one["verdict"] == SOLVED, other["verdict"] == SOLVED)
        for one, other in zip(results, baseline, strict=True)
    )
    return pairs[True, False], pairs[False, True]


def share(results, verdict):
    return mean(result["verdict"] == verdict for result in results)


def print_tables(results):
    _row("Tasks", "Model", "Arm", "Solved", "Gain", "95% interval", "Won, lost", end="")
    _row("Do not compile", "Cut off", "Steps", start="")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for suite, model, arms in grouped(results):
        for arm, own in arms.items():
            won, lost = changes(own, arms["free"])
            low, high = paired_interval(won, lost, len(own))
            gain = [
                f"{100 * (won - lost) / len(own):+.1f}",
                f"{100 * low:+.1f} to {100 * high:+.1f}",
            ]
            cells = [f"{SUITES[suite]}, {len(own)}", model] if arm == "free" else ["", ""]
            cells += [ARMS[suite][arm], f"{share(own, SOLVED):.1%}"]
            cells += ["", "", ""] if arm == "free" else [*gain, f"{won}, {lost}"]
            cells += [f"{share(own, INVALID):.1%}", sum(each["ending"] == "length" for each in own)]
            _row(*cells, f"{mean(each['steps'] for each in own):.0f}")
    print()
    for suite, model, arms in grouped(results):
        if "runtime" in arms:
            print(f"{SUITES[suite]}, {model}, runtime:", _endings(arms["runtime"]))
    _print_agreement(results)


def _endings(results):
    finished = [result for result in results if result["ending"] in ("stop", "steered")]
    compiling = sum(result["verdict"] != INVALID for result in finished)
    endings = dict(Counter(str(result["ending"]) for result in results))
    overruled = sum(bool(result["overruled"]) for result in results)
    return f"{compiling} of {len(finished)} finished compile; {endings}; {overruled} overruled"


def _print_agreement(results):
    shared = {(r["model"], r["task"], r["arm"], r["inputs"]): r for r in results if not r["plain"]}
    counts = defaultdict(Counter)
    for plain in (result for result in results if result["plain"]):
        if other := shared.get((plain["model"], plain["task"], plain["arm"], plain["inputs"])):
            same = {f"same {field}": plain[field] == other[field] for field in ("reply", "verdict")}
            counts[plain["suite"], plain["model"], plain["arm"]].update({"runs": 1} | same)
    for key, count in counts.items():
        print("Plain runs,", *key, dict(count))


def _row(*cells, start="|", end="\n"):
    print(start, *(f"{cell} |" for cell in cells), end=end)


def print_overrulings(results):
    for suite, model, arms in grouped(results):
        print(f"\n{SUITES[suite]}, {model}:")
        for result in arms.get("runtime", ()):
            for each in result["overruled"]:
                before = result["reply"][: each["offset"]][-60:]
                print(
                    f"{result['task']}: {before!r} wanted {each['wanted']!r}, got {each['got']!r}"
                )


def plot(results, path):
    """Each arm's gain over no constraint, with its interval."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, labels = figure.subplots(), {}
    for group, (suite, model, arms) in enumerate(grouped(results)):
        free = arms.pop("free")
        for arm, own in arms.items():
            won, lost = changes(own, free)
            y, colour = len(labels) + group / 2, f"C{list(ARMS['sql']).index(arm) - 1}"
            low, high = (100 * end for end in paired_interval(won, lost, len(own)))
            axes.plot([low, high], [y, y], color=colour)
            axes.plot(100 * (won - lost) / len(own), y, "o", color=colour)
            note = f"  {share(free, SOLVED):.1%} to {share(own, SOLVED):.1%}"
            axes.text(high, y, note, va="center", size=8)
            labels[y] = f"{SUITES[suite]}, {model}: {ARMS[suite][arm].replace('`', '')}"
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(list(labels), labels.values())
    axes.set_xlabel("Tasks solved, in points over no constraint, with 95% intervals")
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tsgbnf"}):
        figure.savefig(path, metadata={"Date": None})
