import ast

from hypothesis import given, settings
from hypothesis import strategies as st

from tsgbnf.verify.findings import Failure, find_causes
from tsgbnf.verify.shrink import shrink


def test_a_program_shrinks_to_its_fault():
    def holds(text):
        try:
            return any(isinstance(node, ast.MatMult) for node in ast.walk(ast.parse(text)))
        except SyntaxError:
            return False

    filler = "def f(a, b):\n    if a:\n        return [b, (1, 2)]\n    return 0\n\n" * 40
    text = f"{filler}total = first(1, [second(left.data @ right, 2)], 3)\n{filler}"
    assert len(shrink(text, holds, 4000)) == len("a@b")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab (){}\n;", max_size=60), st.text("ab (){}\n;", max_size=60), st.integers(0, 300))
def test_the_result_holds_within_the_tries(before, after, tries):
    asked = []

    def holds(text):
        asked.append(text)
        return "(!" in text

    assert "(!" in shrink(f"{before}(!{after}", holds, tries)
    assert len(asked) <= tries


def test_causes_are_counted_and_merged_after_shrinking():
    failures = [Failure("", "x" * n, "common") for n in range(1, 21)]
    failures += [Failure("", "yy", "seems rare"), Failure("", "zz", "rare")]

    def shorten(failure):
        return Failure("", failure.text[0], failure.cause.replace("seems rare", "common"))

    causes = find_causes(failures, shorten, 5)
    found = [(c.cause, c.count, sorted(e.text for e in c.examples)) for c in causes]
    assert found == [("common", 21, ["x", "y"]), ("rare", 1, ["z"])]
    assert find_causes(failures, shorten, 0) == []
