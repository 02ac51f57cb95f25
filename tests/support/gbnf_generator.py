"""Seeded GBNF texts: well-formed ones, ones at llama.cpp's limits, and mutants of both."""

import random

ALPHABET = "ab(), é"
_ATOMS = ['"a"', '"b"', '"ab"', '"("', '")"', '","', '" "', "[ab]", "[a-b]", "[a]", "[^a]", '"é"']
_RARE_ATOMS = [".", r'"\x61"', r"[\u00E9,]", "[a-]", r"[\-\]]", "<[97]>", "!<[1,3-5]>"]
_OPERATORS = ["?", "*", "+", "?", "*", "{2}", "{0,2}", "{1,}", "{ 1 , 3 }", "+?"]
_SPLINTERS = [
    *"|()[]{}\"\\*+?_-^<>!.#\n\n\t\r:=,0';",
    *["::=", '""', "[]", "{0}", "{3,2}", "{2000}", "{2001}", "{0,2001}", "{,2}", "{0,300}"],
    *[r"\x0", r"\d", r"\u12", "\n|", "\r\n", " root ", " r1 ", "é", "\ufeff", "[z-a]", "<[5-1]>"],
]


def well_formed(rng: random.Random) -> str:
    """Free of syntax errors, though it may be left-recursive, ambiguous or endless."""
    names = ["root", *(f"r{index}" for index in range(1, rng.randint(1, 6)))]
    recklessness = rng.choice([0.0, 0.1, 0.5])

    def item(rule, depth, first):
        roll = rng.random()
        if roll < 0.35:
            later = names[rule + 1 :]
            allowed = later if first and rng.random() >= recklessness else names
            text = rng.choice(allowed or _ATOMS)
        elif roll < 0.5 and depth < 2:
            text = f"({choice(rule, depth + 1)})"
        else:
            text = rng.choice(_RARE_ATOMS if roll > 0.96 else _ATOMS)
        return text + (rng.choice(_OPERATORS) if rng.random() < 0.25 else "")

    def choice(rule, depth):
        count = rng.choice([1, 1, 2, 2, 3, 4, 5])
        if count >= 4 and rng.random() < 0.3 and names[rule + 1 :]:
            return " | ".join(rng.choices(names[rule + 1 :], k=count))
        shared = f"{rng.choice(_ATOMS)} " if rng.random() < 0.3 else ""
        lengths = rng.choices([0, 1, 2, 3], [1, 5, 5, 3], k=count)
        return " | ".join(
            shared + (" ".join(item(rule, depth, at == 0) for at in range(length)) or '""')
            for length in lengths
        )

    return "".join(f"{name} ::= {choice(rule, 0)}\n" for rule, name in enumerate(names))


def at_a_limit(rng: random.Random) -> str:
    near = rng.randint(253, 259)
    levels = rng.choice([4, 8, 40])
    before, after = rng.choices(["", "[x]"], k=2)
    low, high = rng.choice([(40, 50), (41, 49), (1, 1999), (1, 2000), (2, 1000), (3, 667)])
    return rng.choice(
        [
            "root ::= " + '("a" ' * near + ")" * near,
            "root ::= " + "(" * near + '"a"' + ")" * near,
            _levels(near, "{next}", '"a"'),
            _levels(near, '"a" {next}', '"a"'),
            _levels(levels, '{next} "a" | {next} "b"', '"c"'),
            _levels(levels, "{next} | {next}", '"c"'),
            _levels(levels, "{next} {next}", '"c"?'),
            f'root ::= e{{0,{near}}}\ne ::= "a" | ""',
            f'root ::= ("a"{{0,{low}}}){{0,{high}}}',
            f'root ::= (x y){{{high}}}\nx ::= "a"\ny ::= "b"',
            f'root ::= "a"{{{low}}}{{{high}}}',
            "root ::= (" + '"a"? "b" ' * rng.randint(1997, 2002) + ")*",
            f'root ::= {before} e\ne ::= n e {after} | "a"\nn ::= "b"?',
        ]
    )


def _levels(count, body, last):
    rules = [f"s{at} ::= " + body.format(next=f"s{at + 1}") for at in range(count)]
    return "\n".join(["root ::= s0", *rules, f"s{count} ::= {last}"])


def mutate(text: str, rng: random.Random) -> str:
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at = rng.randrange(len(text) + 1)
        lines = text.splitlines(keepends=True) or [""]
        line = rng.randrange(len(lines))
        text = rng.choice(
            [
                text[:at] + text[at + 1 :],
                text[:at] + rng.choice(_SPLINTERS) + text[at:],
                text[:at] + rng.choice(_SPLINTERS) + text[at:],
                text[:at] + rng.choice(_SPLINTERS) + text[at + 1 :],
                "".join(lines[:line] + lines[line + 1 :]),
                text + "\n" + lines[line],
            ]
        )
    return text


def seeded(seed: int) -> str:
    rng = random.Random(seed)
    text = at_a_limit(rng) if rng.random() < 0.06 else well_formed(rng)
    return mutate(text, rng) if rng.random() < 0.55 else text
