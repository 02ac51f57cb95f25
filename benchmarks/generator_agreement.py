"""Put seeded random grammars to `tree-sitter generate` and to us, over all short texts.

Exits 1 if they disagree on a text and no line of the report can be the cause.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.generator_agreement import compare

from tsgbnf.files import read_text, write_atomically

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=1000)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--results", type=Path, help="a JSON file, so that a run can stop and resume")
options = parser.parse_args()

known = (
    json.loads(read_text(options.results)) if options.results and options.results.exists() else {}
)
seeds = [str(seed) for seed in range(options.first_seed, options.first_seed + options.count)]
for seed in seeds:
    if seed not in known:
        with tempfile.TemporaryDirectory() as folder:
            result = compare(int(seed), Path(folder))
        known[seed] = {
            key: getattr(result, key)[:3] for key in ("narrower", "wider", "refused", "unexplained")
        }
        if options.results:
            write_atomically(options.results, json.dumps(known))

unexplained = [seed for seed in seeds if known[seed]["unexplained"]]
for seed in unexplained:
    print(f"seed {seed}: {known[seed]['unexplained']}")
print(f"{sum(not any(known[seed].values()) for seed in seeds)} of {len(seeds)} agree on every text")
for effect in ("narrower", "wider", "refused"):
    print(f"{sum(bool(known[seed][effect]) for seed in seeds)} are {effect}")
print(f"{len(unexplained)} have a disagreement that the report does not explain")
sys.exit(bool(unexplained))
