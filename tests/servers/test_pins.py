"""`tsgbnf[transformers]` admits every version that a server insists on."""

from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def versions(package, extra=""):
    wanted = map(Requirement, requires(package))
    return {
        canonicalize_name(each.name): each.specifier
        for each in wanted
        if not each.marker or each.marker.evaluate({"extra": extra})
    }


@pytest.mark.parametrize("server", ["vllm", "sglang"])
def test_each_shared_requirement_has_a_version_that_suits_both(server):
    ours, theirs = versions("tsgbnf", "transformers"), versions(server)
    shared = ours.keys() & theirs.keys()
    assert {"torch", "transformers"} <= shared
    for name in shared:
        both = ours[name] & theirs[name]
        assert any(bound.version in both for bound in both), f"{name}{both}"
