import pytest
from support.models import MODEL_NAME, gguf_path


@pytest.fixture(scope="session")
def llm():
    import llama_cpp

    return llama_cpp.Llama(
        str(gguf_path()), n_ctx=512, n_threads=1, n_threads_batch=1, verbose=False
    )


@pytest.fixture(scope="session")
def torch_model():
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(1)
    return AutoModelForCausalLM.from_pretrained(MODEL_NAME, dtype="float32")


@pytest.fixture(scope="session")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL_NAME, padding_side="left")
