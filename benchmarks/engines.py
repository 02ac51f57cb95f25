"""Whether the output for llguidance and for XGrammar takes and refuses what the default one does.

    python benchmarks/engines.py FOLDER --results engines.json

FOLDER holds a folder of source files for each language. Our runtime judges the default output, and
each engine its own. A rerun measures only what is missing, or whose grammar has changed.
"""

import argparse
import hashlib
import json
import random
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.engines import Llguidance, XGrammar

import tsgbnf
from tsgbnf.files import read_text, write_atomically
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.edits import edits, rough_tokens
from tsgbnf.verify.samples import read_samples

ENGINES = {"llguidance": Llguidance, "xgrammar": XGrammar}
EDITED_CHARACTERS = 3000


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--targets", nargs="+", default=list(ENGINES), choices=ENGINES)
    parser.add_argument("--languages", nargs="+")
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--edits", type=int, default=100)
    return parser.parse_args()


def measure(options, language, target, grammar):
    samples = list(read_samples([options.folder / language]).texts)
    random.Random(0).shuffle(samples)
    samples = samples[: options.files]
    default, began = Recognizer(tsgbnf.convert(language).gbnf), time.process_time()
    engine = ENGINES[target](grammar)
    seconds = time.process_time() - began
    valid = [sample for sample in samples if default.accepts(sample.text)]
    faults = {sample.name: engine.fault(sample.text) for sample in valid}
    accepted = sorted((s for s in valid if not faults[s.name]), key=lambda s: len(s.text))
    short = accepted[:3] + [s for s in accepted[3:] if len(s.text) <= EDITED_CHARACTERS]
    edited = [edit.text for edit in edits(short, rough_tokens, options.edits, 0)]
    broken = [text for text in edited if not default.accepts(text)]
    figures = {
        "load": f"{seconds:.1f} s",
        "files": len(samples),
        "the default takes": len(valid),
        "this takes": len(accepted),
        "edits that the default refuses": len(broken),
        "this refuses": sum(map(bool, map(engine.fault, broken))),
    }
    return {"figures": figures, "faults": {name: why for name, why in faults.items() if why}}


def main():
    options = arguments()
    results = json.loads(read_text(options.results)) if options.results.exists() else {}
    for language in options.languages or sorted(path.name for path in options.folder.iterdir()):
        for target in options.targets:
            grammar, key = tsgbnf.convert(language, target=target).gbnf, f"{target} {language}"
            inputs = (grammar, str(options.folder), options.files, options.edits)
            digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
            if results.get(key, {}).get("inputs") != digest:
                results[key] = {"inputs": digest} | measure(options, language, target, grammar)
                write_atomically(options.results, json.dumps(results, indent=1))
            cells = (f"{name}: {value}" for name, value in results[key]["figures"].items())
            print(f"{key:22}", "; ".join(cells), flush=True)
            for name, fault in list(results[key]["faults"].items())[:5]:
                print(f"    {Path(name).name} {fault}", flush=True)


if __name__ == "__main__":
    main()
