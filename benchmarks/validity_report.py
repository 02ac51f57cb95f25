"""The judges and the table of validity.py."""

import contextlib
import sqlite3
from collections import defaultdict

from tsgbnf.verify.oracle import Command, open_oracle

ARMS = {
    "free": "no constraint",
    "llama": "llama.cpp's grammar",
    "runtime": "runtime",
    "budget": "runtime with budget",
    "cars": "cars (exact)",
}
_UNFINISHED = {"length": "cut off", "cap": "no sample within the cap on attempts"}
_MAX_SQL_STEPS = 1_000_000


def judge(results, languages):
    """Results by language and arm, each with its `miss`, which is None if it is valid."""
    groups = defaultdict(list)
    for language, about in languages.items():
        own = [result for result in results if result["job"]["language"] == language]
        with open_oracle(Command.builtin(language), about["suffix"]) as oracle:
            for result in own:
                miss = _UNFINISHED.get(result["ending"])
                if not miss:
                    miss = oracle.fault(result["code"]) if result["code"].strip() else "no code"
                verdict = {"miss": miss}
                if "database" in about:
                    verdict["sql_error"] = miss or sql_error(about["database"], result["code"])
                groups[language, result["job"]["arm"]].append(result | verdict)
    return groups


def sql_error(tables, query):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(tables)
        # The model's SQL can open no file, and cannot run for ever.
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        database.set_progress_handler(lambda: 1, _MAX_SQL_STEPS)
        try:
            database.executescript(query)
        except (sqlite3.Error, ValueError) as error:
            return str(error).partition(":")[0]
    return None


def count_valid(results, ending):
    return sum(result["miss"] is None and result["ending"] == ending for result in results)


def print_table(groups):
    print(
        "| Language | Arm | Tasks | Valid | Ended by itself | Steered | Runs "
        "| Tokens a second | Log-probability a token |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    totals = defaultdict(list)
    for (_, arm), results in groups.items():
        totals["all", arm] += results
    for (language, arm), results in (groups | totals).items():
        natural, steered = count_valid(results, "stop"), count_valid(results, "steered")
        tokens, seconds, logprob = (
            sum(result[field] for result in results) for field in ("tokens", "seconds", "logprob")
        )
        runs = ""
        if language != "all" and "sql_error" in results[0]:
            runs = f"{sum(result['sql_error'] is None for result in results) / len(results):.0%}"
        cells = [language, ARMS[arm], len(results), f"{(natural + steered) / len(results):.0%}"]
        cells += [natural, steered, runs, f"{tokens / seconds:.1f}"]
        cells += [f"{logprob / tokens:.2f}" if tokens else ""]
        print("|", *(f"{cell} |" for cell in cells))


def print_misses(groups):
    print("\nMisses, with the tasks' numbers:")
    for (language, arm), results in groups.items():
        tasks = defaultdict(list)
        for result in results:
            if cause := result["miss"] or result.get("sql_error"):
                kind = cause if result["miss"] else f"valid, but does not run: {cause}"
                tasks[kind].append(result["job"]["seed"])
        for kind, seeds in sorted(tasks.items(), key=lambda item: -len(item[1])):
            print(f"- {language}, {ARMS[arm]}: {kind} {seeds}")
