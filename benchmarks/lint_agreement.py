"""Put seeded generated and mutated grammars to the linter and to real llama.cpp.

Every grammar that llama.cpp refuses, hangs on or crashes on must get an error, and none that it
loads may get a load error. Exits 1 if one is wrong.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import gbnf_generator, lint_agreement

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=2000)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument(
    "--seconds", type=float, default=2, help="CPU time after which a load is a hang"
)
options = parser.parse_args()

seeds = range(options.first_seed, options.first_seed + options.count)
outcomes, wrong = lint_agreement.compare(seeds, options.seconds)
for seed, outcome, codes in wrong:
    print(
        f"seed {seed}: llama.cpp {outcome}, errors {codes}: {gbnf_generator.seeded(seed)[:300]!r}"
    )
print("llama.cpp", ", ".join(f"{outcome} {count}" for outcome, count in outcomes.most_common()))
print(f"the linter is wrong on {len(wrong)} of {len(seeds)}")
sys.exit(bool(wrong))
