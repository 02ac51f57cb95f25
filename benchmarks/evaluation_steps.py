"""One llama.cpp model for many greedy runs at once, each of which sees a plain `LanguageModel`.

The runs' steps are batched, and the scores of each step are saved. So the arms of a task share
every step until a grammar overrules the model, and a rerun pays only for what has changed.
"""

import hashlib
import queue
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import llama_cpp
import numpy as np

from tsgbnf.runtime.decode.odds import Odds
from tsgbnf.runtime.models.protocol import reusable_length

KEPT = 1024  # the scores saved of a step, unless a run has needed more
# From 64 tokens on, llama.cpp attends to whole tiles of the cache, other sequences' cells too.
MICRO_BATCH = 63
# What repeats the text for MATCH tokens is guessed to go on so. Only right guesses are saved.
MATCH, DRAFT = 6, 7
SHARED = 32  # unread tokens that are worth waiting a round for, if another run reads them now

_SCORE = np.dtype([("id", "<i4"), ("score", "<f4")])


class Store:
    """The scores after each sequence of tokens: the best, and one figure for all the others."""

    def __init__(self, path, vocabulary):
        self._size, self._stops = len(vocabulary), list(vocabulary.stop_ids)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS steps_1 (tokens BLOB PRIMARY KEY, best BLOB, rest REAL)"
        )

    def get(self, tokens):
        """The scores and the ids for which they are exact, or None."""
        with self._lock:
            query = "SELECT best, rest FROM steps_1 WHERE tokens = ?"
            found = self._database.execute(query, [_digest(tokens)]).fetchone()
        if not found:
            return None
        best = np.frombuffer(found[0], _SCORE)
        scores = np.full(self._size, found[1], np.float32)
        scores[best["id"]] = best["score"]
        return scores, best["id"]

    def put(self, steps):
        """Each step is its tokens, its scores, and whether to keep them all."""
        rows = [(_digest(tokens), *self._pack(scores, whole)) for tokens, scores, whole in steps]
        with self._lock, self._database:
            self._database.executemany("REPLACE INTO steps_1 VALUES (?, ?, ?)", rows)

    def _pack(self, scores, whole):
        ids, rest = np.arange(self._size), 0.0
        if not whole:
            ids = np.union1d(np.argpartition(scores, -KEPT)[-KEPT:], self._stops)
            others = np.delete(scores, ids)
            rest = Odds(others, rough=True).log_total - np.log(len(others))
        return np.rec.fromarrays([ids, scores[ids]], dtype=_SCORE).tobytes(), float(rest)


def _digest(tokens):
    return hashlib.sha256(np.array(tokens, "<i4")).digest()[:16]


class Sequences:
    """A key-value cache whose sequences share the cells of what they start with."""

    def __init__(self, llm, count, cells, threads):
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = cells
        settings.n_ubatch, settings.n_seq_max, settings.kv_unified = MICRO_BATCH, count, True
        settings.n_threads = settings.n_threads_batch = threads
        self._context = llama_cpp.llama_init_from_model(llm.model, settings)
        if not self._context:
            raise SystemExit("llama.cpp cannot make the cache: lower --cells or --sequences")
        self._memory = llama_cpp.llama_get_memory(self._context)
        self._batch = llama_cpp.llama_batch_init(cells, 0, 1)
        self._cells, self._width = cells, llm.n_vocab()
        self._held = [[] for _ in range(count)]
        self.tokens_read = 0

    def read(self, wanted):
        """Given tokens by sequence, yield the steps of as many sequences as can go now."""
        going = {}
        for index, tokens in sorted(wanted.items(), key=lambda item: -len(self._held[item[0]])):
            self._reuse(index, tokens)
            start = len(self._held[index]) + SHARED
            if start >= len(tokens) or all(t[:start] != tokens[:start] for t in going.values()):
                going[index] = tokens
        drafts = {index: _draft(tokens) for index, tokens in going.items()}
        while not (ends := self._decode(going, drafts)):
            self._make_room(going)
        for index, tokens in going.items():
            draft = drafts[index]
            self._held[index] = tokens + draft
            for count in range(len(draft) + 1):
                row = llama_cpp.llama_get_logits_ith(self._context, ends[index] + count)
                scores = np.ctypeslib.as_array(row, (self._width,))
                yield index, tokens + draft[:count], scores
                if draft[count : count + 1] != [scores.argmax()]:
                    break

    def _reuse(self, index, tokens):
        if self._held[index] == tokens[:-1]:
            return
        lengths = [reusable_length(held, tokens) for held in self._held]
        source = max(range(len(lengths)), key=lambda other: (lengths[other], other == index))
        self._cut(index, lengths[index] if source == index else 0)
        if source != index:
            llama_cpp.llama_memory_seq_cp(self._memory, source, index, 0, lengths[source])
            self._held[index] = tokens[: lengths[source]]

    def _cut(self, index, length):
        llama_cpp.llama_memory_seq_rm(self._memory, index, length, -1)
        self._held[index] = self._held[index][:length]

    def _make_room(self, going):
        """Free an idle sequence, or else put off the one that has least to lose."""
        idle = [index for index, held in enumerate(self._held) if held and index not in going]
        if not idle and len(going) == 1:
            raise SystemExit("one task does not fit in the cache: raise --cells")
        index = min(idle or going, key=lambda index: len(self._held[index]))
        going.pop(index, None)
        self._cut(index, 0)

    def _decode(self, going, drafts):
        """Where each sequence's last wanted token stands in the batch. None if there is no room."""
        batch, size, ends = self._batch, 0, {}
        for index, tokens in going.items():
            text = tokens + drafts[index]
            if size + len(text) - len(self._held[index]) > self._cells:
                return None
            for place in range(len(self._held[index]), len(text)):
                batch.token[size], batch.pos[size] = text[place], place
                batch.n_seq_id[size], batch.seq_id[size][0] = 1, index
                batch.logits[size] = place >= len(tokens) - 1
                size += 1
            ends[index] = size - 1 - len(drafts[index])
        batch.n_tokens = size
        if (status := llama_cpp.llama_decode(self._context, batch)) == 1:
            return None
        if status:
            raise RuntimeError(f"llama_decode returned {status}")
        self.tokens_read += size
        return ends


