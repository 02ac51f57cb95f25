"""Greedy replies from llama.cpp, many at once: on a CPU that is several times as fast."""

import llama_cpp
import numpy as np

from tsgbnf.runtime.models.llama_cpp import LlamaCppModel

SLOTS = 16
MAX_PROMPT = 112


def answer_all(path, questions, max_tokens):
    """Yields each question with its reply and whether that was cut off, as they finish."""
    llm = llama_cpp.Llama(str(path), n_ctx=32, verbose=False)
    model, settings = LlamaCppModel(llm), llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_seq_max = SLOTS * (MAX_PROMPT + max_tokens), SLOTS
    settings.n_threads = settings.n_threads_batch = 1
    settings.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED  # slow on a CPU
    context = llama_cpp.llama_init_from_model(llm.model, settings)
    batch = llama_cpp.llama_batch_init(SLOTS * MAX_PROMPT, 0, 1)
    waiting, slots = list(questions)[::-1], {}
    while waiting or slots:
        batch.n_tokens, rows = 0, {}
        for slot in range(SLOTS):
            if slot not in slots and waiting:
                ids = model.encode(question := waiting.pop(), raw=False, prefix="")
                slots[slot] = question, ids, len(ids)
            if slot in slots:
                _, ids, start = slots[slot]
                rows[slot] = _add(batch, slot, ids, 0 if len(ids) == start else len(ids) - 1)
        if llama_cpp.llama_decode(context, batch):
            raise SystemExit("llama.cpp could not run the batch")
        for slot, row in rows.items():
            question, ids, start = slots[slot]
            logits = llama_cpp.llama_get_logits_ith(context, row)
            ids.append(int(np.ctypeslib.as_array(logits, (llm.n_vocab(),)).argmax()))
            is_cut = ids[-1] not in model.vocabulary.stop_ids
            if not is_cut or len(ids) - start == max_tokens:
                llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(context), slot, -1, -1)
                del slots[slot]
                yield question, model.vocabulary.decode(ids[start:]).decode(errors="ignore"), is_cut


def _add(batch, slot, ids, start):
    """The row that will hold the scores after these ids."""
    for position in range(start, len(ids)):
        row = batch.n_tokens
        batch.token[row], batch.pos[row], batch.seq_id[row][0] = ids[position], position, slot
        batch.n_seq_id[row], batch.logits[row] = 1, position == len(ids) - 1
        batch.n_tokens += 1
    return row
