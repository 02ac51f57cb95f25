from math import inf

from hypothesis import given
from hypothesis import strategies as st

from tsgbnf.graphs import cheapest

NODES = st.integers(0, 5)


@given(
    st.lists(st.tuples(NODES, st.integers(0, 9), st.lists(NODES, max_size=3)), max_size=12),
    st.dictionaries(NODES, st.integers(1, 4)),
)
def test_cheapest_agrees_with_iterating_to_a_fixed_point(derivations, copies):
    def cost_of(derivation):
        node, own, parts = derivation
        return (own + sum(least[part] for part in parts)) * copies.get(node, 1)

    least = [inf] * 6
    for derivation in derivations * 6:
        least[derivation[0]] = min(least[derivation[0]], cost_of(derivation))
    found = cheapest(6, derivations, copies)
    assert [found.get(node, (inf,))[0] for node in range(6)] == least
    for at, (node, (cost, way)) in enumerate(found.items()):
        assert (derivations[way][0], cost_of(derivations[way])) == (node, cost)
        assert set(derivations[way][2]) <= set(list(found)[:at])


def test_a_vast_cost_stays_finite():
    chain = [(0, 1.0, ())] + [(node, 0, (node - 1,)) for node in range(1, 200)]
    assert cheapest(200, chain, dict.fromkeys(range(200), 1000))[199][0] < inf