def _draft(tokens):
    end = tokens[-MATCH:]
    for start in reversed(range(MATCH, len(tokens))):
        if tokens[start - 1] == end[-1] and tokens[start - MATCH : start] == end:
            return tokens[start : start + DRAFT]
    return []


class Batcher:
    """Runs jobs in threads. When all are waiting for the model, it takes a step for them all."""

    def __init__(self, model, store, sequences, count):
        self.model, self.store, self.sequences = model, store, sequences
        self._count = count
        self._events = queue.SimpleQueue()
        self._answers = [queue.SimpleQueue() for _ in range(count)]

    def map(self, job, items):
        """Yield `job(item, runner)` for each item, as they finish."""
        items, free, waiting, running = list(items)[::-1], list(range(self._count)), {}, 0
        with ThreadPoolExecutor(self._count) as pool:
            try:
                while items or len(free) < self._count:
                    while items and free:
                        index, running = free.pop(), running + 1
                        future = pool.submit(job, items.pop(), Runner(self, index))
                        future.add_done_callback(lambda done, i=index: self._events.put((i, done)))
                    if not running:
                        running = self._step(waiting)
                    (index, event), running = self._events.get(), running - 1
                    if isinstance(event, tuple):
                        waiting[index] = event
                    else:
                        free.append(index)
                        yield event.result()
            finally:
                for answers in self._answers:
                    answers.put(False)

    def compute(self, index, tokens, whole):
        self._events.put((index, (tokens, whole)))
        if not self._answers[index].get():
            raise InterruptedError

    def _step(self, waiting):
        steps = list(self.sequences.read({index: tokens for index, (tokens, _) in waiting.items()}))
        # A saved step is never changed, unless to make it whole: other runs have built on it.
        self.store.put(
            (tokens, scores, whole)
            for index, tokens, scores in steps
            if (whole := waiting[index] == (tokens, True)) or not self._has(tokens)
        )
        done = {index for index, _, _ in steps}
        for index in done:
            del waiting[index]
            self._answers[index].put(True)
        return len(done)

    def _has(self, tokens):
        return self.store.get(tokens) is not None


class _Unsaved(Exception):
    """A run chose a token whose score was not among the saved ones."""


class Runner:
    """The `LanguageModel` of one job."""

    def __init__(self, batcher, index):
        model = batcher.model
        self.name, self.vocabulary, self.encode = model.name, model.vocabulary, model.encode
        self.context_size = None
        self._batcher, self._index = batcher, index
        self._exact = {}

    def run(self, write):
        """`write(model)` returns the ids of the prompt and the reply, and a result.

        Every token that is not saved scores below those that are, so a greedy choice among them
        is the one that the whole row gives. After any other choice, the row is made whole.
        """
        while True:
            self._exact = {}
            try:
                tokens, result = write(self)
                self._check(tokens)
                return result
            except _Unsaved as unsaved:
                self._batcher.compute(self._index, *unsaved.args, True)

    def logits(self, tokens):
        tokens, store = list(tokens), self._batcher.store
        self._check(tokens)
        if not (found := store.get(tokens)):
            self._batcher.compute(self._index, tokens, False)
            found = store.get(tokens)
        scores, self._exact[_digest(tokens)] = found
        return scores

    def _check(self, tokens):
        exact = self._exact.get(_digest(tokens[:-1]))
        if exact is not None and tokens[-1] not in exact:
            raise _Unsaved(list(tokens[:-1]))
