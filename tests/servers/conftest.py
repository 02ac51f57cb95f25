"""The servers' own grammar classes, from their makers' wheels. Run by scripts/test-servers."""

import pytest
import torch
from support.served import MODEL

# Compiling a kernel for the CPU takes minutes, and changes no result.
torch.compiler.set_stance("force_eager")

# Both import torchvision, which expects these two operators and has none for a CPU torch.
if not torch.version.cuda:
    for operator in ("nms", "qnms"):
        torch.library.define(f"torchvision::{operator}", "(Tensor a, Tensor b, float c) -> Tensor")


@pytest.fixture(scope="session")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL)
